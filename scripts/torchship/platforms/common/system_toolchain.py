"""What the toolchains share that take the system's own compiler."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from torchship.compile_cache.model import CacheUse, Deferred
from torchship.model.cell import Compiler, Platform, Variant
from torchship.platforms.common import messages
from torchship.platforms.interfaces import Compilers, Message, Variables


class UnwatchedCalls:
    """The `Calls` of a build that calls its compilers directly, so no compile can be put off."""

    def cache_use(self) -> CacheUse:
        return CacheUse()

    def cpu_flags(self) -> tuple[str, ...]:
        return ()

    def survey_variables(self) -> Variables:
        return {}

    def deferred(self) -> list[Deferred]:
        return []


@dataclass(frozen=True)
class SystemToolchain:
    target: Platform
    compiler: Compiler

    @property
    def compiles(self) -> bool:
        return self.compiler.family != "none"

    def test_specs(self) -> list[str]:
        return []

    def programs(self, prefix: Path) -> dict[str, str]:
        return {}

    def compiler_for(self, variant: Variant) -> Compiler:
        return self.compiler.on(self.target)

    def gpu_libraries(self, variant: Variant, prefix: Path, site: Path) -> tuple[str, ...]:
        return ()

    def diagnostic(self, line: str) -> Message | None:
        return messages.parse(line)


def _nothing(variables: Variables) -> None:
    """These compilers need no warming up."""


def ready(
    variables: Variables, folders: Sequence[Path], calls: UnwatchedCalls | None = None
) -> Compilers:
    return Compilers(Compiler("system"), variables, folders, _nothing, calls or UnwatchedCalls())


def absent(variables: Variables, folders: Sequence[Path], advice: str = "") -> Compilers:
    return Compilers(Compiler("none"), variables, folders, _nothing, UnwatchedCalls(), advice)
