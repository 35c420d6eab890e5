"""Moves each pinned action to the newest release of its major version.

`scripts/dev python -m maintenance.pins`. A new major version may change inputs, so it is only
reported.
"""

from __future__ import annotations

import functools
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from maintenance import ROOT

PIN = re.compile(
    r"uses: (?P<repository>[\w.-]+/[\w.-]+)(?P<path>[\w./-]*)@(?P<commit>[0-9a-f]{40})"
    r" # v(?P<version>\d+\.\d+\.\d+)"
)
_PLACES = (".github/workflows/*.yml", "actions/*/action.yml", "workflows/*.yml", "docs/**/*.md")


def pinned_files(root: Path = ROOT) -> Iterator[Path]:
    for pattern in ("README.md", *_PLACES):
        yield from sorted(root.glob(pattern))


@functools.cache
def releases(address: str) -> dict[tuple[int, ...], str]:
    """The commit of each release. An annotated tag's commit is listed after the tag itself."""
    listed = subprocess.check_output(["git", "ls-remote", "--tags", address], text=True)
    tags = re.finditer(r"^(\w+)\trefs/tags/v(\d+)\.(\d+)\.(\d+)(?:\^\{\})?$", listed, re.MULTILINE)
    return {tuple(map(int, tag.groups()[1:])): tag[1] for tag in tags}


def refresh(root: Path = ROOT, server: str = "https://github.com") -> list[str]:
    """Rewrite the pins, and return a line for each thing worth knowing."""
    notes = set()

    def newest(pin: re.Match[str]) -> str:
        repository = pin["repository"]
        known = releases(f"{server}/{repository}")
        current = tuple(map(int, pin["version"].split(".")))
        if known.get(current) != pin["commit"]:
            notes.add(f"{repository}: v{pin['version']} no longer names the pinned commit")
            return pin[0]
        if max(known)[0] > current[0]:
            notes.add(f"{repository}: v{max(known)[0]} is out")
        best = max(version for version in known if version[0] == current[0])
        text = ".".join(map(str, best))
        if best != current:
            notes.add(f"{repository}: v{pin['version']} -> v{text}")
        return f"uses: {repository}{pin['path']}@{known[best]} # v{text}"

    for path in pinned_files(root):
        path.write_text(PIN.sub(newest, path.read_text()))
    return sorted(notes)


if __name__ == "__main__":
    print("\n".join(refresh()) or "Every pin is current.")
