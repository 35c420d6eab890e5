"""Limits how many files compile at once. Builds that run together share one folder of locks."""

from __future__ import annotations

import fcntl
import hashlib
import os
import time
import zlib
from contextlib import suppress

SLOTS_VARIABLE = "TORCHSHIP_COMPILE_SLOTS"
_RUNNING = "running"


def _opened(folder: str, name: str) -> int:
    return os.open(os.path.join(folder, name), os.O_CREAT | os.O_RDWR)


def _try(folder: str, name: str) -> int | None:
    descriptor = _opened(folder, name)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def _wait(folder: str, name: str) -> int:
    descriptor = _opened(folder, name)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    return descriptor


def _free_slot(folder: str) -> int | None:
    count = int(os.environ.get(SLOTS_VARIABLE) or os.cpu_count() or 1)
    tries = (_try(folder, f"slot{number}") for number in range(max(count, 1)))
    return next((slot for slot in tries if slot is not None), None)


def take_slot(folder: str) -> None:
    """Wait for one of the build's `jobs`. It is held until this process ends."""
    queue = _wait(folder, "queue")
    while (slot := _free_slot(folder)) is None:
        time.sleep(0.02)
    os.set_inheritable(slot, True)
    os.close(queue)


def spare_slot(folder: str) -> int | None:
    """One more slot, if no other file waits for it. Closing it gives it back."""
    if (queue := _try(folder, "queue")) is None:
        return None
    try:
        return _free_slot(folder)
    finally:
        os.close(queue)


def claim_object(folder: str, name: str) -> int:
    """Wait while another Python's build makes this object, so as to find it in the cache."""
    claim = _wait(folder, hashlib.sha256(os.fsencode(name)).hexdigest())
    os.set_inheritable(claim, True)
    return claim


def mark_running(call_folder: str) -> int:
    """The lock for which others wait in `wait_for_the_same`. Closing it lets them go on."""
    return _wait(call_folder, _RUNNING)


def wait_for_the_same(folder: str, text: bytes, call_folder: str) -> None:
    """Wait while a build for another torch or variant compiles this very text."""
    link, own = f"{folder}/text-{len(text)}-{zlib.crc32(text)}", f"{call_folder}/{_RUNNING}"
    try:
        os.symlink(own, link)
    except FileExistsError:
        if os.readlink(link) != own:
            with suppress(FileNotFoundError), open(link) as running:
                fcntl.flock(running, fcntl.LOCK_SH)


def give_up(claim: int) -> None:
    fcntl.flock(claim, fcntl.LOCK_UN)
