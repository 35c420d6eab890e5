"""What scripts pass on, and the toolkits that a build finds."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support import projects
from torchship.builder import session as sessions
from torchship.builder.commands import BuildOptions
from torchship.builder.run import Run
from torchship.environment.prefix import Environment
from torchship.model.cell import Cell, Compiler, Platform, Python, Torch, Variant
from torchship.model.row import Row
from torchship.platforms.linux import machine_toolkits
from torchship.platforms.linux.toolchain import LinuxToolchain
from torchship.pytorch.commands import TorchOptions

pytestmark = pytest.mark.xdist_group("builder")

SETUP = """\
import os, pathlib, subprocess
from setuptools import setup

seen = [os.environ["ONE"], os.environ["LINES"], os.environ["SHELLS"], subprocess.getoutput("tool")]
pathlib.Path("demo/__init__.py").write_text(f"seen = {seen}")
setup(name="demo", version="1.0", packages=["demo"])
"""
PRE_SCRIPT = """\
mkdir "$TOOLS"; echo 'echo found' > "$TOOLS/tool"; chmod +x "$TOOLS/tool"
echo "$TOOLS" >> "$GITHUB_PATH"
printf '%s\\n' 'ONE=$(1)' 'LINES<<END' a b END >> "$GITHUB_ENV"
echo 'export SHELLS="${SHELLS:-}+$ONE"' >> "$BUILD_ENV_FILE"
"""


@pytest.mark.parametrize("in_a_job", [False, True])
def test_a_pre_script_passes_variables_and_paths_on(build, actions, tmp_path, in_a_job):
    files = {"setup.py": SETUP, "demo/__init__.py": "", "pre.sh": PRE_SCRIPT}
    env = {"TOOLS": tmp_path / "my tools", **(actions.env() if in_a_job else {})}
    post = '[ "$(tool) $SHELLS" = "found +$ONE" ]; echo LAST=1 >> "$GITHUB_ENV"'
    scripts = ["--pre-script=pre.sh", "--post-script", post]
    built = build(projects.write(tmp_path / "p", files), *scripts, env=env)
    assert built.read("__init__.py") == b"seen = ['$(1)', 'a\\nb', '+$(1)', 'found']"
    if in_a_job:
        assert actions.exported == {"ONE": "$(1)", "LINES": "a\nb", "LAST": "1"}
        assert actions.path == [str(tmp_path / "my tools")]


def toolkit(home, program, version=""):
    (home / "bin").mkdir(parents=True)
    (home / "bin" / program).write_text("#!/bin/sh\n")
    (home / "bin" / program).chmod(0o755)
    if version:
        projects.write(home, {".info/version": version})
    return home


@pytest.fixture
def session(gcc, tmp_path, monkeypatch):
    """Opens a build for a variant, of a project that needs nothing installed."""
    monkeypatch.setenv("TORCHSHIP_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTORCH_ROCM_ARCH", "gfx900")
    pyproject = '[build-system]\nrequires = []\nbuild-backend = "none"\n'
    project = projects.write(tmp_path / "p", {"pyproject.toml": pyproject})

    def run(variant, command="true"):
        own = Run(
            project=project, sources=TorchOptions(), build=BuildOptions(build_command=command)
        )
        return sessions.opened(Environment(gcc), own, Variant.parse(variant), {})

    return run


def test_the_architectures_are_those_that_the_build_saw(
    session, torchship, actions, tmp_path, monkeypatch
):
    monkeypatch.setenv("ROCM_HOME", str(toolkit(tmp_path / "rocm", "hipcc", "7.2.0")))
    wheel = 'touch "$TORCHSHIP_WHEEL_DIR/a.whl"'
    with session("rocm7.2", f'{wheel}; echo PYTORCH_ROCM_ARCH=gfx1 >> "$GITHUB_ENV"') as opened:
        opened.script("pre-script", 'echo PYTORCH_ROCM_ARCH=gfx90a >> "$GITHUB_ENV"')
        opened.compile()
        assert opened.architectures == ("gfx90a",)

    (tmp_path / "env.sh").write_text('export PYTORCH_ROCM_ARCH="$PYTORCH_ROCM_ARCH;gfx942"')
    cell = Cell(Python(11), Torch("2.13.0+rocm7.2", Variant.parse("rocm7.2")), Compiler("gcc"))
    arguments = ["--cell", json.dumps(Row(cell, "demo").to_json()), "--env-var-script=env.sh"]
    arguments += ["--build-platform=python-build-package", "--build-command", wheel]
    torchship("test-infra-cell", *arguments, env=actions.env())
    monkeypatch.setenv("BUILD_ENV_FILE", actions.exported["BUILD_ENV_FILE"])
    with session("rocm7.2", actions.outputs["build-command"]) as opened:
        opened.script("pre-script", 'echo PYTORCH_ROCM_ARCH=gfx90a >> "$GITHUB_ENV"')
        opened.compile()
        assert opened.architectures == ("gfx90a", "gfx942")


def test_icpx_is_on_path_and_hides_nothing(session, tmp_path, monkeypatch):
    home, other = toolkit(tmp_path / "oneapi", "icpx"), toolkit(tmp_path / "other", "icpx")
    (home / "bin/python").touch(0o755)
    projects.write(home, {"include/sycl.hpp": ""})
    monkeypatch.setenv("CMPLR_ROOT", str(home))
    with session("xpu") as opened:
        path = opened.compilers.variables["PATH"]
        (Path(shutil.which("icpx", path=path)).parents[1] / "include/sycl.hpp").stat()
    assert shutil.which("python", path=path) != str(home / "bin/python")
    both = machine_toolkits.with_program(f"/first:{other}/bin", home / "bin/icpx")
    assert both.split(os.pathsep) == ["/first", f"{home}/bin", f"{other}/bin"]


def test_rocm_comes_from_pip_and_another_version_is_reported(
    session, gcc, tmp_path, monkeypatch, capsys, request
):
    LinuxToolchain(Platform.host(), Compiler("gcc")).check_gpu(Variant.parse("rocm7.14"), ())
    site = Environment(gcc).site_packages
    made = [toolkit(site / "_rocm_sdk_devel", "hipcc"), site / "rocm_sdk_core-7.14.0.dist-info"]
    made[1].mkdir()
    request.addfinalizer(lambda: list(map(shutil.rmtree, made)))
    with session("rocm7.14") as opened:
        assert opened.compilers.variables["ROCM_HOME"] == str(made[0])
    assert "ROCm" not in capsys.readouterr().err
    monkeypatch.setenv("ROCM_PATH", str(toolkit(tmp_path / "rocm", "hipcc", "6.4.1-83\n")))
    with session("rocm7.14"):
        assert "Building rocm7.14 with ROCm 6.4" in capsys.readouterr().err


@pytest.mark.parametrize(("platform", "runs"), [("windows", True), ("linux", False)])
def test_test_infras_post_script_is_a_command_only_on_windows(
    torchship, actions, tmp_path, platform, runs
):
    cell = Cell(Python(11), Torch("2.13.0"), Compiler("system"), Platform.parse(platform))
    arguments = ["--cell", json.dumps(Row(cell, "demo").to_json()), "--post-script=touch a;b"]
    arguments += ["--build-platform=python-build-package", "--build-command=true"]
    torchship("test-infra-cell", *arguments, env=actions.env())
    variables = {**os.environ, "BUILD_ENV_FILE": os.devnull}
    ran = subprocess.run(["bash", "-ec", actions.outputs["build-command"]], env=variables)
    assert (ran.returncode == 0) == (tmp_path / "a;b").exists() == runs
