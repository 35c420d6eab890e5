"""The indexes that a workflow's steps see: torch's, in its official layout, and two mirrors."""

import base64
import datetime
import email
import functools
import hashlib
import html
import json
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from filelock import FileLock

from support import DEV_DIR, ROOT, cli, conda_listing, real_torch, wheels
from torchship.environment import lock

FOLDER = DEV_DIR / "act"
MIRROR = FOLDER / "mirror"
CONDA_LOCKS = DEV_DIR / "cache/conda/mirrored"
# The namespace is the test's own, and uv's cache knows a file by its address.
PORT = 18080


def _locked():
    FOLDER.mkdir(parents=True, exist_ok=True)
    return FileLock(FOLDER / "lock")


def _metadata(wheel):
    with zipfile.ZipFile(wheel) as archive:
        pattern = r"[^/]+\.dist-info/METADATA"
        return archive.read(next(n for n in archive.namelist() if re.fullmatch(pattern, n)))


def torch_requirements():
    declared = email.message_from_bytes(_metadata(real_torch.find())).get_all("Requires-Dist")
    return [requirement for requirement in declared if "extra ==" not in requirement]


def mirror(requirements):
    """Download these and what they need, once. This needs the network."""
    done = MIRROR / f".{hashlib.sha256(repr(sorted(requirements)).encode()).hexdigest()[:16]}"
    if done.exists() or not requirements:
        return
    with _locked(), tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
        command += [f"--python-version={real_torch.PYTHON_VERSION}", "-d", scratch]
        subprocess.run([*command, *requirements], check=True)
        MIRROR.mkdir(exist_ok=True)
        for wheel in Path(scratch).iterdir():
            if not (MIRROR / wheel.name).exists():
                wheel.rename(MIRROR / wheel.name)
        done.touch()


def mirror_conda(arguments):
    """Fill the package cache with what `setup-conda ARGUMENTS` installs, and return its lock.

    This needs the network.
    """
    if "--python-version" not in arguments:
        arguments = ["--python-version", real_torch.PYTHON_VERSION, *arguments]
    toolchain = (ROOT / "scripts/torchship/environment/spec.py").read_text()
    made = CONDA_LOCKS / hashlib.sha256(repr([arguments, toolchain]).encode()).hexdigest()[:16]
    if not made.exists():
        with _locked(), tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            cli.run("setup-conda", "--prefix=env", f"--lock-file={made}", *arguments, cwd=scratch)
    return made


def _repodata(subdir, planned, locks):
    """Lists the cache's packages, so none is ever downloaded, and those that are only planned."""
    found = {"packages": {}, "packages.conda": {}}
    for path in locks or CONDA_LOCKS.glob("[!.]*"):
        for package in lock.read(path).packages:
            if package.subdir == subdir:
                record = {name: value for name, value in vars(package).items() if value != ""}
                record["python_site_packages_path"] = record.pop("site_packages", None)
                kind = "packages.conda" if package.file.endswith(".conda") else "packages"
                found[kind][package.file] = record
    records = [record for kind in found.values() for record in kind.values()]
    real = {(each["name"], *each["version"].split(".")[:2]) for each in records}
    for file, each in planned.items() if subdir != "noarch" else ():
        if (each["name"], *each["version"].split(".")[:2]) not in real:
            found["packages.conda"][file] = each
    return json.dumps({"info": {"subdir": subdir}, **found}).encode()


def _copy_compressed(source, entry, target):
    """Copy a member without inflating it, which for torch would take half a minute."""
    source.fp.seek(entry.header_offset + 26)
    source.fp.seek(sum(struct.unpack("<HH", source.fp.read(4))), 1)
    entry.header_offset = target.start_dir
    entry.flag_bits &= ~0x08
    target.fp.seek(target.start_dir)
    target.fp.write(entry.FileHeader() + source.fp.read(entry.compress_size))
    target.start_dir = target.fp.tell()
    target.filelist.append(entry)


def _relabel(wheel, version, destination):
    old = real_torch.TORCH_VERSION
    info = f"torch-{version}.dist-info"
    with zipfile.ZipFile(wheel) as source, zipfile.ZipFile(destination, "w") as target:
        changed = {
            name.replace(old, version): source.read(name).replace(old.encode(), version.encode())
            for name in ("torch/version.py", f"torch-{old}.dist-info/METADATA")
        }
        record = source.read(f"torch-{old}.dist-info/RECORD").decode().replace(old, version)
        for name, data in changed.items():
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            record = re.sub(
                rf"(?m)^{re.escape(name)},.*", f"{name},sha256={digest},{len(data)}", record
            )
        changed[f"{info}/RECORD"] = record.encode()
        for entry in source.infolist():
            entry.filename = entry.filename.replace(old, version)
            if entry.filename not in changed:
                _copy_compressed(source, entry, target)
        for name, data in changed.items():
            target.writestr(name, data)


@functools.cache
def nightly_torch():
    """The real torch under a nightly's version. It is made anew before it would count as stale."""
    today = datetime.datetime.now(datetime.UTC).date()
    recent = [f"{today - datetime.timedelta(days):%Y%m%d}" for days in (2, 1, 0)]
    versions = [real_torch.TORCH_VERSION.replace("+", f".dev{day}+") for day in recent]
    source = real_torch.find()
    paths = [FOLDER / source.name.replace(real_torch.TORCH_VERSION, each) for each in versions]
    with _locked():
        if not any(path.exists() for path in paths):
            for outdated in FOLDER.glob("torch-*.whl"):
                outdated.unlink()
            _relabel(source, versions[-1], FOLDER / "partial")
            (FOLDER / "partial").rename(paths[-1])
    return next(path for path in paths if path.exists())


def _project(wheel):
    return re.sub(r"[-_.]+", "-", wheel.name.partition("-")[0]).lower()


class Indexes:
    """torch's starts with the real CPU wheel alone, on all three channels."""

    torch_url = f"http://127.0.0.1:{PORT}/whl"
    pypi_url = f"http://127.0.0.1:{PORT}/simple"
    conda_url = f"http://127.0.0.1:{PORT}/conda"

    def __init__(self, scratch):
        self.scratch = scratch
        self.files = {}
        self.planned = {}
        # If any are given, only their packages are listed.
        self.conda_locks = []
        self.nightly_version = nightly_torch().name.split("-")[1]
        self.add(nightly_torch(), "nightly")
        self.add(real_torch.find(), "test")
        self.add(real_torch.find(), "release")
        for wheel in MIRROR.glob("*.whl"):
            self.add_to_pypi(wheel)
        self._server = ThreadingHTTPServer(("127.0.0.1", PORT), self._handler())
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def variables(self):
        """What sends a step here."""
        return {
            "AWS_EC2_METADATA_DISABLED": "true",
            "PIP_INDEX_URL": self.pypi_url,
            "TORCHSHIP_CONDA_MIRROR": self.conda_url,
            "TORCHSHIP_RETRY_DELAY": "0.01",
            "TORCHSHIP_TORCH_INDEX_URL": self.torch_url,
        }

    def add(self, wheel, channel="nightly", variant="cpu"):
        folder = f"/whl/{variant}" if channel == "release" else f"/whl/{channel}/{variant}"
        self.files[f"{folder}/{_project(wheel)}/{wheel.name}"] = wheel

    def add_to_pypi(self, wheel):
        self.files[f"/simple/{_project(wheel)}/{wheel.name}"] = wheel

    def list_torch(self, pythons, *, channel="nightly", variants=("cpu",), machines=("x86_64",)):
        """List empty torch wheels beside the real one, for cells that are planned and not built."""
        real = self.nightly_version if channel == "nightly" else real_torch.TORCH_VERSION
        for python in pythons:
            self.planned |= conda_listing.python(python)
        for variant in variants:
            if cuda := re.fullmatch(r"cu(\d+)(\d)", variant):
                self.planned |= conda_listing.cuda(f"{cuda[1]}.{cuda[2]}")
            for abi in ("cp" + python.replace(".", "") for python in pythons):
                for machine in machines:
                    tag = f"{abi.rstrip('t')}-{abi}-manylinux_2_28_{machine}"
                    version = real.replace("cpu", variant)
                    if f"torch-{version}-{tag}.whl" not in (
                        nightly_torch().name,
                        real_torch.find().name,
                    ):
                        stub = wheels.make_wheel(self.scratch, "torch", version, tag=tag)
                        self.add(stub, channel, variant)

    def page(self, folder):
        below = {path.removeprefix(folder) for path in self.files if path.startswith(folder)}
        names = sorted({"".join(path.partition("/")[:2]) for path in below})
        sidecar = {True: ' data-core-metadata="true"', False: ""}
        return "".join(
            f'<a href="{quote(name)}"{sidecar[name.endswith(".whl")]}>{html.escape(name)}</a>\n'
            for name in names
        ).encode()

    def _handler(indexes):  # noqa: N805
        class Handler(BaseHTTPRequestHandler):
            def start(self, status, length=0, **headers):
                self.send_response(status)
                headers |= {"Content-Length": length, "Cache-Control": "no-cache"}
                for name, value in headers.items():
                    self.send_header(name.replace("_", "-"), str(value))
                self.end_headers()
                return self.command == "GET"

            def send_wheel(self, wheel):
                tag = f'"{wheel.stat().st_size}-{wheel.stat().st_mtime_ns}"'
                if self.headers["If-None-Match"] == tag:
                    self.start(304, ETag=tag)
                elif self.start(200, wheel.stat().st_size, ETag=tag):
                    with wheel.open("rb") as file:
                        shutil.copyfileobj(file, self.wfile, 1 << 20)

            def do_GET(self):
                path = unquote(urlsplit(self.path).path)
                if path in indexes.files:
                    return self.send_wheel(indexes.files[path])
                wheel = indexes.files.get(path.removesuffix(".metadata"))
                body = _metadata(wheel) if wheel else indexes.page(path.rstrip("/") + "/")
                if found := re.fullmatch(r"/conda/([\w-]+)/repodata\.json", path):
                    body = _repodata(found[1], indexes.planned, indexes.conda_locks)
                # torch's index is a bucket, which forbids what it does not hold.
                status = 200 if body else 403 if path.startswith("/whl/") else 404
                if self.start(status, len(body), Content_Type="text/html"):
                    self.wfile.write(body)

            do_HEAD = do_GET  # noqa: N815

            def log_message(self, *_):
                pass

        return Handler

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
