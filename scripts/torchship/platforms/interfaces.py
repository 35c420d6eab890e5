"""All that differs from one system to another. A module or a class may implement each."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Literal, Protocol

if TYPE_CHECKING:
    from torchship.compile_cache.model import Calls, ObjectStore
    from torchship.model.cell import Compiler, Platform, Variant
    from torchship.model.gpu import GpuArchitecture
    from torchship.wheelfile.contents import Binary, Contents
    from torchship.wheelfile.findings import Finding, Subject
    from torchship.wheelfile.options import FinishOptions
    from torchship.wheelfile.stamp import Draft
    from torchship.wheelfile.torch_use import TorchExports, TorchUse

Variables = Mapping[str, str]


class Host(Protocol):
    """The machine that runs torchship: an environment's layout, the shell and the loader."""

    def forks(self) -> bool:
        """Whether a process that has imported torch can safely fork."""

    def release(self) -> str:
        """The version of what decides whether a binary loads here, such as glibc."""

    def processor(self) -> str:
        """A text that differs between processors with different instructions."""

    def programs(self, prefix: Path) -> Path:
        """The folder in which packages put their programs."""

    def program_folders(self, prefix: Path) -> list[Path]:
        """The environment's folders that go on PATH."""

    def python(self, prefix: Path) -> Path: ...
    def site_packages(self, prefix: Path) -> list[Path]: ...

    def link(self, path: Path, target: Path) -> None:
        """Make `path` lead to `target`, or else a copy of it."""

    def link_program(self, folder: Path, prefix: Path, name: str) -> Path:
        """Make a program of `prefix` callable from `folder`, and return its own path."""

    def shell(
        self, command: str, project: Path | None = None, variables: Variables | None = None
    ) -> list[str]:
        """The arguments that run shell text, with `{project}` filled in."""

    def script(self, path: Path) -> list[str]:
        """The arguments that run a script, which need not be executable."""

    def remove_later(self, paths: Sequence[Path]) -> None:
        """Remove these in a process that outlives torchship."""

    def after_hooks(self, prefix: Path, variables: dict[str, str]) -> dict[str, str]:
        """The variables, as the activation scripts of the conda packages leave them."""

    def after_script(
        self, path: Path, variables: Variables, cwd: Path, what: str
    ) -> dict[str, str]:
        """The variables, as a shell that reads `path` leaves them. `what` names it in an error."""

    def activation_script(self, state_dir: Path) -> Path: ...
    def activation_command(self, state_dir: Path) -> str:
        """What a person types to activate the environment."""

    def write_activation(self, activation: Activation) -> None: ...

    def is_program(self, head: bytes) -> bool:
        """Whether a file that starts with these bytes can be run."""

    def is_library(self, name: str) -> bool: ...
    def load_fault(self, error: str, own: Sequence[Path] = ()) -> LoadFault:
        """What the loader's message means. `own` are the wheel's binaries."""

    def lend_runtime(self, prefix: Path, errors: str, folder: Path) -> tuple[str, Variables]:
        """If the environment's C++ runtime cures the errors: a warning, and paths to put first."""

    def is_driver(self, name: str) -> bool:
        """Whether the library comes with a GPU's driver."""

    def every_system_has(self, name: str, platform: Platform) -> bool: ...
    def library_folder(self, prefix: Path) -> Path:
        """The folder of the conda packages' shared libraries."""

    def left_to_the_loader(self, library: Path) -> list[str]:
        """The libraries that it needs, and that its own relative paths do not lead to."""

    def without_search_paths(
        self, variables: Variables, keep: Callable[[Path], bool]
    ) -> tuple[dict[str, str], list[Path]]:
        """The variables with only the library folders to `keep`, and those folders."""

    def oldest_system(
        self, tags: Sequence[str], platform: Platform
    ) -> tuple[OldSystem | None, str]:
        """The old system to load a wheel with these tags on, and what that leaves untested."""

    def launch_on(self, root: Path) -> Launch | None:
        """How to start a program on the old system that is installed at `root`."""

    def dry_loader(self, python: Path, variables: Variables) -> DryLoader: ...


class DryLoader(Protocol):
    """Works out what one Python's process would load, and runs nothing.

    `elsewhere` finds a library that the loader would miss, and that Python code may load first.
    With `keep`, the libraries stay loaded, and later ones get those whatever their own paths say.
    With `share`, their symbols also serve later ones that are not linked to them.
    """

    @property
    def sees_symbols(self) -> bool:
        """Whether `Load.undefined` can tell anything."""

    def load(
        self,
        library: Path,
        elsewhere: Callable[[str], Path | None],
        *,
        keep: bool = False,
        share: bool = False,
    ) -> Load: ...


@dataclass(frozen=True)
class Unmet:
    """What the loader would refuse. `text` completes 'it ...', and neither text has a path."""

    kind: Literal["missing-library", "old-library", "glibc"]
    library: str
    text: str
    advice: str = ""


@dataclass(frozen=True)
class Load:
    """The result of loading a library.

    `found` has the file of each library that it brings in, by the name that was needed.
    `undefined` picks the symbols that none of them has, and none where that cannot be known.
    """

    found: Mapping[str, Path] = field(default_factory=dict)
    unmet: Sequence[Unmet] = ()
    undefined: Callable[[Iterable[str]], set[str]] = lambda _: set()


@dataclass(frozen=True)
class OldSystem:
    """A system's own libraries, as conda packages."""

    name: str
    packages: tuple[str, ...]


@dataclass(frozen=True)
class Launch:
    """How to start a program on an old system.

    `argv` goes before a program's own. A process on the old system has `proof` mapped.
    """

    argv: Sequence[str]
    load_first: Sequence[Path]
    proof: Sequence[Path]


@dataclass(frozen=True)
class Activation:
    """What activating an environment sets.

    `folders` go on PATH, `identity` is set before the packages' hooks, and `own` after.
    """

    prefix: Path
    state_dir: Path
    dropped: Sequence[str]
    folders: Sequence[Path]
    identity: Variables
    own: Variables


@dataclass(frozen=True)
class LoadFault:
    """What the loader's message means. `driver` is a GPU driver's library that it missed.

    `missing` is any library that it missed, and `needed_by` the file that wants a newer system.
    """

    driver: str = ""
    missing: str = ""
    needed_by: str = ""
    torch_symbol: bool = False
    advice: str = ""


class Toolchain(Protocol):
    """One compiler, for one target platform."""

    def conda_specs(self, sysroot: str) -> list[str]:
        """The conda packages that a build needs."""

    def test_specs(self) -> list[str]:
        """The conda packages that a test's environment needs."""

    def programs(self, prefix: Path) -> dict[str, str]:
        """The compilers' paths, by their variables, such as CC."""

    def compiler_for(self, variant: Variant) -> Compiler:
        """The compiler, at a version that this variant's toolkit accepts."""

    def gpu_packages(self, variant: Variant) -> tuple[str, ...]:
        """The conda packages of the variant's toolkit."""

    def gpu_libraries(self, variant: Variant, prefix: Path, site: Path) -> tuple[str, ...]:
        """What pip must install to complete the toolkit."""

    def check_gpu(self, variant: Variant, asked: Sequence[GpuArchitecture]) -> None:
        """Refuse what cannot work, before gigabytes are downloaded."""

    def prepare(self, site: BuildSite) -> Compilers: ...
    def diagnostic(self, line: str) -> Message | None:
        """The error or warning that a line of the build's output holds, if any."""


@dataclass(frozen=True, kw_only=True)
class BuildSite:
    """Where one build runs. `folder` is for the toolchain's own files, and `root` has the sources.

    `packages` has the hash of each conda package, and `torch` tells one torch from another.
    `for_debugger` asks for debug information, with the paths that the sources really have.
    `unties` asks that files which need none of Python's headers do without them.
    """

    prefix: Path
    site_packages: Path
    variables: Variables
    packages: Mapping[str, str]
    folder: Path
    root: Path
    project: Path
    variant: Variant
    architectures: Sequence[GpuArchitecture]
    cuda_home: Path | None
    precompiled_header: str
    store: ObjectStore
    cxx11_abi: bool
    torch: str
    for_debugger: bool = False
    unties: bool = False


@dataclass(frozen=True)
class Compilers:
    """The compilers, made ready for one build.

    `variables` is the build's whole environment. `warm_up` runs in it, before the build.
    `advice` says what to install, on a machine that lacks the compiler.
    """

    compiler: Compiler
    variables: Variables
    library_dirs: Sequence[Path]
    warm_up: Callable[[Variables], None]
    calls: Calls
    advice: str = ""


@dataclass(frozen=True)
class Message:
    """A compiler's error or warning."""

    level: str
    file: str
    line: int
    text: str


class BinaryFormat(Protocol):
    """The binaries of one system's wheels. Any host can read them.

    `needed` and `unbound` are asked of every library in an environment, so they should be quick:
    `needed` should read no symbols.
    """

    def sniff(self, member: str, head: bytes) -> Literal["own", "foreign", ""]:
        """Whether a file with these first bytes is this system's binary, another's, or none."""

    def read(self, member: str, file: IO[bytes]) -> Binary | None:
        """The binary, or None for what the loader never sees, such as an object file."""

    def needed(self, file: IO[bytes]) -> tuple[str, ...]:
        """The libraries that it needs: `read(...).linking.needed`, or () for no binary."""

    def unbound(self, file: IO[bytes]) -> list[str]:
        """The symbols that it needs and names no library for, where that is the rule."""

    def constants(self, file: IO[bytes]) -> bytes:
        """The bytes that hold its string literals."""

    def library(self, name: str) -> Library:
        """What a library's file name tells."""

    def module_abi(self, member: str) -> str:
        """The one Python that imports a module of this name, such as 'cp312', or ''."""

    def plain_tag(self, target: Platform) -> str:
        """The platform tag of a wheel that is not yet repaired."""

    def demangle(self, symbols: Iterable[str]) -> dict[str, str]:
        """The readable name of each symbol."""

    def cxx11_abi(self, symbols: Iterable[str]) -> bool | None:
        """Whether these symbols take the new std::string. None if they do not tell."""

    def torch_use(self, contents: Contents) -> TorchUse:
        """Which of torch's interfaces the wheel uses."""

    def torch_exports(self, path: Path) -> TorchExports:
        """The symbols of the torch in a wheel or a folder."""

    def torch_digest(self, folder: Path) -> str:
        """A fingerprint of all that `torch_exports` reads from a folder."""

    def draws_on_torch(self, contents: Contents, folder: Path) -> bool:
        """Whether the wheel needs anything of the torch in `folder`."""

    def needed_from_torch(self, contents: Contents, torch: TorchExports) -> set[str]:
        """The symbols that torch must provide to the wheel."""

    def repair(self, draft: Draft, contents: Contents, around: Surroundings) -> set[str]:
        """Edit the draft, and return the libraries that it needs and does not hold."""

    def check(self, subject: Subject) -> Iterator[Finding]:
        """The faults of the wheel's binaries."""


@dataclass(frozen=True)
class Library:
    """What a name tells. `gpu` is the kind of variant, and `cuda` the runtime's major version."""

    is_torch: bool
    is_python: bool
    gpu: str
    cuda: int | None


@dataclass(frozen=True)
class Surroundings:
    """Where a wheel was built, and what the user asked for. `work` is a scratch folder.

    The repair adds each library that it bundles to `bundled`.
    """

    architecture: str
    variant: Variant
    torch_folder: Path | None
    library_dirs: Sequence[Path]
    options: FinishOptions
    work: Path
    bundled: list[Path] = field(default_factory=list)
