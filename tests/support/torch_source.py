"""A small git repository that stands in for torch's source.

Like the real one it has a submodule, compiles C++, names its wheel after version.txt and the
commit, and records that commit in `torch.version`. `torch.answer()` calls the compiled code.
"""

import os
import subprocess

import pytest

from torchship.model.cell import Platform
from torchship.torch_source.blas import choose_blas

# For a test that compiles it in a workflow, where nothing can be downloaded.
needs_blas = pytest.mark.ci(
    conda=[f"--packages {','.join(choose_blas(Platform.host(), [], {}).packages)}"]
)

FILES = {
    "version.txt": "2.15.0a0\n",
    "pyproject.toml": """\
[build-system]
requires = ["setuptools>=77"]
build-backend = "setuptools.build_meta"
""",
    "setup.py": """\
import os
import subprocess
from pathlib import Path

from setuptools import Extension, setup

commit = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
version = f"{Path('version.txt').read_text().strip()}+git{commit[:7]}"
assert os.environ.get("USE_CUDA") == "0", "there is no CUDA code here"
facts = f"__version__ = {version!r}\\ngit_version = {commit!r}\\ncuda = hip = xpu = None\\n"
Path("torch/version.py").write_text(facts)
sources = ["csrc/answer.cpp", "csrc/step.cpp", "third_party/base/base.cpp"]
core = Extension("torch.core", sources)
setup(name="torch", version=version, packages=["torch"], ext_modules=[core])
""",
    "torch/__init__.py": """\
import ctypes
import types
from pathlib import Path

from torch import version

__version__ = version.__version__
_C = types.SimpleNamespace(_GLIBCXX_USE_CXX11_ABI=True)
answer = ctypes.CDLL(str(next(Path(__file__).parent.glob("core.*so")))).answer
""",
    "csrc/answer.cpp": 'int base(), step();\nextern "C" int answer() { return base() + step(); }\n',
    "csrc/step.cpp": "int step() { return 2; }\n",
}


def _git(folder, *arguments):
    identity = ["-c", "user.name=Tests", "-c", "user.email=tests@example.invalid"]
    variables = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", *identity, "-c", "protocol.file.allow=always", *map(str, arguments)]
    return subprocess.check_output(command, cwd=folder, env=variables, text=True).strip()


def _commit(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    if not (folder / ".git").exists():
        _git(folder, "init", "--quiet", "--initial-branch=main")
        _git(folder, "config", "uploadpack.allowAnySHA1InWant", "true")
        _git(folder, "config", "uploadpack.allowFilter", "true")
    _git(folder, "add", "--all")
    _git(folder, "commit", "--quiet", "--message", "Change the source")
    return _git(folder, "rev-parse", "HEAD")


class TorchSource:
    """`url` is the repository, `head` its newest commit, and `answer` what that commit returns."""

    COMPILED_FILES = 3

    def __init__(self, folder):
        self.path = folder / "pytorch"
        self.url = self.path.as_uri()
        self.answer = 42
        _commit(folder / "base", {"base.cpp": "int base() { return 40; }\n"})
        _commit(self.path, FILES)
        self.git("submodule", "--quiet", "add", "../base", "third_party/base")
        self.commit({})

    def git(self, *arguments):
        return _git(self.path, *arguments)

    def commit(self, files):
        self.head = _commit(self.path, files)
        return self.head

    def change(self):
        """Commit a change to one of the compiled files."""
        self.answer += 1
        return self.commit({"csrc/step.cpp": f"int step() {{ return {self.answer - 40}; }}\n"})
