"""A pure library in a cell, and what does not depend on a compiler."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support import cli, projects
from support.wheels import make_wheel
from torchship.cli import parser, registry
from torchship.core import cache
from torchship.pipeline import prune

BACKENDS = {
    "hatchling": "hatchling.build",
    "setuptools": "setuptools.build_meta",
    "flit_core": "flit_core.buildapi",
    "poetry-core": "poetry.core.masonry.api",
    "pdm-backend": "pdm.backend",
}
CONFIG = """\
[tool.torchship]
build-once = ["pure"]
compiler = "gcc"
torch-version = ["2.12", "2.13"]
test-requirements-files = ["tests.txt"]
test-environment = {DATA = "{project}/data"}
[[tool.torchship.overrides]]
select = "torch_version:2.12*"
test-environment = {DATA = "old"}
"""
SHOW = "import demo, os, torch; print(demo.VALUE, torch.__version__, os.environ['DATA'])"


def library(folder, backend="hatchling"):
    pyproject = (
        f'[build-system]\nrequires = ["{backend}"]\nbuild-backend = "{BACKENDS[backend]}"\n'
        '[project]\nname = "demo"\nversion = "1.0"\ndescription = ""\ndependencies = ["torch"]\n'
    )
    files = {"pyproject.toml": pyproject + CONFIG, "src/demo/__init__.py": "VALUE = 1\n"}
    files |= {"tests.txt": "-r more.txt\n", "more.txt": "", ".gitignore": "__pycache__\n"}
    return projects.committed(projects.write(folder, files))


def test_working_in_a_cell(dev, tmp_path, actions):
    project = library(tmp_path / "demo")
    first = dev(project, "--", "python", "-c", SHOW)
    assert first.stdout == f"1 2.13.0+cpu {project}/data\n"
    assert projects.git(project, "status", "--porcelain", "--ignored", "--", ":!src") == ""

    (project / "src/demo/__init__.py").write_text("VALUE = 22\n")
    second = dev(
        tmp_path, "--directory=demo", "--", "python", "-c", SHOW, env={"PIP_FIND_LINKS": ""}
    )
    assert second.stdout.startswith("22 2.13.0") and "==>" not in second.stderr

    outputs = dev(project, "--json").json
    assert outputs["python"] in first.stderr and "-none-" in outputs["cell"]
    assert not Path(outputs["prefix"], "bin/gcc").exists()
    assert dev(project, stdin="cat tests.txt; exit 7", expect=7).stdout == "-r more.txt\n"

    given = actions.env(TORCHSHIP_INPUT_COMMAND='echo "$PWD"\nexit 5')
    assert dev(project, env=given, expect=5).stdout == f"{project}\n"
    assert actions.outputs == outputs

    make_wheel(tmp_path / "links", "helper", "1.0", files={"helper.py": ""})
    (project / "more.txt").write_text("helper\n")
    dev(project, "--", "python", "-c", "import helper")


@pytest.mark.slow
def test_a_flag_chooses_another_cell_with_its_overrides(dev, tmp_path):
    shown = dev(library(tmp_path / "demo"), "--torch-version=2.12.0", "--", "python", "-c", SHOW)
    assert shown.stdout == "1 2.12.0+cpu old\n"


@pytest.mark.slow
@pytest.mark.parametrize("backend", list(BACKENDS)[1:])
def test_each_backend_leaves_the_checkout_clean(dev, tmp_path, backend):
    project = library(tmp_path / "demo", backend)
    shown = dev(project, "--", "python", "-c", "import demo; print(demo.__file__)")
    assert shown.stdout == f"{project}/src/demo/__init__.py\n"
    assert projects.git(project, "status", "--porcelain") == ""


@pytest.mark.slow
def test_two_at_once_and_an_open_shell_blocks_nothing(dev, variables, tmp_path):
    project = library(tmp_path / "demo")
    argv = [*cli.COMMAND, "dev", "--torch-sources=local", "--command=echo in; read line"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    both = [
        subprocess.Popen(argv, cwd=project, env=cli.environment(variables), text=True, **pipes)
        for _ in range(2)
    ]
    assert [each.stdout.readline() for each in both] == ["in\n", "in\n"]
    entry = Path(dev(project, "--rebuild", "--json").json["prefix"]).parent
    shutil.rmtree(project)
    assert cache.is_orphan(entry) and cache.is_occupied(entry)
    logs = [each.communicate("\n")[1] for each in both]
    assert sum("Editable build" in log for log in logs) == 1
    assert not cache.is_occupied(entry)


@pytest.mark.slow
def test_a_pre_script_needs_leave_to_touch_the_checkout(dev, tmp_path):
    project = library(tmp_path / "demo")
    assert "add --in-place" in dev(project, "--pre-script=rm .gitignore", "--json").stderr
    assert (project / ".gitignore").exists()
    dev(project, "--pre-script=rm .gitignore", "--in-place", "--json")
    assert not (project / ".gitignore").exists()


@pytest.mark.slow
def test_fresh_empties_a_prefix_of_its_own_and_no_other_folder(dev, tmp_path):
    project, prefix = library(tmp_path / "demo"), tmp_path / "env"
    assert dev(project, "--prefix", prefix, "--json").json["prefix"] == str(prefix)
    (prefix / "added").touch()
    dev(project, "--prefix", prefix, "--fresh", "--", "python", "-c", "import demo")
    assert not (prefix / "added").exists()
    refused = dev(project, "--prefix", project / "src", "--fresh", "--json", expect=2)
    assert "did not make" in refused.stderr and (project / "src/demo").is_dir()


def test_environments_go_with_their_checkouts_unless_in_use(tmp_path, monkeypatch, torchship):
    monkeypatch.setenv("TORCHSHIP_CACHE_DIR", str(tmp_path / "cache"))
    folder = cache.DEV_ENVIRONMENTS.folder()
    for name, checkout in (("kept", tmp_path), ("orphan", tmp_path / "gone")):
        projects.write(folder / name, {"torchship-checkout": os.fsencode(checkout)})
    cache.occupy(folder / "in-use", tmp_path / "gone")
    cache.let_go()
    prune.remove_orphans()
    assert sorted(os.listdir(folder)) == ["in-use", "kept"]
    sizes = json.loads(torchship("cache", "--prune", "--older-than=0", "--json").stdout)["sizes"]
    assert os.listdir(folder) == ["in-use"] and "dev" in sizes


def test_a_folder_in_place_of_the_command_is_explained(torchship, tmp_path):
    library(tmp_path / "libraries/demo")
    assert "--directory libraries/demo" in torchship("dev", "libraries/demo", expect=2).stderr


def test_the_short_help_of_wheels_leaves_out_what_only_workflows_need():
    shown = parser.help_text(registry.find("wheels"))
    assert "--python-version" in shown
    assert "--compile-shard" not in shown and "--prefix-if-needed" not in shown
