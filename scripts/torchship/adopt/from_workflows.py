"""Carries over the installs and the build's variables of a repository's own jobs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from torchship.adopt import installs
from torchship.adopt.migration import Migration, is_setting, table, text_of
from torchship.adopt.old_workflows import BUILDS, WorkflowJob
from torchship.adopt.runs import Run
from torchship.adopt.setup_py import SetupPy
from torchship.project.facts import Project

_READ_BY_TOOLS = re.compile(
    r"(C|CXX|CPP|LD|RUST|NVCC_(AP|PRE)PEND_)FLAGS|CMAKE_(ARGS|BUILD_TYPE)|TORCH_CUDA_ARCH_LIST"
)
# These describe one cell, one kind of run or the runner, and the config is for all of them.
_NOT_FOR_ALL = re.compile(
    r"(^|_)(VERSION|NIGHTLY|RELEASE|DEBUG|CUDA|ROCM|XPU|[CG]PU|DEVICES?|ABI|OS|CACHE|DIR|HOME)(_|$)"
    r"|(^|_)(SKIP|NO)_(CMAKE|BUILD|COMPILE|EXT\w*)$"
    r"|PATH$|^(CI|PYTHON|TORCH|PYTORCH)$|^(GITHUB|ACTIONS|RUNNER|PYTEST|TORCHSHIP)_"
)


def _step_variables(job: WorkflowJob, pattern: str) -> Iterator[dict[str, str]]:
    """The variables of each step that does this."""
    for step in job.steps_that_do(pattern) or [{}]:
        # A step with a condition may not run, and cibuildwheel's container is given none.
        own = {} if "if" in step else table(step.get("env"))
        variables = {} if job.does("cibuildwheel") else job.environment | own
        yield {name: job.resolved(value) for name, value in variables.items()}


def carry_variables(project: Project, jobs: Sequence[WorkflowJob], migration: Migration) -> None:
    """Carry over the variables that the build reads, if every step that builds agrees on them."""
    recipes = project.build_text + text_of(project.directory / "CMakeLists.txt")

    def is_for_the_build(name: str, value: str) -> bool:
        is_own = re.search(rf"\b{re.escape(name)}\b", recipes) and not _NOT_FOR_ALL.search(name)
        return bool(is_own or _READ_BY_TOOLS.fullmatch(name)) and not re.search("[$/]", value)

    jobs = [job for job in jobs if job.linux_legs and job.does(BUILDS)]
    # What holds only on the project's own machines may not hold on GitHub's.
    if not any("ubuntu" in job.runner(leg).lower() for job in jobs for leg in job.linux_legs):
        return
    first, *others = (variables for job in jobs for variables in _step_variables(job, BUILDS))
    shared = {
        name: value
        for name, value in first.items()
        if all(each.get(name) == value for each in others)
        if is_setting(name) and is_for_the_build(name, value)
        if not any(job.reads(name) for job in jobs)
    }
    migration.carry_variables(jobs[0].file, "environment", shared.items())


def carry_options(setup_py: SetupPy, runs: Sequence[Run], migration: Migration) -> None:
    """Give setup.py each of its options that all the builds have as a variable of that name."""
    for flag, choices in setup_py.choices.items():
        name = flag.lstrip("-").replace("-", "_").upper()
        given = {run.variables.get(name) for run in runs}
        if len(given) == 1 and (value := given.pop()) in choices:
            migration.carry(runs[0].job.file, "config-settings", [f"--build-option={flag}={value}"])


def carry_for_sdist(project: Project, runs: Sequence[Run], migration: Migration) -> None:
    """Carry over the build's switches that a job sets to make only the source distribution."""
    for run in runs:
        if run.did("sdist") and not run.did("wheel", "tests"):
            pairs = run.variables.items()
            own = [
                (name, text)
                for name, text in pairs
                if is_setting(name) and name in project.build_text
            ]
            migration.carry_variables(run.job.file, "sdist-environment", own)


def installed_for(pattern: str, jobs: Sequence[WorkflowJob], directory: Path) -> installs.Installs:
    """What the first job that does this, and says what it needs, installs."""
    found = (installs.of(job.script, directory) for job in jobs if job.does(pattern))
    return next((each for each in found if each.settings("")), installs.Installs())


def carry_lfs(runs: Sequence[Run], migration: Migration) -> None:
    for run in runs:
        if run.did("lfs") and run.is_for_wheels:
            migration.carry_input(run.job.file, "lfs", True)
