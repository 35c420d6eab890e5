"""All of a build for macOS that is not Apple's compiler or loader, on real Mach-O files."""

import json
import os
import venv
import zipfile

import pytest

from support import DEV_DIR, projects
from support.linked import dylib
from support.other_systems import BOTH, MACOS
from support.torch_index import make_torch
from torchship.builder import build
from torchship.builder.commands import BuildOptions
from torchship.builder.run import Run
from torchship.core.errors import BadInputError, UserCommandError
from torchship.environment import spec
from torchship.environment.prefix import Environment
from torchship.model.cell import Compiler, Platform
from torchship.model.row import Row
from torchship.platforms.macos import host, macho
from torchship.provision import conda_packages
from torchship.pytorch.commands import TorchOptions
from torchship.wheelfile.archive import read_info

MAC = Platform.parse("macos")
# Each takes only the words that its manual has for this.
XCODE_SELECT = '[ "$*" = --print-path ] || exit 64; [ -d "$XCODE" ] || exit 2; echo "$XCODE"'
XCRUN = """
[ -d "$XCODE" ] || { echo "opened a window" > "$XCODE.window"; exit 1; }
case $* in
"--sdk macosx --show-sdk-path") echo "$XCODE/MacOSX.sdk" ;;
"--sdk macosx --find clang" | "--sdk macosx --find clang++") echo "$XCODE/bin/$4" ;;
*) exit 64 ;;
esac
"""
CLANG = """
[ "$1" = --version ] || [ "$SDKROOT" = "$XCODE/MacOSX.sdk" ] || exit 1
exec {tools}/bin/clang --no-default-config --target=arm64-apple-darwin "$@"
"""
BUILD = """
$CC $ARCHFLAGS -Ifirst -Isecond -c ops.c -o ops.o
$CC $ARCHFLAGS $LDFLAGS -fuse-ld=lld -nostdlib -bundle -Wl,-undefined,dynamic_lookup ops.o \
    "$TORCH_DIR/lib/libtorch_cpu.dylib" "$TORCH_DIR/lib/libomp.dylib" \
    "$VIRTUAL_ENV/lib/libhelper.dylib" -Wl,-rpath,"$VIRTUAL_ENV/lib" -o demo/ops.so
mkdir demo-1.0.dist-info
tag=py3-none-$(echo "$_PYTHON_HOST_PLATFORM" | tr .- __)
printf 'Metadata-Version: 2.1\\nName: demo\\nVersion: 1.0\\n' > demo-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: false\\nTag: %s\\n' "$tag" > demo-1.0.dist-info/WHEEL
touch demo-1.0.dist-info/RECORD
python -m zipfile -c "$TORCHSHIP_WHEEL_DIR/demo-1.0-$tag.whl" demo demo-1.0.dist-info
"""
SOURCE = """#include "value.h"
int aoti_torch_get_dim(void), help(void);
const char *file = __FILE__;
int op(void) { return aoti_torch_get_dim() + help() + VALUE; }
"""


def write(folder, files):
    projects.write(folder, files)
    for name in files:
        (folder / name).chmod(0o755)
    return folder


class Mac:
    """A virtual environment with a stand-in torch, and a machine that has no Xcode yet."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.environment = folder, Environment(folder / "env")
        venv.create(self.environment.prefix, symlinks=True)
        zipfile.ZipFile(make_torch(folder, "2.13.0")).extractall(self.environment.site_packages)
        libraries = {
            "libc10.dylib": dylib("@rpath/libc10.dylib", oldest="14.0"),
            "libtorch_cpu.dylib": MACOS.library("torch_cpu", "aoti_torch_get_dim"),
            "libomp.dylib": dylib("/opt/homebrew/opt/libomp/lib/libomp.dylib"),
        }
        write(self.environment.site_packages / "torch/lib", libraries)
        helper = dylib("@rpath/libhelper.dylib", exports=["help"])
        write(self.environment.prefix, {"lib/libhelper.dylib": helper})
        programs = {"xcode-select": XCODE_SELECT, "xcrun": XCRUN}
        write(folder / "bin", {name: f"#!/bin/sh\n{text}" for name, text in programs.items()})
        monkeypatch.setenv("PATH", f"{folder / 'bin'}:{os.environ['PATH']}")
        monkeypatch.setenv("XCODE", str(folder / "xcode"))
        monkeypatch.setenv("TORCHSHIP_CACHE_DIR", str(folder / "cache"))
        sources = {"ops.c": SOURCE, "second/value.h": "#define VALUE 1\n", "demo/__init__.py": ""}
        self.project = write(folder / "project", sources)

    def build(self, command=BUILD, **variables):
        options = BuildOptions(build_command=command, environment=variables)
        run = Run(project=self.project, sources=TorchOptions(), build=options, platform=MAC)
        row = Row(build.cell_of(self.environment, MAC))
        return build.in_environment(self.environment, run, row, self.folder / "wheels")


@pytest.fixture
def mac(tmp_path, monkeypatch):
    return Mac(tmp_path, monkeypatch)


@pytest.fixture(scope="module")
def tools():
    # cctools accepts only one version of clang, so the solver chooses it.
    packages = ("cctools_impl_osx-arm64", "sigtool-codesign", "clang", "lld", "ccache")
    wanted = spec.Spec(platform=Platform.host(), python=None, packages=packages)
    return conda_packages.ensure(wanted, DEV_DIR / "envs" / "for-macos").prefix


@pytest.mark.slow
def test_a_build_fits_torch_is_repaired_and_goes_through_the_cache(tools, mac, monkeypatch):
    clang = f"#!/bin/sh\n{CLANG.format(tools=tools)}"
    write(mac.folder / "xcode", {"bin/clang": clang, "bin/clang++": clang, "MacOSX.sdk/a": ""})
    monkeypatch.setenv("PATH", f"{tools}/bin:{os.environ['PATH']}")

    def built(**variables):
        made = mac.build(**variables)
        return str(made.cache_use), made.wheel.name, made.wheel.read_bytes()

    first = mac.build()
    assert first.wheel.name == "demo-1.0-py3-none-macosx_14_0_arm64.whl"
    record = read_info(first.wheel).record
    assert (record.platform, record.compiler) == (MAC, Compiler("system"))
    with zipfile.ZipFile(first.wheel) as wheel, wheel.open("demo/ops.so") as module:
        assert set(macho.linking(module, ("arm64",)).install_names) == {
            "@rpath/libtorch_cpu.dylib",
            "@rpath/libomp.dylib",
            "@loader_path/../demo.dylibs/libhelper.dylib",
        }
        assert str(mac.folder).encode() not in wheel.read("demo/ops.so")
    assert str(first.cache_use) == "0 of 1"

    content = first.wheel.read_bytes()
    assert built() == ("1 of 1", first.wheel.name, content)
    assert built(MACOSX_DEPLOYMENT_TARGET="15.0")[:2] == (
        "0 of 1",
        "demo-1.0-py3-none-macosx_15_0_arm64.whl",
    )
    assert str(mac.build(f"export MACOSX_DEPLOYMENT_TARGET=14.5{BUILD}").cache_use) == "0 of 1"
    for header in ("second/value.h", "first/value.h"):
        write(mac.project, {header: f"#define VALUE {len(header)}\n"})
        use, _, changed = built()
        assert use == "0 of 1" and changed != content
        content = changed

    write(mac.project, {"ops.c": f'{SOURCE}__asm__(".include \\"more.inc\\"");\n'})
    for number in (1, 2):
        write(mac.project, {"more.inc": f".data\n.long {number}\n"})
        made = mac.build()
        assert ".include" in made.cache_use.files[0].obstacle and made.wheel.read_bytes() != content
        content = made.wheel.read_bytes()


def test_with_no_xcode_the_error_says_what_to_install(mac):
    with pytest.raises(UserCommandError) as failure:
        mac.build('"$CC" -c ops.c')
    assert "xcode-select --install" in failure.value.fix

    write(mac.project, {"pyproject.toml": SETUPTOOLS})
    with pytest.raises(BadInputError, match="has no compiler") as refusal:
        mac.build("")
    assert "xcode-select --install" in refusal.value.fix
    assert not (mac.folder / "xcode.window").exists()


SETUPTOOLS = """
[build-system]
requires = []
build-backend = "setuptools.build_meta"
[project]
name = "demo"
version = "1.0"
[tool.setuptools]
ext-modules = [{name = "demo.ops", sources = ["ops.c"]}]
"""


def test_only_a_librarys_own_relative_paths_count_for_a_user(tmp_path):
    needs = ("@rpath/libown.dylib", "@rpath/libpng.dylib", f"{tmp_path}/lib/libfixed.dylib")
    rpaths = ["@loader_path/libs", str(tmp_path / "lib")]
    files = {"demo/_C.so": dylib(needs=dict.fromkeys(needs, ()), rpaths=rpaths)}
    for path in ("demo/libs/libown.dylib", "lib/libpng.dylib", "lib/libfixed.dylib"):
        files[path] = dylib(f"@rpath/{os.path.basename(path)}")
    module = write(tmp_path, files) / "demo/_C.so"
    loader = host.dry_loader(tmp_path / "env/bin/python", {})

    assert host.left_to_the_loader(module) == ["libpng.dylib", "libfixed.dylib"]
    assert not loader.load(module, lambda _: None).unmet
    (tmp_path / "lib/libpng.dylib").unlink()
    assert [each.library for each in loader.load(module, lambda _: None).unmet] == ["libpng.dylib"]


@pytest.mark.parametrize(
    ("error", "field", "value"),
    [
        (
            "dlopen(/a/_C.so, 0x0002): Library not loaded: @rpath/libpng16.16.dylib\n"
            "  Referenced from: <4C4C> /a/_C.so\n  Reason: no LC_RPATH's found",
            "missing",
            "libpng16.16.dylib",
        ),
        ("dlopen(/a/_C.so, 0x0006): Symbol not found: __ZN3c104goneEv\n", "torch_symbol", True),
        ("symbol not found in flat namespace '__ZN2at4goneEv'", "torch_symbol", True),
        ("symbol not found in flat namespace '_png_read'", "torch_symbol", False),
    ],
)
def test_dylds_messages_are_understood(error, field, value):
    assert getattr(host.load_fault(error), field) == value


@pytest.mark.slow
@pytest.mark.parametrize("system", BOTH, ids=repr)
def test_doctor_judges_pypis_wheels_of_another_system(system, torchship, tmp_path):
    site = tmp_path / ("lib/python3.12" if system is MACOS else "Lib") / "site-packages"
    for requirement in ("torch==2.10.0", "torchaudio==2.10.0", "torchvision==0.24.1"):
        zipfile.ZipFile(system.from_pypi(requirement)).extractall(site)

    found = torchship("doctor", "--prefix", tmp_path, "--json", expect=4).json["packages"]

    fits = {each["name"]: "another-torch" not in json.dumps(each) for each in found}
    assert fits == {"torch": True, "torchaudio": True, "torchvision": False}
