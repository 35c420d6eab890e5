import json

import pytest

from support.conda_listing import Listing
from support.torch_index import TorchIndex
from torchship.cli.main import exit_code
from torchship.core import report

PYPROJECT = '[project]\nname = "demo-lib"\nversion = "1.2.0"\nrequires-python = ">=3.10"\n'


class Index(TorchIndex):
    def offer(
        self, version, pythons=("3.11", "3.12"), variants=("cpu",), machines=("x86_64",), **more
    ):
        for variant in variants:
            for tag in tags(pythons, machines):
                self.add_torch(f"{version}+{variant}", tag=tag, **more)


def tags(pythons, machines=("x86_64",)):
    return [
        f"cp{(number := python.replace('.', '')).rstrip('t')}-cp{number}-manylinux_2_28_{machine}"
        for python in pythons
        for machine in machines
    ]


@pytest.fixture
def conda(serve, monkeypatch):
    """Stands in for conda-forge, with every usual Python and CUDA."""
    listing = Listing()
    monkeypatch.setenv("TORCHSHIP_CONDA_MIRROR", serve(listing).url)
    return listing


@pytest.fixture
def index(tmp_path_factory, serve, monkeypatch, conda):
    """An empty torch index on loopback, which `generate` uses as its only source."""
    made = Index(tmp_path_factory.mktemp("index"))
    made.server = serve(made)
    monkeypatch.setenv("TORCHSHIP_TORCH_INDEX_URL", made.server.url)
    monkeypatch.setenv("TORCHSHIP_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    return made


@pytest.fixture
def project(tmp_path):
    """Writes the files of a project into the test's folder, and returns that folder."""

    def write(config="", pyproject=PYPROJECT, **files):
        if pyproject is not None:
            (tmp_path / "pyproject.toml").write_text(f"{pyproject}\n[tool.torchship]\n{config}\n")
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path

    return write


class Outcome(dict):
    """A command's outputs, and what it logged."""

    log = ""

    @property
    def rows(self):
        return self["matrix"]["include"]

    @property
    def tests(self):
        return self["test-matrix"]["include"]

    def column(self, *keys, of="matrix"):
        picked = [tuple(row.get(key) for key in keys) for row in self[of]["include"]]
        return [values[0] for values in picked] if len(keys) == 1 else picked


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command line in this process, which spares the many small cases a start-up."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, env=None, expect=0):
        with monkeypatch.context() as patch:
            for name, value in (env or {}).items():
                patch.setenv(name, str(value))
            code = exit_code([*map(str, arguments), "--json"])
        report.reserve_stdout(False)
        printed = capsys.readouterr()
        assert code == expect, printed.err
        outcome = Outcome(json.loads(printed.out or "{}"))
        outcome.log = printed.err
        return outcome

    return call


@pytest.fixture
def generate(run, index):
    return lambda *arguments, **more: run(
        "generate-matrix", "--torch-sources=index", *arguments, **more
    )
