"""CUDA's toolkit, for a machine that need not have a GPU."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchship.core import files, process
from torchship.core.errors import BadInputError
from torchship.model.cell import Compiler, Platform, Variant
from torchship.platforms.common import cuda
from torchship.platforms.interfaces import BuildSite
from torchship.platforms.linux import cuda_libraries
from torchship.platforms.linux.compilers import (
    DEFAULT_COMPILER_VERSIONS,
    GpuCompiler,
    Wrappers,
)

BUILD_SPACE = 2 * 10**9
_NVCC_TOOLS = (
    *("bin2c", "crt", "cudafe++", "cuobjdump", "fatbinary", "nvdisasm", "nvlink", "ptxas"),
    *("tileiras", "__nvcc_device_query"),
)


@dataclass(frozen=True)
class Toolkit:
    variables: Mapping[str, str]
    library_dirs: tuple[Path, ...] = ()
    compiler: GpuCompiler | None = None
    # A compiler that builds call by its bare name, and its wrapper if that lies apart.
    program: Path | None = None
    wrapper: Path | None = None


def host_compiler(compiler: Compiler, variant: Variant) -> Compiler:
    """The compiler, at a version that this variant's nvcc accepts."""
    if variant.kind != "cuda" or compiler.family not in DEFAULT_COMPILER_VERSIONS:
        return compiler
    newest = int(cuda.facts(variant)[compiler.family])
    if not compiler.version:
        return Compiler(
            compiler.family, str(min(newest, int(DEFAULT_COMPILER_VERSIONS[compiler.family])))
        )
    if not cuda.accepts(variant, compiler):
        raise BadInputError(
            f"CUDA {variant.number} does not accept {compiler}.",
            fix=f"Use --compiler {compiler.family}-{newest} or older.",
        )
    return compiler


def conda_packages(variant: Variant) -> tuple[str, ...]:
    if variant.kind != "cuda":
        return ()
    return (*cuda.conda_packages(variant), "cuda-driver-dev")


def pip_packages(variant: Variant, prefix: Path, site_packages: Path) -> tuple[str, ...]:
    if variant.kind != "cuda":
        return ()
    folders = [*prefix.glob("targets/*-linux/include"), *site_packages.glob("nvidia/*/include")]
    return cuda_libraries.lacking(variant, folders)


def _link_all(folders: Sequence[Path], target: Path) -> None:
    """The first folder that has a name wins."""
    target.mkdir(parents=True, exist_ok=True)
    for entry in (entry for folder in folders if folder.is_dir() for entry in folder.iterdir()):
        # torch's own wheels hold only libfoo.so.13, and -lfoo needs libfoo.so.
        for name in {entry.name, re.sub(r"(?<=\.so)\.\d+$", "", entry.name)}:
            if not os.path.lexists(target / name):
                (target / name).symlink_to(entry)


def _rooted_at(home: Path, nvcc: Path) -> Path:
    """An nvcc that takes `home` for its toolkit, and tells CMake so.

    It goes by the folder that it is called in, and the nvcc.profile there.
    """
    for folder, names in (
        ("libexec", (*_NVCC_TOOLS, "nvcc", "nvcc.profile")),
        ("bin", _NVCC_TOOLS),
    ):
        (home / folder).mkdir(exist_ok=True)
        for name in names:
            if (source := nvcc.with_name(name)).exists():
                (home / folder / name).symlink_to(source)
    return home / "libexec" / "nvcc"


def cuda_toolkit(site: BuildSite, wrappers: Wrappers, platform: Platform) -> Toolkit:
    """Gathers the toolkit and the libraries that pip installed into one usual CUDA_HOME."""
    variant, home = site.variant, site.folder / "cuda"
    chosen = cuda.architectures(site.architectures, variant, platform)
    files.require_space(home, BUILD_SPACE, "A CUDA build")
    root = site.cuda_home.absolute() if site.cuda_home else site.prefix
    target = root if site.cuda_home else next(root.glob("targets/*-linux"))
    nvcc = root / "bin" / "nvcc"
    version = cuda.check_nvcc(nvcc, variant)
    from_pip = sorted(site.site_packages.glob("nvidia/*/"))
    _link_all([target / "include", *(each / "include" for each in from_pip)], home / "include")
    libraries = [target / "lib64", target / "lib", *(each / "lib" for each in from_pip)]
    _link_all(libraries, home / "lib64")
    (home / "lib").symlink_to("lib64")
    (home / "nvvm").symlink_to(root / "nvvm")
    nvcc = nvcc if site.cuda_home else _rooted_at(home, nvcc)
    wrapper = wrappers.wrap("nvcc", home / "bin" / "nvcc")
    takes_seed = "-frandom-seed" in process.capture([nvcc, "--help"]).stdout
    variables = cuda.variables(site, home, wrapper, chosen)
    if wrappers.family == "clang":
        # Left alone, nvcc takes the machine's gcc.
        variables |= dict.fromkeys(("CUDAHOSTCXX", "NVCC_CCBIN"), "clang++")
        # torch holds a clang that is named by its path to gcc's limits. nvcc checks the true ones.
        variables["TORCH_DONT_CHECK_COMPILER_ABI"] = "1"
    # nvcc searches there unasked, so ccache would miss a new header that `__has_include` asks for.
    identity = " ".join([version, *sorted(os.listdir(home / "include"))])
    return Toolkit(
        variables, (home / "lib64",), GpuCompiler("nvcc", [str(nvcc)], identity, takes_seed)
    )
