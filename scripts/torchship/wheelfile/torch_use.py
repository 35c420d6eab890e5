"""What a wheel needs of torch, and what one build of torch offers."""

from __future__ import annotations

import functools
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

OLDEST_STABLE = Version("2.9")
# Such as torch-2.13/, _C_torch213.so and pt2_13; failing that, a bare 2.13/ or _C_2_13.so.
_MINOR_IN_PATH = (
    re.compile(r"(?:torch|(?<![a-z])pt)[-_.]?v?([1-3])[._]?(\d\d?)(?!\d)", re.IGNORECASE),
    re.compile(r"(?<![\d.])([12])[._](\d\d?)(?!\d)"),
)


@functools.cache
def _first_versions() -> dict[str, Version]:
    table = tomllib.loads(Path(__file__).with_name("stable_abi.toml").read_text())
    return {name: Version(minor) for minor, names in table.items() for name in names.split()}


def first_version(symbol: str) -> Version | None:
    """The oldest torch whose stable ABI has `symbol`; None if it is newer than our table."""
    return _first_versions().get(symbol)


def minor_in(member: str) -> Version | None:
    """The minor of torch that a binary's path names."""
    path = re.sub(r"^[^/]*\.data/", "", member)
    found = next(filter(None, (pattern.search(path) for pattern in _MINOR_IN_PATH)), None)
    return Version(f"{found[1]}.{found[2]}") if found else None


def one_for_each_minor(members: Iterable[str]) -> dict[str, Version]:
    """Each binary's minor, if every one names its own and they name several."""
    named = {member: minor_in(member) for member in members}
    minors = {member: minor for member, minor in named.items() if minor}
    return minors if len(minors) == len(named) and len(set(minors.values())) > 1 else {}


@dataclass(frozen=True)
class TorchUse:
    """What a wheel needs of torch.

    `linked` holds even for a binary that links to torch and calls nothing in it.

    `python_bindings` are the symbols from libtorch_python, which is built for one Python.
    `minors` is for a wheel with libraries for several minors of torch: each one's, by member.
    With `holds_torch`, the wheel has torch's libraries itself, and its use of them is not read.
    """

    cpp: frozenset[str] = frozenset()
    stable: frozenset[str] = frozenset()
    linked: bool = False
    python_bindings: tuple[str, ...] = ()
    minors: Mapping[str, Version] = field(default_factory=dict)
    holds_torch: bool = False

    @property
    def served(self) -> list[Version]:
        return sorted(set(self.minors.values()))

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
    """What one build of torch offers. `kind` is that of its variant.

    `by_library` is for the systems on which a binary names the library of each symbol.
    """

    version: str
    architecture: str
    kind: str
    cxx11_abi: bool | None
    libraries: frozenset[str]
    symbols: frozenset[str]
    by_library: dict[str, frozenset[str]] = field(default_factory=dict)

    @property
    def minor(self) -> Version:
        return Version(".".join(re.findall(r"\d+", self.version)[:2]))
