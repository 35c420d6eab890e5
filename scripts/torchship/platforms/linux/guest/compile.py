"""Every call of a build's compilers: `compile.py PLAN TOOL ARGUMENT...`.

It waits for one of the build's `jobs`, tells ccache what it cannot see, and becomes the compiler.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import re
import shlex
import signal
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

SLOTS_VARIABLE = "TORCHSHIP_COMPILE_SLOTS"
NESTED_VARIABLE = "TORCHSHIP_COMPILING"
SOURCES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".cu", ".hip", ".s", ".S")
INCLUDE_FLAG = re.compile(
    r"(?:-I|-isystem|-iquote|-idirafter|--include-path|--system-include)=?(.*)"
)
INCLUDE_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
# They change what a compiler does, and ccache does not look at them.
UNWATCHED_VARIABLES = (
    *("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"),
    *("CCC_OVERRIDE_OPTIONS", "COMPILER_PATH", "GCC_EXEC_PREFIX"),
)
# These come and go while a build runs, and nothing includes them.
PRODUCTS = re.compile(r"\.(o|d|a|so|py|pyc|pyi|tmp|log|whl)$|^\.ninja_|^build\.ninja$|\.o\.")
NOT_SEARCHED = re.compile(r"\.git|\.cmake|__pycache__|CMakeFiles|meson-\w+|.*\.(egg|dist)-info")


def with_response_files(arguments: list[str]) -> list[str]:
    words = list(arguments)
    for previous, word in zip(["", *arguments], arguments):
        path = (
            word if previous in ("--options-file", "-optf") else word[1:] if word[:1] == "@" else ""
        )
        if os.path.isfile(path):
            with open(path, errors="surrogateescape") as file:
                words += shlex.split(file.read())
    return words


def include_folders(words: list[str]) -> Iterator[str]:
    for word, following in zip(words, [*words[1:], ""]):
        found = INCLUDE_FLAG.fullmatch(word)
        if found:
            yield found[1] or following
    for name in INCLUDE_VARIABLES:
        yield from filter(None, os.environ.get(name, "").split(os.pathsep))


def names_below(folder: str, seen: set[str], start: str = "") -> list[str]:
    """What an #include could find there. `seen` holds the folders that are already listed."""
    if folder in seen:
        return []
    seen.add(folder)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return []
    if start and any(entry.name in ("conda-meta", "pyvenv.cfg") for entry in entries):
        return []
    names = []
    for entry in entries:
        if not entry.is_dir():
            if not PRODUCTS.search(entry.name) and entry.is_file():
                names.append(start + entry.name)
        elif not NOT_SEARCHED.fullmatch(entry.name):
            inner = entry.path
            if entry.is_symlink():
                inner = os.path.realpath(inner)
                names.append(f"{start}{entry.name} -> {os.path.relpath(inner, folder)}")
            names += names_below(inner, seen, f"{start}{entry.name}/")
    return names


def header_names(plan: Any, words: list[str], sources: list[str]) -> str:
    """A digest of every name that this compile could include.

    ccache checks only the headers that it read last time, so it would miss a new one that comes
    earlier in the search, or that `__has_include` asks for.
    """
    near = [os.path.dirname(os.path.abspath(source)) for source in sources]
    digest, seen = hashlib.sha256(), {plan["folder"]}
    for folder in (plan["root"], *include_folders(words), *near, os.getcwd(), *plan["searched"]):
        digest.update(os.fsencode("\n".join(names_below(os.path.realpath(folder), seen)) + "\0"))
    return digest.hexdigest()


def take_slots(folder: str, most: int) -> int:
    """Wait for one slot, and take up to `most`. The compiler holds them until it ends."""
    count, taken = int(os.environ.get(SLOTS_VARIABLE) or 0), 0
    if not count:
        return most
    with open(os.path.join(folder, "queue"), "w") as queue:
        fcntl.flock(queue, fcntl.LOCK_EX)
        while True:
            for number in range(count):
                slot = os.open(os.path.join(folder, f"slot{number}"), os.O_CREAT | os.O_RDWR)
                try:
                    fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    os.close(slot)
                    continue
                os.set_inheritable(slot, True)
                taken += 1
                if taken == most:
                    return taken
            if taken:
                return taken
            time.sleep(0.02)


def without_threads(arguments: list[str]) -> tuple[list[str], int]:
    """nvcc's arguments apart from its own parallelism, and how many threads they asked for."""
    kept, threads, words = [], 1, iter(arguments)
    for word in words:
        found = re.fullmatch(r"(?:--threads|-t)=?(\d*)", word)
        if found:
            threads = int(found[1] or next(words, "1")) or os.cpu_count() or 1
        else:
            kept.append(word)
    return kept, threads


def repeatable(plan: Any, sources: list[str]) -> list[str]:
    """Left alone, nvcc writes its process id and a hash of the source's path into each object."""
    names = [os.path.join(os.getcwd(), each) for each in sources if each.endswith(".cu")]
    if not names:
        return []
    name = names[-1]
    for base in (plan["root"] + os.sep, plan["prefix"] + os.sep):
        name = name[len(base) :] if name.startswith(base) else name
    # nvcc splits these values at commas and spaces.
    name = re.sub(r"[^A-Za-z0-9./_-]", "_", name)
    seed = [f"-frandom-seed={name}"] if plan["nvcc_takes_seed"] else []
    return [*seed, f"-Xcudafe=--orig_src_path_name={name}"]


def forced_header(plan: Any, arguments: list[str], sources: list[str]) -> list[str]:
    """Said aloud, so that ccache watches it. precompile.py swaps it for the compiled one."""
    header = plan["forced"].get(os.path.realpath(sources[0])) if len(sources) == 1 else None
    has_torch = any(word.endswith("torch/csrc/api/include") for word in arguments)
    if not header or not has_torch or "-include" in arguments:
        return []
    os.environ["TORCHSHIP_FORCED_HEADER"] = header
    return ["-include", header]


def main(plan_path: str, tool: str, *given: str) -> None:
    with open(plan_path) as file:
        plan = json.load(file)
    arguments, compiles = list(given), "-c" in given
    words = with_response_files(arguments)
    sources = [word for word in words if word.endswith(SOURCES) and os.path.isfile(word)]
    # nvcc calls the host's compiler, inside its own slot.
    if sources and NESTED_VARIABLE not in os.environ:
        os.environ[NESTED_VARIABLE] = "1"
        arguments, threads = without_threads(arguments) if tool == "nvcc" else (arguments, 1)
        threads = take_slots(os.path.dirname(plan_path), threads)
        arguments += [f"--threads={threads}"] if threads > 1 else []
        with open(plan["calls"], "a") as log:
            log.write(json.dumps([list(map(os.path.abspath, sources)), words]) + "\n")
        if compiles and plan["ccache"]:
            # ccache hashes this only for its shortcut, so a new name costs no more than
            # preprocessing. No C or C++ compile reads it.
            os.environ["OBJCPLUS_INCLUDE_PATH"] = "/" + header_names(plan, words, sources)
            unwatched = "".join(
                f" {n}={os.environ[n]}" for n in UNWATCHED_VARIABLES if n in os.environ
            )
            os.environ["CCACHE_COMPILERCHECK"] = f"string:{plan['identity']}{unwatched}"
    command = plan["tools"][tool]
    if compiles and tool == "nvcc":
        command = [*plan["ccache"], *command, "--objdir-as-tempdir", *repeatable(plan, sources)]
    elif compiles:
        command = [*plan["ccache"], *command, *forced_header(plan, arguments, sources)]
        arguments += [*plan["prefix_maps"], f"-fdebug-prefix-map={os.getcwd()}=."]
    elif "-shared" in arguments and tool != "nvcc":
        command = [*command, *plan["linker"]]
    # Python ignores SIGPIPE, and the compiler would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(command[0], [*command, *arguments])


if __name__ == "__main__":
    main(*sys.argv[1:])
