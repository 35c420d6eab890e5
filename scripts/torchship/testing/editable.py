"""Puts an editable install of the project in the place of its wheel."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from packaging.utils import canonicalize_name

from torchship.builder import source as sources
from torchship.core import files, report
from torchship.core.errors import BadInputError
from torchship.environment import installer
from torchship.project.facts import Project
from torchship.provision import requirements
from torchship.provision.requirements import Request
from torchship.pytorch.commands import TorchOptions
from torchship.testing.targets import Target
from torchship.testing.workspace import Workspace


def _replaced(target: Target, project: Path) -> str:
    """The name of the wheel that the editable install replaces.

    The wheel may have been given another name than the project's.
    """
    names = [wheel.name for wheel in target.wheels]
    own = names[0] if len(names) == 1 else canonicalize_name(Project(project).name)
    if own not in names:
        raise BadInputError(
            f"test-editable cannot tell which of {', '.join(names)} is built from {project}.",
            fix="Test that one wheel alone, and name the others in test-requirements.",
        )
    return own


def install(
    workspace: Workspace,
    target: Target,
    variables: Collection[str],
    tests: Request,
    torches: TorchOptions,
) -> Path:
    """Returns the copy that is installed, since such an install writes into its sources.

    `variables` names those of the workspace that the backend gets. The requirements of the `tests`
    may supply those of the build.
    """
    environment, name = workspace.environment, _replaced(target, workspace.project)
    folder, what = environment.state_dir / "editable", "Installing the project as editable"
    with report.stage(what):
        files.remove_tree(folder)
        source = sources.prepare(workspace.project, folder, skipped=[environment.prefix])
        sources.drop_byte_order_mark(source, source.project / "pyproject.toml")
        installer.uv(["pip", "uninstall", "--python", environment.python, name], what=what)
        request = Request(
            lines={"test-editable": ["-e ."]},
            # Its requirements are in place, perhaps at their lowest.
            arguments=["--no-deps"],
            variables={each: workspace.variables[each] for each in variables},
            others=tests,
            again=True,
            original=workspace.project,
        )
        requirements.install(
            environment, target.platform, request, torches, what=what, cwd=source.project
        )
    return source.project
