import subprocess
import tomllib

import pytest
import yaml

from support import projects
from torchship.adopt.setup_py import SetupPy

PROJECT = """\
[project]
name = "demo"
version = "1"
[tool.cibuildwheel]
build = "cp3{7,11,12}-*"
before-all = "yum install -y blas"
before-build = "pip install torch cython"
environment = "FAST=1 API_TOKEN=hidden"
"""
SETUP = """\
cuda = os.getenv("DEMO_FORCE_CUDA", "0") == "1" or torch.cuda.is_available()
setup(ext_modules=[(CUDAExtension if cuda else CppExtension)("a", [])])
"""
OLD = "jobs: {a: {steps: [{run: twine upload dist/*}]}}\n"


@pytest.mark.parametrize("publish", ["pypi", "index", "github"])
def test_a_project_with_other_tools(torchship, tmp_path, publish):
    files = {
        "pyproject.toml": PROJECT,
        "setup.py": SETUP,
        "docs/conf.py": "",
        ".readthedocs.yaml": "python: {install: [{extra_requirements: [site]}]}",
        ".github/workflows/wheels.yml": OLD,
    }
    projects.write(tmp_path, files)

    left = "\n".join(torchship("init", f"--publish={publish}", "--json").json["not-carried"])

    config = tomllib.loads((tmp_path / "pyproject.toml").read_text())["tool"]["torchship"]
    assert config["python-version"] == ["3.11", "3.12"]
    assert config["build-requirements"] == ["cython"]
    assert config["environment"] == {"FAST": "1"}
    assert config["overrides"][0]["environment"] == {"DEMO_FORCE_CUDA": "1"}
    assert config["docs-extras"] == ["site"]
    for words in ("before-all", "API_TOKEN", "Python 3.7"):
        assert words in left
    assert "hidden" not in left
    folder = tmp_path / ".github/workflows"
    assert (folder / "wheels.yml").read_text() == OLD
    assert list(yaml.safe_load((folder / "docs.yml").read_text())["jobs"]) == ["docs"]
    jobs = yaml.safe_load((folder / "torchship-wheels.yml").read_text())["jobs"]
    assert "github.event_name != 'schedule'" in jobs["publish"]["if"]
    assert "pypi-sdist" in jobs["publish"].get("with", {}) or publish == "pypi"
    assert jobs.get("release", jobs["publish"])["with"]["release"] is True


def test_an_import_is_no_cpu_extension():
    assert SetupPy("from a import CppExtension\nif b: CUDAExtension()").only_cuda
    assert not SetupPy(SETUP).only_cuda


def test_the_switch_of_a_download_gets_the_value_that_the_script_expects():
    text = "F = os.getenv('A_FORCE_BUILD', 'FALSE') == 'TRUE'\ndef run(): urlretrieve(wheel_url)"
    assert SetupPy(text).build_switch == {"A_FORCE_BUILD": "TRUE"}


@pytest.mark.parametrize("first", ["cd sub && echo all >> ../log", "echo all >> log # once\\nexit"])
def test_before_all_and_before_build_both_run_in_their_order(torchship, tmp_path, first):
    options = f'before-build = "echo build >> log"\nbefore-all = "{first}"\n'
    text = PROJECT.partition("build =")[0] + options
    projects.write(tmp_path, {"pyproject.toml": text, "sub/file": ""})

    assert not torchship("init", "--json").json["not-carried"]

    config = tomllib.loads((tmp_path / "pyproject.toml").read_text())["tool"]["torchship"]
    subprocess.run(["bash", "-ec", config["pre-script"]], cwd=tmp_path, check=True)
    assert (tmp_path / "log").read_text() == "all\nbuild\n"
