"""Builds a wheel from a source distribution as its user would, and holds it to the checkout's."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchship import platforms
from torchship.builder.isolated import Isolated
from torchship.builder.pure_build import IMPORTS_TORCH
from torchship.builder.session import Session
from torchship.compile_cache.model import CacheUse
from torchship.core import files, report
from torchship.core.errors import RefusedError, UserCommandError
from torchship.model.wheel import STRAYS
from torchship.project.facts import NATIVE_SUFFIXES, Project
from torchship.wheelfile.archive import Wheel
from torchship.wheelfile.findings import some

_FIX = (
    "Add what is missing to MANIFEST.in, or to the backend's own list for source distributions. "
    "A file from outside the project's folder must be moved or linked into it."
)
_TRACK = (
    "A source distribution holds only files that git tracks. Add them with `git add`, name them "
    "in include-ignored, or remove them."
)
_MISSING_MODULE = re.compile(r"No module named '(\w+)")
_NAMES_TORCH = re.compile(r"(?i)(?<![\w/.-])torch(?![\w/-])")


@dataclass(frozen=True)
class Reference:
    """What a build gave: the wheel's `contents` as the backend made them, and its compiles."""

    contents: dict[str, bytes]
    compiles: CacheUse


@dataclass(frozen=True)
class LeftOut:
    """The checkout's files that the archive lacks, and those that git does not track."""

    paths: Sequence[Path]
    untracked: Sequence[Path]

    def named_in(self, error: UserCommandError) -> list[str]:
        text = "\n".join(error.details)
        modules = (f"{name}.py" for name in _MISSING_MODULE.findall(text))
        return sorted(set(map(str, _named_in(" ".join([text, *modules]), self.paths))))

    def fix(self, missing: Iterable[str]) -> str:
        return _TRACK if _named_in(" ".join(missing), self.untracked) else _FIX


def contents(path: Path) -> dict[str, bytes]:
    """Each file's hash, apart from what holds the wheel's name and version."""
    with Wheel(path) as wheel:
        return {
            re.sub(r"^[^/]+\.data/", ".data/", member): wheel.digest(member)
            for member in wheel.members
            if not member.startswith(f"{wheel.dist_info}/") and not member.endswith("/")
        }


def _named_in(text: str, left_out: Sequence[Path]) -> list[Path]:
    """The files that `text` mentions.

    A compiler names a header as it was included, which is some end of its path.
    """
    words = {Path(word.rstrip(".")).parts for word in re.findall(r"[\w.+/-]+", text)}
    ends = {tuple(part for part in parts if part != "..") for parts in words} - {()}
    by_name: dict[str, list[tuple[str, ...]]] = {}
    for end in ends:
        by_name.setdefault(end[-1], []).append(end)
    return [
        path
        for path in left_out
        for end in by_name.get(path.name, ())
        if end[-len(path.parts) :] == path.parts[-len(end) :]
    ]


def refusal(error: UserCommandError, left_out: LeftOut) -> RefusedError:
    details, named = list(error.details), left_out.named_in(error)
    fix = left_out.fix(named)
    if named:
        cause = f"it lacks {some(named)}"
    elif modules := _MISSING_MODULE.findall("\n".join(details)):
        cause = f"its build imports {modules[-1]}, which it does not declare"
        fix = "Add that package to build-system.requires in pyproject.toml."
    else:
        cause = error.message[0].lower() + error.message[1:].rstrip(".")
        fix += " A package that the build needs goes in build-system.requires."
        if left_out.paths:
            details.append(f"It leaves out {some(list(map(str, left_out.paths)), 20)}.")
    return RefusedError(
        f"No wheel can be built from the source distribution: {cause}.", details=details, fix=fix
    )


def _build(session: Session, isolated: Isolated) -> Reference:
    output, calls = session.folder / "from-sdist", session.compilers.calls
    files.remove_tree(output)
    before = calls.cache_use()
    # The objects still go through ccache, which shapes their paths, but none is read from it.
    variables = {**isolated.variables(session.variables), "CCACHE_RECACHE": "1"}
    with session.changed(variables), isolated.environment.noting_missed_torch():
        wheel = session.backend.build_isolated(isolated, output)
    after = calls.cache_use()
    own = after.files[len(before.files) :]
    return Reference(
        contents(wheel), CacheUse(after.hits - before.hits, after.misses - before.misses, own)
    )


def _lacking(found: Reference, expected: Reference, left_out: LeftOut) -> list[str]:
    """What the checkout's wheel has and the archive's lacks.

    A setup.py that finds its sources by a glob builds happily without some of them.
    """
    lacking = sorted(expected.contents.keys() - found.contents.keys())
    counts = [each.compiles.hits + each.compiles.misses for each in (found, expected)]
    libraries = filter(platforms.host().is_library, found.contents)
    differs = any(found.contents[name] != expected.contents.get(name) for name in libraries)
    if differs and counts[0] < counts[1]:
        sources = (path for path in left_out.paths if path.suffix.lower() in NATIVE_SUFFIXES)
        lacking += (str(path) for path in sources if path.parts[0] not in STRAYS)
    return lacking


def _changed(found: Reference, expected: Reference) -> list[str]:
    """The files that differ between the two wheels.

    A library may name the folders that it was linked in, so its objects speak for it.
    """
    objects = [{file.digest for file in each.compiles.files} for each in (found, expected)]
    return sorted(
        name
        for name, digest in found.contents.items()
        if expected.contents.get(name) != digest
        and not (objects[0] == objects[1] and platforms.host().is_library(name))
    )


def _as_its_user(
    session: Session, name: str, unpack: Callable[[], None], expected: Reference
) -> Reference:
    """Build the archive with only its declared requirements.

    An undeclared torch is allowed, since many libraries must be built on the user's own.
    """
    unpack()
    isolated = Isolated(session.environment, session.run.platform, session.folder / "isolated")
    isolated.add(session.backend.declared)
    setup = Project(session.source.project).texts.get("setup.py", "")
    if isolated.has_torch or not IMPORTS_TORCH.search(setup):
        try:
            found = _build(session, isolated)
            is_whole = found.contents.keys() >= expected.contents.keys()
            if is_whole or isolated.has_torch or not isolated.environment.missed_torch:
                return found
        except UserCommandError as error:
            wanted = isolated.environment.missed_torch or _NAMES_TORCH.search(
                "\n".join(error.details)
            )
            if isolated.has_torch or not wanted:
                raise
        unpack()
    isolated.add(["torch"])
    found = _build(session, isolated)
    report.warning(
        "The build needs torch, and build-system.requires does not name it. So pip builds "
        f"{name} only with --no-build-isolation."
    )
    return found


def prove(
    session: Session, name: str, unpack: Callable[[], None], expected: Reference, left_out: LeftOut
) -> None:
    """Build a wheel from the archive, and compare it with the checkout's.

    `unpack` puts the archive's files in the place of the session's sources.
    """
    found = _as_its_user(session, name, unpack, expected)
    lacking = _lacking(found, expected, left_out)
    message = f"The wheel built from {name} lacks {some(lacking)}, unlike that of the checkout."
    # pip knows nothing of a build command, which may well add files.
    if lacking and not session.options.build_command:
        raise RefusedError(message, fix=left_out.fix(lacking))
    if lacking:
        report.warning(message)
    elif changed := _changed(found, expected):
        report.warning(f"The wheels of {name} and of the checkout differ in {some(changed)}.")
    else:
        report.info(f"A wheel built from {name} has the same files as that of the checkout")
