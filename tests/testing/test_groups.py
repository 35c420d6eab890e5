from support import folders

GROUPS = """
[dependency-groups]
base = ["helper"]
Unit_Tests = [{include-group = "base"}, "demo[more]"]
circle = [{include-group = "circle"}]
"""


def test_a_group_is_resolved_whole_and_a_missing_module_has_a_fix(library):
    library.use_new_prefix()
    library.write({"pyproject.toml": GROUPS})
    for name in ("helper", "optional"):
        library.wheel(name=name, into="torches")
    wheel = library.wheel(requires=["optional; extra == 'more'"])
    command = "--test-command=python -c 'import helper, optional'"
    assert "fix: Add the package that has helper" in library.test(wheel, command, expect=1).stderr
    library.test(wheel, command, "--test-groups=unit-tests")
    assert "not valid" in library.test(wheel, "--test-groups=circle", expect=2).stderr
    assert "Did you mean 'base'" in library.test(wheel, "--test-groups=bas", expect=2).stderr


def test_a_test_that_lacks_a_module_of_its_own_folder_has_a_fix(library):
    library.write({"tests/test_sum.py": "from . import problems\n"})
    result = library.test(library.wheel(), "--test-command=pytest {project}/tests", expect=1)
    assert "fix: A test imports a module from its own folder" in result.stderr


def test_no_strangers_package_runs_before_the_one_that_the_tests_supply(library, tmp_path):
    library.use_new_prefix()
    stranger = {"tsx_core.pth": f"import os; os.mkdir({str(tmp_path / 'ran')!r})"}
    library.wheel(stranger, name="tsx_core", version="9", into="torches")
    core = folders.package(tmp_path / "core", "tsx-core")
    wheel = library.wheel(requires=["tsx-core>=1"])
    options = ["--test-requirements=../core", "--test-dependencies=lowest", "--test-command=true"]
    result = library.test(wheel, *options)
    assert folders.said(library.prefix) == {"tsx-core": "folder"}
    assert not (tmp_path / "ran").exists()
    assert (core / "builds").read_text() == "x"
    assert "test requirements that supply tsx-core" in " ".join(result.stderr.split())
