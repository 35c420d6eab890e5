"""Keeps a wheel whose test failed, and gives the command that tests it again."""

from __future__ import annotations

import json
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from torchship.builder import build
from torchship.core import cache, files, github, repeat, report
from torchship.core.options import declared
from torchship.model.axes import Axes
from torchship.model.row import Check, Row
from torchship.pipeline.commands import WheelsOptions
from torchship.testing.commands import TestWheelOptions


@dataclass(frozen=True)
class Kept:
    """A wheel that is kept, and the `check` that it failed."""

    wheel: Path
    project: Path
    check: Check


def _folder(row: Row, output: Path) -> Path:
    """Where the wheel is kept: in the cache, since publishing searches folders at any depth."""
    return cache.WORK.folder() / f"failed-{files.fingerprint(row.name, output.absolute())}"


def forget(row: Row, output: Path) -> None:
    shutil.rmtree(_folder(row, output), ignore_errors=True)


def keep(row: Row, output: Path, made: Sequence[Path], project: Path, check: Check) -> Kept:
    """Keep the files in `made`, which starts with the wheel."""
    forget(row, output)
    folder = _folder(row, output)
    wheel, *_ = [build.deliver(path, folder) for path in made]
    # An unpacked source distribution is removed when the run ends.
    if project.is_relative_to(cache.WORK.folder()):
        project = shutil.copytree(project, folder / "project", symlinks=True)
    return Kept(wheel, project.absolute(), check)


def show(kept: Kept, options: WheelsOptions) -> None:
    """Print the command that tests the wheel again.

    test-wheel reads the shared config itself, but not the table of `wheels`.
    """
    row = json.dumps(kept.check.to_json(), separators=(",", ":"))
    words = ["torchship", "test-wheel", str(kept.wheel), f"--directory={kept.project}"]
    taken = {
        each.attribute
        for each in declared(TestWheelOptions)
        if each.traits.repeated and not each.traits.secret
    }
    # The kept project and the row stand for these.
    taken -= {"directory", "cell", *(each.attribute for each in declared(Axes))}
    for each in declared(WheelsOptions):
        origin, value = options.given_by(each.attribute), each.value_in(options)
        if each.attribute in taken and origin in ("caller", "own table") and value is not None:
            words += [f"--{each.name}={text}" for text in repeat.spelled(value)]
    command = shlex.join([*words, f"--cell={row}"])
    title = f"The wheel is kept as {kept.wheel}. To repeat its test"
    if github.active():
        report.info(f"{title} on this runner:\n    {command}")
    else:
        report.info(f"{title}:\n{command}")
