"""Every workflow snippet of the manual. A snippet may be a workflow, jobs, one job or steps."""

import re
import textwrap

import pytest

from support import manual, workflow_linters, workflow_rules

# A part of a workflow may refer to what lies outside it.
_OUTSIDE = [
    r'property "[\w-]+" is not defined in object type \{\}',
    r'needs job "[\w-]+" which does not exist',
]


def completed(snippet):
    """The snippet as a workflow and whether it was whole, or None if it is some other YAML."""
    document = workflow_rules.parse(snippet)
    job = "on: push\njobs:\n  job:\n"

    def is_job(value):
        return isinstance(value, dict) and bool({"uses", "steps"} & value.keys())

    if isinstance(document, list):
        if not all(isinstance(step, dict) and {"uses", "run"} & step.keys() for step in document):
            return None
        return f"{job}    runs-on: ubuntu-latest\n    steps:\n{indent(snippet, 6)}", False
    if "jobs" in document:
        return ("" if "on" in document else "on: push\n") + snippet, "on" in document
    if is_job(document):
        placed = {"uses", "runs-on"} & document.keys()
        runner = "" if placed else "    runs-on: ubuntu-latest\n"
        return job + runner + indent(snippet, 4), False
    if all(map(is_job, document.values())):
        return "on: push\njobs:\n" + indent(snippet, 2), False
    return None


def indent(text, width):
    return textwrap.indent(text, " " * width)


@pytest.mark.parametrize(
    "snippet", [pytest.param(each.text, id=each.place) for each in manual.blocks("yaml", "yml")]
)
def test_a_snippet_is_a_sound_workflow(snippet, lint_tree):
    if not (found := completed(snippet)):
        assert not re.search(r"\b(uses|runs-on):", snippet), "Write a workflow, jobs or steps."
        return
    workflow, whole = found
    ignore = ["label .* is unknown", *([] if whole else _OUTSIDE)]
    assert workflow_rules.problems(workflow, whole=whole) == []
    assert workflow_linters.actionlint(lint_tree, {"snippet.yml": workflow}, ignore=ignore) == []
