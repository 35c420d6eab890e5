"""Runs one compile with torch's header precompiled: `precompile.py PLAN COMPILER ARGUMENT...`.

ccache calls this only on a miss, so a cached build never pays for making the header.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import subprocess
import sys

# These name one file's own input and output, and do not change what a header means.
PER_FILE_WITH_VALUE = ("-o", "-MF", "-MT", "-MQ")
PER_FILE = ("-c", "-MD", "-MMD", "-MP")


def shared_flags(arguments: list[str], source: str) -> list[str]:
    flags = []
    words = iter(arguments)
    for word in words:
        if word in PER_FILE_WITH_VALUE:
            next(words)
        elif word not in (*PER_FILE, source) and not word.startswith("-DTORCH_EXTENSION_NAME"):
            flags.append(word)
    return flags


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


def main(plan_path: str, compiler: str, *given: str) -> None:
    with open(plan_path) as file:
        plan = json.load(file)
    arguments = list(given)
    forced = os.environ.get("TORCHSHIP_FORCED_HEADER")
    if forced in arguments:
        place = arguments.index(str(forced))
        del arguments[place - 1 : place + 1]
    sources = [word for word in arguments if word.endswith((".cpp", ".cc", ".cxx"))]
    if len(sources) == 1 and "-c" in arguments and not compiler.endswith("nvcc"):
        header = plan["files"].get(os.path.realpath(sources[0]))
        # A forced include would come second, and so could mean something else.
        if header and "-include" not in arguments:
            flags = shared_flags(arguments, sources[0])
            if any(flag.endswith("torch/csrc/api/include") for flag in flags):
                arguments[:0] = header_flags(os.path.dirname(plan_path), compiler, flags, header)
    os.execv(compiler, [compiler, *arguments])


if __name__ == "__main__":
    main(*sys.argv[1:])
