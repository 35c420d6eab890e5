"""local-label as a template."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.utils import parse_wheel_filename

from torchship.core.errors import BadInputError
from torchship.matrix import labels
from torchship.model.cell import Cell, Python, Torch, Variant
from torchship.model.row import Row

PT = "pt{torch_major}{torch_minor}{variant}"
K2 = "cuda{cuda_major}.{cuda_minor}.torch{torch_major}.{torch_minor}.{torch_patch}"
MAMBA = "cu{cuda_major}torch{torch_major}.{torch_minor}cxx11abiTRUE"


def cell(torch="2.13.0", variant="cu130"):
    return Cell(Python(11), Torch(f"{torch}+{variant}", Variant.parse(variant)))


@pytest.fixture
def plan(index, project, generate):
    for version in ("2.12.0", "2.13.0"):
        index.offer(version, ["3.11"], ["cpu", "cu126", "cu128", "cu130"])

    def planned(template, *flags, config="", **more):
        project(f'local-label = "{template}"\n{config}')
        return generate(*flags, **more)

    return planned


@pytest.mark.parametrize(
    ("template", "torch", "variant", "label"),
    [
        (PT, "2.13.0", "cu130", "pt213cu130"),
        (PT, "2.15.0.dev20260820", "rocm7.2", "pt215rocm7.2"),
        (
            "torch{torch_major}{torch_minor}{torch_patch}{variant}",
            "2.12.0",
            "cu130",
            "torch2120cu130",
        ),
        (K2, "2.0.1", "cu117", "cuda11.7.torch2.0.1"),
        (MAMBA, "2.8.0", "cu128", "cu12torch2.8cxx11abiTRUE"),
    ],
)
def test_the_labels_of_real_libraries(template, torch, variant, label):
    assert labels.filled(labels.checked(template), cell(torch, variant), variant) == label


def test_an_override_gives_the_cpu_its_own_template(plan):
    assert "has no CUDA" in plan(K2, "--variant=cpu,cu130", expect=2).log
    own = '[[tool.torchship.overrides]]\nselect = "variant:cpu"\nlocal-label = "CPU.{torch_minor}"'
    found = plan(K2, "--variant=cpu,cu130", config=own)
    assert found.column("package_version") == ["1.2.0+CPU.13", "1.2.0+cuda13.0.torch2.13.0"]


@pytest.mark.parametrize(
    ("template", "said"),
    [
        ("pt{torch}", "unknown field {torch}"),
        ("{variant.kind}", "unknown field"),
        ("{variant", "no valid label"),
        ("+{variant}", "no valid label"),
        ("a-{variant}", "no valid label"),
        ("{variant}..a", "no valid label"),
        ("varient", "variant"),
    ],
)
def test_a_bad_template_is_refused(template, said):
    with pytest.raises(BadInputError) as raised:
        labels.checked(template)
    assert said in f"{raised.value.message} {raised.value.fix}"


def test_a_bad_template_is_refused_in_an_override_that_selects_nothing(plan):
    own = '[[tool.torchship.overrides]]\nselect = "variant:xpu"\nlocal-label = "{cuda}"'
    assert "overrides, entry 1: local-label" in plan("TORCH", config=own, expect=2).log


def test_two_cells_may_not_get_one_name(plan):
    assert "would both be" in plan(MAMBA, "--variant=cu126,cu128", expect=2).log
    assert "{torch_minor}" in plan("a{variant}", "--torch-version=2.12,2.13", expect=2).log
    own = '[[tool.torchship.overrides]]\nselect = "variant:cpu"\nlocal-label = "A"'
    assert "would both be" in plan("a", "--variant=cpu,cu130", config=own, expect=2).log


def test_a_template_goes_with_claims(plan):
    major = ("--variant=cu126,cu128", "--build-once=cuda-major")
    assert plan(MAMBA, *major).column("local_label", "cuda_minors") == [
        ("cu12torch2.13cxx11abiTRUE", ["cu126", "cu128"])
    ]
    assert plan(PT, *major).column("local_label") == ["pt213cu12"]
    stable = ("--torch-version=2.12,2.13", "--variant=cu130", "--build-once=stable-abi")
    found = plan("cuda{cuda_major}.{cuda_minor}", *stable)
    assert (found.column("local_label"), found["test-count"]) == (["cuda13.0"], 2)
    assert plan(PT, *stable).column("local_label") == ["pt212cu130", "pt213cu130"]


PIECES = ["{variant}", "{cuda_minor}", "{torch_minor}", "{torch_patch}", "{a}", "{}", "{variant!r}"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, *"aZ01..{}-_+ é\n"]), max_size=5).map("".join))
def test_any_template_is_refused_or_gives_a_name_that_installers_read_as_it_is(template):
    try:
        label = labels.filled(labels.checked(template), cell(), "cu130")
    except BadInputError as error:
        assert error.message.startswith("local-label: ")
        return
    row = Row.from_json(Row(cell(), "demo", version="1.0", local_label=label).to_json())
    assert f"+{label}-" in row.wheel_name
    assert parse_wheel_filename(row.wheel_name.replace("*", "x"))[1].local == label.lower()
