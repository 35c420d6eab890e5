"""The only module that starts programs."""

from __future__ import annotations

import contextvars
import os
import re
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NoReturn

from torchship.core import interruption, likely_secrets, process_tree, report
from torchship.core.errors import BadInputError, DiskFullError, TorchshipError, UserCommandError
from torchship.core.process_tree import ANCESTRY_VARIABLE as ANCESTRY_VARIABLE
from torchship.core.process_tree import ProcessTree
from torchship.core.process_tree import end_all as end_all
from torchship.core.process_tree import mark_descendants as mark_descendants

Argv = Sequence[str | Path]

TAIL_LINES = 40
_LONGEST_LINE = 64 * 1024
_CMD_READS = r'["%&<>^|\r\n]'
# The exit codes with which Windows ends a program that has crashed.
_FAULTS = {
    0xC0000005: "an access violation",
    0xC000001D: "an illegal instruction",
    0xC00000FD: "a stack overflow",
    0xC0000135: "a missing DLL",
    0xC0000139: "a function that a DLL lacks",
    0xC0000374: "a corrupt heap",
    0xC0000409: "an abort",
}


@dataclass(frozen=True)
class Finished:
    """A program that has ended.

    `returncode` is 128 + N for a program ended by signal N, as in a shell.
    """

    returncode: int
    stdout: str = ""
    tail: tuple[str, ...] = ()
    timed_out: bool = False

    @property
    def ok(self) -> bool:
        return self.returncode == 0 and not self.timed_out

    @property
    def crash(self) -> str:
        """What ended a program that did not end itself, such as 'SIGSEGV'."""
        with suppress(ValueError):
            return _FAULTS.get(self.returncode) or signal.Signals(self.returncode - 128).name
        return ""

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


def _end_tree(process: subprocess.Popen[bytes], tree: ProcessTree) -> None:
    tree.end(is_alive=process.poll() is None)
    process.kill()


def windows_program(name: str, folders: Iterable[str]) -> str | None:
    """The file that Windows runs for this name. Before Python 3.12, `shutil.which` misses it."""
    endings = os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";")
    endings = [""] if name.lower().endswith(tuple(filter(None, endings))) else endings
    paths = (os.path.join(folder, name + ending) for folder in folders for ending in endings)
    return next(filter(os.path.isfile, paths), None)


def _words(argv: Argv, env: Mapping[str, str], cwd: Path | None = None) -> list[str]:
    """`argv` as text, on Windows with the program's whole path.

    Windows would look for the program beside torchship's Python, and on torchship's PATH.
    """
    program, *arguments = map(str, argv)
    if sys.platform == "win32":
        folders = [""] if os.path.dirname(program) else env.get("PATH", "").split(os.pathsep)
        places = (os.path.join(cwd or os.curdir, each) for each in folders)
        program = windows_program(program, places) or program
        if program.lower().endswith((".bat", ".cmd")) and re.search(_CMD_READS, "".join(arguments)):
            raise BadInputError(
                f"cmd.exe would take a part of the arguments of {program} for its own commands.",
                fix='Leave " % & < > ^ | and line ends out of them, or pass them in variables.',
            )
    return [program, *arguments]


def _variables(env: Mapping[str, str]) -> Mapping[str, str]:
    """`env` for a child. Windows has one variable for all cases of a name. The last one counts."""
    return {name.upper(): value for name, value in env.items()} if sys.platform == "win32" else env


def _cannot_start(program: str | Path, error: OSError) -> BadInputError:
    return BadInputError(
        f"Cannot run {str(program)!r}: {error.strerror} ({error.filename or program}).",
        fix="Install it, or correct its name or PATH.",
    )


@contextmanager
def _started(
    argv: Argv, env: Mapping[str, str] | None, cwd: Path | None, **arguments: Any
) -> Iterator[tuple[subprocess.Popen[bytes], ProcessTree]]:
    interruption.check()
    ours = {ANCESTRY_VARIABLE: process_tree.ancestry()}
    env = _variables({**(os.environ if env is None else env), **ours})
    # A setting or a script may have added some, and the program may print them.
    likely_secrets.mask_in_variables(env)
    try:
        process = subprocess.Popen(
            _words(argv, env, cwd),
            cwd=cwd,
            env=env,
            stdout=subprocess.PIPE,
            **process_tree.APART,
            **arguments,
        )
    except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
        raise _cannot_start(argv[0], error) from error
    try:
        tree = ProcessTree(process.pid)
    except BaseException:
        process.kill()
        raise
    process_tree.running.add(tree)
    try:
        interruption.check()
        yield process, tree
        # A program that was ended by an interruption has not failed.
        interruption.check()
    except BaseException:
        _end_tree(process, tree)
        process.wait()
        raise
    finally:
        process_tree.running.discard(tree)
        tree.close()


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
    started = _started(argv, env, cwd, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT)
    with started as (process, tree):
        context = contextvars.copy_context()
        reader = threading.Thread(target=context.run, args=(read, process.stdout), daemon=True)
        idle.set()
        reader.start()
        try:
            process.wait(timeout)
        except subprocess.TimeoutExpired:
            timed_out = True
        if timed_out or end_children:
            _end_tree(process, tree)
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
    started = _started(argv, env, cwd, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    with started as (process, tree):
        try:
            stdout, stderr = process.communicate(stdin, timeout)
        except subprocess.TimeoutExpired as expired:
            timed_out = True
            _end_tree(process, tree)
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
    apart: dict[str, Any] = {"start_new_session": True}
    if sys.platform == "win32":
        apart = {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
    subprocess.run(words, cwd="/", env=os.environ, stdin=quiet, stdout=quiet, stderr=quiet, **apart)


def replace(argv: Argv, env: Mapping[str, str]) -> NoReturn:
    """Become the given program, keeping the terminal and the exit code."""
    try:
        if sys.platform == "win32":
            # Its exec would return to the shell at once. Ctrl-C reaches the program by itself.
            for each in (signal.SIGINT, signal.SIGBREAK):
                signal.signal(each, lambda *_: None)
            signal.set_wakeup_fd(-1)
            code = subprocess.call(_words(argv, env), env=_variables(env))
            os._exit(code - 2**32 if code >= 2**31 else code)
        # Python ignores SIGPIPE, and the program would inherit that.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execvpe(str(argv[0]), list(map(str, argv)), env)
    except OSError as error:
        raise _cannot_start(argv[0], error) from error
