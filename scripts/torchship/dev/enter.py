"""The dev command. With nothing changed, it imports nothing that builds or installs."""

from __future__ import annotations

import json
import os
from dataclasses import replace
from pathlib import Path

from torchship.builder.run import Run
from torchship.core import cache, changes, files, github, process, report
from torchship.core.errors import BadInputError
from torchship.core.options import Outputs
from torchship.dev import choice, shell, state
from torchship.dev.commands import DevOptions
from torchship.dev.state import State, Wanted
from torchship.environment.prefix import Environment
from torchship.model.cell import Platform
from torchship.model.row import legal
from torchship.platforms.command import UserCommand
from torchship.project.facts import Project
from torchship.project.folder import require_project


def _wanted(options: DevOptions, project: Path, *, again: bool) -> Wanted:
    row, is_remembered = choice.row(options, Project(project), Platform.host(), again=again)
    if not (prefix := options.prefix):
        name = f"{legal(project.name)[:24]}-{files.fingerprint(project)[:8]}-{row.name}"
        cache.occupy(entry := cache.DEV_ENVIRONMENTS.folder() / name, project)
        prefix = entry / "env"
    environment = Environment(Path(os.path.abspath(prefix)))
    if is_remembered and not environment.python.exists():
        # Its torch may have left the index since.
        return _wanted(options, project, again=True)
    run = Run(
        project=project, sources=options.matrix.torch, build=options.build, conda=options.conda
    )
    (check,) = row.checks
    variables = {**options.tests.test_environment, **check.environment}
    tests = replace(options.tests, test_environment=variables)
    tests = changes.applied(tests, check.settings, project)
    return Wanted(row.cell, run.for_row(row), tests, environment)


def _up_to_date(options: DevOptions, wanted: Wanted) -> State:
    is_forced, environment = options.rebuild or options.fresh, wanted.environment
    if not is_forced and (found := state.current(wanted)):
        return found
    # The cells of a checkout share its binaries.
    with (
        files.locked(f"the checkout {wanted.run.project}"),
        files.locked(f"the cell in {environment.prefix}"),
    ):
        if not is_forced and (found := state.current_by_contents(wanted)):
            return found
        from torchship.dev.update import update
        from torchship.pipeline import prune
        from torchship.provision import offering_siblings

        prune.remove_orphans()
        # A --prefix that dev never used may hold somebody's work.
        if options.fresh and (not options.prefix or (environment.state_dir / "dev").is_dir()):
            files.remove_tree(environment.prefix)
        with offering_siblings(wanted.run.project):
            made = update(wanted)
        # The build may have written a source again, as it was.
        made = state.current_by_contents(wanted) or made
    if options.common.cache_limit > 0:
        prune.keep_within(int(options.common.cache_limit * 10**9))
    return made


def dev(options: DevOptions) -> Outputs:
    project, argv = options.directory.resolve(), list(options.program)
    if argv and (Path(argv[0]) / "pyproject.toml").is_file() and os.sep in argv[0]:
        raise BadInputError(
            f"{argv[0]} is a folder, and not a command.", fix=f"Write --directory {argv[0]}."
        )
    require_project(project)
    shell.leave_outer_cell()
    wanted = _wanted(options, project, again=options.fresh)
    variables = shell.variables(wanted, _up_to_date(options, wanted))
    environment, name = wanted.environment, wanted.cell.name
    report.info(f"Cell {name}, with the Python {environment.python}")
    outputs = {"python": str(environment.python), "prefix": str(environment.prefix), "cell": name}
    if options.command:
        argv = UserCommand("command", options.command, project).argv(variables)
    if not argv and (options.common.json or github.active()):
        return {**outputs}
    for key, value in outputs.items():
        github.set_output(key, value)
    if options.common.json:
        report.result(json.dumps(outputs))
    if not argv:
        report.info("Leave this shell with `exit`.")
    cache.let_go()
    os.chdir(project)
    process.replace(argv or shell.interactive(wanted), variables | {"PWD": str(project)})
