"""HTTP with retries, back-off and verified downloads."""

from __future__ import annotations

import email.utils
import functools
import hashlib
import os
import random
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import requests

from torchship import __version__
from torchship.core import files, report, settings
from torchship.core.errors import BadInputError, RemoteError

ATTEMPTS = 6
LONGEST_WAIT = 120.0
RETRY_DELAY_VARIABLE = "TORCHSHIP_RETRY_DELAY"
_TIMEOUTS = (10, 120)
_RETRIED_STATUSES = frozenset({408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524})


class UnreachableError(RemoteError):
    """No answer came at all, as opposed to a refusal."""


@functools.cache
def session() -> requests.Session:
    shared = requests.Session()
    shared.headers["User-Agent"] = f"torchship/{__version__}"
    return shared


def backoff(attempt: int) -> float:
    """Seconds to wait after failed attempt number `attempt`, counted from 1."""
    first = float(os.environ.get(RETRY_DELAY_VARIABLE) or 1)
    return min(LONGEST_WAIT, first * 2.0 ** (attempt - 1) * random.uniform(0.5, 1.5))


def _retry_after(response: requests.Response) -> float:
    value = response.headers.get("Retry-After", "").strip()
    if value.isdecimal():
        return float(value)
    date = email.utils.parsedate_tz(value)
    return email.utils.mktime_tz(date) - time.time() if date else 0.0


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return str(error) or type(error).__name__


def retrying(
    url: str, send: Callable[[], requests.Response], *, attempts: int = ATTEMPTS
) -> requests.Response:
    """Call `send` until its answer is not a passing fault. The caller judges that answer."""
    if settings.offline():
        raise UnreachableError(f"{url} is needed, but --offline is set.", fix="Drop --offline.")
    attempt = 0
    while True:
        attempt += 1
        wait = backoff(attempt)
        kind: type[RemoteError] = RemoteError
        try:
            response = send()
        except requests.RequestException as error:
            if isinstance(error, ValueError):
                raise BadInputError(f"{url!r} is not a usable address: {error}") from error
            kind, cause = UnreachableError, _root_cause(error)
        else:
            if response.status_code not in _RETRIED_STATUSES:
                return response
            cause = f"HTTP {response.status_code} {response.reason}"
            wait = max(wait, _retry_after(response))
            response.close()
        if wait > LONGEST_WAIT:
            raise kind(
                f"{url} answered {cause}.", fix=f"It asks to wait {wait:.0f} s; run again then."
            )
        if attempt >= attempts:
            raise kind(
                f"{url} failed after {attempt} attempt{'s' * (attempt > 1)}: {cause}.",
                fix="Check the address and the network, then run again.",
            )
        report.info(f"{url}: {cause}; trying again in {wait:.1f} s")
        time.sleep(wait)


def request(
    method: str, url: str, *, attempts: int = ATTEMPTS, **arguments: Any
) -> requests.Response:
    arguments.setdefault("timeout", _TIMEOUTS)
    return retrying(url, lambda: session().request(method, url, **arguments), attempts=attempts)


def download(url: str, destination: Path, *, sha256: str | None = None) -> str:
    """Fetch `url` whole or not at all, and return its SHA-256."""
    digest = ""

    def chunks(response: requests.Response) -> Iterator[bytes]:
        total = int(response.headers.get("Content-Length") or 0)
        done = 0
        for chunk in response.iter_content(1 << 20):
            done += len(chunk)
            share = f" of {report.size(total)}" if total else ""
            report.progress(f"{destination.name}: {report.size(done)}{share}")
            yield chunk

    def fetch() -> requests.Response:
        nonlocal digest
        with session().get(url, stream=True, timeout=_TIMEOUTS) as response:
            if response.ok:
                with files.replacing(destination) as partial, partial.open("wb") as file:
                    hasher = hashlib.sha256()
                    for chunk in chunks(response):
                        hasher.update(chunk)
                        file.write(chunk)
                    digest = hasher.hexdigest()
                    if sha256 and digest != sha256.lower():
                        raise requests.ConnectionError(f"its SHA-256 is {digest}, not {sha256}")
            return response

    response = retrying(url, fetch)
    if not response.ok:
        raise RemoteError(
            f"{url} answered HTTP {response.status_code} {response.reason}.",
            fix="Check that the file still exists there, or use a mirror.",
        )
    return digest
