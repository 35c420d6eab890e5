"""Each cell's settings: the general ones, changed by every override that selects the cell."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from torchship.compat.test_infra.fields import cell_fields
from torchship.core import report, values
from torchship.core.errors import BadInputError, nearest
from torchship.core.options import declared
from torchship.matrix.commands import OVERRIDE_KEYS, CellOptions, MatrixOptions
from torchship.matrix.rules import Rule
from torchship.model.cell import Cell, Compiler, Platform, Python, Torch
from torchship.model.row import PUBLIC_RUNNERS, Check, Runner
from torchship.model.wheel import require_distribution_name

_STANDARD_RUNNER = re.compile(r"ubuntu-(latest|slim|\d+\.\d+)(-arm)?")
RULE_KEYS = frozenset(cell_fields(Cell(Python(12), Torch("2.0"), Compiler(), Platform())))


@dataclass(frozen=True, kw_only=True)
class Settings(CellOptions):
    environment: Mapping[str, str] = field(default_factory=dict)
    test_environment: Mapping[str, str] = field(default_factory=dict)
    publish: bool | None = None

    def build_runner(self, cell: Cell) -> Runner:
        runner = self.runner or (PUBLIC_RUNNERS[cell.platform.architecture],)
        return Runner(runner, self.container, self.container_options, self.timeout)

    def check(self, cell: Cell) -> Check:
        image, flags = self.test_container, self.test_container_options
        runner = Runner(
            self.test_runner or self.build_runner(cell).labels,
            self.container if image is None else image,
            self.container_options if flags is None else flags,
            self.test_job_timeout,
        )
        return Check(cell, runner, self.test_environment, self._requires_gpu(cell))

    def _requires_gpu(self, cell: Cell) -> bool | None:
        if self.test_require_gpu is not None:
            return self.test_require_gpu
        # GitHub's standard runners have no GPU.
        own = [each for each in self.test_runner if not _STANDARD_RUNNER.fullmatch(each)]
        return True if own and cell.variant.kind != "cpu" else None

    def name(self, cell: Cell, *, nightly: bool) -> str:
        pattern = (nightly and self.nightly_name) or self.distribution_name
        name = pattern.replace("{variant}", str(cell.variant).replace(".", "-"))
        if name:
            require_distribution_name(name, "{variant} stands for the variant.")
        return name


@dataclass(frozen=True)
class _Override:
    rule: Rule
    changes: Mapping[str, Any]


def _parse(table: Mapping[str, Any], number: int) -> _Override:
    kinds = {each.name: (each.type, each.traits.split) for each in declared(CellOptions)}
    kinds |= {name: (kind, values.Split.LINES) for name, kind in OVERRIDE_KEYS.items()}
    try:
        if "select" not in table:
            raise BadInputError(
                "It has no select.", fix='Add a rule, such as select = "variant:cu*".'
            )
        changes = {}
        for key, value in table.items():
            if key in kinds:
                kind, how = kinds[key]
                changes[key.replace("-", "_")] = values.convert(value, kind, how=how)
            elif key != "select":
                raise BadInputError(f"Unknown key {key!r}.", fix=nearest(key, kinds))
        return _Override(Rule.parse(table["select"], RULE_KEYS), changes)
    except BadInputError as error:
        raise BadInputError(f"overrides, entry {number}: {error.message}", fix=error.fix) from error


class Overrides:
    def __init__(self, options: MatrixOptions) -> None:
        general = {each.attribute: each.value_in(options.cells) for each in declared(CellOptions)}
        self._general = Settings(**general)
        self._entries = [_parse(table, n) for n, table in enumerate(options.overrides, 1)]

    def settings(self, cell: Cell) -> Settings:
        settings, fields = self._general, cell_fields(cell)
        for entry in self._entries:
            if entry.rule.matches(fields):
                changes: dict[str, Any] = {
                    key: {**getattr(settings, key), **value} if isinstance(value, dict) else value
                    for key, value in entry.changes.items()
                }
                settings = replace(settings, **changes)
        if not (settings.timeout and settings.test_job_timeout):
            raise BadInputError("A job's timeout is 0.", fix="Give a number of minutes.")
        return settings

    def warn_of_unused(self, cells: Sequence[Cell]) -> None:
        fields = list(map(cell_fields, cells))
        for entry in self._entries:
            if not any(map(entry.rule.matches, fields)):
                report.warning(f"The override for {entry.rule.text!r} selects no cell.")
