"""Choosing one exact torch from the ordered sources."""

from __future__ import annotations

import datetime
import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from packaging.requirements import Requirement
from packaging.version import Version

from torchship.core import report
from torchship.core.errors import BadInputError, NoMatchError, RefusedError, RemoteError
from torchship.model.cell import Channel, Platform, Python, Torch, Variant
from torchship.model.versions import LATEST, VersionSpec, channel_of, is_source_build, nightly_date
from torchship.pytorch import companions, conda_forge
from torchship.pytorch.catalog import Catalog
from torchship.pytorch.commands import SourceName, TorchOptions
from torchship.pytorch.links import Link
from torchship.pytorch.offers import Offers
from torchship.pytorch.wanted import Wanted

Found = TypeVar("Found")


def spelled_out(spec: VersionSpec, offered: Iterable[Version]) -> list[VersionSpec]:
    """What `oldest` or `all` stands for among these versions, oldest first."""
    versions = sorted(offered)
    if spec.word == "oldest":
        return [VersionSpec(f"=={version}", spec.label) for version in versions[:1]]
    minors = dict.fromkeys(f"=={version.major}.{version.minor}.*" for version in versions)
    return [VersionSpec(f"{minor},{spec.clauses}".rstrip(","), spec.label) for minor in minors]


class Resolver:
    """Every method asks the sources in order, and answers from the first that can serve.

    NoMatchError means that there is no such torch, and RemoteError that a source which may have
    it did not answer. In CI, no later source is asked after that. A variant or channel of None
    means that the user named none.
    """

    def __init__(self, options: TorchOptions) -> None:
        self.catalog = Catalog(options)
        self._options = options
        self._offers = Offers(self.catalog, options.max_nightly_age)
        self._companions = companions.parse(options.companions)
        self._conda = conda_forge.Source(options.channels)
        self._said: set[str] = set()

    def resolve(
        self,
        python: Python,
        platform: Platform,
        variant: Variant | None = None,
        channel: Channel | None = None,
        spec: VersionSpec = LATEST,
    ) -> Torch:
        """The newest torch that the request and the companions allow, or else the `oldest`."""
        if spec.word == "all":
            raise BadInputError(
                f"torch {spec} stands for several versions, and one is needed here.",
                fix="Name one version, a range, latest, oldest or nightly.",
            )
        if spec.word == "oldest":
            (spec,) = spelled_out(spec, self.versions(python, platform, variant, channel, spec))
        wanted = self.wanted(python, platform, variant, channel, spec)
        torch = self._first(wanted, lambda source: self._choose(source, wanted, self._companions))
        if torch.source == "conda-forge" != self.catalog.sources[0]:
            self._say(
                report.notice,
                "Taking torch from conda-forge where no earlier source has it. "
                "That is conda-forge's own build, not PyTorch's.",
            )
        if any(self._named_torches()) and torch.source not in ("local", "source"):
            self._say(report.warning, f"torch-wheels holds no {wanted}: using {torch.source}.")
        self._check_age(torch, wanted)
        return torch

    def newest_with(self, names: Sequence[str], found: Torch, wanted: Wanted) -> Torch | None:
        """The newest torch from the source of `found` that also has these companions, if any."""
        source = next((each for each in self.catalog.sources if each == found.source), None)
        if source is None or (source == "local" and self._named_torches()):
            return None
        try:
            torch = self._choose(
                source, wanted, companions.parse([*self._options.companions, *names])
            )
        except (NoMatchError, RemoteError) as error:
            if isinstance(error, RemoteError) and self.catalog.strict:
                raise
            return None
        self._check_age(torch, wanted)
        return torch

    def pythons(
        self,
        platform: Platform,
        variant: Variant | None = None,
        channel: Channel | None = None,
        spec: VersionSpec = LATEST,
    ) -> list[Python]:
        """The Pythons that the newest matching torch is built for, oldest first."""
        wanted = self.wanted(None, platform, variant, channel, spec)

        def of_newest(source: SourceName) -> list[Python]:
            by_version = itertools.groupby(self._builds(source, wanted), lambda build: build[0])
            return sorted({python for _, found in next(by_version)[1] for python in found})

        return self._first(wanted, of_newest)

    def versions(
        self,
        python: Python | None,
        platform: Platform,
        variant: Variant | None = None,
        channel: Channel | None = None,
        spec: VersionSpec = LATEST,
    ) -> dict[Version, set[Python]]:
        """Every matching version, with the Pythons that it names."""
        wanted = self.wanted(python, platform, variant, channel, replace(spec, word=""))
        found: dict[Version, set[Python]] = defaultdict(set)

        def collect(source: SourceName) -> None:
            for version, pythons in self._builds(source, wanted):
                found[version] |= pythons
            if source == "local":
                raise NoMatchError("it need not hold every version")

        try:
            self._first(wanted, collect)
        except NoMatchError:
            if not found:
                raise
        return dict(found)

    def variants(
        self,
        platform: Platform,
        channel: Channel | None = None,
        spec: VersionSpec = LATEST,
        kinds: Collection[str] = (),
    ) -> list[Variant]:
        """The live variants: those of the newest matching torch, or with a nightly as recent.

        Where find-links lack one of `kinds`, the next source adds its own.
        """
        wanted = self.wanted(None, platform, None, channel, spec)
        local: list[Variant] = []

        def live(source: SourceName) -> list[Variant]:
            nonlocal wanted
            if source == "conda-forge":
                self._conda.builds(wanted)
                return [Variant()]
            found = self._offers.live_variants(source, wanted)
            had = {each.kind for each in found}
            if source != "local" or self._named_torches() or had.issuperset(kinds):
                return found
            local.extend(found)
            if had.intersection(kinds):
                # All cells then get the version that is here.
                newest = self._offers.matching(source, wanted)[0].version
                wanted = replace(wanted, spec=VersionSpec(f"=={newest.public}"))
            raise NoMatchError("it need not hold every variant")

        try:
            return sorted({*self._first(wanted, live), *local})
        except (NoMatchError, RemoteError) as error:
            if not local or (isinstance(error, RemoteError) and self.catalog.strict):
                raise
            return local

    def wanted(
        self,
        python: Python | None,
        platform: Platform,
        variant: Variant | None,
        channel: Channel | None,
        spec: VersionSpec,
    ) -> Wanted:
        """Fill in what the user left open from the version, from torch-wheels, or by default."""
        if spec.word == "nightly":
            # torch-channel is for the entries beside it.
            channel = "nightly"
        for given, implied in ((variant, spec.variant), (channel, spec.channel)):
            if given and implied and given != implied:
                raise (NoMatchError if given is variant else BadInputError)(
                    f"torch {spec} is a {implied} build, and {given} is asked for.",
                    fix="Change one of the two, or leave it out.",
                )
        named = [wheel for wheel in self._named_torches() if wheel.fits(python, platform)]
        variant = variant or spec.variant
        if variant is None:
            variants = {self.catalog.metadata.variant(wheel, platform) for wheel in named}
            variant = variants.pop() if len(variants) == 1 else Variant()
        channels = {channel_of(wheel.version) for wheel in named}
        channel = channel or spec.channel or (channels.pop() if len(channels) == 1 else "release")
        return Wanted(python, platform, variant, channel, spec)

    def _named_torches(self) -> list[Link]:
        named = self.catalog.named if "local" in self.catalog.sources else []
        return [wheel for wheel in named if wheel.project == "torch"]

    def _first(self, wanted: Wanted, ask: Callable[[SourceName], Found]) -> Found:
        sources = self.catalog.sources
        # A job that was handed a torch built from source must never pass on another one.
        if any(is_source_build(wheel.version) for wheel in self._named_torches()):
            sources = ("local",)
        reasons: dict[SourceName, str] = {}
        silent = False
        for source in sources:
            try:
                if source in ("pypi", "conda-forge") and wanted.channel != "release":
                    raise NoMatchError("it has releases only")
                found = ask(source)
            except (NoMatchError, RemoteError) as error:
                reasons[source] = f"{source}: {error.message.rstrip('.')}"
                silent |= isinstance(error, RemoteError)
                if silent and self.catalog.strict:
                    raise self._unanswered(wanted, reasons.values()) from error
                continue
            if "index" in reasons:
                self._require_admission(wanted)
                self._say(report.notice, f"Skipping the torch source {reasons['index']}.")
            return found
        if silent and not self._never_released(wanted, sources):
            if self.catalog.become_patient():
                return self._first(wanted, ask)
            raise self._unanswered(wanted, reasons.values())
        raise NoMatchError(
            f"There is no {wanted}.",
            details=reasons.values(),
            fix=f"Choose another version, variant, channel or Python.{self._conda_hint(wanted)}",
        )

    def _require_admission(self, wanted: Wanted) -> None:
        if self.catalog.strict:
            try:
                self.catalog.require_admission(wanted.channel, wanted.variant)
            except RemoteError as error:
                raise self._unanswered(wanted, [f"index: {error.message}"]) from error

    def _unanswered(self, wanted: Wanted, reasons: Iterable[str]) -> RemoteError:
        fix = "Check the network, or name a mirror with --torch-index-url or wheels with "
        fix += "--torch-wheels."
        if self.catalog.strict:
            fix += " In CI a source that fails is not skipped: leave it out of --torch-sources."
        return RemoteError(
            f"No source that answered has {wanted}.",
            details=reasons,
            fix=fix + self._conda_hint(wanted),
        )

    def _conda_hint(self, wanted: Wanted) -> str:
        could = not wanted.variant.is_gpu and wanted.channel == "release"
        if could and "conda-forge" not in self.catalog.sources:
            return " conda-forge's build is used if --torch-sources lists conda-forge."
        return ""

    def _never_released(self, wanted: Wanted, sources: tuple[SourceName, ...]) -> bool:
        """Whether no release meets the request.

        PyPI has every release in some variant, so it can speak for a silent index.
        """
        try:
            asked = wanted.channel == "release" and "pypi" in sources
            return asked and not self._offers.matching("pypi", wanted)
        except RemoteError:
            return False

    def _builds(self, source: SourceName, wanted: Wanted) -> Iterator[tuple[Version, set[Python]]]:
        if source == "conda-forge":
            return ((build.version, {build.python}) for build in self._conda.builds(wanted))
        return (
            (Version(w.version.public), w.pythons) for w in self._offers.torches(source, wanted)
        )

    def _choose(self, source: SourceName, wanted: Wanted, wishes: Sequence[Requirement]) -> Torch:
        if source == "conda-forge":
            return self._conda.choose(wanted, wishes)
        chooser = companions.Chooser(self.catalog, source, wanted)
        obstacle: NoMatchError | None = None
        for wheel in self._offers.torches(source, wanted):
            held_back = bool(obstacle or wanted.spec.clauses)
            try:
                chosen = chooser.choose(wheel, wishes, held_back=held_back)
            except NoMatchError as error:
                obstacle = obstacle or error
                continue
            if obstacle:
                self._say(report.notice, f"Taking torch {wheel.version}, as {obstacle.message}.")
            for each in filter(chooser.unchecked.__contains__, chosen):
                self._say(report.warning, companions.unchecked_text(each, wheel))
            pins = map(companions.pin, wishes, (each.version for each in chosen))
            return replace(self._describe(wheel, source, wanted), companions=tuple(pins))
        assert obstacle
        if chooser.failure:
            raise RemoteError(f"{obstacle.message}, and {chooser.failure.message}")
        raise obstacle

    def _describe(self, wheel: Link, source: SourceName, wanted: Wanted) -> Torch:
        torch = Torch(str(wheel.version), wanted.variant, wanted.channel, source, wheel.url)
        torch = replace(torch, sha256=wheel.digest())
        if source == "index":
            return replace(torch, index_url=self.catalog.index_url(wanted.channel, wanted.variant))
        if source == "local" or wheel.path:
            torch = replace(torch, source="local", url=wheel.filename)
        if is_source_build(wheel.version):
            return replace(torch, source="source", channel="nightly")
        return torch

    def _check_age(self, torch: Torch, wanted: Wanted) -> None:
        day = nightly_date(Version(torch.version))
        if day is None:
            return
        age = max(0, (datetime.datetime.now(datetime.UTC).date() - day).days)
        message = f"The nightly torch {torch.version} is {report.counted(age, 'day')} old"
        pinned = wanted.spec.exact and wanted.spec.channel
        if pinned or age <= self._options.max_nightly_age or self._options.stale_nightly == "allow":
            self._say(report.info, f"{message}.")
            return
        message += f", past the limit of {self._options.max_nightly_age}"
        message += f"{self._offers.live_text(wanted)}." if torch.source == "index" else "."
        if self._options.stale_nightly == "fail":
            raise RefusedError(
                message, fix="Choose a variant and Python still built, or raise max-nightly-age."
            )
        self._say(report.warning, message)

    def _say(self, how: Callable[[str], None], message: str) -> None:
        """Say it once. A matrix resolves many rows, and one notice is enough."""
        if message not in self._said:
            self._said.add(message)
            how(message)
