"""The generated parts of the reusable workflows."""

import dataclasses
import re

import pytest

from maintenance import generate, workflow_blocks
from maintenance.workflow_steps import WORKFLOWS
from support import ROOT, workflow_rules
from torchship.cli import registry
from torchship.core import config
from torchship.core.options import declared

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


# The values that a step may be given in place of the config's, and why.
OVERRULED = {
    "a place that the job uploads or downloads": "output-dir test-results-dir test-artifacts",
    "another job tests": "test",
    "empty unless an input asks for it": "compiler-cache torch-wheels cache-scope",
    "made from the config's value, or empty if it has one": "packages ref test-durations",
}
# test-infra's inputs say how to build and test, and its scripts expect the checkout and conda.
OVERRULED_FOR_TEST_INFRA = "in-place with-conda pre-script build-command test-command"


@pytest.mark.parametrize("name", WORKFLOWS)
def test_no_fixed_input_hides_a_key_of_the_config(name):
    workflow = workflow_rules.parse((FOLDER / name).read_text())
    inputs = workflow_rules.interface(workflow)["inputs"]
    allowed = " ".join(OVERRULED.values()).split()
    allowed += OVERRULED_FOR_TEST_INFRA.split() if name == "build_wheels_linux.yml" else []

    def is_empty_by_default(value):
        passed = re.fullmatch(r"\$\{\{ inputs\.([\w-]+)( \|\| '')? \}\}", value)
        if not passed:
            return False
        given = inputs[passed[1]]
        default = given.get("default", {"boolean": "false", "number": "0"}.get(given["type"], ""))
        return default == "" or (bool(passed[2]) and default in ("false", "0"))

    # A job with no checkout has no config.
    jobs = [job for job in workflow["jobs"].values() if "actions/checkout@" in str(job)]
    hidden = [
        f"{command.name}: {each.name}"
        for job in jobs
        for step in job["steps"]
        if (command := registry.commands().get(step.get("uses", "").removeprefix("$/actions/")))
        for each in declared(command.options)
        if each.traits.config != "none" and each.name not in allowed
        if each.name in step.get("with", {}) and not is_empty_by_default(step["with"][each.name])
    ]
    assert hidden == []
