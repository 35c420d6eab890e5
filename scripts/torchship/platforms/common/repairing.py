"""Where a repair looks for libraries, and what it says of those that it cannot find."""

from __future__ import annotations

import glob
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from torchship.core import report
from torchship.core.errors import RefusedError
from torchship.platforms.interfaces import Surroundings


def site_packages(around: Surroundings) -> Path | None:
    return around.torch_folder.parent.resolve() if around.torch_folder else None


def candidates(name: str, first: Iterable[Path], around: Surroundings) -> Iterator[Path]:
    yield from first
    yield from (folder / name for folder in around.library_dirs)
    if site := site_packages(around):
        yield from sorted(site.rglob(glob.escape(name)))


def installed_folder(path: Path, site: Path | None) -> str | None:
    """The folder below site-packages of a library that is installed beside torch."""
    folder = path.parent.resolve()
    return folder.relative_to(site).as_posix() if site and folder.is_relative_to(site) else None


def of_another_package(path: Path, around: Surroundings) -> str | None:
    """Its installed folder, with a word that it is not bundled."""
    if folder := installed_folder(path, site_packages(around)):
        report.detail(f"Not bundling {path.name}, which {folder} provides")
    return folder


def note_bundled(path: Path, around: Surroundings) -> None:
    report.info(f"Bundling {path.name}")
    around.bundled.append(path)


def refuse_missing(missing: Sequence[str], around: Surroundings) -> None:
    if missing and "libraries" not in around.options.checks.waive:
        raise RefusedError(
            "The wheel needs libraries that are nowhere to be found.",
            details=missing,
            fix="Add the conda package that has each one to `packages`, or for repair-wheel its "
            "folder to `library-dirs`. Name it in `repair-exclude` if users install it themselves.",
        )
