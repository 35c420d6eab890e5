"""A wheel is loaded and imported with only what its users have."""

import json
import platform
import zipfile

import pytest

from support.installed import with_kernels
from support.servers import Reply
from support.wheels import make_wheel
from torchship import platforms
from torchship.model.cell import Platform

LOADS = "import ctypes, os\nctypes.CDLL(os.path.dirname(__file__) + '/../demo/libops.so')\n"


@pytest.fixture(autouse=True)
def empty_index(serve, monkeypatch):
    """The made-up dependencies must not meet their namesakes on PyPI."""
    monkeypatch.setenv("UV_DEFAULT_INDEX", serve(lambda request: Reply(404)).url)


def needing(library, path):
    """Write a library to `path`, and return one that needs it."""
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(library.compile("int base(void) { return 1; }", f"-Wl,-soname,{path.name}"))
    return library.compile("int base(); int f() { return base(); }", path)


def cases(library):
    stored = json.loads((library.folder / "results/results.json").read_text())
    return {case["name"]: case for case in stored["cases"]}, "\n".join(stored["notes"])


def failures(library):
    found = cases(library)[0].values()
    return {case["name"]: case["message"] for case in found if case["outcome"] == "failed"}


def test_nothing_is_imported_first_and_no_library_path_helps(library):
    library.use_new_prefix()
    c10 = library.folder / "elsewhere/libc10.so"
    ops = needing(library, c10)
    library.torch("2.10.0+cpu", code=f"import ctypes\nctypes.CDLL({str(c10)!r})\n")
    files = {
        "demo/__init__.py": f"import torch\n{LOADS}",
        "demo/libops.so": ops,
        "early/__init__.py": f"{LOADS}import torch\n",
        "quiet/__init__.py": f"try:\n    exec({LOADS!r})\nexcept OSError:\n    import torch\n",
        "forgetful.py": "import xml, importlib\nimportlib.metadata\nimport torch\n",
        "crashes.py": "import os\nos.abort()\n",
    }
    wheel = library.wheel(files, torch="2.10.0+cpu")
    env = {"LD_LIBRARY_PATH": c10.parent}
    result = library.test(wheel, "--test-results-dir=../results", env=env, expect=1)

    failed = failures(library)
    assert set(failed) == {"import early", "import forgetful", "import crashes"}
    assert "libc10.so: cannot open" in failed["import early"]
    assert "Put `import torch` before" in failed["import early"]
    assert "crashed with SIGABRT" in failed["import crashes"]
    assert "Importing quiet fails to load demo/libops.so" in result.stderr


def test_only_declared_packages_can_be_imported(library):
    library.use_new_prefix()
    links, site = library.folder / "torches", next(library.prefix.glob("lib/*/site-packages"))
    make_wheel(links, "direct", requires=["deep; extra == 'more'"], files={"space/direct.py": ""})
    for name in ("deep", "for_tests", "extra"):
        make_wheel(links, name)
    present = make_wheel(links, "present", files={"space/present.py": "", "present.py": ""})
    zipfile.ZipFile(present).extractall(site)
    library.write({"src/editable.py": ""})
    (site / "editable.pth").write_text(f"{library.project}/src\n")
    undeclared = ("for_tests", "extra", "present", "space.present", "editable", "scripted")
    files = {f"uses_{name.replace('.', '_')}.py": f"import {name}\n" for name in undeclared}
    files["demo/__init__.py"] = (
        "import deep, space.direct, importlib.util as u, importlib.metadata as m\n"
        "assert not u.find_spec('present')\n"
        "assert {d.name for d in m.distributions()} == {'demo', 'direct', 'deep'}\n"
    )
    wheel = library.wheel(files, requires=["direct[more]", "extra; extra == 'test'"])
    options = ["--test-requirements=for_tests", "--test-extras=test"]
    options += ['--before-test=touch "$TORCHSHIP_SITE_PACKAGES/scripted.py"']
    library.test(wheel, *options, "--test-results-dir=../results", expect=1)

    assert set(failures(library)) == {f"import uses_{n.replace('.', '_')}" for n in undeclared}
    assert "before-test ran" in cases(library)[1]
    assert not (site / "for_tests").exists()


def test_an_optional_module_may_need_an_extra_and_the_counts_tell_it_from_tests(library):
    library.use_new_prefix()
    make_wheel(library.folder / "torches", "extra")
    private = make_wheel(library.folder / "private", "private")
    files = {"demo/plot.py": "import extra, private", "demo/libops.so": library.compile("int x;")}
    wheel = library.wheel(files, requires=["private", "extra; extra == 'plot'"])
    options = ["--test-extras=plot", "--test-imports=demo,demo.plot", "--test-command=true"]
    result = library.test(wheel, "--json", *options, f"--test-requirements={private}")

    counts = [result.json[f"passed{kind}"] for kind in ("", "-loads", "-imports", "-tests")]
    assert counts == [4, 1, 2, 1]
    assert "Without the wheel's extras, this fails: import demo.plot" in result.stderr
    assert "only together with the test requirements" in result.stderr


def test_on_condas_python_its_libraries_hide_nothing_and_the_old_system_is_real(library):
    library.prefix = library.folder / "an env"
    tag = f"py3-none-manylinux_2_28_{platform.machine()}"
    plain = library.compile("int x;")
    first = library.test(library.wheel({"demo/libops.so": plain}, tag=tag))
    assert "The libraries load on glibc 2.28 with libstdc++ 8 too" in first.stderr

    newer_cxx = "_ZNSt7__cxx1119basic_ostringstreamIcSt11char_traitsIcESaIcEEC1Ev"
    runtime = library.prefix / "lib/libstdc++.so.6"
    files = {
        "demo/__init__.py": LOADS,
        "demo/libops.so": needing(library, library.prefix / "lib/libonly.so.1"),
        "demo/libmpi_user.so": needing(library, library.prefix / "lib/libmpi.so.40"),
        "demo/new_c.so": library.compile("int gettid(); int f() { return gettid(); }"),
        "demo/new_cxx.so": library.compile(f"int {newer_cxx}(); void *f = {newer_cxx};", runtime),
        "demo/plain.so": plain,
        "opens.py": "import ctypes\nctypes.CDLL('libonly.so.1')\n",
        "uses_pip.py": "import pip\n",
    }
    options = ["--test-results-dir=../results", "--repair-exclude=libmpi.so*"]
    library.test(library.wheel(files, tag=tag), *options, expect=1)

    failed = failures(library)
    loads = {f"load demo/{name}.so" for name in ("libops", "new_c", "new_cxx")}
    assert set(failed) == {"import demo", "import opens", "import uses_pip", *loads}
    assert "needs libonly.so.1, and finds it only because" in failed["import demo"]
    assert "It needs glibc 2.30" in failed["load demo/new_c.so"]
    assert "It needs a libstdc++ with GLIBCXX_3.4.26" in failed["load demo/new_cxx.so"]


@pytest.mark.parametrize(
    ("tags", "runs", "gap"),
    [
        (["manylinux_2_28_x86_64"], True, ""),
        (["manylinux_2_28_x86_64", "manylinux2014_x86_64"], True, "claims glibc 2.17"),
        (["manylinux_2_34_x86_64"], False, "claims glibc 2.34"),
        (["linux_x86_64"], False, "names no oldest system"),
    ],
)
def test_a_claim_that_the_old_system_does_not_cover_is_named(tags, runs, gap):
    system, said = platforms.host().oldest_system(tags, Platform())
    assert (bool(system), bool(said)) == (runs, bool(gap)) and gap in said


def test_a_gap_claims_no_load_since_that_may_yet_be_impossible():
    _, said = platforms.host().oldest_system(["manylinux_2_24_x86_64"], Platform())
    assert said.endswith("and the check goes back only to glibc 2.28 with libstdc++ 8")


def test_an_old_system_that_cannot_be_had_is_named(library):
    wheel = library.wheel(
        {"demo/libops.so": library.compile("int x;")},
        tag=f"py3-none-manylinux_2_28_{platform.machine()}",
    )
    result = library.test(wheel, "--offline", f"--cache-dir={library.folder / 'empty'}")
    assert "Not loaded on the oldest system: glibc 2.28 with libstdc++ 8 could not" in result.stdout


def test_a_required_gpu_must_be_one_that_the_wheel_has_code_for(library):
    library.use_new_prefix()
    cuda = """class cuda:
    is_available = device_count = lambda: 1
    get_device_properties = lambda _: types.SimpleNamespace(major=int(os.getenv("GPU")), minor=0)
"""
    library.torch("2.14.1+cu130", code=cuda)
    files = {"demo/libops.so": with_kernels(library.compile("int x;"), "sm_80", "compute_90")}
    wheel = library.wheel(files, torch="2.14.1+cu130", version="1.0+cu130")
    for major in ("8", "12"):
        library.test(wheel, "--test-require-gpu", env={"GPU": major})
    said = library.test(wheel, "--test-require-gpu", env={"GPU": "7"}, expect=1).stderr
    assert "no code for this machine's GPU, sm_70: it has sm_80, compute_90" in said


def test_a_row_or_an_option_can_require_a_gpu(library):
    library.use_new_prefix()
    cuda = "class cuda:\n    is_available = device_count = lambda: len(os.getenv('GPU', ''))"
    library.torch("2.14.1+cu130", code=cuda)
    wheel = library.wheel(torch="2.14.1+cu130", version="1.0+cu130")
    torch = {"version": "2.14.1+cu130", "variant": "cu130"}
    row = json.dumps({"python_version": str(library.python), "torch": torch, "require_gpu": True})

    assert "A GPU is required" in library.test(wheel, "--cell", row, expect=1).stderr
    library.test(wheel, "--cell", row, "--no-test-require-gpu")
    library.test(wheel, "--test-require-gpu", env={"GPU": "1"})
