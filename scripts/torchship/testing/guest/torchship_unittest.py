"""Lets unittest discover tests in the wheel's packages, and records its results as pytest's are."""

from __future__ import annotations

import json
import os
import re
import sys
import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torchship.testing.guest.torchship_pytest import OUTER_VARIABLE, RECORD_VARIABLE
else:
    from torchship_pytest import OUTER_VARIABLE, RECORD_VARIABLE

# The lists of a result, with the outcome that each stands for.
_LISTS = {
    "errors": "failed",
    "failures": "failed",
    "unexpectedSuccesses": "failed",
    "skipped": "skipped",
    "expectedFailures": "skipped",
}
_REASONS = {"unexpectedSuccesses": "unexpected success", "expectedFailures": "expected to fail"}


class Recorder:
    def __init__(self, result: Any, guard: Any) -> None:
        self.result, self.guard, self.path = result, guard, os.environ[RECORD_VARIABLE]
        self.seen, self.started = dict.fromkeys(_LISTS, 0), 0.0
        steps = {
            "startTestRun": self._start_run,
            "startTest": self._start,
            "stopTest": self._stop,
            "stopTestRun": self._stop_run,
        }
        for name, step in steps.items():
            setattr(result, name, self._after(getattr(result, name), step))

    @staticmethod
    def _after(first: Any, second: Any) -> Any:
        return lambda *arguments: (first(*arguments), second(*arguments))[0]

    def _emit(self, name: str, **event: Any) -> None:
        with open(self.path, "a", encoding="utf-8") as file:
            file.write(json.dumps({**event, "name": name, "key": f"unittest {name}"}) + "\n")

    def _place(self, trace: str) -> dict[str, Any]:
        """The deepest line of the traceback that lies in the project."""
        project = self.guard.project + os.sep
        for file, line in reversed(re.findall(r'(?m)^  File "(.*)", line (\d+)', trace)):
            if (path := self.guard.in_project(file)).startswith(project) and os.path.isfile(path):
                return {"file": path[len(project) :], "line": int(line)}
        return {}

    def _report_new(self) -> None:
        for kind, outcome in _LISTS.items():
            entries = getattr(self.result, kind)
            for entry in entries[self.seen[kind] :]:
                pair: tuple[Any, str] = entry if isinstance(entry, tuple) else (entry, "")
                test, text, place = pair[0], _REASONS.get(kind, pair[1]), self._place(pair[1])
                if kind in ("errors", "failures"):
                    causes = re.findall(r"(?m)^(?!Traceback )[\w.]+(?::.*)?$", text) or [""]
                    text = f"{causes[-1]}\n\n{text[-4000:]}"
                # A subtest counts towards its test.
                name = getattr(test, "test_case", test).id()
                self._emit(name, event="report", outcome=outcome, message=text[:8000], **place)
            self.seen[kind] = len(entries)

    def _start_run(self) -> None:
        os.environ[OUTER_VARIABLE] = "unittest"

    def _start(self, test: Any) -> None:
        self.started = time.monotonic()
        self._emit(test.id(), event="start")

    def _stop(self, test: Any) -> None:
        seconds = time.monotonic() - self.started if self.started else 0
        self._emit(test.id(), event="report", outcome="passed", message="", seconds=seconds)
        self._report_new()
        self._emit(test.id(), event="finish")
        self.started = 0

    def _stop_run(self) -> None:
        self._report_new()
        if not (self.result.testsRun or any(self.seen.values())):
            self._emit("unittest", event="report", outcome="skipped", message="It found no tests")
        os.environ.pop(OUTER_VARIABLE, None)


def _record(runner: Any, guard: Any) -> None:
    make = runner._makeResult

    def make_result(self: Any) -> Any:
        result = make(self)
        # A run that a test starts is that test's business.
        if RECORD_VARIABLE in os.environ and OUTER_VARIABLE not in os.environ:
            Recorder(result, guard)
        return result

    runner._makeResult = make_result


def _discover(loader: Any, guard: Any) -> None:
    find = loader._find_test_path

    def find_test_path(self: Any, path: str, pattern: str, *more: Any, **options: Any) -> Any:
        guard.collects_sources = not os.path.abspath(path).startswith(guard.site)
        try:
            return find(self, path, pattern, *more, **options)
        except ImportError:
            # It insists on the very file that it found, and got the wheel's.
            if (name := self._get_name_from_path(path)).partition(".")[0] not in guard.names:
                raise
            return self.loadTestsFromModule(sys.modules[name], pattern=pattern), False

    loader._find_test_path = find_test_path


def adapt(module: Any, guard: Any) -> None:
    if module.__name__ == "unittest.loader":
        _discover(module.TestLoader, guard)
    else:
        _record(module.TextTestRunner, guard)
