"""What `wheels` prints: each failure once, the verdict last, and lines that repeat a cell."""

import json
import re
import shlex

import pytest

from support import projects
from support.torch_index import make_torch, nightly
from torchship.cli import parser, registry
from torchship.core import config, repeat, report
from torchship.core.binding import Given, bind

PURE = {
    "pyproject.toml": '[project]\nname = "demo"\nversion = "1.0"\n',
    "demo/__init__.py": "",
}
FAILING = """
def test_it():
    only_in_the_traceback = 1
    assert not only_in_the_traceback, "it broke"
"""


@pytest.mark.parametrize(
    "flags",
    ["", pytest.param("> /dev/null", marks=pytest.mark.slow)],
    ids=["streamed", "held back"],
)
def test_a_failure_is_shown_once_and_the_next_step_comes_last(wheels, tmp_path, flags):
    settings = f'build-once = "pure"\ntest-command = "pytest tests {flags}"\n'
    files = {**PURE, "tests/test_x.py": FAILING, "torchship.toml": settings}
    projects.write(tmp_path / "demo", files)
    log = wheels("demo", "--python-version=3.11", "--jobs=1", expect=1).stderr
    assert log.count("only_in_the_traceback = 1") == 1
    cell = "--python-version 3.11 --torch-version 2.13.0"
    verdict, reason, kept, _, again, _, dev = log.splitlines()[-7:]
    assert verdict == "error: The tests failed: 1 failed."
    assert reason == "  tests/test_x.py::test_it: AssertionError: it broke"
    assert kept.endswith("demo-1.0-py3-none-any.whl")
    assert again.startswith(f"  torchship wheels demo {cell} --torch-sources local")
    assert dev == f"  torchship dev {cell} --directory demo --torch-sources local"


def test_what_no_program_printed_is_shown_in_full_once(wheels, tmp_path):
    broken = "def deep_inside():\n    raise ValueError('no')\ndeep_inside()\n"
    projects.write(tmp_path / "demo", {**PURE, "demo/__init__.py": broken})
    log = wheels("demo", "--python-version=3.11", "--compiler=none", expect=1).stderr
    assert log.count("in deep_inside") == 1
    assert log.index("in deep_inside") < log.index("error: The tests failed")


@pytest.mark.slow
def test_the_line_for_a_test_cell_has_its_nightly_and_its_override(wheels, torchship, tmp_path):
    make_torch(tmp_path / "links", f"{nightly()}+cpu")
    settings = """
build-once = "pure"
python-version = "3.11"
torch-version = ["2.13", "nightly"]
test-command = "true"
overrides = [{select = "torch_version:nightly", test-command = "echo overridden; false"}]
"""
    projects.write(tmp_path / "demo", {**PURE, "torchship.toml": settings})
    (line,) = re.findall(r"(?m)^  torchship (wheels .*)", wheels("demo", expect=1).stderr)
    make_torch(tmp_path / "links", "2.99.0.dev20991231+cpu")
    env = {"PIP_FIND_LINKS": tmp_path / "links"}
    again = torchship(*shlex.split(line), "--json", env=env, expect=1)
    assert [cell["torch-version"] for cell in again.json["cells"]] == [f"{nightly()}+cpu"]
    assert "overridden" in again.stderr


OLDEST = 'overrides = [{select = "torch_version:oldest", pre-script = "x"}]'
CHANGED = {"build_settings": {"pre-script": "x"}}


@pytest.mark.parametrize(
    ("settings", "fields", "word", "ending"),
    [
        ("", {}, "", "2.6.0"),
        ('live-variants = ["cpu", "cuda"]', {}, "", "2.6.0 --variant cpu"),
        ("", {"compiler": "clang", "shard": "1/2"}, "", "2.6.0 --compiler clang --shard 1/2"),
        (OLDEST, CHANGED, "oldest", "oldest==2.6.0"),
        (OLDEST, {}, None, "2.6.0"),
        (OLDEST, CHANGED, None, None),
        ("", CHANGED, "", None),
    ],
)
def test_a_cell_is_said_in_flags_where_they_give_the_same(
    tmp_path, monkeypatch, capsys, settings, fields, word, ending
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "torchship.toml").write_text(settings)
    row = {"name": "x", "python_version": "3.11", "torch": {"version": "2.6.0+cpu"}, **fields}
    command = registry.find("wheels")
    given = Given(parser.parse(command, [f"--cell={json.dumps(row)}"]), {})
    options = bind(command.options, "wheels", given, config.load(tmp_path, None))
    repeat.show_cell("wheels", options, repeat.FailedCell(row, word=word))
    report.finish()
    line = capsys.readouterr().err.splitlines()[1].strip()
    short = f"torchship wheels --python-version 3.11 --torch-version {ending}"
    assert line == (short if ending else f"torchship wheels --cell {shlex.quote(json.dumps(row))}")


def test_a_plan_names_its_test_cells_and_counts_its_jobs(wheels, tmp_path):
    make_torch(tmp_path / "links", "2.12.0+cpu")
    projects.write(tmp_path / "demo", {**PURE, "torchship.toml": 'build-once = "pure"'})
    axes = ["--python-version=3.11,3.12", "--torch-version=2.12,latest", "--test-shard-count=2"]
    log = wheels("demo", "--dry-run", *axes).stderr
    assert "py3.12-torch2.13.0-cpu" in log
    assert log.endswith(
        "1 wheel, tested on 4 cells. As a workflow's jobs: 1 to build, 8 to test.\n"
    )
