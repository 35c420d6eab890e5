"""The reasons for which a server would refuse a file, found before any file is sent."""

from __future__ import annotations

import io
import re
import sys
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from packaging.version import Version
from pypi_simple import DistributionPackage, ProjectPage

from torchship.model import requirements
from torchship.publish.package import Package
from torchship.publish.pypi.server import MIB, Server

OPEN_FOR = timedelta(days=14)
POST_RELEASE_FIX = "Publish a post release, such as {version}.post1."
_PLATFORM = re.compile(
    r"any|win(32|_amd64|_arm64|_ia64)|linux_armv[67]l|manylinux(1|2010|2014)_\w+"
    r"|(manylinux|musllinux|macosx|ios|pyemscripten|pyodide)_\d+_\d+_\w+|android_\d+_\w+"
)
_UNPACKED_LIMIT = 64 * MIB
_RATIO_LIMIT = 50


def _mib(size: float) -> str:
    return f"{size / MIB:.6g} MiB"


def description_problems(package: Package) -> Iterator[str]:
    """Only reStructuredText can fail to render, and it is what an unnamed type means."""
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


def _content_problems(package: Package) -> Iterator[str]:
    members = package.members
    unpacked = sum(members.values())
    if unpacked > _UNPACKED_LIMIT and unpacked > _RATIO_LIMIT * package.size:
        yield f"it unpacks to over {_RATIO_LIMIT} times its size. Leave out the padding."
    if not re.fullmatch(r"1\.\d|2\.[0-3]", package.fields.get("metadata_version", "")):
        folder = r"[^/]+\.dist-info/licenses/" if package.wheel else r"[^/]+/"
        for name in package.fields.get("license_files", []):
            if not any(re.fullmatch(folder + re.escape(name), member) for member in members):
                yield f"it names the License-File {name}, and does not hold it. Add the file."


def _pypi_problems(package: Package) -> Iterator[str]:
    if package.version.local:
        fix = "Pass --remove-local-label" if package.wheel else "Build it without one"
        yield f"PyPI refuses the local label +{package.version.local}. {fix}, or use publish-index."
    for platform in sorted(package.wheel.file_name.platforms if package.wheel else []):
        if not _PLATFORM.fullmatch(platform):
            yield f"PyPI refuses the tag {platform}. build-wheel repairs a wheel to manylinux."
    for requirement in map(requirements.parse, package.fields.get("requires_dist", [])):
        if requirement and requirement.url:
            yield f"PyPI refuses the URL in `{requirement}`. Require a version instead."
    if not package.filename.startswith(prefix := package.project.replace("-", "_") + "-"):
        yield f"PyPI wants its name to start with {prefix}. Build it with a newer backend."
    if package.filename.endswith(".zip"):
        yield "PyPI takes source distributions only as .tar.gz. Build it again."
    for classifier in package.fields.get("classifiers", []):
        if classifier.startswith("Private ::"):
            yield f"`{classifier}` marks it as private. Remove that, or upload it elsewhere."
    yield from _content_problems(package)


def file_problems(package: Package, server: Server) -> Iterator[str]:
    if 0 < server.max_file_size < package.size:
        yield (
            f"its {_mib(package.size)} are over the limit of {_mib(server.max_file_size)}. Build "
            "fewer GPU architectures or use publish-index; if the limit was raised, pass "
            "--max-file-size."
        )
    if server.pypi_rules:
        yield from _pypi_problems(package)


def _of_version(page: ProjectPage, version: Version) -> Iterator[DistributionPackage]:
    for held in page.packages:
        try:
            if Version(held.version or "") == version:
                yield held
        except ValueError:
            continue


def _release_problems(package: Package, page: ProjectPage) -> Iterator[str]:
    release = list(_of_version(page, package.version))
    stated = [each.upload_time for each in release if each.upload_time]
    times = [each if each.tzinfo else each.replace(tzinfo=UTC) for each in stated]
    if times and (age := datetime.now(UTC) - min(times)) > OPEN_FOR:
        yield (
            f"release {package.version} is {age.days} days old, and PyPI closes a release after "
            f"{OPEN_FOR.days}. {POST_RELEASE_FIX.format(version=package.version.base_version)}"
        )
    for held in release:
        if not package.wheel and held.package_type == "sdist":
            yield f"the release already has the source distribution {held.filename}. Leave it out."
    for held in page.packages:
        if held.digests.get("sha256") == package.sha256:
            yield f"the index has the same bytes as {held.filename}. Leave it out."


def project_problems(new: Sequence[Package], page: ProjectPage, server: Server) -> Iterator[str]:
    """For the files of one project that the index does not have yet."""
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
            yield from (f"{package.filename}: {each}" for each in _release_problems(package, page))
