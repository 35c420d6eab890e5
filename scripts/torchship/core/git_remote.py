"""A git repository elsewhere: its address, how git logs in, and which faults may pass."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from torchship.core import git, github, retry, settings
from torchship.core.errors import BadInputError, RemoteError
from torchship.core.url import Url, require_safe_transport

Result = TypeVar("Result")

NAME = re.compile(r"\w[\w-]*/[\w.-]+")
_SCP_ADDRESS = re.compile(r"(?:[^@/]+@)?(?P<host>[^:/]{2,}):(?!//)(?P<path>.+)")
# A token may stand alone in the place of the user. What is too short for one is a name, which
# git's credential helpers need.
_USER_NAME = re.compile(r"(?<=://)[^:@/]{1,31}@(?![^/]*@)")
_PASSING_FAULT = re.compile(
    r"error: (408|429|5\d\d)|HTTP (408|429|5\d\d)|Internal Server Error|RPC failed; curl"
    r"|(Could not|Failed to|Couldn't) (resolve|connect)|Connection (reset|refused|closed|timed)"
    r"|timed out|too slow|Empty reply|early EOF|not our ref|cannot lock ref|failed to update ref"
    r"|reference already exists|incorrect old value|(Recv|Send) failure|fetch-pack: unexpected"
    r"|TLS connection|gnutls_handshake|SSL_(read|connect|ERROR)|HTTP/2 stream",
    re.IGNORECASE,
)


def own_server() -> str:
    """The workflow's server, or GitHub outside a workflow."""
    address = (github.event() or github.Event()).server_url
    return str(Url.web(address, "GITHUB_SERVER_URL")).rstrip("/")


def is_passing(said: Iterable[str]) -> bool:
    return any(map(_PASSING_FAULT.search, said))


@dataclass(frozen=True)
class Remote:
    """A repository's address.

    `url` holds no secret. A folder has no `host`, and only an HTTP address has `web`.

    `name` is 'owner/name' when the address ends so.
    """

    url: str
    host: str = ""
    name: str = ""
    web: Url | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, text: str) -> Remote:
        """Read owner/name on the workflow's own server, a git URL or a path."""
        if re.search(r"^-|^[\w+.-]+::|[\x00-\x1f]", text):
            raise BadInputError(
                f"{text!r} is not a repository.", fix="Write owner/name, a git URL or a path."
            )
        if NAME.fullmatch(text):
            text = f"{own_server()}/{text}"
        web = None
        if "://" in text:
            url = Url.parse(_USER_NAME.sub("", text, count=1))
            host, path = url.parts.hostname or "", url.parts.path
            if url.is_web:
                web, text = url, str(url) if url.login else text
        elif found := _SCP_ADDRESS.fullmatch(text):
            host, path = found["host"].lower(), found["path"]
        else:
            return cls(os.path.abspath(os.path.expanduser(text)))
        name = path.strip("/").removesuffix(".git")
        return cls(text, host, name if NAME.fullmatch(name) else "", web)

    @property
    def has_login(self) -> bool:
        return bool(self.web and self.web.login)

    def with_token(self, token: str) -> Remote:
        if not (self.web and token):
            return self
        return replace(self, web=self.web.with_login("x-access-token", token))

    def environment(self, config: Mapping[str, str]) -> dict[str, str]:
        """Git's environment. The login goes to this server alone, and into no argument or file."""
        login = {}
        if self.web and self.web.login:
            require_safe_transport(self.url, "git", has_secret=True)
            header = f"Authorization: {self.web.authorization}"
            login[f"http.{self.web.origin}/.extraHeader"] = header
            login[f"credential.{self.web.origin}.helper"] = ""
        return git.environment({**config, **login})

    def persist(self, call: Callable[[], Result], *, attempts: int = retry.ATTEMPTS) -> Result:
        """Repeat `call` while it raises a RemoteError whose details show a passing fault."""
        if settings.offline() and self.host:
            raise RemoteError(f"{self.url} is needed, but --offline is set.", fix="Drop --offline.")

        def attempt() -> Result:
            try:
                return call()
            except RemoteError as error:
                if not is_passing(error.details):
                    raise
                raise retry.PassingError(error.message.rstrip("."), error) from error

        return retry.persist(attempt, attempts=attempts)
