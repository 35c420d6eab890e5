"""Which changes start a build, and what an editable build leaves out of a wheel."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import projects
from torchship.builder import clean_in_place, source
from torchship.dev import inputs
from torchship.project.facts import Project

FILES = {
    "setup.py": "from tools import flags\nimport tools.more, os\n",
    ".gitignore": "data\n",
    **dict.fromkeys(("tools/flags.py", "tools/more.py", "csrc/op.cpp", "data/old.h"), ""),
    "out/CMakeCache.txt": "",
}


@pytest.mark.parametrize(
    ("name", "builds"),
    [
        *((n, True) for n in ("csrc/op.cpp", "csrc/table.txt", "new/kernel.cu", "pyproject.toml")),
        *((n, True) for n in ("a/CMakeLists.txt", "tools/flags.py", "tools/more.py", "link/a.h")),
        *((n, False) for n in ("demo/a.py", "csrc/a.py", "csrc/a.so", "notes.txt", "data/new.h")),
        ("out/probe.cpp", False),
    ],
)
def test_a_change(tmp_path, name, builds):
    project = projects.write(tmp_path / "demo", FILES)
    (tmp_path / "outside").mkdir()
    for link, target in (("link", "outside"), ("loop", "")):
        (project / link).symlink_to(tmp_path / target)
    read = inputs.of(Project(projects.committed(project)), [], compiles=True)
    before = inputs.dates(read.paths()), inputs.contents(read.paths())
    projects.write(project, {name: "# changed\n"})
    after = inputs.dates(read.paths()), inputs.contents(read.paths())
    assert [old != new for old, new in zip(before, after, strict=True)] == [builds, builds]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(["import ", "from ", "-r ", "a", "x" * 300, *". (),\n/\0"])))
def test_any_text_leads_only_to_files_that_exist(words):
    with tempfile.TemporaryDirectory() as name:
        folder = projects.write(Path(name), {"setup.py": "", "a.py": "", "a": ""})
        project, named = Project(folder), [folder / "a.py", folder / "a"]
        for path in named:
            path.write_text("".join(words))
        found = inputs.of(project, named, compiles=False).paths()
        assert {path for path in found if Path(path).is_file()} == {
            str(folder / each) for each in ("setup.py", "a.py", "a")
        }


@pytest.mark.parametrize("in_git", [True, False])
def test_what_a_build_wrote_is_no_source(tmp_path, in_git):
    project = projects.native(tmp_path / "demo")
    if in_git:
        projects.committed(project)
    projects.write(project, {"demo/core.so": "of pip install -e"})
    with clean_in_place.editable(project):
        projects.write(project, dict.fromkeys(("demo/core.so", "demo/made.py", "mine.py"), "new"))
    (project / "mine.py").write_text("edited since")
    copy = source.prepare(project, tmp_path / "copy").project
    assert [path.name for path in (copy / "demo").iterdir()] == ["__init__.py"]
    assert (copy / "mine.py").exists() and not (copy / ".torchship").exists()
    clean_in_place.clear(project)
    assert not (project / "demo/core.so").exists() and (project / "demo/made.py").exists()


def test_a_record_removes_nothing_outside_the_project(tmp_path):
    project = projects.write(tmp_path, {"other.so": "", "demo/setup.py": ""}) / "demo"
    state = [0, (tmp_path / "other.so").stat().st_mtime_ns]
    (project / "up").symlink_to(tmp_path)
    names = ("../other.so", "up/other.so", str(tmp_path / "other.so"))
    record = json.dumps({"format": 1, "files": dict.fromkeys(names, state)})
    clean_in_place.clear(projects.write(project, {clean_in_place.DEV_RECORD: record}))
    assert (tmp_path / "other.so").exists()
