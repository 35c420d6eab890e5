"""The options of install-pytorch, which most commands share."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchship.core.options import Command, Options, option
from torchship.core.values import Split
from torchship.environment.commands import (
    ChannelOptions,
    PrefixOptions,
    PythonOptions,
)
from torchship.model.cell import Channel, Variant
from torchship.model.versions import VersionSpec

OFFICIAL_INDEX = "https://download.pytorch.org/whl"

SourceName = Literal["local", "index", "pypi", "conda-forge"]


@dataclass(frozen=True, kw_only=True)
class TorchSourceOptions(Options):
    torch_sources: tuple[SourceName, ...] = option(
        (),
        help="Where to look for torch, first one first.",
        default_text="`local, index, pypi`, and outside CI then `conda-forge`",
        config="shared",
    )
    torch_index_url: str = option(
        OFFICIAL_INDEX,
        help="The official index or a mirror, laid out as `URL/[nightly/|test/]<variant>/`.",
        config="shared",
        env="TORCHSHIP_TORCH_INDEX_URL",
        metavar="URL",
    )
    torch_wheels: tuple[Path, ...] = option(
        (),
        help="Wheels of torch and its companions, or folders of them. They come before those "
        "in `PIP_FIND_LINKS` and `UV_FIND_LINKS`.",
        config="shared",
        split=Split.COMMAS,
    )
    clean_cache: bool = option(
        False,
        help="If the disk is too full for torch, first empty torchship's cache of Python packages.",
        config="shared",
    )


@dataclass(frozen=True, kw_only=True)
class VersionOptions(TorchSourceOptions):
    torch_version: tuple[VersionSpec, ...] = option(
        (),
        help="Torch versions: exact (`2.13.0`), a minor's newest (`2.13`), the newest in a range "
        "(`>=2.12,<2.14`), or `latest`.",
        default_text="`latest`",
        config="shared",
        split=Split.VERSIONS,
        metavar="VERSION",
    )
    torch_channel: Channel | None = option(
        None,
        help="Which of torch's builds to take.",
        default_text="`release`, unless the version or `torch-wheels` is a nightly",
        config="shared",
    )


@dataclass(frozen=True, kw_only=True)
class ChoiceOptions(TorchSourceOptions):
    variant: tuple[Variant, ...] = option(
        (),
        help="`cpu`, `cu130` (or `cuda/13.0`), `rocm7.2` or `xpu`.",
        default_text="`cpu`",
        config="shared",
    )
    companions: tuple[str, ...] = option(
        (),
        help="Packages that must match torch, such as `torchvision` or `fbgemm-gpu>=1.3`.",
        config="shared",
        split=Split.REQUIREMENTS,
    )
    max_nightly_age: int = option(
        7,
        help="The age in days past which the newest nightly is stale.",
        config="shared",
        metavar="DAYS",
    )
    stale_nightly: Literal["warn", "fail", "allow"] = option(
        "warn", help="What to do about a stale nightly.", config="shared"
    )


@dataclass(frozen=True, kw_only=True)
class TorchOptions(ChoiceOptions, VersionOptions):
    """All that chooses a torch."""


@dataclass(frozen=True, kw_only=True)
class InstallOptions(TorchOptions, ChannelOptions, PythonOptions, PrefixOptions):
    torch: str = option(
        "",
        help="The `torch` output of an earlier run. That very build is installed, with no new "
        "choice.",
        config="none",
        metavar="JSON",
    )
    dry_run: bool = option(
        False, help="Choose the torch and install nothing. Needs no environment.", config="none"
    )


COMMANDS = (
    Command(
        name="install-pytorch",
        summary="Install one exact torch, verify it, and hold it against later installs.",
        options=InstallOptions,
        function="torchship.pytorch.install_command:install_pytorch",
        outputs={
            "torch-version": "The version, as its source spells it: `2.13.0+cpu`.",
            "variant": "Its variant.",
            "channel": "Its channel.",
            "source": "Where it is from: `local`, `index`, `pypi`, `conda-forge` or `source`.",
            "companions": "The companions' exact versions, as a JSON list.",
            "torch": "JSON that names this very build, for the `torch` option of a later run.",
            "torch-folder": "The installed package's folder. Empty after a dry run.",
            "torch-commit": "The commit that it was built from. Empty after a dry run.",
            "cxx11-abi": "Whether it uses the C++11 ABI. Empty after a dry run.",
        },
    ),
)
