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
from torchship.model.cell import Compiler, Platform, Variant
from torchship.model.gpu import GpuArchitecture
from torchship.platforms.interfaces import BuildSite

_PACKAGES = (
    "cuda-nvcc-impl",
    "cuda-cudart-dev",
    "cuda-cccl",
    "cuda-cuobjdump",
    "cuda-profiler-api",
)
_FLAGS = "NVCC_PREPEND_FLAGS"
_BUILD_FILES = ("setup.py", "pyproject.toml", "meson.build", "CMakeLists.txt", "cmake/**/*.cmake")
_NO_COMPRESSION = re.compile(r"-no-compress\b|-compress[= ,]false|-compress-mode[= ,]none")


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


@functools.cache
def _data() -> Mapping[str, Any]:
    return tomllib.loads((Path(__file__).parent / "data/cuda.toml").read_text())


def facts(variant: Variant) -> Mapping[str, Any]:
    toolkits = _data()["toolkit"]
    older = [each for each in toolkits if numbers(each["since"]) <= variant.version]
    found: Mapping[str, Any] = older[-1] if older else toolkits[0]
    return found


def compiles(variant: Variant, architecture: GpuArchitecture) -> bool:
    """Whether the toolkit is known to compile for it."""
    added, name = _data()["added"], architecture.name
    if numbers(name) < numbers(facts(variant)["oldest"]):
        return False
    if numbers(name) <= numbers(_data()["toolkit"][0]["newest"]):
        return True
    needs = [name.rstrip("af"), *(["f"] if name.endswith("f") else [])]
    return all(each in added and numbers(added[each]) <= variant.version for each in needs)


def accepts(variant: Variant, compiler: Compiler) -> bool:
    """Whether nvcc takes this host compiler. One with no version is chosen to fit."""
    newest = facts(variant).get(compiler.family)
    return not (newest and compiler.version) or numbers(compiler.version)[0] <= newest


def default_architectures(
    variants: Sequence[Variant], platform: Platform
) -> Sequence[GpuArchitecture]:
    """Each architecture that torch's own build for any of these variants has."""
    names = (name for variant in variants for name in facts(variant)[platform.architecture])
    listed = sorted(GpuArchitecture.parse_list(names), key=lambda e: (numbers(e.name), e.ptx))
    return tuple({each.name: each for each in listed}.values())


def spelled_out(
    texts: Sequence[str], variants: Sequence[Variant], platform: Platform
) -> tuple[str, ...]:
    """The list, with `oldest` and `newest` as the ends of torch's own for these variants."""
    on_cuda = [each for each in variants if each.kind == "cuda"]
    own = [str(each) for each in default_architectures(on_cuda, platform)] or [""]
    ends = {"oldest": own[0], "newest": own[-1]}
    named = (re.sub("|".join(ends), lambda word: ends[word[0]], each) for each in texts)
    return tuple(filter(None, named))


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
    return chosen or default_architectures([variant], platform)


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


def _compression(site: BuildSite) -> dict[str, str]:
    """Asks for compressed device code, in the toolkit's own mode, which all its drivers read.

    The mode `size` would add a tenth to the compile. Before CUDA 13, no later flag undoes this one.
    """
    paths = (path for name in _BUILD_FILES for path in site.project.glob(name) if path.is_file())
    text = "\n".join(path.read_text("latin-1") for path in paths)
    # The project may set its own flags there only if it finds none.
    if _FLAGS in text:
        return {}
    is_unwanted = any(map(_NO_COMPRESSION.search, (text, *site.variables.values())))
    if is_unwanted and site.variant.version < (13,):
        return {}
    return {_FLAGS: f"-Xfatbin=-compress-all {site.variables.get(_FLAGS, '')}".strip()}


def variables(
    site: BuildSite, home: Path, nvcc: Path, chosen: Sequence[GpuArchitecture]
) -> dict[str, str]:
    return {
        **_compression(site),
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
