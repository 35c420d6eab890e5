import subprocess
from dataclasses import replace

import pytest

from support import projects
from torchship.environment.prefix import Environment
from torchship.model.cell import Platform
from torchship.torch_source import blas

# It looks for the libraries as torch's own modules do, and links them into a shared library.
FILES = {
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.27)
project(solver C)
set(CMAKE_MODULE_PATH ${CMAKE_SOURCE_DIR})
find_package($ENV{BLAS})
add_library(solver SHARED solver.c)
target_link_libraries(solver ${FOUND} -Wl,--no-undefined)
""",
    "FindOpenBLAS.cmake": "find_library(FOUND openblas REQUIRED)\n",
    "FindMKL.cmake": """\
foreach(name mkl_intel_lp64 mkl_gnu_thread mkl_core)
  find_library(${name}_PATH ${name} REQUIRED)
  list(APPEND FOUND ${${name}_PATH})
endforeach()
find_path(HEADERS mkl_cblas.h REQUIRED)
set(FOUND -Wl,--start-group ${FOUND} -Wl,--end-group gomp pthread m dl)
""",
    "solver.c": """\
void dgesvd_(), cgesdd_(), cheev_(), dgeev_(), dgelsd_(), dormqr_();
void *others[] = {cgesdd_, cheev_, dgeev_, dgelsd_, dormqr_};
int answer(void) {
  int two = 2, size = 200, info;
  double a[] = {0, 3, 42, 0}, values[2], work[200];
  dgesvd_("N", "N", &two, &two, a, &two, values, a, &two, a, &two, work, &size, &info, 1L, 1L);
  return values[0] + 0.5;
}
""",
}


def test_the_users_own_choice_of_blas_wins():
    host = Platform.host()
    assert blas.choose_blas(host, ["numpy"], {}).packages
    assert blas.choose_blas(host, ["openblas>=0.3"], {}) == blas.Blas()
    assert blas.choose_blas(host, [], {"BLAS": "Eigen"}) == blas.Blas()


@pytest.mark.slow
@pytest.mark.parametrize("architecture", sorted({Platform.host().architecture, "aarch64"}))
def test_lapack_is_linked_statically(torchship, tmp_path, architecture):
    chosen = blas.choose_blas(replace(Platform.host(), architecture=architecture), [], {})
    prefix, project = tmp_path / "env", projects.write(tmp_path / "p", FILES)
    packages = ",".join(chosen.packages)
    torchship("setup-conda", "--prefix", prefix, "--python-version=3.11", "--packages", packages)
    env = {**chosen.prepare(Environment(prefix)), "CMAKE_PREFIX_PATH": prefix}
    script = f"cd {project}; cmake -GNinja .; ninja; readelf -d libsolver.so"
    linked = torchship("exec", "--prefix", prefix, "--", "sh", "-ec", script, env=env).stdout
    needed = "".join(line for line in linked.splitlines() if "NEEDED" in line)
    assert "libc.so" in needed
    assert not any(name in needed for name in ("mkl", "blas", "fortran", "quadmath"))
    code = f"import ctypes; print(ctypes.CDLL('{project}/libsolver.so').answer())"
    assert int(subprocess.check_output([prefix / "bin/python", "-c", code])) == 42
