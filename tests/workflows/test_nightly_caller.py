"""workflows/nightly-wheels.yml."""

import datetime
import json
import shutil
import subprocess
import sys

import pytest

from support import ROOT
from support.indexes import PypiServer
from support.servers import Reply

CALLER = ".github/workflows/nightly-wheels.yml"
PYTHONS = "3.8, 3.9, 3.10, 3.11, 3.12"
FLAKY = """
import os, pathlib

def test_passes_the_second_time():
    seen = pathlib.Path(os.environ["RUNNER_TEMP"], "seen")
    first = not seen.exists()
    seen.touch()
    assert not first
"""
needs_packages = pytest.mark.ci(conda=["--packages openblas,scikit-build"])


@pytest.fixture
def library(ci):
    """The example, in a subfolder and under the names that the caller has for it."""
    made = ci.repository(callers=["nightly-wheels.yml"])
    shutil.copytree(ROOT / "examples/axpy", made.path / "axpy")
    made.substitute("axpy/pyproject.toml", 'test-command = "pytest {project}/tests"', "")
    made.commit({"axpy/requirements.txt": "numpy\n", "axpy/tests/flaky_test.py": FLAKY})
    made.substitute(CALLER, "my_library::my_operator", "axpy::axpy_cpu")
    made.substitute(CALLER, "my_library", "axpy")
    return made


@pytest.mark.slow
def test_each_event_plans_the_right_cells(ci, library):
    ci.index.list_torch(PYTHONS.split(", "), machines=("x86_64", "aarch64"))
    ci.plan_only()

    def plan(event, **details):
        run = ci.run(library, event, succeeds=False, **details)
        assert (run.jobs["plan"], run.jobs["gate"]) == (["success"], ["failure"])
        outputs = run.outputs("plan")
        return json.loads(outputs["matrix"])["include"], outputs

    rows, outputs = plan("schedule")
    assert outputs["publish"] == "true"
    assert len({row["artifact_name"] for row in rows}) == len(rows) == 20
    assert [row["compiler"] for row in rows if row["publish"]] == ["gcc"] * 10
    assert {row["container_image"] for row in rows} == {"amazonlinux:2023"}
    assert {row["torch_version"] for row in rows} == {ci.index.nightly_version}
    tests = json.loads(outputs["test-matrix"])["include"]
    hosts = {(row["validation_runner"], row["timeout"]) for row in tests}
    assert hosts == {("ubuntu-latest", 20), ("ubuntu-24.04-arm", 30)}

    for event, details, count, publish in (
        ("pull_request", {}, "4", "false"),
        ("pull_request", {"labels": ["full-matrix"]}, "20", "false"),
        ("push", {}, "20", "false"),
        ("workflow_dispatch", {"inputs": {"publish_to_pypi": False}}, "20", "false"),
        ("workflow_dispatch", {"inputs": {"publish_to_pypi": True}}, "20", "true"),
    ):
        outputs = plan(event, **details)[1]
        assert (outputs["count"], outputs["publish"]) == (count, publish), (event, details)


def ec2(request):
    return Reply(200, "token" if request.method == "PUT" else "stand-in-value")


@needs_packages
@pytest.mark.parametrize(
    ("event", "inputs", "publishes"),
    [
        ("schedule", {}, True),
        ("pull_request", {}, False),
        ("merge_group", {}, False),
        ("push", {}, False),
        ("workflow_dispatch", {"publish_to_pypi": True}, True),
    ],
    ids=["schedule", "pull_request", "merge_group", "push", "workflow_dispatch"],
)
@pytest.mark.slow
def test_one_cell_from_checkout_to_pypi(ci, library, serve, tmp_path, event, inputs, publishes):
    library.substitute(CALLER, PYTHONS, "3.11")
    library.substitute(CALLER, "gcc, clang", "gcc")
    library.substitute(CALLER, "linux-x86_64, linux-aarch64", "linux-x86_64")
    library.substitute(CALLER, "amazonlinux:2023", '""')
    metadata = serve(ec2)
    with PypiServer(tmp_path / "pypi") as pypi:
        target = f"repository-url: {pypi.upload_url}\n      user: {pypi.user}"
        library.substitute(CALLER, "pypi: true", f"pypi: true\n      {target}")

        run = ci.run(
            library,
            event,
            inputs=inputs,
            secrets={"PYPI_TOKEN": pypi.password},
            env={"AWS_EC2_METADATA_SERVICE_ENDPOINT": metadata.url},
        )

        jobs = ["plan", "build", "test", "gate", *["decide", "publish"] * publishes]
        jobs += ["keep-alive"] * (event == "schedule")
        assert ci.services.enabled_workflows == ["nightly-wheels.yml"] * (event == "schedule")
        assert run.jobs == {job: ["success"] for job in jobs}
        assert run.outputs("test")["flaky"] == "1"
        assert "1 flaky" in run.summary("gate")
        assert "stand-in-value" in run.log
        install = [sys.executable, "-m", "pip", "--isolated", "install", "--no-deps", "--pre"]
        install.append("--python-version=3.11")
        install += ["--no-cache-dir", "--index-url", pypi.index_url, "--target", tmp_path / "site"]
        installed = subprocess.run([*install, "axpy-nightly-cpu"], capture_output=True, text=True)
    assert (installed.returncode == 0) == publishes, installed.stderr
    if publishes:
        year = datetime.datetime.now(datetime.UTC).year
        assert list(tmp_path.glob(f"site/axpy_nightly_cpu-{year}.*.dist-info"))
        assert list(tmp_path.glob("site/axpy/_C*.so"))
