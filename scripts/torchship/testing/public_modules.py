"""The top-level modules that a wheel's users import, as opposed to those that its own code does."""

from __future__ import annotations

import mmap
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from torchship.model.wheel import WheelInfo
from torchship.testing import wheels

# Read as text, since the wheel's Python may be newer than this one.
_STATEMENT = re.compile(
    r"(?:^|[:;])[ \t]*(?:from[ \t]+(\w+)[\w.]*[ \t]+import\b|import[ \t]+([\w., \t]+))", re.M
)
_QUOTED = re.compile(r"""["'](\w+)["']""")
_QUOTED_START = re.compile(r"""["'](\w{3,})(?:\{|%s|["']\s*\+)""")


def holds(library: Path, pattern: bytes) -> bool:
    if not library.stat().st_size:
        return False
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return bool(re.search(pattern, data))


def is_named_in(code: str, module: str) -> bool:
    """Whether the code imports it, or has its name or the start of a computed one in quotes."""
    if module[:3] not in code:
        return False
    clauses = (each for one, many in _STATEMENT.findall(code) for each in (one, *many.split(",")))
    return (
        any(re.split(r"[.\s]", each.strip())[0] == module for each in clauses)
        or module in _QUOTED.findall(code)
        or module.startswith(tuple(_QUOTED_START.findall(code)))
    )


def _top_libraries(installed: Sequence[WheelInfo], site: Path) -> dict[str, Path]:
    found = (pair for wheel in installed for pair in wheels.library_files(wheel, site).items())
    tops = ((each.partition(".")[0], file) for each, file in found if "/" not in each)
    return {name: file for name, file in tops if name.isidentifier()}


def extensions(installed: Sequence[WheelInfo], site: Path) -> dict[str, Path]:
    """The files of the top-level extension modules, by name."""
    found = _top_libraries(installed, site).items()
    return {name: file for name, file in found if holds(file, rb"Py(Init|ModExport)_")}


def _code(installed: Sequence[WheelInfo], site: Path) -> Iterator[str]:
    for wheel in installed:
        packages = wheel.packages
        for file in wheel.files:
            if file.endswith(".py") and file.partition("/")[0].removesuffix(".py") in packages:
                yield (site / wheel.located(file)).read_text(encoding="utf-8", errors="replace")


def find(installed: Sequence[WheelInfo], site: Path) -> list[str]:
    """The modules to import in a test.

    A private module is treated as one inside a package: if it is a binary, it is loaded.
    """
    compiled = extensions(installed, site)
    names = list(dict.fromkeys([*(n for wheel in installed for n in wheel.imports), *compiled]))
    # A library of operators is named as a module is, though nothing can import it.
    private = _top_libraries(installed, site).keys() - compiled.keys()
    private |= {name for name in names if name.startswith("_")}
    if undecided := compiled.keys() - private:
        for code in _code(installed, site):
            private |= {name for name in undecided - private if is_named_in(code, name)}
    projects = {wheel.name for wheel in installed}
    public = [name for name in names if name not in private or canonicalize_name(name) in projects]
    return public or names
