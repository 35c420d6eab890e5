"""Narrows a plan to the wheels that an index lacks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from packaging.metadata import parse_email
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchship.core import report
from torchship.core.errors import BadInputError
from torchship.matrix.dropped import Dropped
from torchship.matrix.plan import Plan
from torchship.model import requirements
from torchship.model.cell import Cell
from torchship.model.occasion import Occasion
from torchship.model.row import Row
from torchship.model.versions import channel_folder, channel_of_version

if TYPE_CHECKING:
    from torchship.matrix.published_wheels import PublishedWheel, PublishedWheels

_LABEL_FIX = 'Set local-label = "torch" to have a wheel for each minor.'
_MERGED_FIX = "A merged wheel cannot be added to, so release a new version."


def _channel_folder(row: Row, when: Occasion) -> str:
    """Where publish-index would put the row's wheel."""
    version, channel = Version(row.version), when.channel
    if version.is_prerelease:
        channel = channel_of_version(version)
    elif when.kind == "project" and not when.tagged:
        channel = row.cell.torch.channel
    return channel_folder(channel)


def _release(row: Row, when: Occasion, index: PublishedWheels) -> list[PublishedWheel]:
    """The wheels of the row's version, with any label, that the row's users are offered."""
    project = canonicalize_name(row.distribution_name or row.project_name)
    if not (project and row.version):
        raise BadInputError(
            "missing-from needs the wheels' name and version, and the project does not say them.",
            fix="Set distribution-name and version-file.",
        )
    channel = _channel_folder(row, when)
    held = index.wheels(project, f"{channel}{row.cell.variant}/")
    if row.cuda_minors:
        # It may have been published for other minors, and its name can be used only once.
        held = held + index.wheels(project, f"{channel}{row.cell.variant.major}/")
    if not row.local_label or {"pure", "any-variant"} & {*row.claim}:
        # A wheel for any variant is always listed for the CPU, and for others once they exist.
        for_cpu = index.wheels(project, f"{channel}cpu/")
        held = held + [each for each in for_cpu if each.name.is_pure or "any-variant" in row.claim]
    public = Version(row.version)
    return [each for each in held if Version(Version(each.name.version).public) == public]


def _label_fits(row: Row, wheel: PublishedWheel) -> bool:
    """Whether the wheel's local label serves the row.

    Beside compiled wheels, a pure one with no label is only a fallback, so the claim counts.
    """
    version = Version(wheel.name.version)
    for_all = "pure" in row.claim and wheel.name.is_pure and not version.local
    return for_all or version == Version(row.package_version)


def _serving(row: Row, release: Sequence[PublishedWheel]) -> dict[Cell, PublishedWheel] | None:
    """A wheel for each of the row's cells, or None. Only a build can tell the glibc of a tag."""
    labelled = [each for each in release if _label_fits(row, each)]
    labelled.sort(key=lambda each: each.yanked)
    found = {}
    for cell in (row.cell, *row.test_cells):
        wheel = next((w for w in labelled if w.name.serves(cell.python, cell.platform)), None)
        if wheel is None:
            return None
        found[cell] = wheel
    return found


def _torch_doubts(
    row: Row, served: dict[Cell, PublishedWheel], index: PublishedWheels
) -> list[str]:
    """Warnings of published wheels that are for another torch.

    A name can be used once, so a wheel for another torch can only be pointed out.
    """
    if row.label_names_torch or f"torch{row.cell.torch.minor}" in row.local_label:
        return []
    metadata = {wheel: index.metadata(wheel) for wheel in set(served.values())}
    doubts = []
    for cell, wheel in served.items():
        lines = parse_email(metadata[wheel])[0].get("requires_dist", [])
        on_torch = (requirements.on_torch(line, cell.python, cell.platform) for line in lines)
        allowed = requirements.combined(filter(None, on_torch))
        if not requirements.admits(allowed, cell.torch.version):
            doubts.append(
                f"No wheel is built for torch {cell.torch.minor}: the index has one of the same "
                f"name, which requires torch{allowed}."
            )
        elif not (metadata[wheel] or wheel.name.is_pure or "stable-abi" in row.claim):
            doubts.append(
                "The index serves no metadata, so it is not checked whether its wheels work with "
                f"torch {cell.torch.minor}."
            )
    return doubts


def _unlisted(row: Row, wheel: PublishedWheel, when: Occasion, index: PublishedWheels) -> list[str]:
    """A warning for each CUDA minor that the published wheel was not built to serve."""
    channel, project = _channel_folder(row, when), wheel.name.project
    return [
        f"No wheel is built for {minor}: the index has {wheel.name}, which does not serve it. "
        "Release a new version, or build that variant without cuda-major."
        for minor in row.cuda_minors
        if all(each.name != wheel.name for each in index.wheels(project, f"{channel}{minor}/"))
    ]


def keep(planned: Plan, given: str) -> Plan:
    """The plan with only the rows whose wheels the index lacks.

    `given` is the option missing-from. A plan with no row left does not publish.
    """
    if not given:
        return planned
    # Its parser takes longer to import than most plans take to make.
    from torchship.matrix import published_wheels

    index, name, when = (
        published_wheels.find(given),
        published_wheels.shown(given),
        planned.occasion,
    )
    reasons: dict[str, str] = {}
    warnings: list[str] = []
    for row in (each for each in planned.rows if each.publish):
        release = _release(row, when, index)
        if release and all(each.yanked for each in release):
            reasons[row.name] = "The release is yanked."
            warnings.append(f"{name} has yanked {row.version}, so no wheel is added to it.")
        elif served := _serving(row, release):
            wheel = served[row.cell]
            reasons[row.name] = f"{name} has {wheel.name}{', yanked' if wheel.yanked else ''}."
            fix = _MERGED_FIX if row.merged else _LABEL_FIX
            warnings += [f"{doubt} {fix}" for doubt in _torch_doubts(row, served, index)]
            warnings += _unlisted(row, wheel, when, index)
    held = {row.merged: reasons[row.name] for row in planned.rows if row.name in reasons}
    for row in planned.rows:
        if row.merged and row.merged in held and row.name not in reasons:
            reasons[row.name] = held[row.merged]
            warnings.append(f"No wheel is built for {row.cell.variant}. {_MERGED_FIX}")
    # A row that is never published is a second opinion on its twin, and is needed only with it.
    wanted = {row.wheel_name for row in planned.rows if row.publish and row.name not in reasons}
    for row in planned.rows:
        if not row.publish and row.wheel_name not in wanted:
            reasons[row.name] = "It is not published, so no index lacks it."
    for warning in dict.fromkeys(warnings):
        report.warning(warning)
    rows = tuple(row for row in planned.rows if row.name not in reasons)
    if not rows:
        report.notice(f"There is no wheel of {planned.name} {planned.version} to add to {name}.")
    return replace(
        planned,
        rows=rows,
        dropped=(*planned.dropped, *(Dropped(*each) for each in reasons.items())),
        occasion=replace(when, publish=when.publish and bool(rows)),
    )
