"""HTTP with retries, back-off and verified downloads."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import requests

from torchship import __version__
from torchship.core import files, report, retry, settings
from torchship.core.errors import BadInputError, RemoteError
from torchship.core.url import require_safe_transport

TIMEOUTS = (10, 120)
_RETRIED_STATUSES = frozenset({408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524})


class UnreachableError(RemoteError):
    """No answer came at all, as opposed to a refusal."""


class _PlainHttp(requests.adapters.HTTPAdapter):
    """An adapter that keeps credentials off plain HTTP.

    Sees each request as it leaves, also after a redirect or with a login from .netrc.
    """

    def send(
        self, request: requests.PreparedRequest, *more: Any, **named: Any
    ) -> requests.Response:
        if "Authorization" in request.headers:
            require_safe_transport(request.url or "", "A request", has_secret=True)
        return super().send(request, *more, **named)


@functools.cache
def session() -> requests.Session:
    shared = requests.Session()
    shared.mount("http://", _PlainHttp())
    shared.headers["User-Agent"] = f"torchship/{__version__}"
    return shared


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return str(error) or type(error).__name__


def retrying(
    url: str, send: Callable[[], requests.Response], *, attempts: int = retry.ATTEMPTS
) -> requests.Response:
    """Call `send` until its answer is not a passing fault. The caller judges that answer."""
    if settings.offline():
        raise UnreachableError(f"{url} is needed, but --offline is set.", fix="Drop --offline.")

    def passing(kind: type[RemoteError], cause: str, wait: float = 0.0) -> retry.PassingError:
        final = kind(
            f"{url} failed after {report.counted(attempts, 'attempt')}: {cause}.",
            fix="Check the address and the network, then run again.",
        )
        return retry.PassingError(f"{url}: {cause}", final, wait)

    def attempt() -> requests.Response:
        try:
            response = send()
        except (requests.RequestException, ValueError) as error:
            if isinstance(error, ValueError):
                raise _malformed(url, error) from error
            raise passing(UnreachableError, _root_cause(error)) from error
        if response.status_code not in _RETRIED_STATUSES:
            return response
        response.close()
        cause = f"HTTP {response.status_code} {response.reason}"
        wait = retry.asked_wait(response.headers.get("Retry-After", ""))
        if wait > retry.LONGEST_WAIT:
            raise RemoteError(
                f"{url} answered {cause}.", fix=f"It asks to wait {wait:.0f} s; run again then."
            )
        raise passing(RemoteError, cause, wait)

    return retry.persist(attempt, attempts=attempts)


def _malformed(url: str, error: ValueError) -> BadInputError | RemoteError:
    """The error to report for a ValueError.

    requests raises ValueError for a bad address, and also for a reply's bad header.
    """
    try:
        requests.Request("GET", url).prepare()
        session().get_adapter(url)
    except ValueError:
        return BadInputError(f"{url!r} is not a usable address: {error}", fix="Correct it.")
    return RemoteError(
        f"The exchange with {url} was malformed: {error}",
        fix="Check the credentials, and any proxy or mirror on the way.",
    )


def request(
    method: str, url: str, *, attempts: int = retry.ATTEMPTS, **arguments: Any
) -> requests.Response:
    arguments.setdefault("timeout", TIMEOUTS)
    return retrying(url, lambda: session().request(method, url, **arguments), attempts=attempts)


def download(
    url: str,
    destination: Path,
    *,
    sha256: str | None = None,
    get: Callable[..., requests.Response] | None = None,
) -> str:
    """Fetch `url` whole or not at all, and return its SHA-256. `get` replaces the session's."""
    digest = ""

    def chunks(response: requests.Response) -> Iterator[bytes]:
        total = response.raw.length_remaining
        done = 0
        for chunk in response.iter_content(1 << 20):
            done += len(chunk)
            share = f" of {report.size(total)}" if total else ""
            report.progress(f"{destination.name}: {report.size(done)}{share}")
            yield chunk

    def fetch() -> requests.Response:
        nonlocal digest
        with (get or session().get)(url, stream=True, timeout=TIMEOUTS) as response:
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
