"""The faults that only a wheel for macOS can have."""

import pytest

from support.linked import MAC_TAG, dylib, fat
from support.other_systems import MACOS
from torchship.platforms.macos import tags
from torchship.platforms.macos.macho import MacOSVersion
from torchship.wheel.audit import Expectations, audit
from torchship.wheel.compatibility import compare, format_of

MODULE = ("PyInit__C",)
OPENMP = ("omp_set_num_threads", "__kmpc_fork_call")
TORCH = {"@rpath/libc10.dylib": ()}


@pytest.fixture
def found(wheel):
    """The level and the name of each finding but the suggestions, and all their text."""

    def run(module, others=None, tag="macosx_11_0_arm64"):
        data = module if isinstance(module, bytes) else dylib(exports=MODULE, **module)
        path = wheel({"demo/_C.so": data, **(others or {})}, tag=f"cp311-cp311-{tag}")
        report = audit(path)
        findings = [*report.errors, *report.warnings]
        waived = audit(path, Expectations(waived=tuple(each.check for each in findings)))
        assert not waived.errors and not waived.warnings
        return [f"{each.level} {each.check}" for each in findings], " ".join(map(str, findings))

    return run


def test_a_tag_below_what_a_binary_needs(found):
    names, text = found({"oldest": "14.0"})
    assert names == ["error macos-version"]
    assert "demo/_C.so (14.0)" in text and "or tag it macosx_14_0" in text
    assert found({"oldest": "14.0"}, tag="macosx_14_0_arm64")[0] == []
    assert found({"oldest": "11.3"})[0] == ["warning macos-version"]
    other = {"demo/libplugin.dylib": dylib("@rpath/libplugin.dylib", oldest="14.0")}
    assert found({}, other)[0] == ["warning macos-version"]


def test_each_architecture_of_a_universal_wheel_is_checked(found):
    arm = dylib(exports=MODULE)
    intel = dylib(exports=MODULE, architecture="x86_64", oldest="10.15")
    assert found(fat(intel, arm), tag="macosx_10_15_universal2")[0] == []
    names, text = found(fat(intel, arm), tag="macosx_10_9_universal2")
    assert names == ["error macos-version"] and "10.9 on x86_64" in text
    names, text = found(arm, tag="macosx_11_0_universal2")
    assert names == ["error platform"] and "The tag says x86_64" in text
    assert found(intel)[0] == ["error platform"]


def test_only_the_tag_s_part_of_a_fat_file_counts(found):
    intel = dylib(exports=MODULE, architecture="x86_64", needs={"/usr/local/lib/libz.dylib": ()})
    both = fat(intel, dylib(exports=MODULE))
    assert found(both)[0] == []
    assert found(both, tag="macosx_11_0_universal2")[0] == ["error libraries"]


@pytest.mark.parametrize(
    ("entry", "names"),
    [
        ("@loader_path/../torch/lib", []),
        ("/usr/lib/swift", []),
        ("/Users/runner/miniconda/lib", ["warning rpath"]),
        ("/usr/lib/../local/lib", ["warning rpath"]),
        ("$ORIGIN", ["warning rpath"]),
        ("/private/tmp/build", ["error rpath"]),
    ],
)
def test_search_paths(found, entry, names):
    assert found({"rpaths": [entry]})[0] == names


@pytest.mark.parametrize(
    ("name", "names"),
    [
        ("/usr/lib/libc++.1.dylib", []),
        ("/System/Library/Frameworks/Metal.framework/Versions/A/Metal", []),
        ("@rpath/libomp.dylib", []),
        ("@loader_path/lib/libown.dylib", []),
        ("@rpath/libown.dylib", ["warning libraries"]),
        ("/Users/runner/build/libown.dylib", ["error libraries"]),
        ("/Users/runner/torch/lib/libc10.dylib", ["error libraries"]),
        ("/opt/homebrew/lib/libpng16.16.dylib", ["error libraries"]),
        ("@rpath/libc++.1.dylib", ["error libraries"]),
        ("/opt/homebrew/opt/libomp/lib/libomp.dylib", ["warning openmp"]),
    ],
)
def test_where_a_library_is_to_come_from(found, name, names):
    own = {"demo/lib/libown.dylib": dylib("@rpath/libown.dylib")}
    assert found({"needs": {name: ()}}, own)[0] == names


def test_a_library_inherits_the_search_path_of_what_loads_it(found):
    others = {
        "demo/lib/libone.dylib": dylib("@rpath/libone.dylib", needs={"@rpath/libown.dylib": ()}),
        "demo/lib/libown.dylib": dylib("@rpath/libown.dylib"),
    }
    module = {"needs": {"@rpath/libone.dylib": ()}, "rpaths": ["@loader_path/lib"]}
    assert found(module, others)[0] == []


def test_a_weak_library_may_be_missing(found):
    name = "/opt/local/lib/libextra.dylib"
    assert found({"needs": {name: ["extra"]}, "weak": [name]})[0] == ["warning libraries"]


def test_a_bundled_openmp_is_an_error_beside_torch(found):
    held = {"demo/.dylibs/librenamed.dylib": dylib("/DLC/librenamed.dylib", exports=OPENMP)}
    assert found({"needs": TORCH}, held)[0] == ["error openmp"]
    assert found({}, held)[0] == ["warning openmp"]


def test_a_bundled_cxx_runtime(found):
    held = {"demo/.dylibs/libc++.1.0.dylib": dylib("/DLC/libc++.1.0.dylib")}
    module = {"needs": {"@loader_path/.dylibs/libc++.1.0.dylib": ()}}
    assert found(module, held)[0] == ["warning cxx-runtime"]


def test_a_library_of_python(found):
    held = {"demo/libpython3.11.dylib": dylib("/DLC/libpython3.11.dylib", exports=["Py_IncRef"])}
    assert found({}, held)[0] == ["warning python-library"]
    bundled = {"needs": {"@loader_path/libpython3.11.dylib": ["Py_IncRef"]}}
    assert found(bundled, held)[0] == ["error python-library"]
    framework = "/Library/Frameworks/Python.framework/Versions/3.11/Python"
    assert found({"needs": {framework: ["Py_IncRef"]}})[0] == ["error python-library"]


def test_arm64_code_must_be_signed(found):
    assert found({"flags": ["-no_adhoc_codesign"]})[0] == ["error signature"]
    assert found({"architecture": "x86_64"}, tag="macosx_11_0_x86_64")[0] == []


def test_symbols_that_are_looked_up_anywhere_are_compared_with_torch_too(wheel, tmp_path):
    module = dylib(exports=MODULE, anywhere=[MACOS.add, MACOS.newer, "PyLong_FromLong", "_Znwm"])
    report = audit(wheel({"demo/_C.so": module}, tag=MAC_TAG))
    verdict = compare(report, format_of(report).torch_exports(MACOS.torch(tmp_path)))
    assert (verdict.needed, list(verdict.missing.values())) == (2, ["at::newer(long)"])


def test_torch_s_openmp_runtime_may_be_too_old(wheel, tmp_path):
    module = dylib(needs={"@rpath/libomp.dylib": [*OPENMP, "__kmpc_dispatch_deinit"]})
    report = audit(wheel({"demo/_C.so": module}, tag=MAC_TAG))
    verdict = compare(report, format_of(report).torch_exports(MACOS.torch(tmp_path, omp=OPENMP)))
    assert verdict.causes == ("this torch's OpenMP runtime is older than that of the compiler",)


def test_a_java_class_and_a_static_library_are_data(wheel):
    archive = b"\xca\xfe\xba\xbe\0\0\0\1\1\0\0\x0c\0\0\0\0\0\0\0\x1c\0\0\0\x08\0\0\0\0!<arch>\n"
    files = {"demo/A.bin": b"\xca\xfe\xba\xbe\0\0\0\x34", "demo/liba.a": archive}
    report = audit(wheel(files, tag=MAC_TAG))
    assert report.facts.pure and not report.errors


@pytest.mark.parametrize(
    ("tag", "needs", "raised"),
    [
        ("macosx_11_0_arm64", {"arm64": (11, 3)}, "macosx_11_0_arm64"),
        ("macosx_11_0_arm64", {"arm64": (12, 1)}, "macosx_12_0_arm64"),
        ("macosx_14_0_arm64", {"arm64": (11, 0)}, "macosx_14_0_arm64"),
        (
            "macosx_10_9_universal2",
            {"arm64": (11, 0), "x86_64": (10, 15)},
            "macosx_10_15_universal2",
        ),
        ("macosx_10_9_universal2", {"arm64": (13, 0), "x86_64": (10, 9)}, "macosx_13_0_universal2"),
    ],
)
def test_a_repair_raises_the_tag_and_never_lowers_it(tag, needs, raised):
    assert tags.raised(tag, {name: MacOSVersion(*each) for name, each in needs.items()}) == raised
