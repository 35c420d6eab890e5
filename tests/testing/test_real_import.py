"""The import check against a real import, in a plain venv with only what the wheel declares."""

import subprocess
import venv
import zipfile
from dataclasses import dataclass, field

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import forked, servers
from support.binaries import library
from support.installed import ADD, MODULE, NEWER, Installed, python_module
from support.real_torch import PYTHON_VERSION
from support.torch_index import make_torch
from support.wheels import make_wheel
from torchship.testing import public_modules

NAME = "odd_wheel_of_torchship"
INIT = f"{NAME}/__init__.py"
C10 = "import ctypes\nctypes.CDLL(__path__[0] + '/lib/libc10.so')\n"


def module(name, symbol=ADD, body=""):
    return lambda: python_module(name, symbol, body)


def operators(symbol=ADD):
    return lambda: library(imports=(symbol,), needs=("libc10.so",))


def loading(path):
    return f"import ctypes\nctypes.CDLL(__path__[0] + {path!r})\n"


# By name: the files and requirements of the packages that a wheel may declare.
OTHERS = {
    "odd_stranger": (
        {
            "odd_stranger/__init__.py": "WHOSE = 'stranger'",
            "odd_stranger/libplain.so": lambda: library(soname="libplain.so"),
            "odd_plugin_stranger.py": "raise RuntimeError('a plugin that users do not have')",
            "odd_twin/__init__.py": "raise RuntimeError('a package that users do not have')",
            "odd_space/__init__.py": "raise RuntimeError('a file that users do not have')",
            "odd_space/stranger.py": "",
            "odd_stranger.pth": "import os, colorsys; os.environ['ODD_STRANGER'] = '1'\n",
            "odd_stranger-1.0.dist-info/entry_points.txt": "[odd]\na = odd_plugin_stranger\n",
        },
        [],
    ),
    "odd_vendoring": (
        {
            "odd_vendoring/__init__.py": "import sys\nsys.path.append(__path__[0] + '/_vendor')\n"
            "import odd_stranger\nassert odd_stranger.WHOSE == 'vendored'\n",
            "odd_vendoring/_vendor/odd_stranger.py": "WHOSE = 'vendored'",
        },
        [],
    ),
    "odd_hooked": (
        {"odd_hooked.pth": "odd_inner\n", "odd_inner/odd_hooked.py": "", "odd_space/mine.py": ""},
        ["odd_deep; extra == 'more'"],
    ),
    "odd_deep": ({"odd_deep.py": ""}, []),
}


@dataclass(frozen=True)
class Odd:
    """`use` is what its user runs. `refusal` is why we refuse it although that works."""

    works: bool
    code: str | None = ""
    files: dict = field(default_factory=dict)
    requires: tuple = ()
    use: str = f"import {NAME}"
    refusal: str = ""


BACKEND = {f"odd_backend.{MODULE}": module("odd_backend")}
INNER = {f"{NAME}/_C.{MODULE}": module("_C")}
CALL = f"import {NAME}; {NAME}.run()"
PLAIN = "/../odd_stranger/libplain.so"
TABLE = {
    "undeclared package": Odd(False, "import odd_stranger"),
    "optional package": Odd(True, "try:\n import odd_plugin_stranger\nexcept ImportError:\n pass"),
    "vendored copy of an undeclared package": Odd(
        True, "import odd_vendoring", {}, ("odd_vendoring",)
    ),
    "own module behind an undeclared package": Odd(True, "import odd_twin", {"odd_twin.py": ""}),
    "namespace with a stranger's __init__": Odd(True, "import odd_space.mine", {}, ("odd_hooked",)),
    "stranger's part of a namespace": Odd(False, "import odd_space.stranger", {}, ("odd_hooked",)),
    "declared .pth": Odd(True, "import odd_hooked", {}, ("odd_hooked",)),
    "variable of a stranger's .pth": Odd(False, "import os\nos.environ['ODD_STRANGER']"),
    "module of a stranger's .pth": Odd(False, "import sys\nsys.modules['colorsys']"),
    "extra of a requirement": Odd(True, "import odd_deep", {}, ("odd_hooked[more]",)),
    "extra that was not asked for": Odd(False, "import odd_deep", {}, ("odd_hooked",)),
    "requirement for another Python": Odd(
        False, "import odd_deep", {}, ("odd_deep; python_version < '3'",)
    ),
    "plugins by name": Odd(
        True,
        "import pkgutil\n"
        "[__import__(m.name) for m in pkgutil.iter_modules() if m.name.startswith('odd_plugin')]",
    ),
    "plugins by glob": Odd(
        True,
        "import pathlib\n"
        "[__import__(p.stem) for p in pathlib.Path(__path__[0]).parent.glob('odd_plugin*.py')]",
    ),
    "plugins by entry point": Odd(
        True, "import importlib.metadata as m\n[e.load() for e in m.entry_points(group='odd')]"
    ),
    "stranger's version": Odd(False, "import importlib.metadata as m\nm.version('odd_stranger')"),
    "stranger's library by its path": Odd(False, loading(PLAIN)),
    "declared library by its path": Odd(True, loading(PLAIN), {}, ("odd_stranger",)),
    "must come before torch": Odd(
        True, "import sys\nassert 'torch' not in sys.modules\nimport torch"
    ),
    "spawns a process": Odd(
        True,
        "import multiprocessing as m\np = m.get_context('spawn').Process(target=int)\n"
        "p.start()\np.join()\nassert p.exitcode == 0",
    ),
    "exits": Odd(False, "raise SystemExit"),
    "crashes as Python shuts down": Odd(
        False, "import torch, atexit, os\natexit.register(os.abort)"
    ),
    "extension after torch": Odd(True, "import torch\nfrom . import _C", INNER),
    "extension before torch": Odd(False, "from . import _C\nimport torch", INNER),
    "top-level extension after torch": Odd(
        True, "import torch\nimport os, odd_backend as b", BACKEND
    ),
    "top-level extension before torch": Odd(False, "import odd_backend, torch", BACKEND),
    "top-level extension on first use": Odd(
        True, "import torch\ndef run():\n    from odd_backend import __name__", BACKEND, use=CALL
    ),
    "top-level extension in a submodule": Odd(
        True,
        "",
        {**BACKEND, f"{NAME}/ops.py": "import torch, odd_backend"},
        use=f"import {NAME}.ops",
    ),
    "top-level extension by a computed name": Odd(
        True, "import torch\ndef run(kind='backend'): __import__(f'odd_{kind}')", BACKEND, use=CALL
    ),
    "top-level extension that an extension imports": Odd(
        True,
        "import torch\nfrom . import _C",
        {
            **BACKEND,
            f"{NAME}/_C.{MODULE}": module("_C", body='PyImport_ImportModule("odd_backend");'),
        },
    ),
    "broken top-level extension on first use": Odd(
        False,
        "import torch\ndef run(): import odd_backend",
        {f"odd_backend.{MODULE}": module("odd_backend", NEWER)},
        use=CALL,
    ),
    "top-level library of operators": Odd(
        True,
        "import torch\n" + loading(f"/../odd_ops.{MODULE}"),
        {f"odd_ops.{MODULE}": operators()},
    ),
    "top-level extension that only users import": Odd(
        False, "# import odd_backend", BACKEND, use="import odd_backend"
    ),
    "lone extension that needs torch first": Odd(False, None, {f"{NAME}.so": module(NAME)}),
    "lone extension that needs nothing": Odd(True, None, {f"{NAME}.{MODULE}": module(NAME, "")}),
    "private module for another system": Odd(True, "", {"_odd_windows.py": "import winreg"}),
    "second package that fails": Odd(
        False, "", {"odd_second.py": "import winreg"}, use="import odd_second"
    ),
    "tests that were packaged by mistake": Odd(True, "", {"tests/__init__.py": "import winreg"}),
    "a library for each torch": Odd(
        True,
        "import torch\n" + loading("/torch-2.13/ops.so"),
        {
            f"{NAME}/torch-2.13/ops.so": operators("_ZN3c103oldEv"),
            f"{NAME}/torch-2.14/ops.so": operators("_ZN3c103newEv"),
        },
    ),
    "broken library whose error is caught": Odd(
        True,
        "import torch\ntry:\n from . import _C\nexcept ImportError:\n pass",
        {f"{NAME}/_C.{MODULE}": module("_C", NEWER)},
        refusal=f"undefined symbol: {NEWER}",
    ),
}


def made(files):
    return {name: content() if callable(content) else content for name, content in files.items()}


@pytest.fixture(scope="module")
def links(tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    c10 = library(exports=(ADD, "_ZN3c103oldEv"), soname="libc10.so")
    make_torch(folder, "2.13.0+cpu", code=C10, more={"torch/lib/libc10.so": c10})
    for name, (files, requires) in OTHERS.items():
        make_wheel(folder, name, files=made(files), requires=requires)
    return folder


def plain_venv(prefix, *arguments):
    venv.create(prefix, symlinks=True)
    return Installed(prefix).uv_install(*arguments)


@pytest.mark.parametrize("name", TABLE)
def test_the_verdict_is_that_of_a_real_import(name, links, tmp_path):
    odd = TABLE[name]
    files = made(odd.files) | ({} if odd.code is None else {INIT: odd.code})
    wheel = make_wheel(tmp_path, NAME, files=files, requires=["torch", *odd.requires])
    plain = plain_venv(tmp_path / "plain", "--no-index", "--find-links", links, wheel)
    crowded = Installed.venv(tmp_path / "crowded")
    for each in links.iterdir():
        with zipfile.ZipFile(each) as archive:
            archive.extractall(crowded.site)

    ours = forked.run(
        *("test-wheel", wheel, "--prefix", crowded.prefix, "--offline"),
        cwd=tmp_path,
        env={"UV_DEFAULT_INDEX": servers.unreachable_url()},
        expect=None,
    )

    assert plain.runs(odd.use) == odd.works
    assert ours.code == (0 if odd.works and not odd.refusal else 1), ours.output
    assert odd.refusal in ours.stderr


@pytest.mark.slow
def test_real_torch_s_extension_builder_imports_beside_an_undeclared_packaging(
    torchship, torch_wheel, tmp_path
):
    """setuptools has its own copy of `packaging`, in a folder at the end of sys.path."""
    code = {INIT: "from torch.utils.cpp_extension import load"}
    wheel = make_wheel(tmp_path, NAME, files=code, requires=["torch"])
    subprocess.run(["uv", "venv", "-q", "--python", PYTHON_VERSION, tmp_path / "env"], check=True)
    environment = Installed(tmp_path / "env").uv_install(torch_wheel, wheel)
    assert environment.runs(f"import {NAME}")
    environment.uv_install("packaging")
    assert torchship("test-wheel", wheel, "--prefix", environment.prefix, "--json").json["passed"]


IDENTIFIERS = st.from_regex(r"m[a-z_]{2,8}", fullmatch=True)
FORMS = [
    "import {0}",
    "import os.path as p, {0}.inner as i  # why",
    "try: import {0}\nexcept ImportError: pass",
    "def f():\n\tfrom {0}.inner import (\n\t\ta)",
    "x = 1; from {0} import *",
    "importlib.import_module('{0}')",
]


@given(IDENTIFIERS, IDENTIFIERS, st.sampled_from(FORMS), st.sampled_from(["\n", "\r\n"]))
def test_code_names_the_module_that_it_imports_and_no_other(module, other, form, end):
    code = f"{form.format(module)}\n# import {other}\nfrom . import {other}\n".replace("\n", end)
    assert public_modules.is_named_in(code, module)
    assert public_modules.is_named_in(code, other) == (other == module)
