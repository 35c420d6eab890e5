"""wheels.yml, on a matrix over torch's versions. Torch 2.13 is the real one."""

import html
import json

import pytest

from support import many_torches


@pytest.mark.slow
@pytest.mark.ci(packages=["coverage", "editables"])
def test_the_whole_matrix_runs_as_jobs_and_the_gate_stays_green(ci):
    for wheel, channel, variant in many_torches.torches(ci.index.scratch):
        ci.index.add(wheel, channel, variant)
    for wheel in many_torches.packages(ci.index.scratch):
        ci.index.add_to_pypi(wheel)
    library = ci.repository(callers=["wheels.yml"], files=many_torches.FILES)

    run = ci.run(library, "push", ref="refs/tags/v1.0")

    counts = {"plan": 1, "build": 2, "test": 6, "gate": 1}
    assert run.jobs == {job: ["success"] * count for job, count in counts.items()}
    summary, gate = html.unescape(run.summary("gate")), run.outputs("gate")
    many_torches.assert_summary(summary)
    assert "| 1/2: passed; 2/2: passed |" in summary
    lcov = run.artifacts[gate["coverage-artifact"]] / "coverage.lcov"
    many_torches.assert_coverage(lcov.read_text())
    assert json.loads(gate["wheels"]) == ["demo-1.0-py3-none-any.whl"]
    (published,) = json.loads(run.outputs("plan")["publish-artifacts"])
    assert gate["artifact-pattern"] == f"{published}*" and "torch2.12.0-cpu" in published
