"""Planning a merged wheel, and what publishing and the gate make of that plan."""

import fnmatch
import json
import sys

import pytest

from support.merging import make_part

PYTHON = f"3.{sys.version_info.minor}"
DEMO = '[project]\nname = "demo"\nversion = "1.0"\nrequires-python = ">=3.11"\n'
BOTH = ("--merge=torch,cuda", "--torch-version=2.12,2.13", "--variant=cpu,cu126,cu128,cu130")


@pytest.fixture(autouse=True)
def _matrix(index, project):
    for version in ("2.12.0", "2.13.0"):
        index.offer(
            version, {"3.11", "3.12", PYTHON}, ["cpu", "cu126", "cu128", "cu130", "rocm7.1"]
        )
    project('python-version = ["3.11", "3.12"]', DEMO)


def test_each_python_gets_one_wheel_that_every_cell_tests(generate):
    found = generate(*BOTH, "--run-name=a--b")
    assert (found["count"], found["merge-count"], found["test-count"]) == (12, 2, 16)
    assert set(found.column("package_version")) == {"1.0"}
    for job in found["merge-matrix"]["include"]:
        parts = fnmatch.filter(found.column("artifact_name"), job["parts"])
        assert len(parts) == 6 and not fnmatch.filter(parts, "wheel-*")
        assert found.column("artifact_name", of="test-matrix").count(job["artifact_name"]) == 8
    assert found["publish-artifacts"] == found.column("artifact_name", of="merge-matrix")
    assert "2 wheels, tested on 16 cells" in found.log


def test_what_is_not_merged_keeps_its_label(generate):
    flags = ("--merge=torch", "--torch-version=2.12,2.13", "--python-version=3.11")
    assert generate(*flags, "--variant=cpu,cu130").column("local_label", of="merge-matrix") == [
        "cpu",
        "cu130",
    ]
    assert generate(*flags, "--variant=cpu").column("local_label", of="merge-matrix") == [""]


def test_a_cell_that_may_fail_is_no_part(generate):
    found = generate(*BOTH, "--python-version=3.11", "--allow-failure=variant:cu130")
    assert {bool(row.get("merged")) for row in found.rows if row["variant"] == "cu130"} == {False}
    assert sum(bool(row.get("merged")) for row in found.rows) == 4


def test_a_pull_request_merges_the_builds_that_its_overrides_change(generate):
    rule = [{"select": "event:pull_request;variant:cu*", "cuda-architectures": ["oldest"]}]
    found = generate(*BOTH, "--event=pull_request", f"--overrides={json.dumps(rule)}")
    assert (found["count"], found["merge-count"]) == (6, 1) and all(found.column("merged"))


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--variant=cpu,rocm7.1"], "only builds for the CPU and CUDA"),
        (["--local-label=torch"], "Take what is merged out of local-label"),
        (["--merge=cuda"], "add torch to merge"),
        (["--build-once=pure"], "one build serves them"),
        (["--platform=windows-x86_64", "--variant=cpu"], "only wheels for Linux"),
    ],
)
def test_what_cannot_be_merged_is_refused_in_the_plan(generate, index, flags, said):
    index.add_torch("2.13.0+cpu", tag="cp311-cp311-win_amd64")
    given = {each.partition("=")[0]: each for each in (*BOTH, *flags)}
    assert said in " ".join(generate(*given.values(), expect=2).log.split())


def test_a_release_needs_every_planned_build_and_is_not_planned_twice(generate, run, tmp_path):
    flags = ("--merge=torch,cuda", f"--python-version={PYTHON}", "--torch-version=2.12,2.13")
    matrix = json.dumps(generate(*flags, "--variant=cpu")["matrix"])
    publish = ("publish-index", "--to=www", f"--matrix={matrix}")
    run("merge-wheels", make_part(tmp_path / "parts", "2.12.0+cpu"), "--output-dir=few")
    assert "torch2.13.0-cpu" in run(*publish, "--packages-dir=few", expect=4).log
    make_part(tmp_path / "parts", "2.13.0+cpu")
    assert (
        "one build where the plan has merged" in run(*publish, "--packages-dir=parts", expect=4).log
    )
    run("merge-wheels", "parts", "--output-dir=all")
    run(*publish, "--packages-dir=all")
    again = generate(*flags, "--variant=cpu,cu130", "--missing-from=www")
    assert again["count"] == again["merge-count"] == 0
    assert "No wheel is built for cu130. A merged wheel cannot be added to" in again.log


def test_the_gate_needs_the_merge_and_names_only_its_wheel(generate, run, tmp_path):
    found = generate("--merge=torch", "--torch-version=2.12,2.13", "--python-version=3.11")
    (job,) = found["merge-matrix"]["include"]
    gate = (
        "gate",
        "--needs=build=success",
        "--records=records",
        f"--expected={json.dumps(found.column('artifact_name'))}",
    )

    def record(row, wheel):
        (tmp_path / wheel).mkdir(exist_ok=True)
        (tmp_path / wheel / f"{wheel}.whl").touch()
        run(
            "record-cell",
            f"--cell={json.dumps(row)}",
            "--stage=build",
            "--status=success",
            f"--wheels-dir={wheel}",
            "--output-dir=records",
        )

    for row in found.rows:
        record(row, "part")
    assert f"build of {job['artifact_name']}: no result" in run(*gate, expect=1).log
    record(job, "whole")
    passed = run(*gate)
    assert (
        passed["wheels"] == ["whole.whl"]
        and passed["artifact-pattern"] == f"{job['artifact_name']}*"
    )
