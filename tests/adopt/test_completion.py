"""Each script runs in its real shell. bash and zsh get real keys on a terminal."""

import os
import pty
import select
import shlex
import subprocess

import pytest

from support import DEV_DIR, ROOT, cli
from torchship.cli import registry


@pytest.fixture(scope="session")
def shells(tmp_path_factory):
    prefix = DEV_DIR / "shells"
    arguments = ["--prefix", prefix, "--compiler=none", "--python-version=3.11"]
    cli.run("setup-conda", *arguments, "--packages=zsh fish", cwd=tmp_path_factory.mktemp("shells"))
    return {"bash": "bash", "zsh": prefix / "bin/zsh", "fish": prefix / "bin/fish"}


@pytest.fixture
def variables(tmp_path, tmp_path_factory):
    """With a `torchship` on PATH that answers the shell, and otherwise notes its arguments."""
    program = tmp_path_factory.mktemp("bin") / "torchship"
    answer = f'[ -z "$_ARGCOMPLETE" ] || exec {shlex.join(cli.COMMAND)} "$@"'
    program.write_text(f'#!/bin/sh\n{answer}\necho "$@" >> typed\n')
    program.chmod(0o755)
    path = f"{program.parent}:{os.environ['PATH']}"
    return {"PATH": path, "HOME": str(tmp_path), "PYTHONPATH": str(ROOT / "scripts")}


COMPLETIONS = {
    "filter-ma": "filter-matrix",
    "wheels --torch-cha": "wheels --torch-channel",
    "wheels --torch-channel ni": "wheels --torch-channel nightly",
    "wheels --torch-channel=ni": "wheels --torch-channel nightly",
    "build-wheel --no-subm": "build-wheel --no-submodules",
    "filter-matrix --rules my-ru": "filter-matrix --rules my-rules.yml",
    "audit-wheel my-ru": "audit-wheel my-rules.yml",
    "completion z": "completion zsh",
    "filter-matrix --torch-cha": "filter-matrix --torch-cha",
}
COMPINIT = "autoload -U compinit; compinit -u -D"
START = [
    ("bash", ["--norc", "--noprofile", "-i"], "source ./_torchship"),
    ("zsh", ["-f", "-i"], f"{COMPINIT}; source ./_torchship"),
    ("zsh", ["-f", "-i"], f"fpath=($PWD $fpath); {COMPINIT}"),
]


def type_into(command, lines, folder, variables):
    """Send each line once the shell prompts for it."""
    ours, theirs = pty.openpty()
    variables = {**variables, "TERM": "xterm", "PS1": "ready> "}
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(
        ["setsid", "-cw", *command], cwd=folder, env=variables, **streams
    ) as shell:
        try:
            for line in (*lines, "exit"):
                shown = b""
                while b"ready> " not in shown:
                    assert select.select([ours], [], [], 120)[0], shown
                    shown += os.read(ours, 65536)
                os.write(ours, f"{line}\n".encode())
            shell.wait(120)
        finally:
            shell.kill()
            os.close(ours)
            os.close(theirs)


@pytest.mark.parametrize(("shell", "flags", "setup"), START, ids=["bash", "zsh", "zsh-fpath"])
def test_the_tab_key_completes(torchship, shells, variables, tmp_path, shell, flags, setup):
    (tmp_path / "_torchship").write_text(torchship("completion", shell).stdout)
    (tmp_path / "my-rules.yml").touch()
    lines = [setup, *(f"torchship {each}\t" for each in COMPLETIONS)]
    type_into([shells[shell], *flags], lines, tmp_path, variables)
    typed = (tmp_path / "typed").read_text().replace("=", " ").splitlines()
    assert [line.strip() for line in typed] == list(COMPLETIONS.values())


def test_fish_offers_commands_flags_choices_and_files(torchship, shells, variables, tmp_path):
    (tmp_path / "script").write_text(torchship("completion", "FISH").stdout)
    (tmp_path / "my-rules.yml").touch()

    def offered(line):
        command = [shells["fish"], "--no-config", "-c", 'source script; complete -C "$argv"', line]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert not done.stderr
        return [each.partition("\t")[0] for each in done.stdout.splitlines()]

    assert set(offered("torchship ")) == set(registry.commands())
    assert offered("torchship wheels --torch-cha") == ["--torch-channel"]
    assert set(offered("torchship wheels --torch-channel ")) == {"release", "test", "nightly"}
    assert offered("torchship filter-matrix --rules my-ru") == ["my-rules.yml"]
    assert offered("torchship filter-matrix --torch-cha") == []


def test_an_unknown_shell_is_refused(torchship):
    assert "bash, fish, zsh" in torchship("completion", "powershell", expect=2).stderr
