"""Where the docs branch is, and how git gets in. No credential goes into argv or the cache."""

from __future__ import annotations

import base64
import os
import re
import shlex
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from torchship.core import git, github, redaction
from torchship.core.errors import BadInputError
from torchship.site.commands import RemoteOptions

_NAME = re.compile(r"\w[\w-]*/[\w.-]+")
_SCP_ADDRESS = re.compile(r"(?:[^@/]+@)?(?P<host>[^:/]{2,}):(?!//)(?P<path>.+)")
# A token may stand alone in an address, in the place of the user's name.
_SHORTEST_TOKEN = 32
# GitHub's published host key, so that the first connection is verified too.
_GITHUB_HOST_KEY = (
    "github.com ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl"
)


@dataclass(frozen=True)
class Remote:
    """`name` is 'owner/name' when the address has that form."""

    url: str
    host: str = ""
    name: str = ""
    credentials: str = field(default="", repr=False)

    @property
    def pages_url(self) -> str:
        if self.host != "github.com" or not self.name:
            return ""
        owner, _, project = self.name.partition("/")
        domain = f"{owner.lower()}.github.io"
        return f"https://{domain}/" + ("" if project.lower() == domain else f"{project}/")


def _origin() -> str:
    url = git.ask(Path(), "remote", "get-url", "origin") or ""
    root = git.ask(Path(), "rev-parse", "--show-toplevel")
    return os.path.join(root, url) if root and url.startswith(".") else url


def _address(options: RemoteOptions, event: github.Event | None) -> str:
    given = options.repository or (event.repository if event else "") or _origin()
    if not given:
        raise BadInputError(
            "There is no repository to deploy to.",
            fix="Give --repository, or run in a checkout that has an `origin`.",
        )
    if _NAME.fullmatch(given) and not Path(given, "HEAD").is_file():
        server = (event or github.Event()).server_url.rstrip("/")
        name = given.removesuffix(".git")
        if options.ssh_key:
            return f"git@{urlsplit(server).hostname}:{name}.git"
        return f"{server}/{name}.git"
    return given


def _parse(address: str) -> Remote:
    if address.startswith("-") or re.search(r"^\w+::|[\x00-\x1f]", address):
        raise ValueError(address)
    credentials = ""
    if "://" in address:
        parts = urlsplit(address)
        host, path = parts.hostname or "", parts.path
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        if parts.scheme in ("http", "https") and (password or len(user) >= _SHORTEST_TOKEN):
            credentials = f"{user}:{password}"
            redaction.keep_secret(password or user)
            address = redaction.without_credentials(address)
    elif found := _SCP_ADDRESS.fullmatch(address):
        host, path = found["host"].lower(), found["path"]
    else:
        return Remote(os.path.abspath(os.path.expanduser(address)))
    name = path.strip("/").removesuffix(".git")
    return Remote(address, host, name if _NAME.fullmatch(name) else "", credentials)


def locate(options: RemoteOptions, event: github.Event | None) -> Remote:
    address = _address(options, event)
    try:
        found = _parse(address)
    except ValueError as error:
        raise BadInputError(
            f"{address!r} is not a repository.", fix="Write owner/name, a git URL or a path."
        ) from error
    if not found.url.startswith(("http://", "https://")):
        return found
    if options.ssh_key:
        if not found.name:
            raise BadInputError(
                f"An SSH key cannot open {found.url}.", fix="Give the repository's SSH address."
            )
        return Remote(f"git@{found.host}:{found.name}.git", found.host, found.name)
    own_server = found.url.startswith((event or github.Event()).server_url.rstrip("/") + "/")
    token = options.token or (options.github_token if own_server and not found.credentials else "")
    credentials = f"x-access-token:{token}" if token else found.credentials
    return Remote(found.url, found.host, found.name, credentials)


def _ssh_command(options: RemoteOptions, folder: Path) -> str:
    hosts = folder / "known_hosts"
    hosts.write_text("\n".join([_GITHUB_HOST_KEY, *options.ssh_known_hosts.splitlines(), ""]))
    words = ["-o", "BatchMode=yes", "-o", "StrictHostKeyChecking=yes", "-o", "ConnectTimeout=30"]
    words += ["-o", f'GlobalKnownHostsFile="{hosts}" /etc/ssh/ssh_known_hosts']
    if options.ssh_key.lower() not in ("", "true"):
        if "PRIVATE KEY-----" not in options.ssh_key:
            raise BadInputError(
                "ssh-key is not a private key.",
                fix="Give the whole text of the private file, from its BEGIN line to its END line.",
            )
        key = folder / "key"
        key.touch(mode=0o600)
        # OpenSSH rejects a key with CRLF line ends, or without the last one.
        lines = options.ssh_key.lstrip("\ufeff").splitlines()
        key.write_text("".join(f"{line.strip()}\n" for line in lines), newline="\n")
        words += ["-o", "IdentitiesOnly=yes", "-i", str(key)]
    return f"{os.environ.get('GIT_SSH_COMMAND') or 'ssh'} {shlex.join(words)}"


@contextmanager
def access(
    remote: Remote, options: RemoteOptions, config: Mapping[str, str]
) -> Iterator[dict[str, str]]:
    """The environment in which git knows `remote` as origin, and may push to it."""
    config = {**config, "remote.origin.url": remote.url}
    if remote.credentials:
        encoded = base64.b64encode(remote.credentials.encode()).decode()
        redaction.keep_secret(encoded)
        config[f"http.{remote.url}.extraHeader"] = f"Authorization: Basic {encoded}"
        config["credential.helper"] = ""
    variables = git.environment(config)
    with tempfile.TemporaryDirectory(prefix="torchship-ssh-", dir=github.runner_temp()) as folder:
        if options.ssh_key or options.ssh_known_hosts:
            variables["GIT_SSH_COMMAND"] = _ssh_command(options, Path(folder))
        yield variables
