"""PKG-INFO counts only in an unpacked source distribution, and that does not publish."""

import shutil

import pytest

from support import projects
from torchship.project.facts import Project

PYPROJECT = '[project]\nname = "demo-lib"\nversion = "2.0"\n'
SETUP = "from setuptools import setup\nsetup(name='demo-lib', version='2.0')\n"
OLD = "Name: old-name\nVersion: 1.0\nRequires-Python: >=3.12\nRequires-Dist: torch<2\n"
SAME = "Name: demo_lib\r\nVersion: 2.0\r\n\r\nName: no"
DYNAMIC = {"setup.py": "raise SystemExit('never run')\n", "PKG-INFO": SAME}


@pytest.fixture(autouse=True)
def torches(index):
    index.offer("2.13.0")


def commit(folder):
    for arguments in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "-m", "One"]):
        projects.git(folder, *arguments)


def occasion(found):
    return found["kind"], found["channel"], found["publish"]


@pytest.mark.parametrize("own", [{"pyproject.toml": PYPROJECT}, {"setup.py": SETUP}])
@pytest.mark.parametrize(
    ("checkout", "pkg_info"),
    [("a/b", OLD), ("a/b", SAME), ("a", OLD), ("a", SAME), (None, OLD), (None, "Version: 2.0")],
)
def test_a_stray_one_changes_nothing(generate, tmp_path, own, checkout, pkg_info):
    folder = projects.write(tmp_path / "a/b", {**own, "PKG-INFO": pkg_info})
    if checkout:
        commit(tmp_path / checkout)
    found = generate(folder, "--event=schedule", "--torch-channel=release")
    assert occasion(found) == ("nightly", "nightly", True)
    assert found["name"] == "demo-lib" and found["version"].startswith("2.0.dev")
    assert found.column("python_version", "torch_requirement") == [("3.11", None), ("3.12", None)]


def test_a_checkout_is_no_source_distribution_whatever_its_name(tmp_path):
    commit(folder := projects.write(tmp_path / "demo_lib-2.0", DYNAMIC))
    assert (Project(folder).is_source_distribution, Project(folder).identity) == (False, None)


@pytest.mark.parametrize("form", ["archive", "folder", "untracked", "tracked", "renamed"])
def test_a_source_distribution_keeps_its_version_and_is_not_published(generate, tmp_path, form):
    if form == "untracked":
        commit(projects.write(tmp_path, {"README": ""}))
    if form == "renamed":
        path = projects.write(tmp_path / "work", {"pyproject.toml": PYPROJECT, "PKG-INFO": SAME})
    else:
        path = projects.write(tmp_path / "demo-lib-2.0", DYNAMIC)
    if form == "tracked":
        commit(tmp_path)
    if form == "archive":
        path = shutil.make_archive(path, "gztar", tmp_path, path.name)
    found = generate(path, "--event=schedule")
    assert (*occasion(found), found["version"]) == ("project", "release", False, "2.0")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--ref=refs/heads/nightly"], ("project", "release", False)),
        (["--event=pull_request", "--publish"], ("project", "release", False)),
        (["--event=workflow_dispatch", "--publish"], ("project", "release", True)),
        (["--ref=v2.0"], ("release", "release", True)),
    ],
)
def test_only_its_tag_or_the_user_publishes_one(generate, tmp_path, arguments, expected):
    folder = projects.write(tmp_path / "demo_lib-2.0", DYNAMIC)
    assert occasion(generate(folder, *arguments)) == expected
