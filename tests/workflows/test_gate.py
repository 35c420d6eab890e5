import json

import pytest

from support.wheels import make_wheel
from torchship.core import stored
from torchship.testing.results import Results


@pytest.fixture
def record(torchship, tmp_path):
    def write(cell, stage, status, *more, artifact=None):
        row = json.dumps({"name": cell, "artifact_name": artifact or f"wheel-demo-{cell}"})
        arguments = [f"--cell={row}", f"--stage={stage}", f"--status={status}", *more]
        return torchship("record-cell", "--json", "--output-dir=records", *arguments).json

    return write


@pytest.mark.parametrize("result", ["failure", "cancelled", "skipped"])
def test_only_success_passes(torchship, result):
    needs = {"plan": {"result": "success", "outputs": {}}, "build": {"result": result}}
    assert (
        f"job build: {result}" in torchship("gate", "--needs", json.dumps(needs), expect=1).stderr
    )


def test_a_skip_passes_only_where_it_is_allowed(torchship):
    torchship("gate", "--needs=build=success\ntest=skipped", "--allow-skipped=test")
    torchship("gate", "--needs=test=failure", "--allow-skipped=test", expect=1)
    mistyped = torchship("gate", "--needs=test=skipped", "--allow-skipped=tests", expect=2)
    assert "Did you mean 'test'" in mistyped.stderr


@pytest.mark.parametrize("needs", ["{}", "build=", '{"build": {}}', "{", "[1]"])
def test_a_gate_that_waits_for_nothing_is_an_error(torchship, needs):
    torchship("gate", "--needs", needs, expect=2)


def test_the_summary_has_every_cell_and_a_lost_one_fails(torchship, actions, record, tmp_path):
    make_wheel(tmp_path / "built")
    names = [
        record("py310", "build", "success", "--wheels-dir=built")["artifact"],
        record("py310", "test", "success", "--note=2 flaky")["artifact"],
        record("<b>|x", "test", "failure", artifact="wheel-demo-py310")["artifact"],
        record("py310", "build", "failure", artifact="wheel-other-py310")["artifact"],
    ]
    assert len(set(names)) == 4
    expected = '--expected=["wheel-demo-py310", "wheel-demo-py311"]'

    result = torchship(
        "gate", "--needs=a=success", "--records=records", expected, env=actions.env(), expect=1
    )

    assert "| py310 | passed | passed &#40;2 flaky&#41; | demo-1.0-py3-none-any" in actions.summary
    assert "| &#60;b&#62;&#124;x | - | FAILED | that of py310 |" in actions.summary
    assert "| wheel-demo-py311 | NO RESULT |" in actions.summary
    assert "build of wheel-demo-py311: no result" in result.stderr
    assert "build of py310" not in result.stderr


@pytest.mark.parametrize("text", ["[]", '{"format": 2}', '{"format": 1, "wheels": 3}', "{"])
def test_a_damaged_record_is_refused(torchship, tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    assert "a.json" in torchship("gate", "--needs=a=success", "--records=.", expect=2).stderr


def test_each_jobs_newest_attempt_counts(torchship, actions):
    def ran(cell, status, attempt):
        row = json.dumps({"name": cell, "artifact_name": cell})
        arguments = [f"--cell={row}", "--stage=build", f"--status={status}", "--output-dir=records"]
        torchship("record-cell", *arguments, env=actions.env(GITHUB_RUN_ATTEMPT=str(attempt)))
        return actions.outputs["artifact"]

    gate = ["gate", "--needs=build=success", "--records=records", "--expected=a\nb"]
    names = {ran("a", "success", 1), ran("b", "failure", 1), ran("b", "failure", 9)}
    torchship(*gate, expect=1)
    names.add(ran("b", "success", 10))
    torchship(*gate)
    names.add(ran("a", "failure", 11))
    torchship(*gate, expect=1)
    assert len(names) == 5


def test_each_shards_newest_attempt_counts(torchship, tmp_path):
    def ran(folder, outcome):
        (tmp_path / "shards" / folder).mkdir(parents=True)
        results = {"format": 1, "cases": [{"name": folder, "outcome": outcome}]}
        (tmp_path / "shards" / folder / "results.json").write_text(json.dumps(results))

    ran("t.shard-1", "failed")
    ran("t.shard-1.attempt-9", "failed")
    ran("t.shard-1.attempt-10", "passed")
    torchship("report-tests", "shards", "--expected=2", expect=1)
    ran("t.shard-2", "passed")
    assert torchship("report-tests", "shards", "--expected=2", "--json").json["passed"] == 2


def test_the_shards_of_each_cell_must_reach_the_threshold_together(torchship, record, tmp_path):
    def tested(cell, shard, line):
        found = Results(coverage={"a.py": {1: False, 2: False, line: True}}, coverage_required=100)
        stored.write(tmp_path / "results/results.json", found)
        row = {"name": cell, "artifact_name": "wheel-demo-a", "shard": shard}
        record(cell, "test", "success", "--results-dir=results", f"--cell={json.dumps(row)}")

    gate = ("gate", "--needs=test=success", "--expected=wheel-demo-a", "--records=records")
    record("a", "build", "success")
    tested("a", "one", 1)
    tested("a", "two", 2)
    torchship(*gate)
    tested("b", "one", 1)
    said = torchship(*gate, expect=1).stderr
    assert "Coverage is 50.00%" in said and "in b" in said
