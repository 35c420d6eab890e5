"""The folders that hold one cell's files and environments while it is made."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torchship import __version__, platforms
from torchship.builder import session
from torchship.builder.commands import BuildOptions
from torchship.core import cache, files
from torchship.environment import environment_file, reuse
from torchship.environment.commands import EnvironmentOptions
from torchship.environment.lock import Lock
from torchship.environment.reuse import Origin, Slot
from torchship.environment.spec import Spec
from torchship.model.cell import Cell
from torchship.provision import conda_packages, torch_packages
from torchship.pytorch.commands import TorchOptions


def _cache_will_do() -> bool:
    """Compilers cannot work under a path with a space."""
    return not any(character.isspace() for character in str(cache.root()))


@contextmanager
def workspace() -> Iterator[Path]:
    with reuse.scratch("cell") if _cache_will_do() else files.temporary("torchship-") as path:
        yield path


@contextmanager
def slot(folder: Path, spec: Spec, replay: Lock | None = None) -> Iterator[Slot]:
    """A kept environment's, or else one in the cell's `folder`. A real conda writes all over."""
    if _cache_will_do() and not spec.with_conda and platforms.host().shows_writes():
        locked = replay and (replay.fingerprint, replay.pins)
        with reuse.borrowed(files.fingerprint(__version__, spec.fingerprint, locked)) as kept:
            yield kept
    else:
        yield Slot(Path(tempfile.mkdtemp(dir=folder)))


def build_spec(cell: Cell, build: BuildOptions, conda: EnvironmentOptions) -> Spec:
    packages = torch_packages.conda_specs(cell.torch)
    base = Spec(
        python=cell.python, platform=cell.platform, compiler=cell.compiler, packages=packages
    )
    spec = session.with_gpu_toolkit(base, cell.variant, build.compiling)
    return environment_file.with_options(spec, conda)


def layers(spec: Spec, replay: Lock | None, cell: Cell, sources: TorchOptions) -> list[Origin]:
    return [
        lambda: conda_packages.origin(spec, replay),
        lambda: torch_packages.origin(cell.torch, cell.python, cell.platform, sources),
    ]
