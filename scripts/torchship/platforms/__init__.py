"""The seam between torchship and a system.

Each part is imported when it is asked for, so that a command pays for no other.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    from torchship.model.cell import Compiler, Platform
    from torchship.platforms.interfaces import BinaryFormat, Host, Toolchain
    from torchship.wheelfile.contents import Binary


def host() -> Host:
    if sys.platform == "win32":
        from torchship.platforms.windows import host
    elif sys.platform == "darwin":
        from torchship.platforms.macos import host
    else:
        from torchship.platforms.linux import host

    return host


def toolchain(target: Platform, compiler: Compiler) -> Toolchain:
    """The toolchain for a target.

    Any host can ask which packages it needs. Only the target's own can `prepare` it.
    """
    if target.system == "windows":
        from torchship.platforms.windows.toolchain import VisualStudio

        return VisualStudio(target, compiler)
    if target.system == "macos":
        from torchship.platforms.macos.toolchain import Xcode

        return Xcode(target, compiler)
    from torchship.platforms.linux.toolchain import LinuxToolchain

    return LinuxToolchain(target, compiler)


def binary_format(target: Platform) -> BinaryFormat:
    """The format of a target's binaries.

    It is chosen by a wheel's tag, never by the host. Another system's binaries are foreign to it.
    """
    if target.system != "linux":
        from torchship.platforms import extras

        extras.provide(target.system)
    if target.system == "macos":
        from torchship.platforms.macos.binaries import MachO

        return MachO(target.architecture)
    if target.system == "windows":
        from torchship.platforms.windows.binaries import PortableExecutable

        return PortableExecutable()
    from torchship.platforms.linux import binaries

    return binaries


def redirect_needs(path: Path, binary: Binary, copies: Mapping[str, str]) -> None:
    """Have the binary at `path` need other files. Only Linux's wheels are merged, and need this."""
    from torchship.platforms.linux import repair

    repair.redirect_needs(path, binary, copies)
