"""doctor's verdict on many small odd installs, against really importing each."""

import json
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from support import DEV_DIR, binaries
from support.binaries import library
from support.installed import (
    ADD,
    MODULE,
    NEWER,
    TAG,
    Installed,
    causes,
    commands,
    extension,
    python_module,
    torch_files,
)
from torchship.platforms.linux import elf

TORCH = f"""
import ctypes
ctypes.CDLL(__path__[0] + "/lib/libtorch_global_deps.so", ctypes.RTLD_GLOBAL)
ctypes.CDLL(__path__[0] + "/_C.{MODULE}")
"""
LFS = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"
ORIGIN = ("-Wl,-rpath,$ORIGIN",)
OLD_PYTHON = "cpython-39-x86_64-linux-gnu.so"
OWN_CPP = "_Z11launch_gemmv"
FROM_C = "from . import _C"


def loads(*names, mode="ctypes.RTLD_LOCAL"):
    return "".join(f"ctypes.CDLL(__path__[0] + '/{name}', {mode})\n" for name in names)


def with_working_torch(prefix, python=None):
    files = torch_files("2.13.0+cpu") | {"torch/__init__.py": TORCH}
    files["torch/lib/libshared.so"] = library(exports=("for_all",), soname="libshared.so")
    files["torch/lib/libtorch_global_deps.so"] = library(needs=("libshared.so",), flags=ORIGIN)
    made = Installed.venv(prefix, python)
    if python:
        files["torch/_C.so"] = files.pop(f"torch/_C.{MODULE}")
        files["torch/__init__.py"] = TORCH.replace(MODULE, "so")
    made.add("torch", files, "2.13.0+cpu", tag="py3-none-manylinux_2_28_x86_64" if python else TAG)
    return made


@dataclass(frozen=True)
class Odd:
    """`files` are in the package's folder, and so are the `unrecorded`.

    `install` is 'wheel', or the kind of editable install. An `unjudged` one says if it `works`.
    """

    verdict: str
    code: str
    files: dict
    says: str = ""
    requires: tuple = ("torch",)
    unrecorded: dict = field(default_factory=dict)
    install: str = "wheel"
    works: bool = False


def table():
    good, bad, lonely = extension(), extension(NEWER), extension(needs=("libnowhere.so.1",))
    new, old = python_module("_C"), python_module("_C", NEWER)
    helper = library(exports=("helper",), soname="libhelper.so")
    helped = {"libhelper.so": helper, "ops.so": extension(ADD, "helper")}
    ops, both = loads("ops.so"), loads("_conv2d.so", "_conv3d.so")
    globally = loads("libhelper.so", mode="ctypes.RTLD_GLOBAL")
    on_arm = good[:18] + b"\xb7" + good[19:]

    link = subprocess.check_output(["gcc", "-print-file-name=libstdc++.so.6"], text=True)
    cxx_runtime = Path(link.strip()).resolve().name

    def codec(version):
        return extension(needs=(f"libodd.so.{version}",), flags=ORIGIN)

    return {
        "plain": Odd("fits", FROM_C, {f"_C.{MODULE}": new}),
        "numbered_lacks_symbol": Odd(
            "misfit", both, {"_conv2d.so": good, "_conv3d.so": bad}, "torch lacks at::newer"
        ),
        "numbered_undefined": Odd(
            "misfit", both, {"_conv2d.so": good, "_conv3d.so": extension("gone")}
        ),
        "numbered_lacks_library": Odd(
            "unjudged", both, {"_conv2d.so": good, "_conv3d.so": lonely}, "libnowhere.so.1"
        ),
        "numbered_for_each_torch": Odd(
            "misfit",
            loads("torch213/ops2.so", "torch213/ops3.so"),
            {"torch213/ops2.so": good, "torch213/ops3.so": bad, "torch214/ops2.so": bad},
        ),
        "for_each_version_of_a_library": Odd(
            "fits",
            loads("core6.so"),
            {
                "core6.so": codec(6),
                "core7.so": codec(7),
                "libodd.so.6": library(soname="libodd.so.6"),
            },
        ),
        "undefined_c": Odd("misfit", ops, {"ops.so": extension(ADD, "gone")}, "linked to has gone"),
        "undefined_cpp": Odd(
            "misfit", ops, {"ops.so": extension(ADD, OWN_CPP)}, "linked to has launch_gemm()"
        ),
        "undefined_python": Odd("misfit", ops, {"ops.so": extension(ADD, "PyNever_Was")}),
        "undefined_but_weak": Odd(
            "fits",
            ops,
            {
                "ops.so": library(
                    needs=("libc10.so",), source="__attribute__((weak)) int w(); void *p = w;"
                )
            },
        ),
        "of_python_and_libc": Odd(
            "fits", ops, {"ops.so": extension(ADD, "PyList_New", "cos", "puts")}
        ),
        "system_library_by_its_full_name": Odd(
            "fits", ops, {"ops.so": extension(needs=(cxx_runtime,))}
        ),
        "shared_by_torch": Odd("fits", ops, {"ops.so": extension(ADD, "for_all")}),
        "another_library_of_torch": Odd(
            "misfit", ops, {"ops.so": extension(ADD, "sgemm_")}, "not linked to"
        ),
        "unlinked": Odd("misfit", ops, {"ops.so": library(imports=(ADD,))}, requires=()),
        "unlinked_newer": Odd("misfit", ops, {"ops.so": library(imports=(NEWER,))}, requires=()),
        "unlinked_extra": Odd(
            "misfit", ops, {"ops.so": library(imports=(NEWER,))}, requires=("torch; extra == 'a'",)
        ),
        "unlinked_made_global": Odd(
            "unjudged",
            loads("../torch/lib/libc10.so", mode="ctypes.RTLD_GLOBAL") + ops,
            {"ops.so": library(imports=(ADD,))},
            works=True,
        ),
        "sibling_unlinked": Odd("misfit", loads("libhelper.so", "ops.so"), helped),
        "sibling_made_global": Odd("unjudged", globally + ops, helped, works=True),
        "sibling_linked": Odd(
            "fits",
            ops,
            helped | {"ops.so": extension("helper", needs=("libhelper.so",), flags=ORIGIN)},
        ),
        "sibling_with_old_hashes": Odd(
            "fits",
            ops,
            {
                "ops.so": extension("older", needs=("libolder.so",), flags=ORIGIN),
                "libolder.so": library(
                    exports=("older",), soname="libolder.so", flags=("-Wl,--hash-style=sysv",)
                ),
            },
        ),
        "sibling_relies_on_its_user": Odd(
            "fits",
            ops,
            {
                "ops.so": extension(needs=("libinner.so",), flags=ORIGIN),
                "libinner.so": library(imports=(ADD,), soname="libinner.so"),
            },
        ),
        "binary_without_torch": Odd(
            "misfit",
            loads("ops.so", "io.so"),
            {"ops.so": good, "io.so": library(needs=("libnowhere.so.1",))},
        ),
        "hidden_by_unrecorded": Odd(
            "misfit", FROM_C, {"_C.abi3.so": new}, "Delete", unrecorded={f"_C.{MODULE}": old}
        ),
        "mended_by_unrecorded": Odd(
            "risk", FROM_C, {"_C.abi3.so": old}, unrecorded={f"_C.{MODULE}": new}
        ),
        "hides_unrecorded": Odd(
            "fits", FROM_C, {f"_C.{MODULE}": new}, unrecorded={"_C.abi3.so": old}
        ),
        "one_module_for_another_python": Odd(
            "misfit", ops + FROM_C, {"ops.so": good, f"_C.{OLD_PYTHON}": new}
        ),
        "operators_named_for_another_python": Odd(
            "fits",
            loads("ops.so", f"more.{OLD_PYTHON}"),
            {"ops.so": good, f"more.{OLD_PYTHON}": good},
        ),
        "one_library_for_another_processor": Odd(
            "misfit", loads("ops.so", "io.so"), {"ops.so": good, "io.so": on_arm}
        ),
        "for_each_processor": Odd(
            "fits", loads("a/ops.so"), {"a/ops.so": good, "b/ops.so": on_arm}
        ),
        "for_another_system": Odd("misfit", ops, {"ops.so": b"\xcf\xfa\xed\xfe" + bytes(60)}),
        "lfs_pointer": Odd("unreadable", ops, {"ops.so": LFS}, "Git LFS pointer"),
        "error_page": Odd("unreadable", ops, {"ops.so": "<html>Not found</html>"}),
        "linker_script": Odd("fits", ops, {"ops.so": good, "libops.so": "INPUT(ops.so)\n"}),
        "editable_old_abi3": Odd(
            "fits", FROM_C, {"_C.abi3.so": old, f"_C.{MODULE}": new}, install="path"
        ),
        "editable_in_build": Odd(
            "misfit", loads("build/ops.so"), {"build/ops.so": bad}, install="path"
        ),
        "editable_old_build": Odd(
            "fits", ops, {"ops.so": good, "build/ops.so": bad}, install="path"
        ),
        "editable_not_built": Odd("unjudged", FROM_C, {}, install="path"),
        "editable_namespace": Odd("misfit", ops, {"ops.so": bad}, install="namespace"),
        "editable_gone": Odd("unreadable", ops, {"ops.so": good}, "is gone", install="gone"),
    }


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def install(environment, name, odd, sources):
    """Returns the module to import."""
    files = {"__init__.py": f"import ctypes, torch\n{odd.code}", **odd.files}
    if odd.install == "wheel":
        environment.add(name, {f"{name}/{n}": files[n] for n in files}, requires=odd.requires)
        write(environment.site / name, odd.unrecorded)
        return name
    source, module = sources / name, f"space.{name}" if odd.install == "namespace" else name
    write(source / module.replace(".", "/"), files)
    info = environment.add(name, {f"{name}.pth": str(source)}, requires=odd.requires)
    address = {"url": source.as_uri(), "dir_info": {"editable": True}}
    write(info, {"direct_url.json": json.dumps(address)})
    if odd.install == "gone":
        shutil.rmtree(source)
    return module


def test_each_verdict_is_that_of_a_real_import(doctor, tmp_path):
    environment, odds = with_working_torch(tmp_path / "env"), table()
    modules = {name: install(environment, name, odds[name], tmp_path / "src") for name in odds}

    found = doctor(environment, expect=4)

    ours = {name.replace("-", "_"): entry for name, entry in found.of.items()}
    assert {name: ours[name]["verdict"] for name in ours} == {
        "torch": "fits",
        **{name: odd.verdict for name, odd in odds.items()},
    }
    assert {name: environment.runs(f"import {modules[name]}") for name in odds} == {
        name: odd.works or odd.verdict in ("fits", "risk") for name, odd in odds.items()
    }
    assert [name for name, odd in odds.items() if odd.says not in found.stderr] == []
    assert causes(ours["undefined_cpp"]) == ["undefined-symbol"]
    assert not ours["undefined_cpp"]["missing"] and not commands(ours["hidden_by_unrecorded"])
    assert ours["for_each_version_of_a_library"]["passed-over"] == [
        "for_each_version_of_a_library/core7.so"
    ]


def test_a_symbol_that_torch_itself_lacks(doctor, tmp_path):
    environment = with_working_torch(tmp_path / "env")
    needy = library(imports=("ncclCommRegister",), soname="libtorch_cpu.so")
    write(environment.site / "torch/lib", {"libtorch_cpu.so": needy})
    assert "has ncclCommRegister" in doctor(environment, expect=4).json["report"]
    assert not environment.runs("import torch")


def test_numpy_s_abi_with_real_numpys(doctor, tmp_path):
    # NumPy 1 has no wheel for the newest Pythons, and the tools' own is 3.11.
    tools = DEV_DIR / "programs"
    environment = with_working_torch(tmp_path / "env", tools / "bin/python")
    own = {"include": tools / "include/python3.11"}
    head = "\n#include <numpy/arrayobject.h>\n"
    builds = {"for_1": ("1.26.4", 0x11), "for_2": ("2.2.6", 0x11), "only_2": ("2.2.6", 0x12)}
    for name, (version, api) in builds.items():
        environment.uv_install(f"numpy=={version}")
        (include,) = environment.site.glob("numpy/*core/include")
        flags = ("-w", f"-I{include}", f"-DNPY_TARGET_VERSION={api}")
        binary = python_module("_C", body="import_array();", head=head, flags=flags, **own)
        files = {f"{name}/__init__.py": f"import torch\n{FROM_C}", f"{name}/_C.so": binary}
        environment.add(name, files, tag="cp311-cp311-manylinux_2_28_x86_64")
    bindings = environment.site / "for_1/_C.so"
    shutil.copy(bindings, environment.site / "torch/lib/libtorch_python.so")

    def misfits():
        found = doctor(environment, expect=4)
        failing = [name for name in builds if not environment.runs(f"import {name}")]
        assert found.json["misfits"] == [name.replace("_", "-") for name in failing]
        return failing, found

    failing, found = misfits()
    assert failing == ["for_1"] and "NumPy:     2.2.6" in found.json["report"]
    assert causes(found.of["torch"]) == ["new-numpy"] and found.of["torch"]["verdict"] == "risk"
    assert [each.rpartition(" ")[2] for each in commands(found.of["for-1"])] == ["'numpy<2'"]
    environment.uv_install("numpy==1.26.4")
    assert misfits()[0] == ["only_2"]
    subprocess.run(
        ["uv", "pip", "uninstall", "-q", "--python", environment.python, "numpy"], check=True
    )
    assert misfits()[0] == list(builds)


SYMBOLS = st.sets(st.from_regex(r"s_[A-Za-z0-9_]{1,12}", fullmatch=True), max_size=30)


@settings(max_examples=15)
@given(SYMBOLS, SYMBOLS, st.sampled_from(["gnu", "sysv"]))
def test_the_quick_readers_of_symbols_agree_with_the_linker(tmp_path, exports, imports, style):
    imports -= exports
    flags = [f"-Wl,--hash-style={style}"]
    path = binaries.build(tmp_path / "lib.so", exports=exports, imports=imports, flags=flags)
    with path.open("rb") as file:
        parsed = elf.ElfFile(file)
        assert parsed.exported({*exports, *imports, *(f"{e}?" for e in exports)}) == exports
        assert set(parsed.unversioned_imports()) == imports
