"""What ccache runs when it cannot serve a compile at once: first to preprocess, then to compile."""

from __future__ import annotations

import json
import os
import subprocess
import sys

from . import any_python, arguments, hidden_inputs, job_slots, precompile
from .plan import CALL_VARIABLE, FACTS, cpu_seconds, exit_code, read, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .records import Call, Facts, Plan

# Exit codes: nvcc itself has to do this compile; some architectures were compiled, as asked.
LEFT_TO_NVCC, ONLY_PARTS = 96, 97
_KILLED = 128
# The file in a call's folder that says why it was not cached.
OBSTACLE = "obstacle.json"


def _note_python_header(call: Call, folder: str, python_header: str) -> None:
    write(f"{folder}/preprocessed.json", [python_header, cpu_seconds()])
    if python_header:
        # No other Python can use this object, so none need wait for it.
        job_slots.give_up(call["claim"])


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


def _host_compiler(plan: Plan, call: Call, folder: str, stage: str, command: list[str]) -> int:
    if stage == "preprocess":
        code, text, obstacle = hidden_inputs.preprocess(command)
        _note_python_header(call, folder, any_python.python_header(plan, text))
        return _refuse(folder, obstacle) if obstacle else code
    code = subprocess.call(precompile.with_header(plan, command))
    _tell(folder, {})
    return exit_code(code)


def _nvcc(plan: Plan, call: Call, folder: str, stage: str, command: list[str]) -> int:
    from . import nvcc

    try:
        compiling = nvcc.Compile(plan, call, folder)
        if number := os.environ.get(nvcc.STAGE_VARIABLE):
            compiling.run_stage(int(number), arguments.value_of(command, "-o"))
        elif stage == "preprocess":
            text, python_header = compiling.preprocess()
            sys.stdout.buffer.write(text)
            _note_python_header(call, folder, python_header)
        elif not os.path.exists(f"{folder}/read.json"):
            return LEFT_TO_NVCC
        else:
            is_whole = compiling.compile()
            _tell(folder, {"assembled": not compiling.made_device_code})
            return 0 if is_whole else ONLY_PARTS
    except nvcc.HiddenInputError as error:
        return _refuse(folder, str(error))
    except nvcc.StepError as error:
        code, output = error.args
        # A step that was killed would be killed again. Of any other failure, nvcc is the judge.
        if code < _KILLED:
            return LEFT_TO_NVCC
        sys.stderr.buffer.write(output)
        return int(code)
    return 0


def main(plan_path: str, stage: str, *command: str) -> None:
    folder = os.environ[CALL_VARIABLE]
    plan: Plan = read(plan_path)
    call: Call = read(f"{folder}/call.json")
    run = _nvcc if call["tool"] == "nvcc" else _host_compiler
    sys.exit(run(plan, call, folder, stage, list(command)))
