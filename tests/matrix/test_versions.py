import datetime
import os
import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version

from torchship.project.facts import Project

NAMED = '[project]\nname = "demo-lib"\ndynamic = ["version"]\n'


def backend(name):
    return f'[build-system]\nrequires = []\nbuild-backend = "{name}"\n'


FLIT = NAMED + backend("flit_core.buildapi")
HATCH = NAMED + backend("hatchling.build") + "[tool.hatch.version]\n"
PDM = NAMED + backend("pdm.backend") + "[tool.pdm.version]\n"
MESON = NAMED + backend("mesonpy")


@pytest.fixture(autouse=True)
def one_torch(index):
    index.offer("2.13.0", ["3.12"])


@pytest.fixture
def git(tmp_path):
    when = {f"GIT_{who}_DATE": "2026-03-04T05:06:07Z" for who in ("AUTHOR", "COMMITTER")}

    def call(*arguments):
        who = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        command = ["git", *who, *arguments]
        subprocess.run(
            command, cwd=tmp_path, env=os.environ | when, check=True, capture_output=True
        )

    def commit(*tags):
        call("init")
        call("add", ".")
        call("commit", "--allow-empty", "-m", "Change")
        for tag in tags:
            call("tag", tag)

    return commit


@pytest.mark.parametrize(
    ("event", "ref", "version", "kind", "channel", "publish"),
    [
        ("push", "heads/main", r"1\.2\.0\.dev20260304050607", "development", "nightly", False),
        ("push", 'heads/a"b$(c)', r"1\.2\.0\.dev20260304050607", "development", "nightly", False),
        ("push", "heads/release/1.2", r"1\.2\.0\.dev20260304050607", "development", "test", False),
        ("pull_request", "pull/7/merge", r"1\.2\.0\.dev\d{14}", "development", "nightly", False),
        ("pull_request_target", "heads/nightly", r".*dev.*", "development", "nightly", False),
        ("workflow_dispatch", "heads/main", r".*dev.*", "development", "nightly", False),
        ("schedule", "heads/main", r"1\.2\.0\.dev\d{8}000010", "nightly", "nightly", True),
        ("push", "heads/nightly", r"1\.2\.0\.dev\d{8}000010", "nightly", "nightly", True),
        ("push", "tags/v1.2.0-rc3", r"1\.2\.0rc3", "candidate", "test", True),
        ("push", "tags/v1.2.0", r"1\.2\.0", "release", "release", True),
        ("create", "tags/v1.2.0", r"1\.2\.0", "release", "release", True),
        ("create", "heads/topic", r".*dev.*", "development", "nightly", False),
        ("release", "tags/1.2.0", r"1\.2\.0", "release", "release", True),
        ("workflow_dispatch", "tags/v1.2.0", r"1\.2\.0", "release", "release", False),
        ("push", "tags/ciflow/binaries/7", r".*dev.*", "development", "nightly", False),
    ],
)
def test_each_event_gets_its_version(
    generate, actions, project, git, event, ref, version, kind, channel, publish
):
    project()
    git()
    found = generate(env=actions.env(event, f"refs/{ref}"))
    assert re.fullmatch(version, found["version"])
    assert (found["kind"], found["channel"], found["publish"]) == (kind, channel, publish)
    assert found.column("package_version") == [found["version"]]


def test_an_event_can_be_tried_on_a_laptop(generate, project):
    project()
    assert [generate()[key] for key in ("version", "kind", "publish")] == [
        "1.2.0",
        "project",
        False,
    ]
    assert generate("--ref=v1.2.0-rc1")["version"] == "1.2.0rc1"
    assert "to nightly" in generate("--event=schedule").log
    assert generate("--event=schedule", "--package-version=9.9")["version"] == "9.9"
    assert generate("--event=push", "--build-kind=project")["version"] == "1.2.0"


@pytest.mark.parametrize("style", ["dev", "date"])
def test_nightlies_of_one_day_get_rising_versions(generate, actions, project, style):
    project(f'nightly-version = "{style}"\nnightly-name = "demo_nightly_{{variant}}"')
    before = datetime.datetime.now(datetime.UTC).date()
    runs = [
        generate(env=actions.env("schedule", GITHUB_RUN_NUMBER=number, GITHUB_RUN_ATTEMPT=attempt))
        for number, attempt in ((9, 1), (9, 2), (10, 1))
    ]
    first, rerun, second = (Version(each["version"]) for each in runs)
    assert first < rerun < second
    days = (before, datetime.datetime.now(datetime.UTC).date())
    dates = [f"{d.year}.{d.month}.{d.day}." if style == "date" else f"dev{d:%Y%m%d}" for d in days]
    assert any(date in str(first) for date in dates)
    assert runs[0].column("distribution_name") == ["demo_nightly_cpu"]
    assert generate("--ref=v1.2.0").column("distribution_name") == [""]


def test_publishing_by_hand_works_only_from_the_default_branch(generate, actions, project):
    project()
    payload = {"repository": {"default_branch": "trunk"}}
    found = generate("--publish", env=actions.env("workflow_dispatch", "refs/heads/trunk", payload))
    assert (found["kind"], found["publish"]) == ("nightly", True)
    other = actions.env("workflow_dispatch", "refs/heads/main", payload)
    assert "Publish from trunk" in generate("--publish", env=other, expect=4).log
    assert not generate("--publish", env=actions.env("pull_request", "refs/pull/1/merge"))[
        "publish"
    ]
    assert generate("--publish=false", env=actions.env("schedule"))["publish"]


@pytest.mark.parametrize(
    ("own", "tag", "expected"),
    [
        ("1.2.0a0", "v1.2.0", "1.2.0"),
        ("1.2.0.dev0", "v1.2.0-rc2", "1.2.0rc2"),
        ("1.2.0rc2", "v1.2.0rc2", "1.2.0rc2"),
        ("1.2", "v1.2.0.post1", "1.2.0.post1"),
        ("1.2.0", "v1.3.0", None),
        ("1.2.0rc1", "v1.2.0-rc2", None),
        ("1.2.0rc1", "v1.2.0", None),
    ],
)
def test_a_tag_must_agree_with_the_project(generate, project, own, tag, expected):
    project('version-file = "version.txt"', NAMED, **{"version.txt": own})
    found = generate(f"--ref={tag}", expect=0 if expected else 2)
    assert found.get("version") == expected
    assert expected or f"version.txt: The tag {tag} contradicts the project's version" in found.log


def test_a_tag_prefix_keeps_packages_of_one_repository_apart(generate, project):
    project('tag-prefix = "plugin-"')
    assert generate("--ref=refs/tags/plugin-v1.2.0")["kind"] == "release"
    assert generate("--ref=refs/tags/v9.0.0")["kind"] == "development"


SETUP = "from setuptools import setup\nraise SystemExit('never run')\n"


@pytest.mark.parametrize(
    ("pyproject", "files"),
    [
        (None, {"setup.py": SETUP + "V = '3.10'\nsetup(name='demo-lib', version=V)"}),
        (
            None,
            {
                "setup.py": SETUP + "setup()",
                "setup.cfg": "[metadata]\nname = demo-lib\nversion = 3.10",
            },
        ),
        (None, {"setup.cfg": "[metadata]\nname=demo-lib\nversion=file: v.in", "v.in": "3.10"}),
        (backend("poetry.core.masonry.api") + '[tool.poetry]\nname="demo-lib"\nversion="3.10"', {}),
        ('[project]\nname = "demo-lib"\nversion = 3.10', {}),
        (FLIT, {"src/demo_lib/__init__.py": "import torch\n__version__: str = '3.10'"}),
        (HATCH + 'path = "a b/é.py"', {"a b/é.py": "VERSION = '3.10'"}),
        (PDM + 'source = "file"\npath = "v.py"', {"v.py": "__version__ = '3.10'"}),
        (NAMED + backend("maturin"), {"Cargo.toml": '[package]\nversion = "3.10"'}),
        (MESON, {"meson.build": "# A\nproject('a', 'c',\n meson_version: '1', version : '3.10')"}),
        (
            NAMED + '[tool.setuptools.dynamic]\nversion = {attr = "core.about.NUMBER"}',
            {"core/about.py": "NUMBER = '3.10'", "version.txt": "1"},
        ),
    ],
)
def test_name_and_version_come_from_files(generate, project, pyproject, files):
    project(pyproject=pyproject, **files)
    found = generate()
    assert (found["name"], found["version"]) == ("demo-lib", "3.10")


@pytest.mark.parametrize(
    ("pyproject", "files"),
    [
        (NAMED, {"version.txt": "9.1", "demo_lib/__init__.py": "__version__ = '9.1'"}),
        (NAMED + '[tool.poetry]\nversion = "9.1"', {}),
        (NAMED, {"PKG-INFO": "Name: demo-lib\nVersion: 9.1", ".git/HEAD": ""}),
        (NAMED, {"PKG-INFO": "Name: demo-lib\nVersion: 9.1"}),
        (NAMED, {"setup.py": "setup(version=f())", "setup.cfg": "[metadata]\nversion = 9.1"}),
        (None, {"setup.py": "setup(**given)", "setup.cfg": "[metadata]\nversion = 9.1"}),
        (None, {"setup.py": "V = '9.1'\nexec(text)\nsetup(version=V)"}),
        (None, {"setup.py": "setup(version='9.1', use_scm_version=True)"}),
        (None, {"setup.py": "setup(version='9.1')", "setup.cfg": "[egg_info]\ntag_build = dev"}),
        (None, {"setup.py": "setup(version='to be filled in')"}),
        (FLIT, {"demo_lib.py": "__version__ = '9.1'\nfrom built import *"}),
        (FLIT, {"demo_lib.py": "if unbuilt:\n    __version__ = '9.1'"}),
        (HATCH + 'source = "code"\npath = "v.py"', {"v.py": "__version__ = '9.1'"}),
        (HATCH + 'pattern = "V(?P<version>.+)"\npath = "v.py"', {"v.py": "VERSION = '9.1'"}),
        (PDM + 'source = "scm"\npath = "v.py"', {"v.py": "__version__ = '9.1'"}),
        (backend("poetry_dynamic_versioning.backend") + '[tool.poetry]\nversion = "9.1"', {}),
        (MESON, {"meson.build": "project('a', version: '9.1' + suffix)", "VERSION": "9.1"}),
        (MESON, {"meson.build": "project('a')\nlibrary('b', version: '9.1')"}),
    ],
)
def test_a_version_in_doubt_is_left_to_the_backend(project, pyproject, files):
    assert Project(project(pyproject=pyproject, **files)).declared is None


@given(st.text("project(), :'version\n#1.", max_size=60))
@settings(max_examples=50, derandomize=True, deadline=None)
def test_no_meson_file_stops_the_plan(tmp_path_factory, text):
    folder = tmp_path_factory.mktemp("meson")
    (folder / "pyproject.toml").write_text(MESON)
    (folder / "meson.build").write_text(f"project('a', version: {text}")
    found = Project(folder).declared
    assert found is None or "1" in text


@pytest.mark.parametrize("text", ["\ufeff# next\r\n  v3.10 \r\n\r\n", "3.10\n".encode("utf-16")])
def test_a_version_file_is_read_as_editors_save_it(generate, project, text):
    project('version-file = "VERSION"', NAMED, VERSION=text)
    assert generate()["version"] == "3.10"


def test_a_version_module_is_known_in_any_letter_case(generate, project):
    project('version-file = "V.PY"', NAMED, **{"V.PY": '"""The version."""\n__version__ = "2.5"\n'})
    assert generate()["version"] == "2.5"


@pytest.mark.parametrize(
    ("text", "message"),
    [("one", "is not a version"), ("1.0\n2.0", "more than one line"), ("", "holds no version")],
)
def test_a_bad_version_file_is_refused(generate, project, text, message):
    project('version-file = "v.txt"', NAMED, **{"v.txt": text})
    assert re.search(rf"v\.txt: .*{message}", generate(expect=2).log)


def test_a_folder_with_no_project_is_refused(generate):
    assert "holds no pyproject.toml or setup.py" in generate(expect=2).log
