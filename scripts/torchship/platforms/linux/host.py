"""Linux as a `Host`."""

from __future__ import annotations

import platform
import re
from pathlib import Path

from torchship.platforms.interfaces import LoadFault, Variables
from torchship.platforms.linux.shell import activation_script as activation_script
from torchship.platforms.linux.shell import after_hooks as after_hooks
from torchship.platforms.linux.shell import after_script as after_script
from torchship.platforms.linux.shell import remove_later as remove_later
from torchship.platforms.linux.shell import script as script
from torchship.platforms.linux.shell import shell as shell
from torchship.platforms.linux.shell import write_activation as write_activation

_DRIVER = re.compile(
    r"(lib(?:cuda|nvidia-[\w-]+|nvcuvid|ze_loader)\.so[.\d]*): cannot open shared object file"
)
_RUNTIME_VERSION = re.compile(r"version [`']((?:GLIBCXX|CXXABI)_[\d.]+)' not found")


def release() -> str:
    """What decides whether a binary loads here."""
    return " ".join(platform.libc_ver())


def programs(prefix: Path) -> Path:
    return prefix / "bin"


def python(prefix: Path) -> Path:
    return prefix / "bin" / "python"


def site_packages(prefix: Path) -> list[Path]:
    return [p for p in prefix.glob("lib/python3.*/site-packages") if not p.parent.is_symlink()]


def is_program(head: bytes) -> bool:
    return head.startswith((b"\x7fELF", b"#!"))


def is_library(name: str) -> bool:
    return bool(re.search(r"\.so(\.\d+)*$", name))


def load_fault(error: str) -> LoadFault:
    if driver := _DRIVER.search(error):
        return LoadFault(driver=driver[1])
    if needed := _RUNTIME_VERSION.search(error):
        return LoadFault(
            advice=f"It needs a libstdc++ with {needed[1]}. Build it with an older compiler."
        )
    if needed := re.search(r"version [`']GLIBC_([\d.]+)' not found", error):
        return LoadFault(advice=f"It needs glibc {needed[1]}. Build it for an older sysroot.")
    torch = re.search(r"undefined symbol: (_Z\w*?(3c10|2at|5torch)|(aoti_)?torch_)", error)
    return LoadFault(torch_symbol=bool(torch))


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
