import os
import venv

import pytest

from support.torch_index import TorchIndex
from torchship.model.cell import Platform, Python, Variant
from torchship.model.versions import VersionSpec
from torchship.pytorch.commands import TorchOptions
from torchship.pytorch.resolve import Resolver


@pytest.fixture(autouse=True)
def _own_sources(monkeypatch, tmp_path):
    """Each test has an empty cache, and none of the machine's own package sources."""
    for name in list(os.environ):
        if name.endswith(("_FIND_LINKS", "_EXTRA_INDEX_URL", "_CONSTRAINT")) or name in (
            "UV_INDEX",
            "VIRTUAL_ENV",
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("TORCHSHIP_CACHE_DIR", str(tmp_path / "cache"))


def _served(index, serve):
    index.server = serve(index)
    index.url = index.server.url
    return index


@pytest.fixture
def pypi(tmp_path, serve, monkeypatch):
    pypi = _served(TorchIndex(tmp_path / "pypi", missing=404), serve)
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_INDEX_URL", pypi.url)
    return pypi


@pytest.fixture
def index(tmp_path, serve, monkeypatch, pypi):
    """The official index, on a machine where conda-forge is not a default source."""
    index = _served(TorchIndex(tmp_path / "index"), serve)
    monkeypatch.setenv("TORCHSHIP_TORCH_INDEX_URL", index.url)
    monkeypatch.setenv("CI", "true")
    return index


@pytest.fixture
def resolver():
    def make(**options):
        options.setdefault("torch_index_url", os.environ["TORCHSHIP_TORCH_INDEX_URL"])
        return Resolver(TorchOptions(**options))

    return make


@pytest.fixture
def resolve(resolver):
    def run(version="", *, variant=None, channel=None, python="3.11", cpu="x86_64", **options):
        return resolver(**options).resolve(
            Python.parse(python),
            Platform(cpu),
            variant and Variant.parse(variant),
            channel,
            VersionSpec.parse(version),
        )

    return run


@pytest.fixture
def new_prefix(tmp_path):
    def make(name):
        venv.create(tmp_path / name, symlinks=True)
        return tmp_path / name

    return make


@pytest.fixture
def prefix(new_prefix):
    return new_prefix("env é")


@pytest.fixture
def install(torchship, prefix):
    def run(*arguments, prefix=prefix, **options):
        return torchship("install-pytorch", "--json", "--prefix", prefix, *arguments, **options)

    return run
