"""The wheel is made from these sources, and from nothing that an earlier build left."""

import itertools
import os
import random
import re
import uuid
import zipfile

import pytest

from support import projects
from torchship.compile_cache.guest.compiling import arguments as guest

pytestmark = pytest.mark.xdist_group("builder")

SETUP = """\
import glob
from setuptools import Extension, setup
flags = open("flags.txt").read().split()
sources = sorted(glob.glob("src/*.c"))
extension = Extension("demo.core", sources, ["first", "inc"], extra_compile_args=flags)
setup(name="demo", version="1.0", packages=["demo"], ext_modules=[extension])
"""
MAIN = """\
#include "../common/outer.h"
#if __has_include("extra.h")
#include "extra.h"
#else
#define EXTRA 0
#endif
int answer(void) { return VALUE + EXTRA + FLAG; }
"""


@pytest.fixture
def project(tmp_path):
    files = {
        "setup.py": SETUP,
        "flags.txt": "-DFLAG=0",
        "demo/__init__.py": "",
        "src/main.c": f'{MAIN}const char *id = "{uuid.uuid4()}";\n',
        "common/outer.h": '#include "value.h"\n',
        "inc/value.h": "#define VALUE 1\n",
    }
    return projects.write(tmp_path / "p", files)


def test_a_new_header_is_seen_wherever_the_compiler_would_find_it(build, project, tmp_path):
    outside = f"--environment=CPATH={tmp_path / 'outside'}"
    assert build(project, outside).call() == 1
    projects.write(project, {"first/value.h": "#define VALUE 2\n"})
    assert build(project, outside).call() == 2
    projects.write(tmp_path, {"outside/extra.h": "#define EXTRA 10\n"})
    assert build(project, outside).call() == 12
    generate = "--pre-script=echo '#define VALUE 3' > common/value.h"
    assert build(project, outside, generate).call() == 13


def test_an_unchanged_build_takes_ccaches_shortcut_and_an_unrelated_header_compiles_nothing(
    build, project, tmp_path
):
    log = tmp_path / "ccache.log"

    def result():
        log.unlink(missing_ok=True)
        build(project, f"--environment=CCACHE_STATSLOG={log}")
        return re.findall(r"\w+_cache_hit|^cache_miss", log.read_text(), re.MULTILINE)

    assert result() == ["cache_miss"]
    projects.write(project, {"demo/more.py": ""})
    assert result() == ["direct_cache_hit"]
    projects.write(project, {"inc/unrelated.h": ""})
    assert result() == ["preprocessed_cache_hit"]


def edit(project, chance):
    number = chance.randrange(1000)
    headers = sorted(path for path in project.glob("*/*.h") if path.parent.name != "inc")
    headers = [path for path in headers if path.name != "outer.h"]
    others = sorted(project.glob("src/more*.c"))
    folder = chance.choice(["first", "common", "src"])
    edits = {
        "shadow": lambda: projects.write(
            project, {f"{folder}/value.h": f"#define VALUE {number}\n"}
        ),
        "satisfy": lambda: projects.write(
            project, {f"{folder}/extra.h": f"#define EXTRA {number}\n"}
        ),
        "add": lambda: projects.write(
            project, {f"src/more{number}.c": f"char n{uuid.uuid4().hex}[] = __FILE__;\n"}
        ),
        "flag": lambda: projects.write(project, {"flags.txt": f"-DFLAG={number} -O{number % 3}"}),
    }
    if headers or others:
        victim = chance.choice([*headers, *others])
        edits["delete"] = victim.unlink
        edits["rename"] = lambda: victim.rename(victim.with_stem(f"more{number}"))
    name = chance.choice(sorted(edits))
    edits[name]()
    return name


@pytest.mark.parametrize(
    ("seed", "count"), [(1, 5), *(pytest.param(n, 15, marks=pytest.mark.slow) for n in (2, 3))]
)
def test_after_any_edit_the_cached_wheel_has_the_bytes_of_the_uncached_one(
    build, project, seed, count
):
    chance, done = random.Random(seed), []
    build(project)
    for _ in range(count):
        done.append(edit(project, chance))
        assert build(project).sha256 == build(project, "--no-compiler-cache").sha256, done


def names(built):
    with zipfile.ZipFile(built.path) as wheel:
        return {name for name in wheel.namelist() if name.endswith(".py")}


@pytest.mark.parametrize("whose", ["torchship's", "the user's"])
def test_an_in_place_rebuild_is_as_right_as_a_clean_one(build, project, whose):
    projects.write(project, {"demo/old.py": "", "build/notes.txt": "mine"})
    assert "demo/old.py" in names(build(project, "--in-place"))
    if whose == "the user's":
        (project / "build/.torchship.json").unlink()
    (project / "demo/old.py").unlink()
    projects.write(project, {"inc/value.h": "#define VALUE 2\n"})
    again = build(project, "--in-place")
    assert (again.call(), names(again)) == (2, {"demo/__init__.py"})
    assert (project / "build/notes.txt").read_text() == "mine"
    assert len(list(project.glob("build/earlier-*/*/demo/old.py"))) == (whose == "the user's")


def test_a_cpu_build_finds_no_gpu_toolkit_and_no_other_torch(build, project, tmp_path):
    home, torch = tmp_path / "cuda", tmp_path / "libtorch"
    projects.write(
        home,
        {
            "bin/nvcc": "#!/bin/sh\necho release 13.0, V13.0.0",
            "include/cuda_runtime.h": "",
            "lib64/libcudart.so": "",
        },
    )
    (home / "bin/nvcc").chmod(0o755)
    projects.write(torch, {"lib/libc10.so": "", "TorchConfig.cmake": ""})
    probe = """\
cmake_minimum_required(VERSION 3.18)
project(probe C)
find_package(CUDA QUIET)
find_package(CUDAToolkit QUIET)
include(CheckLanguage)
check_language(CUDA)
find_program(NVCC nvcc)
find_path(HEADER cuda_runtime.h)
if(CUDA_FOUND OR CUDAToolkit_FOUND OR CMAKE_CUDA_COMPILER OR NVCC OR HEADER)
  message(FATAL_ERROR "Found a toolkit")
endif()
if(DEFINED ENV{Torch_ROOT} OR NOT "$ENV{CMAKE_PREFIX_PATH}" STREQUAL "/kept")
  message(FATAL_ERROR "Found a torch")
endif()
"""
    projects.write(project, {"probe/CMakeLists.txt": probe})
    env = {"PATH": f"{home}/bin:{os.environ['PATH']}", "Torch_ROOT": torch}
    env |= {
        "CUDAToolkit_ROOT": home,
        "CUDA_BIN_PATH": home,
        "CMAKE_PREFIX_PATH": f"{home}:{torch}:/kept",
    }
    built = build(project, "--pre-script=cmake -S probe -B probe/build", env=env)
    assert "ignores the torch or GPU toolkit in CMAKE_PREFIX_PATH" in built.result.stderr


@pytest.mark.parametrize("jobs", [1, 2])
def test_jobs_bounds_a_tool_that_ignores_it(build, project, tmp_path, jobs):
    log = tmp_path / "log"
    spy = (
        projects.write(
            tmp_path, {"spy": f'#!/bin/sh\necho 1 >>{log}; sleep 0.3; echo -1 >>{log}; "$@"'}
        )
        / "spy"
    )
    spy.chmod(0o755)
    command = f"$(CC) -wrapper {spy} -fsyntax-only -DFLAG=0 -Iinc src/main.c"
    rule = f".PHONY: all\nall: a.o b.o c.o d.o\n%.o:\n\t{command}\n"
    build(projects.write(project, {"Makefile": rule}), "--pre-script=make -j", f"--jobs={jobs}")
    running = list(itertools.accumulate(map(int, log.read_text().split())))
    assert (len(running), max(running)) == (8, jobs)


@pytest.mark.parametrize(
    ("arguments", "rest"),
    [("-c --threads 4 a.cu", "-c a.cu"), ("-t3 -c", "-c"), ("--threads=2 -time x", "-time x")],
)
def test_nvccs_own_threads_give_way_to_jobs(arguments, rest):
    assert guest.without_threads(arguments.split()) == rest.split()
