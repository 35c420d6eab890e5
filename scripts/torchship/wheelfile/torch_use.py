"""What a wheel needs of torch, and what one build of torch offers."""

from __future__ import annotations

import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

OLDEST_STABLE = Version("2.9")


@functools.cache
def _first_versions() -> dict[str, Version]:
    table = tomllib.loads(Path(__file__).with_name("stable_abi.toml").read_text())
    return {name: Version(minor) for minor, names in table.items() for name in names.split()}


def first_version(symbol: str) -> Version | None:
    """The oldest torch whose stable ABI has `symbol`; None if it is newer than our table."""
    return _first_versions().get(symbol)


@dataclass(frozen=True)
class TorchUse:
    """`linked` holds even for a binary that links to torch and calls nothing in it.

    `python_bindings` are the symbols from libtorch_python, which is built for one Python.
    """

    cpp: frozenset[str] = frozenset()
    stable: frozenset[str] = frozenset()
    linked: bool = False
    python_bindings: tuple[str, ...] = ()

    @property
    def stable_only(self) -> bool:
        return bool(self.stable) and not self.cpp

    @property
    def unknown(self) -> list[str]:
        return sorted(name for name in self.stable if not first_version(name))

    @property
    def newest_known(self) -> tuple[Version, str]:
        """The known symbol that needs the newest torch, after that version."""
        known = [(version, name) for name in self.stable if (version := first_version(name))]
        return max(known, default=(OLDEST_STABLE, ""))


@dataclass(frozen=True)
class TorchExports:
    """`kind` is 'cpu', 'cuda', 'rocm' or 'xpu'."""

    version: str
    architecture: str
    kind: str
    cxx11_abi: bool | None
    libraries: frozenset[str]
    symbols: frozenset[str]
