"""What the dynamic loader would read from an ELF file.

pyelftools takes seconds over the symbols of one of torch's libraries, and this takes
milliseconds. It reads only tables, so memory does not grow with the size of the code.
"""

from __future__ import annotations

import functools
import hashlib
import itertools
import struct
from collections.abc import Collection, Iterator
from typing import IO, Any, NamedTuple

from torchship.platforms.common.reading import Strings, Window
from torchship.wheelfile.contents import CorruptBinaryError, Linking

MAGIC = b"\x7fELF"

DT_NEEDED, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ = 1, 4, 5, 6, 10
DT_SONAME, DT_RPATH, DT_RUNPATH = 14, 15, 29
DT_GNU_HASH, DT_VERSYM, DT_VERNEED = 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFFE
DT_VERDEF = 0x6FFFFFFC
_PT_LOAD, _PT_DYNAMIC, _PT_INTERP, _PT_NOTE, _PT_GNU_STACK = 1, 2, 3, 4, 0x6474E551
_PF_X = 1
_NT_GNU_PROPERTY, _X86_ISA_NEEDED = 5, 0xC0008002
# There, a binary that says nothing of its stack gets an executable one.
_EXECUTABLE_STACK_BY_DEFAULT = ("x86_64", "i686", "armv7l")
_BLOCK, _LONGEST_NAME = 1 << 20, 1 << 15
_SHT_NOBITS, _SHT_DYNSYM = 8, 11
_ET_EXEC, _ET_DYN = 2, 3
_STB_LOCAL, _STB_WEAK = 0, 2
# By machine, word size and byte order; named as in platform tags.
_ARCHITECTURES = {
    (3, 32, "<"): "i686",
    (21, 64, "<"): "ppc64le",
    (21, 64, ">"): "ppc64",
    (22, 64, ">"): "s390x",
    (40, 32, "<"): "armv7l",
    (62, 64, "<"): "x86_64",
    (183, 64, "<"): "aarch64",
    (243, 64, "<"): "riscv64",
    (258, 64, "<"): "loongarch64",
}


class Segment(NamedTuple):
    kind: int
    offset: int
    address: int
    size: int
    flags: int
    alignment: int


class Section(NamedTuple):
    name: int
    kind: int
    offset: int
    size: int


class VersionNeed(NamedTuple):
    """The symbol versions that are needed of one library.

    `place` is where the file holds `library`. `versions` are pairs of index and name.
    """

    place: int
    library: int
    versions: list[tuple[int, int]]


def _aligned(place: int, unit: int) -> int:
    return place + -place % unit


@functools.cache
def _gnu_hash(name: str) -> int:
    value = 5381
    for byte in name.encode():
        value = (value * 33 + byte) & 0xFFFFFFFF
    return value


class ElfFile(Window):
    """The tables of an open file. Names are offsets into `strings()`."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        magic, width, order = struct.unpack("4sBB", self.read(0, 6))
        if magic != MAGIC or width not in (1, 2) or order not in (1, 2):
            raise CorruptBinaryError("its header is not that of an ELF file")
        self.bits, self.order = 32 * width, "<>"[order - 1]
        kind, machine, *self._header = self.unpack(16, "HH4xWWW4x2xHHHHH")
        self.architecture = _ARCHITECTURES.get((machine, self.bits, self.order), "")
        # Object files and GPU code are ELF too, but the loader never sees them.
        self.loadable = kind in (_ET_EXEC, _ET_DYN) and bool(self.architecture)
        self.segments = self._segments() if self.loadable else []
        self.sections = self._sections() if self.loadable else []
        self.dynamic_offset, self.dynamic = self._dynamic()
        self.tags = dict(self.dynamic)

    def layout(self, fields: str) -> struct.Struct:
        """A `struct` format in which W stands for a word."""
        return struct.Struct(self.order + fields.replace("W", "Q" if self.bits == 64 else "I"))

    def unpack(self, offset: int, fields: str) -> tuple[Any, ...]:
        return next(self._table(offset, fields, 1))

    def _table(self, offset: int, fields: str, count: int) -> Iterator[tuple[Any, ...]]:
        layout = self.layout(fields)
        return layout.iter_unpack(self.read(offset, layout.size * count))

    def _segments(self) -> list[Segment]:
        _, offset, _, _, count, *_ = self._header
        if self.bits == 64:
            rows = self._table(offset, "IIQQ8xQ8xQ", count)
            segments = [Segment._make((row[0], *row[2:5], row[1], row[5])) for row in rows]
        else:
            segments = list(map(Segment._make, self._table(offset, "III4xI4xII", count)))
        if any(each.size and each.offset + each.size > self.size for each in segments):
            raise CorruptBinaryError("it is truncated")
        return segments

    def _sections(self) -> list[Section]:
        _, _, offset, _, _, _, count, _ = self._header
        fields = "II16xQQ24x" if self.bits == 64 else "II8xII16x"
        return [Section(*row) for row in self._table(offset, fields, count if offset else 0)]

    def _dynamic(self) -> tuple[int, list[tuple[int, int]]]:
        segment = next((each for each in self.segments if each.kind == _PT_DYNAMIC), None)
        if segment is None or not segment.size:
            return 0, []
        entries = []
        count = min(segment.size // self.layout("WW").size, 1 << 16)
        for tag, value in self._table(segment.offset, "WW", count):
            if not tag:
                break
            entries.append((tag, value))
        return segment.offset, entries

    def offset_of(self, tag: int) -> int:
        """Where the file holds the table that a dynamic entry points at."""
        address = self.tags.get(tag, -1)
        for each in self.segments:
            if each.kind == _PT_LOAD and each.address <= address < each.address + each.size:
                return each.offset + address - each.address
        raise CorruptBinaryError("a dynamic table is missing, or lies outside the file")

    @property
    def is_program(self) -> bool:
        return any(each.kind == _PT_INTERP for each in self.segments)

    @property
    def executable_stack(self) -> bool:
        stated = [each.flags for each in self.segments if each.kind == _PT_GNU_STACK]
        if stated:
            return bool(stated[-1] & _PF_X)
        # A file of debug information has no dynamic table, and is never loaded.
        return bool(self.dynamic) and self.architecture in _EXECUTABLE_STACK_BY_DEFAULT

    def _properties(self) -> Iterator[tuple[int, bytes]]:
        """The kind and the value of each GNU property. A note that is cut short is no fault."""
        word = self.bits // 8
        for segment in self.segments:
            if segment.kind != _PT_NOTE or segment.alignment != word:
                continue
            notes, place = self.read(segment.offset, min(segment.size, 1 << 12)), 0
            while place + 12 <= len(notes):
                name_size, size, kind = self.layout("III").unpack_from(notes, place)
                start = _aligned(place + 12 + name_size, word)
                if kind == _NT_GNU_PROPERTY and notes[place + 12 : start] == b"GNU\0":
                    rest = notes[start : start + size]
                    while len(rest) >= 8:
                        key, length = self.layout("II").unpack_from(rest)
                        yield key, rest[8 : 8 + length]
                        rest = rest[_aligned(8 + length, word) :]
                place = _aligned(start + size, word)

    def level(self) -> int:
        """The x86-64 level that its note asks for. Only a linker that is told to writes one."""
        if self.architecture != "x86_64":
            return 1
        masks = (value[:4] for key, value in self._properties() if key == _X86_ISA_NEEDED)
        return max([1, *(int.from_bytes(mask, "little").bit_length() for mask in masks)])

    def has_code(self, wanted: bytes) -> bool:
        """Whether these bytes are among its instructions."""
        code = [each for name, each in self.named_sections() if name == ".text"]
        return any(
            wanted in self.read(each.offset + done, min(_BLOCK + len(wanted), each.size - done))
            for each in code
            for done in range(0, each.size, _BLOCK)
        )

    def named_sections(self) -> Iterator[tuple[str, Section]]:
        """The sections that have bytes in the file."""
        if 0 < (index := self._header[-1]) < len(self.sections):
            names = Strings(self.read(self.sections[index].offset, self.sections[index].size))
            for each in self.sections:
                if each.kind != _SHT_NOBITS:
                    yield names[each.name], each

    def strings(self) -> Strings:
        if not self.dynamic:
            return Strings(b"")
        return Strings(self.read(self.offset_of(DT_STRTAB), self.tags.get(DT_STRSZ, 0)))

    def string(self, start: int) -> str:
        """One name, where the table of all may take tens of megabytes."""
        size = min(max(0, self.tags.get(DT_STRSZ, 0) - start), _LONGEST_NAME)
        return Strings(self.read(self.offset_of(DT_STRTAB) + start, size))[0]

    def dynamic_strings(self, wanted: int) -> tuple[str, ...]:
        return tuple(self.string(value) for tag, value in self.dynamic if tag == wanted)

    def _symbol_count(self) -> int:
        for each in self.sections:
            if each.kind == _SHT_DYNSYM:
                return each.size // (24 if self.bits == 64 else 16)
        if DT_GNU_HASH not in self.tags:
            return int(self.unpack(self.offset_of(DT_HASH), "4xI")[0])
        # With no section headers, the last symbol is the end of the last hash chain.
        start = self.offset_of(DT_GNU_HASH)
        buckets, first, filter_words = self.unpack(start, "III")
        start += 16 + filter_words * self.bits // 8
        (last,) = max(self._table(start, "I", buckets), default=(0,))
        if last < first:
            return int(first)
        chain = start + 4 * (buckets + last - first)
        length = min(1 << 16, max(0, self.size - chain) // 4)
        for step, (value,) in enumerate(self._table(chain, "I", length)):
            if value & 1:
                return int(last + step + 1)
        raise CorruptBinaryError("its symbol hash table has no end")

    def symbols(self, start: int = 0, count: int | None = None) -> Iterator[tuple[int, ...]]:
        """Each one's name, its binding times 16 plus its type, and its section if it is defined."""
        if DT_SYMTAB not in self.tags:
            return iter(())
        fields = "IBxH16x" if self.bits == 64 else "I8xBxH"
        offset = self.offset_of(DT_SYMTAB) + start * self.layout(fields).size
        return self._table(offset, fields, self._symbol_count() if count is None else count)

    def unversioned_imports(self) -> list[str]:
        """The symbols that it needs with no version.

        They come before the symbols of the hash table, which are most and are not read.
        """
        count = None
        if DT_GNU_HASH in self.tags:
            (first,) = self.unpack(self.offset_of(DT_GNU_HASH), "4xI")
            # The table of a library that exports nothing says nothing true.
            count = first if first > 1 else None
        rows = zip(self.symbols(0, count), self.symbol_versions(count), strict=False)
        starts = [
            name
            for (name, info, section), version in rows
            if version < 2 and name and not section and info >> 4 != _STB_WEAK
        ]
        if not starts:
            return []
        low = min(starts)
        size = min(self.tags.get(DT_STRSZ, 0), max(starts) + _LONGEST_NAME) - low
        strings = Strings(self.read(self.offset_of(DT_STRTAB) + low, max(size, 0)))
        return strings.at([start - low for start in starts])

    def exported(self, names: Collection[str]) -> set[str]:
        """Those of `names` that it defines, found by their hashes as the loader finds them."""
        if DT_GNU_HASH not in self.tags:
            return set(linking(self).exports.intersection(names))
        start = self.offset_of(DT_GNU_HASH)
        count, first, filter_words = self.unpack(start, "III")
        chained = max(self._symbol_count() - first, 0)
        raw = self.read(start + 16 + filter_words * self.bits // 8, 4 * (count + chained))
        word, found = self.layout("I").unpack_from, set[str]()
        for name in names if count else ():
            wanted = _gnu_hash(name)
            (head,) = word(raw, 4 * (wanted % count))
            for index in range(head - first, chained) if head >= max(first, 1) else ():
                (value,) = word(raw, 4 * (count + index))
                if value | 1 == wanted | 1 and self._defines(first + index, name):
                    found.add(name)
                if value & 1:
                    break
        return found

    def _defines(self, index: int, name: str) -> bool:
        start, _, section = next(self.symbols(index, 1), (0, 0, 0))
        text, offset = name.encode() + b"\0", self.offset_of(DT_STRTAB) + start
        return (
            bool(section) and self.read(offset, min(len(text), max(self.size - offset, 0))) == text
        )

    def symbols_digest(self) -> str:
        """A hash that changes whenever the exports do, and takes far less time to make."""
        digest = hashlib.sha256(self.architecture.encode() + self.strings().data)
        for tag, width in ((DT_SYMTAB, 24 if self.bits == 64 else 16), (DT_VERSYM, 2)):
            if tag in self.tags:
                digest.update(self.read(self.offset_of(tag), width * self._symbol_count()))
        digest.update(repr(list(self.version_needs())).encode())
        return digest.hexdigest()

    def symbol_versions(self, count: int | None = None) -> Iterator[int]:
        """Each symbol's version index. It has no end, since a library need not have this table."""
        indexes = []
        if DT_VERSYM in self.tags:
            count = self._symbol_count() if count is None else count
            indexes = [
                row[0] & 0x7FFF for row in self._table(self.offset_of(DT_VERSYM), "H", count)
            ]
        return itertools.chain(indexes, itertools.repeat(0))

    def _chain(self, offset: int, fields: str) -> Iterator[tuple[int, list[int]]]:
        """Records whose last field is the distance to the next."""
        for _ in range(512):
            *values, distance = self.unpack(offset, fields)
            yield offset, values
            if not distance:
                return
            offset += distance
        raise CorruptBinaryError("its table of symbol versions has no end")

    def version_needs(self) -> Iterator[VersionNeed]:
        if DT_VERNEED in self.tags:
            for offset, (library, first) in self._chain(self.offset_of(DT_VERNEED), "4xIII"):
                versions = [(row[0], row[1]) for _, row in self._chain(offset + first, "6xHII")]
                yield VersionNeed(offset + 4, library, versions)

    def defined_versions(self) -> Iterator[str]:
        if DT_VERDEF in self.tags:
            for offset, (first,) in self._chain(self.offset_of(DT_VERDEF), "12xII"):
                yield self.string(self.unpack(offset + first, "I")[0])


def linking(elf: ElfFile) -> Linking:
    strings = elf.strings()
    versions: dict[str, set[str]] = {}
    version_names: dict[int, str] = {}
    for need in elf.version_needs():
        found = {index: strings[name] for index, name in need.versions}
        versions.setdefault(strings[need.library], set()).update(found.values())
        version_names.update(found)
    imports, exports = {}, []
    for (name, info, section), index in zip(elf.symbols(), elf.symbol_versions(), strict=False):
        if not name or info >> 4 == _STB_LOCAL:
            continue
        # A program holds its own copy of a library's variable, and still needs the original.
        if section and index not in version_names:
            exports.append(name)
        elif info >> 4 != _STB_WEAK:
            imports[name] = version_names.get(index, "")
    path = elf.tags.get(DT_RUNPATH, elf.tags.get(DT_RPATH))
    search_path = "" if path is None else strings[path]
    return Linking(
        architecture=elf.architecture,
        is_program=elf.is_program,
        soname=strings[elf.tags[DT_SONAME]] if DT_SONAME in elf.tags else "",
        needed=tuple(strings[value] for tag, value in elf.dynamic if tag == DT_NEEDED),
        search_path=tuple(search_path.split(":")) if search_path else (),
        inherits=DT_RUNPATH not in elf.tags,
        versions=versions,
        imports=dict(zip(strings.at(list(imports)), imports.values(), strict=True)),
        exports=frozenset(strings.at(exports)),
        executable_stack=elf.executable_stack,
        level=elf.level(),
    )
