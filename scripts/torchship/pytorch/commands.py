"""The options of install-pytorch, which most commands share."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchship.core.options import Options, group, option
from torchship.core.values import Split
from torchship.environment.commands import PrefixOptions, channels_option
from torchship.model.axes import Axes

OFFICIAL_INDEX = "https://download.pytorch.org/whl"

SourceName = Literal["local", "index", "pypi", "conda-forge"]


@dataclass(frozen=True, kw_only=True)
class TorchOptions(Options):
    TITLE = "Finding torch"
    CONFIG = "shared"

    torch_sources: tuple[SourceName, ...] = option(
        (),
        help="Where to look for torch, in order of priority.",
        default_text="`local, index, pypi`, and outside CI then `conda-forge`",
    )
    torch_index_url: str = option(
        OFFICIAL_INDEX,
        help="The official index or a mirror, laid out as `URL/[nightly/|test/]<variant>/`.",
        env="TORCHSHIP_TORCH_INDEX_URL",
        metavar="URL",
    )
    # bisect knows each step by its own torch, wherever that came from.
    torch_wheels: tuple[Path, ...] = option(
        (),
        help="Wheels of torch and its companions, or folders of them. They come before those "
        "in `PIP_FIND_LINKS` and `UV_FIND_LINKS`.",
        split=Split.COMMAS,
        incidental=True,
    )
    companions: tuple[str, ...] = option(
        (),
        help="Packages that must match torch, such as `torchvision` or `fbgemm-gpu>=1.3`.",
        split=Split.REQUIREMENTS,
    )
    max_nightly_age: int = option(
        7, help="The age in days past which the newest nightly is stale.", metavar="DAYS"
    )
    stale_nightly: Literal["warn", "fail", "allow"] = option(
        "warn", help="What to do about a stale nightly."
    )
    channels: tuple[str, ...] = channels_option()
    clean_cache: bool = option(
        False,
        help="If the disk is too full for torch, first empty torchship's cache of Python packages.",
    )


@dataclass(frozen=True, kw_only=True)
class InstallOptions(Options):
    CONFIG = "none"

    axes: Axes = group(Axes, without=("compiler", "platform", "live_variants"))
    sources: TorchOptions = group(TorchOptions)
    place: PrefixOptions = group(PrefixOptions)
    torch: str = option(
        "",
        help="The `torch` output of an earlier run, to install that exact build again.",
        metavar="JSON",
    )
    dry_run: bool = option(
        False, help="Choose the torch and install nothing. Needs no environment."
    )


COMMANDS = ()
