"""The workflows that a repository had before torchship."""

from __future__ import annotations

import functools
import itertools
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torchship.adopt.migration import Migration, listed, table, text_of
from torchship.model.cell import System
from torchship.project.facts import lookup

TESTS = r"(?m)^(?!.*\binstall\b).*\b(pytest|unittest)\b"
DOCS = r"(?m)^(?!.*\binstall\b).*(sphinx-build|-m sphinx|make\b.*\bhtml|mkdocs (build|gh-deploy))"
BUILDS = (
    r"(?m)^(?!.*\binstall\b).*(cibuildwheel|bdist_wheel|pip wheel|maturin"
    r"|(-m|uv) build\b(?!.* (--sdist|-s)\b)|(-m|uv) build\b.* (--wheel|-w)\b)"
)
_OTHER_SYSTEMS: tuple[System, ...] = ("macos", "windows")
_MATRIX_VALUE = re.compile(r"\$\{\{\s*matrix\.([\w.-]+)\s*\}\}")
# GitHub runs 256 at most, after the exclusions.
_LARGEST_MATRIX = 4096

# One combination of a matrix. The key of a nested value has dots, as in an expression.
Leg = dict[str, str]


def calls_torchship(text: str) -> bool:
    """Whether a workflow calls torchship.

    A fork or a mirror has another owner, so the workflows' own paths count too.
    """
    own = r"torchship/actions|[\w.-]+/torchship[\w.-]*/\.github/workflows/"
    return bool(re.search(rf"uses:\s*[\"']?({own})", text))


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


@dataclass(frozen=True)
class WorkflowJob:
    """A job of an old workflow. `environment` is the workflow's, with the job's own on top."""

    file: str
    body: dict[str, Any]
    environment: dict[str, Any]

    @property
    def steps(self) -> list[dict[str, Any]]:
        return [table(step) for step in listed(self.body.get("steps"))]

    @property
    def script(self) -> str:
        """Its shell commands. A reusable workflow may take them as an input."""
        parts = [step.get("run", "") for step in self.steps]
        return "\n".join(map(str, [*parts, lookup(self.body, "with", "script") or ""]))

    def steps_that_do(self, pattern: str) -> list[dict[str, Any]]:
        """The steps with this pattern in a command or in the name of their action."""
        return [step for step in self.steps if _has(pattern, step.get("uses"), step.get("run"))]

    def does(self, pattern: str) -> bool:
        called = self.body.get("uses"), lookup(self.body, "with", "script")
        return bool(self.steps_that_do(pattern)) or _has(pattern, *called)

    @functools.cached_property
    def _legs(self) -> list[Leg] | None:
        return expand(lookup(self.body, "strategy", "matrix"))

    def _filled(self, value: object, leg: Leg) -> str:
        if self._legs is None:
            return str(value)
        return _MATRIX_VALUE.sub(lambda found: leg.get(found[1].lower(), ""), str(value))

    def runner(self, leg: Leg) -> str:
        """All that may say where this leg runs."""
        return self._filled([self.body.get("runs-on"), self.body.get("uses"), *leg.values()], leg)

    def _system(self, leg: Leg) -> System:
        runner = self.runner(leg).lower()
        return next((each for each in _OTHER_SYSTEMS if each in runner), "linux")

    @functools.cached_property
    def legs(self) -> dict[System, list[Leg]]:
        found: dict[System, list[Leg]] = {"linux": [], "macos": [], "windows": []}
        for leg in self._legs or [{}]:
            found[self._system(leg)].append(leg)
        return found

    @property
    def linux_legs(self) -> list[Leg]:
        return self.legs["linux"]

    def resolved(self, value: object, system: System = "linux") -> str:
        """The text with the matrix's values filled in, if that system's legs agree on them."""
        texts = {self._filled(value, leg) for leg in self.legs[system]}
        return texts.pop() if len(texts) == 1 else str(value)


def read(root: Path, migration: Migration) -> list[WorkflowJob]:
    jobs = []
    for path in sorted((root / ".github/workflows").glob("*.y*ml")):
        document = {} if calls_torchship(text_of(path)) else migration.read(path)
        for body in map(table, table(document.get("jobs")).values()):
            jobs.append(
                WorkflowJob(path.name, body, table(document.get("env")) | table(body.get("env")))
            )
    return jobs
