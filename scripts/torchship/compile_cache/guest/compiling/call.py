"""Every call of a build's compilers. It waits for a job slot, asks ccache, and logs the result."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys

from . import (
    any_python,
    arguments,
    ccache_hook,
    ccache_variables,
    header_names,
    hidden_inputs,
    job_slots,
    offload,
    precompile,
    survey,
    untie,
)
from .plan import CALL_VARIABLE, FACTS, cpu_seconds, exit_code, is_below, name_of, read, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from .records import Call, Facts, LogEntry, Plan

# They change what a compiler does, and ccache does not look at them.
_UNWATCHED = ("CCC_OVERRIDE_OPTIONS", "COMPILER_PATH", "GCC_EXEC_PREFIX")
_UNWATCHED_BY_NVCC = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", *_UNWATCHED)


def _become(command: list[str]) -> NoReturn:
    # Python ignores SIGPIPE, and the compiler would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(command[0], command)


def _run(command: list[str], variables: dict[str, str]) -> tuple[int, Facts, bytes]:
    """The exit code, the facts that `ccache_hook` told when the object was made, and messages."""
    ran = subprocess.run(command, env=variables, stderr=subprocess.PIPE, close_fds=False)
    messages, _, told = ran.stderr.partition(FACTS)
    facts, _, later = told.partition(b"\n")
    return exit_code(ran.returncode), json.loads(facts or "{}"), messages + later


def _plain(plan: Plan, tool: str, words: list[str], sources: list[str]) -> list[str]:
    """The compiler's own command, made to give the same bytes wherever it runs."""
    command = list(plan["tools"][tool])
    if tool == "nvcc":
        from . import nvcc_steps

        for source in [each for each in sources if each.endswith(".cu")][-1:]:
            seed, name = nvcc_steps.repeatable(plan, source)
            command += [*seed, f"-Xcudafe=--orig_src_path_name={name}"]
        return [*command, *["--objdir-as-tempdir"] * arguments.compiles(tool, words), *words]
    if "-c" in words:
        maps = [*plan["prefix_maps"], f"-fdebug-prefix-map={os.getcwd()}=."]
        return [*command, *words, *([] if plan["for_debugger"] else maps)]
    if survey.VARIABLE in os.environ and not sources and os.listdir(os.environ[survey.VARIABLE]):
        words = [*words, survey.ALLOW_UNDEFINED] if "-o" in words else words
    return [*command, *plan["linker"] * ("-shared" in words and tool not in offload.TOOLS), *words]


def _relative(plan: Plan, path: str) -> str:
    """The path from the working folder, as ccache writes those that it knows of."""
    if not is_below(path, *plan["bases"]) or not os.path.exists(path):
        return path
    near = os.path.relpath(path)
    return near if os.path.exists(near) and os.path.samefile(near, path) else path


def _through_ccache(plan: Plan, call: Call, folder: str) -> tuple[int, Facts, bytes]:
    tool, words, source = call["tool"], call["words"], call["source"]
    identity = plan["identity"] if tool in ("cc", "c++") else plan["gpu_identity"]
    names = _UNWATCHED_BY_NVCC if tool == "nvcc" else _UNWATCHED
    unwatched = "".join(f" {n}={os.environ[n]}" for n in names if n in os.environ)
    shortcut = header_names.digest(plan, [*words, *offload.host_flags(words)], [source])
    variables = {
        # ccache splits these at spaces, so they are bare names that it finds on PATH.
        "CCACHE_PREFIX_CPP": "torchship-preprocess",
        "CCACHE_PREFIX": "torchship-compile",
        "PATH": os.pathsep.join([os.environ.get("PATH", os.defpath), plan["hooks"]]),
        **plan["settings"],
        "CCACHE_COMPILERCHECK": f"string:{identity}{unwatched}",
        "CCACHE_STATSLOG": f"{folder}/statistics",
    }
    if tool in offload.TOOLS:
        path, target = arguments.dependency_file(call)
        told = ["-MD", "-MF", path, "-MT", target] if path else []
        command = [plan["tools"][tool][0], *told, "-c", "-x", "c++", source, "-o", call["output"]]
        shortcut += offload.settings(plan, call)
        variables["CCACHE_COMPILERTYPE"] = "other"
    elif tool == "nvcc":
        # ccache sees the simplest of commands. The real one reaches it as a digest.
        path, target = arguments.dependency_file(call)
        told = ["-MD", "-MF", path, "-MT", target] if path else []
        command = [*plan["tools"][tool], *told, "-c", source, "-o", call["output"]]
        flags = "\0".join(word for word in words if word not in (call["output"], path, target))
        flags = flags.replace(f"{plan['folder']}/bin/", "")
        shortcut += hashlib.sha256(os.fsencode(flags)).hexdigest()
        variables["CCACHE_COMPILERTYPE"] = "other"
    else:
        command = _plain(plan, tool, [*precompile.forced(plan, words, source), *words], [source])
    # ccache hashes this only for its shortcut, so a change costs no more than preprocessing.
    # No C or C++ compile reads it.
    variables["OBJCPLUS_INCLUDE_PATH"] = f"/{shortcut}"
    write(f"{folder}/call.json", call)
    running = job_slots.mark_running(folder)
    code, facts, messages = _run(
        [*plan["ccache"], *command], ccache_variables.for_ccache(variables)
    )
    os.close(running)
    if os.path.exists(f"{folder}/{ccache_hook.OBSTACLE}"):
        facts["obstacle"] = read(f"{folder}/{ccache_hook.OBSTACLE}")
    return code, facts, messages


def _counters(folder: str) -> list[str]:
    """What ccache did. A log that the user asked for gets it too."""
    if not os.path.exists(log := f"{folder}/statistics"):
        return []
    with open(log) as file:
        lines = file.readlines()
    with open(os.environ.get("CCACHE_STATSLOG") or os.devnull, "a") as users_own:
        users_own.writelines(lines * (survey.OWN_VARIABLE not in os.environ))
    return [line.strip() for line in lines if line[0] != "#"]


def _attempt(plan: Plan, call: Call, folder: str, blanks: list[str]) -> tuple[int, Facts, bytes]:
    """Compile with these blank headers. If they are refused, nothing of that is left."""
    words = [*(f"-I{_relative(plan, each)}" for each in blanks), *call["words"]]
    attempt: Call = {**call, "words": words, "is_attempt": True}
    code, facts, messages = _through_ccache(plan, attempt, folder)
    # With no facts, nothing has been shown of the object.
    if "seconds" not in facts and not untie.is_untouched(folder):
        facts = {"refused": "it cannot be cached", "needs_python": True}
    try:
        untie.check_for_this_python(plan, facts)
    except untie.RefusedError as error:
        facts = error.facts
    facts.pop("used", None)
    if "refused" in facts:
        if os.path.isfile(call["output"]):
            os.remove(call["output"])
        shutil.rmtree(folder)
        os.mkdir(folder)
    return code, facts, messages


def _untied_if_possible(plan: Plan, call: Call, folder: str) -> tuple[int, Facts, bytes]:
    reason = ""
    for blanks in untie.attempts(plan, call) if call["tool"] not in offload.TOOLS else ():
        code, facts, messages = _attempt(plan, call, folder, blanks)
        if "refused" not in facts:
            return code, facts, messages
        reason = facts["refused"]
        if facts["needs_python"]:
            break
    code, facts, messages = _through_ccache(plan, call, folder)
    return code, {**facts, "refused": reason}, messages


def _obstacle(plan: Plan, tool: str, words: list[str], sources: list[str]) -> str:
    """Why this call cannot go through the cache."""
    if not plan["ccache"]:
        return "ccache is not installed"
    if not arguments.compiles(tool, words):
        return "the call does not stop at an object file"
    if len(sources) > 1:
        return "one call compiles several files"
    if tool == "nvcc":
        from .nvcc_steps import OWN_RUN_FLAG

        for flag in filter(OWN_RUN_FLAG.fullmatch, words):
            return f"nvcc is given {flag}"
    return hidden_inputs.in_command([*offload.own_flags(words), *offload.host_flags(words)])


def _compile(plan: Plan, call: Call, folder: str) -> tuple[int, Facts, bytes]:
    tool, words, sources = call["tool"], call["words"], call["sources"]
    if not call["obstacle"]:
        call["claim"] = job_slots.claim_object(plan["lock_dir"], plan["build"] + call["object"])
    job_slots.take_slot(plan["lock_dir"])
    obstacle = call["obstacle"]
    if not obstacle:
        code, facts, messages = _untied_if_possible(plan, call, folder)
        facts["ccache"] = _counters(folder)
        if tool != "nvcc" or code != ccache_hook.LEFT_TO_NVCC:
            return 0 if tool == "nvcc" and code == ccache_hook.ONLY_PARTS else code, facts, messages
        obstacle = facts.get("obstacle") or "nvcc's steps could not be run one by one"
    code, _, messages = _run(_plain(plan, tool, words, sources), dict(os.environ))
    return code, {"obstacle": obstacle}, messages


def _described(plan: Plan, tool: str, words: list[str], sources: list[str]) -> Call:
    stem = os.path.splitext(os.path.basename(sources[0]))[0]
    output = arguments.value_of(words, "-o", "--output-file")
    joined = [word[2:] for word in words if word.startswith("-o") and tool != "nvcc"]
    output = output or "".join(joined[-1:]) or f"{stem}.o"
    return {
        "tool": tool,
        "words": words,
        "sources": sources,
        "source": sources[0],
        "output": output,
        "object": f"{name_of(plan, sources[0])} {name_of(plan, output)}",
        "obstacle": _obstacle(plan, tool, words, sources),
        "is_attempt": False,
    }


def _parts(plan: Plan, call: Call) -> list[str]:
    from . import nvcc_steps

    script = nvcc_steps.listed(plan, call, plan["folder"])
    return script.parts if script else []


def _digest(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    with open(path, "rb") as file:
        return hashlib.sha256(file.read()).hexdigest()


def _note(plan: Plan, call: Call, code: int, facts: Facts) -> None:
    entry: LogEntry = {
        **facts,
        "names": [name_of(plan, source) for source in call["sources"]],
        "object": call["object"],
        "digest": _digest(call["output"]),
        "is_own": any(is_below(os.path.abspath(each), plan["root"]) for each in call["sources"]),
        "words": call["words"],
        "failed": bool(code),
        "spent": cpu_seconds(),
    }
    with open(plan["calls"], "ab", buffering=0) as log:
        log.write(json.dumps(entry).encode() + b"\n")


def main(plan_path: str, tool: str, *given: str) -> None:
    plan: Plan = read(plan_path)
    # nvcc calls the host's compiler, inside its own slot.
    if CALL_VARIABLE in os.environ:
        _become([*plan["tools"][tool], *plan["linker"] * ("-shared" in given), *given])
    words = arguments.with_response_files(list(given))
    if plan["for_debugger"] and tool != "nvcc":
        given = tuple(arguments.without_stripping(list(given)))
        words = [*arguments.without_stripping(words), "-g"]
    if not arguments.sources(words):
        # Empty objects have no device code for icpx to link.
        if "-fsycl-link" in words and survey.VARIABLE in os.environ and "-o" in words:
            sys.exit(survey.empty_object(plan, arguments.value_of(words, "-o")))
        # setuptools links with Python's flags too, and clang refuses some of gcc's.
        if "clang" in os.path.basename(plan["tools"][tool][0]):
            given = tuple(any_python.with_common_flags(list(given)))
        _become(_plain(plan, tool, list(given), []))
    if not {"-E", "-M", "-MM", "--preprocess", "-fsyntax-only"}.isdisjoint(words):
        job_slots.take_slot(plan["lock_dir"])
        os.environ[CALL_VARIABLE] = ""
        _become([*plan["tools"][tool], *given])
    words = any_python.neutral(plan, words)
    if tool == "nvcc":
        words = arguments.without_threads(words)
    if tool not in ("cc", "c++"):

        def relative(own: list[str]) -> list[str]:
            return arguments.with_paths(own, lambda path: _relative(plan, path))

        words = relative(words)
        words = offload.with_host_flags(words, lambda own: relative(any_python.neutral(plan, own)))
    call = _described(plan, tool, words, arguments.sources(words))
    if not call["obstacle"] and survey.may_defer(plan, call["source"], call["output"]):
        again = [plan["wrappers"][tool], *words]
        sys.exit(survey.defer(plan, call, again, _parts(plan, call) if tool == "nvcc" else []))
    is_probe = survey.is_probe(plan, call["source"], call["output"])
    folder = os.environ[CALL_VARIABLE] = f"{plan['scratch']}/{os.urandom(6).hex()}"
    os.makedirs(folder)
    try:
        code, facts, messages = _compile(plan, call, folder)
        sys.stderr.buffer.write(messages)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    if not is_probe:
        _note(plan, call, code, facts)
    sys.exit(code)
