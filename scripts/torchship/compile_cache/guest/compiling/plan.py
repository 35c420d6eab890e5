"""Reads and writes the records of a build's calls, and names files alike in every build."""

from __future__ import annotations

import json
import os
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .records import Plan

CALL_VARIABLE = "TORCHSHIP_COMPILING"
# A compile's own figures follow this on a line of stderr, so ccache keeps them with the object.
FACTS = b"torchship-facts: "
# Parts of a path that differ from one Python to the next, or from one run to the next.
_PASSING = re.compile(
    r"(?<=cpython-)3\d+t?|(?<=\bcp)3\d+t?|(?<=python)3\.\d+t?|(?<=64-)3\.\d+t?"
    r"|(?<=\.mesonpy-)\w{8}|(?<=/tmp/tmp)\w{8}"
)


def read(path: str) -> Any:
    with open(path) as file:
        return json.load(file)


def write(path: str, value: object) -> None:
    with open(path, "w") as file:
        json.dump(value, file)


def is_below(path: str, *folders: str) -> bool:
    return any(path == folder or path.startswith(folder + os.sep) for folder in folders)


def lasting(text: str) -> str:
    """The text without the parts of paths that name a Python or a temporary folder."""
    return _PASSING.sub("X", text)


def name_of(plan: Plan, path: str) -> str:
    """A name for the file that is the same in every build of the project."""
    path = os.path.abspath(path)
    for base in sorted((plan["root"], plan["folder"], plan["prefix"]), key=len, reverse=True):
        if is_below(path, base):
            return lasting(path[len(base) :]).lstrip(os.sep)
    return path


def exit_code(status: int) -> int:
    """A process's exit code.

    As a shell gives it, so that a compiler that was killed can be told from one that failed.
    """
    return 128 - status if status < 0 else status


def cpu_seconds() -> float:
    """The CPU time of this process and of those that it has waited for."""
    return round(sum(os.times()[:4]), 2)
