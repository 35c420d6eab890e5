"""The generate-matrix command."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from torchship.builder.run import Run
from torchship.compat.test_infra import inputs
from torchship.compat.test_infra.fields import row_json
from torchship.core import changes, report
from torchship.core.errors import BadInputError
from torchship.core.options import Outputs
from torchship.matrix import compile_jobs, display, document, locked, merging, missing, plan, wheels
from torchship.matrix.commands import GenerateOptions, MatrixOptions
from torchship.matrix.complete import Given, complete
from torchship.matrix.document import Matrix
from torchship.matrix.dropped import Dropped
from torchship.matrix.overrides import Overrides
from torchship.matrix.plan import Plan
from torchship.model.row import TRIAL_PREFIX, Check, Row
from torchship.project.facts import Project
from torchship.project.folder import refuse_root, unpacked
from torchship.provision import offering_siblings
from torchship.testing import shards
from torchship.testing.commands import ShardOptions


def _translated(options: GenerateOptions, project: Project) -> MatrixOptions:
    """Our own options, from test-infra's inputs and defaults."""
    inputs.check(options.inputs)
    inputs.declare_version(project)
    own, channel = options.matrix, plan.occasion_of(options.matrix.version, project).channel
    axes = inputs.axes_of(options.inputs, own.axes, channel)
    cells = own.cells
    if inputs.is_wanted(options.inputs) and {each.system for each in axes.platform} == {"macos"}:
        # There, test-infra's versions have no label.
        cells = replace(cells, local_label=cells.local_label or "none")
    return replace(own, axes=axes, cells=cells, torch=inputs.sources_of(options.inputs, own.torch))


def _run(options: GenerateOptions, folder: Path) -> Run:
    """What the jobs will build with."""
    channels = tuple(dict.fromkeys([*options.matrix.torch.channels, *options.conda.channels]))
    return Run(
        project=folder,
        sources=options.matrix.torch,
        build=options.build,
        conda=replace(options.conda, channels=channels),
    )


def _as_test_infra(options: GenerateOptions, project: Project, run: Run) -> Plan:
    own = _translated(options, project)
    own = replace(own, axes=inputs.with_variants(options.inputs, own.axes))
    planned = plan.plan(own, project, run, local=False, as_test_infra=True)
    if not options.inputs.build_python_only:
        return planned
    oldest = min(row.cell.python for row in planned.rows)
    rows = tuple(row for row in planned.rows if row.cell.python == oldest)
    spared = (Dropped(row.name, "build-python-only") for row in planned.rows if row not in rows)
    return replace(planned, rows=rows, dropped=(*planned.dropped, *spared))


def _planned(options: GenerateOptions, project: Project, run: Run) -> tuple[Plan, Given]:
    """The plan, and for each row the fields that it had before."""
    as_test_infra = inputs.is_wanted(options.inputs)
    if as_test_infra or options.given("complete"):
        # With test-infra's inputs or its rows, version.txt is how a project names its version.
        project.declared = project.declared or project.customary_version()
    if options.given("complete"):
        # There, the job that made the rows may have had another checkout.
        rename = as_test_infra or bool(options.matrix.version.package_version)
        given = document.read(options.complete).rows
        own = _translated(options, project)
        return complete(given, own, project, run, expects_images=as_test_infra, rename=rename)
    planned = (
        _as_test_infra(options, project, run)
        if as_test_infra
        else plan.plan(options.matrix, project, run, local=False)
    )
    stable = inputs.stable_version(planned.rows[0].cell.torch, options.matrix.torch)
    return planned, [{"stable_version": stable} for _ in planned.rows]


def _named(row: Row, name: str) -> Row:
    """The row with `name` in its artifact's name.

    The name comes first, so that no other call's pattern matches the artifact.
    """
    old = row.wheel_artifact
    kind = TRIAL_PREFIX if old.startswith(TRIAL_PREFIX) else "wheel-"
    prefix = f"{kind}{name}."
    new = prefix + old.removeprefix(prefix).removeprefix(kind)
    return replace(row, merged=new) if row.merged else replace(row, artifact=new)


def _with_shards(check: Check, options: ShardOptions) -> Check:
    declared = shards.declared(changes.applied(options, check.settings, Path()))
    return replace(check, shards={each.name: each.runner for each in declared if each.name})


def _outputs(rows: Sequence[Row], earlier: Given, options: ShardOptions) -> Outputs:
    """The plan's outputs. Each shard is a job of its own, unless GitHub could not run that many."""

    def of(listed: Sequence[Row]) -> Outputs:
        written = [
            fields | row_json(row, str(fields.get("stable_version", "")))
            for row, fields in zip(listed, earlier, strict=True)
        ]
        return document.outputs(Matrix(written), "List fewer values, or add exclude rules.")

    split = [replace(r, checks=tuple(_with_shards(c, options) for c in r.checks)) for r in rows]
    try:
        return of(split)
    except BadInputError as error:
        whole = of(rows)
        report.warning(f"{error.message} So each cell's shards run in turn, in one job.")
        return whole


def _is_quick(planned: Plan, project: Project, options: GenerateOptions) -> bool:
    """Whether the plan's own job should build, as that takes less than starting a runner."""
    event = planned.occasion.event
    if not (event and event.is_proposal and len(planned.rows) == 1):
        return False
    (row,) = planned.rows
    if row.runner.labels != (options.build_on,) or row.runner.container or row.merged:
        return False
    is_plain = not (options.build.is_scripted or row.settings or row.cell.variant.is_gpu)
    return "pure" in row.claim or (is_plain and not project.may_compile)


def generate_matrix(options: GenerateOptions) -> Outputs:
    if not re.fullmatch(r"[A-Za-z0-9_-]{0,64}", options.run_name):
        raise BadInputError(
            f"{options.run_name!r} cannot be part of an artifact's name.",
            fix="Use up to 64 letters, digits, dashes and underscores.",
        )
    with (
        unpacked(options.directory) as folder,
        offering_siblings(folder, options.siblings.sibling_wheels),
    ):
        if not (options.build.build_command or options.matrix.cells.distribution_name):
            refuse_root(folder)
        project = Project(folder, options.matrix.version.version_file)
        planned, earlier = _planned(options, project, _run(options, folder))
        torches = None if options.complete else options.matrix.axes.torch_version
        planned = replace(
            planned, rows=locked.planned(planned.rows, torches, options.conda.lock_file)
        )
        by_name = {row.name: fields for row, fields in zip(planned.rows, earlier, strict=True)}
        planned = missing.keep(planned, options.matrix.missing_from)
        compiles = compile_jobs.plan(planned.rows, Overrides(options.matrix), folder)
        is_quick = _is_quick(planned, project, options)
    earlier = [by_name[row.name] for row in planned.rows]
    if wheels.wants_sdist(options.sources, options.matrix):
        planned = replace(planned, rows=tuple(wheels.mark_for_sdist(planned.rows)))
    if options.run_name:
        planned = replace(planned, rows=tuple(_named(r, options.run_name) for r in planned.rows))
    outputs = _outputs(planned.rows, earlier, options.shards)
    outputs |= document.compile_outputs(outputs, *compiles)
    merges = merging.jobs(planned.rows, options.matrix)
    outputs |= {"merge-matrix": {"include": merges}, "merge-count": len(merges)}
    display.show(planned, compile_jobs=outputs["compile-count"], test_jobs=outputs["test-count"])
    rows = cast("dict[str, Given]", outputs["matrix"])["include"]
    here = rows[0] if is_quick and not outputs["compile-count"] else ""
    if options.escape_matrices:
        outputs = document.escaped(outputs, options.build.build_secret)
    return {
        **outputs,
        "name": planned.name,
        "version": planned.version,
        "build-here": here,
        "kind": planned.occasion.kind,
        "channel": planned.occasion.channel,
        "publish": planned.occasion.publish,
        "publish-artifacts": [*dict.fromkeys(r.wheel_artifact for r in planned.rows if r.publish)],
        "fetch-depth": 0 if project.reads_history else 1,
    }
