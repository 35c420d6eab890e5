"""One step: the project is built and tested with one torch, or the user's command runs on it."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from torchship.builder.commands import BuildOptions
from torchship.builder.run import Run
from torchship.core import interruption, process, report
from torchship.core.errors import (
    BadInputError,
    DiskFullError,
    NoMatchError,
    RefusedError,
    TorchshipError,
    UserCommandError,
)
from torchship.core.redaction import redact
from torchship.core.variables import JIT_FOLDERS, for_jit, secret_file
from torchship.environment.prefix import Environment
from torchship.model.cell import Cell
from torchship.model.row import Row
from torchship.pipeline import cell, failed_wheel
from torchship.platforms.command import UserCommand
from torchship.provision import Needs, provision, requirements, scratch
from torchship.pytorch import installed
from torchship.regression.commands import BisectOptions
from torchship.regression.finding import Step, shortened
from torchship.regression.search import Verdict
from torchship.testing import groups, results, scripts
from torchship.testing.results import Case, Results

# As for `git bisect run`.
_SKIP_CODE = 125
_OUTPUT_LIMIT = 8000
_MOST_NAMES = 20


@dataclass(frozen=True)
class _Try:
    """One try of a step.

    A failure that `is_final` would only come again, or has had its retries already.
    """

    step: Step
    wheel: Path | None = None
    is_final: bool = False


def _failure(row: Row, verdict: Verdict, error: TorchshipError) -> Step:
    output = redact(report.plain("\n".join([error.message, *error.details])))
    output = shortened(output, _OUTPUT_LIMIT)
    reason = redact(error.message).partition("\n")[0][:200]
    version = row.cell.torch.public_version
    return Step(version=version, verdict=verdict, reason=reason, output=output)


def _for_many_torches(build: BuildOptions, folder: Path) -> BuildOptions:
    """The options, set to compile a file again only if a header that it reads has changed."""
    objects = build.objects
    if not build.compiling.uses_cache(True) and not objects.objects_dir:
        objects = replace(objects, objects_dir=folder / "objects")
    return replace(build, objects=objects)


def _without_jit_folders(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables without the JIT folders, which would serve one step's build to the next."""
    return {name: value for name, value in variables.items() if name not in JIT_FOLDERS}


class Trier:
    def __init__(self, options: BisectOptions, folder: Path) -> None:
        self._options, self._project = options, options.directory.resolve()
        self._output = folder / "step"
        sources, tests = options.matrix.torch, options.tests
        # Each step adds a torch to the cache, and few disks hold eight for a GPU.
        self._sources = replace(
            sources, clean_cache=sources.clean_cache or not sources.given("clean_cache")
        )
        self._run = Run(
            project=self._project,
            output_dir=self._output,
            sources=self._sources,
            conda=replace(options.conda, lock_file=None),
            build=_for_many_torches(options.build, folder),
            torches=None,
        )
        self._tests = replace(
            tests,
            test_reruns=max(tests.test_reruns, options.retries),
            test_environment=_without_jit_folders(tests.test_environment),
            test_results_dir=self._output / "results",
            # The config's coverage is for whole runs, and no sign of a bad torch.
            test_coverage=tests.test_coverage and tests.given_by("test_coverage") != "shared table",
        )

    def step(self, row: Row) -> tuple[Step, Path | None]:
        """The row's step, with the wheel if one was built and passed.

        That lasts until the next step.
        """
        checks = (replace(c, environment=_without_jit_folders(c.environment)) for c in row.checks)
        row = replace(row, checks=tuple(checks))
        started, retries = time.monotonic(), self._options.retries
        attempt = self._run_command if self._options.command else self._build_and_test
        tries = [attempt(row)]
        while tries[-1].step.verdict == "bad" and not tries[-1].is_final and len(tries) <= retries:
            report.info(f"{tries[-1].step.reason} Retry {len(tries)} of {retries}")
            tries.append(attempt(row))
        first, last = tries[0].step, tries[-1].step
        step = replace(
            last,
            flaky=last.verdict == "good" and (last.flaky or len(tries) > 1),
            compiled=first.compiled,
            cached=first.cached,
            seconds=round(time.monotonic() - started, 1),
        )
        return step, tries[-1].wheel

    @contextmanager
    def _with_torch(self, one: Cell) -> Iterator[Environment]:
        """An environment like that of a test, in which torch has been seen to import."""
        packages = self._tests.test_packages
        needs = Needs.to_run(one.python, one.platform, one.torch, self._sources, packages)
        with provision(needs) as environment:
            installed.inspect(environment, by_import=True)
            yield environment

    def _torch_fault(self, row: Row) -> TorchshipError | None:
        """The error of a torch that cannot be installed or imported.

        A nightly that does not even import says nothing about the library.
        """
        try:
            with self._with_torch(row.cell):
                return None
        except DiskFullError:
            raise
        except (NoMatchError, RefusedError) as error:
            return error

    def _results(self) -> Results:
        found = Results()
        for path in (self._output / "results").rglob(results.FILE_NAME):
            found.add(results.read(path))
        return found

    def _was_rerun(self, case: Case) -> bool:
        is_smoke_test = case.name == self._options.tests.smoke_test_script
        return case.kind == "test" and not is_smoke_test and "timed out" not in case.reason

    def _build_and_test(self, row: Row) -> _Try:
        shutil.rmtree(self._output, ignore_errors=True)
        progress, is_final = cell.Progress(row), False
        try:
            cell.make(progress, self._run, self._output, self._tests)
            flaky = bool(self._results().having("flaky"))
            step = Step(version=row.cell.torch.public_version, verdict="good", flaky=flaky)
        except DiskFullError:
            raise
        except NoMatchError as error:
            step = _failure(row, "skipped", error)
        except (UserCommandError, RefusedError) as error:
            interruption.check()
            failed_wheel.forget(row, self._output)
            failed = self._results().having("failed")
            if fault := None if failed else self._torch_fault(row):
                return _Try(_failure(row, "skipped", fault))
            names = sorted(redact(case.name)[:200] for case in failed)[:_MOST_NAMES]
            step = replace(_failure(row, "bad", error), failed=tuple(names))
            was_rerun = bool(failed) and all(map(self._was_rerun, failed))
            is_final = was_rerun or isinstance(error, RefusedError)
        use = progress.cache_use
        return _Try(replace(step, compiled=use.misses, cached=use.hits), progress.wheel, is_final)

    def _install_requirements(self, environment: Environment, one: Cell) -> None:
        tests, project = self._options.tests, self._project
        needs_pytest = scripts.calls_pytest(self._options.command, project)
        lines = {
            **groups.resolve(project, tests.test_groups, "test-groups"),
            "test-requirements": [*tests.test_requirements, *["pytest"] * needs_pytest],
        }
        request = requirements.Request(lines=lines, files=tests.test_requirements_files)
        what = "Installing the test requirements"
        requirements.install(
            environment, one.platform, request, self._sources, what=what, cwd=project
        )

    def _run_in(self, environment: Environment, row: Row) -> process.Finished:
        tests, before = self._options.tests, environment.installed()["torch"]
        with (
            secret_file(tests.test_secret, tests.test_secret_file_variable) as secret,
            scratch() as jit,
        ):
            own = {"TORCHSHIP_PROJECT": str(self._project), "PYTHONUNBUFFERED": "1", **secret}
            variables = scripts.with_variables(
                environment.isolated_variables() | own | for_jit(jit),
                {**_without_jit_folders(tests.test_environment), **row.checks[0].environment},
            )
            with report.stage("Running the command"):
                finished = process.run(
                    UserCommand("command", self._options.command, self._project).argv(variables),
                    cwd=self._project,
                    env=variables,
                    timeout=tests.test_timeout.seconds or None,
                    on_line=report.info,
                    end_children=True,
                )
        if (after := environment.installed().get("torch", "nothing")) != before:
            raise BadInputError(
                f"The command replaced torch {before} by {after}.",
                fix="Do not install or remove torch in it.",
            )
        return finished

    def _run_command(self, row: Row) -> _Try:
        finished = None
        try:
            with self._with_torch(row.cell) as environment:
                self._install_requirements(environment, row.cell)
                finished = self._run_in(environment, row)
            finished.check("The command")
        except DiskFullError:
            raise
        except (NoMatchError, RefusedError) as error:
            return _Try(_failure(row, "skipped", error))
        except UserCommandError as error:
            is_skipped = finished and finished.returncode == _SKIP_CODE
            return _Try(_failure(row, "skipped" if is_skipped else "bad", error))
        return _Try(Step(version=row.cell.torch.public_version, verdict="good"))
