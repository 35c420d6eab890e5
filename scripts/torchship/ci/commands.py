"""The options of the commands that the reusable workflows run between their main steps."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchship.core.options import Command, Options, github_token_option, group, option
from torchship.core.values import Split
from torchship.testing.commands import COVERAGE_OUTPUTS, TestOptions, directory_option

Level = Literal["auto", "small", "all", "none"]
Stage = Literal["build", "test"]
Status = Literal["success", "failure", "cancelled", "skipped"]


@dataclass(frozen=True, kw_only=True)
class CarryOptions(Options):
    CONFIG = "none"

    cell: str = option("", help="The job's row of the matrix.", metavar="JSON")
    step: Literal["plan", "unpack", "pack"] = option(
        help="`plan` before restoring, `unpack` after it, `pack` before saving.", positional=True
    )
    cache: Level = option("auto", help="What to cache. `auto` is `small`, but `none` on a tag.")
    name: str = option("", help="Extra text for the cache keys.")
    restored: tuple[str, ...] = option(
        (), help="The keys that were restored.", split=Split.LINES, metavar="KEY"
    )
    complete: bool = option(True, help="Whether the build finished.")


@dataclass(frozen=True, kw_only=True)
class TestCacheOptions(Options):
    CONFIG = "none"

    directory: Path = directory_option()
    cell: str = option("", help="The job's row of the test matrix.", metavar="JSON")
    cache: Level = option("auto", help="`none` is no cache, and so is `auto` on a tag.")
    name: str = option("", help="Extra text for the key.")
    tests: TestOptions = group(
        TestOptions,
        only=("test_cache_variables", "test_cache_dir", "shard"),
        borrowed_from="test-wheel",
    )


@dataclass(frozen=True, kw_only=True)
class RecordOptions(Options):
    CONFIG = "none"

    cell: str = option("", help="The job's row of the matrix.", metavar="JSON")
    stage: Stage = option(help="What the job did.")
    status: Status = option(help="How it ended.", action_default="${{ job.status }}")
    wheels_dir: Path | None = option(None, help="The folder of the wheels it built.")
    results_dir: Path | None = option(None, help="The `test-results-dir` of its tests.")
    failed: int = option(
        0, help="The output `failed` of `wheels`, which says that the library's own build failed."
    )
    note: str = option("", help="A few words for the summary.")
    output_dir: Path = option(help="Where to write the record.")


@dataclass(frozen=True, kw_only=True)
class GateOptions(Options):
    CONFIG = "none"

    needs: str = option(
        help="`toJSON(needs)`, or one `JOB=RESULT` a line.", metavar="RESULTS", large=True
    )
    allow_skipped: tuple[str, ...] = option(
        (), help="Jobs that may have been skipped.", metavar="JOB"
    )
    expected: tuple[str, ...] = option(
        (),
        help="The `artifact_name` of each planned row. Each must have a record of a good build.",
        split=Split.LINES,
        metavar="ARTIFACT",
    )
    records: Path | None = option(None, help="The folder of what `record-cell` wrote.")
    output_dir: Path | None = option(None, help="Where to write the coverage of all cells.")


@dataclass(frozen=True, kw_only=True)
class DecideOptions(Options):
    CONFIG = "none"

    when: Literal["auto", "always", "never"] = option(
        "auto", help="`auto` follows the plan in `matrix`, or with no plan the event."
    )
    matrix: str = option("", help="The rows that were built.", metavar="JSON", large=True)


@dataclass(frozen=True, kw_only=True)
class KeepAliveOptions(Options):
    CONFIG = "none"

    workflow: str = option(
        help="The workflow's file name, or its `github.workflow_ref`.",
        action_default="${{ github.workflow_ref }}",
        metavar="FILE",
    )
    github_token: str = github_token_option(help="A token with `actions: write`.")


COMMANDS = (
    Command(
        name="decide-publishing",
        summary="Say whether this run publishes, from its plan or its event.",
        options=DecideOptions,
        function="torchship.ci.publishing:decide_publishing",
        plumbing=True,
        outputs={"publish": "Whether to publish."},
        lock="light",
        prints="publish",
    ),
    Command(
        name="keep-alive",
        summary="Keep GitHub from turning off a scheduled workflow after 60 quiet days.",
        options=KeepAliveOptions,
        function="torchship.ci.keep_alive:keep_alive",
        plumbing=True,
        lock="light",
    ),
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
            "downloads-key": "The key of the downloads, which may be empty too.",
            "downloads-path": "Their folders.",
            "compiler-cache": "The value for the build's `compiler-cache`.",
            "objects": "How the names start of the artifacts that hold this cell's objects.",
            "common-objects": "The same, for the objects that every torch and CUDA may need.",
        },
        has_action=False,
    ),
    Command(
        name="plan-test-cache",
        summary="Choose the key under which a test job's data is cached.",
        options=TestCacheOptions,
        function="torchship.ci.data_cache:plan_test_cache",
        plumbing=True,
        outputs={
            "key": "The key to restore by. To save, add test-wheel's `test-cache-digest` to it. "
            "Empty when nothing is to be cached.",
            "path": "The folders, one a line.",
        },
    ),
    Command(
        name="record-cell",
        summary="Write how one job of a matrix ended, for `gate`.",
        options=RecordOptions,
        function="torchship.ci.records:record_cell",
        plumbing=True,
        outputs={
            "artifact": "A name to upload the record under.",
            "file": "The record's path.",
            "files": "That path and, if the tests measured coverage, that of its file, one a line.",
        },
    ),
    Command(
        name="gate",
        summary="Summarise all cells, and fail unless every job succeeded.",
        options=GateOptions,
        function="torchship.ci.gate:gate",
        plumbing=True,
        outputs={
            "wheels": "The file names of the wheels that were built, as JSON, without trials.",
            "artifact-pattern": "A pattern that matches the expected artifacts, except trials.",
            **COVERAGE_OUTPUTS,
            "coverage-artifact": "A name to upload that file under.",
        },
        lock="light",
    ),
)
