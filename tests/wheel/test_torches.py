"""The torch that built a wheel, and wheels that serve several torches."""

import pytest

from support.binaries import build, library
from torchship.platforms.linux import binaries
from torchship.wheel.audit import Expectations, audit
from torchship.wheel.compatibility import compare

OLD, NEW = "_ZN2at5olderEl", "_ZN2at5newerEl"
PARALLEL = 'int value(void) { int n = 0; _Pragma("omp parallel") n = 1; return n; }'


def using(symbol):
    return library(imports=(symbol,), needs=("libc10.so",))


@pytest.fixture
def torch(builder, tmp_path, monkeypatch):
    """Installs a torch with these symbols, over the last one. With none it has no libraries."""
    monkeypatch.setenv("TORCHSHIP_CACHE_DIR", str(tmp_path / "cache"))
    folder = builder.torch_lib.parent

    def install(*exports, version="2.13.0"):
        (folder / "version.py").write_text(f"__version__ = '{version}'")
        for name in ("libc10.so", "libtorch_cpu.so") if exports else ():
            (folder / "lib" / name).write_bytes(library(exports=exports))
        return folder

    return install


def test_a_build_is_audited_against_its_torch_as_that_is_now(builder, torch, findings, monkeypatch):
    path = builder.finish(builder.raw({"demo/_C.so": using(NEW)}))
    assert findings(path, torch_folder=torch(NEW)) == []
    (error,) = findings(path, torch_folder=torch(OLD))
    assert "torch 2.13.0, which built it" in error and "at::newer(long)" in error
    monkeypatch.setattr(binaries, "torch_exports", pytest.fail)
    assert findings(path, torch_folder=torch(NEW)) == []


def test_its_openmp_runtime_counts_for_a_wheel_that_needs_nothing_else(builder, torch, findings):
    files = {"demo/_C.so": library(source=PARALLEL, flags=("-fopenmp",))}
    path = builder.finish(builder.raw(files))
    assert findings(path, torch_folder=torch()) == []
    build(builder.torch_lib / "libgomp.so.1", exports=["GOMP_old"])
    (error,) = findings(path, torch_folder=torch(OLD))
    assert "OpenMP runtime lacks GOMP_parallel" in error


def test_a_torch_that_cannot_be_read_is_an_error_only_where_it_is_needed(builder, torch, findings):
    plain = builder.finish(builder.raw({"demo/_C.so": library()}))
    assert findings(plain, torch_folder=torch()) == []
    tied = builder.finish(builder.raw({"demo/_C.so": using(NEW)}))
    assert "cannot be checked" in findings(tied, torch_folder=torch())[0]


def for_minors(older="2.12"):
    return {f"demo/torch-{older}/ops.so": using(OLD), "demo/torch-2.13/ops.so": using(NEW)}


@pytest.mark.parametrize(
    ("requires", "more", "message"),
    [
        ("torch>=2.12,<2.14", None, None),
        ("torch==2.13.*", None, None),
        ("torch>=2.11,<2.14", None, "none for 2.11,"),
        ("torch>=2.12", None, "none for 2.14,"),
        ("torch>=2.12,<2.14", "demo/common.so", "changes with every minor"),
    ],
)
def test_one_library_for_each_minor(wheel, findings, requires, more, message):
    files = for_minors() | ({more: using(OLD)} if more else {})
    errors = findings(wheel(files, requires=[requires]))
    assert [message in each for each in errors] == [True] * bool(message)


def test_each_torch_is_compared_with_its_own_library(wheel, torch):
    report = audit(wheel(for_minors(), requires=["torch>=2.12,<2.14"]))

    def causes(version, symbol):
        return compare(report, binaries.torch_exports(torch(symbol, version=version))).causes

    assert causes("2.12.1", OLD) == causes("2.13.0", NEW) == ()
    assert causes("2.13.0", OLD)
    assert "only for 2.12, 2.13" in causes("2.14.0", NEW)[0]


def test_such_a_build_requires_just_those_minors(builder, torch):
    finished = builder.finish(builder.raw(for_minors("2.11")))
    report = audit(finished, Expectations(torch_folder=torch(NEW)))
    assert report.errors == []
    assert set(report.facts.torch_requirement.split(",")) == {">=2.11", "!=2.12.*", "<2.14"}
