"""Makes the source distribution that goes with a wheel, in the session that built the wheel."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from torchship.builder import sdist_archive, sdist_check, sdist_stamp
from torchship.builder.session import VERSION_VARIABLES, Session
from torchship.builder.source import Source
from torchship.core import files, report
from torchship.core.errors import BadInputError, RefusedError, UserCommandError
from torchship.core.variables import expanded
from torchship.project.facts import Project
from torchship.project.folder import require_project, unpacked

ONLY_WITH_VARIABLES = (
    "In this cell the source distribution builds only with sdist-environment. So what those "
    "variables turn off is not proved. A cell that can build it all would prove it."
)


@dataclass(frozen=True)
class Model:
    """The wheel of the checkout."""

    name: str
    version: str
    torch_minor: str
    built: sdist_check.Reference


def keep_sources(session: Session) -> None:
    """Copy the sources aside before the compile, which leaves its own files among them."""
    require_project(session.source.project)
    shutil.copytree(session.source.root, session.folder / "unbuilt", symlinks=True)


def _put_in_place(session: Session, archive: Path) -> None:
    """Replace the session's sources with the archive's files.

    Nothing else of the checkout stays, not even its history.
    """
    files.remove_tree(session.source.root)
    session.source.project.parent.mkdir(parents=True, exist_ok=True)
    with unpacked(archive) as folder:
        shutil.move(folder, session.source.project)
    session.renew_backend()


def _says_its_own(session: Session, model: Model) -> tuple[bool, str]:
    """Whether it builds under the wheel's name and version for someone without torchship."""
    with session.changed(dict.fromkeys(VERSION_VARIABLES)):
        name, version = session.backend.ask_metadata()
    same = canonicalize_name(name) == canonicalize_name(model.name)
    return same and Version(version) == Version(model.version), f"{name} {version}"


def _stamp(session: Session, model: Model, made: Path) -> Path:
    project, output = session.source.project, session.folder / "sdist"

    def written() -> Path:
        timestamp = session.source.timestamp
        return sdist_archive.write(project, output, model.name, model.version, timestamp)

    _put_in_place(session, made)
    sdist_stamp.stamp_metadata(project, model.name, model.version, model.torch_minor)
    archive = written()
    if _says_its_own(session, model)[0]:
        return archive
    # The backend has left files behind.
    _put_in_place(session, archive)
    changed = sdist_stamp.stamp_build_files(project, model.name, model.version)
    archive = written()
    session.renew_backend()
    agrees, own = _says_its_own(session, model)
    if not agrees:
        raise RefusedError(
            f"{archive.name} builds as {own}, so pip would refuse it.",
            fix="Have the project take its version from PKG-INFO where that file exists.",
        )
    report.info(f"The name and version are written into {' and '.join(changed)} of {archive.name}")
    return archive


def _drop_untracked(source: Source) -> list[Path]:
    """Remove and return the files that git does not track, unless the pre-script wrote them."""

    def is_as_copied(name: Path) -> bool:
        with suppress(FileNotFoundError):
            ours, theirs = ((each / name).lstat() for each in (source.root, source.original))
            return ours.st_mtime_ns == theirs.st_mtime_ns
        return True

    dropped = list(filter(is_as_copied, source.untracked))
    for name in dropped:
        (source.root / name).unlink(missing_ok=True)
    if not Project(source.project).is_buildable:
        raise BadInputError(
            "git does not track the project, so its source distribution would be empty.",
            fix="Add its files with `git add`.",
        )
    return dropped


def _own_variables(session: Session) -> dict[str, str]:
    given = session.options.sdist_environment
    values = expanded(session.variables, given)
    return {name: values[name] for name in given}


def _prove(session: Session, proof: Callable[[], None]) -> None:
    """Prove it without sdist-environment, which may turn off the very build that needs a file."""
    try:
        proof()
    except UserCommandError as error:
        own = _own_variables(session)
        if own.items() <= session.variables.items():
            raise
        report.info(f"{error.message} It is built again with sdist-environment.")
        try:
            with session.changed(own):
                proof()
        except (UserCommandError, RefusedError):
            raise error from None
        report.warning(ONLY_WITH_VARIABLES)


def make(session: Session, model: Model) -> Path:
    """Make and check the sdist. It follows `keep_sources`, and uses up the session's sources."""
    root, project = session.source.root, session.source.project
    files.remove_tree(root)
    (session.folder / "unbuilt").rename(root)
    checkout, within = sdist_archive.members(root), project.relative_to(root)
    untracked = _drop_untracked(session.source)
    # Projects turn PYTORCH_VERSION into a pin.
    variables = {
        **_own_variables(session),
        **dict.fromkeys(VERSION_VARIABLES, model.version),
        "PYTORCH_VERSION": None,
    }
    left_out = sdist_check.LeftOut(untracked, untracked)
    try:
        with session.changed(variables):
            made = session.backend.build_sdist(session.folder / "raw-sdist")
    except UserCommandError as error:
        if left_out.named_in(error):
            raise sdist_check.refusal(error, left_out) from error
        raise
    with unpacked(made) as folder:
        shipped = {within / path for path in sdist_archive.members(folder)}
    left_out = sdist_check.LeftOut([path for path in checkout if path not in shipped], untracked)
    try:
        with session.changed(_own_variables(session)):
            archive = _stamp(session, model, made)
        unpack = partial(_put_in_place, session, archive)
        _prove(
            session,
            partial(sdist_check.prove, session, archive.name, unpack, model.built, left_out),
        )
    except UserCommandError as error:
        raise sdist_check.refusal(error, left_out) from error
    return archive
