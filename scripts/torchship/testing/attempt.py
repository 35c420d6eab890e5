"""One run of a test command, and the results that it left."""

from __future__ import annotations

import json
import signal
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from torchship.core import process, report
from torchship.core.errors import BadInputError
from torchship.testing import junit, results
from torchship.testing.guest.torchship_pytest import RECORD_VARIABLE, SETTLED_VARIABLE
from torchship.testing.results import Case
from torchship.testing.workspace import Workspace

_SEVERITY = ("passed", "flaky", "skipped", "failed")


@dataclass(frozen=True)
class Attempt:
    finished: process.Finished
    cases: dict[str, Case]
    seconds: float

    @property
    def has_failed_case(self) -> bool:
        return any(case.outcome == "failed" for case in self.cases.values())


def ending(finished: process.Finished) -> str:
    if finished.timed_out:
        return "timed out, and was ended with its children"
    if finished.returncode == 128 + signal.SIGKILL:
        return "was killed (exit code 137), most likely for lack of memory"
    with suppress(ValueError):
        return f"crashed with {signal.Signals(finished.returncode - 128).name}"
    return f"failed with exit code {finished.returncode}"


def _add(cases: dict[str, Case], case: Case) -> None:
    """A test reports several times: for its set-up, its subtests and so on. The worst counts."""
    known = cases.get(case.name, replace(case, seconds=0))
    worst = max(known, case, key=lambda each: _SEVERITY.index(each.outcome))
    cases[case.name] = replace(worst, seconds=known.seconds + case.seconds)


def _recorded(path: Path, finished: process.Finished, project: Path) -> dict[str, Case]:
    cases: dict[str, Case] = {}
    running: dict[str, int] = {}

    def add(
        name: str, outcome: results.Outcome, message: str, seconds: float = 0, **at: str
    ) -> None:
        own = name.partition("::")[0]
        file = at.get("file") or (own if (project / own).is_file() else "")
        line = int(at.get("line") or running.get(name, 0))
        _add(cases, Case(name, outcome, message, seconds, file, line))

    for event in results.events(path):
        kind, name = event.pop("event"), event["name"]
        if kind == "start":
            running[name] = event["line"]
        elif kind == "finish":
            running.pop(name, None)
        else:
            # Any other outcome is pytest-rerunfailures', for a try that is repeated.
            add(
                **{
                    **event,
                    "outcome": event["outcome"] if event["outcome"] in _SEVERITY else "flaky",
                }
            )
    for name in running:
        add(name, "failed", "\n".join([f"The process {ending(finished)}.", *finished.tail]))
    return cases


def run(
    workspace: Workspace,
    argv: process.Argv,
    variables: Mapping[str, str],
    *,
    timeout: float | None,
    settled: Collection[str] = (),
) -> Attempt:
    """pytest leaves out the tests named in `settled`."""
    folder, xml = workspace.new_folder(), workspace.new_folder()
    ours = {RECORD_VARIABLE: str(folder / "record"), "TORCHSHIP_TEST_RESULTS": str(xml)}
    if settled:
        (folder / "settled").write_text(json.dumps(list(settled)))
        ours[SETTLED_VARIABLE] = str(folder / "settled")
    started = time.monotonic()
    finished = process.run(
        argv,
        cwd=workspace.cwd,
        env={"GTEST_OUTPUT": f"xml:{xml}/", **variables, **ours},
        timeout=timeout,
        on_line=report.info,
        end_children=True,
    )
    cases = _recorded(folder / "record", finished, workspace.project)
    # pytest's own JUnit file spells the tests that are already here as `tests.test_x::test`.
    known = {name.rpartition("::")[2] for name in cases}
    for path in sorted(xml.rglob("*.xml")):
        # A program that was cut off may have left half a file.
        with suppress(*[BadInputError] * (not finished.ok)):
            for case in junit.read(path):
                if case.name.rpartition("::")[2] not in known:
                    _add(cases, case)
    return Attempt(finished, cases, time.monotonic() - started)
