"""Copies each lint job that an old job waited for, so that the new workflow waits for it too."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from torchship.adopt.migration import text_of
from torchship.adopt.old_workflows import WorkflowJob
from torchship.adopt.runs import Run
from torchship.core import documents
from torchship.core.errors import BadInputError

_LINTS = r"(?m)^(?!.*\binstall\b).*\b(pre-commit|ruff|flake8|mypy|black|isort|pylint|lint)\b"
_OWN_KEYS = {"name", "runs-on", "steps", "strategy", "timeout-minutes", "env", "defaults"}
_TAKEN_NAMES = {"wheels", "coverage", "keep-alive", "publish", "release"}
# A copy starts on more events, and has no right to write.
_OF_ITS_WORKFLOW = re.compile(
    r"\b(secrets|github|inputs|needs)[.\[]|GITHUB_|'if':|git push|auto-?commit|upload-artifact"
)


def _stands_alone(run: Run) -> bool:
    job = run.job
    return (
        bool(run.platform and job.does(_LINTS) and re.fullmatch(r"[A-Za-z][\w-]*", job.name))
        and not (run.does or job.caller or job.name in _TAKEN_NAMES)
        and job.body.keys() <= _OWN_KEYS
        and not job.workflow.keys() & {"env", "defaults"}
        and not _OF_ITS_WORKFLOW.search(str(job.body))
    )


def _text(job: WorkflowJob, root: Path) -> str:
    """The job as it is written, or '' if those lines alone mean something else."""
    path = root / ".github/workflows" / job.file
    if found := re.search(rf"(?m)^  {job.name}:.*\n(   .*\n| *\n| *#.*\n)+", f"{text_of(path)}\n"):
        with suppress(BadInputError):
            if documents.parse_yaml(found[0], path) == {job.name: job.body}:
                return f"{found[0].rstrip()}\n"
    return ""


def copies(runs: Sequence[Run], root: Path) -> dict[WorkflowJob, str]:
    awaited = {(e.job.file, name) for e in runs if e.is_for_wheels for name in e.job.needed}
    own = [run for run in runs if (run.job.file, run.job.name) in awaited]
    unfit = {run.job for run in own if not _stands_alone(run)}
    by_name = {run.job.name: run.job for run in own if run.job not in unfit}
    return {job: text for job in by_name.values() if (text := _text(job, root))}
