"""Build, stamp, repair and audit: the build-wheel command, and that part of `wheels`."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from torchship.builder import architectures, extensions, torchless
from torchship.builder import session as sessions
from torchship.builder.commands import BuildOptions, BuildWheelOptions
from torchship.builder.session import VERSION_VARIABLES, Aim, Session
from torchship.builder.torchless import Absent
from torchship.compile_cache import empty_objects, summary
from torchship.compile_cache.model import CacheUse
from torchship.core import files, github, report, untracked
from torchship.core.errors import UserCommandError
from torchship.core.options import Outputs
from torchship.environment import prefix
from torchship.environment.prefix import Environment
from torchship.model.cell import Platform, Torch
from torchship.model.occasion import Occasion
from torchship.model.record import BuildRecord
from torchship.model.shard import CompileShard
from torchship.model.wheel import require_distribution_name
from torchship.project.facts import Project
from torchship.project.folder import unpacked
from torchship.pytorch import installed
from torchship.pytorch.commands import TorchOptions
from torchship.pytorch.installed import InstalledTorch
from torchship.wheel import audit, finish
from torchship.wheelfile import stamp
from torchship.wheelfile.archive import Wheel, read_info


@dataclass(frozen=True)
class Order:
    """What to build, and what to stamp on the wheel. Empty texts leave the project's own.

    `cached` is what the occasion allows. `skipped` are folders that are not sources.
    With `sdist`, the source distribution is made too. `together` is as in `Aim`.
    """

    project: Path
    platform: Platform
    cached: bool
    skipped: Sequence[Path] = ()
    name: str = ""
    version: str = ""
    local_label: str = ""
    claim: Sequence[str] = ()
    sdist: bool = False
    together: Path | None = None
    sources: TorchOptions | None = None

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
    sdist: Path | None = None
    sdist_seconds: float = 0

    @property
    def version(self) -> str:
        return str(parse_wheel_filename(self.wheel.name)[1])


def _hand_over_version(session: Session, order: Order) -> None:
    """Before the build, so that the version it writes into the package agrees with the wheel's."""
    own = ""
    if not order.version:
        if not order.local_label or session.options.build_command:
            return
        # The pre-script may have written the version.
        session.renew_backend()
        own = session.backend.metadata()[1]
    session.export(dict.fromkeys(VERSION_VARIABLES, order.full_version(own)))


def _may_be_pure(options: BuildOptions, order: Order) -> bool:
    return "pure" in order.claim or extensions.NAME in options.finish.checks.waive


def aim_of(torch: InstalledTorch, options: BuildOptions, order: Order) -> Aim:
    return Aim(
        sources=order.sources,
        platform=order.platform,
        variant=torch.torch.variant,
        cached=options.compiling.uses_cache(order.cached),
        cxx11_abi=torch.cxx11_abi,
        torch=f"{torch.torch.version} {torch.git_version}",
        variables={
            "PYTORCH_VERSION": torch.torch.public_version,
            "CU_VERSION": str(torch.torch.variant),
            "Torch_DIR": str(torch.folder / "share/cmake/Torch"),
            # On Windows it replaces the one above, and CMake finds its files from there too.
            "TORCH_DIR": str(torch.folder),
            # Projects that make their extension optional make it mandatory on this sign.
            **({} if _may_be_pure(options, order) else {"CIBUILDWHEEL": "1"}),
        },
        skipped=order.skipped,
        together=order.together,
    )


def _prepare(session: Session, order: Order) -> None:
    # A pre-script may install what the backend needs to say the project's version.
    if order.version:
        _hand_over_version(session, order)
    session.script("pre-script", session.options.pre_script)
    if not order.version:
        _hand_over_version(session, order)
    if order.sdist and not session.options.source.in_place:
        from torchship.builder import sdist

        sdist.keep_sources(session)


def _compile(session: Session, order: Order, absent: Absent | None) -> Path:
    if absent:
        with torchless.watched(session):
            _prepare(session, order)
            raw = session.compile()
        torchless.require_pure(raw)
    else:
        _prepare(session, order)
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


def _after_post_script(session: Session, wheel: Path) -> Path:
    """The wheel, which the post-script may have renamed."""
    session.script("post-script", session.options.post_script, TORCHSHIP_WHEEL=str(wheel))
    left = [wheel] if wheel.is_file() else sorted(wheel.parent.glob("*.whl"))
    if len(left) != 1:
        raise UserCommandError(
            f"The post-script left {report.counted(len(left), 'wheel')} in place of {wheel.name}.",
            details=[path.name for path in left],
            fix="Have the post-script leave one wheel in the folder of $TORCHSHIP_WHEEL.",
        )
    return left[0]


def _finish(
    session: Session, raw: Path, torch: InstalledTorch, order: Order, absent: Absent | None
) -> Path:
    environment, options = session.environment, session.options
    lock = absent.lock if absent else environment.lock
    record = BuildRecord(
        python=environment.python_version,
        torch=torch.torch,
        compiler=sessions.compiler_in(lock) if absent else session.compilers.compiler,
        platform=order.platform,
        cxx11_abi=torch.cxx11_abi,
        commit=session.source.commit,
        dirty=session.source.dirty,
        lock=lock.fingerprint if lock else "",
        cuda_architectures=session.architectures,
        cpu_flags=session.compilers.calls.cpu_flags(),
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
    empty_objects.refuse(wheel)
    wheel = _after_post_script(session, wheel)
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


def _sdist(session: Session, stack: ExitStack, raw: Path, built: Built, order: Order) -> Path:
    """`stack` holds the session."""
    from torchship.builder import sdist, sdist_check

    with Wheel(built.wheel) as wheel:
        name = wheel.metadata.get("Name")
    version, options = Version(built.version).public, session.options
    checkout = sdist_check.Reference(sdist_check.contents(raw), built.cache_use)
    model = sdist.Model(name, version, built.torch.minor, checkout)
    if options.source.in_place:
        # The checkout itself cannot make way for the source distribution.
        stack.close()
        options = replace(options, source=replace(options.source, in_place=False))
        session = stack.enter_context(
            sessions.opened(session.environment, options, order.project, session.aim)
        )
        _prepare(session, order)
    return sdist.make(session, model)


def build(
    environment: Environment,
    options: BuildOptions,
    order: Order,
    output: Path,
    absent: Absent | None = None,
) -> Built:
    """With `absent`, a build that could miss torch or the compiler raises NeedsMoreError."""
    with ExitStack() as stack:
        with report.stage("Build") as building:
            torch = absent.as_installed(environment) if absent else installed.inspect(environment)
            aim = aim_of(torch, options, order)
            session = stack.enter_context(sessions.opened(environment, options, order.project, aim))
            raw = _compile(session, order, absent)
        with report.stage("Repair and audit") as auditing:
            wheel = _finish(session, raw, torch, order, absent)
            extras = [wheel.with_suffix(".files.tar")] if options.keep_files else []
            for archive in extras:
                session.pack_kept_files(archive)
        built = Built(
            deliver(wheel, output),
            tuple(deliver(path, output) for path in extras),
            torch.torch,
            building.seconds,
            auditing.seconds,
            session.compilers.calls.cache_use(),
        )
        if not order.sdist:
            return built
        watching = torchless.watched(session) if absent else nullcontext()
        with report.stage("Source distribution") as stage, watching:
            made = deliver(_sdist(session, stack, raw, built, order), output)
        return replace(built, sdist=made, sdist_seconds=stage.seconds)


def compile_shard(
    environment: Environment,
    options: BuildOptions,
    order: Order,
    shard: CompileShard,
    seconds: Mapping[str, float],
) -> CacheUse:
    """Compile one share of the files, and make no wheel. `seconds` are an earlier build's."""
    from torchship.builder.shard import compile_share

    aim = replace(aim_of(installed.inspect(environment), options, order), shard=shard)
    with sessions.opened(environment, options, order.project, aim) as session:
        _prepare(session, replace(order, sdist=False))
        compile_share(session, shard, seconds)
        return session.compilers.calls.cache_use()


def build_wheel(options: BuildWheelOptions) -> Outputs:
    platform, output = Platform.host(), options.paths.output_dir
    if not options.paths.given("output_dir"):
        untracked.hide(output)
    cached = Occasion.of(github.event()).use_caches
    names = (options.distribution_name, options.package_version, options.local_label)
    with unpacked(options.paths.directory) as project:
        order = Order(project, platform, cached, (output,), *names, sources=options.sources)
        environment = prefix.find(options.place)
        architectures.check(project, installed.inspect(environment).torch, options.build)
        built = build(environment, options.build, order, output)
    summary.show([built.cache_use], options.build.objects)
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
