"""doctor: finds the packages, judges each, and says how to mend those that do not fit."""

from __future__ import annotations

import os

from torchship.core import report
from torchship.core.errors import BadInputError, RefusedError, RemoteError
from torchship.core.options import Outputs
from torchship.doctor import fixes, inventory, layout, output, package_checks, torch_checks
from torchship.doctor import installation as installations
from torchship.doctor.commands import DoctorOptions
from torchship.doctor.index import PublishedIndex
from torchship.doctor.installation import Installation
from torchship.doctor.package import TORCH_NAMES
from torchship.doctor.verdict import Verdict
from torchship.model.cell import Platform
from torchship.wheelfile.findings import printable, some


def _verdicts(installation: Installation) -> list[Verdict]:
    verdicts = [torch_checks.examine(installation)]
    for package in sorted(installation.inventory.packages, key=lambda each: each.name):
        if package.name in TORCH_NAMES:
            continue
        report.progress(package.name)
        if isinstance(found := package_checks.examine(package, installation), Verdict):
            verdicts.append(found)
        elif found:
            text = f"Cannot tell whether {package.name} uses torch: {found[0].text}."
            report.warning(printable(text))
    return verdicts


def _index(given: str) -> PublishedIndex | None:
    """The index, or None if it does not answer: the verdicts are worth having without it."""
    try:
        return PublishedIndex.read(given) if given else None
    except RemoteError as error:
        report.warning(f"The index was not read. {error.message}")
        return None


def _this_machine() -> Platform | None:
    """This platform, or None.

    Files can be judged even on a system that torchship builds nothing for.
    """
    try:
        return Platform.host()
    except BadInputError:
        return None


def doctor(options: DoctorOptions) -> Outputs:
    found = layout.of(layout.chosen(options.place), os.environ)
    index = _index(options.index)
    with report.stage(f"Reading {found.prefix}"):
        installation = installations.of(
            found, inventory.take(found), _this_machine(), options.gpu, os.environ
        )
        verdicts = _verdicts(installation)
    block = output.block(installation, verdicts)
    report.show(
        f"\nFor a bug report, paste this block. It holds no paths.\n\n```text\n{block}\n```"
    )
    report.summary("doctor", block, preformatted=True)
    packages = []
    for verdict in verdicts:
        if mends := fixes.of(verdict, installation, index):
            report.show(f"\n{output.advice(verdict, mends)}")
        packages.append(output.to_json(verdict, mends))
    misfits = [each.package.name for each in verdicts if each.fails]
    outputs: Outputs = {
        "torch-version": installation.exports.version,
        "variant": str(installation.variant),
        "packages": packages,
        "misfits": misfits,
        "report": block,
    }
    if misfits:
        error = RefusedError(
            printable(f"This environment has a misfit: {some(misfits, 20)}."),
            fix="Mend each as shown above, then run doctor again.",
        )
        error.outputs = outputs
        raise error
    return outputs
