"""Who provides a shared library, going by its name."""

from __future__ import annotations

import posixpath
import re

from torchship.model import accelerators
from torchship.wheelfile.contents import Binary

_TORCH = re.compile(
    r"lib(c10|torch|caffe2|shm)"
    rf"(_(cpu|python|global_deps|rocshmem|{accelerators.TORCH_LIBRARY})\w*)?\.so"
)
# A second copy of torch's OpenMP runtime would start a second pool of threads.
OPENMP = "libgomp.so.1"
_OPENMP = re.compile(r"libgomp([-.][0-9a-f]{8})*\.so")
# Of the CUDA libraries that torch installs, `import torch` is sure to load these.
_LOADED_CUDA = re.compile(r"lib(cudart|cublas|cublasLt|cufft|cusparse|cudnn|nccl)\.so")
_PYTHON = re.compile(r"libpython3(\.\d+[a-z]*)?\.so")
_ORIGIN = re.compile(r"\$(ORIGIN|\{ORIGIN\})(?=/|$)")


def is_torch(name: str) -> bool:
    return bool(_TORCH.match(name))


def is_python(name: str) -> bool:
    return bool(_PYTHON.match(name))


def gpu_kind(name: str) -> str:
    """The accelerator whose toolkit, or whose build of torch, has this library; or ''."""
    if is_torch(name):
        return accelerators.of_torch_library(name)
    return accelerators.of_toolkit_library(name, "linux")


def is_gnu_openmp(name: str) -> bool:
    return bool(_OPENMP.match(name))


def comes_with_torch(name: str) -> bool:
    return is_torch(name) or is_gnu_openmp(name) or bool(gpu_kind(name))


def torch_leaves_unloaded(name: str) -> bool:
    return gpu_kind(name) == "cuda" and not is_torch(name) and not _LOADED_CUDA.match(name)


def is_surely_loaded(binary: Binary) -> bool:
    """Whether it is an extension, or is linked to torch.

    Other libraries may be plugins that are loaded only where they can work.
    """
    return binary.is_extension or any(map(is_torch, binary.linking.needed))


def only_some_torches_have(name: str, folder: str) -> bool:
    """Whether it is another project's library that this torch ships, such as libgfortran."""
    # Every torch for aarch64 has Arm's Compute Library.
    own = comes_with_torch(name) or name.startswith(("libtorch", "libc10", "libarm"))
    return folder in ("torch/lib", "torch.libs") and not own


def is_relocatable(entry: str) -> bool:
    return bool(_ORIGIN.match(entry))


def expanded(entry: str, folder: str) -> str:
    """The folder that an RPATH entry means, for a binary in `folder`."""
    return posixpath.normpath(_ORIGIN.sub(lambda _: folder, entry))


def entry_for(target: str, folder: str) -> str:
    """The RPATH entry that leads from `folder` to `target`, both below site-packages."""
    return f"$ORIGIN/{posixpath.relpath(f'/{target}', f'/{folder}')}".removesuffix("/.")
