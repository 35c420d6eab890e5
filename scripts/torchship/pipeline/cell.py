"""Takes one cell from nothing to a tested wheel."""

from __future__ import annotations

import dataclasses
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from torchship.builder import backend, build, session
from torchship.core import cache, files, process, report, threads
from torchship.core.errors import BadInputError, TorchshipError
from torchship.environment import create, lock
from torchship.environment.lock import Lock
from torchship.environment.prefix import Environment
from torchship.environment.spec import Spec
from torchship.model.cell import Cell
from torchship.model.row import Row
from torchship.pipeline.commands import WheelsOptions
from torchship.platforms.linux import gpu
from torchship.platforms.linux.compilers import CacheUse
from torchship.pytorch import install
from torchship.testing import installation, run


@dataclass
class Outcome:
    """Filled in stage by stage, so that a failed cell still says how far it got."""

    row: Row
    wheel: Path | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    cache_use: CacheUse = field(default_factory=CacheUse)
    lock_file: Path | None = None
    error: TorchshipError | None = None


def lock_path(options: WheelsOptions, row: Row) -> Path | None:
    return options.lock_file and Path(str(options.lock_file).replace("{cell}", row.name))


def with_locked_torch(row: Row, options: WheelsOptions, replay: Lock | None) -> Row:
    """A lock outranks "the newest torch", and must agree with any that the user named."""
    if not replay or not replay.torch or replay.torch == row.cell.torch:
        return row
    locked, planned = replay.torch, row.cell.torch
    asked = bool(options.cell) or (
        bool(options.torch_version)
        and not any(spec.admits(Version(locked.version)) for spec in options.torch_version)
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
        return dataclasses.replace(cell, torch=locked) if same else cell

    checks = tuple(dataclasses.replace(check, cell=moved(check.cell)) for check in row.checks)
    return dataclasses.replace(row, cell=moved(row.cell), checks=checks)


def build_spec(cell: Cell, options: WheelsOptions) -> Spec:
    packages = install.conda_packages(cell.torch)
    compiler = cell.compiler
    if compiler.family != "none" and not options.cuda_home:
        packages += gpu.conda_packages(cell.variant)
    compiler = gpu.host_compiler(compiler, cell.variant)
    return create.with_options(
        Spec(python=cell.python, compiler=compiler, packages=packages), options
    )


def _discard(folder: Path) -> None:
    """Removing an environment takes seconds, and nobody need wait for it."""
    trash = cache.TRASH.folder()
    with suppress(OSError, TorchshipError):
        folder.rename(trash / uuid.uuid4().hex)
        # All of it, since the end of a job or a container may have cut an earlier removal short.
        process.leave_running(["nice", "rm", "-rf", *trash.iterdir()])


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


def _set_up(
    outcome: Outcome, options: WheelsOptions, project: Path, prefix: Path, replay: Lock | None
) -> Environment:
    cell = outcome.row.cell
    spec = build_spec(cell, options)
    if cell.compiler.family != "none":
        gpu.check_early(cell.variant, options.cuda_architectures)
    environment = Environment(prefix)
    with report.stage("Environment") as stage:
        threads.together(
            lambda: create.ensure(spec, prefix, replay, pip=False),
            lambda: install.prefetch(cell.torch, cell.python, options),
            lambda: backend.prefetch(project, cell.python, options.build_requirements),
        )
    outcome.seconds["environment"] = stage.seconds
    with report.stage(f"Torch {cell.torch.version}") as stage:
        install.install(environment, cell.torch, options)
        create.install_pip_section(environment, spec)
    outcome.seconds["torch"] = stage.seconds
    return environment


def _write_lock(outcome: Outcome, environment: Environment, path: Path | None) -> None:
    made = create.snapshot(environment) if path and not path.exists() else None
    if path and made:
        # Torch and its companions are locked by address, in `torch`.
        held = {pin.partition("==")[0] for pin in environment.held()}
        others = {name: v for name, v in made.python_packages.items() if name not in held}
        dataclasses.replace(made, torch=outcome.row.cell.torch, python_packages=others).write(path)
    outcome.lock_file = path if path and path.exists() else None


def _prepare_first_test(row: Row, options: WheelsOptions, prefix: Path) -> None:
    """A build starts on one core. What fails here, the test meets again and reports."""
    cell = row.checks[0].cell
    try:
        installation.make(
            prefix, cell.python, cell.torch, options, options.test_packages, options.channels
        )
    except (TorchshipError, OSError):
        shutil.rmtree(prefix, ignore_errors=True)


def _test(
    outcome: Outcome, options: WheelsOptions, project: Path, wheel: Path, prepared: Path
) -> None:
    for check in outcome.row.checks:
        cell = check.cell
        variables = {**options.test_environment, **check.environment}
        with report.stage(f"Test on Python {cell.python}, torch {cell.torch.version}") as stage:
            run.check_wheels(
                [wheel],
                dataclasses.replace(options, test_environment=variables),
                project=project,
                sources=options,
                channels=options.channels,
                python=cell.python,
                torch=cell.torch,
                prefix=prepared if check is outcome.row.checks[0] else None,
                remember=session.uses_caches(options),
                label=cell.name,
            )
        outcome.seconds["test"] = outcome.seconds.get("test", 0) + stage.seconds


def make(outcome: Outcome, options: WheelsOptions, project: Path, output: Path) -> None:
    """A wheel reaches `output` only after its tests have passed."""
    lock_file = lock_path(options, outcome.row)
    replay = lock.read(lock_file) if lock_file and lock_file.exists() else None
    row = outcome.row = with_locked_torch(outcome.row, options, replay)
    options = dataclasses.replace(options, environment={**options.environment, **row.environment})
    request = build.Request(row.distribution_name, row.version, row.local_label, row.claim)
    with workspace() as folder:
        prefix = options.prefix.absolute() if options.prefix else folder / "env"
        environment = _set_up(outcome, options, project, prefix, replay)
        tested, test_prefix = bool(options.test and row.checks), folder / "test"
        try:
            with threads.meanwhile(
                lambda: _prepare_first_test(row, options, test_prefix) if tested else None
            ):
                built = build.build(environment, options, project, request, folder / "wheel")
        finally:
            _write_lock(outcome, environment, lock_file)
        outcome.seconds |= {"build": built.build_seconds, "audit": built.audit_seconds}
        outcome.cache_use = built.cache_use
        # With the build's environment gone, the tests cannot lean on it by accident.
        if not options.prefix:
            prefix.rename(folder / "retired")
        if tested:
            _test(outcome, options, project, built.wheel, test_prefix)
        for path in built.extras:
            build.deliver(path, output)
        outcome.wheel = build.deliver(built.wheel, output)
