"""Copies a caller of pytorch/test-infra, so that it calls torchship's workflows of the same names.

A pure library gets such a copy, since its wheels for each variant follow test-infra's own rules.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from torchship.adopt import callers
from torchship.adopt.migration import OLD_VARIABLES, obstacle, table, text_of
from torchship.adopt.old_workflows import WorkflowJob

_CALL = re.compile(
    r"pytorch/test-infra(/\.github/workflows/"
    r"(generate_binary_build_matrix|build_wheels_(linux|macos|windows))\.yml)@[\w./-]+"
)
_PRIVATE_RUNNER = re.compile(r"(?m)(runs-on: )\[?linux\.[\w.]+\]?$")


def copies(root: Path, jobs: Sequence[WorkflowJob]) -> dict[str, str]:
    """The new text of each workflow that has one such build, and nothing but what leads to it."""
    found = {}
    for job in jobs:
        if job.caller or not re.search("test-infra/.*/build_wheels_", str(job.body.get("uses"))):
            continue
        own = [each for each in jobs if each.file == job.file]
        text = text_of(root / ".github/workflows" / job.file).rstrip() + "\n"
        leading = {name for each in own for name in each.needed}
        is_last = list(job.workflow)[-1] == "jobs" and f"\n  {job.name}:" in text
        if (
            is_last
            and {each.name for each in own} - leading == {job.name}
            and "publish" not in leading
        ):
            text = _PRIVATE_RUNNER.sub(
                r"\1ubuntu-latest", _CALL.sub(r"torchship/actions\1@v1", text)
            )
            found[job.file] = f"{text}\n{callers.publishing_job('index', job.name)}"
    return found


def losses(job: WorkflowJob, directory: Path) -> Iterator[str]:
    given = table(job.body.get("with"))
    if "build_wheels_" in str(job.body.get("uses")):
        yield "Its copy uploads only once WHEEL_INDEX and WHEEL_INDEX_ROLE are set."
    for key, value in given.items():
        why = obstacle(str(value), directory) if key.endswith("-script") else ""
        if why not in ("", OLD_VARIABLES):
            yield f"Check its {key}. {why}"
        elif value and re.match("upload-to|wheel-|also-upload|runner", key):
            yield f"Its input {key} is not carried over."
