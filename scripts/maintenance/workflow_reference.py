"""The tables of the reusable workflows' inputs, secrets and outputs, from their YAML."""

from __future__ import annotations

import json
from typing import Any

import yaml

from maintenance import ROOT, workflow_blocks

PAGE = ROOT / "docs/workflows.md"


def _table(kind: str, entries: dict[str, Any]) -> list[str]:
    rows = [[kind, "Default", "Meaning"], ["---", "---", "---"]]
    for name, entry in entries.items():
        value = entry.get("default", "")
        default = value if isinstance(value, str) else json.dumps(value)
        default = "required" if entry.get("required") else default and f"`{default}`"
        rows.append([f"`{name}`", default, " ".join(entry["description"].split())])
    if kind != "Input":
        rows = [[name, meaning] for name, _, meaning in rows]
    return ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]


def reference() -> str:
    lines = []
    for path, text in sorted(workflow_blocks.generated().items()):
        # YAML reads the key `on` as true.
        call = yaml.safe_load(text)[True]["workflow_call"]
        lines += [f"### {path.name}", ""]
        for kind in ("Input", "Secret", "Output"):
            if entries := call.get(f"{kind.lower()}s"):
                lines += [*_table(kind, entries), ""]
    return "\n".join(lines).rstrip()
