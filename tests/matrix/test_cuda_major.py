from pathlib import Path

import pytest

from support.releases import make_built
from torchship.builder.run import Run
from torchship.model.row import Row
from torchship.pytorch.commands import TorchOptions

CLAIM = 'build-once = "cuda-major"\npython-version = "3.11"\n'
TWELVE = ["cu126", "cu128", "cu129"]


@pytest.fixture(autouse=True)
def torches(index):
    index.offer("2.11.0", ["3.11", "3.12"], ["cu126"])
    for version in ("2.12.0", "2.13.0"):
        index.offer(version, ["3.11", "3.12"], ["cpu", *TWELVE, "cu130", "cu132"])


def test_each_major_has_one_wheel_that_is_tested_on_each_minor(generate, project):
    project(f'{CLAIM}variant = "cpu, cu126, cu128, cu129, cu130, cu132"')
    found = generate()
    assert [(r["variant"], r["package_version"], r.get("cuda_minors")) for r in found.rows] == [
        ("cpu", "1.2.0+cpu", None),
        ("cu128", "1.2.0+cu12", TWELVE),
        ("cu130", "1.2.0+cu13", ["cu130", "cu132"]),
    ]
    assert found.column("variant", of="test-matrix") == ["cpu", *TWELVE, "cu130", "cu132"]
    assert "cu126, cu128, cu129" in found.log


def test_its_default_architectures_are_those_of_all_its_minors(generate, project):
    project(f'{CLAIM}variant = "cu126, cu128"')
    run = Run(project=Path(), sources=TorchOptions()).for_row(Row.from_json(generate().rows[0]))
    expected = "5.0 6.0 7.0 7.5 8.0 8.6 9.0+PTX 10.0 12.0+PTX"
    assert " ".join(run.build.compiling.cuda_architectures) == expected


def test_it_combines_with_the_other_claims_and_names(generate, project):
    project('build-once = "cuda-major, abi3, stable-abi"\nvariant = "cu130, cu132"')
    found = generate("--torch-version=2.12,2.13", "--distribution-name=demo-{variant}")
    assert found.column("name", "distribution_name") == [
        ("py3.11-torch2.12.0-cu130-gcc-x86_64", "demo-cu13")
    ]
    assert found["test-count"] == 8
    found = generate("--torch-version=2.12,2.13", "--build-once=cuda-major", "--local-label=torch")
    assert found.column("local_label") == ["cu13.torch2.12", "cu13.torch2.13"] * 2


@pytest.mark.parametrize(
    ("asked", "compiler", "toolkit"),
    [
        ("8.0+PTX", "gcc", "cu126"),
        ("8.0", "gcc-14", "cu128"),
        ("5.0, Blackwell", "gcc", "cu128"),
        ("12.1", "gcc", "cu129"),
        ("12.0f", "gcc", "cu129"),
        ("14.0", "gcc", "cu129"),
    ],
)
def test_the_oldest_toolkit_that_can_is_chosen(generate, project, asked, compiler, toolkit):
    project(f'{CLAIM}variant = {TWELVE}\ncompiler = "{compiler}"')
    overrides = f"--overrides={{select: 'variant:cu*', cuda-architectures: '{asked}'}}"
    assert generate(overrides).column("variant") == [toolkit]


def test_a_minor_that_may_fail_is_tested_and_not_served(generate, project):
    project(f'{CLAIM}variant = "cu126, cu128"\nallow-failure = "variant:cu128"')
    found = generate()
    assert found.column("variant", "cuda_minors") == [("cu126", ["cu126"])]
    assert found.column("variant", of="test-matrix") == ["cu126", "cu128"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--build-once=cuda-major,pure", "Keep one of the two"),
        ("--build-once=cuda-major,any-variant", "Keep one of the two"),
        ("--build-once=cuda-major,stable-abi", "torch 2.11.0 and Python 3.11, for which"),
        ("--overrides={select: 'variant:cu126', environment: {A: b}}", "one environment"),
    ],
)
def test_what_cannot_be_one_wheel_is_refused(generate, project, arguments, said):
    project(f'{CLAIM}variant = "cu126, cu128"\nlocal-label = "torch"')
    assert said in generate("--torch-version=2.11,2.13", arguments, expect=2).log


def test_a_published_wheel_is_not_built_again_for_another_minor(generate, run, project, tmp_path):
    project(CLAIM, '[project]\nname = "demo"\nversion = "1.0"\n')
    make_built(tmp_path / "dist", "1.0+cu12", "2.13.0+cu128", cuda_minors=TWELVE[1:])
    run("publish-index", "--packages-dir=dist", "--to=whl")
    found = generate("--missing-from=whl", "--variant=cu128,cu129,cu130")
    assert found.column("package_version") == ["1.0+cu13"] and "warning" not in found.log
    found = generate("--missing-from=whl", "--variant=cu126")
    assert not found.rows and "No wheel is built for cu126" in found.log


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ('variant = "cu126"', ("5.0", "9.0+PTX")),
        ('variant = "cu130"', ("7.5", "12.0+PTX")),
        (f'{CLAIM}variant = "cu126, cu128"', ("5.0", "12.0+PTX")),
        ('variant = "cpu"', ()),
    ],
)
def test_the_oldest_and_newest_architecture_are_each_variants_own(
    generate, project, config, expected
):
    project(config)
    run = Run(project=Path(), sources=TorchOptions())
    run = run.with_settings({"cuda-architectures": ["oldest", "newest"]})
    row = Row.from_json(generate().rows[0])
    assert run.for_row(row).build.compiling.cuda_architectures == expected
