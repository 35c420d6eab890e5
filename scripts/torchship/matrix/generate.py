"""The generate-matrix command."""

from __future__ import annotations

import re
from dataclasses import replace

from torchship.compat.test_infra import inputs
from torchship.compat.test_infra.fields import row_json
from torchship.core.errors import BadInputError
from torchship.core.options import Outputs
from torchship.matrix import document, plan
from torchship.matrix.commands import GenerateOptions, MatrixOptions
from torchship.matrix.complete import Given, complete
from torchship.matrix.document import Matrix
from torchship.matrix.dropped import Dropped
from torchship.matrix.plan import Plan, Scope
from torchship.matrix.supplies import JobSettings
from torchship.model.row import Row
from torchship.project.facts import Project
from torchship.project.folder import unpacked


def _translated(options: GenerateOptions, project: Project) -> MatrixOptions:
    """Our own options, from test-infra's inputs and defaults."""
    inputs.check(options.inputs)
    inputs.declare_version(project)
    own, channel = options.matrix, plan.occasion_of(options.matrix.version, project).channel
    axes = inputs.axes_of(options.inputs, own.axes, channel)
    return replace(own, axes=axes, torch=inputs.sources_of(options.inputs, own.torch))


def _jobs(options: GenerateOptions) -> JobSettings:
    cells = options.matrix.cells
    channels = tuple(dict.fromkeys([*options.matrix.torch.channels, *options.conda.channels]))
    return JobSettings(
        conda=replace(options.conda, channels=channels),
        cuda_home=options.compiling.cuda_home,
        runner=cells.runner if options.complete and cells.given_by("runner") == "caller" else (),
        # Until the rows are completed, a filter or the build's input may still give them a place.
        expects_images=bool(options.complete) and inputs.is_wanted(options.inputs),
    )


def _as_test_infra(options: GenerateOptions, project: Project) -> Plan:
    own = _translated(options, project)
    own = replace(own, axes=inputs.with_variants(options.inputs, own.axes))
    scope = Scope(free_threaded=True, needs_name=False, jobs=_jobs(options))
    planned = plan.plan(own, project, scope)
    if not options.inputs.build_python_only:
        return planned
    oldest = min(row.cell.python for row in planned.rows)
    rows = tuple(row for row in planned.rows if row.cell.python == oldest)
    spared = (Dropped(row.name, "build-python-only") for row in planned.rows if row not in rows)
    return replace(planned, rows=rows, dropped=(*planned.dropped, *spared))


def _planned(options: GenerateOptions, project: Project) -> tuple[Plan, Given]:
    """The plan, and for each row the fields that it had before."""
    as_test_infra = inputs.is_wanted(options.inputs)
    if options.given("complete"):
        # There, the job that made the rows may have had another checkout.
        rename = as_test_infra or bool(options.matrix.version.package_version)
        given = document.read(options.complete).rows
        return complete(
            given, _translated(options, project), project, _jobs(options), rename=rename
        )
    planned = (
        _as_test_infra(options, project)
        if as_test_infra
        else plan.plan(options.matrix, project, Scope(jobs=_jobs(options)))
    )
    stable = inputs.stable_version(planned.rows[0].cell.torch, options.matrix.torch)
    return planned, [{"stable_version": stable} for _ in planned.rows]


def _named(row: Row, name: str) -> Row:
    """The name comes first, so that no other call's pattern matches the artifact."""
    prefix = f"wheel-{name}."
    return replace(
        row, artifact=prefix + row.artifact_name.removeprefix(prefix).removeprefix("wheel-")
    )


def generate_matrix(options: GenerateOptions) -> Outputs:
    if not re.fullmatch(r"[A-Za-z0-9_-]{0,64}", options.run_name):
        raise BadInputError(
            f"{options.run_name!r} cannot be part of an artifact's name.",
            fix="Use up to 64 letters, digits, dashes and underscores.",
        )
    with unpacked(options.directory) as folder:
        planned, earlier = _planned(options, Project(folder, options.matrix.version.version_file))
    if options.run_name:
        planned = replace(planned, rows=tuple(_named(r, options.run_name) for r in planned.rows))
    rows = [
        fields | row_json(row, str(fields.get("stable_version", "")))
        for row, fields in zip(planned.rows, earlier, strict=True)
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
