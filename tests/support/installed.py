"""Real virtual environments, with a stand-in torch and packages of tiny real libraries."""

import functools
import json
import subprocess
import sys
import sysconfig
import venv
import zipfile
from dataclasses import dataclass
from pathlib import Path

from support import DEV_DIR, binaries, device_code
from support.binaries import library
from support.wheels import make_wheel

PYTHON = f"python3.{sys.version_info.minor}"
ABI = f"cp3{sys.version_info.minor}"
TAG = f"{ABI}-{ABI}-manylinux_2_28_x86_64"
MODULE = f"cpython-3{sys.version_info.minor}-x86_64-linux-gnu.so"
ADD = "_ZN2at3addERKNS_6TensorE"
NEWER = "_ZN2at5newerEl"
STRING = "_ZN3c104warnERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
STREAM = "_ZN3c104cuda20getCurrentCUDAStreamEa"
_LOAD = """
import ctypes, glob, sys
ctypes.CDLL(glob.glob(sys.argv[1] + "/torch/_C.*")[0])
ctypes.CDLL(sys.argv[2])
"""
_MODULE = """
#include <Python.h>
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "%s"};
int value(void) { return %s; }
PyMODINIT_FUNC PyInit_%s(void) { %s return PyModule_Create(&definition); }
"""


def python_module(name, symbol=ADD, body="", *, head="", flags=(), include=None):
    """With a symbol of torch's, it loads only after torch."""
    source = head + _MODULE % (name, "need0()" if symbol else "0", name, body)
    linking = {"imports": (symbol,), "needs": ("libc10.so",)} if symbol else {}
    include = include or sysconfig.get_path("include")
    return library(source=source, flags=(f"-I{include}", *flags), **linking)


def extension(*imports, needs=(), flags=()):
    return library(imports=imports or (ADD,), needs=("libc10.so", *needs), flags=flags)


@functools.cache
def with_kernels(data, *codes):
    return binaries.with_section(data, ".nv_fatbin", device_code.fatbin(*codes))


def torch_files(version, kernels=("sm_80", "sm_90")):
    """Its Python files fail, since nothing may run them."""
    libraries = {
        "libc10.so": library(exports=(ADD, STRING, "aoti_torch_get_dim"), soname="libc10.so"),
        "libtorch_cpu.so": library(exports=("sgemm_",), soname="libtorch_cpu.so"),
    }
    if "+cu" in version:
        on_gpu = library(exports=(STREAM,), soname="libtorch_cuda.so")
        libraries["libtorch_cuda.so"] = with_kernels(on_gpu, *kernels)
        libraries["libcudart.so.13"] = library(soname="libcudart.so.13")
    return {
        "torch/__init__.py": "raise SystemExit('torch was run')",
        "torch/version.py": f"__version__ = '{version}'\nraise SystemExit('torch was run')",
        f"torch/_C.{MODULE}": library(needs=tuple(libraries), flags=("-Wl,-rpath,$ORIGIN/lib",)),
        **{f"torch/lib/{name}": data for name, data in libraries.items()},
    }


@dataclass(frozen=True)
class Installed:
    prefix: Path

    @classmethod
    def venv(cls, prefix, python=None):
        if python:
            subprocess.run([python, "-m", "venv", "--without-pip", prefix], check=True)
        else:
            venv.create(prefix, symlinks=True)
        return cls(prefix)

    @classmethod
    def conda(cls, prefix):
        (prefix / "conda-meta").mkdir(parents=True)
        cls(prefix).site.mkdir(parents=True)
        return cls(prefix)

    @property
    def python(self):
        return self.prefix / "bin/python"

    @property
    def site(self):
        usual = self.prefix / "lib" / PYTHON / "site-packages"
        return next(self.prefix.glob("lib/python3.*/site-packages"), usual)

    def add(self, name, files, version="1.0", *, installer="pip", tag=TAG, **more):
        """Returns its dist-info."""
        path = make_wheel(self.prefix / "wheels", name, version, tag=tag, files=files, **more)
        with zipfile.ZipFile(path) as archive:
            archive.extractall(self.site)
        info = self.site / f"{'-'.join(path.name.split('-')[:2])}.dist-info"
        (info / "INSTALLER").write_text(f"{installer}\n")
        return info

    def with_torch(self, version="2.13.0+cpu", *, installer="pip", **more):
        self.add("torch", torch_files(version, **more), version, installer=installer)
        return self

    def record_in_conda(self, name, version, paths):
        files = [str(path.relative_to(self.prefix)) for path in paths]
        record = json.dumps({"name": name, "version": version, "files": files})
        (self.prefix / f"conda-meta/{name}-{version}-0.json").write_text(record)

    def loads(self, member, env=None):
        """What the real loader says, after torch's libraries."""
        command = [self.python, "-IS", "-c", _LOAD, self.site, self.site / member]
        return subprocess.run(command, capture_output=True, env=env or {}).returncode == 0

    def runs(self, code):
        """Whether its Python gets to the end of the code, and then exits well."""
        command = [self.python, "-c", f"{code}\nprint('done')"]
        finished = subprocess.run(command, capture_output=True, env={}, cwd=self.prefix)
        return (finished.returncode, finished.stdout) == (0, b"done\n")

    def uv_install(self, *arguments):
        """From the registry, through the tests' cache."""
        command = ["uv", "pip", "install", "--quiet", "--python", self.python, *arguments]
        subprocess.run([*command, "--cache-dir", DEV_DIR / "cache/uv"], check=True)
        return self


def causes(entry):
    return [each["cause"] for each in entry["problems"]]


def commands(entry):
    return [each["command"] for each in entry["mends"] if each["command"]]
