"""Draws the README's picture from a real run: `scripts/dev python -m maintenance.picture`."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from html import escape

from maintenance import ROOT

COMMAND = ("scripts/run", "wheels", "examples/axpy")
PATH = ROOT / "docs/run.svg"
COLUMNS = 110
CHARACTER_WIDTH, LINE_HEIGHT, MARGIN = 8.43, 20, 20


def _colour(line: str) -> str:
    return "#7ee787" if line.startswith("$") else "#79c0ff" if line.startswith("==>") else "#e6edf3"


def drawn(lines: list[str]) -> str:
    width = round(max(map(len, lines)) * CHARACTER_WIDTH) + 2 * MARGIN
    height = len(lines) * LINE_HEIGHT + 2 * MARGIN
    rows = [
        f'<text x="{MARGIN}" y="{MARGIN + number * LINE_HEIGHT - 5}" fill="{_colour(line)}" '
        f'xml:space="preserve">{escape(line)}</text>'
        for number, line in enumerate(lines, 1)
        if line
    ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
            'font-family="Menlo, \'DejaVu Sans Mono\', monospace" font-size="14">',
            f'<rect width="{width}" height="{height}" rx="8" fill="#0d1117"/>',
            *rows,
            "</svg>\n",
        ]
    )


def on_a_terminal() -> str:
    chunks = []
    ours, theirs = os.openpty()
    variables = {**os.environ, "COLUMNS": str(COLUMNS), "LINES": "50"}
    with subprocess.Popen(COMMAND, cwd=ROOT, env=variables, stdout=theirs, stderr=theirs) as child:
        os.close(theirs)
        # Linux ends a terminal's output with an error.
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                chunks.append(chunk)
    text = b"".join(chunks).decode().replace("\r\n", "\n")
    if child.returncode:
        sys.exit(text)
    return re.sub(r"(?m)^.*\r\x1b\[K", "", text)


def main() -> None:
    text = on_a_terminal().replace(f"{ROOT}/", "")
    text = re.sub(r"(?ms)^=+ test session starts.*(?=^=+ \d+ passed)", "…\n", text)
    lines = [f"$ {shlex.join(COMMAND)}", *(line.rstrip() for line in text.splitlines())]
    rows = [line[n : n + COLUMNS] for line in lines for n in range(0, len(line) or 1, COLUMNS)]
    PATH.write_text(drawn(rows), encoding="utf-8")


if __name__ == "__main__":
    main()
