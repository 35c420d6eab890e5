"""What ccache runs when it cannot serve a compile at once: first to preprocess, then to compile."""

from __future__ import annotations

import json
import os
import subprocess
import sys

from . import any_python, arguments, hidden_inputs, job_slots, offload, precompile, untie
from .plan import CALL_VARIABLE, FACTS, cpu_seconds, exit_code, read, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .records import Call, Facts, Plan

# Exit codes: nvcc itself has to do this compile; some architectures were compiled, as asked.
LEFT_TO_NVCC, ONLY_PARTS = 96, 97
_KILLED = 128
# The file in a call's folder that says why it was not cached.
OBSTACLE = "obstacle.json"


def _hand_over(plan: Plan, call: Call, folder: str, passes: list[bytes], text: bytes) -> None:
    """Give ccache the `text` that stands for the preprocessor's `passes`."""
    python_header = next(filter(None, (any_python.python_header(plan, p) for p in passes)), "")
    more = untie.note(plan, call, folder, passes) if call["is_attempt"] else b""
    write(f"{folder}/preprocessed.json", [python_header, cpu_seconds()])
    if python_header:
        # No other Python can use this object, so none need wait for it.
        job_slots.give_up(call["claim"])
    anywhere = text.replace(os.fsencode(plan["prefix"]), b"")
    job_slots.wait_for_the_same(plan["lock_dir"], anywhere, folder)
    sys.stdout.buffer.writelines([text, more])


def _refuse(folder: str, obstacle: str) -> int:
    """Note why the call is not cached, and give a failing exit code.

    When preprocessing fails, ccache runs the compiler and keeps nothing.
    """
    write(f"{folder}/{OBSTACLE}", obstacle)
    return 1


def _tell(folder: str, more: Facts) -> None:
    path = f"{folder}/preprocessed.json"
    python_header, earlier = read(path) if os.path.exists(path) else ("", 0)
    facts: Facts = {"seconds": round(earlier + cpu_seconds(), 2), "tie": python_header, **more}
    sys.stderr.buffer.write(FACTS + json.dumps(facts).encode() + b"\n")


def _needs_proof(call: Call, folder: str) -> bool:
    return call["is_attempt"] and not untie.is_untouched(folder)


def _preprocess(plan: Plan, call: Call, folder: str, command: list[str]) -> int:
    code, text, obstacle = hidden_inputs.preprocess(command)
    if obstacle:
        write(f"{folder}/preprocessed.json", [any_python.python_header(plan, text), cpu_seconds()])
        return _refuse(folder, obstacle)
    if code < _KILLED:
        _hand_over(plan, call, folder, [text], text)
    # An error may be due to the blank headers. The proof then fails, and that is cached.
    return 0 if code < _KILLED and _needs_proof(call, folder) else code


def _with_real_headers(plan: Plan, command: list[str]) -> Iterator[bytes]:
    flags = precompile.without_files(untie.as_it_is(plan, command))
    ran = subprocess.run([*flags, "-E"], capture_output=True)
    if ran.returncode:
        raise untie.RefusedError("it cannot be preprocessed", lasts=False)
    yield ran.stdout


def _host_compiler(plan: Plan, call: Call, folder: str, stage: str, command: list[str]) -> int:
    if stage == "preprocess":
        return _preprocess(plan, call, folder, command)
    if not _needs_proof(call, folder):
        code = subprocess.call(precompile.with_header(plan, command))
        _tell(folder, {})
        return exit_code(code)
    facts = untie.prove(plan, call, folder, _with_real_headers(plan, command))
    command = [*precompile.with_header(plan, command), "-Wfatal-errors"]
    ran = subprocess.run(command, stderr=subprocess.PIPE)
    if ran.returncode:
        raise untie.failure(ran.stderr)
    sys.stderr.buffer.write(ran.stderr)
    _tell(folder, facts)
    return 0


def _nvcc_with_real_headers(plan: Plan, call: Call, folder: str) -> Iterator[bytes]:
    from . import nvcc

    os.mkdir(apart := f"{folder}/real")
    real = nvcc.Compile(plan, {**call, "words": untie.as_it_is(plan, call["words"])}, apart)
    try:
        yield from (text for text, _ in map(real.preprocessed, real.script.preprocessing))
    except nvcc.StepError:
        raise untie.RefusedError("it cannot be preprocessed", lasts=False) from None


def _nvcc(plan: Plan, call: Call, folder: str, stage: str, command: list[str]) -> int:
    from . import nvcc

    facts: Facts = {}
    number = os.environ.get(nvcc.STAGE_VARIABLE)
    try:
        compiling = nvcc.Compile(plan, call, folder)
        if number:
            compiling.run_stage(int(number), arguments.value_of(command, "-o"))
        elif stage == "preprocess":
            _hand_over(plan, call, folder, *compiling.preprocess())
        elif not os.path.exists(f"{folder}/read.json"):
            return LEFT_TO_NVCC
        else:
            if _needs_proof(call, folder):
                facts = untie.prove(plan, call, folder, _nvcc_with_real_headers(plan, call, folder))
            is_whole = compiling.compile()
            _tell(folder, {**facts, "assembled": not compiling.made_device_code})
            return 0 if is_whole else ONLY_PARTS
    except nvcc.HiddenInputError as error:
        return _refuse(folder, str(error))
    except nvcc.StepError as error:
        code, output = error.args
        if facts:
            raise untie.failure(output) from None
        # A step that was killed would be killed again. Of any other failure, nvcc is the judge.
        if code < _KILLED and not number:
            return LEFT_TO_NVCC
        sys.stderr.buffer.write(output)
        return int(code)
    return 0


def _offload(plan: Plan, call: Call, folder: str, stage: str, command: list[str]) -> int:
    if stage == "preprocess":
        obstacle, passes, text = offload.preprocess(plan, call)
        if obstacle:
            return _refuse(folder, obstacle)
        _hand_over(plan, call, folder, passes, text)
        return 0
    code = subprocess.call([*plan["tools"][call["tool"]], *call["words"], *plan["prefix_maps"]])
    _tell(folder, {})
    return exit_code(code)


def main(plan_path: str, stage: str, *command: str) -> None:
    folder = os.environ[CALL_VARIABLE]
    plan: Plan = read(plan_path)
    call: Call = read(f"{folder}/call.json")
    run = {"nvcc": _nvcc, **dict.fromkeys(offload.TOOLS, _offload)}.get(
        call["tool"], _host_compiler
    )
    try:
        sys.exit(run(plan, call, folder, stage, list(command)))
    except untie.RefusedError as error:
        _tell(folder, error.facts)
        if error.lasts:
            untie.leave_placeholder(call)
        sys.exit(not error.lasts)
