"""The test-wheel command, and the parts of it that a cell's test shares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from torchship.core import changes, repeat, report, values
from torchship.core.errors import BadInputError, NoMatchError, UserCommandError
from torchship.core.options import Outputs, only_one
from torchship.environment import prefix as prefixes
from torchship.environment.prefix import Environment
from torchship.model.axes import Axes
from torchship.model.cell import Cell, Platform, Torch
from torchship.model.row import Check, Row, fields_of
from torchship.model.versions import VersionSpec
from torchship.provision import Needs, offering_siblings, provision
from torchship.pytorch.commands import TorchOptions
from torchship.testing import (
    artifacts,
    cached_data,
    coverage_report,
    installation,
    stages,
    suite,
    summary,
    targets,
    wheels,
)
from torchship.testing.commands import KEPT_FOLDER, TestOptions, TestWheelOptions
from torchship.testing.results import Case, Results
from torchship.testing.stages import TestPlan
from torchship.testing.targets import Target
from torchship.wheelfile import archive


def _torch_to_install(
    environment: Environment | None,
    target: Target,
    sources: TorchOptions,
    axes: Axes,
    asked: Torch | VersionSpec | None,
) -> Torch | None:
    """The torch to install for the test.

    None where the environment keeps its own torch, as it does unless another is asked for.
    """
    installed = environment.installed() if environment else {}
    present = installed.get("torch", "")
    companions = asked.companions if isinstance(asked, Torch) else sources.companions
    complete = all(prefixes.project_of(each) in installed for each in companions)
    if isinstance(asked, Torch):
        return None if complete and present == asked.version else asked
    if present and asked is None:
        installation.note_other_torch(present, target)
        if complete:
            return None
        asked = VersionSpec.parse(present)
    is_range = asked and asked.clauses and not (asked.label or asked.word)
    if present and complete and asked and is_range and asked.admits(Version(present)):
        return None
    return targets.choose_torch(target, sources, axes, asked)


def _torches(
    target: Target, sources: TorchOptions, axes: Axes
) -> Sequence[Torch | VersionSpec | None]:
    # `all` means the newest patch of each minor, whichever patch the environment has.
    wanted = (
        targets.choose_torch(target, sources, axes, version) if asked.is_span else version
        for asked in axes.torch_version
        for version in targets.versions_of(target, sources, axes, asked)
    )
    return list(dict.fromkeys(wanted)) if axes.torch_version else [None]


def _labelled(found: Results, label: str) -> Results:
    cases = [replace(case, suite=f"{label} {case.suite}".strip()) for case in found.cases]
    return replace(found, cases=cases)


def run_shards(
    target: Target, planned: TestPlan, needs: Needs, apart: Needs | None = None
) -> Results:
    """Test on one cell, and judge its shards together.

    Where shards need several environments, those with packages of their own are made for `apart`.
    """
    found, parts, options = Results(), planned.by_environment(), planned.options
    for part in parts:
        is_apart = len(parts) > 1 and part.shard.has_own_packages
        if is_apart:
            report.info(f"Shard {part.shard.name} gets an environment of its own")
        with provision(apart if apart and is_apart else needs) as environment:
            own = stages.test(environment, target, part)
        if is_apart:
            own.cases = [replace(case, suite=part.shard.name) for case in own.cases]
        found.add(own)
    if options.test_arguments:
        # A part of the suite says nothing of the whole's coverage, nor of how long a file takes.
        found.coverage_required, found.durations = 0, {}
        of_shards = [case for case in found.cases if case.name != options.smoke_test_script]
        if suite.found_no_tests(Results(of_shards)):
            found.cases.append(Case("test command", "failed", "The arguments select no test."))
    elif not options.shards.shard:
        coverage_report.judge(found)
    return found


def _needs_apart(needs: Needs, torch: Torch | None) -> Needs:
    """Those of a temporary environment like the one at `needs.prefix`, with this torch."""
    environment = prefixes.existing(needs.prefix)
    kept = environment.installed().get("torch") if environment and not needs.torch else None
    if kept and not (torch and torch.version == kept):
        raise BadInputError(
            f"Some shards need an environment of their own, and torch {kept} is only in this one.",
            fix="Run one shard with --shard, or leave out --prefix and --name.",
        )
    return replace(needs, prefix=None, torch=torch)


def conclude(found: Results, planned: TestPlan) -> None:
    """Show and store the results, and raise if any failed."""
    if not found.cases:
        raise NoMatchError(
            "Nothing was tested: there is no library to load, no package to import and no test.",
            fix="Check that the wheel holds its package, or set test-imports or test-command.",
        )
    summary.show(found)
    summary.annotate(found, planned.project)
    if planned.results_dir:
        summary.store(found, planned.results_dir)
    summary.raise_for_failures(found, planned.results_dir)


def _test_all(
    paths: Sequence[Path], planned: TestPlan, axes: Axes, cell: Cell | None, prefix: Path | None
) -> Results:
    """Test on `cell`, or else on the axes, whose defaults are in each wheel's build record."""
    platform, sources, packages = Platform.host(), planned.sources, planned.options.test_packages
    python = prefixes.python_of(prefixes.existing(prefix), cell.python if cell else axes.one_python)
    grouped = targets.group(list(map(archive.read_info, paths)), python, platform)
    if prefix and len({each.python.abi_tag for each in grouped}) > 1:
        raise BadInputError(
            "These wheels need several Pythons, and one environment has one.",
            fix="Leave out --prefix, or choose one with --python-version.",
        )
    if not (cell or prefix or axes.torch_version):
        grouped = [each for whole in grouped for each in whole.for_each_build(axes.one_variant)]
    runs = [
        (target, wanted)
        for target in grouped
        for wanted in ([cell.torch] if cell else _torches(target, sources, axes))
    ]
    merged = Results()
    for number, (target, wanted) in enumerate(runs, 1):
        torch = _torch_to_install(prefixes.existing(prefix), target, sources, axes, wanted)
        needs = Needs.to_run(
            target.python, platform, torch, sources, packages, prefix, planned.options.before_test
        )
        apart = planned.results_dir and len(runs) > 1 and planned.results_dir / str(number)
        own = replace(planned, results_dir=apart or planned.results_dir)
        others = None
        if prefix and len(planned.by_environment()) > 1:
            others = _needs_apart(needs, _torch_to_install(None, target, sources, axes, wanted))
        found = run_shards(target, own, needs, others)
        name = ", torch ".join([f"{number}. {target.wheels[0].path.stem}", *found.torch_versions])
        merged.add(_labelled(found, name) if len(runs) > 1 else found)
    return merged


def options_of(check: Check, tests: TestOptions, project: Path) -> TestOptions:
    """The check's own options. A row outranks the shared config, which an override may change."""
    tests = changes.applied(tests, check.settings, project)
    if check.require_gpu is None or tests.given_by("test_require_gpu") in ("caller", "own table"):
        return tests
    return replace(tests, test_require_gpu=check.require_gpu)


def test_wheel(options: TestWheelOptions) -> Outputs:
    tests, axes = options.tests, options.axes
    own, torches = wheels.find(options.wheels)
    if not tests.test_artifacts:
        folders = [path for word in options.wheels for path in archive.named_by(word)]
        found = (path for each in folders for path in sorted(each.rglob("*")))
        tests = replace(tests, test_artifacts=tuple(filter(artifacts.is_kept_files, found)))
    fields, sources = fields_of(options.cell), options.torch
    row = Row.from_json(fields) if options.cell else None
    if row:
        tests = replace(tests, test_environment={**tests.test_environment, **row.environment})
        for check in (each for each in row.checks if each.cell == row.cell):
            tests = options_of(check, tests, options.directory)
            sources = changes.applied(sources, check.settings, options.directory)
        shard = tests.shards.shard or values.convert(fields.get("shard") or "", str)
        tests = replace(tests, shards=replace(tests.shards, shard=shard))
    only_one(axes.variant, "variant")
    sources = replace(sources, torch_wheels=(*torches, *sources.torch_wheels))
    planned, prefix = stages.plan(tests, options.directory, sources), prefixes.asked(options.place)
    try:
        with offering_siblings(options.directory, options.siblings.sibling_wheels):
            results = _test_all(own, planned, axes, row.cell if row else None, prefix)
        conclude(results, planned)
        folder, data = tests.test_results_dir, tests.test_cache_dir
        return {
            **summary.outputs(results, folder),
            "kept-files": bool(folder and any(folder.rglob(KEPT_FOLDER))),
            "test-cache-digest": cached_data.digest(tests.test_cache_variables, data)
            if data
            else "",
        }
    except UserCommandError:
        subject = row.name if row else "this test"
        repeat.show("test-wheel", options, subject)
        raise
