"""The folder of a project, which may first have to be unpacked."""

from __future__ import annotations

import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torchship.core import documents, files
from torchship.core.errors import BadInputError
from torchship.project.reading import lookup, read_source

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


def _pyproject(folder: Path) -> Mapping[str, Any]:
    path = folder / "pyproject.toml"
    return documents.parse_toml(read_source(path), path) if path.is_file() else {}


def _is_workspace(document: Mapping[str, Any]) -> bool:
    return lookup(document, "tool", "uv", "workspace") is not None


def is_package(folder: Path) -> bool:
    """Whether its files describe a package, and do not only configure tools or a workspace."""
    document, setup_cfg = _pyproject(folder), folder / "setup.cfg"
    if lookup(document, "tool", "uv", "package") is False and _is_workspace(document):
        return False
    if (folder / "setup.py").is_file() or (
        setup_cfg.is_file() and "[metadata]" in read_source(setup_cfg)
    ):
        return True
    if _is_workspace(document) and "build-system" not in document:
        # uv's roots have a name even where they hold no code.
        module = re.sub(r"[-.]", "_", str(lookup(document, "project", "name") or "")).lower()
        places = (folder / module, folder / f"{module}.py", folder / "src")
        return bool(module) and any(each.exists() for each in places)
    backend = str(lookup(document, "build-system", "build-backend") or "setuptools")
    return "project" in document or not backend.startswith("setuptools")


def is_virtual(folder: Path) -> bool:
    """Whether uv is told not to build it."""
    return lookup(_pyproject(folder), "tool", "uv", "package") is False


def no_package(folder: Path) -> BadInputError:
    return BadInputError(
        f"{folder} is no package: it has no setup.py, and pyproject.toml describes none.",
        fix="Name a package's folder. `torchship wheels` builds several: those of a uv workspace, "
        "or those in `members`. In GitHub Actions, call wheels.yml for each, with its `directory`.",
    )


def refuse_root(folder: Path) -> None:
    """Refuse the root of several packages, of which setuptools would make a wheel `unknown`."""
    document = _pyproject(folder)
    has_members = _is_workspace(document) or lookup(document, "tool", "torchship", "members")
    if has_members and not is_package(folder):
        raise no_package(folder)


def require_project(folder: Path) -> None:
    refuse_root(folder)
    if any((folder / name).is_file() for name in PROJECT_FILES):
        return
    nested = sorted({str(p.parent) for name in PROJECT_FILES for p in folder.glob(f"*/{name}")})
    raise BadInputError(
        f"{folder} has no pyproject.toml and no setup.py.",
        fix=f"Name the project's folder, such as {nested[0]}."
        if nested
        else "Name the project's folder, or set build-command.",
    )
