"""What each package is judged against: the installed torch, the loader and the GPUs."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from torchship import platforms
from torchship.core.errors import BadInputError, NoMatchError, RefusedError
from torchship.doctor import gpus, text_files
from torchship.doctor.gpus import Gpu
from torchship.doctor.inventory import Inventory
from torchship.doctor.layout import Layout
from torchship.doctor.package import InstalledPackage
from torchship.model import versions
from torchship.model.cell import Platform, Python, Variant
from torchship.platforms.interfaces import BinaryFormat, DryLoader
from torchship.pytorch import metadata
from torchship.wheelfile.findings import printable, some
from torchship.wheelfile.torch_use import TorchExports


@dataclass(frozen=True, kw_only=True)
class Installation:
    """The environment that is examined, with its torch, loader and GPUs.

    `loader` is None for an environment of another system than this machine's.

    `holders` has each library of the environment by its file name, with its package.
    """

    layout: Layout
    inventory: Inventory
    torch: InstalledPackage
    folder: Path
    variant: Variant
    exports: TorchExports
    target: Platform
    python: Python | None
    binaries: BinaryFormat
    loader: DryLoader | None
    gpus: gpus.Gpus
    holders: Mapping[str, Sequence[tuple[InstalledPackage, Path]]]

    @functools.cached_property
    def numpy(self) -> str:
        """Its version, or '' if it is not installed."""
        found = (each for each in self.inventory.packages if each.name == "numpy")
        return next((each.version for each in found), "")

    @property
    def usable_gpus(self) -> list[Gpu]:
        return [each for each in self.gpus.found if each.architecture.kind == self.variant.kind]


def _torch(layout: Layout, inventory: Inventory) -> tuple[InstalledPackage, Path]:
    """The installed torch and its folder.

    Python imports the first folder that it finds, whatever the records say.
    """
    recorded = [each for each in (*inventory.packages, *inventory.hidden) if each.name == "torch"]
    for place in layout.places:
        if os.path.isfile((folder := place.folder / "torch") / "version.py"):
            for each in recorded:
                if folder in each.roots or (each.info and each.info.parent == place.folder):
                    return each, folder
            return InstalledPackage(name="torch", version="", origin=place.origin), folder
    for each in recorded:
        for root in each.roots:
            if os.path.isfile(root / "version.py"):
                return each, root
    if recorded:
        raise RefusedError(
            f"torch {printable(recorded[0].version)} is recorded in {layout.prefix}, but its "
            "torch/version.py is missing or cannot be read.",
            fix="Check who may read it, or install torch again.",
        )
    users = [each.name for each in inventory.packages if each.on_torch(layout.python, Platform())]
    raise NoMatchError(
        f"{layout.prefix} has no torch.",
        details=[printable(f"It is required by {some(sorted(users))}.")] if users else [],
        fix="Install torch there, or name another environment with --prefix.",
    )


def _python(layout: Layout, torch: InstalledPackage) -> Python | None:
    """The environment's Python version. On Windows no folder is named after the version."""
    found = re.search(r"-(cp3\d+t?)-", " ".join(torch.tags))
    with suppress(BadInputError):
        return layout.python or Python.parse(found[1] if found else "")
    return None


def _exports(folder: Path, binaries: BinaryFormat) -> TorchExports:
    try:
        return binaries.torch_exports(folder)
    except (BadInputError, OSError) as error:
        raise RefusedError(
            "The installed torch cannot be read, so nothing was compared with it.",
            details=[printable(error.message if isinstance(error, BadInputError) else str(error))],
            fix="Check who may read it, or install torch again.",
        ) from error


def _variant(folder: Path, version: str) -> Variant:
    values = metadata.version_values(text_files.optional(folder / "version.py"))
    return versions.label_variant(version.partition("+")[2]) or metadata.stated_variant(values)


def of(
    layout: Layout,
    inventory: Inventory,
    here: Platform | None,
    named_gpus: Sequence[str],
    variables: Mapping[str, str],
) -> Installation:
    asked = gpus.named(named_gpus)
    torch, folder = _torch(layout, inventory)
    tagged = (Platform.of_tag(re.split(r"[-.]", tag)[-1]) for tag in torch.tags)
    target = next(filter(None, tagged), here or Platform())
    binaries = platforms.binary_format(target)
    exports = _exports(folder, binaries)
    variant = _variant(folder, exports.version)
    if target == here and not named_gpus:
        asked = gpus.of_machine(variant.kind, layout, variables)
    holders: dict[str, list[tuple[InstalledPackage, Path]]] = {}
    for package in inventory.packages:
        for path in package.libraries.values():
            name = path.name.lower() if target.system == "windows" else path.name
            holders.setdefault(name, []).append((package, path))
    return Installation(
        layout=layout,
        inventory=inventory,
        torch=torch,
        folder=folder,
        variant=variant,
        exports=exports,
        target=target,
        python=_python(layout, torch),
        binaries=binaries,
        loader=platforms.host().dry_loader(layout.program, variables) if target == here else None,
        gpus=asked,
        holders=holders,
    )
