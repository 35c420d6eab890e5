"""Carries over the Pythons, torches, variants and compilers of a repository's own jobs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from packaging.version import Version

from torchship.adopt.migration import Migration
from torchship.adopt.runs import Run
from torchship.adopt.survey import Survey
from torchship.core.errors import BadInputError
from torchship.model import requirements
from torchship.model.cell import Python
from torchship.project.facts import Project

_MINOR = re.compile(r"(?:torch|==)*([1-9]\.\d{1,2})(?:\.(?:\d+|[x*]))?(?:\+\w+)?")
# The lines with which PyG and its kin make the label pt28cu128.
_PYG_LABEL = re.compile(
    r"""(?s)TORCH_VERSION=`echo "pt\$\{\{[^}]*\}\}" \| sed "s/\.\.\$//" \| sed "s/\\\.//g"`"""
    r".*\bCUDA_VERSION=`echo \$\{\{[^}]*\}\}`.*\+\$TORCH_VERSION\$CUDA_VERSION[/\"]"
)
_LATEST = ("", "latest", "stable", "pytorch", "torch")


def _minor_of(run: Run) -> str:
    found = _MINOR.fullmatch(run.torch)
    return found[1] if found else ""


def torch_of(run: Run) -> str:
    """Its torch, as an entry of torch-version."""
    return "latest" if run.torch in _LATEST else _minor_of(run) or run.torch


def _releases(run: Run) -> bool:
    return run.did("wheel") and (run.did("pypi", "release", "s3") or not run.did("tests"))


def decisive(found: Survey, runs: Sequence[Run]) -> list[Run]:
    """The runs that choose the cells. A compiled project's tests do not say what its users need."""
    if found.compiled:
        return [run for run in runs if _releases(run)]
    return [run for run in runs if run.did("tests") and run.on_cpu]


def is_supported(project: Project, python: str) -> bool:
    with suppress(BadInputError):
        return project.supports(Python.parse(python))
    return False


def _pythons(runs: Iterable[Run]) -> list[str]:
    """Under cibuildwheel, the job's Python only runs that tool."""
    return list(dict.fromkeys(e.python for e in runs if e.python and not e.did("cibuildwheel")))


def carry_pythons(found: Survey, runs: Sequence[Run], migration: Migration) -> None:
    """Carry over the jobs' Pythons, and drop any that the project does not support."""
    chosen = decisive(found, runs)
    # A single Python may only run the build tool, or stand for all the others.
    follows = not found.compiled and any(run.newest_python for run in chosen)
    if len(pythons := _pythons(chosen)) > 1 and not follows:
        migration.carry(chosen[0].job.file, "python-version", pythons)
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


def carry_pull_requests(found: Survey, runs: Sequence[Run], migration: Migration) -> None:
    """Have pull requests test the Pythons that they did, and not only the oldest."""
    tested = [e for e in runs if e.on_cpu and "pull_request" in e.does.get("tests", ())]
    if any(run.newest_python for run in tested):
        migration.carry(tested[0].job.file, "pull-request-cells", ["python_version:*"])
    elif pythons := [each for each in _pythons(tested) if is_supported(found.project, each)]:
        cells = migration.settings.get("python-version")
        if not cells or set(pythons) <= set(cells):
            rule = f"python_version:{','.join(sorted(pythons, key=Python.parse))}"
            migration.carry(tested[0].job.file, "pull-request-cells", [rule])


def _fits(found: Survey, run: Run, pythons: Sequence[str]) -> bool:
    if not (minor := _minor_of(run)):
        return False
    too_old = found.stable_abi and Version(minor) < Version(found.oldest_torch or "0")
    # A minor stands for its newest patch.
    if too_old or not requirements.admits(found.project.torch_requirement, f"{minor}.999"):
        return False
    is_cell = run.python in (pythons or [run.python]) and is_supported(found.project, run.python)
    return is_cell or not run.python


def _keep_pairs(source: str, pairs: dict[str, set[str]], migration: Migration) -> None:
    """Give each older torch only its own Pythons, so that the tests do not multiply."""
    everywhere = set(migration.settings.get("python-version", ()))
    for minor in sorted(pairs, key=Version)[:-1]:
        if "" not in pairs[minor] and pairs[minor] != everywhere:
            others = ",".join(f"!={each}" for each in sorted(pairs[minor], key=Python.parse))
            migration.carry(source, "exclude", [f"torch_version:{minor};python_version:{others}"])


def carry_torches(
    found: Survey, runs: Sequence[Run], migration: Migration, *, one_torch: bool
) -> None:
    one_wheel = not found.compiled or found.stable_abi
    chosen = decisive(found, runs)
    if found.stable_abi:
        chosen += [run for run in runs if run.did("tests")]
    if not chosen:
        return
    source = chosen[0].job.file
    if found.compiled and {run.compiler for run in chosen} == {"gcc", "clang"}:
        migration.carry(source, "compiler", ["gcc", "clang"])
    if all(run.torch == "nightly" for run in chosen):
        migration.carry(source, "torch-channel", "nightly")
        return
    if one_torch and not one_wheel:
        return
    pythons = migration.settings.get("python-version", ())
    kept = [run for run in chosen if _fits(found, run, pythons)]
    pairs: dict[str, set[str]] = {}
    for run in kept:
        pairs.setdefault(_minor_of(run), set()).add(run.python)
    if kept and found.stable_abi and found.oldest_torch:
        pairs.setdefault(found.oldest_torch, set())
    versions = [*sorted(pairs, key=Version), "latest"]
    if not found.compiled and any(
        e.torch == "nightly" and "pull_request" in e.occasions for e in chosen
    ):
        versions.append("nightly")
    if found.cuda and not one_wheel and kept and all(run.variant for run in kept):
        # conda-forge has no whole toolkit before CUDA 12.
        usable = [run for run in kept if not run.variant.startswith(("cu10", "cu11"))]
        versions = list(dict.fromkeys(f"{_minor_of(run)}+{run.variant}" for run in usable))
    if versions not in ([], ["latest"]):
        migration.carry(source, "torch-version", versions)
        if not one_wheel:
            is_pygs = any(_PYG_LABEL.search(run.job.script) for run in chosen)
            label = "pt{torch_major}{torch_minor}{variant}" if is_pygs else "torch"
            migration.carry(source, "local-label", label)
    if not found.compiled:
        _keep_pairs(source, pairs, migration)
