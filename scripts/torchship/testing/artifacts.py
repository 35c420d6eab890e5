"""Files that tests need besides wheels, such as test programs."""

from __future__ import annotations

import shutil
import tarfile
import zlib
from collections.abc import Collection, Iterable
from pathlib import Path

from torchship import platforms
from torchship.core import files
from torchship.core.errors import BadInputError

MEMBER_LIMIT = 250_000
_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")


def is_kept_files(path: Path) -> bool:
    """Whether this is what a build's keep-files packed, and not a source distribution."""
    return path.suffix == ".tar"


def _unpack(archive: Path, destination: Path) -> None:
    fix = "Pack it again with relative paths, and links that stay inside it."
    try:
        with tarfile.open(archive) as tar:
            for number, member in enumerate(tar):
                if number >= MEMBER_LIMIT:
                    raise BadInputError(f"{archive} has over {MEMBER_LIMIT:,} members.", fix=fix)
                files.require_space(destination, member.size, f"Unpacking {archive.name}")
                tar.extract(member, destination, filter="data")
    except (tarfile.TarError, EOFError, KeyError, zlib.error) as error:
        reason = str(error).partition("\n")[0].rstrip(":")
        raise BadInputError(f"{archive} cannot be unpacked: {reason}.", fix=fix) from error


def _copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, destination)
    # GitHub's artifacts keep no modes, so a program has to be known by its first bytes.
    with source.open("rb") as file:
        if platforms.host().is_program(file.read(4)):
            destination.chmod(0o755)


def _is_of_another_build(archive: Path, wheels: Collection[Path]) -> bool:
    beside = archive.absolute().with_name(archive.name.removesuffix(".files.tar") + ".whl")
    return beside.exists() and beside not in wheels


def gather(sources: Iterable[Path], destination: Path, wheels: Collection[Path] = ()) -> None:
    """Unpack tar files into `destination`, also those in folders, and copy the rest.

    A tar file that was built with a wheel other than `wheels` is left out.
    """
    for source in sources:
        root = source if source.is_dir() else source.parent
        for path in filter(
            Path.is_file, sorted(source.rglob("*")) if source.is_dir() else [source]
        ):
            if not path.name.lower().endswith((".whl", *_TAR_SUFFIXES)):
                _copy(path, destination / path.relative_to(root))
            elif path.suffix != ".whl" and not _is_of_another_build(path, wheels):
                _unpack(path, destination)
