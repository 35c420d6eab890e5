"""The builds of a small library for several torches, and a Python that has one of those."""

import subprocess
import sys
import zipfile

from support.binaries import library
from support.installed import ADD, MODULE, TAG, python_module, with_kernels
from support.torch_index import make_torch
from support.wheels import make_wheel
from torchship.model.cell import Python, Torch, Variant
from torchship.model.record import BuildRecord

# As torch's own does it.
OPS = "import ctypes, os\ndef load_library(path):\n    ctypes.CDLL(os.path.realpath(path))\n"
_SETS = """#include <stdlib.h>
__attribute__((constructor)) void run(void) { setenv("%s", "%d", 1); }
"""
INIT = '''\
"""A library that loads its binaries in every usual way."""
from __future__ import annotations

import ctypes
from pathlib import Path

import torch._ops

HERE = Path(__file__).resolve().parent
from demo import _C, version

for path in HERE.glob("libops*.so"):
    torch._ops.load_library(path)
front = ctypes.CDLL(str(HERE / "libfront.so"))
TABLE = (HERE / "table.txt").read_text()
'''


def number(torch):
    """What the binaries of a build return: 1213 for 2.12 with CUDA 13."""
    public, _, variant = torch.partition("+")
    return int(public.split(".")[1]) * 100 + int(variant[2:4] if variant != "cpu" else 0)


def module_of(name, value):
    """An extension whose `built` is the value."""
    create = "PyObject *module = PyModule_Create(&definition);"
    add = f'PyModule_AddIntConstant(module, "built", {value});'
    return python_module(name, None, f"{create} {add} return module;")


def files_for(torch):
    value = number(torch)
    files = {
        "demo/__init__.py": INIT,
        "demo/version.py": f"BUILT = {value}\n",
        "demo/table.txt": "the same",
        f"demo/_C.{MODULE}": module_of("_C", value),
        "demo/libops.so": library(source=_SETS % ("OPS", value)),
        # The same bytes in every build, but it needs a library that differs.
        "demo/libfront.so": library(
            imports=("back",), needs=("libback.so",), flags=("-Wl,-rpath,$ORIGIN/lib",)
        ),
        "demo/lib/libback.so": library(
            source=f"int back(void) {{ return {value}; }}", soname="libback.so"
        ),
        "demo/lib/libtied.so": library(imports=(ADD,), needs=("libc10.so",)),
    }
    if "+cu" in torch:
        files["demo/libops_cuda.so"] = with_kernels(library(source=_SETS % ("GPU", value)), "sm_80")
    return files


def make_part(
    folder, torch, files=None, *, version="1.0", recorded=True, requires=None, tag=TAG, **record
):
    """`files` adds to the usual ones, and None removes one."""
    public, _, variant = torch.partition("+")
    members = {k: v for k, v in (files_for(torch) | (files or {})).items() if v is not None}
    if recorded:
        built = Torch(torch, Variant.parse(variant))
        python = Python(sys.version_info.minor)
        members[f"demo-{version}.dist-info/torchship.json"] = bytes(
            BuildRecord(python=python, torch=built, **record)
        )
    pin = [f"torch=={'.'.join(public.split('.')[:2])}.*"] if requires is None else requires
    return make_wheel(folder / torch, "demo", version, tag=tag, files=members, requires=pin)


def unpack(wheel, site):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    return site


def run_beside(torch, site, code):
    """Runs the code with the unpacked `site` and a stand-in for that torch."""
    stub = make_torch(site.parent / "torches", torch, more={"torch/_ops.py": OPS})
    path = [str(site), str(unpack(stub, site.parent / "torches" / torch))]
    command = [sys.executable, "-ISB", "-c", f"import sys; sys.path += {path}\n{code}"]
    return subprocess.run(command, capture_output=True, text=True)
