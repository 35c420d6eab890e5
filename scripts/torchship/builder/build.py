"""Build, stamp, repair and audit: the build-wheel command, and that part of `wheels`."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from torchship.builder import architectures, extensions, pure_build
from torchship.builder import session as sessions
from torchship.builder.commands import BuildWheelOptions
from torchship.builder.run import Run
from torchship.builder.session import VERSION_VARIABLES, Session
from torchship.compile_cache import empty_objects, summary
from torchship.compile_cache.model import CacheUse
from torchship.core import files, github, report, untracked
from torchship.core.errors import UserCommandError
from torchship.core.options import Outputs
from torchship.environment import environment_file, prefix
from torchship.environment.prefix import Environment
from torchship.environment.spec import Spec
from torchship.model.cell import Cell, Compiler, Platform, Torch
from torchship.model.occasion import Occasion
from torchship.model.record import BuildRecord
from torchship.model.row import Row
from torchship.model.wheel import require_distribution_name
from torchship.project.facts import Project
from torchship.project.folder import unpacked
from torchship.provision import Needs
from torchship.pytorch import installed
from torchship.wheel import audit, oldest_cuda
from torchship.wheel import finish as finishing
from torchship.wheelfile import stamp
from torchship.wheelfile.archive import Wheel, read_info


@dataclass(frozen=True)
class RawWheel:
    """A wheel as the project's build made it. `stack` holds the session."""

    path: Path
    row: Row
    session: Session
    stack: ExitStack
    seconds: float


@dataclass(frozen=True)
class Built:
    """A finished wheel. `extras` are the other files that go beside it, and `seconds` by stage."""

    wheel: Path
    extras: tuple[Path, ...]
    torch: Torch
    cache_use: CacheUse
    seconds: dict[str, float] = field(default_factory=dict)
    sdist: Path | None = None

    @property
    def version(self) -> str:
        return str(parse_wheel_filename(self.wheel.name)[1])


def needs_of(run: Run, cell: Cell) -> Needs:
    """What the environment of the cell's build must hold."""
    spec = Spec(python=cell.python, platform=cell.platform, compiler=cell.compiler)
    spec = sessions.with_gpu_toolkit(spec, cell.variant, run.build.compiling)
    return Needs(
        spec=environment_file.with_options(spec, run.conda),
        sources=run.sources,
        torch=cell.torch,
        prefix=run.prefix,
        is_scripted=run.build.is_scripted or bool(run.build.post_script),
        project=run.project,
        build_requirements=run.build.build_requirements,
        requirements_files=run.build.requirements_files,
    )


def cell_of(environment: Environment, platform: Platform) -> Cell:
    """The cell of an environment that already has its torch."""
    compiler = lock.compiler if (lock := environment.lock) else Compiler("system")
    torch = installed.inspect(environment).torch
    return Cell(environment.python_version, torch, compiler, platform)


def check(run: Run, row: Row) -> None:
    """Refuse what cannot work, before any download."""
    if row.distribution_name:
        require_distribution_name(row.distribution_name)
    _full_version(row, "0")
    architectures.check(run.project, row.cell.torch, run.build)


def _full_version(row: Row, own: str) -> str:
    return str(stamp.stamped_version(own, row.version, row.local_label or None))


@contextmanager
def opened(environment: Environment, run: Run, *, pure: bool = False) -> Iterator[Session]:
    """A session that builds against the environment's torch. `pure` is claimed of its wheel."""
    found = installed.inspect(environment)
    if not (found.is_left_out or installed.has_one_abi(found.torch)):
        found = installed.inspect(environment, by_import=True)
    may_be_pure = pure or extensions.NAME in run.build.finish.checks.waive
    variables = {
        "PYTORCH_VERSION": found.torch.public_version,
        "CU_VERSION": str(found.torch.variant),
        "Torch_DIR": str(found.folder / "share/cmake/Torch"),
        # On Windows it replaces the one above, and CMake finds its files from there too.
        "TORCH_DIR": str(found.folder),
        # Projects that make their extension optional make it mandatory on this sign.
        **({} if may_be_pure else {"CIBUILDWHEEL": "1"}),
    }
    try:
        with sessions.opened(environment, run, found.torch.variant, variables, found) as session:
            yield session
    except UserCommandError:
        # A torch that was replaced, or that does not import, is the truer cause.
        installed.inspect(environment, by_import=True)
        raise


def _hand_over_version(session: Session, row: Row) -> None:
    """Tell the build its version, so that the one it writes into the package is the wheel's."""
    own = ""
    if not row.version:
        if not row.local_label or session.options.build_command:
            return
        # The pre-script may have written the version.
        session.renew_backend()
        own = session.backend.metadata()[1]
    session.export(dict.fromkeys(VERSION_VARIABLES, _full_version(row, own)))


def _prepare(session: Session, row: Row) -> None:
    # A pre-script may install what the backend needs to say the project's version.
    if row.version:
        _hand_over_version(session, row)
    session.script("pre-script", session.options.pre_script)
    if not row.version:
        _hand_over_version(session, row)
    if row.sdist and not session.options.source.in_place:
        from torchship.builder import sdist

        sdist.keep_sources(session)


@contextmanager
def build(environment: Environment, run: Run, row: Row) -> Iterator[RawWheel]:
    """Run the project's own build. Its wheel and its sources last as long as the block."""
    pure = "pure" in row.claim
    with ExitStack() as stack:
        with report.stage("Build") as stage:
            session = stack.enter_context(opened(environment, run, pure=pure))
            _prepare(session, row)
            # A requirement or a script may have brought another torch along.
            installed.inspect(environment)
            raw = session.compile()
            if installed.inspect(environment).is_left_out:
                pure_build.require_pure(raw)
            extensions.check(
                read_info(raw),
                Project(run.project),
                session.log,
                session.hook.extensions,
                session.variant,
                pure=pure,
                waivers=run.build.finish.checks.waive,
            )
        yield RawWheel(raw, row, session, stack, stage.seconds)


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


def _stamp_repair_and_audit(raw: RawWheel) -> Path:
    session, row, torch = raw.session, raw.row, raw.session.torch
    environment, options, lock = (
        session.environment,
        session.options,
        session.environment.whole_lock,
    )
    assert torch
    record = BuildRecord(
        python=environment.python_version,
        torch=torch.torch,
        compiler=sessions.compiler_in(lock) if torch.is_left_out else session.compilers.compiler,
        platform=session.run.platform,
        cxx11_abi=torch.cxx11_abi,
        commit=session.source.commit,
        dirty=session.source.dirty,
        lock=lock.fingerprint if lock else "",
        cuda_architectures=session.architectures,
        cuda_minors=row.cuda_minors,
        cpu_flags=session.compilers.calls.cpu_flags(),
        only_for=row.only_for,
    )
    version = Version(row.version) if row.version else None
    label = row.local_label.removeprefix("+") or (version.local or "" if version else None)
    wheel = finishing.finish(
        raw.path,
        session.folder / "finished",
        options.finish,
        record=record,
        name=row.distribution_name,
        version=version.public if version else "",
        local_label=label,
        torch_folder=torch.folder,
        library_dirs=session.compilers.library_dirs,
        timestamp=session.source.timestamp,
        claimed_pure="pure" in row.claim,
        any_python="any-python" in row.claim,
    )
    empty_objects.refuse(wheel)
    wheel = _after_post_script(session, wheel)
    claim = row.claim
    checks = options.finish.checks
    expected = audit.Expectations.of(
        checks,
        pure="pure" in claim,
        abi3="abi3" in claim,
        any_python="any-python" in claim,
        stable_abi="stable-abi" in claim,
    )
    findings = audit.audit(wheel, replace(expected, waived=checks.waive, torch_folder=torch.folder))
    own_toolkit = bool(options.compiling.cuda_home)
    findings = findings.adding(oldest_cuda.findings(findings, own_toolkit=own_toolkit))
    findings.log()
    findings.raise_for_errors()
    return wheel


def deliver(path: Path, folder: Path) -> Path:
    """The file appears in `folder` whole or not at all."""
    with files.replacing(folder / path.name) as partial:
        shutil.move(path, partial)
    return (folder / path.name).absolute()


def _sdist(raw: RawWheel, built: Built) -> Path:
    from torchship.builder import sdist, sdist_check

    with Wheel(built.wheel) as wheel:
        name = wheel.metadata.get("Name")
    session, version = raw.session, Version(built.version).public
    checkout = sdist_check.Reference(sdist_check.contents(raw.path), built.cache_use)
    model = sdist.Model(name, version, built.torch.minor, checkout)
    if (options := session.options).source.in_place:
        # The checkout itself cannot make way for the source distribution.
        raw.stack.close()
        options = replace(options, source=replace(options.source, in_place=False))
        run, pure = replace(session.run, build=options), "pure" in raw.row.claim
        session = raw.stack.enter_context(opened(session.environment, run, pure=pure))
        _prepare(session, raw.row)
    return sdist.make(session, model)


def finish(raw: RawWheel, output: Path) -> Built:
    """Stamp, repair and audit the wheel, and put it in `output`, with the row's sdist if any."""
    session = raw.session
    assert session.torch
    with report.stage("Repair and audit") as auditing:
        wheel = _stamp_repair_and_audit(raw)
        extras = [wheel.with_suffix(".files.tar")] if session.options.keep_files else []
        for archive in extras:
            session.pack_kept_files(archive)
    built = Built(
        deliver(wheel, output),
        tuple(deliver(path, output) for path in extras),
        session.torch.torch,
        session.compilers.calls.cache_use(),
        {"build": raw.seconds, "audit": auditing.seconds},
    )
    if not raw.row.sdist:
        return built
    with report.stage("Source distribution") as stage:
        made = deliver(_sdist(raw, built), output)
    return replace(built, sdist=made, seconds={**built.seconds, "sdist": stage.seconds})


def in_environment(environment: Environment, run: Run, row: Row, output: Path) -> Built:
    """Build and finish in an environment that the user made."""
    with build(environment, run, row) as raw:
        return finish(raw, output)


def compile_shard(
    environment: Environment, run: Run, row: Row, seconds: Mapping[str, float]
) -> CacheUse:
    """Compile the run's share of the files, and make no wheel. `seconds` are an earlier build's."""
    from torchship.builder.shard import compile_share

    assert run.shard
    with opened(environment, run, pure="pure" in row.claim) as session:
        _prepare(session, replace(row, sdist=False))
        compile_share(session, run.shard, seconds)
        return session.compilers.calls.cache_use()


def build_wheel(options: BuildWheelOptions) -> Outputs:
    output = options.paths.output_dir
    if not options.paths.given("output_dir"):
        untracked.hide(output)
    with unpacked(options.paths.directory) as project:
        run = Run(
            project=project,
            sources=options.sources,
            build=options.build,
            occasion=Occasion.of(github.event()),
            output_dir=output,
        )
        environment = prefix.find(options.place)
        row = Row(
            cell_of(environment, run.platform),
            distribution_name=options.distribution_name,
            version=options.package_version,
            local_label=options.local_label,
        )
        check(run, row)
        built = in_environment(environment, run, row, output)
    summary.show([built.cache_use], options.build.objects)
    sha256 = files.sha256(built.wheel)
    size = report.size(built.wheel.stat().st_size)
    times = (f"{built.seconds[stage]:.1f} s" for stage in ("build", "audit"))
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
