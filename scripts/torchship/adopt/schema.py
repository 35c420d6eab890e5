"""The JSON schema of `[tool.torchship]`, made from the option declarations."""

from __future__ import annotations

import json
import typing
from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal

from torchship.cli import parser, registry
from torchship.core import values
from torchship.core.options import Declared, Options, Outputs, declared
from torchship.matrix.commands import BUILD_KEYS, OVERRIDE_KEYS, TEST_KEYS, CellOptions

Schema = dict[str, Any]

PATH = Path(__file__).with_name("torchship.schema.json")
# A version may be written without quotes.
_SCALAR: Schema = {"type": ["string", "number"]}
_TEXT: Schema = {"type": "string"}


def _any_case(words: Collection[str]) -> Schema:
    """A schema for these words in any letter case, for which its patterns have no flag."""
    spelled = ("".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in word) for word in words)
    return {"type": "string", "pattern": rf"^\s*({'|'.join(sorted(spelled))})\s*$"}


def _of_type(kind: Any, table: Schema | None = None) -> Schema:
    """A schema that accepts what `values.convert` does.

    The usual form comes first, for editors to suggest.
    """
    kind = values.without_none(kind)
    if kind == values.Tables:
        table = table or {"type": "object"}
        return {"anyOf": [{"type": "array", "items": table}, table, _TEXT]}
    if values.is_mapping(kind):
        plain = {"type": ["string", "number", "boolean"]}
        return {"type": ["object", "array", "string"], "additionalProperties": plain}
    if values.is_list(kind):
        return {"anyOf": [{"type": "array", "items": _of_type(typing.get_args(kind)[0])}, _SCALAR]}
    if kind is bool:
        return {"$ref": "#/definitions/switch"}
    if kind in (int, float):
        number = {"type": "integer" if kind is int else "number", "minimum": 0}
        digits = r"\d+" if kind is int else r"\d+(\.\d+)?"
        return {"anyOf": [number, {"type": "string", "pattern": rf"^\s*{digits}\s*$"}]}
    if typing.get_origin(kind) is Literal:
        choices = typing.get_args(kind)
        return {"anyOf": [{"enum": list(choices)}, _any_case(choices)]}
    return _SCALAR


def _table(properties: Schema, **more: Any) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False, **more}


def _override() -> Schema:
    properties = {
        "select": {"description": "The rule for the cells.", "type": ["string", "object"]},
        **{each.name: {"$ref": f"#/properties/{each.name}"} for each in declared(CellOptions)},
        **{name: {"$ref": f"#/properties/{name}"} for name in sorted(BUILD_KEYS | TEST_KEYS)},
        **{name: _of_type(kind) for name, kind in OVERRIDE_KEYS.items()},
    }
    return _table(properties, required=["select"])


def _property(each: Declared) -> Schema:
    default = parser.default_text(each)
    text = f"{each.traits.help} Default: {default}." if default else each.traits.help
    table = {"$ref": "#/definitions/override"} if each.name == "overrides" else None
    form = _of_type(each.type, table)
    # In draft 7, a reference hides the keywords beside it.
    return {"description": text, **({"allOf": [form]} if "$ref" in form else form)}


def schema() -> Schema:
    shared: Schema = {}
    tables: Schema = {}
    for command in registry.commands().values():
        own: Schema = {}
        for each in declared(command.options):
            if each.traits.config == "shared":
                shared.setdefault(each.name, _property(each))
                own[each.name] = {"$ref": f"#/properties/{each.name}"}
            elif each.traits.config == "command":
                own[each.name] = _property(each)
        if own:
            tables[command.name] = _table(own, description=f"Settings for {command.name} alone.")
    for name in shared.keys() & tables.keys():
        shared[name] = {"anyOf": [shared[name], tables.pop(name)]}
    switch = [{"enum": [True, False, 0, 1]}, _any_case(values.TRUE_WORDS | values.FALSE_WORDS)]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "torchship",
        "description": "torchship.toml, or [tool.torchship] in pyproject.toml.",
        **_table(dict(sorted({**shared, **tables}.items()))),
        "definitions": {"switch": {"anyOf": switch}, "override": _override()},
    }


def _lines(node: Any, depth: int) -> str:
    """JSON with lists and references on one line, which keeps the file and its diffs short."""
    if not isinstance(node, dict) or "$ref" in node:
        return json.dumps(node)
    indent = "  " * depth
    entries = [
        f"{indent}  {json.dumps(key)}: {_lines(item, depth + 1)}" for key, item in node.items()
    ]
    return "{\n" + ",\n".join(entries) + f"\n{indent}}}"


def text() -> str:
    return _lines(schema(), 0) + "\n"


def print_schema(_: Options) -> Outputs:
    return {"schema": text().rstrip()}
