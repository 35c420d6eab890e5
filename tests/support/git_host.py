"""Bare git repositories, served over HTTP with a token, and a stand-in for GitHub's comments."""

import base64
import gzip
import io
import itertools
import json
import os
import re
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlsplit

from support.servers import Reply

GIT_ENV = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Tests",
    "GIT_AUTHOR_EMAIL": "tests@example.invalid",
    "GIT_COMMITTER_NAME": "Tests",
    "GIT_COMMITTER_EMAIL": "tests@example.invalid",
}


class Symlink(str):
    pass


def write_site(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


class BareRepository:
    """Like GitHub's, it filters fetches and checks what is pushed."""

    def __init__(self, path, filters=True):
        self.path = path
        path.mkdir(parents=True)
        self.git("init", "--quiet", "--bare", "--initial-branch=main")
        self.git("config", "uploadpack.allowFilter", str(filters).lower())
        self.git("config", "receive.fsckObjects", "true")
        self.git("config", "receive.autoGc", "false")

    def __str__(self):
        return str(self.path)

    def git_bytes(self, *arguments, stdin=b""):
        finished = subprocess.run(
            ["git", *arguments],
            cwd=self.path,
            env={**os.environ, **GIT_ENV},
            input=stdin,
            capture_output=True,
        )
        assert finished.returncode == 0, finished.stderr
        return finished.stdout

    def git(self, *arguments, stdin=b""):
        return self.git_bytes(*arguments, stdin=stdin).decode().strip()

    def tip(self, branch="gh-pages"):
        return self.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")

    def commits(self, branch="gh-pages"):
        return int(self.git("rev-list", "--count", branch))

    def files(self, branch="gh-pages"):
        """Every file's bytes, by path."""
        rows = self.git("ls-tree", "-rz", branch).split("\0")[:-1]
        names = {row.partition("\t")[2]: row.split()[2] for row in rows}
        wanted = "\n".join(names.values()).encode()
        stream = io.BytesIO(self.git_bytes("cat-file", "--batch", stdin=wanted))
        return {path: stream.read(int(stream.readline().split()[2]) + 1)[:-1] for path in names}

    def json(self, path):
        return json.loads(self.git("show", f"gh-pages:{path}"))

    def commit(self, files, branch="gh-pages"):
        """Commit as another tool would. None deletes a file."""
        script = f"commit refs/heads/{branch}\ncommitter T <t@example.invalid> 0 +0000\ndata 1\nx\n"
        script += f"from {tip}\n" if (tip := self.tip(branch)) else ""
        for path, text in files.items():
            mode = "120000" if isinstance(text, Symlink) else "100644"
            if text is None:
                script += f"D {path}\n"
            else:
                script += f"M {mode} inline {path}\ndata {len(text.encode())}\n{text}\n"
        self.git("fast-import", "--quiet", stdin=script.encode())

    def hook(self, name, script):
        path = self.path / "hooks" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)


class GitHttpServer:
    """git's own http-backend over the repositories in `root`.

    `tokens` maps each token to 'read' or 'write'. `before` and `after` are called with a request's
    step ('fetch', 'offer', 'push') and may return a status to answer with in place of git's.
    """

    def __init__(self, root, tokens):
        self.root, self.tokens = root, tokens
        self.before = self.after = lambda step: None
        self.seen_tokens = set()
        self.sent = self.received = 0
        host = self

        class Handler(BaseHTTPRequestHandler):
            def body(self):
                if self.headers.get("Transfer-Encoding") != "chunked":
                    return self.rfile.read(int(self.headers.get("Content-Length") or 0))
                chunks = []
                while size := int(self.rfile.readline(), 16):
                    chunks.append(self.rfile.read(size + 2)[:-2])
                self.rfile.readline()
                return b"".join(chunks)

            def answer(self):
                status, headers, body = host.answer(self, self.body())
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(body)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = answer  # noqa: N815

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 64

            def handle_error(self, *_):
                """Tests kill clients in the middle of a request."""

        self._server = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def answer(self, request, body):
        credentials = request.headers.get("Authorization", "").removeprefix("Basic ")
        token = base64.b64decode(credentials).decode().partition(":")[2]
        self.seen_tokens.add(token)
        text = {"Content-Type": "text/plain"}
        if token not in self.tokens:
            return 401, {**text, "WWW-Authenticate": 'Basic realm="git"'}, b"Invalid token.\n"
        step = "fetch"
        if "git-receive-pack" in request.path:
            step = "push" if request.command == "POST" else "offer"
            if self.tokens[token] != "write":
                return 403, text, b"Write access to repository not granted.\n"
        if status := self.before(step):
            return status, text, b""
        self.received += len(body)
        if request.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        address = urlsplit(request.path)
        variables = {
            **GIT_ENV,
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REMOTE_USER": "tests",
            "REQUEST_METHOD": request.command,
            "PATH_INFO": address.path,
            "QUERY_STRING": address.query,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        }
        said = subprocess.run(
            ["git", "http-backend"], env=variables, input=body, capture_output=True
        ).stdout
        if status := self.after(step):
            return status, text, b""
        head, _, content = said.partition(b"\r\n\r\n")
        self.sent += len(content)
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200").split()[0]), headers, content

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


class CommentsApi:
    """A handler for `serve`: the issue comments of pull request 7 of acme/library.

    `tokens` maps a token to its user's login, or to None for a job's token.
    """

    def __init__(self, tokens):
        self.tokens = tokens
        self.comments = []
        self.may_write = True
        self.lose_next_answer = False
        self._ids = itertools.count(1000)

    def add(self, body, login=None):
        user = {"login": login or "github-actions[bot]", "type": "User" if login else "Bot"}
        self.comments.append({"id": next(self._ids), "body": body, "user": user})
        return self.comments[-1]

    @staticmethod
    def _reply(status, answer):
        answer = {"message": answer} if isinstance(answer, str) else answer
        return Reply(status, json.dumps(answer), {"Content-Type": "application/json"})

    def __call__(self, request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in self.tokens:
            return self._reply(401, "Bad credentials")
        login = self.tokens[token]
        asks_user = request.path == "/user"
        if (asks_user and not login) or (request.method != "GET" and not self.may_write):
            return self._reply(403, "Resource not accessible by integration")
        if asks_user:
            return self._reply(200, {"login": login, "type": "User"})
        body = json.loads(request.body or "{}").get("body")
        if request.method in ("POST", "PATCH") and not 0 < len(body or "") <= 65536:
            return self._reply(422, "Validation Failed")
        if request.path == "/repos/acme/library/issues/7/comments":
            return self._thread(request, body, login)
        found = re.fullmatch(r"/repos/acme/library/issues/comments/(\d+)", request.path)
        for comment in self.comments:
            if found and comment["id"] == int(found[1]) and request.method == "PATCH":
                comment["body"] = body
                return self._reply(200, comment)
            if found and comment["id"] == int(found[1]) and request.method == "DELETE":
                self.comments.remove(comment)
                return Reply(204)
        return self._reply(404, "Not Found")

    def _thread(self, request, body, login):
        if request.method == "GET":
            query = {name: int(values[0]) for name, values in parse_qs(request.query).items()}
            size = min(query.get("per_page", 30), 100)
            return self._reply(200, self.comments[(query.get("page", 1) - 1) * size :][:size])
        if request.method != "POST":
            return self._reply(404, "Not Found")
        comment = self.add(body, login)
        lost, self.lose_next_answer = self.lose_next_answer, False
        return None if lost else self._reply(201, comment)


def pull_request(action="synchronize", head="acme/library", base="main"):
    """The payload of an event of pull request 7."""
    return {
        "action": action,
        "number": 7,
        "repository": {"default_branch": "main", "full_name": "acme/library"},
        "pull_request": {
            "number": 7,
            "head": {
                "sha": "c0ffee" * 6 + "c0ff",
                "ref": "topic",
                "repo": head and {"full_name": head},
            },
            "base": {"ref": base, "repo": {"full_name": "acme/library"}},
            "labels": [],
        },
    }
