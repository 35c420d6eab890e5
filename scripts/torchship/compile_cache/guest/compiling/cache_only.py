"""A wrapper that only puts ccache before a compiler, where there are no shards to serve."""

from __future__ import annotations

import json
import os
import sys

from . import arguments, ccache_variables, hidden_inputs
from .plan import CALL_VARIABLE, read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .records import CacheOnlyPlan


def _note(plan: CacheOnlyPlan, obstacle: str) -> None:
    with open(plan["not_cached"], "a") as log:
        log.write(json.dumps([os.environ[CALL_VARIABLE], obstacle]) + "\n")


def main(plan_path: str, stage: str, *command: str) -> None:
    plan: CacheOnlyPlan = read(plan_path)
    if stage == "preprocess":
        code, text, obstacle = hidden_inputs.preprocess(list(command))
        if obstacle:
            # A failure has ccache run the compiler, and keep nothing.
            _note(plan, obstacle)
            sys.exit(1)
        sys.stdout.buffer.write(text)
        sys.exit(code)
    words = arguments.with_response_files(list(command[1:]))
    os.environ[CALL_VARIABLE] = " ".join(arguments.sources(words))
    if "-c" in words and (obstacle := hidden_inputs.in_command(words)):
        _note(plan, obstacle)
        os.execv(command[0], command)
    settings = {
        **plan["settings"],
        "PATH": os.pathsep.join([os.environ.get("PATH", os.defpath), plan["hooks"]]),
        # They shape an object without being flags, and a build may change them for each call.
        "CCACHE_NAMESPACE": ":".join(os.environ.get(name, "") for name in plan["keys"]),
    }
    os.execve(plan["ccache"], [plan["ccache"], *command], ccache_variables.for_ccache(settings))
