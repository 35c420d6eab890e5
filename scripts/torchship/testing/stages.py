"""The stages of one test, in an environment that already has its torch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from torchship.core import files, process, report
from torchship.core.errors import BadInputError, NoMatchError
from torchship.core.variables import require_name, secret_file
from torchship.environment import uv_sources
from torchship.environment.prefix import Environment
from torchship.environment.requirement_files import Entry, RequirementsReader
from torchship.platforms import script_variables
from torchship.platforms.command import UserCommand
from torchship.project import package_sources
from torchship.provision.requirements import Request
from torchship.pytorch.commands import TorchOptions
from torchship.testing import (
    artifacts,
    cached_data,
    clean_import,
    clean_view,
    coverage,
    editable,
    groups,
    installation,
    kept_files,
    loading,
    lowest,
    scripts,
    suite,
)
from torchship.testing import workspace as workspaces
from torchship.testing.commands import TestOptions
from torchship.testing.results import Case, Results
from torchship.testing.shards import Shard
from torchship.testing.suite import Suite
from torchship.testing.targets import Target
from torchship.testing.workspace import Workspace

_OF_THE_SHARD = "the shard's requirements"


class _TestRequest(Request):
    """A request in which the shard's requirements choose the version of what they name."""

    def read(self, reader: RequirementsReader) -> None:
        super().read(reader)
        entries = reader.listed.entries
        # A line with a marker may not apply here, so the others stay as they are.
        own = {e.name for e in entries if e.origin.name == _OF_THE_SHARD and not e.marker} - {""}
        entries[:] = [
            Entry(
                each.origin, each.name, each.extras, marker=each.marker, constraint=each.constraint
            )
            if each.name in own and each.origin.name != _OF_THE_SHARD
            else each
            for each in entries
        ]


@dataclass(frozen=True)
class TestPlan:
    options: TestOptions
    project: Path
    smoke_script: Path | None
    suites: Sequence[Suite]
    groups: Mapping[str, Sequence[str]]
    sources: TorchOptions
    results_dir: Path | None

    @property
    def tools(self) -> list[str]:
        needs_pytest = any(scripts.calls_pytest(each.command, self.project) for each in self.suites)
        wanted = {"pytest": needs_pytest, "coverage": self.options.test_coverage}
        return [tool for tool in wanted if wanted[tool]]

    @property
    def shard(self) -> Shard:
        """The shard, if the plan has only one."""
        return self.suites[0].shard if len(self.suites) == 1 else Shard()

    @property
    def extras(self) -> Sequence[str]:
        return self.options.test_extras if self.shard.extras is None else self.shard.extras

    def by_environment(self) -> list[TestPlan]:
        """A plan for the shards that share their packages, and one for each other shard."""
        shared = [each for each in self.suites if not each.shard.has_own_packages]
        apart = [[each] for each in self.suites if each.shard.has_own_packages]
        return [replace(self, suites=each) for each in (shared, *apart) if each] or [self]

    def request(self, tools: Sequence[str] = ()) -> Request:
        """The test requirements."""
        options = self.options
        lines = {**self.groups, "test-requirements": [*options.test_requirements, *tools]}
        if self.shard.requirements:
            lines[_OF_THE_SHARD] = self.shard.requirements
        return _TestRequest(
            lines=lines,
            files=options.test_requirements_files,
            extras=self.extras,
            variables=uv_sources.switches(options.test_environment),
        )

    @property
    def as_a_user(self) -> Request:
        """A request for only the wheels. What the test requirements supply is taken from there."""
        tests = self.request()
        return Request(others=tests, variables=tests.variables)


def plan(options: TestOptions, project: Path, sources: TorchOptions, label: str = "") -> TestPlan:
    """What the test will do. `label` names the subfolder of its results.

    Every mistake in the options shows here, before an environment is made.
    """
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
    for name in (*options.test_environment, *options.test_cache_variables, *shard_variables):
        require_name(name)
    if options.test_secret_file_variable:
        require_name(options.test_secret_file_variable)
    listed = groups.resolve(project, options.test_groups, "test-groups")
    script = project / smoke if smoke else None
    for glob in options.test_keep_files:
        kept_files.check(glob)
    folder = options.test_results_dir and options.test_results_dir / label
    return TestPlan(options, project, script, suites, listed, sources, folder)


def _before_test(workspace: Workspace, options: TestOptions) -> None:
    with (
        report.stage("Running before-test"),
        script_variables.receiving(workspace.variables, "before-test", workspace.project) as own,
    ):
        process.run(
            UserCommand("before-test", options.before_test, workspace.project).argv(
                workspace.variables
            ),
            cwd=workspace.project,
            env={**workspace.variables, **own},
            timeout=options.test_timeout.seconds or None,
        ).check("before-test")


def _install_for_tests(
    environment: Environment, target: Target, planned: TestPlan, *, again: bool
) -> None:
    tools = [tool for tool in planned.tools if tool not in environment.installed()]
    request = replace(planned.request(tools), again=again)
    if again and not (any(request.lines.values()) or request.extras or request.files):
        return
    with report.stage("Installing the test requirements"):
        installation.install_wheels(
            environment, target, planned.project, request, planned.sources, purpose="test"
        )


def _install_as_a_user(environment: Environment, target: Target, planned: TestPlan) -> None:
    request, tests = planned.as_a_user, planned.request()
    try:
        with report.stage(f"Installing {', '.join(each.path.name for each in target.wheels)}"):
            supplied = installation.install_wheels(
                environment, target, planned.project, request, planned.sources, purpose="own"
            )
    except NoMatchError:
        # They may ask for a pre-release of one of the wheel's own requirements, for example.
        if not (any(tests.lines.values()) or tests.files):
            raise
        _install_for_tests(environment, target, planned, again=False)
        report.warning(
            "The wheel's own requirements could be installed only together with the test "
            "requirements. Users must be told where to get them."
        )
        return
    if names := [each.name for each in supplied if not uv_sources.gave(each.origin)]:
        report.notice(
            "The wheel is tried only together with the test requirements that supply "
            f"{', '.join(names)}. Users need an index that has the same, or must be told where "
            "to get it."
        )


def _load(
    workspace: Workspace,
    target: Target,
    options: TestOptions,
    extras: Sequence[str] = (),
) -> Results:
    environment = workspace.environment
    packages = clean_view.declared_packages(environment.packages, target, extras)
    torch = environment.installed().get("torch", "")
    with report.stage("Loading libraries and importing packages"):
        found = clean_import.check(workspace, target, packages, options, torch)
    found.results.torch_versions = [torch] if torch else []
    if options.before_test:
        found.results.notes.append(
            "before-test ran before the imports. What it changed outside the environment may "
            "hide something that users lack."
        )
    for warning in found.warnings:
        report.warning(warning)
    return found.results


def _may_need_extras(found: Results, target: Target) -> bool:
    """Whether the failures may be for lack of an extra.

    An optional part of a library may need an extra. Its packages themselves may not.
    """
    tops = {f"import {name}" for wheel in target.wheels for name in wheel.imports}
    failed = found.having("failed")
    return bool(failed) and all(c.kind != "test" and c.name not in tops for c in failed)


def _run_commands(workspace: Workspace, target: Target, planned: TestPlan) -> Results:
    found, options, copy = Results(), planned.options, None
    packages = [name for wheel in target.wheels for name in wheel.packages]
    if options.test_editable:
        copy = editable.install(
            workspace, target, options.test_environment, planned.request(), planned.sources
        )
        found.notes.append("The tests ran on an editable install. The wheel was only imported.")
    sources = package_sources.find(workspace.project, target.wheels).places
    workspaces.link_project(workspace, options.test_keep_files)
    keeper = kept_files.Keeper(workspace.cwd, options.test_keep_files, planned.results_dir)
    with (
        workspaces.guarded(workspace, packages, sources, copy),
        coverage.measured(workspace, found) if options.test_coverage else nullcontext(),
    ):
        if planned.smoke_script:
            with report.stage("Running the smoke test"):
                found.cases += suite.run_smoke_script(workspace, planned.smoke_script, options)
        if not found.having("failed"):
            for each in planned.suites:
                with report.stage(f"Running the tests {each.shard.name}".strip()):
                    found.add(suite.run(workspace, each, options))
                keeper.keep(each.shard.name)
    keeper.finish()
    return found


def test(environment: Environment, target: Target, planned: TestPlan) -> Results:
    """Run one of the plans that `by_environment` gives."""
    options = planned.options
    torch = installation.hold_torch(environment, target)
    target = target.beside(environment.site_packages) if torch else target
    with (
        files.scratch("test") as scratch,
        secret_file(options.test_secret, options.test_secret_file_variable) as secret,
        cached_data.folders(
            options.test_cache_variables, options.test_cache_dir, target.wheels[0].name
        ) as cached,
    ):
        workspace = workspaces.create(environment, planned.project, scratch)
        unpacked = workspace.new_folder()
        artifacts.gather(options.test_artifacts, unpacked, [each.path for each in target.wheels])
        variables = workspace.variables
        variables |= {**cached, **options.secret_variables(), **secret}
        variables["TORCHSHIP_TEST_ARTIFACTS"] = str(unpacked)
        variables["TORCHSHIP_WHEEL"] = str(target.wheels[0].path)
        variables |= scripts.with_variables(variables, options.test_environment)
        if options.before_test:
            _before_test(workspace, options)
            installation.check_torch_kept(environment, torch)
        _install_as_a_user(environment, target, planned)
        extras, versions = planned.extras, None
        if options.test_dependencies == "lowest":
            versions = lowest.install(
                environment, target, planned.project, planned.as_a_user, extras, planned.sources
            )
        installation.check_torch_kept(environment, torch)
        found = _load(workspace, target, options)
        optional = extras and _may_need_extras(found, target)
        if optional or not found.having("failed"):
            _install_for_tests(environment, target, planned, again=True)
            installation.check_torch_kept(environment, torch)
        if optional:
            parts = ", ".join(case.name for case in found.having("failed"))
            found = _load(workspace, target, options, extras=extras)
            if not found.having("failed"):
                report.warning(f"Without the wheel's extras, this fails: {parts}.")
        if versions is not None:
            found.add(lowest.described(environment, target, extras, versions))
        if found.having("failed") or not (planned.smoke_script or planned.suites):
            return found
        if any(map(loading.is_import_without_driver, found.cases)):
            reason = f"{loading.NEEDS_DRIVER}, without which the package does not import"
            found.cases.append(Case("test command", "skipped", reason))
            return found
        found.add(_run_commands(workspace, target, planned))
        return found
