"""doctor's verdicts against real imports, for PyPI's own libraries and real installers."""

import os
import subprocess

import pytest

from support import DEV_DIR, cli, projects
from support.installed import NEWER, Installed, causes, commands
from support.real_torch import PYTHON_VERSION
from torchship.environment import spec
from torchship.model.cell import Platform, Python
from torchship.provision import conda_packages

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600), pytest.mark.xdist_group("doctor")]

# Several libraries catch a failure to load their binaries, so an operator is asked for too.
IMPORTS = {
    "torchvision": "import torchvision; torchvision.ops.nms(torch.ones(1, 4), torch.ones(1), 0.5)",
    "torchaudio": "import torchaudio; torch.ops.torchaudio.forced_align",
    "fbgemm-gpu-cpu": "import fbgemm_gpu; torch.ops.fbgemm.asynchronous_complete_cumsum",
    "metatensor-torch": "import metatensor.torch; metatensor.torch.Labels.single()",
    "vesin-torch": "import vesin_torch; vesin_torch.NeighborList(1.0, True)",
    "xformers": "from xformers import _cpp_lib; assert not _cpp_lib._cpp_library_load_exception",
    "torch-c-dlpack-ext": "import torch_c_dlpack_ext.core as c; c.load_torch_c_dlpack_extension()",
}
# Each round is installed over the last. A library has one version in a round.
ROUNDS = [
    "torchvision==0.26.0 torchaudio==2.11.0 fbgemm-gpu-cpu==1.6.0 metatensor-torch==0.10.8",
    "torchvision==0.28.0 torchaudio==2.10.0 fbgemm-gpu-cpu==1.8.0 vesin-torch==0.6.2",
    "torchvision==0.25.0 xformers==0.0.35",
]


def imports(environment, name):
    command = [environment.python, "-I", "-c", f"import torch; {IMPORTS[name]}"]
    return subprocess.run(command, capture_output=True, text=True)


def verdicts(environment):
    arguments = ["doctor", "--json", "--gpu=none", "--prefix", environment.prefix]
    result = cli.run(*arguments, cwd=environment.prefix, expect=None)
    assert result.code == (4 if result.json["misfits"] else 0), result.output
    return {each["name"]: each for each in result.json["packages"]}


def with_real_torch(prefix, torch):
    subprocess.run(["uv", "venv", "--quiet", "--python", PYTHON_VERSION, prefix], check=True)
    return Installed(prefix).uv_install(torch, "numpy", "pillow", "metatensor-core")


@pytest.mark.parametrize("torch", ["the official CPU wheel", "torch==2.11.0"])
def test_doctor_agrees_with_every_import(tmp_path, torch, torch_wheel):
    environment = with_real_torch(tmp_path / "env", torch if "==" in torch else torch_wheel)
    outcomes, disagreements = [], []
    for pins in map(str.split, ROUNDS):
        found = verdicts(environment.uv_install("--no-deps", *pins))
        assert found["torch"]["verdict"] == "fits"
        for pin in pins:
            entry, real = found[name := pin.partition("==")[0]], imports(environment, name)
            outcomes.append(real.returncode == 0)
            print(torch, pin, entry["verdict"], causes(entry), real.stderr.splitlines()[-1:])
            if outcomes[-1] != (entry["verdict"] in ("fits", "risk")):
                disagreements.append((pin, entry["problems"], real.stderr[-1000:]))
    assert disagreements == []
    assert outcomes.count(True) >= 3 and outcomes.count(False) >= 3


def test_the_printed_commands_mend_pypi_s_libraries(tmp_path):
    environment = with_real_torch(tmp_path / "env", "torch==2.11.0")
    found = verdicts(
        environment.uv_install("--no-deps", "torchvision==0.25.0", "torchaudio==2.10.0")
    )
    variables = {**os.environ, "UV_CACHE_DIR": str(DEV_DIR / "cache/uv")}
    for name in ("torchvision", "torchaudio"):
        assert found[name]["verdict"] == "misfit"
        subprocess.run(commands(found[name])[0], shell=True, check=True, env=variables)
        assert imports(environment, name).returncode == 0
    mended = verdicts(environment)
    assert {each["verdict"] for each in mended.values()} == {"fits"}
    assert mended["torch"]["version"] == found["torch"]["version"]


def test_conda_forge_s_torch_and_torchvision():
    packages = ("pytorch 2.10.* cpu_generic*", "torchvision * cpu*")
    wanted = spec.Spec(platform=Platform.host(), python=Python(11), packages=packages)
    environment = Installed(conda_packages.ensure(wanted, DEV_DIR / "envs/torchvision").prefix)
    found = verdicts(environment)
    assert {name: each["verdict"] for name, each in found.items()} == dict.fromkeys(
        ("torch", "torchvision"), "fits"
    )
    assert imports(environment, "torchvision").returncode == 0


SOURCE = f'int need(void) __asm__("{NEWER}"); int value(void) {{ return need(); }}'
SETUP = """
from setuptools import Extension, setup
setup(packages=["demo"], package_dir={0}, ext_modules=[Extension("demo._C", ["c.c"])])
"""
BACKENDS = {
    "src layout": (
        "setuptools",
        "setuptools.build_meta",
        "src/",
        {"setup.py": SETUP.format({"": "src"})},
    ),
    "flat layout": ("setuptools", "setuptools.build_meta", "", {"setup.py": SETUP.format({})}),
    "meson": (
        "meson-python",
        "mesonpy",
        "",
        {
            "meson.build": "project('demo', 'c')\npy = import('python').find_installation()\n"
            "py.extension_module('_C', 'c.c', install: true, subdir: 'demo')"
        },
    ),
    "cmake": (
        "scikit-build-core",
        "scikit_build_core.build",
        "src/",
        {
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.15)\nproject(demo C)\n"
            "add_library(ops MODULE c.c)\ninstall(TARGETS ops DESTINATION demo)"
        },
    ),
}


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_real_editable_install_is_found_and_mended(doctor, cpu, tmp_path, backend):
    requirement, module, folder, files = BACKENDS[backend]
    pyproject = f'[build-system]\nrequires = []\nbuild-backend = "{module}"\n'
    pyproject += '[project]\nname = "demo"\nversion = "1"\ndependencies = ["torch"]\n'
    files = {**files, "pyproject.toml": pyproject, "c.c": SOURCE, f"{folder}demo/__init__.py": ""}
    source = projects.write(tmp_path / "my source", files)
    cpu.uv_install(requirement, "ninja")
    (tmp_path / "lib").symlink_to(cpu.site / "torch/lib")
    path = {"PATH": f"{cpu.prefix}/bin:{os.environ['PATH']}"}
    path["LDFLAGS"] = f"-Wl,--no-as-needed,-rpath,{tmp_path}/lib -L{tmp_path}/lib -lc10"
    install = f"uv pip install --python '{cpu.python}' --no-deps --no-build-isolation -e '{source}'"
    subprocess.run(f"{install} --no-cache", shell=True, check=True, env=os.environ | path)

    found = doctor(cpu, expect=4).of["demo"]

    assert found["missing"] == [NEWER]
    (source / "c.c").write_text(SOURCE.replace(NEWER, "_ZN2at3addERKNS_6TensorE"))
    subprocess.run(commands(found)[0], shell=True, check=True, env=os.environ | path)
    assert doctor(cpu).of["demo"]["verdict"] == "fits"
