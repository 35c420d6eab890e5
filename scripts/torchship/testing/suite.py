"""Runs a shard's tests: in one process or one for each file, with reruns, before a deadline."""

from __future__ import annotations

import math
import re
import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from torchship.core import process, report
from torchship.core.errors import BadInputError
from torchship.testing import attempt, scripts, shards
from torchship.testing.commands import TestOptions
from torchship.testing.guest.torchship_pytest import NO_TESTS_COLLECTED
from torchship.testing.results import Case, Results
from torchship.testing.shards import Shard
from torchship.testing.workspace import Workspace

DEFAULT_COMMAND = "python -m pytest {files}"
_FILES = re.compile(r"""(["']?)(?<!\$)\{files?\}\1""")


@dataclass(frozen=True)
class Suite:
    """A shard, ready to run. `files` is None where the command itself chooses the tests."""

    shard: Shard
    command: str
    files: Sequence[str] | None


def plan(options: TestOptions, project: Path) -> list[Suite]:
    durations = shards.read_durations(options.test_durations)
    suites = []
    for shard in shards.chosen(options, options.shard):
        command = shard.command or options.test_command
        patterns = shard.files or options.test_files
        wants_files = patterns or options.test_per_file or shard.count > 1
        if wants_files or (shard.name and not command):
            command = command or DEFAULT_COMMAND
        if _FILES.search(command):
            found = shards.find_files(project, patterns)
            part = shards.balance(found, durations, shard.count)[shard.number - 1]
            suites.append(Suite(shard, command, part))
        elif shard.files or (wants_files and not shard.command):
            raise BadInputError(
                "The test command does not say where the test files go.",
                details=[command],
                fix="Write {files} in place of the tests' folder, as in `pytest -v {files}`.",
            )
        elif command:
            suites.append(Suite(shard, command, None))
    return suites


def _merge(known: Case | None, latest: Case) -> Case:
    if known and known.outcome in ("failed", "flaky") and latest.outcome != "failed":
        return replace(known, outcome="flaky")
    return latest


def _run_with_reruns(
    workspace: Workspace,
    name: str,
    argv: process.Argv,
    variables: Mapping[str, str],
    *,
    reruns: int,
    deadline: float,
    may_be_empty: bool,
) -> tuple[list[Case], float]:
    """The results, and how long the first attempt took."""
    cases: dict[str, Case] = {}
    settled: list[str] = []
    first_seconds = 0.0
    for number in range(reruns + 1):
        if number:
            report.info(f"Rerun {number} of {reruns}: {name}")
        left = None if math.isinf(deadline) else max(0.01, deadline - time.monotonic())
        latest = attempt.run(workspace, argv, variables, timeout=left, settled=settled)
        finished, first_seconds = latest.finished, first_seconds or latest.seconds
        cases |= {key: _merge(cases.get(key), case) for key, case in latest.cases.items()}
        if finished.returncode == NO_TESTS_COLLECTED and may_be_empty and not number:
            return list(cases.values()) or [
                Case(name, "skipped", "It holds no tests")
            ], first_seconds
        if finished.ok and not latest.has_failed_case:
            # What failed earlier and did not come up again was a crash, or a failed collection.
            cases = {
                key: _merge(case, Case(key, "passed")) if case.outcome == "failed" else case
                for key, case in cases.items()
            }
            return list(cases.values()) or [
                Case(name, "passed", seconds=first_seconds)
            ], first_seconds
        if latest.has_failed_case:
            settled = [key for key, case in cases.items() if case.outcome != "failed"]
        else:
            message = "\n".join([f"It {attempt.ending(finished)}.", *finished.tail])
            cases[name] = Case(name, "failed", message, latest.seconds)
            # No test is to blame, so leaving any out could hide the fault.
            settled = []
        if finished.timed_out:
            message = f"It {attempt.ending(finished)}. Raise test-timeout if it is only slow."
            cases.setdefault(name, Case(name, "failed", message))
            break
    return list(cases.values()), first_seconds


def _durations(cases: Sequence[Case], files: Sequence[str]) -> dict[str, float]:
    seconds = dict.fromkeys(files, 0.0)
    for case in cases:
        if (file := case.name.partition("::")[0]) in seconds:
            seconds[file] += case.seconds
    return {file: total for file, total in seconds.items() if total}


def run(workspace: Workspace, suite: Suite, options: TestOptions) -> Results:
    shard, project = suite.shard, workspace.project
    if suite.files is not None and not suite.files:
        return Results(notes=[f"Shard {shard.name} has no test files: there are too few."])
    variables = scripts.with_variables(workspace.variables, shard.environment)
    variables["TORCHSHIP_SHARD"] = shard.name
    limit = shard.timeout or options.test_timeout
    deadline = time.monotonic() + (limit.seconds or math.inf)
    argv = scripts.argv(_FILES.sub('"$@"', suite.command), project)
    files = suite.files or []
    separately = bool(files) and options.test_per_file
    batches = {file: [file] for file in files} if separately else {"test command": files}
    found = Results()
    for name, batch in batches.items():
        if time.monotonic() >= deadline:
            found.cases.append(Case(name, "failed", f"Not started: the {limit} were used up."))
            continue
        report.info(f"--> {name if separately else shlex.quote(suite.command)}")
        cases, seconds = _run_with_reruns(
            workspace,
            name,
            # A shell's first argument after the command is its own name.
            [*argv, *["test-command"] * bool(batch), *(project / file for file in batch)],
            variables,
            reruns=options.test_reruns,
            deadline=deadline,
            may_be_empty=len(batches) > 1 or shard.count > 1,
        )
        found.cases += cases
        found.durations |= {name: seconds} if separately else _durations(cases, batch)
    found.cases = [replace(case, suite=shard.name) for case in found.cases]
    return found


def run_smoke_script(workspace: Workspace, script: Path, options: TestOptions) -> list[Case]:
    interpreter = "bash" if script.suffix == ".sh" else workspace.environment.python
    deadline = time.monotonic() + (options.test_timeout.seconds or math.inf)
    return _run_with_reruns(
        workspace,
        options.smoke_test_script,
        [interpreter, script],
        workspace.variables,
        reruns=0,
        deadline=deadline,
        may_be_empty=False,
    )[0]
