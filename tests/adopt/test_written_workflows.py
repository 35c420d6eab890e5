"""What init writes, run on real torch."""

import pytest
import tomlkit

from maintenance import sources
from support import ROOT, cli, projects

GREEN = {job: ["success"] for job in ("plan", "build", "test", "gate")}
SCATTER_TEST = """\
import torch
from torch_scatter import scatter_max


def test_max():
    largest, _ = scatter_max(torch.tensor([1, 5, 2]), torch.tensor([0, 0, 1]))
    assert largest.tolist() == [5, 2]
"""


def adopted(ci, source):
    """The library, with init's settings in place of any it had, and init's workflows."""
    library = ci.repository(source)
    if (pyproject := library.path / "pyproject.toml").exists():
        document = tomlkit.parse(pyproject.read_text())
        del document["tool"]["torchship"]
        pyproject.write_text(tomlkit.dumps(document))
    cli.run("init", cwd=library.path)
    library.commit()
    return library


def wheel_of(run):
    (wheel,) = [path for folder in run.artifacts.values() for path in folder.glob("*.whl")]
    return wheel.name


def test_the_pure_example(ci):
    run = ci.run(adopted(ci, ROOT / "examples/pure"), "pull_request")
    assert run.jobs == {job: ["success"] for job in ("plan", "test", "gate")}
    assert wheel_of(run).endswith("-py3-none-any.whl")
    assert int(run.outputs("test")["passed"]) > 0


@pytest.mark.slow
@pytest.mark.ci(packages=["scikit-build-core"])
@pytest.mark.parametrize(
    ("example", "tag"),
    [("axpy", "+cpu-cp311-cp311-"), ("cmake", "-cp311-cp311-"), ("stable-abi", "-abi3-")],
)
def test_the_native_examples(ci, example, tag):
    run = ci.run(adopted(ci, ROOT / "examples" / example), workflow="wheels.yml")
    assert run.jobs == GREEN
    assert tag in wheel_of(run)
    assert int(run.outputs("test")["passed"]) > 0


@pytest.mark.slow
@pytest.mark.timeout(3600)
@pytest.mark.ci(packages=["pytest-cov"], prepare=projects.torch_scatter)
def test_torch_scatter(ci, tmp_path):
    source = sources.unpack(projects.torch_scatter(), tmp_path)
    # A checkout has no PKG-INFO, and has tests for its workflow's pytest to find.
    (source / "PKG-INFO").unlink()
    projects.write(source, {"test/test_max.py": SCATTER_TEST})
    library = adopted(ci, source)
    config = library.path / "torchship.toml"
    settings = tomlkit.parse(config.read_text())
    # Its workflows name torches that the tests' index lacks.
    assert "2.1+cu121" in settings["torch-version"]
    settings["torch-version"] = ["latest+cpu"]
    config.write_text(tomlkit.dumps(settings))
    library.commit()
    run = ci.run(library, workflow="wheels.yml")
    assert run.jobs == GREEN | {"coverage": ["success"]}
    assert wheel_of(run).startswith("torch_scatter-2.1.2.dev")


VERSIONED_BY_TAGS = """\
[build-system]
requires = ["hatchling", "versioningit"]
build-backend = "hatchling.build"
[project]
name = "demo"
dynamic = ["version"]
[tool.hatch.version]
source = "versioningit"
[tool.torchship]
"""


@pytest.mark.slow
@pytest.mark.ci(packages=["versioningit"])
def test_a_plugin_that_no_variable_overrides_finds_its_tag_in_the_build(ci, tmp_path):
    files = {"pyproject.toml": VERSIONED_BY_TAGS, "demo/__init__.py": ""}
    library = adopted(ci, projects.write(tmp_path / "demo", files))
    library.git("tag", "v1.5.0")
    library.commit()
    run = ci.run(library)
    assert run.jobs == GREEN
    assert wheel_of(run).startswith("demo-1.5.")
