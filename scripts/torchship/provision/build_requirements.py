"""The Python packages of a build's environment: the pip section, and fetching the rest ahead."""

from __future__ import annotations

from contextlib import suppress

from torchship.core import cache, files
from torchship.core.errors import TorchshipError
from torchship.environment import installer
from torchship.environment.prefix import Environment, project_of
from torchship.model.requirements import COMPANIONS
from torchship.project.facts import Project
from torchship.provision import requirements, supplied
from torchship.provision.needs import Needs
from torchship.provision.request import Request


def prefetch(needs: Needs) -> None:
    """Fill uv's cache while the environment is being made. What fails here, the build reports."""
    python, project = needs.spec.python, needs.project
    if not (project and python) or python.free_threaded or needs.requirements_files:
        return
    lines = [*Project(project).build_requirements, *needs.build_requirements]
    # No index is asked for what the user may supply, and no address reaches the cache.
    if not supplied.are_all_on_an_index(project, [*lines, *needs.spec.pip.lines]):
        return
    with suppress(TorchshipError):
        wanted = [each for each in lines if project_of(each) not in ("torch", *COMPANIONS)]
        key = files.fingerprint(wanted, str(python), installer.sources_key())
        receipt = cache.UV_RECEIPTS.folder() / key
        if wanted and not receipt.exists():
            # Their dependencies are left for later, since one of them may be another torch.
            installer.prefetch(wanted, python, ["--no-deps", "--no-build"], {})
            receipt.touch()


def install_pip_section(needs: Needs, environment: Environment) -> None:
    """Install an environment file's pip section. The build's requirements may supply its own."""
    section = needs.spec.pip
    environment.note_supplied([])
    if not section.lines:
        return
    # A pre-script may yet write a file.
    written = [path for path in needs.requirements_files if path.exists()]
    request = Request(
        lines={"the pip section": section.lines},
        start=section.folder,
        others=Request(lines={"build-requirements": needs.build_requirements}, files=written),
        keeps_torch="torch" in map(project_of, environment.held()),
    )
    taken = requirements.install(
        environment,
        needs.spec.platform,
        request,
        needs.sources,
        what="Installing the pip section",
        cwd=needs.project or section.folder,
    )
    environment.note_supplied([each.name for each in taken])
