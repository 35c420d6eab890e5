"""What init writes, run by act on real torch."""

import os
import tarfile

import pytest
import tomlkit
from pypi_simple import PYPI_SIMPLE_ENDPOINT, PyPISimple

from support import DEV_DIR, ROOT, cli

GREEN = {job: ["success"] for job in ("plan", "build", "test", "gate")}
SCATTER = DEV_DIR / "sources/torch_scatter-2.1.2.tar.gz"


def adopted(act, source):
    """The library, with init's settings in place of any it had, and init's workflows."""
    library = act.repository(source)
    if (pyproject := library.path / "pyproject.toml").exists():
        document = tomlkit.parse(pyproject.read_text())
        del document["tool"]["torchship"]
        pyproject.write_text(tomlkit.dumps(document))
    cli.run("init", cwd=library.path)
    library.commit()
    return library


def wheel_of(run):
    (wheel,) = [path for folder in run.artifacts.values() for path in folder.glob("*.whl")]
    return wheel.name


def test_the_pure_example(act):
    run = act.run(adopted(act, ROOT / "examples/pure"), "pull_request")
    assert run.jobs == GREEN
    assert wheel_of(run).endswith("-py3-none-any.whl")
    assert int(run.outputs("test")["passed"]) > 0


@pytest.mark.slow
@pytest.mark.act(packages=["scikit-build-core"])
@pytest.mark.parametrize(
    ("example", "tag"),
    [("axpy", "+cpu-cp311-cp311-"), ("cmake", "-cp311-cp311-"), ("stable-abi", "-abi3-")],
)
def test_the_native_examples(act, example, tag):
    run = act.run(adopted(act, ROOT / "examples" / example), workflow="wheels.yml")
    assert run.jobs == GREEN
    assert tag in wheel_of(run)
    assert int(run.outputs("test")["passed"]) > 0


def fetch_scatter():
    if not SCATTER.exists():
        with PyPISimple(os.environ.get("PIP_INDEX_URL", PYPI_SIMPLE_ENDPOINT)) as index:
            listed = index.get_project_page("torch-scatter").packages
            (source,) = [each for each in listed if each.filename == SCATTER.name]
            index.download_package(source, SCATTER, verify=bool(source.digests))


@pytest.mark.slow
@pytest.mark.timeout(3600)
@pytest.mark.act(prepare=fetch_scatter)
def test_torch_scatter(act, tmp_path):
    with tarfile.open(SCATTER) as archive:
        archive.extractall(tmp_path, filter="data")
    (source,) = tmp_path.iterdir()
    # A checkout has no PKG-INFO.
    (source / "PKG-INFO").unlink()
    run = act.run(adopted(act, source), workflow="wheels.yml")
    assert run.jobs == GREEN
    assert wheel_of(run).startswith("torch_scatter-2.1.2.dev")
