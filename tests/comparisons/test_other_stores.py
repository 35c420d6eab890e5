"""No store but torchship's own holds or serves an object, and a shard's empty ones stay in it."""

import tarfile

import pytest

from support import odd_projects, projects
from support.odd_projects import NATIVE, PACKAGE, PROJECTS, Odd
from torchship.compile_cache import empty_objects


def only_cell(result):
    (cell,) = result.json["cells"]
    return cell


@pytest.mark.slow
def test_the_machines_ccache_settings_are_not_used(checkout, tmp_path):
    project, store = checkout("c-extension"), tmp_path / "store"
    store.mkdir()
    env = {"CCACHE_REMOTE_STORAGE": f"file:{store}", "CCACHE_DIR": store}
    env |= {"CCACHE_IGNOREHEADERS": "value.h", "CCACHE_SLOPPINESS": "file_stat_matches"}
    project.wheels(env=env)
    assert only_cell(project.wheels("--no-compiler-cache", env=env))["cache-hits"] == 0
    project.edit()
    assert project.value(project.wheels(env=env).json["wheels"][0]) == project.number
    assert not list(store.iterdir())


def test_a_compile_with_a_hidden_input_says_why_it_is_not_cached(checkout):
    said = only_cell(checkout("include-in-inline-assembly").wheels())["not-cached"]
    assert list(said) == ["core.c"] and ".include" in said["core.c"]


@pytest.mark.slow
def test_an_in_place_shard_removes_what_it_overwrote_or_linked(checkout, tmp_path):
    files = odd_projects.made_first(
        "make",
        Makefile="libop.so.1: op.o\n\t$(CC) -shared op.o -o $@\n"
        "op.o: op.c\n\t$(CC) -fPIC -c op.c -o op.o\n",
    )
    project = checkout(Odd(files, then="echo old >op.o && touch -d 2020-01-01 op.o"))
    where = ["--in-place", f"--objects-dir={tmp_path}/objects"]
    for shard in ("1/2", "2/2"):
        project.wheels(*where, f"--compile-shard={shard}")
        assert not any(map(empty_objects.is_in, projects.snapshot(project.root)))
    assert project.value(project.wheels(*where).json["wheels"][0]) == project.number


def test_an_empty_object_that_the_project_kept_for_itself_is_refused(checkout, tmp_path):
    keep = "cp $OWN_CACHE/op.o . || { $CC -fPIC -c op.c && cp op.o $OWN_CACHE; }"
    project = checkout(Odd(odd_projects.made_first(keep)))
    objects = f"--objects-dir={tmp_path}/objects"
    project.wheels(objects, "--compile-shard=1/1")
    assert "empty objects were linked into demo/core" in project.wheels(objects, expect=4).stderr


@pytest.mark.slow
def test_the_proof_of_a_source_distribution_takes_no_object_from_a_cache(checkout, tmp_path):
    log = tmp_path / "log"
    checkout(Odd(NATIVE)).wheels("--sdist", env={"CCACHE_STATSLOG": log})
    assert log.read_text().count("core.c") == 2 and "cache_hit" not in log.read_text()


def test_a_build_requirement_that_a_folder_supplies_is_built_as_it_is_now(checkout):
    """No index has it, so only the folder can meet what the project declares."""
    helper = odd_projects.pyproject().replace("demo", "torchship-test-number")
    files = {"number/pyproject.toml": helper, "number/given.py": "number = @VALUE@\n"}
    files["pyproject.toml"] = '[build-system]\nrequires = ["setuptools", "torchship-test-number"]\n'
    files["setup.py"] = odd_projects.setup(before=f"from given import *\n{odd_projects.WRITES}")
    project = checkout(Odd({**PACKAGE, **files}))
    for _ in range(2):
        project.edit()
        result = project.wheels(f"--build-requirements={project.root.as_uri()}/number")
        assert project.value(result.json["wheels"][0]) == project.number


def test_a_source_distribution_holds_only_what_is_tracked_made_or_named(checkout):
    config = PROJECTS["hatchling"].files["pyproject.toml"]
    project = checkout(Odd({**PACKAGE, "pyproject.toml": config}))
    loose = (".env", "notes/keys.txt", "named.txt", "made.txt", "inner/secret.txt")
    projects.write(project.root, dict.fromkeys(loose, "private"))
    projects.committed(project.root / "inner")
    options = ["--sdist", "--include-ignored=named.txt", "--pre-script=echo made >made.txt"]
    with tarfile.open(project.wheels(*options).json["sdist"]) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert names == {"PKG-INFO", "pyproject.toml", "demo/__init__.py", "named.txt", "made.txt"}


@pytest.mark.parametrize(
    ("script", "outcome"),
    [
        ('mv "$TORCHSHIP_WHEEL" "${TORCHSHIP_WHEEL/-1.0-/-1.0-7-}"', "demo-1.0-7-"),
        pytest.param('rm "$TORCHSHIP_WHEEL"', "post-script left 0 wheels", marks=pytest.mark.slow),
    ],
)
def test_a_post_script_may_rename_the_wheel(checkout, script, outcome):
    result = checkout("hatchling").wheels(f"--post-script={script}", expect=int("left" in outcome))
    assert outcome in (result.stderr if result.code else result.json["wheels"][0])
