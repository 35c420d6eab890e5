"""Tries a compile with blank headers in place of Python's, so that all Pythons share its object.

The attempt goes through ccache like any compile. So does a refusal that holds for every Python,
with a placeholder for its object.
"""

from __future__ import annotations

import os
import re

from . import arguments
from .plan import is_below, read, write
from .preprocessed import BLANK, OWN, PYTHON, Preprocessed, owner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from .records import Call, Facts, Plan, PythonNames

# The first blank header of torch's C++ API. A file that needs those may still do without Python.
FRONTEND = "torch/nn.h"
# In C, a function that nothing declares is only a warning.
_SOURCES = (".cc", ".cpp", ".cxx", ".c++", ".C", ".cu")
# Any other failure, such as a full disk, says nothing of the next attempt.
_DIAGNOSTIC = re.compile(rb"(:\d+:\d+|\(\d+\)): .{0,20}error(?!: error writing)")
# Those for Python's own headers differ between Pythons, and code that names one stays tied.
_MACRO = re.compile(r"(?:^|[\0,= ])((?:-[DU]|--(?:un)?define-macro)[\0=]?(?!\0?Py_)[^\0]*)")
# The file in a call's folder that says that it read no blank header.
_UNTOUCHED = "untouched"


class RefusedError(Exception):
    """These blank headers will not do. With `lasts`, that is so for every Python."""

    def __init__(self, reason: str, *, lasts: bool, needs_python: bool = False) -> None:
        self.facts: Facts = {"refused": reason, "needs_python": needs_python}
        self.lasts = lasts


def attempts(plan: Plan, call: Call) -> list[list[str]]:
    """The folders of each attempt: blank headers for which this call would find a real one."""
    searched = list(arguments.include_folders(call["words"]))
    chosen = {}
    for header, folder in plan["blanks"].items() if call["source"].endswith(_SOURCES) else ():
        found = filter(os.path.isfile, (os.path.join(each, header) for each in searched))
        owners = {owner(plan, path) for path in found}
        if owners and OWN not in owners:
            chosen[header] = folder
    of_python = [folder for header, folder in chosen.items() if header != FRONTEND]
    return [list(chosen.values())] * (FRONTEND in chosen) + [of_python] * bool(of_python)


def as_it_is(plan: Plan, words: list[str]) -> list[str]:
    blanks = plan["blanks"].values()
    return [w for w in words if w[:2] != "-I" or not is_below(os.path.abspath(w[2:]), *blanks)]


def _pass_file(folder: str, number: int) -> str:
    return f"{folder}/blank{number}.txt"


def note(plan: Plan, call: Call, folder: str, passes: list[bytes]) -> bytes:
    """Keep what the preprocessor gave, if it read a blank header. Gives more for ccache's key.

    The verdict also rests on what the text does not show: branches that were not taken, macros of
    the command line, and the real headers, of which the blank ones hold a hash.
    """
    import hashlib

    likely = any(b"/blank/" in text for text in passes)
    parsed = [Preprocessed(plan, call["source"], text) for text in passes if likely]
    if not any(each.of(BLANK) for each in parsed):
        write(f"{folder}/{_UNTOUCHED}", True)
        return b""
    for number, text in enumerate(passes):
        with open(_pass_file(folder, number), "wb") as file:
            file.write(text)
    macros = map(os.fsencode, _MACRO.findall("\0".join(call["words"])))
    sources = b"\0".join([*macros, *(text for each in parsed for text in each.sources(OWN, BLANK))])
    return b"\n%s\n" % hashlib.sha256(sources).hexdigest().encode()


def is_untouched(folder: str) -> bool:
    return os.path.exists(f"{folder}/{_UNTOUCHED}")


def _python_names(plan: Plan) -> PythonNames:
    import subprocess

    from . import cpp_names

    if not os.path.exists(kept := f"{plan['scratch']}/python-names.json"):
        command = [*plan["tools"]["c++"], "-E", "-dD", "-xc++", f"-I{plan['python_headers']}", "-"]
        ran = subprocess.run(command, input=b"#include <Python.h>", capture_output=True)
        if ran.returncode:
            raise RefusedError("Python.h cannot be read on its own", lasts=False)
        texts = [each.text for each in Preprocessed(plan, "-", ran.stdout).of(PYTHON)]
        names: PythonNames = {
            "macros": re.findall(r"(?m)^#define (\w+)", "\n".join(texts)),
            "declared": [name for text in texts for name in cpp_names.declared(text, set())[0]],
        }
        write(partial := f"{kept}.{os.getpid()}", names)
        os.replace(partial, kept)
    found: PythonNames = read(kept)
    return found


def check_for_this_python(plan: Plan, facts: Facts) -> None:
    if "used" in facts:
        from . import same_meaning

        if reason := same_meaning.in_this_python(facts["used"], _python_names(plan)):
            raise RefusedError(reason, lasts=False, needs_python=True)


def prove(plan: Plan, call: Call, folder: str, real: Iterable[bytes]) -> Facts:
    """Show that the blank headers change nothing. `real` are the passes with Python's own."""
    from . import same_meaning

    blank: list[Preprocessed] = []
    while os.path.exists(path := _pass_file(folder, len(blank))):
        with open(path, "rb") as file:
            blank.append(Preprocessed(plan, call["source"], file.read()))
    if not blank:
        raise RefusedError("it cannot be cached", lasts=False, needs_python=True)
    facts: Facts = {"used": same_meaning.used_names(blank, call["words"])}
    reason = "it reads more of its headers" if any(each.of(PYTHON) for each in blank) else ""
    if reason := same_meaning.in_any_python(facts["used"]) or reason:
        raise RefusedError(reason, lasts=True, needs_python=True)
    check_for_this_python(plan, facts)
    for ours, text in zip(blank, real):
        if reason := same_meaning.in_text(ours, Preprocessed(plan, call["source"], text)):
            raise RefusedError(reason, lasts=True)
    return facts


def failure(output: bytes) -> RefusedError:
    lasts = bool(_DIAGNOSTIC.search(output))
    return RefusedError("it does not compile without them", lasts=lasts)


def leave_placeholder(call: Call) -> None:
    """What ccache expects of a compile. The wrapper removes it at once."""
    with open(call["output"], "w") as file:
        file.write("This file is to be compiled with Python's headers.\n")
    path, target = arguments.dependency_file(call)
    if path:
        with open(path, "w") as file:
            file.write(f"{target}:\n")
