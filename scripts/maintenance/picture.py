"""Draws the README's picture from a real run: `scripts/dev python -m maintenance.picture`."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from html import escape

from maintenance import ROOT

COMMAND = ("scripts/run", "wheels", "examples/axpy")
PATH = ROOT / "docs/run.svg"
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


def main() -> None:
    ran = subprocess.run(
        COMMAND, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if ran.returncode:
        sys.exit(ran.stdout)
    text = ran.stdout.replace(f"{ROOT}/", "").replace(os.path.expanduser("~/"), "~/")
    # A terminal writes each line of progress over the last, and keeps none.
    kept = [line.rstrip() for line in text.splitlines() if not line.startswith("    ")]
    PATH.write_text(drawn([f"$ {shlex.join(COMMAND)}", *kept]), encoding="utf-8")


if __name__ == "__main__":
    main()
