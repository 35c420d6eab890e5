import json
import subprocess
import tomllib

import jsonschema
import pytest

from support import ROOT
from torchship.adopt import schema
from torchship.cli import registry
from torchship.core import binding, config
from torchship.core.errors import BadInputError

VALIDATOR = jsonschema.Draft7Validator(schema.schema())


def product_accepts(text, folder):
    (folder / "torchship.toml").write_text(text)
    commands = registry.commands()
    try:
        found = config.load(folder)
        config.check_keys(found, list(commands.values()))
        for name in ("wheels", "setup-conda"):
            binding.bind(commands[name].options, name, binding.Given({}, {}), found)
    except BadInputError:
        return False
    return True


def test_the_shipped_schema_is_current(torchship):
    hint = "Run: scripts/dev python -m maintenance.generate"
    assert schema.PATH.read_text() == torchship("schema").stdout, hint
    assert json.loads(schema.PATH.read_text()) == schema.schema()


def test_it_is_a_schema_that_other_tools_take(tmp_path):
    jsonschema.Draft7Validator.check_schema(schema.schema())
    (tmp_path / "torchship.toml").write_text('torch-channel = "nighty"')
    command = ["check-jsonschema", "--schemafile", schema.PATH, tmp_path / "torchship.toml"]
    assert "nighty" in subprocess.run(command, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ('python-version = [3.10, "3.14t"]\nvariant = "cpu, cu130"', True),
        ('torch-channel = " Nightly"\nbuild-once = ["ABI3"]', True),
        ('submodules = "Enable"\nin-place = false\njobs = "4"\ntimeout = 30', True),
        ('environment = { A = 1, B = true }\ntest-environment = "A=b"', True),
        ('[[overrides]]\nselect = "variant:cu*"\nrunner = ["a", "b"]\npublish = false', True),
        ('[wheels]\nvariant = "cpu"\n[setup-conda]\nactivate = false', True),
        ('python_version = "3.12"', False),
        ('torch-channel = "stable"', False),
        ('build-once = ["sometimes"]', False),
        ('submodules = "perhaps"', False),
        ("jobs = -1", False),
        ('test-command = ["pytest"]', False),
        ("environment = { A = [1] }", False),
        ("activate = false", False),
        ('[wheels]\ncell = "{}"', False),
        ('build-secret = "text"', False),
    ],
)
def test_it_agrees_with_the_product(text, valid, tmp_path):
    assert VALIDATOR.is_valid(tomllib.loads(text)) == product_accepts(text, tmp_path) == valid


@pytest.mark.parametrize("entry", [{"timeout": 5}, {"select": "variant:cpu", "runer": "a"}])
def test_it_looks_inside_overrides(entry):
    assert not VALIDATOR.is_valid({"overrides": [entry]})


def test_the_examples_are_valid():
    paths = list(ROOT.glob("examples/*/pyproject.toml"))
    assert paths
    for path in paths:
        VALIDATOR.validate(tomllib.loads(path.read_text())["tool"]["torchship"])
