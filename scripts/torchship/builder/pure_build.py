"""The first attempt at what looks like a pure wheel, which spares torch and the compiler."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from torchship.builder import extensions
from torchship.builder.run import Run
from torchship.core import report
from torchship.core.errors import BadInputError, NoMatchError, RefusedError, UserCommandError
from torchship.environment.prefix import project_of
from torchship.project.facts import Project
from torchship.provision import Needs
from torchship.pytorch import installed
from torchship.wheelfile.archive import read_info

Result = TypeVar("Result")
IMPORTS_TORCH = re.compile(r"(?m)^(?:import|from) torch\b")
# A build that looks for torch or a compiler in these ways does not fail without them.
_LOOKS_AROUND = re.compile(
    r"(?i:torch_dir)|\bwhich\(|find_executable|[\"'](?:CC|CXX)[\"']"
    r"|\bdistributions\(|pkg_resources"
)


def is_worth_trying(run: Run, needs: Needs) -> bool:
    """Whether nothing asks for more than Python. A user's script may not bear a second run."""
    options, spec, torch, project = run.build, needs.spec, needs.torch, Project(run.project)
    scripts = options.is_scripted or options.post_script or options.keep_files
    # A GPU variant's packages count too, since its toolkit sets variables for the build.
    packages = spec.packages or spec.pip.lines or spec.with_conda or options.requirements_files
    if not torch or scripts or packages or options.source.in_place:
        return False
    if needs.purpose == "build":
        family, is_wheel = spec.compiler.family, torch.source != "conda-forge"
        spare = family in ("gcc", "clang") and not torch.variant.is_gpu
        no_compiler = family == "none" or (spare and not project.may_compile)
        wants_prefix = needs.prefix and not run.prefix_if_needed
        if wants_prefix or not (no_compiler and is_wheel and installed.has_one_abi(torch)):
            return False
    wanted = map(project_of, (*project.build_requirements, *options.build_requirements))
    if not {"torch", *map(project_of, torch.companions)}.isdisjoint(wanted):
        return False
    return not any(each.search(project.build_text) for each in (IMPORTS_TORCH, _LOOKS_AROUND))


def attempt(run: Run, needs: Needs, work: Callable[[Needs], Result]) -> Result | None:
    """The result of `work` without torch. None leaves it, and any failure, to the whole `needs`."""
    if is_worth_trying(run, needs):
        try:
            return work(replace(needs, without_torch=True, prefix=None))
        except (BadInputError, NoMatchError, RefusedError, UserCommandError) as error:
            report.info(f"{error.message} The build starts again with torch.")
    return None


def require_pure(wheel: Path) -> None:
    info = read_info(wheel)
    if not info.file_name.is_pure or extensions.holds_binary(info):
        raise RefusedError("The wheel is not pure.")
