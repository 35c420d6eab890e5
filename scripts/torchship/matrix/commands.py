"""The options of generate-matrix, most of which `wheels` shares, and of filter-matrix."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from torchship.builder.commands import BuildOptions, SdistOptions
from torchship.compat.test_infra.commands import TestInfraOptions
from torchship.core.options import Command, Options, declared, group, having, option
from torchship.core.values import Split, Tables
from torchship.environment.commands import EnvironmentOptions, SiblingOptions
from torchship.model.axes import Axes
from torchship.model.cell import Variant
from torchship.model.row import Claim
from torchship.pytorch.commands import TorchOptions
from torchship.testing.commands import ShardOptions, TestOptions, require_gpu_option
from torchship.wheelfile.options import max_file_size_option

FULL_MATRIX_LABELS = ("full-matrix", "ciflow/binaries/all")
# What an entry of `overrides` takes besides `select`, CellOptions and the two sets below.
OVERRIDE_KEYS: dict[str, Any] = {
    "environment": Mapping[str, str],
    "test-environment": Mapping[str, str],
    "publish": bool,
    "allow-failure": bool,
}
# Each cell gets a place of its own from these two, and the workflows name them.
PLACES = ("lock-file", "test-results-dir")
TEST_LISTS = ("test_requirements", "test_requirements_files", "test_extras", "test_groups")


def _changeable(*groups: type[Options]) -> frozenset[str]:
    names = {e.name for options in groups for e in declared(options) if e.traits.config != "none"}
    return frozenset(names - {*OVERRIDE_KEYS, *PLACES, "test-require-gpu"})


# The options that a row and its tests carry to the jobs, where an override changes them.
BUILD_KEYS = _changeable(BuildOptions, EnvironmentOptions)
TEST_KEYS = _changeable(TestOptions) | {"channels"}


@dataclass(frozen=True, kw_only=True)
class VersionOptions(Options):
    TITLE = "The version"
    CONFIG = "none"

    package_version: str = option(
        "",
        help="Override the version of every wheel, whatever the event.",
        default_text="from the project and the event",
    )
    version_file: Path | None = option(
        None,
        help="The file that holds the project's version.",
        default_text="the version that the project's backend gives",
        config="shared",
    )
    tag_prefix: str = option(
        "",
        help="What a release tag has before its version, such as `plugin-v`.",
        default_text="`v`, or nothing",
        config="shared",
    )
    nightly_version: Literal["dev", "date"] = option(
        "dev",
        help="A nightly's version: the project's with `.dev` and the date, or the date alone.",
        config="shared",
    )
    build_kind: Literal["auto", "project", "development", "nightly"] = option(
        "auto",
        help="Override the kind of version that the event would give. `project` is the project's "
        "own version.",
    )
    publish: bool = option(
        False, help="Mark this run for publishing as a nightly, even if its event does not publish."
    )
    release: str = option(
        "",
        help="Build as this earlier release: a tag, or `latest` for the highest that is not a "
        "pre-release. A scheduled run then publishes to that release, not a nightly.",
        metavar="TAG|latest",
    )
    event: str = option(
        "",
        help="Plan for this GitHub event, such as `pull_request` or `schedule`.",
        default_text="the running workflow's",
    )
    ref: str = option(
        "",
        help="Plan for this ref, such as `refs/tags/v1.2.0`.",
        default_text="the running workflow's",
    )


@dataclass(frozen=True, kw_only=True)
class CellOptions(Options):
    """What an entry of `overrides` may change too."""

    TITLE = "Names and runners"
    CONFIG = "shared"

    distribution_name: str = option(
        "",
        help="The wheels' name. `{variant}` stands for the cell's variant.",
        default_text="the project's own",
    )
    nightly_name: str = option(
        "",
        help="The wheels' name on the nightly channel, such as `library-nightly-{variant}`.",
        default_text="`distribution-name`",
    )
    local_label: str | None = option(
        None,
        help="The part of the version after `+`. `variant` gives `cu130`, and `torch` gives "
        "`cu130.torch2.13`. A template such as `pt{torch_major}{torch_minor}{variant}` gives your "
        "own. PyPI needs `none`.",
        metavar="none|variant|torch|TEMPLATE",
        default_text="`variant` if `variant` or `live-variants` is set, else `none`",
        for_jobs=True,
    )
    runner: tuple[str, ...] = option(
        (),
        help="The labels of the runner that builds. With several systems, it is Linux's.",
        default_text="GitHub's public runner for the platform",
        split=Split.COMMAS,
        metavar="LABEL",
        for_jobs=True,
    )
    container: str = option(
        "", help="The image to build in, on Linux.", metavar="IMAGE", for_jobs=True
    )
    container_options: str = option("", help="Docker's options for `container`.", for_jobs=True)
    timeout: int = option(120, help="The minutes that a build job may take.", for_jobs=True)
    compile_shards: int | None = option(
        None,
        help="How many jobs of `wheels.yml` compile a cell's files ahead of the builds, once for "
        "all Pythons. With `0`, each build job compiles its own files.",
        default_text="1 if several Pythons would share much work, else 0",
    )
    test_variant: tuple[Variant, ...] = option(
        (),
        help="More variants of torch to test each wheel on. They add no wheel, and change no "
        "wheel's name.",
        for_jobs=True,
    )
    test_runner: tuple[str, ...] = option(
        (),
        help="The labels of the runner that tests, such as one with a GPU.",
        default_text="`runner`",
        split=Split.COMMAS,
        metavar="LABEL",
        for_jobs=True,
    )
    test_require_gpu: bool | None = require_gpu_option()
    test_container: str | None = option(
        None,
        help="The image to test in.",
        default_text="`container`",
        metavar="IMAGE",
        for_jobs=True,
    )
    test_container_options: str | None = option(
        None,
        help="Docker's options for `test-container`, such as `--gpus all`.",
        default_text="`container-options`",
        for_jobs=True,
    )
    test_job_timeout: int = option(60, help="The minutes that a test job may take.", for_jobs=True)


@dataclass(frozen=True, kw_only=True)
class MatrixOptions(Options):
    TITLE = Axes.TITLE
    CONFIG = "shared"

    axes: Axes = group(
        Axes,
        python_version={
            "default_text": "for `wheels`, the allowed one nearest to the machine's `python3`; "
            "for `generate-matrix`, all that torch and `requires-python` allow, except "
            "free-threaded ones"
        },
    )
    build_once: tuple[Claim, ...] = option(
        (),
        help="Build one wheel for many cells, and test it on each. The value says what kind of "
        "wheel it is.",
    )
    merge: tuple[Literal["torch", "cuda"], ...] = option(
        (),
        help="Merge the builds for each minor of torch, or for the CPU and each CUDA major, into "
        "one wheel that picks its build on import.",
        for_jobs=True,
    )
    max_file_size: float | None = max_file_size_option()
    include: tuple[str, ...] = option(
        (),
        help="Keep only the cells that match one of these rules.",
        split=Split.LINES,
        metavar="RULE",
    )
    exclude: tuple[str, ...] = option(
        (), help="Drop the cells that match one of these rules.", split=Split.LINES, metavar="RULE"
    )
    allow_failure: tuple[str, ...] = option(
        (),
        help="Rules for the cells that may fail without failing the run, such as "
        "`torch_version:nightly`. Their wheels are never published.",
        split=Split.LINES,
        metavar="RULE",
        for_jobs=True,
    )
    overrides: Tables = option(
        (),
        help="Override settings for the cells that match a `select` rule. In a flag or an input, "
        "write the tables as YAML or JSON.",
        metavar="TABLES",
    )
    pull_request_cells: tuple[str, ...] = option(
        (),
        help="Rules for the cells that a pull request builds.",
        default_text="those of the oldest Python",
        split=Split.LINES,
        metavar="RULE",
        for_jobs=True,
    )
    full_matrix_label: tuple[str, ...] = option(
        FULL_MATRIX_LABELS,
        help="Labels that give a pull request every cell.",
        split=Split.COMMAS,
        for_jobs=True,
    )
    missing_from: str = option(
        "",
        help="Plan only the wheels that this index lacks: an address, a folder or `pypi`.",
        env="TORCHSHIP_MISSING_FROM",
        metavar="INDEX",
    )
    torch: TorchOptions = group(TorchOptions)
    version: VersionOptions = group(VersionOptions)
    cells: CellOptions = group(CellOptions)
    # A companion among these has a say in which torch is chosen.
    tests: TestOptions = group(TestOptions, only=TEST_LISTS)


@dataclass(frozen=True, kw_only=True)
class GenerateOptions(Options):
    CONFIG = "none"

    directory: Path = option(
        Path(),
        help="The project's folder, or its source distribution.",
        positional=True,
        metavar="DIR",
    )
    complete: str = option(
        "",
        help="Plan nothing new, but add torch and the version to the rows of this matrix that "
        "lack them. A file, `-` or JSON text.",
        metavar="MATRIX",
        large=True,
    )
    run_name: str = option(
        "",
        help="A name that distinguishes this plan from others for the same project in one run. It "
        "is part of the artifacts' names.",
        metavar="NAME",
    )
    build_on: str = option(
        "",
        help="The label of this job's runner, if this job can build the output `build-here`.",
        metavar="LABEL",
    )
    escape_matrices: bool = option(
        False,
        help="Give a matrix as an escaped JSON string, if GitHub would drop it for holding a line "
        "of `build-secret`, such as `{`.",
    )
    matrix: MatrixOptions = group(MatrixOptions)
    conda: EnvironmentOptions = group(
        EnvironmentOptions, only=("environment_file", "packages"), borrowed_from="wheels"
    )
    build: BuildOptions = group(
        BuildOptions,
        only=having(BuildOptions, lambda traits: traits.for_backend),
        borrowed_from="wheels",
    )
    sources: SdistOptions = group(SdistOptions, borrowed_from="wheels")
    shards: ShardOptions = group(
        ShardOptions, only=("test_shards", "test_shard_count"), borrowed_from="test-wheel"
    )
    siblings: SiblingOptions = group(SiblingOptions)
    inputs: TestInfraOptions = group(TestInfraOptions)


@dataclass(frozen=True, kw_only=True)
class FindReleaseOptions(Options):
    CONFIG = "none"

    directory: Path = option(Path(), help="The project's folder.", positional=True, metavar="DIR")
    release: str = option(
        "latest",
        help="A tag, or `latest` for the highest that is not a pre-release.",
        metavar="TAG|latest",
    )
    version: VersionOptions = group(VersionOptions, only=("tag_prefix",))


@dataclass(frozen=True, kw_only=True)
class FilterOptions(Options):
    CONFIG = "none"

    matrix: str = option(
        "",
        help="A file, `-` for stdin, or JSON text.",
        default_text="stdin",
        env="MAT",
        metavar="FILE|-|JSON",
        large=True,
    )
    include: tuple[str, ...] = option(
        (),
        help="Keep only the rows that match one of these rules.",
        split=Split.LINES,
        metavar="RULE",
    )
    exclude: tuple[str, ...] = option(
        (),
        help="Drop the rows that match one of these rules.",
        split=Split.LINES,
        aliases=("filter",),
        metavar="RULE",
    )
    set_: tuple[str, ...] = option(
        (),
        help="Set a field: `FIELD=VALUE`, or `RULE => FIELD=VALUE` for the rows that match.",
        split=Split.LINES,
        metavar="EDIT",
    )
    require: tuple[str, ...] = option(
        (),
        help="Fail unless the result has a row for every combination that each rule lists.",
        split=Split.LINES,
        metavar="RULE",
    )
    prefer: tuple[str, ...] = option(
        (),
        help="On a pull request, keep one row: the first that matches, or else the nearest.",
        split=Split.LINES,
        metavar="RULE",
    )
    limit_pr_builds: bool | None = option(
        None,
        help="Whether to keep that one row only.",
        default_text="`true` on a pull request without a `full-matrix-label`, if `prefer` is set",
        env="LIMIT_PR_BUILDS",
    )
    full_matrix_label: tuple[str, ...] = option(
        FULL_MATRIX_LABELS, help="Labels that give a pull request every row.", split=Split.COMMAS
    )
    rules: Path | None = option(None, help="A YAML file of more rules.")
    script: str = option(
        "",
        help="A Python file or a shell command that reads the matrix from `MAT` or stdin, and "
        "prints the rows to keep. It runs before the rules.",
    )
    name_field: str = option(
        "",
        help="Add this field to each row, with a unique name that is legal for an artifact.",
        metavar="FIELD",
    )
    allow_empty: bool = option(False, help="Succeed when no row is left.")


_MATRIX_OUTPUTS = {
    "matrix": 'The rows, as `{"include": [...]}`.',
    "count": "How many rows there are.",
    "test-matrix": "The test rows of those rows, in the same form.",
    "test-count": "How many test rows there are.",
}

COMMANDS = (
    Command(
        name="generate-matrix",
        summary="Plan the cells to build, from the config, the event and torch's index.",
        options=GenerateOptions,
        function="torchship.matrix.generate:generate_matrix",
        outputs={
            **_MATRIX_OUTPUTS,
            "compile-matrix": "The jobs that compile ahead of the builds: each a row, with its "
            "`compile_shard`.",
            "compile-count": "How many of those there are.",
            "merge-matrix": "The jobs that merge: each with the pattern of its `parts`, and the "
            "`artifact_name` of the merged wheel.",
            "merge-count": "How many of those there are.",
            "name": "The project's name.",
            "version": "The wheels' version, without a local label.",
            "build-here": "With `build-on`: the only row of a pure library's pull request, which "
            "needs no job of its own. Otherwise empty.",
            "kind": "`project`, `development`, `nightly`, `candidate` or `release`.",
            "channel": "Where the wheels belong: `nightly`, `test` or `release`.",
            "publish": "Whether this run's wheels are to be published.",
            "publish-artifacts": "The artifact names of the rows marked for publishing, as JSON.",
            "fetch-depth": "For the builds' checkout: `0` if the project reads git tags, else `1`.",
        },
        prints="matrix",
    ),
    Command(
        name="find-release",
        summary="Find the tag and the commit of a project's latest release.",
        options=FindReleaseOptions,
        function="torchship.matrix.release_tags:find_release",
        outputs={"tag": "The tag.", "version": "The version it names.", "commit": "Its commit."},
        prints="tag",
        plumbing=True,
    ),
    Command(
        name="filter-matrix",
        summary="Keep, drop and edit the rows of a matrix.",
        options=FilterOptions,
        function="torchship.matrix.filter:filter_matrix",
        outputs=_MATRIX_OUTPUTS,
        lock="light",
        prints="matrix",
    ),
)
