"""The real nvcc, on kernels that include none of torch and so compile in a second."""

import shlex
import subprocess
import tarfile
import time

import pytest

from support import projects

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("compiling")]
CUDA = ["--variant=cu130", "--no-test"]
KERNEL = """\
#include <cassert>
#include "host.h"
namespace { __device__ int counter; }
static __global__ void kernel(float *x) { assert(x); x[0] = sinf(x[1]) * 2 + counter; }
void launch(float *x) { kernel<<<1, 1>>>(x); }
"""
HOST_ONLY = '#pragma once\n#ifndef __CUDA_ARCH__\n#include "only_host.h"\n#endif\n'
# As flash-attention, causal-conv1d, xformers, FBGEMM, torchao, vLLM and CMake write them.
FLAGS = [
    "-c -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=[sm_90,compute_90]",
    "-c -O3 --use_fast_math --ptxas-options=-v -lineinfo --threads 4 -arch sm_80",
    "-c -Xptxas -v -Xfatbin -compress-all -Xcudafe --diag_suppress=177 -Xcompiler -fPIC,-Wall",
    "-c --compiler-options -fPIC --expt-relaxed-constexpr --expt-extended-lambda -std c++17 -t=0",
    "-c -G -g -maxrregcount 64 --default-stream per-thread -diag-suppress 177 -U__CUDA_NO_HALF__",
    "-dc --generate-code arch=compute_80,code=lto_80 --generate-code arch=compute_80,code=sm_86",
    "-forward-unknown-to-host-compiler -rdc=true -MD -MT k.o -MF k.d -x cu -c -isystem=$PWD -Wall",
    "-c --options-file flags.rsp --generate-dependencies-with-compile --dependency-output k.d",
    "--compile --pre-include $PWD/host.h -Werror cross-execution-space-call -D 'TEXT=\"a b\"'",
]


def compiled(cell):
    return cell["cache-hits"], cell["cache-misses"]


def kept(result):
    (wheel,) = result.json["wheels"]
    with tarfile.open(wheel.removesuffix(".whl") + ".files.tar") as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


def test_usual_flags_hit_and_give_the_same_bytes_anywhere(wheels, new_project, tmp_path):
    project = new_project([1], "cmake", cuda=True)
    lines = [f"nvcc {flags} k.cu -o k{number}.o" for number, flags in enumerate(FLAGS)]
    # The cache outlives this run, and has each architecture's part on its own.
    kernel = f"{KERNEL}__device__ long fresh = {time.time_ns()};\n"
    files = {"k.cu": kernel, "host.h": HOST_ONLY, "only_host.h": f"long a = {time.time_ns()};\n"}
    files |= {
        "flags.rsp": "-O2 -lineinfo",
        "all.sh": "\n".join(["set -e", *lines, "grep -q only_host.h k.d"]),
    }
    projects.write(project, files)
    flags = [*CUDA, "--cuda-architectures=8.0", "--pre-script=all.sh", "--keep-files=k?.o"]
    total = len(FLAGS) + 2

    both = wheels(project, *flags, pythons="3.11,3.12", cached=True).json["cells"]
    assert list(map(compiled, both)) == [(0, total), (total - 1, 1)]
    assert both[0]["not-cached"] == {}
    cached = wheels(project, *flags, cached=True)
    elsewhere = wheels(project, *flags, f"--prefix={tmp_path}/another/place")
    assert compiled(cached.json["cells"][0]) == (total, 0)
    ours, theirs = kept(cached), kept(elsewhere)
    assert [name for name in ours if ours[name] != theirs[name]] == []
    assert cached.json["cells"][0]["sha256"] == elsewhere.json["cells"][0]["sha256"]

    # nvcc's own preprocessed output, which ccache would go by, does not show this header.
    projects.write(project, {"only_host.h": "int a = 2;\n"})
    changed = kept(wheels(project, *flags, cached=True))
    assert [name for name in ours if ours[name] == changed[name]] == []


@pytest.mark.parametrize("variant", ["cu126", "cu130"])
def test_the_steps_give_the_code_that_nvcc_itself_gives(wheels, new_project, tmp_path, variant):
    project = new_project([1], "cmake", cuda=True)
    flags = f"{FLAGS[0]} -O3 --use_fast_math k.cu"
    # With --keep, nvcc does the compile itself.
    script = f"nvcc {flags} -o steps.o && nvcc {flags} --keep -o own.o"
    projects.write(project, {"k.cu": KERNEL, "host.h": ""})
    options = ["--cuda-architectures=8.0", f"--pre-script={script}", "--keep-files=steps.o,own.o"]
    result = wheels(
        project, f"--variant={variant}", "--no-test", *options, f"--prefix={tmp_path}/env"
    )
    assert result.json["cells"][0]["not-cached"] == {"k.cu": "nvcc is given --keep"}

    def code(name, content):
        (tmp_path / name).write_bytes(content)
        dump = "cuobjdump --dump-ptx --dump-elf - && objdump -d - | tail -n +3".replace(
            " - ", f" {name} "
        )
        command = f"PATH={shlex.quote(str(tmp_path))}/env/bin:$PATH; {dump}"
        return subprocess.run(
            command, shell=True, cwd=tmp_path, capture_output=True, check=True
        ).stdout

    steps, own = (code(*each) for each in kept(result).items())
    assert b"sin.approx" in steps and steps == own


def test_one_large_file_is_spread_by_architecture(wheels, new_project, tmp_path):
    project = new_project([60], "cmake", cuda=True)
    flags = [*CUDA, "--cuda-architectures=7.5,8.0,8.6,9.0"]
    where = [*flags, f"--objects-dir={tmp_path}/objects"]
    shards = [wheels(project, *where, f"--compile-shard={number}/2") for number in (1, 2)]
    (joined,), (alone,) = (wheels(project, *each).json["cells"] for each in (where, flags))
    # The large file is in both shards, and the binding in one.
    assert sorted(each.json["cells"][0]["cache-misses"] for each in shards) == [1, 2]
    assert compiled(joined) == (2, 0)
    assert joined["sha256"] == alone["sha256"]


def test_a_compile_error_is_nvccs_own(wheels, new_project):
    project = new_project([1], "cmake", cuda=True)
    projects.write(project, {"src/bad.cu": "\n__global__ void bad() { undeclared(); }\n"})
    output = wheels(project, *CUDA, "--cuda-architectures=8.0", expect=1).output
    assert f'{project}/src/bad.cu(2): error: identifier "undeclared" is undefined' in output
