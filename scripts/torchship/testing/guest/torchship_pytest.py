"""A pytest plugin that writes each result as it comes, and leaves out what already passed.

Unlike a JUnit file, its record survives a crash and names the test that was running.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
from importlib import import_module
from typing import Any

RECORD_VARIABLE = "TORCHSHIP_TEST_RECORD"
SETTLED_VARIABLE = "TORCHSHIP_TEST_SETTLED"
OUTER_VARIABLE = "TORCHSHIP_TEST_SESSION"
NO_TESTS_COLLECTED = 5


def identify(config: Any, node_id: str) -> str:
    """The test's name, with its file given from the project's folder whatever pytest's root."""
    file, separator, rest = node_id.partition("::")
    path = os.path.realpath(os.path.join(str(config.rootdir), file))
    project = os.environ["TORCHSHIP_PROJECT"] + os.sep
    inside = path.startswith(project) and os.path.isfile(path)
    return path[len(project) :] + separator + rest if inside else node_id


def describe_call() -> str:
    """A script may run one test under several settings, and a pass counts only for its own."""
    passing = ("TORCHSHIP_TEST_", "GTEST_OUTPUT")
    variables = sorted(item for item in os.environ.items() if not item[0].startswith(passing))
    call = ascii([sys.argv, os.getcwd(), variables])
    return hashlib.sha256(call.encode()).hexdigest()[:16]


def key_of(config: Any, node_id: str) -> str:
    return f"{config.torchship_call} {node_id}"


class Selector:
    def __init__(self, path: str) -> None:
        with open(path, encoding="utf-8") as file:
            self.settled = set(json.load(file))

    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> None:
        done = {item for item in items if key_of(config, item.nodeid) in self.settled}
        config.hook.pytest_deselected(items=list(done))
        items[:] = [item for item in items if item not in done]

    def pytest_sessionfinish(self, session: Any) -> None:
        # A script may run pytest several times, and have nothing left to repeat in some.
        if session.exitstatus == NO_TESTS_COLLECTED:
            session.exitstatus = 0


class Recorder:
    def __init__(self, config: Any, path: str) -> None:
        self.config = config
        self.path = path

    def emit(self, node_id: str, **event: Any) -> None:
        event.update(name=identify(self.config, node_id), key=key_of(self.config, node_id))
        with open(self.path, "a", encoding="utf-8") as file:
            file.write(json.dumps(event) + "\n")

    def place(self, report: Any) -> dict[str, Any]:
        """The deepest line of the traceback that lies in the project."""
        trace = getattr(getattr(report.longrepr, "reprtraceback", None), "reprentries", ())
        places = [getattr(entry, "reprfileloc", None) for entry in trace]
        project = os.environ["TORCHSHIP_PROJECT"] + os.sep
        for place in filter(None, reversed(places)):
            path = os.path.realpath(str(place.path))
            if path.startswith(project) and os.path.isfile(path):
                return {"file": path[len(project) :], "line": place.lineno}
        return {}

    def record(self, report: Any) -> None:
        message = ""
        if report.failed:
            crash = getattr(getattr(report.longrepr, "reprcrash", None), "message", "")
            text = report.longreprtext[-4000:]
            message = f"{crash or text.strip().rpartition(chr(10))[2]}\n\n{text}"
        elif report.skipped:
            reason = (
                report.longrepr[2] if isinstance(report.longrepr, tuple) else "expected to fail"
            )
            message = str(reason).replace("Skipped: ", "", 1)
        self.emit(
            report.nodeid,
            event="report",
            outcome=report.outcome,
            seconds=getattr(report, "duration", 0),
            message=message[:8000],
            **(self.place(report) if report.failed else {}),
        )

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.record(report)

    def pytest_runtest_logstart(self, nodeid: str, location: Any) -> None:
        self.emit(nodeid, event="start", line=(location[1] or 0) + 1)

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.record(report)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.emit(nodeid, event="finish")

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if exitstatus == NO_TESTS_COLLECTED:
            self.emit("", event="empty")

    def pytest_unconfigure(self) -> None:
        os.environ.pop(OUTER_VARIABLE, None)


def _led_to_the_wheel(import_path: Any, guard: Any) -> Any:
    """pytest's importer, which takes the module of a file in a package from the installed one."""

    def led(path: Any, *arguments: Any, **options: Any) -> Any:
        file, mode = guard.in_project(str(path)), options.get("mode", "prepend")
        by_path = getattr(mode, "value", mode) == "importlib"
        root, name = guard.module_of(file)
        if name == "__init__":
            # The repository's own would import the sources, and is no part of what users get.
            return type(sys)(name)
        if not name:
            if by_path and (package := guard.package_around(file)):
                # pytest would load it from the sources, as the parent of this file.
                import_module(package)
            return import_path(path, *arguments, **options)
        if not by_path and root not in sys.path:
            sys.path.insert(0, root)
        return import_module(name)

    return led


def _take_the_wheels_conftests(manager: Any, guard: Any) -> None:
    """pytest first loads those of the working folder, and refuses one module under two paths."""
    load = manager._importconftest

    def led(path: Any, *arguments: Any, **options: Any) -> Any:
        _, name = guard.module_of(guard.in_project(str(path)))
        shipped = os.path.join(guard.site, *name.split(".")) + ".py"
        is_shipped = name.partition(".")[0] in guard.names and os.path.isfile(shipped)
        return load(type(path)(shipped) if is_shipped else path, *arguments, **options)

    manager._importconftest = led


def pytest_load_initial_conftests(early_config: Any) -> None:
    # pytest would keep its rewritten tests in the project, and has no option for them alone.
    vars(sys.modules["_pytest.assertion.rewrite"])["try_makedirs"] = lambda folder: False
    guard = sys.modules["torchship_guard"].GUARD
    asked = early_config.known_args_namespace
    # A package's own test() names itself, or the folder in which it is installed.
    site = os.path.realpath(guard.site)
    installed = (os.path.realpath(each).startswith(site) for each in asked.file_or_dir)
    guard.collects_sources = not (getattr(asked, "pyargs", False) or any(installed))
    if not guard.collects_sources:
        _take_the_wheels_conftests(early_config.pluginmanager, guard)
    # A pattern that takes every module says nothing of which ones are tests.
    guard.test_files = [each for each in early_config.getini("python_files") if each != "*.py"]
    for name in ("_pytest.config", "_pytest.python", "_pytest.doctest"):
        names = vars(import_module(name))
        if "import_path" in names and not hasattr(names["import_path"], "is_led"):
            names["import_path"] = _led_to_the_wheel(names["import_path"], guard)
            names["import_path"].is_led = True


def pytest_configure(config: Any) -> None:
    is_worker = hasattr(config, "workerinput")
    # A pytest that a test starts is that test's business.
    if RECORD_VARIABLE not in os.environ or (OUTER_VARIABLE in os.environ and not is_worker):
        return
    config.torchship_call = os.environ.setdefault(OUTER_VARIABLE, describe_call())
    if SETTLED_VARIABLE in os.environ:
        config.pluginmanager.register(Selector(os.environ[SETTLED_VARIABLE]))
    if not is_worker:
        config.pluginmanager.register(Recorder(config, os.environ[RECORD_VARIABLE]))
