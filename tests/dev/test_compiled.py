"""Compiled libraries in a cell: never a stale binary, and nothing of it in a later wheel."""

import os
import shutil
import sys
import tarfile
import zipfile

import pytest

from support import ROOT, cli, projects
from support.terminal import Terminal

pytestmark = pytest.mark.slow

MODULE = """\
#include <Python.h>
#include "value.h"
static PyObject *answer(PyObject *, PyObject *) {
  return PyLong_FromLong(VALUE);
}
static PyMethodDef methods[] = {{"answer", answer, METH_NOARGS, nullptr}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "core", nullptr, -1, methods};
PyMODINIT_FUNC PyInit_core() { return PyModule_Create(&module); }
"""
PROJECT = """\
[build-system]
requires = ["{}"]
build-backend = "{}"
[project]
name = "demo"
version = "1.0"
[tool.torchship]
packages = ["gdb"]
test-command = "pytest"
"""
BACKENDS = {
    "setuptools": {
        "pyproject.toml": PROJECT.format("setuptools", "setuptools.build_meta"),
        "MANIFEST.in": "graft demo\ngraft csrc\n",
        "setup.py": """\
from setuptools import Extension, setup
core = Extension("demo.core", ["csrc/core.cpp"], extra_compile_args=["-g0"], extra_link_args=["-s"])
setup(packages=["demo"], ext_modules=[core])
""",
    },
    "scikit-build-core": {
        "pyproject.toml": PROJECT.format("scikit-build-core", "scikit_build_core.build"),
        "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.21)
project(demo CXX)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
Python_add_library(core MODULE WITH_SOABI csrc/core.cpp)
install(TARGETS core DESTINATION demo)
""",
    },
    "meson-python": {
        "pyproject.toml": PROJECT.format("meson-python", "mesonpy"),
        "meson.build": """\
project('demo', 'cpp')
py = import('python').find_installation(pure: false)
py.extension_module('core', 'csrc/core.cpp', install: true, subdir: 'demo')
py.install_sources('demo/__init__.py', subdir: 'demo')
""",
    },
}
CALL = "from demo import core; print(core.answer())"


def library(folder, backend="setuptools"):
    files = {"csrc/core.cpp": MODULE, "csrc/value.h": "#define VALUE 1\n", "demo/__init__.py": ""}
    files[".gitignore"] = "__pycache__\n"
    return projects.committed(projects.write(folder, files | BACKENDS[backend]))


def answer(dev, project, *arguments):
    """What the library returns, and whether it was built first."""
    ran = dev(project, *arguments, "--", "python", "-c", CALL)
    return int(ran.stdout), "Editable build" in ran.stderr


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_edit_is_built_and_gdb_finds_its_line(dev, variables, tmp_path, backend):
    project = library(tmp_path / "demo", backend)
    assert answer(dev, project) == (1, True)
    assert answer(dev, project) == (1, False)
    (project / "csrc/value.h").write_text("#define VALUE 2\n")
    assert answer(dev, project) == (2, True)
    assert "Compiler cache hits: 1 of 1" in dev(project, "--rebuild", "--json").stderr

    # As an editor starts it.
    python = dev(project, "--json").json["python"]
    assert cli.run("-c", CALL, command=[python], cwd=tmp_path).stdout == "2\n"

    argv = ["dev", "--torch-sources=local", "--", "gdb", "-q", "--args", "python", "-c", CALL]
    with Terminal([*cli.COMMAND, *argv], project, cli.environment(variables)) as terminal:
        for line in ("set breakpoint pending on", "cd /", "break core.cpp:4", "run"):
            terminal.answer("(gdb) ", line)
        terminal.expect("return PyLong_FromLong(VALUE);")
        terminal.answer("(gdb) ", "continue")
        terminal.answer("exited normally", "quit")
        assert terminal.exit_code() == 0


def test_no_binary_is_stale_or_reaches_a_wheel(dev, variables, torchship, tmp_path):
    project = library(tmp_path / "demo")
    assert answer(dev, project) == (1, True)
    (project / "csrc/core.cpp").touch()
    assert answer(dev, project) == (1, False)
    (binary,) = project.glob("demo/*.so")
    binary.unlink()
    assert answer(dev, project) == (1, True)

    other = ("--torch-version=2.12", "--environment=CXXFLAGS=-DVALUE=3")
    (project / "csrc/value.h").write_text("#ifndef VALUE\n#define VALUE 2\n#endif\n")
    assert answer(dev, project) == (2, True)
    assert answer(dev, project, *other) == (3, True)
    assert answer(dev, project) == (2, True)

    (project / "csrc/value.h").rename(tmp_path / "value.h")
    for _ in range(2):
        assert "value.h" in dev(project, "--", "true", expect=1).stderr
    assert not binary.exists()
    (tmp_path / "value.h").rename(project / "csrc/value.h")
    assert answer(dev, project) == (2, True)

    given = ("--sdist", "--no-test", "--torch-sources=local", "--json")
    built = torchship("wheels", project, *given, env=variables).json
    with tarfile.open(built["sdist"]) as sdist, zipfile.ZipFile(built["wheels"][0]) as wheel:
        assert not [n for n in sdist.getnames() if n.endswith(".so") or ".torchship" in n]
        assert wheel.read(f"demo/{binary.name}") != binary.read_bytes()
    assert answer(dev, project) == (2, False)


def test_a_gpu_compiler_beside_the_machines_python_does_not_bring_that_python_in(dev, tmp_path):
    machine = projects.write(tmp_path / "bin", dict.fromkeys(["nvcc", "python"], "#!/bin/sh\n"))
    for program in machine.iterdir():
        program.chmod(0o755)
    path = {"PATH": f"{os.environ['PATH']}:{machine}"}
    assert dev(library(tmp_path / "demo"), "--", "python", "-c", CALL, env=path).stdout == "1\n"


def test_the_shell_in_a_terminal(variables, tmp_path):
    project = library(tmp_path / "demo")
    projects.write(project, {"test_it.py": "def test_it():\n    seen = 20\n    assert not seen\n"})
    projects.write(tmp_path, {"home/.bashrc": "PS1='ready> '\nPATH=/usr/bin:$PATH\n"})
    again = f"PYTHONPATH={ROOT / 'scripts'} {sys.executable} -m torchship dev --torch-sources=local"
    env = cli.environment(variables)
    cli.run("dev", "--torch-sources=local", "--json", cwd=project, env=variables)
    # Only the shell gets this home, since pip's settings may lie in the real one.
    bash = projects.write(tmp_path, {"bash": f'#!/bin/sh\nHOME={tmp_path}/home exec bash "$@"\n'})
    (bash / "bash").chmod(0o755)
    argv = [*cli.COMMAND, "dev", "--torch-sources=local"]
    with Terminal(argv, project, {**env, "SHELL": str(bash / "bash")}) as terminal:
        terminal.answer(") ready> ", f"HOME={env['HOME']}; command -v python3")
        terminal.expect("/env/bin/python3")
        terminal.answer("ready> ", "python -c 'import time; print(6 * 7); time.sleep(99)'")
        terminal.expect("42\r")
        terminal.send("\x03")
        terminal.expect("KeyboardInterrupt")
        terminal.answer("ready> ", "pytest --pdb")
        terminal.answer("(Pdb) ", "p seen * 101")
        terminal.answer("2020", "continue")
        (project / "csrc/value.h").write_text("#define VALUE 31337\n")
        terminal.answer("ready> ", f"{again} -- python -c '{CALL}'")
        terminal.expect("31337")
        terminal.answer("ready> ", "exit 9")
        assert terminal.exit_code() == 9


def test_torchs_own_build_hits_the_cache(dev, tmp_path, torch_wheel):
    """It runs ninja in setuptools' temporary folder, which debug information names."""
    setup = (
        "from setuptools import setup\n"
        "from torch.utils.cpp_extension import BuildExtension, CppExtension\n"
        "core = CppExtension('demo.core', ['csrc/core.cpp'])\n"
        "setup(packages=['demo'], ext_modules=[core], cmdclass={'build_ext': BuildExtension})\n"
    )
    project = projects.write(library(tmp_path / "demo"), {"setup.py": setup})
    cell = ("--python-version=3.11", "--rebuild", "--json")
    logs = [dev(project, *cell, env={"PIP_FIND_LINKS": torch_wheel.parent}) for _ in range(2)]
    assert "hits: 0 of 1" in logs[0].stderr and "hits: 1 of 1" in logs[1].stderr


CTEST = """\
cmake_minimum_required(VERSION 3.21)
project(checks CXX)
find_package(Torch REQUIRED)
add_executable(check check.cpp)
target_compile_features(check PRIVATE cxx_std_20)
target_link_libraries(check c10)
enable_testing()
add_test(NAME check COMMAND check)
"""
CHECK = """\
#include <c10/core/DeviceType.h>
int main() { return c10::DeviceTypeName(c10::kCPU) != "CPU"; }
"""


def test_an_example_and_ctest_with_the_real_torch(dev, tmp_path, torch_wheel):
    project = shutil.copytree(ROOT / "examples/cmake", tmp_path / "clip")
    projects.write(project, {"checks/CMakeLists.txt": CTEST, "checks/check.cpp": CHECK})
    projects.committed(project)
    cell = {"env": {"PIP_FIND_LINKS": torch_wheel.parent}}
    command = "pytest; cmake -S checks -B out; cmake --build out; ctest --test-dir out"
    ran = dev(project, "--python-version=3.11", "--command", command, **cell)
    assert "1 passed" in ran.stdout and "100% tests passed" in ran.stdout
    assert "==>" not in dev(project, "--python-version=3.11", "--json", **cell).stderr
