"""CUDA builds with no GPU, against PyPI's torch. They need about 12 GB of disk."""

import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from support import ROOT, cuda_projects, projects
from torchship.environment import lock
from torchship.wheelfile.archive import read_info

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600), pytest.mark.xdist_group("cuda")]
CELL = ["--python-version=3.11", "--variant=cu130", "--torch-version=2.14.1"]


@pytest.fixture
def build(torchship):
    def run(project, *arguments, **options):
        sources = "--torch-sources=local,pypi"
        return torchship("wheels", project, "--json", *CELL, sources, *arguments, **options)

    return run


def by_cuobjdump(wheel, prefix, folder):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    listed = [
        subprocess.run([prefix / "bin/cuobjdump", "--list-elf", path], capture_output=True).stdout
        for path in folder.rglob("*.so")
    ]
    return sorted(set(re.findall(r"\.(sm_\w+)\.cubin", b"".join(listed).decode())))


def by_the_audit(torchship, wheel):
    return torchship("audit-wheel", "--json", wheel).json["architectures"]


def test_axpy_for_two_architectures_and_again_from_the_cache(build, torchship, tmp_path):
    here, there = (shutil.copytree(ROOT / "examples/axpy", tmp_path / name) for name in "ab")
    options = {"env": {"SOURCE_DATE_EPOCH": "1700000000"}}
    two = "--cuda-architectures=8.0,9.0"
    first = build(here, two, "--prefix=env", **options)
    (wheel,), (cell,) = first.json["wheels"], first.json["cells"]
    assert "no GPU" in first.output
    theirs = by_cuobjdump(wheel, tmp_path / "env", tmp_path / "unpacked")
    assert by_the_audit(torchship, wheel) == theirs == ["sm_80", "sm_90"]

    (cached,) = build(there, two, "--no-test", **options).json["cells"]
    assert (cached["sha256"], cached["cache-hits"]) == (cell["sha256"], 2)
    (afresh,) = build(there, two, "--no-test", "--no-compiler-cache", **options).json["cells"]
    assert (afresh["sha256"], afresh["cache-hits"]) == (cell["sha256"], 0)


def test_a_build_that_quietly_leaves_out_its_kernels_is_refused(build, tmp_path):
    result = build(projects.native(tmp_path / "demo"), expect=4)
    assert "no CUDA device code" in result.stderr
    assert not list(tmp_path.glob("wheelhouse/*"))


def test_torch_scatter_for_one_architecture(build, torchship, tmp_path):
    arguments = ["--cuda-architectures=9.0", "--prefix=env"]
    (wheel,) = build(projects.torch_scatter(), *arguments).json["wheels"]
    theirs = by_cuobjdump(wheel, tmp_path / "env", tmp_path / "unpacked")
    assert by_the_audit(torchship, wheel) == theirs == ["sm_90"]


@pytest.fixture
def build_on_newest(torchship):
    """The load test imports the package, which calls each library."""

    def run(project, *arguments):
        cell = ["--python-version=3.12", "--variant=cu132", "--torch-version=2.16.0"]
        result = torchship("wheels", project, "--json", *cell, "--torch-sources=pypi", *arguments)
        (wheel,) = result.json["wheels"]
        info = read_info(Path(wheel))
        names = ("curand", "npp", "nvjpeg")
        assert {f"cuda-toolkit[{name}]==13.*" for name in names} <= set(info.requires_dist)
        assert not [name for name in info.files if ".libs/" in name]
        return result.json["cells"][0]

    return run


def test_libraries_that_torch_lacks_with_setuptools_a_lock_and_offline(build_on_newest, tmp_path):
    project = cuda_projects.with_setuptools(tmp_path / "dice")
    arguments = ["--cuda-architectures=9.0", "--lock-file=lock.json"]
    first = build_on_newest(project, *arguments)
    assert {"nvidia-curand", "nvidia-npp"} <= set(lock.read(tmp_path / "lock.json").python_packages)
    again = build_on_newest(project, *arguments, "--offline", "--no-test")
    assert (again["sha256"], again["cache-hits"]) == (first["sha256"], 2)


@pytest.mark.parametrize(
    ("finds_torch", "architecture", "compiler"), [(False, "12.0f", "clang"), (True, "9.0", "gcc")]
)
def test_libraries_that_torch_lacks_with_cmake(
    build_on_newest, tmp_path, finds_torch, architecture, compiler
):
    project = cuda_projects.with_cmake(tmp_path / "dice", finds_torch=finds_torch)
    build_on_newest(project, f"--cuda-architectures={architecture}", f"--compiler={compiler}")


def test_clang_is_nvcc_s_host_compiler(build, tmp_path):
    project = cuda_projects.with_setuptools(tmp_path / "dice", host=False)
    (wheel,) = build(project, "--cuda-architectures=9.0", "--compiler=clang").json["wheels"]
    with zipfile.ZipFile(wheel) as archive:
        (library,) = (name for name in archive.namelist() if name.endswith(".so"))
        assert b"clang version" in archive.read(library)


def test_axpy_merged_for_the_cpu_and_cuda_loads_each_ones_build(torchship, torch_wheel, tmp_path):
    flags = ["--python-version=3.11", "--torch-version=2.13+cpu,2.14.1+cu130", "--merge=torch,cuda"]
    flags += ["--cuda-architectures=8.0", "--torch-sources=local,pypi"]
    has_kernel = "torch._C._dispatch_has_kernel_for_dispatch_key('axpy::axpy', 'CUDA')"
    check = f"import axpy, torch; assert {has_kernel} == bool(torch.version.cuda)"
    flags.append(f'--test-command=python -c "{check}" && pytest {{project}}/tests')
    env = {"PIP_FIND_LINKS": torch_wheel.parent}
    found = torchship("wheels", ROOT / "examples/axpy", "--json", *flags, env=env).json
    (wheel,) = found["wheels"]
    assert [each.name for each in read_info(Path(wheel)).builds] == [
        "torch2.13-cpu",
        "torch2.14-cu130",
    ]
    assert by_the_audit(torchship, wheel) == ["sm_80"]
