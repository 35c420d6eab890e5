"""Makes an in-place build start as a clean one does, whatever earlier builds left behind.

setuptools packs all that it finds in `build`, and goes by dates, which miss a changed header.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from torchship.core import git, report, stored

_RECORD = "build/.torchship.json"
_OUTPUT_FOLDERS = ("build", "_skbuild")
_COMPILED = (".o", ".a", ".so", ".dylib", ".obj", ".lib", ".pyd", ".dll")
_OF_SETUPTOOLS = ("build/lib.*", "build/temp.*", "build/bdist.*", "build/scripts-*", "_skbuild")


@dataclass(frozen=True)
class _Made:
    """The size and time of each file that the last build made, by its path in the project."""

    FORMAT: ClassVar[int] = 1

    files: dict[str, tuple[int, int]]


def states(folder: Path) -> dict[str, tuple[int, int]]:
    """The size and time of each file, outside git's folder and environments."""
    found = {}
    for parent, folders, names in os.walk(folder):
        here = Path(parent).relative_to(folder)
        if here.parts and {"conda-meta", "pyvenv.cfg"} & {*folders, *names}:
            folders.clear()
            continue
        folders[:] = [name for name in folders if name != ".git"]
        for name in names:
            with suppress(FileNotFoundError):
                status = os.lstat(os.path.join(parent, name))
                found[str(here / name)] = (status.st_size, status.st_mtime_ns)
    return found


def _products(project: Path) -> dict[str, tuple[int, int]]:
    """Only what no person writes, since a person may well add a file while a build runs."""

    def is_product(name: str) -> bool:
        folder = Path(name).parent
        is_output = any(map(folder.is_relative_to, _OUTPUT_FOLDERS)) or folder.suffix == ".egg-info"
        return is_output or name.endswith(_COMPILED)

    return {name: state for name, state in states(project).items() if is_product(name)}


def _remove_own(project: Path) -> None:
    if not (made := stored.recall(_Made, project / _RECORD)):
        return
    for name in dict(made.files.items() & _products(project).items()):
        (project / name).unlink()
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (project / parent).rmdir()
    (project / _RECORD).unlink()


def _set_others_aside(project: Path) -> None:
    """They are not ours to delete."""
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
    before = _products(project)
    try:
        yield
    finally:
        made = {name: state for name, state in _products(project).items() if name not in before}
        if made:
            stored.write(project / _RECORD, _Made(made))
