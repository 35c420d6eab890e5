"""Started with each Python of a test run, so that the wheel's packages come from the wheel.

The project's sources are in sight, so that a test runner collects what it does in the checkout.
Of those, only the tests are ever imported.
"""

from __future__ import annotations

import fnmatch
import json
import os
import re
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from typing import Any

# The guest that adapts each of these modules, once it is imported.
_ADAPTERS = {
    "coverage.control": "torchship_coverage",
    "unittest.loader": "torchship_unittest",
    "unittest.runner": "torchship_unittest",
}
_TEST_NAME = re.compile(r"conftest|(.*_)?(unit)?tests?(_.*)?")
_search = PathFinder.find_spec


def _has_init(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "__init__.py"))


def _steps(path: str, top: str) -> list[str] | None:
    """The names that lead from `top` to `path`, or None if it lies elsewhere."""
    if path == top:
        return []
    return path[len(top) + 1 :].split(os.sep) if path.startswith(top + os.sep) else None


def _dotted(steps: list[str]) -> str:
    return re.sub(r"(\.__init__)?\.py$", "", ".".join(steps))


class Guard:
    """Where each module comes from.

    `sources` has the project's folder or file of each of the wheel's `names`. `start` is the
    folder of links in which commands start, and `editable` the copy that is installed, if any.
    """

    def __init__(
        self,
        names: list[str],
        site: str,
        sources: dict[str, str],
        project: str,
        start: str,
        editable: str,
    ) -> None:
        self.names, self.site, self.sources = names, site, sources
        self.project, self.start, self.editable = project, start, editable
        # A test runner sets these. Its tests then have the project's data beside them.
        self.collects_sources = False
        self.test_files: list[str] = []

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """Stands in for PathFinder's, on which the import hooks of pytest and others rest too."""
        top, _, inner = name.partition(".")
        if top not in self.names:
            spec = _search(name, path, target)
            return _adapted(spec) if spec and name in _ADAPTERS else spec
        if inner:
            return self._find_inner(name, _search(name, path, target))
        # An editable install is a folder inside the environment, or has a finder of its own.
        inside = os.path.realpath(sys.prefix) + os.sep
        own = (each for each in sys.path if os.path.realpath(each).startswith(inside))
        spec = _search(name, list(own) if self.editable else [self.site])
        if spec and spec.submodule_search_locations is not None:
            # A namespace package would otherwise search `sys.path` again whenever that changes.
            spec.submodule_search_locations = list(spec.submodule_search_locations)
        return spec

    def _is_test(self, word: str) -> bool:
        patterns = (fnmatch.fnmatch(f"{word}.py", each) for each in self.test_files)
        return bool(_TEST_NAME.fullmatch(word)) or any(patterns)

    def _find_inner(self, name: str, installed: ModuleSpec | None) -> ModuleSpec | None:
        top, *parents, last = name.split(".")
        if top not in self.sources or not self._is_test(last):
            return installed
        folders = installed and installed.submodule_search_locations
        # A package such as test_utils is for the library's users.
        if installed and not (self.collects_sources and (not folders or last in ("test", "tests"))):
            return installed
        spec = _search(name, [os.path.join(self.sources[top], *parents)])
        if spec and spec.submodule_search_locations is not None:
            # The build may have added to it.
            spec.submodule_search_locations = [*spec.submodule_search_locations, *(folders or ())]
        return spec or installed

    def in_project(self, path: str) -> str:
        """The path of a file as the project has it, however a command came to it."""
        folder, name = os.path.split(os.path.abspath(path))
        folder = os.path.realpath(folder)
        # Where links cannot be made, the start folder holds copies.
        steps = _steps(folder, self.start)
        copied = steps is not None and os.path.exists(os.path.join(self.project, *steps, name))
        return (
            os.path.join(self.project, *steps or (), name) if copied else os.path.join(folder, name)
        )

    def module_of(self, file: str) -> tuple[str, str]:
        """The folder that this file of the project is imported from, and its name there.

        Both are empty for a file that a test runner may import in its own way.
        """
        for top, source in self.sources.items():
            if (steps := _steps(file, source)) is None:
                continue
            shipped = os.path.isfile(os.path.join(self.site, top, *steps)) and not any(
                self._is_test(_dotted([step])) for step in steps
            )
            if not steps or shipped or _has_init(os.path.dirname(file)):
                return os.path.dirname(source), _dotted([top, *steps])
            return "", ""
        # An __init__.py at the root would make all the project one package, beside the wheel's.
        steps = _steps(file, self.project) or []
        folders = (os.path.join(self.project, *steps[:n]) for n in range(len(steps)))
        return (
            (self.project, _dotted(steps)) if steps and all(map(_has_init, folders)) else ("", "")
        )

    def package_around(self, file: str) -> str:
        """The name of the nearest of the wheel's packages that holds this file, or ''."""
        for top, source in self.sources.items():
            steps = _steps(file, source) or []
            for depth in reversed(range(len(steps))):
                if _has_init(os.path.join(source, *steps[:depth])):
                    return ".".join([top, *steps[:depth]])
        return ""


def _adapted(spec: ModuleSpec) -> ModuleSpec:
    loader: Any = spec.loader
    execute = loader.exec_module

    def exec_module(module: Any) -> None:
        execute(module)
        import_module(_ADAPTERS[spec.name]).adapt(module, GUARD)

    loader.exec_module = exec_module
    return spec


def _write_no_bytecode_in(*folders: str) -> None:
    """The project is left as it was, even if the environment lies inside it."""
    inside = tuple(folder + os.sep for folder in folders)
    write = SourceFileLoader.set_data

    def set_data(self: SourceFileLoader, path: str, data: Any, **options: Any) -> None:
        if path.startswith(sys.prefix) or not os.path.realpath(path).startswith(inside):
            write(self, path, data, **options)

    SourceFileLoader.set_data = set_data  # type: ignore[method-assign]


GUARD: Guard


def start() -> None:
    global GUARD
    # In a virtual environment, Python reads each .pth file twice.
    if "GUARD" in globals():
        return
    with open(os.path.join(os.path.dirname(__file__), "guard.json"), encoding="utf-8") as file:
        GUARD = Guard(**json.load(file))
    _write_no_bytecode_in(GUARD.project, GUARD.start)
    PathFinder.find_spec = GUARD.find_spec  # type: ignore[method-assign, assignment]
    if os.environ.get("TORCHSHIP_TEST_COVERAGE"):
        import_module("torchship_coverage").measure(GUARD)
