"""Who provides a DLL, going by its name in lower case."""

from __future__ import annotations

import re
from pathlib import Path

from delvewheel import _dll_list

from torchship.model import accelerators
from torchship.platforms.interfaces import Library
from torchship.wheelfile.contents import Binary

OPENMP = "libiomp5md.dll"
_TORCH = re.compile(
    rf"(c10|torch|caffe2|shm)(_(cpu|python|global_deps|{accelerators.TORCH_LIBRARY})\w*)?\.dll"
)
_PYTHON = re.compile(r"python3(\d*)(t?)(_d)?\.dll")
_OPENMP = re.compile(r"(libiomp5md|libomp|libgomp|vcomp)[\w.-]*\.dll")
# torch cannot be imported without Microsoft's redistributable package, which installs all these.
_VISUAL_CXX = re.compile(
    r"(vcruntime140(_1|_threads)?|msvcp140(_[12]|_atomic_wait|_codecvt_ids)?"
    r"|concrt140|vcomp140|vccorlib140)\.dll"
)
# In torch/lib. Windows' builds hold their CUDA libraries, where Linux's require packages.
_BESIDE_TORCH = re.compile(r"(libiomp5md|libiompstubs5md|uv|asmjit|fbgemm|zlibwapi)\.dll")
# delvewheel's list is of Windows 7. torch needs Windows 10, which also has these.
_WINDOWS_10 = re.compile(
    r"(bcryptprimitives|combase|coremessaging|d3d1[12]|d3d11on12|d3dcompiler_47|dcomp|dxcore|dxva2"
    r"|icu|kernelbase|mfcore|mfsensorgroup|mscms|shcore|ucrtbase|windows\.[\w.]+"
    r"|winsqlite3|xaudio2_9|xinput1_4)\.dll"
)
_MACHINES = {"x86": "I386", "x86_64": "AMD64", "arm64": "ARM64"}


def is_torch(name: str) -> bool:
    return bool(_TORCH.fullmatch(name))


def is_python(name: str) -> bool:
    return bool(_PYTHON.fullmatch(name))


def python_abi(name: str) -> str:
    """The one Python that has this DLL, such as 'cp312'; '' for python3.dll and any other."""
    found = _PYTHON.fullmatch(name)
    return f"cp3{found[1]}{found[2]}" if found and found[1] else ""


def is_openmp(name: str) -> bool:
    return bool(_OPENMP.fullmatch(name))


def gpu_kind(name: str) -> str:
    """The accelerator whose toolkit, or whose build of torch, has this library; or ''."""
    if is_torch(name):
        return accelerators.of_torch_library(name)
    return accelerators.of_toolkit_library(name, "windows")


def library(name: str) -> Library:
    name = name.lower()
    # CUDA 11 named it cudart64_110.dll.
    runtime = re.match(r"cudart64_(\d\d)", name)
    return Library(is_torch(name), is_python(name), gpu_kind(name), runtime and int(runtime[1]))


def comes_with_torch(name: str, torch_folder: Path | None) -> bool:
    """Whether torch or the GPU's driver has it. `torch_folder` is the installed torch, if any."""
    if is_torch(name) or _BESIDE_TORCH.fullmatch(name) or gpu_kind(name):
        return True
    files = torch_folder.glob("lib/*") if torch_folder else ()
    return any(each.name.lower() == name for each in files)


def every_user_has(name: str, architecture: str) -> bool:
    """Whether it comes with Windows, with Python, or with what torch itself needs."""
    machine = _dll_list.MachineType[_MACHINES.get(architecture, "AMD64")]
    of_windows = name in _dll_list.ignore_names[machine] or name.startswith("ext-ms-")
    patterns = (*_dll_list.ignore_regexes, _VISUAL_CXX, _WINDOWS_10)
    return of_windows or any(each.fullmatch(name) for each in patterns)


def is_surely_loaded(binary: Binary) -> bool:
    """Whether it is an extension, or is linked to torch.

    Other libraries may be plugins that are loaded only where they can work.
    """
    return binary.is_extension or any(map(is_torch, binary.linking.needed))
