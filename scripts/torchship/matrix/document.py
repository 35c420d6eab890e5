"""Reading and writing a GitHub matrix, `{"include": [row, ...]}`."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torchship.core import documents, files, github, report
from torchship.core.errors import BadInputError
from torchship.core.options import Outputs
from torchship.core.redaction import holds_secret
from torchship.model.row import test_jobs

ROW_LIMIT = 256
SIZE_LIMIT = 256 * 1024 * 1024
# The rest is for a job's other outputs.
_ROOM = github.OUTPUT_LIMIT - 2048

_MASKED = (
    "GitHub drops a job's output if it holds the text of a secret, and a secret in JSON makes "
    "every brace one. Keep secrets out of the job that makes the matrix, and check that this job "
    "`needs` it."
)
_FORM = 'Give {"include": [{...}, ...]}, or the list alone.'


@dataclass(frozen=True)
class Matrix:
    """A GitHub matrix. `rest` holds the keys beside `include`."""

    rows: list[dict[str, Any]]
    rest: Mapping[str, Any] = field(default_factory=dict)


def _number(text: str) -> float | str:
    """The number, or its text if its digits would change, as those of 3.10 would."""
    return float(text) if repr(float(text)) == text else text


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


def parse(text: str, source: Path | str) -> Matrix:
    text = text.lstrip("\ufeff").strip()
    if not text:
        raise BadInputError(f"The matrix from {source} is empty.", fix=_MASKED)
    if text.startswith("***"):
        raise BadInputError(f"The matrix from {source} is masked.", fix=_MASKED)
    document = documents.parse_json(text, source, parse_float=_number, parse_constant=_no_constant)
    rest = dict(document) if isinstance(document, dict) else {"include": document}
    rows = rest.pop("include", None)
    if not isinstance(rows, list):
        raise BadInputError("This matrix has no list of rows.", fix=_FORM, file=source)
    # The plans of several packages are published as one.
    if rows and all(isinstance(e, dict) and isinstance(e.get("include"), list) for e in rows):
        rows = [row for each in rows for row in each["include"]]
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise BadInputError(f"Row {number} is not a JSON object.", fix=_FORM, file=source)
    if axes := [key for key, value in rest.items() if isinstance(value, list)]:
        raise BadInputError(
            f"GitHub would make more rows from {axes[0]!r}, and no rule would see them.",
            fix="List every row under include.",
            file=source,
        )
    return Matrix(rows, rest)


def read(given: str) -> Matrix:
    """Read a matrix. `given` is JSON text, a file, or '-' or nothing for stdin."""
    if given.lstrip("\ufeff").startswith(("{", "[", "***")) and not os.path.isfile(given):
        return parse(given, "the matrix option")
    if given not in ("", "-"):
        return parse(files.read_text(Path(given), limit=SIZE_LIMIT), Path(given))
    if not sys.stdin or (not given and sys.stdin.isatty()):
        raise BadInputError("No matrix was given.", fix="Pass --matrix, set MAT, or pipe it in.")
    data = sys.stdin.buffer.read(SIZE_LIMIT + 1)
    if len(data) > SIZE_LIMIT:
        raise BadInputError(
            f"The matrix is larger than the limit of {SIZE_LIMIT // 2**20} MiB.",
            fix="Check what is piped in.",
        )
    return parse(files.decode(data, "stdin"), "stdin" if given else "--matrix, MAT and stdin")


def outputs(matrix: Matrix, fix: str) -> Outputs:
    """The outputs for the rows and their tests. `fix` says how to get fewer."""
    tests = [test for row in matrix.rows for test in test_jobs(row)]
    _check_size(matrix.rows, "rows", fix)
    _check_size(tests, "test rows", fix)
    _check_output_size([matrix.rows, tests], fix)
    return {
        "matrix": {"include": matrix.rows, **matrix.rest},
        "count": len(matrix.rows),
        "test-matrix": {"include": tests},
        "test-count": len(tests),
    }


def compile_outputs(
    others: Outputs, asked: list[dict[str, Any]], paying: list[dict[str, Any]]
) -> Outputs:
    """The outputs for the jobs that compile ahead. One that nobody asked for must fit beside."""
    fix = "Lower compile-shards, or set it for fewer cells in overrides."
    _check_size(asked, "compile jobs", fix)
    _check_output_size([others, asked], fix)
    jobs = [*asked, *paying]
    if len(jobs) > ROW_LIMIT or _output_size([others, jobs]) > _ROOM:
        jobs = asked
    return {"compile-matrix": {"include": jobs}, "compile-count": len(jobs)}


def escaped(given: Outputs, secret: str) -> Outputs:
    """The outputs, with each matrix that GitHub would drop turned into a string of its JSON.

    GitHub masks every line of a secret, and a key file has lines such as `{`. The first character
    of each is written as an escape. A matrix that gives the secret away is left to be refused.
    """
    lines = [line for each in secret.splitlines() if (line := each.strip())]
    found = dict(given)
    for name in (name for name in given if name.endswith("matrix")):
        text = _text(given[name])
        marks = {ord(line[0]): f"\\u{ord(line[0]):04x}" for line in lines if line in text}
        if marks and not holds_secret(text):
            found[name] = '"' + text.translate({ord('"'): '\\"', ord("\\"): "\\\\"} | marks) + '"'
    if found != given:
        _check_output_size("".join(map(_text, found.values())), "List fewer values.")
    return found


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def _output_size(rows: object) -> int:
    return len(_text(rows).encode("utf-16"))


def _check_size(rows: Sequence[object], what: str, fix: str) -> None:
    if len(rows) > ROW_LIMIT:
        raise BadInputError(
            f"There are {len(rows):,} {what}, and GitHub runs at most {ROW_LIMIT}.", fix=fix
        )


def _check_output_size(rows: object, fix: str) -> None:
    if github.active() and (size := _output_size(rows)) > _ROOM:
        raise BadInputError(
            f"The rows and their tests take {report.size(size)} as outputs, and GitHub hands on "
            f"at most {report.size(github.OUTPUT_LIMIT)} from one job.",
            fix=f"{fix} Or split them over two calls of the workflow.",
        )
