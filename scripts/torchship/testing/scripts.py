"""The user's commands, variables and secret, as a test run hands them over."""

from __future__ import annotations

import os
import re
import shlex
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from torchship.core import github, process
from torchship.core.errors import BadInputError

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
        command = shlex.join(["python" if script.suffix == ".py" else "bash", str(script)])
        return process.shell(command)
    return process.shell(with_project(command, project))


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise BadInputError(
            f"{name!r} cannot be the name of a variable.",
            fix="Use letters, digits and underscores.",
        )


def with_variables(base: Mapping[str, str], added: Mapping[str, str]) -> dict[str, str]:
    variables = dict(base)
    for name, value in added.items():
        check_name(name)
        value = re.sub(_PROJECT, "${TORCHSHIP_PROJECT}", value)
        variables[name] = re.sub(r"\$\{(\w+)\}", lambda found: variables.get(found[1], ""), value)
    return variables


@contextmanager
def secret_file(secret: str, variable: str) -> Iterator[dict[str, str]]:
    """Yield the variable that names the file. It lies outside every cache and artifact."""
    if not secret:
        yield {}
        return
    with tempfile.TemporaryDirectory(prefix="torchship-", dir=github.runner_temp()) as folder:
        path = Path(folder, "secret")
        path.touch(0o600)
        path.write_text(secret + "\n" * ("\n" in secret), encoding="utf-8")
        yield {variable or "TORCHSHIP_SECRET_FILE": str(path)}
