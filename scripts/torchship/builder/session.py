"""One run of a project's own build: its sources, compilers, variables and scripts."""

from __future__ import annotations

import tarfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from torchship import platforms
from torchship.builder import clean_in_place, gpu_libraries, jobs
from torchship.builder import source as sources
from torchship.builder.backend import Backend
from torchship.builder.build_hook import Hook
from torchship.builder.commands import CompileOptions
from torchship.builder.diagnostics import Log
from torchship.builder.run import Run
from torchship.builder.source import Source
from torchship.compile_cache import stores
from torchship.compile_cache.model import ObjectStore
from torchship.core import files, report, threads
from torchship.core.errors import BadInputError, NoMatchError
from torchship.core.variables import expanded, for_jit, secret_file
from torchship.environment.lock import Lock
from torchship.environment.prefix import Environment
from torchship.environment.spec import Spec
from torchship.model.cell import Compiler, Variant
from torchship.model.gpu import GpuArchitecture
from torchship.platforms import script_variables
from torchship.platforms.command import UserCommand
from torchship.platforms.interfaces import BuildSite
from torchship.project.facts import Project
from torchship.project.folder import require_project
from torchship.provision import add_packages
from torchship.pytorch.installed import InstalledTorch

VERSION_VARIABLES = (
    *("BUILD_VERSION", "SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION"),
    *("POETRY_DYNAMIC_VERSIONING_BYPASS", "UV_DYNAMIC_VERSIONING_BYPASS"),
)
# A pip or uv that the build runs would keep a wheel for the next cell, whose torch is another.
NO_INSTALLER_CACHES = {"PIP_NO_CACHE_DIR": "1", "UV_NO_CACHE": "1"}


def _asked_architectures(options: CompileOptions, variant: Variant) -> Sequence[GpuArchitecture]:
    """The GPU architectures that the options ask for.

    A machine's TORCH_CUDA_ARCH_LIST may hold anything, and only a GPU build reads it.
    """
    is_read = variant.accelerator.architecture_variable
    return GpuArchitecture.parse_list(options.cuda_architectures if is_read else ())


def with_gpu_toolkit(spec: Spec, variant: Variant, options: CompileOptions) -> Spec:
    """`spec`, for a build of `variant`. What cannot work is refused before any download."""
    toolchain = spec.toolchain
    packages = () if options.cuda_home else toolchain.gpu_packages(variant)
    compiler = toolchain.compiler_for(variant)
    toolchain.check_gpu(variant, _asked_architectures(options, variant))
    return replace(spec, compiler=compiler, packages=(*spec.packages, *packages))


def compiler_in(lock: Lock | None) -> Compiler:
    if not lock:
        return Compiler("system")
    package = lock.package(lock.compiler.family)
    return Compiler(lock.compiler.family, package.version if package else "")


def _wheels_in(*folders: Path) -> dict[Path, tuple[int, int]]:
    found = (path for folder in folders for path in folder.glob("*.whl"))
    return {path: (path.stat().st_mtime_ns, path.stat().st_ino) for path in found}


class Session:
    """A build's sources, with the compilers set up and the build requirements installed.

    Only a build of torch itself has no `torch`.
    """

    def __init__(
        self,
        environment: Environment,
        run: Run,
        variant: Variant,
        torch: InstalledTorch | None,
        variables: Mapping[str, str],
        source: Source,
        folder: Path,
        hook: Hook,
        store: ObjectStore,
    ) -> None:
        self.environment, self.run, self.variant, self.torch = environment, run, variant, torch
        self.options = options = run.build
        self.source, self.folder, self.hook = source, folder, hook
        self._raw, self._stale = folder / "raw", _wheels_in(source.project / "dist")
        self.toolchain = platforms.toolchain(run.platform, compiler_in(environment.lock))
        # Of the program that ran last.
        self.log = Log(source, self.toolchain)
        self.renew_backend()
        self.compilers = self.toolchain.prepare(self._site(store))
        self._variables = self._build_variables(variables)
        self._architectures_seen = ""
        threads.together(
            lambda: self.compilers.warm_up(self._variables),
            lambda: self.backend.install_declared(
                options.build_requirements, options.requirements_files
            ),
        )

    def renew_backend(self) -> None:
        """Start a new backend, since each reads the project's files only once."""
        settings, variables = self.options.config_settings, self.options.environment
        self.backend = Backend(
            self.source,
            self.environment,
            self.run.platform,
            self._run,
            settings,
            variables,
            self.run.sources,
        )

    def _site(self, store: ObjectStore) -> BuildSite:
        environment, compiling, variant = self.environment, self.options.compiling, self.variant
        asked = _asked_architectures(compiling, variant)
        if not compiling.cuda_home and (packages := self.toolchain.gpu_packages(variant)):
            self.toolchain.compiler_for(variant)
            self.toolchain.check_gpu(variant, asked)
            add_packages(environment, packages)
            places = (environment.prefix, environment.site_packages)
            gpu_libraries.install(environment, self.toolchain.gpu_libraries(variant, *places))
        lock, variables = environment.lock, environment.isolated_variables(self.options.environment)
        if self.torch and compiler_in(lock).family != "none":
            gpu_libraries.complete_rocm(environment, self.torch.torch, self.run.sources, variables)
        return BuildSite(
            prefix=environment.prefix,
            site_packages=environment.site_packages,
            variables=variables,
            packages={each.name: each.sha256 for each in lock.packages} if lock else {},
            folder=self.folder,
            root=self.source.root,
            project=self.source.project,
            variant=variant,
            architectures=asked,
            cuda_home=compiling.cuda_home,
            precompiled_header=compiling.precompiled_header,
            store=store,
            cxx11_abi=not self.torch or self.torch.cxx11_abi,
            torch=f"{self.torch.torch.version} {self.torch.git_version}" if self.torch else "",
            for_debugger=self.run.editable,
            unties=compiling.untie_from_python,
        )

    def _build_variables(self, more: Mapping[str, str]) -> dict[str, str]:
        asked, variant = self.options.compiling.jobs, self.variant
        count = str(asked or jobs.budget(variant))
        report.detail(f"Compiling up to {count} files at once")
        for folder in (self._raw, self.folder / "tmp"):
            folder.mkdir()
        most = asked or max(int(count), jobs.last_round(variant))
        ours = {
            # CMake 4 refuses projects that name a minimum before 3.5.
            "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
            **self.compilers.variables,
            "MAX_JOBS": count,
            "CMAKE_BUILD_PARALLEL_LEVEL": count,
            "CARGO_BUILD_JOBS": count,
            "TORCHSHIP_LAST_JOBS": f"{count}:{most}",
            **self.hook.variables,
            "SOURCE_DATE_EPOCH": str(self.source.timestamp),
            "PYTHONHASHSEED": "0",
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self.folder / "tmp")),
            **NO_INSTALLER_CACHES,
            **for_jit(self.folder / "jit"),
            "GIT_CEILING_DIRECTORIES": str(self.folder),
            "TORCHSHIP_BUILDING": "1",
            "TORCHSHIP_PROJECT": str(self.source.project),
            "TORCHSHIP_WHEEL_DIR": str(self._raw),
            **more,
        }
        variables = expanded(ours, self.options.environment)
        # The compilers wait for one of these, so a bare `make -j` is bounded too.
        own = variables["MAX_JOBS"]
        slots = own if own != count and own.isdecimal() else str(most)
        return {**variables, "TORCHSHIP_COMPILE_SLOTS": slots}

    @property
    def jobs(self) -> int:
        count = self._variables.get("MAX_JOBS", "")
        return max(1, int(count)) if count.isdecimal() else 1

    @property
    def variables(self) -> Mapping[str, str]:
        return self._variables

    def export(self, variables: Mapping[str, str]) -> None:
        """Give these to whatever runs from now on."""
        self._variables |= variables

    @contextmanager
    def changed(self, variables: Mapping[str, str | None]) -> Iterator[None]:
        """Give these to what the block runs. None takes a variable away."""
        before = self._variables
        self._variables = {n: v for n, v in {**before, **variables}.items() if v is not None}
        try:
            yield
        finally:
            self._variables = before

    @property
    def architectures(self) -> tuple[str, ...]:
        """Those that `compile` was asked for, by whichever setting or script came last."""
        if self.compilers.compiler.family != "none":
            # torch knows a few words more, such as All, and then the audit expects none.
            with suppress(BadInputError):
                return tuple(map(str, GpuArchitecture.parse_list([self._architectures_seen])))
        return ()

    def _hint(self) -> str:
        advice = "If setup.py builds without torchship, try parallel-extensions = never."
        return advice if self.hook.deferred else self.compilers.advice

    def _run(self, what: str, argv: Sequence[str], more: Mapping[str, str]) -> None:
        self.log = Log(self.source, self.toolchain, self._hint)
        self.log.run(what, argv, {**self._variables, **more})

    def script(self, name: str, text: str, **more: str) -> None:
        if text:
            command = UserCommand(name, text, self.source.project, any_file=True)
            count = self._variables.get("MAX_JOBS")
            with script_variables.receiving(
                self._variables, f"the {name}", self.source.project
            ) as own:
                self._run(f"The {name}", command.argv(self._variables), {**own, **more})
            if (asked := self._variables.get("MAX_JOBS", "")) != count and asked.isdecimal():
                self._variables["TORCHSHIP_COMPILE_SLOTS"] = asked

    def require_compiler_if_needed(self) -> None:
        project = Project(self.source.project)
        if self.compilers.advice and project.declares_extensions and project.native_sources:
            raise BadInputError(
                "The project has code to compile, and this machine has no compiler.",
                fix=f"{self.compilers.advice} To build without one, set compiler to none.",
            )

    def compile(self) -> Path:
        """The one wheel that the build makes."""
        report.progress("compiling")
        if not self.options.build_command:
            self.require_compiler_if_needed()
        in_place, seen = self.options.source.in_place, self.folder / "architectures"
        name = self.variant.accelerator.architecture_variable
        files.write_text(seen, self._variables.get(name, ""))
        # A shard undoes its build, but only this record outlasts one that is killed.
        with clean_in_place.recorded(self.source.project) if in_place else nullcontext():
            if self.options.build_command:
                self.backend.mark_requirements_installed()
                told = {script_variables.ARCHITECTURES_FILE: str(seen)}
                self.script("build command", self.options.build_command, **told)
            else:
                self.backend.build(self._raw)
        self._architectures_seen = files.read_text(seen).strip() if name else ""
        present = _wheels_in(self._raw, self.source.project / "dist")
        fresh = [path for path, state in present.items() if self._stale.get(path) != state]
        # A backend's own wheel outranks one that a script left in dist on the way.
        fresh = [path for path in fresh if path.parent == self._raw] or fresh
        if len(fresh) == 1:
            return fresh[0]
        fix = "Make it write exactly one wheel to dist, or to $TORCHSHIP_WHEEL_DIR."
        if fresh:
            names = sorted(path.name for path in fresh)
            raise BadInputError(f"The build made {len(fresh)} wheels.", details=names, fix=fix)
        stale = [f"{path.name} was there before" for path in present]
        raise NoMatchError("The build succeeded, but made no wheel.", details=stale, fix=fix)

    def pack_kept_files(self, archive: Path) -> None:
        """Pack the files of keep-files in a tar file, since an artifact would lose their modes."""
        project = self.source.project
        kept = [
            path for glob in self.options.keep_files for path in sources.matching(project, glob)
        ]

        def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
            member.uid = member.gid = 0
            member.uname = member.gname = ""
            member.mtime = self.source.timestamp
            return member

        with files.replacing(archive) as partial, tarfile.open(partial, "w") as tar:
            for path in dict.fromkeys(kept):
                tar.add(path, str(path.relative_to(project)), recursive=False, filter=anonymous)


def folder_of(environment: Environment, run: Run) -> Path:
    """Where a session keeps its files."""
    return environment.state_dir / ("dev" if run.editable else "build")


@contextmanager
def opened(
    environment: Environment,
    run: Run,
    variant: Variant,
    variables: Mapping[str, str],
    torch: InstalledTorch | None = None,
) -> Iterator[Session]:
    """A session with these `variables`. It has the environment alone.

    Only an editable build leaves its folder there, which the next one starts afresh.
    """
    options, project = run.build, run.project
    if not options.build_command:
        require_project(project)
    # A fault in its files is reported where the user keeps them, and not in the copy.
    Project(project)
    folder = folder_of(environment, run)
    with files.locked(f"the build in {environment.prefix}"), ExitStack() as stack:
        files.remove_tree(folder)
        folder.mkdir(parents=True)
        if not run.editable:
            stack.callback(files.remove_tree, folder)
        report.progress("copying the sources")
        source = sources.prepare(
            project,
            None if options.source.in_place else folder / "source",
            submodules=options.source.submodules,
            include_ignored=options.source.include_ignored,
            skipped=(
                environment.prefix,
                *filter(None, [run.output_dir, options.objects.objects_dir]),
            ),
        )
        report.progress("preparing the build")
        secret = stack.enter_context(
            secret_file(options.build_secret, options.secret_file_variable)
        )
        if options.source.in_place and not run.editable:
            clean_in_place.clear(source.project)
        hook = Hook(options.compiling.parallel_extensions, folder / "hook")
        stack.enter_context(hook.installed(environment))
        cached = options.compiling.uses_cache(run.occasion.use_caches)
        store = stack.enter_context(
            stores.store(options.objects, run.lock_dir or folder, cached=cached, shard=run.shard)
        )
        store = replace(store, local=run.compiler_cache or store.local)
        variables = {**variables, **secret}
        yield Session(environment, run, variant, torch, variables, source, folder, hook, store)
