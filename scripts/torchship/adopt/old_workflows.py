"""The workflows that a repository had before torchship."""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from torchship.adopt import expressions
from torchship.adopt.migration import Migration, listed, table
from torchship.model.cell import System
from torchship.project.facts import lookup

# A comment or an install may name a tool, and does not run it.
RUNS = r"^(?![ \t]*#|.*\binstall\b).*"
TESTS = rf"(?m){RUNS}\b(pytest|unittest)\b"
DOCS = rf"(?m){RUNS}(sphinx-build|-m sphinx|make\b.*\bhtml|mkdocs (build|gh-deploy))"
BUILDS = (
    rf"(?m){RUNS}(cibuildwheel|bdist_wheel|pip wheel|maturin"
    r"|\bbuild_\w+_(package|wheel)\b"
    r"|(-m|uv) build\b(?!.* (--sdist|-s)\b)|(-m|uv) build\b.* (--wheel|-w)\b)"
)
_OTHER_SYSTEMS: tuple[System, ...] = ("macos", "windows")
# GitHub runs 256 at most, after the exclusions.
_LARGEST_MATRIX = 4096

# One combination of a matrix. The key of a nested value has dots, as in an expression.
Leg = dict[str, str]


def calls_torchship(workflow: dict[str, Any]) -> bool:
    """Whether a workflow calls torchship.

    A fork or a mirror has another owner, so the workflows' own paths count too.
    """
    own = r"torchship/actions|[\w.-]+/torchship[\w.-]*/\.github/workflows/"
    return bool(re.search(rf"'uses': '({own})", str(workflow)))


def _flat(entry: dict[str, Any], prefix: str = "") -> Leg:
    found: Leg = {}
    for key, value in entry.items():
        name = prefix + key.lower()
        found |= _flat(value, f"{name}.") if isinstance(value, dict) else {name: str(value)}
    return found


def expand(matrix: object) -> list[Leg] | None:
    """The combinations that GitHub runs, or None if only a run can tell."""
    axes = dict(table(matrix))
    added, dropped = (axes.pop(key, None) or [] for key in ("include", "exclude"))
    if any(isinstance(each, str) and "${{" in each for each in (*axes.values(), dropped)):
        return None
    if (matrix and not isinstance(matrix, dict)) or not isinstance(added, list):
        return None
    choices = [[_flat({key: each}) for each in listed(given)] for key, given in axes.items()]
    if math.prod(map(len, choices)) > _LARGEST_MATRIX or len(added) > _LARGEST_MATRIX:
        return None
    unwanted = [leg for each in listed(dropped) if (leg := _flat(table(each)))]
    product = itertools.product(*choices) if choices or not added else ()
    every = ({key: value for part in parts for key, value in part.items()} for parts in product)
    own = [leg for leg in every if not any(each.items() <= leg.items() for each in unwanted)]
    legs = [dict(leg) for leg in own]
    for entry in (_flat(table(each)) for each in added):
        fitting = [n for n, leg in enumerate(own) if (leg | entry).items() >= leg.items()]
        for number in fitting:
            legs[number] |= entry
        if not fitting:
            legs.append(entry)
    return legs


def _has(pattern: str, action: object, script: object) -> bool:
    commands = re.sub(r"(?m)^\s*#.*", "", str(script or "")).replace("\\\n", " ")
    return bool(re.search(pattern, f"{action or ''}\n" + commands.replace("&&", "\n")))


@dataclass(frozen=True, eq=False)
class WorkflowJob:
    """A job of an old workflow. One of a called workflow comes once for each `caller`."""

    file: str
    name: str
    body: dict[str, Any]
    workflow: dict[str, Any] = field(repr=False)
    caller: WorkflowJob | None = None

    @property
    def environment(self) -> dict[str, Any]:
        return table(self.workflow.get("env")) | table(self.body.get("env"))

    @property
    def chain(self) -> list[WorkflowJob]:
        """The jobs that lead to this one, from the one that an event starts."""
        return [*(self.caller.chain if self.caller else ()), self]

    @property
    def triggers(self) -> dict[str, Any]:
        given = self.chain[0].workflow.get("on")
        events = table(given) or dict.fromkeys(map(str, listed(given or None)))
        return {name: each for name, each in events.items() if name != "workflow_call"}

    @property
    def called_file(self) -> str:
        """The workflow of this repository that it calls, or ''."""
        found = re.fullmatch(r"\./\.github/workflows/([^/@]+)", str(self.body.get("uses")))
        return found[1] if found else ""

    @property
    def needed(self) -> list[str]:
        return list(map(str, listed(self.body.get("needs"))))

    @property
    def steps(self) -> list[dict[str, Any]]:
        return [table(step) for step in listed(self.body.get("steps"))]

    @property
    def script(self) -> str:
        """Its shell commands. A reusable workflow may take them as an input."""
        parts = [step.get("run", "") for step in self.steps]
        return "\n".join(map(str, [*parts, lookup(self.body, "with", "script") or ""]))

    def reads(self, variable: str) -> bool:
        """Whether the job's own text uses the variable's value."""
        return bool(re.search(rf"(\$\{{?|\benv\.){re.escape(variable)}\b", str(self.body)))

    def steps_that_do(self, pattern: str) -> list[dict[str, Any]]:
        """The steps with this pattern in a command or in the name of their action."""
        return [step for step in self.steps if _has(pattern, step.get("uses"), step.get("run"))]

    def does(self, pattern: str) -> bool:
        called = self.body.get("uses"), lookup(self.body, "with", "script")
        return bool(self.steps_that_do(pattern)) or _has(pattern, *called)

    def _inputs(self) -> list[Leg]:
        """The inputs of each call of its workflow."""
        if not self.caller:
            return [
                {"inputs.*": ""} if self.triggers and "inputs" not in str(self.triggers) else {}
            ]
        declared = table(lookup(self.workflow, "on", "workflow_call", "inputs"))
        given = {name: table(each).get("default", "") for name, each in declared.items()}
        given |= table(self.caller.body.get("with"))
        return [
            {
                f"inputs.{name.lower()}": self.caller.filled(text, leg)
                for name, text in given.items()
            }
            for leg in self.caller.every_leg
        ]

    @functools.cached_property
    def matrix(self) -> list[Leg] | None:
        return expand(lookup(self.body, "strategy", "matrix"))

    @functools.cached_property
    def every_leg(self) -> list[Leg]:
        """The values that each run has, by their names in an expression."""
        known = {} if self.matrix is None else {"matrix.*": ""}
        own = [{f"matrix.{key}": each for key, each in leg.items()} for leg in self.matrix or [{}]]
        legs = (known | inputs | leg for inputs in self._inputs() for leg in own)
        return list(itertools.islice(legs, _LARGEST_MATRIX))

    def filled(self, value: object, leg: Leg) -> str:
        variables = {
            f"env.{name.lower()}": expressions.filled(text, leg)
            for name, text in self.environment.items()
        }
        return expressions.filled(value, leg | variables)

    def runner(self, leg: Leg) -> str:
        """Where this leg runs, as labels with commas between them."""
        given = self.body.get("runs-on") or lookup(self.body, "with", "runner")
        if isinstance(given, dict):
            given = [given.get("group", ""), *listed(given.get("labels"))]
        return self.filled(",".join(map(str, listed(given or self.body.get("uses")))), leg)

    def _system(self, leg: Leg) -> System:
        runner = self.runner(leg).lower()
        return next((each for each in _OTHER_SYSTEMS if each in runner), "linux")

    @functools.cached_property
    def legs(self) -> dict[System, list[Leg]]:
        found: dict[System, list[Leg]] = {"linux": [], "macos": [], "windows": []}
        for leg in self.every_leg:
            found[self._system(leg)].append(leg)
        return found

    @property
    def linux_legs(self) -> list[Leg]:
        return self.legs["linux"]

    def resolved(self, value: object, system: System = "linux") -> str:
        """The text with the matrix's values filled in, if that system's legs agree on them."""
        texts = {self.filled(value, leg) for leg in self.legs[system]}
        return texts.pop() if len(texts) == 1 else str(value)


def read(root: Path, migration: Migration) -> list[WorkflowJob]:
    """Every job. A file that cannot be read stands as one job with no name."""
    by_file: dict[str, list[WorkflowJob]] = {}
    for path in sorted((root / ".github/workflows").glob("*.y*ml")):
        document = migration.read(path)
        bodies = table(document.get("jobs")) or {"": {}}
        by_file[path.name] = [
            WorkflowJob(path.name, name, table(body), document) for name, body in bodies.items()
        ]

    def with_called(job: WorkflowJob) -> Iterator[WorkflowJob]:
        yield job
        if job.called_file not in (each.file for each in job.chain):
            for inner in by_file.get(job.called_file, ()):
                yield from with_called(replace(inner, caller=job))

    every = [job for jobs in by_file.values() for job in jobs]
    called = {job.called_file for job in every}
    started = (job for job in every if job.triggers or job.file not in called)
    found = [each for job in started for each in with_called(job)]
    seen = {job.file for job in found}
    return found + [job for job in every if job.file not in seen]
