"""The only module that starts programs."""

from __future__ import annotations

import contextvars
import os
import secrets
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NoReturn

from torchship.core import interruption, report
from torchship.core.errors import BadInputError, DiskFullError, TorchshipError, UserCommandError

if TYPE_CHECKING:
    import psutil

Argv = Sequence[str | Path]

TAIL_LINES = 40
_LONGEST_LINE = 64 * 1024
_running: set[subprocess.Popen[bytes]] = set()
# Every program inherits it, so a daemon that has left its parent and its session is still found.
ANCESTRY_VARIABLE = "TORCHSHIP_STARTED_BY"
_THIS_RUN = secrets.token_hex(8)
_MOST_SWEEPS = 20


@dataclass(frozen=True)
class Finished:
    """`returncode` is 128 + N for a program ended by signal N, as in a shell."""

    returncode: int
    stdout: str = ""
    tail: tuple[str, ...] = ()
    timed_out: bool = False

    @property
    def ok(self) -> bool:
        return self.returncode == 0 and not self.timed_out

    def check(
        self, what: str, *, error: type[TorchshipError] = UserCommandError, fix: str = ""
    ) -> Finished:
        """Raise unless the program succeeded. `what` starts a sentence: 'The pre-script'."""
        if self.ok:
            return self
        if any("No space left on device" in line for line in self.tail):
            raise DiskFullError(f"{what} ran out of disk space.", details=self.tail)
        outcome = "timed out" if self.timed_out else f"failed with exit code {self.returncode}"
        raise error(f"{what} {outcome}.", details=self.tail, fix=fix)


def _end_tree(process: subprocess.Popen[bytes]) -> None:
    import psutil

    # Descendants that started a session of their own are outside the process group.
    if process.poll() is None:
        with suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
        process.kill()
    if hasattr(os, "killpg"):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def _ancestry() -> str:
    return f"{os.environ.get(ANCESTRY_VARIABLE, '')} {_THIS_RUN}".strip()


def mark_descendants() -> None:
    """Make `end_all` find what a native library starts too, such as a conda package's script."""
    os.putenv(ANCESTRY_VARIABLE, _ancestry())


def _descendants() -> set[psutil.Process]:
    """Not simply all children: a shell makes the `tee` of `torchship > >(tee log)` one."""
    import psutil

    sessions = {process.pid for process in _running.copy()}
    found = set()
    for each in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if each.status() != psutil.STATUS_ZOMBIE and (
                os.getsid(each.pid) in sessions
                or _THIS_RUN in each.environ().get(ANCESTRY_VARIABLE, "")
            ):
                found |= {each, *each.children(recursive=True)}
    return found


def end_all() -> None:
    """End every program that this command started, and all that those started."""
    import psutil

    # One may start another while it is being ended.
    for _ in range(_MOST_SWEEPS):
        if not (found := _descendants()):
            return
        for each in found:
            with suppress(psutil.Error):
                each.kill()


def _cannot_start(program: str | Path, error: OSError) -> BadInputError:
    return BadInputError(
        f"Cannot run {str(program)!r}: {error.strerror} ({error.filename or program}).",
        fix="Install it, or correct its name or PATH.",
    )


@contextmanager
def _started(
    argv: Argv, env: Mapping[str, str] | None, **arguments: Any
) -> Iterator[subprocess.Popen[bytes]]:
    interruption.check()
    try:
        process = subprocess.Popen(
            list(map(str, argv)),
            env={**(os.environ if env is None else env), ANCESTRY_VARIABLE: _ancestry()},
            stdout=subprocess.PIPE,
            start_new_session=True,
            **arguments,
        )
    except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
        raise _cannot_start(argv[0], error) from error
    _running.add(process)
    try:
        interruption.check()
        yield process
        # A program that was ended by an interruption has not failed.
        interruption.check()
    except BaseException:
        _end_tree(process)
        process.wait()
        raise
    finally:
        _running.discard(process)


def _exit_code(process: subprocess.Popen[bytes]) -> int:
    code = process.wait()
    return 128 - code if code < 0 else code


def run(
    argv: Argv,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    on_line: Callable[[str], None] = report.detail,
    end_children: bool = False,
) -> Finished:
    """Run a program, handing each line of its stdout and stderr to `on_line`.

    `env` is the whole environment. A timeout ends the program and its descendants;
    `end_children` also ends what it leaves running after a normal exit.
    """
    tail: deque[str] = deque(maxlen=TAIL_LINES)
    exited = threading.Event()
    idle = threading.Event()

    def read(pipe: IO[bytes]) -> None:
        with pipe:
            while raw := pipe.readline(_LONGEST_LINE):
                idle.clear()
                line = raw.decode(errors="replace").rstrip("\r\n")
                tail.append(report.plain(line))
                if not exited.is_set():
                    on_line(line)
                idle.set()

    timed_out = False
    with _started(
        argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT
    ) as process:
        context = contextvars.copy_context()
        reader = threading.Thread(target=context.run, args=(read, process.stdout), daemon=True)
        idle.set()
        reader.start()
        try:
            process.wait(timeout)
        except subprocess.TimeoutExpired:
            timed_out = True
        if timed_out or end_children:
            _end_tree(process)
        # A child left in the background keeps the pipe open, so its end may never come.
        for _ in range(30):
            reader.join(1)
            if not reader.is_alive() or idle.is_set():
                break
        reader.join(0.5)
        exited.set()
        return Finished(_exit_code(process), tail=tuple(tail), timed_out=timed_out)


def capture(
    argv: Argv,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    stdin: bytes = b"",
) -> Finished:
    """Run a program silently. `stdout` is all it printed there, `tail` the end of its stderr."""
    timed_out = False
    with _started(argv, cwd=cwd, env=env, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            stdout, stderr = process.communicate(stdin, timeout)
        except subprocess.TimeoutExpired as expired:
            timed_out = True
            _end_tree(process)
            stdout, stderr = expired.stdout or b"", expired.stderr or b""
            for pipe in filter(None, (process.stdout, process.stderr)):
                pipe.close()
        tail = report.plain(stderr.decode(errors="replace")).splitlines()[-TAIL_LINES:]
        text = stdout.decode(errors="surrogateescape")
        return Finished(_exit_code(process), text, tuple(tail), timed_out)


def launch(argv: Argv) -> None:
    """Run a program that puts itself in the background, and is to outlive even an interruption."""
    quiet = subprocess.DEVNULL
    words = list(map(str, argv))
    subprocess.run(
        words,
        cwd="/",
        env=os.environ,
        stdin=quiet,
        stdout=quiet,
        stderr=quiet,
        start_new_session=True,
    )


def replace(argv: Argv, env: Mapping[str, str]) -> NoReturn:
    """Become the given program, keeping the terminal and the exit code."""
    # Python ignores SIGPIPE, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvpe(str(argv[0]), list(map(str, argv)), env)
    except OSError as error:
        raise _cannot_start(argv[0], error) from error
