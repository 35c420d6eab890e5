"""Installs the pip section of an environment file, like any other list of requirements."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from torchship.environment.prefix import Environment, project_of
from torchship.environment.spec import Spec
from torchship.provision import requirements
from torchship.provision.request import Request
from torchship.pytorch.commands import TorchOptions


def install(
    environment: Environment,
    spec: Spec,
    sources: TorchOptions,
    project: Path,
    build_lines: Sequence[str] = (),
    build_files: Sequence[Path] = (),
) -> None:
    """The build's requirements come later, and may supply what the section requires."""
    environment.note_supplied([])
    if not spec.pip.lines:
        return
    # A pre-script may yet write a file.
    written = [path for path in build_files if path.exists()]
    request = Request(
        lines={"the pip section": spec.pip.lines},
        start=spec.pip.folder,
        others=Request(lines={"build-requirements": build_lines}, files=written),
        keeps_torch="torch" in map(project_of, environment.held()),
    )
    what = "Installing the pip section"
    supplied = requirements.install(
        environment, spec.platform, request, sources, what=what, cwd=project
    )
    environment.note_supplied([each.name for each in supplied])
