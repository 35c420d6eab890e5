"""Keeps the machine's own torches and GPU toolkits out of a build's variables."""

from __future__ import annotations

import os
import re
from pathlib import Path

from torchship.core import report
from torchship.platforms.interfaces import Variables

_OTHER_TORCH = re.compile(r"(Torch|TORCH|Caffe2|CAFFE2)_(ROOT|DIR|INSTALL_PREFIX)|LIBTORCH\w*")
_OTHER_CUDA = re.compile(
    r"CUDA_(HOME|PATH|ROOT|(BIN|INC|LIB)_PATH|TOOLKIT_ROOT(_DIR)?)|CUDA(Toolkit|TOOLKIT)_ROOT"
    r"|CUDA(HOST)?CXX|CUDNN_(HOME|PATH|ROOT|ROOT_DIR)|FORCE_CUDA|NVCC|NVCC_CCBIN|PYTORCH_NVCC"
)
_OTHER_ROCM = re.compile(r"(ROCM|HIP)_(HOME|PATH|ROOT)|HIPCXX")
_SEARCH_PATHS = re.compile(r"CPATH|C(PLUS)?_INCLUDE_PATH|LIBRARY_PATH|INCLUDE|LIB|CMAKE_\w+_PATH")
_SIGNS_OF_TORCH = (
    *("torch/library.h", "Torch/TorchConfig.cmake", "c10.lib"),
    *("libc10.so", "lib/libc10.so", "libc10.dylib", "lib/libc10.dylib"),
)
_SIGNS_OF_CUDA = ("cuda_runtime.h", "libcudart.so", "bin/nvcc", "cudart.lib")


def without_others(variables: Variables, own: Path, kind: str) -> dict[str, str]:
    """The variables, less what leads to another torch or toolkit.

    A ROCm build does take the machine's toolkit.
    """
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
