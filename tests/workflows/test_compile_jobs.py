"""wheels.yml with jobs that compile ahead, and with a second attempt."""

import json

import pytest
import yaml

from support import kernels, projects
from support.torch_index import make_torch

pytestmark = [pytest.mark.slow, pytest.mark.ci(conda=["--python-version 3.12"])]
TAG = "refs/tags/v1.0"


@pytest.fixture
def library(ci, tmp_path):
    ci.index.add(make_torch(tmp_path, "2.14.0+cpu", more=kernels.TORCH_HEADER), "release")

    def make(inputs, files=None):
        inputs = {"torch-version": "2.14.0", "torch-channel": "release", **inputs}
        jobs = {"wheels": {"uses": "torchship/actions/.github/workflows/wheels.yml@v1"}}
        jobs["wheels"]["with"] = inputs
        caller = {".github/workflows/wheels.yml": yaml.safe_dump({"on": "push", "jobs": jobs})}
        project = projects.write(kernels.project(tmp_path / "demo", [30, 20, 10]), files or {})
        return ci.repository(project, files=caller)

    return make


def misses(run, job):
    cells = [json.loads(leg.outputs["cells"])[0] for leg in run.legs if leg.job == job]
    return sorted(cell["cache-misses"] for cell in cells)


def test_two_shards_serve_two_pythons_on_a_tag(ci, library):
    run = ci.run(library({"python-version": "3.11, 3.12", "compile-shards": "2"}), ref=TAG)

    assert {job: len(legs) for job, legs in run.jobs.items()} == {
        **dict.fromkeys(("compile", "build", "test"), 2),
        **dict.fromkeys(("plan", "gate"), 1),
    }
    assert sum(misses(run, "compile")) == 4
    assert misses(run, "build") == [0, 1]
    assert len(json.loads(run.outputs("gate")["wheels"])) == 2
    rows = json.loads(run.outputs("plan")["matrix"])["include"]
    wheels = {name for name in run.artifacts if name.startswith("wheel")}
    assert wheels == {row["artifact_name"] for row in rows}
    assert not run.calls("actions/cache/restore")


def test_two_torches_compile_a_file_that_reads_neither_once(ci, library, tmp_path):
    ci.index.add(make_torch(tmp_path, "2.15.0+cpu", more=kernels.TORCH_HEADER), "release")
    inputs = {"torch-version": "2.14.0, 2.15.0", "python-version": "3.11", "test": False}
    inputs |= {"compile-shards": "1", "local-label": "torch"}
    files = {f"src/plain{number}.cpp": f"int plain{number};\n" for number in range(6)}
    run = ci.run(library(inputs, files), ref=TAG)

    # Each compiles the three kernels, which read torch's header.
    assert sum(misses(run, "compile")) == 2 * 3 + len(files) + 1
    assert misses(run, "build") == [0, 0]


def test_a_failed_shard_costs_only_time(ci, library):
    fails = 'test "$GITHUB_JOB" != compile'
    inputs = {"python-version": "3.11", "compile-shards": "1", "pre-script": fails, "test": False}
    run = ci.run(library(inputs), ref=TAG)

    assert (misses(run, "build"), run.jobs["gate"]) == ([4], ["success"])


def test_a_build_that_ran_out_of_time_goes_on_in_the_next_attempt(ci, library, tmp_path):
    # The smallest file compiles last, and in the first attempt it never ends.
    waits = 'if [ "$GITHUB_RUN_ATTEMPT" = 1 ]; then mkfifo ../gate.h; else touch ../gate.h; fi'
    inputs = {"python-version": "3.11", "timeout": "2", "pre-script": waits, "test": False}
    inputs["settings"] = "jobs = 1"
    repository = library(inputs, {"src/z.cpp": '#include "../../gate.h"\n'})

    first = ci.run(repository, ref=TAG, succeeds=False)
    assert "time is nearly up" in first.log and first.jobs["gate"] == ["failure"]

    second = ci.run(repository, ref=TAG, attempt=2)
    assert misses(second, "build") == [1]
