"""The options of the commands that the reusable workflows run between their main steps."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchship.core.options import Command, Options, option
from torchship.core.values import Split

Stage = Literal["build", "test"]
Status = Literal["success", "failure", "cancelled", "skipped"]


@dataclass(frozen=True, kw_only=True)
class CarryOptions(Options):
    cell: str = option("", help="The job's row of the matrix.", config="none", metavar="JSON")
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
class RecordOptions(Options):
    cell: str = option("", help="The job's row of the matrix.", config="none", metavar="JSON")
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


COMMANDS = (
    Command(
        name="carry-cache",
        summary="Choose the keys and files of the cache that goes from one runner to the next.",
        options=CarryOptions,
        function="torchship.ci.carry:carry_cache",
        plumbing=True,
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
        plumbing=True,
        outputs={"artifact": "A name to upload the record under.", "file": "The record's path."},
    ),
    Command(
        name="gate",
        summary="Summarise all cells, and fail unless every job succeeded.",
        options=GateOptions,
        function="torchship.ci.gate:gate",
        plumbing=True,
        outputs={
            "wheels": "The file names of the wheels that were built, as JSON.",
            "artifact-pattern": "A pattern that matches the expected artifacts.",
        },
        lock="light",
    ),
)
