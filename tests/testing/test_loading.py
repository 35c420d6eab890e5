import shutil
import subprocess
import sysconfig

from support.real_torch import PYTHON_VERSION
from torchship import platforms
from torchship.environment.prefix import Environment
from torchship.testing import loading, workspace

MODULE = """
#include <Python.h>
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "%s"};
PyMODINIT_FUNC PyInit_%s(void) { %s return PyModule_Create(&definition); }
"""
SWALLOWS = """
import ctypes, os
try:
    ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libops.so"))
except OSError:
    pass
"""


def module(library, name, body=""):
    return library.compile(MODULE % (name, name, body), "-I", sysconfig.get_path("include"))


def linked_to(library, soname):
    """A library with that name, and one that needs it and has no RPATH to find it by."""
    needed = library.folder / soname
    needed.write_bytes(library.compile("int base(void) { return 1; }", f"-Wl,-soname,{soname}"))
    return needed.read_bytes(), library.compile("int base(); int f() { return base(); }", needed)


def test_every_broken_library_and_import_is_named_at_once(library):
    wheel = library.wheel(
        {
            "demo/__init__.py": SWALLOWS,
            "demo/libops.so": library.compile(
                "int _ZN3c104goneEv(); int f() { _ZN3c104goneEv(); }"
            ),
            "demo/crash.so": library.compile(
                "__attribute__((constructor)) void f(void) { *(volatile int *)0 = 1; }"
            ),
            "demo/_aborts.so": module(library, "_aborts", 'fputs("twice", stderr); abort();'),
            "demo/_fine.so": module(library, "_fine"),
            "needy.py": "import never_declared\n",
        }
    )
    result = library.test(wheel, "--json", "--test-command", "echo $((6 * 7))ran", expect=1)

    assert (result.json["passed"], result.json["failed"]) == (2, 4)
    assert "demo/libops.so: undefined symbol: _ZN3c104goneEv" in result.stderr
    assert "--against-torch" in result.stderr
    assert "load demo/crash.so: crashed with SIGSEGV" in result.stderr
    assert "load demo/_aborts.so:\n  crashed with SIGABRT\n  twice" in result.stderr
    assert "import needy: ModuleNotFoundError: No module named 'never_declared'" in result.stderr
    assert "fix: Add the package that has never_declared to the project's own" in result.stderr
    assert "42ran" not in result.stderr


def test_libraries_that_need_their_package_or_each_other_load(library):
    base, user = linked_to(library, "libbase.so.1")
    needs_package = 'if (!PySys_GetObject("ready")) return PyErr_Format(PyExc_ImportError, "no");'
    wheel = library.wheel(
        {
            "demo/__init__.py": "import sys\nsys.ready = True\n__version__ = '0.9'\n",
            "demo/a_user.so": user,
            "demo/lib/libbase.so.1": base,
            "demo/by_symbol.so": library.compile("int f(); int g() { return f(); }"),
            "demo/_late.so": module(library, "_late", needs_package),
            "demo/_dummy.so": module(library, "_dummy", "return NULL;"),
            "demo/plugins/hardware.so": b"meant for another machine",
            "demo.libs/readme.txt": "",
            "tests/__init__.py": "raise RuntimeError",
        }
    )
    result = library.test(wheel, "--json", "--test-skip-libraries", "*/plugins/*")

    assert (result.json["passed"], result.json["skipped"]) == (6, 1)
    assert "by_symbol.so loads only after demo/lib/libbase.so.1, demo/a_user.so" in result.stderr
    assert "demo.__version__ is 0.9, and the wheel's version is 1.0" in result.stderr


def test_a_bundled_library_may_rely_on_the_rpath_of_its_user(library):
    base, middle = linked_to(library, "libbase.so.1")
    (library.folder / "libmiddle.so").write_bytes(middle)
    flags = [f"-L{library.folder}", "-lmiddle", "-Wl,--disable-new-dtags,-rpath,$ORIGIN"]
    top = library.compile("int f(); int g() { return f(); }", *flags)
    files = {"demo/libbase.so.1": base, "demo/libmiddle.so": middle, "demo/top.so": top}
    result = library.test(library.wheel(files), "--json")

    assert result.json["passed"] == 4
    assert "warning" not in result.stderr


def test_without_a_gpu_the_report_says_what_could_not_run(library, actions):
    library.use_new_prefix()
    library.torch("2.14.1+cu130")
    files = {
        "demo/__init__.py": "import torch\n__version__ = '1.0'\n",
        "demo/kernels.so": library.compile("int f() { return 1; }"),
        "demo/driver.so": linked_to(library, "libnvidia-absent.so.1")[1],
        "second.py": "import torch\n",
    }
    wheel = library.wheel(files, torch="2.14.1+cu130", version="1.0+cu130")
    imports = library.folder / "imports"
    result = library.test(wheel, env=actions.env(STUB_TORCH_IMPORTS=imports))

    assert (actions.outputs["passed"], actions.outputs["skipped"]) == ("3", "1")
    assert "Needs a GPU driver (libnvidia-absent.so.1): load demo/driver.so" in result.stdout
    assert "none of its kernels ran" in actions.summary
    assert "__version__" not in result.output
    assert imports.read_text() == "imported\n" * 3  # For each package, and once for all loads.


def test_an_import_that_hangs_is_named(library):
    wheel = library.wheel({"demo/__init__.py": "import time\ntime.sleep(600)\n"})
    assert "Importing demo timed out" in library.test(wheel, "--test-timeout=4s", expect=1).stderr


def test_the_environments_libstdcxx_stands_in_for_an_older_one(library):
    library.use_new_prefix()
    versions = library.folder / "versions"
    versions.write_text("GLIBCXX_3.4.999 { global: newer; };")
    runtime = library.folder / "libstdc++.so.6"
    flags = ("-Wl,-soname,libstdc++.so.6", f"-Wl,--version-script={versions}")
    runtime.write_bytes(library.compile("int newer(void) { return 1; }", *flags))
    files = {
        "demo/__init__.py": "import ctypes\nctypes.CDLL(__path__[0] + '/libops.so')\n",
        "demo/libops.so": library.compile("int newer(); int f() { return newer(); }", runtime),
    }
    wheel = library.wheel(files)
    assert "It needs a libstdc++ with GLIBCXX_3.4.999" in library.test(wheel, expect=1).stderr

    shutil.copy(runtime, library.prefix / "lib")
    result = library.test(wheel, "--test-command", "python -c 'import demo'")
    assert "This needs GLIBCXX_3.4.999" in result.stderr


def test_two_libraries_that_register_one_operator_on_real_torch(library, torch_wheel, torchship):
    prefix = library.prefix = library.folder / "env"
    variables = {"PIP_FIND_LINKS": torch_wheel.parent}
    torchship(
        "setup-conda", "--prefix", prefix, "--python-version", PYTHON_VERSION, "--compiler=none"
    )
    torchship("install-pytorch", "--prefix", prefix, "--torch-sources=local", env=variables)
    torch = prefix / f"lib/python{PYTHON_VERSION}/site-packages/torch"
    source = """
    #include <torch/library.h>
    TORCH_LIBRARY(demo, m) { m.def("answer() -> int"); }
    """
    built = library.folder / "ops.so"
    flags = [f"-I{torch}/include", f"-L{torch}/lib", "-ltorch_cpu", "-lc10", "-o", built]
    command = ["g++", "-std=c++20", "-shared", "-fPIC", "-x", "c++", "-", *flags]
    subprocess.run(command, input=source.encode(), check=True)
    files = {
        "demo/__init__.py": "import torch\ntorch.ops.load_library(__path__[0] + '/_cpu.so')\n"
        "assert torch.ops.demo.answer\n",
        "demo/_cpu.so": built.read_bytes(),
        "demo/_cuda.so": built.read_bytes(),
    }
    result = library.test(library.wheel(files, tag="py3-none-any"), "--json", env=variables)

    assert (result.json["passed"], result.json["torch-version"]) == (3, "2.13.0+cpu")


def test_a_system_that_cannot_fork_finds_the_same(library, monkeypatch, tmp_path):
    """As on macOS and Windows, each attempt gets a new Python."""
    base, user = linked_to(library, "libbase.so.1")
    needs_package = 'if (!PySys_GetObject("ready")) return PyErr_Format(PyExc_ImportError, "no");'
    library.write(
        {"demo/__init__.py": "import sys\nsys.ready = True\n", "needy.py": "import absent\n"}
    )
    files = {
        "a_user.so": user,
        "libbase.so.1": base,
        "_late.so": module(library, "_late", needs_package),
        "_aborts.so": module(library, "_aborts", 'fputs("twice", stderr); abort();'),
    }
    for name, content in files.items():
        (library.project / "demo" / name).write_bytes(content)
    place = workspace.create(Environment(library.prefix), library.project, tmp_path)
    place.variables["PYTHONPATH"] = str(library.project)
    request = {"torch": False, "site": str(library.project), "packages": ["demo"]}
    request |= {"imports": ["demo", "needy"]}
    request["libraries"] = [str(library.project / "demo" / name) for name in files]

    def results(forks):
        monkeypatch.setattr(platforms.host(), "forks", lambda: forks)
        events = loading.probe(place, request, 60, [place.environment.python])
        found = (each for each in events if each["event"] == "result")
        return [(e["error"], bool(e.get("after")), e["output"][:5]) for e in found]

    assert results(False) == results(True)
    assert results(False)[:4] == [
        *(("", after, "") for after in (True, False, False)),
        ("crashed with SIGABRT", False, "twice"),
    ]
