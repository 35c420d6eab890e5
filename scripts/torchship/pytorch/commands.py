"""The options of install-pytorch, which most commands share, and those for torch's source."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchship.core.cell import Channel, Variant
from torchship.core.options import Command, Options, option
from torchship.core.values import Split
from torchship.environment.commands import (
    ChannelOptions,
    CompilerOptions,
    PrefixOptions,
    PythonOptions,
)
from torchship.pytorch.spec import VersionSpec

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


@dataclass(frozen=True, kw_only=True)
class CommitOptions(PythonOptions, ChoiceOptions):
    ref: str = option(
        "nightly",
        help="`nightly` or a nightly's version, which have a ready wheel; or a branch, a tag, a "
        "full commit hash, or a pull request as `pull/123`.",
    )
    pin_file: Path | None = option(
        None, help="A file that holds a ref. If it exists, it outranks `ref`.", config="none"
    )
    repository: str = option(
        "pytorch/pytorch", help="Torch's source: `owner/name` on GitHub, or any git URL."
    )
    repository_token: str = option(
        "",
        help="A token that may read the repository, if that is private.",
        secret=True,
        env="TORCHSHIP_REPOSITORY_TOKEN",
    )


@dataclass(frozen=True, kw_only=True)
class BuildTorchOptions(CompilerOptions, ChannelOptions, CommitOptions):
    """The library's own build settings must not reach torch, so these are not shared."""

    output_dir: Path | None = option(
        None, help="Where to put a copy of the wheel.", default_text="it stays in the cache"
    )
    build_command: str = option(
        "",
        help="A shell command that builds torch in its checkout, and leaves one wheel in `dist`.",
        default_text="torch's PEP 517 backend",
    )
    environment: Mapping[str, str] = option(
        {}, help="Variables for torch's build, such as `USE_DISTRIBUTED=0`."
    )
    packages: tuple[str, ...] = option(
        (),
        help="More conda packages for torch's build, such as `openblas`.",
        split=Split.REQUIREMENTS,
    )
    cuda_architectures: tuple[str, ...] = option(
        (),
        help="GPU architectures to compile torch for.",
        default_text="those of torch's own builds",
        metavar="ARCH",
    )
    cuda_home: Path | None = option(
        None, help="An installed CUDA toolkit to build torch with.", default_text="conda-forge's"
    )
    jobs: int | None = option(
        None,
        help="How many of torch's files to compile at once.",
        default_text="what cores and memory allow",
        env="MAX_JOBS",
    )
    required_space: float | None = option(
        None,
        help="The free disk space, in GB, without which no compile starts.",
        default_text="`20` for `cpu`, else `60`",
        metavar="GB",
    )
    cache_scope: str = option(
        "",
        help="Text for whatever else shapes the wheel, such as the container image. Other text "
        "means another wheel.",
    )
    secret_file_variable: str = option(
        "",
        help="The variable that gives torch's build the path of the file holding `build-secret`.",
        metavar="NAME",
    )
    build_secret: str = option(
        "",
        help="Text that torch's build gets as a private file, which is removed afterwards.",
        secret=True,
        env="TORCHSHIP_BUILD_SECRET",
    )
    dry_run: bool = option(
        False, help="Give the commit and the caches' keys, and build nothing.", config="none"
    )


COMMANDS = (
    Command(
        name="build-pytorch",
        summary="Get torch's wheel for one commit: ready, from the cache, or compiled.",
        options=BuildTorchOptions,
        function="torchship.pipeline.torch_source.build:build_pytorch",
        prints="wheel",
        outputs={
            "wheel": "The wheel's path. Empty after a dry run.",
            "torch-version": "Its version. Empty after a dry run.",
            "commit": "The commit's full hash.",
            "ref": "The `ref` that names this result for good: the commit, or a nightly's version.",
            "built": "Whether it was compiled just now.",
            "compiled-files": "How many files were compiled, and not found in the compiler cache.",
            "wheel-cache-key": "A key for the commit and the toolchain. Empty for a nightly.",
            "wheel-cache-dir": "The folder to save under that key.",
            "compiler-cache-key": "A key for the toolchain alone. Empty for a nightly.",
            "compiler-cache-dir": "The folder to save under keys that start with that key.",
        },
    ),
    Command(
        name="resolve-pytorch",
        summary="Resolve a torch ref, pull request or pin file to one commit.",
        options=CommitOptions,
        function="torchship.pipeline.torch_source.commit:resolve_pytorch",
        prints="commit",
        outputs={
            "commit": "The commit's full hash.",
            "ref": "The `ref` that names this result for good: the commit, or a nightly's version.",
            "ready": "Whether the commit has a ready wheel.",
            "torch-version": "The ready wheel's version, or empty.",
            "torch": "The ready wheel, as JSON for install-pytorch's `torch`, or empty.",
        },
    ),
    Command(
        name="install-pytorch",
        summary="Install one exact torch, verify it, and hold it against later installs.",
        options=InstallOptions,
        function="torchship.pytorch.command:install_pytorch",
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
