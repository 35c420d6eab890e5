"""Gives the copy of a checkout a repository in which git sees what it sees in the checkout."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from torchship.core import git, process
from torchship.core.errors import BadInputError

_STATE = (
    *("index", "shallow", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "ORIG_HEAD"),
    *("info/exclude", "info/attributes", "info/sparse-checkout", "info/grafts"),
)
# Git reads extensions from no included file, and the others may be set for one path only.
_RESTATED = (
    r"^(extensions\.(objectformat|partialclone)"
    r"|core\.(autocrlf|eol|filemode|symlinks|ignorecase|abbrev|excludesfile|attributesfile))$"
)
# The copies have the same times and sizes, so git takes each for what it took the original.
_OWN = {
    "core.repositoryformatversion": "1",
    "core.bare": "false",
    "core.checkstat": "minimal",
    "core.trustctime": "false",
    "core.fsmonitor": "false",
    "core.untrackedcache": "false",
}


def ask(root: Path, *arguments: str, stdin: str = "") -> str:
    finished = process.capture(
        ["git", *arguments], cwd=root, env=git.environment(), stdin=os.fsencode(stdin)
    )
    return finished.check(f"Reading the repository {root}", error=BadInputError).stdout


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(os.fsencode(text))


def _setting(key: str, value: str) -> str:
    section, _, name = key.partition(".")
    quoted = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'[{section}]\n\t{name} = "{quoted}"\n'


def _config(root: Path, included: list[Path]) -> str:
    """The text of the copy's git config.

    The checkout's own files are included and not copied, since they may hold a token.
    """
    settings = [("include.path", str(path)) for path in included if path.is_file()]
    listed = git.ask(root, "config", "--null", "--get-regexp", _RESTATED) or ""
    for entry in filter(None, listed.split("\0")):
        key, has_value, value = entry.partition("\n")
        settings.append((key, value if has_value else "true"))
    return "".join(_setting(key, value) for key, value in (*settings, *_OWN.items()))


def _copy_refs(root: Path, repository: Path) -> None:
    packed = []
    for line in ask(root, "for-each-ref", "--format=%(objectname) %(refname) %(symref)").split(
        "\n"
    ):
        if line:
            commit, name, target = line.split(" ")
            if target:
                _write(repository / name, f"ref: {target}\n")
            else:
                packed.append(f"{commit} {name}\n")
    for folder in ("refs/heads", "refs/tags"):
        (repository / folder).mkdir(parents=True, exist_ok=True)
    _write(repository / "packed-refs", "".join(packed))
    branch = git.ask(root, "symbolic-ref", "--quiet", "HEAD")
    _write(repository / "HEAD", f"ref: {branch}\n" if branch else ask(root, "rev-parse", "HEAD"))
    # Some builds read the branch's file themselves.
    if branch and (head := git.ask(root, "rev-parse", "--verify", "HEAD")):
        _write(repository / branch, f"{head}\n")


def _look_again_at_changed_files(root: Path, copy: Path) -> None:
    """Have the copy's index notice the files that were edited.

    An edit that kept the size and the second shows only in times that a copy cannot have.
    """
    fields = ask(root, "diff-files", "--raw", "-z", "--ignore-submodules").split("\0")
    entries = []
    for change, name in zip(fields[::2], fields[1::2], strict=False):
        mode, _, blob, _, kind = change.removeprefix(":").split()
        entries.append((kind, name, f"{mode} {blob}\t{name}\0"))
    unmerged = {name for kind, name, _ in entries if kind == "U"}
    changed = [entry for kind, name, entry in entries if kind == "M" and name not in unmerged]
    if changed:
        ask(copy, "update-index", "-z", "--index-info", stdin="".join(changed))
        git.run(copy, "update-index", "-q", "--unmerged", "--refresh")


def mirror(root: Path, copy: Path) -> None:
    """Give `copy` a repository like the checkout's.

    `copy` already has the files. It borrows the checkout's objects, and writes nothing there.
    """
    names = ("objects", "config", "config.worktree", *_STATE)
    asked = ask(root, "rev-parse", *(word for name in names for word in ("--git-path", name)))
    paths = dict(zip(names, (root / line for line in asked.splitlines()), strict=True))
    repository = copy / ".git"
    _write(repository / "objects/info/alternates", f"{paths['objects']}\n")
    _write(repository / "config", _config(root, [paths["config"], paths["config.worktree"]]))
    _copy_refs(root, repository)
    (repository / "info").mkdir()
    shared = {path.name: path for path in paths["index"].parent.glob("sharedindex.*")}
    for name, path in ({name: paths[name] for name in _STATE} | shared).items():
        if path.is_file():
            shutil.copy2(path, repository / name)
    _look_again_at_changed_files(root, copy)
