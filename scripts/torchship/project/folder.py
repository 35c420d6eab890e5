"""The folder of a project, which may first have to be unpacked."""

from __future__ import annotations

import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from torchship.core import files
from torchship.core.errors import BadInputError

UNPACKED_LIMIT = 8 * 2**30
MEMBER_LIMIT = 500_000
PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


def _check_expansion(archive: Path, sizes: Iterable[int]) -> None:
    total = 0
    for count, size in enumerate(sizes):
        total += size
        if total > UNPACKED_LIMIT or count >= MEMBER_LIMIT:
            raise BadInputError(
                f"{archive} holds more than 8 GiB or {MEMBER_LIMIT:,} files.",
                fix="Unpack it yourself, and name the folder.",
            )


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The folder itself, or a source distribution's folder for as long as the block runs."""
    if path.is_dir():
        yield path
        return
    fix = "Name a project's folder, or its .tar.gz or .zip source distribution."
    if not path.is_file() or path.suffix == ".whl":
        problem = "is not a project" if path.exists() else "does not exist"
        raise BadInputError(f"{path} {problem}.", fix=fix)
    with files.scratch("sdist") as folder:
        try:
            if path.suffix.lower() == ".zip":
                with zipfile.ZipFile(path) as archive:
                    _check_expansion(path, (each.file_size for each in archive.infolist()))
                    archive.extractall(folder)
            else:
                with tarfile.open(path) as tar:
                    _check_expansion(path, (each.size for each in tar))
                    tar.extractall(folder, filter="data")
        except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error) as error:
            cause = str(error).splitlines()[0].rstrip(":")
            raise BadInputError(f"{path} cannot be unpacked: {cause}.", fix=fix) from error
        entries = list(folder.iterdir())
        yield entries[0] if len(entries) == 1 and entries[0].is_dir() else folder


def require_project(folder: Path) -> None:
    if any((folder / name).is_file() for name in PROJECT_FILES):
        return
    nested = sorted({str(p.parent) for name in PROJECT_FILES for p in folder.glob(f"*/{name}")})
    raise BadInputError(
        f"{folder} has no pyproject.toml and no setup.py.",
        fix=f"Name the project's folder, such as {nested[0]}."
        if nested
        else "Name the project's folder, or set build-command.",
    )
