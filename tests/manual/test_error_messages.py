"""Every message in a table of errors is still in the source, with that exit code."""

import ast
import functools
import re

import pytest

from support import ROOT, manual
from torchship.core import errors

_TABLE = r"^\| Message \| Exit .*\n.*\n((?:\|.*\n)+)"
_VARYING = "\0"


def _template(node):
    if isinstance(node, ast.JoinedStr):
        return "".join(
            getattr(p, "value", "") if type(p) is ast.Constant else _VARYING for p in node.values
        )
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


@functools.cache
def messages():
    """Each text in the source, with an exit code where it is handed straight to an error."""
    found = []
    for path in [ROOT / "scripts/bootstrap.py", *ROOT.glob("scripts/torchship/**/*.py")]:
        pending = [ast.parse(path.read_text())]
        for node in pending:
            kind = getattr(errors, getattr(getattr(node, "func", None), "id", ""), None)
            if text := _template(node):
                found.append((text, None))
            elif hasattr(kind, "exit_code") and node.args and (text := _template(node.args[0])):
                found.append((text, kind.exit_code))
                pending += node.keywords
            elif not (isinstance(node, ast.Expr) and _template(node.value)):
                pending += ast.iter_child_nodes(node)
    for path in [*ROOT.glob("scripts/*.sh"), *ROOT.glob(".github/workflows/*.yml")]:
        found += [(line, None) for line in path.read_text().splitlines()]
    return found


def _exit_codes(quoted, before="", after=""):
    parts = [part.strip() for part in re.split(r"…|\.\.\.", quoted)]
    pattern = re.compile(before + ".*".join(map(re.escape, parts)) + after, re.DOTALL)
    longest = max(parts, key=len)
    return {code for known, code in messages() if longest in known and pattern.search(known)}


def _is_put_together(quoted):
    """From the end of one text and the start of another, as in 'Pushing to' and '… failed'."""
    edge = f" *(^|$|{_VARYING}) *"
    return any(
        _exit_codes(quoted[: space.start()], after=edge)
        and _exit_codes(quoted[space.end() :], before=edge)
        for space in re.finditer(" ", quoted)
    )


def faults(table):
    for row in table.splitlines():
        quoted, code = (cell.strip() for cell in row.split("|")[1:3])
        if not (texts := re.findall(r"`([^`]+)`", quoted)):
            yield f"Put the message in backticks: {quoted}"
        for text in texts:
            if not (codes := _exit_codes(text)):
                if not _is_put_together(text):
                    yield f"The source has no such message: {text}"
            elif None not in codes and not {str(each) for each in codes} & set(code):
                yield f"{text} exits with {codes}, not {code}"


def test_every_quoted_message_is_in_the_source():
    assert manual.faults(manual.in_prose(_TABLE), faults) == []


def test_the_table_of_exit_codes_has_that_of_every_error():
    listed = re.findall(r"^\| (\d+) \|", (ROOT / "docs/errors.md").read_text(), re.MULTILINE)
    assert {kind.exit_code for kind in errors.TorchshipError.__subclasses__()} <= {
        *map(int, listed)
    }


@pytest.mark.parametrize(
    "row", ["| `No cell is left to compile` | 3 | |", "| `No cell is left to build` | 2 | |"]
)
def test_another_wording_and_another_exit_code_are_noticed(row):
    assert list(faults(row))
