"""Warns of a wheel whose users will not get a fitting torch from PyPI."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from contextlib import suppress

from packaging.version import Version
from pypi_simple import PYPI_SIMPLE_ENDPOINT

from torchship.core import report, threads
from torchship.core.errors import RemoteError
from torchship.model import versions
from torchship.model.cell import Channel, Variant
from torchship.model.wheel import WheelInfo, WheelName
from torchship.publish.index.catalog import channel_folder
from torchship.pytorch import links, metadata, remote
from torchship.pytorch.commands import OFFICIAL_INDEX
from torchship.pytorch.links import Link
from torchship.wheelfile import merged


def _pinned(wheel: WheelInfo) -> Version | None:
    """The one version that the requirement names, or starts from."""
    for clause in wheel.torch_range():
        if clause.operator in ("==", "===", "~=", ">="):
            with suppress(ValueError):
                return Version(clause.version)
    return None


def _never_on_pypi(wheel: WheelInfo, variant: Variant | None) -> bool:
    pinned = _pinned(wheel)
    exact = any(clause.operator in ("==", "===") for clause in wheel.torch_range())
    if pinned and exact and (pinned.local or pinned.is_prerelease):
        return True
    return bool(variant and not variant.accelerator.on_pypi)


def _loads_with(wheel: WheelInfo, variant: Variant | None, torch: Link) -> bool:
    if not (wheel.builds or (variant and variant.kind == "cuda")):
        return True
    theirs = metadata.Reader(remote.Client()).variant(torch, wheel.platform)
    if variant and not wheel.builds:
        return theirs.version[:1] == variant.version[:1]
    return bool(merged.build_for(wheel.builds, str(torch.version), theirs))


def _misfits(wheel: WheelInfo, variant: Variant | None, page: remote.Page) -> list[str] | None:
    """The admitted minors of torch that it cannot load with, or None if it can with none.

    PyPI has one build of each version, and a wheel loads only with its own CUDA major.
    """
    platform, allowed = wheel.platform, wheel.torch_range()
    fitting = [
        each
        for each in page.wheels
        if WheelName.parse(each.filename).serves(None, platform) and allowed.contains(each.version)
    ]
    newest = {f"{e.version.major}.{e.version.minor}": e for e in links.newest_first(fitting)[::-1]}
    loads = threads.each(lambda each: _loads_with(wheel, variant, each), newest.values())
    misfits = [minor for minor, fits in zip(newest, loads, strict=True) if not fits]
    return misfits if any(loads) else None


def _command(wheel: WheelInfo, variant: Variant | None) -> str:
    pinned, record = _pinned(wheel), wheel.record
    channel: Channel = record.torch.channel if record else "release"
    if pinned and channel == "release":
        channel = versions.channel_of(pinned)
    variant = variant or (pinned and versions.variant_within(pinned.local or "")) or Variant()
    index = f"{OFFICIAL_INDEX}/{channel_folder(channel)}{variant}"
    torch = shlex.join(["pip", "install", f"torch{wheel.torch_range()}", "--index-url", index])
    return f"{torch} && {shlex.join(['pip', 'install', f'{wheel.name}=={wheel.version}'])}"


def warn(published: Iterable[tuple[WheelInfo, Variant | None]], index_url: str) -> None:
    """Warn of each wheel whose torch PyPI lacks.

    Each wheel comes with the variant it had before relabelling. With no `index_url`, only
    what PyPI can never have is known.
    """
    page: remote.Page | None = None
    warnings = []
    asked = "PyPI" if index_url == PYPI_SIMPLE_ENDPOINT else index_url
    for wheel, variant in published:
        if not (wheel.torch_range() or variant):
            continue
        missing, lacking = _never_on_pypi(wheel, variant), "PyPI"
        if index_url and not missing:
            try:
                page = page or remote.Client().page(f"{index_url}torch/")
                misfits = _misfits(wheel, variant, page) if page.wheels else []
                missing, lacking = misfits is None, asked
                if misfits:
                    warnings.append(
                        f"{wheel.name} {wheel.version} admits torch {', '.join(misfits)}, which "
                        f"{asked} has only for another CUDA. Its users with that torch must run: "
                        f"{_command(wheel, variant)}"
                    )
                if not page.wheels:
                    report.notice(f"{asked} lists no torch, so users get theirs elsewhere.")
                    index_url = ""
            except RemoteError as error:
                report.notice(f"Cannot tell which torch {asked} has. {error.message}")
                index_url = ""
        if missing:
            warnings.append(
                f"{wheel.name} {wheel.version} needs torch{wheel.torch_range()}"
                f"{f' for {variant}' if variant else ''}, which {lacking} does not have. Its "
                f"users must run: {_command(wheel, variant)}"
            )
    for warning in dict.fromkeys(warnings):
        report.warning(warning)
