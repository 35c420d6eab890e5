"""repair-wheel, with the real delvewheel, and in the slow tests the real delocate."""

import io
import zipfile

import pytest

from support import DEV_DIR, binaries, projects
from support.linked import MAC_TAG, WINDOWS_TAG, dll, dylib, fat
from support.other_systems import BOTH, MACOS, WINDOWS
from support.wheels import make_wheel
from torchship import platforms
from torchship.environment import spec
from torchship.model.cell import Platform
from torchship.provision import conda_packages
from torchship.wheel.audit import audit
from torchship.wheelfile.archive import read_info

MODULE = ("PyInit__C",)


@pytest.fixture
def repair(torchship, tmp_path):
    """`lib` holds the libraries, and `site` torch and the other packages."""

    def run(system, files, *more, lib=None, site=None, tag=None, **options):
        projects.write(tmp_path / "site", system.torch_files("2.13.0") | (site or {}))
        projects.write(tmp_path / "my lib", {"README": "", **(lib or {})})
        raw = make_wheel(tmp_path / "raw", tag=tag or system.tag, files=files)
        arguments = [raw, "--built-against=site", "--library-dirs=my lib", *more]
        result = torchship("repair-wheel", *arguments, **options)
        return result, next(tmp_path.glob("wheelhouse/*.whl"), None)

    return run


def test_with_json_nothing_else_is_printed(repair):
    result, wheel = repair(WINDOWS, {"demo/_C.pyd": dll(exports=MODULE)}, "--json")
    assert result.json["wheels"] == [str(wheel)]


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def linking(path, member):
    binary_format = platforms.binary_format(read_info(path).platform)
    return binary_format.read(member, io.BytesIO(members(path)[member])).linking


def is_clean(path):
    report = audit(path)
    assert [*report.errors, *report.warnings] == []
    return True


@pytest.mark.parametrize("system", BOTH, ids=repr)
def test_a_wheel_that_needs_only_torch_is_pinned_and_otherwise_unchanged(repair, system):
    module = system.extension(torch_cpu=[system.add])
    _, path = repair(system, {system.module: module}, env={"PATH": ""})
    assert members(path)[system.module] == module and is_clean(path)
    assert (read_info(path).requires_dist, read_info(path).record) == (("torch==2.13.*",), None)


@pytest.mark.parametrize("system", BOTH, ids=repr)
def test_a_library_that_is_really_missing_is_never_ignored(repair, system):
    files = {system.module: system.extension(torch_cpu=[system.add], one=["a"], two=["b"])}
    result, path = repair(system, files, expect=4)
    assert path is None and "nowhere to be found" in result.stderr
    assert all(system.file_name(name) in result.stderr for name in ("one", "two"))
    assert repair(system, files, "--repair-exclude=*one*,*two*")[1]


@pytest.mark.parametrize("system", BOTH, ids=repr)
def test_a_wheel_that_cannot_load_with_its_torch_is_not_written(repair, system):
    files = {system.module: system.extension(torch_cpu=[system.newer])}
    result, path = repair(system, files, expect=4)
    assert path is None and "at::newer(long)" in result.stderr


def test_bad_requests_are_refused(repair, torchship):
    files = {WINDOWS.module: WINDOWS.extension()}
    for arguments, message in [
        (["--output-dir=raw"], "holds a wheel to repair"),
        (["--built-against=raw"], "is not an installed torch"),
        (["--library-dirs=absent"], "is no folder"),
        (["--library-dirs=site/torch"], "lies among the installed packages"),
    ]:
        assert message in repair(WINDOWS, files, *arguments, expect=2)[0].stderr
    assert "A pure wheel" in repair(WINDOWS, files, tag="py3-none-any", expect=2)[0].stderr
    result, _ = repair(WINDOWS, {MACOS.module: MACOS.extension()}, tag=MAC_TAG, expect=2)
    assert "is not a macOS build of torch" in result.stderr


def test_a_linux_wheel_is_repaired_too(repair):
    site = {"torch/lib/libc10.so": binaries.library()}
    files = {"demo/_C.so": binaries.library(needs=("libhelper.so",))}
    lib = {"libhelper.so": binaries.library(soname="libhelper.so")}
    _, path = repair(WINDOWS, files, lib=lib, site=site, tag=binaries.RAW_TAG)
    assert "manylinux_2_28" in path.name and is_clean(path)
    assert any(name.startswith("demo.libs/libhelper-") for name in members(path))


def test_delvewheel_bundles_all_but_what_torch_ships(repair):
    shipped = ("torch_cpu.dll", "libiomp5md.dll", "only_this_torch.dll", "MSVCP140.dll")
    needs = {**dict.fromkeys(shipped, ()), "torch_cpu.dll": [WINDOWS.add], "HELPER.dll": ["help"]}
    files = {
        "space/demo/__init__.py": "from . import _C\n",
        "space/demo/_C.pyd": dll(exports=MODULE, needs={**needs, "own.dll": ["own"]}),
        "space/demo/own.dll": dll(exports=["own"], needs={"deep.dll": ["deep"]}),
    }
    lib = {name: dll() for name in (*shipped, "unneeded.dll")}
    lib["deep.dll"] = dll(exports=["deep"])
    lib["Helper.DLL"] = dll(
        exports=["help"], needs={"deep.dll": ["deep"], "c10.dll": ["c10_value"]}
    )
    site = {"torch/lib/only_this_torch.dll": dll()}
    _, path = repair(WINDOWS, files, lib=lib, site=site)
    first = path.read_bytes()
    held = members(path)
    helper, deep = sorted(n.partition("/")[2] for n in held if n.startswith("demo.libs/"))
    assert helper.startswith("Helper-") and deep.startswith("deep-")
    assert helper.lower() in linking(path, "space/demo/_C.pyd").needed
    assert linking(path, "space/demo/own.dll").needed == (deep,)
    assert (
        b"add_dll_directory" in held["space/demo/__init__.py"] and "space/__init__.py" not in held
    )
    assert repair(WINDOWS, files, lib=lib, site=site)[1].read_bytes() == first


def test_a_dll_for_another_processor_is_not_taken(repair):
    files = {WINDOWS.module: WINDOWS.extension(helper=["help"])}
    lib = {"helper.dll": dll(exports=["help"], machine="arm64")}
    assert (
        "needs helper.dll" in repair(WINDOWS, files, lib=lib, tag=WINDOWS_TAG, expect=4)[0].stderr
    )


def test_the_tag_rises_to_what_the_binaries_need(repair):
    result, path = repair(MACOS, {MACOS.module: dylib(exports=MODULE, oldest="14.0")})
    assert path.name.endswith("macosx_14_0_arm64.whl") and is_clean(path)
    assert "demo/_C.so is built for macOS 14.0" in result.stderr


def test_without_apple_s_programs_it_says_which_to_install(repair):
    files = {MACOS.module: dylib(exports=MODULE, rpaths=["/Users/runner/lib"])}
    result, path = repair(MACOS, files, env={"PATH": ""}, expect=2)
    assert path is None and "otool, install_name_tool, codesign must be on PATH" in result.stderr
    assert "cctools_impl_osx-arm64" in result.stderr


@pytest.fixture(scope="module")
def cctools():
    packages = ("cctools_impl_osx-arm64", "sigtool-codesign")
    wanted = spec.Spec(platform=Platform.host(), python=None, packages=packages)
    return {"PATH": conda_packages.ensure(wanted, DEV_DIR / "envs" / "cctools").variables()["PATH"]}


@pytest.mark.slow
def test_delocate_bundles_all_but_what_torch_and_the_system_have(repair, cctools, tmp_path):
    needs = {
        f"{tmp_path}/site/torch/lib/libtorch_cpu.dylib": [MACOS.add],
        "/opt/homebrew/opt/libomp/lib/libomp.dylib": (),
        "@rpath/libc++.1.dylib": (),
        "@rpath/libhelper.dylib": ["help"],
        "/Users/runner/build/libown.dylib": (),
        "@rpath/libpeer.dylib": (),
    }
    files = {
        "demo/_C.so": dylib(exports=MODULE, needs=needs, rpaths=["/tmp/x", "/opt/y", "/tmp/x"]),
        "demo/lib/libown.dylib": dylib("@rpath/libown.dylib"),
    }
    inner = {"@loader_path/more/libdeep.dylib": (), "@rpath/libc10.dylib": ["c10_value"]}
    lib = {name: dylib(f"@rpath/{name}") for name in ("libomp.dylib", "libc++.1.dylib")}
    lib["libhelper.dylib"] = dylib("@rpath/libhelper.dylib", exports=["help"], needs=inner)
    lib["more/libdeep.dylib"] = dylib("@rpath/libdeep.dylib", oldest="13.0", rpaths=["/opt/lib"])
    site = {"peer/libpeer.dylib": dylib("@rpath/libpeer.dylib")}
    _, path = repair(MACOS, files, "--waive=libraries", lib=lib, site=site, env=cctools)

    bundled = {"demo.dylibs/libhelper.dylib", "demo.dylibs/libdeep.dylib"}
    assert {name for name in members(path) if "dist-info" not in name} == {*files, *bundled}
    module = linking(path, "demo/_C.so")
    assert set(module.install_names) == {
        "@rpath/libtorch_cpu.dylib",
        "@rpath/libomp.dylib",
        "/usr/lib/libc++.1.dylib",
        "@loader_path/../demo.dylibs/libhelper.dylib",
        "@loader_path/lib/libown.dylib",
        "@rpath/libpeer.dylib",
        "/usr/lib/libSystem.B.dylib",
    }
    assert module.search_path == ("@loader_path/../torch/lib", "@loader_path/../peer")
    assert (
        "@loader_path/libdeep.dylib" in linking(path, "demo.dylibs/libhelper.dylib").install_names
    )
    assert path.name.endswith("macosx_13_0_arm64.whl")
    # The wheel does not require the package that has it.
    (error,) = audit(path).errors
    assert "has libpeer.dylib, needed" in error.message and not audit(path).warnings


@pytest.mark.slow
def test_delocate_repairs_both_halves_of_a_universal_wheel(repair, cctools):
    def both(name="", **more):
        return fat(*(dylib(name, architecture=each, **more) for each in ("arm64", "x86_64")))

    files = {"demo/_C.so": both(exports=MODULE, needs={"/opt/local/libhelper.dylib": ()})}
    options = {"tag": MAC_TAG.replace("arm64", "universal2"), "env": cctools}
    half = {"libhelper.dylib": dylib("/opt/local/libhelper.dylib")}
    assert "nowhere to be found" in repair(MACOS, files, lib=half, expect=4, **options)[0].stderr
    whole = {"libhelper.dylib": both("/opt/local/libhelper.dylib")}
    _, path = repair(MACOS, files, lib=whole, **options)
    assert is_clean(path) and linking(path, "demo.dylibs/libhelper.dylib").runs_on("x86_64")
