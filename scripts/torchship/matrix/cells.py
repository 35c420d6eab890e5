"""Finds the cells that the config asks for and that torch and the project can serve."""

from __future__ import annotations

import datetime
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from packaging.version import Version

from torchship.compat.test_infra.fields import axis_fields
from torchship.core import report, threads
from torchship.core.errors import NoMatchError
from torchship.matrix import rules, selectors, torches
from torchship.matrix.commands import MatrixOptions
from torchship.matrix.dropped import Dropped
from torchship.matrix.needed_companions import NeededCompanions
from torchship.matrix.rules import Rule
from torchship.matrix.torches import TorchEntry
from torchship.model import requirements
from torchship.model.cell import Cell, Compiler, Platform, Python, Torch, Variant
from torchship.model.versions import VersionSpec, nightly_date
from torchship.project.facts import Project
from torchship.pytorch.resolve import Resolver

# What is not known of a variant that has no Python.
_OPEN_FIELDS = {"python_version", "compiler", "build_name"}
Pairs = list[tuple[Variant, Platform]]


@dataclass(frozen=True)
class TorchTarget:
    """What a torch is resolved for."""

    python: Python
    variant: Variant
    platform: Platform


@dataclass
class Search:
    """What one entry of torch-version led to. Its `cells` include those that a rule drops."""

    cells: list[Cell] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)


def _reason(error: NoMatchError) -> str:
    return " ".join([error.message, "; ".join(error.details)]).strip()


class CellFinder:
    """Finds the cells of a matrix.

    `dropped` collects what was left out on the way, with the reason.
    """

    def __init__(self, options: MatrixOptions, project: Project) -> None:
        self._axes, self._torch = options.axes, options.torch
        self._project, self._companions = project, NeededCompanions(options, project)
        self._include = list(map(selectors.parse, options.include))
        self._exclude = list(map(selectors.parse, options.exclude))
        self.entries = torches.entries(options, project)
        self._used: set[str] = set()
        self._failures: list[NoMatchError] = []
        self.resolver = Resolver(options.torch)
        self.dropped: list[Dropped] = []
        self.searches: dict[TorchEntry, Search] = {}

    def cells(
        self,
        pythons: Sequence[Python],
        compilers: Sequence[Compiler],
        platforms: Sequence[Platform],
        *,
        free_threaded: bool = False,
    ) -> list[Cell]:
        """The cells that the rules keep.

        With no `pythons`, all of torch's are taken; the free-threaded ones only if asked.
        """

        def of_torch(entry: TorchEntry) -> Iterator[Cell]:
            pairs = self._pairs(entry, platforms)
            listed = self._paired(entry, pairs, pythons, free_threaded)
            wanted = {
                target: kept
                for python, (variant, platform) in itertools.product(listed, pairs)
                if (
                    kept := self._admitted(
                        target := TorchTarget(python, variant, platform), compilers
                    )
                )
            }
            for target, torch in self.resolve(list(wanted), entry).items():
                for compiler in wanted[target]:
                    yield Cell(target.python, torch, compiler, target.platform, entry.word)

        found = []
        for entry in self.entries:
            start = len(self.dropped)
            own = [cell for each in self._each_torch(entry, platforms) for cell in of_torch(each)]
            self.searches[entry] = Search(own, self.dropped[start:])
            found += own
        # A cell that two entries lead to keeps the word that says most about it.
        found.sort(key=lambda cell: ("", "all", "latest", "oldest", "nightly").index(cell.word))
        kept_cells = list(filter(self._is_kept, {cell.name: cell for cell in found}.values()))
        return sorted(
            kept_cells,
            key=lambda cell: (
                cell.python,
                Version(cell.torch.public_version),
                cell.variant,
                [each.on(cell.platform) for each in compilers].index(cell.compiler),
                platforms.index(cell.platform),
            ),
        )

    def on_variant(self, cell: Cell, variant: Variant) -> Cell | None:
        """The same cell with another build of its torch, if there is one and the rules keep it."""
        if not cell.platform.has(variant):
            return None
        target = TorchTarget(cell.python, variant, cell.platform)
        entry = TorchEntry(
            VersionSpec(f"=={cell.torch.public_version}"), cell.torch.channel, cell.word
        )
        torch = self.resolve([target], entry).get(target)
        return other if torch and self._is_kept(other := replace(cell, torch=torch)) else None

    def _is_kept(self, cell: Cell) -> bool:
        required = self._project.torch_requirement
        if cell.word == "nightly" and not requirements.admits(required, cell.torch.version):
            self.dropped.append(Dropped(cell.name, f"The project requires torch{required}."))
            return False
        return self._passes(cell.name, selectors.fields(cell))

    def wants(self, cell: Cell) -> bool:
        """Whether the project and the rules would keep it."""
        return self._project.supports(cell.python) and not self._ruled_out(selectors.fields(cell))

    def _each_torch(self, entry: TorchEntry, platforms: Sequence[Platform]) -> list[TorchEntry]:
        if not entry.spec.is_span:
            return [entry]
        pairs = self._pairs(entry, platforms)
        if self._axes.live_variants and not entry.spec.variant:
            # An older torch has other live variants, but each has one for the CPU.
            pairs += [(Variant(), platform) for platform in platforms]
        try:
            return torches.expanded(entry, pairs, self.resolver, self._project)
        except NoMatchError as error:
            self._fail(f"torch {entry.spec}", error)
            return []

    def _paired(
        self, entry: TorchEntry, pairs: Pairs, pythons: Sequence[Python], free_threaded: bool
    ) -> Sequence[Python]:
        if not pythons:
            had = self._pythons(pairs, entry)
            return sorted(each for each in had if free_threaded or not each.free_threaded)
        # On a machine, the one Python is a default, and must not cost the list a torch.
        by_default = not self._axes.python_version and len(self.entries) > 1
        if entry.word in ("", "latest") and not by_default:
            return pythons
        had = self._pythons(pairs, entry, quiet=True)
        return torches.paired(entry, pythons, had, self._project)

    def _pairs(self, entry: TorchEntry, platforms: Sequence[Platform]) -> Pairs:
        pairs = [(v, platform) for platform in platforms for v in self._variants(platform, entry)]
        for variant, platform in pairs:
            if not platform.has(variant):
                name, reason = f"{variant} on {platform}", "torch has no such build."
                self.dropped.append(Dropped(name, reason, platform=platform))
        return [(variant, platform) for variant, platform in pairs if platform.has(variant)]

    def _variants(self, platform: Platform, entry: TorchEntry) -> list[Variant]:
        axes, spec = self._axes, entry.spec
        if own := torches.own_variant(axes, spec):
            return [own]
        variants = set(axes.variant)
        if axes.live_variants:
            try:
                kinds = {*axes.live_variants, *(each.kind for each in variants)}
                live = self.resolver.variants(platform, entry.channel, spec, kinds)
            except NoMatchError as error:
                self._fail(f"torch {spec} on {platform}", error, platform=platform)
                return sorted(variants)
            for kind in sorted(set(axes.live_variants) - {each.kind for each in live}):
                name = f"{kind} on {platform}"
                self.dropped.append(Dropped(name, f"torch {spec} has none.", platform=platform))
            return sorted(variants | {each for each in live if each.kind in axes.live_variants})
        implied = self.resolver.wanted(None, platform, None, entry.channel, spec)
        return sorted(variants or {implied.variant})

    def _pythons(self, pairs: Pairs, entry: TorchEntry, *, quiet: bool = False) -> set[Python]:
        def of_pair(pair: tuple[Variant, Platform]) -> list[Python] | NoMatchError:
            try:
                return self.resolver.pythons(pair[1], pair[0], entry.channel, entry.spec)
            except NoMatchError as error:
                return error

        answers = threads.each(of_pair, pairs)
        found = {python for answer in answers if isinstance(answer, list) for python in answer}
        for (variant, platform), answer in zip(pairs, answers, strict=True):
            if isinstance(answer, NoMatchError) and not (found or quiet):
                fields = axis_fields(Python(0), variant, Compiler(), platform)
                known = {key: fields[key] for key in fields.keys() - _OPEN_FIELDS}
                wanted = not self._ruled_out(known)
                self._fail(f"{variant} on {platform}", answer, variant if wanted else None)
        return {python for python in found if python.minor >= 8}

    def supported(self, target: TorchTarget) -> bool:
        if not (supported := self._project.supports(target.python)):
            reason = f"The project requires Python {self._project.requires_python}."
            self.dropped.append(Dropped(_label(target), reason))
        return supported

    def _admitted(self, target: TorchTarget, compilers: Sequence[Compiler]) -> list[Compiler]:
        """The compilers left by what can be judged before torch is looked up."""
        if not self.supported(target):
            return []
        return [
            compiler
            for compiler in dict.fromkeys(each.on(target.platform) for each in compilers)
            if self._passes(
                f"{_label(target)}-{compiler}",
                axis_fields(target.python, target.variant, compiler, target.platform),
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

    def _is_wanted(self, target: TorchTarget, beside: Torch | None, word: str) -> bool:
        """Whether the rules would have kept the target, with the torch that the others got."""

        def fields(compiler: Compiler) -> rules.Fields:
            if beside is None:
                return axis_fields(target.python, target.variant, compiler, target.platform)
            version = f"{beside.public_version}+{target.variant}"
            torch = replace(beside, version=version, variant=target.variant)
            return selectors.fields(Cell(target.python, torch, compiler, target.platform, word))

        compilers = self._axes.compiler or (Compiler(),)
        return not all(self._ruled_out(fields(each.on(target.platform))) for each in compilers)

    def _passes(self, name: str, fields: rules.Fields) -> bool:
        including, excluding = self._matching(fields)
        if excluding:
            self.dropped.append(Dropped(name, f"It matches the exclude rule {excluding[0].text}"))
        elif self._include and not including:
            self.dropped.append(Dropped(name, "It matches no include rule."))
        return not excluding and bool(including or not self._include)

    def _attempt(self, target: TorchTarget, entry: TorchEntry) -> Torch | NoMatchError:
        channel, spec = entry.channel, entry.spec
        try:
            return self.resolver.resolve(
                target.python, target.platform, target.variant, channel, spec
            )
        except NoMatchError as error:
            return error

    def _for_the_tests(self, target: TorchTarget, torch: Torch, entry: TorchEntry) -> Torch | None:
        """The newest torch with the companions that the tests require, if they require any.

        It only guides the choice of a version. The tests install them, or say why they cannot.
        """
        if entry.spec.exact:
            return None
        compiler = next(iter(self._axes.compiler), Compiler()).on(target.platform)
        names = self._companions.of(
            Cell(target.python, torch, compiler, target.platform, entry.word)
        )
        if not names:
            return None
        where = (target.python, target.platform, target.variant, entry.channel, entry.spec)
        return self.resolver.newest_with(names, torch, self.resolver.wanted(*where))

    def resolve(
        self, targets: Sequence[TorchTarget], entry: TorchEntry
    ) -> dict[TorchTarget, Torch]:
        """One version of torch for all targets. Those that lack it are dropped."""
        spec = entry.spec
        newest = threads.each(lambda target: self._attempt(target, entry), targets)

        def at(version: Version) -> list[Torch | NoMatchError]:
            return [
                self._attempt(target, replace(entry, spec=VersionSpec(f"=={version}", spec.label)))
                if isinstance(answer, Torch) and Version(answer.public_version) != version
                else answer
                for target, answer in zip(targets, newest, strict=True)
            ]

        found = {
            t: each for t, each in zip(targets, newest, strict=True) if isinstance(each, Torch)
        }
        candidates = self._candidates(list(found.values()))
        usual = (t for t in found if Version(found[t].public_version) in candidates)
        tested = [self._for_the_tests(target, found[target], entry) for target in usual]
        candidates = self._candidates(list(filter(None, tested))) or candidates
        answers = max(
            map(at, candidates),
            key=lambda each: sum(isinstance(answer, Torch) for answer in each),
            default=newest,
        )
        resolved = {}
        beside = next((answer for answer in answers if isinstance(answer, Torch)), None)
        for target, answer in zip(targets, answers, strict=True):
            if isinstance(answer, Torch):
                resolved[target] = answer
                continue
            name = _label(target, beside.public_version if beside else str(spec).removeprefix("=="))
            if self._is_wanted(target, beside, entry.word):
                self._fail(name, answer, target.variant, target.platform)
            else:
                self.dropped.append(Dropped(name, "The include and exclude rules leave it out."))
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

    def _fail(
        self,
        name: str,
        error: NoMatchError,
        variant: Variant | None = None,
        platform: Platform | None = None,
    ) -> None:
        self._failures.append(error)
        self.dropped.append(Dropped(name, _reason(error), variant, platform=platform))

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


def _label(target: TorchTarget, torch: str = "") -> str:
    """The target's name in messages.

    With no `torch`, it stands for the target's cells of every torch.
    """
    parts = (
        f"py{target.python}",
        torch and f"torch{torch}",
        str(target.variant),
        target.platform.slug,
    )
    return "-".join(filter(None, parts))
