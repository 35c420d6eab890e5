"""What the compiler wrappers of Linux and macOS share."""

from __future__ import annotations

import shlex
from pathlib import Path

from torchship.compile_cache.guest.compiling.ccache_variables import LAUNCHERS
from torchship.core.errors import BadInputError

# Part of every object's key. Raise it when stored objects may be wrong, so that none is used again.
CACHE_GENERATION = 2
# 4.14 mends base folders for preprocessed files. Its successor is to drop HTTP and Redis.
CCACHE = "ccache >=4.14,<4.15"
BUILD_TOOLS = (CCACHE, "ninja", "cmake", "make", "pkg-config")
_GUESTS = Path(__file__).parent / "guest"


def compiler_words(name: str, command: str) -> list[str]:
    """The command in the variable `name`, without a compiler cache in front."""
    try:
        return [word for word in shlex.split(command) if Path(word).name not in LAUNCHERS]
    except ValueError as error:
        raise BadInputError(
            f"{name} is {command!r}: {error}.", fix="Correct it, or unset it."
        ) from error


def write_script(path: Path, *lines: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(["#!/bin/sh", *lines, ""]))
    path.chmod(0o755)
    return path


def write_wrapper(script: Path, prefix: Path, module: str, *arguments: object) -> Path:
    """A program that calls `main` of a module in guest/compiling, on the environment's Python."""
    start = (
        "import sys; sys.path.append(sys.argv[1]); "
        f"from compiling.{module} import main; main(*sys.argv[2:])"
    )
    words = (prefix / "bin" / "python", "-IBS", "-c", start, _GUESTS, *arguments)
    return write_script(script, f'exec {shlex.join(map(str, words))} "$@"')
