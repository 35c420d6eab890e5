"""Removes the folders that it is given, in a process of its own that nobody waits for."""

import os
import shutil
import stat
import subprocess
import sys
from contextlib import suppress
from typing import Any

IN_THE_BACKGROUND = "--now"


def force(remove: Any, path: str, _: object) -> None:
    """Try again with the file made writable.

    Windows keeps a read-only file, such as one of git's objects.
    """
    with suppress(OSError, TypeError):
        os.chmod(path, stat.S_IWRITE)
        remove(path)


if sys.argv[1:2] == [IN_THE_BACKGROUND]:
    for folder in sys.argv[2:]:
        shutil.rmtree(folder, onerror=force)
else:
    quiet = subprocess.DEVNULL
    again = [sys.executable, "-I", __file__, IN_THE_BACKGROUND, *sys.argv[1:]]
    subprocess.Popen(again, stdin=quiet, stdout=quiet, stderr=quiet)
