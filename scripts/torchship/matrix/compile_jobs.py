"""The jobs that compile ahead of the builds: one build's shards, shared by all its Pythons."""

from __future__ import annotations

import bisect
import functools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.version import Version

from torchship import platforms
from torchship.compile_cache.blank_headers import USES_PYTHON
from torchship.core import file_tree
from torchship.matrix.overrides import Overrides
from torchship.model.accelerators import CUDA
from torchship.model.row import Row
from torchship.model.shard import PEERS, UNREAD

_SOURCE = re.compile(r"\.(c|cc|cpp|cxx|cu)$")
_NOT_BUILT = re.compile(r"\..*|build|tests?|benchmarks?|examples?|docs?|third[_-]?party")
# Torches that have none of these between them give a compiler the same standard and ABI.
_FLAGS_CHANGE = tuple(map(Version, ("2.1", "2.6", "2.7", "2.12", "2.13")))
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
        if USES_PYTHON.search(path.read_bytes()):
            total = replace(total, tied=total.tied + seconds, tied_files=total.tied_files + 1)
        else:
            total = replace(total, shared=total.shared + seconds)
    return total


def _peer_key(row: Row, unread: str) -> object:
    """It is equal for the builds that compile a file alike, if that does not read those headers."""
    cell, version = row.cell, Version(row.cell.torch.minor)
    compiler = platforms.toolchain(cell.platform, cell.compiler).compiler_for(cell.variant)
    torch = (
        bisect.bisect(_FLAGS_CHANGE, version) if "torch" in unread else cell.torch.public_version
    )
    variant: object = cell.variant, row.cuda_minors
    if "cuda" in unread and cell.variant.kind == "cuda":
        variables = {n: v for n, v in row.environment.items() if n != CUDA.architecture_variable}
        settings = {n: v for n, v in row.settings.items() if n != "cuda-architectures"}
        variant, row = "cuda", replace(row, environment=variables, settings=settings)
    return torch, variant, compiler, cell.platform, row.runner.container, row.changes


def _jobs(builds: Sequence[tuple[Row, int]], *, together: bool) -> list[dict[str, Any]]:
    """Each row's shards. With `together`, builds divide the files that they have in common."""
    jobs = []
    for row, count in builds:
        peers = {}
        # Where a build may fail, the others must not wait for its share.
        for unread in UNREAD if together and not row.is_trial else ():
            own = _peer_key(row, unread)
            alike = [r.name for r, _ in builds if not r.is_trial and _peer_key(r, unread) == own]
            peers[unread] = f"{alike.index(row.name) + 1}/{len(alike)}"
        fields = replace(row, checks=()).to_json()
        fields |= {PEERS: peers} if {*peers.values()} - {"1/1"} else {}
        # GitHub's title for the job starts with the first values.
        jobs += [
            {"compile_shard": f"{n}/{count}", "name": row.name, **fields, "compile_number": n}
            for n in range(1, count + 1)
        ]
    return jobs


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
    asked: list[tuple[Row, int]] = []
    tied: list[tuple[Row, int]] = []
    paying: list[tuple[Row, int]] = []
    for group in groups.values():
        first = min(group, key=lambda row: row.cell.python)
        count = overrides.settings(first.cell).compile_shards
        if count == 0 or (count is None and len(group) == 1):
            continue
        work = estimate(first.cell.variant.kind == "cuda")
        if count is None:
            paying += [(first, 1)] if work.shared >= max(_WORTH_A_JOB, work.tied) else []
            continue
        # Where most of the work is tied to Python, each Python needs shards of its own.
        if count > 1 and work.tied > 2 * work.shared and work.tied_files > count:
            tied += [(row, count) for row in group]
        else:
            asked.append((first, count))
    return _jobs(asked, together=True) + _jobs(tied, together=False), _jobs(paying, together=True)
