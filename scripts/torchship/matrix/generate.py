"""The generate-matrix command."""

from __future__ import annotations

from dataclasses import replace

from torchship.compat.test_infra import inputs
from torchship.compat.test_infra.fields import row_json
from torchship.core.options import Outputs
from torchship.matrix import document, plan
from torchship.matrix.commands import GenerateOptions, MatrixOptions
from torchship.matrix.complete import Given, complete
from torchship.matrix.document import Matrix
from torchship.matrix.dropped import Dropped
from torchship.matrix.plan import Plan, Scope
from torchship.matrix.supplies import JobSettings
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
        expects_images=inputs.is_wanted(options.inputs),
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


def generate_matrix(options: GenerateOptions) -> Outputs:
    with unpacked(options.directory) as folder:
        planned, earlier = _planned(options, Project(folder, options.matrix.version.version_file))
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
