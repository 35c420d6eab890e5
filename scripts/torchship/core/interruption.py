"""Stopping on SIGINT, SIGTERM or SIGHUP, whichever thread the system hands the signal to.

The main thread gets KeyboardInterrupt and unwinds. A thread in a download or in native code cannot
be made to, so after GRACE_SECONDS a watcher does what must be done and ends the process.
"""

from __future__ import annotations

import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NoReturn

EXIT_CODE = 130
# GitHub's runner waits 7.5 s before its next signal, and Docker 10 s before it kills.
GRACE_SECONDS = 3.0
if sys.platform == "win32":
    _SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
else:
    _SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass
class _State:
    """Plain flags, since a signal handler must take no lock."""

    requested: bool = False
    may_raise: bool = True


_state = _State()
_clean_ups: dict[object, Callable[[], object]] = {}
_leaving = threading.Lock()


def check() -> None:
    """Raise KeyboardInterrupt, on any thread, if the command has been told to stop."""
    if _state.requested:
        raise KeyboardInterrupt


@contextmanager
def always(clean_up: Callable[[], object]) -> Iterator[None]:
    """Run `clean_up` like `finally`, but also when the block's thread never unwinds.

    It may run twice.
    """
    key = object()
    _clean_ups[key] = clean_up
    try:
        yield
    finally:
        clean_up()
        del _clean_ups[key]


def _on_signal(*_: object) -> None:
    _state.requested = True
    # A second signal must not break the clean-up after the first.
    if _state.may_raise:
        _state.may_raise = False
        raise KeyboardInterrupt


def _discard_closed_output() -> None:
    """Send closed output to the null device.

    Writing to a closed terminal or pipe fails, and would cut a clean-up short.
    """
    poll = select.poll()
    for descriptor in (1, 2):
        poll.register(descriptor, select.POLLHUP | select.POLLERR)
    for descriptor, events in poll.poll(0):
        if events & (select.POLLHUP | select.POLLERR):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def _leave(end_programs: Callable[[], None], announce: Callable[[], None]) -> NoReturn:
    def last_words() -> None:
        with suppress(OSError, ValueError):
            announce()
            sys.stdout.flush()

    with _leaving:
        try:
            for step in (end_programs, *reversed(_clean_ups.copy().values())):
                with suppress(Exception):
                    step()
            # A pipe that nobody reads would hold a write up for ever.
            writer = threading.Thread(target=last_words, daemon=True)
            writer.start()
            writer.join(1)
        finally:
            os._exit(EXIT_CODE)


def guard(
    work: Callable[[], int], *, end_programs: Callable[[], None], announce: Callable[[], None]
) -> int:
    """Run `work` on the main thread. After a signal, this ends the process and does not return."""
    # What the caller ignores, as nohup does, stays ignored.
    heard = [each for each in _SIGNALS if signal.getsignal(each) != signal.SIG_IGN]
    reader, writer = os.pipe()
    if sys.platform != "win32":
        os.set_blocking(writer, False)

    def watch() -> None:
        while (number := os.read(reader, 1)[0]) not in heard:
            pass
        _state.requested = True
        try:
            if sys.platform != "win32":
                _discard_closed_output()
                # Only a signal of its own takes the main thread out of a wait.
                signal.pthread_kill(main_thread, number)
            end_programs()
            time.sleep(GRACE_SECONDS)
        finally:
            _leave(end_programs, announce)

    main_thread = threading.get_ident()
    try:
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        threading.Thread(target=watch, daemon=True).start()
        for each in heard:
            signal.signal(each, _on_signal)
        code = work()
        _state.may_raise = False
        if not _state.requested:
            return code
    except BaseException:
        _state.may_raise = False
        # Whatever went wrong after the signal is its consequence.
        if not _state.requested:
            raise
    for thread in threading.enumerate():
        if not thread.daemon and thread.is_alive() and thread.ident != main_thread:
            thread.join()
    _leave(end_programs, announce)
