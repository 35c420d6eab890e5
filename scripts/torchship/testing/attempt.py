"""One run of a test command, and the results that it left."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from torchship.core import files, process, report
from torchship.core.errors import BadInputError
from torchship.testing import junit, results
from torchship.testing.guest.torchship_pytest import (
    NO_TESTS_COLLECTED,
    RECORD_VARIABLE,
    SETTLED_VARIABLE,
)
from torchship.testing.results import Case
from torchship.testing.workspace import Workspace

_SEVERITY = ("passed", "flaky", "skipped", "failed")


@dataclass
class Attempt:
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


def ending(finished: process.Finished) -> str:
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


def _read_record(result: Attempt, path: Path, project: Path) -> None:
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
    message = "\n".join([f"The process {ending(result.finished)}.", *result.finished.tail])
    for event in running.values():
        result.add(_case({**event, "outcome": "failed", "message": message}, project))


def _read_junit(result: Attempt, folder: Path) -> None:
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


def run(
    workspace: Workspace,
    argv: process.Argv,
    variables: Mapping[str, str],
    *,
    timeout: float | None,
    settled: Collection[str] = (),
) -> Attempt:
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
    result = Attempt(finished, time.monotonic() - started)
    _read_record(result, folder / "record", workspace.project)
    _read_junit(result, xml)
    return result
