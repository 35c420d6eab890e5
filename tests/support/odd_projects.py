"""Small projects with the habits of real ones. `demo.value()` of each gives its @VALUE@."""

from dataclasses import dataclass

# What their builds may install.
REQUIREMENTS = (
    *("setuptools", "wheel", "setuptools-scm", "hatchling", "hatch-vcs", "flit-core"),
    *("poetry-core", "pdm-backend", "uv-build", "scikit-build-core", "meson-python", "patchelf"),
    *("cython", "cffi", "pybind11", "tomli-w", "pyyaml"),
)


@dataclass(frozen=True)
class Odd:
    """`then` is shell text that runs after the commit. Without `git` there is none.

    Where torchship means to differ from pip, `refusal` has words of its error, or `pip_fails`.
    `sdist` has words of the refusal of its source distribution, which pip cannot build either.
    """

    files: dict
    git: bool = True
    then: str = ""
    folder: str = "."
    refusal: str = ""
    pip_fails: bool = False
    sdist: str = ""

    @property
    def compiles(self):
        return any(name.endswith((".c", ".cpp", ".pyx")) for name in self.files)


def pyproject(requires="setuptools", backend="setuptools.build_meta", more="", version="1.0"):
    stated = f'version = "{version}"' if version else 'dynamic = ["version"]'
    return (
        f'[build-system]\nrequires = {requires.split()}\nbuild-backend = "{backend}"\n'
        f'[project]\nname = "demo"\ndescription = "A demo"\n{stated}\n{more}\n'
    )


def setup(arguments="", before=""):
    return (
        f"from setuptools import Extension, setup\n{before}\n"
        f'setup(name="demo", version="1.0", packages=["demo"], {arguments})\n'
    )


def module(expression="VALUE", before='#include "value.h"'):
    return f"""\
#include <Python.h>
{before}
static PyObject *value(PyObject *self, PyObject *no) {{ return PyLong_FromLong({expression}); }}
static PyMethodDef methods[] = {{{{"value", value, METH_NOARGS, 0}}, {{0}}}};
static struct PyModuleDef core = {{PyModuleDef_HEAD_INIT, "core", 0, -1, methods}};
PyMODINIT_FUNC PyInit_core(void) {{ return PyModule_Create(&core); }}
"""


def extension(arguments="", before="", sources=("core.c",), more=""):
    made = f'Extension("demo.core", {list(sources)}, {arguments})'
    return setup(f"ext_modules=[{made}], {more}", before)


def reads(path):
    return f"value = lambda: int(open(__path__[0] + '/' + {path!r}).read())\n"


PURE = "value = lambda: @VALUE@\n"
PACKAGE = {"demo/__init__.py": PURE}
WRITES = "open('demo/__init__.py', 'w').write(f'value = lambda: {number}')"
NATIVE = {
    "demo/__init__.py": "from .core import value\n",
    "MANIFEST.in": "global-include *.h *.inc *.bin *.txt *.c *.py *.rsp Makefile\n",
    "value.h": "#define VALUE @VALUE@\n",
    "core.c": module(),
    "setup.py": extension(),
}
# Its operator registers itself, so no link misses it when its object is empty.
REGISTERED = {
    **NATIVE,
    "core.c": module("registered", "int registered;"),
    "op.c": '#include "value.h"\nextern int registered;\n'
    "__attribute__((constructor)) static void add(void) { registered = VALUE; }\n",
}
BYTES = 'extern const int number __attribute__((visibility("hidden")));'
ASSEMBLY = ".section .rodata\n.globl number\n.hidden number\nnumber:\n"
NO_STACK = '\n.section .note.GNU-stack,"",%progbits\n'
CMAKE = """\
cmake_minimum_required(VERSION 3.26)
project(demo C)
{}
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
Python_add_library(core MODULE WITH_SOABI core.c op.c)
target_include_directories(core PRIVATE ${{CMAKE_BINARY_DIR}})
install(TARGETS core DESTINATION demo)
{}
"""
MESON = """\
project('demo', 'c')
py = import('python').find_installation(pure: false)
{}
py.extension_module('core', 'core.c', install: true, subdir: 'demo', {})
py.install_sources('demo/__init__.py', subdir: 'demo')
"""
# A compiler cache as a project might write one. It lies outside the sources.
LAUNCHER = """\
import hashlib, os, pathlib, shutil, subprocess, sys
command = sys.argv[1:]
key = hashlib.sha256(subprocess.check_output([command[0], "-E", "-P", "op.c"])).hexdigest()
kept = pathlib.Path(os.environ["OWN_CACHE"], key)
if not kept.exists():
    subprocess.check_call(command)
    shutil.copy("op.o", kept)
shutil.copy(kept, "op.o")
"""
BACKEND = """\
from setuptools.build_meta import *
from setuptools import build_meta
def get_requires_for_build_wheel(config_settings=None):
    return ["tomli-w"]
def build_wheel(*arguments, **options):
    import tomli_w
    open("demo/made.py", "w").write(tomli_w.dumps({"number": @VALUE@}))
    return build_meta.build_wheel(*arguments, **options)
"""
LENIENT = """\
from setuptools.command.build_ext import build_ext
class Lenient(build_ext):
    def build_extension(self, extension):
        try:
            super().build_extension(extension)
        except Exception:
            pass
"""
COMPILES_FIRST = """\
import subprocess
from setuptools.command.build_ext import build_ext
class First(build_ext):
    def run(self):
        subprocess.check_call({!r}, shell=True)
        super().run()
"""


def without(files, *names):
    return {name: text for name, text in files.items() if name not in names}


def cmake(before="", after="", **files):
    config = pyproject("scikit-build-core", "scikit_build_core.build")
    own = {"pyproject.toml": config, "CMakeLists.txt": CMAKE.format(before, after)}
    return {**without(REGISTERED, "setup.py"), **own, **files}


def meson(before="", arguments=""):
    own = {"pyproject.toml": pyproject("meson-python", "mesonpy")}
    return {**without(NATIVE, "setup.py"), **own, "meson.build": MESON.format(before, arguments)}


def made_first(command, **files):
    """The project makes op.o by a command of its own."""
    script = extension(
        "extra_objects=['op.o']",
        COMPILES_FIRST.format(command),
        more="cmdclass={'build_ext': First}",
    )
    return {**REGISTERED, "setup.py": script, ".gitignore": "*.o\n", **files}


def inline(directive, **files):
    text = f'{BYTES}\n__asm__({ASSEMBLY!r} {directive} "\\n.text");'.replace("'", '"')
    return {**NATIVE, "core.c": module("number", text), **files}


def assembled(name, text, flags="", **files):
    made = made_first(f"$CC {flags} -c {name} -o op.o", **{name: ASSEMBLY + text + NO_STACK})
    return {**made, "core.c": module("number", BYTES), "MANIFEST.in": "include *.*\n", **files}


NUMBER = {"number.inc": ".long @VALUE@\n"}

PROJECTS = {
    # Pure Python.
    "bare-setup-py": Odd({**PACKAGE, "setup.py": setup()}),
    "setup-cfg": Odd(
        {
            "src/demo/__init__.py": PURE + "__version__ = '1.0'\n",
            "setup.py": "import setuptools\nsetuptools.setup()\n",
            "setup.cfg": "[metadata]\nname = demo\nversion = attr: demo.__version__\n"
            "[options]\npackage_dir = =src\npackages = demo\n",
        }
    ),
    "one-module": Odd({"demo.py": PURE, "pyproject.toml": pyproject()}),
    "namespace-with-data": Odd(
        {
            "demo/__init__.py": reads("../common/data/número uno.txt"),
            "common/data/número uno.txt": "@VALUE@",
            "pyproject.toml": pyproject(
                more='[tool.setuptools]\npackages = ["demo", "common.data"]\n'
                'package-data = {"*" = ["*.txt"]}'
            ),
        }
    ),
    "scripts-and-data-files": Odd(
        {
            **PACKAGE,
            "bin/tool": "#!/usr/bin/env python\n",
            "setup.py": setup("scripts=['bin/tool'], data_files=[('share/demo', ['bin/tool'])]"),
        }
    ),
    "version-from-tag": Odd(
        {
            "demo/__init__.py": reads("tracked.txt"),
            "demo/tracked.txt": "@VALUE@",
            "pyproject.toml": pyproject(
                "setuptools setuptools-scm", more="[tool.setuptools_scm]", version=""
            ),
        },
        then="git tag v1.0",
    ),
    "setup-requires-elsewhere": Odd(
        {
            **PACKAGE,
            "MANIFEST.in": "include settings.py\n",
            "settings.py": "from setuptools.command.build_py import build_py\n"
            "class Build(build_py):\n    def run(self):\n        import tomli_w\n"
            "        super().run()\n"
            "MORE = dict(setup_requires=['tomli-w'], cmdclass={'build_py': Build})\n",
            "setup.py": setup("**MORE", "from settings import MORE"),
        }
    ),
    "backend-in-the-tree": Odd(
        {
            "demo/__init__.py": "def value():\n    from .made import number\n    return number\n",
            "tools/backend.py": BACKEND,
            "MANIFEST.in": "graft tools\n",
            "pyproject.toml": pyproject(backend="backend").replace(
                "[project]", 'backend-path = ["tools"]\n[project]'
            )
            + '[tool.setuptools]\npackages = ["demo"]\n',
        }
    ),
    "sources-in-build": Odd(
        {
            "demo/__init__.py": "",
            "build/number.txt": "@VALUE@",
            "dist/names.txt": "",
            "setup.py": setup(
                before=f"open('dist/names.txt')\nnumber = open('build/number.txt').read()\n{WRITES}"
            ),
        },
        git=False,
        sdist="lacks dist/names.txt",
    ),
    "uncommitted-module": Odd(
        {"demo/__init__.py": "from .new import value\n", "new.txt": PURE, "setup.py": setup()},
        then="mv new.txt demo/new.py",
        sdist="git add",
    ),
    "linked-file": Odd(
        {"demo/__init__.py": "from .linked import value\n", "real.py": PURE, "setup.py": setup()},
        then="ln -s ../real.py demo/linked.py && git add . && git commit -qm link",
    ),
    "in-a-subfolder": Odd(
        {
            "NUMBER.txt": "@VALUE@",
            "python/demo/__init__.py": "",
            "python/setup.py": setup(before=f"number = open('../NUMBER.txt').read()\n{WRITES}"),
        },
        folder="python",
        sdist="lacks NUMBER.txt",
    ),
    "torch-in-a-helper": Odd(
        {
            "demo/__init__.py": "",
            "helper.py": "try:\n    import torch\n    number = @VALUE@\n"
            "except ImportError:\n    number = 0\n",
            "MANIFEST.in": "include helper.py\n",
            "pyproject.toml": '[build-system]\nrequires = ["setuptools", "torch"]\n',
            "setup.py": setup(before=f"from helper import number\n{WRITES}"),
        }
    ),
    "hatchling": Odd({**PACKAGE, "pyproject.toml": pyproject("hatchling", "hatchling.build")}),
    "hatchling-hook-and-tag": Odd(
        {
            "src/demo/__init__.py": "from .made import value\n",
            "hatch_build.py": "from hatchling.builders.hooks.plugin.interface import *\n"
            "class Hook(BuildHookInterface):\n    def initialize(self, version, data):\n"
            f"        open('src/demo/made.py', 'w').write({PURE!r})\n",
            "pyproject.toml": pyproject(
                "hatchling hatch-vcs",
                "hatchling.build",
                '[tool.hatch.version]\nsource = "vcs"\n'
                "[tool.hatch.build.targets.wheel.hooks.custom]",
                version="",
            ),
        },
        then="git tag v1.0",
    ),
    "flit": Odd(
        {
            "demo.py": PURE + "__version__ = '1.0'\n",
            "pyproject.toml": pyproject("flit-core", "flit_core.buildapi", version=""),
        }
    ),
    "poetry": Odd(
        {
            **PACKAGE,
            "pyproject.toml": '[build-system]\nrequires = ["poetry-core"]\n'
            'build-backend = "poetry.core.masonry.api"\n[tool.poetry]\nname = "demo"\n'
            'version = "1.0"\ndescription = ""\nauthors = []\n'
            '[tool.poetry.dependencies]\npython = "^3.9"\ntorch = "^2.1"\n',
        }
    ),
    "pdm": Odd(
        {"src/demo/__init__.py": PURE, "pyproject.toml": pyproject("pdm-backend", "pdm.backend")}
    ),
    "uv": Odd({"src/demo/__init__.py": PURE, "pyproject.toml": pyproject("uv-build", "uv_build")}),
    # Compiled by setuptools.
    "c-extension": Odd(NATIVE),
    "header-not-shipped": Odd(without(NATIVE, "MANIFEST.in"), sdist="lacks value.h"),
    "declared-in-pyproject": Odd(
        {
            **without(NATIVE, "setup.py"),
            "pyproject.toml": pyproject(
                more='[tool.setuptools]\next-modules = [{name = "demo.core", sources = ["core.c"]}]'
            ),
        }
    ),
    "stable-abi": Odd(
        {
            **NATIVE,
            "setup.py": extension(
                "py_limited_api=True, define_macros=[('Py_LIMITED_API', '0x03090000')]",
                more="options={'bdist_wheel': {'py_limited_api': 'cp39'}}",
            ),
        }
    ),
    "static-library-first": Odd(
        {
            **NATIVE,
            "core.c": module("number()", "int number(void);"),
            "part.c": '#include "value.h"\nint number(void) { return VALUE; }\n',
            "setup.py": extension(more="libraries=[('part', {'sources': ['part.c']})]"),
        }
    ),
    "one-file-in-two-extensions": Odd(
        {
            **NATIVE,
            "core.c": module("VALUE * FACTOR"),
            "setup.py": setup(
                "ext_modules=[Extension(f'demo.{name}', ['core.c'], define_macros=[('FACTOR', n)])"
                " for name, n in [('core', '1'), ('other.core', '0')]]"
            ),
        }
    ),
    "generated-header": Odd(
        {
            **without(NATIVE, "value.h"),
            "setup.py": extension(before="open('value.h', 'w').write('#define VALUE @VALUE@')"),
        }
    ),
    "generator-program": Odd(
        made_first(
            "$CC -c gen.c && $CC gen.o -o gen && ./gen >value.h && $CC -fPIC -c op.c",
            **{
                "value.h": "",
                "gen.c": "#include <stdio.h>\n"
                'int main() { return !puts("#define VALUE @VALUE@"); }',
            },
        )
    ),
    "response-file": Odd(
        {
            **NATIVE,
            "value.h": "",
            "flags.rsp": "-DVALUE=@VALUE@",
            "setup.py": extension("extra_compile_args=['@flags.rsp']"),
        }
    ),
    "preprocessors-response-file": Odd(
        {
            **NATIVE,
            "value.h": "",
            "flags.rsp": "-DVALUE=@VALUE@",
            "setup.py": extension("extra_compile_args=['-Wp,@flags.rsp']"),
        }
    ),
    "specs-file": Odd(
        {
            **NATIVE,
            "value.h": "",
            "specs.txt": "*cpp_unique_options:\n+ -DVALUE=@VALUE@\n\n",
            "setup.py": extension("extra_compile_args=['-specs=specs.txt']"),
        }
    ),
    "link-time-optimised": Odd(
        {
            **REGISTERED,
            "setup.py": extension(
                "extra_compile_args=['-flto'], extra_link_args=['-flto']",
                sources=["core.c", "op.c"],
            ),
        }
    ),
    "asserts-turned-on": Odd(
        {
            **NATIVE,
            "value.h": "#ifndef NDEBUG\n#define VALUE @VALUE@\n#endif\n",
            "setup.py": extension("undef_macros=['NDEBUG']"),
        }
    ),
    "library-for-ctypes": Odd(
        {
            **NATIVE,
            "core.c": '#include "value.h"\nint number(void) { return VALUE; }\n',
            "demo/__init__.py": "import ctypes, glob\n"
            "value = ctypes.CDLL(glob.glob(__path__[0] + '/core*.so')[0]).number\n",
        }
    ),
    "torchs-headers": Odd(
        {
            **without(NATIVE, "core.c"),
            "core.cpp": module("VALUE + !where()", '#include <c10/where.h>\n#include "value.h"'),
            "pyproject.toml": '[build-system]\nrequires = ["setuptools", "torch"]\n',
            "setup.py": extension(
                "include_dirs=[torch.__path__[0] + '/include']", "import torch", ["core.cpp"]
            ),
        }
    ),
    "cython": Odd(
        {
            "demo/__init__.py": NATIVE["demo/__init__.py"],
            "demo/core.pyx": "def value():\n    return @VALUE@\n",
            "MANIFEST.in": "include demo/*.pyx\n",
            "pyproject.toml": '[build-system]\nrequires = ["setuptools", "cython"]\n',
            "setup.py": setup(
                "ext_modules=cythonize('demo/core.pyx'), include_package_data=False",
                "from Cython.Build import cythonize",
            ),
        }
    ),
    "cffi": Odd(
        {
            **without(NATIVE, "core.c"),
            "demo/__init__.py": "from .core import lib\nvalue = lambda: lib.VALUE\n",
            "bind.py": "import cffi\nffi = cffi.FFI()\nffi.cdef('#define VALUE ...')\n"
            "ffi.set_source('demo.core', '#include \"value.h\"', include_dirs=['.'])\n",
            "pyproject.toml": '[build-system]\nrequires = ["setuptools", "cffi"]\n',
            "setup.py": setup("cffi_modules=['bind.py:ffi']"),
        }
    ),
    # The assembler reads a file that no preprocessor reports.
    "include-in-inline-assembly": Odd(inline(r'".include \"number.inc\""', **NUMBER)),
    "incbin-from-a-macro": Odd(
        inline(r'"." "INCBIN\t" "\"number.bin\""')
        | {
            "setup.py": extension(
                before="open('number.bin', 'wb').write((@VALUE@).to_bytes(4, 'little'))"
            )
        }
    ),
    "include-in-assembly": Odd(assembled("op.s", '.include "number.inc"', **NUMBER)),
    "include-in-preprocessed-assembly": Odd(assembled("op.S", '.include "number.inc"', **NUMBER)),
    "assemblers-response-file": Odd(
        assembled("op.S", ".long N", "-Wa,@flags.rsp", **{"flags.rsp": "--defsym N=@VALUE@"})
    ),
    # A make, a ccache or a launcher of the project's own.
    "make": Odd(
        made_first("make -j", Makefile="op.o: op.c value.h\n\t$(CC) -fPIC -c op.c -o op.o\n")
    ),
    "ccache-with-its-own-settings": Odd(
        made_first(
            "CCACHE_DIR=$OWN_CACHE CCACHE_NODISABLE=1 ccache $CC -fPIC -c op.c -o op.o",
            **{"ccache.conf": "ignore_options = -D*\n"},
        )
    ),
    "caching-launcher": Odd(
        made_first("python launch.py $CC -fPIC -c op.c -o op.o", **{"launch.py": LAUNCHER})
    ),
    "cmake-with-ccache": Odd(
        cmake("find_program(CCACHE ccache REQUIRED)\nset(CMAKE_C_COMPILER_LAUNCHER ${CCACHE})")
    ),
    "cmake-configures-a-header": Odd(
        without(
            cmake(
                "include(CheckSymbolExists)\ncheck_symbol_exists(no_such stdio.h FOUND)\n"
                "if(NOT FOUND)\nset(NUMBER @VALUE@)\nendif()\nconfigure_file(value.in value.h)",
                **{"value.in": "#define VALUE ${NUMBER}\n"},
            ),
            "value.h",
        )
    ),
    "meson": Odd(meson()),
    "meson-static-library": Odd(
        {
            **meson("part = static_library('part', 'op.c', pic: true)", "link_whole: part"),
            **without(REGISTERED, "setup.py"),
        }
    ),
    # Both fail.
    "syntax-error": Odd({**NATIVE, "value.h": "@VALUE@;"}, pip_fails=True, refusal="value.h"),
    "unknown-backend": Odd(
        {**PACKAGE, "pyproject.toml": pyproject(backend="no_such_backend")},
        pip_fails=True,
        refusal="no_such_backend",
    ),
    # pip would make a wheel that lacks a part, or that holds a file which no checkout has.
    "optional-extension-fails": Odd(
        {**NATIVE, "value.h": "@VALUE@;", "setup.py": extension("optional=True")},
        refusal="missing-extension",
    ),
    "failure-is-swallowed": Odd(
        {
            **NATIVE,
            "broken.c": "not C",
            "setup.py": setup(
                "cmdclass={'build_ext': Lenient}, ext_modules=[Extension('demo.core', ['core.c']),"
                " Extension('demo.fast', ['broken.c'])]",
                LENIENT,
            ),
        },
        refusal="missing-extension",
    ),
    "ignored-header": Odd({**NATIVE, ".gitignore": "value.h\n"}, refusal="include-ignored"),
    # Like `pip --no-build-isolation`, torchship builds these. Their users would fail.
    "undeclared-torch": Odd({**PACKAGE, "setup.py": setup(before="import torch")}, pip_fails=True),
    "undeclared-yaml": Odd(
        {**PACKAGE, "setup.py": setup(before="import yaml")},
        pip_fails=True,
        sdist="imports yaml, which it does not declare",
    ),
}
