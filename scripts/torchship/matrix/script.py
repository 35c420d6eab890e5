"""Runs a library's own filter script on a matrix."""

from __future__ import annotations

import json
import os
import shutil
import sys
from pathlib import Path

from torchship.core import process, report
from torchship.core.errors import BadInputError, UserCommandError
from torchship.matrix import document
from torchship.matrix.document import Matrix
from torchship.platforms.command import UserCommand

# Linux refuses to start a program with a longer variable.
VARIABLE_LIMIT = 128 * 1024 - len("MAT=") - 1
TIMEOUT = 600


def run_script(script: str, matrix: Matrix) -> Matrix:
    text = json.dumps({"include": matrix.rows, **matrix.rest}, separators=(",", ":"))
    variables = {name: value for name, value in os.environ.items() if name != "MAT"}
    fix = "Correct the script."
    if len(text) <= VARIABLE_LIMIT:
        variables["MAT"] = text
    else:
        fix = "This matrix is too large for MAT, so the script must read stdin."
    argv = UserCommand("script", script, Path()).argv(
        variables, shutil.which("python3") or sys.executable
    )
    finished = process.capture(argv, env=variables, stdin=text.encode(), timeout=TIMEOUT)
    finished.check("The filter script", fix=fix)
    for line in finished.tail:
        report.info(line)
    try:
        return document.parse(finished.stdout, "the script")
    except BadInputError as error:
        raise UserCommandError(
            f"The filter script printed no matrix. {error.message}",
            details=finished.stdout[:2000].splitlines()[:10],
            fix="Print only the JSON on stdout, and everything else on stderr.",
        ) from error
