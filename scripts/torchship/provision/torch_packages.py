"""Installing a chosen torch and its companions, and holding them against later installs."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from torchship.core import cache, files, report, settings
from torchship.core.errors import NoMatchError, RefusedError, RemoteError, TorchshipError
from torchship.environment import installer, linking
from torchship.environment.prefix import Environment
from torchship.environment.spec import package_name
from torchship.model.cell import Platform, Python, Torch
from torchship.provision import conda_packages, late_companions
from torchship.pytorch import companions, conda_forge, installed, locate, numpy_limit
from torchship.pytorch.catalog import Catalog
from torchship.pytorch.commands import TorchOptions
from torchship.pytorch.installed import InstalledTorch
from torchship.pytorch.locate import Located

_TORCHS_OWN = re.compile(r"torch|triton|rocm|nvidia")
# A companion's other dependencies may need torch, or be built for one variant.
_OF_COMPANIONS = ("numpy", "pillow", "requests")
_CACHED_FOR = 24 * 3600


@dataclass(frozen=True)
class _Install:
    """What uv is asked for. `receipt` shows that uv's cache got all of it lately.

    `general` is installed first, and from PyPI where that has it.
    """

    lines: tuple[str, ...]
    arguments: tuple[str, ...]
    variables: dict[str, str]
    receipt: Path | None
    general: tuple[str, ...]
    general_variables: dict[str, str]

    @property
    def cached(self) -> bool:
        return bool(self.receipt and self.receipt.exists())

    @property
    def fresh(self) -> bool:
        return bool(
            self.receipt
            and self.cached
            and time.time() - self.receipt.stat().st_mtime < _CACHED_FOR
        )

    def confirm(self) -> None:
        if self.receipt:
            files.write_text(self.receipt, "")


def prefetch(torch: Torch, python: Python, platform: Platform, options: TorchOptions) -> None:
    """Fill uv's cache before the environment exists. What fails here, `install` reports."""
    # uv cannot be told to choose for a free-threaded Python that it does not have.
    if torch.source == "conda-forge" or python.free_threaded:
        return
    with suppress(TorchshipError):
        torch = locate.pinned(torch, python, platform, options)
        order = _order(torch, python, platform, options)
        with files.locked(f"the download of torch {torch.version} for Python {python}"):
            if order.cached:
                return
            files.require_space(cache.root(), torch.variant.accelerator.space, "torch")
            changes = {**order.variables, "UV_CONSTRAINT": ""}
            if order.general:
                general = {**changes, **order.general_variables}
                installer.prefetch(order.general, python, order.arguments, general)
            installer.prefetch(order.lines, python, order.arguments, changes)
            order.confirm()


def install(
    environment: Environment,
    torch: Torch,
    platform: Platform,
    options: TorchOptions,
) -> InstalledTorch:
    """Install it, and refuse it if it is not the build that its name says."""
    torch = locate.pinned(torch, environment.python_version, platform, options)
    with files.locked(f"torch in {environment.prefix}"):
        pins = [f"{pin.name}{pin.specifier}" for pin in companions.parse(torch.companions)]
        there = installed.holds(environment, torch) and _has_companions(environment, torch)
        if there:
            return installed.inspect(environment)
        late_companions.remove(environment)
        if torch.source == "conda-forge":
            _install_from_conda(environment, torch)
        else:
            with _holding(environment, [f"torch=={torch.version}", *pins]):
                _install_wheels(environment, torch, platform, options)
        return installed.inspect(environment)


def _has_companions(environment: Environment, torch: Torch) -> bool:
    versions = environment.installed() if torch.companions else {}
    return all(
        pin.name in versions and pin.specifier.contains(versions[pin.name], prereleases=True)
        for pin in companions.parse(torch.companions)
    )


@contextmanager
def _holding(environment: Environment, pins: Sequence[str]) -> Iterator[None]:
    """Swap the earlier torch's pins for these, and back if the block fails."""
    before, earlier = environment.held(), installed.recorded(environment)
    outdated = {pin.name for pin in companions.parse(earlier.companions if earlier else ())}
    environment.release()
    environment.hold([*(pin for pin in before if package_name(pin) not in outdated), *pins])
    try:
        yield
    except BaseException:
        environment.release()
        environment.hold(before)
        raise


def _install_from_conda(environment: Environment, torch: Torch) -> None:
    if "torch" in environment.installed(by_conda=False) and not installed.is_from_conda(
        environment
    ):
        installer.uv(
            ["pip", "uninstall", "--python", environment.python, "torch"], what="Removing torch"
        )
    conda_packages.add_packages(environment, conda_forge.packages(torch))
    present = installed.distribution(environment)
    if present is None:
        raise RefusedError(
            f"conda-forge's pytorch is recorded in {environment.prefix}, and its files are gone.",
            fix="Remove that environment, and make it again.",
        )
    versions = environment.installed()
    names = [pin.name for pin in companions.parse(torch.companions) if pin.name in versions]
    with _holding(environment, [f"{name}=={versions[name]}" for name in ("torch", *names)]):
        installed.record(environment, torch, present)


def _install_wheels(
    environment: Environment, torch: Torch, platform: Platform, options: TorchOptions
) -> None:
    if installed.is_from_conda(environment):
        raise RefusedError(
            f"{environment.prefix} holds conda's pytorch, whose libraries and headers would "
            f"shadow those of torch {torch.version}.",
            fix="Use an environment without it, or ask for it with --torch-sources conda-forge.",
        )
    installer.forget_edited()
    order = _order(torch, environment.python_version, platform, options)
    linked = _make_room(environment, torch, order, options)
    mode = {"UV_LINK_MODE": "hardlink"} if linked else {}
    before = installed.distribution(environment)
    # uv takes a torch from the same address for the same file.
    anew = ["--reinstall-package=torch"] if before and before.version == torch.version else []

    def run(*more: str) -> None:
        installer.install(
            environment,
            order.general,
            arguments=[*order.arguments, *more],
            variables={**order.general_variables, **mode},
            what="Installing torch's dependencies",
        )
        installer.install(
            environment,
            order.lines,
            arguments=[*order.arguments, *anew, *more],
            variables={**order.variables, **mode},
            what=f"Installing torch {torch.version}",
        )

    try:
        # A companion may bring NumPy along.
        numpy_limit.install_within(
            environment, torch.version, platform, lambda: _from_cache_first(order, run)
        )
    except NoMatchError as error:
        raise NoMatchError(
            f"The dependencies of torch {torch.version} cannot be installed.",
            details=error.details,
            fix="No older torch is tried. Make the package named above available, or name "
            "another torch with --torch-version.",
        ) from error
    if linked:
        site, packages = environment.site_packages, environment.packages.all()
        by_uv = (each for each in packages if each.text("INSTALLER").strip() == "uv")
        paths = {os.path.normpath(f"{site}/{path}") for each in by_uv for path in each.record}
        linking.watch(linking.copy_small_files(environment.prefix, sorted(paths)))
    present = installed.distribution(environment)
    if present is None or present.version != torch.version:
        raise RefusedError(
            f"uv installed torch {present and present.version} in place of {torch.version}.",
            fix="Remove the UV_ variable that overrides it from the environment file.",
        )
    installed.record(environment, torch, present)


def _from_cache_first(order: _Install, run: Callable[..., None]) -> None:
    """Run uv offline first, if its cache is fresh.

    Online, uv asks about every file again, and fetches it again from a careless mirror.
    """
    if order.fresh and not settings.offline():
        with suppress(RemoteError, NoMatchError):
            return run("--offline")
    run()
    if not settings.offline():
        order.confirm()


def _make_room(
    environment: Environment, torch: Torch, order: _Install, options: TorchOptions
) -> bool:
    """See that torch fits on the disk, and return whether it is linked from the cache."""
    store, needed = cache.UV.folder(), torch.variant.accelerator.space
    purpose = f"torch {torch.version} ({torch.variant})"
    fetched = 0 if order.cached else needed
    if options.clean_cache and files.free_space(store) < fetched:
        report.notice(f"Emptying {store} to make room for torch.")
        installer.forget([])
        linking.unwatch_removed()
    files.require_space(store, fetched, purpose)
    return linking.choose(cache.UV.folder(), environment.prefix, needed, fetched, purpose)


def _general_requirements(
    found: Located, python: Python, platform: Platform, catalog: Catalog
) -> list[str]:
    """The requirements that are not torch's own, of which its index keeps copies that grow old.

    What torch pins exactly was released with it, and so counts as its own.
    """
    needed = catalog.metadata.requirements(found.torch, python, platform)
    for _, wheel in found.companions:
        theirs = catalog.metadata.requirements(wheel, python, platform)
        needed += [each for each in theirs if each.name in _OF_COMPANIONS]
    return [
        f"{each.name}{each.specifier}"
        for each in needed
        if not (_TORCHS_OWN.search(each.name) or each.url or "==" in str(each.specifier))
    ]


def _pypi_first(index: str, catalog: Catalog) -> dict[str, str]:
    """The variables that make uv ask PyPI before `index`. It asks the default index last."""
    return {
        "UV_INDEX": catalog.client.with_credentials(catalog.pypi_url),
        "UV_DEFAULT_INDEX": catalog.client.with_credentials(index),
    }


def _order(torch: Torch, python: Python, platform: Platform, options: TorchOptions) -> _Install:
    """What to ask uv for.

    Torch and its companions go by address, so that no index can put another in their place.
    """
    catalog = Catalog(options)
    found = locate.locate(torch, python, platform, catalog)
    lines = [f"torch @ {found.torch.address}"]
    for pin, wheel in found.companions:
        lines.append(f"{companions.pin(pin, '').removesuffix('==')} @ {wheel.address}")
    folders = {wheel.path.parent for wheel in catalog.named if wheel.path}
    lines += [f"--find-links {folder.as_uri()}" for folder in sorted(folders)]
    arguments: tuple[str, ...] = ()
    variables: dict[str, str] = {}
    if found.index:
        # Torch's index goes first for torch's own packages, and PyPI serves what it lacks.
        arguments = ("--index-strategy=unsafe-first-match",)
        variables = {"UV_INDEX": catalog.client.with_credentials(found.index)}
    receipt = None
    if torch.sha256 or torch.channel == "nightly":
        wheels = (found.torch, *(wheel for _, wheel in found.companions))
        local = [installer.file_state(wheel.path) for wheel in wheels if wheel.path]
        wanted = (lines, torch.sha256, local, python.abi_tag, str(platform))
        key = files.fingerprint(wanted, found.index, installer.sources_key())
        receipt = cache.UV_RECEIPTS.folder() / key
    general = _general_requirements(found, python, platform, catalog) if found.index else []
    if general:
        general += [line for line in lines if line.startswith("--find-links")]
    pypi_first = _pypi_first(found.index, catalog) if general else {}
    return _Install(tuple(lines), arguments, variables, receipt, tuple(general), pypi_first)
