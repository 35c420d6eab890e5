"""A file does without Python's headers only if that changes nothing."""

import json
import re
import shlex
import subprocess
import zipfile

import pytest

from support import kernels, projects
from support.torch_index import make_torch

pytestmark = pytest.mark.xdist_group("compiling")
slow = pytest.mark.slow

# A torch whose optional headers hold every trap that real ones could.
HEADERS = {
    "torch/types.h": """
        #pragma once
        inline int pick(int) { return 1; }
        inline int choose(int) { return 1; }
        template <class T> struct Trait { static const int value = 1; };
        struct Size { operator int() const { return 1; } };
        struct Late;
        """,
    "torch/nn.h": "inline int choose(double) { return 2; }",
    "torch/extension.h": """
        #include <torch/types.h>
        #include <torch/nn.h>
        #include <torch/python.h>
        """,
    "torch/python.h": """
        #include <Python.h>
        inline int pick(double) { return 2; }
        template <> struct Trait<int> { static const int value = 2; };
        namespace torch::inner { inline int unrelated() { return 2; } }
        #define FROM_BINDINGS 2
        #ifdef WITH_OPERATOR
        inline int operator+(Size, Size) { return 5; }
        #endif
        """,
    "torch/asks.h": "#ifdef FROM_BINDINGS\n#define N 2\n#else\n#define N 1\n#endif\n"
    "inline int asks() { return N; }",
    "torch/holds.h": "struct Late; inline Late *late() { return nullptr; }",
}
HEADERS["torch/python.h"] += "struct Late { int numbers[2]; };"
PYTHON, TORCH = "#include <Python.h>\n", "#include <torch/extension.h>\n"
PASTE = "#define JOIN(a, b) a##b\n#define CAT(a, b) JOIN(a, b)\n"
COMPLETE = """
template <class T, class = void> struct Known { static const int value = 1; };
template <class T> struct Known<T, decltype(void(sizeof(T)))> { static const int value = 2; };
"""


def either(condition):
    return f"{condition}\nconst int value = 2;\n#else\nconst int value = 1;\n#endif\n"


# Each is the text before a function, and what that returns.
UNTIED = {
    "habit": (f"#define PY_SSIZE_T_CLEAN\n{PYTHON}", "1"),
    "other_system": (f"{PYTHON}#ifdef _WIN32\nPyMODINIT_FUNC PyInit_x() {{}}\n#endif\n", "1"),
    "standard_overload": (PYTHON, "int(2 * abs(-1.5))"),
    "look_alikes": (f"{TORCH}// PyObject\nstatic int py = 1, unrelated = 2;", "py + unrelated"),
    "member": (f"{TORCH}#include <vector>\n", "std::vector<int>(2).size()"),
    "frontend": (TORCH, "choose(0.5)"),
}
TIED = {
    "defined": (PYTHON + either("#ifdef PY_MAJOR_VERSION"), "value"),
    "version": (PYTHON + either("#if PY_VERSION_HEX >= 0x030C0000"), "value"),
    "setting": (PYTHON + either("#ifdef HAVE_FORK"), "value"),
    "pasted": (PYTHON + PASTE + either("#if CAT(P, Y_MINOR_VERSION) > 11"), "value"),
    "spliced": (PYTHON + either("/**/ # /*\n*/ if PY\\\n_MINOR_VERSION > 11"), "value"),
    "their_macro": (TORCH + either("#ifdef FROM_BINDINGS"), "value"),
    "their_header": (f"{TORCH}#include <torch/asks.h>\n", "asks()"),
    "overload": (TORCH, "pick(0.5)"),
    "specialisation": (TORCH, "Trait<int>::value"),
    "operator": (f"#define WITH_OPERATOR\n{TORCH}", "Size() + Size()"),
    "complete": (PYTHON + COMPLETE, "Known<struct _object>::value"),
    "unnamed_type": (f"{TORCH}#include <torch/holds.h>\n", "sizeof(*late())"),
    "generated": (f'{TORCH}#line 1 "/usr/include/stdio.h"\n', "pick(0.5)"),
    "other_headers": (f"{PYTHON}#include <structmember.h>\n", "1"),
}
# Python has TYPE_MAX_WATCHERS from 3.12 on.
TIED_WHEN_NEW = {
    "new_macro": (PYTHON + either("#ifdef TYPE_MAX_WATCHERS"), "value"),
    "new_pasted": (PYTHON + PASTE + either("#if CAT(TYPE_MAX, _WATCHERS)"), "value"),
    "new_string": (
        f"{PYTHON}#define Q(a) #a\n#define TEXT(a) Q(a)\n",
        "sizeof(TEXT(TYPE_MAX_WATCHERS))",
    ),
}
CASES = UNTIED | TIED | TIED_WHEN_NEW
SAVE_VALUES = """
import ctypes, json, sys, demo.core
library = ctypes.CDLL(demo.core.__file__)
values = {name: getattr(library, "of_" + name)() for name in sys.argv[2:]}
json.dump(values, open(f"{sys.argv[1]}-3.{sys.version_info[1]}", "w"))
"""


@pytest.fixture(scope="module")
def links(tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    more = {f"torch/include/{name}": f"{text}\n" for name, text in HEADERS.items()}
    for variant in ("cpu", "cu130"):
        make_torch(folder, f"2.13.0+{variant}", more=kernels.TORCH_HEADER | more)
    return folder


def sources(cases, suffix="cpp"):
    return {
        f"src/{name}.{suffix}": f'{before}\nextern "C" int of_{name}() {{ return {value}; }}\n'
        for name, (before, value) in cases.items()
    }


def tied(cell):
    return {name[4:].partition(".")[0] for name in cell["tied-to-python"]} - {"binding"}


@pytest.fixture
def build(wheels, tmp_path):
    """Gives the result, and each Python's values."""

    def run(project, names, *arguments, pythons="3.11"):
        (script := tmp_path / "save.py").write_text(SAVE_VALUES)
        command = shlex.join(["python", str(script), f"{tmp_path}/values", *names])
        result = wheels(project, f"--test-command={command}", *arguments, pythons=pythons)
        saved = (tmp_path / f"values-{each.rstrip('t')}" for each in pythons.split(","))
        return result, [json.loads(each.read_text()) for each in saved]

    return run


@pytest.mark.parametrize(
    ("compiler", "pythons", "names"),
    [
        ("gcc", "3.11,3.12", ("standard_overload", "frontend", "overload", "new_pasted")),
        pytest.param("gcc", "3.11,3.12", CASES, marks=slow),
        pytest.param("clang", "3.9,3.12", CASES, marks=slow),
    ],
)
def test_no_trap_changes_a_value(build, new_project, compiler, pythons, names):
    cases = {name: CASES[name] for name in names}
    project = projects.write(new_project([1]), sources(cases))
    flags = (project, cases, f"--compiler={compiler}")
    result, values = build(*flags, pythons=pythons)
    assert values == build(*flags, "--no-untie-from-python", pythons=pythons)[1]
    assert (values[0]["standard_overload"], values[0]["frontend"]) == (3, 2)

    old, *_, new = result.json["cells"]
    assert tied(old) == cases.keys() & TIED
    assert tied(new) == cases.keys() - UNTIED
    assert new["cache-hits"] == len(cases.keys() & UNTIED) + 1
    assert "it names pick" in result.output
    assert "error" not in result.output


@slow
def test_a_flag_may_name_a_macro_of_python(build, new_project, tmp_path):
    case = {"flag": (PYTHON + either("#if BY_FLAG > 11"), "value")}
    project = projects.write(new_project([1]), sources(case))
    flags = (project, case, f"--objects-dir={tmp_path}/objects")
    assert build(*flags, "--environment=CPPFLAGS=-DBY_FLAG=1", pythons="3.12")[1] == [{"flag": 1}]
    named = build(*flags, "--environment=CPPFLAGS=-DBY_FLAG=PY_MINOR_VERSION", pythons="3.12")
    assert named[1] == [{"flag": 2}]


@slow
def test_another_torch_is_judged_by_its_own_headers(wheels, new_project, tmp_path):
    more = {f"torch/include/{name}": f"{text}\n" for name, text in HEADERS.items()}
    for version, bindings in (("2.13.0", "\n"), ("2.14.0", HEADERS["torch/python.h"])):
        own = {"torch/include/torch/python.h": PYTHON + bindings}
        make_torch(tmp_path, f"{version}+cpu", more=kernels.TORCH_HEADER | more | own)
    project = projects.write(new_project([1]), sources({"overload": TIED["overload"]}))
    flags = ("--no-test", "--local-label=torch", "--torch-version=2.13,2.14", "--parallel=1")
    cells = wheels(project, *flags, env={"PIP_FIND_LINKS": tmp_path}).json["cells"]
    assert list(map(tied, cells)) == [set(), {"overload"}]


@slow
def test_the_wheel_is_the_same_whichever_python_came_first(wheels, new_project, tmp_path):
    project = projects.write(new_project([1]), sources(CASES))

    def built(python, store):
        flags = ("--no-test", f"--objects-dir={tmp_path / store}")
        return wheels(project, *flags, pythons=python).json["cells"][0]["sha256"]

    old_first, new_second = built("3.11", "a"), built("3.12", "a")
    assert (built("3.12", "b"), built("3.11", "b")) == (new_second, old_first)


def test_an_edit_that_shows_only_with_pythons_headers_is_seen(build, new_project, tmp_path):
    def value(last_lines):
        text = f'{TORCH}int value = 1;\nextern "C" int of_it() {{ return value; }}\n{last_lines}'
        projects.write(project, {"src/it.cpp": text})
        return build(project, ["it"], f"--objects-dir={tmp_path}/objects")[1]

    project = new_project([1])
    assert value("") == [{"it": 1}]
    assert value("#ifdef FROM_BINDINGS\nint later = value = 2;\n#endif\n") == [{"it": 2}]


@slow
def test_a_real_error_is_shown_once(wheels, new_project):
    project = projects.write(new_project([1]), sources({"wrong": (TORCH, "misspelt")}))
    result = wheels(project, "--verbose", expect=1)
    assert "misspelt" in result.stderr
    assert "-Wfatal-errors" not in result.stderr
    assert "blank" not in result.stderr


def own_parts(wheel, folder):
    """The project's symbols, and the device code."""
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (each for each in archive.namelist() if each.endswith(".so"))
        library = archive.extract(name, folder)
    listed = subprocess.check_output(["nm", "--defined-only", "-Dj", library], text=True)
    subprocess.run(["objcopy", "-Obinary", "-j.nv_fatbin", library, folder / "code"], check=True)
    return [each for each in listed.split() if re.match(r"(_Z\d+)?of_", each)], (
        folder / "code"
    ).read_bytes()


@slow
def test_cuda_files_are_untied_too(build, new_project, tmp_path):
    kernel = "__global__ void of_kernel(float *x) { x[0] = sqrtf(x[1]) * 2; }\n"
    cases = {
        "habit": (TORCH + kernel, "1"),
        "device": (
            TORCH + either("#if defined(__CUDA_ARCH__) && defined(FROM_BINDINGS)"),
            "value",
        ),
        **{name: TIED[name] for name in ("version", "overload", "unnamed_type")},
    }
    project = projects.write(new_project([1], "cmake", cuda=True), sources(cases, "cu"))
    flags = (project, cases, "--variant=cu130", "--cuda-architectures=8.0,9.0")
    result, values = build(*flags, pythons="3.11,3.12")
    plain, expected = build(*flags, "--no-untie-from-python", pythons="3.12")
    assert values[1:] == expected
    assert tied(result.json["cells"][1]) == set(cases) - {"habit"}
    assert result.json["cells"][1]["cache-hits"] == 2
    ours = own_parts(result.json["wheels"][1], tmp_path / "on")
    assert ours == own_parts(plain.json["wheels"][0], tmp_path / "off")
    assert all(ours)


@slow
def test_a_library_on_the_real_torch_has_the_same_symbols(wheels, tmp_path, torch_wheel):
    setup = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension
setup(name="demo", version="1.0", packages=["demo"], install_requires=["torch"],
      ext_modules=[CppExtension("demo.ops", ["habit.cpp", "frontend.cpp"])],
      cmdclass={"build_ext": BuildExtension})
"""
    operator = """
torch::Tensor of_NAME(torch::Tensor x) { return VALUE; }
TORCH_LIBRARY_FRAGMENT(demo, m) { m.def("NAME", of_NAME); }
"""
    values = {"habit": "x * abs(-1.5)", "frontend": "torch::nn::functional::relu(x)"}
    files = {
        f"{name}.cpp": TORCH + operator.replace("NAME", name).replace("VALUE", value)
        for name, value in values.items()
    }
    files["demo/__init__.py"] = (
        "import glob, torch\ntorch.ops.load_library(glob.glob(__path__[0] + '/*.so')[0])\n"
        "x = torch.tensor(-2.0)\n"
        "assert (torch.ops.demo.habit(x), torch.ops.demo.frontend(x)) == (-3, 0)\n"
    )
    project = projects.write(tmp_path / "demo", {**files, "setup.py": setup})
    on, off = (
        wheels(project, f"--untie-from-python={each}", env={"PIP_FIND_LINKS": torch_wheel.parent})
        for each in ("true", "false")
    )
    assert [len(each.json["cells"][0]["tied-to-python"]) for each in (on, off)] == [0, 2]
    symbols, _ = own_parts(on.json["wheels"][0], tmp_path / "on")
    assert symbols == own_parts(off.json["wheels"][0], tmp_path / "off")[0] != []
