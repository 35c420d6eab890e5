"""The options of test-wheel, plan-tests and report-tests, and those that `wheels` shares."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from torchship.core.options import Command, Options, option
from torchship.core.values import Split, Tables
from torchship.testing.duration import Duration


@dataclass(frozen=True, kw_only=True)
class ShardOptions(Options):
    test_shards: Tables = option(
        (),
        help="Named shards. Each has a `name`, and may have its own `environment`, `command`, "
        "`files`, `timeout` and `runner`.",
        config="shared",
        metavar="TABLES",
    )
    test_shard_count: int = option(
        1, help="Split the test files into this many shards of equal duration.", config="shared"
    )


@dataclass(frozen=True, kw_only=True)
class TestOptions(ShardOptions):
    # Keeps pytest from taking this for a class of tests.
    __test__ = False

    test_command: str = option(
        "",
        help="A shell command to test with. `{project}` stands for the project's folder, and "
        "`{files}` for the test files.",
        default_text="`python -m pytest {files}` if there are test files to run",
        config="shared",
    )
    smoke_test_script: str = option(
        "", help="A Python script in the project, run before the test command.", config="shared"
    )
    test_imports: tuple[str, ...] = option(
        (),
        help="Modules to import, or `none`.",
        default_text="the wheel's top-level packages",
        config="shared",
        metavar="MODULE",
    )
    test_skip_libraries: tuple[str, ...] = option(
        (),
        help="Globs of shared objects in the wheel that are not meant to load on this machine.",
        config="shared",
        split=Split.COMMAS,
        metavar="GLOB",
    )
    test_requirements: tuple[str, ...] = option(
        (), help="Python packages that the tests need.", config="shared", split=Split.REQUIREMENTS
    )
    test_requirements_files: tuple[Path, ...] = option(
        (), help="Requirements files to install for the tests.", config="shared", split=Split.COMMAS
    )
    test_extras: tuple[str, ...] = option(
        (), help="The wheel's extras to install.", config="shared"
    )
    test_packages: tuple[str, ...] = option(
        (), help="Conda packages that the tests need.", config="shared", split=Split.REQUIREMENTS
    )
    before_test: str = option(
        "",
        help="A script in the project, or a shell command, to run before the wheel is installed.",
        config="shared",
    )
    test_environment: Mapping[str, str] = option(
        {},
        help="Variables for the tests. `${NAME}` stands for a variable's value.",
        config="shared",
    )
    test_timeout: Duration = option(
        Duration(3600),
        help="How long a shard's tests may take, such as `90s` or `20m`. `0` is no limit.",
        config="shared",
        metavar="TIME",
    )
    test_files: tuple[str, ...] = option(
        (),
        help="Globs or folders of test files in the project. A leading `!` leaves files out.",
        default_text="those in `tests` and `test`, where files are needed",
        config="shared",
        split=Split.COMMAS,
        metavar="GLOB",
    )
    test_per_file: bool = option(
        False, help="Run each test file in a process of its own.", config="shared"
    )
    test_reruns: int = option(
        0,
        help="How often to run failed tests again. One that then passes is reported as flaky.",
        config="shared",
    )
    test_durations: Path | None = option(
        None,
        help="The `durations.json` of an earlier run, to balance shards by.",
        config="shared",
    )
    test_coverage: bool = option(
        False, help="Measure which of the wheel's Python lines run.", config="shared"
    )
    test_results_dir: Path | None = option(
        None, help="Where to write JUnit results, coverage and durations.", config="shared"
    )
    test_artifacts: tuple[Path, ...] = option(
        (),
        help="Tar files or folders that the tests find under `$TORCHSHIP_TEST_ARTIFACTS`.",
        default_text="the tar files in the folders of wheels",
        config="shared",
        split=Split.COMMAS,
    )
    test_secret_file_variable: str = option(
        "",
        help="The variable that gives the tests the path of the file holding `test-secret`.",
        config="shared",
        metavar="NAME",
    )
    test_secret: str = option(
        "",
        help="Text that the tests get as a private file, which is removed afterwards.",
        secret=True,
        env="TORCHSHIP_TEST_SECRET",
    )
    shard: str = option(
        "",
        help="The one shard to run: its name, its number, or `2/4` for the second of four.",
        default_text="all, in turn",
        config="none",
    )


COMMANDS: tuple[Command, ...] = ()
