"""From the entries of torch-version to one request for each torch of the matrix."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.version import Version

from torchship.core import report
from torchship.core.errors import BadInputError, NoMatchError
from torchship.matrix.commands import MatrixOptions
from torchship.model.axes import Axes
from torchship.model.cell import Channel, Platform, Python, Variant
from torchship.model.versions import LATEST, SPANS, VersionSpec
from torchship.project.facts import Project
from torchship.pytorch.resolve import Resolver, spelled_out


@dataclass(frozen=True)
class TorchEntry:
    """One entry of torch-version. `word` is the one that the user wrote for it, if any."""

    spec: VersionSpec
    channel: Channel | None
    word: str = ""


def entries(options: MatrixOptions, project: Project) -> list[TorchEntry]:
    """The entries of torch-version.

    Among releases, a word stays within the project's own requirement.
    """
    channel, required = options.axes.torch_channel, LATEST
    with suppress(BadInputError):
        required = VersionSpec.parse(str(project.torch_requirement))
    of_releases = channel in (None, "release") and not options.torch.torch_wheels

    def entry(spec: VersionSpec) -> TorchEntry:
        word = spec.word or ("" if spec.clauses else "latest")
        if word in SPANS or (word == "latest" and of_releases):
            clauses = ",".join(filter(None, (spec.clauses, required.clauses)))
            spec = replace(spec, clauses=clauses, label=spec.label or required.label)
        return TorchEntry(spec, "nightly" if word == "nightly" else channel, word)

    return list(dict.fromkeys(map(entry, options.axes.torch_version or (LATEST,))))


def own_variant(axes: Axes, spec: VersionSpec) -> Variant | None:
    """The one variant of an entry such as `2.12+cu126`.

    `variant` is for the entries that name none. It narrows the others only if it can mean nothing
    else: there are no such entries, or it is a flag and they are in the config.
    """
    paired = {each.variant for each in axes.torch_version}
    outranks = axes.given_by("variant") == "caller" != axes.given_by("torch_version")
    narrows = (outranks or None not in paired) and paired != set(axes.variant)
    return None if axes.variant and narrows else spec.variant


def expanded(
    entry: TorchEntry,
    pairs: Sequence[tuple[Variant, Platform]],
    resolver: Resolver,
    project: Project,
) -> list[TorchEntry]:
    """What `oldest` or `all` stands for. A torch with no Python for the project does not count."""
    offered: set[Version] = set()
    failure = NoMatchError(
        f"No torch {entry.spec} has a Python that the project allows.",
        fix="Widen the project's requires-python, or its requirement on torch.",
    )
    for variant, platform in pairs:
        try:
            found = resolver.versions(None, platform, variant, entry.channel, entry.spec)
        except NoMatchError as error:
            failure = error
            continue
        offered |= {v for v, pythons in found.items() if not pythons or _usable(pythons, project)}
    if not offered:
        raise failure
    if not re.search(r">|==|~=", entry.spec.clauses):
        report.notice(
            f"The project's files set no lower bound on torch, so `{entry.word}` starts at "
            f"{min(offered)}. To start later, add one, or write it as in {entry.word}>=2.6."
        )
    return [replace(entry, spec=spec) for spec in spelled_out(entry.spec, offered)]


def _usable(pythons: set[Python], project: Project) -> list[Python]:
    # An environment cannot be made for anything before 3.8.
    usual = (each for each in pythons if each.minor >= 8 and not each.free_threaded)
    return sorted(filter(project.supports, usual))


def paired(
    entry: TorchEntry, listed: Sequence[Python], had: set[Python], project: Project
) -> list[Python]:
    """The listed Pythons that this torch has, or else its nearest, so that it is still tried."""
    if kept := [each for each in listed if replace(each, patch="") in had]:
        # A nightly's wheel for one Python may only be late.
        return kept if entry.word in SPANS else list(listed)

    def distance(python: Python) -> int:
        return min(abs(python.minor - each.minor) for each in listed)

    nearest = min(_usable(had, project), key=distance, default=None)
    if nearest is None:
        return list(listed)
    report.notice(
        f"torch {entry.spec} has no Python {' or '.join(map(str, listed))}, so it gets {nearest}."
    )
    return [nearest]
