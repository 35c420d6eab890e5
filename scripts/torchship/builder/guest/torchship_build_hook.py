"""Loaded by every Python of a build. It waits for setuptools, and costs nothing until then."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

BUILD_TEMP_VARIABLE = "TORCHSHIP_BUILD_TEMP"


def compile_in(build_ext: Any, folder: str) -> None:
    """An editable build would compile in a new folder each time, and so never hit the cache."""
    finalize = build_ext.finalize_options

    def finalize_options(self: Any) -> None:
        self.build_temp = self.build_temp or folder
        finalize(self)

    build_ext.finalize_options = finalize_options


class AfterImport:
    """Calls `torchship_side_by_side.enable` once setuptools' build_ext is loaded."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "setuptools.command.build_ext":
            return None
        from importlib import import_module
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path)
        if spec is None:
            return None
        load = spec.loader.exec_module

        def load_and_enable(module: Any) -> None:
            load(module)
            # pip's isolated build takes off the path whatever a .pth file put there.
            if (folder := os.path.dirname(__file__)) not in sys.path:
                sys.path.append(folder)
            import_module("torchship_side_by_side").enable(module.build_ext)
            if os.environ.get(BUILD_TEMP_VARIABLE):
                compile_in(module.build_ext, os.environ[BUILD_TEMP_VARIABLE])

        spec.loader.exec_module = load_and_enable
        return spec


def start() -> None:
    sys.meta_path.insert(0, AfterImport())
