"""The seam between torchship and a system. Linux is the only one so far.

Each part is imported when it is asked for, so that a command pays for no other.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torchship.model.cell import Compiler, Platform
    from torchship.platforms.interfaces import BinaryFormat, Host, Toolchain


def host() -> Host:
    from torchship.platforms.linux import host

    return host


def toolchain(target: Platform, compiler: Compiler) -> Toolchain:
    from torchship.platforms.linux.toolchain import LinuxToolchain

    return LinuxToolchain(target, compiler)


def binary_format(target: Platform) -> BinaryFormat:
    """Chosen by a wheel's tag, never by the host. To ELF, another system's binaries are foreign."""
    from torchship.platforms.linux import binaries

    return binaries
