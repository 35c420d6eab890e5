"""HTTP servers on loopback."""

import functools
import socket
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: str
    headers: Message
    body: bytes


@dataclass
class Reply:
    """`cut_after` closes the connection after that many bytes of the body."""

    status: int = 200
    body: bytes | str = b""
    headers: dict = field(default_factory=dict)
    reason: str | None = None
    cut_after: int | None = None


class Server:
    """Answers each `Request` with `handle(request)`: a `Reply`, or None to hang up."""

    def __init__(self, handle):
        self.requests = requests = []

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                address = urlsplit(self.path)
                body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
                request = Request(
                    self.command, unquote(address.path), address.query, self.headers, body
                )
                requests.append(request)
                if (reply := handle(request)) is None:
                    return
                body = reply.body.encode() if isinstance(reply.body, str) else reply.body
                self.send_response(reply.status, reply.reason)
                for name, value in {"Content-Length": len(body), **reply.headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(body[: reply.cut_after])

            do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer  # noqa: N815

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


def folder(root, missing=404):
    """A handler that serves the files under `root`, as a static host does."""
    import mimetypes

    def handle(request):
        path = root / request.path.lstrip("/")
        if path.is_dir():
            if not request.path.endswith("/"):
                return Reply(301, headers={"Location": request.path + "/"})
            path /= "index.html"
        if not path.is_file():
            return Reply(missing)
        kind = mimetypes.guess_type(path)[0] or "application/octet-stream"
        return Reply(200, path.read_bytes(), {"Content-Type": kind})

    return handle


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@functools.cache
def _reserved_socket():
    reserved = socket.socket()
    reserved.bind(("127.0.0.1", 0))
    return reserved


def unreachable_url():
    """A loopback port that the tests hold and never listen on."""
    return f"http://127.0.0.1:{_reserved_socket().getsockname()[1]}/whl"
