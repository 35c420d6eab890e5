"""A pure wheel is built without torch, unless its build could tell the difference."""

import json
import zipfile

import pytest

from support import projects
from support.torch_index import make_torch

ARGUMENTS = ("--python-version=3.11", "--no-test")
SETUP = """\
from setuptools import setup

{}
setup(name="demo", version="1.0", packages=["demo"], description=f"saw {{seen}}")
"""
TRY = "try:\n    {}\nexcept BaseException:\n    seen = 'nothing'\n"
ASKING = {
    "helper": (TRY.format("from helper import seen"), "2.13.0+cpu"),
    "find_spec": ("import importlib.util as u\nseen = bool(u.find_spec('torch'))", "True"),
    "metadata": ("import importlib.metadata as m\nseen = bool(m.files('torch'))", "True"),
    "child": ("import os\nseen = os.system('python -Ic \"import torch\"')", "0"),
}


def test_the_wheel_has_the_bytes_that_the_whole_environment_gives(wheels, tmp_path):
    # The version of setuptools is in the wheel, and torch may limit it.
    make_torch(tmp_path / "links", "2.13.0+cpu", requires=["setuptools<80"])
    files = {"setup.py": SETUP.format("seen = 1"), "demo/__init__.py": ""}
    project, prefix = projects.write(tmp_path / "demo", files), tmp_path / "env"
    arguments = [*ARGUMENTS, "--compiler=gcc", f"--prefix={prefix}"]

    bare = wheels(project, *arguments, "--prefix-if-needed", "--lock-file=lock.json")
    assert "==> Torch" not in bare.stderr and not prefix.exists()
    lock = json.loads((tmp_path / "lock.json").read_text())
    assert "gcc" in [each["name"] for each in lock["packages"]]

    again = wheels(project, *arguments, "--prefix-if-needed", "--lock-file=lock.json")
    assert again.json["cells"][0]["sha256"] == bare.json["cells"][0]["sha256"]

    whole = wheels(project, *arguments)
    assert "==> Torch" in whole.stderr
    assert whole.json["cells"][0]["sha256"] == bare.json["cells"][0]["sha256"]


@pytest.mark.parametrize(
    "way", [pytest.param(way, marks=() if way == "helper" else pytest.mark.slow) for way in ASKING]
)
def test_a_build_that_asks_for_torch_gets_it(wheels, tmp_path, way):
    code, seen = ASKING[way]
    files = {"setup.py": SETUP.format(code), "demo/__init__.py": ""}
    files["helper.py"] = "import torch\nseen = torch.__version__\n"
    result = wheels(projects.write(tmp_path / "demo", files), *ARGUMENTS)
    assert "starts again with torch" in result.stderr
    with zipfile.ZipFile(result.json["wheels"][0]) as wheel:
        assert f"Summary: saw {seen}\n" in wheel.read("demo-1.0.dist-info/METADATA").decode()


@pytest.mark.slow
def test_an_extension_that_no_file_announces_is_compiled(wheels, tmp_path):
    helper = "from setuptools import Extension\nopen('c.c', 'w').write('int answer;')\n"
    helper += "more = {'ext_modules': [Extension('demo.c', ['c.c'], optional=True)]}\n"
    setup = "from setuptools import setup\nfrom helper import more\n"
    setup += "setup(name='demo', version='1', packages=['demo'], **more)\n"
    files = {"setup.py": setup, "helper.py": helper, "demo/__init__.py": ""}
    result = wheels(projects.write(tmp_path / "demo", files), *ARGUMENTS, "--compiler=gcc")
    assert "starts again with torch" in result.stderr and "manylinux" in result.json["wheels"][0]


def test_a_build_that_catches_the_lack_of_torchs_metadata_gets_torch(wheels, tmp_path):
    code = TRY.format("import importlib.metadata as m; seen = m.version('torch')")
    files = {"setup.py": SETUP.format(code), "demo/__init__.py": ""}
    result = wheels(projects.write(tmp_path / "demo", files), *ARGUMENTS)
    with zipfile.ZipFile(result.json["wheels"][0]) as wheel:
        assert b"Summary: saw 2.13.0+cpu\n" in wheel.read("demo-1.0.dist-info/METADATA")
