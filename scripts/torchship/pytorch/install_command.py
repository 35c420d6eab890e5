"""The install-pytorch command."""

from __future__ import annotations

from torchship.core import documents, report
from torchship.core.options import Outputs, only_one
from torchship.environment import prefix
from torchship.environment.prefix import Environment
from torchship.model.cell import Platform, Python, Torch
from torchship.model.versions import LATEST, VersionSpec
from torchship.pytorch import install, installed
from torchship.pytorch.commands import InstallOptions
from torchship.pytorch.resolve import Resolver


def install_pytorch(options: InstallOptions) -> Outputs:
    # A dry run uses the environment's Python if there is one, and needs none.
    environment = (
        prefix.existing(prefix.chosen(options)) if options.dry_run else prefix.find(options)
    )
    with report.stage("Choosing torch"):
        torch = _choose(options, environment)
        report.info(", with ".join([_describe(torch), *torch.companions]))
    found = None
    if environment and not options.dry_run:
        with report.stage(f"Installing torch {torch.version}"):
            found = install.install(environment, torch, options)
        torch = found.torch
        report.summary("PyTorch", "\n".join([_describe(torch), *torch.companions]))
    report.show(f"{'Installed' if found else 'Would install'} {_describe(torch)}")
    return {
        "torch-version": torch.version,
        "variant": str(torch.variant),
        "channel": torch.channel,
        "source": torch.source,
        "companions": list(torch.companions),
        "torch": torch.to_json(),
        "torch-folder": found and found.folder,
        "torch-commit": found and found.git_version,
        "cxx11-abi": found and found.cxx11_abi,
    }


def _describe(torch: Torch) -> str:
    return f"torch {torch.version} ({torch.channel}, {torch.variant}) from {torch.source}"


def _python(options: InstallOptions, environment: Environment | None) -> Python:
    from_config = options.origins.get("python_version", "").startswith("[")
    # The config lists the whole matrix, and the environment tells which row this is.
    if environment and from_config:
        return environment.python_version
    asked = only_one(options.python_version, "python-version")
    if asked and options.dry_run:
        return asked
    return prefix.python_of(environment, asked) or prefix.host_python()


def _choose(options: InstallOptions, environment: Environment | None) -> Torch:
    if options.torch:
        return Torch.from_json(documents.parse_json(options.torch, "torch"))
    return Resolver(options).resolve(
        _python(options, environment),
        Platform.host(),
        only_one(options.variant, "variant"),
        options.torch_channel,
        only_one(options.torch_version, "torch-version") or _locked_version(environment),
    )


def _locked_version(environment: Environment | None) -> VersionSpec:
    """An environment made from a lock holds its torch's version before it has that torch."""
    if environment is None or installed.recorded(environment):
        return LATEST
    pins = (pin for pin in environment.held() if pin.startswith("torch=="))
    return next(map(VersionSpec.parse, pins), LATEST)
