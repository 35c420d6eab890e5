"""Keeps the machine's own GPU toolkits out of a CPU build.

Many projects build for a GPU whenever they can find its compiler.
"""

from __future__ import annotations

import os
from pathlib import Path

from torchship.core import files
from torchship.platforms.interfaces import Variables

_COMPILERS = ("nvcc", "hipcc")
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
