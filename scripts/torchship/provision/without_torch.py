"""The part of a build's environment that a pure wheel needs: Python alone."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from torchship.core.errors import RefusedError
from torchship.environment.lock import Lock
from torchship.environment.prefix import Environment
from torchship.environment.spec import Spec, package_name
from torchship.model.cell import Compiler
from torchship.provision import conda_packages
from torchship.provision.needs import Needs
from torchship.pytorch import installed, locate
from torchship.pytorch.catalog import Catalog


def _part_of(whole: Lock, spec: Spec) -> Lock:
    """The very packages that `spec` would get in the whole environment."""
    names, waiting = set[str](), spec.conda_specs()
    while waiting:
        if (each := whole.package(package_name(waiting.pop()))) and each.name not in names:
            names.add(each.name)
            waiting += each.depends
    packages = tuple(each for each in whole.packages if each.name in names)
    return replace(whole, packages=packages, compiler=spec.compiler)


def make(needs: Needs, environment: Environment) -> None:
    """Make it so that the wheel, its record and the lock are those of the whole environment."""
    whole = conda_packages.planned(needs.whole_spec, needs.replay)
    spec = replace(needs.spec, compiler=Compiler("none"))
    part, torch, limits = _part_of(whole, spec), needs.torch, []
    assert torch and spec.python
    conda_packages.ensure(spec, environment.prefix, part)
    if needs.purpose == "build":
        # Torch may limit setuptools, whose version is written into the wheel.
        torch = locate.pinned(torch, spec.python, spec.platform, needs.sources)
        catalog = Catalog(needs.sources)
        wheel, _ = locate.torch_wheel(torch, catalog)
        required = catalog.metadata.requirements(wheel, spec.python, spec.platform)
        limits = [f"{each.name}{each.specifier}" for each in required]
    # A build requirement that would bring a torch of its own fails instead.
    environment.hold([*limits, *part.pins, "torch<0"])
    whole.write(environment.whole_lock_file)
    installed.record(environment, torch, None)


@contextmanager
def refusing_a_miss(environment: Environment) -> Iterator[None]:
    """Refuse the result of a build that looked for torch, since it may have done without."""
    with environment.noting_missed_torch():
        yield
    if environment.missed_torch:
        raise RefusedError("The build looked for torch.")
