"""Which runs start the job of publish.yml. It has no target here, so it stops at its first step."""

import json

import pytest

from support import ROOT

CALLER = """
on: [push, pull_request, merge_group, schedule, workflow_dispatch]
jobs:
  publish:
    uses: torchship/actions/.github/workflows/publish.yml@v1
    with:
      when: ${{ vars.WHEN }}
      matrix: ${{ vars.MATRIX }}
"""
PLANNED = """
on: [push, workflow_dispatch]
jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@v7
      - id: plan
        uses: torchship/actions/generate-matrix@v1
        with:
          tag-prefix: ${{ vars.PREFIX }}
          publish: ${{ vars.PUBLISH }}
  publish:
    needs: plan
    uses: torchship/actions/.github/workflows/publish.yml@v1
    with:
      matrix: ${{ needs.plan.outputs.matrix }}
"""
MAIN, TAG = "refs/heads/main", "refs/tags/v1.0"


def row(publish, artifact="wheel-demo"):
    return {"artifact_name": artifact, "publish": True, "occasion": {"publish": publish}}


def matrix(*rows, **spelling):
    return json.dumps({"include": rows}, **spelling)


OLD = {"artifact_name": "wheel-demo", "publish": True}
TEST_INFRA = matrix(row(False, "acme_library__3.11_cpu_x86_64"))


def started(run):
    if any("may name a release" in e["msg"] for e in run.entries if e.get("command") == "error"):
        return "refused"
    assert run.code == 0 or "There is no target" in run.log, run.log
    return "publish" in run.jobs


def test_the_plan_decides_and_without_one_the_event(ci):
    library = ci.repository(files={".github/workflows/caller.yml": CALLER})
    for event, ref, when, rows, starts in (
        ("push", "refs/tags/1.0", "auto", matrix(row(True)), True),
        ("push", "refs/tags/1.0", "auto", matrix(row(True), indent=2), True),
        ("push", "refs/tags/1.0", "auto", json.dumps([row(True)]), True),
        ("push", "refs/tags/1.0", "auto", matrix(OLD, row(True)), True),
        ("push", "refs/tags/1.0", "never", matrix(row(True)), False),
        ("pull_request", None, "auto", matrix(row(True)), False),
        ("merge_group", MAIN, "auto", matrix(row(True)), False),
        ("push", TAG, "auto", matrix(row(False)), False),
        ("push", TAG, "auto", json.dumps([row(False)]), False),
        ("push", MAIN, "always", matrix(row(False)), True),
        ("workflow_dispatch", MAIN, "auto", matrix(row(False)), False),
        ("workflow_dispatch", MAIN, "auto", TEST_INFRA, True),
        ("workflow_dispatch", "refs/heads/feature", "auto", TEST_INFRA, False),
        ("push", TAG, "auto", TEST_INFRA, False),
        ("workflow_dispatch", MAIN, "auto", matrix(OLD), True),
        ("push", "refs/tags/1.0", "auto", matrix(OLD), "refused"),
        ("push", TAG, "auto", "", True),
        ("push", TAG, "auto", "occasion.json", True),
        ("push", MAIN, "auto", "occasion.json", False),
    ):
        variables = {"WHEN": when, "MATRIX": rows}
        run = ci.run(library, event, ref=ref, variables=variables, succeeds=None)
        assert started(run) == starts, (event, ref, when, rows)


@pytest.mark.parametrize(
    ("event", "ref", "variables", "starts"),
    [
        ("push", "refs/tags/0.1.0", {}, True),
        ("push", "refs/tags/plugin-v0.1.0", {"PREFIX": "plugin-"}, True),
        ("push", "refs/tags/v0.1.0", {"PREFIX": "plugin-"}, False),
        ("workflow_dispatch", MAIN, {"PUBLISH": "true"}, True),
        ("workflow_dispatch", MAIN, {}, False),
    ],
)
def test_a_real_plan_is_obeyed(ci, event, ref, variables, starts):
    library = ci.repository(ROOT / "examples/axpy", files={".github/workflows/a.yml": PLANNED})
    run = ci.run(library, event, ref=ref, variables=variables, succeeds=None)
    assert run.jobs["plan"] == ["success"]
    assert started(run) == starts
