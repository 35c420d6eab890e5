"""A backend that needs a key file to say its version, from the plan to publishing."""

import json

import pytest

SETUP = """
import json, os, pathlib
from setuptools import setup
key = json.loads(pathlib.Path(os.environ["TORCHSHIP_SECRET_FILE"]).read_text())
setup(name="demo", version=f"{len(key)}.5", py_modules=["demo"])
"""
CALLER = """
on: push
jobs:
  wheels:
    uses: torchship/actions/.github/workflows/wheels.yml@v1
    with: {python-version: "3.11", compiler: none, test: false}
    secrets:
      build-secret: ${{ secrets.KEY }}
  send:
    needs: wheels
    if: ${{ !cancelled() && needs.wheels.result == 'success' }}
    uses: torchship/actions/.github/workflows/publish.yml@v1
    with:
      matrix: ${{ needs.wheels.outputs.matrix }}
"""


@pytest.mark.slow
def test_the_matrix_survives_and_has_the_backends_version(ci):
    files = {"setup.py": SETUP, "demo.py": "", ".github/workflows/caller.yml": CALLER}
    key = json.dumps({"type": "service-account", "private_key": "key-text"}, indent=2)

    run = ci.run(ci.repository(files=files), "push", secrets={"KEY": key})

    assert run.jobs == {job: ["success"] for job in ("plan", "build", "gate", "decide")}
    (wheel,) = json.loads(run.outputs("gate")["wheels"])
    assert wheel.startswith("demo-2.5")
    assert run.outputs("decide")["publish"] == "false"
