"""Notices an extension that a build went on without."""

from __future__ import annotations

import re
from collections.abc import Collection

from torchship import platforms
from torchship.builder import missing_files
from torchship.builder.diagnostics import Log
from torchship.core import report
from torchship.core.errors import UserCommandError
from torchship.model.cell import Variant
from torchship.model.wheel import STRAYS, WheelInfo
from torchship.project.facts import Project
from torchship.wheelfile.archive import Wheel

NAME = "missing-extension"
_ALLOW = f'If the wheel is meant to be so, set waive = ["{NAME}"].'


def _lacks(wheel: WheelInfo, module: str) -> bool:
    """Whether the wheel has no library for `module`.

    A project may move its library, or give it another suffix.
    """
    name = module.rpartition(".")[2]
    libraries = (f.rpartition("/")[2] for f in wheel.files if platforms.host().is_library(f))
    return not any(each.partition(".")[0] in (name, f"lib{name}") for each in libraries)


def _failure(wheel: WheelInfo, log: Log, begun: Collection[str], has_binary: bool) -> str:
    missing = [module for module in sorted(begun) if log.first_error and _lacks(wheel, module)]
    if failed := list(dict.fromkeys([*log.skipped_extensions, *missing])):
        return (
            f"The extension {', '.join(failed)} failed to build, and the build went on without it."
        )
    if log.has_errors_in_sources and not has_binary:
        return "The project's code failed to compile, and the build went on without it."
    return ""


def _absence(wheel: WheelInfo, project: Project, variant: Variant) -> tuple[str, bool]:
    """For a wheel with no binary: what is amiss, if anything, and whether that is certain."""
    sources = [path.relative_to(project.directory) for path in project.native_sources]
    sources = [path for path in sources if path.parts[0] not in STRAYS]
    if not (sources and project.declares_extensions):
        return "", False
    message = (
        f"The project has compiled sources, such as {sources[0]}, but the wheel has no extension."
    )
    # Sources that are shipped may be compiled on the user's machine.
    shipped = {file.rpartition("/")[2] for file in wheel.files} >= {path.name for path in sources}
    only_for_gpus = not variant.is_gpu and any(p.suffix in (".cu", ".hip") for p in sources)
    declared = bool(re.search(r"ext[_-]modules", project.build_text))
    return message, declared and not (shipped or only_for_gpus)


def check(
    wheel: WheelInfo,
    project: Project,
    log: Log,
    begun: Collection[str],
    variant: Variant,
    *,
    pure: bool,
    waivers: Collection[str],
) -> None:
    """Refuse or warn of a wheel that lacks an extension, or other files of its packages.

    `begun` are the modules that setuptools began to build. With `pure`, none is expected.
    """
    has_binary = holds_binary(wheel)
    message, certain = _failure(wheel, log, begun, has_binary), True
    fix = "Correct the error above."
    if not (message or has_binary or pure):
        message, certain = _absence(wheel, project, variant)
        fix = "If its build needs a package such as Cython, add that to build-requirements."
    elif not message and log.has_errors_in_sources:
        message, certain = "A file of the project failed to compile, and the build went on.", False
    if message and NAME in waivers:
        report.notice(f"Waived: [{NAME}] {message}")
    elif message and certain:
        raise UserCommandError(
            f"[{NAME}] {message}", details=log.first_error, fix=f"{fix} {_ALLOW}"
        )
    elif message:
        report.warning("\n".join([f"[{NAME}] {message} {fix} {_ALLOW}", *log.first_error]))
    missing_files.check(wheel, project, has_binary=has_binary, waived=missing_files.NAME in waivers)


def holds_binary(wheel: WheelInfo) -> bool:
    return any(map(platforms.host().is_library, wheel.files)) or _has_program(wheel)


def _has_program(wheel: WheelInfo) -> bool:
    with Wheel(wheel.path) as opened:
        heads = (
            next(opened.chunks(each), b"") for each in opened.members if opened.is_executable(each)
        )
        return any(
            platforms.host().is_program(head) and not head.startswith(b"#!") for head in heads
        )
