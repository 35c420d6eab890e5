"""The stages of one test, in an environment that already has its torch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from torchship import __version__, platforms
from torchship.core import cache, files, process, report, stored
from torchship.core.errors import BadInputError
from torchship.core.variables import require_name, secret_file
from torchship.environment.prefix import Environment
from torchship.platforms import handover
from torchship.platforms.command import UserCommand
from torchship.pytorch import installed
from torchship.testing import artifacts, coverage, installation, loading, scripts, suite
from torchship.testing import workspace as workspaces
from torchship.testing.commands import TestOptions
from torchship.testing.results import Case, Results
from torchship.testing.suite import Suite
from torchship.testing.targets import Target
from torchship.testing.workspace import Workspace


@dataclass(frozen=True)
class TestPlan:
    options: TestOptions
    project: Path
    smoke_script: Path | None
    suites: Sequence[Suite]

    @property
    def tools(self) -> list[str]:
        needs_pytest = any(scripts.calls_pytest(each.command, self.project) for each in self.suites)
        wanted = {"pytest": needs_pytest, "coverage": self.options.test_coverage}
        return [tool for tool in wanted if wanted[tool]]


def plan(options: TestOptions, project: Path) -> TestPlan:
    """Every mistake in the options shows here, before an environment is made."""
    project = project.resolve()
    if not project.is_dir():
        raise BadInputError(f"{project} is not a folder.", fix="Name the project's folder.")
    smoke = options.smoke_test_script.removeprefix("{project}/")
    named = [*options.test_requirements_files, *options.test_artifacts]
    for path in (*named, project / smoke):
        if not path.exists():
            raise BadInputError(f"There is no {path}.", fix="Correct that path.")
    suites = suite.plan(options, project)
    shard_variables = (name for each in suites for name in each.shard.environment)
    for name in (*options.test_environment, *shard_variables):
        require_name(name)
    if options.test_secret_file_variable:
        require_name(options.test_secret_file_variable)
    return TestPlan(options, project, project / smoke if smoke else None, suites)


def _before_test(workspace: Workspace, options: TestOptions) -> None:
    with (
        report.stage("Running before-test"),
        handover.receiving(workspace.variables, "before-test", workspace.project) as own,
    ):
        process.run(
            UserCommand("before-test", options.before_test, workspace.project).argv(
                workspace.variables
            ),
            cwd=workspace.project,
            env={**workspace.variables, **own},
            timeout=options.test_timeout.seconds or None,
        ).check("before-test")


def _memo(workspace: Workspace, target: Target, options: TestOptions) -> Path:
    environment = workspace.environment
    key = files.fingerprint(
        __version__,
        [files.sha256(wheel.path) for wheel in target.wheels],
        installed.distribution(environment),
        environment.installed(),
        sorted(path.name for path in environment.prefix.glob("conda-meta/*.json")),
        [platforms.host().release(), workspace.variables.get("LD_LIBRARY_PATH")],
        [
            options.loading.test_imports,
            options.loading.test_skip_libraries,
            dict(options.test_environment),
        ],
    )
    return cache.VERIFIED.folder() / f"load-{key}.json"


def _load(
    workspace: Workspace, target: Target, options: TestOptions, torch: str, *, remember: bool
) -> Results:
    # What a script or a GPU's driver adds to the environment is not in the key.
    plain = not options.before_test and (not target.variant or target.variant.kind == "cpu")
    memo = _memo(workspace, target, options) if remember and plain else None
    if memo and (remembered := stored.recall(Results, memo)):
        report.info("This very wheel has already loaded in an environment just like this one")
        return remembered
    with report.stage("Loading libraries and importing packages"):
        found, warnings = loading.check(
            workspace, target, options.loading, torch, options.test_timeout.seconds
        )
    for warning in warnings:
        report.warning(warning)
    if memo and not (found.having("failed") or warnings):
        stored.write(memo, found)
    return found


def _run_commands(workspace: Workspace, packages: Sequence[str], planned: TestPlan) -> Results:
    found, options = Results(), planned.options
    workspaces.link_project(workspace, packages)
    if options.test_coverage:
        coverage.start(workspace, packages)
    with workspaces.guarded(workspace, packages):
        if planned.smoke_script:
            with report.stage("Running the smoke test"):
                found.cases += suite.run_smoke_script(workspace, planned.smoke_script, options)
        if not found.having("failed"):
            for each in planned.suites:
                with report.stage(f"Running the tests {each.shard.name}".strip()):
                    found.add(suite.run(workspace, each, options))
    if options.test_coverage:
        found.coverage = coverage.finish(workspace)
    return found


def run(environment: Environment, target: Target, planned: TestPlan, *, remember: bool) -> Results:
    options = planned.options
    torch = installation.hold_torch(environment, target)
    with (
        files.scratch("test") as scratch,
        secret_file(options.test_secret, options.test_secret_file_variable) as secret,
    ):
        workspace = workspaces.create(environment, planned.project, scratch)
        unpacked = workspace.new_folder()
        artifacts.gather(options.test_artifacts, unpacked, [each.path for each in target.wheels])
        variables = workspace.variables
        variables |= {"TORCHSHIP_TEST_ARTIFACTS": str(unpacked), **secret}
        variables["TORCHSHIP_WHEEL"] = str(target.wheels[0].path)
        variables |= scripts.with_variables(variables, options.test_environment)
        if options.before_test:
            _before_test(workspace, options)
            installation.check_torch_kept(environment, torch)
        with report.stage(f"Installing {', '.join(each.path.name for each in target.wheels)}"):
            tools = [tool for tool in planned.tools if tool not in environment.installed()]
            installation.install_wheels(
                environment,
                target,
                planned.project,
                extras=options.test_extras,
                requirements=[*options.test_requirements, *tools],
                files=options.test_requirements_files,
                purpose="test",
            )
            installation.check_torch_kept(environment, torch)
        torch = environment.installed().get("torch", "")
        found = _load(workspace, target, options, torch, remember=remember)
        found.torch_versions = [torch] if torch else []
        if found.having("failed") or not (planned.smoke_script or planned.suites):
            return found
        if any(map(loading.is_import_without_driver, found.cases)):
            reason = f"{loading.NEEDS_DRIVER}, without which the package does not import"
            found.cases.append(Case("test command", "skipped", reason))
            return found
        packages = [name for wheel in target.wheels for name in wheel.packages]
        found.add(_run_commands(workspace, packages, planned))
        return found
