"""Runs a shard's tests: in one process or one for each file, with reruns, before a deadline."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from torchship import platforms
from torchship.core import process, report
from torchship.core.duration import Duration
from torchship.core.errors import BadInputError
from torchship.platforms.command import UserCommand
from torchship.testing import attempt, scripts, shards
from torchship.testing.attempt import Attempt
from torchship.testing.commands import TestOptions
from torchship.testing.results import Case, Results
from torchship.testing.shards import Shard
from torchship.testing.workspace import Workspace

DEFAULT_COMMAND = "python -m pytest {files}"
_NO_TESTS = "It holds no tests"
_FILES = re.compile(r"""(["']?)(?<!\$)\{files?\}\1""")


@dataclass(frozen=True)
class Suite:
    """A shard, ready to run. `files` is None where the command itself chooses the tests."""

    shard: Shard
    command: str
    files: Sequence[str] | None


def plan(options: TestOptions, project: Path) -> list[Suite]:
    durations = shards.read_durations(options.shards.test_durations)
    suites = []
    for shard in shards.chosen(options.shards, options.shards.shard):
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


@dataclass(frozen=True)
class _Runner:
    workspace: Workspace
    variables: Mapping[str, str]
    deadline: float
    reruns: int = 0
    may_be_empty: bool = False

    def _attempt(self, argv: process.Argv, settled: set[str]) -> Attempt:
        left = None if math.isinf(self.deadline) else max(0.01, self.deadline - time.monotonic())
        return attempt.run(self.workspace, argv, self.variables, timeout=left, settled=settled)

    def run(self, name: str, argv: process.Argv) -> tuple[list[Case], float]:
        """The results after all reruns, and how long the first attempt took."""
        first = latest = self._attempt(argv, set())
        if first.found_no_tests and self.may_be_empty:
            return list(first.cases.values()) or [Case(name, "skipped", _NO_TESTS)], first.seconds
        cases: dict[str, Case] = {}
        settled: set[str] = set()
        for number in range(1, self.reruns + 2):
            finished = latest.finished
            cases |= {key: _merge(cases.get(key), case) for key, case in latest.cases.items()}
            if finished.ok and not latest.has_failed_case:
                # A failure that did not come up again was outside the tests, or in collecting them.
                for key in [key for key, case in cases.items() if case.outcome == "failed"]:
                    cases[key] = replace(cases[key], outcome="flaky")
                break
            if finished.timed_out or not latest.has_failed_case:
                message = "\n".join([f"It {attempt.ending(finished)}.", *finished.tail])
                cases[name] = Case(name, "failed", message)
            if finished.timed_out or number > self.reruns:
                break
            # Where no test is to blame, leaving any out could hide the fault.
            settled = settled | latest.settled if latest.has_failed_case else set()
            report.info(f"Rerun {number} of {self.reruns}: {name}")
            latest = self._attempt(argv, settled)
        return list(cases.values()) or [Case(name, "passed", seconds=first.seconds)], first.seconds


def _deadline(limit: Duration) -> float:
    return time.monotonic() + (limit.seconds or math.inf)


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
    argv = UserCommand("test command", _FILES.sub('"$@"', suite.command), project).argv(variables)
    files = suite.files or []
    separately = bool(files) and options.test_per_file
    batches = {file: [file] for file in files} if separately else {"test command": files}
    may_be_empty = len(batches) > 1 or shard.count > 1
    runner = _Runner(workspace, variables, _deadline(limit), options.test_reruns, may_be_empty)
    found = Results()
    for name, batch in batches.items():
        if time.monotonic() >= runner.deadline:
            found.cases.append(Case(name, "failed", f"Not started: the {limit} were used up."))
            continue
        report.info(f"--> {name if separately else suite.command}")
        # A shell's first argument after the command is its own name.
        arguments: process.Argv = (
            ["test-command", *(project / file for file in batch)] if batch else []
        )
        cases, seconds = runner.run(name, [*argv, *arguments])
        found.cases += cases
        found.durations |= {name: seconds} if separately else _durations(cases, batch)
    if shard.count == 1 and all(case.message == _NO_TESTS for case in found.cases):
        found.cases.append(Case("test command", "failed", "No file holds a test."))
    found.cases = [replace(case, suite=shard.name) for case in found.cases]
    return found


def run_smoke_script(workspace: Workspace, script: Path, options: TestOptions) -> list[Case]:
    python: process.Argv = [workspace.environment.python, script]
    runner = _Runner(workspace, workspace.variables, _deadline(options.test_timeout))
    argv = platforms.host().script(script) if script.suffix == ".sh" else python
    return runner.run(options.smoke_test_script, argv)[0]
