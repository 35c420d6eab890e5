"""The plan that `wheels` makes for this machine, and rows on their way between jobs."""

import json
import platform
import tarfile

import pytest

from support.torch_index import TorchIndex
from torchship.builder.run import Run
from torchship.compat.test_infra.fields import row_json
from torchship.core.errors import BadInputError, NoMatchError
from torchship.environment.prefix import host_python
from torchship.matrix.commands import MatrixOptions
from torchship.matrix.plan import plan
from torchship.model.axes import Axes
from torchship.model.cell import Compiler, Platform, Variant
from torchship.model.row import Check, Row
from torchship.project.facts import Project
from torchship.project.folder import unpacked
from torchship.pytorch.commands import TorchOptions

NEVER_RUN = "raise SystemExit('never run')\n"
OTHER = Platform("aarch64" if platform.machine() == "x86_64" else "x86_64")


@pytest.fixture
def local(index):
    pythons = {"3.11", "3.12", str(host_python())}
    for version in ("2.12.0", "2.13.0"):
        index.offer(version, pythons, ["cpu", "cu130"], ["x86_64", "aarch64"])

    def make(directory, **given):
        sources = {"torch_sources": ("index",), "torch_index_url": index.server.url}
        options = MatrixOptions(axes=Axes(**given), torch=TorchOptions(**sources))
        with unpacked(directory) as folder:
            run = Run(project=folder, sources=options.torch)
            return plan(options, Project(folder), run, local=True)

    return make


def test_a_source_distribution_is_one_cell_and_its_backend_is_not_run(
    local, project, tmp_path_factory
):
    files = {"PKG-INFO": "Name: torch_scatter\nVersion: 2.1.2\n", "csrc/scatter.cpp": ""}
    folder = project(pyproject=None, **files, **{"setup.py": NEVER_RUN})
    archive = tmp_path_factory.mktemp("dist") / "torch_scatter-2.1.2.tar.gz"
    with tarfile.open(archive, "w:gz") as packed:
        packed.add(folder, "torch_scatter-2.1.2")

    (row,) = local(archive).rows

    assert (row.cell.python, row.cell.platform) == (host_python(), Platform.host())
    assert (row.cell.torch.version, row.cell.compiler) == ("2.13.0+cpu", Compiler("gcc"))
    assert (row.project_name, row.package_version) == ("torch_scatter", "2.1.2")
    assert row.test_cells == (row.cell,)


def test_a_version_that_only_the_build_knows_is_left_to_it(local, project):
    folder = project(pyproject=None, **{"setup.py": NEVER_RUN, "version.txt": "1.0a0"})
    (row,) = local(folder, variant=(Variant.parse("cu130"),)).rows
    assert (row.package_version, row.local_label) == ("", "cu130")
    assert row.wheel_name.startswith("*-*+cu130-cp3")


@pytest.mark.parametrize(
    ("files", "compiler"),
    [
        ({"demo/a.py": "", ".venv/x.c": "", "env/pyvenv.cfg": "", "env/x.c": ""}, "none"),
        ({"deep/er/kernel.CU": ""}, "gcc"),
        ({"setup.py": "setup(ext_modules=generated())"}, "gcc"),
        ({".gitmodules": ""}, "gcc"),
    ],
)
def test_only_a_project_with_something_to_compile_gets_a_compiler(local, project, files, compiler):
    assert str(local(project(**files)).rows[0].cell.compiler) == compiler


def test_other_platforms_are_dropped(local, project):
    planned = local(project(), platform=(OTHER, Platform.host()))
    assert [row.cell.platform for row in planned.rows] == [Platform.host()]
    assert [each.name for each in planned.dropped] == [str(OTHER)]
    with pytest.raises(NoMatchError, match="This machine is"):
        local(project(), platform=(OTHER,))


def test_rows_survive_json(generate, local, project):
    project('build-once = "abi3"\nvariant = "cpu, cu130"\ntest-runner = "a, b"')
    found = generate("--overrides={select: 'variant:cpu', environment: {A: b}}")
    rows = [Row.from_json(each) for each in found.rows]
    assert list(map(row_json, rows)) == found.rows
    assert [check for row in rows for check in row.checks] == list(
        map(Check.from_json, found.tests)
    )
    # 56 rows, as many as test-infra's largest matrix, must fit one environment variable.
    assert len(json.dumps(found.rows[0])) < 128 * 1024 / 56


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"desired_cuda": "cu130"}, "its torch is for cpu"),
        ({"torch": "2.13"}, "does not describe a torch build"),
        ({"tests": "all"}, "not a list of objects"),
        ({"python_version": ["3.12"]}, "not a single value"),
        ({"claim": ["quick"]}, "not a known choice"),
    ],
)
def test_a_row_that_was_edited_wrongly_is_refused(local, project, changes, message):
    with pytest.raises(BadInputError, match=message):
        Row.from_json(local(project()).rows[0].to_json() | changes)


def test_the_backend_is_the_last_resort(torchship, project, serve, tmp_path_factory):
    index = TorchIndex(tmp_path_factory.mktemp("index"))
    index.add_torch("2.13.0+cpu")
    index.add_torch("2.13.0+cu130")
    setup = (
        "import torch\nfrom setuptools import setup\n"
        "setup(name='for-' + torch.__version__[-3:], version='0.' + torch.__version__[2:4])"
    )
    project('python-version = "3.11"\nvariant = "cu130"', "", **{"setup.py": setup})
    arguments = ["generate-matrix", "--torch-sources=index", "--torch-index-url", serve(index).url]
    result = torchship(*arguments, "--json")
    assert (result.json["name"], result.json["version"]) == ("for-cpu", "0.13")
    assert "its backend is asked" in result.stderr
