"""A wheel for a CUDA major, against NVIDIA's real runtime of its oldest minor."""

from types import SimpleNamespace

import pytest

from support import binaries, linked
from support.releases import INSTALLABLE
from support.wheels import make_wheel
from torchship.model.cell import Platform, Python, Torch, Variant
from torchship.model.record import BuildRecord
from torchship.platforms.common import cuda
from torchship.wheel import audit, oldest_cuda

CU126, CU128, CU130 = map(Variant.parse, ("cu126", "cu128", "cu130"))
# The second came with CUDA 12.8.
CALLS = ("cudaMalloc", "cudaLibraryUnload")


def said(folder, library, *, built=CU128, windows=False, **options):
    record = BuildRecord(
        python=Python(11),
        torch=Torch(f"2.13.0+{built}", built),
        platform=Platform.parse("windows") if windows else Platform.host(),
        cuda_minors=(CU126, CU128),
    )
    files = {
        "demo/ops.dll" if windows else "demo/libops.so": library,
        "demo-1.0.dist-info/torchship.json": bytes(record),
    }
    wheel = make_wheel(folder, tag="py3-none-win_amd64" if windows else INSTALLABLE, files=files)
    return " ".join(each.message for each in oldest_cuda.findings(audit.audit(wheel), **options))


def test_a_function_that_torch_is_left_to_load(tmp_path):
    assert said(tmp_path, binaries.library(imports=(CALLS[0], "cuda_of_another"))) == ""
    library = binaries.library(imports=CALLS)
    assert "needs cudaLibraryUnload, which CUDA 12.6 lacks" in said(tmp_path, library)
    assert said(tmp_path, library, built=CU126) == ""
    assert "cudaLibraryUnload" in said(tmp_path, library, built=CU126, own_toolkit=True)


def test_a_symbol_version_and_a_library(tmp_path):
    (tmp_path / "versions").write_text("NEWER { global: *; };")
    flags = [f"-Wl,--version-script={tmp_path / 'versions'}"]
    newer = binaries.build(tmp_path / "libcudart.so.12", exports=CALLS[:1], flags=flags)
    other = binaries.build(tmp_path / "libcudart_more.so.12")
    user = binaries.build(tmp_path / "user.so", imports=CALLS[:1], needs=[newer, other])
    expected = "needs version NEWER of libcudart.so.12, libcudart_more.so.12, which"
    assert expected in said(tmp_path, user.read_bytes())


@pytest.mark.slow
def test_a_wheel_for_windows(tmp_path):
    library = linked.dll(needs={"cudart64_12.dll": CALLS})
    assert "needs cudaLibraryUnload, which" in said(tmp_path, library, windows=True)


def test_what_cannot_be_checked_does_not_pass(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    assert "cannot be checked against CUDA 12.6" in said(tmp_path, binaries.library(imports=CALLS))


@pytest.mark.parametrize(
    ("variant", "setup", "own", "flags"),
    [
        (CU130, "", "-DA", "-Xfatbin=-compress-all -DA"),
        (CU128, "", "", "-Xfatbin=-compress-all"),
        (CU128, "nvcc = ['--no-compress']", "", None),
        (CU128, "", "-Xfatbin -compress=false", None),
        (CU130, "os.environ.setdefault('NVCC_PREPEND_FLAGS', '-DA')", "", None),
    ],
)
def test_the_compression_that_its_drivers_read(tmp_path, variant, setup, own, flags):
    (tmp_path / "setup.py").write_text(setup)
    site = SimpleNamespace(variant=variant, project=tmp_path, variables={"NVCC_PREPEND_FLAGS": own})
    assert cuda.variables(site, tmp_path, tmp_path, ()).get("NVCC_PREPEND_FLAGS") == flags
