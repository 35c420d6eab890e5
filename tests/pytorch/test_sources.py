"""`[tool.uv.sources]` and workspaces: each project is installed by `uv sync` and by us."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import folders, projects
from support.git_host import write_site
from support.indexes import installer_environment
from support.torch_index import TorchIndex, make_torch
from torchship.core.errors import BadInputError, NoMatchError
from torchship.environment import uv_sources
from torchship.environment.prefix import Environment
from torchship.model.cell import Platform
from torchship.provision import requirements
from torchship.provision import torch_packages as torches
from torchship.provision.request import Request
from torchship.pytorch.commands import TorchOptions
from torchship.testing import groups

MEMBERS = "[tool.uv.workspace]\nmembers = ['packages/*']\n"
SOURCES = "[tool.uv.sources]\n"
BY_SYSTEM = """tsx-core = [
    { path = '../../other', marker = "sys_platform == 'win32'" },
    { path = '../core', marker = "sys_platform != 'win32'" },
]"""
OPTIONAL = "[project.optional-dependencies]\nx = ['tsx-core']\nall = ['tsx-app[x]']\n"
GROUPS = "[dependency-groups]\ntest = ['tsx-core>=5']\nown = ['tsx-app[x]']\n"
PRIVATE = "[[tool.uv.index]]\nname = 'own'\nurl = '{own}'\n"


def case(core, app="", *, root=None, needs=("tsx-core",), base=None, inner="", **asked):
    """`core` and `base` are where each must come from. The texts go in a pyproject.toml each."""
    expected = {"tsx-core": core, "tsx-base": base or ("index" if core == "folder" else None)}
    return app, root, inner, needs, asked, {name: v for name, v in expected.items() if v}


def source(text, *more, **details):
    core = details.pop("core", "folder")
    return case(core, f"{SOURCES}tsx-core = {text}\n{''.join(more)}", **details)


CASES = {
    "no source": case("index"),
    "path": source("{ path = '../core' }"),
    "editable path": source("{ path = '../core', editable = true }"),
    "another spelling": case("folder", SOURCES + "TSX_Core = { path = '../core/' }"),
    "wheel": source("{ path = '../../tsx_core-1-py3-none-any.whl' }", core="file"),
    "url": source("{ url = '{own}/tsx_core-2-py3-none-any.whl' }", core="own", base="index"),
    "git": source("{ git = '{git}', subdirectory = 'in' }", core="main"),
    "git tag": source("{ git = '{git}', subdirectory = 'in', tag = 'same' }", core="tag"),
    "git branch": source("{ git = '{git}', subdirectory = 'in', branch = 'same' }", core="main"),
    "index": source("{ index = 'own' }", PRIVATE, "explicit = true", core="own", base="index"),
    "general index": source("{ index = 'own' }", PRIVATE, core="own", base="own"),
    "the root's index": source(
        "{ index = 'own' }", core="own", base="own",
        root=f"[tool.uv.workspace]\nmembers = ['*/app']\n{PRIVATE}",
    ),
    "index and version": source(
        "{ index = 'own' }", PRIVATE, "explicit = true", needs=["tsx-core<2"], core="older"
    ),
    "flat index": source(
        "{ index = 'own' }", PRIVATE.replace("{own}", "../.."), "explicit = true\nformat = 'flat'",
        core="file",
    ),
    "markers": case("folder", SOURCES + BY_SYSTEM),
    "no marker holds": source("{ path = '../core', marker = \"os_name == 'nt'\" }", core="index"),
    "not required": source("{ path = '../core' }", needs=(), core=None),
    "over an address": source(
        "{ path = '../core' }", needs=["tsx-core @ {own}/tsx_core-2-py3-none-any.whl"]
    ),
    "of a folder": source(
        "{ path = '../core' }", inner=SOURCES + "tsx-base = { path = '../base' }", base="folder"
    ),
    "extra": source("{ path = '../core', extra = 'x' }", OPTIONAL, needs=(), extra="x"),
    "inner extra": source("{ path = '../core', extra = 'x' }", OPTIONAL, needs=(), extra="all"),
    "group": source("{ path = '../core' }", GROUPS, OPTIONAL, needs=(), group="test"),
    "group with an extra": source("{ path = '../core' }", GROUPS, OPTIONAL, needs=(), group="own"),
    "only for a group": source(
        "{ path = '../core', group = 'a' }", "[dependency-groups]\na = ['tsx-core']", needs=(),
        group="a",
    ),
    "workspace": source(
        "{ workspace = true }", root=MEMBERS, inner=SOURCES + "tsx-base = { workspace = true }",
        base="folder",
    ),
    "inherited": case(
        "folder", base="folder",
        root=f"{MEMBERS}{SOURCES}tsx-core.workspace = true\ntsx-base.workspace = true",
    ),
    "inherited path": case(
        "other", root=f"[tool.uv.workspace]\nmembers = ['*/app']\n{SOURCES}tsx-core.path = 'other'"
    ),
    "own over inherited": source(
        "{ path = '../core' }",
        root=f"[tool.uv.workspace]\nmembers = ['**/app']\n{SOURCES}tsx-core.path = 'other'",
    ),
    "excluded": case(
        "index", root=f"{MEMBERS}exclude = ['packages/app']\n{SOURCES}tsx-core.path = 'other'"
    ),
    "no workspace above": case("index", root=f"{SOURCES}tsx-core.path = 'other'"),
}  # fmt: skip
QUICK = {"path", "git tag", "index", "markers", "over an address", "inner extra", "group"}
QUICK |= {"inherited", "inherited path", "excluded"}


@pytest.fixture
def repository(tmp_path, pypi):
    """The index has a stranger's package of each name in it."""
    root = tmp_path / "a repository"
    folders.package(root / "packages/core", "tsx-core", needs=["tsx-base"])
    folders.package(root / "packages/base", "tsx-base")
    folders.package(root / "other", "tsx-core", says="other")
    folders.released(root, "tsx-core", "file", "1")
    for name in ("tsx-app", "tsx-core", "tsx-base"):
        folders.released(pypi.root, name, "index")
    return root


def install(prefix, project, **request):
    options = TorchOptions(torch_index_url=os.environ["TORCHSHIP_TORCH_INDEX_URL"])
    environment, asked = Environment(prefix), Request(**request)
    requirements.install(
        environment, Platform.host(), asked, options, what="Installing", cwd=project
    )
    return folders.said(prefix)


def wheel_of(project):
    build = "import backend; backend.build_wheel('.')"
    subprocess.run([sys.executable, "-S", "-c", build], cwd=project, check=True)
    return {"tsx-app": next(project.glob("*.whl"))}


def with_a_tag_and_a_branch(folder):
    folders.package(folder / "in", "tsx-core", says="tag")
    projects.git(projects.committed(folder), "tag", "same")
    (folder / "in/says").write_text("main")
    projects.git(folder, "commit", "-qam", "Go on")
    projects.git(folder, "branch", "same")
    return folder.as_uri()


@pytest.mark.parametrize(
    "name", [n if n in QUICK else pytest.param(n, marks=pytest.mark.slow) for n in CASES]
)
def test_each_package_comes_from_where_uv_takes_it(name, repository, prefix, pypi, serve, tmp_path):
    app, root, inner, needs, asked, expected = CASES[name]
    own = TorchIndex(tmp_path / "own", missing=404)
    folders.released(own.root, "tsx-core", "own", "2", requires=["tsx-base"])
    folders.released(own.root, "tsx-core", "older", "1")
    folders.released(own.root, "tsx-base", "own", "2")
    address = serve(own).url
    if "{git}" in app:
        app = app.replace("{git}", with_a_tag_and_a_branch(tmp_path / "git"))
    if root:
        (repository / "pyproject.toml").write_text(root.replace("{own}", address))
    folders.package(repository / "packages/core", "tsx-core", needs=["tsx-base"], more=inner)
    needs, app = [each.replace("{own}", address) for each in needs], app.replace("{own}", address)
    project = folders.package(repository / "packages/app", "tsx-app", needs=needs, more=app)
    expected = {"tsx-app": "folder", **expected}

    lines = groups.resolve(project, [asked["group"]] if "group" in asked else [], "groups")
    extras = [asked["extra"]] if "extra" in asked else []
    assert (
        install(prefix, project, wheels=wheel_of(project), lines=lines, extras=extras) == expected
    )
    fetched = {request.path.strip("/").partition("-")[0] for request in pypi.server.requests}
    assert fetched.isdisjoint(n.replace("-", "_") for n in expected if expected[n] != "index")

    variables = {**installer_environment(pypi.url), "UV_PROJECT_ENVIRONMENT": tmp_path / "by uv"}
    del variables["UV_NO_CONFIG"]
    flags = [f"--{kind}={value}" for kind, value in asked.items()]
    subprocess.run(["uv", "sync", "-q", *flags], cwd=project, env=variables, check=True)
    assert folders.said(tmp_path / "by uv") == expected


def test_a_member_is_not_taken_from_an_index_though_no_source_names_it(repository, prefix):
    (repository / "pyproject.toml").write_text(MEMBERS)
    project = folders.package(repository / "packages/app", "tsx-app")
    found = install(prefix, project, lines={"test-requirements": ["tsx-core"]})
    assert found == {"tsx-core": "folder", "tsx-base": "folder"}
    with pytest.raises(NoMatchError):
        install(prefix, project, lines={"test-requirements": ["tsx-core>=5"]})


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ("{ path = '../gone' }", "there is no .*gone"),
        ("{ workspace = true }", "the workspace has no member"),
        ("{ index = 'own' }", "is named 'own'"),
    ],
)
def test_a_missing_source_is_refused_once_it_is_needed(repository, prefix, table, reason):
    more = f"{SOURCES}tsx-core = {table}"
    project = folders.package(repository / "packages/app", "tsx-app", more=more)
    assert install(prefix, project, lines={"lines": ["tsx-base"]}) == {"tsx-base": "index"}
    with pytest.raises(BadInputError, match=f"(?s)tool.uv.sources: .*{reason}.*UV_NO_SOURCES"):
        install(prefix, project, lines={"lines": ["tsx-core"]})
    off = {"UV_NO_SOURCES_PACKAGE": "tsx_core"}
    assert (
        install(prefix, project, lines={"lines": ["tsx-core"]}, variables=off)["tsx-core"]
        == "index"
    )


def test_a_source_distribution_does_without_its_workspace(repository, prefix, tmp_path):
    more = SOURCES + "tsx-core.workspace = true"
    project = folders.package(tmp_path / "tsx_app-1", "tsx-app", more=more)
    (project / "PKG-INFO").write_text("Metadata-Version: 2.1\nName: tsx-app\nVersion: 1\n")
    assert install(prefix, project, lines={"lines": ["tsx-core"]}) == {"tsx-core": "index"}


def test_the_build_of_a_folder_takes_its_sources(repository, prefix):
    more = SOURCES + "tsx-base.path = '../base'"
    folders.package(repository / "packages/core", "tsx-core", reads=["tsx-base"], more=more)
    found = install(prefix, repository, lines={"lines": ["packages/core"]})
    assert found == {"tsx-core": "folder+folder"}


def test_a_line_outranks_a_source_and_a_switch_turns_all_off(repository, new_prefix, monkeypatch):
    inner = SOURCES + "tsx-base.path = '../base'"
    folders.package(repository / "packages/core", "tsx-core", needs=["tsx-base"], more=inner)
    more = SOURCES + "tsx-core.path = '../core'"
    project = folders.package(repository / "packages/app", "tsx-app", more=more)
    assert install(new_prefix("a"), project, lines={"l": ["../../other"]}) == {"tsx-core": "other"}
    monkeypatch.setenv("UV_NO_SOURCES", "1")
    assert install(new_prefix("b"), project, lines={"l": ["tsx-core"]}) == {"tsx-core": "index"}
    assert install(new_prefix("c"), project, lines={"l": ["../core"]})["tsx-base"] == "index"


def test_a_build_takes_a_folder_from_its_copy_or_else_from_the_checkout(
    repository, prefix, tmp_path
):
    more = f"{SOURCES}tsx-core.path = '../core'\ntsx-base.path = '../base'"
    project = folders.package(repository / "packages/app", "tsx-app", more=more)
    copy = shutil.copytree(repository, tmp_path / "copy", ignore=shutil.ignore_patterns("base"))
    (copy / "packages/core/says").write_text("copy")
    lines = {"build-system.requires": ["tsx-core>=5"]}
    found = install(prefix, copy / "packages/app", lines=lines, original=project)
    assert found == {"tsx-core": "copy", "tsx-base": "folder"}


def test_no_source_replaces_the_cells_torch(repository, prefix, index, resolve, tmp_path):
    environment = Environment(prefix)
    index.add_torch("2.13.0+cpu")
    folders.released(
        index.folder(), "torchvision", "companion", "0.28.0+cpu", requires=["torch==2.13.0"]
    )
    torch = resolve(python=str(environment.python_version))
    options = TorchOptions(torch_index_url=index.url)
    torches.install(environment, torch, Platform.host(), options)
    other = make_torch(tmp_path / "torches", "2.9.1")
    inner = f"{SOURCES}torch.path = '{other}'"
    folders.package(repository / "packages/core", "tsx-core", needs=["torch"], more=inner)
    more = f"{inner}\ntsx-core.path = '../core'\ntorchvision.index = 'own'\n{PRIVATE}"
    more = more.replace("{own}", f"{index.url}/cu999")
    needs = ["torch", "torchvision", "tsx-core"]
    project = folders.package(repository / "packages/app", "tsx-app", needs=needs, more=more)
    found = install(prefix, project, wheels=wheel_of(project))
    assert found == {"tsx-app": "folder", "tsx-core": "folder", "torchvision": "companion"}
    assert environment.installed()["torch"] == "2.13.0+cpu"


KEYS = "path git url index workspace rev tag marker extra subdirectory members exclude name"
VALUES = ["'.'", "'a'", "''", "'**'", "'file:x'", "'http://['", "true", "1", '"\\u0000"', "['*']"]
PAIRS = st.dictionaries(st.sampled_from(KEYS.split()), st.sampled_from(VALUES), max_size=3)
TABLES = ["tool.uv.sources.a", "[tool.uv.sources.b]", "tool.uv.workspace", "[tool.uv.index]"]


@given(st.dictionaries(st.sampled_from([*TABLES, "tool.uv.sources", "project"]), PAIRS))
def test_any_table_is_read_or_refused(tmp_path, tables):
    lines = (
        f"[{name}]\n" + "".join(f"{key} = {value}\n" for key, value in pairs.items())
        for name, pairs in tables.items()
    )
    write_site(tmp_path, {"pyproject.toml": "".join(lines)})
    with suppress(BadInputError):
        found = [each for sources in uv_sources.read(tmp_path, {}).values() for each in sources]
        assert all(each.url or each.index or each.missing for each in found)
