"""Finding and ending all that a program has started."""

from __future__ import annotations

import os
import secrets
import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import psutil

# Every program inherits it, so a daemon that has left its parent and its session is still found.
ANCESTRY_VARIABLE = "TORCHSHIP_STARTED_BY"
_THIS_RUN = secrets.token_hex(8)
_MOST_SWEEPS = 20
_NEW_PROCESS_GROUP = 0x200
running: set[ProcessTree] = set()

if sys.platform == "win32":
    from torchship.core import win32

    # It must start nothing before it is in its job.
    APART: dict[str, Any] = {"creationflags": _NEW_PROCESS_GROUP | win32.CREATE_SUSPENDED}

    class ProcessTree:
        """A program that was started with APART, and its descendants."""

        def __init__(self, pid: int) -> None:
            import psutil

            self._job = win32.JobObject(pid)
            psutil.Process(pid).resume()

        def holds(self, pid: int) -> bool:
            """Always false: the job ends its own, so none need be looked for."""
            return False

        def end(self, *, is_alive: bool) -> None:
            self._job.end()

        def close(self) -> None:
            self._job.close()

else:
    APART: dict[str, Any] = {"start_new_session": True}

    class ProcessTree:
        """A program that was started with APART, and its descendants."""

        def __init__(self, pid: int) -> None:
            self._pid = pid

        def holds(self, pid: int) -> bool:
            return os.getsid(pid) == self._pid

        def end(self, *, is_alive: bool) -> None:
            import psutil

            # Descendants that started a session of their own are outside the process group.
            with suppress(psutil.Error):
                for child in psutil.Process(self._pid).children(recursive=True) if is_alive else ():
                    with suppress(psutil.Error):
                        child.kill()
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._pid, signal.SIGKILL)

        def close(self) -> None:
            """Do nothing, since a session needs no handle."""


def ancestry() -> str:
    return f"{os.environ.get(ANCESTRY_VARIABLE, '')} {_THIS_RUN}".strip()


def mark_descendants() -> None:
    """Make `end_all` find what a native library starts too, such as a conda package's script."""
    os.putenv(ANCESTRY_VARIABLE, ancestry())


def _descendants() -> set[psutil.Process]:
    """The processes that this command started.

    Not simply all children: a shell makes the `tee` of `torchship > >(tee log)` one.
    """
    import psutil

    trees, found = running.copy(), set()
    # Outside Linux, a process shows the variables that it has now, and so this one has the mark.
    for each in (each for each in psutil.process_iter() if each.pid != os.getpid()):
        with suppress(psutil.Error, OSError):
            if each.status() != psutil.STATUS_ZOMBIE and (
                any(tree.holds(each.pid) for tree in trees)
                or _THIS_RUN in each.environ().get(ANCESTRY_VARIABLE, "")
            ):
                found |= {each, *each.children(recursive=True)}
    return found


def end_all() -> None:
    """End every program that this command started, and all that those started."""
    import psutil

    if sys.platform == "win32":
        for tree in running.copy():
            tree.end(is_alive=True)
    # One may start another while it is being ended.
    for _ in range(_MOST_SWEEPS):
        if not (found := _descendants()):
            return
        for each in found:
            with suppress(psutil.Error):
                each.kill()
