"""Real package servers on loopback, and real installers to read them."""

import hashlib
import os
import re
import subprocess
import sys
import time

import requests

from support import servers

INSTALLERS = ("pip", "uv")


class _Server:
    """A context manager. It has `upload_url`, `index_url`, `user` and `password`."""

    user = "publisher"
    password = "loopback-only-pässword"

    def __init__(self, folder):
        self.folder = folder
        self.port = servers.free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        folder.mkdir(parents=True, exist_ok=True)

    @property
    def env(self):
        return {"TORCHSHIP_USER": self.user, "TORCHSHIP_TOKEN": self.password}

    def _start(self, command):
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                requests.get(self.url, timeout=60, allow_redirects=False)
                return self
            except requests.ConnectionError:
                time.sleep(0.05)
        self.__exit__()
        raise AssertionError(f"{command[0]} did not start:\n{(self.folder / 'log').read_text()}")

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


class PypiServer(_Server):
    """pypiserver, which keeps its files in `packages`. `flags` are more of its own."""

    password = "loopback-only-password"

    def __init__(self, folder, *flags):
        super().__init__(folder)
        self.flags = flags
        self.packages = folder / "packages"
        self.upload_url, self.index_url = f"{self.url}/", f"{self.url}/simple/"

    def __enter__(self):
        from passlib.apache import HtpasswdFile

        self.packages.mkdir(exist_ok=True)
        users = HtpasswdFile(self.folder / "users", new=True)
        users.set_password(self.user, self.password)
        users.save()
        command = [sys.executable, "-m", "pypiserver", "run", "--host=127.0.0.1"]
        command += [f"--port={self.port}", "--disable-fallback", f"--passwords={users.path}"]
        return self._start([*command, *self.flags, self.packages])


class Devpi(_Server):
    """devpi with one index, which is volatile: the server itself would overwrite a file."""

    def _create(self, path, settings, login):
        details = {"json": settings, "auth": login, "headers": {"Accept": "application/json"}}
        response = requests.put(f"{self.url}/{path}", timeout=60, **details)
        assert response.ok, response.text

    def __enter__(self):
        state = f"--serverdir={self.folder / 'state'}"
        root = ("root", "loopback-only-root")
        init = ["devpi-init", state, "--no-root-pypi", f"--root-passwd={root[1]}"]
        subprocess.run(init, check=True, capture_output=True)
        command = ["devpi-server", state, "--host=127.0.0.1", f"--port={self.port}"]
        # At its usual cost, deriving the server's key takes half a minute.
        self._start([*command, "--offline-mode", "--argon2-memory-cost=64", "--argon2-time-cost=1"])
        self.upload_url = f"{self.url}/{self.user}/wheels/"
        self.index_url = f"{self.upload_url}+simple/"
        try:
            self._create(self.user, {"password": self.password}, root)
            login = (self.user.encode(), self.password.encode())
            self._create(f"{self.user}/wheels", {"volatile": True}, login)
        except BaseException:
            self.__exit__()
            raise
        return self


def installer_environment(index_url):
    """Variables under which pip and uv take `index_url` for PyPI, and know no other index."""
    kept = {name: value for name, value in os.environ.items() if not re.match("PIP_|UV_", name)}
    return {
        **kept,
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_INDEX_URL": index_url,
        "PIP_NO_CACHE_DIR": "1",
        "UV_DEFAULT_INDEX": index_url,
        "UV_NO_CACHE": "1",
        "UV_NO_CONFIG": "1",
        "UV_PYTHON": sys.executable,
    }


def versions_in(site):
    """The version of each distribution in this folder, by name."""
    return dict(path.stem.split("-") for path in site.glob("*.dist-info"))


def install(installer, index_url, site, *arguments, python=None):
    """Install into the folder `site`, and return what it then holds."""
    program = [sys.executable, "-m", "pip"] if installer == "pip" else ["uv", "pip"]
    command = [*program, "install", "--no-compile", "--target", site, *arguments]
    other = dict.fromkeys(["PIP_PYTHON", "UV_PYTHON"], str(python)) if python else {}
    finished = subprocess.run(
        command, env=installer_environment(index_url) | other, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return versions_in(site)


def hashes(paths):
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}


def served(index_url, project="demo"):
    """The SHA-256 of each file that a project's page links. Every link must lead to its hash."""
    from pypi_simple import ProjectPage

    response = requests.get(f"{index_url.rstrip('/')}/{project}/", timeout=60)
    if response.status_code in (403, 404):
        return {}
    found = {}
    for each in ProjectPage.from_response(response, project).packages:
        links = [(each.url, each.digests)]
        links += [(each.metadata_url, each.metadata_digests)] * bool(each.has_metadata)
        for url, digests in links:
            answer = requests.get(url, timeout=60)
            assert answer.ok, f"{url} is linked, and answers {answer.status_code}"
            for name, digest in (digests or {}).items():
                assert hashlib.new(name, answer.content).hexdigest() == digest, url
            found.setdefault(each.filename, hashlib.sha256(answer.content).hexdigest())
    return found
