"""The plan asks real backends, which come from PyPI, in real environments."""

import pytest

from support.projects import git
from support.torch_index import TorchIndex
from support.wheels import make_wheel

DYNAMIC = '[project]\nname = "demo"\ndescription = "A"\ndynamic = ["version"]\n'
COMPUTED = '__version__ = ".".join("150")\n'
slow = pytest.mark.slow


def system(backend, *requires):
    return f'[build-system]\nrequires = {list(requires)}\nbuild-backend = "{backend}"\n'


SETUPTOOLS = system("setuptools.build_meta", "setuptools", "setuptools-scm")


def commit(folder, *tags):
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "--allow-empty", "-m", "Change")
    for tag in tags:
        git(folder, "tag", tag)


@pytest.fixture
def cell(serve, tmp_path_factory):
    index = TorchIndex(tmp_path_factory.mktemp("index"))
    index.add_torch("2.13.0+cpu")
    return ["--python-version=3.11", "--torch-sources=index", "--torch-index-url", serve(index).url]


@pytest.fixture
def plan(torchship, cell):
    return lambda *more, **how: torchship("generate-matrix", *cell, "--json", *more, **how)


def test_the_version_comes_from_tags(plan, project, tmp_path):
    project(pyproject=DYNAMIC + SETUPTOOLS + "[tool.setuptools_scm]\n")
    commit(tmp_path, "v0.9.0")
    commit(tmp_path, "v0.10.0")
    nightly = plan("--event=schedule")
    assert nightly.json["version"].startswith("0.10.1.dev20")
    assert "with torch" not in nightly.stderr
    assert plan("--ref=v1.0.0").json["version"] == "1.0.0"
    assert git(tmp_path, "tag").split() == ["v0.10.0", "v0.9.0"]


@slow
def test_commits_after_a_tag_lead_up_to_the_next_version(plan, project, tmp_path):
    project(pyproject=DYNAMIC + SETUPTOOLS + "[tool.setuptools_scm]\n")
    commit(tmp_path, "v0.10.0")
    assert plan().json["version"] == "0.10.0"
    commit(tmp_path)
    assert plan().json["version"] == "0.10.1.dev1"
    assert plan("--event=push").json["version"].startswith("0.10.1.dev20")


@slow
def test_a_file_that_setup_py_prefers_to_tags_decides(plan, project, tmp_path):
    setup = (
        "import os, setuptools\n"
        "own = open('version.txt').read() + '+gabc'\n"
        "os.environ.setdefault('SETUPTOOLS_SCM_PRETEND_VERSION', own)\n"
        "setuptools.setup(name='demo', use_scm_version=True)"
    )
    project(pyproject=SETUPTOOLS, **{"setup.py": setup, "version.txt": "0.14.0"})
    commit(tmp_path, "v0.14.0")
    assert "contradicts the project's version, 0.14.0" in plan("--ref=v0.99.0", expect=2).stderr
    assert plan("--event=push").json["version"].startswith("0.14.0.dev")


@slow
def test_the_backend_has_what_the_build_has(plan, project, tmp_path, tmp_path_factory):
    inner = tmp_path_factory.mktemp("inner")
    (inner / "major").write_text("4")
    commit(inner)
    setup = (
        "import os, setuptools, six\n"
        "parts = [open('inner/major').read(), os.environ['MINOR'], open('made').read()]\n"
        "setuptools.setup(name='demo', version='.'.join(parts), packages=[])"
    )
    project(
        'build-requirements = ["six"]\npre-script = "printf 6 > made"', "", **{"setup.py": setup}
    )
    commit(tmp_path)
    git(tmp_path, "submodule", "add", inner, "inner")
    commit(tmp_path)
    git(tmp_path, "submodule", "deinit", "--all")
    local = {"GIT_ALLOW_PROTOCOL": "file"}
    assert plan("--environment=MINOR=5", env=local).json["version"] == "4.5.6"


CARGO = """[workspace.package]
version = "1.5.0"
[package]
name = "demo"
version.workspace = true
edition = "2021"
"""
POETRY = """[tool.poetry]
name = "demo"
version = "9.1.0"
description = ""
authors = []
[tool.poetry-dynamic-versioning]
enable = true
"""
REGEX = """[tool.scikit-build]
wheel.cmake = false
metadata.version.provider = "scikit_build_core.metadata.regex"
metadata.version.input = "v.py"
"""
MESON = "project('demo', version: run_command('cat', 'v', check: true).stdout())\n"
MESON += "import('python').find_installation().install_sources('demo/__init__.py', subdir: 'demo')"
HATCH = "[tool.hatch.version]\n"
# Each is at 1.5.0, and has the tag v1.5.0.
BACKENDS = {
    "setuptools": (
        DYNAMIC + system("setuptools.build_meta", "setuptools"),
        '[tool.setuptools.dynamic]\nversion.attr = "demo.__version__"',
        {"demo/__init__.py": COMPUTED},
    ),
    "hatch-vcs": (
        DYNAMIC + system("hatchling.build", "hatchling", "hatch-vcs"),
        HATCH + 'source = "vcs"',
        {},
    ),
    "uv-dynamic-versioning": (
        DYNAMIC + system("hatchling.build", "hatchling", "uv-dynamic-versioning"),
        HATCH + 'source = "uv-dynamic-versioning"',
        {},
    ),
    "flit": (
        DYNAMIC + system("flit_core.buildapi", "flit_core"),
        "",
        {"demo/__init__.py": COMPUTED},
    ),
    "pdm": (
        DYNAMIC + system("pdm.backend", "pdm-backend"),
        '[tool.pdm.version]\nsource = "scm"',
        {},
    ),
    "poetry": (
        system("poetry_dynamic_versioning.backend", "poetry-core", "poetry-dynamic-versioning"),
        POETRY,
        {},
    ),
    "uv": (
        '[project]\nname = "demo"\nversion = "1.5.0"\n' + system("uv_build", "uv_build"),
        '[tool.uv.build-backend]\nmodule-root = ""',
        {},
    ),
    "scikit-build-core": (
        DYNAMIC + system("scikit_build_core.build", "scikit-build-core"),
        REGEX,
        {"v.py": '__version__ = "1.5.0"'},
    ),
    "meson": (
        DYNAMIC + system("mesonpy", "meson-python"),
        "",
        {"meson.build": MESON, "v": "1.5.0"},
    ),
    "maturin": (
        DYNAMIC + system("maturin", "maturin"),
        '[tool.maturin]\nbindings = "bin"',
        {"Cargo.toml": CARGO, "src/main.rs": "fn main() {}"},
    ),
}


@slow
@pytest.mark.parametrize("name", BACKENDS)
def test_each_backend_names_its_nightly_and_builds_it(torchship, cell, project, tmp_path, name):
    head, tables, files = BACKENDS[name]
    misleading = {"version.txt": "9.1.0", "demo/__init__.py": '__version__ = "9.1.0"'}
    project(pyproject=head + tables, **(misleading | files))
    commit(tmp_path, "v1.5.0")
    # Maturin's wheel would take Rust's linker, which is not the point here.
    how = "--dry-run" if name == "maturin" else "--no-test"
    result = torchship("wheels", *cell, "--compiler=none", "--event=schedule", how)
    after_tag = name in ("hatch-vcs", "uv-dynamic-versioning", "pdm", "poetry")
    assert f"demo-{'1.5.1' if after_tag else '1.5.0'}.dev20" in result.stdout
    if name != "maturin":
        assert 'Set build-once = ["pure"]' in result.stderr
        assert not git(tmp_path, "status", "--porcelain")


@slow
def test_a_companion_that_the_backend_needs_comes_from_the_users_index(
    torchship, serve, project, tmp_path_factory
):
    index = TorchIndex(tmp_path_factory.mktemp("index"))
    index.add_torch("2.13.0+cpu")
    make_wheel(index.folder(), "torchvision", "0.28.0+cpu", requires=["torch==2.13.0"])
    setup = "import setuptools, torchvision as v\nsetuptools.setup(version=v.__version__[:4])\n"
    folder = project(
        pyproject=DYNAMIC + system("setuptools.build_meta", "setuptools", "torchvision")
    )
    (folder / "setup.py").write_text(setup)
    where = [
        "--python-version=3.11",
        "--torch-sources=index",
        "--torch-index-url",
        serve(index).url,
    ]
    assert torchship("generate-matrix", *where, "--json").json["version"].startswith("0.28")
