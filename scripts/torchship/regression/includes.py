"""The headers of torch that a project includes, and which of them differ between two wheels.

The `#include` lines are followed as text, and no `#if` is heeded. So this needs no build that
succeeds, and may list a header that no compile reads.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from torchship.regression import sources
from torchship.wheelfile.archive import Wheel

_INCLUDE = re.compile(
    rb'^(?:\xef\xbb\xbf)?[ \t"\']*#[ \t]*include[ \t]*[<"]([\w./+-]+)[>"]', re.MULTILINE
)
_OF_TORCH = ("torch/", "ATen/", "c10/", "caffe2/", "pybind11/")
_ROOT = "torch/include"
_SEARCHED = (_ROOT, f"{_ROOT}/torch/csrc/api/include")


def named_in(text: bytes) -> list[str]:
    return [name.decode() for name in _INCLUDE.findall(text)]


def of_project(project: Path) -> list[str]:
    paths = (path for path in sources.code_files(project) if path.suffix in sources.WITH_INCLUDES)
    names = {name for path in paths for name in named_in(path.read_bytes())}
    return sorted(name for name in names if name.startswith(_OF_TORCH))


def _members(torch: Wheel, names: Iterable[str], *beside: str) -> Iterator[str]:
    for name in names:
        places = (posixpath.normpath(f"{folder}/{name}") for folder in (*beside, *_SEARCHED))
        if member := next(filter(torch.members.__contains__, places), None):
            yield member


def _reached(torch: Wheel, names: Iterable[str]) -> list[str]:
    """The headers of torch that `names` lead to.

    Those that are fewer includes away from the project come first.
    """
    found = list(dict.fromkeys(_members(torch, names)))
    seen = set(found)
    for header in found:
        for member in _members(torch, named_in(torch.read(header)), posixpath.dirname(header)):
            if member not in seen:
                seen.add(member)
                found.append(member)
    return found


def changed(names: Iterable[str], old: Wheel, new: Wheel) -> Iterator[str]:
    """The headers in use that differ between the two wheels.

    `names` are what the project itself includes.
    """
    for member in _reached(old, names):
        name = member.removeprefix(f"{_ROOT}/")
        if member not in new.members:
            yield f"{name} (removed)"
        elif new.members[member].CRC != old.members[member].CRC:
            yield name
