"""One run of a project's own build: its sources, compilers, variables and scripts."""

from __future__ import annotations

import os
import re
import shutil
import tarfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from torchship.builder import jobs
from torchship.builder import source as sources
from torchship.builder.backend import Backend
from torchship.builder.commands import BuildOptions
from torchship.builder.diagnostics import Log
from torchship.builder.source import Source
from torchship.core import files, github, process, report, threads
from torchship.core.errors import BadInputError, NoMatchError
from torchship.core.variables import expanded
from torchship.environment.prefix import Environment
from torchship.model.cell import Variant
from torchship.platforms.linux import gpu, precompiled
from torchship.platforms.linux.compilers import Toolchain

_GUESTS = ("sitecustomize.py", "torchship_side_by_side.py")


def uses_caches(options: BuildOptions) -> bool:
    """A release is built from its sources alone, unless the user says otherwise."""
    event = github.event()
    on_tag = bool(event and event.tag)
    return not on_tag if options.compiler_cache is None else options.compiler_cache


def _wheels_in(*folders: Path) -> dict[Path, tuple[int, int]]:
    found = (path for folder in folders for path in folder.glob("*.whl"))
    return {path: (path.stat().st_mtime_ns, path.stat().st_ino) for path in found}


class Session:
    """Made by `opened`. Call `prepare`, then `compile`."""

    def __init__(
        self, environment: Environment, options: BuildOptions, source: Source, folder: Path
    ) -> None:
        self.environment = environment
        self.options = options
        self.source = source
        self.folder = folder
        self.toolchain = Toolchain(environment, source, folder)
        self.toolkit = gpu.Toolkit({})
        self.backend = Backend(source, environment, options.config_settings)
        self.variables = environment.variables()
        self._raw = folder / "raw"
        self._stale = _wheels_in(source.project / "dist")

    def prepare(
        self, variant: Variant, added: Mapping[str, str], *, cxx11_abi: bool = True, torch: str = ""
    ) -> None:
        """Set up the compilers and install the build requirements. `torch` identifies it."""
        options, toolchain = self.options, self.toolchain
        self.toolkit = gpu.toolkit(
            variant,
            self.environment,
            toolchain,
            self.folder,
            cuda_home=options.cuda_home,
            asked=options.cuda_architectures,
        )
        count = str(options.jobs or jobs.budget(variant))
        headers = precompiled.plan(
            self.source.project, toolchain.family, options.precompiled_header
        )
        site = self.folder / "site"
        for folder in (site, self._raw, self.folder / "tmp"):
            folder.mkdir()
        for name in _GUESTS:
            shutil.copyfile(Path(__file__).parent / "guest" / name, site / name)
        variables = {
            # CMake 4 refuses projects that name a minimum before 3.5.
            "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
            **self.environment.variables(),
            # A header forced on a file is not among those that ccache watches for it.
            **toolchain.variables(
                cached=uses_caches(options),
                headers=headers,
                salt=[self.toolkit.salt, torch if headers else ""],
            ),
            **self.toolkit.variables,
            "MAX_JOBS": count,
            "CMAKE_BUILD_PARALLEL_LEVEL": count,
            "TORCHSHIP_LAST_JOBS": f"{count}:{options.jobs or jobs.last_round(variant)}",
            "SOURCE_DATE_EPOCH": str(self.source.timestamp),
            "PYTHONHASHSEED": "0",
            "TMPDIR": str(self.folder / "tmp"),
            "GIT_CEILING_DIRECTORIES": str(self.folder),
            "TORCHSHIP_BUILDING": "1",
            "TORCHSHIP_WHEEL_DIR": str(self._raw),
            **added,
        }
        if home := self.toolkit.variables.get("CUDA_HOME"):
            variables["PATH"] = f"{home}/bin{os.pathsep}{variables['PATH']}"
        elif variant.kind == "cpu":
            own, links = self.environment.prefix, self.folder / "path"
            variables["PATH"] = gpu.without_gpu_compilers(variables["PATH"], own, links)
            for name in ("CUDA_HOME", "CUDA_PATH", "CUDACXX", "FORCE_CUDA"):
                variables.pop(name, None)
        self.variables = expanded(variables, options.environment)
        paths = filter(None, (str(site), self.variables.get("PYTHONPATH")))
        self.variables["PYTHONPATH"] = os.pathsep.join(paths)
        self.backend.variables = self.variables
        threads.together(
            lambda: toolchain.make_compat_library(self.variables, cxx11_abi=cxx11_abi),
            lambda: self.backend.install_declared(
                options.build_requirements, options.requirements_files
            ),
        )
        report.detail(f"Compiling up to {count} files at once")

    @property
    def architectures(self) -> tuple[str, ...]:
        """Those that the build was asked for, by whichever setting came last."""
        listed = self.variables.get("TORCH_CUDA_ARCH_LIST", "")
        if "TORCH_CUDA_ARCH_LIST" in self.toolkit.variables:
            return tuple(re.findall(r"\d+\.\d[af]?(?:\+PTX)?", listed))
        return self.toolkit.architectures

    def script(self, name: str, text: str, **added: str) -> None:
        """Run a file of the project, or else a shell command."""
        if not text:
            return
        path = self.source.project / text
        if os.path.isfile(path):
            argv = ["python", str(path)] if path.suffix == ".py" else process.script(path)
        elif re.fullmatch(r"[\w./-]+\.(sh|bash|py)", text):
            raise BadInputError(
                f"The {name} {text} does not exist.", fix="Give its path from the project's folder."
            )
        else:
            argv = process.shell(text)
        log = Log(self.source)
        variables = {**self.variables, **added}
        finished = process.run(argv, cwd=self.source.project, env=variables, on_line=log.read)
        log.check(finished, f"The {name}")

    def compile(self) -> Path:
        """The one wheel that the build makes."""
        report.progress("compiling")
        if self.options.build_command:
            self.script("build command", self.options.build_command)
        else:
            self.backend.build(self._raw)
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
        """An artifact loses its files' modes, and a tar file keeps them."""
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


@contextmanager
def opened(environment: Environment, options: BuildOptions, project: Path) -> Iterator[Session]:
    """One build at a time uses an environment, and leaves nothing of its own in it."""
    if not options.build_command:
        sources.require_project(project)
    folder = environment.state_dir / "build"
    with files.locked(f"the build in {environment.prefix}"), ExitStack() as stack:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        report.progress("copying the sources")
        source = sources.prepare(
            project,
            None if options.in_place else folder / "source",
            submodules=options.submodules,
            include_ignored=options.include_ignored,
            skipped=(environment.prefix, options.output_dir),
        )
        yield Session(environment, options, source, folder)
