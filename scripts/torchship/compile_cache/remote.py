"""A team's remote compiler cache, reached so that the build does not learn its password."""

from __future__ import annotations

import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests

from torchship.core import http, redaction, report
from torchship.core.url import Url

# ccache itself waits ten seconds for an answer.
_TIMEOUTS = (3, 8)
_Answer = tuple[int, bytes]


class _Relay(ThreadingHTTPServer):
    """Adds the password and TLS to ccache's requests, which can do neither safely itself."""

    def __init__(self, url: Url, authorization: str, *, writes: bool) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self._url, self._writes = url, writes
        self._headers = {"Authorization": authorization} if authorization else {}
        # Other users of the machine can reach the port.
        self.entrance = f"/{secrets.token_hex(16)}"
        self.read_fault = self.write_fault = ""

    def forward(self, method: str, path: str, body: bytes) -> _Answer:
        key, is_write = path.removeprefix(self.entrance), method not in ("GET", "HEAD")
        if key == path or not re.fullmatch(r"(/\w+)+", key) or (is_write and not self._writes):
            return HTTPStatus.FORBIDDEN, b""
        # A server that failed once would cost every later compile its timeout.
        if self.read_fault or (is_write and self.write_fault):
            return HTTPStatus.NOT_FOUND, b""
        try:
            answer = http.session().request(
                method,
                str(self._url).rstrip("/") + key,
                data=body or None,
                headers=self._headers,
                timeout=_TIMEOUTS,
                allow_redirects=False,
            )
        except requests.RequestException as error:
            return self._failed(f"did not answer ({type(error).__name__})", is_write=is_write)
        is_absent = answer.status_code == HTTPStatus.NOT_FOUND and method != "PUT"
        if answer.status_code >= HTTPStatus.MULTIPLE_CHOICES and not is_absent:
            fault = f"answered HTTP {answer.status_code} {answer.reason} to a {method}"
            return self._failed(fault, is_write=is_write)
        return answer.status_code, answer.content

    def _failed(self, fault: str, *, is_write: bool) -> _Answer:
        """Note the fault, and answer as for a miss.

        A server that takes no writes may still be read.
        """
        if is_write:
            self.write_fault = fault
        else:
            self.read_fault = fault
        return HTTPStatus.NOT_FOUND, b""


class _Handler(BaseHTTPRequestHandler):
    server: _Relay

    def _answer(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        status, content = self.server.forward(self.command, self.path, body)
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_DELETE = _answer  # noqa: N815

    def log_message(self, format: str, *args: object) -> None:
        """The path would show the relay's entrance."""


def warn(url: Url, fault: str) -> None:
    report.warning(
        f"The compiler cache at {url} {fault}, so the build went on without it. "
        "Check compiler-cache-url, its password and the server."
    )


@contextmanager
def reached(url: Url, password: str, *, writes: bool) -> Iterator[str]:
    """The address for ccache."""
    user, own_password = url.login or ("", "")
    password = password or own_password
    if not url.is_web:
        # A Redis address may hold the password alone. ccache reads a password only after a user.
        user, password = (user, password) if password else ("", user)
        redaction.keep_secret(password)
        address = url.with_login(user or "default", password).private if password else str(url)
        # ccache's own 100 ms are too few for a server on another continent.
        yield f"{address} connect-timeout=1000" if url.parts.scheme == "redis" else address
        return
    bearer = password and f"Bearer {password}"
    authorization = url.with_login(user, password).authorization if user else bearer
    with _Relay(url, authorization, writes=writes) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{relay.server_port}{relay.entrance}"
        finally:
            relay.shutdown()
            if fault := relay.read_fault or relay.write_fault:
                warn(url, fault)
