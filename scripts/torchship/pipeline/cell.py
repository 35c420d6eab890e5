"""Takes one cell from nothing to a tested wheel."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from torchship.builder import backend, build, session
from torchship.builder.commands import BuildOptions
from torchship.core import report, threads
from torchship.core.errors import TorchshipError
from torchship.environment import create, lock
from torchship.environment.commands import EnvironmentOptions
from torchship.environment.lock import Lock
from torchship.environment.prefix import Environment
from torchship.environment.spec import Spec
from torchship.model.occasion import Occasion
from torchship.model.row import Check, Row
from torchship.model.versions import VersionSpec
from torchship.pipeline import locking, set_aside
from torchship.pipeline.workspace import workspace
from torchship.platforms.interfaces import CacheUse
from torchship.pytorch import install
from torchship.pytorch.commands import TorchOptions
from torchship.testing import installation, run
from torchship.testing.commands import TestOptions
from torchship.testing.run import Trial


@dataclass(frozen=True, kw_only=True)
class Job:
    """What every cell of a run shares. With no `tests`, the wheel is only built.

    `torches` are the versions that the user named, or None if the row itself was given.
    """

    project: Path
    output_dir: Path
    sources: TorchOptions
    conda: EnvironmentOptions
    build: BuildOptions
    tests: TestOptions | None = None
    prefix: Path | None = None
    torches: Sequence[VersionSpec] | None = ()


@dataclass
class Progress:
    """Filled in stage by stage, so that a failed cell still says how far it got."""

    row: Row
    wheel: Path | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    cache_use: CacheUse = field(default_factory=CacheUse)
    lock_file: Path | None = None
    kept: set_aside.Kept | None = None
    error: TorchshipError | None = None


def _set_up(progress: Progress, job: Job, prefix: Path, replay: Lock | None) -> Environment:
    cell = progress.row.cell
    packages = install.conda_packages(cell.torch)
    base = Spec(
        python=cell.python, platform=cell.platform, compiler=cell.compiler, packages=packages
    )
    spec = session.with_gpu_toolkit(base, cell.variant, job.build.compiling)
    spec = create.with_options(spec, job.conda)
    environment = Environment(prefix)
    with report.stage("Environment") as stage:
        threads.together(
            lambda: create.ensure(spec, prefix, replay, pip=False),
            lambda: install.prefetch(cell.torch, cell.python, cell.platform, job.sources),
            lambda: backend.prefetch(job.project, cell.python, job.build.build_requirements),
        )
    progress.seconds["environment"] = stage.seconds
    with report.stage(f"Torch {cell.torch.version}") as stage:
        install.install(environment, cell.torch, cell.platform, job.sources)
        create.install_pip_section(environment, spec)
    progress.seconds["torch"] = stage.seconds
    return environment


def _prepare_first_test(row: Row, job: Job, tests: TestOptions, prefix: Path) -> None:
    """A build starts on one core. What fails here, the test meets again and reports."""
    cell = row.checks[0].cell
    try:
        installation.make(
            prefix, cell.python, cell.platform, cell.torch, job.sources, tests.test_packages
        )
    except (TorchshipError, OSError):
        shutil.rmtree(prefix, ignore_errors=True)


def _test(progress: Progress, tests: TestOptions, wheel: Path, check: Check, first: Trial) -> None:
    cell = check.cell
    tests = replace(tests, test_environment={**tests.test_environment, **check.environment})
    tests = run.with_gpu_of(check, tests)
    prefix = first.prefix if check is progress.row.checks[0] else None
    trial = replace(first, python=cell.python, torch=cell.torch, prefix=prefix, label=cell.name)
    with report.stage(f"Test on Python {cell.python}, torch {cell.torch.version}") as stage:
        run.check_wheels([wheel], tests, trial)
    progress.seconds["test"] = progress.seconds.get("test", 0) + stage.seconds


def make(progress: Progress, job: Job, occasion: Occasion, output: Path) -> None:
    """A wheel reaches `output` only after its tests have passed."""
    pattern = job.conda.lock_file
    lock_file = progress.lock_file = pattern and Path(
        str(pattern).replace("{cell}", progress.row.name)
    )
    replay = lock.read(lock_file) if lock_file and lock_file.exists() else None
    row = progress.row = locking.with_locked_torch(progress.row, job.torches, replay)
    options = replace(job.build, environment={**job.build.environment, **row.environment})
    platform, cached = row.cell.platform, options.compiling.uses_cache(occasion.use_caches)
    names = (row.distribution_name, row.version, row.local_label)
    order = build.Order(job.project, platform, cached, (job.output_dir,), *names, row.claim)
    with workspace() as folder:
        prefix = job.prefix.absolute() if job.prefix else folder / "env"
        environment = _set_up(progress, job, prefix, replay)
        tests, test_prefix = job.tests if row.checks else None, folder / "test"
        with (
            locking.written(lock_file, environment, row.cell.torch),
            threads.meanwhile(
                lambda: _prepare_first_test(row, job, tests, test_prefix) if tests else None
            ),
        ):
            built = build.build(environment, options, order, folder / "wheel")
        progress.seconds |= {"build": built.build_seconds, "audit": built.audit_seconds}
        progress.cache_use = built.cache_use
        # With the build's environment gone, the tests cannot lean on it by accident.
        if not job.prefix:
            prefix.rename(folder / "retired")
        if tests:
            trial = Trial(project=job.project, platform=platform, sources=job.sources)
            trial = replace(trial, prefix=test_prefix, remember=cached)
            for check in row.checks:
                try:
                    _test(progress, tests, built.wheel, check, trial)
                except Exception:
                    # A full disk must not take the place of the test's own failure.
                    with suppress(OSError):
                        made = (built.wheel, *built.extras)
                        progress.kept = set_aside.keep(row, output, made, job.project, check)
                    raise
        set_aside.forget(row, output)
        for path in built.extras:
            build.deliver(path, output)
        progress.wheel = build.deliver(built.wheel, output)
