"""Reading a compiler's command line."""

from __future__ import annotations

import os
import re
import shlex

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from .records import Call

SOURCES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".cu", ".hip", ".sycl", ".s", ".S")
INCLUDE_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
_FOLDER_FLAG = re.compile(
    r"((?:-I|-isystem|-iquote|-idirafter|--include-path|--system-include)=?)(.*)"
)
_HEADER_FLAG = re.compile(r"((?:-include|--pre-include|-imacros)=?)((?:/.*)?)")
_NVCC_FILE_FLAG = re.compile(r"(?:--options-file|-optf)(?:=(.*))?")
_NVCC_COMPILES = {"-c", "--compile", "-dc", "--device-c", "-dw", "--device-w"}
_STRIPS = re.compile(r"-s|-Wl,(-[sS]|--?strip-(all|debug))")
_MOST_NESTED_FILES = 8


def with_response_files(arguments: list[str], depth: int = 0) -> list[str]:
    """The arguments, with each response file replaced by its contents."""
    expanded, words = [], iter(arguments)
    for word in words:
        flag = _NVCC_FILE_FLAG.fullmatch(word)
        value = [next(words, "")] if flag and flag[1] is None else []
        path = "".join(value) or flag[1] if flag else word[1:] if word[:1] == "@" else ""
        if path and os.path.isfile(path) and depth < _MOST_NESTED_FILES:
            with open(path, errors="surrogateescape") as file:
                expanded += with_response_files(shlex.split(file.read()), depth + 1)
        else:
            expanded += [word, *value]
    return expanded


def compiles(tool: str, words: list[str]) -> bool:
    return not _NVCC_COMPILES.isdisjoint(words) if tool == "nvcc" else "-c" in words


def value_of(words: list[str], *flags: str) -> str:
    """The value of the last of these flags, written after a space or after `=`."""
    found = ""
    for word, following in zip(words, [*words[1:], ""]):
        name, joined, value = word.partition("=")
        if name in flags:
            found = value if joined else following
    return found


def dependency_file(call: Call) -> tuple[str, str]:
    """The file in which the build wants to read what the object depends on, and its target."""
    words, output = call["words"], call["output"]
    if not any(re.fullmatch(r"-MM?D|--generate-.*-with-compile", word) for word in words):
        return "", ""
    path = value_of(words, "-MF", "--dependency-output")
    target = value_of(words, "-MT", "--dependency-target-name")
    return path or f"{os.path.splitext(output)[0]}.d", target or output


def sources(words: list[str]) -> list[str]:
    found = (
        word
        for before, word in zip(["", *words], words)
        if word.endswith(SOURCES) and not _HEADER_FLAG.fullmatch(before) and before != "-o"
    )
    return list(filter(os.path.isfile, found))


def include_folders(words: list[str]) -> Iterator[str]:
    for word, following in zip(words, [*words[1:], ""]):
        found = _FOLDER_FLAG.fullmatch(word)
        if found:
            yield found[2] or following
    for name in INCLUDE_VARIABLES:
        yield from filter(None, os.environ.get(name, "").split(os.pathsep))


def with_paths(words: list[str], change: Callable[[str], str]) -> list[str]:
    """The words, with `change` applied to the sources and to where headers are looked for."""
    changed, is_path, files = [], False, sources(words)
    for word in words:
        flag = None if is_path else _FOLDER_FLAG.fullmatch(word) or _HEADER_FLAG.fullmatch(word)
        if flag and flag[2]:
            changed.append(flag[1] + change(flag[2]))
        else:
            changed.append(change(word) if is_path or word in files else word)
        is_path = bool(flag and not flag[2])
    return changed


def without_stripping(words: list[str]) -> list[str]:
    """The words without those that have the linker drop debug information."""
    return [word for word in words if not _STRIPS.fullmatch(word)]


def without_threads(words: list[str]) -> list[str]:
    """The words without `--threads`.

    nvcc's own parallelism would escape the build's `jobs`, and changes no object.
    """
    kept, remaining = [], iter(words)
    for word in remaining:
        if word in ("--threads", "-t"):
            next(remaining, "")
        elif not re.fullmatch(r"(?:--threads|-t)=?\d+", word):
            kept.append(word)
    return kept
