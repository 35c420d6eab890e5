"""What clang compiles runs on libgomp, torch's OpenMP runtime, wherever that is safe."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support import projects
from support.real_torch import PYTHON_VERSION, TORCH_VERSION

pytestmark = pytest.mark.xdist_group("builder")

CALL = """\
import ctypes, sys
ctypes.CDLL("libgomp.so.1", ctypes.RTLD_GLOBAL).omp_set_num_threads(3)  # As torch does.
value = ctypes.CDLL(sys.argv[1]).answer()
print(value, "libomp" in open("/proc/self/maps").read(), file=sys.stderr)
"""
TEAM = """\
int answer(void) {
  int team = 0;
#pragma omp parallel reduction(+ : team)
  team++;
  return team;
}
"""
TASKS = """\
int answer(void) {
  int done = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
#pragma omp task
  done = 42;
  return done;
}
"""
NESTABLE_LOCK = """\
#include <omp.h>
int answer(void) {
  struct { omp_nest_lock_t lock; int after; } held = {.after = 42};
  omp_init_nest_lock(&held.lock);
  return held.after;
}
"""
SETUP = """\
from setuptools import Extension, setup

def extension(name, source, *flags, link=("-fopenmp",)):
    flags = ["-fopenmp", "-O1", "-g0", *flags]
    return Extension(f"demo.{{name}}", [source], extra_compile_args=flags, extra_link_args=[*link])

setup(name="demo", version="1.0", packages=["demo"], ext_modules=[{}])
"""


def unpacked(built, folder):
    with zipfile.ZipFile(built.path) as wheel:
        wheel.extractall(folder)
    return folder


def call(folder, name):
    """What `answer()` returns and prints, and whether that took libomp."""
    (library,) = folder.glob(f"demo/{name}.*")
    env = {**os.environ, "OMP_WAIT_POLICY": "passive", "OMP_NUM_THREADS": "5"}
    argv = [sys.executable, "-c", CALL, library]
    done = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr
    value, libomp = done.stderr.split()[-2:]
    return int(value), libomp == "True", done.stdout


def with_setuptools(folder, sources, *extensions):
    files = {"setup.py": SETUP.format(", ".join(extensions)), "demo/__init__.py": ""}
    return projects.write(folder, {**files, **sources})


def test_each_construct_gives_what_libomp_gives(build, clang, tmp_path):
    source = (Path(__file__).parent / "data/openmp_constructs.cpp").read_text()
    project = with_setuptools(
        tmp_path / "p",
        {"ours.cpp": source, "theirs.cpp": source},
        'extension("ours", "ours.cpp", "-std=c++17")',
        'extension("theirs", "theirs.cpp", "-std=c++17", "-DWITH_A_TASK")',
    )
    folder = unpacked(build(project, prefix=clang), tmp_path / "wheel")
    _, libomp_in_ours, ours = call(folder, "ours")
    _, libomp_in_theirs, theirs = call(folder, "theirs")
    assert (libomp_in_ours, libomp_in_theirs) == (False, True)
    # libomp itself repeats iterations of the first, and loses `lastprivate` in the second.
    unsound = re.compile(r"^schedule\((simd : static, 4|dynamic)\).*\n", re.MULTILINE)
    assert unsound.sub("", ours).splitlines() == unsound.sub("", theirs).splitlines()
    loops = re.findall(r"of (\d+): (\d+) (\d+) (-?\d+) ", ours)
    assert len(loops) == 800
    for n, visited_once, total, last in (map(int, each) for each in loops):
        assert (visited_once, total, last) == (n, sum(range(n)), max(n - 1, 0))
    assert "omp_get_num_threads() = 7" in ours


def test_only_a_library_that_needs_libomp_keeps_it_however_it_is_linked(build, clang, tmp_path):
    project = with_setuptools(
        tmp_path / "p",
        {"a.c": TEAM, "b.c": TEAM, "c.c": TASKS, "d.c": TASKS, "e.c": NESTABLE_LOCK},
        'extension("team", "a.c")',
        'extension("team_unlinked", "b.c", link=["-s"])',
        'extension("tasks", "c.c")',
        'extension("tasks_unlinked", "d.c", link=[])',
        'extension("lock", "e.c")',
    )
    built = build(project, "--verbose", prefix=clang)
    folder = unpacked(built, tmp_path / "wheel")
    for name in ("team", "team_unlinked"):
        assert call(folder, name)[:2] == (3, False), name
    for name in ("tasks", "tasks_unlinked", "lock"):
        assert call(folder, name)[:2] == (42, True), name
    assert re.search(r"tasks\.\S+ keeps LLVM's OpenMP .* __kmpc_omp_task", built.result.stderr)
    (team,) = folder.glob("demo/team.*")
    symbols = subprocess.check_output([clang / "bin/nm", "--dynamic", team], text=True)
    assert "GOMP_parallel@GOMP_4.0" in symbols and "__kmpc" not in symbols


PYPROJECT = """\
[build-system]
requires = ["scikit-build-core"]
build-backend = "scikit_build_core.build"
[project]
name = "demo"
version = "1.0"
"""
CMAKE = """\
cmake_minimum_required(VERSION 3.20)
project(demo C)
find_package(OpenMP REQUIRED)
set(CMAKE_INSTALL_RPATH $ORIGIN)
function(library name source)
  add_library(${name} SHARED ${source})
  target_link_libraries(${name} PRIVATE OpenMP::OpenMP_C ${ARGN})
  install(TARGETS ${name} DESTINATION demo)
endfunction()
library(team team.c)
library(loop loop.c)
library(before region.c loop)
library(tasks region_with_a_task.c loop)
library(after region.c loop)
add_dependencies(tasks before)
add_dependencies(after tasks)
"""
LOOP = """\
void loop(int *total) {
#pragma omp for
  for (int i = 0; i < 10; i++) __atomic_fetch_add(total, 1, __ATOMIC_RELAXED);
}
"""
REGION = """\
void loop(int *);
int answer(void) {
  int total = 0;
#pragma omp parallel num_threads(4)
  loop(&total);
  return total;
}
"""


def test_with_cmake_libraries_that_are_linked_together_share_a_runtime(build, clang, tmp_path):
    files = {"pyproject.toml": PYPROJECT, "CMakeLists.txt": CMAKE, "demo/__init__.py": ""}
    files |= {"team.c": TEAM, "loop.c": LOOP, "region.c": REGION}
    files["region_with_a_task.c"] = REGION + TASKS.replace("answer", "task")
    built = build(projects.write(tmp_path / "p", files), prefix=clang)
    folder = unpacked(built, tmp_path / "wheel")
    assert call(folder, "libteam")[:2] == (3, False)
    for name in ("libbefore", "libtasks", "libafter"):
        assert call(folder, name)[:2] == (10, True), name


def test_the_bytes_do_not_depend_on_where_the_build_ran(build, clang, tmp_path):
    sources, extension = {"a.c": TEAM}, 'extension("team", "a.c")'
    env = {"SOURCE_DATE_EPOCH": "1700000000"}
    here, there = (
        build(with_setuptools(tmp_path / name, sources, extension), prefix=clang, env=env)
        for name in ("a", "a longer name")
    )
    assert here.sha256 == there.sha256


TORCH_SETUP = """\
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

extension = CppExtension("demo.core", ["core.cpp"], extra_compile_args=["-fopenmp"])
setup(name="demo", version="1.0", packages=["demo"], install_requires=["torch"],
      ext_modules=[extension], cmdclass={"build_ext": BuildExtension})
"""
TORCH_CORE = """\
#include <ATen/Parallel.h>
#include <atomic>
#include <stdexcept>

extern "C" int threads() {
  std::atomic<int> seen{0};
  at::parallel_for(0, 1000, 1, [&](int64_t, int64_t) {
    if (at::in_parallel_region()) seen |= 1 << at::get_thread_num();
  });
  return __builtin_popcount(seen);
}

extern "C" int total() {
  auto part = [](int64_t begin, int64_t end, int sum) {
    while (begin < end) sum += begin++;
    return sum;
  };
  return at::parallel_reduce(0, 1000, 1, 0, part, std::plus<int>());
}

extern "C" int rethrows() {
  try {
    at::parallel_for(0, 1000, 1, [](int64_t, int64_t) { throw std::runtime_error("no"); });
  } catch (const std::runtime_error &) {
    return true;
  }
  return false;
}
"""
TORCH_SMOKE = """\
import ctypes, pathlib, re, torch, demo

core = ctypes.CDLL(next(pathlib.Path(demo.__file__).parent.glob("core.*")))
for threads in (2, 5, 3):
    torch.set_num_threads(threads)
    assert (core.threads(), core.total(), core.rethrows()) == (threads, 499500, 1)
    assert torch.ones(1_000_000).sum() == 1_000_000
(runtime,) = set(re.findall(r"/\\S*lib[gi]?omp\\S*", open("/proc/self/maps").read()))
assert "/torch/lib/" in runtime, runtime
"""


@pytest.mark.slow
def test_the_real_torch_sets_the_threads_of_its_parallel_loops(torchship, torch_wheel, tmp_path):
    files = {"setup.py": TORCH_SETUP, "core.cpp": TORCH_CORE, "smoke.py": TORCH_SMOKE}
    project = projects.write(tmp_path / "p", {**files, "demo/__init__.py": "import torch"})
    cell = [f"--python-version={PYTHON_VERSION}", f"--torch-version={TORCH_VERSION}"]
    cell += ["--compiler=clang", "--torch-sources=local", "--smoke-test-script=smoke.py"]
    torchship("wheels", project, *cell, env={"PIP_FIND_LINKS": torch_wheel.parent})
