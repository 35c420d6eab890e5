"""The same small extension and torch for macOS and for Windows, and PyPI's real wheels."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support import DEV_DIR, linked
from support.wheels import make_wheel


@dataclass(frozen=True)
class System:
    """`add`, `newer` and `wrap` are C++ symbols of torch's. The last is libtorch_python's."""

    name: str
    tag: str
    pypi_tag: str
    module: str
    add: str
    newer: str
    wrap: str

    def __repr__(self):
        return self.name

    def file_name(self, library):
        return f"lib{library}.dylib" if self is MACOS else f"{library}.dll"

    def library(self, name, *exports):
        if self is MACOS:
            return linked.dylib(f"@rpath/{self.file_name(name)}", exports=exports)
        return linked.dll(exports=exports)

    def extension(self, *, python=(), exports=(), **needs):
        """`needs` has the symbols to take, by a library's short name."""
        exports = ("PyInit__C", *exports)
        if self is MACOS:
            needs = {f"@rpath/{self.file_name(name)}": each for name, each in needs.items()}
            return linked.dylib(exports=exports, needs=needs, anywhere=python)
        needs = {self.file_name(name): each for name, each in needs.items()}
        return linked.dll(exports=exports, needs={**needs, "python3.dll": python})

    def torch_files(self, version, **libraries):
        cpu = (self.add, "aoti_torch_get_dim")
        libraries = {"c10": ("c10_value",), "torch_cpu": cpu, **libraries}
        return {
            "torch/version.py": f"__version__ = '{version}'\n",
            **{
                f"torch/lib/{self.file_name(name)}": self.library(name, *exports)
                for name, exports in libraries.items()
            },
        }

    def torch(self, folder, version="2.13.0", **libraries):
        files = self.torch_files(version, **libraries)
        return make_wheel(folder, "torch", version, tag=self.tag, files=files)

    def from_pypi(self, requirement):
        return from_pypi(requirement, self.pypi_tag)


def from_pypi(requirement, *tags):
    """The wheel for Python 3.12 with one of these platform tags. It is kept for the next run."""
    folder = DEV_DIR / "other-systems" / tags[0] / requirement
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
            download += ["--only-binary=:all:", "--python-version=3.12", requirement]
            download += [*(f"--platform={tag}" for tag in tags), "--dest", f"{scratch}/wheel"]
            subprocess.run(download, check=True)
            Path(scratch, "wheel").rename(folder)
    return next(folder.glob("*.whl"))


MACOS = System(
    "macOS",
    linked.MAC_TAG,
    "macosx_14_0_arm64",
    "demo/_C.so",
    "_ZN2at3addERKNS_6TensorE",
    "_ZN2at5newerEl",
    "_Z16THPVariable_WrapRKN2at10TensorBaseE",
)
WINDOWS = System(
    "Windows",
    linked.WINDOWS_TAG,
    "win_amd64",
    "demo/_C.pyd",
    "?add@at@@YA?AVTensor@1@AEBV21@@Z",
    "?newer@at@@YAXJ@Z",
    "?THPVariable_Wrap@@YAPEAU_object@@AEBVTensorBase@at@@@Z",
)
BOTH = (MACOS, WINDOWS)
