"""Everything that can be known about an upload before its first byte."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version
from pypi_simple import PYPI_SIMPLE_ENDPOINT, ProjectPage
from twine.exceptions import InvalidDistribution
from twine.package import PackageFile

from torchship.core import files, github, report, settings
from torchship.core.errors import BadInputError, RefusedError, RemoteError
from torchship.core.simple_index import Login
from torchship.publish import package as packages
from torchship.publish.batch import Batch
from torchship.publish.commands import PreflightOptions
from torchship.publish.package import Package
from torchship.publish.progress import Progress
from torchship.publish.pypi import rules, simple, torch_advice
from torchship.publish.pypi.server import Server
from torchship.publish.pypi.simple import SimpleIndex
from torchship.publish.pypi.upload import NEW_NAME_FIX, NEW_PROJECT_FIX
from torchship.wheelfile import stamp

_CHOOSE_FIX = "Choose one with --variant, --torch-version or the matrix's `publish`."


@dataclass
class CheckedUpload:
    """What the checks found out for the upload.

    `described` holds each file's upload form, by file name.

    `new_projects` are those that the index does not have.
    """

    progress: Progress[Package]
    index: SimpleIndex | None = None
    described: dict[str, PackageFile] = field(default_factory=dict)
    new_projects: list[str] = field(default_factory=list)


def _final_name(package: Package, options: PreflightOptions) -> str:
    if options.remove_local_label and package.wheel and package.version.local:
        parts = package.filename.split("-")
        return "-".join([package.project.replace("-", "_"), package.version.public, *parts[2:]])
    return package.filename


def _relabelled(batch: Batch, name: str, package: Package, scratch: Path) -> Package:
    if name == package.filename:
        return package
    files.require_space(scratch, package.size, f"A copy of {package.filename}")
    try:
        return packages.read(stamp.stamp(package.path, scratch, local_label=""))
    except BadInputError as error:
        batch.add_error(error)
        return package


def _describe(batch: Batch, package: Package) -> PackageFile | None:
    try:
        described = PackageFile.from_filename(str(package.path), comment=None)
        stated = (canonicalize_name(described.metadata["name"]), Version(described.version))
    except (InvalidDistribution, ValueError) as error:
        batch.blame(package, [f"{error}. Correct the project's metadata."])
        return None
    if stated != (package.project, package.version):
        batch.blame(package, [f"its metadata says {stated[0]} {stated[1]}. Do not rename it."])
    return described


def _compare(batch: Batch, checked: CheckedUpload, index: SimpleIndex, server: Server) -> None:
    progress = checked.progress
    for project in sorted({each.project for each in progress.packages.values()}):
        if (page := index.find_page(project)) is None:
            checked.new_projects.append(project)
            page = ProjectPage(project, [], None, None)
        new = []
        for name, package in progress.packages.items():
            if package.project != project:
                continue
            if (held := simple.held_as(page, package)) is None:
                new.append(package)
            elif index.same_bytes(held, package):
                progress.states[name] = "skipped"
            else:
                batch.blame(package, [f"{index.url} has it with other bytes. {NEW_NAME_FIX}"])
        batch.problems += rules.project_problems(new, page, server)


def _check_trusted(batch: Batch, new_projects: list[str], server: Server, *, dry_run: bool) -> None:
    """Refuse several new projects.

    PyPI keeps one pending publisher for a workflow, and that creates one project.
    """
    if len(new_projects) < 2 or not server.pypi_rules:
        return
    problem = (
        f"{server.name} does not have {', '.join(new_projects)}, and trusted publishing can "
        f"create only one project in a run. {NEW_PROJECT_FIX}"
    )
    # A dry run with no identity cannot tell how the real one will log in.
    if dry_run and not github.oidc_request():
        report.warning(problem)
    else:
        batch.problems.append(problem)


def _find_index(
    options: PreflightOptions, server: Server, login: Login | None, *, dry_run: bool
) -> SimpleIndex | None:
    if dry_run and settings.offline():
        report.warning("Offline, so what the index already holds is not checked.")
        return None
    index = simple.find(server, login)
    if index is None:
        message = f"There is no simple index at {' or '.join(map(str, server.index_urls))}."
        if options.skip_existing:
            raise BadInputError(message, fix="--skip-existing compares hashes: give --index-url.")
        report.warning(
            f"{message} Clashes are not checked, nor whether the server keeps the files; give "
            "--index-url to have them be."
        )
    return index


def check(
    batch: Batch,
    options: PreflightOptions,
    server: Server,
    login: Login | None,
    scratch: Path,
    *,
    dry_run: bool,
) -> CheckedUpload:
    originals = batch.one_each(
        ((_final_name(each, options), each) for each in batch.packages), _CHOOSE_FIX
    )
    pairs = [(_relabelled(batch, name, each, scratch), each) for name, each in originals.items()]
    final = {package.filename: package for package, _ in pairs}
    checked = CheckedUpload(Progress(final, batch.waived, show_hashes=options.print_hash))
    for name, package in final.items():
        if described := _describe(batch, package):
            checked.described[name] = described
        batch.blame(package, rules.file_problems(package, server))
        if options.verify_metadata:
            batch.blame(package, rules.description_problems(package))
    for package, problem in rules.classifier_problems(list(final.values()), server):
        batch.blame(package, [problem])

    try:
        checked.index = _find_index(options, server, login, dry_run=dry_run)
        if checked.index:
            _compare(batch, checked, checked.index, server)
        if not login:
            _check_trusted(batch, checked.new_projects, server, dry_run=dry_run)
    except RemoteError as error:
        if not batch.problems:
            raise
        batch.add_error(error)
    batch.raise_for_problems()

    torch_index = ""
    if checked.index and server.pypi_rules:
        torch_index = PYPI_SIMPLE_ENDPOINT if server.is_public else str(checked.index.url)
    wheels = [(each.wheel, original.variant) for each, original in pairs if each.wheel]
    torch_advice.warn(wheels, torch_index)
    if not checked.progress.names("unsent") and not options.skip_existing:
        raise RefusedError(
            "The index already has every file, with the same bytes.",
            fix="Publish a new version, or pass --skip-existing if that is expected.",
        )
    return checked
