"""What the inputs of test-infra's generator, and the rows that it made, ask for."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from torchship.compat.test_infra.commands import TestInfraOptions
from torchship.core import report, values
from torchship.core.errors import BadInputError, NoMatchError, RemoteError
from torchship.model.accelerators import VariantKind
from torchship.model.axes import Axes
from torchship.model.cell import Channel, Platform, Python, Torch, Variant
from torchship.project.facts import Project
from torchship.pytorch.catalog import Catalog
from torchship.pytorch.commands import TorchOptions


def is_wanted(inputs: TestInfraOptions) -> bool:
    return inputs.test_infra or bool(inputs.origins.keys() - {"test_infra"})


def check(inputs: TestInfraOptions) -> None:
    if inputs.package_type.lower() != "wheel":
        raise BadInputError(
            f"package-type: {inputs.package_type!r} cannot be built.",
            fix="Write wheel. torchship builds neither conda packages nor libtorch.",
        )
    if inputs.getting_started:
        raise BadInputError(
            "getting-started makes the matrix of pytorch.org's install page.", fix="Leave it out."
        )
    for name, value in (
        ("repository", inputs.test_infra_repository),
        ("ref", inputs.test_infra_ref),
    ):
        if value:
            report.notice(f"test-infra-{name} has no effect: the ref in `uses:` chooses the code.")


def axes_of(inputs: TestInfraOptions, axes: Axes, channel: Channel) -> Axes:
    """The axes that the inputs ask for.

    `channel` is the occasion's, which is torch's too unless another is named.
    """
    return replace(
        axes.with_one_variant_source(),
        python_version=inputs.python_versions or axes.python_version,
        platform=(inputs.os,) if inputs.os else axes.platform,
        torch_channel=inputs.channel or axes.torch_channel or channel,
    )


def sources_of(inputs: TestInfraOptions, sources: TorchOptions) -> TorchOptions:
    return replace(sources, torch_sources=("index",)) if inputs.use_only_dl_pytorch_org else sources


def with_variants(inputs: TestInfraOptions, axes: Axes) -> Axes:
    """The kinds that are turned on: all their live variants, or those that the config names."""
    switches: dict[VariantKind, bool] = {
        "cpu": inputs.with_cpu,
        "cuda": inputs.with_cuda,
        "rocm": inputs.with_rocm,
        "xpu": inputs.with_xpu,
    }
    variants = tuple(each for each in axes.variant if switches[each.kind])
    listed = axes.live_variants if axes.variant or axes.live_variants else switches
    kinds = tuple(kind for kind in listed if switches[kind])
    if not (variants or kinds):
        raise NoMatchError(
            "Every variant is turned off.", fix="Set with-cpu or with-cuda to enable."
        )
    return replace(axes, variant=variants, live_variants=kinds, origins={})


def declare_version(project: Project) -> None:
    """Apply the version that a variable gives. A variable outranks the project's version."""
    if given := os.environ.get("BUILD_VERSION") or os.environ.get("BASE_BUILD_VERSION"):
        project.declare(given, "BUILD_VERSION")


def same_night(planned: str, current: str) -> bool:
    """Whether both are nightlies of one version, whatever their dates.

    The night is still the same if the build's workflow starts after midnight.
    """
    return ".dev" in planned and planned.partition(".dev")[0] == current.partition(".dev")[0]


def stable_version(torch: Torch, sources: TorchOptions) -> str:
    """The newest release, beside a nightly from the index; else ''."""
    releases = []
    if torch.channel == "nightly" and torch.source == "index":
        catalog = Catalog(sources)
        try:
            releases = catalog.wheels("index", "torch", "release", torch.variant)
        except RemoteError:
            if catalog.strict:
                raise
    final = [each.version for each in releases if not each.version.is_prerelease]
    return max(final).public if final else ""


@dataclass(frozen=True)
class RowRequest:
    """What a row of test-infra asks for. `version` is torch's, or empty for the newest."""

    python: Python
    variant: Variant
    platform: Platform
    channel: Channel | None
    version: str


def place(row: Mapping[str, Any], platform: Platform) -> dict[str, Any]:
    """The row, for its runner. test-infra's rows for macOS name a Linux one, which it ignores."""
    fields = {**row, "platform": str(platform)}
    if platform.system == "macos" and str(row.get("validation_runner")).startswith("linux"):
        del fields["validation_runner"]
    return fields


def request(row: Mapping[str, Any], axes: Axes) -> RowRequest:
    if missing := sorted({"python_version", "desired_cuda"} - set(row)):
        raise BadInputError(
            f"A row has no {', '.join(missing)}.", fix="Give rows as test-infra writes them."
        )
    if row.get("package_type", "wheel") not in ("wheel", "manywheel"):
        raise BadInputError(
            f"A row's package_type is {row['package_type']!r}.", fix="Give rows for wheels only."
        )
    arm = "aarch64" in str(row.get("gpu_arch_type"))
    channel = values.convert(row["channel"], Channel) if row.get("channel") else None
    pinned = row.get("stable_version") if channel in ("test", "release") else None
    return RowRequest(
        values.convert(row["python_version"], Python),
        values.convert(row["desired_cuda"], Variant),
        Platform("aarch64") if arm else next(iter(axes.platform), Platform()),
        channel or axes.torch_channel,
        str(pinned or ""),
    )
