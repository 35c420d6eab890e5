"""How each job of a matrix ended. GitHub hands on only one result for all of them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from torchship.ci.commands import RecordOptions
from torchship.core import files, github, stored, values
from torchship.core.errors import BadInputError
from torchship.core.options import Outputs
from torchship.core.redaction import redact
from torchship.matrix.outcomes import Outcome, Point
from torchship.model.row import Row, fields_of, legal
from torchship.testing import results
from torchship.testing.results import Results

# Beside a record, under its name. An earlier gate reads every JSON file there as a record.
_COVERAGE = ".coverage"


@dataclass(frozen=True)
class JobRecord:
    """How one job ended.

    `artifact` names the wheel that the job built or tested. `wheels` has sizes by file name.

    `broke` says that a failure is of the library's own build or tests.
    """

    FORMAT: ClassVar[int] = 1

    artifact: str
    cell: str
    stage: str
    status: str
    note: str = ""
    wheels: dict[str, int] = field(default_factory=dict)
    attempt: int = 1
    shard: str = ""
    may_fail: bool = False
    broke: bool = False
    point: Point | None = None
    lowered: tuple[str, ...] = ()
    torch_requirement: str = ""

    @property
    def job(self) -> tuple[str, ...]:
        return self.stage, self.artifact, self.cell, self.shard

    @property
    def outcome(self) -> Outcome | None:
        """How its cell fared; None for a row that was not planned here."""
        if self.point is None:
            return None
        outcome = Outcome(self.point, "failed", self.may_fail, self.lowered)
        if self.status == "success":
            return replace(outcome, state="built" if self.stage == "build" else "passed")
        return replace(outcome, state="broke") if self.broke else outcome


def record_cell(options: RecordOptions) -> Outputs:
    row = fields_of(options.cell)
    if not (row.get("artifact_name") and row.get("name")):
        raise BadInputError(
            "cell has no name or no artifact_name.", fix="Pass a row of generate-matrix."
        )
    built = sorted(options.wheels_dir.glob("*.whl")) if options.wheels_dir else []
    left = options.results_dir and stored.recall(Results, options.results_dir / results.FILE_NAME)
    tested = left or Results()
    record = JobRecord(
        str(row["artifact_name"]),
        str(row["name"]),
        options.stage,
        options.status,
        redact(options.note),
        {path.name: path.stat().st_size for path in built},
        github.attempt(),
        shard=str(row.get("shard") or ""),
        may_fail=values.boolean(row.get("allow_failure", False)),
        broke=bool(options.failed or tested.having("failed")),
        point=Point.of(Row.from_json(row).cell) if "torch" in row else None,
        lowered=tuple(tested.lowered),
        torch_requirement=str(row.get("torch_requirement") or ""),
    )
    job = f"{record.stage}-{files.fingerprint(*filter(None, record.job[1:]))[:8]}"
    # GitHub keeps each attempt's artifacts, and cannot tell which of one name is the newest.
    if record.attempt > 1:
        job += f".attempt-{record.attempt}"
    name = f"record-{legal(record.artifact)}-{job}"
    paths = [options.output_dir.absolute() / f"{job}.json"]
    stored.write(paths[0], record)
    if tested.coverage:
        paths.append(paths[0].with_suffix(_COVERAGE))
        stored.write(paths[1], tested.only_coverage())
    return {"artifact": name, "file": paths[0], "files": "\n".join(map(str, paths))}


def read(path: Path) -> JobRecord:
    """Read a record.

    The library's own code ran in the job that wrote it, so it is checked like any input.
    """
    refusal = f"This is not a record of format {JobRecord.FORMAT}."
    return stored.read(JobRecord, path, refusal, "Let the same torchship run record-cell and gate.")


def newest(found: Mapping[Path, JobRecord]) -> dict[Path, JobRecord]:
    """Each job's last attempt. A job that was not run again has only an earlier one."""
    in_order = sorted(found.items(), key=lambda item: item[1].attempt)
    last = {each.job: each.attempt for _, each in in_order}
    return {path: each for path, each in in_order if each.attempt == last[each.job]}


def coverage(paths: Iterable[Path]) -> Results:
    """The merged coverage of the jobs with these records."""
    merged = Results()
    for path in filter(Path.is_file, (each.with_suffix(_COVERAGE) for each in paths)):
        merged.add(results.read(path))
    return merged
