"""Where tests run: a folder outside the project, and the variables that they get."""

from __future__ import annotations

import fnmatch
import json
import secrets
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from torchship import platforms
from torchship.core import files
from torchship.core.variables import for_jit
from torchship.environment.prefix import Environment

GUEST = Path(__file__).parent / "guest"
_GUARDS = ("guard", "pytest", "unittest", "coverage")
# A tool would write through these links, or take what is there for its own.
_NOT_LINKED = (
    *(".git", "build", "*.egg-info", "__pycache__", ".pytest_cache", ".hypothesis"),
    *(".coverage", ".coverage.*", "coverage.xml", "coverage.json", "coverage.lcov", "htmlcov"),
)


@dataclass(frozen=True)
class Workspace:
    """The place and the variables of a test run.

    `scratch` holds torchship's files, and `cwd` is where commands start.
    """

    environment: Environment
    project: Path
    scratch: Path
    variables: dict[str, str]

    @property
    def cwd(self) -> Path:
        return self.scratch / "run"

    def new_folder(self) -> Path:
        folder = self.scratch / secrets.token_hex(6)
        folder.mkdir()
        return folder

    def hook(
        self, purpose: str, folder: Path, *scripts: Path, guard: bool = False
    ) -> AbstractContextManager[None]:
        """Have each Python of this run, and of no other, call `start` of the first script."""
        variable = f"TORCHSHIP_{purpose.upper()}_RUN"
        self.variables[variable] = folder.name
        return self.environment.hook(folder, scripts, variable, folder.name, guard=guard)


def _inherited(environment: Environment) -> dict[str, str]:
    """The caller's variables, less those that would let in what the wheel never asked for."""
    dropped = ("PYTHONPATH", "COVERAGE_PROCESS_START", "TORCHSHIP_TEST_")
    return {n: v for n, v in environment.isolated_variables().items() if not n.startswith(dropped)}


def _jit_folder(workspace: Workspace) -> Path:
    """A folder for what the tests compile.

    It lasts as long as the workspace. torch.compile cannot work under a path with a space.
    """
    if " " not in str(workspace.scratch):
        return workspace.scratch / "jit"
    folder = Path(tempfile.mkdtemp(prefix="torchship-"))
    weakref.finalize(workspace, files.remove_tree, folder)
    return folder


def create(environment: Environment, project: Path, scratch: Path) -> Workspace:
    variables = _inherited(environment)
    variables |= {
        "TORCHSHIP_PROJECT": str(project),
        "TORCHSHIP_SITE_PACKAGES": str(environment.site_packages),
        "PYTHONFAULTHANDLER": "1",
        "PYTHONUNBUFFERED": "1",
        # pytest keeps its cache there, and so not in the project.
        "TOX_ENV_DIR": str(scratch),
    }
    workspace = Workspace(environment, project, scratch, variables)
    workspace.cwd.mkdir()
    variables |= for_jit(_jit_folder(workspace))
    return workspace


def link_project(workspace: Workspace, outputs: Sequence[str]) -> None:
    """Let commands name the project's files as they would in the project.

    `outputs` are globs of what the tests write, of which the project may hold old copies.
    """
    patterns = (*_NOT_LINKED, *outputs)
    for entry in workspace.project.iterdir():
        if not any(fnmatch.fnmatchcase(entry.name, pattern) for pattern in patterns):
            platforms.host().link(workspace.cwd / entry.name, entry)


@contextmanager
def guarded(
    workspace: Workspace,
    packages: Sequence[str],
    sources: Mapping[str, Path],
    editable: Path | None = None,
) -> Iterator[None]:
    """Have each Python of this run take `packages` as installed, and its test tools follow.

    `sources` has the project's folder or file of each. `editable` is the copy that is installed.
    """
    hooks = workspace.new_folder()
    settings = {
        "names": list(packages),
        "site": str(workspace.environment.site_packages),
        "sources": {name: str(path.resolve()) for name, path in sources.items()},
        "project": str(workspace.project.resolve()),
        "start": str(workspace.cwd.resolve()),
        "editable": str(editable.resolve()) if editable else "",
    }
    (hooks / "guard.json").write_text(json.dumps(settings))
    plugin = hooks / "torchship_pytest-1.dist-info"
    plugin.mkdir()
    (plugin / "METADATA").write_text("Metadata-Version: 2.1\nName: torchship-pytest\nVersion: 1\n")
    (plugin / "entry_points.txt").write_text("[pytest11]\ntorchship = torchship_pytest\n")
    scripts = (GUEST / f"torchship_{name}.py" for name in _GUARDS)
    with workspace.hook("test", hooks, *scripts, guard=True):
        yield
