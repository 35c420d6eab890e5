"""Planning a matrix over torch's versions: words, pairs, allowed failures, overrides and shards."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.torch_index import make_torch, nightly
from torchship.builder.commands import BuildOptions
from torchship.core.options import declared
from torchship.environment.commands import EnvironmentOptions
from torchship.matrix.commands import BUILD_KEYS, OVERRIDE_KEYS, TEST_KEYS
from torchship.model.row import Row
from torchship.model.versions import WORDS, VersionSpec
from torchship.testing.commands import TestOptions

NIGHTLY = nightly()
PURE = 'build-once = "pure"\n'


@pytest.fixture(autouse=True)
def offered(index):
    index.offer("2.9.0", ["3.10"])
    index.offer("2.10.0", ["3.10", "3.11"])
    index.offer("2.10.1", ["3.10", "3.11"])
    index.offer("2.12.0", ["3.11", "3.12"], ["cpu", "cu126", "cu130"])
    index.offer("2.13.0", ["3.12", "3.13"], ["cpu", "cu126", "cu130"])
    index.offer(NIGHTLY, ["3.13"])


@pytest.fixture
def library(project):
    def write(config, torch="torch>=2.10", python=">=3.10"):
        head = f'[project]\nname = "demo"\nversion = "1.2.0"\nrequires-python = "{python}"\n'
        project(config, f'{head}dependencies = ["{torch}"]\n')

    return write


def cells(found, *more):
    return sorted(found.column("torch_version", "python_version", *more, of="test-matrix"))


@given(
    st.sampled_from(WORDS),
    st.sampled_from(["", ">=2.4", "<2.13,>=2.4"]),
    st.sampled_from(["", "+cu126"]),
    st.sampled_from([str, str.upper, " {} ".format]),
)
def test_a_word_is_read_back_from_its_own_text(word, clauses, label, spelled):
    spec = VersionSpec.parse(spelled(word + clauses + label))
    assert (spec.word or "latest", spec.clauses, spec.label) == (word, clauses, label[1:])
    assert VersionSpec.parse(str(spec)) == spec


def test_each_torch_of_one_list_gets_the_pythons_that_it_has(generate, library):
    library(PURE + 'torch-version = ["oldest", "all", "nightly"]')
    found = generate()
    assert cells(found) == [
        *[(f"2.10.{patch}+cpu", python) for patch in (0, 1) for python in ("3.10", "3.11")],
        *[("2.12.0+cpu", "3.11"), ("2.12.0+cpu", "3.12")],
        *[("2.13.0+cpu", "3.12"), ("2.13.0+cpu", "3.13"), (f"{NIGHTLY}+cpu", "3.13")],
    ]
    assert found.column("torch_version", "publish") == [("2.10.0+cpu", True)]
    assert "Dropped" not in found.log


def test_a_torch_with_none_of_the_listed_pythons_gets_its_nearest(generate, library):
    library(PURE + 'torch-version = "oldest, latest, nightly"\npython-version = "3.12"')
    found = generate()
    assert cells(found) == [
        ("2.10.0+cpu", "3.11"),
        ("2.13.0+cpu", "3.12"),
        (f"{NIGHTLY}+cpu", "3.13"),
    ]
    assert "torch 2.10.0 has no Python 3.12, so it gets 3.11" in found.log


@pytest.mark.parametrize(
    ("entry", "torch", "python", "versions"),
    [
        ("all", "torch>=2.9,!=2.10.1,<2.13", ">=3.10", ["2.10.0", "2.12.0", "2.9.0"]),
        ("all>=2.12", "torch", ">=3.10", ["2.12.0", "2.13.0"]),
        ("oldest", "torch>2.10.0", ">=3.10", ["2.10.1"]),
        ("oldest", "torch>=2.9", ">=3.12", ["2.12.0"]),
        ("oldest+cu126", "torch>=2.9", ">=3.10", ["2.12.0"]),
        ("latest,nightly", "torch<2.13", ">=3.10", ["2.12.0"]),
    ],
)
def test_the_words_stay_within_the_project(generate, library, entry, torch, python, versions):
    library(PURE, torch, python)
    found = generate("--torch-version", entry)
    assert sorted({version.partition("+")[0] for version, _ in cells(found)}) == versions


def test_a_missing_lower_bound_is_pointed_out(generate, library):
    library(PURE, "torch")
    assert (
        "no lower bound on torch, so `all` starts at 2.9.0" in generate("--torch-version=all").log
    )
    library(PURE, "torch>=3")
    assert "There is no torch >=3" in generate("--torch-version=all", expect=3).log


def test_a_local_wheel_does_not_hide_the_other_versions(run, index, library, tmp_path):
    library(PURE + 'torch-version = "all"\npython-version = "3.11"')
    env = {"PIP_FIND_LINKS": make_torch(tmp_path / "links", "2.11.0+cpu").parent}
    found = run("generate-matrix", "--torch-sources=local,index", env=env)
    assert [version[:4] for version, _ in cells(found)] == ["2.10", "2.11", "2.12", "2.13"]


def test_a_command_for_one_torch_takes_every_word_but_all(run):
    chosen = ["install-pytorch", "--dry-run", "--torch-sources=index", "--python-version=3.13"]
    assert run(*chosen, "--torch-version=oldest")["torch-version"] == "2.13.0+cpu"
    assert run(*chosen, "--torch-version=nightly")["channel"] == "nightly"
    assert "one is needed here" in run(*chosen, "--torch-version=all", expect=2).log


def test_pairs_of_torch_and_cuda_make_no_cross_product(generate, library):
    library("""
torch-version = ["2.12+cu126", "2.13+cu130", "2.13"]
variant = "cpu"
python-version = "3.12"
local-label = "torch"
""")
    found = generate("--ref=v1.2.0")
    assert found.column("local_label") == ["cu126.torch2.12", "cpu.torch2.13", "cu130.torch2.13"]
    assert "Dropped" not in found.log and "warning" not in found.log
    assert generate("--variant=cu126").column("torch_version") == ["2.12.0+cu126", "2.13.0+cu126"]


def test_a_nightly_beside_releases_is_not_published(generate, library):
    library('torch-version = ["latest", "nightly"]\npython-version = "3.13"')
    found = generate("--ref=v1.2.0", "--run-name=a")
    assert [name.partition("demo")[0] for name in found.column("artifact_name")] == [
        "wheel-a.",
        "trial.a.",
    ]
    assert found.column("publish") == [True, False]
    assert generate("--torch-version=nightly").column("publish") == [True]


def test_a_cell_that_may_fail_is_never_published_and_builds_for_no_other(generate, library):
    library("""
torch-version = ["oldest", "latest"]
python-version = ["3.11", "3.12"]
local-label = "torch"
allow-failure = "torch_version:oldest"
overrides = [{ select = "variant:cpu", publish = true }]
""")
    found = generate("--ref=v1.2.0")
    assert found.column("allow_failure", "publish") == [(True, False), (None, True)]
    assert found["publish-artifacts"] == found.column("artifact_name")[1:]
    assert not Row.from_json(found.rows[0] | {"publish": True}).publish

    pure = generate("--build-once=pure", "--local-label=none")
    assert pure.column("torch_version", "allow_failure") == [("2.13.0+cpu", None)]
    assert [allowed for *_, allowed in cells(pure, "allow_failure")] == [True, None]
    tested_on = pure.log.partition("Tested on")[2].partition("Dropped")[0]
    assert [line.split()[-1] for line in tested_on.splitlines() if "-cpu-" in line] == ["yes", "no"]


def test_a_pull_request_takes_a_cell_that_must_pass(generate, library):
    library(PURE + 'allow-failure = "python_version:3.12"')
    assert cells(generate("--event=pull_request")) == [("2.13.0+cpu", "3.13")]


def test_a_test_variant_adds_tests_and_leaves_the_name(generate, library):
    library("""
python-version = "3.12"
test-variant = ["cu130", "cu118"]
overrides = [{ select = "variant:cu*", test-runner = "gpu" }]
""")
    found = generate()
    assert found.column("variant", "package_version") == [("cpu", "1.2.0")]
    assert found.column("variant", "validation_runner", "require_gpu", of="test-matrix") == [
        ("cpu", "ubuntu-latest", None),
        ("cu130", "gpu", True),
    ]
    assert "Nothing is tested on the test-variant cu118" in found.log


def test_overrides_take_every_build_and_test_option():
    groups = (BuildOptions, EnvironmentOptions, TestOptions)
    keys = {e.name for options in groups for e in declared(options) if e.traits.config != "none"}
    left = keys - {*BUILD_KEYS, *TEST_KEYS, *OVERRIDE_KEYS, "test-require-gpu"}
    assert left == {"lock-file", "test-results-dir"}


def test_overridden_options_travel_in_the_rows(generate, library):
    library("""
torch-version = ["2.12+cu126", "latest+cu130"]
python-version = "3.12"
local-label = "variant"
overrides = [
    { select = "variant:cu*", cuda-architectures = [8.0], test-requirements = ["a"] },
    { select = "torch_version:latest", cuda-architectures = "9.0, 12.0", test-reruns = 2 },
]
""")
    found = generate()
    assert found.column("build_settings") == [
        {"cuda-architectures": ["8.0"]},
        {"cuda-architectures": "9.0, 12.0"},
    ]
    assert found.column("test_settings", of="test-matrix") == [
        {"test-requirements": ["a"]},
        {"test-requirements": ["a"], "test-reruns": 2},
    ]
    assert generate("--complete", json.dumps(found["matrix"])).tests == found.tests


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("test-reruns: often", "entry 1: test-reruns: 'often' is not a whole number"),
        ("test-requirement: a", "Did you mean 'test-requirements'?"),
        ("test-secret: a", "Unknown key 'test-secret'"),
        ("lock-file: a", "lock-file cannot differ between cells"),
        ("companions: torchvision", "companions cannot differ between cells"),
    ],
)
def test_a_wrong_override_is_refused_by_the_plan(generate, library, entry, message):
    library("")
    assert message in generate(f"--overrides={{select: 'variant:cpu', {entry}}}", expect=2).log


def test_a_rule_cannot_mix_words_and_numbers(generate, library):
    library('exclude = "torch_version:oldest,2.12"')
    assert "mixes words and numbers" in generate(expect=2).log


def test_each_shard_of_each_cell_is_a_job(generate, library):
    library(f"""{PURE}
torch-version = ["2.12", "2.13"]
python-version = "3.12"
test-shards = [{{ name = "a" }}, {{ name = "b", runner = "big" }}]
overrides = [{{ select = "torch_version:2.12", test-shards = [], test-shard-count = 3 }}]
""")
    assert generate().column("shard", "validation_runner", of="test-matrix") == [
        *[(f"{number}/3", "ubuntu-latest") for number in (1, 2, 3)],
        *[("a", "ubuntu-latest"), ("b", "big")],
    ]


def test_more_shards_than_github_runs_share_their_cells_jobs(generate, library):
    library(PURE + "test-shard-count = 200")
    found = generate()
    assert found.column("shard", of="test-matrix") == [None, None]
    assert "There are 400 test rows" in found.log and "run in turn" in found.log
