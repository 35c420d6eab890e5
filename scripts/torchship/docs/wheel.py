"""The wheel that the docs describe: one of those given, or one built now."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any

from packaging.version import Version

from torchship.builder import build
from torchship.builder import source as sources
from torchship.core import binding, config, report
from torchship.core.options import declared, only_one
from torchship.docs.commands import BuildDocsOptions
from torchship.environment.prefix import Environment, host_python
from torchship.matrix import plan
from torchship.model.cell import Python, Torch, Variant
from torchship.pipeline import cell
from torchship.pipeline.commands import WheelsOptions
from torchship.testing import candidate, targets
from torchship.testing.targets import Target

_CELL_OPTIONS = ("python_version", "torch_version", "variant", "compiler", "torch_channel")


def _is_for_the_matrix(options: BuildDocsOptions, attribute: str) -> bool:
    return options.origins.get(attribute, "").startswith("[tool.torchship] ")


def without_matrix(options: BuildDocsOptions) -> BuildDocsOptions:
    """The config lists every cell, and the docs need one. Only what was asked for them is left."""
    cleared: dict[str, Any] = {}
    for each in declared(BuildDocsOptions):
        if each.attribute in _CELL_OPTIONS and _is_for_the_matrix(options, each.attribute):
            cleared[each.attribute] = each.default
        elif each.attribute in _CELL_OPTIONS and each.default == ():
            only_one(getattr(options, each.attribute), each.name)
    return dataclasses.replace(options, **cleared)


def _rank(variant: Variant | None, torch: Torch | None, python: Python) -> tuple[Any, ...]:
    """The smallest torch first, then the newest, on the newest ordinary Python."""
    version = Version(torch.version if torch else "0")
    return (variant in (None, Variant()), version, not python.free_threaded, python)


def given(options: BuildDocsOptions, python: Python | None) -> tuple[Target, list[Path]]:
    """The wheels to install, and the torch wheels that came with them."""
    found, _ = candidate.find(options.wheels)
    own, torches = candidate.apart_from_torch(found)
    wheels = list(map(candidate.read, own))
    # With a whole matrix of wheels, those of other cells are expected and need no warning.
    wheels = [each for each in wheels if python and each.fits(python)] or wheels
    grouped = targets.group(wheels, python)
    grouped = [each for each in grouped if each.variant in options.variant] or grouped
    best = max(grouped, key=lambda each: _rank(each.variant, each.recorded_torch, each.python))
    return best, torches


def _one_cell_options(options: BuildDocsOptions, python: Python | None) -> WheelsOptions:
    """The project's settings for `wheels`, under what this command was told, cut to one cell."""
    found = config.load(options.directory, options.config)
    base = binding.bind(WheelsOptions, "wheels", binding.Given({}, {}), found)
    shared = {each.attribute for each in declared(WheelsOptions)} - {"prefix", "output_dir"}
    told = {
        name: origin
        for name, origin in options.origins.items()
        if name in shared and not _is_for_the_matrix(options, name)
    }
    values: dict[str, Any] = {name: getattr(options, name) for name in told}
    base = dataclasses.replace(base, origins={**base.origins, **told}, **values)
    if python is None and base.python_version:
        listed = base.python_version
        host = host_python().abi_tag
        python = max(listed, key=lambda each: (each.abi_tag == host, not each.free_threaded, each))
    return dataclasses.replace(
        base,
        python_version=(python,) if python else (),
        variant=(Variant(),) if Variant() in base.variant else base.variant[:1],
        compiler=base.compiler[:1],
        live_variants=(),
        platform=(),
        include=(),
        exclude=(),
        lock_file=options.lock_file if "lock_file" in told else None,
        test=False,
    )


def built(
    options: BuildDocsOptions, existing: Environment | None, python: Python | None, folder: Path
) -> Target:
    """Build the project's wheel into `folder`, on the torch of `existing` if that has one."""
    settings = _one_cell_options(options, python)
    if not settings.build_command:
        sources.require_project(options.directory)
    if existing and "torch" in existing.installed():
        wheel = build.build(existing, settings, options.directory, build.Request(), folder).wheel
    else:
        with report.stage("Choosing the cell"):
            rows = plan.plan(settings, options.directory, local=True).rows
        row = max(rows, key=lambda row: _rank(row.cell.variant, row.cell.torch, row.cell.python))
        cell.make(cell.Outcome(row), settings, options.directory, folder)
        (wheel,) = folder.glob("*.whl")
    return targets.group([candidate.read(wheel)], python)[0]
