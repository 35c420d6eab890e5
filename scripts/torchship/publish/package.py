"""One wheel or source distribution, as publishing sees it."""

from __future__ import annotations

import functools
import gzip
import io
import tarfile
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.metadata import RawMetadata, parse_email
from packaging.utils import parse_sdist_filename
from packaging.version import Version

from torchship.core import files
from torchship.core.errors import BadInputError
from torchship.model import record
from torchship.model.cell import Variant
from torchship.model.wheel import WheelInfo
from torchship.wheelfile import archive

# zipfile raises RuntimeError for an encrypted member, and for a method that it lacks.
_ARCHIVE_FAULTS = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
)


@dataclass(frozen=True, kw_only=True)
class Package:
    """A file to publish.

    `members` gives each member's size. `content` is equal for wheels that differ in nothing
    but their build record. A source distribution has no `wheel`.
    """

    path: Path
    project: str
    version: Version
    metadata: bytes = field(repr=False)
    members: Mapping[str, int] = field(repr=False)
    wheel: WheelInfo | None = None
    content: str = ""

    @property
    def filename(self) -> str:
        return self.path.name

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    @functools.cached_property
    def sha256(self) -> str:
        return files.sha256(self.path)

    @functools.cached_property
    def fields(self) -> RawMetadata:
        return parse_email(self.metadata)[0]

    @property
    def variant(self) -> Variant | None:
        """Its variant.

        The label outranks the build record, since it is what an installer is asked for.
        """
        return (self.wheel.labelled_variant or self.wheel.variant) if self.wheel else None

    @property
    def cuda_minors(self) -> tuple[Variant, ...]:
        """The CUDAs that it serves, if it is for a CUDA major or is merged."""
        wheel = self.wheel
        if not (wheel and wheel.record) or wheel.labelled_variant:
            return ()
        if wheel.builds:
            return tuple(each for each in wheel.variants if each.is_gpu)
        return wheel.record.cuda_minors


def is_source_distribution(path: Path) -> bool:
    try:
        parse_sdist_filename(path.name)
    except ValueError:
        return False
    return True


def _read_wheel(path: Path) -> Package:
    with archive.Wheel(path) as wheel:
        apart = (f"{wheel.dist_info}/RECORD", f"{wheel.dist_info}/{record.FILE_NAME}")
        checksums = {name: each.CRC for name, each in wheel.members.items() if name not in apart}
        info = wheel.info()
        return Package(
            path=path,
            project=info.name,
            version=info.version,
            metadata=wheel.metadata_bytes,
            members={name: each.file_size for name, each in wheel.members.items()},
            wheel=info,
            content=files.fingerprint(checksums),
        )


def _source_members(path: Path) -> tuple[dict[str, int], bytes]:
    """Each member's size, and PKG-INFO."""
    members: dict[str, int] = {}
    metadata = b""
    room = max(archive.FREE_EXPANSION, archive.EXPANSION_LIMIT * path.stat().st_size)

    def note(name: str, size: int) -> bool:
        nonlocal room
        members[name] = size
        room -= size
        is_metadata = name.split("/")[1:] == ["PKG-INFO"]
        too_large = room < 0 or (is_metadata and size > archive.TEXT_LIMIT)
        if too_large or len(members) > archive.MEMBER_LIMIT:
            raise tarfile.TarError("it unpacks to more than the limits of a wheel allow")
        return is_metadata

    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as zipped:
            for info in zipped.infolist():
                if note(info.filename, info.file_size):
                    metadata = zipped.read(info)
        return members, metadata
    with gzip.open(path) as unpacked, tarfile.open(fileobj=unpacked, mode="r:") as tar:
        for member in tar:
            if note(member.name, member.size) and member.isfile():
                metadata = (tar.extractfile(member) or io.BytesIO()).read()
        # The checksum is at the end, which tarfile does not read.
        unpacked.read(archive.CHUNK)
    return members, metadata


def _read_source(path: Path) -> Package:
    project, version = parse_sdist_filename(path.name)
    try:
        members, metadata = _source_members(path)
        if not metadata:
            raise tarfile.TarError("it has no PKG-INFO")
    except _ARCHIVE_FAULTS as error:
        raise BadInputError(
            f"{path.name} is not a usable source distribution: {error}.", fix="Build it again."
        ) from error
    return Package(path=path, project=project, version=version, metadata=metadata, members=members)


def read(path: Path) -> Package:
    return _read_wheel(path) if path.suffix.lower() == ".whl" else _read_source(path)
