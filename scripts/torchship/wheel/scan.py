"""One pass over a wheel, which hashes every member and reads every binary."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Iterator

from torchship.core import report
from torchship.platforms.interfaces import BinaryFormat
from torchship.wheelfile.archive import Wheel
from torchship.wheelfile.contents import Contents, CorruptBinaryError, spooled


def _scan_member(wheel: Wheel, member: str, binaries: BinaryFormat, contents: Contents) -> None:
    digest = hashlib.sha256()

    def hashed() -> Iterator[bytes]:
        for chunk in wheel.chunks(member):
            digest.update(chunk)
            yield chunk

    chunks = hashed()
    head = next(chunks, b"")
    try:
        kind = binaries.sniff(member, head)
        if kind == "foreign":
            contents.foreign.append(member)
        elif kind == "own":
            report.progress(member)
            with spooled(itertools.chain([head], chunks)) as file:
                contents.binaries += filter(None, [binaries.read(member, file)])
    except CorruptBinaryError as error:
        contents.damaged[member] = str(error)
    for _ in chunks:
        pass
    contents.hashes[member] = digest.digest()


def scan(wheel: Wheel, binaries: BinaryFormat) -> Contents:
    contents = Contents()
    for member in sorted(wheel.members):
        _scan_member(wheel, member, binaries, contents)
    return contents
