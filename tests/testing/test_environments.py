import json
import os

import pytest

from support.servers import Reply
from support.wheels import make_wheel
from torchship.core.errors import NoMatchError
from torchship.model.cell import Platform, Python
from torchship.testing import targets
from torchship.wheelfile.archive import read_info


@pytest.fixture(autouse=True)
def empty_index(serve, monkeypatch):
    """The made-up dependencies must not meet their namesakes on PyPI."""
    monkeypatch.setenv("UV_DEFAULT_INDEX", serve(lambda request: Reply(404)).url)


def test_a_clean_environment_gets_the_recorded_torch_though_a_newer_one_has_come(library):
    library.prefix = None
    library.torch("2.10.0+cpu")
    library.torch("2.11.0+cpu")
    make_wheel(library.folder / "torches", "needs-torch", requires=["torch"])
    wheel = library.wheel(torch="2.10.0+cpu", requires=["torch", "needs-torch"])
    library.write({"smoke.py": "import sys, torch\nprint('in', sys.prefix, torch.__version__)"})
    clean = "test ! -e $CONDA_PREFIX/bin/gcc && ! python -c 'import torchship' 2>/dev/null"
    result = library.test(wheel, "--json", "--smoke-test-script=smoke.py", "--test-command", clean)

    _, prefix, version = next(n for n in result.stderr.splitlines() if n.startswith("in ")).split()
    assert version == result.json["torch-version"] == "2.10.0+cpu"
    assert not os.path.exists(prefix)


def test_a_missing_prefix_is_made_and_a_foreign_wheel_gets_a_torch_it_allows(library):
    library.prefix = library.folder / "new env"
    for version in ("2.9.0+cu126", "2.10.0+cpu", "2.10.0+cu126", "2.11.0+cu126"):
        library.torch(version)
    wheel = library.wheel(version="1.0+pt210cu126", requires=["torch>=2.9,<2.11"])

    assert library.test(wheel, "--json").json["torch-version"] == "2.10.0+cu126"
    assert (library.prefix / "bin/python").exists()


def test_nothing_replaces_torch(library):
    library.use_new_prefix()
    library.torch("2.10.0+cpu")
    newer = library.torch("2.11.0+cpu")
    make_wheel(library.folder / "torches", "greedy", requires=["torch>=2.11"])

    result = library.test(library.wheel(torch="2.10.0+cpu", requires=["greedy"]), expect=3)
    assert "greedy" in result.stderr
    assert list(library.prefix.glob("lib/*/site-packages/torch-2.10.0+cpu.dist-info"))

    result = library.test(library.wheel(requires=["torch==2.11.*"]), expect=4)
    assert "requires torch==2.11.*, and the environment has 2.10.0+cpu" in result.stderr

    swap = f'cd "$TORCHSHIP_SITE_PACKAGES"; rm -r torch*; python -m zipfile -e {newer} .'
    result = library.test(library.wheel(), "--before-test", swap, expect=4)
    assert "torch 2.10.0+cpu was replaced by 2.11.0+cpu" in result.stderr


def test_the_same_version_with_the_other_cxx11_abi_is_refused(library):
    library.use_new_prefix()
    library.torch("2.10.0+cpu", cxx11_abi=False)
    files = {"demo/ops.so": library.compile("int _ZN3c101fEv(); int f() { _ZN3c101fEv(); }")}
    result = library.test(library.wheel(files, torch="2.10.0+cpu"), expect=4)

    assert "built with the C++11 ABI on, and this torch 2.10.0+cpu has it off" in result.stderr


def test_a_folder_of_artifacts_holds_torch_the_library_and_its_plugin(library):
    library.use_new_prefix()
    (library.folder / "all/torch").mkdir(parents=True)
    torch = library.torch("2.15.0a0+git1a2b3c4")
    torch.rename(library.folder / "all/torch" / torch.name)
    library.wheel(into="all/wheel-a", requires=["torch", "plugin", "extra; extra == 'more'"])
    library.wheel(into="all/wheel-b", name="plugin")
    library.wheel(into="all/wheel-c", tag="py3-none-win_amd64")
    make_wheel(library.folder / "torches", "extra")
    command = "python -c 'import demo, plugin, extra'"
    result = library.test("../all", "--json", "--test-extras=more", "--test-command", command)

    assert (result.json["passed"], result.json["torch-version"]) == (3, "2.15.0a0+git1a2b3c4")
    assert "win_amd64.whl is not tested" in result.stderr


def test_a_wheel_is_tested_on_each_torch_asked_for_or_on_a_cell(library):
    library.use_new_prefix()
    library.torch("2.10.0+cpu")
    library.torch("2.11.0+cpu")
    library.wheel(torch="2.10.0+cpu")
    result = library.test("../di*/*.whl", "--json", "--torch-version=2.10,2.11")
    assert (result.json["passed"], result.json["torch-version"]) == (2, "2.10.0+cpu, 2.11.0+cpu")

    row = {"python_version": str(library.python), "torch": {"version": "2.10.0+cpu"}}
    cell = json.dumps({**row, "environment": {"FROM_ROW": "1"}})
    result = library.test("../dist", "--json", "--cell", cell, '--test-command=test "$FROM_ROW"')
    assert result.json["torch-version"] == "2.10.0+cpu"


def test_builds_of_one_library_get_an_environment_each(library):
    def native(into, torch, **details):
        return library.wheel({"demo/ops.so": b""}, into=into, torch=torch, **details)

    other = Python(library.python.minor + 1)
    wheels = [
        library.wheel(name="plugin", into="plugin"),
        native("gcc", "2.10.0+cpu"),
        native("clang", "2.10.0+cpu"),
        native("newer", "2.11.0+cpu"),
        native(
            "other", None, tag=library.native_tag.replace(library.python.abi_tag, other.abi_tag)
        ),
    ]
    grouped = targets.group(list(map(read_info, wheels)), None, Platform.host())

    assert [(t.python, *(w.path.parent.name for w in t.wheels)) for t in grouped] == [
        *((library.python, name, "plugin") for name in ("gcc", "clang", "newer")),
        (other, "other", "plugin"),
    ]
    with pytest.raises(NoMatchError, match=r"No wheel fits Python 3\.8"):
        targets.group([read_info(wheels[1])], Python(8), Platform.host())


@pytest.mark.parametrize(
    ("files", "imports"),
    [
        (["a/__init__.py", "a/b/__init__.py", "c.py", "a.libs/libx.so", "d.pth"], ["a", "c"]),
        (["space/a/__init__.py", "space/a/b/__init__.py"], ["space.a"]),
        (["_C.abi3.so", "libx.so", "docs/conf.py", "data/x.txt"], ["_C"]),
        (["demo-1.0.data/platlib/a/__init__.py", "demo-1.0.data/scripts/b.py"], ["a"]),
    ],
)
def test_what_is_imported_by_default(tmp_path, files, imports):
    assert read_info(make_wheel(tmp_path, files=dict.fromkeys(files, ""))).imports == imports


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["absent.whl"], 2, "There is no absent.whl"),
        (["."], 3, "There is no wheel in ."),
        (["../cut-1.0-py3-none-any.whl"], 2, "truncated"),
        (["../dist", "--smoke-test-script=absent.py"], 2, "absent.py"),
        (["../dist", "--test-per-file", "--test-command=pytest tests"], 2, "Write {files}"),
        (["../dist", "--test-files=test_*.py"], 3, "No test file"),
    ],
)
def test_bad_input(library, arguments, code, message):
    (library.folder / "cut-1.0-py3-none-any.whl").write_bytes(library.wheel().read_bytes()[:200])
    assert message in library.test(*arguments, expect=code).stderr


def test_markers_see_the_newest_patch_of_a_python_that_names_none(tmp_path):
    wheel = make_wheel(tmp_path, requires=["torch>=2.5; python_full_version >= '3.12.1'"])
    assert str(read_info(wheel).torch_range(Python(12))) == ">=2.5"
    assert str(read_info(wheel).torch_range(Python(12, patch="0"))) == ""
