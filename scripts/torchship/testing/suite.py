"""Runs a shard's tests: in one process or one for each file, with reruns, before a deadline."""

from __future__ import annotations

import json
import math
import os
import re
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from torchship import platforms
from torchship.core import files, process, report
from torchship.core.duration import Duration
from torchship.core.errors import BadInputError
from torchship.platforms.command import UserCommand
from torchship.testing import arguments, junit, results, scripts, shards
from torchship.testing.commands import TestOptions
from torchship.testing.guest.torchship_pytest import (
    NO_TESTS_COLLECTED,
    RECORD_VARIABLE,
    SETTLED_VARIABLE,
)
from torchship.testing.results import Case, Results
from torchship.testing.shards import Shard
from torchship.testing.workspace import Workspace

_SEVERITY = ("passed", "flaky", "skipped", "failed")
DEFAULT_COMMAND = "python -m pytest {files}"
_NO_TESTS = "It holds no tests"
_FILES = re.compile(r"""(["']?)(?<!\$)\{files?\}\1""")


@dataclass
class _Attempt:
    """One run of a test command, and the results that it left.

    `settled` holds the keys of the pytest tests that need no rerun.
    """

    finished: process.Finished
    seconds: float
    cases: dict[str, Case] = field(default_factory=dict)
    settled: set[str] = field(default_factory=set)
    found_no_tests: bool = False

    @property
    def has_failed_case(self) -> bool:
        return any(case.outcome == "failed" for case in self.cases.values())

    def add(self, case: Case) -> None:
        """Record a test's report.

        A test reports for its set-up, its subtests and so on. The worst report counts.
        """
        known = self.cases.get(case.name, replace(case, seconds=0))
        worst = max(known, case, key=lambda each: _SEVERITY.index(each.outcome))
        self.cases[case.name] = replace(worst, seconds=known.seconds + case.seconds)


def _ending(finished: process.Finished) -> str:
    if finished.timed_out:
        return "timed out, and was ended with its children"
    if finished.crash == "SIGKILL":
        return "was killed (exit code 137), most likely for lack of memory"
    if finished.crash:
        return f"crashed with {finished.crash}"
    return f"failed with exit code {finished.returncode}"


def _case(event: dict[str, Any], project: Path) -> Case:
    own = event["name"].partition("::")[0]
    return Case(
        event["name"],
        # Any other outcome is pytest-rerunfailures', for a try that is repeated.
        event["outcome"] if event["outcome"] in _SEVERITY else "flaky",
        event["message"],
        event.get("seconds", 0),
        event.get("file") or (own if os.path.isfile(project / own) else ""),
        event.get("line", 0),
    )


def _read_record(result: _Attempt, path: Path, project: Path) -> None:
    running: dict[str, dict[str, Any]] = {}
    failed = set()
    for event in results.events(path):
        kind, key = event["event"], event["key"]
        if kind == "start":
            running[key] = event
        elif kind == "finish":
            running.pop(key, None)
            result.settled.add(key)
        elif kind == "empty":
            result.found_no_tests = result.finished.returncode == NO_TESTS_COLLECTED
        else:
            result.add(_case({**running.get(key, {}), **event}, project))
            failed |= {key} if event["outcome"] == "failed" else set()
    result.settled -= failed
    message = "\n".join([f"The process {_ending(result.finished)}.", *result.finished.tail])
    for event in running.values():
        result.add(_case({**event, "outcome": "failed", "message": message}, project))


def _read_junit(result: _Attempt, folder: Path) -> None:
    # pytest's own JUnit file spells the tests that are already here as `tests.test_x::test`.
    known = {name.rpartition("::")[2] for name in result.cases}
    for path in sorted(folder.rglob("*.xml")):
        try:
            cases = junit.read(path)
        except BadInputError:
            # A program that was cut off may have left half a file.
            if result.finished.ok:
                raise
            continue
        for case in cases:
            if case.name.rpartition("::")[2] not in known:
                result.add(case)


def _run_once(
    workspace: Workspace,
    argv: process.Argv,
    variables: Mapping[str, str],
    *,
    timeout: float | None,
    settled: Collection[str] = (),
) -> _Attempt:
    """Run the test command once. pytest leaves out the tests named in `settled`."""
    folder, xml = workspace.new_folder(), workspace.new_folder()
    ours = {RECORD_VARIABLE: str(folder / "record"), "TORCHSHIP_TEST_RESULTS": str(xml)}
    if settled:
        (folder / "settled").write_text(json.dumps(list(settled)))
        ours[SETTLED_VARIABLE] = str(folder / "settled")
    # pytest names files from the folder that it starts in, which is far from the project.
    way = str(Path(files.relative(workspace.project.resolve(), workspace.cwd.resolve()))) + os.sep
    detour = re.compile(rf"(?:(?<![\w./-])|(?<=\dm)){re.escape(way)}")
    started = time.monotonic()
    finished = process.run(
        argv,
        cwd=workspace.cwd,
        env={"GTEST_OUTPUT": f"xml:{xml}/", **variables, **ours},
        timeout=timeout,
        on_line=lambda line: report.info(detour.sub("", line)),
        end_children=True,
    )
    result = _Attempt(finished, time.monotonic() - started)
    _read_record(result, folder / "record", workspace.project)
    _read_junit(result, xml)
    return result


@dataclass(frozen=True)
class Suite:
    """A shard, ready to run. `files` is None where the command itself chooses the tests.

    `script_arguments` follow a command that is a script.
    """

    shard: Shard
    command: str
    files: Sequence[str] | None
    script_arguments: Sequence[str] = ()


def plan(options: TestOptions, project: Path) -> list[Suite]:
    durations = shards.read_durations(options.shards.test_durations)
    suites = []
    for shard in shards.chosen(options.shards, options.shards.shard):
        command = shard.command or options.test_command
        patterns = shard.files or options.test_files
        wants_files = patterns or options.test_per_file or shard.count > 1
        if wants_files or (shard.name and not command):
            command = command or DEFAULT_COMMAND
        following: Sequence[str] = ()
        if command:
            command, following = arguments.handed_to(command, options.test_arguments, project)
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
            suites.append(Suite(shard, command, None, following))
    if options.test_arguments and not suites:
        raise BadInputError(
            "There are arguments for the tests, and no test command.",
            fix='Add --test-command "python -m pytest", or set test-command in the config.',
        )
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

    def _attempt(self, argv: process.Argv, settled: set[str]) -> _Attempt:
        left = None if math.isinf(self.deadline) else max(0.01, self.deadline - time.monotonic())
        return _run_once(self.workspace, argv, self.variables, timeout=left, settled=settled)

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
                message = "\n".join([f"It {_ending(finished)}.", *finished.tail])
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


def found_no_tests(found: Results) -> bool:
    """Whether the test commands ran, and none had a test to run."""
    tests = [case for case in found.cases if case.kind == "test"]
    return bool(tests) and all(case.message == _NO_TESTS for case in tests)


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
    is_part = shard.count > 1 or bool(options.test_arguments)
    may_be_empty = len(batches) > 1 or is_part
    runner = _Runner(workspace, variables, _deadline(limit), options.test_reruns, may_be_empty)
    found = Results()
    for name, batch in batches.items():
        if time.monotonic() >= runner.deadline:
            found.cases.append(Case(name, "failed", f"Not started: the {limit} were used up."))
            continue
        report.info(f"--> {name if separately else suite.command}")
        # A shell's first argument after the command is its own name.
        paths: process.Argv = ["test-command", *(project / file for file in batch)] if batch else []
        cases, seconds = runner.run(name, [*argv, *paths, *suite.script_arguments])
        found.cases += cases
        found.durations |= {name: seconds} if separately else _durations(cases, batch)
    if not is_part and found_no_tests(found):
        found.cases.append(Case("test command", "failed", "No file holds a test."))
    found.cases = [replace(case, suite=shard.name) for case in found.cases]
    return found


def run_smoke_script(workspace: Workspace, script: Path, options: TestOptions) -> list[Case]:
    python: process.Argv = [workspace.environment.python, script]
    runner = _Runner(workspace, workspace.variables, _deadline(options.test_timeout))
    argv = platforms.host().script(script) if script.suffix == ".sh" else python
    return runner.run(options.smoke_test_script, argv)[0]
