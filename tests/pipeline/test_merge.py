"""`wheels --merge`: with stand-ins for torch, and with real libraries on real torches."""

import shutil
import subprocess
from pathlib import Path

import pytest

from maintenance import sources
from support import DEV_DIR, ROOT, projects
from support.indexes import PypiServer, installer_environment, versions_in
from support.torch_index import make_torch
from torchship.wheelfile.archive import read_info

pytestmark = pytest.mark.slow
REAL = ("2.9", "2.10", "2.13")
SETUP = projects.SETUP.replace(
    '["core.cpp"]', '["core.cpp"], define_macros=[("VALUE", torch.__version__.split(".")[1])]'
).replace("from setuptools", "import torch\nfrom setuptools")
CHECK = """\
import ctypes, glob, os, demo, torch
(path,) = glob.glob(os.path.dirname(demo.__file__) + "/core*.so")
assert ctypes.CDLL(path).answer() == int(torch.__version__.split(".")[1])
assert torch.__version__[:4] != os.environ.get("BROKEN")
"""
FILES = {"setup.py": SETUP, "check.py": CHECK, "MANIFEST.in": "include value.h"}
# Their source distributions hold no tests.
CALLS = {
    "torch-scatter": """\
import torch, torch_scatter
most, _ = torch_scatter.scatter_max(torch.tensor([1.0, 5.0, 3.0]), torch.tensor([0, 0, 1]))
assert most.tolist() == [5.0, 3.0]
""",
    "torchsort": """\
import torch, torchsort
ranks = torchsort.soft_rank(torch.tensor([[8.0, 0.0, 5.0]]), regularization_strength=0.01)
assert ranks.tolist() == [[3.0, 1.0, 2.0]]
""",
    "clip": "import clip, torch\nassert clip.clip(torch.tensor([3.0]), 1.0).item() == 1\n",
}


@pytest.fixture
def demo(wheels, tmp_path):
    make_torch(tmp_path / "links", "2.12.0+cpu")
    project = projects.native(tmp_path / "demo", FILES)
    flags = ["--python-version=3.11", "--torch-version=2.12,2.13", "--merge=torch"]
    flags.append("--test-command=python {project}/check.py")
    return lambda *more, **options: wheels(project, *flags, *more, **options)


def test_only_the_merged_wheel_is_tested_and_delivered(demo, tmp_path):
    result = demo("--sdist", "--build-requirements=setuptools")
    (wheel,) = result.json["wheels"]
    assert {str(each) for each in (tmp_path / "out").glob("demo*")} == {wheel, result.json["sdist"]}
    assert read_info(Path(wheel)).requires_dist == ("torch>=2.12,<2.14",)


def test_a_failure_on_one_torch_holds_the_wheel_back(demo, tmp_path):
    result = demo("--test-environment=BROKEN=2.13", expect=1)
    assert result.json["wheels"] == [] and not list((tmp_path / "out").glob("*.whl"))
    kept = [each["kept-wheel"] for each in result.json["cells"]]
    assert kept[0] is None and len(read_info(Path(kept[1])).builds) == 2


def test_no_more_is_built_once_the_wheel_is_too_large(demo):
    result = demo("--max-file-size=0.0001", "--parallel=1", expect=4)
    assert ["build" in each["seconds"] for each in result.json["cells"]] == [True, False]


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("name", ["torch-scatter", "torchsort", "clip"])
def test_a_real_library_installs_beside_three_real_torches(torchship, torch_wheel, tmp_path, name):
    project = ROOT / "examples/cmake"
    if version := {"torch-scatter": "2.1.2", "torchsort": "0.1.10"}.get(name):
        archive = sources.fetch(name, version, DEV_DIR / "sources")
        project = sources.unpack(archive, tmp_path / "library")
    (script := tmp_path / "calls.py").write_text(CALLS[name])
    command = [f"--test-command=python {script}"]
    env = {"PIP_FIND_LINKS": torch_wheel.parent, "TORCHSHIP_TORCH_SOURCES": "local,conda-forge"}
    cell = ["--python-version=3.11", "--variant=cpu"]
    flags = [f"--torch-version={','.join(REAL)}", "--merge=torch", "--output-dir=dist"]
    torchship("wheels", project, *cell, *flags, *command, env=env)

    with PypiServer(tmp_path / "server") as server:
        login = {"TORCHSHIP_USER": server.user, "TORCHSHIP_TOKEN": server.password}
        upload = ["--packages-dir=dist", "--repository-url", server.upload_url]
        torchship("publish-pypi", *upload, env=login)
        # An installer that wanted another torch would find this one.
        make_torch(server.packages, "2.13.1")
        variables = installer_environment(server.index_url)
        for torch in REAL:
            prefix = tmp_path / "env"
            torchship("setup-conda", "--prefix", prefix, cell[0], "--compiler=none")
            wanted = [f"--torch-version={torch}", cell[1]]
            torchship("install-pytorch", "--prefix", prefix, *wanted, env=env)
            python, (site,) = prefix / "bin/python", prefix.glob("lib/python3.11/site-packages")
            before = versions_in(site)["torch"]
            for pip in ([python, "-m", "pip"], ["uv", "pip"]):
                own = {**variables, "UV_PYTHON": str(python)}
                subprocess.run([*pip, "install", name], env=own, check=True)
                module = name.replace("-", "_")
                subprocess.run([python, script], check=True)
                assert versions_in(site)["torch"] == before
                subprocess.run([python, "-m", "pip", "uninstall", "-y", name], check=True)
                assert not list(site.glob(f"*{module}*"))
            shutil.rmtree(prefix)
