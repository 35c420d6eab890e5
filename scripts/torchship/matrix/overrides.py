"""Each cell's settings: the general ones, changed by every override that selects the cell."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from torchship.builder.commands import BuildOptions
from torchship.core import changes, report, values
from torchship.core.errors import BadInputError, nearest
from torchship.core.options import declared
from torchship.environment.commands import EnvironmentOptions
from torchship.matrix import labels, rules, selectors
from torchship.matrix.commands import (
    BUILD_KEYS,
    OVERRIDE_KEYS,
    PLACES,
    TEST_KEYS,
    CellOptions,
    MatrixOptions,
)
from torchship.matrix.rules import Rule
from torchship.model import shard
from torchship.model.cell import Cell
from torchship.model.row import STANDARD_RUNNER, Check, Runner, public_runner
from torchship.model.wheel import require_distribution_name
from torchship.testing.commands import TestOptions

_RUNNERS = ("runner", "test_runner")
# The settings that can change what is in a wheel, or its name.
_SHAPING = (
    *("build", "environment", "container", "container_options"),
    *("distribution_name", "nightly_name", "local_label"),
)


@dataclass(frozen=True, kw_only=True)
class Settings(CellOptions):
    """One cell's settings.

    `build` and `tests` have the options that only the jobs read, as they were written.
    `only_for` is the event, if the overrides that name it changed the build.
    """

    environment: Mapping[str, str] = field(default_factory=dict)
    test_environment: Mapping[str, str] = field(default_factory=dict)
    publish: bool | None = None
    allow_failure: bool = False
    only_for: str = ""
    build: Mapping[str, Any] = field(default_factory=dict)
    tests: Mapping[str, Any] = field(default_factory=dict)

    def build_runner(self, cell: Cell) -> Runner:
        runner = self.runner or (public_runner(cell.platform),)
        return Runner(runner, self.container, self.container_options, self.timeout).on(
            cell.platform
        )

    def check(self, cell: Cell) -> Check:
        image, flags = self.test_container, self.test_container_options
        runner = Runner(
            self.test_runner or self.build_runner(cell).labels,
            self.container if image is None else image,
            self.container_options if flags is None else flags,
            self.test_job_timeout,
        ).on(cell.platform)
        gpu = self._requires_gpu(cell)
        return Check(cell, runner, self.test_environment, gpu, self.allow_failure, self.tests)

    def _requires_gpu(self, cell: Cell) -> bool | None:
        if self.test_require_gpu is not None:
            return self.test_require_gpu
        # GitHub's standard runners have no GPU.
        own = [each for each in self.test_runner if not STANDARD_RUNNER.fullmatch(each)]
        return True if own and cell.variant.is_gpu else None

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


def _unknown(key: str, known: Sequence[str]) -> BadInputError:
    if key in PLACES or key in {each.name for each in declared(MatrixOptions)}:
        return BadInputError(
            f"{key} cannot differ between cells.", fix="Set it outside the overrides."
        )
    return BadInputError(f"Unknown key {key!r}.", fix=nearest(key, known))


def _parse(table: Mapping[str, Any], number: int) -> _Override:
    kinds = {each.name: (each.type, each.traits.split) for each in declared(CellOptions)}
    kinds |= {name: (kind, values.Split.LINES) for name, kind in OVERRIDE_KEYS.items()}
    try:
        if "select" not in table:
            raise BadInputError(
                "It has no select.", fix='Add a rule, such as select = "variant:cu*".'
            )
        changed: dict[str, Any] = {
            "build": {key: table[key] for key in table if key in BUILD_KEYS},
            "tests": {key: table[key] for key in table if key in TEST_KEYS},
        }
        # A wrong value shows now, and not in the job that reads it.
        for options in (BuildOptions(), EnvironmentOptions(), TestOptions()):
            changes.applied(options, changed["build"] | changed["tests"], Path())
        for key, value in table.items():
            if key in kinds:
                kind, how = kinds[key]
                changed[key.replace("-", "_")] = values.convert(value, kind, how=how)
            elif key not in {"select", *BUILD_KEYS, *TEST_KEYS}:
                raise _unknown(key, [*kinds, *BUILD_KEYS, *TEST_KEYS])
        if "local_label" in changed:
            changed["local_label"] = labels.checked(changed["local_label"])
        return _Override(selectors.parse(table["select"], events=True), changed)
    except BadInputError as error:
        raise BadInputError(f"overrides, entry {number}: {error.message}", fix=error.fix) from error


class Overrides:
    """`event` stands in for the run's own. With an empty one, no rule that names an event holds."""

    def __init__(self, options: MatrixOptions, event: str | None = None) -> None:
        self.event = selectors.event_of(options) if event is None else event
        general = {each.attribute: each.value_in(options.cells) for each in declared(CellOptions)}
        if options.cells.local_label is not None:
            general["local_label"] = labels.checked(options.cells.local_label)
        self._general = Settings(**general)
        # A runner is Linux's, unless it was set together with the platforms of one other system.
        source, systems = (
            options.axes.given_by("platform"),
            {p.system for p in options.axes.platform},
        )
        alone = len(systems) == 1
        kept = [key for key in _RUNNERS if alone and options.cells.given_by(key) == source]
        cleared: dict[str, Any] = {key: () for key in _RUNNERS if key not in kept}
        self._elsewhere = replace(self._general, **cleared)
        self._written = [_parse(table, n) for n, table in enumerate(options.overrides, 1)]
        self._entries = [
            replace(entry, rule=rule)
            for entry in self._written
            if (rule := selectors.for_event(entry.rule, self.event))
        ]
        lenient = [selectors.parse(each, events=True) for each in options.allow_failure]
        self._may_fail = list(filter(None, (selectors.for_event(r, self.event) for r in lenient)))
        written = [*(entry.rule for entry in self._written), *lenient]
        by_event = self.event and any(map(selectors.names_event, written))
        self.without_event = Overrides(options, "") if by_event else None

    def set_any(self, *names: str) -> bool:
        """Whether some cell may get one of these build options."""
        return any(entry.changes["build"].get(name) for entry in self._entries for name in names)

    def settings(self, cell: Cell) -> Settings:
        fields = selectors.fields(cell)
        on_linux = cell.platform.system == "linux"
        settings = self._general if on_linux else self._elsewhere
        settings = replace(settings, allow_failure=rules.any_match(self._may_fail, fields))
        for entry in self._entries:
            if entry.rule.matches(fields):
                places = on_linux or any(term.key == "platform" for term in entry.rule.terms)
                changed: dict[str, Any] = {
                    key: {**getattr(settings, key), **value} if isinstance(value, dict) else value
                    for key, value in entry.changes.items()
                    if places or key not in _RUNNERS
                }
                settings = replace(settings, **changed)
        if not (settings.timeout and settings.test_job_timeout):
            raise BadInputError("A job's timeout is 0.", fix="Give a number of minutes.")
        shard.require_count(settings.compile_shards or 0, least=0)
        usual = self.without_event.settings(cell) if self.without_event else settings
        if any(getattr(settings, key) != getattr(usual, key) for key in _SHAPING):
            return replace(settings, only_for=self.event)
        return settings

    def warn_of_changed_releases(self) -> None:
        """A tag's push is a push too. Otherwise the first sign would be a refused release."""
        for entry in self._written:
            is_for_push = selectors.names_event(entry.rule) and selectors.for_event(
                entry.rule, "push"
            )
            shapes = any(entry.changes.get(key) for key in _SHAPING)
            if is_for_push and shapes and entry.changes.get("publish") is not False:
                report.warning(
                    f"The override for {entry.rule.text!r} changes the build of a tag's push too, "
                    "so a release would be refused."
                )

    def warn_of_unused(self, cells: Sequence[Cell]) -> None:
        fields = list(map(selectors.fields, cells))
        for entry in self._entries:
            if not any(map(entry.rule.matches, fields)):
                report.warning(f"The override for {entry.rule.text!r} selects no cell.")
        for rule in rules.unmatched(self._may_fail, fields):
            report.warning(f"The allow-failure rule {rule.text!r} matches no cell.")
