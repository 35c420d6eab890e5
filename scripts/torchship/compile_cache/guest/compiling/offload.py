"""hipcc and icpx, which compile a file once for the host and once for each GPU.

ccache knows neither. So it is given the text of every pass, with the flags and the variables that
shape the object, and the compiler then runs as the build called it.
"""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import subprocess

from . import any_python, arguments, hidden_inputs, precompile

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .records import Call, Plan

TOOLS = ("hipcc", "icpx")
_HOST, _HOST_FLAGS = "-fsycl-host-compiler=", "-fsycl-host-compiler-options="
_VARIABLES = re.compile(
    r"(HIP|HIPCC|HCC|HSA|ROCM|SYCL|ICPX|ICX|INTEL|IGC|OCL)_\w+|DEVICE_LIB_PATH|IC(P?X)CFG"
    r"|CCC_OVERRIDE_OPTIONS|COMPILER_PATH"
)


def with_host_flags(words: list[str], change: Callable[[list[str]], list[str]]) -> list[str]:
    """The words, with `change` applied to those that icpx hands to the host's compiler."""
    return [
        _HOST_FLAGS + shlex.join(change(shlex.split(word[len(_HOST_FLAGS) :])))
        if word.startswith(_HOST_FLAGS)
        else word
        for word in words
    ]


def host_flags(words: list[str]) -> list[str]:
    return shlex.split(arguments.value_of(words, _HOST_FLAGS[:-1]))


def own_flags(words: list[str]) -> list[str]:
    return [word for word in words if not word.startswith((_HOST, _HOST_FLAGS))]


def settings(plan: Plan, call: Call) -> str:
    """A digest of all that shapes the object, apart from the text that is compiled."""
    variables = sorted(f"{n}={v}" for n, v in os.environ.items() if _VARIABLES.fullmatch(n))
    words = [*plan["tools"][call["tool"]][1:], *precompile.without_files(call["words"]), *variables]
    return hashlib.sha256(os.fsencode("\0".join(words).replace(plan["prefix"], ""))).hexdigest()


def _passes(plan: Plan, call: Call) -> list[list[str]]:
    tool, words = plan["tools"][call["tool"]], precompile.without_files(call["words"])
    if call["tool"] == "hipcc":
        return [[*tool, *words, "-E"]]
    # icpx would add headers that it derives from the device's pass, under names that always differ.
    device = [*tool, *own_flags(words), *["-fsycl-device-only"] * ("-fsycl" in words), "-E"]
    host = arguments.value_of(words, _HOST[:-1])
    if not host and "-fsycl" not in words:
        return [device]
    include = os.path.join(os.path.dirname(os.path.dirname(tool[0])), "include")
    folders = (f"{include}/sycl", f"{include}/sycl/stl_wrappers", include)
    searched = [word for folder in folders for word in ("-isystem", folder)]
    searched += ["-DSYCL_LANGUAGE_VERSION=202012"]
    if host:
        return [device, [host, *searched, *host_flags(words), "-E", "-x", "c++", call["source"]]]
    plain = [word for word in words if not re.match(r"-f(no-)?sycl|-sycl", word)]
    return [device, [*tool, *searched, *plain, "-E"]]


def preprocess(plan: Plan, call: Call) -> tuple[str, list[bytes], bytes]:
    """The reason against caching it, the text of each pass, and what ccache takes for them."""
    digest, passes = hashlib.sha256(settings(plan, call).encode()), []
    for command in _passes(plan, call):
        ran = subprocess.run(command, capture_output=True)
        if ran.returncode:
            return "it cannot be preprocessed", [], b""
        if obstacle := hidden_inputs.in_text(ran.stdout):
            return obstacle, [], b""
        passes.append(ran.stdout)
        digest.update(ran.stdout.replace(os.fsencode(plan["prefix"]), b""))
    marked = (path for text in passes for path, _ in any_python.LINE_MARKER.findall(b"\n" + text))
    read = [each for each in dict.fromkeys(marked) if os.path.isfile(any_python.marked_path(each))]
    lines = [b'# 1 "%s"' % path for path in read]
    return "", passes, b"\n".join([*lines, digest.hexdigest().encode(), b" " * 8])
