"""conda-forge's gcc and clang, or the machine's own compiler, as a `Toolchain`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from torchship.compile_cache.wrapping import BUILD_TOOLS
from torchship.model.cell import Compiler, Platform, Variant
from torchship.model.gpu import GpuArchitecture
from torchship.platforms.common import cuda, messages
from torchship.platforms.common.other_torches import without_others
from torchship.platforms.interfaces import BuildSite, Compilers, Message
from torchship.platforms.linux import gpu, hide_gpus, machine_toolkits, precompiled
from torchship.platforms.linux.compilers import DEFAULT_COMPILER_VERSIONS, Wrappers

_PROGRAMS = {"gcc": {"CC": "gcc", "CXX": "g++"}, "clang": {"CC": "clang", "CXX": "clang++"}}


@dataclass(frozen=True)
class LinuxToolchain:
    target: Platform
    compiler: Compiler

    def conda_specs(self, sysroot: str) -> list[str]:
        family, subdir = self.compiler.family, self.target.conda_subdir
        if family in ("none", "system"):
            return [] if family == "none" else list(BUILD_TOOLS)
        version = self.compiler.version or DEFAULT_COMPILER_VERSIONS[family]
        if family == "gcc":
            compiler = [f"gcc {version}.*", f"gxx {version}.*"]
        else:
            # Left alone, clang takes the newest libstdc++, which raises the manylinux tag.
            runtime = DEFAULT_COMPILER_VERSIONS["gcc"]
            compiler = [f"clang {version}.*", f"clangxx {version}.*"]
            compiler += [f"lib{name}-devel_{subdir} {runtime}.*" for name in ("stdcxx", "gcc")]
            compiler.append("llvm-openmp")
        # Python 3.8's headers include crypt.h, which the sysroot lacks.
        return [*compiler, f"sysroot_{subdir} {sysroot}.*", "binutils", "libxcrypt", *BUILD_TOOLS]

    def test_specs(self) -> list[str]:
        """libstdc++, which stands in where the machine's own is too old for a wheel."""
        return ["libstdcxx"]

    def programs(self, prefix: Path) -> dict[str, str]:
        named = _PROGRAMS.get(self.compiler.family, {})
        return {variable: str(prefix / "bin" / name) for variable, name in named.items()}

    def compiler_for(self, variant: Variant) -> Compiler:
        return gpu.host_compiler(self.compiler, variant)

    def gpu_packages(self, variant: Variant) -> tuple[str, ...]:
        return () if self.compiler.family == "none" else gpu.conda_packages(variant)

    def gpu_libraries(self, variant: Variant, prefix: Path, site: Path) -> tuple[str, ...]:
        return gpu.pip_packages(variant, prefix, site)

    def check_gpu(self, variant: Variant, asked: Sequence[GpuArchitecture]) -> None:
        """Refuse what cannot work before gigabytes are downloaded."""
        if variant.kind == "cuda" and self.compiler.family != "none":
            cuda.architectures(asked, variant, self.target)
        elif variant.accelerator.machine_toolkit and self.compiler.family != "none":
            machine_toolkits.require_toolkit(variant, os.environ)

    def prepare(self, site: BuildSite) -> Compilers:
        kind = site.variant.kind
        site = replace(site, variables=without_others(site.variables, site.prefix, kind))
        wrappers = Wrappers(self.compiler, site)
        compiler = self.compiler if wrappers.usable else Compiler("none")
        if not site.variant.is_gpu or compiler.family == "none":
            toolkit = gpu.Toolkit({})
        elif kind == "cuda":
            toolkit = gpu.cuda_toolkit(site, wrappers, self.target)
        elif kind == "rocm":
            toolkit = machine_toolkits.rocm(site, wrappers)
        else:
            toolkit = machine_toolkits.oneapi(site, wrappers)
        headers = precompiled.plan(
            site.project, wrappers.family, site.precompiled_header, unties=site.unties
        )
        variables = {**wrappers.variables(headers, toolkit.compiler), **toolkit.variables}
        if home := toolkit.variables.get("CUDA_HOME"):
            variables["PATH"] = f"{home}/bin{os.pathsep}{variables['PATH']}"
        elif toolkit.program:
            path = machine_toolkits.with_program(variables["PATH"], toolkit.program)
            first = [str(toolkit.wrapper.parent)] if toolkit.wrapper else []
            variables["PATH"] = os.pathsep.join([*first, path])
        elif not site.variant.is_gpu:
            variables |= hide_gpus.without_gpus(variables, site.prefix, site.folder / "path")
        folders = (site.prefix / "lib", *toolkit.library_dirs)
        return Compilers(compiler, variables, folders, wrappers.warm_up, wrappers.calls)

    def diagnostic(self, line: str) -> Message | None:
        return messages.parse(line)
