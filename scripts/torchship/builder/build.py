"""Build, stamp, repair and audit: the build-wheel command, and that part of `wheels`."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from torchship.builder import session as sessions
from torchship.builder import source as sources
from torchship.builder.commands import BuildOptions, BuildWheelOptions
from torchship.builder.session import Session
from torchship.core import files, report, variables
from torchship.core.options import Outputs
from torchship.environment import prefix
from torchship.environment.prefix import Environment
from torchship.model.cell import Platform, Torch
from torchship.model.record import BuildRecord
from torchship.model.wheel import require_distribution_name
from torchship.platforms.linux.compilers import CacheUse
from torchship.pytorch import installed
from torchship.pytorch.installed import InstalledTorch
from torchship.wheel import audit, finish
from torchship.wheelfile import stamp


@dataclass(frozen=True)
class Request:
    """What to stamp on the wheel, and what it is claimed to be. Empty means the project's own."""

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


def _hand_over_version(session: Session, request: Request) -> None:
    """Before the build, so that the version it writes into the package agrees with the wheel's."""
    own = ""
    if not request.version:
        if not request.local_label or session.options.build_command:
            return
        own = session.backend.metadata()[1]
    names = ("BUILD_VERSION", "SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION")
    session.variables.update(dict.fromkeys(names, request.full_version(own)))


def _compile(
    session: Session, torch: InstalledTorch, request: Request, secret: dict[str, str]
) -> Path:
    session.prepare(
        torch.torch.variant,
        {
            "PYTORCH_VERSION": torch.torch.public_version,
            "CU_VERSION": str(torch.torch.variant),
            "TORCH_DIR": str(torch.folder),
            "Torch_DIR": str(torch.folder / "share/cmake/Torch"),
            **secret,
        },
        cxx11_abi=torch.cxx11_abi,
        torch=f"{torch.torch.version} {torch.torch.sha256} {torch.git_version}",
    )
    # A pre-script may install what the backend needs to say the project's version.
    if request.version:
        _hand_over_version(session, request)
    session.script("pre-script", session.options.pre_script)
    if not request.version:
        _hand_over_version(session, request)
    # A requirement or a script may have brought another torch along.
    installed.inspect(session.environment)
    raw = session.compile()
    installed.inspect(session.environment)
    return raw


def _finish(session: Session, raw: Path, torch: InstalledTorch, request: Request) -> Path:
    environment, options = session.environment, session.options
    lock = environment.lock
    record = BuildRecord(
        python=environment.python_version,
        torch=torch.torch,
        compiler=session.toolchain.compiler,
        platform=Platform.host(),
        cxx11_abi=torch.cxx11_abi,
        commit=session.source.commit,
        lock=lock.fingerprint if lock else "",
        cuda_architectures=session.architectures,
    )
    version = Version(request.version) if request.version else None
    label = request.local_label.removeprefix("+") or (version.local or "" if version else None)
    wheel = finish.finish(
        raw,
        session.folder / "finished",
        options,
        record=record,
        name=request.name,
        version=version.public if version else "",
        local_label=label,
        torch_folder=torch.folder,
        library_dirs=(environment.prefix / "lib", *session.toolkit.library_dirs),
        timestamp=session.source.timestamp,
    )
    session.script("post-script", options.post_script, TORCHSHIP_WHEEL=str(wheel))
    claim = request.claim
    findings = audit.audit(
        wheel,
        audit.Expectations.of(
            options, pure="pure" in claim, abi3="abi3" in claim, stable_abi="stable-abi" in claim
        ),
    )
    findings.log()
    findings.raise_for_errors()
    return wheel


def deliver(path: Path, folder: Path) -> Path:
    """The file appears in `folder` whole or not at all."""
    with files.replacing(folder / path.name) as partial:
        shutil.move(path, partial)
    return (folder / path.name).absolute()


def build(
    environment: Environment, options: BuildOptions, project: Path, request: Request, output: Path
) -> Built:
    with ExitStack() as stack:
        with report.stage("Build") as building:
            torch = installed.inspect(environment)
            session = stack.enter_context(sessions.opened(environment, options, project))
            secret = stack.enter_context(
                variables.secret_file(options.build_secret, options.secret_file_variable)
            )
            raw = _compile(session, torch, request, secret)
        with report.stage("Repair and audit") as auditing:
            wheel = _finish(session, raw, torch, request)
            extras = [wheel.with_suffix(".files.tar")] if options.keep_files else []
            for archive in extras:
                session.pack_kept_files(archive)
        return Built(
            deliver(wheel, output),
            tuple(deliver(path, output) for path in extras),
            torch.torch,
            building.seconds,
            auditing.seconds,
            session.toolchain.cache_use(),
        )


def build_wheel(options: BuildWheelOptions) -> Outputs:
    Platform.host()
    request = Request(options.distribution_name, options.package_version, options.local_label)
    environment = prefix.find(options)
    with sources.unpacked(options.directory) as project:
        built = build(environment, options, project, request, options.output_dir)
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
