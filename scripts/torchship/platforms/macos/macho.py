"""What dyld would read from a Mach-O file, thin or fat.

macholib decodes the headers and the load commands. Its `MachO` class would also take every section
into memory, and it knows no table of exports, so the tables of symbols are walked here.
"""

from __future__ import annotations

import posixpath
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

from macholib import mach_o
from macholib.ptypes import sizeof

from torchship.platforms.common.reading import TABLE_LIMIT, Strings, Window
from torchship.platforms.common.sniffing import FAT, MOST_SLICES
from torchship.wheelfile.contents import CorruptBinaryError, Linking

_HEADERS = {
    mach_o.MH_MAGIC: (mach_o.mach_header, ">"),
    mach_o.MH_CIGAM: (mach_o.mach_header, "<"),
    mach_o.MH_MAGIC_64: (mach_o.mach_header_64, ">"),
    mach_o.MH_CIGAM_64: (mach_o.mach_header_64, "<"),
}
# Named as in platform tags.
_ARCHITECTURES = {7: "i386", 18: "ppc", 0x1000007: "x86_64", 0x100000C: "arm64", 0x1000012: "ppc64"}
# A symbol's ordinal counts these commands.
_LOADS = (
    mach_o.LC_LOAD_DYLIB,
    mach_o.LC_LOAD_WEAK_DYLIB,
    mach_o.LC_REEXPORT_DYLIB,
    mach_o.LC_LAZY_LOAD_DYLIB,
    mach_o.LC_LOAD_UPWARD_DYLIB,
)
_PLATFORM_MACOS, _DYNAMIC_LOOKUP = 1, 0xFE
_COMMANDS_LIMIT, _LONGEST_NAME = 1 << 20, 1 << 16


class MacOSVersion(NamedTuple):
    """A version of macOS."""

    major: int = 0
    minor: int = 0

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


@dataclass(frozen=True)
class MachOLinking(Linking):
    """What a Mach-O file needs and offers.

    `needed` and `soname` are file names, and `install_names` are the paths as they are written.
    oldest: the oldest macOS that each architecture's code is built for.
    unsigned: the architectures whose code has no signature.
    """

    install_names: tuple[str, ...] = ()
    oldest: Mapping[str, MacOSVersion] = field(default_factory=dict)
    unsigned: frozenset[str] = frozenset()


class _Command(NamedTuple):
    kind: int
    fields: Any
    data: bytes

    def text(self, start: int) -> str:
        return Strings(self.data + b"\0")[start]


def _decoded(kind: Any, data: bytes, order: str) -> Any:
    if len(data) < sizeof(kind):
        raise CorruptBinaryError("a load command is cut short")
    return kind.from_str(data[: sizeof(kind)], _endian_=order)


def _number(data: bytes, place: int) -> tuple[int, int]:
    """A ULEB128 number, and the place after it."""
    value = 0
    for shift in range(0, 64, 7):
        value |= (data[place] & 0x7F) << shift
        place += 1
        if data[place - 1] < 0x80:
            return value, place
    raise ValueError


def _names_in_trie(data: bytes) -> Iterator[bytes]:
    # Names share their beginnings, so a small tree could otherwise yield gigabytes of text.
    budget = min(64 * len(data), 4 * TABLE_LIMIT) + _LONGEST_NAME
    waiting, seen = [(0, b"")], {0}
    while waiting and data:
        place, name = waiting.pop()
        size, place = _number(data, place)
        if size:
            yield name
        count, place = data[place + size], place + size + 1
        for _ in range(count):
            end = data.index(b"\0", place)
            longer = name + data[place:end]
            child, place = _number(data, end + 1)
            budget -= len(longer) + 64
            if child in seen or budget < 0:
                raise ValueError
            seen.add(child)
            waiting.append((child, longer))


class Slice:
    """The code for one architecture. Symbols are named without their leading underscore."""

    def __init__(self, window: Window) -> None:
        self._window = window
        (magic,) = struct.unpack(">I", window.read(0, 4))
        if magic not in _HEADERS:
            raise CorruptBinaryError("its header is not that of a Mach-O file")
        self._kind, self._order = _HEADERS[magic]
        self._header = _decoded(self._kind, window.read(0, sizeof(self._kind)), self._order)
        self.architecture = _ARCHITECTURES.get(self._header.cputype, "an unknown processor")
        self.is_program = self._header.filetype == mach_o.MH_EXECUTE
        # Object files and debug information are Mach-O too, but dyld never sees them.
        self.loadable = self.is_program or self._header.filetype in (
            mach_o.MH_DYLIB,
            mach_o.MH_BUNDLE,
        )
        self._commands = list(self._read_commands()) if self.loadable else []
        for segment in self._fields(mach_o.LC_SEGMENT, mach_o.LC_SEGMENT_64):
            if segment.fileoff + segment.filesize > window.size:
                raise CorruptBinaryError("it is truncated")

    def _read_commands(self) -> Iterator[_Command]:
        if self._header.sizeofcmds > _COMMANDS_LIMIT:
            raise CorruptBinaryError(f"its load commands take over {_COMMANDS_LIMIT >> 20} MiB")
        data, place = self._window.read(sizeof(self._kind), self._header.sizeofcmds), 0
        for _ in range(self._header.ncmds):
            head = _decoded(mach_o.load_command, data[place : place + 8], self._order)
            whole, place = data[place : place + head.cmdsize], place + head.cmdsize
            if head.cmdsize < 8 or place > len(data):
                raise CorruptBinaryError("a load command has a wrong size")
            if kind := mach_o.LC_REGISTRY.get(head.cmd):
                yield _Command(head.cmd, _decoded(kind, whole[8:], self._order), whole)

    def _fields(self, *kinds: int) -> list[Any]:
        return [each.fields for each in self._commands if each.kind in kinds]

    def names(self, *kinds: int) -> list[str]:
        return [each.text(each.fields.name) for each in self._commands if each.kind in kinds]

    @property
    def install_names(self) -> list[str]:
        return self.names(*_LOADS)

    @property
    def search_path(self) -> list[str]:
        return [e.text(e.fields.path) for e in self._commands if e.kind == mach_o.LC_RPATH]

    @property
    def is_signed(self) -> bool:
        return bool(self._fields(mach_o.LC_CODE_SIGNATURE))

    @property
    def oldest(self) -> MacOSVersion:
        built = self._fields(mach_o.LC_BUILD_VERSION)
        stated = [each.minos for each in built if each.platform == _PLATFORM_MACOS]
        stated += [each.version for each in self._fields(mach_o.LC_VERSION_MIN_MACOSX)]
        packed = int(max(stated, default=0))
        return MacOSVersion(packed >> 16, packed >> 8 & 0xFF)

    def _symbols(self, *, defined: bool) -> list[tuple[str, int]]:
        """The public symbols' names and descriptions. The far more numerous rest is skipped."""
        tables = zip(self._fields(mach_o.LC_SYMTAB), self._fields(mach_o.LC_DYSYMTAB), strict=False)
        if not (found := next(tables, None)):
            raise CorruptBinaryError("it has no table of symbols")
        table, parts = found
        first, count = parts.iundefsym, parts.nundefsym
        if defined:
            first, count = parts.iextdefsym, parts.nextdefsym
        if first + count > table.nsyms:
            raise CorruptBinaryError("a symbol lies outside its table")
        row = struct.Struct(f"{self._order}I2xH{8 if self._kind is mach_o.mach_header_64 else 4}x")
        data = self._window.read(table.symoff + first * row.size, count * row.size)
        start = min((name for name, _ in row.iter_unpack(data)), default=0)
        last = max((name for name, _ in row.iter_unpack(data)), default=0)
        size = max(0, min(last + _LONGEST_NAME, table.strsize) - start)
        strings = Strings(self._window.read(table.stroff + start, size))
        found_names = {strings[name - start]: flags for name, flags in row.iter_unpack(data)}
        return [(name.removeprefix("_"), flags) for name, flags in found_names.items()]

    def imports(self) -> dict[str, str]:
        """Each symbol that must be found, with its library's file name, or '' if any will do."""
        homes = ["", *map(posixpath.basename, self.install_names)]
        found = {}
        for name, flags in self._symbols(defined=False):
            ordinal = flags >> 8 if self._header.flags & mach_o.MH_TWOLEVEL else 0
            if len(homes) <= ordinal < _DYNAMIC_LOOKUP:
                raise CorruptBinaryError("a symbol is bound to a library that it does not load")
            if not flags & mach_o.N_WEAK_REF:
                found[name] = homes[ordinal] if ordinal < len(homes) else ""
        return found

    def exports(self) -> list[str]:
        """The symbols that it offers.

        dyld goes by a tree of names, which `strip` leaves alone. Old files have none.
        """
        info = self._fields(mach_o.LC_DYLD_INFO, mach_o.LC_DYLD_INFO_ONLY)
        places = [(e.dataoff, e.datasize) for e in self._fields(mach_o.LC_DYLD_EXPORTS_TRIE)]
        places += [(each.export_off, each.export_size) for each in info]
        if not places:
            return [name for name, _ in self._symbols(defined=True)]
        names = _names_in_trie(self._window.read(*places[0]))
        try:
            return [name.decode(errors="backslashreplace").removeprefix("_") for name in names]
        except (IndexError, ValueError) as error:
            raise CorruptBinaryError("its table of exports is broken") from error


def _windows(file: IO[bytes]) -> list[Window]:
    whole = Window(file)
    if whole.read(0, 4) not in FAT:
        return [whole]
    header = _decoded(mach_o.fat_header, whole.read(0, 8), ">")
    kind = mach_o.fat_arch if header.magic == mach_o.FAT_MAGIC else mach_o.fat_arch64
    if not 0 < header.nfat_arch <= MOST_SLICES:
        raise CorruptBinaryError("its list of architectures has a wrong size")
    places = (8 + number * sizeof(kind) for number in range(header.nfat_arch))
    entries = [_decoded(kind, whole.read(place, sizeof(kind)), ">") for place in places]
    return [Window(file, each.offset, each.size) for each in entries]


def slices(file: IO[bytes]) -> dict[str, Slice]:
    """The slices that dyld could load, by architecture. A fat static library has none."""
    found = (Slice(each) for each in _windows(file) if each.read(0, 8) != b"!<arch>\n")
    return {each.architecture: each for each in found if each.loadable}


def chosen(every: Mapping[str, Slice], wanted: Sequence[str]) -> list[Slice]:
    """The slices for those architectures, or else the first."""
    return [every[name] for name in wanted if name in every] or list(every.values())[:1]


def file_names(used: Sequence[Slice]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(posixpath.basename(n) for each in used for n in each.install_names))


def linking(file: IO[bytes], wanted: Sequence[str]) -> MachOLinking | None:
    """What the `wanted` architectures need and offer together. None if dyld never sees it."""
    every = slices(file)
    if not (used := chosen(every, wanted)):
        return None
    main = used[0]
    imports = {name: home for each in reversed(used) for name, home in each.imports().items()}
    weak = (name for each in used for name in each.names(mach_o.LC_LOAD_WEAK_DYLIB))
    return MachOLinking(
        architecture=main.architecture,
        other_architectures=tuple(name for name in every if name != main.architecture),
        is_program=main.is_program,
        soname=posixpath.basename("".join(main.names(mach_o.LC_ID_DYLIB)[:1])),
        needed=file_names(used),
        optional=frozenset(map(posixpath.basename, weak)),
        install_names=tuple(dict.fromkeys(name for each in used for name in each.install_names)),
        search_path=tuple(dict.fromkeys(entry for each in used for entry in each.search_path)),
        inherits=True,
        versions={},
        imports=dict.fromkeys(imports, ""),
        providers={name: home for name, home in imports.items() if home},
        exports=frozenset(name for each in used for name in each.exports()),
        oldest={name: each.oldest for name, each in every.items()},
        unsigned=frozenset(name for name, each in every.items() if not each.is_signed),
    )
