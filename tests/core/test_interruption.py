"""One signal stops a command, whatever it is doing."""

import contextlib
import os
import pty
import signal
import subprocess
import sys
import threading
import time

import filelock
import psutil
import pytest

from support import ROOT, cli
from torchship.core import interruption

# The real entry point, around a command that does `work` on two threads as `wheels` does.
PROGRAM = """
import os, sys, time
from pathlib import Path
from torchship.cli import main
from torchship.core import files, http, interruption, process, report, threads, variables

def cell(_):
    try:
        with variables.secret_file("s3cr3t", ""):
            try:
                {work}
            finally:
                report.info("cleaning")
                Path("cleaned").touch()
    except Exception as error:
        report.error(f"The cell failed: {{error}}")

interruption.GRACE_SECONDS = {grace}
main._dispatch = lambda _: threads.each(cell, [1])
sys.exit(main.main())
"""
SLEEP = "process.run(['sh', '-c', 'echo $$ >>pids; touch ready; exec sleep 600']).check('It')"


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def start(tmp_path):
    started = []
    (tmp_path / "temp").mkdir()
    (tmp_path / "pids").touch()

    def run(work="", *, argv=(), grace=60, ignored=(), env=None, stderr=subprocess.PIPE):
        def signals():
            for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(each, signal.SIG_IGN if each in ignored else signal.SIG_DFL)

        argv = argv or [sys.executable, "-c", PROGRAM.format(work=work, grace=grace)]
        env = cli.environment({"TMPDIR": tmp_path / "temp", **(env or {})})
        started.append(
            subprocess.Popen(
                argv, cwd=tmp_path, env=env, stderr=stderr, text=True, preexec_fn=signals
            )
        )
        wait_for(lambda: (tmp_path / "ready").exists() or started[-1].poll() is not None)
        return started[-1]

    yield run
    for each in started:
        each.kill()
        each.wait()


@pytest.fixture
def stopped(tmp_path):
    def check(command, secrets=True):
        log = command.communicate(timeout=30)[1]
        assert command.returncode == interruption.EXIT_CODE, log
        if log is not None:
            assert log.endswith("error: Interrupted.\n")
            assert "failed" not in log.lower() and "Traceback" not in log
        assert not secrets or list((tmp_path / "temp").iterdir()) == []
        wait_for(lambda: all(map(is_gone, (tmp_path / "pids").read_text().split())))

    return check


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("thread", [0, -1])
def test_a_signal_on_any_thread_ends_the_program(start, stopped, tmp_path, number, thread):
    command = start(SLEEP)
    os.kill(psutil.Process(command.pid).threads()[thread].id, number)
    stopped(command)
    assert (tmp_path / "cleaned").exists()


def test_daemons_of_an_earlier_script_and_children_of_a_library_end_too(start, stopped):
    daemon = "process.run(['sh', '-c', 'setsid sleep 600 >/dev/null 2>&1 & echo $! >>pids'])"
    native = "os.system('sleep 600 >/dev/null 2>&1 & echo $! >>pids')"
    command = start(f"{daemon}; {native}; {SLEEP}")
    command.terminate()
    stopped(command)


def test_a_child_that_the_shell_left_to_it_stays(start, stopped, tmp_path):
    program = PROGRAM.format(work=SLEEP, grace=60)
    script = 'sleep 600 2>&- & echo $! >other; exec "$@"'
    command = start(argv=["sh", "-c", script, "sh", sys.executable, "-c", program])
    other = psutil.Process(int((tmp_path / "other").read_text()))
    command.terminate()
    stopped(command)
    assert not is_gone(other.pid)
    other.kill()


def test_a_wait_for_a_lock_ends(start, stopped, tmp_path):
    with filelock.FileLock(tmp_path / "lock"):
        wait = "files.locked_at(Path('lock'), '').__enter__()"
        command = start(f"Path('ready').touch(); {wait}")
        command.terminate()
        stopped(command)


@pytest.fixture
def stalling(serve, tmp_path):
    over = threading.Event()
    yield serve(lambda _: ((tmp_path / "ready").touch(), over.wait(60))).url
    over.set()


def test_a_stalled_download_holds_nothing_up(start, stopped, stalling):
    command = start(f"http.download({stalling!r}, Path('file'))", grace=0.2)
    command.terminate()
    stopped(command)


def test_a_solve_is_interrupted(start, stopped, stalling, tmp_path):
    env = {"TORCHSHIP_CONDA_MIRROR": stalling, "TORCHSHIP_CACHE_DIR": tmp_path / "cache"}
    command = start(argv=[*cli.COMMAND, "setup-conda", "--prefix=env"], env=env)
    command.terminate()
    stopped(command)


def test_the_launchers_set_up_is_interrupted(start, stopped, stalling, tmp_path):
    env = {"PIP_INDEX_URL": stalling, "TORCHSHIP_CACHE_DIR": tmp_path / "cache"}
    env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_FIND_LINKS": None, "PIP_EXTRA_INDEX_URL": None}
    command = start(argv=[ROOT / "scripts/run", "schema"], env=env)
    children = psutil.Process(command.pid).children(recursive=True)
    assert len(children) > 1
    (tmp_path / "pids").write_text(" ".join(str(each.pid) for each in children))
    command.terminate()
    stopped(command, secrets=False)


def test_a_closed_terminal_does_not_cut_the_clean_up_short(start, stopped, tmp_path):
    window, terminal = pty.openpty()
    command = start(SLEEP, stderr=terminal)
    os.close(terminal)
    os.close(window)
    command.send_signal(signal.SIGHUP)
    stopped(command)
    assert (tmp_path / "cleaned").exists()


def test_a_signal_that_was_ignored_stays_ignored(start, tmp_path):
    work = "process.run(['sh', '-c', 'touch ready; until [ -e go ]; do sleep 0.1; done'])"
    command = start(work, ignored=[signal.SIGHUP])
    command.send_signal(signal.SIGHUP)
    (tmp_path / "go").touch()
    assert "Interrupted" not in command.communicate(timeout=30)[1]
    assert command.returncode == 0
