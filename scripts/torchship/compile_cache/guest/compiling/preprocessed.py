"""A preprocessed file, taken apart by the files that it was made from."""

from __future__ import annotations

import os
import re

from .any_python import LINE_MARKER, marked_path
from .plan import is_below, name_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .records import Plan

# Whose a file is. The project's own are all that are nobody else's, such as Eigen's.
OWN, BLANK, PYTHON, LIBRARY, STANDARD = "own", "blank", "python", "library", "standard"
_LIBRARY = re.compile(
    r"(^|/)(torch/include|include/(ATen|c10|torch)|(cuda[\d.-]*|nvidia|targets)/(.*/)?include)/"
)
_STANDARD = re.compile(
    r"/include/(c\+\+|([\w-]+-linux-gnu/)?(bits|sys|gnu|linux|asm[\w-]*))/"
    r"|/usr/include/[^/]+$|(^|/)lib/(gcc|clang|llvm[\w.-]*)/"
)


def owner(plan: Plan, path: str) -> str:
    if path.startswith("<"):
        return STANDARD
    path = os.path.abspath(path)
    if is_below(path, *plan["blanks"].values()):
        return BLANK
    if is_below(path, *plan["python_paths"]):
        return PYTHON
    if "/include/pybind11/" in path:
        return LIBRARY
    homes = [each for each in (plan["root"], plan["prefix"]) if is_below(path, each)]
    if max(homes, key=len, default="") == plan["root"]:
        return OWN
    name = name_of(plan, path)
    return LIBRARY if _LIBRARY.search(name) else STANDARD if _STANDARD.search(name) else OWN


class File:
    """`place` counts the lines of the project's own code that come before this file."""

    def __init__(self, path: str, owner: str, place: int) -> None:
        self.path, self.owner, self.place = path, owner, place
        self.pieces: list[bytes] = []

    @property
    def text(self) -> str:
        return b"".join(self.pieces).decode("latin-1")

    @property
    def squeezed(self) -> bytes:
        """Its text without the spacing, which depends on what was included before."""
        return b"".join(self.pieces).translate(None, b" \n")


class Preprocessed:
    """`own` are the lines of the project's own code, in their order."""

    def __init__(self, plan: Plan, source: str, text: bytes) -> None:
        self.files = {os.path.abspath(source): File(source, OWN, 0)}
        self.own: list[str] = []
        # A marker with no flag may come from `#line`, and name any file.
        stack = list(self.files.values())
        parts = iter(LINE_MARKER.split(b"\n" + text)[1:])
        for quoted, flag, piece in zip(parts, parts, parts):
            if flag == b" 1":
                path = marked_path(quoted)
                if (key := os.path.abspath(path)) not in self.files:
                    self.files[key] = File(path, owner(plan, path), len(self.own))
                stack.append(self.files[key])
            elif flag == b" 2" and len(stack) > 1:
                stack.pop()
            piece = piece.lstrip(b" 34")
            stack[-1].pieces.append(piece)
            if stack[-1].owner == OWN:
                self.own += filter(None, map(str.strip, piece.decode("latin-1").split("\n")))

    def of(self, *owners: str) -> list[File]:
        return [each for each in self.files.values() if each.owner in owners]

    def sources(self, *owners: str) -> list[bytes]:
        found = []
        for each in self.of(*owners):
            with open(each.path, "rb") as file:
                found.append(file.read())
        return found
