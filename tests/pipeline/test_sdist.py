"""Source distributions, from `wheels --sdist` and build-sdist."""

import json
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import projects
from support.torch_index import make_torch
from torchship.builder import sdist_stamp

PYTHON = "--python-version=3.11"
PINNING = '''\
"""A docstring."""
from __future__ import annotations
import glob
import torch
from setuptools import Extension, setup

setup(
    name="demo",
    version="1.0+" + torch.__version__.partition("+")[2],
    packages=["demo"],
    install_requires=["torch>=2.1,==" + torch.__version__.partition("+")[0]],
    ext_modules=[Extension("demo.core", sorted(glob.glob("*.cpp")))],
)
'''
BACKENDS = {
    "setuptools": "setuptools.build_meta",
    "hatchling": "hatchling.build",
    "flit-core": "flit_core.buildapi",
    "poetry-core": "poetry.core.masonry.api",
}


def read(sdist, name):
    with tarfile.open(sdist) as tar:
        return tar.extractfile(f"{Path(sdist).name.removesuffix('.tar.gz')}/{name}").read().decode()


def pip_wheel(sdist, folder):
    """By name, as from an index, so that pip checks the name and version."""
    name, _, version = Path(sdist).name.removesuffix(".tar.gz").partition("-")
    (folder / "index").mkdir(parents=True)
    shutil.copy(sdist, folder / "index")
    pip = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-cache-dir", "-w", folder]
    subprocess.run([*pip, "-f", folder / "index", f"{name}=={version}"], check=True)
    return next(folder.glob("*.whl"))


def test_it_has_the_wheels_version_no_pin_and_the_same_bytes_anywhere(wheels, torchship, tmp_path):
    files = {"setup.py": PINNING, "MANIFEST.in": "include *.h\n"}
    project = projects.committed(projects.native(tmp_path / "demo", files))
    version = [PYTHON, "--package-version=2.0.dev3"]
    result = wheels(project, *version, "--sdist", "--no-test", "--local-label=variant")

    sdist, (cell,) = Path(result.json["sdist"]), result.json["cells"]
    assert sdist.name == "demo-2.0.dev3.tar.gz" and "2.0.dev3+cpu" in cell["wheel"]
    assert "Requires-Dist: torch>=2.1\n" in read(sdist, "PKG-INFO")
    assert "same files as that of the checkout" in result.stderr
    assert "only with --no-build-isolation" in result.stderr
    assert projects.git(project, "status", "--porcelain") == ""

    clone = tmp_path / "another" / "place"
    projects.git(tmp_path, "clone", "--quiet", project, clone)
    subprocess.run(["chmod", "-R", "go-rwx", clone], check=True)
    private = ["sh", "-c", 'umask 077 && exec "$@"', "sh", sys.executable, "-m", "torchship"]
    links = {"PIP_FIND_LINKS": tmp_path / "links"}
    again = torchship("build-sdist", clone, *version, "--json", env=links, command=private).json
    assert Path(again["sdist"]).read_bytes() == sdist.read_bytes()
    assert [path.name for path in (tmp_path / "wheelhouse").iterdir()] == [sdist.name]


@pytest.mark.parametrize(
    ("files", "missing"),
    [
        ({}, "lacks value.h"),
        pytest.param(
            {
                "setup.py": PINNING,
                "more.cpp": 'extern "C" int more() { return 1; }\n',
                "MANIFEST.in": "include *.h\nexclude more.cpp\n",
            },
            "lacks more.cpp",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_one_that_lacks_a_file_is_refused_with_its_name(wheels, tmp_path, files, missing):
    project = projects.native(tmp_path / "demo", files)
    result = wheels(project, PYTHON, "--sdist", "--no-test", expect=4)
    assert missing in result.stderr and "MANIFEST.in" in result.stderr
    assert not list(tmp_path.glob("out/*"))


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
def test_pip_builds_one_with_another_name_and_version(wheels, tmp_path, backend):
    config = f'[build-system]\nrequires = ["{backend}"]\nbuild-backend = "{BACKENDS[backend]}"\n'
    config += '[project]\nname = "demo"\nversion = "1.0"\ndescription = "A demo"\n'
    config += "[tool.torchship]\nsdist = true\n"
    project = projects.write(tmp_path / "demo", {"pyproject.toml": config, "demo/__init__.py": ""})
    named = ["--distribution-name=torchship-demo-nightly", "--package-version=1.1.dev5"]
    sdist = wheels(project, PYTHON, "--no-test", *named).json["sdist"]
    assert pip_wheel(sdist, tmp_path / "pip").name.startswith("torchship_demo_nightly-1.1.dev5-")


@pytest.mark.slow
def test_it_changes_no_byte_of_the_wheel_and_works_in_place_and_in_a_given_environment(
    wheels, torchship, tmp_path
):
    setup = projects.SETUP.replace('"demo", version', '"torchship-demo", version')
    files = {"setup.py": setup, "MANIFEST.in": "include *.h\n"}
    project = projects.native(tmp_path / "repository" / "demo", files)
    projects.committed(project.parent)
    arguments = [PYTHON, "--no-test", "--package-version=3", f"--prefix={tmp_path / 'env'}"]
    plain, both = (wheels(project, *arguments, *more).json for more in ([], ["--sdist"]))
    assert plain["cells"][0]["sha256"] == both["cells"][0]["sha256"] and plain["sdist"] == ""
    again = torchship("build-sdist", project, *arguments[2:], "--in-place", "--json").json
    assert read(again["sdist"], "setup.py") == read(both["sdist"], "setup.py")
    assert pip_wheel(again["sdist"], tmp_path / "pip").name.startswith("torchship_demo-3-")


@pytest.mark.slow
def test_the_plan_gives_it_to_one_published_row_and_only_that_row_makes_it(
    wheels, torchship, tmp_path
):
    config = '[project]\nname = "demo"\nversion = "1.0"\n[tool.torchship.wheels]\nsdist = true\n'
    project = projects.write(tmp_path / "demo", {"pyproject.toml": config, "demo/__init__.py": ""})
    links = {"PIP_FIND_LINKS": make_torch(tmp_path / "links", "2.13.0+cu130").parent}
    plan = ["generate-matrix", project, "--json", "--variant=cu130,cpu", "--compiler=none", PYTHON]
    plan.append("--torch-sources=local")
    rows = torchship(*plan, env=links).json["matrix"]["include"]
    assert {row["variant"]: row.get("sdist") for row in rows} == {"cu130": None, "cpu": True}
    for row in rows:
        (cell,) = wheels(project, "--dry-run", f"--cell={json.dumps(row)}").json["cells"]
        assert cell.get("sdist") == row.get("sdist")
    unasked = torchship(*plan, "--no-sdist", env=links).json["matrix"]["include"]
    assert not any("sdist" in row for row in unasked)


@given(
    st.lists(st.sampled_from(["#!/bin/python\n", "# coding: utf-8\n", "\n"]), max_size=3),
    st.sampled_from(["", '"""One."""\n', "'''Two\nlines, ü.'''\n"]),
    st.sampled_from(["", "from __future__ import (\n    annotations,\n)\n"]),
)
def test_a_stamped_setup_script_keeps_its_opening(tmp_path, comments, docstring, future):
    opening = "".join([*comments, docstring, future])
    (tmp_path / "setup.py").write_text(f"{opening}from setuptools import setup\nsetup()\n")
    sdist_stamp.stamp_build_files(tmp_path, "other", "2")
    text = (tmp_path / "setup.py").read_text()
    compile(text, "setup.py", "exec")
    assert text.index("name='other'") < text.index("from setuptools import")
    assert not (docstring or future) or text.startswith(opening)


def test_a_pin_that_the_project_wrote_itself_stays(tmp_path):
    metadata = "Metadata-Version: 2.4\nName: demo\nVersion: 1\nRequires-Dist: torch<3,==2.13.*\n"
    projects.write(tmp_path, {"PKG-INFO": metadata, "requirements.txt": "torch == 2.13.*, <3\n"})
    sdist_stamp.stamp_metadata(tmp_path, "demo", "1", "2.13")
    assert (tmp_path / "PKG-INFO").read_text() == metadata


NEEDS_A_SWITCH = """\
import os, sys
from setuptools import setup

if not os.environ.get("NO_CUDA") and ({when}):
    raise SystemExit("CUDA_HOME is not set")
module = "without" if os.environ.get("NO_CUDA") else "whole"
setup(name="demo", version="1.0", py_modules=[module])
"""


def needing_a_switch(folder, when):
    files = {"whole.py": "", "without.py": "", "MANIFEST.in": "include *.py\n"}
    projects.write(folder, {**files, "setup.py": NEEDS_A_SWITCH.format(when=when)})
    return projects.committed(folder)


@pytest.mark.slow
def test_its_own_variables_do_not_reach_the_wheel(wheels, tmp_path):
    project = needing_a_switch(tmp_path / "demo", '"sdist" in sys.argv')
    result = wheels(project, PYTHON, "--sdist", "--no-test", "--sdist-environment=NO_CUDA=1")

    assert "without" in read(result.json["sdist"], "demo.egg-info/top_level.txt")
    assert "whole.py" in zipfile.ZipFile(result.json["wheels"][0]).namelist()
    assert "same files as that of the checkout" in result.stderr


@pytest.mark.slow
def test_a_cpu_cell_makes_that_of_a_project_that_needs_cuda(wheels, torchship, tmp_path):
    project = needing_a_switch(tmp_path / "demo", "True")
    flags = [PYTHON, "--sdist-environment=NO_CUDA=1", "--torch-sources=local", "--json"]
    alone = torchship("build-sdist", project, *flags, env={"PIP_FIND_LINKS": tmp_path / "links"})
    command = "--build-command=NO_CUDA=1 python setup.py bdist_wheel"
    beside = wheels(project, *flags[:2], "--sdist", "--no-test", command)

    for result in (alone, beside):
        assert Path(result.json["sdist"]).is_file()
        assert "builds only with sdist-environment" in result.stderr
