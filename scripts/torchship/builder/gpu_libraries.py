"""Installs the parts of a GPU toolkit that torch did not bring."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from torchship.core import process, report, settings
from torchship.core.errors import BadInputError, NoMatchError, RemoteError
from torchship.environment import installer
from torchship.environment.prefix import Environment
from torchship.model.accelerators import ROCM, ROCM_FROM_PIP
from torchship.model.cell import Torch
from torchship.pytorch.catalog import Catalog
from torchship.pytorch.commands import TorchOptions


def install(environment: Environment, requirements: Sequence[str]) -> None:
    """Install CUDA's libraries.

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


def complete_rocm(
    environment: Environment, torch: Torch, sources: TorchOptions, variables: Mapping[str, str]
) -> None:
    """Add the development files to a ROCm that came with torch, unless the user names another.

    Without them not even torch's own headers compile, as those include rocThrust.
    """
    assert ROCM.machine_toolkit
    is_from_pip = torch.variant.kind == "rocm" and torch.variant.version >= ROCM_FROM_PIP
    if not is_from_pip or any(map(variables.get, ROCM.machine_toolkit.variables)):
        return
    if not (version := environment.installed().get("rocm")):
        return
    # Only torch's own source has these packages. PyPI's of the same names are placeholders.
    index = torch.index_url and Catalog(sources).client.with_credentials(torch.index_url)
    folders = {each if each.is_dir() else each.parent for each in sources.torch_wheels}
    links = (f"--find-links {each.absolute().as_uri()}" for each in sorted(folders))
    installer.install(
        environment,
        [f"rocm[devel]=={version}", *links],
        variables={"UV_INDEX": index} if index else {},
        what="Installing ROCm's development files",
    )
    process.capture([environment.python, "-I", "-m", "rocm_sdk", "init"], env=variables).check(
        "rocm-sdk init", error=BadInputError, fix="Set ROCM_HOME to a whole ROCm."
    )
