"""One wheel for two CUDA minors, and compression: the real nvcc and NVIDIA's real packages."""

import re
import tarfile
from pathlib import Path

import pytest

from support import kernels, projects
from support.torch_index import make_torch
from torchship.wheelfile.archive import read_info

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("compiling")]
# A real torch brings the runtime of its own minor, and loads it.
LOADS_RUNTIME = """\
import ctypes
runtime = ctypes.CDLL(f"{__path__[0]}/../nvidia/cuda_runtime/lib/libcudart.so.12")
"""
CHECKS_RUNTIME = """\
import ctypes, torch
number = ctypes.c_int()
torch.runtime.cudaRuntimeGetVersion(ctypes.byref(number))
assert f"{number.value // 1000}.{number.value % 1000 // 10}" == torch.version.cuda
"""
SINCE_12_8 = "int unload(cudaLibrary_t library) { return cudaLibraryUnload(library); }\n"


def test_one_wheel_serves_two_minors_unless_it_needs_the_newer(
    wheels, torchship, new_project, tmp_path
):
    for minor in ("6", "8"):
        runtime = [f"nvidia-cuda-runtime-cu12==12.{minor}.*"]
        more = {"requires": runtime, "code": LOADS_RUNTIME, "more": kernels.TORCH_HEADER}
        make_torch(tmp_path / "torches", f"2.13.0+cu12{minor}", **more)
    env = {"PIP_FIND_LINKS": tmp_path / "torches"}
    project = new_project([1], "cmake", cuda=True)
    shared = "set_target_properties(core PROPERTIES CUDA_RUNTIME_LIBRARY Shared)\n"
    files = {
        "CMakeLists.txt": (project / "CMakeLists.txt").read_text() + shared,
        "pyproject.toml": (project / "pyproject.toml").read_text() + 'dependencies = ["torch"]\n',
        "demo/__init__.py": CHECKS_RUNTIME + kernels.INIT,
    }
    projects.write(project, files)
    flags = ["--variant=cu126,cu128", "--build-once=cuda-major"]

    result = wheels(project, *flags, env=env, cached=True)
    (wheel,) = result.json["wheels"]
    info = read_info(Path(wheel))
    assert (str(info.version), str(info.variant)) == ("1.0+cu12", "cu128")
    assert re.findall(r"2.13.0 (cu12.) +passed", result.output) == ["cu126", "cu128"]
    (audited,) = torchship("audit-wheel", "--json", wheel).json["reports"]
    assert audited["record"]["cuda_minors"] == ["cu126", "cu128"]
    assert {"sm_50", "sm_120", "compute_120"} <= set(audited["architectures"])
    tested = torchship("test-wheel", wheel, "--variant=cu126", "--torch-sources=local", env=env)
    assert "2.13.0+cu126" in tested.output

    projects.write(project, {"src/newer.cu": SINCE_12_8})
    flags += ["--cuda-architectures=12.0", "--no-test"]
    refused = wheels(project, *flags, env=env, cached=True, expect=4)
    assert "[cuda-major]" in refused.stderr and "cudaLibraryUnload" in refused.stderr
    (wheel,) = wheels(project, *flags, "--waive=cuda-major", env=env, cached=True).json["wheels"]
    assert "which CUDA 12.6 lacks" in torchship("audit-wheel", wheel).output


@pytest.mark.parametrize("variant", ["cu126", "cu130"])
def test_device_code_is_compressed_unless_the_project_says_otherwise(
    wheels, torchship, new_project, tmp_path, variant
):
    project = new_project([6], "cmake", cuda=True, header="cstddef")
    compile_ = "nvcc -arch=sm_80 -c src/k0.cu"
    script = [f"{compile_} -o default.o", f"NVCC_PREPEND_FLAGS= {compile_} -o plain.o"]
    script += ['test "${NVCC_PREPEND_FLAGS##* }" = -DMINE']
    if variant == "cu130":
        script += [f"{compile_} --compress-mode=none -o own.o"]
    projects.write(project, {"all.sh": "\n".join(["set -e", *script])})
    flags = [f"--variant={variant}", "--cuda-architectures=8.0,9.0+PTX", "--no-test"]
    flags += ["--pre-script=all.sh", "--keep-files=*.o"]

    result = wheels(project, *flags, cached=True, env={"NVCC_PREPEND_FLAGS": "-DMINE"})

    (wheel,) = result.json["wheels"]
    with tarfile.open(wheel.removesuffix(".whl") + ".files.tar") as tar:
        sizes = {member.name: member.size for member in tar}
    assert sizes["default.o"] < 0.8 * sizes["plain.o"] <= sizes.get("own.o", sizes["plain.o"])
    found = torchship("audit-wheel", "--json", wheel).json["architectures"]
    assert found == ["sm_80", "sm_90", "compute_90"]
