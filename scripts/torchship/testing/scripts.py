"""The user's commands and variables, as a test run hands them over."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from torchship.core import process, variables

_PROJECT = r"(?<!\$)\{project\}"
_IN_QUOTES = {
    "": '"${TORCHSHIP_PROJECT}"',
    '"': "${TORCHSHIP_PROJECT}",
    "'": "'\"${TORCHSHIP_PROJECT}\"'",
}


def with_project(command: str, project: Path) -> str:
    """Fill in `{project}` so that the path stays one word, inside quotes or not."""
    if shlex.quote(str(project)) == str(project):
        return re.sub(_PROJECT, str(project), command)
    quote, pieces = "", []
    for piece in re.split(rf"""({_PROJECT}|['"]|\\[\\"']|(?<!\S)#[^\n]*$)""", command, flags=re.M):
        if piece == "{project}":
            pieces.append(_IN_QUOTES[quote])
            continue
        pieces.append(piece)
        # Inside single quotes, a backslash escapes nothing.
        mark = "'" if (quote, piece) == ("'", "\\'") else piece
        if mark in ("'", '"') and quote in ("", mark):
            quote = "" if quote else mark
    return "".join(pieces)


def argv(command: str, project: Path) -> list[str]:
    """`command` is a script in the project, which need not be executable, or shell text."""
    script = project / command.removeprefix("{project}/")
    if script.suffix in (".py", ".sh") and os.path.isfile(script):
        return ["python", str(script)] if script.suffix == ".py" else process.script(script)
    return process.shell(with_project(command, project))


def calls_pytest(command: str, project: Path) -> bool:
    """Whether the command names pytest, or a script of the project that does."""
    words = re.findall(r"[\w./-]+", command.replace("{project}/", ""))
    named = (project / word for word in words if word.endswith((".sh", ".py")))
    texts = (path.read_text(errors="replace") for path in named if os.path.isfile(path))
    return any(re.search(r"\bpytest\b", text) for text in (command, *texts))


def with_variables(base: Mapping[str, str], added: Mapping[str, str]) -> dict[str, str]:
    spelt = {name: re.sub(_PROJECT, "${TORCHSHIP_PROJECT}", text) for name, text in added.items()}
    return variables.expanded(base, spelt)
