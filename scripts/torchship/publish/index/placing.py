"""Where in an index a wheel belongs."""

from __future__ import annotations

import hashlib

from torchship.core import github
from torchship.model import requirements
from torchship.model.cell import Channel
from torchship.publish.batch import Batch
from torchship.publish.commands import IndexOptions
from torchship.publish.index.catalog import ANY_VARIANT, Entry, is_nightly_version
from torchship.publish.package import Package, label_variant_of


def _channel(package: Package) -> Channel:
    if package.version.is_prerelease:
        return "nightly" if package.version.is_devrelease else "test"
    event = github.event()
    if event and event.tag:
        return "release"
    # A date is a nightly's version for some projects, and a release's for others.
    nightly_run = event and (event.name == "schedule" or event.branch == "nightly")
    if nightly_run and is_nightly_version(package.version):
        return "nightly"
    return package.record.torch.channel if package.record else "release"


def _variant(batch: Batch, package: Package, options: IndexOptions) -> str:
    if not label_variant_of(package.version) and (
        package.is_pure or package.path in batch.every_variant
    ):
        return ANY_VARIANT
    variant = package.variant or options.default_variant
    if variant is None:
        batch.blame(
            package,
            ["it has no label such as +cpu, and no build record. Pass --default-variant."],
        )
    return str(variant or ANY_VARIANT)


def entry(batch: Batch, package: Package, options: IndexOptions) -> Entry:
    requires_torch = str(package.requires_torch)
    minor = requirements.only_minor(requires_torch)
    if not minor and package.record and package.path not in batch.portable:
        minor = package.record.torch.minor
    return Entry(
        channel=options.channel or _channel(package),
        variant=_variant(batch, package, options),
        project=package.project,
        filename=package.filename,
        sha256=package.sha256,
        size=package.size,
        metadata_sha256=hashlib.sha256(package.metadata).hexdigest(),
        requires_python=package.fields.get("requires_python", "").strip(),
        requires_torch=requires_torch,
        torch=package.record.torch.public_version if package.record else "",
        torch_minor=minor,
    )
