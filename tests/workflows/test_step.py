"""An action's step, started as the runner starts it: with large inputs, and until it is stopped."""

import json
import os
import signal
import subprocess
import time

import psutil
import pytest

from support import DEV_DIR, ROOT, workflow_rules

ACTION = ROOT / "actions/filter-matrix"


@pytest.fixture
def start(actions, tmp_path):
    def started(matrix, **variables):
        (step,) = workflow_rules.parse((ACTION / "action.yml").read_text())["runs"]["steps"]
        script = step["run"].replace("${{ toJSON(inputs.matrix) }}", json.dumps(matrix))
        (tmp_path / "step.sh").write_text(script)
        env = {name: value for name, value in step["env"].items() if "${{" not in value}
        env |= {"GITHUB_ACTION_PATH": ACTION, "TORCHSHIP_CACHE_DIR": DEV_DIR / "cache"}
        env = {**os.environ, **actions.env(), **env, **variables}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        # Tests that were started in the background would hand on an ignored SIGINT.
        command = ["env", "--default-signal=INT", "sh", "-e", "step.sh"]
        return subprocess.Popen(command, env=env, cwd=tmp_path, **pipes)

    return started


def test_a_matrix_too_large_for_a_variable_arrives_as_text(actions, start, tmp_path):
    odd = "é\nINPUT\n$(touch pwned) `touch pwned` \\ '" + "x" * 1300
    rows = [{"number": number, "text": odd} for number in range(256)]

    with start(json.dumps({"include": rows}, indent=1)) as step:
        log = step.communicate()[0]

    assert step.returncode == 0, log
    assert json.loads(actions.outputs["matrix"])["include"] == rows
    assert not (tmp_path / "pwned").exists()


def test_rows_that_no_job_could_hand_on_are_refused(torchship, actions, tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps([{"text": "x" * 2100}] * 256))
    torchship("filter-matrix", "--matrix=rows.json")
    refused = torchship("filter-matrix", "--matrix=rows.json", env=actions.env(), expect=2)
    assert "from one job" in refused.stdout + refused.stderr


@pytest.mark.parametrize("cause", ["signal", "deadline"])
def test_a_step_that_is_stopped_leaves_no_child(start, tmp_path, cause):
    script = "echo $$ > started; mv started child; exec sleep 300"
    # The launcher's first set-up must not use up the time.
    start("[{}]").communicate()
    deadline = str(int(time.time()) + 8) if cause == "deadline" else ""

    with start("[{}]", TORCHSHIP_INPUT_SCRIPT=script, TORCHSHIP_DEADLINE=deadline) as step:
        while not (tmp_path / "child").exists() and step.poll() is None:
            time.sleep(0.05)
        child = psutil.Process(int((tmp_path / "child").read_text()))
        if cause == "signal":
            step.send_signal(signal.SIGINT)
        log = step.communicate()[0]

    assert step.returncode == 130
    assert ("time is nearly up" in log) == (cause == "deadline")
    assert not child.is_running() or child.status() == psutil.STATUS_ZOMBIE


def test_a_command_that_starts_after_the_deadline_runs(torchship):
    torchship("gate", "--needs=a=success", env={"TORCHSHIP_DEADLINE": "1"})
    torchship("gate", "--needs=a=success", env={"TORCHSHIP_DEADLINE": "9" * 18})
    soon = torchship("gate", "--needs=a=success", env={"TORCHSHIP_DEADLINE": "soon"}, expect=2)
    assert "TORCHSHIP_DEADLINE" in soon.stderr
