"""Takes one cell from nothing to a tested wheel."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from torchship.builder import architectures, backend, build, workspace
from torchship.builder.commands import BuildOptions
from torchship.compile_cache import times
from torchship.compile_cache.model import CacheUse
from torchship.core import changes, report, threads
from torchship.core.errors import TorchshipError
from torchship.environment import lock
from torchship.environment.commands import EnvironmentOptions
from torchship.environment.lock import Lock
from torchship.environment.prefix import Environment
from torchship.environment.reuse import CONDA_LAYER, TORCH_LAYER, Slot
from torchship.environment.spec import Spec
from torchship.matrix import locked
from torchship.model.cell import Cell
from torchship.model.occasion import Occasion
from torchship.model.row import Row
from torchship.model.shard import CompileShard
from torchship.model.versions import VersionSpec
from torchship.pipeline import bare, checks, failed_wheel
from torchship.project.facts import Project
from torchship.provision import conda_packages, locking, pip_section, supplied, torch_packages
from torchship.pytorch.commands import TorchOptions
from torchship.testing import installation, run
from torchship.testing.commands import TestOptions
from torchship.testing.run import Trial


@dataclass(frozen=True, kw_only=True)
class Job:
    """What every cell of a run shares. With no `tests`, the wheel is only built.

    `torches` are the versions that the user named, or None if the row itself was given.
    `together` is the folder of the cells that may share objects with this one.
    """

    project: Path
    output_dir: Path
    sources: TorchOptions
    conda: EnvironmentOptions
    build: BuildOptions
    tests: TestOptions | None = None
    prefix: Path | None = None
    prefix_if_needed: bool = False
    torches: Sequence[VersionSpec] | None = ()
    together: Path | None = None


@dataclass
class Progress:
    """Filled in stage by stage, so that a failed cell still says how far it got."""

    row: Row
    wheel: Path | None = None
    sdist: Path | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    cache_use: CacheUse = field(default_factory=CacheUse)
    lock_file: Path | None = None
    kept: failed_wheel.Kept | None = None
    error: TorchshipError | None = None
    tested: checks.Tested = field(default_factory=checks.Tested)


def _overridden(job: Job, row: Row) -> Job:
    """With the build options that the overrides give this row."""
    return replace(
        job,
        build=changes.applied(job.build, row.settings, job.project),
        conda=changes.applied(job.conda, row.settings, job.project),
        sources=changes.applied(job.sources, row.settings, job.project),
    )


def _prefetch_build_requirements(job: Job, spec: Spec, cell: Cell) -> None:
    """No index is asked for what the user may supply, and no address reaches the cache."""
    extra = job.build.build_requirements
    lines = [*Project(job.project).build_requirements, *extra, *spec.pip.lines]
    if not job.build.requirements_files and supplied.are_all_on_an_index(job.project, lines):
        backend.prefetch(job.project, cell.python, extra)


def _set_up(
    progress: Progress, job: Job, spec: Spec, slot: Slot, replay: Lock | None
) -> Environment:
    cell, environment = progress.row.cell, Environment(slot.prefix)
    with report.stage("Environment") as stage:
        slot.restore(workspace.layers(spec, replay, cell, job.sources))
        threads.together(
            lambda: conda_packages.ensure(spec, slot.prefix, replay),
            lambda: torch_packages.prefetch(cell.torch, cell.python, cell.platform, job.sources),
            lambda: _prefetch_build_requirements(job, spec, cell),
        )
        slot.mark(CONDA_LAYER)
    progress.seconds["environment"] = stage.seconds
    with report.stage(f"Torch {cell.torch.version}") as stage:
        torch_packages.install(environment, cell.torch, cell.platform, job.sources)
        slot.mark(TORCH_LAYER)
        later = (job.build.build_requirements, job.build.requirements_files)
        pip_section.install(environment, spec, job.sources, job.project, *later)
    progress.seconds["torch"] = stage.seconds
    return environment


def _prepare_first_test(
    cell: Cell, sources: TorchOptions, packages: Sequence[str], slot: Slot
) -> None:
    """A build starts on one core. What fails here, the test meets again and reports."""
    try:
        needs = (cell.python, cell.platform, cell.torch, sources, packages)
        slot.restore(workspace.layers(installation.spec_of(*needs), None, cell, sources))
        installation.make(slot.prefix, *needs, slot)
    except (TorchshipError, OSError):
        shutil.rmtree(slot.prefix, ignore_errors=True)


def _tests(job: Job) -> TestOptions | None:
    """An editable install is a second build, and needs what the user supplied to the first."""
    if not (job.tests and job.tests.test_editable):
        return job.tests
    lines = job.build.build_requirements
    own = [each for each in lines if not supplied.are_all_on_an_index(job.project, [each])]
    return replace(job.tests, test_requirements=(*job.tests.test_requirements, *own))


def order_of(row: Row, job: Job, occasion: Occasion) -> tuple[BuildOptions, build.Order]:
    job = _overridden(job, row)
    options = replace(job.build, environment={**job.build.environment, **row.environment})
    platform, cached = row.cell.platform, options.compiling.uses_cache(occasion.use_caches)
    names = (row.distribution_name, row.version, row.local_label)
    skipped = (job.output_dir,)
    return options, build.Order(
        job.project,
        platform,
        cached,
        skipped,
        *names,
        row.claim,
        row.sdist,
        job.together,
        job.sources,
    )


def _replay(progress: Progress, job: Job) -> Lock | None:
    """The cell's lock, if it has one yet. The row then takes its torch from there."""
    pattern = job.conda.lock_file
    lock_file = progress.lock_file = pattern and locked.path_for(pattern, progress.row)
    replay = lock.read(lock_file) if lock_file and lock_file.exists() else None
    progress.row = locked.with_locked_torch(progress.row, job.torches, replay)
    return replay


@contextmanager
def _building(
    progress: Progress, job: Job, folder: Path, spec: Spec, replay: Lock | None
) -> Iterator[Environment]:
    own = job.prefix and nullcontext(Slot(folder, job.prefix.absolute()))
    with own or workspace.slot(folder, spec, replay) as slot:
        environment = _set_up(progress, job, spec, slot, replay)
        with locking.written(progress.lock_file, environment, progress.row.cell.torch):
            yield environment
        # With the build's environment gone, the tests cannot lean on it by accident.
        slot.park()


def compile_shard(progress: Progress, job: Job, occasion: Occasion, shard: CompileShard) -> None:
    replay, row = _replay(progress, job), progress.row
    if not row.shares_objects:
        report.notice(f"{row.name} compiles nothing through the cache, so it has no shards.")
        return
    job = _overridden(job, row)
    options, order = order_of(row, job, occasion)
    spec = workspace.build_spec(row.cell, job.build, job.conda)
    architectures.check(job.project, row.cell.torch, options)
    with (
        workspace.workspace() as folder,
        _building(progress, job, folder, spec, replay) as environment,
        report.stage(f"Compile shard {shard}") as stage,
    ):
        seconds = times.recall(row)
        progress.cache_use = build.compile_shard(environment, options, order, shard, seconds)
    progress.seconds["build"] = stage.seconds


def make(progress: Progress, job: Job, occasion: Occasion, output: Path) -> None:
    """A wheel reaches `output` only after its tests have passed, except those that may fail."""
    replay, row = _replay(progress, job), progress.row
    sources, job = job.sources, _overridden(job, row)
    options, order = order_of(row, job, occasion)
    platform, cached = order.platform, order.cached
    with workspace.workspace() as folder, ExitStack() as held:
        spec = workspace.build_spec(row.cell, job.build, job.conda)
        architectures.check(job.project, row.cell.torch, options)
        tests, test_prefix = _tests(job) if row.checks else None, None
        prepare: Callable[[], object] = tuple
        if tests:
            first = row.checks[0].cell
            packages = run.options_of(row.checks[0], tests, job.project).test_packages
            own = changes.applied(sources, row.checks[0].settings, job.project)
            needs = (first.python, first.platform, first.torch, own, packages)
            testing = held.enter_context(workspace.slot(folder, installation.spec_of(*needs)))
            test_prefix = testing.prefix
            prepare = partial(_prepare_first_test, first, own, packages, testing)
        attempt, built = bare.Attempt(row.cell, spec, replay, job.sources, options, order), None
        if (job.prefix_if_needed or not job.prefix) and attempt.is_promising:
            with threads.meanwhile(prepare):
                built = bare.built(attempt, folder, progress.lock_file, progress.seconds)
            prepare = tuple
        if not built:
            with (
                _building(progress, job, folder, spec, replay) as environment,
                threads.meanwhile(prepare),
            ):
                built = build.build(environment, options, order, folder / "wheel")
        times.record(row, built.cache_use)
        progress.seconds |= {"build": built.build_seconds, "audit": built.audit_seconds}
        if built.sdist:
            progress.seconds["sdist"] = built.sdist_seconds
        progress.cache_use = built.cache_use
        if tests:
            trial = Trial(project=job.project, platform=platform, sources=sources)
            trial = replace(trial, prefix=test_prefix, remember=cached)
            progress.tested = checks.run_all(row, built.wheel, tests, trial)
            progress.seconds["test"] = progress.tested.seconds
            if progress.tested.failure:
                check, error = progress.tested.failure
                # A full disk must not take the place of the test's own failure.
                with suppress(OSError):
                    made = (built.wheel, *built.extras)
                    progress.kept = failed_wheel.keep(row, output, made, job.project, check)
                raise error
        failed_wheel.forget(row, output)
        for path in built.extras:
            build.deliver(path, output)
        progress.sdist = built.sdist and build.deliver(built.sdist, output)
        progress.wheel = build.deliver(built.wheel, output)
