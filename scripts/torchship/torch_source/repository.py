"""Torch's git repository: asking it for refs, and checking out one commit."""

from __future__ import annotations

import os
import re
from pathlib import Path

from torchship.core import files, git, git_remote, github, process, report
from torchship.core.errors import BadInputError, NoMatchError, RemoteError

_ATTEMPTS = 3
_UPSTREAM = "pytorch/pytorch"
_NO_SUCH_COMMIT = re.compile(r"not our ref|unadvertised object|couldn't find remote ref")


class Repository:
    """A git repository of torch. `name` is owner/name, any git URL, or a folder."""

    def __init__(self, name: str, token: str = "") -> None:
        if name.lower().removesuffix(".git") == _UPSTREAM:
            # Torch itself is on GitHub, on whichever server the workflow runs.
            name = f"{github.Event.server_url}/{name}"
        # A library's workspace may well have a folder owner/name, which is not meant.
        elif os.path.isdir(name) and not git_remote.NAME.fullmatch(name):
            name = os.path.abspath(name)
        remote = git_remote.Remote.parse(name)
        self._remote = remote if remote.has_login else remote.with_token(token)
        self.url = remote.url

    def refs(self, *patterns: str) -> dict[str, str]:
        """The commit of each matching ref. An annotated tag gives the commit it points to."""
        with files.scratch("refs") as folder:
            listing = self._ask(folder, "ls-remote", "--", self.url, *patterns).stdout
        pairs = [line.split("\t", 1) for line in listing.splitlines()]
        return {name.removesuffix("^{}"): commit for commit, name in pairs}

    def confirm(self, commit: str) -> str:
        """The commit that this object names, at the cost of fetching that commit alone."""
        with files.scratch("commit") as folder:
            self._fetch(folder, commit, "--filter=tree:0")
            found = git.ask(folder, "rev-parse", "--verify", "--quiet", f"{commit}^{{commit}}")
        if not found:
            raise self._no_commit(commit)
        return found

    def subject(self, commit: str) -> str:
        """The first line of its message, at the cost of fetching that commit alone."""
        with files.scratch("commit") as folder:
            self._fetch(folder, commit, "--filter=tree:0")
            return git.ask(folder, "log", "-1", "--no-show-signature", "--format=%s", commit) or ""

    def check_out(self, commit: str, folder: Path) -> None:
        """Make the new `folder` hold that commit and its submodules, with no history."""
        folder.mkdir(parents=True)
        self._fetch(folder, commit)
        self._git(folder, "checkout", "--quiet", "--detach", commit)
        update = ["update", "--init", "--recursive", "--force", "--depth=1", "--jobs=8"]
        self._ask(folder, "submodule", *update)

    def _fetch(self, folder: Path, commit: str, *options: str) -> None:
        self._git(folder, "init", "--quiet")
        self._git(folder, "config", "remote.origin.url", self.url)
        fetch = ["fetch", "--depth=1", "--no-tags", *options, "origin", commit]
        self._ask(folder, *fetch, wanted=commit)

    def _no_commit(self, commit: str) -> NoMatchError:
        return NoMatchError(
            f"{self.url} has no commit {commit}.",
            fix="Check the commit. One that was pushed over, or is only in a fork, may be gone.",
        )

    def _capture(self, folder: Path, arguments: tuple[str, ...]) -> process.Finished:
        # Git otherwise refuses the submodules of a folder, which are folders too.
        config = {} if self._remote.host else {"protocol.file.allow": "always"}
        return process.capture(
            ["git", *arguments], cwd=folder, env=self._remote.environment(config)
        )

    def _git(self, folder: Path, *arguments: str) -> None:
        self._capture(folder, arguments).check(f"git {arguments[0]}", error=BadInputError)

    def _ask(self, folder: Path, *arguments: str, wanted: str = "") -> process.Finished:
        def attempt() -> process.Finished:
            finished = self._capture(folder, arguments)
            if wanted and not finished.ok and any(map(_NO_SUCH_COMMIT.search, finished.tail)):
                raise self._no_commit(wanted)
            return finished.check(
                f"git {arguments[0]} for {self.url}",
                error=RemoteError,
                fix="Check the address and the network. A private repository needs "
                "TORCHSHIP_REPOSITORY_TOKEN.",
            )

        report.progress(f"git {arguments[0]}")
        return self._remote.persist(attempt, attempts=_ATTEMPTS)
