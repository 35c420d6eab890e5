"""The options of `wheels`: those of all its parts, and a few of its own."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from torchship.builder.commands import BuildOptions, ProjectPaths, SdistOptions
from torchship.core.errors import BadInputError
from torchship.core.options import Command, CommonOptions, Options, group, having, option
from torchship.core.values import Split
from torchship.environment.commands import (
    EnvironmentOptions,
    PrefixOptions,
    SetupOptions,
    SiblingOptions,
)
from torchship.matrix.commands import MatrixOptions
from torchship.model.shard import CompileShard
from torchship.pytorch.commands import InstallOptions
from torchship.testing.commands import TestOptions


@dataclass(frozen=True, kw_only=True)
class WheelsOptions(Options):
    CONFIG = "none"

    paths: ProjectPaths = group(ProjectPaths)
    members: tuple[str, ...] = option(
        (),
        help="Folders or globs of several packages to build, each with its own config.",
        default_text="those of a uv workspace whose root is no package",
        split=Split.COMMAS,
        config="shared",
        metavar="GLOB",
        repeated=False,
    )
    siblings: SiblingOptions = group(SiblingOptions)
    cell: str = option(
        "", help="One row of generate-matrix, as JSON. Exactly that row is built.", metavar="ROW"
    )
    prefix: Path | None = option(
        None,
        help="For a single cell: make the build's environment here, and keep it.",
        repeated=False,
    )
    prefix_if_needed: bool = option(
        False, help="Make `prefix` only if the build needs torch or a compiler.", repeated=False
    )
    lock_report: Path | None = option(
        None,
        help="Also leave the build's lock here, even if the build fails. Unlike `lock-file`, it is "
        "never read. `{cell}` in the path stands for the cell's name.",
        repeated=False,
    )
    sources: SdistOptions = group(SdistOptions)
    test: bool = option(
        True, help="Test each wheel in a clean environment.", common=True, config="command"
    )
    parallel: int | None = option(
        None,
        help="How many cells to work on at once. They share `jobs`.",
        default_text="one for every two jobs",
        config="command",
    )
    compile_shard: CompileShard | None = option(
        None,
        help="Compile only this share of the files into `objects-dir`, and make no wheel: `2/4` "
        "is the second of four.",
        metavar="K/N",
        repeated=False,
    )
    dry_run: bool = option(
        False, help="Show the cells, wheels and settings, and build nothing.", common=True
    )
    matrix: MatrixOptions = group(MatrixOptions)
    conda: EnvironmentOptions = group(
        EnvironmentOptions,
        lock_file={
            "help": "A lock file that pins the environment, torch and the build requirements. "
            "If it does not exist, it is written. "
            "`{cell}` in the path stands for the cell's name."
        },
    )
    build: BuildOptions = group(BuildOptions)
    tests: TestOptions = group(TestOptions)
    # The repeat command passes these on.
    config_source: CommonOptions = group(CommonOptions, only=("config", "settings"))

    def __post_init__(self) -> None:
        if self.compile_shard and not self.build.objects.objects_dir:
            raise BadInputError(
                "A shard needs a folder to leave its objects in.",
                fix="Add --objects-dir DIR, and give the build of the wheel the same.",
            )


@dataclass(frozen=True, kw_only=True)
class SdistCommandOptions(Options):
    CONFIG = "none"

    paths: ProjectPaths = group(
        ProjectPaths, output_dir={"help": "Where the source distribution goes."}
    )
    place: PrefixOptions = group(
        PrefixOptions,
        prefix={
            "help": "An environment that has torch.",
            "default_text": "the one that `name` gives, else a new one",
        },
    )
    matrix: MatrixOptions = group(
        MatrixOptions,
        without=having(MatrixOptions, lambda traits: traits.for_jobs),
        borrowed_from="wheels",
    )
    conda: EnvironmentOptions = group(
        EnvironmentOptions, without=("lock_file",), borrowed_from="wheels"
    )
    build: BuildOptions = group(BuildOptions, borrowed_from="wheels")


@dataclass(frozen=True, kw_only=True)
class CacheOptions(Options):
    CONFIG = "none"

    prune: bool = option(False, help="Remove what has not been used lately.")
    older_than: int = option(30, help="The days after which `prune` removes an entry; 0 for all.")
    only: tuple[str, ...] = option(
        (), help="The parts to show or prune.", default_text="all", metavar="PART"
    )


COMMANDS = (
    Command(
        name="build-sdist",
        summary="Make a source distribution, and prove that a wheel can be built from it.",
        options=SdistCommandOptions,
        function="torchship.pipeline.sdist:build_sdist",
        outputs={
            "sdist": "The source distribution's path.",
            "sha256": "Its SHA-256.",
            "version": "Its version.",
        },
    ),
    Command(
        name="setup-conda",
        summary="Make a conda environment with Python and a toolchain.",
        options=SetupOptions,
        function="torchship.pipeline.setup_conda:setup_conda",
        outputs={
            "prefix": "The environment's folder.",
            "python": "The path of its Python.",
            "python-version": "Its Python's full version.",
            "lock-file": "A lock that gives the same packages again.",
            "activation-script": "A script that activates it in any POSIX shell.",
            "cache-key": "A key that changes with anything the environment is made from.",
            "reused": "Whether the environment was already there.",
        },
    ),
    Command(
        name="install-pytorch",
        summary="Install one exact torch, verify it, and pin it for later installs.",
        options=InstallOptions,
        function="torchship.pipeline.install_pytorch:install_pytorch",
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
    Command(
        name="cache",
        summary="Show the size of the cache, and prune it.",
        options=CacheOptions,
        function="torchship.pipeline.prune:show_and_prune",
        outputs={"cache-dir": "The cache's folder.", "sizes": "The bytes in each part, as JSON."},
        has_action=False,
    ),
)
