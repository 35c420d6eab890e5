"""Where in an index a wheel belongs."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

from torchship.core import github
from torchship.model import requirements
from torchship.model.cell import Channel, Variant
from torchship.model.occasion import Occasion
from torchship.model.row import Row
from torchship.model.versions import channel_of_version
from torchship.model.wheel import WheelInfo
from torchship.publish.batch import Batch
from torchship.publish.index.catalog import ANY_VARIANT, Entry, is_nightly_version, is_package_path
from torchship.publish.index.commands import PlacingOptions
from torchship.publish.package import Package

_CHOOSE_FIX = "Give them different local labels, or choose one with the matrix's `publish`."


def _channel(package: Package, rows: Sequence[Row]) -> Channel:
    if package.version.is_prerelease:
        return channel_of_version(package.version)
    carried = next((row.occasion for row in rows if row.occasion), None)
    occasion = carried or Occasion.of(github.event())
    # Any tag counts, also one whose prefix only the plan knows. Only a tag forgoes the caches.
    if not occasion.use_caches:
        return "release"
    # A date is a nightly's version for some projects, and a release's for others.
    if occasion.kind == "nightly" and is_nightly_version(package.version):
        return "nightly"
    record = package.wheel.record if package.wheel else None
    return record.torch.channel if record else "release"


def _serves_any_variant(wheel: WheelInfo, rows: Sequence[Row]) -> bool:
    claimed = any("any-variant" in row.claim for row in rows)
    return not wheel.labelled_variant and (wheel.file_name.is_pure or claimed)


def _source_entry(batch: Batch, package: Package, options: PlacingOptions) -> Entry:
    """The entry of a source distribution, which goes to the channel of its wheels."""
    release = (package.project, package.version.public)
    wheels = (e for e in batch.packages if e.wheel and (e.project, e.version.public) == release)
    leader = next(wheels, package)
    return Entry(
        channel=options.channel or _channel(leader, batch.rows.get(leader.path, [])),
        variant=ANY_VARIANT,
        project=package.project,
        filename=package.filename,
        sha256=package.sha256,
        size=package.size,
        metadata_sha256="",
        requires_python=package.fields.get("requires_python", "").strip(),
    )


def _entry(batch: Batch, package: Package, options: PlacingOptions) -> Entry:
    wheel, rows = package.wheel, batch.rows.get(package.path, [])
    if wheel is None:
        return _source_entry(batch, package, options)
    variant = package.variant or options.default_variant
    minors = package.cuda_minors
    has_cpu_build = wheel.builds and Variant() in wheel.variants
    if not minors and _serves_any_variant(wheel, rows):
        variant = None
    elif variant is None:
        batch.blame(
            package,
            ["it has no label such as +cpu, and no build record. Pass --default-variant."],
        )
    requires_torch = str(wheel.torch_range())
    minor = requirements.only_minor(requires_torch)
    if not minor and wheel.record and package.path not in batch.portable:
        minor = wheel.record.torch.minor
    return Entry(
        channel=options.channel or _channel(package, rows),
        variant=minors[0].major if minors and not has_cpu_build else str(variant or ANY_VARIANT),
        project=package.project,
        filename=package.filename,
        sha256=package.sha256,
        size=package.size,
        metadata_sha256=hashlib.sha256(package.metadata).hexdigest(),
        requires_python=wheel.requires_python.strip(),
        requires_torch=requires_torch,
        torch=wheel.record.torch.public_version if wheel.record else "",
        torch_minor=minor,
        cuda_minors=tuple(map(str, minors)),
        builds=tuple(
            f"{e.record.torch.minor}/{v}" for e in wheel.builds for v in e.record.variants
        ),
    )


def place(batch: Batch, options: PlacingOptions) -> tuple[dict[str, Entry], dict[str, Package]]:
    """Each file's entry and its package, by its path in the index."""
    entries = {each.path: _entry(batch, each, options) for each in batch.packages}
    placed = batch.one_each(
        ((entries[each.path].path, each) for each in batch.packages), _CHOOSE_FIX
    )
    for path, package in placed.items():
        if not is_package_path(path):
            batch.blame(package, ["its name has characters that no wheel's name may have."])
    return {path: entries[each.path] for path, each in placed.items()}, placed
