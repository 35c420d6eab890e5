"""Carries over the installs and variables of a repository's own jobs, and lists the rest."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from torchship.adopt import installs
from torchship.adopt.existing_docs import PAGES_ARTIFACT
from torchship.adopt.migration import Migration, is_on, is_setting, table, text_of
from torchship.adopt.old_workflows import BUILDS, TESTS, WorkflowJob
from torchship.project.facts import Project, lookup

_LEFT = {
    r"gh-action-pypi-publish|twine upload|(uv|poetry|flit|hatch|pdm) publish": (
        "the upload to PyPI",
        "Remove it once the new workflow publishes, or a tag is uploaded twice.",
    ),
    r"action-gh-release|create-release|upload-release-asset|gh release (create|upload)": (
        "the GitHub Release",
        "Remove it once the new workflow makes the release.",
    ),
    PAGES_ARTIFACT: (
        "the deploy to GitHub Pages",
        "Keep that job: each Pages artifact replaces the whole site, so init adds no second one.",
    ),
    r"codecov|coveralls": (
        "the upload of coverage",
        "With test-coverage, the output coverage-artifact of wheels.yml names the file to upload.",
    ),
    r"conda[- ]build|build_conda": ("conda packages", "Keep that job: torchship makes wheels."),
}
_READ_BY_TOOLS = re.compile(
    r"(C|CXX|CPP|LD|RUST|NVCC_(AP|PRE)PEND_)FLAGS|CMAKE_(ARGS|BUILD_TYPE)|TORCH_CUDA_ARCH_LIST"
)
# These describe one cell, one kind of run or the runner, and the config is for all of them.
_NOT_FOR_ALL = re.compile(
    r"(^|_)(VERSION|NIGHTLY|RELEASE|DEBUG|CUDA|ROCM|XPU|[CG]PU|DEVICES?|ABI|OS|CACHE|DIR|HOME)(_|$)"
    r"|PATH$|^(CI|PYTHON|TORCH|PYTORCH)$|^(GITHUB|ACTIONS|RUNNER|PYTEST|TORCHSHIP)_"
)


def _step_variables(job: WorkflowJob, pattern: str) -> Iterator[dict[str, str]]:
    """The variables of each step that does this."""
    for step in job.steps_that_do(pattern) or [{}]:
        # A step with a condition may not run, and cibuildwheel's container is given none.
        own = {} if "if" in step else table(step.get("env"))
        variables = {} if job.does("cibuildwheel") else job.environment | own
        yield {name: job.resolved(value) for name, value in variables.items()}


def _is_read_by(job: WorkflowJob, name: str) -> bool:
    return bool(re.search(rf"(\$\{{?|\benv\.){re.escape(name)}\b", str(job.body)))


def _carry_shared(
    jobs: Sequence[WorkflowJob],
    pattern: str,
    key: str,
    is_clear: Callable[[str, str], bool],
    migration: Migration,
) -> set[str]:
    """Carry over the variables that every such step has with one value. Returns their names."""
    jobs = [job for job in jobs if job.linux_legs and job.does(pattern)]
    # What holds only on the project's own machines may not hold on GitHub's.
    if not any("ubuntu" in job.runner(leg).lower() for job in jobs for leg in job.linux_legs):
        return set()
    first, *others = (variables for job in jobs for variables in _step_variables(job, pattern))
    shared = {
        name: value
        for name, value in first.items()
        if all(each.get(name) == value for each in others)
        if is_setting(name) and is_clear(name, value)
        if not any(_is_read_by(job, name) for job in jobs)
    }
    migration.carry_variables(jobs[0].file, key, shared.items())
    return set(shared)


def carry_variables(project: Project, jobs: Sequence[WorkflowJob], migration: Migration) -> None:
    recipes = project.build_text + text_of(project.directory / "CMakeLists.txt")

    def is_for_the_build(name: str, value: str) -> bool:
        is_own = re.search(rf"\b{re.escape(name)}\b", recipes) and not _NOT_FOR_ALL.search(name)
        return bool(is_own or _READ_BY_TOOLS.fullmatch(name)) and not re.search("[$/]", value)

    def is_for_the_tests(name: str, value: str) -> bool:
        is_word = re.fullmatch(r"[\w.,:+-]+", value)
        return bool(is_word) and not (_NOT_FOR_ALL.search(name) or _READ_BY_TOOLS.fullmatch(name))

    done = _carry_shared(jobs, BUILDS, "environment", is_for_the_build, migration)
    done |= _carry_shared(jobs, TESTS, "test-environment", is_for_the_tests, migration)
    left: dict[str, set[str]] = {}
    for job in jobs:
        if job.linux_legs and (job.does(BUILDS) or job.does(TESTS)):
            given = [job.environment, *(table(step.get("env")) for step in job.steps)]
            names = {name for each in given for name in each if is_setting(name)}
            left[job.file] = left.get(job.file, set()) | names - done
    for file, names in left.items():
        if names:
            migration.leave(
                file,
                f"the variables {', '.join(sorted(names))}",
                "Put those that still matter into environment or test-environment.",
            )


def installed_for(pattern: str, jobs: Sequence[WorkflowJob], directory: Path) -> installs.Installs:
    """What the first job that does this, and says what it needs, installs."""
    found = (installs.of(job.script, directory) for job in jobs if job.does(pattern))
    return next((each for each in found if each.settings("")), installs.Installs())


def carry(jobs: Sequence[WorkflowJob], migration: Migration) -> None:
    for job in jobs:
        for pattern, (what, why) in _LEFT.items():
            if job.does(pattern):
                migration.leave(job.file, what, why)
        with_lfs = any(is_on(lookup(step, "with", "lfs")) for step in job.steps)
        if with_lfs and (job.does(BUILDS) or job.does(TESTS)):
            migration.carry_input(job.file, "lfs", True)
