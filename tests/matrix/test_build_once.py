from pathlib import Path

import pytest

from torchship.matrix.wheels import warn_of_other_tags
from torchship.model.row import Row

BOTH = ("x86_64", "aarch64")


@pytest.fixture(autouse=True)
def torches(index):
    index.offer("2.12.0", ["3.11", "3.12"], ["cpu", "cu130"])
    index.offer("2.13.0", ["3.11", "3.12", "3.14t"], ["cpu", "cu130"], BOTH)


def test_a_pure_library_is_built_once_for_each_label(generate, project):
    project('build-once = "pure"\nvariant = ["cpu", "cu130"]\nplatform = "x86_64, aarch64"')
    found = generate()
    assert found.column("package_version", "python_version", "compiler", "claim") == [
        ("1.2.0+cpu", "3.11", "none", ["pure"]),
        ("1.2.0+cu130", "3.11", "none", ["pure"]),
    ]
    assert "+cpu and +cu130, which PyPI refuses" in found.log
    assert "PyPI refuses" not in generate("--local-label=variant").log
    assert len(set(found.column("name", of="test-matrix"))) == 8
    for test in found.tests:
        assert test["variant"] in test["artifact_name"]
        assert ("arm" in test["validation_runner"]) == (test["platform"] == "linux-aarch64")


def test_it_is_built_once_in_all_where_the_variant_changes_nothing(generate, project):
    project('build-once = "pure"\nvariant = ["cu130", "cpu"]\nlocal-label = "none"')
    found = generate("--torch-version=2.12,2.13", "--compiler=gcc,clang")
    assert found.column("name") == ["py3.11-torch2.12.0-cpu-gcc-x86_64"]
    assert found["test-count"] == 8


def test_abi3_is_built_on_the_oldest_python_and_again_for_free_threading(generate, project):
    project('build-once = "ABI3"\npython-version = ["3.12", "3.14t", "3.11"]')
    found = generate()
    assert found.column("python_version", "claim") == [("3.11", ["abi3"]), ("3.14t", [])]
    assert found.column("python_version", of="test-matrix") == ["3.11", "3.12", "3.14t"]
    assert found.tests[1]["artifact_name"] == found.rows[0]["artifact_name"]


def test_a_stable_abi_wheel_is_built_on_the_oldest_torch_and_tested_on_each(generate, project):
    project('build-once = ["stable-abi"]\ntorch-version = ["2.13", "2.12"]\nlocal-label = "torch"')
    found = generate()
    assert found.column("python_version", "torch_version", "package_version") == [
        ("3.11", "2.12.0+cpu", "1.2.0+cpu"),
        ("3.12", "2.12.0+cpu", "1.2.0+cpu"),
    ]
    assert [test["torch"]["version"] for test in found.tests] == ["2.12.0+cpu", "2.13.0+cpu"] * 2


def test_all_claims_together_leave_one_build_for_each_platform(generate, project):
    project('build-once = "abi3, stable-abi, any-variant"\nvariant = "cpu, cu130"')
    found = generate("--torch-version=2.12,2.13", "--platform=x86_64,aarch64")
    assert found.column("torch_version", "architecture", "package_version") == [
        ("2.12.0+cpu", "x86_64", "1.2.0"),
        ("2.13.0+cpu", "aarch64", "1.2.0"),
    ]
    assert found["test-count"] == 12


def test_a_pull_request_tests_the_shared_wheel_on_fewer_cells(generate, project):
    project('build-once = "abi3"')
    found = generate("--event=pull_request", "--pull-request-cells=python_version:3.12")
    assert found.column("python_version") == ["3.11"]
    assert found.column("python_version", of="test-matrix") == ["3.12"]


def test_one_wheel_cannot_come_from_two_environments(generate, project):
    project('build-once = "abi3"')
    overrides = "--overrides={select: 'python_version:3.12', environment: {A: b}}"
    assert "one environment" in generate(overrides, expect=2).log


@pytest.mark.parametrize(
    ("tags", "claim", "advice"),
    [
        ("cp39-abi3-manylinux_2_28_x86_64", [], '["abi3"]'),
        ("py39-none-manylinux_2_28_x86_64", ["stable-abi"], '["stable-abi", "abi3"]'),
        ("py3-none-any", [], '["pure"]'),
        ("py3-none-any", ["pure"], ""),
        ("cp39-abi3-manylinux_2_28_x86_64", ["abi3"], ""),
        ("cp312-cp312-manylinux_2_28_x86_64", [], ""),
    ],
)
def test_a_wheel_with_other_tags_than_planned_is_reported(
    generate, index, project, capsys, tags, claim, advice
):
    index.offer("2.13.0", ["3.12"])
    project(f"build-once = {claim}")
    row = Row.from_json(generate().rows[0])
    warn_of_other_tags([(row, Path(f"demo_lib-1.2.0-{tags}.whl"))] * 2)
    said = capsys.readouterr().err
    assert said.count(f"Set build-once = {advice}") == said.count("warning") == bool(advice)


def test_any_python_is_built_once_also_for_free_threading(generate, project):
    project('build-once = "any-python, abi3"\npython-version = ["3.12", "3.14t", "3.11"]')
    found = generate()
    assert found.column("python_version", "claim") == [("3.11", ["any-python"])]
    assert found.column("python_version", of="test-matrix") == ["3.11", "3.12", "3.14t"]
    assert "-1.2.0-py3-none-" in Row.from_json(found.rows[0]).wheel_name
