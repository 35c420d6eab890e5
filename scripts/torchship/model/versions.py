"""The torch version that a user asks for, and what a version number tells."""

from __future__ import annotations

import datetime
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from torchship.core.errors import BadInputError
from torchship.model import accelerators
from torchship.model.cell import Channel, Variant

if TYPE_CHECKING:
    from packaging.version import Version

_LONGEST = 200
SPANS = ("oldest", "all")
WORDS = ("latest", *SPANS, "nightly")


@dataclass(frozen=True)
class VersionSpec:
    """The torch version that a user asks for.

    `clauses` is a PEP 440 specifier, empty for any version. `label` is what followed a `+`.

    `word` is `oldest`, `all` or `nightly`. Without one, the newest that matches is meant.
    """

    clauses: str = ""
    label: str = ""
    word: str = ""

    @classmethod
    def parse(cls, text: str) -> VersionSpec:
        # Every command imports this module, and few of them need packaging.
        from packaging.specifiers import InvalidSpecifier, SpecifierSet

        compact = re.sub(r"^(?:py)?torch-?", "", "".join(text.lower().split()))
        if compact in ("", "*"):
            return cls()
        worded = re.match(rf"({'|'.join(WORDS)})(?=$|[+<>=!~])", compact)
        word = worded[1] if worded else ""
        clauses, plus, label = compact.removeprefix(word).partition("+")
        if found := re.fullmatch(r"v?(\d+(?:\.\d+)?)(?:\.[x*])?", clauses):
            clauses = f"=={found[1]}.*"
        elif re.match(r"v?\d", clauses):
            clauses = f"=={clauses.removeprefix('v')}"
        with suppress(InvalidSpecifier):
            labelled = re.fullmatch(r"(\+[a-z0-9]+(\.[a-z0-9]+)*)?", plus + label)
            well_formed = labelled and (word or clauses.strip(","))
            if len(compact) <= _LONGEST and well_formed and "===" not in clauses:
                return cls(str(SpecifierSet(clauses)), label, "" if word == "latest" else word)
        channel = {"stable": "release", "rc": "test"}.get(compact, compact)
        raise BadInputError(
            f"{text[:_LONGEST]!r} is not a torch version.",
            fix=f"That is a channel: use --torch-channel {channel}."
            if channel in ("release", "test")
            else "Write 2.13.0, 2.13, >=2.12,<2.14, latest, oldest, all or nightly.",
        )

    @property
    def exact(self) -> bool:
        return bool(re.fullmatch(r"==[^,*]+", self.clauses))

    @property
    def is_span(self) -> bool:
        """Whether only a list of all matching versions can tell which are meant."""
        return self.word in SPANS

    @property
    def variant(self) -> Variant | None:
        return label_variant(self.label)

    @property
    def channel(self) -> Channel | None:
        """The channel that alone can hold this version."""
        if self.word == "nightly" or ("dev" in self.clauses and self.exact):
            return "nightly"
        return "test" if "rc" in self.clauses and self.exact else None

    def admits(self, version: Version) -> bool:
        """Whether `version` matches.

        A nightly counts as the release it leads to, unless the clause names a pre-release.
        """
        from packaging.specifiers import SpecifierSet

        if self.label and not self.variant and self.label != version.local:
            return False
        return all(
            clause.contains(
                version.public if re.search("[a-z]", clause.version) else version.base_version,
                prereleases=True,
            )
            for clause in SpecifierSet(self.clauses)
        )

    def __str__(self) -> str:
        text = self.word + self.clauses or "latest"
        # '==2.13' is 2.13.0 alone, and so keeps its sign.
        if found := re.fullmatch(r"==(\d+(?:\.\d+)?)\.\*|==(\d+\.\d+\.[^,*]+)", text):
            text = found[1] or found[2]
        return f"{text}+{self.label}" if self.label else text


LATEST = VersionSpec()


def label_variant(label: str | None) -> Variant | None:
    """The variant that a local version label such as 'cu130' names, if it names one."""
    try:
        return Variant.parse(label or "")
    except BadInputError:
        return None


def variant_within(label: str) -> Variant | None:
    """The variant inside a library's label, which may hold more, as 'pt27cu126' does."""
    found = re.search(rf"{accelerators.LABEL}|cuda\d\d?\.?\d(?!\d)", label)
    return label_variant(found[0]) if found else None


def is_source_build(version: Version) -> bool:
    """Whether it names a build from a checkout, as 2.15.0a0+git1a2b3c4 does."""
    return (version.pre or ("",))[0] == "a" or "git" in (version.local or "")


def channel_of_version(version: Version) -> Channel:
    """The channel that any project's version belongs to."""
    if version.is_prerelease:
        return "nightly" if version.is_devrelease else "test"
    return "release"


def channel_of(version: Version) -> Channel:
    """The channel of a version of torch.

    The test channel's wheels mostly carry final numbers, and pass for releases.
    """
    return "nightly" if is_source_build(version) else channel_of_version(version)


def channel_folder(channel: str) -> str:
    """The channel's folder in torch's index, and in those that publish-index makes."""
    return "" if channel == "release" else f"{channel}/"


def nightly_date(version: Version) -> datetime.date | None:
    """The day in 2.15.0.dev20260820, or in a date version such as 2026.8.20."""
    digits = str(version.dev or "")
    try:
        if len(digits) >= 8:
            return datetime.date(int(digits[:4]), int(digits[4:6]), int(digits[6:8]))
        if version.major > 2000:
            return datetime.date(version.major, version.minor, version.micro)
    except (ValueError, OverflowError):
        pass
    return None
