"""Windows as a `Host`."""

from __future__ import annotations

import os
import platform
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from torchship.core import process
from torchship.model.cell import Platform
from torchship.platforms import extras
from torchship.platforms.common.dry_loader import ByName
from torchship.platforms.common.posix import activation_script as activation_script
from torchship.platforms.interfaces import DryLoader, Launch, LoadFault, OldSystem, Variables
from torchship.platforms.windows.shell import activation_command as activation_command
from torchship.platforms.windows.shell import after_hooks as after_hooks
from torchship.platforms.windows.shell import after_script as after_script
from torchship.platforms.windows.shell import link_program as link_program
from torchship.platforms.windows.shell import script as script
from torchship.platforms.windows.shell import shell as shell
from torchship.platforms.windows.shell import write_activation as write_activation

# In the order that conda gives them.
_CONDA_FOLDERS = ("", "Library/mingw-w64/bin", "Library/usr/bin", "Library/bin", "Scripts", "bin")
_DRIVER = re.compile(r"(nvcuda|nvml|nvcuvid|nvencodeapi64|ze_loader)\.dll", re.IGNORECASE)
_REMOVER = Path(__file__).parent / "guest" / "remove.py"


def forks() -> bool:
    return False


def release() -> str:
    return f"Windows {platform.version()}"


def processor() -> str:
    return os.environ.get("PROCESSOR_IDENTIFIER", "")


def _is_virtual(prefix: Path) -> bool:
    return (prefix / "pyvenv.cfg").is_file()


def programs(prefix: Path) -> Path:
    return prefix / "Scripts"


def program_folders(prefix: Path) -> list[Path]:
    return [programs(prefix)] if _is_virtual(prefix) else [prefix / n for n in _CONDA_FOLDERS]


def python(prefix: Path) -> Path:
    return (programs(prefix) if _is_virtual(prefix) else prefix) / "python.exe"


def site_packages(prefix: Path) -> list[Path]:
    return [site for site in [prefix / "Lib" / "site-packages"] if site.is_dir()]


def link(path: Path, target: Path) -> None:
    """Make a junction, or else a copy.

    A symlink takes a privilege. A junction does not, but only some disks have those.
    """
    if not target.is_dir():
        shutil.copy2(target, path)
        return
    if sys.platform == "win32":
        import _winapi

        with suppress(OSError):
            return _winapi.CreateJunction(str(target), str(path))
    shutil.copytree(target, path, dirs_exist_ok=True)


def remove_later(paths: Sequence[Path]) -> None:
    process.launch([sys.executable, "-I", _REMOVER, *paths])


def is_program(head: bytes) -> bool:
    return head.startswith(b"MZ")


def is_library(name: str) -> bool:
    return name.lower().endswith((".dll", ".pyd"))


def is_driver(name: str) -> bool:
    return bool(_DRIVER.fullmatch(name))


def every_system_has(name: str, platform: Platform) -> bool:
    extras.provide("windows")
    from torchship.platforms.windows import libraries

    return libraries.every_user_has(name.lower(), platform.architecture)


def library_folder(prefix: Path) -> Path:
    """The environment's DLLs. torch has the loader look there, and so does conda's Python."""
    return prefix / "Library" / "bin"


def left_to_the_loader(library: Path) -> list[str]:
    """The DLLs that it needs at once, and that are neither beside it nor on every machine."""
    extras.provide("windows")
    from torchship.platforms.windows import libraries, pe
    from torchship.wheelfile.contents import CorruptBinaryError

    with suppress(OSError, CorruptBinaryError), library.open("rb") as file:
        beside = {name.lower() for name in os.listdir(library.parent)}
        parsed = pe.PeFile(file)
        names = dict.fromkeys(each.library for each in parsed.needs() if not each.delayed)
        return [
            name
            for name in names
            if name not in beside and not libraries.every_user_has(name, parsed.architecture)
        ]
    return []


def _is_in(name: str, *folders: Path) -> bool:
    system = Path(os.environ.get("SYSTEMROOT", ""), "System32")
    return any((folder / name).exists() for folder in (system, *folders))


def load_fault(error: str, own: Sequence[Path] = ()) -> LoadFault:
    """What the loader's message means.

    The loader does not say which DLL it missed, so the wheel's `own` binaries are asked.
    """
    if re.search(r"procedure could not be found|[Pp]rocedure not found|WinError 127", error):
        return LoadFault(torch_symbol=True)
    if re.search(r"WinError 1114|initialization routine failed", error):
        return LoadFault(advice="Install the newest Microsoft Visual C++ Redistributable.")
    if not re.search(r"Could not find module|DLL load failed|WinError 126", error):
        return LoadFault()
    held = {each.name.lower() for each in own}
    named = [p for p in own if re.search(rf"\b{re.escape(p.name.partition('.')[0])}\b", error)]
    needed = (name for each in named for name in left_to_the_loader(each))
    lacking = [name for name in needed if name not in held and not _is_in(name)]
    if driver := next(filter(is_driver, lacking), ""):
        return LoadFault(driver=driver, missing=driver)
    extras.provide("windows")
    from torchship.platforms.windows import libraries

    # Another DLL is the likelier cause, as torch's are there once it is imported.
    lacking.sort(key=lambda name: libraries.comes_with_torch(name, None))
    return LoadFault(missing=lacking[0] if lacking else "a DLL")


def lend_runtime(prefix: Path, errors: str, folder: Path) -> tuple[str, Variables]:
    """Nothing, since conda's Python has its own C++ runtime beside it already."""
    return "", {}


def without_search_paths(
    variables: Variables, keep: Callable[[Path], bool]
) -> tuple[dict[str, str], list[Path]]:
    """The same variables, since Python does not look for an extension's DLLs on PATH."""
    return dict(variables), []


def oldest_system(tags: Sequence[str], platform: Platform) -> tuple[OldSystem | None, str]:
    """The tag claims none."""
    return None, ""


def launch_on(root: Path) -> Launch | None:
    return None


def dry_loader(python: Path, variables: Variables) -> DryLoader:
    folders = (python.parent, library_folder(python.parent))
    return ByName(lambda path: [n for n in left_to_the_loader(path) if not _is_in(n, *folders)])
