"""The types of the compiler cache: where objects are kept, and what a build asked of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True, kw_only=True)
class ObjectStore:
    """Where compiler output is kept. Builds that run together share the locks in `lock_dir`.

    `remotes` are looked in after `local`, and written in ccache's words. With `exports_hits`,
    they also get what `local` already had.
    """

    local: Path
    lock_dir: Path
    remotes: Sequence[str] = field(default=(), repr=False)
    exports_hits: bool = False


@dataclass(frozen=True, kw_only=True)
class Compiled:
    """One of the project's files. `object` names its compile alike in every build.

    `seconds` is the CPU time of the compile that made the object, now or earlier.
    `python_header` is the include that leads to Python's headers, and `tied_because` why it
    cannot do without. `obstacle` is what kept it out of the cache. `digest` is the object's hash,
    where it is known.
    """

    name: str
    object: str
    was_cached: bool
    seconds: float = 0.0
    python_header: str = ""
    tied_because: str = ""
    obstacle: str = ""
    digest: str = ""


@dataclass(frozen=True)
class CacheUse:
    """How the cache served one build.

    `seconds` is the CPU time of all its compiler calls, those that hit too.
    """

    hits: int = 0
    misses: int = 0
    files: Sequence[Compiled] = ()
    remote_failed: bool = False
    seconds: float = 0.0

    def __str__(self) -> str:
        total = self.hits + self.misses
        return f"{self.hits} of {total}" if total else "-"


@dataclass(frozen=True, kw_only=True)
class Deferred:
    """A compile that a survey only noted. Its `parts` are architectures that can be made apart.

    `command` gives the arguments and variables that make some parts, or with none the whole.
    """

    object: str
    source: Path
    cwd: Path
    parts: tuple[str, ...]
    command: Callable[[Sequence[str]], tuple[Sequence[str], Mapping[str, str]]]


class Calls(Protocol):
    """What a build asked of its compilers.

    With `survey_variables`, a build gets empty objects, and `deferred` then lists its compiles.
    """

    def cache_use(self) -> CacheUse: ...
    def cpu_flags(self) -> tuple[str, ...]: ...
    def survey_variables(self) -> Mapping[str, str]: ...
    def deferred(self) -> list[Deferred]: ...
