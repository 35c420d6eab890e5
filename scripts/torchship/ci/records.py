"""How each job of a matrix ended. GitHub hands on only one result for all of them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from torchship.ci.commands import RecordOptions
from torchship.core import files, github, stored
from torchship.core.errors import BadInputError
from torchship.core.options import Outputs
from torchship.model.row import fields_of, legal


@dataclass(frozen=True)
class JobRecord:
    """`artifact` names the wheel that the job built or tested. `wheels` has sizes by file name."""

    FORMAT: ClassVar[int] = 1

    artifact: str
    cell: str
    stage: str
    status: str
    note: str = ""
    wheels: dict[str, int] = field(default_factory=dict)
    attempt: int = 1


def record_cell(options: RecordOptions) -> Outputs:
    row = fields_of(options.cell)
    if not (row.get("artifact_name") and row.get("name")):
        raise BadInputError(
            "cell has no name or no artifact_name.", fix="Pass a row of generate-matrix."
        )
    built = sorted(options.wheels_dir.glob("*.whl")) if options.wheels_dir else []
    record = JobRecord(
        str(row["artifact_name"]),
        str(row["name"]),
        options.stage,
        options.status,
        options.note,
        {path.name: path.stat().st_size for path in built},
        github.attempt(),
    )
    job = f"{record.stage}-{files.fingerprint(record.artifact, record.cell)[:8]}"
    # GitHub keeps each attempt's artifacts, and cannot tell which of one name is the newest.
    if record.attempt > 1:
        job += f".attempt-{record.attempt}"
    name = f"record-{legal(record.artifact)}-{job}"
    path = options.output_dir / f"{job}.json"
    stored.write(path, record)
    return {"artifact": name, "file": path.absolute()}


def read(path: Path) -> JobRecord:
    """The library's own code ran in the job that wrote it, so it is checked like any input."""
    refusal = f"This is not a record of format {JobRecord.FORMAT}."
    return stored.read(JobRecord, path, refusal, "Let the same torchship run record-cell and gate.")


def newest(found: Iterable[JobRecord]) -> list[JobRecord]:
    """Each job's last attempt. A job that was not run again has only an earlier one."""
    in_order = sorted(found, key=lambda record: record.attempt)
    last = {(each.stage, each.artifact, each.cell): each.attempt for each in in_order}
    return [each for each in in_order if each.attempt == last[each.stage, each.artifact, each.cell]]
