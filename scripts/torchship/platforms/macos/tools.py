"""delocate, and the programs of Apple's that it runs. conda-forge builds those for Linux too."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from torchship.core import process
from torchship.core.errors import BadInputError, RefusedError
from torchship.platforms import extras

# With the names that conda-forge gives each.
_PROGRAMS = {
    "otool": "*-apple-darwin*-otool",
    "install_name_tool": "*-apple-darwin*-install_name_tool",
    "codesign": "sigtool-codesign",
}


def _find(name: str) -> Path | None:
    if plain := shutil.which(name):
        return Path(plain).absolute()
    found = (path for each in os.get_exec_path() for path in Path(each).glob(_PROGRAMS[name]))
    return next((path.absolute() for path in found), None)


def _linked_into(folder: Path) -> Path:
    """A folder in which each program has the name that delocate calls it by."""
    found = {name: _find(name) for name in _PROGRAMS}
    if absent := [name for name, path in found.items() if not path]:
        raise BadInputError(
            f"This wheel needs changes that delocate cannot make here: {', '.join(absent)} "
            "must be on PATH.",
            fix="On macOS, run `xcode-select --install`. On Linux, install conda-forge's "
            "cctools_impl_osx-arm64 and sigtool-codesign.",
        )
    folder.mkdir()
    for name, path in found.items():
        (folder / name).symlink_to(str(path))
    return folder


def delocate(order: Mapping[str, object], work: Path) -> None:
    """Have delocate carry out `order`, which is what guest/relocate.py reads."""
    path = os.pathsep.join([str(_linked_into(work / "programs")), *os.get_exec_path()])
    script = Path(__file__).parent / "guest" / "relocate.py"
    done = process.capture(
        [*extras.provide("macos"), script],
        env={**os.environ, "PATH": path},
        stdin=json.dumps(order).encode(),
    )
    fix = "If a name does not fit, link with -Wl,-headerpad_max_install_names."
    done.check("delocate", error=RefusedError, fix=fix)
