"""What glibc's loader would do, worked out from the files. `ldd` would run code of theirs."""

from __future__ import annotations

import functools
import os
import platform
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from torchship.platforms.interfaces import Load, Unmet, Variables
from torchship.platforms.linux import elf, libraries
from torchship.wheelfile.contents import CorruptBinaryError

_CACHE = Path("/etc/ld.so.cache")
_LAST_RESORT = ("/lib64", "/usr/lib64", "/lib", "/usr/lib")
_NO_EXECUTABLE_STACK = (2, 41)
_GLIBC_ADVICE = "Use a newer system or container, or build it on this one."
_RUNTIME_ADVICE = "Install a newer libstdc++, from the system's packages or conda-forge's."


@dataclass(frozen=True)
class _Outline:
    """A library without its symbols. `folders` is its search path, and `wants` is by library."""

    path: Path
    architecture: str
    needed: tuple[str, ...]
    folders: tuple[str, ...]
    inherits: bool
    wants: Mapping[str, Sequence[str]]
    offers: frozenset[str]
    executable_stack: bool


def _read(path: Path) -> _Outline | None:
    with suppress(OSError, ValueError, CorruptBinaryError):
        if not path.is_file():
            return None
        with path.open("rb") as opened:
            file = elf.ElfFile(opened)
            inherits = elf.DT_RUNPATH not in file.tags
            entries = ":".join(file.dynamic_strings(elf.DT_RPATH if inherits else elf.DT_RUNPATH))
            return _Outline(
                path,
                file.architecture,
                file.dynamic_strings(elf.DT_NEEDED),
                tuple(libraries.expanded(e, str(path.parent)) for e in entries.split(":") if e),
                inherits,
                {
                    file.string(need.library): [file.string(name) for _, name in need.versions]
                    for need in file.version_needs()
                },
                frozenset(file.defined_versions()),
                file.executable_stack,
            )
    return None


@functools.cache
def _system_libraries() -> dict[str, list[str]]:
    """Each format of ldconfig's cache ends in a table of the libraries' paths."""
    found: dict[str, list[str]] = {}
    with suppress(OSError):
        for path in map(os.fsdecode, re.findall(rb"(?<=\0)/[^\0]+", _CACHE.read_bytes())):
            found.setdefault(os.path.basename(path), []).append(path)
    return found


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,9}", version)))


def _too_old(user: _Outline, name: str, provider: _Outline) -> Iterator[Unmet]:
    """The symbol versions that `user` needs and `provider` lacks.

    A library that has no versions at all gets only a warning from the loader.
    """
    lacking = set(user.wants.get(name, ())) - provider.offers
    if not lacking or not provider.offers:
        return
    newest, name = max(sorted(lacking), key=_numbers), os.path.basename(name)
    if newest.startswith("GLIBC_"):
        wanted = newest.removeprefix("GLIBC_")
        text = f"needs glibc {wanted}, and this system has {platform.libc_ver()[1]}"
        yield Unmet("glibc", name, text, _GLIBC_ADVICE)
    else:
        advice = _RUNTIME_ADVICE if name.startswith("libstdc++") else f"Install a newer {name}."
        yield Unmet("old-library", name, f"needs {newest}, which the {name} here lacks", advice)


def _executable_stack(library: _Outline) -> Iterator[Unmet]:
    if library.executable_stack and _numbers(platform.libc_ver()[1]) >= _NO_EXECUTABLE_STACK:
        text = "asks for an executable stack, which glibc 2.41 and later refuse"
        advice = "Until it is built again, `patchelf --clear-execstack` on the file lets it load."
        yield Unmet("glibc", library.path.name, text, advice)


def _with_needs(root: _Outline, loaded: Mapping[str, _Outline]) -> list[Path]:
    """The libraries whose symbols `root` sees, in the loader's order."""
    queue, seen = [root], set[str]()
    for each in queue:
        new = [name for name in each.needed if name in loaded and name not in seen]
        seen.update(new)
        queue += (loaded[name] for name in new)
    return [each.path for each in queue]


class GlibcLoader:
    def __init__(self, python: Path, variables: Variables) -> None:
        self._read = functools.cache(_read)
        self._given = tuple(filter(None, re.split("[:;]", variables.get("LD_LIBRARY_PATH", ""))))
        self._loaded: dict[str, _Outline] = {}
        self._of_python: tuple[str, ...] = ()
        self._shared: list[Path] = []
        self._asked: dict[Path, set[str]] = {}
        self._exported: dict[Path, set[str]] = {}
        for entry in re.findall(r"[^: ]+", variables.get("LD_PRELOAD", "")):
            if preloaded := self._read(Path(entry)):
                soname = re.sub(r"(\.so\.\d+)[.\d]*$", r"\1", preloaded.path.name)
                self._loaded[soname] = preloaded
                self._shared.append(preloaded.path)
        self._program = program = self._read(Path(os.path.realpath(python)))
        if program:
            self.load(program.path, lambda _: None, keep=True, share=True)
            self._of_python = program.folders if program.inherits else ()

    @property
    def sees_symbols(self) -> bool:
        return self._program is not None

    def _find(self, name: str, user: _Outline, inherited: Sequence[str]) -> _Outline | None:
        if "/" in name:
            places = [libraries.expanded(name, str(user.path.parent))]
        else:
            folders = (*inherited, *self._given) if user.inherits else (*self._given, *user.folders)
            places = [f"{folder}/{name}" for folder in folders]
            places += _system_libraries().get(name, ())
            # Debian's loader also looks beside libc, for the names that the cache leaves out.
            beside_libc = map(os.path.dirname, _system_libraries().get("libc.so.6", ()))
            places += (f"{folder}/{name}" for folder in (*beside_libc, *_LAST_RESORT))
        found = (self._read(Path(place)) for place in places)
        return next((e for e in found if e and e.architecture == user.architecture), None)

    def _undefined(self, scope: Sequence[Path], symbols: Iterable[str]) -> set[str]:
        left = set(symbols)
        for path in scope:
            asked = self._asked.setdefault(path, set())
            exported = self._exported.setdefault(path, set())
            if new := left - asked:
                asked |= new
                with suppress(OSError, CorruptBinaryError), path.open("rb") as opened:
                    exported |= elf.ElfFile(opened).exported(new)
            left -= exported
        return left

    def load(
        self,
        library: Path,
        elsewhere: Callable[[str], Path | None],
        *,
        keep: bool = False,
        share: bool = False,
    ) -> Load:
        if not (root := self._read(library)):
            return Load(undefined=set)
        loaded = dict(self._loaded)
        unmet: list[Unmet] = []
        queue = [(root, self._of_python)]
        for user, above in queue:
            inherited = (*user.folders, *above) if user.inherits else above
            unmet += _executable_stack(user)
            for name in user.needed:
                if name not in loaded:
                    found = self._find(name, user, inherited)
                    if not found and (other := elsewhere(name)):
                        found = self._read(other)
                    if not found:
                        short = os.path.basename(name)
                        text = f"needs {short}, which was not found"
                        unmet.append(Unmet("missing-library", short, text))
                        continue
                    loaded[name] = found
                    queue.append((found, inherited))
                unmet += _too_old(user, name, loaded[name])
        new = {name: each.path for name, each in loaded.items() if name not in self._loaded}
        if keep:
            self._loaded = loaded
        scope = list(dict.fromkeys([*self._shared, *_with_needs(root, loaded)]))
        if share:
            self._shared = scope
        load = Load(new, tuple(dict.fromkeys(unmet)))
        # A library that is missing or too old explains the symbols that are.
        if unmet or not self._program:
            return load
        return replace(load, undefined=functools.partial(self._undefined, scope))
