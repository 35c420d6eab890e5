"""The composite actions by their released names, as steps of a library's own job."""

import json

import pytest

from support import ROOT

STEPS = """
on: push
jobs:
  steps:
    runs-on: ubuntu-latest
    steps:
      - uses: torchship/actions/prepare-host@v1
      - uses: actions/checkout@v7
      - id: plan
        uses: torchship/actions/generate-matrix@v1
        with: {compiler: "gcc, clang", torch-channel: nightly}
      - id: filter
        uses: torchship/actions/filter-matrix@v1
        with: {matrix: "${{ steps.plan.outputs.matrix }}", exclude: "compiler:clang"}
      - uses: torchship/actions/restore-cache@v1
        with: {cache: none}
      - uses: torchship/actions/setup-conda@v1
        with: {python-version: "3.11"}
      - uses: torchship/actions/install-pytorch@v1
        with: {torch-channel: nightly}
      - id: build
        uses: torchship/actions/build-wheel@v1
      - uses: torchship/actions/audit-wheel@v1
        with: {wheels: "${{ steps.build.outputs.wheel }}"}
      - uses: torchship/actions/test-wheel@v1
        with: {wheels: "${{ steps.build.outputs.wheel }}"}
      - uses: torchship/actions/system-info@v1
        with: {torch: false}
      - uses: torchship/actions/save-cache@v1
  gate:
    needs: steps
    runs-on: ubuntu-latest
    steps:
      - uses: torchship/actions/gate@v1
        with: {needs: "${{ toJSON(needs) }}"}
"""
ROOT_ACTION = """
on: push
jobs:
  wheels:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: torchship/actions@v1
        with: {test-command: "python -c 'import axpy'"}
      - uses: actions/upload-artifact@v7
        with: {name: wheels, path: wheelhouse, if-no-files-found: error}
"""


@pytest.mark.slow
def test_the_actions_hand_their_work_from_step_to_step(ci):
    library = ci.repository(ROOT / "examples/axpy", files={".github/workflows/ci.yml": STEPS})

    run = ci.run(library)

    assert run.jobs == {"steps": ["success"], "gate": ["success"]}
    outputs = run.outputs("steps")
    assert [row["compiler"] for row in json.loads(outputs["matrix"])["include"]] == ["gcc"]
    assert outputs["torch-version"] == ci.index.nightly_version
    assert "axpy-0.1.0-cp311" in outputs["wheel"]
    # The library loads, the package imports, and two tests pass.
    assert outputs["passed"] == "4"


@pytest.mark.slow
def test_the_root_action_does_the_whole_job(ci):
    files = {".github/workflows/ci.yml": ROOT_ACTION}
    run = ci.run(ci.repository(ROOT / "examples/axpy", files=files))
    (wheel,) = run.artifacts["wheels"].iterdir()
    assert wheel.name.startswith("axpy-0.1.0") and "manylinux" in wheel.name
