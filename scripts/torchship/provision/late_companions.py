"""Companions for a torch that is already installed, once a requirement turns out to need them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from torchship.core import report, stored
from torchship.core.errors import NoMatchError
from torchship.environment import installer
from torchship.environment.prefix import Environment, project_of
from torchship.model.cell import Platform
from torchship.model.versions import VersionSpec
from torchship.provision import conda_packages
from torchship.pytorch import companions, conda_forge, installed
from torchship.pytorch.catalog import Catalog
from torchship.pytorch.commands import SourceName, TorchOptions
from torchship.pytorch.links import Link
from torchship.pytorch.wanted import Wanted


def _note(environment: Environment) -> Path:
    return environment.state_dir / "late-companions.json"


def _names(environment: Environment) -> list[str]:
    return stored.recall(list[str], _note(environment)) or []


def add(
    environment: Environment,
    platform: Platform,
    wishes: Sequence[Requirement],
    options: TorchOptions,
    find_links: Sequence[str] = (),
) -> None:
    """Install and hold them. Their own dependencies are left to the install that follows."""
    torch = installed.inspect(environment).torch
    spec = VersionSpec.parse(f"=={torch.public_version}")
    wanted = Wanted(environment.python_version, platform, torch.variant, torch.channel, spec)
    names = [wish.name for wish in wishes]
    if torch.source == "conda-forge":
        pins = conda_forge.Source(options.channels).choose(wanted, wishes).companions
        both = replace(torch, companions=(*torch.companions, *pins))
        conda_packages.add_packages(environment, conda_forge.packages(both))
    else:
        catalog = Catalog(options, find_links)
        sources: dict[str, SourceName] = {"index": "index", "pypi": "pypi"}
        index = "" if catalog.mirrored else torch.index_url
        source = sources.get(torch.source, "local")
        chooser = companions.Chooser(catalog, source, wanted, index=index)
        own = Link(f"torch-{torch.version}-py3-none-any.whl")
        try:
            wheels = chooser.choose(own, wishes, held_back=True)
        except NoMatchError as error:
            silent = f", and {chooser.failure.message}" if chooser.failure else ""
            raise NoMatchError(error.message + silent) from error
        # uv takes a wheel's credentials from the index on the same host.
        served = index or catalog.index_url(torch.channel, torch.variant)
        installer.install(
            environment,
            [f"{wheel.project} @ {wheel.address}" for wheel in wheels],
            arguments=["--no-deps"],
            variables={"UV_INDEX": catalog.client.with_credentials(served)},
            what=f"Installing {' and '.join(names)}",
        )
        for wheel in filter(chooser.unchecked.__contains__, wheels):
            report.warning(companions.unchecked_text(wheel, own))
    stored.write(_note(environment), [*_names(environment), *names])
    versions = environment.installed()
    environment.hold(f"{name}=={versions[name]}" for name in names)
    for name in names:
        report.info(f"Taking {name} {versions[name]} as a companion of torch {torch.version}")


def remove(environment: Environment) -> None:
    """Remove them before another torch comes, with which they would not load."""
    if not (names := _names(environment)):
        return
    if own := sorted(environment.installed(by_conda=False).keys() & set(names)):
        arguments: list[str | Path] = ["pip", "uninstall", "--python", environment.python, *own]
        installer.uv(arguments, what="Removing the earlier torch's companions")
    kept = [pin for pin in environment.held() if project_of(pin) not in names]
    environment.release()
    environment.hold(kept)
    _note(environment).unlink()
