"""Makes the tree that a release tag holds.

`scripts/dev python -m maintenance.release_tree FOLDER [--own-actions OWNER/NAME@REF]` writes it.
`scripts/dev python -m maintenance.release_tree --tag` commits it and tags the commit.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from maintenance import ROOT
from torchship import __version__

# Every job of every caller downloads the tree, and none of them reads these.
LEFT_OUT = ("tests", "benchmarks", ".ci")
_OWN_ACTION = re.compile(r"^(\s*(?:- )?uses: )\$/(\S*)", re.MULTILINE)


class ReleaseError(Exception):
    pass


def _git(root: Path, *arguments: str, **variables: str) -> str:
    finished = subprocess.run(
        ["git", *arguments], cwd=root, env={**os.environ, **variables}, capture_output=True
    )
    if finished.returncode:
        raise ReleaseError(f"git {arguments[0]} failed: {finished.stderr.decode().strip()}")
    return finished.stdout.decode().rstrip("\n")


def source_files(root: Path) -> list[Path]:
    listed = _git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    paths = sorted({Path(name) for name in listed.split("\0") if name})
    if links := [str(path) for path in paths if (root / path).is_symlink()]:
        raise ReleaseError(f"A symbolic link can fail every job's set-up: {', '.join(links)}")
    return [path for path in paths if path.parts[0] not in LEFT_OUT and (root / path).is_file()]


def rewrite_own_actions(text: str, target: str) -> str:
    """Spell each `uses: $/path` out. `target` is 'owner/name@ref', or '.' for the workspace."""
    repository, at, ref = target.partition("@")

    def spell(found: re.Match[str]) -> str:
        if target == ".":
            return f"{found[1]}./{found[2]}"
        return f"{found[1]}{repository}/{found[2]}".rstrip("/") + at + ref

    return _OWN_ACTION.sub(spell, text)


def write(destination: Path, *, own_actions: str = "", root: Path = ROOT) -> Path:
    """Copy the project, with each action also at the root, where `owner/name/ACTION@v1` looks."""
    if destination.exists() and any(destination.iterdir()):
        raise ReleaseError(f"{destination} is not empty. Name a new folder.")
    if own_actions and not re.fullmatch(r"\.|[\w.-]+/[\w.-]+@\S+", own_actions):
        raise ReleaseError(f"{own_actions!r} is not OWNER/NAME@REF.")
    for path in source_files(root):
        copy = destination / path
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / path, copy)
        if own_actions and path.suffix == ".yml":
            copy.write_text(rewrite_own_actions(copy.read_text(), own_actions))
    for action in sorted(destination.glob("actions/*/action.yml")):
        alias = destination / action.parent.name
        if alias.exists():
            raise ReleaseError(f"The action {alias.name} has the name of a top-level folder.")
        alias.mkdir()
        text = action.read_text().replace("$GITHUB_ACTION_PATH/../../", "$GITHUB_ACTION_PATH/../")
        (alias / "action.yml").write_text(text)
    return destination


def _numbers(tag: str) -> tuple[int, ...]:
    found = re.fullmatch(r"v(\d+)\.(\d+)\.(\d+)", tag)
    return tuple(map(int, found.groups())) if found else ()


def tag(version: str, *, own_actions: str = "", root: Path = ROOT) -> list[str]:
    """Commit the tree on top of HEAD, on no branch, and tag it. Returns the refspecs to push."""
    exact = f"v{version}"
    if not _numbers(exact):
        raise ReleaseError(f"The version {version} is not of the form 1.2.3.")
    if _git(root, "status", "--porcelain"):
        raise ReleaseError("The checkout has changes. Commit or remove them.")
    major = exact.partition(".")[0]
    released = _git(root, "tag", "--list", f"{major}.*").split()
    if exact in released:
        raise ReleaseError(f"{exact} exists. Raise __version__ in scripts/torchship/__init__.py.")
    with tempfile.TemporaryDirectory() as scratch:
        tree = write(Path(scratch, "tree"), own_actions=own_actions, root=root)
        private = {
            "GIT_DIR": _git(root, "rev-parse", "--absolute-git-dir"),
            "GIT_INDEX_FILE": f"{scratch}/index",
            "GIT_WORK_TREE": str(tree),
        }
        _git(tree, "add", "--all", "--force", **private)
        contents = _git(tree, "write-tree", **private)
    commit = _git(root, "commit-tree", contents, "-p", "HEAD", "-m", f"Release {exact}")
    # update-ref makes lightweight tags, whatever git's settings say.
    _git(root, "update-ref", f"refs/tags/{exact}", commit)
    if any(_numbers(other) > _numbers(exact) for other in released):
        return [f"refs/tags/{exact}"]
    _git(root, "update-ref", f"refs/tags/{major}", commit)
    return [f"refs/tags/{exact}", f"+refs/tags/{major}"]


def main() -> None:
    parser = argparse.ArgumentParser(description="Make the tree that a release tag holds.")
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("folder", nargs="?", type=Path, help="write the tree here")
    what.add_argument("--tag", action="store_true", help="tag it, and print the refspecs to push")
    parser.add_argument(
        "--own-actions", default="", metavar="OWNER/NAME@REF", help="write this in place of `$/`"
    )
    arguments = parser.parse_args()
    try:
        if arguments.tag:
            print("\n".join(tag(__version__, own_actions=arguments.own_actions)))
        else:
            write(arguments.folder, own_actions=arguments.own_actions)
    except ReleaseError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
