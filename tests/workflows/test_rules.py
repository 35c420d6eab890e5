"""Each static check fails on the fault that it is there for."""

import pytest

from support import workflow_linters, workflow_rules

CHECKOUT = f"actions/checkout@{'a' * 40}"
WHEELS = "torchship/actions/.github/workflows/wheels.yml@v1"


def with_job(job, grant="{contents: read}"):
    return f"on: push\npermissions: {grant}\njobs:\n  job: {job}\n"


def with_step(step, **more):
    return with_job(f"{{runs-on: ubuntu-latest, steps: [{step}]}}", **more)


@pytest.mark.parametrize(
    ("text", "inside", "expected"),
    [
        (with_step("{run: 'sh ${{ github.action_path }}/x'}"), True, "wrong in a container"),
        (with_step("{run: 'echo ${{ github.head_ref }}'}"), True, "pasted into a script"),
        (with_step("{run: a, env: {A: '${{ inputs.cell }}'}}"), True, "too long for a variable"),
        ("on: {schedule: [{cron: a}]}\njobs: {}", False, "60 quiet days"),
        (with_step("{uses: $/actions/keep-alive}"), True, "needs actions: write"),
        (with_step("{uses: ./actions/gate}"), True, "caller's workspace"),
        (with_step("{uses: $/actions/missing}"), True, "does not exist"),
        (with_step("{uses: $/}"), True, "cannot be resolved"),
        (with_step("{uses: $/actions/gate}"), False, "cannot be resolved"),
        (with_step("{uses: torchship/actions/gate@v1}"), True, "not the right version"),
        (with_step("{uses: torchship/actions/gate@main}"), False, "not the right version"),
        (with_step("{uses: actions/checkout@v7}"), True, "not pinned"),
        (with_step(f"{{uses: {CHECKOUT}}}"), True, "token on disk"),
        (with_step(f"{{uses: {CHECKOUT}, with: {{depth: 1}}}}"), True, "no input depth"),
        (with_step(f"{{uses: actions/cache/save@{'a' * 40}}}"), True, "key is required"),
        (with_step("{uses: $/actions/gate, with: {need: x}}"), True, "no input need"),
        (with_step("{id: a, uses: $/actions/gate}, {if: steps.a.outputs.b}"), True, "no output b"),
        (with_step("{uses: $/actions/build-wheel}", grant="write-all"), True, "not read-only"),
        (
            with_step("{uses: $/actions/build-wheel}, {uses: $/actions/deploy-docs}"),
            True,
            "both runs the library's code and publishes",
        ),
        (with_job(f"{{uses: {WHEELS}}}", "{}"), False, "needs contents: read"),
        (with_job(f"{{uses: {WHEELS}, with: {{pyton: 3}}}}"), False, "no input pyton"),
        (with_job(f"{{uses: {WHEELS}, secrets: inherit}}"), False, "every secret"),
        (with_job("{continue-on-error: true, steps: []}"), True, "look green"),
        (with_job("{strategy: {matrix: {a: [1]}}, steps: []}"), True, "stop the other cells"),
        (with_job("{strategy: {matrix: '${{ fromJSON(a) }}'}, steps: []}"), True, "empty matrix"),
        (with_job("{container: a, steps: [{run: a}]}"), True, "prepare-host"),
        (
            with_job("{outputs: {a: steps.a.outputs.matrix}, env: {A: secrets.key}, steps: []}"),
            False,
            "secret key could mask",
        ),
        (with_job("{if: \"needs.a.outputs.count != '0'\", steps: []}"), True, "missing equals '0'"),
        (with_job("{name: report, needs: a, steps: []}"), True, "counts as passed"),
        (
            with_job("{needs: a, if: \"needs.a.result == 'success'\", steps: []}"),
            False,
            "inside a call",
        ),
        (with_job("{needs: a, if: '!cancelled()', steps: []}"), False, "inside a call"),
        ("on: push\njobs: {a: {steps: []}}", False, "repository's settings"),
        ("on: {workflow_call: {inputs: {a: {description: A}}}}\njobs: {}", True, "a is ignored"),
        (
            "on: {workflow_call: {}}\npermissions: {}\n"
            "jobs: {a: {env: {A: secrets.pypi}, steps: [{uses: $/actions/build-wheel}]}}",
            True,
            "sees pypi",
        ),
    ],
)
def test_a_fault_is_found(text, inside, expected):
    assert expected in "\n".join(workflow_rules.problems(text, inside=inside))


def test_actionlint_follows_a_caller_into_the_workflow(lint_tree):
    caller = with_job(f"\n    uses: {WHEELS}\n    with: {{test: perhaps, pyton: 3}}")
    assert "pyton" in "\n".join(workflow_linters.actionlint(lint_tree, {"a.yml": caller}))


def test_zizmor_sees_an_injection(lint_tree, tmp_path):
    (tmp_path / "a.yml").write_text(with_step("{run: 'echo ${{ github.head_ref }}'}"))
    assert "template-injection" in workflow_linters.zizmor(lint_tree, [tmp_path / "a.yml"])
