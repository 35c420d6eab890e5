"""Notices files that git tracks inside a package, and that its wheel lacks."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath

from torchship import platforms
from torchship.core import git, report
from torchship.model.wheel import STRAYS, WheelInfo
from torchship.project import package_sources
from torchship.project.facts import NATIVE_SUFFIXES, Project
from torchship.project.package_sources import Sources
from torchship.wheelfile.finding_names import FindingName
from torchship.wheelfile.findings import Finding, some

NAME: FindingName = "missing-files"
_COMPILED = NATIVE_SUFFIXES | {".m", ".mm", ".metal", ".s", ".asm", ".pxd", ".pxi"}
_COMPILED |= {".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".ipp", ".tpp"}
# Files and folders for tests, for readers of the repository, and for the build.
_FOR_DEVELOPERS = re.compile(
    r"\..*|tests?|test_.*|.*_tests?(\.\w+)?|conftest\.py|.*\.(md|rst|ipynb|in|cmake|bzl|bazel)"
    r"|(README|LICEN[CS]E|COPYING|NOTICE|AUTHORS|CHANGELOG|TODO).*|requirements.*\.txt"
    r"|CMakeLists\.txt|Makefile|Dockerfile|meson\.build|BUILD|BUCK|TARGETS|(CODE)?OWNERS"
    r"|setup\.(py|cfg)|pyproject\.toml|Cargo\.(toml|lock)"
)
_PATH_PART = re.compile(r"""["'/]([\w.+-]+)(?=["'/])""")
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<](?:[^">\n]*/)?([^">/\n]+)', re.MULTILINE)
_COMPILES = re.compile(r"cpp_extension|nvrtc|RawModule")
_LISTS_FILES = re.compile(r"\b([ir]?glob|listdir|iterdir|walk)\(")

# The project's files, by the paths that they would have in the wheel.
Tracked = Mapping[PurePosixPath, Path]


def _tracked(sources: Sources) -> Tracked:
    return {
        PurePosixPath(top, name): folder / name
        for top, folder in sources.places.items()
        if folder.is_dir()
        for name in (git.ask(folder, "ls-files", "-z") or "").split("\0")
        if (folder / name).is_file()
    }


def _is_source(path: PurePosixPath) -> bool:
    return path.suffix.lower() in _COMPILED


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def _used_at_run_time(tracked: Tracked, shipped: Collection[PurePosixPath]) -> set[PurePosixPath]:
    """The sources that the wheel's modules name or search for, and all that these include."""
    sources = list(filter(_is_source, tracked))
    names: set[str] = set()
    for module in (each for each in tracked if each.suffix == ".py" and each in shipped):
        text = _text(tracked[module])
        names |= (parts := set(_PATH_PART.findall(text)))
        if _COMPILES.search(text) and _LISTS_FILES.search(text):
            names |= {
                each.name
                for each in sources
                if module.parent in each.parents[:-2] or parts.intersection(each.parts[1:-1])
            }
    used: set[PurePosixPath] = set()
    while more := {each for each in sources if each.name in names} - used:
        used |= more
        names = {name for each in more for name in _INCLUDE.findall(_text(tracked[each]))}
    return used


def find(wheel: WheelInfo, project: Project, *, has_binary: bool) -> list[str]:
    """The files that a user may need, by the paths that they would have in the wheel."""
    tracked = _tracked(package_sources.find(project.directory, [wheel]))
    shipped = set(map(PurePosixPath, wheel.files))
    folders = {folder for each in shipped for folder in each.parents}
    # Cython and mypyc put a library in a module's place.
    libraries = map(PurePosixPath, filter(platforms.host().is_library, wheel.files))
    compiled = {each.with_name(f"{each.name.partition('.')[0]}.py") for each in libraries}
    lacking = {
        each
        for each in tracked.keys() - shipped - compiled
        if not any(map(_FOR_DEVELOPERS.fullmatch, each.parts[1:]))
        and not any(folder.name in STRAYS and folder not in folders for folder in each.parents)
    }
    if lacking and (has_binary or project.declares_extensions):
        # Whether this cell compiled a source says little, since a CPU build leaves out CUDA's.
        of_build = {each.parent for each in tracked if _is_source(each)} - folders
        for_build = {e for e in lacking if _is_source(e) or not of_build.isdisjoint(e.parents)}
        lacking -= for_build and for_build - _used_at_run_time(tracked, shipped)
    return sorted(map(str, lacking))


def check(wheel: WheelInfo, project: Project, *, has_binary: bool, waived: bool) -> None:
    if not (lacking := find(wheel, project, has_binary=has_binary)):
        return
    message = f"The wheel lacks {some(lacking)}, which git tracks inside the package."
    fix = (
        "If users need that, have the build include it: with setuptools, by package-data, or for "
        f'modules by packages. If not, set waive = ["{NAME}"].'
    )
    if waived:
        report.notice(f"Waived: {Finding('warning', NAME, message)}")
    else:
        report.warning(str(Finding("warning", NAME, message, fix)))
