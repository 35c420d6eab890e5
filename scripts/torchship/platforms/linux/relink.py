"""Changes a binary's search path and the names of the libraries it needs."""

from __future__ import annotations

import shutil
import sysconfig
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from torchship.core import process
from torchship.core.errors import RefusedError
from torchship.platforms.common.reading import Strings
from torchship.platforms.linux import elf

_PATH_TAGS = (elf.DT_RPATH, elf.DT_RUNPATH)


@dataclass(frozen=True)
class Changes:
    """The edits to one binary.

    `renamed` maps a needed library to its new name, or to '' to drop it.
    """

    search_path: tuple[str, ...]
    renamed: Mapping[str, str] = field(default_factory=dict)
    soname: str = ""


def _names_in_use(file: elf.ElfFile) -> Iterator[int]:
    yield from (value for tag, value in file.dynamic if tag in (elf.DT_NEEDED, elf.DT_SONAME))
    yield from (name for name, _, _ in file.symbols())
    for need in file.version_needs():
        yield need.library
        yield from (name for _, name in need.versions)


def _free_room(file: elf.ElfFile, strings: Strings, start: int) -> range:
    """The bytes that only the search path uses. Linkers let a name share another's tail."""
    end = strings.data.find(b"\0", start)
    if not start or end < 0 or strings.data[start - 1]:
        return range(0)
    return range(start, min((n for n in _names_in_use(file) if start <= n <= end), default=end + 1))


def _in_place(file: elf.ElfFile, changes: Changes) -> bool:
    """Erase the old search path, and make the changes if their text fits where it was.

    patchelf holds the whole file in memory and moves its sections. This does neither.
    """
    strings = file.strings()
    rooms = [_free_room(file, strings, value) for tag, value in file.dynamic if tag in _PATH_TAGS]
    room = max(rooms, key=len, default=range(0))
    text, places = b"", {}
    search_path = ":".join(changes.search_path)
    for name in filter(None, (search_path, changes.soname, *changes.renamed.values())):
        places[name] = room.start + len(text)
        text += name.encode() + b"\0"
    fits = len(text) <= len(room) and (elf.DT_SONAME in file.tags or not changes.soname)
    renamed = changes.renamed if fits else {}

    entries = []
    for tag, value in file.dynamic:
        if tag in _PATH_TAGS:
            name = search_path if fits else ""
        elif tag == elf.DT_NEEDED and strings[value] in renamed:
            name = renamed[strings[value]]
        elif tag == elf.DT_SONAME and changes.soname and fits:
            name = changes.soname
        else:
            entries.append((tag, value))
            continue
        if name:
            entries.append((tag, places[name]))
    entries += [(0, 0)] * (len(file.dynamic) - len(entries))

    table = file.offset_of(elf.DT_STRTAB)
    writes = [(table + each.start, bytes(len(each))) for each in rooms]
    writes.append((table + room.start, text if fits else b""))
    writes.append((file.dynamic_offset, b"".join(file.layout("WW").pack(*e) for e in entries)))
    for need in file.version_needs():
        if name := renamed.get(strings[need.library], ""):
            writes.append((need.place, file.layout("I").pack(places[name])))
    for offset, data in writes:
        file.file.seek(offset)
        file.file.write(data)
    return fits


def _with_patchelf(path: Path, changes: Changes, *, inherits: bool) -> None:
    program = shutil.which("patchelf", path=sysconfig.get_path("scripts")) or "patchelf"
    arguments = ["--set-soname", changes.soname] if changes.soname else []
    for old, new in changes.renamed.items():
        arguments += ["--replace-needed", old, new] if new else ["--remove-needed", old]
    if changes.search_path:
        kind = ["--force-rpath"] if inherits else []
        arguments += [*kind, "--set-rpath", ":".join(changes.search_path)]
    process.capture([program, *arguments, path]).check(
        f"patchelf, on {path.name},", error=RefusedError, fix="Check that the file loads as built."
    )


def relink(path: Path, changes: Changes) -> None:
    with path.open("r+b") as stream:
        file = elf.ElfFile(stream)
        done = _in_place(file, changes)
    if not done:
        _with_patchelf(path, changes, inherits=elf.DT_RUNPATH not in file.tags)
