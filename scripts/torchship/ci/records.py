"""How each job of a matrix ended. GitHub hands on only one result for all of them."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from torchship.ci import rows
from torchship.ci.commands import RecordOptions
from torchship.core import documents, files
from torchship.core.errors import BadInputError
from torchship.core.options import Outputs

FORMAT = 1


@dataclass(frozen=True)
class Record:
    """`artifact` names the wheel that the job built or tested. `wheels` has sizes by file name."""

    artifact: str
    cell: str
    stage: str
    status: str
    note: str = ""
    wheels: dict[str, int] = field(default_factory=dict)


def record_cell(options: RecordOptions) -> Outputs:
    row = rows.parse_row(options.cell)
    if not (row.get("artifact_name") and row.get("name")):
        raise BadInputError(
            "cell has no name or no artifact_name.", fix="Pass a row of generate-matrix."
        )
    built = sorted(options.wheels_dir.glob("*.whl")) if options.wheels_dir else []
    record = Record(
        str(row["artifact_name"]),
        str(row["name"]),
        options.stage,
        options.status,
        options.note,
        {path.name: path.stat().st_size for path in built},
    )
    job = f"{record.stage}-{files.fingerprint(record.artifact, record.cell)[:8]}"
    name = f"record-{rows.legal(record.artifact)}-{job}"
    path = options.output_dir / f"{job}.json"
    files.write_text(path, json.dumps({"format": FORMAT, **asdict(record)}))
    return {"artifact": name, "file": path.absolute()}


def read(path: Path) -> Record:
    """The library's own code ran in the job that wrote it, so it is checked like any input."""
    data = documents.parse_json(files.read_text(path), path)
    try:
        if data["format"] == FORMAT:
            texts = {key: str(data[key]) for key in ("artifact", "cell", "stage", "status", "note")}
            sizes = {name: int(size) for name, size in data["wheels"].items()}
            return Record(**texts, wheels=sizes)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        pass
    raise BadInputError(
        f"This is not a record of format {FORMAT}.",
        fix="Let the same torchship run record-cell and gate.",
        file=path,
    )
