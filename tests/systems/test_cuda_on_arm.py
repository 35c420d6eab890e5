"""NVIDIA's own nvcc for aarch64 under qemu, with a cross compiler for the host's code."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from support import DEV_DIR, machine
from torchship import platforms
from torchship.compile_cache.wrapping import write_script
from torchship.model.cell import Platform, Variant
from torchship.model.gpu import GpuArchitecture
from torchship.platforms.linux import gpu

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]
ARM = Platform("aarch64")
KERNEL = """#include <only_from_pip.h>
__global__ void scale(float* x) { x[threadIdx.x] *= FACTOR; }
void run(float* x) { scale<<<1, 32>>>(x); }
"""


def emulated(prefix, sysroot):
    """PyPI's toolkit, laid out as conda-forge's is. A script starts each program under its name."""
    command = [
        "uv",
        "pip",
        "install",
        "--quiet",
        "--python",
        sys.executable,
        "--target",
        prefix / "pip",
    ]
    command += ["--python-platform=aarch64-manylinux_2_39", "--cache-dir", DEV_DIR / "cache/uv"]
    subprocess.run([*command, "cuda-toolkit[nvcc,cudart,cccl]==13.0.*"], check=True)
    real = prefix / "pip/nvidia/cu13"
    for path in (*real.glob("bin/*"), *real.glob("nvvm/*"), *real.glob("nvvm/bin/*")):
        own = prefix / path.relative_to(real)
        own.parent.mkdir(parents=True, exist_ok=True)
        if path.is_file() and path.read_bytes().startswith(b"\x7fELF"):
            write_script(own, f'exec qemu-aarch64 -L {sysroot} -0 "$0" {path} "$@"')
        elif path != real / "nvvm/bin":
            own.symlink_to(path)
    (prefix / "targets").mkdir()
    (prefix / "targets/sbsa-linux").symlink_to(real)
    return prefix


def test_it_takes_our_folder_for_its_toolkit_and_the_audit_reads_its_code(tmp_path):
    machine.install(machine.FOR_ARM)
    compiler = "aarch64-linux-gnu-g++"
    (header := tmp_path / "site/nvidia/cu13/include/only_from_pip.h").parent.mkdir(parents=True)
    header.write_text("#define FACTOR 2\n")
    site = SimpleNamespace(
        **dict.fromkeys(("folder", "project"), tmp_path),
        prefix=emulated(tmp_path / "env", "/usr/aarch64-linux-gnu"),
        site_packages=tmp_path / "site",
        variant=Variant.parse("cu130"),
        architectures=GpuArchitecture.parse_list(["9.0"]),
        cuda_home=None,
        variables={},
    )
    wrappers = SimpleNamespace(family="gcc", wrap=lambda _, script: script)

    toolkit = gpu.cuda_toolkit(site, wrappers, ARM)

    (tmp_path / "k.cu").write_text(KERNEL)
    flags = ["-ccbin", compiler, "-arch=sm_90", "-Xcompiler=-fPIC", "-c", "k.cu"]
    subprocess.run([*toolkit.compiler.command, *flags], cwd=tmp_path, check=True)
    link = [compiler, "-shared", "k.o", f"-L{toolkit.library_dirs[0]}", "-lcudart", "-o", "k.so"]
    subprocess.run(link, cwd=tmp_path, check=True)
    with (tmp_path / "k.so").open("rb") as file:
        binary = platforms.binary_format(ARM).read("k.so", file)
    assert binary.linking.architecture == "aarch64" and "libcudart.so.13" in binary.linking.needed
    assert binary.gpu_architectures == {"sm_90", "compute_90"}
