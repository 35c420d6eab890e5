"""The CUDA toolkit's libraries, as NVIDIA publishes them for pip."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchship.model import requirements
from torchship.model.cell import Platform, Variant

_TOOLKIT = "cuda-toolkit"
# From this CUDA on, the packages' names have no suffix, and their files share one folder.
_SHARED_FOLDER = 13
# A header of each library, by its extra of cuda-toolkit.
_HEADERS = {
    "cublas": "cublas_v2.h",
    "cufft": "cufft.h",
    "cufile": "cufile.h",
    "cupti": "cupti.h",
    "curand": "curand_kernel.h",
    "cusolver": "cusolverDn.h",
    "cusparse": "cusparse.h",
    "npp": "npp.h",
    "nvfatbin": "nvFatbin.h",
    "nvjitlink": "nvJitLink.h",
    "nvjpeg": "nvjpeg.h",
    "nvml": "nvml.h",
    "nvrtc": "nvrtc.h",
    "nvtx": "nvtx3",
}
_ADDED_IN = {"cufile": (12, 6), "nvfatbin": (12, 4)}


@dataclass(frozen=True)
class CudaLibrary:
    """A library that not every torch installs. `torches` are those that do, if any."""

    name: str
    files: str
    torches: str = ""

    def requirement(self, variant: Variant) -> str:
        """A requirement with only the major version: torch's own pin chooses the rest."""
        major = variant.version[0]
        if major >= _SHARED_FOLDER:
            return f"{_TOOLKIT}[{self.name}]=={major}.*"
        return f"nvidia-{self.name}-cu{major}"

    def folder(self, variant: Variant) -> str:
        major = variant.version[0]
        return f"nvidia/{f'cu{major}' if major >= _SHARED_FOLDER else self.name}/lib"

    def is_required(self, lines: Iterable[str], platform: Platform) -> bool:
        for each in filter(None, map(requirements.parse, lines)):
            name = re.sub(r"-cu\d+$", "", canonicalize_name(each.name))
            by_extra = name == _TOOLKIT and bool({self.name, "all"} & each.extras)
            named = by_extra or name == f"nvidia-{self.name}"
            if named and requirements.applies(each, None, platform):
                return True
        return False

    def comes_with(self, torch: Version) -> bool:
        return bool(self.torches) and torch.base_version in SpecifierSet(self.torches)


_PACKAGES = (
    CudaLibrary("cufile", r"libcufile(_rdma)?\.so", ">=2.7"),
    CudaLibrary("curand", r"libcurand\.so", "<2.15"),
    CudaLibrary("npp", r"libnpp\w+\.so"),
    CudaLibrary("nvfatbin", r"libnvfatbin\.so"),
    CudaLibrary("nvjpeg", r"libnvjpeg\.so"),
)


def package_of(library: str) -> CudaLibrary | None:
    return next((each for each in _PACKAGES if re.match(each.files, library)), None)


def lacking(variant: Variant, include_folders: Sequence[Path]) -> tuple[str, ...]:
    """What pip must install to complete the toolkit.

    The sources are not asked, since a build may reach a header by any route or only look for it.
    """
    extras = [
        name
        for name, header in _HEADERS.items()
        if variant.version >= _ADDED_IN.get(name, ())
        and not any((folder / header).exists() for folder in include_folders)
    ]
    return (f"{_TOOLKIT}[{','.join(extras)}]=={variant.number}.*",) if extras else ()
