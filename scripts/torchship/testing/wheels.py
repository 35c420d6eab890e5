"""Finding the wheels to test, and what their test needs to know of them."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from pathlib import Path

from packaging import tags

from torchship import platforms
from torchship.core.errors import BadInputError, NoMatchError
from torchship.model.cell import Python
from torchship.model.wheel import WheelInfo
from torchship.wheelfile import archive

_TORCH_USE = re.compile(rb"(?:import|from) torch\b|libtorch|libc10|(?:torch_cpu|c10)\.dll")


def libraries(wheel: WheelInfo) -> list[str]:
    return list(filter(platforms.host().is_library, wheel.files))


def library_files(wheel: WheelInfo, site: Path) -> dict[str, Path]:
    """The installed file of each library. In a merged wheel, that is its build's copy."""
    return {each: site / wheel.located(each) for each in libraries(wheel)}


@functools.cache
def _machine_tags() -> frozenset[str]:
    return frozenset(("any", *tags.platform_tags()))


def fits(wheel: WheelInfo, python: Python) -> bool:
    """Whether it installs on this machine, whose system may be too old for it."""
    runs_here = not _machine_tags().isdisjoint(wheel.file_name.platforms)
    return runs_here and wheel.installs_on(python)


def uses_torch(wheel: WheelInfo) -> bool:
    """Whether the wheel needs torch.

    Many libraries leave torch out of their requirements, so their code is searched too.
    """
    if wheel.record or any(map(wheel.torch_requirements, wheel.pythons)):
        return True
    with archive.Wheel(wheel.path) as opened:
        code = (m for m in opened.members if m.endswith(".py") or platforms.host().is_library(m))
        return any(_TORCH_USE.search(chunk) for each in code for chunk in opened.chunks(each))


def clash(one: WheelInfo, other: WheelInfo) -> bool:
    """Whether the two cannot be installed side by side."""
    shared = set(one.files) & set(other.files)
    return one.name == other.name or any(f"{top}/__init__.py" in shared for top in one.packages)


def find(words: Sequence[str]) -> tuple[list[Path], list[Path]]:
    """The library's wheels, and torch's."""
    found = archive.find(words)
    if missing := next((path for path in found if not path.exists()), None):
        raise BadInputError(f"There is no {missing}.", fix="Name a wheel, a folder or a glob.")
    torches = [path for path in found if path.name.lower().startswith("torch-")]
    if len(torches) == len(found):
        raise NoMatchError("There is no wheel besides torch's.", fix="Name the library's.")
    return [path for path in found if path not in torches], torches
