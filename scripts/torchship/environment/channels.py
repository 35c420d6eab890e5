"""Where conda channels are, and how they are logged in to."""

from __future__ import annotations

import re
from collections.abc import Iterable

import rattler
from rattler import exceptions, networking

from torchship.core import secrets
from torchship.core.errors import BadInputError
from torchship.core.url import Url, require_safe_transport
from torchship.environment.spec import DEFAULT_CHANNEL

MIRROR_VARIABLE = "TORCHSHIP_CONDA_MIRROR"


def _private_address(channel: str) -> Url:
    if channel == DEFAULT_CHANNEL:
        channel = secrets.address_in(MIRROR_VARIABLE) or channel
    require_safe_transport(channel, "A conda channel")
    try:
        return Url.parse(rattler.Channel(channel).base_url.rstrip("/"))
    except exceptions.InvalidChannelError as error:
        raise BadInputError(
            f"{channel!r} is not a conda channel: {error}.", fix="Give a name or an address."
        ) from error


def address(channel: str) -> str:
    """The channel's address without credentials, since rattler stores every address it sees."""
    url = _private_address(channel)
    # On a server, /t/TOKEN comes before the channel's name. On a disk, t is only a folder.
    return re.sub(r"(?<!/)/t/[^/]+(?=/)", "", str(url), count=1) if url.is_web else str(url)


def stored_name(channel: str) -> str:
    """The channel as a lock names it."""
    return address(channel) if ":" in channel or channel.startswith(("/", ".")) else channel


def client(channels: Iterable[str]) -> rattler.Client:
    """A client that adds the credentials that `address` leaves out to each request."""
    logins: dict[tuple[str, str], str] = {}
    tokens: dict[str, list[str]] = {}
    for channel in (DEFAULT_CHANNEL, *channels):
        url = _private_address(channel)
        if url.login:
            logins[url.parts.hostname or "", url.parts.path] = url.authorization
        if address(channel) != str(url):
            tokens[f"{address(channel)}/"] = [f"{url}/"]

    def headers(host: str, path: str) -> dict[str, str] | None:
        for (known_host, folder), login in logins.items():
            if host == known_host and path.startswith(folder + "/"):
                return {"Authorization": login}
        return None

    return rattler.Client(
        [
            networking.RetryMiddleware(3),
            *([networking.MirrorMiddleware(tokens)] if tokens else []),
            *([networking.AddHeadersMiddleware(headers)] if logins else []),
            networking.AuthenticationMiddleware(),
        ]
    )
