"""What the new workflows are to do, given what the old jobs did."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from torchship.adopt import triggers
from torchship.adopt.callers import Caller, Inputs
from torchship.adopt.migration import is_on, listed
from torchship.adopt.repository import Checkout
from torchship.adopt.runs import Run
from torchship.model.requirements import COMPANIONS
from torchship.project.facts import lookup


def with_old_tags(repository: Checkout, runs: Sequence[Run]) -> Checkout:
    """The checkout, with the tags that the old jobs released if they have one prefix."""
    releasing = [run for run in runs if run.did("pypi", "release")]
    patterns = {
        str(e) for run in releasing for e in listed(lookup(run.job.triggers, "push", "tags"))
    }
    starts = {re.split(r"[*\[]", each)[0] for each in patterns}
    if len(starts) == 1 and re.fullmatch(r"v|[\w-]+-v?", start := starts.pop()):
        return replace(repository, tag_pattern=f"{start}*")
    if patterns and all(each.startswith("[0-9]") for each in patterns):
        return replace(repository, tag_pattern="[0-9]*")
    return repository


def _events(runs: Sequence[Run], repository: Checkout, *, tags: bool) -> triggers.Events:
    return triggers.merged(((e.job.triggers, e.occasions) for e in runs), repository, tags=tags)


def wheels(runs: Sequence[Run], repository: Checkout, inputs: Inputs, publish: str) -> Caller:
    runs = [run for run in runs if run.is_for_wheels]
    runs = [run for run in runs if run.on_cpu] or runs
    uploads = [run for run in runs if run.did("pypi")] if publish != "none" else []
    settings = (lookup(e.job.chain[0].workflow, "concurrency", "cancel-in-progress") for e in runs)
    # A nightly may go to another project, whose token cannot publish a release.
    releases = [run for run in uploads if run.does["pypi"] & {"tag", "release"}] or uploads
    upload = min(releases, key=lambda run: (bool(run.unread), not run.pypi_secret), default=None)
    return Caller(
        _events(runs, repository, tags=True),
        dict(inputs),
        cancels_pushes=any(map(is_on, settings)),
        publish=publish,
        to_pypi=publish == "pypi" or bool(uploads),
        had_upload=bool(uploads),
        pypi_secret=upload.pypi_secret if upload else "",
        environment=upload.environment if upload and "$" not in upload.environment else "",
        also_publishes={e for run in uploads for e in run.does["pypi"]}
        & {"schedule", "workflow_dispatch"},
        coverage_step=next((run.coverage_step for run in runs if run.coverage_step), {}),
    )


def docs(
    runs: Sequence[Run],
    repository: Checkout,
    inputs: Inputs,
    settings: Mapping[str, Any],
    *,
    deploys: bool,
) -> Caller:
    building = [run for run in runs if run.did("docs")]
    own = dict(inputs)
    if building and building[0].torch == "nightly":
        own["torch-version"] = "nightly"
    elif "torch-version" in settings:
        own["torch-version"] = "latest"
    if building and (matching := [e for e in building[0].needs.packages if e in COMPANIONS]):
        own["companions"] = ",".join(dict.fromkeys([*settings.get("companions", ()), *matching]))
    return Caller(
        _events(building, repository, tags=False),
        own,
        deploys=deploys,
        previews=any(run.did("preview") for run in runs),
    )
