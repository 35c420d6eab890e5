"""Companions that only the tests require, and variants that find-links lack."""

import pytest

from support.torch_index import make_torch
from support.wheels import make_wheel

PROJECT = """\
[project]
name = "demo"
version = "1.0"
[project.optional-dependencies]
test = ["demo[With_Images]"]
with-images = ["torchvision>=0.1"]
[dependency-groups]
test = ["torchvision"]
"""
OVERRIDE = '[[tool.torchship.overrides]]\nselect = "variant:cpu"\ntest-requirements = "torchvision"'


@pytest.fixture(autouse=True)
def offered(index):
    for version in ("2.12.0", "2.13.0"):
        index.offer(version, ["3.11"], ["cpu", "cu130"])
    folder = index.folder()
    make_wheel(folder, "torchvision", "0.27.0+cpu", requires=["torch==2.12.0"])


@pytest.mark.parametrize(
    ("config", "torch"),
    [
        ('test-requirements = "torchvision"', "2.12.0"),
        ('test-requirements-files = "tests.txt"', "2.12.0"),
        ('test-extras = "test"', "2.12.0"),
        ('test-groups = "test"', "2.12.0"),
        (OVERRIDE, "2.12.0"),
        ('test-requirements = "torchvision"\ntorch-version = "2.13"', "2.13.0"),
        ("test-requirements = [\"torchvision; sys_platform == 'win32'\"]", "2.13.0"),
        ('test-requirements = ["torchvision @ git+https://example.invalid/vision"]', "2.13.0"),
        ('test-requirements = "torchaudio"', "2.13.0"),
        ('test-requirements-files = "written-later.txt"', "2.13.0"),
    ],
)
def test_the_torch_is_one_that_the_tests_can_use(generate, project, config, torch):
    project(config, PROJECT, **{"tests.txt": "-e .[test]\n"})
    (row,) = generate().rows
    assert row["torch_version"] == f"{torch}+cpu"
    assert "torchvision" not in str(row["torch"])


def test_a_cpu_torch_in_find_links_hides_no_live_variant(run, project, tmp_path):
    project('python-version = "3.11"', PROJECT)
    make_torch(tmp_path / "links", "2.12.0+cpu")

    def planned(kinds):
        arguments = ["--torch-sources=local,index", f"--live-variants={kinds}"]
        links = {"PIP_FIND_LINKS": tmp_path / "links", "UV_FIND_LINKS": ""}
        rows = run("generate-matrix", *arguments, env=links).rows
        return [row["torch"]["version"] for row in rows]

    assert planned("cuda") == ["2.13.0+cu130"]
    assert planned("cpu,cuda") == ["2.12.0+cpu", "2.12.0+cu130"]
