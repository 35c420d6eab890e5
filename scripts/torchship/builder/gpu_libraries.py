"""Installs the parts of a GPU toolkit that torch did not bring."""

from __future__ import annotations

from collections.abc import Sequence

from torchship.core import report, settings
from torchship.core.errors import NoMatchError, RemoteError
from torchship.environment import installer
from torchship.environment.prefix import Environment


def install(environment: Environment, requirements: Sequence[str]) -> None:
    """Install the toolkit's libraries.

    Most projects need none of them, so a build goes on where they cannot be had.
    """
    try:
        installer.install(environment, requirements, what="Installing the toolkit's libraries")
    except (NoMatchError, RemoteError) as error:
        if isinstance(error, RemoteError) and not settings.offline():
            raise
        cause = "--offline is set" if settings.offline() else "no index has a version that fits"
        report.warning(
            f"{', '.join(requirements)} is not installed, since {cause}. A project that uses "
            "these libraries will fail, or be built without them. To have them, run once with "
            "access to PyPI, or name a whole toolkit with --cuda-home."
        )
