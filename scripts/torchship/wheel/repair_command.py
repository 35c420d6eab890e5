"""The repair-wheel command."""

from __future__ import annotations

import shutil
from dataclasses import replace
from pathlib import Path

from packaging.version import InvalidVersion, Version

from torchship import platforms
from torchship.core import files, report
from torchship.core.errors import BadInputError
from torchship.core.options import Outputs
from torchship.model.cell import Platform, Torch
from torchship.model.record import BuildRecord
from torchship.model.versions import channel_of
from torchship.platforms.common.torch_exports import installed_torch
from torchship.pytorch import metadata
from torchship.wheel import torch_symbols
from torchship.wheel.audit import Expectations, audit
from torchship.wheel.commands import RepairOptions
from torchship.wheel.finish import finish
from torchship.wheelfile import archive
from torchship.wheelfile.findings import printable


def _torch(given: Path) -> tuple[Torch, Path]:
    def refusal(reason: str) -> BadInputError:
        return BadInputError(
            f"{given} is not an installed torch: {reason}.",
            fix="Name the `torch` folder in site-packages, or the environment.",
        )

    version, folder = installed_torch(given, refusal)
    values = metadata.version_values(files.read_text(folder / "version.py"))
    variant = metadata.stated_variant(values)
    try:
        return Torch(version, variant, channel_of(Version(version))), folder
    except InvalidVersion as error:
        raise refusal(f"{version} is no version") from error


def _target(path: Path, target: Platform | None) -> Platform:
    if target is None:
        raise BadInputError(
            f"{path.name} is not tagged for Linux, macOS or Windows, so it cannot be repaired.",
            fix="A pure wheel needs no repair. Otherwise have the backend build a platform wheel.",
        )
    return target


def _repair(
    path: Path, torch: Torch, torch_folder: Path, options: RepairOptions, folder: Path
) -> Path:
    info, checks = archive.read_info(path), options.finish.checks
    target = _target(path, info.file_name.target)
    # It refuses a torch of another system.
    torch_symbols.of_installed(torch_folder, platforms.binary_format(target))
    wheel = finish(
        path,
        folder,
        options.finish,
        record=BuildRecord(python=info.python, torch=torch, platform=target),
        recorded=False,
        torch_folder=torch_folder,
        library_dirs=[each.absolute() for each in options.library_dirs],
    )
    expected = replace(Expectations.of(checks), waived=checks.waive, torch_folder=torch_folder)
    found = audit(wheel, expected)
    found.log()
    found.raise_for_errors()
    return wheel


def repair_wheels(options: RepairOptions) -> Outputs:
    torch, torch_folder = _torch(options.built_against)
    for each in options.library_dirs:
        if not each.is_dir():
            raise BadInputError(f"--library-dirs: {each} is no folder.", fix="Check the path.")
        if each.resolve().is_relative_to(torch_folder.parent.resolve()):
            raise BadInputError(
                f"--library-dirs: {each} lies among the installed packages, which are not bundled.",
                fix=f"Move it out of {torch_folder.parent}, or keep torch in a folder of its own.",
            )
    paths = archive.find(options.wheels)
    if any(path.parent.resolve() == options.output_dir.resolve() for path in paths):
        raise BadInputError(
            f"{options.output_dir} holds a wheel to repair, which its result could replace.",
            fix="Choose another --output-dir.",
        )
    files.require_writable_folder(options.output_dir)
    written = []
    for path in paths:
        with report.stage(f"Repairing {printable(path.name)}"), files.scratch("repair") as folder:
            wheel = _repair(path, torch, torch_folder, options, folder)
            with files.replacing(destination := options.output_dir / wheel.name) as partial:
                shutil.move(wheel, partial)
        report.show(str(destination))
        written.append(str(destination.absolute()))
    return {"wheels": written}
