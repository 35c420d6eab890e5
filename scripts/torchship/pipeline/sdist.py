"""The build-sdist command: one cell of `wheels --sdist`, of which only the sdist is kept."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from packaging.utils import parse_sdist_filename

from torchship.builder import build
from torchship.builder.run import Run
from torchship.builder.sdist import ONLY_WITH_VARIABLES
from torchship.core import files, report, untracked
from torchship.core.errors import UserCommandError
from torchship.core.options import Outputs
from torchship.environment import prefix
from torchship.environment.prefix import Environment
from torchship.matrix import identity, plan, wheels
from torchship.matrix.overrides import Overrides
from torchship.pipeline import cell
from torchship.pipeline.commands import SdistCommandOptions
from torchship.project.facts import Project
from torchship.project.folder import require_project, unpacked
from torchship.provision import offering_siblings


def _in_environment(
    environment: Environment, options: SdistCommandOptions, project: Project, folder: Path
) -> Path | None:
    matrix, run = options.matrix, _run(options, project)
    here, when = build.cell_of(environment, run.platform), plan.occasion_of(matrix.version, project)
    found = identity.identify(project, matrix, when, here, run, local=True, needs_name=False)
    row = wheels.row_of(here, matrix, Overrides(matrix), found, nightly=when.channel == "nightly")
    run = replace(run.for_row(row), occasion=when)
    build.check(run, row)
    return build.in_environment(environment, run, replace(row, sdist=True), folder).sdist


def _in_a_cell(options: SdistCommandOptions, project: Project, folder: Path) -> Path | None:
    run = _run(options, project)
    with report.stage("Plan"):
        planned = plan.plan(options.matrix, project, run, local=True)
    progress = cell.Progress(next(r for r in wheels.mark_for_sdist(planned.rows) if r.sdist))
    cell.make(progress, replace(run, occasion=planned.occasion), folder)
    return progress.sdist


def _run(options: SdistCommandOptions, project: Project) -> Run:
    return Run(
        project=project.directory,
        output_dir=options.paths.output_dir,
        sources=options.matrix.torch,
        conda=options.conda,
        build=options.build,
        torches=options.matrix.axes.torch_version,
    )


def _make(options: SdistCommandOptions, project: Project, folder: Path) -> Path | None:
    """The cell's wheel is only for the proof, so it may have the sdist's variables if it must."""

    def made(chosen: SdistCommandOptions) -> Path | None:
        if prefix.asked(chosen.place):
            return _in_environment(prefix.find(chosen.place), chosen, project, folder)
        return _in_a_cell(chosen, project, folder)

    try:
        return made(options)
    except UserCommandError as error:
        if not (own := options.build.sdist_environment):
            raise
        report.info(f"{error.message} It is built again with sdist-environment.")
    variables = {**options.build.environment, **own}
    both = replace(options.build, environment=variables, sdist_environment={})
    sdist = made(replace(options, build=both))
    report.warning(ONLY_WITH_VARIABLES)
    return sdist


def build_sdist(options: SdistCommandOptions) -> Outputs:
    output = options.paths.output_dir.absolute()
    with unpacked(options.paths.directory) as directory, files.scratch("built") as folder:
        require_project(directory)
        if not options.paths.given("output_dir"):
            untracked.hide(output)
        files.require_writable_folder(output)
        project = Project(directory, options.matrix.version.version_file)
        with offering_siblings(directory):
            made = _make(options, project, folder)
        assert made
        sdist = build.deliver(made, output)
    sha256, size = files.sha256(sdist), report.size(sdist.stat().st_size)
    report.table("Built", ("Source distribution", "Size", "SHA-256"), [(sdist.name, size, sha256)])
    return {"sdist": sdist, "sha256": sha256, "version": str(parse_sdist_filename(sdist.name)[1])}
