"""CUDA builds with no GPU, against PyPI's torch. They need about 12 GB of disk."""

import re
import shutil
import subprocess
import zipfile

import pytest

from support import ROOT, projects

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
