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
    """The machine that runs torchship: an environment's layout, the shell and the loader.

    With `forks`, a process that has imported torch can safely fork.
    """

    def forks(self) -> bool: ...
    def release(self) -> str: ...
    def processor(self) -> str: ...
    def programs(self, prefix: Path) -> Path: ...
    def program_folders(self, prefix: Path) -> list[Path]: ...
    def python(self, prefix: Path) -> Path: ...
    def site_packages(self, prefix: Path) -> list[Path]: ...

    def link(self, path: Path, target: Path) -> None: ...
    def link_program(self, folder: Path, prefix: Path, name: str) -> Path: ...

    def shell(
        self, command: str, project: Path | None = None, variables: Variables | None = None
    ) -> list[str]: ...
    def script(self, path: Path) -> list[str]: ...
    def remove_later(self, paths: Sequence[Path]) -> None: ...

    def after_hooks(self, prefix: Path, variables: dict[str, str]) -> dict[str, str]: ...
    def after_script(
        self, path: Path, variables: Variables, cwd: Path, what: str
    ) -> dict[str, str]: ...
    def activation_script(self, state_dir: Path) -> Path: ...
    def activation_command(self, state_dir: Path) -> str: ...
    def write_activation(self, activation: Activation) -> None: ...

    def is_program(self, head: bytes) -> bool: ...
    def is_library(self, name: str) -> bool: ...
    def load_fault(self, error: str, own: Sequence[Path] = ()) -> LoadFault: ...
    def lend_runtime(self, prefix: Path, errors: str, folder: Path) -> tuple[str, Variables]: ...

    def is_driver(self, name: str) -> bool: ...
    def every_system_has(self, name: str, platform: Platform) -> bool: ...
    def library_folder(self, prefix: Path) -> Path: ...
    def left_to_the_loader(self, library: Path) -> list[str]: ...
    def without_search_paths(
        self, variables: Variables, keep: Callable[[Path], bool]
    ) -> tuple[dict[str, str], list[Path]]: ...

    def oldest_system(
        self, tags: Sequence[str], platform: Platform
    ) -> tuple[OldSystem | None, str]: ...
    def launch_on(self, root: Path) -> Launch | None: ...
    def dry_loader(self, python: Path, variables: Variables) -> DryLoader: ...


class DryLoader(Protocol):
    """Works out what one Python's process would load, and runs nothing.

    `elsewhere` finds a library that the loader would miss, and that Python code may load first.
    With `keep`, the libraries stay loaded, and later ones get those whatever their own paths say.
    With `share`, their symbols also serve later ones that are not linked to them.
    """

    @property
    def sees_symbols(self) -> bool: ...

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
    """`found` has the file of each library that it brings in, by the name that was needed.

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
    """`argv` goes before a program's own. A process on the old system has `proof` mapped."""

    argv: Sequence[str]
    load_first: Sequence[Path]
    proof: Sequence[Path]


@dataclass(frozen=True)
class Activation:
    """`folders` go on PATH, `identity` is set before the packages' hooks, and `own` after."""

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

    def conda_specs(self, sysroot: str) -> list[str]: ...
    def test_specs(self) -> list[str]: ...
    def programs(self, prefix: Path) -> dict[str, str]: ...
    def compiler_for(self, variant: Variant) -> Compiler: ...
    def gpu_packages(self, variant: Variant) -> tuple[str, ...]: ...
    def gpu_libraries(self, variant: Variant, prefix: Path, site: Path) -> tuple[str, ...]: ...
    def check_gpu(self, variant: Variant, asked: Sequence[GpuArchitecture]) -> None: ...
    def prepare(self, site: BuildSite) -> Compilers: ...
    def diagnostic(self, line: str) -> Message | None: ...


@dataclass(frozen=True, kw_only=True)
class BuildSite:
    """Where one build runs. `folder` is for the toolchain's own files, and `root` has the sources.

    `packages` has the hash of each conda package, and `torch` tells one torch from another.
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


@dataclass(frozen=True)
class Compilers:
    """`variables` is the build's whole environment. `warm_up` runs in it, before the build.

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
    level: str
    file: str
    line: int
    text: str


class BinaryFormat(Protocol):
    """The binaries of one system's wheels. Any host can read them.

    `needed` is `read(...).linking.needed`, or () for no binary. It is asked of every library in an
    environment, so it should read no symbols. So is `unbound`: the symbols that it needs and names
    no library for, on a system where that is the rule. `constants` holds its string literals.
    """

    def sniff(self, member: str, head: bytes) -> Literal["own", "foreign", ""]: ...
    def read(self, member: str, file: IO[bytes]) -> Binary | None: ...
    def needed(self, file: IO[bytes]) -> tuple[str, ...]: ...
    def unbound(self, file: IO[bytes]) -> list[str]: ...
    def constants(self, file: IO[bytes]) -> bytes: ...
    def library(self, name: str) -> Library: ...
    def module_abi(self, member: str) -> str: ...
    def plain_tag(self, target: Platform) -> str: ...
    def demangle(self, symbols: Iterable[str]) -> dict[str, str]: ...
    def cxx11_abi(self, symbols: Iterable[str]) -> bool | None: ...

    def torch_use(self, contents: Contents) -> TorchUse: ...
    def torch_exports(self, path: Path) -> TorchExports: ...
    def torch_digest(self, folder: Path) -> str: ...
    def draws_on_torch(self, contents: Contents, folder: Path) -> bool: ...
    def needed_from_torch(self, contents: Contents, torch: TorchExports) -> set[str]: ...

    def repair(self, draft: Draft, contents: Contents, around: Surroundings) -> set[str]: ...
    def check(self, subject: Subject) -> Iterator[Finding]: ...


@dataclass(frozen=True)
class Library:
    """What a name tells. `gpu` is the kind of variant, and `cuda` the runtime's major version."""

    is_torch: bool
    is_python: bool
    gpu: str
    cuda: int | None


@dataclass(frozen=True)
class Surroundings:
    """Where a wheel was built, and what the user asked for. `work` is a scratch folder."""

    architecture: str
    variant: Variant
    torch_folder: Path | None
    library_dirs: Sequence[Path]
    options: FinishOptions
    work: Path
