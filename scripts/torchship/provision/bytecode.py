"""Carries the bytecode of torch's first import into later environments and runners.

Compiling takes most of that import's time. Python checks each file against a hash of its source,
so one that does not fit is only compiled again.
"""

from __future__ import annotations

import os
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from torchship.core import cache, files, process
from torchship.core.errors import TorchshipError
from torchship.environment.prefix import Environment
from torchship.model.cell import Platform
from torchship.pytorch import installed

_PACK = Path(__file__).parent / "guest" / "pack_bytecode.py"


def _store(environment: Environment) -> Path | None:
    """The file for this torch and Python. conda's packages bring their bytecode with them."""
    if installed.is_from_conda(environment) or not (torch := installed.distribution(environment)):
        return None
    return cache.BYTECODE.folder() / f"{torch.stamp}-{environment.python_version.abi_tag}.zip"


def keep(environment: Environment, platform: Platform) -> None:
    """Store what the imports of a torch that torchship installed have compiled, if not done yet."""
    site = environment.site_packages
    if not (installed.recorded(environment) and (site / "torch/__pycache__").is_dir()):
        return
    if not (path := _store(environment)) or path.exists():
        return
    markers = platform.markers(environment.python_version)
    needed = environment.packages.needed_by([("torch", ())], markers)
    # torch imports NumPy wherever it finds it.
    packages, _ = environment.packages.split({*needed, "numpy"})
    tops = sorted({entry for each in packages for entry in each.entries()})
    with suppress(TorchshipError, OSError), files.replacing(path) as partial:
        packing: process.Argv = [environment.python, "-IS", _PACK, partial, site, *tops]
        process.capture(packing).check("Packing torch's bytecode")


def restore(environment: Environment) -> None:
    if not (path := _store(environment)):
        return
    site = environment.site_packages
    try:
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                target = os.path.normpath(f"{site}/{name}")
                folder = os.path.dirname(target)
                wanted = target.startswith(f"{site}{os.sep}") and target.endswith(".pyc")
                if wanted and os.path.isdir(os.path.dirname(folder)) and not os.path.exists(target):
                    _add(target, archive.read(name))
        os.utime(path)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError):
        path.unlink(missing_ok=True)
    except OSError:
        return


def _add(path: str, content: bytes) -> None:
    """Write the file whole or not at all, since a cut-off one would fail an import."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(f"{path}.partial", "wb") as file:
        file.write(content)
    os.rename(file.name, path)
