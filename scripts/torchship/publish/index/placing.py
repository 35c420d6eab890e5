"""Where in an index a wheel belongs."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

from torchship.core import github
from torchship.model import requirements
from torchship.model.cell import Channel
from torchship.model.occasion import Occasion
from torchship.model.row import Row
from torchship.model.wheel import WheelInfo
from torchship.publish.batch import Batch
from torchship.publish.commands import PlacingOptions
from torchship.publish.index.catalog import ANY_VARIANT, Entry, is_nightly_version
from torchship.publish.package import Package


def _channel(wheel: WheelInfo, rows: Sequence[Row]) -> Channel:
    if wheel.version.is_prerelease:
        return "nightly" if wheel.version.is_devrelease else "test"
    carried = next((row.occasion for row in rows if row.occasion), None)
    occasion = carried or Occasion.of(github.event())
    # Any tag counts, also one whose prefix only the plan knows. Only a tag forgoes the caches.
    if not occasion.use_caches:
        return "release"
    # A date is a nightly's version for some projects, and a release's for others.
    if occasion.kind == "nightly" and is_nightly_version(wheel.version):
        return "nightly"
    return wheel.record.torch.channel if wheel.record else "release"


def _serves_any_variant(wheel: WheelInfo, rows: Sequence[Row]) -> bool:
    claimed = any("any-variant" in row.claim for row in rows)
    return not wheel.labelled_variant and (wheel.file_name.is_pure or claimed)


def entry(batch: Batch, package: Package, options: PlacingOptions) -> Entry:
    wheel, rows = package.wheel, batch.rows.get(package.path, [])
    assert wheel, "an index takes no source distribution"
    variant = package.variant or options.default_variant
    if _serves_any_variant(wheel, rows):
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
        channel=options.channel or _channel(wheel, rows),
        variant=str(variant or ANY_VARIANT),
        project=package.project,
        filename=package.filename,
        sha256=package.sha256,
        size=package.size,
        metadata_sha256=hashlib.sha256(package.metadata).hexdigest(),
        requires_python=wheel.requires_python.strip(),
        requires_torch=requires_torch,
        torch=wheel.record.torch.public_version if wheel.record else "",
        torch_minor=minor,
    )
