"""Repaired wheels are really loaded, after the environment that built them is gone."""

import io
import subprocess
import sys
import zipfile

import pytest

from support import binaries
from support.binaries import build
from torchship.core.errors import RefusedError
from torchship.platforms.linux import elf
from torchship.wheelfile.archive import read_info
from torchship.wheelfile.options import Manylinux

TORCH_SYMBOL = "_ZN2at3addEv"


def linking(path, member="demo/_C.so"):
    return elf.linking(elf.ElfFile(io.BytesIO(zipfile.ZipFile(path).read(member))))


def bundled(path):
    names = zipfile.ZipFile(path).namelist()
    return sorted(name.split("/")[1].split("-")[0] for name in names if ".libs/" in name)


def rpath(*folders):
    return [f"-Wl,-rpath,{folder}" for folder in folders]


def needing(builder, name, version, symbol="newer"):
    """An extension that needs `version` of the system library `name`."""
    script = builder.root / "versions"
    script.write_text(f"{version} {{ {symbol}; }};")
    flags = ["-nostdlib", f"-Wl,--version-script={script}"]
    stub = build(builder.root / "stubs" / name, exports=[symbol], flags=flags)
    extension = build(builder.root / "_C.so", imports=[symbol], needs=[stub], flags=["-nostdlib"])
    return builder.raw({"demo/_C.so": extension})


@pytest.mark.parametrize("with_rpath", [True, False])
def test_the_environment_s_libraries_are_bundled_with_their_own(builder, findings, with_rpath):
    script = builder.root / "versions"
    script.write_text("V1 { *; };")
    versioned = [f"-Wl,--version-script={script}"]
    fortran = build(builder.lib / "libgfortran.so.5", exports=["inner"], flags=versioned)
    blas = build(
        builder.lib / "libopenblasp-r0.3.so",
        soname="libopenblas.so.0",
        exports=["gemm"],
        imports=["inner"],
        needs=[fortran],
        flags=[*versioned, *rpath(builder.lib)],
    )
    (builder.lib / "libopenblas.so.0").symlink_to(blas.name)
    flags = rpath(builder.lib, "/" + "0" * 99) if with_rpath else []
    extension = build(builder.root / "_C.so", imports=["gemm"], needs=[blas], flags=flags)
    finished = builder.finish(builder.raw({"demo/sub/_C.so": extension}))
    assert bundled(finished) == ["libgfortran", "libopenblasp"]
    assert findings(finished) == findings(finished, "warning") == []
    site = builder.install(finished)
    assert builder.call(site / "demo/sub/_C.so") == 3
    assert not any(b"my env" in each.read_bytes() for each in site.rglob("*.so*"))


def test_auditwheel_agrees_with_the_tag(builder):
    helper = build(builder.lib / "libhelper.so.1", exports=["help"], imports=["getrandom"])
    extension = build(builder.root / "_C.so", imports=["help"], needs=[helper])
    finished = builder.finish(builder.raw({"demo/_C.so": extension}))
    shown = subprocess.check_output(
        [sys.executable, "-m", "auditwheel", "show", finished], text=True
    )
    assert finished.name.endswith("-manylinux_2_26_x86_64.manylinux_2_28_x86_64.whl")
    assert 'platform tag: "manylinux_2_26_x86_64"' in " ".join(shown.split())


@pytest.mark.parametrize("conda_torch", [False, True])
def test_torch_s_libraries_are_never_bundled(builder, findings, conda_torch):
    folder = builder.lib if conda_torch else builder.torch_lib
    torch = build(folder / "libtorch_cpu.so", exports=[TORCH_SYMBOL])
    build(builder.torch_lib / "libgomp-a34b3233.so.1")
    needs = [torch, build(builder.lib / "libgomp.so.1"), build(builder.torch_lib / "libarm.so")]
    extension = build(
        builder.root / "_C.so", imports=[TORCH_SYMBOL], needs=needs, flags=rpath(folder)
    )
    finished = builder.finish(builder.raw({"demo/_C.so": extension}))
    assert bundled(finished) == findings(finished) == []
    assert linking(finished).needed[:3] == ("libtorch_cpu.so", "libgomp.so.1", "libarm.so")
    assert linking(finished).search_path == (() if conda_torch else ("$ORIGIN/../torch/lib",))


def test_gpu_libraries_of_any_version_are_never_bundled(builder, findings):
    names = ("libcudart.so.13", "libcublasLt.so.99", "libnvJitLink.so.14", "libcuda.so.1")
    names += ("libamdhip64.so.7", "librocblas.so.5", "libsycl.so.8")
    (builder.lib / names[0]).write_bytes(binaries.library(soname=names[0]))
    finished = builder.finish(builder.raw({"demo/_C.so": binaries.library(needs=names)}))
    assert bundled(finished) == []
    assert linking(finished).needed[: len(names)] == names


def test_a_lookalike_of_a_gpu_library_is_bundled(builder):
    needs = [build(builder.lib / name) for name in ("libcurl.so.4", "librocksdb.so.9")]
    finished = builder.finish(
        builder.raw({"demo/_C.so": build(builder.root / "_C.so", needs=needs)})
    )
    assert bundled(finished) == ["libcurl", "librocksdb"]


@pytest.mark.parametrize("with_rpath", [True, False])
def test_a_companion_s_library_stays_with_the_companion(builder, findings, with_rpath):
    theirs = build(builder.site / "fbgemm_gpu/fbgemm.so", exports=["embed"])
    flags = rpath(theirs.parent) * with_rpath
    extension = build(builder.root / "_C.so", imports=["embed"], needs=[theirs], flags=flags)
    finished = builder.finish(builder.raw({"demo/_C.so": extension}))
    assert bundled(finished) == findings(finished) == []
    assert read_info(finished).record.external_libraries == ("fbgemm.so",)
    assert builder.call(builder.install(finished) / "demo/_C.so") == 2


@pytest.mark.parametrize("own", [["$ORIGIN/lib", "${ORIGIN}/../plugins"], []])
def test_the_project_s_own_libraries_are_still_found(builder, own):
    core = build(builder.lib / "build/libcore.so", exports=["core"])
    flags = rpath(core.parent, *own, "relative")
    extension = build(builder.root / "_C.so", imports=["core"], needs=[core], flags=flags)
    finished = builder.finish(builder.raw({"demo/_C.so": extension, "demo/lib/libcore.so": core}))
    assert bundled(finished) == []
    assert list(linking(finished).search_path) == (own or ["$ORIGIN/lib"])
    assert builder.call(builder.install(finished) / "demo/_C.so") == 2


def test_a_library_needed_by_its_build_path_is_bundled(builder):
    nameless = build(builder.lib / "libnameless.so", exports=["f"], soname="")
    extension = build(builder.root / "_C.so", imports=["f"], needs=[nameless])
    finished = builder.finish(builder.raw({"demo/_C.so": extension}))
    assert builder.call(builder.install(finished) / "demo/_C.so") == 2


@pytest.mark.parametrize("member", ["demo/bin/tool", "demo-1.0.data/scripts/tool"])
def test_a_program_keeps_its_mode_and_finds_torch(builder, member):
    torch = build(builder.torch_lib / "libc10.so", exports=["a"])
    needs = [torch, build(builder.lib / "libhelper.so.1", exports=["b"])]
    source = "int main(void) { return 40 + need0() + need1(); }"
    program = build(builder.root / "tool", imports=["a", "b"], needs=needs, source=source)
    raw = builder.raw({})
    with zipfile.ZipFile(raw, "a") as file:
        file.write(program, member)
    # The machine's own start-up code may need any glibc up to its own.
    site = builder.install(builder.finish(raw, options={"manylinux": Manylinux(41)}))
    command = [site / member]
    if "scripts" in member:
        installed = f"import runpy, sysconfig; sysconfig.get_path = lambda _: {str(site)!r}"
        command = [sys.executable, "-c", f"{installed}; runpy.run_path({str(site / member)!r})"]
    assert subprocess.run(command).returncode == 42


def test_libpython_is_dropped(builder):
    raw = builder.raw({"demo/_C.so": binaries.library(needs=("libpython3.11.so.1.0",))})
    assert linking(builder.finish(raw)).needed == ("libc.so.6",)


def test_missing_libraries_are_all_named_and_can_be_excluded(builder, findings):
    raw = builder.raw({"demo/_C.so": binaries.library(needs=("libmpi_x.so.40", "libmpi_y.so"))})
    with pytest.raises(RefusedError, match=r"(?s)libmpi_x.so.40.*libmpi_y.so.*repair-exclude"):
        builder.finish(raw)
    assert not (raw.parent / "out").exists()
    assert findings(builder.finish(raw, options={"repair_exclude": ("libmpi_*",)})) == []


def test_a_glibc_above_the_target_is_refused(builder):
    raw = needing(builder, "libc.so.6", "GLIBC_2.32")
    with pytest.raises(RefusedError, match=r"(?s)manylinux_2_28.*GLIBC_2.32 \(for newer\).*2\.34"):
        builder.finish(raw)
    finished = builder.finish(raw, options={"manylinux": Manylinux.parse("2.34")})
    assert finished.name.endswith("-cp311-manylinux_2_34_x86_64.whl")


def test_a_newer_libstdcxx_raises_the_tag_unless_a_target_is_set(builder, findings, capsys):
    raw = needing(builder, "libstdc++.so.6", "GLIBCXX_3.4.29")
    finished = builder.finish(raw)
    assert finished.name.endswith("-cp311-manylinux_2_34_x86_64.whl")
    assert "GLIBCXX_3.4.29" in capsys.readouterr().err
    assert findings(finished) == []
    with pytest.raises(RefusedError, match=r"GLIBCXX_3\.4\.29"):
        builder.finish(raw, options={"manylinux": Manylinux(28)})


def test_a_tag_that_the_project_set_is_replaced_by_the_true_one(builder):
    library = binaries.library(imports=("thrd_yield",))
    raw = builder.raw({"demo/_C.so": library}, tag="cp311-cp311-manylinux2014_x86_64")
    assert builder.finish(raw).name.endswith("-cp311-manylinux_2_28_x86_64.whl")


def test_a_truncated_binary_is_refused(builder):
    with pytest.raises(RefusedError, match=r"demo/_C\.so: it is truncated"):
        builder.finish(builder.raw({"demo/_C.so": binaries.library()[:5000]}))


def test_a_toolkit_library_that_torch_lacks_is_warned_of(builder, capsys):
    for name in ("torch/lib/libgomp.so.1", "nvidia/cu13/lib/libcudart.so.13"):
        build(builder.site / name)
    needs = ("libgomp.so.1", "libcudart.so.13", "libcuda.so.1", "libnvjpeg.so.13")
    builder.finish(builder.raw({"demo/_C.so": binaries.library(needs=needs)}))
    (warning,) = capsys.readouterr().err.splitlines()
    assert "needs libnvjpeg.so.13" in warning


@pytest.mark.parametrize("with_rpath", [True, False])
def test_a_library_that_only_some_torches_ship_is_bundled(builder, findings, with_rpath):
    fortran = build(builder.torch_lib / "libgfortran.so.5", exports=["inner"])
    flags = rpath(builder.torch_lib) if with_rpath else []
    extension = build(builder.root / "_C.so", imports=["inner"], needs=[fortran], flags=flags)
    finished = builder.finish(builder.raw({"demo/_C.so": extension}))
    assert bundled(finished) == ["libgfortran"]
    assert findings(finished) == []
    fortran.unlink()
    assert builder.call(builder.install(finished) / "demo/_C.so") == 2
