import ctypes
import zipfile
from pathlib import Path

import pytest

from support import cli
from support.torch_index import make_torch


def _environment(folder, compiler):
    make_torch(folder / "links", "2.13.0+cpu")
    make_torch(folder / "links", "2.14.0+cpu")
    where = ["--prefix", folder / "env"]
    cli.run("setup-conda", *where, "--python-version=3.11", "--compiler", compiler, cwd=folder)
    links = {"PIP_FIND_LINKS": folder / "links"}
    cli.run("install-pytorch", *where, "--torch-version=2.13.0", cwd=folder, env=links)
    return folder / "env"


@pytest.fixture(scope="session")
def gcc(tmp_path_factory):
    """A real toolchain with a stand-in torch 2.13, whose source also offers 2.14."""
    return _environment(tmp_path_factory.mktemp("gcc"), "gcc")


@pytest.fixture(scope="session")
def clang(tmp_path_factory):
    return _environment(tmp_path_factory.mktemp("a-longer-name-for-clang"), "clang")


@pytest.fixture
def new_environment(tmp_path):
    return lambda compiler: _environment(tmp_path, compiler)


class Built:
    def __init__(self, result, scratch):
        self.result, self._scratch = result, scratch
        self.path = Path(result.json["wheel"])
        self.sha256 = result.json["sha256"]

    def read(self, glob):
        with zipfile.ZipFile(self.path) as wheel:
            (name,) = (name for name in wheel.namelist() if Path(name).match(glob))
            return wheel.read(name)

    def call(self, glob="*.so"):
        """What `int answer()` of that library returns, loaded with this machine's libstdc++."""
        library = self._scratch / f"{self.sha256}-{len(list(self._scratch.iterdir()))}.so"
        library.write_bytes(self.read(glob))
        return ctypes.CDLL(library).answer()


@pytest.fixture
def build(torchship, gcc, tmp_path, tmp_path_factory):
    def run(project, *arguments, prefix=gcc, expect=0, env=None):
        env = {"PIP_FIND_LINKS": prefix.parent / "links", **(env or {})}
        options = ["--json", "--prefix", prefix, "--output-dir", tmp_path / "out", *arguments]
        result = torchship("build-wheel", project, *options, expect=expect, env=env)
        return Built(result, tmp_path_factory.mktemp("loaded")) if expect == 0 else result

    return run
