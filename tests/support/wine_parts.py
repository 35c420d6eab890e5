"""What Windows programs need here: Debian 13's wine, and a conda channel. Each is made once.

Microsoft's licence lets anyone use the Visual C++ runtime, so the channel has it. The package
`ucrt` is a part of the Windows SDK, so the channel has an empty one, and wine's own serves.
"""

import asyncio
import hashlib
import io
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pefile
import rattler
from filelock import FileLock

from support import DEV_DIR, machine
from torchship.environment import channels

FOLDER = DEV_DIR / "wine" / hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]
ROOT, CHANNEL, PYTHON = FOLDER / "root", FOLDER / "channel", FOLDER / "python"
# The launcher takes the oldest Python that it can, which on GitHub's runners is this one.
PYTHON_VERSION, TORCH_VERSION = "3.11", "2.10.0"
_PYTHON = [f"python {PYTHON_VERSION}.*", "python_abi * *_cp311", "pip"]
_REAL = [*_PYTHON, "zlib", "m2-bash"]
_WINDOWS = [
    rattler.GenericVirtualPackage(
        rattler.PackageName("__win"), rattler.Version("10"), rattler.BuildString("0")
    )
]
# torch calls these as it starts, and wine 10 has only stubs. They take a half of one register.
_LACKING = {b"crealf": "660f6ec1c3", b"cimagf": "48c1e920660f6ec1c3"}


@contextmanager
def _making(folder):
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        yield (partial := Path(scratch, "partial"))
        partial.rename(folder)


def _make_root(root):
    command = ["mmdebstrap", "--variant=extract", "--include=wine,wine64,dash,coreutils,libc-bin"]
    with tempfile.TemporaryFile() as packed:
        subprocess.run([*command, "trixie", "-"], check=True, stdout=packed)
        packed.seek(0)
        root.mkdir()
        subprocess.run(["tar", "-xC", root, "--no-same-owner", "./usr"], check=True, stdin=packed)
    builtins = root / "usr/lib/x86_64-linux-gnu/wine/x86_64-windows"
    # Installing the package would do this.
    zlib = bytearray((root / "usr/x86_64-w64-mingw32/lib/zlib1.dll").read_bytes())
    zlib[64:96] = b"Wine builtin DLL".ljust(32, b"\0")
    (builtins / "zlib1.dll").write_bytes(zlib)
    runtime = pefile.PE(data=(builtins / "ucrtbase.dll").read_bytes())
    for export in runtime.DIRECTORY_ENTRY_EXPORT.symbols:
        if export.name in _LACKING:
            runtime.set_bytes_at_rva(export.address, bytes.fromhex(_LACKING[export.name]))
    (builtins / "ucrtbase.dll").write_bytes(runtime.write())


def _solve(channel, specs):
    subdirs = ["win-64", "noarch"]
    return asyncio.run(
        rattler.solve([channel], specs, platforms=subdirs, virtual_packages=_WINDOWS)
    )


def _pack(folder, name, version, files):
    """A conda package, and its entry in the channel."""
    index = {"name": name, "version": version, "build": "0", "build_number": 0, "subdir": "win-64"}
    paths = [{"_path": path, "path_type": "hardlink"} for path in files]
    info = {"index.json": index, "paths.json": {"paths": paths, "paths_version": 1}}
    members = {f"info/{path}": json.dumps(each).encode() for path, each in info.items()} | files
    with tarfile.open(path := folder / f"{name}-{version}-0.tar.bz2", "w:bz2") as tar:
        for member, content in members.items():
            entry = tarfile.TarInfo(member)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return {path.name: {**index, "depends": [], "sha256": digest, "size": path.stat().st_size}}


def download(requirement, folder):
    """PyPI's wheel for Windows."""
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "-d", folder]
    command += ["--platform=win_amd64", f"--python-version={PYTHON_VERSION}", requirement]
    subprocess.run(command, check=True)
    return next(Path(folder).glob(f"{requirement.partition('=')[0]}-*.whl"))


def _make_channel(channel):
    listed = {name: {"packages": {}, "packages.conda": {}} for name in ("win-64", "noarch")}
    for name in listed:
        (channel / name).mkdir(parents=True)
    for record in _solve(channels.address("conda-forge"), _REAL):
        if record.name.normalized != "ucrt":
            subdir, file = record.url.split("/")[-2:]
            urllib.request.urlretrieve(record.url, channel / subdir / file)
            kind = "packages.conda" if file.endswith(".conda") else "packages"
            listed[subdir][kind][file] = json.loads(record.to_json())
    with tempfile.TemporaryDirectory() as scratch:
        wheel = zipfile.ZipFile(download("ninja", scratch))
        ninja = wheel.read(next(n for n in wheel.namelist() if n.endswith("/ninja.exe")))
    # Not every mirror of conda-forge has its build tools for Windows, and no test here runs CMake.
    own = {"ucrt": {}, "cmake": {}, "ninja": {"Library/bin/ninja.exe": ninja}}
    for name, files in own.items():
        listed["win-64"]["packages"] |= _pack(channel / "win-64", name, "10.0.26100.0", files)
    for name, packages in listed.items():
        text = json.dumps({"info": {"subdir": name}, **packages})
        (channel / name / "repodata.json").write_text(text)


def _make_python(prefix):
    """The machine's own, which the launcher finds."""
    records = _solve(CHANNEL.as_uri(), _REAL)
    with tempfile.TemporaryDirectory(dir=FOLDER) as cache:
        options = {"platform": rattler.Subdir("win-64"), "show_progress": False}
        asyncio.run(rattler.install(records, prefix, cache_dir=Path(cache), **options))


def prepare():
    """This needs the network."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    with FileLock(FOLDER.parent / "lock"):
        for outdated in set(FOLDER.parent.glob("*/")) - {FOLDER}:
            shutil.rmtree(outdated)
        machine.install(machine.FOR_WINE)
        for folder, make in ((ROOT, _make_root), (CHANNEL, _make_channel), (PYTHON, _make_python)):
            if not folder.exists():
                with _making(folder) as partial:
                    make(partial)
