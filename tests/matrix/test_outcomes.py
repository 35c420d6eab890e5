"""What the gate makes of the records of a matrix over torch's versions."""

import html
import json
from pathlib import Path

import pytest

from support.wheels import make_wheel

PROJECT = '[project]\nname = "demo"\nversion = "1.0"\ndependencies = ["torch>=2.11"]\n'
FAILED = {"cases": [{"name": "test_it", "outcome": "failed"}]}


@pytest.fixture
def gate(generate, run, index, project, actions, tmp_path):
    """Records each job of a plan as passed, unless `ended` has its status and results."""
    for version in ("2.11.0", "2.12.0", "2.13.0"):
        index.offer(version)
    make_wheel(tmp_path / "built")

    def judge(config, ended, expect=0):
        project(f'torch-version = "all"\n{config}', PROJECT)
        planned = generate()
        for stage, rows in (("build", planned.rows), ("test", planned.tests)):
            for row in rows:
                job = f"{stage} {row['torch_version'][:4]} {row['python_version']}"
                status, results = ended.get(
                    f"{job} {row.get('shard', '')}".strip(), ("success", {})
                )
                (tmp_path / "results.json").write_text(json.dumps({"format": 1, **results}))
                told = [f"--cell={json.dumps(row)}", f"--stage={stage}", f"--status={status}"]
                left = "--wheels-dir=built" if stage == "build" else "--results-dir=."
                run("record-cell", *told, left, "--output-dir=records")
        expected = f"--expected={json.dumps(planned.column('artifact_name'))}"
        arguments = ["--needs=test=success", expected, "--records=records", "--output-dir=merged"]
        found = run("gate", *arguments, env=actions.env(), expect=expect)
        return found, html.unescape(actions.summary)

    return judge


def test_the_table_shows_a_false_lower_bound(gate):
    ended = {f"test 2.11 {python}": ("failure", FAILED) for python in ("3.11", "3.12")}
    _, summary = gate('build-once = "pure"', {**ended, "test 2.12 3.12": ("failure", FAILED)}, 1)
    assert "| Torch | 3.11 | 3.12 |" in summary
    assert "| 2.11.0 cpu | FAILED | FAILED |\n| 2.12.0 cpu | passed | FAILED |" in summary
    assert "The lower bound of torch>=2.11 is false" in summary
    assert "fails on torch 2.11.0, and 2.12.0 is the oldest" in summary


@pytest.mark.parametrize(
    "ended",
    [
        {"test 2.11 3.11": ("failure", {}), "test 2.11 3.12": ("cancelled", {})},
        {"test 2.11 3.11": ("failure", FAILED)},
        {"test 2.13 3.11": ("failure", FAILED), "test 2.13 3.12": ("failure", FAILED)},
    ],
    ids=["no test ran", "one Python", "the newest torch"],
)
def test_other_failures_do_not_blame_the_bound(gate, ended):
    assert "ower bound" not in gate('build-once = "pure"', ended, expect=1)[1]


def test_no_bound_is_advised_across_untested_releases(gate):
    config = 'build-once = "pure"\npython-version = "3.11"\nexclude = "torch_version:2.12*"'
    _, summary = gate(config, {"test 2.11 3.11": ("failure", FAILED)}, 1)
    assert "The releases between 2.11.0 and 2.13.0 are untested" in summary
    assert "Require torch" not in summary


def test_a_failure_with_the_lowest_versions_blames_them(gate):
    ended = {"test 2.11 3.11": ("failure", {**FAILED, "lowered": ["numpy 1.20.0"]})}
    _, summary = gate('build-once = "pure"', ended, expect=1)
    assert "The lower bound of one of these is false: numpy 1.20.0" in summary
    assert "Require torch" not in summary


def test_an_allowed_failure_is_shown_and_leaves_the_gate_green(gate):
    config = 'local-label = "torch"\nallow-failure = "python_version:3.12"'
    ended = {"build 2.11 3.12": ("failure", {}), "test 2.13 3.12": ("failure", FAILED)}
    found, summary = gate(config, ended)
    assert "| 2.11.0 cpu | passed | failed, allowed |" in summary
    assert "py3.12-torch2.13.0-cpu-gcc-x86_64 | passed | failed, allowed |" in summary
    assert found["artifact-pattern"] == "wheel-demo-py3.11-torch2.1*"
    assert "These cells failed, which is allowed" in found.log


def test_one_failed_shard_fails_its_cell_and_coverage_is_merged(gate):
    config = 'build-once = "pure"\npython-version = "3.11"\ntest-shard-count = 2'
    lines = {"1": True, "2": False, "3": False, "4": False}
    ended = {
        "test 2.12 3.11 1/2": ("success", {"coverage": {"demo/a.py": lines}}),
        "test 2.13 3.11 1/2": ("failure", {**FAILED, "coverage": {"demo/a.py": {"3": True}}}),
    }
    found, summary = gate(config, ended, expect=1)
    assert "| 2.13.0 cpu | FAILED (1 of 2) |" in summary
    assert "| 1/2: FAILED; 2/2: passed |" in summary
    assert found["coverage"] == 50
    assert "DA:1,1\nDA:2,0\nDA:3,1\nDA:4,0\n" in Path(found["coverage-file"]).read_text()
