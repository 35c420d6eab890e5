"""What a user gets from a merged wheel, with real binaries and the real loader."""

import ast
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.installed import MODULE, TAG, python_module
from support.merging import INIT, files_for, module_of, number, run_beside, unpack
from support.wheels import make_wheel
from torchship.wheel.merging.first_import import with_import

REPORT = """
import ctypes, demo
getenv = ctypes.CDLL(None).getenv
getenv.restype = ctypes.c_char_p
print([demo._C.built, demo.version.BUILT, demo.front.value() - 1, int(getenv(b"OPS"))])
print(int(getenv(b"GPU") or 0), demo.TABLE, demo.__doc__[:9])
"""


@pytest.fixture
def site(merged, tmp_path):
    return unpack(merged, tmp_path / "site")


def test_each_way_of_loading_gets_the_build_for_the_torch_and_its_cuda(site):
    before = sorted(site.rglob("*"))
    for torch in ("2.11.0+cpu", "2.13.1+cpu", "2.13.0+cu126", "2.13.0+cu128", "2.13.0+cu132"):
        found, value = run_beside(torch, site, REPORT), number(torch)
        on_gpu = value if "+cu" in torch else 0
        assert found.stdout == f"{[value] * 4}\n{on_gpu} the same A library\n", found.stderr
    assert sorted(site.rglob("*")) == before and not list(site.glob("*.pth"))


def test_a_torch_that_it_lacks_gets_one_sentence_and_no_binary(site):
    holds = "torch 2.11 (CPU), 2.13 (CPU, CUDA 12 from 12.6, CUDA 13)"
    for torch, variant in {
        "2.12.0+cpu": "CPU",
        "2.11.0+cu130": "CUDA 13.0",
        "2.13.0+cu124": "CUDA 12.4",
        "2.13.0+rocm7.1": "ROCm",
        "2.13.0.dev20260301+cpu": "CPU",
    }.items():
        assert run_beside(torch, site, "import demo").stderr.splitlines()[-1] == (
            f"ImportError: demo 1.0 has no build for the installed torch {torch} ({variant}); it "
            f"holds builds for {holds}."
        )


def test_a_library_with_no_kernels_serves_every_variant(merge, part, tmp_path):
    site = unpack(merge(part("2.12.0+cpu"), part("2.13.0+cpu")), tmp_path / "site")
    for torch in ("2.12.0+cu130", "2.12.0+xpu"):
        assert run_beside(torch, site, "import demo; print(demo._C.built)").stdout == "1200\n"


def test_a_file_of_other_builds_is_not_found(merge, part, tmp_path):
    only = {f"demo/_gpu.{MODULE}": python_module("_gpu", None), "demo/kernels/__init__.py": ""}
    site = unpack(merge(part("2.13.0+cpu"), part("2.13.0+cu130", only)), tmp_path / "site")
    code = """
import ctypes, demo, importlib.machinery as m
print([bool(m.PathFinder.find_spec(name, demo.__path__)) for name in ("_gpu", "kernels")])
ctypes.CDLL(demo.HERE / "libops_cuda.so")
"""
    on_cpu, on_gpu = (run_beside(each, site, code) for each in ("2.13.0+cpu", "2.13.0+cu130"))
    assert (on_gpu.stdout, on_gpu.returncode) == ("[True, True]\n", 0)
    assert on_cpu.stdout == "[False, False]\n"
    assert "libops_cuda.so is no part of the build for the installed torch" in on_cpu.stderr


def test_an_extension_outside_the_package_and_a_differing_init(merge, part, tmp_path):
    def files(torch):
        init = f"{INIT}\nOWN = {number(torch)}\n"
        return {
            f"demo_ext.{MODULE}": module_of("demo_ext", number(torch)),
            "demo/__init__.py": init,
        }

    torches = ("2.12.0+cpu", "2.13.0+cpu")
    site = unpack(merge(*(part(each, files(each)) for each in torches)), tmp_path / "site")
    by_path = f"""
import demo, importlib.util as u
spec = u.spec_from_file_location("_C", demo.HERE / "_C.{MODULE}")
print(u.module_from_spec(spec).built)
"""
    for torch in torches:
        for first, second in (("demo_ext", "demo"), ("demo", "demo_ext")):
            code = f"import {first}, {second}; print(demo_ext.built, demo.OWN)"
            assert run_beside(torch, site, code).stdout.split() == [str(number(torch))] * 2
        assert run_beside(torch, site, by_path).stdout == f"{number(torch)}\n"
    assert "has no build for" in run_beside("2.9.0+cpu", site, "import demo_ext").stderr


def test_two_merged_packages_share_a_process(merge, site, tmp_path):
    others = [
        make_wheel(
            tmp_path / minor,
            "other",
            tag=TAG,
            requires=[f"torch=={minor}.*"],
            files={"other/__init__.py": f"MINOR = {minor}"},
        )
        for minor in ("2.11", "2.13")
    ]
    unpack(merge(*others, output="other"), site)
    code = "import _torchship_demo, other, demo; print(other.MINOR, demo._C.built)"
    assert run_beside("2.11.0+cpu", site, code).stdout == "2.11 1100\n"


def test_the_package_still_decides_when_torch_is_imported(merge, part, tmp_path):
    lazy = {"demo/__init__.py": "import sys\nprint('torch' in sys.modules)\n"}
    site = unpack(merge(part("2.12.0+cpu", lazy), part("2.13.0+cpu", lazy)), tmp_path / "site")
    assert run_beside("2.12.0+cpu", site, "import demo").stdout == "False\n"


def test_what_several_builds_have_is_stored_once(merge, part):
    kernels = files_for("2.13.0+cu130")["demo/libops_cuda.so"]
    ops = files_for("2.12.0+cpu")["demo/libops.so"]
    parts = [
        part(
            f"{torch}+{variant}",
            {"demo/libops_cuda.so": kernels} if variant != "cpu" else {"demo/libops.so": ops},
        )
        for torch in ("2.12.0", "2.13.0")
        for variant in ("cpu", "cu130")
    ]
    with zipfile.ZipFile(merge(*parts)) as archive:
        contents = list(map(archive.read, archive.namelist()))
    assert [contents.count(each) for each in (kernels, ops, b"the same")] == [1, 1, 1]


HEADS = [
    "#!/bin/python",
    "# é",
    "",
    '"""Doc; é\nmore"""',
    "('a'\n 'b')  # c",
    "from __future__ import (\n    annotations,\n)",
]
BODIES = [
    "x = 1",
    "if x:\n    y = 2",
    "@d\nclass A: ...",
    "'a'.upper()",
    "(x := 1)",
    "import a; import b",
]


@given(
    st.lists(st.sampled_from(HEADS), max_size=3),
    st.lists(st.sampled_from(BODIES), max_size=2),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "latin-1"]),
    st.booleans(),
)
def test_the_import_comes_first_and_changes_nothing_else(head, body, end, encoding, ends):
    lines = [*["# coding: latin-1"] * (encoding == "latin-1"), *head, *body, *[""] * ends]
    source = "\n".join(lines).replace("\n", end).encode(encoding)
    old, new = (ast.parse(each).body for each in (source, with_import(source, "chooser")))
    place = [ast.unparse(each) for each in new].index("__import__('chooser')")
    assert place == len([each for each in head if each and not each.startswith("#")])
    del new[place]
    assert list(map(ast.dump, new)) == list(map(ast.dump, old))
    if place or not (body and body[0].startswith(("if", "@"))):
        assert [each.lineno for each in new] == [each.lineno for each in old]
