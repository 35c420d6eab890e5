"""The harness itself: were it lax, every test that uses it would prove less."""

import socket

import pytest

USES = {
    "checkout": "actions/checkout@v7",
    "upload": "actions/upload-artifact@v7",
    "download": "actions/download-artifact@v8",
    "restore": "actions/cache/restore@v5",
    "save": "actions/cache/save@v5",
}
WORKFLOW = """
on: [push, pull_request]
jobs:
  first:
    runs-on: ubuntu-latest
    steps:
      - run: test ! -e tool && test -z "$HARNESS_LEAK"
      - uses: {checkout}
      - uses: {restore}
        with: {{path: kept, key: "k-${{{{ github.run_id }}}}", restore-keys: k-}}
      - run: |
          mkdir -p out kept && cp tool out/ && chmod +x out/tool && touch out/.hidden
          echo "$GITHUB_RUN_ID" >> kept/runs
          echo "runs=$(xargs < kept/runs)" >> "$GITHUB_OUTPUT"
          echo "on $GITHUB_REF" >> "$GITHUB_STEP_SUMMARY"
      - uses: {save}
        with: {{path: kept, key: "k-${{{{ github.run_id }}}}"}}
      - uses: {upload}
        with: {{name: out, path: out}}
  second:
    needs: first
    runs-on: ubuntu-latest
    steps:
      - uses: {download}
        with: {{name: out}}
      - run: test -f tool && test ! -x tool && test ! -e .hidden
      - uses: {upload}
        with: {{name: out, path: tool}}
""".format(**USES)


@pytest.mark.slow
def test_the_stand_ins_are_as_strict_as_the_real_actions(ci, monkeypatch):
    monkeypatch.setenv("HARNESS_LEAK", "1")
    library = ci.repository(files={".github/workflows/ci.yml": WORKFLOW, "tool": ""})

    run = ci.run(library, "pull_request", succeeds=False)

    assert run.jobs == {"first": ["success"], "second": ["failure"]}
    assert "(409) Conflict" in run.log
    assert run.summary("first") == "on refs/pull/7/merge\n"
    assert [path.name for path in run.artifacts["out"].iterdir()] == ["tool"]
    # A pull request's cache never reaches main, and main's reaches the pull request.
    assert ci.run(library, succeeds=False).outputs("first")["runs"] == "2"
    tagged = ci.run(library, ref="refs/tags/v1", succeeds=False)
    assert tagged.outputs("first")["runs"] == "2 3"


def test_only_loopback_exists_and_a_skipped_runner_is_noticed(ci):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == []
    workflow = "on: push\njobs: {a: {runs-on: elsewhere, steps: [{run: 'true'}]}}"
    with pytest.raises(pytest.fail.Exception, match="names a runner"):
        ci.run(ci.repository(files={".github/workflows/ci.yml": workflow}))


def test_a_step_has_no_terminal_and_a_failing_one_loses_no_output(ci):
    workflow = """
    on: push
    jobs:
      only:
        runs-on: ubuntu-latest
        steps:
          - run: test ! -t 1 && seq 3000 && echo "::error::last words" && exit 2
    """
    library = ci.repository(files={".github/workflows/a.yml": workflow})
    run = ci.run(library, succeeds=False)
    assert "last words" in run.errors and "3000" in run.log


OUTPUTS = """
on: push
jobs:
  first:
    runs-on: ubuntu-latest
    outputs: {empty: "${{ '' }}", braced: '{"a": 1}', plain: kept}
    steps:
      - run: touch "$CANCEL" && exec sleep 60
        env: {KEY: "${{ secrets.KEY }}"}
  second:
    needs: first
    if: always()
    runs-on: ubuntu-latest
    steps:
      - run: echo "seen=$(echo "$SEEN" | xargs)" >> "$GITHUB_OUTPUT"
        env: {SEEN: "${{ toJSON(needs.first) }}"}
"""


def test_a_job_is_cancelled_and_empty_and_masked_outputs_are_dropped(ci):
    library = ci.repository(files={".github/workflows/a.yml": OUTPUTS})
    secrets, env = {"KEY": '{\n"key": "text"\n}'}, {"CANCEL": ci.worker.cancel}
    run = ci.run(library, secrets=secrets, env=env, succeeds=False)
    assert run.outputs("second")["seen"] == "{ result: cancelled, outputs: { plain: kept } }"
