"""GitHub's REST API: its errors, its pages and its rate limits."""

from __future__ import annotations

import email.utils
import functools
import itertools
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import requests

from torchship.core import documents, http, report, retry, stored
from torchship.core.errors import BadInputError, RemoteError
from torchship.core.url import Url, require_safe_transport

Answer = TypeVar("Answer")

_PER_PAGE = 100
# Only a broken server has more pages than this, of anything that is listed here.
_PAGE_LIMIT = 100
_SECONDARY_WAIT = 60
_FAULT_FIX = "Check the API's address and any proxy on the way."


class DeniedError(RemoteError):
    """GitHub answered, and trying again would not help."""

    status = 0


@dataclass(frozen=True)
class User:
    login: str
    type: str = ""


def _seconds_to_reset(response: requests.Response) -> float:
    """The time until the rate limit is reset.

    By the server's clock, since this machine's may be wrong.
    """
    now = time.time()
    with suppress(ValueError, OverflowError):
        now = email.utils.parsedate_to_datetime(response.headers.get("Date", "")).timestamp()
    reset = response.headers.get("X-RateLimit-Reset", "")
    return float(reset) - now if reset.isdecimal() else _SECONDARY_WAIT


def _rate_limit_wait(response: requests.Response, earlier_waits: int) -> float | None:
    """The pause that GitHub's manual asks for, or None if this is no rate limit's answer."""
    if response.status_code not in (403, 429):
        return None
    growing = retry.unit() * 2.0**earlier_waits
    if "Retry-After" in response.headers:
        return max(retry.asked_wait(response.headers["Retry-After"]), growing)
    if response.headers.get("X-RateLimit-Remaining") == "0":
        return max(_seconds_to_reset(response), growing)
    if response.status_code == 429 or "rate limit" in response.text.lower():
        return _SECONDARY_WAIT * growing
    return None


def _reason(response: requests.Response) -> str:
    with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
        answer = response.json()
        more = (
            each if isinstance(each, str) else each.get("message") or each.get("code")
            for each in answer.get("errors") or ()
        )
        return ": ".join([answer["message"].rstrip("."), *filter(None, more)])[:500]
    return response.reason


class Api:
    """A client of the API.

    `access_fix` is the advice when the token may not do something, and `fault_fix` when the answer
    is not GitHub's. `patience` is how many seconds one request may wait for rate limits.
    """

    def __init__(
        self, url: str, token: str, *, access_fix: str, patience: float, fault_fix: str = _FAULT_FIX
    ) -> None:
        self.url = str(Url.web(url, "GITHUB_API_URL")).rstrip("/")
        require_safe_transport(self.url, "GITHUB_API_URL", has_secret=bool(token))
        self._token = token
        self._access_fix, self._fault_fix = access_fix, fault_fix
        self._patience = patience
        self._next_change = 0.0

    def _address(self, path: str) -> str:
        return self.url + path if path.startswith("/") else path

    def _authorise(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """Add the token. As a plain header, the token would give way to an entry in .netrc."""
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _once(
        self, method: str, url: str, accept: str, file: Path | None, **arguments: Any
    ) -> requests.Response:
        headers = {"Accept": accept, "X-GitHub-Api-Version": "2022-11-28"}
        send = functools.partial(
            http.session().request, method, url, auth=self._authorise, **arguments
        )
        if method != "GET":
            # GitHub asks for a second between changes, which keeps under its secondary limit.
            time.sleep(max(0.0, self._next_change - time.monotonic()))
            self._next_change = time.monotonic() + retry.unit()
        if file is None:
            return send(headers=headers)
        with file.open("rb") as body:
            return send(headers={**headers, "Content-Type": "application/octet-stream"}, data=body)

    def _send(
        self,
        method: str,
        url: str,
        *,
        accept: str = "application/vnd.github+json",
        file: Path | None = None,
        **arguments: Any,
    ) -> requests.Response:
        """Send a request, waiting out rate limits.

        What a rate limit turned away was not done, so any request may be sent again.
        """
        arguments.setdefault("timeout", http.TIMEOUTS)
        waited, waits = 0.0, itertools.count()
        while True:
            response = self._once(method, url, accept, file, **arguments)
            if (wait := _rate_limit_wait(response, count := next(waits))) is None:
                return response
            limited = f"GitHub's rate limit is reached (HTTP {response.status_code})"
            if (waited := waited + wait) > self._patience or count >= retry.ATTEMPTS:
                raise DeniedError(f"{limited}.", fix=f"Run again in {wait:.0f} s; nothing is lost.")
            response.close()
            report.info(f"{limited}; trying again in {wait:.1f} s")
            time.sleep(wait)

    def call(
        self, method: str, path: str, *, attempts: int = retry.ATTEMPTS, **arguments: Any
    ) -> Any:
        """The JSON that a request is answered with.

        `path` may be a whole address that the API gave. A `file` is streamed as the body.
        """
        url = self._address(path)
        response = http.retrying(
            url, lambda: self._send(method, url, **arguments), attempts=attempts
        )
        try:
            answer = documents.parse_json(response.text or "null", self.url)
        except BadInputError as error:
            raise RemoteError(f"{self.url} did not answer in JSON.", fix=self._fault_fix) from error
        if response.ok:
            return answer
        no_access = response.status_code in (401, 403, 404)
        denied = DeniedError(
            f"GitHub answered HTTP {response.status_code}: {_reason(response)}.",
            fix=self._access_fix if no_access else "Correct what it names, then run again.",
        )
        denied.status = response.status_code
        raise denied

    def ask(self, kind: type[Answer], method: str, path: str, **arguments: Any) -> Answer:
        refusal = f"{self._address(path)} did not answer as GitHub does."
        answer = self.call(method, path, **arguments)
        try:
            return stored.load(kind, answer, refusal, self._fault_fix)
        except BadInputError as error:
            raise DeniedError(refusal, details=error.details, fix=self._fault_fix) from error

    def get(self, kind: type[Answer], path: str, **params: int) -> Answer:
        return self.ask(kind, "GET", path, params=params)

    def find(self, kind: type[Answer], path: str) -> Answer | None:
        try:
            return self.get(kind, path)
        except DeniedError as error:
            if error.status != 404:
                raise
            return None

    def each(self, kind: type[Answer], path: str, what: str) -> Iterator[Answer]:
        listing: Any = list
        for page in range(1, _PAGE_LIMIT + 1):
            found = self.get(listing[kind], path, per_page=_PER_PAGE, page=page)
            yield from found
            if len(found) < _PER_PAGE:
                return
        raise DeniedError(f"{self.url} lists {what} without end.", fix=self._fault_fix)

    def writes_as(self, author: User) -> bool:
        """Whether this token could be the author. A job's has no user, and writes as a bot."""
        try:
            return author.type == "Bot" or self.get(User, "/user").login == author.login
        except DeniedError:
            return False

    def download(self, path: str, destination: Path, sha256: str = "") -> str:
        """Save a file, and return its SHA-256.

        The token does not follow the redirect to the host that stores the file.
        """
        get = functools.partial(self._send, "GET", accept="application/octet-stream")
        return http.download(self.url + path, destination, sha256=sha256 or None, get=get)
