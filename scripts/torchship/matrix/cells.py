"""Finds the cells that the config asks for and that torch and the project can serve."""

from __future__ import annotations

import datetime
import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.version import Version

from torchship.compat.test_infra.fields import axis_fields, cell_fields
from torchship.core import report, threads
from torchship.core.errors import BadInputError, NoMatchError
from torchship.matrix import rules
from torchship.matrix.commands import MatrixOptions
from torchship.matrix.dropped import Dropped
from torchship.matrix.overrides import RULE_KEYS
from torchship.matrix.rules import Rule
from torchship.model.cell import Cell, Compiler, Platform, Python, Torch, Variant
from torchship.model.versions import LATEST, VersionSpec, nightly_date
from torchship.project.facts import Project
from torchship.pytorch.resolve import Resolver

# What is not known of a variant that has no Python.
_OPEN_FIELDS = {"python_version", "compiler", "build_name"}


@dataclass(frozen=True)
class Slot:
    """What a torch is resolved for."""

    python: Python
    variant: Variant
    platform: Platform


def _reason(error: NoMatchError) -> str:
    return " ".join([error.message, "; ".join(error.details)]).strip()


class CellFinder:
    """`dropped` collects what was left out on the way, with the reason."""

    def __init__(self, options: MatrixOptions, project: Project) -> None:
        self._axes, self._torch = options.axes, options.torch
        self._project = project
        self._include = [Rule.parse(text, RULE_KEYS) for text in options.include]
        self._exclude = [Rule.parse(text, RULE_KEYS) for text in options.exclude]
        self._used: set[str] = set()
        self._failures: list[NoMatchError] = []
        self.resolver = Resolver(options.torch)
        self.dropped: list[Dropped] = []

    def cells(
        self,
        pythons: Sequence[Python],
        compilers: Sequence[Compiler],
        platforms: Sequence[Platform],
        *,
        free_threaded: bool = False,
    ) -> list[Cell]:
        """With no `pythons`, all of torch's are taken; the free-threaded ones only if asked."""
        found = []
        for spec in self.specs():
            pairs = [
                (v, platform) for platform in platforms for v in self._variants(platform, spec)
            ]
            listed = pythons or self._pythons(pairs, spec, free_threaded)
            wanted = {
                slot: kept
                for python, (variant, platform) in itertools.product(listed, pairs)
                if (kept := self._admitted(slot := Slot(python, variant, platform), compilers))
            }
            for slot, torch in self.resolve(list(wanted), spec).items():
                found += [Cell(slot.python, torch, c, slot.platform) for c in wanted[slot]]
        kept_cells = [
            cell
            for cell in {cell.name: cell for cell in found}.values()
            if self._passes(cell.name, cell_fields(cell))
        ]
        return sorted(
            kept_cells,
            key=lambda cell: (
                cell.python,
                Version(cell.torch.public_version),
                cell.variant,
                compilers.index(cell.compiler),
                platforms.index(cell.platform),
            ),
        )

    def specs(self) -> list[VersionSpec]:
        """The newest release means the newest that the project's own requirement allows."""
        latest = LATEST
        if self._axes.torch_channel in (None, "release") and not self._torch.torch_wheels:
            with suppress(BadInputError):
                latest = VersionSpec.parse(str(self._project.torch_requirement))
        asked = self._axes.torch_version or (LATEST,)
        return list(dict.fromkeys(latest if spec == LATEST else spec for spec in asked))

    def _variants(self, platform: Platform, spec: VersionSpec) -> list[Variant]:
        axes = self._axes
        variants = set(axes.variant)
        if axes.live_variants:
            try:
                live = self.resolver.variants(platform, axes.torch_channel, spec)
            except NoMatchError as error:
                self._fail(f"torch {spec} on {platform}", error)
                return sorted(variants)
            for kind in sorted(set(axes.live_variants) - {each.kind for each in live}):
                self.dropped.append(Dropped(f"{kind} on {platform}", f"torch {spec} has none."))
            return sorted(variants | {each for each in live if each.kind in axes.live_variants})
        implied = self.resolver.wanted(None, platform, None, axes.torch_channel, spec)
        return sorted(variants or {implied.variant})

    def _pythons(
        self, pairs: Sequence[tuple[Variant, Platform]], spec: VersionSpec, free_threaded: bool
    ) -> list[Python]:
        def of_pair(pair: tuple[Variant, Platform]) -> list[Python] | NoMatchError:
            try:
                return self.resolver.pythons(pair[1], pair[0], self._axes.torch_channel, spec)
            except NoMatchError as error:
                return error

        answers = threads.each(of_pair, pairs)
        found = {python for answer in answers if isinstance(answer, list) for python in answer}
        for (variant, platform), answer in zip(pairs, answers, strict=True):
            if isinstance(answer, NoMatchError) and not found:
                fields = axis_fields(Python(0), variant, Compiler(), platform)
                known = {key: fields[key] for key in fields.keys() - _OPEN_FIELDS}
                wanted = not self._ruled_out(known)
                self._fail(f"{variant} on {platform}", answer, variant if wanted else None)
        return sorted(python for python in found if free_threaded or not python.free_threaded)

    def supported(self, slot: Slot) -> bool:
        if not (supported := self._project.supports(slot.python)):
            reason = f"The project requires Python {self._project.requires_python}."
            self.dropped.append(Dropped(_label(slot), reason))
        return supported

    def _admitted(self, slot: Slot, compilers: Sequence[Compiler]) -> list[Compiler]:
        """The compilers left by what can be judged before torch is looked up."""
        if not self.supported(slot):
            return []
        return [
            compiler
            for compiler in compilers
            if self._passes(
                f"{_label(slot)}-{compiler}",
                axis_fields(slot.python, slot.variant, compiler, slot.platform),
            )
        ]

    def _matching(self, fields: rules.Fields) -> tuple[list[Rule], list[Rule]]:
        """The include and exclude rules. A term on an unknown field gets the benefit of doubt."""

        def known(rule: Rule) -> Rule:
            return replace(rule, terms=tuple(term for term in rule.terms if term.key in fields))

        including = [rule for rule in self._include if known(rule).matches(fields)]
        excluding = [rule for rule in self._exclude if known(rule) == rule and rule.matches(fields)]
        self._used |= {rule.text for rule in (*including, *excluding) if known(rule) == rule}
        return including, excluding

    def _ruled_out(self, fields: rules.Fields) -> bool:
        including, excluding = self._matching(fields)
        return bool(excluding or (self._include and not including))

    def _is_wanted(self, slot: Slot, beside: Torch | None) -> bool:
        """Whether the rules would have kept the slot, with the torch that the others got."""

        def fields(compiler: Compiler) -> rules.Fields:
            if beside is None:
                return axis_fields(slot.python, slot.variant, compiler, slot.platform)
            version = f"{beside.public_version}+{slot.variant}"
            torch = replace(beside, version=version, variant=slot.variant)
            return cell_fields(Cell(slot.python, torch, compiler, slot.platform))

        compilers = self._axes.compiler or (Compiler(),)
        return not all(self._ruled_out(fields(compiler)) for compiler in compilers)

    def _passes(self, name: str, fields: rules.Fields) -> bool:
        including, excluding = self._matching(fields)
        if excluding:
            self.dropped.append(Dropped(name, f"It matches the exclude rule {excluding[0].text}"))
        elif self._include and not including:
            self.dropped.append(Dropped(name, "It matches no include rule."))
        return not excluding and bool(including or not self._include)

    def _attempt(self, slot: Slot, spec: VersionSpec) -> Torch | NoMatchError:
        channel = self._axes.torch_channel
        try:
            return self.resolver.resolve(slot.python, slot.platform, slot.variant, channel, spec)
        except NoMatchError as error:
            return error

    def resolve(self, slots: Sequence[Slot], spec: VersionSpec) -> dict[Slot, Torch]:
        """One version of torch for all slots. Those that lack it are dropped."""
        newest = threads.each(lambda slot: self._attempt(slot, spec), slots)

        def at(version: Version) -> list[Torch | NoMatchError]:
            return [
                self._attempt(slot, VersionSpec(f"=={version}", spec.label))
                if isinstance(answer, Torch) and Version(answer.public_version) != version
                else answer
                for slot, answer in zip(slots, newest, strict=True)
            ]

        candidates = self._candidates([torch for torch in newest if isinstance(torch, Torch)])
        answers = max(
            map(at, candidates),
            key=lambda each: sum(isinstance(answer, Torch) for answer in each),
            default=newest,
        )
        resolved = {}
        beside = next((answer for answer in answers if isinstance(answer, Torch)), None)
        for slot, answer in zip(slots, answers, strict=True):
            if isinstance(answer, Torch):
                resolved[slot] = answer
            else:
                wanted = self._is_wanted(slot, beside)
                self._fail(_label(slot), answer, slot.variant if wanted else None)
        return resolved

    def _candidates(self, offered: Sequence[Torch]) -> list[Version]:
        """The first source's newest; and as nightlies arrive one by one, the recent ones too."""
        order = ["source", *self.resolver.catalog.sources]
        first = min((torch.source for torch in offered), key=order.index, default=None)
        versions = sorted(
            {Version(torch.public_version) for torch in offered if torch.source == first},
            reverse=True,
        )
        if versions and (last_day := nightly_date(versions[0])):
            oldest = last_day - datetime.timedelta(min(self._torch.max_nightly_age, 365))
            return [each for each in versions if (nightly_date(each) or last_day) >= oldest]
        return versions[:1]

    def _fail(self, name: str, error: NoMatchError, variant: Variant | None = None) -> None:
        self._failures.append(error)
        self.dropped.append(Dropped(name, _reason(error), variant))

    def warn_of_unused(self) -> None:
        for rule in (*self._include, *self._exclude):
            if rule.text not in self._used:
                report.warning(f"The rule {rule.text!r} matches no cell.")

    def nothing_left(self) -> NoMatchError:
        if len(self._failures) == len(self.dropped) == 1:
            return self._failures[0]
        return NoMatchError(
            "No cell is left to build.",
            details=[f"{each.name}: {each.reason}" for each in dict.fromkeys(self.dropped)][:20],
            fix="Choose other values for python-version, torch-version, variant or platform.",
        )


def _label(slot: Slot) -> str:
    return f"py{slot.python}-{slot.variant}-{slot.platform.slug}"
