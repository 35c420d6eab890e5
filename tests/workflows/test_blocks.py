"""The generated parts of the reusable workflows."""

import dataclasses

import pytest

from maintenance import generate, workflow_blocks
from maintenance.workflow_steps import WORKFLOWS
from support import ROOT, workflow_rules
from torchship.cli import registry
from torchship.core import config

FOLDER = ROOT / ".github/workflows"


def test_the_drift_test_covers_every_reusable_workflow():
    documents = {path: workflow_rules.parse(path.read_text()) for path in FOLDER.glob("*.yml")}
    reusable = {path for path, each in documents.items() if workflow_rules.interface(each)}
    assert reusable == {path for path in generate.generated() if path.parent == FOLDER}


def test_an_edit_between_the_markers_is_undone_and_one_outside_stays():
    text = (FOLDER / "publish.yml").read_text().replace("name: Publish", "name: Send")
    edited = text.replace("inputs.index-url", "inputs.base-url").replace("__token__", "me")
    assert workflow_blocks.filled(edited, WORKFLOWS["publish.yml"]) == text != edited


@pytest.mark.parametrize(
    ("steps", "message"), [({"build": "docs-folder"}, "docs-folder"), ({"make": "config"}, "make")]
)
def test_a_name_that_is_no_option_or_no_marker_stops_the_generator(steps, message):
    workflow = dataclasses.replace(WORKFLOWS["docs.yml"], steps=steps)
    with pytest.raises(SystemExit, match=message):
        workflow_blocks.filled((FOLDER / "docs.yml").read_text(), workflow)


@pytest.mark.parametrize("name", ["wheels.yml", "test.yml", "docs.yml"])
def test_settings_reach_every_step_that_reads_config(name):
    commands = registry.commands().values()
    readers = {f"$/actions/{c.name}" for c in commands if config.keys(c, "shared", "command")}
    jobs = workflow_rules.parse((FOLDER / name).read_text())["jobs"].values()
    steps = [step for job in jobs for step in job["steps"] if step.get("uses") in readers]
    assert {step["with"].get("settings") for step in steps} == {"${{ inputs.settings }}"}
