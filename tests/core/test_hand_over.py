"""Outputs and printed results leave unchanged, or not at all."""

import json

import pytest

from torchship.cli import main, registry
from torchship.core import redaction
from torchship.core.errors import UserCommandError
from torchship.core.options import Command, Options

SECRET = 'pa"ss\\wörd'


def matrix(**row):
    return json.dumps({"include": [row]}, separators=(",", ":"))


@pytest.mark.parametrize("word", ["true", "False", " enabled\n", "null", "${TOKEN}"])
def test_a_result_is_never_rewritten(torchship, actions, word):
    given = matrix(
        flags=[True, False, None, "enabled"],
        index="https://user:${TOKEN}@host/simple",
        source="git+ssh://bot@host/x",
        data="/mnt/t/shared-datasets-2026/x",
    )
    env = actions.env(TORCHSHIP_SSH_KEY=word)
    assert torchship("filter-matrix", "--matrix", given, env=env).stdout == given + "\n"
    assert actions.outputs["matrix"] == given
    printed = torchship("filter-matrix", "--matrix", given, "--json", env=env).json
    assert printed["matrix"] == json.loads(given)


def test_printed_json_is_equal_and_no_workflow_command(torchship, actions):
    given = matrix(note="###[error]x \\##[group]\n::error::y")
    result = torchship("filter-matrix", "--matrix", given, env=actions.env())
    assert result.json == json.loads(given)
    assert "##[" not in result.stdout and result.stdout.count("\n") == 1
    assert actions.outputs["matrix"] == given


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_an_output_with_a_secret_is_refused(torchship, actions, flags):
    env = actions.env(TORCHSHIP_MIRROR_PASSWORD=SECRET)
    given = matrix(index=f"x{SECRET}x")
    result = torchship("filter-matrix", "--matrix", given, *flags, env=env, expect=4)
    assert "The output matrix would hold a secret" in result.stderr
    assert (result.stdout, actions.outputs) == ("", {})
    assert 'pa"ss' not in result.stderr and "rdx" not in result.stderr + actions.summary


@pytest.fixture
def run(actions, monkeypatch):
    def run(function, **variables):
        for name, value in actions.env(TORCHSHIP_DEMO_TOKEN="hunter2", **variables).items():
            monkeypatch.setenv(name, str(value))
        command = Command(name="demo", summary="", options=Options, function="")
        monkeypatch.setattr(redaction, "_secrets", [])
        monkeypatch.setattr(registry, "find", lambda name: command)
        monkeypatch.setattr(Command, "load", lambda self: function)
        return main.exit_code(["demo"])

    return run


def fail(options):
    error = UserCommandError("The build failed.")
    error.outputs = {"cells": ["with hunter2"], "failed": 1}
    raise error


def test_a_failed_command_keeps_its_error_and_its_other_outputs(run, actions, capsys):
    assert run(fail) == 1
    log = capsys.readouterr().err
    assert "::error::The build failed." in log and "The output cells" in log
    assert actions.outputs == {"failed": "1"} and "hunter2" not in log


def test_an_unwritable_output_file_hides_no_error(run, tmp_path, capsys):
    assert run(fail, GITHUB_OUTPUT=tmp_path) == 1
    assert "::error::The build failed." in capsys.readouterr().err


def test_an_output_that_goes_nowhere_stops_nothing(run):
    assert run(lambda options: {"wheel": "hunter2.whl"}, GITHUB_ACTIONS="") == 0


def test_the_report_of_system_info_is_redacted_like_the_log(torchship, actions):
    described = torchship("system-info", "--no-torch", "--json").json["report"]
    secret = described["host"]["Kernel"]
    env = actions.env(TORCHSHIP_DEMO_TOKEN=secret)
    result = torchship("system-info", "--no-torch", "--json", env=env)
    assert json.loads(actions.outputs["report"]) == result.json["report"]
    assert "***" in result.json["report"]["host"].values() and secret not in result.output
