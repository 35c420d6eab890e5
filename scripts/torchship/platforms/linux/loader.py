"""Where the dynamic loader finds libraries, and how to run a program on an older system.

Every command loads this module, so it imports the readers of binaries only when they are needed.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from torchship.core.errors import BadInputError
from torchship.model.cell import Platform
from torchship.platforms.interfaces import Launch, OldSystem, Variables
from torchship.platforms.linux import libraries

DRIVER = r"lib(?:cuda|nvidia-[\w-]+|nvcuvid|ze_loader)\.so[.\d]*"
_OLD_GLIBC = 28
_OLD_GCC = 8


def is_driver(name: str) -> bool:
    return bool(re.fullmatch(DRIVER, name))


def every_system_has(name: str, platform: Platform) -> bool:
    from torchship.platforms.linux import manylinux

    return manylinux.policies(platform.architecture)[-1].provides(name)


def library_folder(prefix: Path) -> Path:
    """The environment's libraries.

    conda's Python has an RPATH to it, which the libraries that it loads inherit.
    """
    return prefix / "lib"


def without_search_paths(
    variables: Variables, keep: Callable[[Path], bool]
) -> tuple[dict[str, str], list[Path]]:
    """The variables with no way to other libraries than those in the folders to `keep`."""
    left = {n: v for n, v in variables.items() if n not in ("LD_LIBRARY_PATH", "LD_PRELOAD")}
    entries = re.split("[:;]", variables.get("LD_LIBRARY_PATH", ""))
    if kept := [Path(each) for each in entries if each.startswith("/") and keep(Path(each))]:
        left["LD_LIBRARY_PATH"] = ":".join(map(str, kept))
    return left, kept


def left_to_the_loader(library: Path) -> list[str]:
    """The libraries that it needs, and that its own relative search path does not lead to.

    Those of NVIDIA's optional packages count too, since a user may lack the package.
    """
    from torchship.platforms.linux import cuda_libraries, elf
    from torchship.wheelfile.contents import CorruptBinaryError

    with suppress(OSError, CorruptBinaryError), library.open("rb") as file:
        linking = elf.linking(elf.ElfFile(file))
        own = filter(libraries.is_relocatable, linking.search_path)
        folders = [Path(libraries.expanded(entry, str(library.parent))) for entry in own]
        return [
            name
            for name in linking.needed
            if cuda_libraries.package_of(name) or not any((f / name).exists() for f in folders)
        ]
    return []


def oldest_system(tags: Sequence[str], platform: Platform) -> tuple[OldSystem | None, str]:
    """The old system to load a wheel with these platform tags on, and what that leaves open."""
    from torchship.wheelfile.options import Manylinux

    levels = []
    for tag in tags:
        with suppress(BadInputError):
            levels.append(Manylinux.parse(tag).glibc)
    if not levels:
        return None, f"the tag {'.'.join(tags)} names no oldest system"
    claim = f"the tag claims glibc 2.{min(levels)}"
    name = f"glibc 2.{_OLD_GLIBC} with libstdc++ {_OLD_GCC}"
    if min(levels) > _OLD_GLIBC:
        return None, f"{claim}, and the only old system at hand is {name}"
    packages = (
        f"sysroot_{platform.conda_subdir} 2.{_OLD_GLIBC}.*",
        f"libstdcxx-ng {_OLD_GCC}.*",
        f"libgcc-ng {_OLD_GCC}.*",
    )
    gap = f"{claim}, and the check goes back only to {name}" if min(levels) < _OLD_GLIBC else ""
    return OldSystem(name, packages), gap


def launch_on(root: Path) -> Launch | None:
    """The old system's own loader starts the program, which takes no container and no root."""
    loader = next(root.glob("*/sysroot/lib64/ld-2.*.so"), None)
    if loader is None:
        return None
    runtimes = [root / "lib" / name for name in ("libgcc_s.so.1", "libstdc++.so.6")]
    search_path = f"{loader.parent}:{root / 'lib'}"
    return Launch(
        argv=(str(loader), "--inhibit-cache", "--library-path", search_path),
        # Python's RPATH outranks the search path, but not a library that is already loaded.
        load_first=runtimes,
        proof=[each.resolve() for each in (loader.parent / "libc.so.6", *runtimes)],
    )
