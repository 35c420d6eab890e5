"""Which tracked files a wheel is told that it lacks."""

import pytest

from support import projects
from support.wheels import make_wheel
from torchship.builder import missing_files
from torchship.project.facts import Project
from torchship.wheelfile.archive import read_info

LOAD = "from torch.utils.cpp_extension import load\n"
EXTENSION = {"csrc/ops.cpp": '#include "ops.h"', "csrc/ops.h": "", "csrc/cuda/ops.cu": ""}


@pytest.fixture
def made(tmp_path):
    def make(shipped, left_out, built=()):
        shipped = {"__init__.py": "", **shipped}
        files = {f"src/demo/{name}": text for name, text in (shipped | left_out).items()}
        folder = projects.write(tmp_path / "project", files)
        projects.committed(folder)
        projects.write(folder, {"src/demo/untracked.json": ""})
        members = {f"demo/{name}": "" for name in (*shipped, *built)}
        return read_info(make_wheel(tmp_path, files=members)), Project(folder)

    return make


def test_what_users_need_is_named_and_nothing_else(made):
    needed = ["data/vocab.json", "kernels/sum.cuh", "layers/dense.py", "py.typed"]
    others = ["README.md", ".gitignore", "kernels/CMakeLists.txt", "tests/a.json", "test_a.py"]
    others += ["examples/run.py", "version.py.in", "a_test.cpp"]
    wheel, project = made({}, dict.fromkeys([*needed, *others], ""))
    assert missing_files.find(wheel, project, has_binary=False) == [f"demo/{n}" for n in needed]


def test_the_sources_of_an_extension_are_not_missed(made):
    left_out = {**EXTENSION, "csrc/schema.yaml": "", "fast.py": ""}
    built = ["_C.abi3.so", "fast.cpython-311-x86_64-linux-gnu.so"]
    wheel, project = made({"a.py": "# See csrc/ops.cpp for this.\n"}, left_out, built)
    assert missing_files.find(wheel, project, has_binary=True) == []


@pytest.mark.parametrize(
    "module",
    [
        {"jit.py": LOAD + "load('k', [HERE / 'kernels/scan.cu'])"},
        {"jit.py": LOAD + "load('k', (HERE / 'kernels').glob('*.cu'))"},
        {"kernels/loader.py": LOAD + "load('k', HERE.glob('*.cu'))"},
    ],
)
def test_sources_for_first_use_are_missed_beside_an_extension(made, module):
    jit = {"kernels/scan.cu": '#include "../include/sum.cuh"', "include/sum.cuh": ""}
    wheel, project = made(module, EXTENSION | jit, ["_C.abi3.so"])
    found = missing_files.find(wheel, project, has_binary=True)
    assert found == ["demo/include/sum.cuh", "demo/kernels/scan.cu"]


def test_it_is_a_warning_that_can_be_waived(made, capsys):
    wheel, project = made({}, {"topk.cpp": ""})
    for waived, start in ((False, "warning"), (True, "Waived")):
        missing_files.check(wheel, project, has_binary=False, waived=waived)
        assert f"{start}: [missing-files] The wheel lacks demo/topk.cpp" in capsys.readouterr().err
