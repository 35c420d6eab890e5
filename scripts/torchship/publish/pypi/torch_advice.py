"""Warns of a wheel whose users will not get a fitting torch from PyPI."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from contextlib import suppress

from packaging.version import Version

from torchship.core import report
from torchship.core.errors import RemoteError
from torchship.model import versions
from torchship.model.cell import Channel, Platform, Variant
from torchship.publish.index.catalog import channel_folder
from torchship.publish.package import Package, label_variant_of
from torchship.pytorch import links, metadata, remote
from torchship.pytorch.commands import OFFICIAL_INDEX


def _pinned(package: Package) -> Version | None:
    """The one version that the requirement names, or starts from."""
    for clause in package.requires_torch:
        if clause.operator in ("==", "===", "~=", ">="):
            with suppress(ValueError):
                return Version(clause.version)
    return None


def _never_on_pypi(package: Package, variant: Variant | None) -> bool:
    pinned = _pinned(package)
    exact = any(clause.operator in ("==", "===") for clause in package.requires_torch)
    if pinned and exact and (pinned.local or pinned.is_prerelease):
        return True
    return bool(variant and variant.kind in ("rocm", "xpu"))


def _missing(package: Package, variant: Variant | None, page: remote.Page) -> bool:
    platform = package.record.platform if package.record else Platform()
    fitting = [
        each
        for each in page.wheels
        if each.fits(None, platform) and package.requires_torch.contains(each.version)
    ]
    if not fitting or not variant or variant.kind != "cuda":
        return not fitting
    # PyPI has one CUDA build of each version, and a wheel loads only with its own major.
    theirs = metadata.Reader(remote.Client()).variant(links.newest_first(fitting)[0], platform)
    return theirs.version[:1] != variant.version[:1]


def _command(package: Package, variant: Variant | None) -> str:
    pinned, record = _pinned(package), package.record
    channel: Channel = record.torch.channel if record else "release"
    if pinned and channel == "release":
        channel = versions.channel_of(pinned)
    variant = variant or (pinned and label_variant_of(pinned)) or Variant()
    index = f"{OFFICIAL_INDEX}/{channel_folder(channel)}{variant}"
    torch = shlex.join(["pip", "install", f"torch{package.requires_torch}", "--index-url", index])
    return f"{torch} && {shlex.join(['pip', 'install', f'{package.project}=={package.version}'])}"


def warn(packages: Iterable[tuple[Package, Variant | None]], index_url: str) -> None:
    """Each wheel comes with the variant it had before relabelling. With no `index_url`, only
    what PyPI can never have is known."""
    page: remote.Page | None = None
    warnings = []
    for package, variant in packages:
        if not package.is_wheel or not (package.requires_torch or variant):
            continue
        missing = _never_on_pypi(package, variant)
        if index_url and not missing:
            try:
                page = page or remote.Client().page(f"{index_url}torch/")
                missing = _missing(package, variant, page)
            except RemoteError as error:
                report.notice(f"Cannot tell which torch PyPI has. {error.message}")
                index_url = ""
        if missing:
            warnings.append(
                f"{package.project} {package.version} needs torch{package.requires_torch}"
                f"{f' for {variant}' if variant else ''}, which PyPI does not have. Its users "
                f"must run: {_command(package, variant)}"
            )
    for warning in dict.fromkeys(warnings):
        report.warning(warning)
