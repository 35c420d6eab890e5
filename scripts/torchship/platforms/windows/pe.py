"""What Windows' loader would read from a PE file.

pefile decodes the headers and the sections. Its lists of imports and exports are cut short, at 8192
entries and 512 letters of a name, which torch's libraries pass. So those tables are walked here.
"""

from __future__ import annotations

import bisect
import itertools
import struct
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import pefile

from torchship.platforms.common.reading import TABLE_LIMIT, Window
from torchship.wheelfile.contents import CorruptBinaryError, Linking

# Named as `Platform` names them.
_ARCHITECTURES = {0x14C: "x86", 0x8664: "x86_64", 0xAA64: "arm64"}
_EXPORTS, _IMPORTS, _DELAYED_IMPORTS = 0, 1, 13
_IS_DLL = 0x2000
_HEADERS_LIMIT, _LONGEST_NAME, _COST_OF_AN_ENTRY = 1 << 20, 1 << 16, 64


class Section(NamedTuple):
    address: int
    size: int
    offset: int
    name: str


class Need(NamedTuple):
    """A DLL that a file needs.

    `table` is the address of its list of symbols. A `delayed` one is loaded on first use.
    """

    library: str
    table: int
    delayed: bool


class _Sliced:
    """Stands for the whole file's bytes, of which pefile takes only slices of the headers."""

    def __init__(self, window: Window) -> None:
        self._window = window

    def __len__(self) -> int:
        return self._window.size

    def __getitem__(self, part: slice) -> bytes:
        start, stop, _ = part.indices(len(self))
        return self._window.read(start, min(max(0, stop - start), _HEADERS_LIMIT))


class PeFile(Window):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        try:
            parsed = pefile.PE(data=_Sliced(self), fast_load=True)
        except pefile.PEFormatError as error:
            raise CorruptBinaryError("its header is cut short, or is not a PE file's") from error
        header = parsed.FILE_HEADER
        self.architecture = _ARCHITECTURES.get(header.Machine, "an unknown processor")
        self.is_program = not header.Characteristics & _IS_DLL
        self._word = "Q" if parsed.PE_TYPE == pefile.OPTIONAL_HEADER_MAGIC_PE_PLUS else "I"
        directories = parsed.OPTIONAL_HEADER.DATA_DIRECTORY
        self._tables = {number: each.VirtualAddress for number, each in enumerate(directories)}
        cut = any(e.PointerToRawData + e.SizeOfRawData > self.size for e in parsed.sections)
        if cut or len(parsed.sections) != header.NumberOfSections:
            raise CorruptBinaryError("it is truncated, or a section lies outside the file")
        self.sections = sorted(map(_section, parsed.sections))
        # Tables may share bytes, so a small file could otherwise yield gigabytes of names.
        self._budget = min(8 * self.size, 2 * TABLE_LIMIT) + _LONGEST_NAME

    def _spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise CorruptBinaryError("its tables of symbols have no end")

    def _mapped(self, address: int, size: int) -> bytes:
        """Up to `size` bytes of the loaded image, within one section."""
        index = bisect.bisect(self.sections, address, key=lambda each: each.address) - 1
        if (
            index < 0
            or (into := address - self.sections[index].address) >= self.sections[index].size
        ):
            raise CorruptBinaryError("a table lies outside its sections")
        section = self.sections[index]
        return self.read(section.offset + into, min(size, section.size - into))

    def _unpack(self, address: int, fields: str) -> tuple[Any, ...]:
        size = struct.calcsize(f"<{fields}")
        if len(data := self._mapped(address, size)) < size:
            raise CorruptBinaryError("a table runs outside its section")
        return struct.unpack(f"<{fields}", data)

    def _rows(self, address: int, fields: str) -> Iterator[tuple[Any, ...]]:
        """A table that ends with a row of zeros."""
        for place in itertools.count(address, struct.calcsize(f"<{fields}")):
            self._spend(_COST_OF_AN_ENTRY)
            if not any(row := self._unpack(place, fields)):
                return
            yield row

    def _name(self, address: int) -> str:
        for size in (512, _LONGEST_NAME):
            name, ended, _ = self._mapped(address, size).partition(b"\0")
            if ended:
                self._spend(len(name))
                return name.decode(errors="backslashreplace")
        raise CorruptBinaryError("a name has no end")

    def needs(self) -> Iterator[Need]:
        """The DLLs that it needs, in lower case, since Windows ignores a file name's case."""
        if start := self._tables.get(_IMPORTS):
            for symbols, name, addresses in self._rows(start, "I8xII"):
                yield Need(self._name(name).lower(), symbols or addresses, False)
        if start := self._tables.get(_DELAYED_IMPORTS):
            for name, symbols in self._rows(start, "4xI8xI12x"):
                yield Need(self._name(name).lower(), symbols, True)

    def imports(self, need: Need) -> Iterator[str]:
        """The symbols that it takes from a DLL, less those taken by number, which have no name."""
        by_number = 1 << (8 * struct.calcsize(self._word) - 1)
        for (entry,) in self._rows(need.table, self._word):
            if not entry & by_number:
                yield self._name(entry + 2)

    def exports(self) -> Iterator[str]:
        if start := self._tables.get(_EXPORTS):
            count, names = self._unpack(start, "24xI4xI")
            self._spend(count * _COST_OF_AN_ENTRY)
            yield from map(self._name, self._unpack(names, f"{count}I") if count else ())


def _section(found: Any) -> Section:
    """What lies past its virtual size is padding."""
    size = min(found.SizeOfRawData, found.Misc_VirtualSize or found.SizeOfRawData)
    name = found.Name.rstrip(b"\0").decode(errors="replace")
    return Section(found.VirtualAddress, size, found.PointerToRawData, name)


def linking(file: PeFile, name: str = "") -> Linking:
    """What it needs and offers.

    `name` is the file's, which is all that the loader knows a DLL by.
    """
    needs = list(file.needs())
    providers = {symbol: each.library for each in needs for symbol in file.imports(each)}
    needed = tuple(dict.fromkeys(each.library for each in needs))
    return Linking(
        architecture=file.architecture,
        is_program=file.is_program,
        soname=name.lower(),
        needed=needed,
        optional=frozenset(needed) - {each.library for each in needs if not each.delayed},
        search_path=(),
        inherits=False,
        versions={},
        imports=dict.fromkeys(providers, ""),
        providers=providers,
        exports=frozenset(file.exports()),
    )
