"""torchship on Windows' Python, with PyPI's real torch."""

import json
import shutil
import zipfile

import pytest

from support import ROOT, binaries, cli, linked, wine_msvc, wine_parts
from support.wheels import make_wheel
from support.wine import spelled

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("wine"), pytest.mark.timeout(1800)]
BASH = wine_parts.PYTHON / "Library/usr/bin/sh.exe"
PYTHON = f"--python-version={wine_parts.PYTHON_VERSION}"
TORCH = ["--torch-sources=pypi", f"--torch-version={wine_parts.TORCH_VERSION}"]
BUILD = """\
import os, shutil, subprocess, sys
from wine_msvc import mingw

torch, limits = os.environ["TORCH_DIR"], ["-DTORCH_TARGET_VERSION=0x020a000000000000"]
limits += ["-DPy_LIMITED_API=0x030A0000", "-std=c++17", "-shared", "-static"]
zlib = os.path.join(sys.prefix, "Library")
folders = [f"-I{each}/include" for each in (torch, sys.prefix, zlib)]
libraries = [f"{torch}/lib/torch_cpu.lib", f"{sys.prefix}/libs/python3.lib", f"{zlib}/lib/zlib.lib"]
sources = ["csrc/clamp.cpp", "csrc/zlib.cpp"]
assert not mingw(*limits, *folders, *sources, *libraries, "-o", "stable_clamp/_C.pyd")
open("setup.py", "w").write("import setuptools; setuptools.setup(package_data={'': ['*.pyd']})")
subprocess.check_call([sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation",
                       "--no-index", "-w", "dist", "."])
"""
ZLIB = '#include <zlib.h>\nextern "C" const char* packer() { return zlibVersion(); }\n'


def outputs(printed):
    return json.loads(next(line for line in printed.splitlines()[::-1] if line.startswith('{"')))


def copied(wine, example, name):
    shutil.rmtree(wine.home / name, ignore_errors=True)
    return shutil.copytree(ROOT / "examples" / example, wine.home / name)


@pytest.fixture(scope="module")
def prefix(wine):
    folder = wine.home / "env"
    wine.torchship("setup-conda", "--prefix", folder, PYTHON, "--packages=zlib")
    assert "Installed torch 2.10.0" in wine.torchship("install-pytorch", "--prefix", folder, *TORCH)
    return folder


def test_an_action_starts_the_launcher_from_gits_shell(wine):
    (runner := wine.home / "runner").mkdir(exist_ok=True)
    actions = cli.Actions(runner)
    variables = {**actions.env(), "GITHUB_ACTION_PATH": ROOT / "actions/setup-conda"}
    variables |= {"TORCHSHIP_INPUT_PYTHON_VERSION": "3.11", "TORCHSHIP_INPUT_COMPILER": "none"}
    # The runner saves a step with CRLF. The shell must not take this name for a path of its own.
    variables["TORCHSHIP_INPUT_PREFIX"] = str(wine.home / "from-action")
    (step := runner / "step.sh").write_text(
        'exec /usr/bin/sh "$GITHUB_ACTION_PATH/../../scripts/run" setup-conda\r\n', newline=""
    )

    wine.run(BASH, "-e", step, env={**variables, "WINEPATH": wine.path_with_bash})

    made = spelled(wine.home / "from-action")
    assert made in (runner / "OUTPUT").read_text()
    assert actions.path[0] == made and f"{made}\\Scripts" in actions.path
    assert "CONDA_PREFIX" in (runner / "ENV").read_text()


def test_the_launcher_says_when_it_cannot_set_itself_up(wine):
    empty = f"--cache-dir={spelled(wine.home / 'empty')}"
    assert "--offline is set" in wine.torchship("wheels", "--offline", empty, code=5)
    assert "needs Python 3.9" in wine.torchship("--version", env={"WINEPATH": ""}, code=2)


def test_an_environment_is_activated_in_cmd_in_bash_and_by_exec(wine, prefix):
    say = "import os, sys; print('in', sys.prefix, os.environ['CONDA_PREFIX'])"
    (script := wine.home / "say.py").write_text(say)
    expected = f"in {spelled(prefix)} {spelled(prefix)}"
    state, words = prefix / "var/torchship", f"python {spelled(script)}"
    (batch := wine.home / "a.bat").write_text(f"call {spelled(state)}\\activate.bat\n{words}\n")
    assert expected in wine.run("cmd", "/c", batch)
    command = f". Z:{state}/activate.sh; exec python Z:{script}"
    assert expected in wine.run(BASH, "-c", command, env={"WINEPATH": wine.path_with_bash})
    assert expected in wine.torchship("exec", "--prefix", prefix, "--", "python", script)
    script.write_text("raise SystemExit(7)")
    wine.torchship("exec", "--prefix", prefix, "--", "python", script, code=7)


def test_gits_bash_hands_our_flags_on_as_they_are(wine, prefix, visual_studio):
    project = copied(wine, "pure", "through-bash")
    (project / "say.py").write_text(
        "import os; exit(f\"<{os.environ['CL']}|{os.environ['LINK']}>\")"
    )
    flags = ["--prefix", prefix, "--build-command=exec python say.py"]
    log = wine.torchship("build-wheel", ".", *flags, cwd=project, env={"CL": "/W4"}, code=1)
    assert "<-D_DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR /W4|-Brepro>" in log


def test_the_pure_example_is_built_and_tested(wine):
    project = copied(wine, "pure", "a pure projèct")
    found = outputs(wine.torchship("wheels", ".", PYTHON, *TORCH, "--json", cwd=project))
    assert found["cells"][0]["name"] == "py3.11-torch2.10.0-cpu-none-windows-x86_64"
    assert "test" in found["cells"][0]["seconds"]
    assert (project / "wheelhouse/swish-0.1.0-py3-none-any.whl").exists()


def test_a_build_command_gives_a_wheel_that_is_repaired_audited_and_tested(wine, prefix, mingw):
    project = copied(wine, "stable-abi", "with-mingw")
    shutil.copy(wine_msvc.__file__, project)
    (project / "make.py").write_text(BUILD)
    (project / "csrc/zlib.cpp").write_text(ZLIB)
    flags = ["--build-command=make.py", "--packages=zlib", "--prefix", prefix, "--build-once="]

    log = wine.torchship("wheels", ".", PYTHON, *TORCH, *flags, cwd=project, env=mingw)

    assert "Bundling zlib.dll" in log and "clamp is right on torch 2.10.0" in log
    (wheel,) = project.glob("wheelhouse/stable_clamp-0.1.0-cp311-cp311-win_amd64.whl")
    libraries = [name for name in zipfile.ZipFile(wheel).namelist() if name.endswith(".dll")]
    assert [name.partition("-")[0] for name in libraries] == ["stable_clamp.libs/zlib"]


def test_with_no_compiler_the_error_says_what_to_install(wine, prefix):
    project = copied(wine, "stable-abi", "no-compiler")
    log = wine.torchship("build-wheel", project, "--prefix", prefix, code=2)
    assert "has no compiler" in log and "Visual Studio 2022" in log


def test_torchs_own_builder_works_with_visual_studio(wine, prefix, mingw, visual_studio):
    project = copied(wine, "stable-abi", "with-msvc")
    variables = {**mingw, "MSVC_LOG": project / "msvc.log"}

    wine.torchship("build-wheel", ".", "--prefix", prefix, cwd=project, env=variables)

    calls = (project / "msvc.log").read_text()
    assert r"14.50.1\bin\Hostx64\x64\cl.exe -D_DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR" in calls
    assert r"link.exe -Brepro" in calls
    (wheel,) = project.glob("wheelhouse/stable_clamp-0.1.0-cp310-abi3-win_amd64.whl")
    log = wine.torchship("test-wheel", wheel, "--prefix", prefix, cwd=project)
    assert "clamp is right on torch 2.10.0" in log
    verdicts = wine.torchship("doctor", "--prefix", prefix)
    assert "stable-clamp" in verdicts and "windows-x86_64, Windows" in verdicts


def test_the_load_check_sees_what_a_user_would(wine, prefix):
    def loads(name, needs, code):
        files = {f"{name}/__init__.py": "import torch", f"{name}/ops.dll": linked.dll(needs=needs)}
        wheel = make_wheel(wine.home / "loads", name, tag="py3-none-win_amd64", files=files)
        return wine.torchship("test-wheel", wheel, "--prefix", prefix, code=code)

    assert "It needs absent.dll. Bundle" in loads("lacking", {"absent.dll": ["f"]}, 1)
    assert "only because this environment" in loads("lent", {"liblzma.dll": ["lzma_end"]}, 1)
    assert "Needs a GPU driver (nvcuda.dll)" in loads("driven", {"nvcuda.dll": ["cuInit"]}, 0)


def test_a_wheel_for_linux_is_audited(wine):
    files = {"demo/_C.so": binaries.library(imports=("gettid",))}
    wheel = make_wheel(wine.home / "linux", tag="py3-none-manylinux_2_28_x86_64", files=files)
    assert "GLIBC_2.30 (for gettid)" in wine.torchship("audit-wheel", wheel, code=4)


def test_docs_are_built_and_hold_no_path_of_the_environment(wine, prefix):
    project = copied(wine, "pure", "with-docs")
    (project / "docs").mkdir()
    (project / "docs/conf.py").write_text(
        "import swish, torch\nhtml_title = f'{swish.__file__} on {torch.__file__}'\n"
    )
    (project / "docs/index.rst").write_text("Swish\n=====\n")

    wine.torchship("build-docs", ".", "--prefix", prefix, PYTHON, *TORCH, cwd=project)

    page = (project / "built-docs/index.html").read_text()
    assert "src/swish/__init__.py on site-packages/torch/__init__.py" in page


def test_cuda_gets_the_newest_msvc_that_it_accepts(wine, visual_studio):
    home = wine.home / "cuda"
    wine_msvc.write_program(home / "bin/nvcc.exe", spelled(wine_parts.PYTHON / "python.exe"))
    (header := home / "include/crt/host_config.h").parent.mkdir(parents=True, exist_ok=True)
    script = (ROOT / "tests/systems/guest/prepare_cuda.py").read_text()

    header.write_text("#if _MSC_VER < 1920 || _MSC_VER >= 1950\n")
    found = outputs(wine.python(script, home))
    assert "14.44" in found["VCTOOLSINSTALLDIR"] and found["DISTUTILS_USE_SDK"] == "1"
    assert found["CUDA_HOME"] == found["CUDA_PATH"] == spelled(home)
    assert found["LIB"].startswith(spelled(home / "lib/x64"))
    assert found["TORCH_CUDA_ARCH_LIST"] == "8.0" and found["CMAKE_GENERATOR"] == "Ninja"
    assert "-DUSE_CUDA" in found["NVCC_APPEND_FLAGS"] and "preprocessor" not in found["CL"]

    (home / "include/targets/x64/cccl").mkdir(parents=True, exist_ok=True)
    # As a job leaves it that has activated MSVC, and then starts a step in Git's shell.
    active = {name: found[name] for name in ("VCTOOLSINSTALLDIR", "VSCMD_ARG_TGT_ARCH")}
    active |= {"WINEPATH": wine.path_with_bash, "VARIANT": "cu132"}
    newer = outputs(wine.python(script, home, env=active))
    assert "-Zc:preprocessor" in newer["CL"]
    assert spelled(home / "include/targets/x64/cccl") in newer["INCLUDE"]
    assert newer["PATH"].index("Hostx64") < newer["PATH"].index("Library\\usr\\bin")

    header.write_text("#if _MSC_VER < 1910 || _MSC_VER >= 1940\n")
    assert "takes no MSVC from 14.40 on" in wine.python(script, home, code=1)
    assert "x64 Native" in wine.python(script, home, env={"VSCMD_ARG_TGT_ARCH": "x86"}, code=1)


@pytest.mark.parametrize("script", ["processes", "commands"])
def test_the_host(wine, script):
    log = wine.python((ROOT / f"tests/systems/guest/{script}.py").read_text(), timeout=300)
    assert "all is well" in log


@pytest.mark.parametrize("command", ["system-info", "cache", "init", "generate-matrix"])
def test_the_other_commands_run(wine, command):
    project = copied(wine, "pure", "other")
    words = {
        "generate-matrix": [*TORCH, PYTHON, "--platform=windows"],
        "cache": ["--prune", "--only=times"],
    }
    assert outputs(wine.torchship(command, *words.get(command, ()), "--json", cwd=project))
