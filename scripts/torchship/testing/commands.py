"""The options of test-wheel, plan-tests and report-tests, and those that `wheels` shares."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from torchship.core.duration import Duration
from torchship.core.options import Command, CommonOptions, Options, group, option
from torchship.core.values import Split, Tables, Word
from torchship.core.variables import secret_variables
from torchship.environment.commands import PrefixOptions, SiblingOptions
from torchship.model.axes import Axes
from torchship.pytorch.commands import TorchOptions
from torchship.wheelfile.options import CheckOptions

# The folder in test-results-dir that has the files of test-keep-files.
KEPT_FOLDER = "files"
_OF_THE_WHEEL = {"default_text": "the wheel's", "config": "none"}


def require_gpu_option() -> Any:
    """The option test-require-gpu.

    The plan writes it into the test rows, and a test with no row reads it itself.
    """
    return option(
        None,
        help="Fail the test if torch sees no GPU.",
        default_text="on for a GPU variant that has a `test-runner`",
        for_jobs=True,
    )


@dataclass(frozen=True, kw_only=True)
class ShardOptions(Options):
    TITLE = "Test shards"
    CONFIG = "shared"

    test_shards: Tables = option(
        (),
        help="Named shards. Each has a `name`, and may have its own `environment`, `command`, "
        "`files`, `requirements`, `extras`, `timeout` and `runner`.",
        metavar="TABLES",
    )
    test_shard_count: int = option(
        1, help="Split the test files into this many shards of equal duration."
    )
    test_durations: Path | None = option(
        None, help="The `durations.json` of an earlier run, to balance shards by."
    )
    shard: str = option(
        "",
        help="The one shard to run: its name, its number, or `2/4` for the second of four.",
        default_text="all, in turn",
        config="none",
    )


@dataclass(frozen=True, kw_only=True)
class LoadOptions(Options):
    TITLE = "Testing"
    CONFIG = "shared"

    test_imports: tuple[str, ...] = option(
        (),
        help="Modules to import, or `none`.",
        default_text="the wheel's top-level packages",
        metavar="MODULE",
    )
    test_skip_libraries: tuple[str, ...] = option(
        (),
        help="Globs of shared objects in the wheel that are not meant to load on this machine.",
        split=Split.COMMAS,
        metavar="GLOB",
    )


@dataclass(frozen=True, kw_only=True)
class TestOptions(Options):
    TITLE = "Testing"
    CONFIG = "shared"
    # Keeps pytest from taking this for a class of tests.
    __test__ = False

    test_command: str = option(
        "",
        help="A shell command to test with. `{project}` stands for the project's folder, and "
        "`{files}` for the test files.",
        default_text="`python -m pytest {files}` if there are test files to run",
        common=True,
    )
    test_arguments: tuple[Word, ...] = option(
        (),
        help="Arguments for the test command, one a line. On the command line, the words after "
        "`--`.",
        config="none",
        split=Split.LINES,
        after_dashes=True,
        metavar="ARG",
    )
    smoke_test_script: str = option(
        "", help="A Python script in the project, run before the test command."
    )
    test_requirements: tuple[str, ...] = option(
        (), help="Python packages that the tests need.", split=Split.REQUIREMENTS, for_jobs=True
    )
    test_requirements_files: tuple[Path, ...] = option(
        (), help="Requirements files to install for the tests.", split=Split.COMMAS, for_jobs=True
    )
    test_extras: tuple[str, ...] = option(
        (), help="The wheel's extras to install.", common=True, for_jobs=True
    )
    test_groups: tuple[str, ...] = option(
        (), help="Dependency groups of `pyproject.toml` to install for the tests.", for_jobs=True
    )
    test_packages: tuple[str, ...] = option(
        (), help="Conda packages that the tests need.", split=Split.REQUIREMENTS
    )
    test_dependencies: Literal["newest", "lowest"] = option(
        "newest",
        help="Which versions of the wheel's own requirements to test with. `lowest` tries their "
        "lower bounds.",
    )
    test_editable: bool = option(
        False,
        help="Run the tests on an editable install of the project. The wheel is still imported "
        "first.",
    )
    before_test: str = option(
        "",
        help="A script in the project, or a shell command, to run before the wheel is installed.",
    )
    test_environment: Mapping[str, str] = option(
        {}, help="Environment variables for the tests. `${NAME}` stands for a variable's value."
    )
    test_timeout: Duration = option(
        Duration(3600),
        help="How long a shard's tests may take, such as `90s` or `20m`. `0` is no limit.",
        metavar="TIME",
    )
    test_files: tuple[str, ...] = option(
        (),
        help="Globs or folders of test files in the project. A leading `!` leaves files out.",
        default_text="those in `tests` and `test`, where files are needed",
        split=Split.COMMAS,
        metavar="GLOB",
    )
    test_per_file: bool = option(False, help="Run each test file in a process of its own.")
    test_reruns: int = option(
        0,
        help="How many times to retry failed tests. A test that then passes is reported as flaky.",
    )
    test_coverage: bool = option(
        False, help="Measure which Python lines run, with the project's settings of coverage.py."
    )
    test_require_gpu: bool | None = require_gpu_option()
    test_results_dir: Path | None = option(
        None, help="Where to write JUnit results, coverage and durations.", repeated=False
    )
    test_keep_files: tuple[str, ...] = option(
        (),
        help="Globs of files that the tests write, such as `coverage.xml`, to copy into "
        "`test-results-dir`.",
        split=Split.COMMAS,
        metavar="GLOB",
    )
    test_artifacts: tuple[Path, ...] = option(
        (),
        help="Tar files or folders that the tests find under `$TORCHSHIP_TEST_ARTIFACTS`.",
        default_text="the tar files in the folders of wheels",
        split=Split.COMMAS,
    )
    test_cache_variables: tuple[str, ...] = option(
        (),
        help="Variables, such as `HF_HOME`, that each give the tests a folder whose content is "
        "kept between runs.",
        metavar="NAME",
    )
    test_cache_dir: Path | None = option(
        None,
        help="Where the folders of `test-cache-variables` are.",
        default_text="in the cache",
        config="none",
        repeated=False,
    )
    test_secret_variables: str = option(
        "",
        help="`NAME=value` lines, which the tests get as masked variables.",
        secret=True,
        env="TORCHSHIP_TEST_SECRET_VARIABLES",
    )
    test_secret_file_variable: str = option(
        "",
        help="The variable that gives the tests the path of the file holding `test-secret`.",
        metavar="NAME",
    )
    test_secret: str = option(
        "",
        help="Text that the tests get as a private file, which is removed afterwards.",
        secret=True,
        env="TORCHSHIP_TEST_SECRET",
    )
    loading: LoadOptions = group(LoadOptions)
    audit: CheckOptions = group(CheckOptions, only=("repair_exclude",))
    shards: ShardOptions = group(ShardOptions)

    def __post_init__(self) -> None:
        # So the values are masked, and a mistake shows, before anything is built.
        self.secret_variables()

    def secret_variables(self) -> dict[str, str]:
        return secret_variables(self.test_secret_variables, "test-secret-variables")


def directory_option() -> Any:
    return option(
        Path(),
        help="The project's folder, which holds its config and its tests.",
        config="none",
        aliases=("project",),
        metavar="DIR",
    )


@dataclass(frozen=True, kw_only=True)
class TestWheelOptions(Options):
    CONFIG = "none"

    directory: Path = directory_option()
    wheels: tuple[str, ...] = option(
        help="Wheels, folders of them, or globs. A torch wheel among them is the torch to use.",
        positional=True,
        split=Split.LINES,
        metavar="WHEEL",
    )
    cell: str = option(
        "",
        help="A row of the matrix, which says exactly what Python and torch to test on.",
        metavar="JSON",
    )
    # The config lists these for the whole matrix, and a wheel belongs to one cell of it.
    axes: Axes = group(
        Axes,
        without=("compiler", "platform", "live_variants"),
        python_version={"help": "The Python to test on.", **_OF_THE_WHEEL},
        torch_version={
            "help": "Torch versions to test on, each in turn: exact, a minor, a range, `latest`, "
            "`oldest`, `all` or `nightly`.",
            **_OF_THE_WHEEL,
        },
        torch_channel=_OF_THE_WHEEL,
        variant=_OF_THE_WHEEL,
    )
    tests: TestOptions = group(TestOptions)
    place: PrefixOptions = group(
        PrefixOptions,
        prefix={
            "help": "The environment to test in. It is made if it is missing.",
            "default_text": "a clean, temporary one",
        },
    )
    torch: TorchOptions = group(TorchOptions)
    siblings: SiblingOptions = group(SiblingOptions)
    # The repeat command passes these on.
    config_source: CommonOptions = group(CommonOptions, only=("config", "settings"))


@dataclass(frozen=True, kw_only=True)
class PlanOptions(Options):
    CONFIG = "none"

    directory: Path = directory_option()
    shards: ShardOptions = group(ShardOptions, without=("shard",))
    run_name: str = option(
        "tests", help="A name that distinguishes this test run from others in the workflow."
    )
    artifacts: tuple[str, ...] = option(
        (), help="Names or patterns of artifacts.", split=Split.COMMAS
    )
    runner: tuple[str, ...] = option(
        ("ubuntu-latest",),
        help="The labels of the runner, for shards that name none.",
        split=Split.COMMAS,
    )
    run_on_events: tuple[str, ...] = option(
        (),
        help="Events that start the tests, such as `push`.",
        default_text="every event, unless `run-on-label` is set",
    )
    run_on_label: tuple[str, ...] = option(
        (), help="Labels of a pull request, any of which starts the tests.", split=Split.COMMAS
    )


@dataclass(frozen=True, kw_only=True)
class ReportOptions(Options):
    CONFIG = "none"

    results: tuple[Path, ...] = option(
        help="Folders with what test-wheel wrote to `test-results-dir`, at any depth.",
        positional=True,
        split=Split.LINES,
        metavar="DIR",
    )
    output_dir: Path | None = option(None, help="Where to write the merged results.")
    expected: int = option(0, help="How many shards must have left results.")


COVERAGE_OUTPUTS = {
    "coverage": "The percentage of lines that ran in any cell, if it was measured.",
    "coverage-file": "The LCOV file with the coverage of all cells, if one was written.",
}
_RESULT_OUTPUTS = {
    "passed": "How many tests passed at once. Each library and import counts as one.",
    "passed-loads": "How many of those are libraries that loaded.",
    "passed-imports": "How many of those are packages that imported.",
    "passed-tests": "How many of those are the library's own tests.",
    "failed": "How many failed.",
    "flaky": "How many passed only on a rerun.",
    "skipped": "How many could not run.",
    "coverage": "The percentage of lines that ran, if it was measured.",
    "torch-version": "The torch that they ran on.",
    "results-dir": "The folder of results, if one was named.",
}

COMMANDS = (
    Command(
        name="test-wheel",
        summary="Install wheels and test them outside the source tree.",
        options=TestWheelOptions,
        function="torchship.testing.run:test_wheel",
        outputs={
            **_RESULT_OUTPUTS,
            "kept-files": "Whether `test-results-dir` has files of `test-keep-files`.",
            "test-cache-digest": "After a pass, a text that changes with the data in "
            "`test-cache-dir`. Empty if there is none.",
        },
    ),
    Command(
        name="plan-tests",
        summary="List the test shards that this event is to run.",
        options=PlanOptions,
        function="torchship.testing.workflow:plan_tests",
        lock="light",
        plumbing=True,
        prints="matrix",
        outputs={
            "matrix": "One row for each shard, with `shard`, `number` and `runner`.",
            "count": "How many rows there are; 0 if the event and the labels start none.",
            "needs-durations": "Whether shards are balanced, and `test-durations` names no file.",
            "artifact-pattern": "The artifacts as one pattern, for `actions/download-artifact`.",
        },
    ),
    Command(
        name="report-tests",
        summary="Merge the results and the coverage of test shards.",
        options=ReportOptions,
        function="torchship.testing.workflow:report_tests",
        lock="light",
        plumbing=True,
        outputs=_RESULT_OUTPUTS,
    ),
)
