"""Rows that cannot be built are dropped, and a release does not go out without a named one."""

import json

import pytest

from support import conda_listing, servers
from support.servers import Reply
from support.torch_index import nightly

RELEASE = "--ref=v1.2.0"
PUBLISHED_NIGHTLY = '--overrides=[{"select": "torch_version:nightly", "publish": true}]'


@pytest.fixture(autouse=True)
def torches(index, project):
    index.offer("2.13.0", ["3.11", "3.14t"], ["cpu", "cu118", "cu130", "cu134"])
    project()


def given(*variants, **more):
    rows = [{"python_version": "3.11", "desired_cuda": each, **more} for each in variants]
    return "--complete=" + json.dumps(rows)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ([RELEASE, "--variant=cpu,cu126"], "cu126"),
        (["--ref=v1.2.0-rc1", "--variant=cpu,cu126", "--python-version=3.11"], "cu126"),
        ([RELEASE, "--variant=cpu,cu134"], "cu134"),
        ([RELEASE, "--variant=cpu,cu118"], "cu118"),
        ([RELEASE, "--torch-version=2.13.0+cpu,2.13.0+cu126"], "cu126"),
        ([RELEASE, "--variant=cpu,cu126", "--test-infra"], "cu126"),
        ([RELEASE, "--python-version=3.11,3.14t"], "Python 3.14t"),
        ([RELEASE, "--torch-version=2.13,2.21"], "torch 2.21"),
        ([RELEASE, "--torch-version=2.13,2.21.1", "--python-version=3.11"], "torch 2.21.1"),
        (["--ref=v1.2.0-rc1", "--torch-version=2.13,2.21", "--live-variants=cpu"], "torch 2.21"),
        ([RELEASE, "--torch-version=2.13,nightly", PUBLISHED_NIGHTLY], "torch nightly"),
        ([RELEASE, "--torch-version=2.13,all>=2.20"], "torch all>=2.20"),
        ([RELEASE, "--torch-version=2.13,2.21", "--exclude=torch_version:2.20"], "torch 2.21"),
        ([RELEASE, "--torch-version=2.13,2.21", "--build-once=stable-abi"], "torch 2.21"),
        ([RELEASE, given("cpu", "cu126")], "cu126"),
        ([RELEASE, given("cpu", "cu134")], "cu134"),
        ([RELEASE, given("cpu", "cu126"), "--test-infra", "--variant=cpu,cu126"], "cu126"),
    ],
)
def test_a_release_fails_without_what_is_named(generate, conda, arguments, named):
    conda.offer(["3.11", "3.14"])
    assert f"This release names {named}, which cannot" in generate(*arguments, expect=3).log


@pytest.mark.parametrize(
    "arguments",
    [
        ["--event=schedule", "--variant=cpu,cu126,cu134"],
        [RELEASE, "--event=workflow_dispatch", "--variant=cpu,cu126"],
        [RELEASE, "--variant=cpu,cu126,cu134", "--exclude=variant:cu*"],
        [RELEASE, "--variant=cpu,cu126", "--exclude=variant:cu126;torch_version:2.13"],
        [RELEASE, "--variant=cpu,cu126", "--include=variant:cpu"],
        [RELEASE, "--live-variants=cpu,cuda,xpu"],
        ["--event=schedule", "--torch-version=2.13,2.21"],
        [RELEASE, "--torch-version=2.13,2.21", "--exclude=torch_version:2.21"],
        [RELEASE, "--torch-version=2.13,2.21", "--include=torch_version:2.13"],
        [RELEASE, "--torch-version=2.13,2.21", "--allow-failure=torch_version:2.21"],
        [RELEASE, "--torch-version=2.13,nightly"],
        [RELEASE, "--torch-version=2.13+cpu,2.21+cu130", "--include=variant:cpu"],
        [RELEASE, "--torch-version=2.13+cpu,2.21+cu130", "--variant=cpu"],
        [RELEASE, "--test-infra"],
        [RELEASE, "--test-infra", given("cpu", "cu126", "cu134")],
    ],
)
def test_other_rows_are_only_dropped(generate, conda, arguments):
    conda.offer(["3.11"], ["12.6"])
    assert generate(*arguments).column("python_version", "variant") == [("3.11", "cpu")]


@pytest.mark.parametrize(
    ("pythons", "arguments", "reason"),
    [
        (["3.12"], ["--python-version=3.11"], "py3.11-torch2.12"),
        (["3.9"], [], "The project requires Python >=3.10"),
        (["3.10"], [], "no Python 3.10 for"),
        (["3.14t"], [], "It has no wheel for a Python that is built"),
    ],
)
def test_a_release_fails_if_no_cell_of_a_named_torch_is_left(
    generate, index, conda, pythons, arguments, reason
):
    conda.offer(["3.11", "3.12"])
    index.offer("2.12.0", pythons)
    log = generate(RELEASE, "--torch-version=2.12,2.13", *arguments, expect=3).log
    assert "This release names torch 2.12, which cannot" in log and reason in log


def test_a_release_fails_without_the_torch_of_a_given_row(generate):
    cell = {"python_version": "3.11", "desired_cuda": "cpu", "channel": "release"}
    rows = [{**cell, "stable_version": each} for each in ("2.13.0", "2.21.0")]
    log = generate(RELEASE, f"--complete={json.dumps(rows)}", expect=3).log
    assert "This release names torch 2.21.0, which cannot" in log


def test_two_names_for_one_torch_are_both_served(generate):
    assert generate(RELEASE, "--torch-version=2.13,latest,oldest")["count"] == 1


def test_a_release_warns_of_a_variant_that_it_has_in_part(generate, index):
    index.offer("2.13.0", ["3.12"])
    log = generate(RELEASE, "--variant=cpu,cu130").log
    assert "warning: This release goes out without py3.12-torch2.13.0-cu130-x86_64" in log


def test_what_conda_lacks_is_dropped_with_the_reason(generate, conda):
    conda.offer(["3.11"])
    conda.records |= conda_listing.python("3.14t", depends=["_python_rc"])
    found = generate("--test-infra", "--channel=release")
    assert found.column("python_version", "variant") == [("3.11", "cpu"), ("3.11", "cu130")]
    for reason in ("no Python 3.14t for", "no CUDA 13.4 for", "no compiler for CUDA 11.8"):
        assert reason in found.log


@pytest.mark.parametrize(
    "config",
    [
        'cuda-home = "/opt/cuda"',
        'wheels.cuda-home = "/opt/cuda"',
        'compiler = ["none"]',
    ],
)
def test_a_row_that_needs_no_toolkit_from_conda_stays(generate, project, config):
    project(config)
    assert generate(RELEASE, "--variant=cu118,cu134").column("variant") == ["cu118", "cu134"]


def test_a_cell_that_only_tests_needs_no_toolkit(generate):
    found = generate(RELEASE, "--variant=cpu,cu134", "--build-once=any-variant")
    assert found.column("variant", of="test-matrix") == ["cpu", "cu134"]


def test_the_environment_files_channels_count(generate, project, serve):
    own = conda_listing.Listing()
    own.offer(cudas=["13.4"])
    project('environment-file = "e.yml"', **{"e.yml": f"channels: [{serve(own).url}, conda-forge]"})
    assert generate("--variant=cu134").column("variant") == ["cu134"]


def test_nothing_is_dropped_where_conda_cannot_tell(generate, conda, serve):
    refusing = {"TORCHSHIP_CONDA_MIRROR": serve(lambda _: Reply(403)).url}
    found = generate(RELEASE, "--variant=cu134", env=refusing)
    assert found.column("variant") == ["cu134"]
    assert "Python and CUDA is not checked" in found.log
    conda.offer(cudas=[])
    assert "list no cuda-nvcc-impl" in generate(RELEASE, "--variant=cu134").log


@pytest.fixture
def other_gpus(index):
    index.offer(nightly(), ["3.11"], ["cpu", "rocm7.2", "xpu"])
    index.offer(nightly(), ["3.11"], ["rocm7.14"], requires=["rocm[libraries]==7.14.*"])
    return "--with-xpu=enable", "--event=push"


def test_rows_with_no_image_are_dropped(generate, other_gpus):
    assert generate(*other_gpus)["count"] == 4
    found = generate(*other_gpus, given("cpu", "rocm7.2", "rocm7.14", "xpu"))
    assert found.column("variant") == ["cpu", "rocm7.14"]
    for variant in ("rocm7.2", "xpu"):
        assert f"warning: GitHub's public runners have no toolkit for {variant}." in found.log


@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        ([given("xpu"), "--container=acme/gpu"], 1),
        ([given("xpu"), "--runner=self-hosted"], 1),
        ([given("xpu", container_image="acme/xpu")], 1),
        ([given("xpu", validation_runner="ubuntu-latest"), "--runner=own"], 1),
    ],
)
def test_an_own_runner_or_container_may_serve_them(generate, other_gpus, arguments, count):
    assert generate(*other_gpus, *arguments)["count"] == count


@pytest.mark.parametrize("arguments", [["--live-variants=cpu,cuda"], [given("cpu", "cu130")]])
def test_in_ci_one_failing_page_fails_the_plan(run, index, serve, arguments):
    shaky = serve(lambda r: Reply(503) if "cu130" in r.path else index(r))
    env = {"CI": "true", "TORCHSHIP_TORCH_INDEX_URL": shaky.url, "PIP_FIND_LINKS": ""}
    pypi = {"PIP_INDEX_URL": servers.unreachable_url(), "UV_FIND_LINKS": ""}
    log = run("generate-matrix", *arguments, env=env | pypi, expect=5).log
    assert "/cu130/torch/ failed after 6 attempts" in log
    assert "pypi:" not in log
