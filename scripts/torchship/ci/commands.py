"""The options of the commands that the reusable workflows run between their main steps."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchship.core.options import Command, Options, option
from torchship.core.values import Split
from torchship.environment.commands import EnvironmentOptions
from torchship.model.cell import Platform

Stage = Literal["build", "test"]
Status = Literal["success", "failure", "cancelled", "skipped"]


@dataclass(frozen=True, kw_only=True)
class CellOption(Options):
    cell: str = option("", help="The job's row of the matrix.", config="none", metavar="JSON")


@dataclass(frozen=True, kw_only=True)
class CarryOptions(CellOption):
    step: Literal["plan", "unpack", "pack"] = option(
        help="`plan` before restoring, `unpack` after it, `pack` before saving.",
        positional=True,
        config="none",
    )
    cache: Literal["auto", "small", "all", "none"] = option(
        "auto", help="What to carry. `auto` is `small`, but `none` on a tag.", config="none"
    )
    name: str = option("", help="More text for the keys.", config="none")
    restored: tuple[str, ...] = option(
        (), help="The keys that were restored.", config="none", split=Split.LINES, metavar="KEY"
    )
    complete: bool = option(True, help="Whether the build finished.", config="none")


@dataclass(frozen=True, kw_only=True)
class RecordOptions(CellOption):
    stage: Stage = option(help="What the job did.", config="none")
    status: Status = option(help="How it ended.", config="none", action_default="${{ job.status }}")
    wheels_dir: Path | None = option(None, help="The folder of the wheels it built.", config="none")
    note: str = option("", help="A few words for the summary.", config="none")
    output_dir: Path = option(help="Where to write the record.", config="none")


@dataclass(frozen=True, kw_only=True)
class GateOptions(Options):
    needs: str = option(
        help="`toJSON(needs)`, or one `JOB=RESULT` a line.", config="none", metavar="RESULTS"
    )
    allow_skipped: tuple[str, ...] = option(
        (), help="Jobs that may have been skipped.", config="none", metavar="JOB"
    )
    expected: tuple[str, ...] = option(
        (),
        help="The `artifact_name` of each planned row. Each must have a record of a good build.",
        config="none",
        split=Split.LINES,
        metavar="ARTIFACT",
    )
    records: Path | None = option(
        None, help="The folder of what `record-cell` wrote.", config="none"
    )


@dataclass(frozen=True, kw_only=True)
class TestInfraPlanOptions(Options):
    matrix: str = option(help="The rows, from `generate-matrix`.", config="none", metavar="JSON")
    repository: str = option("", help="For the artifacts' names.", config="none")
    ref: str = option("", help="For the artifacts' names.", config="none")
    build_target: str = option("", help="For the artifacts' names.", config="none")
    architecture: Platform | None = option(None, help="What every row must be for.", config="none")
    runner: str = option("", help="Replaces each row's runner.", config="none", metavar="LABEL")
    unused: Mapping[str, str] = option(
        {}, help="Inputs that cannot apply. Each that has a value is reported.", config="none"
    )


@dataclass(frozen=True, kw_only=True)
class TestInfraCellOptions(CellOption, EnvironmentOptions):
    directory: Path = option(Path(), help="The repository's checkout.", config="none")
    repository: str = option("", help="Becomes `REPOSITORY`.", config="none")
    ref: str = option("", help="Becomes `REF`.", config="none")
    build_target: str = option("", help="Becomes `BUILD_TARGET`.", config="none")
    package_name: str = option("", help="Becomes `PACKAGE_NAME`.", config="none")
    env_var_script: str = option("", help="Added to `BUILD_ENV_FILE`.", config="none")
    pre_script: str = option("", help="A script to run before the build.", config="none")
    post_script: str = option("", help="A script to run after it.", config="none")
    smoke_test_script: str = option("", help="A Python script to test with.", config="none")
    build_platform: Literal["setup-py", "python-build-package"] = option(
        "setup-py", help="Whether to run `setup.py` or `build-command`.", config="none"
    )
    build_command: str = option(
        "",
        help="The command for `python-build-package`.",
        default_text="`python -m build --wheel --no-isolation`",
        config="none",
    )
    pip_install_torch_extra_args: str = option(
        "", help="Words to add to `PIP_INSTALL_TORCH`, which then runs first.", config="none"
    )
    cache_path: str = option("", help="What the pre-script makes.", config="none")
    cache_key: str = option("", help="The key to cache it under.", config="none")


COMMANDS = (
    Command(
        name="carry-cache",
        summary="Choose the keys and files of the cache that goes from one runner to the next.",
        options=CarryOptions,
        function="torchship.ci.carry:carry_cache",
        outputs={
            "key": "The small cache's key. Empty when there is nothing to restore or to save.",
            "restore-keys": "The prefixes to fall back on.",
            "path": "The small cache's folder.",
            "downloads-key": "The key of the downloads, likewise.",
            "downloads-path": "Their folders.",
            "compiler-cache": "The value for the build's `compiler-cache`.",
        },
        has_action=False,
    ),
    Command(
        name="record-cell",
        summary="Write how one job of a matrix ended, for `gate`.",
        options=RecordOptions,
        function="torchship.ci.records:record_cell",
        outputs={"artifact": "A name to upload the record under.", "file": "The record's path."},
    ),
    Command(
        name="gate",
        summary="Summarise all cells, and fail unless every job succeeded.",
        options=GateOptions,
        function="torchship.ci.gate:gate",
        outputs={
            "wheels": "The file names of the wheels that were built, as JSON.",
            "artifact-pattern": "A pattern that matches the expected artifacts.",
        },
        lock="light",
    ),
    Command(
        name="test-infra-plan",
        summary="Check the inputs of build_wheels_linux.yml, and name its artifacts.",
        options=TestInfraPlanOptions,
        function="torchship.compat.test_infra.artifacts:plan",
        outputs={
            "matrix": "The rows.",
            "count": "How many there are.",
            "artifact-pattern": "A pattern that matches their artifacts.",
        },
    ),
    Command(
        name="test-infra-cell",
        summary="Give a job test-infra's variables, and its scripts as commands for `wheels`.",
        options=TestInfraCellOptions,
        function="torchship.compat.test_infra.job:prepare",
        outputs={
            "cell": "The row to build.",
            "prefix": "`CONDA_ENV`.",
            "packages": "The conda packages that scripts may rely on, with the config's.",
            "pre-script": "A command that runs the pre-script.",
            "build-command": "A command that builds, then runs the post-script.",
            "test-command": "A command that runs the smoke test.",
            "cache-key": "The key of the pre-script's cache. Empty when there is none.",
            "cache-path": "What it holds.",
        },
    ),
)
