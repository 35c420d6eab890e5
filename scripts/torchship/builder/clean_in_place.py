"""Makes an in-place build start as a clean one does, whatever earlier builds left behind.

setuptools packs all that it finds in `build`, and goes by dates, which miss a changed header.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from torchship.core import file_tree, files, git, report, stored

_RECORD = "build/.torchship.json"
DEV_RECORD = ".torchship/made.json"
_OUTPUT_FOLDERS = ("build", "_skbuild")
_COMPILED = (".o", ".a", ".so", ".dylib", ".obj", ".lib", ".pyd", ".dll")
_OF_SETUPTOOLS = ("build/lib.*", "build/temp.*", "build/bdist.*", "build/scripts-*", "_skbuild")

_States = dict[Path, tuple[int, int]]


@dataclass(frozen=True)
class _Made:
    """The size and time of each file that the last build made, by its path in the project."""

    FORMAT: ClassVar[int] = 1

    files: dict[str, tuple[int, int]]


def _states(top: Path, project: Path) -> _States:
    """The size and time of each file below `top`, which is the project or holds it."""

    def skips(folder: Path) -> bool:
        return file_tree.is_environment(folder) and not project.is_relative_to(folder)

    found = {}
    for path in file_tree.walk(top, skips):
        with suppress(FileNotFoundError):
            status = path.lstat()
            found[path] = (status.st_size, status.st_mtime_ns)
    return found


def _products(project: Path, states: _States) -> dict[str, tuple[int, int]]:
    """What a build may have made, by its path in the project.

    Only what no person writes counts, since a person may well add a file while a build runs.
    """
    found = {}
    for path, state in states.items():
        if path.is_relative_to(project):
            name = path.relative_to(project)
            is_output = any(map(name.parent.is_relative_to, _OUTPUT_FOLDERS))
            if is_output or name.parent.suffix == ".egg-info" or name.name.endswith(_COMPILED):
                found[str(name)] = state
    return found


def _new_products(project: Path, before: _States, after: _States) -> dict[str, tuple[int, int]]:
    return _products(project, {path: state for path, state in after.items() if path not in before})


def _remove(project: Path, names: Iterable[str]) -> None:
    """Remove these files, and the folders that this leaves empty."""
    for name in names:
        (project / name).unlink(missing_ok=True)
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (project / parent).rmdir()


def _unchanged(project: Path, record: str) -> _States:
    """The files of a record that are still as the build left them."""
    made, found = stored.recall(_Made, project / record), {}
    for name, state in made.files.items() if made else ():
        with suppress(OSError):
            status = (path := project / name).lstat()
            # The record lies in the checkout, so anybody may have written it.
            is_inside = path.parent.resolve() == project.resolve() / Path(name).parent
            if is_inside and state == (status.st_size, status.st_mtime_ns):
                found[path] = state
    return found


def _remove_own(project: Path) -> None:
    for record in (_RECORD, DEV_RECORD):
        _remove(project, _products(project, _unchanged(project, record)))
    if stored.recall(_Made, project / _RECORD):
        (project / _RECORD).unlink()


def _set_others_aside(project: Path) -> None:
    """Move away the output of builds that torchship did not make. It is not ours to delete."""
    found = [path for glob in _OF_SETUPTOOLS for path in project.glob(glob)]
    if any(project.glob("build/lib/**/*.py")):
        found.append(project / "build/lib")
    found += [*project.glob("*.egg-info/SOURCES.txt"), *project.glob("*/*.egg-info/SOURCES.txt")]
    found = [p for p in found if p.is_file() or any(each.is_file() for each in p.rglob("*"))]
    if not (found := [path for path in found if not git.ask(project, "ls-files", "--", path)]):
        return
    (project / "build").mkdir(exist_ok=True)
    aside = Path(tempfile.mkdtemp(prefix="earlier-", dir=project / "build"))
    for number, path in enumerate(found):
        path.rename(aside / f"{number}-{path.name}")
    report.notice(f"The output of an earlier build could be stale, so it was moved to {aside}.")


def clear(project: Path) -> None:
    _remove_own(project)
    _set_others_aside(project)


@contextmanager
def recorded(project: Path) -> Iterator[None]:
    """Note what the block makes, for the next build to remove."""
    before = _states(project, project)
    try:
        yield
    finally:
        if made := _new_products(project, before, _states(project, project)):
            stored.write(project / _RECORD, _Made(made))


def binaries_of_dev(project: Path) -> list[Path]:
    """What the last editable build compiled into the checkout."""
    return [path for path in _unchanged(project, DEV_RECORD) if path.name.endswith(_COMPILED)]


def left_by_dev(root: Path, project: Path) -> set[Path]:
    """What editable builds wrote in the project, or in one of the folders that hold it."""
    folders = (each for each in (project, *project.parents) if each.is_relative_to(root))
    return {path for folder in folders for path in _unchanged(folder, DEV_RECORD)}


@contextmanager
def editable(project: Path) -> Iterator[None]:
    """Remove what earlier builds compiled, and note all that the block leaves in the project.

    A generated source is only noted, since a person may have added it while the block ran.
    """
    _remove_own(project)
    before, earlier = _states(project, project), _unchanged(project, DEV_RECORD)
    try:
        yield
    finally:
        after = _states(project, project)
        new = {path: after[path] for path in after.keys() - before.keys()}
        # In the working folder, it would hide the metadata of the install.
        _remove(
            project, (n for n in _products(project, new) if Path(n).parent.suffix == ".egg-info")
        )
        replaced = (p for p, _ in after.items() - before.items() if p.name.endswith(_COMPILED))
        made = {
            str(path.relative_to(project)): after[path]
            for path in (*new, *earlier, *replaced)
            if path in after and os.path.lexists(path) and "__pycache__" not in path.parts
        }
        if made or (project / DEV_RECORD).exists():
            files.write_text((project / DEV_RECORD).with_name(".gitignore"), "*\n")
            stored.write(project / DEV_RECORD, _Made(made))


@contextmanager
def undone(project: Path, root: Path, is_unwanted: Callable[[Path], bool]) -> Iterator[None]:
    """Remove what the block makes in the project, and the unwanted files that it writes in `root`.

    Those may have replaced earlier files, under any name, anywhere in the checkout.
    """
    before = _states(root, project)
    try:
        yield
    finally:
        after = _states(root, project)
        for path in dict(after.items() - before.items()):
            if path.is_file() and is_unwanted(path):
                path.unlink()
        _remove(project, _new_products(project, before, after))
        _set_others_aside(project)
