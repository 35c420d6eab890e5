"""Torch's git repository: asking it for refs, and checking out one commit."""

from __future__ import annotations

import base64
import os
import re
import time
from pathlib import Path
from urllib.parse import unquote, urlsplit

from torchship.core import files, git, process, redaction, report, retry, settings
from torchship.core.errors import BadInputError, NoMatchError, RemoteError

_ATTEMPTS = 3
_NO_SUCH_COMMIT = re.compile(r"not our ref|unadvertised object|couldn't find remote ref")
_REFUSED = re.compile(r"not found|does not appear to be|could not read|Authentication|: 40[134]")


class Repository:
    """`name` is owner/name on GitHub, any git URL, or a folder."""

    def __init__(self, name: str, token: str = "") -> None:
        self._config: dict[str, str] = {}
        if name.startswith("-") or "::" in name.partition("/")[0]:
            raise BadInputError(
                f"{name!r} is not a repository.", fix="Write owner/name, a git URL or a folder."
            )
        # A library's workspace may well have a folder pytorch/pytorch, which is not meant.
        if re.fullmatch(r"\w[\w-]*/[\w.-]+", name):
            name = f"https://github.com/{name}"
        self.url = os.path.abspath(name) if os.path.isdir(name) else name
        if re.match(r"https?://", name):
            self._authenticate(name, token)
        self._local = self.url.startswith(("/", "file:"))
        if self._local:
            # Git otherwise refuses submodules that are folders too.
            self._config["protocol.file.allow"] = "always"

    def _authenticate(self, url: str, token: str) -> None:
        try:
            parts = urlsplit(url)
        except ValueError as error:
            raise BadInputError(f"{url} is not an address.", fix="Correct it.") from error
        self.url = redaction.without_credentials(url)
        login = f"x-access-token:{token}" if token else ""
        if parts.username:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        if login:
            encoded = base64.b64encode(login.encode()).decode()
            redaction.keep_secret(encoded)
            host = f"{parts.scheme}://{urlsplit(self.url).netloc}/"
            self._config[f"http.{host}.extraheader"] = f"Authorization: Basic {encoded}"

    def refs(self, *patterns: str) -> dict[str, str]:
        """The commit of each matching ref. An annotated tag gives the commit it points to."""
        with files.scratch("refs") as folder:
            listing = self._remote(folder, "ls-remote", "--", self.url, *patterns).stdout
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

    def check_out(self, commit: str, folder: Path) -> None:
        """Make the new `folder` hold that commit and its submodules, with no history."""
        folder.mkdir(parents=True)
        self._fetch(folder, commit)
        self._git(folder, "checkout", "--quiet", "--detach", commit)
        update = ["update", "--init", "--recursive", "--force", "--depth=1", "--jobs=8"]
        self._remote(folder, "submodule", *update)

    def _fetch(self, folder: Path, commit: str, *options: str) -> None:
        self._git(folder, "init", "--quiet")
        self._git(folder, "config", "remote.origin.url", self.url)
        try:
            self._remote(folder, "fetch", "--depth=1", "--no-tags", *options, "origin", commit)
        except RemoteError as error:
            if _NO_SUCH_COMMIT.search(str(error)):
                raise self._no_commit(commit) from error
            raise

    def _no_commit(self, commit: str) -> NoMatchError:
        return NoMatchError(
            f"{self.url} has no commit {commit}.",
            fix="Check the commit. One that was pushed over, or is only in a fork, may be gone.",
        )

    def _capture(self, folder: Path, arguments: tuple[str, ...]) -> process.Finished:
        return process.capture(["git", *arguments], cwd=folder, env=git.environment(self._config))

    def _git(self, folder: Path, *arguments: str) -> None:
        self._capture(folder, arguments).check(f"git {arguments[0]}", error=BadInputError)

    def _remote(self, folder: Path, *arguments: str) -> process.Finished:
        if settings.offline() and not self._local:
            raise RemoteError(f"{self.url} is needed, but --offline is set.", fix="Drop --offline.")
        report.progress(f"git {arguments[0]}")
        for attempt in range(1, _ATTEMPTS + 1):
            finished = self._capture(folder, arguments)
            said = "\n".join(finished.tail)
            final = _NO_SUCH_COMMIT.search(said) or _REFUSED.search(said)
            if finished.ok or final or attempt == _ATTEMPTS:
                break
            report.info(f"git {arguments[0]} failed; trying again")
            time.sleep(retry.backoff(attempt))
        return finished.check(
            f"git {arguments[0]} for {self.url}",
            error=RemoteError,
            fix="Check the address and the network. A private repository needs "
            "TORCHSHIP_REPOSITORY_TOKEN.",
        )
