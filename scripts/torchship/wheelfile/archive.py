"""Safe, streaming access to anyone's wheel."""

from __future__ import annotations

import calendar
import functools
import glob
import hashlib
import itertools
import os
import re
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from torchship.core import documents, stored
from torchship.core.errors import BadInputError, NoMatchError
from torchship.model.record import FILE_NAME, BuildRecord
from torchship.model.wheel import WheelInfo, WheelName
from torchship.wheelfile.headers import Headers

CHUNK = 1 << 20
MEMBER_LIMIT = 250_000
TEXT_LIMIT = 32 << 20
METADATA_LIMIT = 4 << 20
# A wheel may unpack to FREE_EXPANSION bytes, or to EXPANSION_LIMIT times its own size.
FREE_EXPANSION = 256 << 20
EXPANSION_LIMIT = 100
_LOCAL_HEADER = struct.Struct("<26xHH")
_ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    NotImplementedError,
    OverflowError,
    ValueError,
)


def _refuse(path: Path, reason: str) -> BadInputError:
    return BadInputError(
        f"{path.name} is not a usable wheel: {reason}.",
        fix="Download or build it again. If it comes out the same, do not install it.",
    )


def _member_fault(info: zipfile.ZipInfo) -> str:
    parts = info.orig_filename.removesuffix("/").split("/")
    if {"", ".", ".."} & set(parts) or re.search(r"^[A-Za-z]:|[\\\0\r\n]", info.orig_filename):
        return "has a path that could lead out of the installation folder"
    if info.flag_bits & 1:
        return "is encrypted"
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "is compressed with a method other than deflate"
    return ""


def _checked_members(path: Path, infos: list[zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    if len(infos) > MEMBER_LIMIT:
        raise _refuse(path, f"it has more than {MEMBER_LIMIT:,} members")
    members: dict[str, zipfile.ZipInfo] = {}
    for info in infos:
        if fault := "appears twice" if info.filename in members else _member_fault(info):
            raise _refuse(path, f"the member {info.orig_filename!r} {fault}")
        if not info.is_dir():
            members[info.filename] = info
    # In this order, whatever lies in a folder comes right after the folder's name.
    for first, second in itertools.pairwise(sorted(name.replace("/", "\0") for name in members)):
        if second.startswith(first + "\0"):
            name = first.replace("\0", "/")
            raise _refuse(path, f"{name!r} is both a file and a folder")
    size = path.stat().st_size
    spans = sorted((each.header_offset, each.compress_size) for each in infos)
    for (start, length), (following, _) in itertools.pairwise([(0, 0), *spans, (size, 0)]):
        if start + length > following:
            raise _refuse(path, "its members overlap or run past its end")
    unpacked = sum(each.file_size for each in infos)
    if unpacked > max(FREE_EXPANSION, EXPANSION_LIMIT * size):
        raise _refuse(
            path, f"it unpacks to {unpacked // size} times its size; the limit is {EXPANSION_LIMIT}"
        )
    return members


class Wheel:
    """An open wheel whose member names and sizes are safe. Use it in a `with` block."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with self._reading("it is truncated, or is no zip archive"):
                self._zip = zipfile.ZipFile(path)
        except OSError as error:
            raise BadInputError(
                f"Cannot read {path}: {error.strerror}.", fix="Check the path."
            ) from error
        try:
            self.file_name = WheelName.parse(path.name)
            self.members = _checked_members(path, self._zip.infolist())
            self.dist_info = self._find_dist_info()
        except BaseException:
            self._zip.close()
            raise

    def __enter__(self) -> Wheel:
        return self

    def __exit__(self, *_: object) -> None:
        self._zip.close()

    @contextmanager
    def _reading(self, fault: str) -> Iterator[None]:
        try:
            yield
        except _ZIP_ERRORS as error:
            raise _refuse(self.path, f"{fault} ({error})") from error

    def _find_dist_info(self) -> str:
        tops = {name.partition("/")[0] for name in self.members if "/" in name}
        found = sorted(top for top in tops if top.endswith(".dist-info"))
        if len(found) != 1:
            raise _refuse(self.path, f"it has {len(found)} .dist-info folders, and needs one")
        for required in ("METADATA", "WHEEL"):
            if f"{found[0]}/{required}" not in self.members:
                raise _refuse(self.path, f"{found[0]}/{required} is missing")
        return found[0]

    def chunks(self, member: str) -> Iterator[bytes]:
        info = self.members[member]
        size = 0
        with self._reading(f"the member {member!r} is damaged"), self._zip.open(info) as stream:
            while chunk := stream.read(CHUNK):
                size += len(chunk)
                yield chunk
            if size != info.file_size:
                raise EOFError("it is shorter than the archive says")

    def compressed_chunks(self, member: str) -> Iterator[bytes]:
        info = self.members[member]
        with self._reading(f"the member {member!r} is damaged"), self.path.open("rb") as file:
            file.seek(info.header_offset)
            file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), 1)
            for done in range(0, info.compress_size, CHUNK):
                yield file.read(min(CHUNK, info.compress_size - done))

    def read(self, member: str, limit: int = TEXT_LIMIT) -> bytes:
        if self.members[member].file_size > limit:
            raise _refuse(self.path, f"{member!r} is larger than {limit >> 20} MiB")
        return b"".join(self.chunks(member))

    def digest(self, member: str, algorithm: str = "sha256") -> bytes:
        hasher = hashlib.new(algorithm)
        for chunk in self.chunks(member):
            hasher.update(chunk)
        return hasher.digest()

    def extract(self, member: str, destination: Path) -> Path:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with destination.open("wb") as file:
            file.writelines(self.chunks(member))
        return destination

    def is_executable(self, member: str) -> bool:
        return bool(self.members[member].external_attr >> 16 & 0o111)

    def is_symlink(self, member: str) -> bool:
        return stat.S_ISLNK(self.members[member].external_attr >> 16)

    @functools.cached_property
    def metadata_bytes(self) -> bytes:
        return self.read(f"{self.dist_info}/METADATA", METADATA_LIMIT)

    @functools.cached_property
    def metadata(self) -> Headers:
        return Headers.parse(self.metadata_bytes)

    @functools.cached_property
    def wheel_file(self) -> Headers:
        return Headers.parse(self.read(f"{self.dist_info}/WHEEL", METADATA_LIMIT))

    @property
    def timestamp(self) -> int:
        year, month, *rest = self.members[f"{self.dist_info}/METADATA"].date_time
        return calendar.timegm((year, min(month or 1, 12), *rest))

    def record(self) -> BuildRecord | None:
        """The build record, or None if torchship did not build the wheel."""
        member = f"{self.dist_info}/{FILE_NAME}"
        if member not in self.members:
            return None
        refusal = f"The build record of {self.path.name} cannot be read."
        fix = "Use the torchship that built the wheel, or build it again."
        text = self.read(member).decode(errors="replace")
        try:
            data = documents.parse_json(text, member)
        except BadInputError as error:
            raise BadInputError(f"{refusal} {error.message}", fix=fix) from error
        return stored.load(BuildRecord, data, refusal, fix)

    def info(self, *, with_record: bool = True) -> WheelInfo:
        return WheelInfo(
            self.path.absolute(),
            self.file_name,
            tuple(self.metadata.all("Requires-Dist")),
            ",".join(self.metadata.all("Requires-Python")),
            tuple(sorted(filter(None, map(installed_path, self.members)))),
            self.record() if with_record else None,
        )


def read_info(path: Path) -> WheelInfo:
    with Wheel(path) as wheel:
        return wheel.info()


def installed_path(member: str) -> str | None:
    """Where a member lands below site-packages; None for scripts, headers and data."""
    top, _, rest = member.partition("/")
    if not top.endswith(".data") or not rest:
        return member
    scheme, _, path = rest.partition("/")
    return path if scheme in ("purelib", "platlib") else None


def named_by(word: str) -> list[Path]:
    """The wheels and folders that a path or a glob names."""
    path = Path(os.path.expanduser(word))
    if os.path.exists(path) or glob.escape(word) == word:
        return [path]
    matches = map(Path, sorted(glob.glob(str(path), recursive=True)))
    return [match for match in matches if match.is_dir() or match.suffix == ".whl"]


def find(words: Iterable[str | Path]) -> list[Path]:
    """The wheels that `words` name.

    Each word is a wheel, a folder with wheels at any depth, or a glob of either.
    """
    wheels: dict[str, Path] = {}
    for word in map(str, words):
        paths = named_by(word)
        found = [w for p in paths for w in (sorted(p.rglob("*.whl")) if p.is_dir() else [p])]
        if not found:
            raise NoMatchError(f"There is no wheel in {word}.", fix="Build or download it first.")
        wheels |= {os.path.realpath(each): each for each in found}
    return list(wheels.values())
