"""A shard first lets the build run with empty objects, to learn what there is to compile."""

from __future__ import annotations

import os
import re
import subprocess

from . import arguments
from .ccache_variables import LAUNCHERS
from .plan import is_below, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .records import Call, Plan, SurveyEntry

VARIABLE = "TORCHSHIP_SURVEY"
# Marks a compile that torchship makes for itself.
OWN_VARIABLE = "TORCHSHIP_OWN_COMPILE"
# The only architectures that a compile is to make.
PARTS_VARIABLE = "TORCHSHIP_COMPILE_PARTS"
ALLOW_UNDEFINED = "-Wl,--unresolved-symbols=ignore-all"
# Every empty object holds this, in a note, which no linker or strip drops.
MARK = "an empty object of a torchship shard"
_EMPTY = f'.section .note.torchship,"a",%note\n.balign 4\n.long 0,{len(MARK)},0\n.ascii "{MARK}"\n'
_COMPILER = re.compile(r"(\S*/)?(cc|c\+\+|gcc|g\+\+|clang|clang\+\+|nvcc)")
_PROBE_PATH = re.compile(r"/(CMakeScratch|CMakeTmp|CompilerId\w+|meson-private)/|/conftest\.\w+$")
_PROBE_SIZE = 4096


def _looks_like_probe(plan: Plan, path: str) -> bool:
    """Whether the file is new and small, and includes none of the project's files."""
    status = os.stat(path)
    if (
        status.st_ctime < plan["started"]
        or status.st_size > _PROBE_SIZE
        or path.endswith((".cu", ".hip", ".sycl"))
    ):
        return False
    with open(path, "rb") as file:
        return not re.search(rb'#\s*include\s*("|<(torch|ATen|c10)/)', file.read())


def is_probe(plan: Plan, source: str, output: str) -> bool:
    """Whether the build only tries the compiler out."""
    path = os.path.abspath(source)
    if OWN_VARIABLE in os.environ or any(map(_PROBE_PATH.search, (path, os.path.abspath(output)))):
        return True
    return not is_below(path, plan["root"]) and _looks_like_probe(plan, path)


def _has_launcher() -> bool:
    """Whether a program that was given the compiler's command waits for it, as a cache does."""
    process = os.getppid()
    while process > 1 and os.getsid(process) == os.getsid(0):
        with open(f"/proc/{process}/cmdline", errors="surrogateescape") as file:
            program, *words = file.read().split("\0")
        runs_compiler = "-c" in words and any(map(_COMPILER.fullmatch, words))
        if runs_compiler or os.path.basename(program) in LAUNCHERS:
            return True
        with open(f"/proc/{process}/stat", errors="surrogateescape") as file:
            process = int(file.read().rpartition(")")[2].split()[1])
    return False


def may_defer(plan: Plan, source: str, output: str) -> bool:
    """Whether this compile may get an empty object for now.

    A probe must get a true answer, and an empty object must not outlast this build.
    """
    is_ours = is_below(os.path.abspath(output), plan["root"], plan["folder"])
    if VARIABLE not in os.environ or not is_ours or _has_launcher():
        return False
    return not is_probe(plan, source, output) and not _looks_like_probe(plan, source)


def defer(plan: Plan, call: Call, command: list[str], parts: list[str]) -> int:
    """Note how to make this compile later. `parts` can each be compiled apart."""
    variables = {name: value for name, value in os.environ.items() if name != VARIABLE}
    noted: SurveyEntry = {
        "object": call["object"],
        "source": os.path.abspath(call["source"]),
        "command": command,
        "cwd": os.getcwd(),
        "variables": variables,
        "parts": parts,
    }
    write(os.path.join(os.environ[VARIABLE], os.urandom(8).hex()), noted)
    target = arguments.value_of(call["words"], "-MF", "--dependency-output")
    if target:
        with open(target, "w") as file:
            file.write(f"{call['output']}:\n")
    return empty_object(plan, call["output"])


def empty_object(plan: Plan, output: str) -> int:
    command = [*plan["tools"]["cc"], "-c", "-xassembler", "-", "-o", output]
    return subprocess.run([*command, "-Wa,--noexecstack"], input=_EMPTY.encode()).returncode
