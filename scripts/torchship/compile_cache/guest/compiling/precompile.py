"""Compiles a file with torch's header precompiled.

The header is made only on a miss, so a cached build never pays for it.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import subprocess
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .records import Plan

FORCED_VARIABLE = "TORCHSHIP_FORCED_HEADER"
# These name one file's own input and output, and do not change what a header means.
PER_FILE_WITH_VALUE = ("-o", "-MF", "-MT", "-MQ")
PER_FILE = ("-c", "-MD", "-MMD", "-MP")


def without_files(arguments: list[str]) -> list[str]:
    """The words without those that say what to write."""
    flags = []
    words = iter(arguments)
    for word in words:
        if word in PER_FILE_WITH_VALUE:
            next(words)
        elif word not in PER_FILE:
            flags.append(word)
    return flags


def shared_flags(arguments: list[str], source: str) -> list[str]:
    words = without_files(arguments)
    return [w for w in words if w != source and not w.startswith("-DTORCH_EXTENSION_NAME")]


def header_flags(folder: str, compiler: str, flags: list[str], header: str) -> list[str]:
    """Makes the header for these flags if it is missing. If that fails, it is included as text."""
    key = hashlib.sha256(json.dumps([os.getcwd(), flags, header]).encode()).hexdigest()[:16]
    text = os.path.join(folder, f"{key}.h")
    clang = "clang" in os.path.basename(compiler)
    compiled = text + (".pch" if clang else ".gch")
    with open(text + ".lock", "w") as guard:
        fcntl.flock(guard, fcntl.LOCK_EX)
        if not os.path.exists(text):
            with open(text, "w") as file:
                file.write(f"#include <{header}>\n")
            extra = ["-fpch-instantiate-templates"] if clang else []
            # Without -c, the linker flags in conda-forge's clang config would ask for a link.
            command = [compiler, *flags, *extra, "-w", "-x", "c++-header", "-c", text]
            made = subprocess.run([*command, "-o", compiled], capture_output=True, text=True)
            if made.returncode:
                print(f"{header} could not be precompiled:\n{made.stderr[:2000]}", file=sys.stderr)
    if clang and os.path.exists(compiled):
        return ["-include-pch", compiled]
    return ["-include", text]


def _header_for(headers: dict[str, str], words: list[str], source: str) -> str:
    has_torch = any(word.endswith("torch/csrc/api/include") for word in words)
    # A forced include would come second, and so could mean something else.
    if not has_torch or "-include" in words:
        return ""
    return headers.get(os.path.realpath(source), "")


def forced(plan: Plan, words: list[str], source: str) -> list[str]:
    """The flags that force torch's header on this source, if any.

    ccache sees them, and so watches the header. `with_header` swaps it for the compiled one.
    """
    if plan["forces_header"] and (header := _header_for(plan["headers"], words, source)):
        os.environ[FORCED_VARIABLE] = header
        return ["-include", header]
    return []


def with_header(plan: Plan, command: list[str]) -> list[str]:
    compiler, *words = command
    if (said := os.environ.get(FORCED_VARIABLE, "")) and said in words:
        place = words.index(said)
        del words[place - 1 : place + 1]
    sources = [word for word in words if word.endswith((".cpp", ".cc", ".cxx"))]
    if len(sources) == 1 and (header := _header_for(plan["headers"], words, sources[0])):
        flags = shared_flags(words, sources[0])
        words[:0] = header_flags(plan["scratch"], compiler, flags, header)
    return [compiler, *words]
