import hashlib
import sys

import psutil
import pytest

from support.servers import Reply
from torchship import platforms
from torchship.core import http, process, retry
from torchship.core.errors import BadInputError, DiskFullError, RemoteError

BODY = b"x" * 100_000
SHA256 = hashlib.sha256(BODY).hexdigest()


def test_a_timeout_ends_children_that_left_the_process_group():
    lines = []
    script = "sleep 600 & echo $!; setsid sleep 600 & echo $!; wait"
    finished = process.run(platforms.host().shell(script), timeout=3, on_line=lines.append)
    assert finished.timed_out
    # The shell may live long enough to report a death.
    first, second = map(int, lines[:2])
    children = [psutil.Process(pid) for pid in (first, second) if psutil.pid_exists(pid)]
    _, alive = psutil.wait_procs(children, timeout=3)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)


def test_a_child_left_in_the_background_does_not_hold_up_the_run():
    lines = []
    assert process.run(platforms.host().shell("sleep 600 & echo $!"), on_line=lines.append).ok
    child = psutil.Process(int(lines[0]))
    assert child.is_running()
    child.kill()


def test_a_shell_command_stops_at_its_first_failure():
    finished = process.run(platforms.host().shell("false | cat\necho reached"))
    assert (finished.returncode, finished.tail) == (1, ())


def test_a_signal_is_reported_as_a_shell_would():
    assert process.capture([sys.executable, "-c", "import os; os.abort()"]).returncode == 134


def test_a_full_disk_is_named():
    with pytest.raises(DiskFullError):
        process.run(platforms.host().shell("echo x > /dev/full")).check("Writing")


def test_a_missing_program_is_bad_input():
    with pytest.raises(BadInputError, match="no-such-program"):
        process.run(["no-such-program"])


def test_a_download_outlasts_throttling_a_cut_and_wrong_bytes(serve, tmp_path):
    replies = iter(
        [Reply(429), Reply(503), Reply(200, BODY, cut_after=9), Reply(200, b"y"), Reply(200, BODY)]
    )
    http.download(serve(lambda _: next(replies)).url, tmp_path / "file", sha256=SHA256)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [BODY]


def test_a_404_is_not_retried_and_names_the_address(serve, tmp_path):
    server = serve(lambda _: Reply(404))
    with pytest.raises(RemoteError, match=f"{server.url}/gone answered HTTP 404"):
        http.download(f"{server.url}/gone", tmp_path / "file")
    assert (len(server.requests), list(tmp_path.iterdir())) == (1, [])


def test_retry_after_is_honoured(serve, monkeypatch):
    waits = []
    monkeypatch.setattr(retry.time, "sleep", waits.append)
    replies = iter([Reply(429, headers={"Retry-After": 7}), Reply(200)])
    assert http.request("GET", serve(lambda _: next(replies)).url).ok
    assert waits == [7]


def test_offline_sends_nothing(serve, monkeypatch):
    monkeypatch.setenv("TORCHSHIP_OFFLINE", "1")
    server = serve(lambda _: Reply(200))
    with pytest.raises(RemoteError, match="--offline"):
        http.request("GET", server.url)
    assert server.requests == []


def test_no_thread_sees_pythons_build_variables_half_loaded():
    program = """
import sysconfig, time
from torchship.core import threads
load = sysconfig._init_posix
sysconfig._init_posix = lambda table: (time.sleep(0.1), load(table))
sysconfig._CONFIG_VARS, sysconfig._CONFIG_VARS_INITIALIZED = None, False
print(threads.each(sysconfig.get_config_var, ["EXE"] * 2))
"""
    assert process.capture([sys.executable, "-c", program]).stdout == "['', '']\n"
