"""Writes a wheel whose bytes depend on its contents and one timestamp alone."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import itertools
import os
import time
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from torchship.core import files, threads
from torchship.wheelfile.archive import CHUNK, Wheel

# A zip archive holds dates from 1980 to 2107.
EARLIEST = 315532800
LATEST = 4354819198
_WORKERS = min(4, os.cpu_count() or 1)


@dataclass(frozen=True)
class Copied:
    """A member of another wheel. Its compressed bytes are copied as they are."""

    wheel: Wheel
    member: str
    sha256: bytes


@dataclass(frozen=True)
class New:
    content: bytes | Path
    executable: bool = False


Entry = Copied | New


def record_digest(digest: bytes) -> str:
    return base64.urlsafe_b64encode(digest).rstrip(b"=").decode()


def _deflate_block(block: bytes) -> bytes:
    compressor = zlib.compressobj(6, zlib.DEFLATED, -zlib.MAX_WBITS)
    return compressor.compress(block) + compressor.flush(zlib.Z_SYNC_FLUSH)


def _batches(source: IO[bytes]) -> Iterator[list[bytes]]:
    blocks = iter(lambda: source.read(CHUNK), b"")
    return iter(lambda: list(itertools.islice(blocks, 2 * _WORKERS)), [])


def _write_new(output: IO[bytes], info: zipfile.ZipInfo, content: bytes | Path) -> bytes:
    """Write a new member, and return its hash.

    Blocks are deflated side by side. Each ends on a byte, so they join into one stream.
    """
    digest = hashlib.sha256()
    info.compress_type = zipfile.ZIP_DEFLATED
    info.file_size = len(content) if isinstance(content, bytes) else content.stat().st_size
    info.CRC = 0
    zip64 = info.file_size * 1.05 > zipfile.ZIP64_LIMIT
    output.write(info.FileHeader(zip64))
    start = output.tell()
    with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as source:
        for batch in _batches(source):
            for block in batch:
                digest.update(block)
                info.CRC = zlib.crc32(block, info.CRC)
            output.writelines(threads.each(_deflate_block, batch, workers=_WORKERS))
    output.write(zlib.compressobj(wbits=-zlib.MAX_WBITS).flush())
    info.compress_size = output.tell() - start
    output.seek(info.header_offset)
    output.write(info.FileHeader(zip64))
    output.seek(0, os.SEEK_END)
    return digest.digest()


def _write_copied(output: IO[bytes], info: zipfile.ZipInfo, entry: Copied) -> bytes:
    original = entry.wheel.members[entry.member]
    info.compress_type, info.CRC = original.compress_type, original.CRC
    info.file_size, info.compress_size = original.file_size, original.compress_size
    output.write(info.FileHeader())
    output.writelines(entry.wheel.compressed_chunks(entry.member))
    return entry.sha256


def write(destination: Path, entries: Mapping[str, Entry], dist_info: str, timestamp: int) -> None:
    """Write `entries` and a RECORD of them, whole or not at all."""
    date = time.gmtime(min(max(timestamp, EARLIEST), LATEST))[:6]
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    with (
        files.replacing(destination) as partial,
        partial.open("wb") as output,
        zipfile.ZipFile(output, "w") as archive,
    ):

        def add(name: str, entry: Entry) -> None:
            info = zipfile.ZipInfo(name, date)
            info.create_system = 3
            info.header_offset = output.tell()
            if isinstance(entry, Copied):
                executable = entry.wheel.is_executable(entry.member)
                digest = _write_copied(output, info, entry)
            else:
                executable = entry.executable
                digest = _write_new(output, info, entry.content)
            info.external_attr = (0o100755 if executable else 0o100644) << 16
            rows.writerow([name, f"sha256={record_digest(digest)}", info.file_size])
            # zipfile cannot copy compressed data, so it is left only the central directory.
            archive.filelist.append(info)
            archive.start_dir = output.tell()

        for name in sorted(entries, key=lambda each: (each.startswith(f"{dist_info}/"), each)):
            add(name, entries[name])
        rows.writerow([f"{dist_info}/RECORD", "", ""])
        add(f"{dist_info}/RECORD", New(record.getvalue().encode()))
