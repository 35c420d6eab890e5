"""The reasons for which a server would refuse a file, found before any file is sent."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from packaging.version import Version
from pypi_simple import DistributionPackage, ProjectPage

from torchship.publish.package import Package
from torchship.publish.pypi import file_rules, metadata_rules
from torchship.publish.pypi.server import MIB, Server

OPEN_FOR = timedelta(days=14)
POST_RELEASE_FIX = "Publish a post release, such as {version}.post1."


def _mib(size: float) -> str:
    return f"{size / MIB:.6g} MiB"


def description_problems(package: Package) -> Iterator[str]:
    """Why the description would not render.

    Only reStructuredText can fail to render, and it is what an unnamed type means.
    """
    import readme_renderer.rst

    content_type = package.fields.get("description_content_type") or "text/x-rst"
    description = package.fields.get("description", "")
    if description.strip() and content_type.partition(";")[0].strip().lower() == "text/x-rst":
        complaints = io.StringIO()
        if readme_renderer.rst.render(description, stream=complaints) is None:
            first = complaints.getvalue().replace("<string>:", "line ").strip().partition("\n")[0]
            yield (
                f"its description does not render as reStructuredText ({first}). Correct it, or "
                "set its content type to text/markdown."
            )


def file_problems(package: Package, server: Server) -> Iterator[str]:
    if 0 < server.max_file_size < package.size:
        yield (
            f"its {_mib(package.size)} are over the limit of {_mib(server.max_file_size)}. Build "
            "fewer GPU architectures or use publish-index; if the limit was raised, pass "
            "--max-file-size."
        )
    if server.pypi_rules:
        for each in (*file_rules.refused(package), *metadata_rules.refused(package.fields)):
            yield f"{server.name} refuses {each}"


def classifier_problems(
    packages: Sequence[Package], server: Server
) -> Iterator[tuple[Package, str]]:
    """The refused classifiers of a whole batch, so that the server is asked once."""
    if not server.pypi_rules:
        return
    unknown = [metadata_rules.unknown_classifiers(each.fields) for each in packages]
    refused = metadata_rules.refused_classifiers(set().union(*unknown), server)
    for package, its_own in zip(packages, unknown, strict=True):
        for each in sorted(its_own & refused):
            yield package, f"{server.name} has no classifier `{each}`. Correct it, or remove it."


def _of_version(page: ProjectPage, version: Version) -> Iterator[DistributionPackage]:
    for held in page.packages:
        try:
            if Version(held.version or "") == version:
                yield held
        except ValueError:
            continue


def _release_problems(package: Package, page: ProjectPage, server: Server) -> Iterator[str]:
    release = list(_of_version(page, package.version))
    stated = [each.upload_time for each in release if each.upload_time]
    times = [each if each.tzinfo else each.replace(tzinfo=UTC) for each in stated]
    if times and (age := datetime.now(UTC) - min(times)) > OPEN_FOR:
        yield (
            f"release {package.version} is {age.days} days old, and {server.name} closes a "
            f"release after {OPEN_FOR.days}. "
            + POST_RELEASE_FIX.format(version=package.version.base_version)
        )
    for held in release:
        if not package.wheel and held.package_type == "sdist":
            yield f"the release already has the source distribution {held.filename}. Leave it out."
    for held in page.packages:
        if held.digests.get("sha256") == package.sha256:
            yield f"{server.name} has the same bytes as {held.filename}. Leave it out."


def project_problems(new: Sequence[Package], page: ProjectPage, server: Server) -> Iterator[str]:
    """Why the server would refuse these new files of one project."""
    held = sum(each.size or 0 for each in page.packages)
    total = min(held, sys.maxsize) + sum(each.size for each in new)
    if new and 0 < server.max_project_size < total:
        yield (
            f"{page.project} would take {_mib(total)}, over the limit of "
            f"{_mib(server.max_project_size)}. Delete old nightlies; if the limit was raised, "
            "pass --max-project-size."
        )
    if new and page.status and page.status.value in ("archived", "quarantined"):
        yield f"{page.project} is {page.status.value}, and takes no uploads."
    if server.pypi_rules:
        for package in new:
            for each in _release_problems(package, page, server):
                yield f"{package.filename}: {each}"
