"""An address whose credentials stay out of messages, files and arguments."""

from __future__ import annotations

import base64
import ipaddress
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import SplitResult, quote, unquote, urlsplit

from torchship.core import redaction, settings
from torchship.core.errors import BadInputError, RefusedError

# Finds addresses in any text.
ADDRESS = re.compile(r"[A-Za-z][\w+.-]{0,20}://(?:[^\s/\"]*@)?[^\s\"']+")
_SHORTEST_TOKEN = 16
_FORM = "Write it as https://host/path, with special characters in a password percent-encoded."


@dataclass(frozen=True)
class Url:
    """An address.

    As text it has no credentials. `login` holds them, decoded: the user and the password.
    """

    parts: SplitResult
    login: tuple[str, str] | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, text: str) -> Url:
        """Read an address of any scheme. From now on its password is hidden from the log."""
        url = cls.split(text)
        redaction.keep_secret(url.password)
        return url

    @classmethod
    def split(cls, text: str) -> Url:
        """Read an address that is only looked at, and may be handed on as the user wrote it."""
        try:
            parts = urlsplit(text)
        except ValueError as error:
            raise BadInputError(f"{_shown(text)} is not an address.", fix=_FORM) from error
        public = parts._replace(netloc=parts.netloc.rpartition("@")[2])
        if not (parts.username or parts.password):
            return cls(public)
        return cls(public, (unquote(parts.username or ""), unquote(parts.password or "")))

    @property
    def password(self) -> str:
        """The password, or a token that stands alone in the place of the user.

        What is short is only a name.
        """
        user, password = self.login or ("", "")
        return password or (user if len(user) >= _SHORTEST_TOKEN else "")

    @property
    def is_loopback(self) -> bool:
        host = self.parts.hostname or ""
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"

    @property
    def path(self) -> Path:
        """What a `file:` address names. On Windows that starts with its drive."""
        from urllib.request import url2pathname

        return Path(url2pathname(self.parts.path))

    @classmethod
    def web(cls, text: str, what: str, advice: str = "") -> Url:
        """An http or https address. `what` names it in the error."""
        try:
            url = cls.parse(text)
            if (
                url.is_web
                and url.parts.hostname
                and url.parts.port != 0
                and not re.search(r"\s", text)
            ):
                return url
        except (BadInputError, ValueError):
            pass
        raise BadInputError(
            f"{what} is not an http or https address: {_shown(text)}.",
            fix=f"{_FORM} {advice}".rstrip(),
        )

    @property
    def is_web(self) -> bool:
        return self.parts.scheme in ("http", "https")

    @property
    def origin(self) -> str:
        return f"{self.parts.scheme}://{self.parts.netloc}".lower()

    @property
    def file_name(self) -> str:
        return unquote(self.parts.path.rstrip("/").rpartition("/")[2])

    @property
    def authorization(self) -> str:
        """The header's value, or '' with no login."""
        if not self.login:
            return ""
        encoded = base64.b64encode(":".join(self.login).encode(errors="replace")).decode()
        redaction.keep_secret(encoded)
        return f"Basic {encoded}"

    @property
    def private(self) -> str:
        """The address with its credentials: for a tool's environment, never for argv or a file."""
        login = ":".join(quote(part, safe="") for part in self.login or ())
        return str(self).replace("://", f"://{login}@", 1) if login else str(self)

    def with_login(self, user: str, password: str) -> Url:
        return Url(self.parts, (user, password))

    def __str__(self) -> str:
        return self.parts.geturl()


def require_safe_transport(address: str, what: str, *, has_secret: bool = False) -> None:
    """Refuse to send a secret unencrypted to another machine, unless the user allowed that host.

    `what` names the address in the error. `has_secret` says that one is sent beside the address.
    """
    try:
        url = Url.split(address.strip())
    except BadInputError:
        # Nothing can be sent there, and whoever uses the address says what is wrong with it.
        return
    host = url.parts.hostname or ""
    is_plain = host and url.parts.scheme in ("http", "git+http")
    if not is_plain or url.is_loopback or host in settings.plain_http_hosts():
        return
    if has_secret or url.password or redaction.in_address(address):
        raise RefusedError(
            f"{what} would send a password or token to {host} over plain HTTP.",
            fix=f"Use https://. If you trust the network, pass --allow-plain-http {host} "
            f"or set {settings.PLAIN_HTTP_VARIABLE}={host}.",
        )


def _shown(text: str) -> str:
    return repr(text.rpartition("@")[2])
