"""The libraries that only one system's wheels need. They are installed when first wanted."""

from __future__ import annotations

import functools
import importlib.util
import sys
import sysconfig
from pathlib import Path

from torchship import platforms
from torchship.core import cache, files, process, report, settings
from torchship.core.errors import RemoteError

# By extra of the package, which is also the name of its lock.
MODULES = {
    "macos": ("delocate", "macholib"),
    "windows": ("delvewheel", "pefile", "pycxxfilt"),
}
_TITLES = {"macos": "macOS", "windows": "Windows"}


def _launcher() -> Path:
    """The launcher's folder.

    An installed package holds its own copy of the set-up; a checkout has it in `scripts`.
    """
    package = Path(__file__).resolve().parents[1]
    return package / "launcher" if (package / "launcher").is_dir() else package.parent


def _install(system: str, lock: Path, environment: Path) -> None:
    what = f"the libraries that read wheels for {_TITLES[system]}"
    by_hand = f"install `torchship[{system}]`"
    if settings.offline():
        raise RemoteError(
            f"The cache does not hold {what} yet, and --offline is set.",
            fix=f"Run this command once with a network, or {by_hand}.",
        )
    # A virtual environment may have no pip, where the Python that made it has.
    python = getattr(sys, "_base_executable", sys.executable)
    with report.stage(f"Installing {what}"):
        done = process.run([python, "-I", _launcher() / "bootstrap.py", lock, environment, ""])
        done.check(f"Installing {what}", error=RemoteError, fix=f"Mend that, or {by_hand}.")


@functools.cache
def provide(system: str) -> tuple[str, ...]:
    """Make them importable here, and return the command of a Python that has them."""
    if all(map(importlib.util.find_spec, MODULES[system])):
        return (sys.executable, "-P")
    lock = _launcher() / "locks" / f"{system}.txt"
    environment = cache.LAUNCHER.folder() / f"{system}-{files.sha256(lock)[:12]}"
    python = platforms.host().programs(environment) / f"python{sysconfig.get_config_var('EXE')}"
    if not ((environment / "ready").exists() and python.exists()):
        _install(system, lock, environment)
    # Only pure Python is imported from there, so it does not matter which Python made it.
    sys.path += map(str, platforms.host().site_packages(environment))
    return (str(python), "-I")
