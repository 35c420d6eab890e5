"""The installed Visual Studio, with conda-forge's or an installed CUDA, as a `Toolchain`."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from torchship.core import report
from torchship.core.errors import BadInputError, RefusedError
from torchship.model.cell import Variant
from torchship.model.gpu import GpuArchitecture
from torchship.platforms.common import cuda, system_toolchain
from torchship.platforms.common.other_torches import without_others
from torchship.platforms.common.system_toolchain import SystemToolchain
from torchship.platforms.interfaces import BuildSite, Compilers, Variables
from torchship.platforms.windows import visual_studio

# torch's headers include theirs. Its wheels for Windows hold only the DLLs.
_CUDA_LIBRARIES = ("libcublas-dev", "libcurand-dev", "libcusolver-dev", "libcusparse-dev")
# Without it, code from MSVC 14.40 or later crashes in std::mutex on an older msvcp140.dll.
# No flag of ours starts with a slash, which Git's bash would take for a path.
_COMPILER_FLAGS = "-D_DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR"
# Nor is that bash to rewrite the user's own flags.
_NOT_PATHS = ("CL=", "_CL_=", "LINK=", "_LINK_=")
# From this CUDA on, its headers refuse MSVC's traditional preprocessor.
_STANDARD_PREPROCESSOR = (13, 2)
_GENERATOR = ("CMAKE_GENERATOR", "CMAKE_GENERATOR_PLATFORM", "CMAKE_GENERATOR_TOOLSET")


def _first(variables: Variables, name: str, *values: object, separator: str = os.pathsep) -> str:
    return separator.join([*map(str, values), *filter(None, [variables.get(name)])])


def _too_new_for(home: Path) -> int | None:
    """The first _MSC_VER that this toolkit refuses."""
    header = home / "include/crt/host_config.h"
    text = header.read_text(errors="replace") if header.is_file() else ""
    found = re.search(r"_MSC_VER < \d+ \|\| _MSC_VER >= (\d+)", text)
    return int(found[1]) if found else None


def _without_nvcc(path: str, own: Path) -> str:
    """PATH without the machine's nvcc.

    Many projects build for a GPU whenever they can find its compiler.
    """
    return os.pathsep.join(
        each
        for each in path.split(os.pathsep)
        if Path(each).is_relative_to(own) or not os.path.exists(os.path.join(each, "nvcc.exe"))
    )


class VisualStudio(SystemToolchain):
    def conda_specs(self, sysroot: str) -> list[str]:
        return ["ninja", "cmake"] if self.compiles else []

    def gpu_packages(self, variant: Variant) -> tuple[str, ...]:
        needed = self.compiles and variant.kind == "cuda"
        return (*cuda.conda_packages(variant), *_CUDA_LIBRARIES) if needed else ()

    def check_gpu(self, variant: Variant, asked: Sequence[GpuArchitecture]) -> None:
        if not self.target.has(variant):
            raise BadInputError(f"torch has no {variant} build for Windows.", fix="Build on Linux.")
        if self.compiles and variant.kind == "cuda":
            cuda.architectures(asked, variant, self.target)
        elif self.compiles and variant.kind == "xpu" and not shutil.which("icx"):
            raise RefusedError(
                "An xpu build needs icx, and PATH has none.",
                fix="Install Intel's oneAPI, and run its setvars.bat first.",
            )

    def _with_cuda(self, site: BuildSite, home: Path, variables: Variables) -> dict[str, str]:
        nvcc = home / "bin" / "nvcc.exe"
        cuda.check_nvcc(nvcc, site.variant)
        chosen = cuda.architectures(site.architectures, site.variant, self.target)
        flags = ["-Zc:preprocessor"] * (site.variant.version >= _STANDARD_PREPROCESSOR)
        # conda-forge keeps <nv/target> and Thrust there, and only nvcc looks there by itself.
        headers = (home / "include/targets/x64", home / "include/targets/x64/cccl")
        return {
            **cuda.variables(site, home, nvcc, chosen),
            "CL": _first(variables, "CL", *flags, separator=" "),
            "INCLUDE": _first(variables, "INCLUDE", *filter(Path.is_dir, headers)),
            # Without it, torch/extension.h does not compile in a .cu file.
            "NVCC_APPEND_FLAGS": _first(
                variables, "NVCC_APPEND_FLAGS", "-DUSE_CUDA", separator=" "
            ),
            "PATH": _first(variables, "PATH", nvcc.parent),
            # torch names only the first, and conda-forge's CUDA 12 uses the second.
            "LIB": _first(variables, "LIB", home / "lib/x64", home / "lib"),
        }

    def prepare(self, site: BuildSite) -> Compilers:
        own, kind = site.prefix / "Library", site.variant.kind
        variables, folders = without_others(site.variables, site.prefix, kind), [own / "bin"]
        variables["PATH"] = _without_nvcc(variables["PATH"], site.prefix)
        if not self.compiles:
            return system_toolchain.absent(variables, folders)
        home = (site.cuda_home or own).absolute() if kind == "cuda" else None
        active = visual_studio.activated(variables, _too_new_for(home) if home else None)
        if active is None:
            return system_toolchain.absent(variables, folders, visual_studio.ADVICE)
        # The environment's Python, ninja and CMake stay ahead of those that Visual Studio has.
        ours = [
            e for e in variables["PATH"].split(os.pathsep) if Path(e).is_relative_to(site.prefix)
        ]
        # Where MSVC was active already, Git's shell has since put its own `link` first.
        tools = filter(None, [active.get("VCTOOLSINSTALLDIR")])
        msvc = (str(Path(each, "bin/Hostx64/x64")) for each in tools)
        paths = (*ours, *msvc, *active["PATH"].split(os.pathsep))
        if not any(map(active.get, _GENERATOR)):
            # Visual Studio's generator ignores the chosen MSVC, and needs NVIDIA's MSBuild files.
            active["CMAKE_GENERATOR"] = "Ninja"
        active |= {
            "PATH": os.pathsep.join(dict.fromkeys(paths)),
            # With MSVC active, torch's BuildExtension refuses to work without it.
            "DISTUTILS_USE_SDK": "1",
            "CL": _first(active, "CL", _COMPILER_FLAGS, separator=" "),
            # No time of day goes into a binary.
            "LINK": _first(active, "LINK", "-Brepro", separator=" "),
            "MSYS2_ENV_CONV_EXCL": _first(active, "MSYS2_ENV_CONV_EXCL", *_NOT_PATHS),
            "INCLUDE": _first(active, "INCLUDE", own / "include"),
            "LIB": _first(active, "LIB", own / "lib"),
            "CMAKE_PREFIX_PATH": _first(active, "CMAKE_PREFIX_PATH", own),
        }
        if home:
            active |= self._with_cuda(site, home, active)
            folders += [home / "bin", home / "bin/x64"]
        report.info("The compiler cache is off on Windows")
        return system_toolchain.ready(active, folders)
