"""What the audit makes of the ways in which other tools write wheels."""

import zipfile

import pytest

from support.binaries import TAG, library
from support.linked import WINDOWS_TAG, dll
from support.wheels import make_wheel
from torchship.core.errors import BadInputError
from torchship.model.cell import Python, Torch
from torchship.model.record import BuildRecord
from torchship.wheel.audit import audit


def test_a_record_may_have_backslashes(tmp_path):
    source = make_wheel(tmp_path / "first")
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(tmp_path / source.name, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(name, content.replace(b"/", b"\\") if name.endswith("RECORD") else content)
    assert audit(tmp_path / source.name).errors == []


@pytest.mark.parametrize(
    ("name", "is_there"), [("d3d12.dll", True), ("ucrtbase.dll", True), ("directml.dll", False)]
)
def test_windows_10_has_more_than_windows_7(tmp_path, name, is_there):
    files = {"demo/_C.pyd": dll(exports=("PyInit__C",), needs={name: ["f"]})}
    assert (not audit(make_wheel(tmp_path, tag=WINDOWS_TAG, files=files)).errors) == is_there


def test_a_symbol_of_a_newer_glibc_is_found_though_it_has_no_version(tmp_path):
    ops = library(imports=("__libc_single_threaded",), flags=("-nostdlib",))
    record = bytes(BuildRecord(python=Python(11), torch=Torch("2.13.0+cpu")))
    files = {"demo/libops.so": ops, "demo-1.0.dist-info/torchship.json": record}
    (error,) = audit(make_wheel(tmp_path, tag=TAG, files=files)).errors
    assert "__libc_single_threaded, which the glibc of manylinux_2_28 lacks" in error.message
    assert not audit(make_wheel(tmp_path, tag=TAG.replace("2_28", "2_34"), files=files)).errors


@pytest.mark.parametrize("name", ["demo-1.0-py3-none-any-cu130", "demo-1.0-2-py3-none-any-null"])
def test_a_wheel_variant_is_refused_as_what_it_is(tmp_path, name):
    with pytest.raises(BadInputError, match=r"wheel variant \(PEP 825\)"):
        audit(make_wheel(tmp_path).rename(tmp_path / f"{name}.whl"))
