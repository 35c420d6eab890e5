"""Has coverage.py see the installed files as the project's own, and measures for test-coverage.

So the project's settings mean what they do in the checkout, whoever starts coverage.py.
Run as a script, it prints what was measured as JSON.
"""

from __future__ import annotations

import atexit
import glob
import json
import os
import sys
import uuid
from typing import Any

# Names the folder for the data. The second is set below a command that measures by itself.
FOLDER_VARIABLE = "TORCHSHIP_TEST_COVERAGE"
_THEIRS_VARIABLE = "TORCHSHIP_TEST_COVERAGE_BY_COMMAND"
_QUIET = ["no-data-collected", "module-not-imported", "module-not-measured"]
_automatic: list[Any] = []


def _installed_places(guard: Any) -> dict[str, str]:
    """The project's place for each installed one."""
    if guard.editable:
        return {guard.editable: guard.project}
    site = os.path.realpath(guard.site)
    return {
        os.path.join(site, name if os.path.isdir(source) else f"{name}.py"): source
        for name, source in guard.sources.items()
    }


def _map_paths(files: Any, guard: Any) -> None:
    actual_path, places = files.actual_path, _installed_places(guard)
    own = os.path.dirname(os.path.realpath(__file__)) + os.sep

    def mapped(path: str) -> Any:
        if path.startswith(own):
            # torchship's scripts count as installed, so that nobody measures them.
            return os.path.join(os.path.realpath(guard.site), path[len(own) :])
        for installed, source in {**places, guard.start: guard.project}.items():
            if path == installed or path.startswith(installed + os.sep):
                twin = source + path[len(installed) :]
                # A path that is not there is a pattern.
                if os.path.exists(twin) or not os.path.exists(path):
                    return actual_path(twin)
        return actual_path(path)

    files.actual_path = mapped


def _copy_data(measurer: Any, folder: str) -> None:
    """Have every measurement reach the folder, and one by the command take the place of ours."""
    start, save = measurer.start, measurer.save

    def started(self: Any) -> None:
        if self not in _automatic:
            _finish()
        if {"pytest_cov.engine", "coverage.cmdline"} & {*sys.modules}:
            os.environ[_THEIRS_VARIABLE] = "1"
            with open(os.path.join(folder, "config"), "w", encoding="utf-8") as file:
                file.write(self.config.config_file or "")
        start(self)

    def saved(self: Any) -> None:
        from coverage import CoverageData

        save(self)
        kind = "theirs" if _THEIRS_VARIABLE in os.environ else "ours"
        CoverageData(os.path.join(folder, f"{kind}.{uuid.uuid4().hex}")).update(self.get_data())

    measurer.start, measurer.save = started, saved


def adapt(control: Any, guard: Any) -> None:
    _map_paths(sys.modules["coverage.files"], guard)
    if folder := os.environ.get(FOLDER_VARIABLE):
        _copy_data(control.Coverage, folder)


def _finish() -> None:
    while _automatic:
        each = _automatic.pop()
        each.stop()
        each.save()


def measure(guard: Any) -> None:
    """Measure this process by the project's settings. With no choice of files, take the wheel's."""
    if _THEIRS_VARIABLE in os.environ:
        return
    import coverage

    here = os.getcwd()
    os.chdir(guard.start)
    try:
        data = os.path.join(os.environ[FOLDER_VARIABLE], "raw")
        each = coverage.Coverage(data_file=data, data_suffix=True)
        config = vars(each.config)
        if not any(map(config.get, ("source", "source_pkgs", "source_dirs", "run_include"))):
            # coverage.py reports the files that never ran only for what is named as a folder.
            places = {n: guard.sources.get(n, os.path.join(guard.site, n)) for n in guard.names}
            each.set_option("run:source", [p if os.path.isdir(p) else n for n, p in places.items()])
        each.set_option("run:disable_warnings", [*config["disable_warnings"], *_QUIET])
        _automatic.append(each)
        each.start()
    finally:
        os.chdir(here)
    atexit.register(_finish)


def _lines(measured: Any, file: str, found: dict[str, Any]) -> dict[int, bool]:
    missing = set(found["missing_lines"])
    return {line: line not in missing for line in measured.analysis2(file)[1]}


def _branches(found: dict[str, Any]) -> dict[str, bool]:
    kinds = {"missing_branches": False, "executed_branches": True}
    return {f"{a}:{b}": taken for kind, taken in kinds.items() for a, b in found.get(kind, ())}


def _report(folder: str) -> dict[str, Any]:
    import coverage

    theirs = glob.glob(os.path.join(glob.escape(folder), "theirs.*"))
    data = theirs or glob.glob(os.path.join(glob.escape(folder), "ours.*"))
    config: Any = True
    if theirs:
        with open(os.path.join(folder, "config"), encoding="utf-8") as file:
            config = file.read() or False
    measured = coverage.Coverage(data_file=os.path.join(folder, "all"), config_file=config)
    measured.combine(data, strict=True)
    exported = os.path.join(folder, "all.json")
    measured.json_report(outfile=exported, ignore_errors=True)
    with open(exported, encoding="utf-8") as file:
        files = json.load(file)["files"]
    return {
        "lines": {name: _lines(measured, name, found) for name, found in files.items()},
        "branches": {name: _branches(found) for name, found in files.items()},
        # A command that measures by itself also judges by itself.
        "required": 0 if theirs else measured.get_option("report:fail_under"),
        "precision": measured.get_option("report:precision"),
    }


if __name__ == "__main__":
    with open(sys.argv[2], "w", encoding="utf-8") as answer:
        json.dump(_report(sys.argv[1]), answer)
