"""The torch wheels that one source offers for a request, or why it offers none."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from torchship.core import threads
from torchship.core.errors import BadInputError, NoMatchError, RemoteError
from torchship.model.cell import Variant
from torchship.model.versions import (
    LATEST,
    channel_of,
    is_source_build,
    label_variant,
    nightly_date,
)
from torchship.pytorch.catalog import Catalog
from torchship.pytorch.commands import SourceName
from torchship.pytorch.links import Link, newest_first
from torchship.pytorch.wanted import Wanted


class Offers:
    def __init__(self, catalog: Catalog, max_nightly_age: int) -> None:
        self._catalog, self._max_nightly_age = catalog, max_nightly_age

    def matching(self, source: SourceName, wanted: Wanted) -> list[Link]:
        """The source's torches of any variant that meet the rest of the request."""
        return newest_first(
            [
                wheel
                for wheel in self._catalog.wheels(source, "torch", wanted.channel, wanted.variant)
                if wheel.fits(wanted.python, wanted.platform)
                and _in_channel(wheel, source, wanted)
                and wanted.spec.admits(wheel.version)
                and (wanted.spec.exact or not wheel.yanked)
            ]
        )

    def torches(self, source: SourceName, wanted: Wanted) -> Iterator[Link]:
        """The wheels that meet the request.

        Newest first, with those of torch-wheels ahead. Raises if there is none.
        """
        matching = sorted(self.matching(source, wanted), key=lambda wheel: not wheel.named)
        _refuse_several_commits(matching)
        found = False
        for wheel in matching:
            if self._catalog.metadata.is_variant(wheel, wanted.platform, wanted.variant):
                found = True
                yield wheel
        if not found:
            raise NoMatchError(self._why_none(source, wanted, matching))

    def _why_none(self, source: SourceName, wanted: Wanted, matching: list[Link]) -> str:
        if matching:
            variant = self._catalog.metadata.variant(matching[0], wanted.platform)
            return f"its torch {matching[0].version} is a {variant} build"
        if others := self.matching(source, replace(wanted, python=None)):
            same = [wheel for wheel in others if wheel.version == others[0].version]
            pythons = ", ".join(map(str, sorted({p for wheel in same for p in wheel.pythons})))
            return f"its torch {others[0].version} is for Python {pythons or 'of other versions'}"
        if others := self.matching(source, replace(wanted, python=None, spec=LATEST)):
            versions = list(dict.fromkeys(wheel.version.public for wheel in others))
            return f"its newest versions are {', '.join(versions[:5])}"
        if source == "index":
            url = f"{self._catalog.index_url(wanted.channel, wanted.variant)}/torch/"
            if (status := self._catalog.page(url).status) != 200:
                return f"{url} answered HTTP {status}{self.live_text(wanted)}"
        return f"it has no {wanted.channel} torch for {wanted.platform}"

    def live_variants(self, source: SourceName, wanted: Wanted) -> list[Variant]:
        if source == "index":
            known = sorted(self._catalog.index_variants(wanted.channel))
            pages = threads.each(lambda v: self.matching(source, replace(wanted, variant=v)), known)
            wheels = newest_first([wheel for page in pages for wheel in page])
        else:
            wheels = self.matching(source, wanted)
        if not wheels:
            raise NoMatchError("it lists none")
        newest = wheels[0].version
        last_day = nightly_date(newest)

        def live(wheel: Link) -> bool:
            if last_day and (day := nightly_date(wheel.version)):
                return (last_day - day).days <= self._max_nightly_age
            return wheel.version.public == newest.public

        return sorted(
            {self._catalog.metadata.variant(w, wanted.platform) for w in filter(live, wheels)}
        )

    def live_text(self, wanted: Wanted) -> str:
        try:
            live = self.live_variants("index", replace(wanted, python=None, spec=LATEST))
        except (NoMatchError, RemoteError):
            return ""
        return f"; the live {wanted.channel} variants are {', '.join(map(str, live))}"


def _refuse_several_commits(wheels: list[Link]) -> None:
    """Refuse several torches that were built from source.

    Hashes have no order, so none of them is the newest.
    """
    built = sorted({str(wheel.version) for wheel in wheels if is_source_build(wheel.version)})
    if len(built) > 1:
        raise BadInputError(
            f"There are several torches built from source: {', '.join(built)}.",
            fix="Name one wheel in --torch-wheels, or one of these in --torch-version.",
        )


def _in_channel(wheel: Link, source: SourceName, wanted: Wanted) -> bool:
    version = wheel.version
    if is_source_build(version):
        return source == "local" and (wheel.named or "a" in wanted.spec.clauses)
    # The index also keeps special builds, such as +cpu.cxx11.abi, beside the usual ones.
    special = source != "local" and version.local and not label_variant(version.local)
    if special and version.local != wanted.spec.label:
        return False
    if wanted.channel == "test" and (source == "index" or wheel.named):
        return not version.is_devrelease
    return channel_of(version) == wanted.channel
