"""The calls of Windows that the standard library lacks. Nothing imports this on another system."""

from __future__ import annotations

import ctypes
import sys
from ctypes import wintypes

assert sys.platform == "win32"

import msvcrt  # noqa: E402

CREATE_SUSPENDED = 0x4
_TO_JOIN_A_JOB = 0x0100 | 0x0001
_FAIL_AT_ONCE, _EXCLUSIVE = 0x1, 0x2
_LOCK_VIOLATION = 33

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


class JobObject:
    """A process and all that it starts from now on, whether their parents still live or not."""

    def __init__(self, pid: int) -> None:
        self._handle = wintypes.HANDLE(_checked(_kernel.CreateJobObjectW(None, None)))
        process = wintypes.HANDLE(_checked(_kernel.OpenProcess(_TO_JOIN_A_JOB, False, pid)))
        try:
            _checked(_kernel.AssignProcessToJobObject(self._handle, process))
        finally:
            _kernel.CloseHandle(process)

    def end(self) -> None:
        _kernel.TerminateJobObject(self._handle, 1)

    def close(self) -> None:
        """Let go of the job. Its processes go on."""
        _kernel.CloseHandle(self._handle)


def lock(descriptor: int, *, exclusive: bool, wait: bool) -> bool:
    """Lock a file until it is closed. False if another has it, and this is not to wait."""
    handle = wintypes.HANDLE(msvcrt.get_osfhandle(descriptor))
    flags = (_EXCLUSIVE if exclusive else 0) | (0 if wait else _FAIL_AT_ONCE)
    # An OVERLAPPED of zeros starts the range at the file's first byte.
    result = _kernel.LockFileEx(handle, flags, 0, 1, 0, ctypes.create_string_buffer(32))
    if not result and ctypes.get_last_error() == _LOCK_VIOLATION:
        return False
    return bool(_checked(result))
