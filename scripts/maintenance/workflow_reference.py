"""The reusable workflows' inputs, secrets and outputs, from their YAML."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

import yaml

from maintenance import ROOT, option_reference, workflow_blocks
from maintenance.option_reference import row
from torchship.core.options import Command

PAGE = ROOT / "docs/workflows.md"
_SHARED = "Shared by several workflows"
_KINDS = ("Input", "Secret", "Output")

# Its kind, name and meaning.
Entry = tuple[str, str, str]


def _defaults(call: dict[str, Any]) -> dict[Entry, str]:
    found = {}
    for kind in _KINDS:
        for name, entry in call.get(f"{kind.lower()}s", {}).items():
            value = entry.get("default", "")
            default = value if isinstance(value, str) else json.dumps(value)
            default = "required" if entry.get("required") else default and f"`{default}`"
            found[kind, name, " ".join(entry["description"].split())] = default
    return found


def _tables(entries: dict[Entry, str]) -> list[str]:
    lines = []
    for kind in _KINDS:
        names: dict[str, list[str]] = {}
        for entry in (each for each in entries if each[0] == kind):
            names.setdefault(entry[2], []).append(_named(f"`{entry[1]}`", entries[entry]))
        if rows := [row(", ".join(each), meaning) for meaning, each in names.items()]:
            lines += [row(kind, "Meaning"), "|---|---|", *rows, ""]
    return lines


def _named(name: str, default: str) -> str:
    return f"{name} ({default})" if default else name


def _workflow(
    entries: dict[Entry, str], options: Collection[Entry], shared: Collection[Entry]
) -> list[str]:
    lines = []
    if linked := [_named(option_reference.link(e[1]), entries[e]) for e in entries if e in options]:
        lines.append(f"- Inputs that are options: {', '.join(linked)}.")
    for kind in _KINDS:
        if names := [
            _named(f"`{e[1]}`", entries[e]) for e in entries if e[0] == kind and e in shared
        ]:
            anchor = _SHARED.lower().replace(" ", "-")
            lines.append(f"- [Shared {kind.lower()}s](#{anchor}): {', '.join(names)}.")
    own = {e: default for e, default in entries.items() if e not in options and e not in shared}
    return [*lines, *([""] if lines else []), *_tables(own)]


def reference(commands: Iterable[Command]) -> str:
    workflows = {
        # YAML reads the key `on` as true.
        path.name: _defaults(yaml.safe_load(text)[True]["workflow_call"])
        for path, text in sorted(workflow_blocks.generated().items())
    }
    options = {
        ("Input", name, option_reference.description(each))
        for name, uses in option_reference.by_name(commands).items()
        for each in uses.values()
    }
    counts = Counter(e for entries in workflows.values() for e in entries if e not in options)
    # Only a name's commonest meaning is shared, so that the name alone finds its row.
    commonest = {e[:2]: e for e, count in reversed(counts.most_common()) if count > 1}
    shared = sorted(commonest.values())
    lines = []
    for name, entries in workflows.items():
        lines += [f"### {name}", "", *_workflow(entries, options, shared)]
    return "\n".join([*lines, f"### {_SHARED}", "", *_tables(dict.fromkeys(shared, ""))]).rstrip()
