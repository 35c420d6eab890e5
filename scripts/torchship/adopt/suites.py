"""Carries over the old jobs' test commands, each with its variables and what it installs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from packaging.utils import canonicalize_name

from torchship.adopt.from_matrices import torch_of
from torchship.adopt.migration import Migration, is_setting
from torchship.adopt.runs import SECRET, Run
from torchship.adopt.survey import Survey
from torchship.project.facts import lookup

# Each shard runs in every cell.
_MOST_SHARDS = 12
ON_REQUESTS = "event:pull_request"
TOOLS = {"setuptools", "wheel", "build", "twine", "tox", "nox", "virtualenv", "cibuildwheel"}
# These describe one cell or the runner, and the config is for all of them.
_OF_A_CELL = re.compile(r"(^|_)(VERSION|CUDA|DEVICES?|OS|CACHE|DIR|HOME)(_|$)|PATH$|^(PY)?TORCH$")


def secret_variables(run: Run) -> dict[str, str]:
    pairs = run.test_variables.items()
    return {k: v for k, v in pairs if SECRET.fullmatch(v) and re.fullmatch(r"\w+", k, re.ASCII)}


@dataclass(frozen=True)
class Suite:
    command: str
    variables: frozenset[tuple[str, str]]
    packages: frozenset[str]
    extras: frozenset[str]
    files: tuple[str, ...]
    groups: frozenset[str]

    @classmethod
    def of(cls, run: Run, found: Survey) -> Suite:
        variables = {
            (name, value)
            for name, value in run.test_variables.items()
            if is_setting(name) and not _OF_A_CELL.search(name) and not run.job.reads(name)
            if re.fullmatch(r"[A-Za-z_]\w*=[\w.,:+ -]+", f"{name}={value}", re.ASCII)
        }
        project, needs = found.project, run.needs
        # pip passes over an extra that the project lacks, and torchship does not.
        known = set(map(canonicalize_name, project.extras))
        stated = "project" in project.pyproject and "optional" not in str(
            lookup(project.pyproject, "project", "dynamic")
        )
        extras = {each for each in needs.extras if canonicalize_name(each) in known or not stated}
        return cls(
            " && ".join([*run.tests, *run.checks]),
            frozenset(variables),
            frozenset(needs.packages) - TOOLS - set(run.paired),
            frozenset(extras),
            tuple(dict.fromkeys(needs.files)),
            frozenset(needs.groups),
        )

    @property
    def pins(self) -> set[str]:
        return {each for each in self.packages if re.search(r"==|<|~=", each)}


def _shard(name: str, suite: Suite, first: Suite, shared: Suite) -> dict[str, Any]:
    shard: dict[str, Any] = {"name": name}
    if suite.command != first.command:
        shard["command"] = suite.command
    if own := suite.variables - shared.variables:
        shard["environment"] = dict(sorted(own))
    if packages := suite.packages - shared.packages:
        shard["requirements"] = sorted(packages)
    if suite.extras != first.extras:
        shard["extras"] = sorted(suite.extras)
    return shard


def _pair_with_torch(runs: Sequence[Run]) -> None:
    """Find the packages that a job changes together with torch, such as numpy<2 for an old one."""
    for job in {(run.job.file, run.job.name) for run in runs}:
        own = [run for run in runs if (run.job.file, run.job.name) == job]
        by_torch = {(run.torch, frozenset(run.needs.packages)) for run in own}
        if len(by_torch) == len({run.torch for run in own}):
            common = frozenset.intersection(*(packages for _, packages in by_torch))
            for run in own:
                run.paired = sorted(set(run.needs.packages) - common)


def for_each_torch(runs: Sequence[Run], settings: dict[str, Any]) -> None:
    """Add the packages that go with one torch to that torch's cells."""
    found: dict[str, list[str]] = {}
    for run in runs:
        found.setdefault(torch_of(run), []).extend(run.paired)
    usual = settings.get("test-requirements", [])
    entries = [
        {"select": f"torch_version:{torch}", "test-requirements": list(dict.fromkeys(usual + own))}
        for torch, own in found.items()
        if own and torch in settings.get("torch-version", ["latest"])
    ]
    if entries:
        settings["overrides"] = [*settings.get("overrides", ()), *entries]


def on_requests(run: Run) -> str:
    """The command of its pull requests, if they ran only some of its tests."""
    own = run.tests_on_requests
    return " && ".join([*own, *run.checks]) if own not in ([], run.tests) else ""


def for_pull_requests(runs: Sequence[Run], settings: dict[str, Any]) -> None:
    """Keep the lighter suite that pull requests had, if all the jobs agree on it."""
    commands = {on_requests(run) for run in runs if run.tests and run.on_cpu}
    is_one = "test-command" in settings and "test-shards" not in settings and len(commands) == 1
    if is_one and (command := commands.pop()):
        entry = {"select": ON_REQUESTS, "test-command": command}
        settings["overrides"] = [entry, *settings.get("overrides", ())]


def _with_own_files(
    pairs: Sequence[tuple[Run, Suite]], first: Suite, migration: Migration
) -> list[Suite]:
    """Give a torch its own requirements files, if only those set its one suite apart."""
    taken = []
    for torch in migration.settings.get("torch-version", ()):
        own = {suite for run, suite in pairs if torch_of(run) == torch}
        if len(own) == 1 and (suite := own.pop()) != first == replace(suite, files=first.files):
            entry = {"select": f"torch_version:{torch}", "test-requirements-files": [*suite.files]}
            migration.settings.setdefault("overrides", []).append(entry)
            # Another torch that had this suite among others does not get it.
            taken += [suite] * all(torch_of(run) == torch for run, each in pairs if each == suite)
    return taken


def carry(found: Survey, runs: Sequence[Run], migration: Migration) -> set[Suite]:
    """Carry over the suites that ran on a CPU, or else those that ran on a GPU. Returns them."""
    testing = [run for run in runs if run.tests and not run.on_other_device]
    testing = [run for run in testing if run.on_cpu] or testing
    # cibuildwheel's own suite stays, but not a mere check that the wheel imports.
    if not testing or "pytest" in migration.settings.get("test-command", ""):
        return set()
    _pair_with_torch(testing)
    suites = [Suite.of(run, found) for run in testing]
    examples = dict(zip(reversed(suites), reversed(testing), strict=True))
    pairs = list(zip(testing, suites, strict=True))
    counts = Counter(suites)

    def is_gate(suite: Suite) -> bool:
        """Whether pull requests ran it. Another suite may be too slow or too unsteady for them."""
        return any("pull_request" in e.occasions for e, own in pairs if own == suite)

    first = max(counts, key=lambda e: (is_gate(e), counts[e], not examples[e].unread, -len(e.pins)))

    def versions(suite: Suite) -> set[tuple[str, str]]:
        return {(e.python, e.torch) for e, own in pairs if own == suite}

    # Files and groups hold for all shards, and a pin may not fit the cells that it never ran in.
    taken = [
        each
        for each in dict.fromkeys([first, *suites])
        if (each.files, each.groups) == (first.files, first.groups)
        if is_gate(each) or not is_gate(first)
        if each.pins <= first.pins or versions(each) >= versions(first)
        if each == first or not examples[each].unread or examples[each].job is examples[first].job
    ][:_MOST_SHARDS]
    variables = frozenset.intersection(*(each.variables for each in taken))
    packages = frozenset.intersection(*(each.packages for each in taken))
    shared = Suite(first.command, variables, packages, first.extras, first.files, first.groups)
    source = examples[first].job.file
    if check := migration.settings.pop("test-command", None):
        migration.leave(migration.carried.pop("test-command"), "test-command", f"It was {check!r}.")
    migration.carry(source, "test-command", first.command)
    migration.carry(source, "test-environment", dict(sorted(variables)))
    migration.carry(source, "test-requirements", sorted(packages))
    migration.carry(source, "test-extras", sorted(first.extras))
    migration.carry(source, "test-groups", sorted(first.groups))
    migration.carry(source, "test-requirements-files", list(first.files))
    if len(taken) > 1:
        names = [re.sub(r"[^A-Za-z0-9_]+", "-", examples[each].job.name) for each in taken]
        shards = [
            _shard(f"{name}-{number}" if names.count(name) > 1 else name, each, first, shared)
            for number, (name, each) in enumerate(zip(names, taken, strict=True), 1)
        ]
        migration.carry(source, "test-shards", shards)
    if len(taken) == 1:
        taken += _with_own_files(pairs, first, migration)
    for run, suite in pairs:
        if suite in taken:
            migration.secrets |= secret_variables(run)
            migration.carry(run.job.file, "test-coverage", run.did("coverage"))
            migration.carry(run.job.file, "test-reruns", 2 * run.did("retry"))
    return set(taken)


def gpu_runner(runs: Sequence[Run]) -> Run | None:
    """The first run that tests on a GPU, on a runner that needs nothing but its labels."""
    plain = (e for e in runs if not e.job.body.keys() & {"container", "uses"})
    usable = (e for e in plain if re.fullmatch(r"[\w.,-]+", e.runner) and not e.on_other_device)
    return next((run for run in usable if run.on_gpu and run.did("tests")), None)


def need_a_gpu(found: Survey, runs: Sequence[Run]) -> bool:
    # A bot that reads a command from a comment, or a runner that is computed, shows nothing.
    testing = [run for run in runs if run.does.get("tests", set()) - {"issue_comment"}]
    if testing := [run for run in testing if "${{" not in run.runner]:
        return not any(run.on_cpu for run in testing)
    return (found.cuda and not found.cpu) or found.tests_assume_a_gpu
