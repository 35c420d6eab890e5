"""What a CUDA toolkit accepts, and what a build is told of it, on any system."""

from __future__ import annotations

import functools
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torchship.core import process, report
from torchship.core.errors import BadInputError, NoMatchError, RefusedError
from torchship.model.cell import Platform, Variant
from torchship.model.gpu import GpuArchitecture

_PACKAGES = (
    "cuda-nvcc-impl",
    "cuda-cudart-dev",
    "cuda-cccl",
    "cuda-cuobjdump",
    "cuda-profiler-api",
)


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


@functools.cache
def facts(variant: Variant) -> Mapping[str, Any]:
    toolkits = tomllib.loads((Path(__file__).parent / "data/cuda.toml").read_text())["toolkit"]
    older = [each for each in toolkits if numbers(each["since"]) <= variant.version]
    found: Mapping[str, Any] = older[-1] if older else toolkits[0]
    return found


def architectures(
    asked: Sequence[GpuArchitecture], variant: Variant, platform: Platform
) -> Sequence[GpuArchitecture]:
    """The architectures to build for, or else defaults.

    With none set and no GPU to ask, torch's builder fails.
    """
    known = facts(variant)
    chosen = tuple(each for each in asked if each.kind == "cuda")
    oldest, newest = numbers(known["oldest"]), numbers(known.get("newest", "99.9"))
    for each in chosen:
        if not oldest <= numbers(each.name) <= newest:
            raise BadInputError(
                f"CUDA {variant.number} cannot compile for architecture {each}.",
                fix=f"Choose from {known['oldest']} to {known.get('newest', 'the newest')}.",
            )
    return chosen or GpuArchitecture.parse_list(known[platform.architecture])


def check_nvcc(nvcc: Path, variant: Variant) -> str:
    if not nvcc.is_file():
        raise BadInputError(f"{nvcc} does not exist.", fix="Point --cuda-home at a CUDA toolkit.")
    version = process.capture([nvcc, "--version"]).check(f"{nvcc}", error=BadInputError).stdout
    release = re.search(r"release (\d+\.\d+)", version)
    found = numbers(release[1]) if release else ()
    if found[:1] != variant.version[:1]:
        raise RefusedError(
            f"{nvcc} is CUDA {release[1] if release else '?'}, and torch is {variant}.",
            fix=f"Use a CUDA {variant.number} toolkit, or drop --cuda-home to get conda-forge's.",
        )
    if found != variant.version:
        report.warning(f"Building {variant} with CUDA {'.'.join(map(str, found))}.")
    return version


def conda_packages(variant: Variant) -> tuple[str, ...]:
    if variant.version < (12, 0):
        raise NoMatchError(
            f"conda-forge has no compiler for CUDA {variant.number}.",
            fix="Install that toolkit, and name its folder with --cuda-home.",
        )
    return (f"cuda-version {variant.number}.*", *_PACKAGES)


def variables(home: Path, nvcc: Path, chosen: Sequence[GpuArchitecture]) -> dict[str, str]:
    return {
        **dict.fromkeys(("CUDA_HOME", "CUDA_PATH", "CUDAToolkit_ROOT"), str(home)),
        "CUDACXX": str(nvcc),
        "FORCE_CUDA": "1",
        "TORCH_CUDA_ARCH_LIST": ";".join(map(str, chosen)),
        "CUDAARCHS": ";".join(
            each.name.replace(".", "") + ("" if each.ptx else "-real") for each in chosen
        ),
        # Every build is a clean one.
        "TORCH_EXTENSION_SKIP_NVCC_GEN_DEPENDENCIES": "1",
    }
