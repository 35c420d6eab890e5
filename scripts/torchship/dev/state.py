"""What an environment was last built from, and whether that still holds."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from torchship import __version__
from torchship.builder.run import Run
from torchship.core import files, stored
from torchship.core.variables import expanded
from torchship.dev import inputs
from torchship.dev.commands import spelled
from torchship.dev.inputs import Inputs
from torchship.environment.prefix import Environment
from torchship.model.cell import Cell
from torchship.testing.commands import TestOptions

_FLAGS = ("CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CMAKE_ARGS")


@dataclass(frozen=True)
class Wanted:
    """The cell to work in, with its overrides applied."""

    cell: Cell
    run: Run
    tests: TestOptions
    environment: Environment

    @property
    def key(self) -> str:
        build, tests = self.run.build, replace(self.tests, test_environment={})
        variables = expanded(os.environ, build.environment)
        return files.fingerprint(
            # The compiler wrappers call files of this very torchship.
            (__version__, __file__, self.run.project, self.environment.prefix),
            (self.cell.name, self.cell.torch.to_json()),
            spelled(replace(build, compiling=replace(build.compiling, jobs=None))),
            (spelled(self.run.conda), spelled(tests)),
            [variables.get(name) for name in (*_FLAGS, *build.environment)],
        )

    @property
    def note(self) -> Path:
        return self.environment.state_dir / "dev.json"


@dataclass(frozen=True)
class State:
    """A finished build. `variables`, and the folders at each end of PATH, lead to its compilers."""

    FORMAT: ClassVar[int] = 1

    key: str
    inputs: Inputs
    input_dates: str
    input_contents: str
    outputs: list[str]
    output_dates: str
    variables: dict[str, str]
    path: list[str]
    end_of_path: list[str]


def current(wanted: Wanted) -> State | None:
    """The last build, unless it has to be made again."""
    state = stored.recall(State, wanted.note)
    if not state or state.key != wanted.key or state.output_dates != inputs.dates(state.outputs):
        return None
    paths = state.inputs.paths()
    return state if state.input_dates == inputs.dates(paths) else None


def current_by_contents(wanted: Wanted) -> State | None:
    """The same, though files may have been written again as they were. It needs the lock."""
    if state := stored.recall(State, wanted.note):
        paths = state.inputs.paths()
        dates = inputs.dates(paths)
        if dates != state.input_dates and inputs.contents(paths) == state.input_contents:
            stored.write(wanted.note, replace(state, input_dates=dates))
    return current(wanted)
