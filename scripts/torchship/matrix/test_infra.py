"""Plans from the inputs of pytorch/test-infra's generator, or from the rows it made."""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import replace
from typing import Any

from torchship.core import report, values
from torchship.core.errors import BadInputError, NoMatchError
from torchship.core.options import declared
from torchship.matrix import document, plan, wheels
from torchship.matrix.cells import Dropped, Finder, Target
from torchship.matrix.commands import GenerateOptions, TestInfraOptions, VariantKind
from torchship.matrix.identity import Identity, identify
from torchship.matrix.overrides import Overrides
from torchship.matrix.plan import Plan
from torchship.model.cell import Cell, Channel, Compiler, Platform, Python, Variant
from torchship.model.occasion import Occasion
from torchship.model.row import Host, Row
from torchship.model.versions import VersionSpec
from torchship.project.facts import Project


def is_wanted(options: GenerateOptions) -> bool:
    inputs = declared(TestInfraOptions)
    return options.test_infra or any(options.given(each.attribute) for each in inputs)


def _translated(options: GenerateOptions, project: Project) -> GenerateOptions:
    """torchship's own options, from test-infra's inputs and defaults."""
    if options.package_type.lower() != "wheel":
        raise BadInputError(
            f"package-type: {options.package_type!r} cannot be built.",
            fix="Write wheel. torchship builds neither conda packages nor libtorch.",
        )
    if options.getting_started:
        raise BadInputError(
            "getting-started makes the matrix of pytorch.org's install page.", fix="Leave it out."
        )
    for name in ("test_infra_repository", "test_infra_ref"):
        if getattr(options, name):
            report.notice(
                f"{name.replace('_', '-')} has no effect: the ref in `uses:` chooses the code."
            )
    return replace(
        plan.with_one_variant_source(options),
        python_version=options.python_versions or options.python_version,
        platform=(options.os,) if options.os else options.platform,
        torch_channel=options.channel
        or options.torch_channel
        or plan.occasion_of(options, project).channel,
        torch_sources=("index",) if options.use_only_dl_pytorch_org else options.torch_sources,
    )


def _with_variants(options: GenerateOptions) -> GenerateOptions:
    """The kinds that are turned on: all their live variants, or those that the config names."""
    switches: dict[VariantKind, bool] = {
        "cpu": options.with_cpu,
        "cuda": options.with_cuda,
        "rocm": options.with_rocm,
        "xpu": options.with_xpu,
    }
    variants = tuple(each for each in options.variant if switches[each.kind])
    listed = options.live_variants if options.variant or options.live_variants else switches
    kinds = tuple(kind for kind in listed if switches[kind])
    if not (variants or kinds):
        raise NoMatchError(
            "Every variant is turned off.", fix="Set with-cpu or with-cuda to enable."
        )
    return replace(options, variant=variants, live_variants=kinds)


def _prepared(project: Project) -> Project:
    """As in test-infra, a variable outranks the project's version."""
    given = os.environ.get("BUILD_VERSION") or os.environ.get("BASE_BUILD_VERSION")
    if given:
        project.declare(given, "BUILD_VERSION")
    return project


def plan_rows(options: GenerateOptions, project: Project) -> Plan:
    options = _with_variants(_translated(options, project))
    planned = plan.plan_project(options, _prepared(project), test_infra=True)
    if not options.build_python_only:
        return planned
    oldest = min(row.cell.python for row in planned.rows)
    rows = tuple(row for row in planned.rows if row.cell.python == oldest)
    spared = (Dropped(row.name, "build-python-only") for row in planned.rows if row not in rows)
    return replace(planned, rows=rows, dropped=(*planned.dropped, *spared))


def _request(row: dict[str, Any], options: GenerateOptions) -> tuple[Target, Channel | None, str]:
    """What a row of test-infra asks for: the target, torch's channel and its version."""
    if missing := sorted({"python_version", "desired_cuda"} - set(row)):
        raise BadInputError(
            f"A row has no {', '.join(missing)}.", fix="Give rows as test-infra writes them."
        )
    if row.get("package_type", "wheel") not in ("wheel", "manywheel"):
        raise BadInputError(
            f"A row's package_type is {row['package_type']!r}.", fix="Give rows for wheels only."
        )
    arm = "aarch64" in str(row.get("gpu_arch_type"))
    target = Target(
        values.convert(row["python_version"], Python),
        values.convert(row["desired_cuda"], Variant),
        Platform("aarch64") if arm else next(iter(options.platform), Platform()),
    )
    channel = values.convert(row["channel"], Channel) if row.get("channel") else None
    pinned = row.get("stable_version") if channel in ("test", "release") else None
    return target, channel or options.torch_channel, str(pinned or "")


def complete(options: GenerateOptions, project: Project) -> tuple[Plan, list[dict[str, Any]]]:
    """The plan for a given matrix, and each of its rows as it was given."""
    given = document.read(options.complete).rows
    options = replace(_translated(options, project), local_label=options.local_label or "variant")
    when = plan.occasion_of(options, project)
    rows = {index: Row.from_json(row) for index, row in enumerate(given) if "torch" in row}
    cells, dropped = _resolved(given, options, project)
    overrides, nightly = Overrides(options), when.channel == "nightly"
    for index, cell in cells.items():
        row = wheels.row_of(cell, options, overrides, Identity("", ""), nightly=nightly)
        host = Host.from_json(row.host.to_json() | given[index])
        checks = (replace(row.checks[0], host=host),)
        stable = str(given[index].get("stable_version", ""))
        rows[index] = replace(row, host=host, checks=checks, stable_version=stable)
    if not rows:
        raise NoMatchError(
            "No row is left to build.",
            details=[f"{each.name}: {each.reason}" for each in dropped[:20]],
            fix="Give a matrix with rows that torch has wheels for.",
        )
    identity = _identity(next(iter(rows.values())), options, project, when)
    rows = {
        index: replace(row, project_name=identity.name, version=identity.version)
        for index, row in rows.items()
    }
    order = sorted(rows)
    names = [rows[index].name for index in order]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise BadInputError(f"Two rows describe {repeated}.", fix="Keep one of them.")
    marked = wheels.mark_for_publishing([rows[index] for index in order])
    planned = Plan(
        tuple(marked),
        tuple(dropped),
        identity.name,
        identity.version,
        when,
        may_be_pure=not project.declares_extensions,
    )
    return planned, [given[index] for index in order]


def _identity(row: Row, options: GenerateOptions, project: Project, when: Occasion) -> Identity:
    """This checkout's, since the job that made the row may have had another."""
    found = identify(_prepared(project), options, when, row.cell, needs_name=False)
    if when.kind == "nightly" and ".dev" in row.version:
        # The night is still the same if this job starts after midnight.
        same = row.version.partition(".dev")[0] == found.version.partition(".dev")[0]
        return replace(found, version=row.version) if same else found
    return found


def _resolved(
    given: list[dict[str, Any]], options: GenerateOptions, project: Project
) -> tuple[dict[int, Cell], list[Dropped]]:
    groups: dict[tuple[Channel | None, str], dict[int, Target]] = defaultdict(dict)
    for index, row in enumerate(given):
        if "torch" not in row:
            target, channel, version = _request(row, options)
            groups[channel, version][index] = target
    cells, dropped = {}, []
    for (channel, version), targets in groups.items():
        finder = Finder(replace(options, torch_channel=channel), project)
        spec = VersionSpec.parse(version) if version else finder.specs()[0]
        torches = finder.resolve([t for t in targets.values() if finder.supported(t)], spec)
        dropped += finder.dropped
        for index, target in targets.items():
            if target in torches:
                compiler = given[index].get("compiler") or str(next(iter(options.compiler), "gcc"))
                cells[index] = Cell(
                    target.python,
                    torches[target],
                    values.convert(compiler, Compiler),
                    target.platform,
                )
    return cells, dropped
