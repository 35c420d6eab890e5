"""A cell's lock: writing it after the build, or comparing the build with it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from torchship.core import report
from torchship.core.errors import BadInputError, TorchshipError
from torchship.environment import lock
from torchship.environment.lock import Lock
from torchship.environment.prefix import Environment, project_of
from torchship.model.cell import Torch
from torchship.provision import conda_packages
from torchship.provision.needs import Needs


def _snapshot(environment: Environment, torch: Torch) -> tuple[Lock | None, list[str]]:
    """The lock, and the packages that no lock can hold."""
    conda_packages.note_conda_changes(environment)
    if not (made := conda_packages.snapshot(environment)):
        return None, []
    # Torch and its companions are locked by address, in `torch`.
    with_torch = {"torch", *map(project_of, torch.companions)}
    versions = {name: v for name, v in made.python_packages.items() if name not in with_torch}
    sources = [path.resolve() for path in (environment.prefix, *environment.ready_to_build)]
    identities, loose = {}, []
    for name, origin in sorted(environment.origins().items()):
        if name not in versions:
            continue
        if isinstance(origin, str):
            identities[name] = origin
            continue
        # A folder of the project's is settled by its commit.
        del versions[name]
        if not any(map(origin.resolve().is_relative_to, sources)):
            loose.append(name)
    return replace(made, torch=torch, python_packages=versions, python_origins=identities), loose


def _write(path: Path, environment: Environment, torch: Torch) -> None:
    made, loose = _snapshot(environment, torch)
    if made and (whole := environment.whole_lock):
        made = replace(made, packages=whole.packages, compiler=whole.compiler)
    if loose:
        report.warning(
            f"{path} is not written: {', '.join(loose)} came from a folder outside the project, "
            "which no lock can hold. Install a wheel or a commit of it instead."
        )
    elif made:
        made.write(path)


def _compare(path: Path, environment: Environment, torch: Torch) -> None:
    """Compare what is installed with the lock.

    Constraints hold only versions, and only for installs that heed them.
    """
    locked, (made, loose) = lock.read(path), _snapshot(environment, torch)
    if not made:
        return

    def described(each: Lock, name: str) -> str:
        origin = each.python_origins.get(name) if name in locked.python_origins else None
        return f"{each.python_packages[name]} ({origin})" if origin else each.python_packages[name]

    shared = sorted(locked.python_packages.keys() & made.python_packages.keys())
    if changed := [name for name in shared if described(locked, name) != described(made, name)]:
        raise BadInputError(
            f"The build had other packages than {path} holds.",
            details=[f"{n}: {described(made, n)}, not {described(locked, n)}" for n in changed],
            fix="Require exactly what the lock holds, or remove it to have it written again.",
        )
    if more := sorted({*made.python_packages, *loose} - locked.python_packages.keys()):
        report.warning(f"{path} does not hold {', '.join(more)}. Remove it to lock those too.")


@contextmanager
def written(needs: Needs, environment: Environment) -> Iterator[None]:
    """Write the lock once the block has built, or has failed with all its requirements in place.

    A lock that is there already is compared with what the build had.
    """
    path, torch = needs.lock_file, needs.torch
    if not (path and torch):
        yield
        return
    environment.expect_requirements()
    try:
        yield
    except TorchshipError:
        # An attempt without torch is followed by one with it.
        if not (path.exists() or needs.without_torch):
            if environment.ready_to_build:
                _write(path, environment, torch)
            else:
                report.info(f"{path} is not written, since the build's requirements are not all in")
        raise
    (_compare if path.exists() else _write)(path, environment, torch)
