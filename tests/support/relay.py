"""A loopback relay in front of a real server, which spoils chosen requests."""

import re
import select
import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import unquote, urlsplit

_REQUEST = re.compile(rb"(GET|HEAD|POST|PUT|DELETE) (\S+) HTTP/1\.1\r\n")


def _refuse(client, status):
    head = f"HTTP/1.1 {status} Busy\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
    client.sendall(head.encode())
    client.shutdown(socket.SHUT_WR)
    while client.recv(1 << 16):
        pass


class Relay:
    """A context manager. `fault(method, path)` returns what happens to each request:

    None: nothing. A number: that status, and the server never hears of it. "cut": the connection
    ends inside the request. "lose": the server acts, and its answer is lost.
    """

    def __init__(self, url, fault=lambda method, path: None):
        self.fault, self.requests = fault, []
        upstream = urlsplit(url)
        carry = self._carry

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                address = (upstream.hostname, upstream.port)
                with suppress(OSError), socket.create_connection(address) as server:
                    carry(self.request, server)

        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        self._server.daemon_threads = True
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"

    def _carry(self, client, server):
        fault = None
        while True:
            source = select.select([client, server], [], [])[0][0]
            if not (data := source.recv(1 << 16)):
                return
            if source is server:
                if fault == "lose" and not data.startswith(b"HTTP/1.1 100"):
                    return
                client.sendall(data)
                continue
            if found := _REQUEST.match(data):
                self.requests.append(request := (found[1].decode(), unquote(found[2].decode())))
                if isinstance(fault := self.fault(*request), int):
                    return _refuse(client, fault)
            body = data.partition(b"\r\n\r\n")[2] if found else data
            if fault == "cut" and (body or found[1] not in (b"POST", b"PUT")):
                return server.sendall(data[: len(data) - max(1, len(body) // 2)])
            server.sendall(data)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
