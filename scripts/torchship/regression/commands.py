"""The options of bisect and report-nightly."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from torchship.builder.commands import BuildOptions
from torchship.core.errors import BadInputError
from torchship.core.options import Command, Options, github_token_option, group, option
from torchship.environment.commands import EnvironmentOptions
from torchship.matrix.commands import MatrixOptions
from torchship.regression.points import HistoryPoint
from torchship.testing.commands import TestOptions

_OF_THE_CELL = (
    *("python_version", "variant", "compiler", "overrides"),
    *("torch_sources", "torch_index_url", "torch_wheels", "companions", "channels"),
    *("max_nightly_age", "stale_nightly"),
)


@dataclass(frozen=True, kw_only=True)
class BisectOptions(Options):
    CONFIG = "none"

    directory: Path = option(
        Path(), help="The project's folder.", positional=True, metavar="DIR", incidental=True
    )
    good: HistoryPoint | None = option(
        None,
        help="A torch that works: a nightly's version, a day such as `2026-08-01`, or a release.",
        default_text="with `watch`, the last nightly that passed",
        metavar="VERSION|DAY",
        common=True,
        incidental=True,
    )
    bad: HistoryPoint | None = option(
        None,
        help="A later torch that fails. `nightly` is the newest nightly, and `latest` the newest "
        "release.",
        default_text="`nightly`, or `latest` if `good` is a release",
        metavar="VERSION|DAY",
        common=True,
        incidental=True,
    )
    command: str = option(
        "",
        help="A shell command that judges each torch, in place of building and testing the "
        "project. Exit code 0 is good, 125 is skipped, and any other is bad.",
        config="command",
        common=True,
    )
    retries: int = option(
        2, help="How many more times a failure must occur before it counts.", config="command"
    )
    skip: tuple[HistoryPoint, ...] = option(
        (),
        help="Versions or days to step over.",
        metavar="VERSION|DAY",
        config="command",
        incidental=True,
    )
    watch: bool = option(
        False,
        help="For a daily run: test the newest nightly, and search only if it fails. The exit "
        "code is then 1.",
        incidental=True,
    )
    resume: bool = option(
        True, help="Reuse the steps of a search that did not finish.", incidental=True
    )
    state_dir: Path | None = option(
        None,
        help="Where those steps are kept, with the last nightly that passed.",
        default_text="a folder in the cache",
        incidental=True,
    )
    report_file: Path | None = option(
        None, help="Where to write the output `report` too, for `report-nightly`.", incidental=True
    )
    torch_repository: str = option(
        "pytorch/pytorch",
        help="Torch's source or a mirror of it, which says what commit a nightly was cut from.",
        config="command",
        incidental=True,
    )
    matrix: MatrixOptions = group(
        MatrixOptions,
        only=_OF_THE_CELL,
        borrowed_from="wheels",
        python_version={
            "help": "The Python version, such as `3.12`.",
            "default_text": "the config's first, else that of the machine's `python3`",
        },
        variant={"default_text": "the config's first, else `cpu`"},
        compiler={"default_text": "the config's first, else `gcc`"},
    )
    conda: EnvironmentOptions = group(
        EnvironmentOptions, without=("lock_file",), borrowed_from="wheels"
    )
    build: BuildOptions = group(BuildOptions, borrowed_from="wheels")
    tests: TestOptions = group(TestOptions, without=("test_results_dir",), borrowed_from="wheels")

    def __post_init__(self) -> None:
        if not (self.good or self.watch):
            raise BadInputError(
                "bisect needs a torch that works.",
                fix="Name one with --good, such as --good 2026-08-01 or --good 2.12.",
            )


@dataclass(frozen=True, kw_only=True)
class IssueOptions(Options):
    CONFIG = "none"

    report_file: Path = option(help="The `report-file` of bisect.", positional=True, metavar="FILE")
    name: str = option(
        "", help="A name that distinguishes this check's issue from others in the repository."
    )
    github_token: str = github_token_option(help="A token that may write issues.")


COMMANDS = (
    Command(
        name="bisect",
        summary="Find the first nightly or release of torch that breaks a library.",
        options=BisectOptions,
        function="torchship.regression.run:find_first_bad",
        outputs={
            "last-good": "The last version of torch that works, such as `2.13.0.dev20260801`.",
            "first-bad": "The first one that fails. It is empty unless `status` is `found`.",
            "status": "`found`, `both-good`, `both-bad`, `reversed` or `unfinished`; with "
            "`watch`, `passed` in place of `both-good`.",
            "commits": "Torch's commits between the two, as `OLD..NEW`.",
            "report": "All that was found, with each step, as JSON.",
        },
    ),
    Command(
        name="report-nightly",
        summary="Open, update or close the issue about a nightly of torch that breaks the library.",
        options=IssueOptions,
        function="torchship.regression.issue:report_nightly",
        outputs={
            "issue": "The issue's number, if there is one.",
            "change": "`opened`, `updated`, `closed` or `none`.",
        },
        lock="light",
        plumbing=True,
    ),
)
