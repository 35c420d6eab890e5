"""Linux as a `Host`."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from torchship.platforms.common.posix import activation_command as activation_command
from torchship.platforms.common.posix import activation_script as activation_script
from torchship.platforms.common.posix import after_hooks as after_hooks
from torchship.platforms.common.posix import after_script as after_script
from torchship.platforms.common.posix import link as link
from torchship.platforms.common.posix import link_program as link_program
from torchship.platforms.common.posix import program_folders as program_folders
from torchship.platforms.common.posix import programs as programs
from torchship.platforms.common.posix import python as python
from torchship.platforms.common.posix import remove_later as remove_later
from torchship.platforms.common.posix import script as script
from torchship.platforms.common.posix import shell as shell
from torchship.platforms.common.posix import site_packages as site_packages
from torchship.platforms.common.posix import write_activation as write_activation
from torchship.platforms.interfaces import DryLoader, LoadFault, Variables
from torchship.platforms.linux.loader import DRIVER
from torchship.platforms.linux.loader import every_system_has as every_system_has
from torchship.platforms.linux.loader import is_driver as is_driver
from torchship.platforms.linux.loader import launch_on as launch_on
from torchship.platforms.linux.loader import left_to_the_loader as left_to_the_loader
from torchship.platforms.linux.loader import library_folder as library_folder
from torchship.platforms.linux.loader import oldest_system as oldest_system
from torchship.platforms.linux.loader import without_search_paths as without_search_paths

_MISSING = re.compile(r"([^\s:]+): cannot open shared object file")
_RUNTIME_VERSION = re.compile(r"version [`']((?:GLIBCXX|CXXABI)_[\d.]+)' not found")


def forks() -> bool:
    return True


def release() -> str:
    """What decides whether a binary loads here."""
    return " ".join(platform.libc_ver())


def processor() -> str:
    """The instructions that a binary may use here."""
    with suppress(OSError), open("/proc/cpuinfo") as lines:
        return next((line for line in lines if line.startswith(("flags", "Features"))), "")
    return ""


def is_program(head: bytes) -> bool:
    return head.startswith((b"\x7fELF", b"#!"))


def is_library(name: str) -> bool:
    return bool(re.search(r"\.so(\.\d+)*$", name))


def load_fault(error: str, own: Sequence[Path] = ()) -> LoadFault:
    if driver := re.search(f"({DRIVER}): cannot open shared object file", error):
        return LoadFault(driver=driver[1], missing=driver[1])
    if missing := _MISSING.search(error):
        return LoadFault(missing=os.path.basename(missing[1]))
    user = re.search(r"not found \(required by (.*)\)", error)
    needed_by = os.path.normpath(user[1]) if user else ""
    if needed := _RUNTIME_VERSION.search(error):
        advice = f"It needs a libstdc++ with {needed[1]}. Build it with an older compiler."
        return LoadFault(needed_by=needed_by, advice=advice)
    if needed := re.search(r"version [`']GLIBC_([\d.]+)' not found", error):
        advice = f"It needs glibc {needed[1]}. Build it for an older sysroot."
        return LoadFault(needed_by=needed_by, advice=advice)
    torch = re.search(r"undefined symbol: (_Z\w*?(3c10|2at|5torch)|(aoti_)?torch_)", error)
    return LoadFault(needed_by=needed_by, torch_symbol=bool(torch))


def dry_loader(python: Path, variables: Variables) -> DryLoader:
    from torchship.platforms.linux.dry_loader import GlibcLoader

    return GlibcLoader(python, variables)


def lend_runtime(prefix: Path, errors: str, folder: Path) -> tuple[str, Variables]:
    """If the environment's libstdc++ cures these errors: a warning, and paths to put first."""
    runtime, needed = prefix / "lib" / "libstdc++.so.6", set(_RUNTIME_VERSION.findall(errors))
    content = runtime.read_bytes() if needed and runtime.is_file() else b""
    if not (cured := sorted(each for each in needed if f"{each}\0".encode() in content)):
        return "", {}
    # LD_PRELOAD splits at spaces. Such a path is found by name, in a folder that holds only it.
    (folder / runtime.name).symlink_to(runtime)
    preload = runtime.name if " " in str(runtime) else str(runtime)
    warning = (
        f"This needs {', '.join(cured)}, which the libstdc++ that the loader took does not "
        "have. The tests go on with the environment's, and users need one as new."
    )
    return warning, {"LD_PRELOAD": preload, "LD_LIBRARY_PATH": str(folder)}
