"""Running git on the user's checkout."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from torchship.core import process

# A hook that calls torchship sets these, and they would redirect every git command.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")


def environment(config: Mapping[str, str] | None = None) -> dict[str, str]:
    """Git's environment, with settings that must stay out of argv.

    In a container job the workspace has another owner, which git refuses unless told.
    """
    variables = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
    count = int(variables.get("GIT_CONFIG_COUNT") or 0)
    for key, value in {"safe.directory": "*", **(config or {})}.items():
        variables[f"GIT_CONFIG_KEY_{count}"] = key
        variables[f"GIT_CONFIG_VALUE_{count}"] = value
        count += 1
    quiet = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
    return {**variables, **quiet, "GIT_CONFIG_COUNT": str(count)}


def run(directory: Path, *arguments: str | Path) -> process.Finished:
    return process.capture(["git", *arguments], cwd=directory, env=environment())


def ask(directory: Path, *arguments: str | Path) -> str | None:
    """What git prints, or None without git, a repository or an answer."""
    if not shutil.which("git"):
        return None
    finished = run(directory, *arguments)
    return finished.stdout.rstrip("\n") if finished.ok else None


def checkout_root(directory: Path) -> Path | None:
    """The checkout that `directory` belongs to. A folder merely lying inside one has none."""
    if not ask(directory, "ls-files", "--", "."):
        return None
    root = ask(directory, "rev-parse", "--show-toplevel")
    return Path(root) if root else None
