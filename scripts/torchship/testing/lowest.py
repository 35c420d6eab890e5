"""Brings the wheel's own requirements down to their lower bounds."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from torchship.core import report
from torchship.core.errors import NoMatchError
from torchship.environment.prefix import Environment
from torchship.model.requirements import COMPANIONS
from torchship.provision.requirements import Request
from torchship.pytorch.commands import TorchOptions
from torchship.testing import installation
from torchship.testing.results import Results
from torchship.testing.targets import Target


def _direct(environment: Environment, target: Target, extras: Sequence[str]) -> dict[str, bool]:
    """Whether each requirement has a lower bound. Torch and its companions are the cell's."""
    own = {wheel.name: extras for wheel in target.wheels}
    markers, found = target.platform.markers(target.python), dict[str, bool]()
    # What the user supplied has only that one version.
    settled = {"torch", *COMPANIONS, *own, *environment.origins()}
    for who, each in environment.packages.closure(own.items(), markers):
        if who in own and each.name not in settled and not each.url:
            bounded = any(clause.operator not in ("<", "<=", "!=") for clause in each.specifier)
            found[each.name] = found.get(each.name, False) or bounded
    return dict(sorted(found.items()))


def install(
    environment: Environment,
    target: Target,
    project: Path,
    first: Request,
    extras: Sequence[str],
    sources: TorchOptions,
) -> dict[str, str]:
    """Lower the requirements, and return their versions. `first` has installed the wheels."""
    names = [name for name, bounded in _direct(environment, target, extras).items() if bounded]
    # Named here, torch keeps its own requirements from going too low.
    lines = {"test-dependencies": [*names, *({"torch"} & environment.installed().keys())]}
    # A release from before this Python has no wheel for it, and seldom builds.
    binary = names
    while names:
        arguments = ["--resolution=lowest-direct", *(f"--upgrade-package={n}" for n in names)]
        arguments += [f"--only-binary={name}" for name in binary]
        request = replace(first, lines=lines, extras=extras, arguments=arguments, again=True)
        try:
            with report.stage("Installing the lowest versions"):
                installation.install_wheels(
                    environment, target, project, request, sources, purpose="lowest"
                )
            break
        except NoMatchError as error:
            blamed = set(re.findall(r"[\w-]+", " ".join(error.details)))
            if blamed.isdisjoint(binary):
                raise
            binary = [name for name in binary if name not in blamed]
    installed = environment.installed()
    return {name: installed[name] for name in names if name not in environment.origins()}


def described(
    environment: Environment, target: Target, extras: Sequence[str], lowest: Mapping[str, str]
) -> Results:
    """Once the test requirements are in: what was at its lowest, and what was not."""
    now = environment.installed()
    found = Results(lowered=[f"{n} {v}" for n, v in lowest.items() if now.get(n) == v])
    found.notes += [
        f"The test requirements raised {name} from {version} to {now.get(name)}."
        for name, version in lowest.items()
        if now.get(name) != version
    ]
    if unbounded := [name for name in _direct(environment, target, extras) if name not in lowest]:
        found.notes.append(f"These have no lower bound to test: {', '.join(unbounded)}.")
    return found
