"""Every action, reusable workflow and caller, found by its place."""

import re
import shutil
import subprocess

import pytest

from maintenance import pins
from support import ROOT, workflow_linters, workflow_rules

ACTIONS = sorted([*ROOT.glob("action.yml"), *ROOT.glob("actions/*/action.yml")])
WORKFLOWS = sorted(ROOT.glob(".github/workflows/*.yml"))
CALLERS = sorted(ROOT.glob("workflows/*.yml"))


def name(path):
    return str(path.relative_to(ROOT))


@pytest.mark.parametrize("path", [*ACTIONS, *WORKFLOWS, *CALLERS], ids=name)
def test_the_rules_hold(path):
    assert workflow_rules.problems(path.read_text(), inside=path not in CALLERS) == []


def test_actionlint_accepts_the_workflows(lint_tree):
    assert workflow_linters.actionlint(lint_tree) == []


def test_actionlint_accepts_the_callers(lint_tree):
    callers = {path.name: path.read_text() for path in CALLERS}
    # A caller may name the library's own runners.
    assert workflow_linters.actionlint(lint_tree, callers, ignore=["label .* is unknown"]) == []


def test_zizmor_finds_nothing(lint_tree, tmp_path):
    shutil.copytree(ROOT / "workflows", tmp_path / ".github/workflows")
    paths = [*map(name, ACTIONS + WORKFLOWS), *tmp_path.glob(".github/workflows/*.yml")]
    assert workflow_linters.zizmor(lint_tree, paths) == ""


def test_the_actions_fit_githubs_schema(lint_tree):
    command = ["check-jsonschema", "--builtin-schema=vendor.github-actions"]
    paths = [*map(name, ACTIONS), *lint_tree.glob("*/action.yml")]
    finished = subprocess.run([*command, *paths], cwd=lint_tree, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout


def test_shellcheck_accepts_every_script_and_every_step_of_an_action(tmp_path):
    scripts = [
        path
        for path in [*ROOT.glob("scripts/*"), *ROOT.glob(".ci/*")]
        if path.is_file() and (path.suffix == ".sh" or path.read_bytes().startswith(b"#!/bin/"))
    ]
    for action in ACTIONS:
        for number, step in enumerate(workflow_rules.parse(action.read_text())["runs"]["steps"]):
            if "run" in step:
                scripts.append(tmp_path / f"{action.parent.name}-{number}")
                scripts[-1].write_text(f"#!/bin/{step['shell']}\n{step['run']}")
    assert ROOT / "scripts/run" in scripts
    command = ["shellcheck", "--external-sources", "--format=gcc", *scripts]
    finished = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr


def test_each_outside_action_has_one_pin_with_its_version():
    found = {}
    for path in pins.pinned_files():
        text = path.read_text()
        matches = list(pins.PIN.finditer(text))
        assert len(matches) == len(re.findall(r"uses: \S+@[0-9a-f]{40}", text)), path
        for pin in matches:
            found.setdefault(pin["repository"], set()).add((pin["commit"], pin["version"]))
    assert "actions/checkout" in found
    assert {repository: each for repository, each in found.items() if len(each) > 1} == {}


def test_the_plain_caller_stays_short():
    assert len((ROOT / "workflows/wheels.yml").read_text().splitlines()) <= 11


def test_the_manual_lists_every_outside_action_that_a_user_must_allow():
    reusable = [p for p in WORKFLOWS if "workflow_call:" in p.read_text()]
    texts = [path.read_text() for path in [*ACTIONS, *reusable, *CALLERS]]
    used = {pin["repository"] for text in texts for pin in pins.PIN.finditer(text)}
    page = (ROOT / "docs/workflows.md").read_text()
    section = page.partition("## Other projects' actions")[2].partition("\n## ")[0]
    assert set(re.findall(r"`([\w-]+/[\w-]+)`", section)) - {workflow_rules.OWN} == used
