"""The install-pytorch command."""

from __future__ import annotations

from torchship.core import documents, report
from torchship.core.options import Outputs
from torchship.environment import prefix
from torchship.environment.prefix import Environment
from torchship.model.cell import Platform, Python, Torch
from torchship.model.versions import LATEST, VersionSpec
from torchship.provision import Needs, provision
from torchship.pytorch import installed
from torchship.pytorch.commands import InstallOptions
from torchship.pytorch.resolve import Resolver


def install_pytorch(options: InstallOptions) -> Outputs:
    platform = Platform.host()
    # A dry run uses the environment's Python if there is one, and needs none.
    environment = (
        prefix.existing(prefix.chosen(options.place))
        if options.dry_run
        else prefix.find(options.place)
    )
    with report.stage("Choosing torch"):
        torch = _choose(options, environment, platform)
        report.info(", with ".join([_describe(torch), *torch.companions]))
    found = None
    if environment and not options.dry_run:
        if installed.holds(environment, torch):
            report.info(f"torch {torch.version} is already installed")
        python, place = environment.python_version, environment.prefix
        with provision(Needs.to_run(python, platform, torch, options.sources, prefix=place)):
            found = installed.inspect(environment, by_import=True)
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
    # The config lists the whole matrix, and the environment tells which row this is.
    if environment and options.given_by("python_version") != "caller":
        return environment.python_version
    asked = options.axes.one_python
    if asked and options.dry_run:
        return asked
    return prefix.python_of(environment, asked) or prefix.host_python()


def _choose(options: InstallOptions, environment: Environment | None, platform: Platform) -> Torch:
    if options.torch:
        return Torch.from_json(documents.parse_json(options.torch, "torch"))
    return Resolver(options.sources).resolve(
        _python(options, environment),
        platform,
        options.axes.one_variant,
        options.axes.torch_channel,
        options.axes.one_torch or _locked_version(environment),
    )


def _locked_version(environment: Environment | None) -> VersionSpec:
    """The version of torch that is held, or else the latest.

    An environment made from a lock holds its torch's version before it has that torch.
    """
    if environment is None or installed.recorded(environment):
        return LATEST
    pins = (pin for pin in environment.held() if pin.startswith("torch=="))
    return next(map(VersionSpec.parse, pins), LATEST)
