"""How torch is compiled, and the cache keys that follow from that."""

from __future__ import annotations

import os
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from torchship.builder.session import with_gpu_toolkit
from torchship.core import cache, files, process
from torchship.core.errors import BadInputError
from torchship.environment.spec import Spec
from torchship.model.accelerators import GPUS
from torchship.model.cell import Compiler, Platform, Variant
from torchship.torch_source.blas import Blas, choose_blas
from torchship.torch_source.commands import BuildTorchOptions
from torchship.torch_source.commit import python_of

# Raise it when a change here gives another wheel for the same options.
FORMAT = 2
# An extension takes these from torch's wheel, and torch itself needs their headers.
_CUDA_LIBRARIES = (
    "cuda-libraries-dev",
    "cuda-cupti-dev",
    "cuda-nvml-dev",
    "cuda-nvtx-dev",
    "cudnn",
)


@dataclass(frozen=True)
class Recipe:
    """How one commit of torch is built.

    `toolchain` stays the same from commit to commit, and `build` names one wheel.
    """

    spec: Spec
    variant: Variant
    toolchain: str
    build: str
    blas: Blas

    @property
    def prefix(self) -> Path:
        """The folder of the build's environment.

        Never a random folder: torch writes its compiler's path into a header.
        """
        return cache.TORCH_ENVIRONMENTS.folder() / self.toolchain

    @property
    def checkout(self) -> Path:
        return self.prefix / "var" / "pytorch"

    @property
    def compiler_cache(self) -> Path:
        return cache.TORCH_COMPILED.folder() / self.toolchain

    @property
    def wheel_cache(self) -> Path:
        return cache.TORCH_BUILDS.folder() / self.build

    @property
    def variables(self) -> dict[str, str]:
        """The variables of torch's build.

        Left alone, torch builds for whatever GPU toolkit the machine happens to have.
        """
        return {
            **{each.source_switch: str(int(each.kind == self.variant.kind)) for each in GPUS},
            "BUILD_TEST": "0",
            "CMAKE_PREFIX_PATH": str(self.prefix),
            "CCACHE_MAXSIZE": "4G",
        }


def is_wheel_cache(path: Path) -> bool:
    """Whether it is named as `Recipe.build` is."""
    return bool(re.fullmatch(r"[0-9a-f]{40,}-.+-[0-9a-f]{16}", path.name))


def of(options: BuildTorchOptions, commit: str, platform: Platform) -> Recipe:
    python, compiling = python_of(options.commit), options.build.compiling
    variant = options.commit.axes.one_variant or Variant()
    compiler = options.axes.one_compiler or Compiler()
    if compiler.family == "none":
        raise BadInputError("Torch needs a compiler.", fix="Give --compiler gcc, clang or system.")
    if any(character.isspace() for character in str(cache.root())):
        raise BadInputError(
            f"Torch cannot be compiled in {cache.root()}, which holds a space.",
            fix="Choose a --cache-dir without one.",
        )
    spec = Spec(
        python=python, platform=platform, compiler=compiler, channels=options.commit.torch.channels
    )
    spec = with_gpu_toolkit(spec, variant, compiling)
    libraries = _CUDA_LIBRARIES if variant.kind == "cuda" and not compiling.cuda_home else ()
    algebra = choose_blas(platform, options.packages, options.build.environment)
    packages = (*spec.packages, *libraries, *algebra.packages, *options.packages)
    spec = replace(spec, packages=packages)
    tools = [spec.conda_specs(), _system_compiler(compiler), str(compiling.cuda_home)]
    toolchain = f"{python.abi_tag}-{variant}-{platform.architecture}-{files.fingerprint(tools)}"
    rest = files.fingerprint(
        FORMAT,
        options.build.build_command,
        dict(options.build.environment),
        compiling.cuda_architectures,
        options.cache_scope,
    )
    return Recipe(spec, variant, toolchain, f"{commit}-{toolchain}-{rest}", algebra)


def _system_compiler(compiler: Compiler) -> str:
    program = shutil.which(os.environ.get("CXX") or "c++")
    if compiler.family != "system" or not program:
        return ""
    return process.capture([program, "--version"]).stdout
