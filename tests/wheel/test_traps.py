"""Wheels that install well, and then fail on some machines or beside torch."""

import io
import json
import subprocess
import sys
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from support.binaries import TAG, build, library
from torchship.model.cell import Platform
from torchship.platforms.linux import elf
from torchship.wheel.audit import Expectations, audit
from torchship.wheelfile.archive import Wheel
from torchship.wheelfile.torch_use import minor_in

ANY = "py3-none-any"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d' * 32}\nsize 12345\n"
PARALLEL = 'int value(void) { int n = 0; _Pragma("omp parallel") n = 1; return n; }'


def extension(**more):
    return library(exports=("PyInit__C",), **more)


def noted(level):
    return extension(flags=(f"-Wl,-z,x86-64-v{level}",))


def found(path, name, **expected):
    findings = audit(path, Expectations(**expected)).findings
    return [each for each in findings if each.check == name]


def levels(path, name, **expected):
    return [each.level for each in found(path, name, **expected)]


def auditwheel_accepts(path):
    command = [sys.executable, "-m", "auditwheel", "show", "--json", path]
    shown = subprocess.run(command, capture_output=True, text=True)
    if shown.returncode:
        assert "in purelib folder" in shown.stderr
        return False
    tag = json.loads(shown.stdout)["overall_tag"]
    return tag.startswith("manylinux") and int(tag.split("_")[2]) <= 28


def with_helper(*flags):
    return {
        "demo/_C.so": extension(needs=("libhelper.so",), flags=flags),
        "demo/lib/libhelper.so": library(soname="libhelper.so"),
    }


def using_zlib(symbol):
    return {"demo/_C.so": extension(imports=(symbol,), needs=("libz.so.1",))}


@pytest.mark.parametrize(
    ("files", "name"),
    [
        (lambda: with_helper("-Wl,-rpath,$ORIGIN/lib"), None),
        (with_helper, "libraries"),
        (lambda: using_zlib("inflate"), None),
        (lambda: using_zlib("_tr_align"), "forbidden-symbols"),
        (lambda: using_zlib("uncompress2"), "forbidden-symbols"),
        (lambda: {"demo/_C.so": extension(imports=("PyFPE_jbuf",))}, "forbidden-symbols"),
        (lambda: {"demo/_C.so": noted(2)}, "instruction-set"),
        (lambda: {"demo/_C.so": noted(4)}, "instruction-set"),
        (lambda: {"demo/_C.so": extension(flags=("-mneeded",))}, None),
        (lambda: {"demo/_C.so": extension(imports=("gettid",))}, "manylinux"),
        (lambda: {"demo-1.0.data/purelib/demo/_C.so": extension()}, "purelib"),
    ],
)
def test_the_audit_objects_where_auditwheel_does(wheel, files, name):
    path = wheel(files())
    report = audit(path)
    assert [each.check for each in report.errors + report.warnings] == ([name] if name else [])
    assert auditwheel_accepts(path) == (not name)


def test_zlib_is_bundled_for_a_symbol_that_some_systems_lack(builder, findings):
    zlib = build(builder.lib / "libz.so.1", exports=["uncompress2", "inflate"])
    for symbol, bundled in (("inflate", False), ("uncompress2", True)):
        made = build(builder.root / "_C.so", imports=[symbol], needs=[zlib])
        finished = builder.finish(builder.raw({"demo/_C.so": made}))
        assert any(".libs/libz" in n for n in zipfile.ZipFile(finished).namelist()) == bundled
        assert finished.name.endswith("manylinux_2_28_x86_64.whl")
        assert findings(finished) == findings(finished, "warning") == []
    assert auditwheel_accepts(finished)
    assert builder.call(builder.install(finished) / "demo/_C.so") == 2


def test_an_rpath_is_inherited_and_a_runpath_is_not(wheel):
    for tags, expected in (("--disable-new-dtags", []), ("--enable-new-dtags", ["warning"])):
        files = with_helper(f"-Wl,{tags},-rpath,$ORIGIN/lib")
        files["demo/lib/libhelper.so"] = library(needs=("libinner.so",))
        files["demo/lib/libinner.so"] = library(soname="libinner.so")
        assert levels(wheel(files), "libraries") == expected


def test_a_library_for_glibc_is_not_for_musl(wheel):
    path = wheel({"demo/_C.so": extension()}, tag="cp311-cp311-musllinux_1_2_x86_64")
    assert levels(path, "platform") == ["error"]


def test_a_noted_level_is_refused_unless_there_is_a_baseline_to_choose(wheel):
    assert levels(wheel({"demo/_C.so": noted(2)}), "instruction-set") == ["warning"]
    (error,) = found(wheel({"demo/avx2/_C.so": noted(3)}), "instruction-set")
    assert error.level == "error" and "x86-64-v3" in error.message
    both = wheel({"demo/_C.so": extension(), "demo/avx2/_C.so": noted(3)})
    assert levels(both, "instruction-set") == ["suggestion"]


@given(notes=st.binary(max_size=32), place=st.integers(0, 31))
def test_any_note_gives_a_level(notes, place):
    data = bytearray(noted(3))
    start = data.index(b"\5\0\0\0GNU\0") - 8 + place
    data[start : start + len(notes)] = notes
    assert 1 <= elf.ElfFile(io.BytesIO(data)).level() <= 32


@pytest.mark.parametrize(
    ("flags", "source", "level"),
    [
        ("-march=nocona -mtune=native -m64 -msse2 -mno-avx -mcpu=native", "", None),
        ("-march=nocona -march=native", "", "error"),
        ("-march=native", 'int f(void) { return __builtin_cpu_supports("avx2"); }', "error"),
        ("-march=x86-64-v3", "", "warning"),
        ("-mavx2 -mfma", "", "warning"),
        ("-mavx2", 'int f(void) { return __builtin_cpu_supports("avx2"); }', "suggestion"),
        (
            "-mavx2",
            "int cpuinfo_initialize(); int f() { return cpuinfo_initialize(); }",
            "suggestion",
        ),
    ],
)
def test_the_flags_of_a_build_are_judged(builder, flags, source, level):
    raw = builder.raw({"demo/_C.so": extension(source=source)})
    finished = builder.finish(raw, record={"cpu_flags": tuple(flags.split())})
    assert levels(finished, "instruction-set") == ([level] if level else [])


@pytest.mark.parametrize(
    ("flag", "expected"),
    [("-mcpu=native", ["error"]), ("-march=armv8.2-a+sve", ["warning"]), ("-march=armv8-a", [])],
)
def test_the_flags_of_an_arm_build_are_judged(builder, flag, expected):
    data = library(flags=("-nostdlib",))
    arm = data[:18] + (183).to_bytes(2, "little") + data[20:]
    raw = builder.raw({"demo/_C.so": arm}, tag="cp311-cp311-linux_aarch64")
    record = {"cpu_flags": (flag,), "platform": Platform("aarch64")}
    assert levels(builder.finish(raw, record=record), "instruction-set") == expected


def test_an_executable_stack(wheel):
    flags = ("-Wl,-z,execstack",)
    unstated = extension().replace(b"\x51\xe5\x74\x64", bytes(4))
    program = library(source="int main(void) { return 0; }", flags=flags)
    for files, expected in (
        ({"demo/_C.so": extension(flags=flags)}, ["error"]),
        ({"demo/_C.so": unstated}, ["error"]),
        ({"demo/plugin.so": library(flags=flags)}, ["warning"]),
        ({"demo/_C.so": extension(), "demo/tool": program}, []),
    ):
        assert levels(wheel(files), "exec-stack") == expected


def test_a_second_openmp_runtime(wheel):
    static = library(exports=("omp_set_num_threads", "__kmpc_fork_call"))
    for files, expected in (
        ({"demo.libs/libomp-0a1b2c3d.so": library()}, ["warning"]),
        ({"demo.libs/libgomp-0a1b2c3d.so.1.0.0": library()}, ["warning"]),
        ({"demo/_C.so": library(needs=("libiomp5.so",))}, ["warning"]),
        ({"demo/_C.so": static}, ["warning"]),
        ({"demo/_C.so": library(source=PARALLEL, flags=("-fopenmp",))}, []),
        ({"demo/libompl.so": library(exports=("__kmpc_fork_call",))}, []),
    ):
        assert levels(wheel(files), "openmp") == expected


def test_symlinks_that_became_copies_are_named(builder):
    count = library(soname="libcount.so.1", flags=("-Wl,-rpath,/build",))
    names = [f"demo/libcount.so{end}" for end in ("", ".1", ".1.0.0")]
    files = {**dict.fromkeys(names, count), "demo/libother.so": library(soname="libother.so")}
    (copies,) = found(builder.finish(builder.raw(files)), "soname-copies")
    assert copies.level == "warning" and copies.message.startswith(f"{', '.join(names)} are")


def test_a_symlink_that_becomes_text_is_refused(builder):
    raw = builder.raw({"demo/libcount.so.1": library(), "demo/script.so": "INPUT(-lcount)"})
    link = zipfile.ZipInfo("demo/libcount.so")
    link.external_attr = 0o120777 << 16
    with zipfile.ZipFile(raw, "a") as archive:
        archive.writestr(link, "libcount.so.1")
    for path in (raw, builder.finish(raw)):
        (error,) = found(path, "symlink")
        assert error.level == "error" and "symlink demo/libcount.so as" in error.message


@pytest.mark.parametrize(
    ("member", "text", "expected"),
    [
        ("demo/weights.pt", POINTER, ["error"]),
        ("demo/_C.abi3.so", POINTER.replace("\n", "\r\n"), ["error"]),
        ("demo/tests/image.png", POINTER, ["warning"]),
        ("demo/about.txt", f"{POINTER}is what a pointer looks like.", []),
    ],
)
def test_git_lfs_pointers(wheel, member, text, expected):
    report = audit(wheel({member: text}, tag=ANY))
    assert [(f.check, f.level) for f in report.findings] == [("lfs-pointer", e) for e in expected]


def test_stray_packages(wheel):
    files = ["demo/tests/a.py", "test/__init__.py", "setup.py", "demo-1.0.data/purelib/docs/a.md"]
    (stray,) = found(wheel(dict.fromkeys(files, ""), tag=ANY), "stray-package")
    assert stray.level == "warning" and "installs docs, setup.py, test at" in stray.message
    assert found(wheel(name="benchmark", tag=ANY), "stray-package") == []


@pytest.mark.parametrize(
    ("member", "exports", "tag"),
    [
        ("demo/libseven.so", ("value",), "py3-none"),
        ("demo/_C.so", ("value", "PyInit__C"), "cp311-cp311"),
        ("demo/_C.abi3.so", ("value", "PyInit__C"), "cp311-abi3"),
    ],
)
def test_a_wheel_for_any_platform_with_a_binary_is_retagged(builder, member, exports, tag):
    helper = build(builder.lib / "libhelper.so.1", exports=["help"])
    flags = [f"-Wl,-rpath,{builder.lib}"]
    made = build(
        builder.root / "a.so", exports=exports, imports=["help"], needs=[helper], flags=flags
    )
    finished = builder.finish(builder.raw({member: made}, tag=ANY))
    assert finished.name.startswith(f"demo-1.0-{tag}-manylinux_")
    report = audit(finished)
    assert report.errors == report.warnings == []
    with Wheel(finished) as opened:
        assert opened.wheel_file.get("Root-Is-Purelib") == "false"
    assert builder.call(builder.install(finished) / member) == 2


def test_a_wheel_keeps_any_when_claimed_waived_or_for_several_systems(builder):
    files = {"demo/libseven.so": library(flags=("-Wl,-rpath,/build",))}
    claimed = builder.finish(builder.raw(files, tag=ANY), claimed_pure=True)
    assert [each.check for each in audit(claimed, Expectations(pure=True)).errors] == ["pure"]
    waived = builder.finish(builder.raw(files, tag=ANY), options={"waive": ("pure",)})
    several = builder.finish(builder.raw({**files, "demo/seven.dll": b"MZ"}, tag=ANY))
    for path in (waived, several):
        assert path.name.endswith("-any.whl") and audit(path).errors == []


@pytest.mark.parametrize("content", [b"MZ", b"junk"])
def test_a_claim_that_cannot_be_checked_is_an_error(torchship, wheel, content):
    path = wheel({"demo/_C.pyd": content}, tag="cp39-abi3-win_amd64")
    claims = ["--claim=stable-abi,abi3", "--variant=cpu", "--required-symbols=f", "--json"]
    (report,) = torchship("audit-wheel", path, *claims, expect=4).json["reports"]
    unchecked = {f["check"] for f in report["findings"] if "cannot be checked" in f["message"]}
    assert unchecked == {"stable-abi", "abi3", "variant", "symbols"} and not report["abi3"]


def test_a_library_for_another_system_does_not_spoil_a_linux_wheel_s_claim(wheel, findings):
    files = {"demo/_C.abi3.so": extension(), "demo/tool.dll": b"MZ"}
    assert findings(wheel(files, tag=TAG.replace("cp311-m", "abi3-m")), abi3=True) == []


@given(
    minor=st.integers(0, 39),
    form=st.sampled_from(
        [
            "torch-2.{}/lib/a.so",
            "_C_torch2{}.so",
            "torch2_{}-cu126/a.so.1.2",
            "2.{}/a.so",
            "a_pt2{}.so",
        ]
    ),
)
def test_a_path_names_its_minor(minor, form):
    assert minor_in(f"demo-1.0.data/platlib/demo/{form.format(minor)}") == Version(f"2.{minor}")


@pytest.mark.parametrize(
    "path", ["a/libtorch_ops.so.2.1", "a/_C.cpython-312-x86_64.so", "opt25.so"]
)
def test_other_numbers_are_no_minor(path):
    assert minor_in(path) is None
