"""The matrices, variables and deploys of a repository's own workflows."""

import itertools
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.conda_listing import Listing
from support.torch_index import TorchIndex
from torchship.adopt.old_workflows import expand

PROJECT = """\
[project]
name = "demo"
version = "1"
requires-python = ">=3.10"
dependencies = ["torch>=2.10"]
"""
PURE = {"pyproject.toml": PROJECT}
SETUP = "os.getenv('DEMO_FAST'), os.getenv('DEMO_NIGHTLY')\nsetup(ext_modules=[CppExtension()])"
COMPILED = {**PURE, "setup.py": SETUP, "a.cpp": ""}
TESTING = """
jobs:
  test:
    runs-on: ${{ matrix.os }}
    strategy:
      matrix:
        os: [ubuntu-latest]
        python-version: ["3.10"]
        pytorch-version: [2.9.1, 2.10.0, 2.11.0, 2.12.1, nightly]
        exclude: [{pytorch-version: 2.11.0}]
        include:
          - {os: ubuntu-latest, python-version: "3.12", pytorch-version: 2.12.1}
          - {os: ubuntu-latest, python-version: "3.9", pytorch-version: 2.11.0}
          - {os: windows-latest, python-version: "3.13", pytorch-version: 2.13.0}
    steps:
      - run: pip install . && pytest
"""
BUILDING = """
jobs:
  build:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        python: [cp312, cp311]
        with: [{torch: 2.11.0, cuda: 12.8}, {torch: 2.12.1, cuda: 13.0}]
    steps:
      - run: python setup.py bdist_wheel
"""


def job(*steps, **more):
    return {"jobs": {"a": {"runs-on": "ubuntu-latest", "steps": steps, **more}}}


def planned(torchship, serve, tmp_path, folder):
    index = TorchIndex(tmp_path / "index")
    for minor, python in itertools.product(range(9, 14), range(10, 14)):
        for system in ("manylinux_2_28_x86_64", "win_amd64"):
            index.add_torch(f"2.{minor}.1+cpu", tag=f"cp3{python}-cp3{python}-{system}")
    flags = ["--torch-sources=index", f"--torch-index-url={serve(index).url}", "--json"]
    caller = (folder / ".github/workflows/wheels.yml").read_text()
    flags += [f"--platform={each}" for each in re.findall(r"platform: \W?([\w,-]+)", caller)]
    own = {"TORCHSHIP_CONDA_MIRROR": serve(Listing()).url, "TORCHSHIP_CACHE_DIR": tmp_path / "c"}
    result = torchship("generate-matrix", folder, *flags, env=own)
    assert "warning" not in result.stderr
    return result.json


def test_a_pure_wheel_is_tested_on_the_old_pairs_and_on_the_latest(
    adopt, torchship, serve, tmp_path
):
    result = adopt(PURE, [TESTING])

    plan = planned(torchship, serve, tmp_path, result.folder)
    assert [row["package_version"] for row in plan["matrix"]["include"]] == ["1"]
    tests = plan["test-matrix"]["include"]
    assert {(row["python_version"], row["torch_version"][:4]) for row in tests} == {
        ("3.10", "2.10"),
        *itertools.product(["3.10", "3.12"], ["2.12", "2.13"]),
        ("3.13", "2.13"),
    }
    for words in ("torch 2.9.", "torch's nightly.", "torch 2.11.", "Python 3.9."):
        assert words in result.left
    assert "torchship wheels --python-version 3.13 --torch-version latest\n" in result.steps


def test_a_compiled_project_gets_a_wheel_for_each_torch_that_it_built_for(
    adopt, torchship, serve, tmp_path
):
    result = adopt(COMPILED, [TESTING, BUILDING], publish="github")

    rows = planned(torchship, serve, tmp_path, result.folder)["matrix"]["include"]
    assert {(row["python_version"], row["local_label"]) for row in rows} == {
        (python, f"cpu.torch2.{minor}") for python in ("3.11", "3.12") for minor in (11, 12, 13)
    }
    assert "No cell has torch 2.9." in result.ledger["old-1.yml", "test"]["reasons"]
    assert "cu128 is built only while torch has it" in result.left


def test_pypi_gets_no_labels(adopt):
    result = adopt(COMPILED, [BUILDING])
    assert result.settings == {"python-version": ["3.11", "3.12"]}
    assert "No cell has torch 2.11 for cu128." in result.left


def test_a_stable_abi_wheel_is_still_built_on_the_oldest_torch(adopt):
    files = {**COMPILED, "a.cpp": "#include <torch/csrc/stable/library.h>"}
    settings = adopt(files, [BUILDING]).settings
    assert settings["torch-version"] == ["2.10", "2.11", "2.12", "latest"]
    assert not settings.keys() & {"local-label", "exclude"}


def test_an_added_value_joins_the_legs_that_it_does_not_contradict():
    added = [{"c": "1"}, {"a": "x", "c": "2"}, {"a": "z"}, {"a": "z", "c": "3"}]
    assert expand({"a": ["x", "y"], "include": added}) == [
        {"a": "x", "c": "2"},
        {"a": "y", "c": "1"},
        {"a": "z"},
        {"a": "z", "c": "3"},
    ]
    assert expand({"include": added[:2]}) == added[:2]
    assert expand("${{ fromJSON(a) }}") is expand({"include": "${{ fromJSON(a) }}"}) is None
    assert expand({str(number): ["x", "y"] for number in range(60)}) is None


KEYS, VALUES = st.sampled_from("abc"), st.sampled_from("xyz")
ENTRIES = st.lists(st.dictionaries(KEYS, VALUES, min_size=1), max_size=3)


@given(st.dictionaries(KEYS, st.lists(VALUES, min_size=1, unique=True), min_size=1), ENTRIES)
def test_a_matrix_is_its_product_less_what_it_excludes(axes, dropped):
    every = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    kept = [leg for leg in every if all(leg | entry != leg for entry in dropped)]
    assert expand({**axes, "exclude": dropped}) == kept


def test_variables_that_mean_the_same_everywhere_are_carried(adopt):
    building = {"DEMO_FAST": 1, "DEMO_NIGHTLY": 1, "UNRELATED": 1, "CXXFLAGS": "-O2 -g0"}
    building |= {"TORCH_CUDA_ARCH_LIST": "8.0;9.0+PTX", "MAX_JOBS": 2}
    testing = {"TOKENIZERS_PARALLELISM": False, "PYTHONPATH": ".", "SUITE": "unit"}
    testing |= {"HF_TOKEN": "hidden", "DEVICE": "cuda", "SEED": "${{ github.run_id }}"}
    result = adopt(
        COMPILED,
        [
            job({"run": "python -m build -w"}, env=building),
            job({"run": "python -m build --sdist", "env": {"DEMO_FAST": 0}}),
            {"env": testing, **job({"run": "pytest"})},
        ],
    )

    assert result.settings == {
        "environment": {"DEMO_FAST": "1", "CXXFLAGS": "-O2 -g0"},
        "cuda-architectures": ["8.0", "9.0+PTX"],
        "sdist-environment": {"DEMO_FAST": "0"},
        "test-environment": {"TOKENIZERS_PARALLELISM": "false", "SUITE": "unit"},
        "test-command": "pytest",
    }
    assert "The variables DEMO_NIGHTLY, UNRELATED are" in result.left
    assert "The variables DEVICE, HF_TOKEN, PYTHONPATH, SEED are" in result.left
    assert "hidden" not in result.left + json.dumps(result.settings)


@pytest.mark.parametrize(
    "workflow",
    [
        job({"uses": "pypa/cibuildwheel@v3"}, env={"DEMO_FAST": 1}),
        job({"run": "pip wheel .", "if": "vars.fast", "env": {"DEMO_FAST": 1}}),
        job({"run": "pip wheel ."}, **{"runs-on": ["self-hosted"], "env": {"DEMO_FAST": 1}}),
    ],
)
def test_a_variable_that_may_not_hold_here_is_only_listed(adopt, workflow):
    result = adopt(COMPILED, [workflow])
    assert result.settings == {}
    assert "The variables DEMO_FAST are" in result.left


@pytest.mark.parametrize(
    ("files", "workflows", "words"),
    [
        ({}, [job({"uses": "actions/deploy-pages@v4"})], "as a Pages artifact. To move"),
        ({}, [job({"uses": "peaceiris/actions-gh-pages@v4"})], "deploys a site. To deploy"),
        ({"docs/CNAME": "example.org"}, [], "a folder of this branch. To move"),
        ({".readthedocs.yml": "version: 2"}, [], "Read the Docs"),
    ],
)
def test_docs_that_have_a_site_get_no_deploy(adopt, files, workflows, words):
    result = adopt({"docs/conf.py": "", **files}, workflows)
    assert list(result.jobs("docs.yml")) == ["docs"]
    assert words in result.steps


def test_a_pages_artifact_is_listed_and_pages_is_not_turned_away_from_it(adopt):
    result = adopt({}, [job({"uses": "actions/upload-pages-artifact@v3"})], publish="github")
    assert result.ledger["old-1.yml", "a"]["verdict"] == "keep"
    assert "Pages serves only one site" in result.steps
    assert "let GitHub Pages serve gh-pages" in adopt({}, publish="github").steps
