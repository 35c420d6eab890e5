"""The files whose change calls for a new build, found quickly enough to ask at every start."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from torchship.core import git
from torchship.project.facts import NATIVE_SUFFIXES, Project
from torchship.project.folder import PROJECT_FILES

_SOURCES = (
    *NATIVE_SUFFIXES,
    *(".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl", ".inc", ".ipp", ".tcc", ".def", ".s"),
    *(".pxd", ".pxi", ".m", ".mm", ".metal"),
)
_BUILD_FILES = (
    *("cmakelists.txt", ".cmake", "meson.build", "meson.options", "meson_options.txt", ".wrap"),
    *("makefile", ".mk", "cargo.toml", "cargo.lock", ".bzl", ".bazel", ".in", ".j2", ".jinja"),
    *(".proto", ".lds", ".map"),
)
# A source may include any other file beside it.
_NEVER_INCLUDED = (
    *(".py", ".pyi", ".pyc", ".ipynb", ".md", ".rst", ".log", ".xml", ".swp", "~"),
    *(".so", ".o", ".a", ".dylib", ".pyd", ".dll", ".obj", ".lib"),
)
_SIGNS_OF_OUTPUT = {"pyvenv.cfg", "conda-meta", "CMakeCache.txt", "meson-private", "CACHEDIR.TAG"}
_SIGNS_OF_SOURCES = {*PROJECT_FILES, "CMakeLists.txt"}
_IMPORT = re.compile(r"(?m)^\s*(?:from\s+([\w.]+)\s+)?import\s+(\([^)]*|.*)")
_INCLUDED_LIST = re.compile(r"(?m)^\s*(?:-[rc]|--requirement|--constraint)[ =]*(\S+)")


@dataclass(frozen=True)
class Inputs:
    """The `named` files, and the sources below `root`, if any, outside the `skipped` folders."""

    named: list[str]
    root: str
    skipped: list[str]

    def paths(self) -> list[str]:
        found = _sources(self.root, {*self.skipped}) if self.root else ()
        return [*self.named, *sorted(found)]


def _sources(root: str, skipped: Collection[str]) -> Iterator[str]:
    # Plain text and one call for each folder, since pathlib would take five times as long.
    waiting, linked = [root], [root]
    while waiting:
        folder, entries = waiting.pop(), []
        with suppress(OSError):
            entries = list(os.scandir(folder))
        names = {each.name for each in entries}
        if names & _SIGNS_OF_OUTPUT and not names & _SIGNS_OF_SOURCES:
            continue
        has_sources = folder != root and any(name.lower().endswith(_SOURCES) for name in names)
        for each in entries:
            name = each.name.lower()
            if name.startswith(".") or name in ("__pycache__", "node_modules"):
                continue
            if not each.is_dir():
                is_beside = has_sources and not name.endswith(_NEVER_INCLUDED)
                if is_beside or name.endswith(_SOURCES) or name.endswith(_BUILD_FILES):
                    yield each.path
            elif each.path in skipped:
                continue
            elif not each.is_symlink():
                waiting.append(each.path)
            elif not any(map((real := Path(each.path).resolve()).is_relative_to, linked)):
                linked.append(str(real))
                waiting += [] if Path(root).is_relative_to(real) else [each.path]


def _reached(first: Iterable[Path], project: Project) -> set[Path]:
    """These files, the project's modules that they import, and the lists that they include."""
    found, waiting = set(first), list(first)
    while waiting:
        path, text = waiting.pop(), ""
        with suppress(OSError):
            text = path.read_text(errors="replace")
        if path.suffix == ".py":
            modules = [
                module
                for package, names in _IMPORT.findall(text)
                for name in re.findall(r"[\w.]+", names)
                for module in (package, f"{package}.{name}")
            ]
            more = [each for m in modules if m.strip(".") for each in project.modules(m.strip("."))]
        else:
            more = [path.parent / name for name in _INCLUDED_LIST.findall(text)]
        new = {Path(os.path.abspath(each)) for each in more if os.path.isfile(each)} - found
        found |= new
        waiting += new
    return found


def of(project: Project, named: Sequence[Path], *, compiles: bool) -> Inputs:
    """The inputs of the project's build, which also reads the `named` files."""
    top = project.directory
    first = [top / name for name in (*PROJECT_FILES, "hatch_build.py", "hatch.toml")]
    listed = sorted(map(str, _reached([*first, *(path.absolute() for path in named)], project)))
    if not compiles:
        return Inputs(listed, "", [])
    root = git.checkout_root(top) or top
    asked = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    # Data sets and output would slow every start.
    ignored = (root / name for name in (git.ask(root, *asked) or "").split("\0") if name)
    skipped = [str(path) for path in ignored if path.is_dir() and not top.is_relative_to(path)]
    return Inputs(listed, str(root), skipped)


def dates(paths: Iterable[str]) -> str:
    """A key that changes whenever one of the files is written, made or removed."""
    states = []
    for path in paths:
        try:
            status = os.stat(path)
        except OSError:
            continue
        states.append(f"{path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")
    return hashlib.sha256(os.fsencode("\0".join(states))).hexdigest()


def contents(paths: Iterable[str]) -> str:
    """A key that changes with what the files hold."""
    key = hashlib.sha256()
    for path in filter(os.path.isfile, paths):
        with suppress(OSError), open(path, "rb") as file:
            key.update(os.fsencode(path) + hashlib.sha256(file.read()).digest())
    return key.hexdigest()
