"""Asks the project's build backend for its name and version, in an environment with torch."""

from __future__ import annotations

from dataclasses import replace

from packaging.version import Version

from torchship.builder.backend import query_metadata
from torchship.core import report
from torchship.core.errors import NoMatchError
from torchship.environment import create, reuse
from torchship.environment.spec import Spec
from torchship.model.cell import Cell, Platform, Variant
from torchship.model.versions import VersionSpec
from torchship.project.facts import Project, StatedVersion
from torchship.pytorch import install
from torchship.pytorch.commands import TorchOptions
from torchship.pytorch.resolve import Resolver


def ask_backend(project: Project, options: TorchOptions, cell: Cell) -> tuple[str, StatedVersion]:
    report.notice(
        "The project's name or version is in no static file, so its backend is asked. Setting "
        "version-file and distribution-name spares this environment."
    )
    # The backend runs here, whatever platform the cell is for.
    machine = Platform.host()
    # The CPU build is far smaller, and as good for reading metadata.
    spec = VersionSpec(f"=={cell.torch.public_version}")
    resolver = Resolver(replace(options, companions=()))
    try:
        torch = resolver.resolve(cell.python, machine, Variant(), cell.torch.channel, spec)
    except NoMatchError:
        torch = cell.torch
    with report.stage("Ask the backend"), reuse.scratch("metadata") as scratch:
        wanted = Spec(python=cell.python, platform=machine, packages=install.conda_packages(torch))
        environment = create.ensure(wanted, scratch / "env")
        install.install(environment, torch, machine, options, verify=False)
        name, version = query_metadata(project.directory, environment, wanted.toolchain)
    return name, StatedVersion(Version(version), project.directory)
