"""Several packages in one repository."""

import json
from pathlib import Path

import pytest

from support import projects, several_packages
from support.several_packages import package
from support.torch_index import make_torch
from torchship.core.errors import BadInputError
from torchship.matrix import document

PYTHON = "--python-version=3.11"
LISTED = '[tool.torchship]\nmembers = ["packages/*"]\n'


@pytest.fixture
def repository(tmp_path):
    def make(files):
        projects.write(tmp_path / "repo", files)
        return projects.committed(tmp_path / "repo")

    return make


def test_members_are_built_in_order_and_tested_on_each_other(wheels, repository, tmp_path):
    root = repository(several_packages.files(LISTED, "sdist = true"))

    # Neither 1.1.dev is the 1.1 that is required.
    result = wheels(root, PYTHON, "--build-kind=development")

    made = list(map(Path, result.json["wheels"]))
    assert [each.name.partition(".dev")[0] for each in made] == [
        "tsdemo_core-1.1",
        "tsdemo_addon-1.1",
    ]
    assert set((tmp_path / "out").iterdir()) == {*made, Path(result.json["sdist"])}
    assert Path(result.json["sdist"]).name.startswith("tsdemo_addon")
    assert [Path(cell["wheel"]) for cell in result.json["cells"]] == made


def test_a_nightly_that_its_sibling_rules_out_releases_nothing(wheels, repository, tmp_path):
    root = repository(several_packages.files())

    result = wheels(root, PYTHON, "--event=schedule", "--no-test", expect=4)

    assert "requires tsdemo-core==1.1, and this run publishes 1.1.dev" in result.stderr
    assert result.json["wheels"] == []
    assert [each.name for each in (tmp_path / "out").iterdir()] == [".unfinished"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("root", "config"),
    [
        (several_packages.WORKSPACE, ""),
        (LISTED, 'test-requirements = ["-e ../core"]'),
        (LISTED, 'build-requirements = ["tsdemo-core>=1"]\npre-script = "python check.py"'),
    ],
)
def test_the_wheel_outranks_the_folder(wheels, repository, root, config):
    result = wheels(repository(several_packages.files(root, config)), PYTHON)
    assert len(result.json["wheels"]) == 2


@pytest.mark.slow
def test_a_failed_test_holds_back_the_package_that_passed(wheels, repository, tmp_path):
    root = repository(several_packages.files(config='test-command = "false"'))
    result = wheels(root, PYTHON, expect=1)
    assert "--sibling-wheels" in result.stderr and not list((tmp_path / "out").glob("*.whl"))


@pytest.mark.slow
def test_each_cell_gets_its_own_wheel_and_no_other(wheels, repository, tmp_path):
    files = several_packages.files(LISTED)
    files["packages/addon/check.py"] = "import tsdemo_core.core\n"
    del files["packages/core/pyproject.toml"]
    files["packages/core/core.c"] = (
        '#include <Python.h>\nstatic PyModuleDef d = {PyModuleDef_HEAD_INIT, "core"};\n'
        "PyMODINIT_FUNC PyInit_core(void) { return PyModule_Create(&d); }\n"
    )
    files["packages/core/setup.py"] = (
        "from setuptools import Extension, setup\n"
        'setup(name="tsdemo-core", version="1.1", packages=["tsdemo_core"],\n'
        '      ext_modules=[Extension("tsdemo_core.core", ["core.c"])])\n'
    )
    root = repository(files)

    result = wheels(root, "--python-version=3.11,3.12")

    assert len(result.json["wheels"]) == 3
    (older,) = (tmp_path / "out").glob("*cp311*")
    only = ("--python-version=3.12", f"--sibling-wheels={older}")
    refused = wheels(root / "packages/addon", *only, expect=2)
    assert "none of its wheels of this run fits Python 3.12" in refused.stderr


@pytest.mark.slow
def test_two_plans_are_published_whole_or_not_at_all(wheels, torchship, repository, tmp_path):
    root, index = repository(several_packages.files()), tmp_path / "index"
    result = wheels(root, PYTHON, "--no-test")
    rows = wheels(root, PYTHON, "--dry-run").json["cells"]
    plans = json.dumps([{"include": [row]} for row in rows])
    Path(result.json["wheels"][1]).unlink()

    given = (f"--to={index}", f"--packages-dir={tmp_path / 'out'}", f"--matrix={plans}")
    refused = torchship("publish-index", *given, expect=4)

    assert "has no wheel tsdemo_addon" in refused.stderr and not list(index.rglob("*.whl"))


def test_a_dry_run_shows_all_with_their_own_settings(wheels, repository, tmp_path):
    files = several_packages.files(config='distribution-name = "other"')
    files |= package("base", config='test-requirements = ["../addon"]')
    cells = wheels(repository(files), PYTHON, "--dry-run").json["cells"]
    assert [(cell["package"], cell["distribution_name"]) for cell in cells] == [
        ("tsdemo-core", ""),
        ("tsdemo-addon", "other"),
        ("tsdemo-base", ""),
    ]
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        (package("core", ["tsdemo_addon"]), "tsdemo-addon -> tsdemo-core -> tsdemo-addon"),
        (package("core", config="sdists = true"), "Unknown key 'sdists'"),
        ({"pyproject.toml": LISTED.replace("packages", "libs")}, "'libs/*' names no package"),
        ({"pyproject.toml": "[tool.uv.workspace]\n"}, "is no package"),
    ],
)
def test_what_is_refused(wheels, repository, changed, message):
    root = repository(several_packages.files() | changed)
    assert message in wheels(root, "--dry-run", expect=2).stderr


def test_the_plan_of_a_workflow_refuses_a_root(torchship, repository):
    named = '[project]\nname = "root"\nversion = "0"\n' + several_packages.WORKSPACE
    root = repository(several_packages.files(named))
    assert "call wheels.yml for each" in torchship("generate-matrix", root, expect=2).stderr


@pytest.mark.slow
def test_a_folder_of_settings_is_not_built_as_unknown(wheels, repository):
    root = repository({"pyproject.toml": "[tool.ruff]\n"})
    assert "is no package" in wheels(root, PYTHON, "--no-test", expect=2).stderr


@pytest.mark.slow
def test_a_member_alone_takes_its_sibling_from_the_checkout(wheels, repository):
    files = several_packages.files(LISTED) | {"packages/addon/check.py": "import tsdemo_core"}
    result = wheels(repository(files) / "packages/addon", PYTHON)
    assert "Taking tsdemo-core 1.1 from" in result.stderr and len(result.json["wheels"]) == 1


def test_a_list_of_plans_is_one_matrix_and_none_may_be_empty():
    plans = ['{"include": [{"name": "a"}]}', '{"include": []}', '{"include": [{"name": "b"}]}']
    assert document.parse(f"[{', '.join(plans)}]", "x").rows == [{"name": "a"}, {"name": "b"}]
    with pytest.raises(BadInputError):
        document.parse(f"[{plans[0]}, ]", "x")


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        ["dev", "--prefix=../../../cell", "--command=python check.py"],
        ["build-docs", "--site-dir=site", "--docs-command=mkdir site && echo a > site/index.html"],
    ],
)
def test_other_commands_take_a_sibling_from_the_checkout(torchship, repository, tmp_path, command):
    files = several_packages.files(LISTED) | {"packages/addon/check.py": "import tsdemo_core"}
    links = make_torch(tmp_path / "links", "2.13.0+cpu").parent
    folder = repository(files) / "packages/addon"
    result = torchship(
        *command, PYTHON, "--torch-sources=local", cwd=folder, env={"PIP_FIND_LINKS": links}
    )
    assert "Taking tsdemo-core 1.1 from" in result.stderr
