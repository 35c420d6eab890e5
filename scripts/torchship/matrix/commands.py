"""The options of generate-matrix, most of which `wheels` shares, and of filter-matrix."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from torchship.compat.test_infra.commands import TestInfraOptions
from torchship.core.options import Command, Options, group, option
from torchship.core.values import Split, Tables
from torchship.model.axes import Axes
from torchship.model.row import Claim
from torchship.pytorch.commands import TorchOptions
from torchship.testing.commands import require_gpu_option

LabelStyle = Literal["none", "variant", "torch"]
FULL_MATRIX_LABELS = ("full-matrix", "ciflow/binaries/all")
# What an entry of `overrides` takes besides `select` and CellOptions.
OVERRIDE_KEYS: dict[str, Any] = {
    "environment": Mapping[str, str],
    "test-environment": Mapping[str, str],
    "publish": bool,
}


@dataclass(frozen=True, kw_only=True)
class VersionOptions(Options):
    TITLE = "The version"
    CONFIG = "none"

    package_version: str = option(
        "",
        help="The version of every wheel, whatever the event.",
        default_text="from the project and the event",
    )
    version_file: Path | None = option(
        None,
        help="The file that holds the project's version.",
        default_text="found from the project's metadata",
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
        help="Which version to give, in place of the event's. `project` is the project's own.",
    )
    publish: bool = option(
        False, help="Mark this run for publishing, as a nightly, though its event would not be."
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
        help="Their name on the nightly channel, such as `library-nightly-{variant}`.",
        default_text="`distribution-name`",
    )
    local_label: LabelStyle | None = option(
        None,
        help="The part of the version after `+`: none, as PyPI demands; `cu130`; or with torch, "
        "`cu130.torch2.13`.",
        default_text="`variant` if `variant` or `live-variants` is set, else `none`",
    )
    runner: tuple[str, ...] = option(
        (),
        help="The labels of the runner that builds.",
        default_text="GitHub's public runner for the platform",
        split=Split.COMMAS,
        metavar="LABEL",
    )
    container: str = option("", help="The image to build in.", metavar="IMAGE")
    container_options: str = option("", help="Docker's options for it.")
    timeout: int = option(120, help="The minutes that a build job may take.")
    test_runner: tuple[str, ...] = option(
        (),
        help="The labels of the runner that tests, such as one with a GPU.",
        default_text="`runner`",
        split=Split.COMMAS,
        metavar="LABEL",
    )
    test_require_gpu: bool | None = require_gpu_option()
    test_container: str | None = option(
        None, help="The image to test in.", default_text="`container`", metavar="IMAGE"
    )
    test_container_options: str | None = option(
        None,
        help="Docker's options for it, such as `--gpus all`.",
        default_text="`container-options`",
    )
    test_job_timeout: int = option(60, help="The minutes that a test job may take.")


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
        (), help="What lets one wheel serve many cells, each of which still tests it."
    )
    include: tuple[str, ...] = option(
        (),
        help="Keep only the cells that match one of these rules.",
        split=Split.LINES,
        metavar="RULE",
    )
    exclude: tuple[str, ...] = option(
        (), help="Drop the cells that match one of these rules.", split=Split.LINES, metavar="RULE"
    )
    overrides: Tables = option(
        (),
        help="Tables of settings for the cells that match their `select` rule; YAML or JSON in a "
        "flag or an input.",
        metavar="TABLES",
    )
    pull_request_cells: tuple[str, ...] = option(
        (),
        help="Rules for the cells that a pull request builds.",
        default_text="those of the oldest Python",
        split=Split.LINES,
        metavar="RULE",
    )
    full_matrix_label: tuple[str, ...] = option(
        FULL_MATRIX_LABELS, help="Labels that give a pull request every cell.", split=Split.COMMAS
    )
    torch: TorchOptions = group(TorchOptions)
    version: VersionOptions = group(VersionOptions)
    cells: CellOptions = group(CellOptions)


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
    )
    matrix: MatrixOptions = group(MatrixOptions)
    inputs: TestInfraOptions = group(TestInfraOptions)


@dataclass(frozen=True, kw_only=True)
class FilterOptions(Options):
    CONFIG = "none"

    matrix: str = option(
        "",
        help="A file, `-` for stdin, or JSON text.",
        default_text="stdin",
        env="MAT",
        metavar="FILE|-|JSON",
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
            "name": "The project's name.",
            "version": "The wheels' version, without a local label.",
            "kind": "`project`, `development`, `nightly`, `candidate` or `release`.",
            "channel": "Where the wheels belong: `nightly`, `test` or `release`.",
            "publish": "Whether this run's wheels are to be published.",
            "publish-artifacts": "The artifact names of the rows marked for publishing, as JSON.",
        },
        prints="matrix",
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
