import subprocess
import sys
import sysconfig
import textwrap

import pytest

from support.torch_index import make_torch
from support.wheels import make_wheel
from torchship.model.cell import Python, Torch, Variant
from torchship.model.record import BuildRecord

PYTHON = Python(sys.version_info.minor)
NATIVE = f"{PYTHON.abi_tag}-{PYTHON.abi_tag}-{sysconfig.get_platform().replace('-', '_')}"


def new_venv(folder, python=sys.executable):
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    return folder


class Library:
    """A project's folder, and wheels of its package `demo`."""

    python, native_tag = PYTHON, NATIVE

    def __init__(self, folder, torchship, prefix):
        self.folder, self.torchship, self.prefix = folder, torchship, prefix
        self.project = folder / "my projèct"
        self.project.mkdir()

    def write(self, files):
        for name, text in files.items():
            (self.project / name).parent.mkdir(parents=True, exist_ok=True)
            (self.project / name).write_text(textwrap.dedent(text))

    def compile(self, source, *flags):
        output = self.folder / "compiled.so"
        command = ["gcc", "-shared", "-fPIC", "-o", output, "-x", "c", "-", "-x", "none", *flags]
        subprocess.run(command, input=source.encode(), check=True)
        return output.read_bytes()

    def wheel(self, files=None, *, torch=None, name="demo", version="1.0", into="dist", **details):
        """With `torch`, the wheel has a build record that names this version."""
        files = {f"{name}/__init__.py": "ORIGIN = 'wheel'\n", **(files or {})}
        if torch:
            built = Torch(torch, Variant.parse(torch.partition("+")[2]))
            record = BuildRecord(python=PYTHON, torch=built)
            files[f"{name}-{version}.dist-info/torchship.json"] = bytes(record)
        details.setdefault("tag", NATIVE if any(".so" in n for n in files) else "py3-none-any")
        return make_wheel(self.folder / into, name, version, files=files, **details)

    def torch(self, version, **details):
        return make_torch(self.folder / "torches", version, **details)

    def use_new_prefix(self, python=sys.executable):
        self.prefix = new_venv(self.folder / "venv", python)

    def test(self, wheel, *arguments, env=None, **options):
        where = ["--prefix", self.prefix] if self.prefix else []
        variables = {"PIP_FIND_LINKS": self.folder / "torches", **(env or {})}
        arguments = ["test-wheel", wheel, *where, "--torch-sources=local", *arguments]
        return self.torchship(*arguments, cwd=self.project, env=variables, **options)


@pytest.fixture(scope="session")
def shared_venv(tmp_path_factory):
    return new_venv(tmp_path_factory.mktemp("shared") / "venv")


@pytest.fixture
def library(tmp_path, torchship, shared_venv):
    """It tests in an environment without torch that other tests share."""
    return Library(tmp_path, torchship, shared_venv)
