"""A project's lock, from the plan to the build job, with the inputs that the workflows give."""

import json

from support import projects
from support.torch_index import make_torch

PYPROJECT = """
[project]
name = "demo"
version = "1.0"
[tool.setuptools]
py-modules = ["demo"]
[tool.torchship]
python-version = "3.11"
compiler = "none"
"""


def test_the_plan_and_the_build_follow_the_configs_lock(wheels, torchship, tmp_path):
    project = projects.write(tmp_path / "demo", {"pyproject.toml": PYPROJECT, "demo.py": ""})
    report = tmp_path / "reports/lock.json"
    report.parent.mkdir()
    report.write_text("Left by an earlier job, and never read.")
    wheels(project, "--no-test", f"--lock-report={report}")
    report.rename(project / "cell.json")
    report.parent.rmdir()
    (project / "pyproject.toml").write_text(f'{PYPROJECT}lock-file = "cell.json"\n')
    newer = make_torch(tmp_path / "links", "2.14.0+cpu")

    planned = torchship(
        "generate-matrix",
        project,
        "--json",
        "--torch-sources=local",
        env={"PIP_FIND_LINKS": newer.parent},
    ).json
    (row,), (test,) = planned["matrix"]["include"], planned["test-matrix"]["include"]
    assert "torch2.13.0" in row["name"] and "torch2.13.0" in test["name"]

    job = ["--no-test", f"--cell={json.dumps(row)}", f"--lock-report={report}"]
    wheels(project, *job, "--pre-script=exit 1", expect=1)
    assert report.read_text() == (project / "cell.json").read_text()
