"""Finding the wheels of a torch that was chosen earlier, perhaps on another machine."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement

from torchship.core import cache, files
from torchship.core.errors import BadInputError, NoMatchError, RefusedError, RemoteError
from torchship.core.url import Url
from torchship.model.cell import Platform, Python, Torch
from torchship.model.versions import VersionSpec
from torchship.pytorch import companions
from torchship.pytorch.catalog import Catalog
from torchship.pytorch.commands import SourceName, TorchOptions
from torchship.pytorch.links import Link, is_wheel_name
from torchship.pytorch.resolve import Resolver
from torchship.pytorch.wanted import Wanted


@dataclass(frozen=True)
class Located:
    """The wheels of a torch and its companions.

    `index` is the folder of torch's index that serves its dependencies, if they need one.
    """

    torch: Link
    companions: tuple[tuple[Requirement, Link], ...]
    index: str


def locate(torch: Torch, python: Python, platform: Platform, catalog: Catalog) -> Located:
    wheel, index = torch_wheel(torch, catalog)
    if not wheel.fits(python, platform):
        raise BadInputError(
            f"{wheel.filename} does not fit Python {python} on {platform}.",
            fix="Use the Python and platform that this torch was chosen for.",
        )
    wanted = Wanted(python, platform, torch.variant, torch.channel, VersionSpec())
    source: SourceName = "local"
    if torch.source in ("index", "pypi"):
        source = "index" if torch.source == "index" else "pypi"
    chooser = companions.Chooser(catalog, source, wanted, index=index)
    found = tuple(
        (pin, _companion(pin, wheel, chooser)) for pin in companions.parse(torch.companions)
    )
    needs_index = torch.variant.is_gpu or any(each.url for _, each in found)
    if not index and needs_index and wheel.version.local:
        index = _answering_index(torch, catalog)
    return Located(wheel, found, index)


def pinned(torch: Torch, python: Python, platform: Platform, options: TorchOptions) -> Torch:
    """The torch, with a file chosen for it if it is known only by its version."""
    if torch.url or torch.source == "conda-forge":
        return torch
    resolver = Resolver(replace(options, companions=torch.companions, stale_nightly="allow"))
    version = VersionSpec.parse(f"=={torch.version}")
    return resolver.resolve(python, platform, torch.variant, torch.channel, version)


def fetch(torch: Torch, python: Python, platform: Platform, options: TorchOptions) -> Path:
    """The wheel as a file. A download is kept in the cache."""
    torch = pinned(torch, python, platform, options)
    if torch.source == "conda-forge":
        raise NoMatchError(
            f"Only conda-forge has torch {torch.version}, and its build is not a wheel.",
            fix="Name the folder of an installed torch, or a wheel.",
        )
    catalog = Catalog(options)
    wheel, _ = torch_wheel(torch, catalog)
    if wheel.path:
        return wheel.path
    key = files.fingerprint(wheel.sha256 or wheel.url)
    path = cache.TORCH_DOWNLOADS.folder(key) / wheel.filename
    with files.locked(wheel.filename):
        if not path.exists():
            catalog.client.download(wheel.url, path, sha256=wheel.sha256 or None)
    return path


def torch_wheel(torch: Torch, catalog: Catalog) -> tuple[Link, str]:
    """The wheel, and the index folder that it comes from, if any."""
    remote = bool(re.match(r"https?://", torch.url))
    filename = Url.web(torch.url, "The torch's url").file_name if remote else torch.url
    if not is_wheel_name(filename) or Link(filename).project != "torch":
        raise BadInputError(
            f"{torch.url!r} is not a wheel of torch.",
            fix="Pass on what torchship wrote, unchanged.",
        )
    other_bytes = []
    for wheel, index in _namesakes(torch, filename, catalog, remote=remote):
        # Only a nightly's name is never given to other bytes.
        unique = wheel.version.is_devrelease and not (torch.sha256 and wheel.digest())
        if unique or wheel.digest() == torch.sha256 or not (torch.sha256 or remote):
            return wheel, index or torch.index_url
        other_bytes.append(f"{wheel.path or wheel.url}: {wheel.digest() or 'no hash is listed'}")
    if remote:
        return Link(filename, torch.url, sha256=torch.sha256), torch.index_url
    fix = "Bring that file here, and name it with --torch-wheels or PIP_FIND_LINKS."
    if other_bytes:
        message = f"{filename} is not the file that was chosen, whose SHA-256 is {torch.sha256}."
        raise RefusedError(message, details=other_bytes, fix=fix)
    raise NoMatchError(f"{filename} was chosen from a local folder, and is not here.", fix=fix)


def _namesakes(
    torch: Torch, filename: str, catalog: Catalog, *, remote: bool
) -> Iterator[tuple[Link, str]]:
    """Files of that name in this machine's sources, nearest first."""
    index = catalog.index_url(torch.channel, torch.variant)
    asked: dict[SourceName, bool] = {
        "local": True,
        # This machine may have been given a mirror of its own.
        "index": torch.source == "local"
        or (torch.source == "index" and catalog.mirrored and index != torch.index_url),
        "pypi": torch.source == "local" and "+" not in filename,
    }
    for source in ("local", *catalog.sources):
        if asked.pop(source, False):
            with suppress(RemoteError):
                for wheel in catalog.wheels(source, "torch", torch.channel, torch.variant):
                    if wheel.filename == filename:
                        yield wheel, index if source == "index" else ""


def _companion(pin: Requirement, torch: Link, chooser: companions.Chooser) -> Link:
    for wheels in chooser.offered(torch, pin):
        # '==1.0' also matches 1.0+cpu, which is another build.
        same = [wheel for wheel in wheels if f"=={wheel.version}" == str(pin.specifier)]
        if found := same or wheels:
            return found[0]
    raise chooser.failure or NoMatchError(
        f"{pin} was chosen with torch {torch.version}, and no source has it now.",
        fix="Name its wheel with --torch-wheels, or choose torch again.",
    )


def _answering_index(torch: Torch, catalog: Catalog) -> str:
    """torch's index, if it answers, or ''.

    A GPU build's own triton is only on torch's index, even when torch is a local file.
    """
    index = catalog.index_url(torch.channel, torch.variant)
    with suppress(RemoteError):
        if "index" in catalog.sources and catalog.listed(index, "torch"):
            return index
    return ""
