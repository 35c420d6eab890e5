"""Real hipcc and icpx, from the plan to an audited wheel, with a stand-in for torch.

The projects call the compilers as torch's BuildExtension does.
"""

import uuid
import zipfile

import pytest

from support import DEV_DIR, machine, projects
from support.torch_index import make_torch
from support.wheels import make_wheel

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]
SETUP = """\
import os, shlex, subprocess, sysconfig
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

flags = [*shlex.split(sysconfig.get_config_var("CFLAGS")), "-fPIC", "-std=c++17"]
flags += ["-I" + os.path.abspath("include"), "-I" + sysconfig.get_path("include")]

class Build(build_ext):
    def run(self):
%s
        super().run()

extension = Extension("demo.core", ["core.cpp"], extra_objects=%r, libraries=%r,
                      library_dirs=[os.environ["%s"] + "/lib"])
setup(name="demo", version="1.0", packages=["demo"], ext_modules=[extension],
      cmdclass={"build_ext": Build})
"""
HIP = """\
        targets = [f"--offload-arch={each}" for each in os.environ["PYTORCH_ROCM_ARCH"].split(";")]
        subprocess.check_call([os.environ["PYTORCH_NVCC"], *flags[-4:], "-c",
                               os.path.abspath("k.hip"), "-o", "k.o", *targets, "-fno-gpu-rdc"])
"""
SYCL = """\
        host = ["-fsycl-host-compiler=" + os.environ["CXX"],
                "-fsycl-host-compiler-options=" + shlex.join(flags)]
        sycl = ["icpx", "-fsycl", "-fsycl-targets=spir64"]
        subprocess.check_call([*sycl, *flags, *host, "-c", "-x", "c++", os.path.abspath("k.sycl"),
                               "-o", "k.o"])
        subprocess.check_call([*sycl, "k.o", "-o", "d.o", "-fPIC", "-fsycl-link",
                               "--offload-compress"])
"""
# With the machine's own headers, that copy would need a symbol of glibc 2.32.
COMMON = """#include <memory>
std::shared_ptr<int> kept;
void keep(std::shared_ptr<int> pointer) { kept = pointer; }
"""
KERNELS = {
    "rocm": """#include <hip/hip_runtime.h>
#ifdef __HIP_DEVICE_COMPILE__
#include "device.h"
#else
#include "host.h"
#endif
__global__ void scale(float* x) { x[threadIdx.x] *= FACTOR; }
extern "C" int run(float* x) { scale<<<1, 32>>>(x); return FACTOR; }
""",
    "xpu": """#include <sycl/sycl.hpp>
#ifdef __SYCL_DEVICE_ONLY__
#include "device.h"
#else
#include "host.h"
#endif
extern "C" int run(sycl::queue* queue, float* x) {
  queue->parallel_for<class Scale>(sycl::range<1>(32), [=](sycl::id<1> i) { x[i] *= FACTOR; });
  return FACTOR;
}
""",
}
HEADERS = {f"include/{name}.h": "#define FACTOR 2\n" for name in ("device", "host")}
OWN_GPUS = "_C._cuda_getArchFlags = lambda: 'gfx90a gfx1030'\n"


@pytest.fixture(params=["rocm", "xpu"])
def cell(request, torchship, tmp_path):
    """The project, the flags and variables that build it, and the code that it must have."""
    kind, files = request.param, dict(HEADERS)
    if kind == "rocm":
        machine.install(machine.FOR_ROCM)
        variant, codes, env = "rocm5.2", ["gfx90a", "gfx1030"], {"ROCM_HOME": "/usr"}
        files |= {
            "setup.py": SETUP % (HIP, ["k.o"], [], "ROCM_HOME"),
            "k.hip": COMMON + KERNELS[kind],
        }
    else:
        home = DEV_DIR / "envs/icpx"
        wanted = ["--python-version=3.11", "--compiler=none", "--packages=dpcpp_linux-64=2025.3"]
        torchship("setup-conda", "--prefix", home, *wanted)
        variant, codes, env = "xpu", ["spir64"], {"CMPLR_ROOT": home}
        files["setup.py"] = SETUP % (SYCL, ["k.o", "d.o"], ["sycl"], "CMPLR_ROOT")
        files["k.sycl"] = COMMON + KERNELS[kind]
    links = make_torch(tmp_path / "links", f"2.13.0+{variant}", code=OWN_GPUS).parent
    flags = [f"--variant={variant}", "--torch-sources=local", "--no-test", "--json"]
    flags.append("--parallel=1")
    # The cache outlasts the test, and the first build is to compile.
    for name in ("core.cpp", "k.hip" if kind == "rocm" else "k.sycl"):
        files[name] = files.get(name, "") + f"int only_{uuid.uuid4().hex};\n"
    project = projects.native(tmp_path / "demo", files)
    return project, flags, {**env, "PIP_FIND_LINKS": links}, codes


def library_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return archive.read(next(each for each in archive.namelist() if each.endswith(".so")))


def test_a_kernel_is_compiled_once_for_all_pythons_and_again_when_it_changes(torchship, cell):
    project, flags, env, codes = cell

    def build(pythons):
        found = torchship("wheels", project, *flags, f"--python-version={pythons}", env=env).json
        return found["wheels"], [each["cache-misses"] for each in found["cells"]]

    wheels, misses = build("3.11,3.12")
    assert misses == [2, 0]
    (report,) = torchship("audit-wheel", "--json", wheels[0]).json["reports"]
    assert report["architectures"] == codes and "manylinux_2_28" in wheels[0]
    seen = {library_in(wheels[0])}
    assert b"__libc_single_threaded" not in library_in(wheels[0])
    # Each is read by only one of the compiler's passes.
    for header in HEADERS:
        (project / header).write_text("#define FACTOR 3\n")
        (wheel,), misses = build("3.11")
        assert misses == [1] and library_in(wheel) not in seen
        seen.add(library_in(wheel))


def test_a_shard_compiles_the_kernel_for_a_later_build(torchship, cell):
    project, flags, env, _ = cell
    flags += ["--python-version=3.11", "--objects-dir=objects", "--compiler-cache=false"]
    torchship("wheels", project, *flags, "--compile-shard=1/1", env=env)
    (built,) = torchship("wheels", project, *flags, env=env).json["cells"]
    assert (built["cache-hits"], built["cache-misses"]) == (2, 0)


def test_an_architecture_of_torchs_that_the_build_drops_is_refused(torchship, tmp_path):
    machine.install(machine.FOR_ROCM)
    one = HIP.replace('os.environ["PYTORCH_ROCM_ARCH"]', '"gfx90a"')
    files = {"setup.py": SETUP % (one, ["k.o"], [], "ROCM_HOME"), "k.hip": KERNELS["rocm"]}
    links = make_torch(tmp_path / "links", "2.13.0+rocm5.2", code=OWN_GPUS).parent
    flags = ["--variant=rocm5.2", "--torch-sources=local", "--python-version=3.11"]
    env = {"ROCM_HOME": "/usr", "PIP_FIND_LINKS": links}
    project = projects.native(tmp_path / "demo", files | HEADERS)
    assert "no code for gfx1030" in torchship("wheels", project, *flags, env=env, expect=4).stderr


def test_a_rocm_that_came_with_torch_gets_its_development_files(torchship, tmp_path):
    links, unpack = (
        tmp_path / "links",
        """\
import pathlib, rocm_sdk_devel, sys
assert sys.argv[1:] == ["init"]
hipcc = pathlib.Path(rocm_sdk_devel.__file__).parents[1] / "_rocm_sdk_devel/bin/hipcc"
hipcc.parent.mkdir(parents=True, exist_ok=True)
hipcc.write_text("#!/bin/sh")
hipcc.chmod(0o755)
""",
    )
    devel = ['torchship-test-rocm-devel==7.14.0; extra == "devel"']
    sdk = {"rocm_sdk/__main__.py": unpack}
    make_wheel(
        links, "rocm", "7.14.0", files=sdk, requires=devel, metadata="Provides-Extra: devel\n"
    )
    make_wheel(
        links, "torchship-test-rocm-devel", "7.14.0", files={"rocm_sdk_devel/__init__.py": ""}
    )
    make_torch(links, "2.13.0+rocm7.14", code=OWN_GPUS, requires=["rocm==7.14.0"])
    flags = ["--variant=rocm7.14", "--torch-sources=local", "--python-version=3.11"]
    flags += [f"--torch-wheels={links}", '--pre-script=echo "in $ROCM_HOME." && false']
    said = torchship("wheels", projects.native(tmp_path / "demo"), *flags, expect=1).stderr
    assert "site-packages/_rocm_sdk_devel." in said
