"""Refuses, before any download, a GPU architecture that torch's BuildExtension would refuse."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from packaging.version import Version

from torchship.builder.commands import BuildOptions
from torchship.core import report
from torchship.core.errors import BadInputError
from torchship.model import gpu
from torchship.model.accelerators import CUDA
from torchship.model.cell import Torch
from torchship.project.facts import Project

_VARIABLE = CUDA.architecture_variable
# torch leaves its list unread if any of nvcc's flags holds "arch".
_OWN_CHOICE = re.compile(r"(?<!se)arch|gencode|cmake", re.IGNORECASE)
_UNSEEN_CODE = re.compile(r"\b(exec|eval|runpy|importlib|sys\.path|json|toml\w*|yaml|shlex)\b")
_IMPORTED = re.compile(r"^\s*(?:from\s+(\w+)|import\s+(.+))", re.MULTILINE)


def _may_choose_for_itself(project: Project, variables: Mapping[str, str]) -> bool:
    """Whether the project may choose its own architectures.

    False only if setup.py is all of the build, and nothing in it speaks of architectures.
    """
    code = project.build_text
    modules = re.findall(r"\w+", " ".join(map(" ".join, _IMPORTED.findall(code))))
    places = (project.directory / (name + end) for name in modules for end in ("", ".py"))
    read = [
        value for name, value in variables.items() if re.search(rf"\b{re.escape(name)}\b", code)
    ]
    return (
        project.backend != "setuptools"
        or any(map(_OWN_CHOICE.search, (code, *read)))
        or bool(_UNSEEN_CODE.search(code))
        or any(map(Path.exists, places))
        or not any(each.suffix == ".cu" for each in project.native_sources)
    )


def check(directory: Path, torch: Torch, options: BuildOptions) -> None:
    """Refuse an architecture on which the build is sure to fail, and warn where it may."""
    if torch.variant.kind != "cuda":
        return
    version, asked = Version(torch.version), options.compiling.cuda_architectures
    if _VARIABLE in options.environment:
        asked = (options.environment[_VARIABLE],)
    known, unknown = gpu.known_to_torch(version), []
    # torch knows a few words more than we do.
    with suppress(BadInputError):
        listed = gpu.GpuArchitecture.parse_list(asked)
        unknown = [each.name for each in listed if each.kind == "cuda" and each.name not in known]
    if not unknown or "BuildExtension" not in (project := Project(directory)).build_text:
        return
    names = ", ".join(unknown)
    fix = (
        f"Choose from {', '.join(known)}; or give nvcc the project's own -gencode flags, "
        "which torch does not check."
    )
    if (
        options.build_command
        or options.pre_script
        or not gpu.is_surveyed(version)
        or "CUDAExtension" not in project.build_text
        or _may_choose_for_itself(project, {**os.environ, **options.environment})
    ):
        report.warning(
            f"The build may fail: torch {torch.public_version} is not known to take the "
            f"architecture {names}. {fix}"
        )
    else:
        raise BadInputError(
            f"torch {torch.public_version} does not know the architecture {names}.", fix=fix
        )
