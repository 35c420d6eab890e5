"""Finds why a file might mean something else with blank headers than with Python's own.

Each function gives the reason, or ''. Only `in_this_python` depends on the Python, so the
others are asked once for all.
"""

from __future__ import annotations

import re

from . import cpp_names
from .preprocessed import LIBRARY, OWN, STANDARD, Preprocessed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from .records import PythonNames, UsedNames

_THEIRS = re.compile(r"_?Py(?!Torch)[A-Z_]\w*|_?PY_\w+|PYBIND11\w*|pybind11")
# A project defines these for Python's headers to read.
_SETTINGS = {"PY_SSIZE_T_CLEAN", "Py_LIMITED_API"}
_MACRO_VALUE = re.compile(r"(?:-D|--define-macro)[\0=]?\w[^=\0]*=([^\0]*)")
_TYPE = re.compile(r"\b(?:class|struct) (?:__attribute__\(\(.*?\)\) )?(\w+)\s*(?:final\s*)?[:{]")
_LIKE_A_MACRO = re.compile(r"[A-Z]{2}|Py")


def _naming(names: Iterable[str]) -> str:
    first = min(names, default="")
    return first and f"it names {first}"


def used_names(blank: list[Preprocessed], words: list[str]) -> UsedNames:
    """All that the project's code names, in each pass of the preprocessor and by its flags."""
    text = "\n".join(dict.fromkeys(line for each in blank for line in each.own))
    directives = set(re.findall(r"\w+", " ".join(_MACRO_VALUE.findall("\0".join(words)))))
    for source in {source for each in blank for source in each.sources(OWN)}:
        directives |= cpp_names.in_directives(source.decode("utf-8-sig", "replace"))
    code = cpp_names.without_literals(text)
    # `py` is their short name for pybind11, and also a common variable.
    alias = {"pybind11"} if re.search(r"\bpy\s*::|\bnamespace\s+py\b", code) else set()
    capitals = filter(_LIKE_A_MACRO.search, set(cpp_names.WORD.findall(text)))
    return {
        "code": sorted({*cpp_names.WORD.findall(code), *alias}),
        "directives": sorted(directives - _SETTINGS),
        "capitals": sorted(capitals),
    }


def in_any_python(used: UsedNames) -> str:
    return _naming(filter(_THEIRS.fullmatch, (*used["code"], *used["directives"])))


def in_this_python(used: UsedNames, python: PythonNames) -> str:
    """A macro may also have been made a string, or a part of a longer name."""
    capitals, pieces = " ".join(used["capitals"]), set(used["directives"])
    starts = {each[0] for each in pieces}
    reached = [
        name
        for name in python["macros"]
        if name in capitals or (name[0] in starts and cpp_names.can_be_pasted(name, pieces))
    ]
    return _naming({*reached, *{*python["macros"], *python["declared"]} & {*used["code"]}})


def _words(lines: list[str]) -> set[str]:
    return cpp_names.in_code("\n".join(lines))


def _in_declarations(blank: Preprocessed, real: Preprocessed) -> str:
    """A header that only one side has read may hold a better overload or a specialisation."""
    end, words = len(blank.own), _words(blank.own)
    spans: dict[tuple[int, int], set[str]] = {}
    operators, theirs = [], {"pybind11", "py"}
    for path, file in {**blank.files, **real.files}.items():
        places = [side.files[path].place if path in side.files else end for side in (blank, real)]
        if file.owner in (LIBRARY, STANDARD) and places[0] != places[1]:
            names, parameters = cpp_names.declared(file.text, words)
            spans.setdefault((min(places), max(places)), set()).update(names)
            operators += parameters if file.owner == LIBRARY else []
            theirs.update(_TYPE.findall(file.text))
    # Code calls an operator without naming it, unless it is for one of their own types.
    if any(each.isdisjoint(theirs) for each in operators):
        return "their headers have an operator that it may call"
    for (first, last), names in spans.items():
        if reason := _naming(names & _words(blank.own[first:last])):
            return reason
    return ""


def in_text(blank: Preprocessed, real: Preprocessed) -> str:
    both = (each for each in blank.files if each in real.files)
    others = (each for each in both if blank.files[each].owner == LIBRARY)
    # Another Python might find something in a header that is empty for this one.
    files = [[each.path for each in side.of(OWN)] for side in (blank, real)]
    if (blank.own, files[0]) != (real.own, files[1]) or any(
        blank.files[each].squeezed != real.files[each].squeezed for each in others
    ):
        return "it is preprocessed to another text without them"
    return _in_declarations(blank, real)
