"""Build, stamp, repair and audit: the build-wheel command, and that part of `wheels`."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from torchship.builder import extensions
from torchship.builder import session as sessions
from torchship.builder.commands import BuildOptions, BuildWheelOptions
from torchship.builder.session import Aim, Session
from torchship.core import files, github, report
from torchship.core.options import Outputs
from torchship.environment import prefix
from torchship.environment.prefix import Environment
from torchship.model.cell import Platform, Torch
from torchship.model.occasion import Occasion
from torchship.model.record import BuildRecord
from torchship.model.wheel import require_distribution_name
from torchship.platforms.interfaces import CacheUse
from torchship.project.facts import Project
from torchship.project.folder import unpacked
from torchship.pytorch import installed
from torchship.pytorch.installed import InstalledTorch
from torchship.wheel import audit, finish
from torchship.wheelfile import stamp
from torchship.wheelfile.archive import read_info


@dataclass(frozen=True)
class Order:
    """What to build, and what to stamp on the wheel. Empty texts leave the project's own.

    `cached` is what the occasion allows. `skipped` are folders that are not sources.
    """

    project: Path
    platform: Platform
    cached: bool
    skipped: Sequence[Path] = ()
    name: str = ""
    version: str = ""
    local_label: str = ""
    claim: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.name:
            require_distribution_name(self.name)
        self.full_version("0")

    def full_version(self, own: str) -> str:
        return str(stamp.stamped_version(own, self.version, self.local_label or None))


@dataclass(frozen=True)
class Built:
    """`extras` are the other files that go beside the wheel."""

    wheel: Path
    extras: tuple[Path, ...]
    torch: Torch
    build_seconds: float
    audit_seconds: float
    cache_use: CacheUse

    @property
    def version(self) -> str:
        return str(parse_wheel_filename(self.wheel.name)[1])


def _hand_over_version(session: Session, order: Order) -> None:
    """Before the build, so that the version it writes into the package agrees with the wheel's."""
    own = ""
    if not order.version:
        if not order.local_label or session.options.build_command:
            return
        own = session.backend.metadata()[1]
    names = ("BUILD_VERSION", "SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION")
    session.export(dict.fromkeys(names, order.full_version(own)))


def _may_be_pure(options: BuildOptions, order: Order) -> bool:
    return "pure" in order.claim or extensions.NAME in options.finish.checks.waive


def _aim(torch: InstalledTorch, options: BuildOptions, order: Order) -> Aim:
    return Aim(
        platform=order.platform,
        variant=torch.torch.variant,
        cached=options.compiling.uses_cache(order.cached),
        cxx11_abi=torch.cxx11_abi,
        torch=f"{torch.torch.version} {torch.torch.sha256} {torch.git_version}",
        variables={
            "PYTORCH_VERSION": torch.torch.public_version,
            "CU_VERSION": str(torch.torch.variant),
            "TORCH_DIR": str(torch.folder),
            "Torch_DIR": str(torch.folder / "share/cmake/Torch"),
            # Projects that make their extension optional make it mandatory on this sign.
            **({} if _may_be_pure(options, order) else {"CIBUILDWHEEL": "1"}),
        },
        skipped=order.skipped,
    )


def _compile(session: Session, order: Order) -> Path:
    # A pre-script may install what the backend needs to say the project's version.
    if order.version:
        _hand_over_version(session, order)
    session.script("pre-script", session.options.pre_script)
    if not order.version:
        _hand_over_version(session, order)
    # A requirement or a script may have brought another torch along.
    installed.inspect(session.environment)
    raw = session.compile()
    installed.inspect(session.environment)
    extensions.check(
        read_info(raw),
        Project(order.project),
        session.log,
        session.hook.extensions,
        session.aim.variant,
        pure="pure" in order.claim,
        waived=extensions.NAME in session.options.finish.checks.waive,
    )
    return raw


def _finish(session: Session, raw: Path, torch: InstalledTorch, order: Order) -> Path:
    environment, options = session.environment, session.options
    lock = environment.lock
    record = BuildRecord(
        python=environment.python_version,
        torch=torch.torch,
        compiler=session.compilers.compiler,
        platform=order.platform,
        cxx11_abi=torch.cxx11_abi,
        commit=session.source.commit,
        dirty=session.source.dirty,
        lock=lock.fingerprint if lock else "",
        cuda_architectures=session.architectures,
        cpu_flags=session.compilers.cpu_flags(),
    )
    version = Version(order.version) if order.version else None
    label = order.local_label.removeprefix("+") or (version.local or "" if version else None)
    wheel = finish.finish(
        raw,
        session.folder / "finished",
        options.finish,
        record=record,
        name=order.name,
        version=version.public if version else "",
        local_label=label,
        torch_folder=torch.folder,
        library_dirs=session.compilers.library_dirs,
        timestamp=session.source.timestamp,
        claimed_pure="pure" in order.claim,
    )
    session.script("post-script", options.post_script, TORCHSHIP_WHEEL=str(wheel))
    claim = order.claim
    checks = options.finish.checks
    expected = audit.Expectations.of(
        checks, pure="pure" in claim, abi3="abi3" in claim, stable_abi="stable-abi" in claim
    )
    findings = audit.audit(wheel, replace(expected, waived=checks.waive, torch_folder=torch.folder))
    findings.log()
    findings.raise_for_errors()
    return wheel


def deliver(path: Path, folder: Path) -> Path:
    """The file appears in `folder` whole or not at all."""
    with files.replacing(folder / path.name) as partial:
        shutil.move(path, partial)
    return (folder / path.name).absolute()


def build(environment: Environment, options: BuildOptions, order: Order, output: Path) -> Built:
    with ExitStack() as stack:
        with report.stage("Build") as building:
            torch = installed.inspect(environment)
            aim = _aim(torch, options, order)
            session = stack.enter_context(sessions.opened(environment, options, order.project, aim))
            raw = _compile(session, order)
        with report.stage("Repair and audit") as auditing:
            wheel = _finish(session, raw, torch, order)
            extras = [wheel.with_suffix(".files.tar")] if options.keep_files else []
            for archive in extras:
                session.pack_kept_files(archive)
        return Built(
            deliver(wheel, output),
            tuple(deliver(path, output) for path in extras),
            torch.torch,
            building.seconds,
            auditing.seconds,
            session.compilers.cache_use(),
        )


def build_wheel(options: BuildWheelOptions) -> Outputs:
    platform, output = Platform.host(), options.paths.output_dir
    cached = Occasion.of(github.event()).use_caches
    names = (options.distribution_name, options.package_version, options.local_label)
    with unpacked(options.paths.directory) as project:
        order = Order(project, platform, cached, (output,), *names)
        built = build(prefix.find(options.place), options.build, order, output)
    sha256 = files.sha256(built.wheel)
    size = report.size(built.wheel.stat().st_size)
    times = (f"{built.build_seconds:.1f} s", f"{built.audit_seconds:.1f} s")
    report.table(
        "Built",
        ("Wheel", "Size", "SHA-256", "Torch", "Build", "Audit", "Cache hits"),
        [(built.wheel.name, size, sha256, built.torch.version, *times, built.cache_use)],
    )
    return {
        "wheel": built.wheel,
        "sha256": sha256,
        "version": built.version,
        "torch-version": built.torch.version,
    }
