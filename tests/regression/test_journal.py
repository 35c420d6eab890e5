"""When the steps of an unfinished search are used again."""

import json
from dataclasses import replace

import pytest

from support import projects
from torchship.cli import parser, registry
from torchship.core import binding, config
from torchship.model.cell import Torch
from torchship.regression import issue, journal
from torchship.regression.finding import Step

TORCH = Torch("2.13.0+cpu", sha256="a" * 64)
STEP = Step(version="2.13.0", verdict="good")
TRACKED = {"repo/project/data.json": "1", "repo/shared/op.h": "", "repo/.gitignore": "*.bin\n"}
UNTRACKED = ["requirements.txt", "CMakeLists.txt", "weights.bin", "run", "build/x.cpp", ".ci/x"]
OUTSIDE = {
    "else where/repro.py": "import helper, package.part\nopen('../input.csv')\n",
    "else where/helper.py": "",
    "else where/package/__init__.py": "",
    "else where/package/part.py": "",
    "input.csv": "",
    "lists/test.txt": "-r more.txt\n",
    "lists/more.txt": "-e ../sibling\n",
    "sibling/pyproject.toml": "",
    "sibling/code.py": "",
    "data/one.npy": "",
    "linked/file": "",
}


@pytest.fixture
def opened(tmp_path, monkeypatch):
    projects.write(tmp_path, TRACKED)
    projects.committed(tmp_path / "repo")
    projects.write(tmp_path, OUTSIDE | {f"repo/project/{name}": "" for name in UNTRACKED})
    (tmp_path / "repo/project/link").symlink_to(tmp_path / "linked")
    (tmp_path / "repo/project/loop").symlink_to(tmp_path / "repo/project")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DATA", str(tmp_path / "data"))
    command = registry.commands()["bisect"]
    flags = [
        *("repo/project", "--good=2.12", "--state-dir=repo/project/state"),
        f"--command=cd /; python '{tmp_path}/else where/repro.py' >> {tmp_path}/log 2>/dev/null",
        "--test-requirements-files=lists/test.txt",
        "--test-environment=INPUT=${DATA}",
    ]

    def open_one(*more):
        given = binding.Given(parser.parse(command, [*flags, *more]), {})
        options = binding.bind(command.options, "bisect", given, config.Config())
        return journal.opened(options, "a cell")

    return open_one


def leave_a_step(opened):
    with opened() as kept:
        kept.record(TORCH, STEP, None)


def recalled(opened, *flags, torch=TORCH):
    with opened(*flags) as kept:
        return kept.recall(torch)


def test_a_change_of_any_file_that_could_be_read_drops_the_steps(opened, tmp_path):
    inside = [f"repo/project/{name}" for name in (*UNTRACKED, "new-file")]
    for name in (*TRACKED, *inside, *OUTSIDE, "data/new.npy"):
        leave_a_step(opened)
        assert recalled(opened) == STEP
        with (tmp_path / name).open("a") as file:
            file.write("#\n")
        assert recalled(opened) is None, name


@pytest.mark.parametrize("name", ["OMP_NUM_THREADS", "PIP_INDEX_URL", "TORCHSHIP_TEST_SECRET"])
def test_so_does_a_variable(opened, monkeypatch, tmp_path, name):
    monkeypatch.setenv(name, "the-first-value")
    leave_a_step(opened)
    assert "the-first-value" not in (tmp_path / "repo/project/state/bisect.json").read_text()
    monkeypatch.setenv(name, "the-second-value")
    assert recalled(opened) is None


def test_so_does_a_setting_or_another_build_of_torch(opened):
    leave_a_step(opened)
    assert recalled(opened, "--retries=5") is None
    assert recalled(opened, torch=replace(TORCH, sha256="b" * 64)) is None
    assert recalled(opened, torch=replace(TORCH, companions=("torchvision==1",))) is None


def test_logs_times_and_the_names_of_a_run_do_not(opened, monkeypatch, tmp_path):
    with opened() as kept:
        projects.write(
            tmp_path, {"log": "1", "repo/project/out.log": "1", "repo/project/made.py": ""}
        )
        kept.record(TORCH, STEP, None)
    projects.write(tmp_path, {"log": "12", "repo/project/out.log": "12", "unrelated.py": ""})
    projects.write(tmp_path, {"repo/project/data.json": "1", "repo/project/__pycache__/a.pyc": ""})
    for name in ("GITHUB_RUN_ID", "SSH_TTY", "TORCHSHIP_DEADLINE"):
        monkeypatch.setenv(name, "2")
    assert recalled(opened, "--bad=2.14") == STEP


def test_a_script_that_is_edited_during_a_step_is_no_log(opened, tmp_path):
    with opened() as kept:
        (tmp_path / "else where/helper.py").write_text("corrected = True")
        kept.record(TORCH, STEP, None)
    assert recalled(opened) is None


def test_the_state_and_the_report_of_the_first_release_open(opened, tmp_path):
    step = {"version": "2.13.0", "verdict": "bad", "reason": "", "output": "", "failed": []}
    step |= {"flaky": False, "compiled": 0, "cached": 0, "seconds": 1.5}
    ends = {"format": 1, "last_good": "2.12.0", "first_bad": "2.13.0"}
    state = {**ends, "key": "0123456789abcdef", "steps": {"2.13.0": step}}
    report = {**ends, "status": "found", "cell": "a cell", "bad": "2.13.0", "steps": [step]}
    texts = {"repo/project/state/bisect.json": json.dumps(state), "report.json": json.dumps(report)}
    projects.write(tmp_path, texts)
    with opened() as kept:
        assert (kept.last_good, kept.first_bad, kept.steps) == ("2.12.0", "2.13.0", {})
    assert issue.read(tmp_path / "report.json").steps[0].verdict == "bad"
