"""Takes one cell from nothing to a tested wheel: provision, build, finish, provision, test."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from torchship.builder import build, pure_build
from torchship.builder.build import Built
from torchship.builder.run import Run
from torchship.compile_cache import times
from torchship.compile_cache.model import CacheUse
from torchship.core import changes, report
from torchship.core.errors import TorchshipError
from torchship.environment import lock
from torchship.matrix import locked
from torchship.model.row import Check, Row
from torchship.pipeline import failed_wheel
from torchship.pipeline.tested import Tested
from torchship.provision import (
    Needs,
    ahead,
    are_all_on_an_index,
    provision,
    require_siblings_allowed,
    scratch,
)
from torchship.testing import stages, suite, targets
from torchship.testing.commands import TestOptions
from torchship.testing.run import conclude, options_of, run_shards
from torchship.wheelfile.archive import read_info

_Planned = tuple[Check, TestOptions, Needs]


@dataclass
class Progress:
    """How far a cell got. It is filled in stage by stage, so that a failed cell can say so too."""

    row: Row
    wheel: Path | None = None
    sdist: Path | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    cache_use: CacheUse = field(default_factory=CacheUse)
    lock_file: Path | None = None
    kept: failed_wheel.Kept | None = None
    error: TorchshipError | None = None
    tested: Tested = field(default_factory=Tested)
    plans: list[_Planned] = field(default_factory=list)
    part: Built | None = None


def make(progress: Progress, run: Run, output: Path, tests: TestOptions | None = None) -> None:
    """Build the row's wheel. It reaches `output` only after the tests that it must pass."""
    building, needs = _plan_build(progress, run)
    progress.plans = _plan_tests(progress.row, run, building, tests)
    with scratch() as folder, ahead(progress.plans[0][2] if progress.plans else None):
        built = _build(progress, building, needs, folder)
        test(progress, run, built.wheel)
        deliver(progress, built, run, output)


def make_part(progress: Progress, run: Run, folder: Path, tests: TestOptions | None) -> None:
    """Build a part of a merged wheel in `folder`. Its tests are planned, and wait for the whole."""
    building, needs = _plan_build(progress, run)
    progress.plans = _plan_tests(progress.row, run, building, tests)
    progress.part = _build(progress, building, needs, folder)


def _build(progress: Progress, run: Run, needs: Needs, folder: Path) -> Built:
    row = progress.row

    def wheel(needs: Needs) -> Built:
        with (
            provision(needs, progress.seconds) as environment,
            build.build(environment, run, row) as raw,
        ):
            return build.finish(raw, folder)

    built = pure_build.attempt(run, needs, wheel) or wheel(needs)
    if run.occasion.publish and row.publish:
        require_siblings_allowed(built.wheel)
    times.record(row, built.cache_use)
    progress.cache_use, progress.seconds = built.cache_use, progress.seconds | built.seconds
    return built


def test(progress: Progress, run: Run, wheel: Path) -> None:
    """Test the wheel on each of the row's cells. `progress.tested` gets the outcomes."""
    for check, options, needs in progress.plans:
        with progress.tested.recording(progress.row, check) as results:
            planned = stages.plan(options, run.project, needs.sources, check.cell.name)
            (target,) = targets.group([read_info(wheel)], check.cell.python, run.platform)
            results.add(run_shards(target, planned, needs))
            conclude(results, planned)
        progress.seconds["test"] = progress.tested.seconds
        if progress.tested.is_cut_short:
            break


def compile_shard(progress: Progress, run: Run) -> None:
    """Compile the run's share of the row's files, and make no wheel."""
    if not progress.row.shares_objects:
        report.notice(
            f"{progress.row.name} compiles nothing through the cache, so it has no shards."
        )
        return
    building, needs = _plan_build(progress, run)
    row = progress.row
    with (
        provision(needs, progress.seconds) as environment,
        report.stage(f"Compile shard {run.shard}") as stage,
    ):
        progress.cache_use = build.compile_shard(environment, building, row, times.recall(row))
    progress.seconds["build"] = stage.seconds


def _plan_build(progress: Progress, run: Run) -> tuple[Run, Needs]:
    """The row's own run and needs. If it has a lock, the row takes its torch from there."""
    pattern = run.conda.lock_file
    path = progress.lock_file = pattern and locked.path_for(pattern, progress.row)
    replay = lock.read(path) if path and path.exists() else None
    row = progress.row = locked.with_locked_torch(progress.row, run.torches, replay)
    run = run.for_row(row)
    needs = replace(build.needs_of(run, row.cell), replay=replay, lock_file=path)
    build.check(run, row)
    return run, needs


def _plan_tests(row: Row, run: Run, building: Run, tests: TestOptions | None) -> list[_Planned]:
    return [(check, *_plan_test(check, run, building, tests)) for check in row.checks if tests]


def _plan_test(
    check: Check, run: Run, building: Run, tests: TestOptions
) -> tuple[TestOptions, Needs]:
    lines = tests.test_requirements
    if tests.test_editable:
        # That is a second build, and needs what the user supplied to the first.
        first = building.build.build_requirements
        lines += tuple(each for each in first if not are_all_on_an_index(run.project, [each]))
    variables = {**tests.test_environment, **check.environment}
    tests = replace(tests, test_requirements=lines, test_environment=variables)
    tests = options_of(check, tests, run.project)
    if tests.test_arguments:
        # A command that cannot take them is refused before the build.
        suite.plan(tests, run.project)
    cell, sources = check.cell, changes.applied(run.sources, check.settings, run.project)
    needs = Needs.to_run(
        cell.python,
        cell.platform,
        cell.torch,
        sources,
        tests.test_packages,
        script=tests.before_test,
    )
    return tests, needs


def deliver(progress: Progress, built: Built, run: Run, output: Path) -> None:
    """Move what was built to `output`, or raise the failure of its tests."""
    row = progress.row
    if progress.tested.failure:
        check, error = progress.tested.failure
        # A full disk must not take the place of the test's own failure.
        with suppress(OSError):
            made = (built.wheel, *built.extras)
            progress.kept = failed_wheel.keep(row, output, made, run.project, check)
        raise error
    failed_wheel.forget(row, output)
    for path in built.extras:
        build.deliver(path, output)
    progress.sdist = built.sdist and build.deliver(built.sdist, output)
    progress.wheel = build.deliver(built.wheel, output)
