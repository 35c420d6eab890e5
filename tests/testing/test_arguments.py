"""The words after `--`, from the command line to the tests."""

import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from torchship.cli import parser, registry
from torchship.core import binding, config, repeat
from torchship.core.errors import BadInputError
from torchship.platforms.command import UserCommand
from torchship.testing import suite
from torchship.testing.commands import TestOptions

PIECES = ["a", " ", "'", '"', "\\", "\n", "$HOME", "`id`", "#", ";", "*", "é", "--", ",", "[1]"]
PIECES += ["{files}", "{project}", "{arguments}"]
WORDS = st.lists(st.lists(st.sampled_from(PIECES), max_size=4).map("".join), min_size=1, max_size=3)
SHOW = "printf '%s\\0'"


def read(name, *words):
    command = registry.commands()[name]
    flags = binding.Given(parser.parse(command, words), {})
    return binding.bind(command.options, name, flags, config.Config())


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("it's a project")
    (folder / "show.sh").write_text(f'{SHOW} "$@"')
    (folder / "deaf.sh").write_text("pytest")
    return folder


@settings(max_examples=40, derandomize=True, deadline=None)
@given(WORDS)
@pytest.mark.parametrize(
    "command",
    [f"{SHOW} 2>&1", f"true # it's\n{SHOW} {{arguments}} && test -d {{project}}", "show.sh"],
)
def test_each_word_arrives_as_it_was_typed(project, command, words):
    (planned,) = suite.plan(read("wheels", "--test-command", command, "--", *words).tests, project)
    argv = UserCommand("test command", planned.command, project).argv({})
    variables = {"TORCHSHIP_PROJECT": str(project)}
    shown = subprocess.check_output([*argv, *planned.script_arguments], env=variables, text=True)
    assert shown.split("\0")[:-1] == words


@settings(max_examples=40, derandomize=True, deadline=None)
@given(WORDS)
def test_the_repeat_command_has_the_same_words(words):
    flags = [f"--test-arguments={text}" for text in repeat.spelled(tuple(words))]
    assert list(read("test-wheel", "a.whl", *flags).tests.test_arguments) == words


@pytest.mark.parametrize(
    ("command", "fix"),
    [
        ("", "--test-command"),
        ("deaf.sh", r"\$@"),
        *[(each, "{arguments}") for each in ("a && b", "a\nb", "a | b", "a # b", "sh -c 'a'")],
    ],
)
def test_a_command_that_would_lose_them_is_refused(project, command, fix):
    with pytest.raises(BadInputError, match=fix):
        suite.plan(TestOptions(test_command=command, test_arguments=("-x",)), project)


def test_with_no_arguments_the_placeholder_is_nothing(project):
    (planned,) = suite.plan(TestOptions(test_command="a {arguments}; b '{arguments}'"), project)
    assert planned.command == "a ; b '{arguments}'"


def test_a_wheel_may_still_follow_the_dashes():
    options = read("test-wheel", "--", "a.whl")
    assert (options.wheels, options.tests.test_arguments) == (("a.whl",), ())


def test_a_part_of_the_suite_has_no_threshold_but_must_hold_a_test(library):
    code = "def unused():\n    return 1\n"
    library.write(
        {
            "demo/__init__.py": code,
            "tests/test_a.py": "import demo\ndef test_a_b(): pass\ndef test_a(): assert 0",
            "tests/test_c.py": "def test_c(): assert 0",
            "pyproject.toml": """
                [tool.coverage.report]
                fail_under = 100
                [tool.torchship]
                test-shards = [{ name = "a", files = "tests/test_a.py" }, { name = "c", files = "tests/test_c.py" }]
                """,  # noqa: E501
        }
    )
    wheel = library.wheel({"demo/__init__.py": code})
    flags = ("--test-coverage", "--json", "--test-results-dir=../results")
    found = library.test(wheel, *flags, "--", "-k", "test_a and _b").json
    assert found["passed-tests"] == 1 and 0 < found["coverage"] < 100
    assert not json.loads((library.folder / "results/results.json").read_text())["durations"]
    assert "select no test" in library.test(wheel, "--shard=c", "--", "-k", "none", expect=1).stderr


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("publish-index wheelhouse", "`--packages-dir wheelhouse`"),
        ("setup-conda 3.12", "`--python-version 3.12`"),
        ("wheels . --python-version 3.11 3.12", "items of --python-version with commas"),
        ("wheels . --test-command pytest suite", "--test-command, put that in quotes"),
        ("wheels . --environment=A=1 B=2", "Repeat --environment"),
        ("wheels a b", "takes one DIR"),
    ],
)
def test_a_stray_word_gets_advice_that_fits(words, advice):
    with pytest.raises(BadInputError, match=advice):
        read(*words.split())
