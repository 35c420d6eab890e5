"""ROCm and oneAPI, which come from the machine or with torch, and how a build calls them."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from torchship.core import files, process, report
from torchship.core.errors import RefusedError
from torchship.model.accelerators import ROCM, ROCM_FROM_PIP
from torchship.model.cell import Variant
from torchship.platforms.common import cuda
from torchship.platforms.interfaces import BuildSite
from torchship.platforms.linux.compilers import GpuCompiler, Wrappers
from torchship.platforms.linux.gpu import Toolkit

# A build needs the first, which `rocm-sdk init` unpacks. torch by itself brings only the second.
_ROCM_PACKAGES = ("_rocm_sdk_devel", "_rocm_sdk_core")
# Unlike `torch.cuda.get_arch_list`, this needs no GPU.
_OWN_ARCHITECTURES = "import torch; print(torch._C._cuda_getArchFlags())"


def _toolkit_home(variant: Variant, variables: Mapping[str, str], likely: Sequence[Path]) -> Path:
    toolkit = variant.accelerator.machine_toolkit
    assert toolkit
    homes = [*filter(None, map(variables.get, toolkit.variables)), *likely, toolkit.usual_folder]
    search = os.pathsep.join([*(f"{home}/bin" for home in homes), variables.get("PATH", "")])
    if not (found := shutil.which(toolkit.compiler, path=search)):
        raise RefusedError(
            f"A {variant} build needs {toolkit.compiler}, and this machine has none.",
            fix=f"Build in a container with that toolkit, or set {toolkit.variables[0]} to its "
            "folder.",
        )
    return Path(found).parent.parent


def require_toolkit(variant: Variant, variables: Mapping[str, str]) -> None:
    """Refuse a machine that lacks a toolkit that it must bring, before torch is installed."""
    if variant.kind != "rocm" or variant.version < ROCM_FROM_PIP:
        _toolkit_home(variant, variables, ())


def _report_on_rocm(home: Path, site: BuildSite) -> None:
    if home.parent == site.site_packages:
        installed = site.site_packages.glob("rocm_sdk_core-*.dist-info")
        version = next((each.stem.partition("-")[2] for each in installed), "")
    else:
        record = home / ".info/version"
        version = record.read_text(errors="replace") if record.is_file() else ""
    if not (found := cuda.numbers(version)):
        report.notice(f"{home} does not say which ROCm it is, so it may not be {site.variant}.")
    elif found != site.variant.version[:2]:
        report.warning(
            f"Building {site.variant} with ROCm {'.'.join(map(str, found))}, from {home}. "
            f"The wheel may not load. Set ROCM_HOME to ROCm {site.variant.number}."
        )


def with_program(path: str, program: Path) -> str:
    """PATH with the program's folder on it.

    Its folder comes as late as it can, since it may also hold a Python or a compiler.
    """
    folders = path.split(os.pathsep)
    holders = (place for place, each in enumerate(folders) if shutil.which(program.name, path=each))
    folders.insert(next(holders, len(folders)), str(program.parent))
    return os.pathsep.join(dict.fromkeys(folders))


def _old_system_flags(site: BuildSite, wrappers: Wrappers) -> list[str]:
    """Have a clang compile for the glibc and libstdc++ that its objects are linked with."""
    sysroot = next(site.prefix.glob("*-conda-linux-gnu/sysroot"), None)
    if not (sysroot and wrappers.is_from_conda):
        return []
    target = sysroot.parent.name
    return [f"--target={target}", f"--sysroot={sysroot}", f"--gcc-toolchain={site.prefix}"]


def _version(program: Path, variables: Mapping[str, str]) -> str:
    return process.capture([program, "--version"], env=variables).stdout


def _rocm_architectures(site: BuildSite) -> list[str]:
    """Those asked for, or else those of torch's own build.

    With none, torch would compile for the GPUs that this machine happens to have.
    """
    if asked := [each.name for each in site.architectures if each.kind == "rocm"]:
        return asked
    python = site.prefix / "bin" / "python"
    said = process.capture([python, "-I", "-c", _OWN_ARCHITECTURES], env=site.variables).stdout
    return re.findall(r"gfx[\w-]+", said)


def rocm(site: BuildSite, wrappers: Wrappers) -> Toolkit:
    """The machine's ROCm, or the one that pip installed with torch."""
    from_pip = [site.site_packages / name for name in _ROCM_PACKAGES]
    home = _toolkit_home(site.variant, site.variables, from_pip)
    _report_on_rocm(home, site)
    name = ROCM.architecture_variable
    own = site.variables.get(name) and not any(each.kind == "rocm" for each in site.architectures)
    targets = site.variables[name] if own else ";".join(_rocm_architectures(site))
    # A build of torch itself has none to ask, and chooses by its own rules.
    if site.torch and not targets:
        raise RefusedError(
            f"This {site.variant} torch does not say which GPUs it is built for.",
            fix="Name them in cuda-architectures, such as gfx90a and gfx942.",
        )
    flags = _old_system_flags(site, wrappers)
    # A sysroot hides a ROCm that lies in /usr.
    flags += ["-idirafter", str(home / "include")] if flags else []

    def with_flags(variable: str) -> str:
        return f"{shlex.join(flags)} {site.variables.get(variable, '')}".strip()

    variables = {
        **dict.fromkeys(("ROCM_HOME", "ROCM_PATH"), str(home)),
        "FORCE_CUDA": "1",
        **({name: targets} if targets else {}),
        # With no GPU to ask, hipcc may take the machine for NVIDIA's.
        "HIP_PLATFORM": "amd",
        # CMake calls clang itself, and reads the second.
        **{each: with_flags(each) for each in ("HIPCC_COMPILE_FLAGS_APPEND", "HIPFLAGS")},
    }
    hipcc = home / "bin" / "hipcc"
    identity = _version(hipcc, {**site.variables, **variables})
    # torch's builder calls this in the place of hipcc.
    variables["PYTORCH_NVCC"] = str(wrappers.wrap("hipcc", site.folder / "bin" / "hipcc"))
    return Toolkit(variables, (home / "lib",), GpuCompiler("hipcc", [str(hipcc)], identity), hipcc)


def _oneapi_of_torch(site: BuildSite) -> str:
    """The release that built torch, such as '2025.3', or ''."""
    path = site.site_packages / "torch" / "version.py"
    text = files.read_text(path) if path.is_file() else ""
    found = re.search(r"^xpu\b.*= *['\"](\d{4})(\d\d)", text, re.MULTILINE)
    return f"{found[1]}.{int(found[2])}" if found else ""


def oneapi(site: BuildSite, wrappers: Wrappers) -> Toolkit:
    """The machine's oneAPI: of several, the release that built torch."""
    wanted, usual = _oneapi_of_torch(site), site.variant.accelerator.machine_toolkit
    assert usual
    likely = [Path(usual.usual_folder).with_name(wanted)] if wanted else []
    home = _toolkit_home(site.variant, site.variables, likely)
    identity = _version(home / "bin" / "icpx", site.variables)
    if wanted and (found := re.search(r"\d{4}\.\d+", identity)) and found[0] != wanted:
        report.warning(
            f"Building with oneAPI {found[0]} from {home}, and torch was built with {wanted}. The "
            f"wheel may not load. Set CMPLR_ROOT to the compiler of oneAPI {wanted}."
        )
    # torch takes the folder above the icpx on PATH for the toolkit, so the wrapper gets one too.
    (view := site.folder / "oneapi").mkdir()
    for entry in (each for each in home.iterdir() if each.name != "bin"):
        (view / entry.name).symlink_to(entry)
    wrapper = wrappers.wrap("icpx", view / "bin" / "icpx")
    command = [str(home / "bin" / "icpx"), *_old_system_flags(site, wrappers)]
    compiler = GpuCompiler("icpx", command, identity)
    return Toolkit({"CMPLR_ROOT": str(home)}, (home / "lib",), compiler, home / "bin/icpx", wrapper)
