"""Running git on the user's checkout."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from torchship.core import process
from torchship.core.errors import BadInputError

# A hook that calls torchship sets these, and they would redirect every git command.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")


def _inherited_settings() -> int:
    text = os.environ.get("GIT_CONFIG_COUNT", "").strip() or "0"
    if re.fullmatch(r"[0-9]{1,9}", text) and all(
        f"GIT_CONFIG_{part}_{number}" in os.environ
        for number in range(int(text))
        for part in ("KEY", "VALUE")
    ):
        return int(text)
    raise BadInputError(
        f"GIT_CONFIG_COUNT is {text!r}, which is not the number of git's settings.",
        fix="Unset it, or set it to the number of GIT_CONFIG_KEY_n and GIT_CONFIG_VALUE_n pairs.",
    )


def environment(config: Mapping[str, str] | None = None) -> dict[str, str]:
    """Git's environment, with settings that must stay out of argv.

    In a container job the workspace has another owner, which git refuses unless told.
    """
    variables = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
    count = _inherited_settings()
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
    # Before 2.38, git takes safe.directory only from a file.
    if not finished.ok and re.search(
        r"dubious ownership|unsafe repository", "\n".join(finished.tail)
    ):
        raise BadInputError(
            f"git refuses the checkout at {directory.absolute()}, because another user owns it.",
            details=finished.tail[:1],
            fix="If you trust it, run `git config --global --add safe.directory` with its path. "
            "In a container job, start with the action prepare-host.",
        )
    return finished.stdout.rstrip("\n") if finished.ok else None


def checkout_root(directory: Path) -> Path | None:
    """The checkout that `directory` belongs to. A folder merely lying inside one has none."""
    if not ask(directory, "ls-files", "--", "."):
        return None
    root = ask(directory, "rev-parse", "--show-toplevel")
    return Path(root) if root else None
