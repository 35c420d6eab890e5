"""Keeps the machine's own GPU toolkits and torches out of a build.

Many projects build for a GPU whenever they can find its compiler.
"""

from __future__ import annotations

import os
import re
from pathlib import Path

from torchship.core import files, report
from torchship.platforms.interfaces import Variables

_COMPILERS = ("nvcc", "hipcc")
_OTHER_TORCH = re.compile(r"(Torch|TORCH|Caffe2)_(ROOT|DIR|INSTALL_PREFIX)|LIBTORCH\w*")
_OTHER_CUDA = re.compile(
    r"CUDA_(HOME|PATH|ROOT|(BIN|INC|LIB)_PATH|TOOLKIT_ROOT(_DIR)?)|CUDAToolkit_ROOT|CUDA(HOST)?CXX"
    r"|CUDNN_(HOME|PATH|ROOT|ROOT_DIR)|FORCE_CUDA|NVCC|NVCC_CCBIN|PYTORCH_NVCC"
)
_OTHER_ROCM = re.compile(r"(ROCM|HIP)_(HOME|PATH|ROOT)|HIPCXX")
_SEARCH_PATHS = re.compile(r"CPATH|C(PLUS)?_INCLUDE_PATH|LIBRARY_PATH|CMAKE_\w+_PATH")
_SIGNS_OF_TORCH = ("torch/library.h", "libc10.so", "lib/libc10.so", "Torch/TorchConfig.cmake")
_SIGNS_OF_CUDA = ("cuda_runtime.h", "libcudart.so", "bin/nvcc")
_USUAL_HOMES = ("usr/local/cuda*", "opt/cuda*", "opt/rocm*")
# CMake reads it before any project. The user's `environment` can bring a toolkit back.
_CMAKE_FILE = """\
if(NOT DEFINED ENV{{CUDA_HOME}} AND NOT DEFINED ENV{{CUDA_PATH}} AND NOT DEFINED ENV{{CUDACXX}}
   AND NOT DEFINED ENV{{FORCE_CUDA}} AND NOT DEFINED ENV{{ROCM_PATH}})
  foreach(package CUDA CUDAToolkit hip HIP)
    set(CMAKE_DISABLE_FIND_PACKAGE_${{package}} ON)
  endforeach()
  set(CMAKE_CUDA_COMPILER NOTFOUND)
  set(CMAKE_HIP_COMPILER NOTFOUND)
  list(APPEND CMAKE_IGNORE_PATH {folders})
endif()
{theirs}
"""


def without_others(variables: Variables, own: Path, kind: str) -> dict[str, str]:
    """Less what leads to another torch or toolkit. A ROCm build does take the machine's."""
    names = [_OTHER_TORCH, _OTHER_CUDA, *([] if kind == "rocm" else [_OTHER_ROCM])]

    def is_other(folder: str) -> bool:
        signs = (os.path.join(folder, sign) for sign in (*_SIGNS_OF_TORCH, *_SIGNS_OF_CUDA))
        return not Path(folder).is_relative_to(own) and any(map(os.path.exists, signs))

    kept = {}
    for name, value in variables.items():
        entries = value.split(os.pathsep)
        if _SEARCH_PATHS.fullmatch(name) and any(map(is_other, entries)):
            if rest := os.pathsep.join(entry for entry in entries if not is_other(entry)):
                kept[name] = rest
        elif not any(pattern.fullmatch(name) for pattern in names):
            kept[name] = value
    if changed := sorted(name for name in variables if kept.get(name) != variables[name]):
        report.info(f"The build ignores the torch or GPU toolkit in {', '.join(changed)}")
    return kept


def _cmake_text(text: object) -> str:
    return f"[==[{text}]==]"


def without_gpus(variables: Variables, own: Path, folder: Path) -> dict[str, str]:
    """PATH and a CMake file for a CPU build.

    A folder outside `own` that holds a GPU compiler is replaced by links to its other programs.
    """
    path, hidden = [], [home / "bin" for glob in _USUAL_HOMES for home in Path("/").glob(glob)]
    for number, entry in enumerate(variables["PATH"].split(os.pathsep)):
        place, links = Path(entry).absolute(), folder / str(number)
        if place.is_relative_to(own) or not any(os.path.exists(place / n) for n in _COMPILERS):
            path.append(entry)
            continue
        links.mkdir(parents=True)
        for name in set(os.listdir(place)) - set(_COMPILERS):
            (links / name).symlink_to(place / name)
        path.append(str(links))
        hidden.append(place)
    theirs = variables.get("CMAKE_TOOLCHAIN_FILE")
    text = _CMAKE_FILE.format(
        folders=" ".join(map(_cmake_text, hidden)),
        theirs=f"include({_cmake_text(theirs)})" if theirs else "",
    )
    files.write_text(folder / "no-gpu.cmake", text)
    return {"PATH": os.pathsep.join(path), "CMAKE_TOOLCHAIN_FILE": str(folder / "no-gpu.cmake")}
