"""A private clone of one branch's newest commit, with no work tree.

Where the server can filter, it holds the names of files and not their content.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from torchship.branch import remote
from torchship.branch.options import RemoteOptions
from torchship.core import files, process
from torchship.core.errors import BadInputError, RemoteError
from torchship.core.git_remote import Remote

Result = TypeVar("Result")

OLDEST_GIT = (2, 31)
_CONFIG = {
    "core.hooksPath": "/dev/null",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "fetch.unpackLimit": "1",
    # The sparse walk takes a copied folder for new content, and would download and resend it.
    "pack.useSparse": "false",
    "protocol.version": "2",
    "push.followTags": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "300",
}
_NO_ACCESS = re.compile(r"could not read Username|Authentication failed|error: 40[13]|denied")
_ACCESS_FIX = (
    "Grant the job `contents: write`. Another repository needs a token or an SSH key that may "
    "push to it."
)


@dataclass(frozen=True)
class Tip:
    id: str
    tree: str
    has_parent: bool
    message: str


class Clone:
    def __init__(
        self, folder: Path, origin: Remote, branch: str, variables: dict[str, str], *, partial: bool
    ) -> None:
        self.folder = folder
        self.origin = origin
        self.branch = branch
        self._filter = ["--filter=blob:none"] if partial else []
        self._variables = {**variables, "GIT_DIR": str(folder), "GIT_DEFAULT_HASH": "sha1"}

    def run(self, *arguments: str, stdin: str = "", **variables: str) -> process.Finished:
        return process.capture(
            ["git", *arguments],
            cwd=self.folder,
            env={**self._variables, **variables},
            stdin=stdin.encode(errors="surrogateescape"),
        )

    def git(self, *arguments: str, stdin: str = "", **variables: str) -> str:
        finished = self.run(*arguments, stdin=stdin, **variables)
        return finished.check(f"git {arguments[0]}", error=RemoteError).stdout

    def refusal(self, what: str, finished: process.Finished) -> RemoteError:
        rejected = [line for line in finished.stdout.splitlines() if line.startswith("!")]
        said = [line.rstrip() for line in finished.tail if not line.startswith("hint:")]
        fix = "See the remote's reason above. The branch is as it was."
        if _NO_ACCESS.search("\n".join(said)):
            fix = _ACCESS_FIX
        elif "Host key verification failed" in "\n".join(said):
            fix = "Give the server's public key as ssh-known-hosts."
        details = [*said, *(line.rpartition("\t")[2] for line in rejected)]
        return RemoteError(f"{what} {self.origin.url} failed.", details=details, fix=fix)

    def _fetch(self, *arguments: str, stdin: str = "", **variables: str) -> bool:
        """Run `git fetch`, with retries. False when the branch does not exist."""
        command = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", *self._filter]

        def attempt() -> bool:
            finished = self.run(*command, *arguments, stdin=stdin, **variables)
            if finished.ok or any("couldn't find remote ref" in line for line in finished.tail):
                return finished.ok
            raise self.refusal("Fetching from", finished)

        return self.origin.persist(attempt)

    def fetch(self) -> Tip | None:
        """The branch's newest commit, or None if there is no such branch."""
        if not self._fetch("--depth=1", "origin", f"+refs/heads/{self.branch}:refs/site"):
            return None
        ((name, data),) = self.read(["refs/site"]).items()
        header, _, message = data.decode(errors="replace").partition("\n\n")
        return Tip(name, header.split()[1], "\nparent " in header, message)

    @functools.cached_property
    def is_default_branch(self) -> bool:
        def attempt() -> str:
            finished = self.run("ls-remote", "--symref", "origin", "HEAD")
            if not finished.ok:
                raise self.refusal("Fetching from", finished)
            return finished.stdout

        return f"ref: refs/heads/{self.branch}\tHEAD" in self.origin.persist(attempt).splitlines()

    def sizes(self) -> dict[str, int]:
        """The size of every object that is here."""
        form = "--batch-check=%(objectname) %(objectsize)"
        lines = self.git("cat-file", "--batch-all-objects", "--unordered", form).splitlines()
        return {line[:40]: int(line[41:]) for line in lines}

    def download(self, names: Collection[str]) -> None:
        """Fetch files' content in one request, where git itself would make one for each."""
        # Told what commit is here, the server would leave out that commit's files.
        no_negotiation = "'fetch.negotiationAlgorithm=noop'"
        self._fetch(
            "--stdin", "origin", stdin="\n".join(names), GIT_CONFIG_PARAMETERS=no_negotiation
        )

    def read(self, names: Collection[str]) -> dict[str, bytes]:
        text = self.git("cat-file", "--batch", stdin="".join(f"{name}\n" for name in names))
        data = text.encode(errors="surrogateescape")
        found = {}
        position = 0
        while position < len(data):
            start = data.index(b"\n", position) + 1
            name, *rest = data[position:start].decode().split()
            if rest == ["missing"]:
                raise RemoteError(
                    f"{self.origin.url} did not send the object {name}.", fix="Run again."
                )
            found[name] = data[start : start + int(rest[1])]
            position = start + int(rest[1]) + 1
        return found

    def push(self, commit: str, *, replacing: Tip | None, tag: str) -> process.Finished:
        """Move the branch only if it still is at `replacing`."""
        branch = f"refs/heads/{self.branch}"
        lease = f"--force-with-lease={branch}:{replacing.id if replacing else ''}"
        tagging = ["--atomic", f"{commit}:refs/tags/{tag}"] if tag else []
        # Only a thin push leaves out what the remote has when the commit has no parent.
        return self.run(
            "push", "--porcelain", "--thin", lease, "origin", f"{commit}:{branch}", *tagging
        )

    def check_ref(self, kind: str, name: str) -> None:
        if name.startswith("refs/") or not self.run("check-ref-format", f"refs/x/{name}").ok:
            raise BadInputError(
                f"{name!r} cannot be the name of a {kind}.",
                fix="Give its short name, with no spaces and none of ~ ^ : ? * [ \\.",
            )


def _check_git() -> None:
    said = process.capture(["git", "--version"]).stdout.strip()
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < OLDEST_GIT:
        raise BadInputError(
            f"Deploying needs git {'.'.join(map(str, OLDEST_GIT))} or newer, not {said}.",
            fix="Install a newer git.",
        )


def work_on(where: Remote, options: RemoteOptions, work: Callable[[Clone], Result]) -> Result:
    """Call `work` with a new clone, which is removed afterwards."""
    _check_git()

    def attempt(*, partial: bool) -> Result:
        with files.scratch("branch") as folder, remote.access(where, options, _CONFIG) as variables:
            clone = Clone(folder, where, options.branch, variables, partial=partial)
            clone.git("init", "--quiet", "--bare", "--template=")
            clone.check_ref("branch", options.branch)
            return work(clone)

    try:
        return attempt(partial=True)
    except RemoteError as error:
        # With git's older protocol, a server may filter files out and then not send them singly.
        if not any("unadvertised object" in line for line in error.details):
            raise
    return attempt(partial=False)
