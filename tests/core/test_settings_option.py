"""The option `settings`: any config, as text."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from torchship.cli import main, registry
from torchship.core.options import Command, CommonOptions, Options, group, option


@dataclass(frozen=True, kw_only=True)
class Demo(Options):
    directory: Path = option(Path(), help="", config="none")
    common: CommonOptions = group(CommonOptions, only=("config", "settings"))
    jobs: int = option(0, help="", config="shared", env="DEMO_JOBS")
    script: Path | None = option(None, help="", config="shared")
    test_per_file: bool = option(False, help="", config="shared")
    test: bool = option(True, help="")


@pytest.fixture
def read(tmp_path, monkeypatch, capsys):
    """The options that a command gets, or its error."""
    got = []
    command = Command(name="demo", summary="", options=Demo, function="")
    monkeypatch.setattr(registry, "commands", lambda: {"demo": command})
    monkeypatch.setattr(registry, "find", lambda name: command)
    monkeypatch.setattr(Command, "load", lambda self: lambda options: got.append(options) or {})
    monkeypatch.chdir(tmp_path)

    def read(settings, *arguments, file="", expect=0):
        (tmp_path / "torchship.toml").write_text(file)
        code = main.exit_code(["demo", f"--settings={settings}", *arguments])
        log = capsys.readouterr().err
        assert code == expect, log
        return log if expect else got.pop()

    return read


def test_it_ranks_below_the_caller_and_above_every_table_of_the_file(read, monkeypatch):
    file = "script = 'a.sh'\n[demo]\njobs = 1"
    assert read("", file=file).jobs == 1
    found = read("jobs = 2", file=file)
    assert (found.jobs, found.script) == (2, Path("a.sh"))
    assert read("jobs = 2\n[demo]\njobs = 3", file=file).jobs == 3
    monkeypatch.setenv("DEMO_JOBS", "4")
    assert read("[demo]\njobs = 3").jobs == 4
    monkeypatch.setenv("TORCHSHIP_INPUT_JOBS", "5")
    assert read("[demo]\njobs = 3").jobs == 5
    assert read("[demo]\njobs = 3", "--jobs=6").jobs == 6


@pytest.mark.parametrize(
    "settings",
    [
        "test-per-file = false\n[demo]\ntest = false",
        "test-per-file = false\ndemo.test = false",
        "[tool.torchship]\ntest-per-file = false\n[tool.torchship.demo]\ntest = false",
        "test-per-file = false\n[tool.torchship.demo]\ntest = false",
        "\ufefftest-per-file = 'no'\r\n[demo]\r\ntest = false\r\n",
    ],
)
def test_false_outranks_the_file_in_every_form(read, settings):
    found = read(settings, file="test-per-file = true\n[demo]\ntest = true")
    assert (found.test, found.test_per_file) == (False, False)
    assert (found.given_by("test"), found.given_by("test_per_file")) == (
        "own table",
        "shared table",
    )
    assert found.origins["test"] == "[tool.torchship.demo] test in settings"


def test_paths_start_at_the_project_and_the_command_learns_both_sources(read, tmp_path):
    (tmp_path / "ci").mkdir()
    (tmp_path / "ci/other.toml").write_text("jobs = 1")
    found = read("script = 'a.sh'", "--directory=plugin", "--config=ci/other.toml")
    assert (found.script, found.jobs) == (Path("plugin/a.sh"), 1)
    assert found.common.config == Path("ci/other.toml")
    assert found.common.settings == "script = 'a.sh'"


@pytest.mark.parametrize(
    ("text", "message", "fix"),
    [
        ("job = 2", "Unknown key 'job'", "Did you mean 'jobs'?"),
        ("test = false", "Unknown key 'test'", "Move it to [tool.torchship.demo]"),
        ("demo = {tests = false}", "Unknown key 'tests'", "Did you mean 'test'?"),
        ("demo.tests = false", "Unknown key 'tests'", "Did you mean 'test'?"),
        ("jobs: 2", "not valid TOML", "Correct that place"),
        ("jobs = [1,", "not valid TOML", "Correct that place"),
        ("jobs = 'many'", "jobs in settings", ""),
        ("[tool.Torchship]", "would be ignored", "Write [tool.torchship]"),
        ("[tool.other]\n[tool.torchship]", "Unknown key 'tool'", ""),
        ("jobs = 1\n[tool.torchship]\njobs = 2", "both at the top and under", "Keep one"),
        ("script = '\udcff'", "not UTF-8", ""),
    ],
)
def test_a_mistake_is_placed_in_settings(read, text, message, fix):
    log = read(f"test-per-file = true\n{text}", file="jobs = 1", expect=2)
    assert log.startswith("error: settings:2: ") and message in log and f"fix: {fix}" in log


def test_blank_lines_count(read):
    assert "settings:3: " in read("\n\njob = 1", expect=2)


def test_a_mistake_in_the_file_is_still_the_files(read):
    assert "torchship.toml:1: Unknown key" in read("jobs = 1", file="job = 1", expect=2)


def test_a_command_that_reads_no_config_still_checks_it(torchship):
    arguments = ("filter-matrix", '--matrix=[{"a": 1}]')
    torchship(*arguments, "--settings=jobs = 1")
    assert "settings:1:" in torchship(*arguments, "--settings=job = 1", expect=2).stderr
