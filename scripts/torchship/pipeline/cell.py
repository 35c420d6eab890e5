"""Takes one cell from nothing to a tested wheel."""

from __future__ import annotations

import shutil
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from torchship import platforms
from torchship.builder import backend, build, session
from torchship.builder.commands import BuildOptions
from torchship.core import cache, files, report, threads
from torchship.core.errors import BadInputError, TorchshipError
from torchship.environment import create, lock
from torchship.environment.commands import EnvironmentOptions
from torchship.environment.lock import Lock
from torchship.environment.prefix import Environment
from torchship.environment.spec import Spec
from torchship.model.cell import Cell
from torchship.model.occasion import Occasion
from torchship.model.row import Row
from torchship.model.versions import VersionSpec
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
    error: TorchshipError | None = None


def with_locked_torch(row: Row, job: Job, replay: Lock | None) -> Row:
    """A lock outranks "the newest torch", and must agree with any that the user named."""
    if not replay or not replay.torch or replay.torch == row.cell.torch:
        return row
    locked, planned = replay.torch, row.cell.torch
    asked = job.torches is None or (
        bool(job.torches) and not any(spec.admits(Version(locked.version)) for spec in job.torches)
    )
    if locked.variant != planned.variant or (
        asked and locked.public_version != planned.public_version
    ):
        raise BadInputError(
            f"The lock holds torch {locked.version}, and this cell needs {planned.version}.",
            fix="Use the settings that the lock was made with, or remove it.",
        )
    if locked.version == planned.version and locked.sha256 == planned.sha256:
        return row

    def moved(cell: Cell) -> Cell:
        same = cell.torch == planned and cell.python == row.cell.python
        return replace(cell, torch=locked) if same else cell

    checks = tuple(replace(check, cell=moved(check.cell)) for check in row.checks)
    return replace(row, cell=moved(row.cell), checks=checks)


def _discard(folder: Path) -> None:
    """Removing an environment takes seconds, and nobody need wait for it."""
    trash = cache.TRASH.folder()
    with suppress(OSError, TorchshipError):
        folder.rename(trash / uuid.uuid4().hex)
        # All of it, since the end of a job or a container may have cut an earlier removal short.
        platforms.host().remove_later(list(trash.iterdir()))


@contextmanager
def workspace() -> Iterator[Path]:
    """On the cache's disk, where packages link. Compilers cannot work under a space, though."""
    if any(character.isspace() for character in str(cache.root())):
        with tempfile.TemporaryDirectory(prefix="torchship-", ignore_cleanup_errors=True) as folder:
            yield Path(folder)
    else:
        with files.scratch("cell") as path:
            try:
                yield path
            finally:
                _discard(path)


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


def _write_lock(progress: Progress, environment: Environment, path: Path | None) -> None:
    made = create.snapshot(environment) if path and not path.exists() else None
    if path and made:
        # Torch and its companions are locked by address, in `torch`.
        held = {pin.partition("==")[0] for pin in environment.held()}
        others = {name: v for name, v in made.python_packages.items() if name not in held}
        replace(made, torch=progress.row.cell.torch, python_packages=others).write(path)
    progress.lock_file = path if path and path.exists() else None


def _prepare_first_test(row: Row, job: Job, tests: TestOptions, prefix: Path) -> None:
    """A build starts on one core. What fails here, the test meets again and reports."""
    cell = row.checks[0].cell
    try:
        installation.make(
            prefix, cell.python, cell.platform, cell.torch, job.sources, tests.test_packages
        )
    except (TorchshipError, OSError):
        shutil.rmtree(prefix, ignore_errors=True)


def _test(progress: Progress, tests: TestOptions, wheel: Path, first: Trial) -> None:
    for check in progress.row.checks:
        cell = check.cell
        variables = {**tests.test_environment, **check.environment}
        prefix = first.prefix if check is progress.row.checks[0] else None
        trial = replace(first, python=cell.python, torch=cell.torch, prefix=prefix, label=cell.name)
        with report.stage(f"Test on Python {cell.python}, torch {cell.torch.version}") as stage:
            run.check_wheels([wheel], replace(tests, test_environment=variables), trial)
        progress.seconds["test"] = progress.seconds.get("test", 0) + stage.seconds


def make(progress: Progress, job: Job, occasion: Occasion, output: Path) -> None:
    """A wheel reaches `output` only after its tests have passed."""
    pattern = job.conda.lock_file
    lock_file = pattern and Path(str(pattern).replace("{cell}", progress.row.name))
    replay = lock.read(lock_file) if lock_file and lock_file.exists() else None
    row = progress.row = with_locked_torch(progress.row, job, replay)
    options = replace(job.build, environment={**job.build.environment, **row.environment})
    platform, cached = row.cell.platform, options.compiling.uses_cache(occasion.use_caches)
    names = (row.distribution_name, row.version, row.local_label)
    order = build.Order(job.project, platform, cached, (job.output_dir,), *names, row.claim)
    with workspace() as folder:
        prefix = job.prefix.absolute() if job.prefix else folder / "env"
        environment = _set_up(progress, job, prefix, replay)
        tests, test_prefix = job.tests if row.checks else None, folder / "test"
        try:
            with threads.meanwhile(
                lambda: _prepare_first_test(row, job, tests, test_prefix) if tests else None
            ):
                built = build.build(environment, options, order, folder / "wheel")
        finally:
            _write_lock(progress, environment, lock_file)
        progress.seconds |= {"build": built.build_seconds, "audit": built.audit_seconds}
        progress.cache_use = built.cache_use
        # With the build's environment gone, the tests cannot lean on it by accident.
        if not job.prefix:
            prefix.rename(folder / "retired")
        if tests:
            trial = Trial(project=job.project, platform=platform, sources=job.sources)
            _test(progress, tests, built.wheel, replace(trial, prefix=test_prefix, remember=cached))
        for path in built.extras:
            build.deliver(path, output)
        progress.wheel = build.deliver(built.wheel, output)
