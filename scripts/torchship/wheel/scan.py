"""One pass over a wheel, which hashes every member and reads every binary."""

from __future__ import annotations

import hashlib
import itertools
import posixpath
import re
from collections.abc import Iterator

from torchship.core import report
from torchship.platforms.interfaces import BinaryFormat
from torchship.wheelfile.archive import Wheel
from torchship.wheelfile.contents import Contents, CorruptBinaryError, spooled

# The second address is that of the first versions of Git LFS.
_LFS_POINTER = re.compile(
    rb"version https://(git-lfs|hawser)\.github\.com/spec/v1\r?\n(ext-.*\n)*"
    rb"oid sha256:[0-9a-f]{64}\r?\nsize \d+\s*"
)


def _is_link(wheel: Wheel, member: str, head: bytes) -> bool:
    """Whether a member is a symlink.

    A tool that knows no symlinks writes one as a file that holds its target's name.
    """
    if wheel.is_symlink(member):
        return True
    if not 0 < len(head) < 256 or not re.search(r"\.(so|dylib)(\.\d+)*$", member):
        return False
    target = posixpath.join(posixpath.dirname(member), head.decode(errors="replace"))
    return posixpath.normpath(target) in wheel.members


def _scan_member(wheel: Wheel, member: str, binaries: BinaryFormat, contents: Contents) -> None:
    digest = hashlib.sha256()

    def hashed() -> Iterator[bytes]:
        for chunk in wheel.chunks(member):
            digest.update(chunk)
            yield chunk

    chunks = hashed()
    head = next(chunks, b"")
    try:
        if _LFS_POINTER.fullmatch(head):
            contents.lfs_pointers.append(member)
        elif _is_link(wheel, member, head):
            contents.links.append(member)
        elif (kind := binaries.sniff(member, head)) == "foreign":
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
