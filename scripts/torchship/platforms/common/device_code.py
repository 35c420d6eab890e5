"""The GPU architectures in a binary, from the headers of its CUDA fatbins and ROCm bundles.

SYCL's images are in sections that are named for their target.
"""

from __future__ import annotations

import re
import struct
import zlib
from collections.abc import Iterator, Mapping

from torchship.platforms.common.reading import Window
from torchship.wheelfile.contents import CorruptBinaryError

_FATBIN_MAGIC = 0xBA55ED50
_FATBIN = struct.Struct("<I2xHQ")
_FATBIN_ENTRY = struct.Struct("<H2xIQ12xI8xQ")
_FATBIN_KINDS = {1: "compute", 2: "sm"}
_FATBIN_SUFFIXES = {1 << 20: "a", 1 << 21: "f"}

_BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
_BUNDLE_ENTRY = struct.Struct("<QQQ")
_COMPRESSED_MAGIC = b"CCOB"
# By version: the method and the size of the whole, then what comes before the stream.
_COMPRESSED_HEADERS = {
    1: struct.Struct("<6xH12x"),
    2: struct.Struct("<6xHI12x"),
    3: struct.Struct("<6xHQ16x"),
}
_BUNDLE_HEAD = 1 << 16
_SYCL_SECTION = re.compile(r"__CLANG_OFFLOAD_BUNDLE__sycl-(spir64(?:_gen)?)(?:-.*)?")


def _skip_padding(file: Window, offset: int, end: int) -> int:
    while offset < end:
        block = file.read(offset, min(4096, end - offset))
        if rest := block.lstrip(b"\0"):
            return offset + len(block) - len(rest)
        offset += len(block)
    return end


def _cuda(file: Window, offset: int, end: int) -> Iterator[str]:
    """The architectures in CUDA fatbins.

    Only an entry's code is ever compressed, never its header.
    """
    while (offset := _skip_padding(file, offset, end)) < end:
        magic, header, size = _FATBIN.unpack(file.read(offset, _FATBIN.size))
        entry, offset = offset + header, offset + header + size
        if magic != _FATBIN_MAGIC or header < _FATBIN.size or offset > end:
            raise CorruptBinaryError("its CUDA fatbin has a bad header")
        while entry < offset:
            fields = _FATBIN_ENTRY.unpack(file.read(entry, _FATBIN_ENTRY.size))
            kind, header, size, number, flags = fields
            entry += header + size
            if header < _FATBIN_ENTRY.size or entry > offset:
                raise CorruptBinaryError("an entry runs outside its CUDA fatbin")
            if kind in _FATBIN_KINDS:
                suffix = next((text for bit, text in _FATBIN_SUFFIXES.items() if flags & bit), "")
                yield f"{_FATBIN_KINDS[kind]}_{number}{suffix}"


def _bundle_targets(head: bytes) -> tuple[list[str], int]:
    """The GPUs that a bundle has code for, and its size."""
    if not head.startswith(_BUNDLE_MAGIC):
        raise CorruptBinaryError("its ROCm bundle has a bad header")
    targets, size, place = [], 0, len(_BUNDLE_MAGIC) + 8
    for _ in range(int.from_bytes(head[len(_BUNDLE_MAGIC) : place], "little")):
        if place + _BUNDLE_ENTRY.size > len(head):
            raise CorruptBinaryError("the list in its ROCm bundle has no end")
        offset, length, name_length = _BUNDLE_ENTRY.unpack_from(head, place)
        place += _BUNDLE_ENTRY.size + name_length
        size = max(size, offset + length)
        found = re.search(rb"gfx[\w-]+|amdgcnspirv", head[place - name_length : place])
        if found and length:
            targets.append(found[0].decode())
    return targets, max(size, place)


def _decompressed_head(method: int, data: bytes) -> bytes:
    import zstandard

    try:
        if method == 0:
            return zlib.decompressobj().decompress(data, _BUNDLE_HEAD)
        return zstandard.ZstdDecompressor().stream_reader(data).read(_BUNDLE_HEAD)
    except (zlib.error, zstandard.ZstdError) as error:
        raise CorruptBinaryError(f"its ROCm bundle cannot be decompressed ({error})") from error


def _rocm(file: Window, offset: int, end: int) -> Iterator[str]:
    while (offset := _skip_padding(file, offset, end)) < end:
        head = file.read(offset, min(_BUNDLE_HEAD, end - offset))
        if head.startswith(_COMPRESSED_MAGIC):
            layout = _COMPRESSED_HEADERS.get(int.from_bytes(head[4:6], "little"))
            if layout is None or len(head) < layout.size:
                raise CorruptBinaryError("its compressed ROCm bundle is of an unknown version")
            # Version 1 has no size, so only the first such bundle can be found.
            method, size, *_ = *layout.unpack_from(head), end - offset
            # zstd yields nothing until it has a whole block, which may take 128 KiB.
            stream = file.read(offset, min(size, end - offset, 4 * _BUNDLE_HEAD))[layout.size :]
            targets, _ = _bundle_targets(_decompressed_head(method, stream))
        else:
            targets, size = _bundle_targets(head)
        if (offset := offset + size) > end:
            raise CorruptBinaryError("its ROCm bundle runs outside its section")
        yield from targets


# PE cuts a section's name down to eight letters.
_READERS = {".nv_fatbin": _cuda, ".nv_fatb": _cuda, ".hip_fatbin": _rocm, ".hip_fat": _rocm}


def architectures(file: Window, sections: Mapping[str, tuple[int, int]]) -> frozenset[str]:
    """The GPUs that it has code for, such as sm_90a (machine code), compute_90 (PTX) and gfx90a.

    For XPU they are spir64, which the driver compiles, and spir64_gen.
    `sections` has the offset and the size of each, by name.
    """
    sycl = (_SYCL_SECTION.fullmatch(name) for name, (_, size) in sections.items() if size)
    return frozenset(each[1] for each in sycl if each) | frozenset(
        found
        for name, (offset, size) in sections.items()
        if name in _READERS
        for found in _READERS[name](file, offset, offset + size)
    )
