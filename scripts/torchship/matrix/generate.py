"""The generate-matrix command."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from torchship.core.errors import RemoteError
from torchship.core.options import Outputs
from torchship.matrix import document, plan, test_infra
from torchship.matrix.commands import GenerateOptions
from torchship.matrix.document import Matrix
from torchship.matrix.plan import Plan
from torchship.pytorch.catalog import Catalog


def _with_stable_version(planned: Plan, options: GenerateOptions) -> Plan:
    """Beside a nightly, test-infra's rows name the newest release."""
    torch = planned.rows[0].cell.torch
    releases = []
    if torch.channel == "nightly" and torch.source == "index":
        with suppress(RemoteError):
            releases = Catalog(options).wheels("index", "torch", "release", torch.variant)
    newest = max(
        (each.version for each in releases if not each.version.is_prerelease), default=None
    )
    if newest is None:
        return planned
    rows = tuple(replace(row, stable_version=newest.public) for row in planned.rows)
    return replace(planned, rows=rows)


def generate_matrix(options: GenerateOptions) -> Outputs:
    with plan.opened(options, options.directory) as project:
        if options.given("complete"):
            planned, originals = test_infra.complete(options, project)
        else:
            planner = test_infra.plan_rows if test_infra.is_wanted(options) else plan.plan_project
            planned = _with_stable_version(planner(options, project), options)
            originals = [{} for _ in planned.rows]
    rows = [
        original | replace(row, occasion=planned.occasion).to_json()
        for row, original in zip(planned.rows, originals, strict=True)
    ]
    outputs = document.outputs(Matrix(rows), "List fewer values, or add exclude rules.")
    plan.show(planned)
    return {
        **outputs,
        "name": planned.name,
        "version": planned.version,
        "kind": planned.occasion.kind,
        "channel": planned.occasion.channel,
        "publish": planned.occasion.publish,
        "publish-artifacts": [row.artifact_name for row in planned.rows if row.publish],
    }
