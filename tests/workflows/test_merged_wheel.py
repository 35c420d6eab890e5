"""wheels.yml with `merge`, on stand-ins for two torches."""

import json

import pytest

from support import projects
from support.torch_index import make_torch
from torchship.wheelfile.archive import read_info

CONFIG = """\
python-version = "3.11"
torch-version = ["2.11", "2.12"]
merge = ["torch"]
sdist = true
test-command = "python {project}/check.py"
"""
FILES = {
    "torchship.toml": CONFIG,
    "setup.py": "import torch\n"
    + projects.SETUP.replace('"])', '"], define_macros=[("VALUE", torch.__version__[2:4])])', 1),
    "core.cpp": 'extern "C" int answer() { return VALUE; }\n',
    "demo/__init__.py": "",
    "check.py": "import ctypes, demo, glob, torch\n"
    "(path,) = glob.glob(demo.__path__[0] + '/core*.so')\n"
    "assert ctypes.CDLL(path).answer() == int(torch.__version__[2:4])\n",
}


@pytest.mark.slow
def test_the_parts_are_merged_and_that_wheel_is_tested_on_each_torch(ci):
    for version in ("2.11.0+cpu", "2.12.0+cpu"):
        ci.index.add(make_torch(ci.index.scratch, version), "release", "cpu")
    library = ci.repository(callers=["wheels.yml"], files=FILES)

    run = ci.run(library, "push", ref="refs/tags/v1.0")

    counts = {"plan": 1, "build": 2, "merge": 1, "test": 2, "gate": 1}
    assert run.jobs == {job: ["success"] * count for job, count in counts.items()}
    gate = run.outputs("gate")
    (name,) = json.loads(gate["wheels"])
    folder = run.artifacts[gate["artifact-pattern"].removesuffix("*")]
    assert len(read_info(folder / name).builds) == 2 and (folder / "demo-1.0.tar.gz").is_file()
