"""Verdicts against stub torches, and in the slow tests against real loading."""

import shutil
import subprocess

import pytest

from support import DEV_DIR, ROOT
from support.binaries import library
from support.wheels import make_wheel
from torchship.environment import spec
from torchship.model.cell import Platform, Python
from torchship.platforms.common.demangle import demangle
from torchship.platforms.linux.binaries import torch_exports
from torchship.provision import conda_packages
from torchship.wheel import torch_finder
from torchship.wheel.audit import audit
from torchship.wheel.compatibility import compare

ADD = "_ZN2at3addERKNS_6TensorE"
NEW = "_ZN2at5newerEl"
STRING = "_ZN3c104warnERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
OLD_STRING = "_ZN3c104warnERKSs"
STREAM = "_ZN3c104cuda20getCurrentCUDAStreamEa"


def torch_files(version, exports, cuda=False):
    files = {
        "torch/version.py": f"__version__ = '{version}'\nraise SystemExit('it was run')",
        "torch/lib/libc10.so": library(exports=exports),
        "torch/lib/libtorch_cpu.so": library(exports=(ADD, "sgemm_", "aoti_torch_get_dim")),
    }
    return files | ({"torch/lib/libc10_cuda.so": library(exports=(STREAM,))} if cuda else {})


@pytest.fixture
def torch(tmp_path):
    def make(version, *exports, cuda=False):
        files = torch_files(version, exports, cuda)
        tag = "cp311-cp311-manylinux_2_28_x86_64"
        return make_wheel(tmp_path / "torches", "torch", version, tag=tag, files=files)

    return make


@pytest.fixture
def extension(wheel):
    def make(*imports, needs=("libc10.so",), requires="torch==2.13.*"):
        return wheel({"demo/_C.so": library(imports=imports, needs=needs)}, requires=[requires])

    return make


def verdict(path, torch):
    return compare(audit(path), torch_exports(torch))


def test_versions_give_a_table_with_names_and_causes(torchship, extension, torch):
    torch("2.12.1+cpu", STRING)
    folder = torch("2.13.0+cpu", STRING, NEW).parent
    path = extension(ADD, NEW, "sgemm_", "PyLong_FromLong", "_ZSt28__throw_bad_array_new_lengthv")
    sources = ["--torch-sources", "local", "--torch-wheels", folder]
    result = torchship("audit-wheel", path, "--against-torch", "2.12, 2.13", *sources, expect=4)
    rows = [" ".join(line.split()[1:]) for line in result.stdout.splitlines()[-2:]]
    assert rows[0].startswith("2.12.1+cpu no no 1 of 3 another torch")
    assert rows[1] == "2.13.0+cpu yes yes 0 of 3"
    assert "torch 2.12.1+cpu lacks at::newer(long)" in result.stderr
    torchship("audit-wheel", path, "--against-torch", ">=2.12,<2.14", *sources)
    torchship("audit-wheel", path, "--against-torch", "2.1", *sources, expect=3)


def test_a_version_is_taken_in_the_variant_that_the_wheel_needs(torchship, extension, torch):
    torch("2.13.0+cpu", STRING)
    folder = torch("2.13.0+cu130", STRING, cuda=True).parent
    path = extension(STREAM, needs=("libc10_cuda.so", "libcudart.so.13"))
    sources = ["--torch-sources", "local", "--torch-wheels", folder, "--json"]
    outputs = torchship("audit-wheel", path, "--against-torch", "2.13", *sources).json
    assert outputs["reports"][0]["against-torch"][0]["torch"] == "2.13.0+cu130"


@pytest.mark.parametrize("named", ["", "lib/python3.11/site-packages", "torch", "torch/lib"])
@pytest.mark.parametrize("conda", [False, True])
def test_an_installed_torch_is_read_without_running_it(tmp_path, named, conda):
    site = tmp_path / "lib/python3.11/site-packages"
    (site / "torch/lib").mkdir(parents=True)
    for name, data in torch_files("2.13.0", (STRING,)).items():
        path = tmp_path / name.removeprefix("torch/") if conda and ".so" in name else site / name
        path.write_bytes(data.encode() if isinstance(data, str) else data)
    found = torch_exports((site if named.startswith("torch") else tmp_path) / named)
    assert (found.version, found.kind, found.cxx11_abi) == ("2.13.0", "cpu", True)
    assert {ADD, STRING} <= found.symbols


@pytest.mark.parametrize(("ours", "theirs"), [(STRING, OLD_STRING), (OLD_STRING, STRING)])
def test_the_cxx11_abi_is_named_as_the_cause(extension, torch, ours, theirs):
    (cause,) = verdict(extension(ADD, ours), torch("2.13.0", theirs)).causes
    assert f"the wheel has _GLIBCXX_USE_CXX11_ABI={int(ours == STRING)}" in cause


def test_cuda_against_cpu_is_named_as_the_cause(extension, torch):
    found = verdict(extension(ADD, STREAM, needs=("libc10_cuda.so",)), torch("2.13.0", STRING))
    assert found.causes == ("the wheel was built for CUDA, and this is a CPU build of torch",)
    assert found.missing == {STREAM: "c10::cuda::getCurrentCUDAStream(signed char)"}
    assert found.missing_libraries == ("libc10_cuda.so",)


def test_a_stable_abi_wheel_names_the_torch_it_needs(extension, torch):
    path = extension("aoti_torch_get_dim", "torch_from_blob", requires="torch>=2.11")
    assert "stable ABI of torch 2.11 or newer" in verdict(path, torch("2.10.0", STRING)).causes[0]


def test_symbols_that_torch_embeds_count_but_another_library_s_do_not(extension, torch):
    stub, embedded = torch("2.13.0", STRING), "_ZN6google8protobuf5ArenaD1Ev"
    assert list(verdict(extension(embedded, "underlinked"), stub).missing) == [embedded]
    assert verdict(extension(embedded, needs=("libc10.so", "libprotobuf.so")), stub).compatible


def test_torch_s_openmp_runtime_counts(wheel, torch, edit):
    source = 'int value(void) { int n = 0; _Pragma("omp parallel") n = 1; return n; }'
    path = wheel({"demo/_C.so": library(source=source, flags=("-fopenmp",))})
    stub = torch("2.13.0", STRING)
    assert verdict(path, stub).compatible
    found = verdict(path, edit(stub, {"torch/lib/libgomp.so.1": library(exports=("GOMP_old",))}))
    assert list(found.missing) == ["GOMP_parallel"] and "OpenMP" in found.causes[0]


def test_what_is_not_a_torch_is_refused(torchship, extension, edit, torch, tmp_path):
    path = extension(ADD)
    cut = edit(torch("2.13.0", STRING), {"torch/lib/libc10.so": lambda old: old[:900]})
    cases = {tmp_path: "no torch/version.py", path: "no libc10.so", cut: "libc10.so is damaged"}
    for given, message in {**cases, "no/such": "does not exist"}.items():
        assert message in torchship("audit-wheel", path, "--against-torch", given, expect=2).stderr


def test_remembered_symbols_heal(torch, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHSHIP_CACHE_DIR", str(tmp_path / "cache"))
    exports = torch_exports(torch("2.13.0", STRING))
    torch_finder.remembered("hash", lambda: exports)
    assert torch_finder.remembered("hash", pytest.fail) == exports
    (entry,) = (tmp_path / "cache/torch/symbols").iterdir()
    entry.write_bytes(entry.read_bytes()[:20])
    assert torch_finder.remembered("hash", lambda: exports) == exports


def test_a_name_that_cannot_be_demangled_stays_as_it_is():
    names = ["_Zbroken", "_Z" + "P" * 100_000, "plain", ADD]
    assert list(demangle(names).values())[::3] == ["_Zbroken", "at::add(at::Tensor const&)"]


MINORS = ("2.9", "2.10", "2.13")
CPP_API = """
#include <ATen/ops/empty.h>
#include <torch/library.h>
at::Tensor fresh(int64_t size) { TORCH_CHECK(size >= 0, "negative"); return at::empty({size}); }
TORCH_LIBRARY(demo, library) { library.def("fresh", &fresh); }
"""


def environment(minor):
    packages = (f"pytorch {minor}.* cpu_generic*",)
    wanted = spec.Spec(platform=Platform.host(), python=Python(11), packages=packages)
    return conda_packages.ensure(wanted, DEV_DIR / "envs" / f"torch-{minor}")


def loads(torch, path, folder):
    shutil.unpack_archive(path, folder, "zip")
    code = "import ctypes, sys, torch; ctypes.CDLL(sys.argv[1])"
    command = [torch.python, "-c", code, next(folder.rglob("_C*.so"))]
    return subprocess.run(command, capture_output=True, text=True)


def assert_verdicts_match_loading(torchship, path, tmp_path):
    """Returns the minors that the wheel loads with."""
    torches = [environment(minor) for minor in MINORS]
    named = [f"--against-torch={each.prefix}" for each in torches]
    report = torchship("audit-wheel", path, *named, "--json", expect=None).json["reports"][0]
    loaded = []
    for minor, torch, predicted in zip(MINORS, torches, report["against-torch"], strict=True):
        result = loads(torch, path, tmp_path / minor)
        assert predicted["compatible"] == (result.returncode == 0), result.stderr
        if predicted["compatible"]:
            loaded.append(minor)
        else:
            symbol = result.stderr.rpartition("undefined symbol: ")[2].strip()
            assert symbol in [each["symbol"] for each in predicted["missing"]]
    return loaded


@pytest.mark.slow
@pytest.mark.parametrize(("built_on", "other"), [("2.9", "2.13"), ("2.13", "2.9")])
def test_verdicts_on_the_cpp_api_match_real_loading(torchship, wheel, tmp_path, built_on, other):
    prefix = environment(built_on).prefix
    command = ["g++", "-std=c++20", "-shared", "-fPIC", "-xc++", "-", f"-I{prefix}/include"]
    command += [f"-L{prefix}/lib", "-lc10", "-ltorch_cpu", "-o", tmp_path / "_C.so"]
    subprocess.run(command, input=CPP_API.encode(), check=True)
    path = wheel({"demo/_C.so": (tmp_path / "_C.so").read_bytes()})
    loaded = assert_verdicts_match_loading(torchship, path, tmp_path)
    assert built_on in loaded and other not in loaded


@pytest.mark.slow
@pytest.mark.parametrize("built_on", ["2.10", "2.13"])
def test_the_stable_abi_example_runs_on_older_and_newer_torch(torchship, tmp_path, built_on):
    example = ROOT / "examples/stable-abi"
    cell = ["--python-version=3.11", f"--torch-version={built_on}", "--torch-sources=conda-forge"]
    (path,) = torchship("wheels", example, *cell, "--no-test", "--json").json["wheels"]
    facts = audit(tmp_path / path).facts
    assert (facts.stable_abi, facts.abi3, facts.torch_requirement) == (True, True, ">=2.10")
    assert assert_verdicts_match_loading(torchship, tmp_path / path, tmp_path) == ["2.10", "2.13"]
    for minor in ("2.10", "2.13"):
        command = [environment(minor).python, example / "tests/check_clamp.py"]
        subprocess.run(command, env={"PYTHONPATH": str(tmp_path / minor)}, check=True)


@pytest.mark.slow
def test_a_version_from_conda_forge_gives_the_same_symbols(torchship, extension):
    path = extension("torch_library_impl", requires="torch>=2.10")
    arguments = ["--against-torch=2.9,2.10", "--torch-sources=conda-forge", "--json"]
    verdicts = torchship("audit-wheel", path, *arguments, expect=4).json["reports"][0]
    assert [each["compatible"] for each in verdicts["against-torch"]] == [False, True]
