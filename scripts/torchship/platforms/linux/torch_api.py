"""Which of torch's interfaces a wheel uses, going by the symbols it needs."""

from __future__ import annotations

import functools
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from torchship.platforms.linux import libraries
from torchship.wheelfile.contents import Contents

OLDEST_STABLE = Version("2.9")
# A name in one of torch's namespaces, or its vtable, type, guard, thunk or local static.
_CPP = re.compile(
    r"_Z(?:T[VISTCHW]|G[VR]|T[hv][n\d_]+)?Z?N[rVKRO]*(?:2at|3c10|4c10d|5torch|6caffe2)\d*"
    r"|(?:_Z\d+)?TH(?:C?P|X?P)[A-Z]|_ZN8pybind116detail11type_casterIN(?:2at|3c10|5torch)"
)
_STABLE = re.compile(r"(?:aoti_)?torch_[a-z]")
_PYTHON_BINDINGS = re.compile(r"TH[CX]?P[A-Z]|8pybind11|P7_object")


def is_torch_symbol(name: str) -> bool:
    return bool(_CPP.match(name) or _STABLE.match(name))


@functools.cache
def _first_versions() -> dict[str, Version]:
    table = tomllib.loads((Path(__file__).parent / "data/stable_abi.toml").read_text())
    return {name: Version(minor) for minor, names in table.items() for name in names.split()}


def first_version(symbol: str) -> Version | None:
    """The oldest torch whose stable ABI has `symbol`; None if it is newer than our table."""
    return _first_versions().get(symbol)


@dataclass(frozen=True)
class TorchUse:
    """`linked` holds even for a binary that links to torch and calls nothing in it."""

    cpp: frozenset[str] = frozenset()
    stable: frozenset[str] = frozenset()
    linked: bool = False

    @property
    def stable_only(self) -> bool:
        return bool(self.stable) and not self.cpp

    @property
    def python_bindings(self) -> list[str]:
        """The symbols from libtorch_python, which is built for one Python."""
        return sorted(filter(_PYTHON_BINDINGS.search, self.cpp))

    @property
    def unknown(self) -> list[str]:
        return sorted(name for name in self.stable if not first_version(name))

    @property
    def newest_known(self) -> tuple[Version, str]:
        """The known symbol that needs the newest torch, after that version."""
        known = [(version, name) for name in self.stable if (version := first_version(name))]
        return max(known, default=(OLDEST_STABLE, ""))


def cxx11_abi(symbols: Iterable[str]) -> bool | None:
    """Which std::string these symbols of torch's take, if any of them takes one."""
    names = list(symbols)
    if any("__cxx11" in name or "B5cxx11" in name for name in names):
        return True
    return False if any(re.search(r"(RK|E|R|O)Ss", name) for name in names) else None


def use(contents: Contents) -> TorchUse:
    if "libc10.so" in contents.libraries:
        return TorchUse()
    needed = {name for each in contents.binaries for name in each.linking.needed}
    symbols = {name for each in contents.binaries for name in contents.outside_imports(each)}
    linked = any(map(libraries.is_torch, needed))
    stable = frozenset(
        name
        for name in symbols
        if _STABLE.match(name) and (linked or name.startswith("aoti_") or first_version(name))
    )
    return TorchUse(frozenset(filter(_CPP.match, symbols)), stable, linked)
