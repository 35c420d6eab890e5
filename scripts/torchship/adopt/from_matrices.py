"""Carries over the Pythons and torches that a repository's own jobs build for or test on."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from packaging.version import Version

from torchship.adopt.migration import Migration
from torchship.adopt.old_workflows import BUILDS, TESTS, Leg, WorkflowJob
from torchship.adopt.survey import Survey
from torchship.core.errors import BadInputError
from torchship.model import requirements
from torchship.model.cell import Python
from torchship.project.facts import Project

_SHIPS = r"upload|publish|release|s3 (cp|sync)"
_MINOR = re.compile(r"(?:torch|==)*([1-9]\.\d{1,2})(?:\.(?:\d+|[x*]))?(?:\+\w+)?")
_PYTHON = re.compile(r"(?:cp|py|python)?([23])\.?(\d{1,2})(?:\.(?:\d+|x))?(t?)")


@dataclass(frozen=True)
class _Run:
    """A leg of a job. Each version is as it was written, and empty if the matrix has none."""

    file: str
    python: str
    torch: str
    cuda: str


def _value(leg: Leg, name: str) -> str:
    key = re.compile(rf"(.*\.)?{name}([-_]?ver(sion)?s?)?")
    return next((value.strip() for each, value in leg.items() if key.fullmatch(each)), "")


def _runs(jobs: Sequence[WorkflowJob]) -> Iterator[_Run]:
    for job in jobs:
        for leg in job.linux_legs:
            python = _PYTHON.fullmatch(_value(leg, "py(thon)?"))
            version = f"{python[1]}.{python[2]}{python[3]}" if python else ""
            yield _Run(job.file, version, _value(leg, "(py)?torch"), _value(leg, "cuda"))


def _builds_for_release(job: WorkflowJob) -> bool:
    return job.does(BUILDS) and (job.does(_SHIPS) or not job.does(TESTS))


def is_supported(project: Project, python: str) -> bool:
    with suppress(BadInputError):
        return project.supports(Python.parse(python))
    return False


def _keep_supported_pythons(found: Survey, migration: Migration) -> None:
    if not (pythons := migration.settings.pop("python-version", None)):
        return
    source = migration.carried.pop("python-version")
    supported = [each for each in pythons if is_supported(found.project, each)]
    if found.abi3 and len(pythons) == 1:
        migration.leave(source, f"Python {pythons[0]}", "An abi3 wheel is tested on every Python.")
    else:
        migration.carry(source, "python-version", sorted(supported, key=Python.parse))
    if others := ", ".join(each for each in pythons if each not in supported):
        migration.leave(source, f"Python {others}", "It is too old, or not in requires-python.")


def carry_pythons(found: Survey, jobs: Sequence[WorkflowJob], migration: Migration) -> None:
    """Carry over the jobs' Pythons, and drop any that the project does not support."""
    for job in jobs:
        # What a compiled project tests on does not say which wheels its users need.
        if _builds_for_release(job) or (job.does(TESTS) and not found.compiled):
            pythons = list(dict.fromkeys(run.python for run in _runs([job]) if run.python))
            # A single Python may only run the build tool, or stand for all the others.
            if len(pythons) > 1:
                migration.carry(job.file, "python-version", pythons)
    _keep_supported_pythons(found, migration)


def _obstacle(found: Survey, run: _Run, pythons: Sequence[str]) -> str:
    """Why this run's torch is not carried over."""
    if not (minor := _MINOR.fullmatch(run.torch)):
        return "Only releases are carried over, and the latest is always among them."
    # A minor stands for its newest patch.
    too_old = found.stable_abi and Version(minor[1]) < Version(found.oldest_torch or "0")
    if too_old or not requirements.admits(found.project.torch_requirement, f"{minor[1]}.999"):
        return "The project's own requirement on torch rules it out."
    if run.python and (
        run.python not in (pythons or [run.python]) or not is_supported(found.project, run.python)
    ):
        return "It ran only on Pythons that no cell has."
    return ""


def _keep_pairs(source: str, pairs: dict[str, set[str]], migration: Migration) -> None:
    """Give each older torch only its own Pythons, so that the tests do not multiply."""
    everywhere = set(migration.settings.get("python-version", ()))
    for minor in sorted(pairs, key=Version)[:-1]:
        if "" not in pairs[minor] and pairs[minor] != everywhere:
            others = ",".join(f"!={each}" for each in sorted(pairs[minor], key=Python.parse))
            migration.carry(source, "exclude", [f"torch_version:{minor};python_version:{others}"])


def _leave(migration: Migration, runs: Sequence[_Run], why: str) -> None:
    for file in dict.fromkeys(run.file for run in runs):
        torches = dict.fromkeys(run.torch for run in runs if run.file == file)
        migration.leave(file, f"torch {', '.join(torches)}", why)


def _carry_minors(found: Survey, runs: Sequence[_Run], migration: Migration) -> bool:
    """Carry over the minors of torch in `runs`. False if none could be."""
    pythons = migration.settings.get("python-version", ())
    obstacles = {run: _obstacle(found, run, pythons) for run in runs}
    kept = [run for run in runs if not obstacles[run]]
    lost = [run for run in runs if run.torch not in {each.torch for each in kept}]
    for why in dict.fromkeys(obstacles[run] for run in lost):
        _leave(migration, [run for run in lost if obstacles[run] == why], why)
    if not kept:
        return False
    pairs: dict[str, set[str]] = {}
    for run in kept:
        pairs.setdefault(_MINOR.sub(r"\1", run.torch), set()).add(run.python)
    if found.stable_abi and found.oldest_torch:
        pairs.setdefault(found.oldest_torch, set())
    migration.carry(kept[0].file, "torch-version", [*sorted(pairs, key=Version), "latest"])
    if not found.compiled:
        _keep_pairs(kept[0].file, pairs, migration)
    return True


def carry_torches(
    found: Survey, jobs: Sequence[WorkflowJob], migration: Migration, publish: str
) -> None:
    building = list(_runs([job for job in jobs if _builds_for_release(job)]))
    testing = _runs([job for job in jobs if job.does(TESTS) and not _builds_for_release(job)])
    built, tested = ([run for run in runs if run.torch] for runs in (building, testing))
    if not found.compiled or found.stable_abi:
        _carry_minors(found, list(dict.fromkeys([*built, *tested])), migration)
    else:
        how = 'List them in torch-version, with local-label = "torch".'
        if publish == "pypi":
            why = "PyPI holds a wheel for only one torch. --publish github takes them all."
            _leave(migration, built, why)
        elif _carry_minors(found, list(dict.fromkeys(built)), migration):
            migration.carry(migration.carried["torch-version"], "local-label", "torch")
        only_tested = [run for run in tested if run.torch not in {each.torch for each in built}]
        _leave(migration, only_tested, f"Each needs a wheel of its own. {how}")
    for file in dict.fromkeys(run.file for run in building if run.cuda not in ("", "cpu")):
        why = "live-variants takes those that torch has. To choose, set variant in its place."
        migration.leave(file, "the matrix over CUDA", why)
