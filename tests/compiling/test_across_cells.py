"""An object that read no header that differs is compiled once for all torches and variants."""

import pytest

from support import kernels, projects
from support.torch_index import make_torch

pytestmark = pytest.mark.xdist_group("compiling")


@pytest.fixture(scope="module")
def links(tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    for version in ("2.13.0+cpu", "2.14.0+cpu", "2.13.0+cu126", "2.13.0+cu130"):
        own = {"torch/include/c10/minor.h": f"const int torch_minor = {version[2:4]};\n"}
        make_torch(folder, version, more=kernels.TORCH_HEADER | own)
    return folder


def misses(result):
    return [cell["cache-misses"] for cell in result.json["cells"]]


@pytest.mark.parametrize("parallel", [2, pytest.param(1, marks=pytest.mark.slow)])
def test_two_torches_share_what_is_the_same(wheels, new_project, parallel):
    reads = "#include <c10/minor.h>\nint built_for() { return torch_minor; }\n"
    project = projects.write(new_project([1, 1]), {"src/minor.cpp": reads})
    flags = ("--no-test", "--local-label=torch", "--jobs=2", f"--parallel={parallel}")
    both = wheels(project, *flags, "--torch-version=2.13,2.14")
    assert sum(misses(both)) == 4 + 1
    (alone,) = wheels(project, *flags, "--torch-version=2.14").json["cells"]
    assert alone["sha256"] == both.json["cells"][1]["sha256"]


@pytest.mark.slow
def test_two_cudas_share_the_hosts_objects(wheels, new_project):
    asks = "#include <cuda_runtime_api.h>\nint runtime() { return CUDART_VERSION; }\n"
    files = {"src/host.cpp": "int on_host;\n", "src/runtime.cpp": asks}
    project = projects.write(new_project([1], "cmake", cuda=True), files)
    flags = ("--no-test", "--cuda-architectures=8.0", "--environment=CPATH=${CUDA_HOME}/include")
    both = wheels(project, *flags, "--variant=cu126,cu130")
    assert misses(both) == [4, 2]
    (alone,) = wheels(project, *flags, "--variant=cu130").json["cells"]
    assert alone["sha256"] == both.json["cells"][1]["sha256"]
