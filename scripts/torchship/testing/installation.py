"""Installs wheels and what their tests need, beside a torch that must stay."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from torchship.core import report
from torchship.core.errors import BadInputError, RefusedError, nearest
from torchship.environment.prefix import Environment
from torchship.environment.requirement_files import Entry
from torchship.provision import requirements
from torchship.provision.requirements import Request
from torchship.pytorch.commands import TorchOptions
from torchship.testing.targets import Target
from torchship.wheelfile.archive import Wheel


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
    if (
        built
        and not target.wheels[0].builds
        and Version(built.public_version) != Version(Version(version).public)
    ):
        report.warning(f"Testing on torch {version}; the wheel was built against {built.version}.")


def _extras_of(path: Path) -> set[str]:
    with Wheel(path) as wheel:
        declared, required = map(wheel.metadata.all, ("Provides-Extra", "Requires-Dist"))
    # Installers also take an extra that only a marker names.
    marked = re.findall(r"""\bextra\s*==\s*["']([^"']+)""", "\n".join(required))
    return {canonicalize_name(name.strip()) for name in (*declared, *marked)}


def _require_extras(target: Target, extras: Iterable[str]) -> None:
    """Refuse an extra that no wheel has. An installer would go on without it."""
    for extra in extras:
        known = {name for wheel in target.wheels for name in _extras_of(wheel.path)}
        if canonicalize_name(extra) not in known:
            raise BadInputError(
                f"There is no extra {extra!r} in {' or '.join(w.name for w in target.wheels)}.",
                fix=nearest(extra, known)
                if known
                else "The wheel has no extras. Declare it in [project.optional-dependencies], "
                "which outranks setup.py. A dependency group goes in test-groups or docs-groups.",
            )


def install_wheels(
    environment: Environment,
    target: Target,
    project: Path,
    request: Request,
    sources: TorchOptions,
    *,
    purpose: str,
) -> list[Entry]:
    """Install the target's wheels together with the request.

    With `request.again` the wheels are in place, and only take part in the resolution.
    """
    _require_extras(target, [*request.extras, *(request.others or request).extras])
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
