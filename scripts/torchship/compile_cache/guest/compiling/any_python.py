"""Makes a compile the same for every Python, and finds those that read Python's own headers."""

from __future__ import annotations

import os
import re
import shlex

from . import arguments
from .plan import is_below, name_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .records import Plan

# How Python itself was compiled. setuptools hands these on, and they differ between versions.
_VARYING_FLAG = re.compile(
    r"-O[23]|-fwrapv|-fno-strict-overflow|-Wsign-compare|-Wno-unused-result|-fno-merge-constants"
    r"|-f(debug|file)-prefix-map=.*|-flto.*|-ffat-lto-objects|-fuse-linker-plugin"
)
_INSTEAD = ("-O2", "-fno-strict-overflow", "-Wno-unused-result")
LINE_MARKER = re.compile(rb'\n# \d+ "((?:[^"\\\n]|\\.)*)"( [12])?')


def common_flags(own: list[str]) -> list[str]:
    """What stands for one Python's CFLAGS."""
    flags: list[tuple[str, ...]] = []
    for word in own:
        if word.startswith("-") or not flags:
            flags.append((word,))
        else:
            flags[-1] += (word,)
    kept = [flag for flag in dict.fromkeys(flags) if not _VARYING_FLAG.fullmatch(flag[0])]
    optimised = "-O2" in own or "-O3" in own
    return [*_INSTEAD, *(word for flag in kept for word in flag)] if optimised else own


def with_common_flags(words: list[str]) -> list[str]:
    """The words with common flags in place of this Python's CFLAGS.

    Only Python's whole list is replaced, so the project's own flags all stay.
    """
    import sysconfig

    own = shlex.split(sysconfig.get_config_var("CFLAGS") or "")
    for start in range(len(words)):
        if own and words[start : start + len(own)] == own:
            return [*words[:start], *common_flags(own), *words[start + len(own) :]]
    return words


def neutral(plan: Plan, words: list[str]) -> list[str]:
    """The words as any Python's build would give them.

    Folders named after the Python are reached through links that are not.
    """

    def linked(path: str) -> str:
        for real, link in plan["links"].items():
            # The proof of a source distribution reaches packages through links of its own.
            for each, base in ((path, real), (os.path.realpath(path), os.path.realpath(real))):
                if os.path.isabs(path) and is_below(each, base):
                    return f"{link}{each[len(base) :]}"
        return path

    for name in arguments.INCLUDE_VARIABLES:
        if name in os.environ:
            os.environ[name] = os.pathsep.join(map(linked, os.environ[name].split(os.pathsep)))
    return arguments.with_paths(with_common_flags(words), linked)


def marked_path(quoted: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\(.)", rb"\1", quoted))


def python_header(plan: Plan, preprocessed: bytes) -> str:
    """The project's own #include that leads to a header of Python's, or '' if none was read."""
    paths: dict[bytes, str] = {}
    stack = [""]
    for quoted, flag in LINE_MARKER.findall(b"\n" + preprocessed):
        is_new = quoted not in paths
        if is_new:
            paths[quoted] = os.path.abspath(marked_path(quoted))
        if flag == b" 2" and len(stack) > 1:
            stack.pop()
        elif flag == b" 1":
            stack.append("")
        stack[-1] = paths[quoted]
        if is_new and is_below(stack[-1], *plan["python_paths"]):
            return _describe(plan, stack)
    return ""


def _describe(plan: Plan, stack: list[str]) -> str:
    own = [place for place, path in enumerate(stack[:-1]) if is_below(path, plan["root"])]
    last = max(own, default=0)
    path = os.path.realpath(stack[min(last + 1, len(stack) - 1)])
    header = re.sub(r".*include/(python[\w.]*/)?", "", name_of(plan, path))
    is_header = last and "<" not in os.path.basename(stack[last])
    return f"{header}, in {name_of(plan, stack[last])}" if is_header else header
