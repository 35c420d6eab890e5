"""The input `settings`, with options that have no input of their own."""

import json

import pytest

from support import ROOT

CALLER = ".github/workflows/wheels.yml"
SETTINGS = """
tag-prefix = "swish-"
test-command = 'echo from-$((6 * 7))'
pre-script = "echo built-with-$MAX_JOBS-jobs"

[wheels]
jobs = 3
"""


def library_with(ci, settings):
    library = ci.repository(ROOT / "examples/pure", callers=["wheels.yml"])
    library.substitute(CALLER, "@v1\n", f"@v1\n    with: {json.dumps({'settings': settings})}\n")
    return library


@pytest.mark.slow
def test_settings_reach_the_plan_the_build_and_the_test(ci):
    run = ci.run(library_with(ci, SETTINGS), ref="refs/tags/swish-v0.1.0")

    assert run.jobs == {job: ["success"] for job in ("plan", "build", "test", "gate")}
    assert run.outputs("plan")["kind"] == "release"
    assert "built-with-3-jobs" in run.log
    assert "from-42" in run.log


def test_a_mistake_stops_the_plan_and_is_placed(ci):
    run = ci.run(library_with(ci, "jobs = 1\ntest-extra = 'all'\n"), succeeds=False)

    assert run.jobs == {"plan": ["failure"], "gate": ["failure"]}
    assert "settings:2: Unknown key 'test-extra'" in run.log
