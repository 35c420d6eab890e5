"""macOS as a `Host`."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from torchship.model.cell import Platform
from torchship.platforms import extras
from torchship.platforms.common import sniffing
from torchship.platforms.common.dry_loader import ByName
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
from torchship.platforms.interfaces import DryLoader, Launch, LoadFault, OldSystem, Variables

_OF_TORCH = r"[Ss]ymbol not found[^_]*_(_Z\w*?(3c10|2at|5torch)|(aoti_)?torch_)"
_SEARCHED = ("DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH")


def forks() -> bool:
    """No: Apple's frameworks, which torch loads, end a child that uses them."""
    return False


def release() -> str:
    return f"macOS {platform.mac_ver()[0]}"


def processor() -> str:
    return platform.machine()


def is_program(head: bytes) -> bool:
    return head.startswith((b"#!", *sniffing.MACH_O, *sniffing.FAT))


def is_library(name: str) -> bool:
    return name.endswith((".so", ".dylib"))


def load_fault(error: str, own: Sequence[Path] = ()) -> LoadFault:
    if missing := re.search(r"Library not loaded: '?([^'\n]+)", error):
        return LoadFault(missing=os.path.basename(missing[1].strip()))
    if needed := re.search(r"built for macOS ([\d.]+) which is newer", error):
        advice = f"It needs macOS {needed[1]}. Set MACOSX_DEPLOYMENT_TARGET to an older one."
        return LoadFault(advice=advice)
    return LoadFault(torch_symbol=bool(re.search(_OF_TORCH, error)))


def lend_runtime(prefix: Path, errors: str, folder: Path) -> tuple[str, Variables]:
    """Nothing, since a process has room for one libc++, the system's."""
    return "", {}


def is_driver(name: str) -> bool:
    return False


def every_system_has(name: str, platform: Platform) -> bool:
    """Whether dyld finds it in /usr/lib.

    Apple's libraries are in dyld's cache, and not on the disk.
    """
    from ctypes.macholib.dyld import dyld_find

    with suppress(ValueError):
        return bool(dyld_find(f"/usr/lib/{name}", env={"DYLD_FALLBACK_LIBRARY_PATH": "/usr/lib"}))
    return False


def library_folder(prefix: Path) -> Path:
    """The environment's libraries.

    conda's Python has an RPATH to it, which the libraries that it loads inherit.
    """
    return prefix / "lib"


def _unreached(library: Path, counts: Callable[[str], bool]) -> list[str]:
    """The libraries that it needs, and that it finds by none of its paths that `counts`."""
    extras.provide("macos")
    from torchship.platforms.macos import libraries, macho
    from torchship.wheelfile.contents import CorruptBinaryError

    with suppress(OSError, CorruptBinaryError), library.open("rb") as file:
        if linking := macho.linking(file, ("arm64",)):
            home = str(library.parent)
            search = [libraries.expanded(e, home) for e in linking.search_path if counts(e)]
            return [
                name
                for path in linking.install_names
                if not libraries.is_of_the_system(path)
                and (name := os.path.basename(path)) not in linking.optional
                and not (
                    counts(path) and any(map(os.path.exists, libraries.places(path, home, search)))
                )
            ]
    return []


def left_to_the_loader(library: Path) -> list[str]:
    return _unreached(library, lambda path: path.startswith("@"))


def without_search_paths(
    variables: Variables, keep: Callable[[Path], bool]
) -> tuple[dict[str, str], list[Path]]:
    left = {name: value for name, value in variables.items() if not name.startswith("DYLD_")}
    folders = []
    for name in _SEARCHED:
        entries = variables.get(name, "").split(":")
        if kept := [Path(each) for each in entries if each.startswith("/") and keep(Path(each))]:
            left[name] = ":".join(map(str, kept))
            folders += kept
    return left, folders


def oldest_system(tags: Sequence[str], platform: Platform) -> tuple[OldSystem | None, str]:
    return None, f"a Mac runs only its own system, whatever the tag {'.'.join(tags)} claims"


def launch_on(root: Path) -> Launch | None:
    return None


def dry_loader(python: Path, variables: Variables) -> DryLoader:
    folders = [library_folder(python.resolve().parents[1])]
    folders += without_search_paths(variables, lambda _: True)[1]

    def lacking(library: Path) -> list[str]:
        names = _unreached(library, lambda _: True)
        return [name for name in names if not any((each / name).exists() for each in folders)]

    return ByName(lacking)
