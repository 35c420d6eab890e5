"""Times the whole cell of two small libraries against a hand-tuned script.

    scripts/dev python benchmarks/small_cell.py [--repeats 3]

It needs micromamba on PATH, the torch wheel that scripts/test fetches, and an idle machine.
The exit code is 1 if a target is missed.
"""

import argparse
import os
import shutil
import sys
import tempfile
import uuid
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from contestants import CONDA_FORGE, PYTHON, ByHand, Runner, Torchship, Tuned
from measuring import median
from support import projects, real_torch

# torchship's speed over the script's.
TARGETS = {"nothing cached": 1.0, "after an edit of a Python file": 1.5}
PURE = {
    "pyproject.toml": """\
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "torchship-small-cell"
version = "1.0"
dependencies = ["torch"]

[tool.setuptools]
packages = ["small"]
""",
    "small/__init__.py": "import torch\n\ndef twice(x):\n    return torch.add(x, x)\n",
    "tests/test_it.py": "import small\n\ndef test_it():\n    assert small.twice(2) == 4\n",
}
COMPILED = {
    **PURE,
    "setup.py": "from setuptools import Extension, setup\n"
    'setup(ext_modules=[Extension("small.core", ["core.c"])])\n',
    "core.c": "#include <Python.h>\n"
    'static PyModuleDef module = {PyModuleDef_HEAD_INIT, "core"};\n'
    "PyMODINIT_FUNC PyInit_core(void) { return PyModuleDef_Init(&module); }\n",
    "small/__init__.py": PURE["small/__init__.py"] + "\nfrom small import core\n",
}


def by_script(runner):
    """For a pure library it installs no compiler, and builds without torch."""
    tuned = Tuned(shutil.which("micromamba") or sys.exit("Put micromamba on PATH."))
    if (runner.checkout / "setup.py").exists():
        total, folder = ByHand.cell(tuned, runner)[0], "wheelhouse"
    else:
        create = ["create", *CONDA_FORGE, "--prefix", runner.prefix, f"python={PYTHON}"]
        total = runner.run(tuned.micromamba, *create, MAMBA_ROOT_PREFIX=runner.cache / "mamba")
        build = ["build", "--wheel", "--python", runner.prefix / "bin/python"]
        total, folder = total + runner.run(shutil.which("uv"), *build), "dist"
    (wheel,) = runner.checkout.glob(f"{folder}/*.whl")
    return total + tuned.test(runner, wheel, "-m", "pytest", "tests", requirements=["pytest"])


def by_torchship(runner):
    numpy = ["--build-requirements=numpy"] * (runner.checkout / "setup.py").exists()
    return Torchship(*numpy, "--test-command=pytest {project}/tests").cell(runner)[0]


def timed(contestant, folder, files, *, warm):
    runner = Runner(folder / contestant.__name__, real_torch.find(), "gcc")
    shutil.rmtree(runner.folder / "job" if warm else runner.folder, ignore_errors=True)
    edited = f"{files['small/__init__.py']}edit_{uuid.uuid4().hex} = 1\n"
    projects.committed(projects.write(runner.checkout, {**files, "small/__init__.py": edited}))
    os.sync()
    return contestant(runner)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=3)
    repeats, missed = parser.parse_args().repeats, False
    print("| Library | Work | Script | torchship | Speed |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        for library, files in (("Pure", PURE), ("Compiled", COMPILED)):
            for warm, (work, target) in enumerate(TARGETS.items()):
                rounds = [
                    [timed(c, Path(name), files, warm=warm) for c in (by_script, by_torchship)]
                    for _ in range(repeats)
                ]
                script, ours = (median(each).seconds for each in zip(*rounds, strict=True))
                missed |= script / ours < target
                verdict = f"{target:g}x {'MISSED' if script / ours < target else 'met'}"
                times = f"{script:.1f} s | {ours:.1f} s | {script / ours:.2f}x ({verdict})"
                print(f"| {library} | {work} | {times} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
