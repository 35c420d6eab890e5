import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from maintenance import generate
from support import ROOT
from torchship import __version__
from torchship.cli import parser, registry
from torchship.core import binding, config, github
from torchship.core.errors import BadInputError
from torchship.core.options import declared
from torchship.model.cell import Python


def read(folder, *arguments, inputs=None):
    command = registry.commands()["wheels"]
    found = config.load(folder)
    config.check_keys(found, list(registry.commands().values()))
    given = binding.Given(parser.parse(command, arguments), inputs or {})
    bound = binding.bind(command.options, command.name, given, found)
    values = {each.attribute: each.value_in(bound) for each in declared(command.options)}
    return SimpleNamespace(**values, origins=bound.origins)


def test_precedence_is_flag_input_variable_own_table_shared_table_default(tmp_path, monkeypatch):
    monkeypatch.delenv("MAX_JOBS", raising=False)
    inputs = {"TORCHSHIP_INPUT_JOBS": "4"}
    assert read(tmp_path).jobs is None
    (tmp_path / "torchship.toml").write_text("jobs = 1\n")
    assert read(tmp_path).jobs == 1
    (tmp_path / "torchship.toml").write_text("jobs = 1\n[wheels]\njobs = 2\n")
    assert read(tmp_path).jobs == 2
    monkeypatch.setenv("MAX_JOBS", "3")
    assert read(tmp_path).jobs == 3
    assert read(tmp_path, inputs=inputs).jobs == 4
    options = read(tmp_path, "--jobs", "5", inputs=inputs)
    assert (options.jobs, options.origins["jobs"]) == (5, "--jobs")


def test_a_config_saved_on_windows_with_unquoted_versions(tmp_path):
    text = '[tool.torchship]\r\npython-version = [3.10, 3.9]\r\noutput-dir = "ôut put"\r\n'
    (tmp_path / "pyproject.toml").write_text(text, encoding="utf-8-sig")
    options = read(tmp_path)
    assert options.python_version == (Python(10), Python(9))
    assert options.output_dir == tmp_path / "ôut put"


def test_flags_repeat_and_switches_take_words(tmp_path):
    flags = ["--python-version=3.10", "--python-version", "3.11,3.12", "--test=no", "some dir"]
    options = read(tmp_path, *flags)
    assert [python.minor for python in options.python_version] == [10, 11, 12]
    assert (options.test, options.directory) == (False, Path("some dir"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '[tool.torchship]\n\npyton-version = "3.12"',
            r"toml:3: Unknown key.*\n.*'python-version'",
        ),
        ('[tool.torchship]\npython_version = "3.12"', "'python-version'"),
        ('[tool.torchship]\nbranch = "x"', r"Move it to \[tool.torchship.deploy-docs\]"),
        ("[tool.torchship.wheels]\ntset = true", r"toml:2: .*\n.*'test'"),
        ('[tool.torchship]\nvariant = "gpu"', "toml:2: .*'gpu' is not a variant"),
        ("[tool.torchship]\njobs = [1]", "not a single value"),
        ("[tool.TorchShip]\njobs = 1", "would be ignored"),
        ("[tool.torchship]\ntorch-version = 2.13.0", "toml:2: This is not valid TOML"),
    ],
)
def test_a_wrong_config_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "pyproject.toml").write_text(text)
    with pytest.raises(BadInputError, match=message):
        read(tmp_path)


@pytest.mark.parametrize("name", ["torchship.TOML", "pyproject.TOML", "Torchship.toml"])
def test_a_config_named_in_other_letter_case_is_refused(tmp_path, name):
    (tmp_path / name).write_text("[tool.torchship]\njobs = 1")
    with pytest.raises(BadInputError, match=f"{name} would be ignored.*\n.*to {name.lower()}"):
        read(tmp_path)
    assert config.load(tmp_path, tmp_path / name).table == {"jobs": 1}


def test_two_configs_are_refused(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.torchship]\njobs = 1")
    (tmp_path / "torchship.toml").write_text("jobs = 2")
    with pytest.raises(BadInputError, match="Both"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["wheels", "--pyhton-version", "3.12"], "Did you mean '--python-version'"),
        (["wheel"], "Did you mean 'wheels'"),
        (["wheels", "--variant"], "Give it a value"),
        (["wheels", "--torch-channel", "nighlty"], "Did you mean 'nightly'"),
        (["wheels", "a", "b"], "does not expect the argument 'b'"),
        (["wheels", "missing"], "missing does not exist"),
        (["wheels"], "no pyproject.toml"),
        ([], "No command"),
    ],
)
def test_a_mistyped_command_line_exits_2_with_advice(torchship, arguments, advice):
    result = torchship(*arguments, expect=2)
    assert advice in result.stderr
    assert result.stdout == ""


def test_version(torchship):
    assert torchship("--version").stdout == f"torchship {__version__}\n"


@pytest.mark.parametrize("name", registry.commands())
def test_every_command_has_help_a_function_and_a_written_page(name, capsys):
    command = registry.commands()[name]
    with pytest.raises(SystemExit):
        parser.parse(command, ["--help"])
    assert "--cache-dir" in capsys.readouterr().out
    assert callable(command.load())
    section = generate.page_of(command).read_text().partition(f"# {name}\n")[2]
    prose = section.partition(generate.BEGIN)[0]
    assert len(prose.split()) > 15


def test_generated_files_are_current():
    stale = [
        str(path.relative_to(ROOT))
        for path, text in generate.generated().items()
        if not path.exists() or path.read_text() != text
    ]
    assert not stale, "Run `scripts/dev python -m maintenance.generate`."


def test_an_empty_action_input_leaves_the_config_in_force(tmp_path, monkeypatch):
    (tmp_path / "torchship.toml").write_text("sysroot = 2.17\n")
    monkeypatch.setenv("TORCHSHIP_INPUT_SYSROOT", " ")
    assert read(tmp_path, inputs=github.take_inputs()).sysroot == "2.17"
    assert "TORCHSHIP_INPUT_SYSROOT" not in os.environ
