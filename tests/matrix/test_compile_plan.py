"""Which jobs compile ahead of the builds."""

import pytest

from support import projects
from torchship.matrix import compile_jobs
from torchship.matrix.commands import CellOptions, MatrixOptions
from torchship.matrix.overrides import Overrides
from torchship.model.cell import Cell, Compiler, Platform, Python, Torch, Variant
from torchship.model.row import Row

BINDING = "#include <torch/extension.h>\nvoid bind(py::module m);\n"
SMALL = {"op.cpp": BINDING, "op.cu": "// a kernel\n" * 100}
LARGE = {"op.cpp": BINDING, **{f"k{n}.cu": "// a kernel\n" * 2000 for n in range(4)}}
TIED = {f"op{n}.cpp": BINDING * 2000 for n in range(9)}


@pytest.mark.parametrize(
    ("files", "pythons", "shards", "overrides", "expected"),
    [
        (SMALL, (11, 12), None, (), []),
        (TIED, (11, 12), None, (), []),
        (LARGE, (11,), None, (), []),
        (LARGE, (12, 11), None, (), ["3.11 cu130 1/1"]),
        (LARGE, (11, 12), 0, (), []),
        (SMALL, (11, 12), 1, (), ["3.11 cpu 1/1", "3.11 cu130 1/1"]),
        (
            LARGE,
            (11, 12),
            None,
            ({"select": "variant:cu*", "compile-shards": 2},),
            ["3.11 cu130 1/2", "3.11 cu130 2/2"],
        ),
        (
            TIED,
            (11, 12),
            None,
            ({"select": "variant:cpu", "compile-shards": "2"},),
            ["3.11 cpu 1/2", "3.11 cpu 2/2", "3.12 cpu 1/2", "3.12 cpu 2/2"],
        ),
    ],
)
def test_jobs(tmp_path, files, pythons, shards, overrides, expected):
    torches = [Torch(f"2.13.0+{each}", Variant.parse(each)) for each in ("cpu", "cu130")]
    rows = [Row(Cell(Python(n), t, Compiler(), Platform())) for t in torches for n in pythons]
    options = MatrixOptions(cells=CellOptions(compile_shards=shards), overrides=overrides)
    asked, paying = compile_jobs.plan(rows, Overrides(options), projects.write(tmp_path, files))
    names = ["{python_version} {variant} {compile_shard}".format(**job) for job in asked + paying]
    assert names == expected
    assert [Row.from_json(job).checks for job in asked] == [()] * len(asked)


def test_builds_divide_what_they_compile_alike(tmp_path):
    names = ("2.11.0+cu130", "2.13.0+cpu", "2.13.0+cu126", "2.13.0+cu130", "2.14.0+cu130")
    torches = (Torch(name, Variant.parse(name.partition("+")[2])) for name in names)
    rows = [Row(Cell(Python(11), each, Compiler(), Platform())) for each in torches]
    overrides = Overrides(MatrixOptions(cells=CellOptions(compile_shards=1)))
    jobs, _ = compile_jobs.plan(rows, overrides, projects.write(tmp_path, SMALL))
    assert [job.get("compile_peers") for job in jobs] == [
        # It has an older C++ standard than the rest.
        None,
        None,
        {"torch": "1/1", "cuda": "1/2", "torch cuda": "1/3"},
        {"torch": "1/2", "cuda": "2/2", "torch cuda": "2/3"},
        {"torch": "2/2", "cuda": "1/1", "torch cuda": "3/3"},
    ]
