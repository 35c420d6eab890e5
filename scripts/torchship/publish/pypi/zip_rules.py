"""PyPI takes only a zip file that reads the same from its front as from its directory."""

from __future__ import annotations

import re
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

# The records of the format (APPNOTE.TXT, 4.3), with only the fields that are compared.
_LOCAL = struct.Struct("<4s2xHH8xLLHH")
_CENTRAL = struct.Struct("<4s24xHHH12x")
_END_64 = struct.Struct("<4sQ4xLLQQQQ")
_LOCATOR = struct.Struct("<4s16x")
_END = struct.Struct("<4sHHHHLLH")
_ZIP64, _UNICODE_PATH = 0x0001, 0x7075
_IN_ZIP64 = 0xFFFFFFFF
_HAS_DESCRIPTOR = 0x08
_CONTROL = re.compile(rb"[\x00-\x1f\x7f]")


class _RefusedError(Exception):
    pass


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise _RefusedError(fault)


def _record(file: IO[bytes], layout: struct.Struct, signature: bytes) -> list[int]:
    found, *fields = layout.unpack(file.read(layout.size))
    _require(found == signature, "bytes that belong to no member")
    return fields


def _extras(data: bytes) -> Iterator[tuple[int, bytes]]:
    while data:
        kind, size = struct.unpack_from("<HH", data)
        _require(len(data) >= 4 + size, "a cut extra field")
        yield kind, data[4 : 4 + size]
        data = data[4 + size :]


def _check_name(name: bytes) -> str:
    _require(not _CONTROL.search(name), f"a control character in the name {name!r}")
    return name.decode()


def _pass_member(file: IO[bytes], info: zipfile.ZipInfo) -> None:
    flags, method, packed, size, name_length, extra_length = _record(file, _LOCAL, b"PK\3\4")
    name = _check_name(file.read(name_length))
    _require(not flags & _HAS_DESCRIPTOR, "data descriptors, as a streamed zip file has")
    methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    _require(info.compress_type in methods, f"a compression other than deflate, for {name}")
    extras = list(_extras(file.read(extra_length)))
    for kind in (_ZIP64, _UNICODE_PATH):
        _require(sum(each == kind for each, _ in extras) < 2, f"a repeated extra field for {name}")
    _check_name(dict(extras).get(_UNICODE_PATH, b"")[5:])
    if large := dict(extras).get(_ZIP64):
        stored = len(large) == 8 and method == zipfile.ZIP_STORED
        _require(stored or len(large) in (16, 24, 28), f"a broken ZIP64 field for {name}")
        large_size, packed = struct.unpack_from("<QQ", large + large)
        size = large_size if size == _IN_ZIP64 else size
    listed = (info.orig_filename, info.compress_size, info.file_size)
    _require((name, packed, size) == listed, f"a header of {name} that its directory contradicts")
    file.seek(packed, 1)


def _pass_directory(file: IO[bytes], count: int) -> None:
    start = file.tell()
    for _ in range(count):
        name_length, extra_length, comment_length = _record(file, _CENTRAL, b"PK\1\2")
        _require(not comment_length, "a comment on a member")
        file.seek(name_length + extra_length, 1)
    end = file.tell()
    is_large = file.read(4) == b"PK\6\6"
    file.seek(end)
    stated: list[int] = []
    if is_large:
        length, *stated = _record(file, _END_64, b"PK\6\6")
        _require(length == _END_64.size - 12, "extensible ZIP64 data")
        _record(file, _LOCATOR, b"PK\6\7")
    *small, comment_length = _record(file, _END, b"PK\5\6")
    disk, directory_disk, *figures = stated or small
    _require(disk == directory_disk, "a directory on another disk")
    agrees = figures == [count, count, end - start, start] and small[2] == small[3]
    _require(agrees, "an end record that its directory contradicts")
    _require(len(file.read(comment_length)) == comment_length, "a cut comment")
    _require(not file.read(1), "bytes after its end")


def fault(path: Path) -> str:
    """The first thing in the file that PyPI refuses, or ''."""
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            members = sorted(archive.infolist(), key=lambda info: info.header_offset)
            _require(len(set(archive.namelist())) == len(members), "two members of one name")
            file.seek(0)
            for info in members:
                _pass_member(file, info)
            _pass_directory(file, len(members))
    except _RefusedError as refusal:
        return str(refusal)
    except UnicodeError:
        return "a name that is not UTF-8"
    except (struct.error, zipfile.BadZipFile, NotImplementedError):
        return "a broken record"
    return ""
