"""A bare image, imitated by a PATH that holds only what such an image has."""

import os
import shutil
import subprocess
import time

import pytest

from support import ROOT


@pytest.fixture
def bare(tmp_path):
    """Runs the script with these real programs, and with stand-ins given as shell text."""
    # The launcher also looks for Python at a fixed place, which an image without it lacks.
    for name in ("prepare-host.sh", "launcher.sh"):
        text = (ROOT / "scripts" / name).read_text()
        (tmp_path / name).write_text(text.replace("/usr/bin/python3", "python3"))
    (tmp_path / "bin").mkdir()
    (tmp_path / "calls").touch()

    def run(*real, env=None, **stand_ins):
        for name in ("dirname", "env", "sleep", *real):
            (tmp_path / "bin" / name).symlink_to(shutil.which(name))
        for name, text in {"id": "echo 0", **stand_ins}.items():
            path = tmp_path / "bin" / name.replace("_", "-")
            noted = (
                "" if name in ("id", "python3") else f'echo "{path.name} $*" >> {tmp_path}/calls'
            )
            path.write_text(f"#!/bin/sh\n{noted}\n{text}\n")
            path.chmod(0o755)
        finished = subprocess.run(
            ["/bin/sh", tmp_path / "prepare-host.sh"],
            env={"PATH": tmp_path / "bin", "TORCHSHIP_RETRY_DELAY": "0", **(env or {})},
            capture_output=True,
            text=True,
        )
        calls = (tmp_path / "calls").read_text().splitlines()
        return finished.returncode, finished.stdout, calls

    return run


def test_a_complete_machine_is_left_alone(bare):
    assert bare("tar", "gzip", "git", python3="", dnf="") == (0, "", [])


def test_amazon_linux_gets_only_what_it_lacks(bare):
    code, _, calls = bare(python3="", dnf="", yum="")
    assert (code, calls) == (0, ["dnf install -y tar gzip git"])


def test_a_python_without_pip_is_completed(bare):
    _, _, calls = bare("tar", "gzip", python3="case $3 in *pip*) exit 1;; esac", apt_get="")
    assert calls[-1].endswith("ca-certificates git python3 python3-venv")


def test_the_plain_python_is_the_fallback(bare):
    code, _, calls = bare("tar", "gzip", "git", yum='[ "$3" != python3.11 ]')
    assert (code, calls[-1]) == (0, "yum install -y python3 python3-pip")


def test_a_failing_mirror_is_tried_three_times(bare):
    code, output, calls = bare(python3="", dnf="exit 1")
    assert (code, len(calls)) == (5, 3)
    assert "Installing tar gzip git failed" in output


@pytest.mark.parametrize(
    ("stand_ins", "reason"), [({}, "none of apt-get"), ({"id": "echo 1001", "dnf": ""}, "not root")]
)
def test_what_cannot_be_installed_is_named(bare, stand_ins, reason):
    code, output, _ = bare("tar", python3="", **stand_ins)
    assert code == 2
    assert "lacks gzip git" in output
    assert reason in output


def test_git_lfs_is_installed_when_checkout_will_need_it(bare):
    _, _, calls = bare("tar", "gzip", "git", python3="", dnf="", env={"NEEDS_LFS": "true"})
    assert calls == ["dnf install -y git-lfs"]


def test_a_container_job_gets_a_trusted_workspace_a_near_cache_and_a_deadline(bare, tmp_path):
    foreign = "/usr"
    if os.geteuid() == 0:
        (foreign := tmp_path / "workspace").mkdir()
        os.chown(foreign, 1001, 1001)
    env = {"HOME": tmp_path, "GITHUB_WORKSPACE": foreign, "GITHUB_ENV": tmp_path / "env"}
    env |= {"RUNNER_TEMP": "/temp", "JOB_CONTAINER": "abc", "JOB_TIMEOUT": "60"}
    started = int(time.time())

    assert bare("tar", "gzip", "git", "grep", "date", python3="", env=env)[0] == 0

    assert f"directory = {foreign}" in (tmp_path / ".gitconfig").read_text()
    exported = dict(line.split("=") for line in (tmp_path / "env").read_text().split())
    assert exported["TORCHSHIP_CACHE_DIR"] == "/temp/torchship-cache"
    assert exported["TORCHSHIP_THROWAWAY_CACHE"] == "true"
    assert started <= int(exported["TORCHSHIP_DEADLINE"]) - 54 * 60 <= time.time()


def test_a_workspace_of_ones_own_changes_no_setting(bare, tmp_path):
    env = {"HOME": tmp_path, "GITHUB_WORKSPACE": tmp_path, "GITHUB_ENV": tmp_path / "env"}
    assert bare("tar", "gzip", "git", python3="", env=env)[0] == 0
    assert not (tmp_path / ".gitconfig").exists() and not (tmp_path / "env").exists()


@pytest.mark.parametrize(("runner", "minutes"), [("github-hosted", 350), ("self-hosted", 590)])
def test_the_deadline_comes_before_githubs_own_limit(bare, tmp_path, runner, minutes):
    env = {"HOME": tmp_path, "GITHUB_ENV": tmp_path / "env", "RUNNER_ENVIRONMENT": runner}
    started = int(time.time())

    _, log, _ = bare("tar", "gzip", "git", "date", python3="", env={**env, "JOB_TIMEOUT": "600"})

    exported = dict(line.split("=") for line in (tmp_path / "env").read_text().split())
    assert started <= int(exported["TORCHSHIP_DEADLINE"]) - minutes * 60 <= time.time()
    assert ("counts as 360" in log) == (runner == "github-hosted")
