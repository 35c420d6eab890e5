"""The jobs that compile ahead of the builds: one build's shards, shared by all its Pythons."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torchship.core import file_tree
from torchship.matrix.overrides import Overrides
from torchship.model.row import Row

_SOURCE = re.compile(r"\.(c|cc|cpp|cxx|cu)$")
_NOT_BUILT = re.compile(r"\..*|build|tests?|benchmarks?|examples?|docs?|third[_-]?party")
_PYTHON_HEADER = re.compile(
    rb'#\s*include\s*[<"](Python\.h|pybind11/|nanobind/|torch/(extension|torch|python)\.h)'
)
# A rough guess at a compile: so long for the headers, and then so many bytes a second.
_SECONDS_PER_FILE, _BYTES_PER_SECOND = 10, 1000
_USUAL_ARCHITECTURES = 4
# A job of its own costs a runner's start and an environment, and the builds wait for it.
_WORTH_A_JOB = 300


@dataclass(frozen=True)
class _Estimate:
    """A build's seconds of CPU. It decides which jobs run, and never which objects are shared."""

    shared: float = 0
    tied: float = 0
    tied_files: int = 0


def _is_not_built(folder: Path) -> bool:
    return bool(_NOT_BUILT.fullmatch(folder.name)) or file_tree.is_environment(folder)


def _estimate(project: Path, has_cuda: bool) -> _Estimate:
    total = _Estimate()
    for path in file_tree.walk(project, _is_not_built):
        passes = _USUAL_ARCHITECTURES * has_cuda if path.suffix == ".cu" else 1
        if not _SOURCE.search(path.name) or not passes or not path.is_file():
            continue
        seconds = passes * (_SECONDS_PER_FILE + path.stat().st_size / _BYTES_PER_SECOND)
        with path.open("rb") as file:
            is_tied = _PYTHON_HEADER.search(file.read(65536))
        if is_tied:
            total = replace(total, tied=total.tied + seconds, tied_files=total.tied_files + 1)
        else:
            total = replace(total, shared=total.shared + seconds)
    return total


def _job(row: Row, number: int, count: int) -> dict[str, Any]:
    fields = replace(row, checks=()).to_json()
    # GitHub's title for the job starts with the first values.
    title = {"compile_shard": f"{number}/{count}", "name": row.name}
    return {**title, **fields, "compile_number": number}


def plan(
    rows: Sequence[Row], overrides: Overrides, project: Path
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The jobs that `compile-shards` asks for, and those that only seem to pay."""
    estimate = functools.cache(functools.partial(_estimate, project))
    groups: dict[object, list[Row]] = defaultdict(list)
    for row in rows:
        if row.shares_objects:
            count = overrides.settings(row.cell).compile_shards
            groups[row.sharing_key, row.runner.container, count].append(row)
    asked: list[dict[str, Any]] = []
    paying: list[dict[str, Any]] = []
    for group in groups.values():
        first = min(group, key=lambda row: row.cell.python)
        count = overrides.settings(first.cell).compile_shards
        if count == 0 or (count is None and len(group) == 1):
            continue
        work = estimate(first.cell.variant.kind == "cuda")
        if count is None:
            paying += [_job(first, 1, 1)] if work.shared >= max(_WORTH_A_JOB, work.tied) else []
            continue
        # Where most of the work is tied to Python, each Python needs shards of its own.
        each = count > 1 and work.tied > 2 * work.shared and work.tied_files > count
        leaders = group if each else [first]
        asked += [_job(row, number + 1, count) for row in leaders for number in range(count)]
    return asked, paying
