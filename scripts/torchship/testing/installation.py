"""The environment of a test: Python, one exact torch, the wheels and what their tests need."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from torchship import platforms
from torchship.core import report, threads
from torchship.core.errors import RefusedError
from torchship.environment.prefix import Environment
from torchship.environment.requirement_files import Entry
from torchship.environment.reuse import CONDA_LAYER, TORCH_LAYER, Slot
from torchship.environment.spec import Spec
from torchship.model.cell import Compiler, Platform, Python, Torch
from torchship.provision import conda_packages, requirements
from torchship.provision import torch_packages as torch_installer
from torchship.provision.requirements import Request
from torchship.pytorch.commands import TorchOptions
from torchship.testing.targets import Target


def spec_of(
    python: Python,
    platform: Platform,
    torch: Torch | None,
    sources: TorchOptions,
    packages: Sequence[str],
) -> Spec:
    from_conda = torch_installer.conda_specs(torch) if torch else ()
    runtime = platforms.toolchain(platform, Compiler("none")).test_specs()
    everything = (*runtime, *from_conda, *packages)
    return Spec(python=python, platform=platform, packages=everything, channels=sources.channels)


def make(
    prefix: Path,
    python: Python,
    platform: Platform,
    torch: Torch | None,
    sources: TorchOptions,
    packages: Sequence[str],
    slot: Slot | None = None,
) -> Environment:
    """Bring `prefix` to `torch`, making it first if it is missing. Its `slot` notes each layer."""
    environment = Environment(prefix)
    if not environment.python.exists():
        spec = spec_of(python, platform, torch, sources, packages)
        threads.together(
            lambda: conda_packages.ensure(spec, prefix),
            lambda: torch_installer.prefetch(torch, python, platform, sources) if torch else None,
        )
    elif packages:
        conda_packages.add_packages(environment, packages)
    if slot:
        slot.mark(CONDA_LAYER)
    if torch:
        # The probe imports torch and checks it, and one import is slow enough.
        torch_installer.install(environment, torch, platform, sources, verify=False)
        if slot:
            slot.mark(TORCH_LAYER)
    return environment


def hold_torch(environment: Environment, target: Target) -> str:
    """Keep the installed torch against every later install, and return its version."""
    version = environment.installed().get("torch", "")
    if not version:
        return ""
    for wheel in target.wheels:
        allowed = wheel.torch_range(target.python, target.platform)
        if not allowed.contains(version, prereleases=True):
            raise RefusedError(
                f"{wheel.path.name} requires torch{allowed}, and the environment has {version}.",
                fix="Leave out --prefix and --torch-version, to test on the wheel's own torch.",
            )
    if (pin := f"torch=={version}") not in environment.held():
        environment.hold([pin])
    return version


def note_other_torch(version: str, target: Target) -> None:
    built = target.recorded_torch
    if built and Version(built.public_version) != Version(Version(version).public):
        report.warning(f"Testing on torch {version}; the wheel was built against {built.version}.")


def install_wheels(
    environment: Environment,
    target: Target,
    project: Path,
    request: Request,
    sources: TorchOptions,
    *,
    purpose: str,
) -> list[Entry]:
    """With `request.again` the wheels are in place, and only take part in the resolution."""
    wheels = {wheel.name: wheel.path for wheel in target.wheels}
    # An earlier build may be there under the same version.
    arguments = [f"--reinstall-package={name}" for name in wheels if not request.again]
    request = replace(request, wheels=wheels, arguments=[*arguments, *request.arguments])
    what = f"Installing the wheel and its {purpose} requirements"
    return requirements.install(
        environment, target.platform, request, sources, what=what, cwd=project
    )


def check_torch_kept(environment: Environment, version: str) -> None:
    found = environment.installed().get("torch", "")
    if version and found != version:
        raise RefusedError(
            f"torch {version} was replaced by {found or 'nothing'} while the tests were set up.",
            fix="Do not install or remove torch in before-test.",
        )
