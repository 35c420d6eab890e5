"""Choosing versions of torchvision and its like that agree with one torch and with each other."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchship.core.errors import BadInputError, NoMatchError, RemoteError
from torchship.model import versions
from torchship.pytorch.catalog import Catalog
from torchship.pytorch.commands import SourceName
from torchship.pytorch.links import Link, newest_first
from torchship.pytorch.wanted import Wanted


def parse(texts: Iterable[str]) -> tuple[Requirement, ...]:
    merged: dict[str, Requirement] = {}
    for text in texts:
        try:
            requirement = Requirement(text)
        except InvalidRequirement as error:
            raise BadInputError(
                f"companions: {text!r} is not a requirement.",
                fix="Write a name, with a version if wanted: torchvision>=0.28.",
            ) from error
        name = requirement.name = canonicalize_name(requirement.name)
        if name == "torch" or requirement.url or requirement.marker:
            raise BadInputError(
                f"companions: {text!r} cannot be a companion.",
                fix="Choose torch itself with --torch-version."
                if name == "torch"
                else "Give a name and a version, with no address or marker.",
            )
        if earlier := merged.get(name):
            requirement.specifier &= earlier.specifier
            requirement.extras |= earlier.extras
        merged[name] = requirement
    return tuple(merged.values())


def pin(companion: Requirement, version: object) -> str:
    extras = f"[{','.join(sorted(companion.extras))}]" if companion.extras else ""
    return f"{companion.name}{extras}=={version}"


class Chooser:
    """Chooses companions for a torch from `source`. `index` overrides the catalog's folder."""

    def __init__(
        self, catalog: Catalog, source: SourceName, wanted: Wanted, *, index: str = ""
    ) -> None:
        self._catalog, self._source, self._wanted = catalog, source, wanted
        self._index = index or catalog.index_url(wanted.channel, wanted.variant)
        self.failure: RemoteError | None = None

    def choose(
        self, torch: Link, companions: Sequence[Requirement], *, held_back: bool
    ) -> list[Link]:
        """One wheel for each companion, or NoMatchError naming the one in the way."""
        for companion in companions:
            if not next(self._agreeing(torch, companion, held_back), None):
                raise NoMatchError(self._explain(torch, companion))

        def extend(chosen: list[Link]) -> list[Link] | None:
            if len(chosen) == len(companions):
                return chosen
            for wheel in self._agreeing(torch, companions[len(chosen)], held_back):
                peaceful = all(self._admits(a, wheel) and self._admits(wheel, a) for a in chosen)
                if peaceful and (complete := extend([*chosen, wheel])):
                    return complete
            return None

        if (complete := extend([])) is None:
            names = " and ".join(companion.name for companion in companions)
            raise NoMatchError(f"no versions of {names} agree with each other")
        return complete

    def offered(self, torch: Link, companion: Requirement) -> Iterator[list[Link]]:
        """Each source's wheels, newest first. A source is asked only if the reader goes on."""
        order = [self._source]
        if self._source != "pypi":
            others: list[SourceName] = ["index", "pypi"]
            order += [s for s in others if s in self._catalog.sources and s != self._source]
        wanted = self._wanted
        for source in order:
            try:
                listed = self._listed(source, companion.name)
            except RemoteError as error:
                self.failure = error
                if wanted.channel != "release":
                    return
                continue
            yield newest_first([w for w in listed if self._usable(w, source, torch, companion)])
            # What torch's index lists must never give way to a release from PyPI.
            if source == "index" and listed:
                return

    def _listed(self, source: SourceName, project: str) -> list[Link]:
        if source == "index":
            return self._catalog.listed(self._index, project)
        return self._catalog.wheels(source, project, self._wanted.channel, self._wanted.variant)

    def _usable(self, wheel: Link, source: SourceName, torch: Link, companion: Requirement) -> bool:
        wanted = self._wanted
        variant = versions.label_variant(wheel.version.local)
        # PyPI's compiled packages load only beside PyPI's own build of torch.
        foreign = source == "pypi" and torch.version.local and not (variant or wheel.name.is_pure)
        early = wanted.channel != "release" and source != "pypi"
        return (
            wheel.fits(wanted.python, wanted.platform)
            and variant in (None, wanted.variant)
            and not foreign
            and (not wheel.yanked or "==" in str(companion.specifier))
            and companion.specifier.contains(
                wheel.version, prereleases=early or bool(companion.specifier.prereleases)
            )
        )

    def _agreeing(self, torch: Link, companion: Requirement, held_back: bool) -> Iterator[Link]:
        day = versions.nightly_date(torch.version)
        for wheels in self.offered(torch, companion):
            for wheel in wheels:
                needs = ",".join(str(each.specifier) for each in self._needs(wheel, "torch"))
                pinned = re.fullmatch(r"==([^=,*]+)", needs)
                # Below a version that pins an older torch, none pins a newer one.
                if pinned and Version(pinned[1]) < Version(torch.version.public):
                    break
                # A nightly that pins no torch was built against the torch of its own day.
                later = day and (versions.nightly_date(wheel.version) or day) > day
                if self._admits(wheel, torch) and not (held_back and later and not pinned):
                    yield wheel

    def _needs(self, wheel: Link, project: str) -> list[Requirement]:
        wanted = self._wanted
        requirements = self._catalog.metadata.requirements(wheel, wanted.python, wanted.platform)
        return [requirement for requirement in requirements if requirement.name == project]

    def _admits(self, wheel: Link, other: Link) -> bool:
        return all(
            requirement.specifier.contains(other.version, prereleases=True)
            for requirement in self._needs(wheel, other.project)
        )

    def _explain(self, torch: Link, companion: Requirement) -> str:
        newest = next((wheels[0] for wheels in self.offered(torch, companion) if wheels), None)
        if newest is None:
            return f"no wheel of {companion} goes with torch {torch.version}"
        needs = ", ".join(map(str, self._needs(newest, "torch"))) or "a later torch"
        return (
            f"no {companion} goes with torch {torch.version}: "
            f"the newest, {newest.version}, needs {needs}"
        )
