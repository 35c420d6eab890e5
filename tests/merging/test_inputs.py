"""What merge-wheels takes and refuses, and what the result says of itself."""

import random
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from support.binaries import library
from support.installed import TAG
from support.merging import run_beside, unpack
from torchship.model.cell import Python, Torch
from torchship.model.record import BuildRecord, MergedBuild
from torchship.wheel.merging.parts import Part, requirement
from torchship.wheelfile.archive import read_info

OLD, NEW = "2.12.0+cpu", "2.13.0+cpu"


def test_it_has_no_label_and_requires_just_its_torches(merge, part):
    newer = TAG.replace("2_28", "2_34")
    wheel = merge(part("2.11.0+cpu", version="1.0+cpu", tag=newer), part(NEW, version="1.0+pt213"))
    assert wheel.name == f"demo-1.0-{newer}.whl"
    info = read_info(wheel)
    assert info.requires_dist == ("torch>=2.11,<2.14,!=2.12.*",)
    assert [each.name for each in info.builds] == ["torch2.11-cpu", "torch2.13-cpu"]
    assert info.imports == ["demo"]


@given(
    st.dictionaries(st.integers(4, 16), st.sampled_from(["=={}.*", "=={}.1", "~={}.1"]), min_size=1)
)
def test_the_requirement_admits_what_some_part_does(pins):
    builds = [
        MergedBuild(
            record=BuildRecord(python=Python(11), torch=Torch(f"2.{n}.1")),
            torches=pin.format(f"2.{n}"),
        )
        for n, pin in sorted(pins.items())
    ]
    whole = SpecifierSet(requirement([Part(None, None, each) for each in builds]))
    for version in (f"2.{minor}.{patch}+cpu" for minor in range(20) for patch in range(3)):
        assert (version in whole) == any(version in SpecifierSet(e.torches) for e in builds)


def test_the_same_wheels_give_the_same_bytes_in_any_order(merge, part):
    parts = [part(OLD), part(NEW), part("2.13.0+cu130")]
    assert merge(*parts).read_bytes() == merge(*parts[::-1], output="again").read_bytes()


def test_wheels_of_other_tools_are_known_by_their_labels_and_pins(merge, part, tmp_path):
    parts = [
        part(OLD, version="1.0+pt212cpu", recorded=False, requires=()),
        part(
            "2.13.0+cu126",
            version="1.0+cu12torch2.13cxx11abitrue",
            recorded=False,
            requires=["torch"],
        ),
        part("2.13.0+cu130", version="1.0+cu130", recorded=False),
    ]
    site = unpack(merge(*parts), tmp_path / "site")
    for torch, built in ((OLD, 1200), ("2.13.0+cu124", 1312), ("2.13.0+cu130", 1313)):
        assert run_beside(torch, site, "import demo; print(demo._C.built)").stdout == f"{built}\n"


def test_each_python_gets_its_own_wheel(torchship, part, tmp_path):
    no_module = {name: None for name in zipfile.ZipFile(part(OLD)).namelist() if "/_C." in name}
    for torch in (OLD, NEW):
        part(torch)
        part(torch, no_module, tag="cp310-cp310-manylinux_2_28_x86_64")
    assert len(torchship("merge-wheels", "parts", "--json").json["wheels"]) == 2


@pytest.mark.parametrize(
    ("second", "said"),
    [
        ({"version": "1.1"}, "differ in name or version"),
        ({"tag": "cp310-cp310-manylinux_2_28_x86_64"}, "differ in Python or platform"),
        ({"tag": TAG.replace("x86_64", "aarch64")}, "differ in Python or platform"),
        ({"tag": "cp311-cp311-win_amd64"}, "only Linux's can be merged"),
        ({"commit": "b" * 40}, "differ in their commit"),
        ({"requires": ["torch==2.13.*", "torchvision==0.28.*"]}, "torchvision==0.28.*"),
        ({"files": {"demo/table.txt": "another"}}, "demo/table.txt"),
        ({"files": {"demo/tool": library(source="int main(void) { return 1; }")}}, "demo/tool"),
        ({"files": {"demo/libops.so": library()[:900]}}, "libops.so is damaged"),
        ({"recorded": False, "requires": ["torch"]}, "repair-wheel"),
        ({"torch": "2.12.1+cpu"}, "is for torch2.12-cpu, and so is"),
        (
            {"torch": "2.13.0.dev20260301+cpu", "requires": ["torch==2.13.0.dev20260301"]},
            "which is no release",
        ),
    ],
)
def test_wheels_that_do_not_fit_together_are_refused(merge, part, second, said):
    first = part(
        OLD, {"demo/tool": library(source="int main(void) { return 0; }")}, commit="a" * 40
    )
    assert said in merge(first, part(**{"torch": NEW, **second}), expect=2)


def test_a_truncated_or_altered_wheel_is_refused(merge, part):
    first, second = part(OLD), part(NEW)
    whole = second.read_bytes()
    second.write_bytes(whole[: len(whole) // 2])
    assert "truncated" in merge(first, second, expect=2)
    second.write_bytes(whole)
    with zipfile.ZipFile(second, "a") as archive:
        archive.writestr("demo/added.py", "")
    assert "RECORD does not list demo/added.py" in merge(first, second, expect=2)


def test_a_merged_wheel_is_not_merged_again(merge, merged, part):
    assert "merged already" in merge(merged, part(OLD), expect=2, output="again")


def test_too_large_for_pypi_names_the_largest_build(merge, part):
    data = random.Random(0).randbytes(1 << 20)
    parts = [part(OLD), part(NEW, {"demo/tuned.bin": data})]
    said = merge(*parts, "--max-file-size=0.5", expect=4)
    assert said.index("torch 2.13 for cpu: 1.0 MiB") < said.index("torch 2.12 for cpu: 0.0 MiB")
    assert merge(*parts, "--max-file-size=1.5").exists()


def test_each_builds_sbom_is_kept(merge, part):
    sbom = "demo-1.0.dist-info/sboms/a.json"
    wheel = merge(part(OLD, {sbom: "1"}), part(NEW, {sbom: "2"}))
    with zipfile.ZipFile(wheel) as archive:
        assert {archive.read(n) for n in archive.namelist() if "/sboms/" in n} == {b"1", b"2"}
