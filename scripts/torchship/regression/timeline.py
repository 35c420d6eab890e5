"""The torches that one cell can be tried with, in their order."""

from __future__ import annotations

import datetime
import itertools
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from packaging.version import Version

from torchship.builder.run import Run
from torchship.core import report
from torchship.core.errors import NoMatchError, RemoteError
from torchship.core.options import only_one
from torchship.matrix import plan
from torchship.matrix.commands import MatrixOptions, VersionOptions
from torchship.model.axes import Axes
from torchship.model.cell import Channel, Platform
from torchship.model.row import Row
from torchship.model.versions import LATEST, VersionSpec, channel_of, is_source_build, nightly_date
from torchship.project.facts import Project
from torchship.pytorch import conda_forge
from torchship.pytorch.commands import SourceName
from torchship.pytorch.offers import Offers
from torchship.pytorch.resolve import Resolver
from torchship.regression.commands import BisectOptions
from torchship.regression.points import HistoryPoint

Value = TypeVar("Value")


def version_of(row: Row) -> Version:
    return Version(row.cell.torch.public_version)


def _first(axes: Axes, attribute: str, values: tuple[Value, ...]) -> tuple[Value, ...]:
    """An axis's first value.

    The config lists a whole matrix, and a search is for one cell of it.
    """
    name = attribute.replace("_", "-")
    if axes.given_by(attribute) == "caller":
        only_one(values, name)
    elif len(values) > 1:
        report.notice(f"Taking {name} {values[0]}, the config's first. --{name} chooses another.")
    return values[:1]


def _one_cell(options: BisectOptions) -> MatrixOptions:
    matrix, axes = options.matrix, options.matrix.axes
    labels = [end.spec.variant for end in (options.good, options.bad) if end and end.spec.variant]
    if labels and axes.given_by("variant") != "caller":
        variant = tuple(labels[:1])
    else:
        variant = _first(axes, "variant", axes.variant)
    return MatrixOptions(
        axes=Axes(
            python_version=_first(axes, "python_version", axes.python_version),
            compiler=_first(axes, "compiler", axes.compiler),
            variant=variant,
        ),
        build_once=matrix.build_once,
        overrides=matrix.overrides,
        torch=matrix.torch,
        # A version that followed the event or the torch could reach a compiler's flags.
        version=VersionOptions(build_kind="project"),
        cells=replace(matrix.cells, local_label="none"),
    )


class Timeline:
    """The torches of one cell, in their order.

    `gaps` says why a torch that is listed cannot be had, such as for a missing companion.
    """

    def __init__(self, options: BisectOptions, platform: Platform) -> None:
        self._matrix, self._platform, self._skip = _one_cell(options), platform, options.skip
        self._project = Project(options.directory)
        self._run = Run(
            project=options.directory,
            sources=self._matrix.torch,
            build=options.build,
            conda=options.conda,
            platform=platform,
        )
        self._resolver = Resolver(self._matrix.torch)
        self._rows: dict[Version, Row] = {}
        self.gaps: dict[Version, str] = {}

    def _planned(self, channel: Channel, spec: VersionSpec) -> Row:
        axes = replace(self._matrix.axes, torch_channel=channel, torch_version=(spec,))
        planned = plan.plan(replace(self._matrix, axes=axes), self._project, self._run, local=True)
        self._run, row = replace(self._run, backend_answer=planned.backend_answer), planned.rows[0]
        return self._rows.setdefault(version_of(row), row)

    def row(self, version: Version) -> Row | None:
        """The row for this torch, with the companions that go with it. None is a gap."""
        if any(point.names(version) for point in self._skip):
            self.gaps[version] = "It is named in skip."
        elif version not in self._rows and version not in self.gaps:
            try:
                self._planned(channel_of(version), VersionSpec(f"=={version}"))
            except NoMatchError as error:
                self.gaps[version] = " ".join([error.message, *error.details[:2]])
        return None if version in self.gaps else self._rows[version]

    def _listed_by(self, source: SourceName, channel: Channel, spec: VersionSpec) -> set[Version]:
        axes, sources = self._matrix.axes, self._matrix.torch
        asked = (axes.one_python, self._platform, axes.one_variant, channel, spec)
        wanted = self._resolver.wanted(*asked)
        if source in ("pypi", "conda-forge") and channel != "release":
            return set()
        if source == "conda-forge":
            return {each.version for each in conda_forge.Source(sources.channels).builds(wanted)}
        wheels = Offers(self._resolver.catalog, sources.max_nightly_age).torches(source, wanted)
        return {Version(w.version.public) for w in wheels if not is_source_build(w.version)}

    def _listed(self, channel: Channel, spec: VersionSpec = LATEST) -> list[Version]:
        """The channel's versions, oldest first."""
        catalog, found = self._resolver.catalog, set[Version]()
        failures = []
        for source in catalog.sources:
            # Its builds are not PyTorch's own, and that alone could look like a change.
            if source == "conda-forge" and found:
                continue
            try:
                with suppress(NoMatchError):
                    found |= self._listed_by(source, channel, spec)
            except RemoteError as error:
                if catalog.become_patient():
                    return self._listed(channel, spec)
                failures.append(error)
        if failures and (catalog.strict or not found):
            raise failures[0]
        for failure in failures:
            report.warning(f"Some versions of torch may be left out. {failure.message}")
        return sorted(found)

    def _first_row(self, versions: Iterable[Version]) -> Row:
        if row := next(filter(None, map(self.row, versions)), None):
            return row
        raise NoMatchError(
            "No nightly of torch can be had for this cell.",
            details=[f"{version}: {reason}" for version, reason in self.gaps.items()][:5],
            fix="Choose another Python or variant, or fewer companions.",
        )

    def oldest_nightly(self) -> Row:
        return self._first_row(self._listed("nightly"))

    def end(self, point: HistoryPoint, *, is_good: bool) -> Row:
        """The row for one end of the range.

        A day with no wheel gives way to the nearest outside the range, else inside it.
        """
        if not point.day:
            return self._planned(point.channel, point.spec)
        if point.spec.variant:
            # A label that contradicts the cell's variant is refused, as everywhere.
            variant = self._matrix.axes.one_variant
            self._resolver.wanted(None, self._platform, variant, None, point.spec)
        day = point.day

        def distance(version: Version) -> tuple[bool, bool, int]:
            later_by = ((nightly_date(version) or datetime.date.min) - day).days
            is_inside = later_by > 0 if is_good else later_by < 0
            return not point.names(version), is_inside, abs(later_by)

        row = self._first_row(sorted(self._listed("nightly"), key=distance))
        if not point.names(version := version_of(row)):
            report.notice(f"The nightly {point} cannot be had, so {version} takes its place.")
        return row

    def between(self, good: Row, bad: Row) -> list[Version]:
        """The versions from `good` to `bad`, with both. They are nightlies if either end is one."""
        old, new = version_of(good), version_of(bad)
        channels = {good.cell.torch.channel, bad.cell.torch.channel}
        if "nightly" in channels:
            listed = self._listed("nightly")
        else:
            listed = self._listed("release", VersionSpec(f">={old},<={new}"))
        return [old, *(version for version in listed if old < version < new), new]


def days_without_a_wheel(versions: Sequence[Version]) -> int:
    days = [day for version in versions if (day := nightly_date(version))]
    return sum(max(0, (later - day).days - 1) for day, later in itertools.pairwise(days))


def unlisted_releases(versions: Sequence[Version]) -> list[str]:
    """The releases that must lie between these, going by their numbers."""
    found: list[str] = []
    for old, new in itertools.pairwise(versions):
        if old.major != new.major or old.is_prerelease or new.is_prerelease:
            continue
        found += [f"{new.major}.{minor}" for minor in range(old.minor + 1, new.minor)]
        first = old.micro + 1 if old.minor == new.minor else 0
        found += [f"{new.major}.{new.minor}.{patch}" for patch in range(first, new.micro)]
    return found
