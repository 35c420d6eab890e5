"""The clones behind editable git requirements, which uv does not make."""

from __future__ import annotations

import os
from dataclasses import replace
from urllib.parse import parse_qs, unquote

from torchship.core import files, git, process, settings
from torchship.core.errors import RemoteError
from torchship.core.url import Url
from torchship.environment import private_addresses
from torchship.environment.prefix import Environment
from torchship.environment.requirement_files import Entry


def cloned(environment: Environment, entry: Entry) -> Entry:
    """The same requirement on a clone in the environment, as pip makes one."""
    if not entry.url.startswith("git+"):
        raise entry.origin.refusal(
            f"{entry} cannot be editable.", "Name a folder or a git address, or leave out -e."
        )
    url = Url.parse(entry.url.removeprefix("git+"))
    path, at, revision = url.parts.path.rpartition("@")
    path, revision = (path, unquote(revision)) if at else (revision, "HEAD")
    if revision.startswith("-"):
        raise entry.origin.refusal(f"{revision!r} is not a branch, tag or commit.")
    # Without a password, the user is a part of the address, as in ssh://git@host.
    user = f"{url.login[0]}@" if url.login and not url.is_web else ""
    remote = Url(url.parts._replace(netloc=user + url.parts.netloc, path=path, fragment=""))
    folder = environment.checkouts / files.fingerprint(str(remote), revision)
    inner = parse_qs(url.parts.fragment).get("subdirectory", [""])[0]
    local = replace(entry, url=(folder / inner).as_uri())
    if settings.offline() and remote.parts.scheme != "file":
        if os.path.exists(folder / ".git" / "index"):
            return local
        raise RemoteError(f"{entry.origin}: {remote} must be cloned.", fix="Run without --offline.")
    config, name = {}, str(remote)
    if private_addresses.is_private(name):
        # git writes down the address that it is given, and not the one that it uses.
        config[f"url.{remote}.insteadOf"] = name = private_addresses.public(name)
    if url.is_web and url.login:
        config[f"http.{url.origin}.extraHeader"] = f"Authorization: {url.authorization}"
    files.remove_tree(folder)
    folder.mkdir(parents=True)

    def run(*arguments: str) -> None:
        process.run(["git", *arguments], cwd=folder, env=git.environment(config)).check(
            f"{entry.origin}: Cloning {remote}",
            error=RemoteError,
            fix="Check the address, what follows its @, and the network.",
        )

    run("clone", "--quiet", "--no-checkout", "--", name, ".")
    names = (f"origin/{revision}", revision)
    known = (git.ask(folder, "rev-parse", "-q", "--verify", f"{n}^{{commit}}") for n in names)
    if not (commit := next(filter(None, known), None)):
        run("fetch", "--quiet", "origin", revision)
    run("checkout", "--quiet", "--detach", commit or "FETCH_HEAD")
    (folder / ".git" / "FETCH_HEAD").unlink(missing_ok=True)
    if (folder / ".gitmodules").is_file():
        run("submodule", "update", "--quiet", "--init", "--recursive")
    return local
