"""Where conda channels are, and how they are logged in to."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Iterable
from urllib.parse import unquote, urlsplit

import rattler
from rattler import exceptions, networking

from torchship.core import redaction
from torchship.core.errors import BadInputError
from torchship.environment.spec import DEFAULT_CHANNEL

MIRROR_VARIABLE = "TORCHSHIP_CONDA_MIRROR"


def _private_address(channel: str) -> str:
    if channel == DEFAULT_CHANNEL:
        channel = os.environ.get(MIRROR_VARIABLE) or channel
    try:
        return rattler.Channel(channel).base_url.rstrip("/")
    except exceptions.InvalidChannelError as error:
        raise BadInputError(
            f"{channel!r} is not a conda channel: {error}.", fix="Give a name or an address."
        ) from error


def address(channel: str) -> str:
    """Without credentials, since rattler stores every address that it sees."""
    return re.sub(r"/t/[^/]+", "", redaction.without_credentials(_private_address(channel)))


def stored_name(channel: str) -> str:
    """The channel as a lock names it."""
    return address(channel) if ":" in channel or channel.startswith(("/", ".")) else channel


def client(channels: Iterable[str]) -> rattler.Client:
    """Adds the credentials that `address` leaves out to each request."""
    logins: dict[tuple[str, str], str] = {}
    tokens: dict[str, list[str]] = {}
    for channel in (DEFAULT_CHANNEL, *channels):
        private = urlsplit(_private_address(channel))
        if private.username:
            login = f"{unquote(private.username)}:{unquote(private.password or '')}"
            logins[private.hostname or "", private.path] = base64.b64encode(login.encode()).decode()
        if "/t/" in private.path:
            tokens[address(channel) + "/"] = [redaction.without_credentials(private.geturl()) + "/"]

    def headers(host: str, path: str) -> dict[str, str] | None:
        for (known_host, folder), login in logins.items():
            if host == known_host and path.startswith(folder + "/"):
                return {"Authorization": f"Basic {login}"}
        return None

    return rattler.Client(
        [
            networking.RetryMiddleware(3),
            *([networking.MirrorMiddleware(tokens)] if tokens else []),
            *([networking.AddHeadersMiddleware(headers)] if logins else []),
            networking.AuthenticationMiddleware(),
        ]
    )
