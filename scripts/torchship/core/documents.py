"""TOML, YAML and JSON as people write them, within fixed limits.

TOML floats and all YAML scalars stay text, so an unquoted 3.10 is never read as 3.1.
"""

from __future__ import annotations

import functools
import itertools
import json
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torchship.core.errors import BadInputError

DEPTH_LIMIT = 50
YAML_NODE_LIMIT = 200_000
# What copying from a web page or a chat leaves in place of a space, or beside one.
_ODD_SPACE = "[\u00a0\u2000-\u200b\u202f\u205f\u2060\u3000]"
# YAML reads these as part of the text, where a plain space would have given it structure.
_MISPLACED_IN_YAML = re.compile(rf"(^-?|:){_ODD_SPACE}|{_ODD_SPACE}$")
# An unclosed string matches too, so that no text is scanned twice.
_TOML_STRING_OR_COMMENT = (
    r'''(?s)""".*?(?:"{3,5}|\Z)|"[^"\n]*"?|''' r"""'''.*?(?:'{3,5}|\Z)|'[^'\n]*'?|#[^\n]*"""
)


def _pasting_fix(text: str, *lines: int | None) -> str:
    """The fix for what pasting left on one of these lines, or ''."""
    wanted = set(lines)
    for number, line in enumerate(text.split("\n"), 1):
        if number not in wanted:
            continue
        if line.lstrip().startswith("```"):
            return "Remove the ``` lines: they are Markdown's fence, and not part of the text."
        if found := re.search(_ODD_SPACE, line):
            name = f"{unicodedata.name(found[0]).lower()} (U+{ord(found[0]):04X})"
            return f"Replace the {name} in line {number} with a plain space."
    return ""


def _too_deep(source: Path | str, line: int | None = None) -> BadInputError:
    return BadInputError(
        f"This is nested more than {DEPTH_LIMIT} levels deep.",
        fix="Flatten it.",
        file=source,
        line=line,
    )


def _within_depth(document: Any, source: Path | str) -> Any:
    level = [document]
    for _ in range(DEPTH_LIMIT + 1):
        level = [
            child
            for node in level
            if isinstance(node, dict | list)
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, dict | list)
        ]
        if not level:
            return document
    raise _too_deep(source)


def _check_toml_keys(text: str, source: Path | str) -> None:
    """Count the dots in keys first: tomllib's memory grows with the square of a key's length."""
    # A table's header and a key below it add up, so one of them has half of the dots.
    if all(line.count(".") < DEPTH_LIMIT // 2 for line in text.split("\n")):
        return
    unescaped = re.sub(r'\\[\\"]', "_", text)
    bare = re.sub(_TOML_STRING_OR_COMMENT, lambda m: "_" + "\n" * m[0].count("\n"), unescaped)
    table = brackets = 0
    for number, line in enumerate(bare.split("\n"), 1):
        dots = [part.count(".") for part in re.split("[=,]", line)]
        if not brackets and line.lstrip().startswith("["):
            table = dots[0] + 1
        elif not brackets and "=" in line:
            dots[0] += table
        if max(table, max(dots)) > DEPTH_LIMIT:
            raise _too_deep(source, number)
        brackets += sum(map(line.count, "[{")) - sum(map(line.count, "]}"))


@functools.lru_cache(maxsize=4)
def parse_toml(text: str, source: Path | str) -> Mapping[str, Any]:
    """Read TOML. One command reads pyproject.toml many times, so callers share the result."""
    import tomllib

    _check_toml_keys(text, source)
    try:
        document: dict[str, Any] = _within_depth(tomllib.loads(text, parse_float=str), source)
        # Python limits the digits of a hexadecimal number only when it is turned into text.
        repr(document)
    except ValueError as error:
        found = re.search(r"at line (\d+)", str(error))
        line = int(found[1]) if found else None
        raise BadInputError(
            f"This is not valid TOML: {error}.",
            fix=_pasting_fix(text, line)
            or 'Correct that place. Text needs plain quotes, as in "2.13.0".',
            file=source,
            line=line,
        ) from error
    except RecursionError as error:
        raise _too_deep(source) from error
    return document


def _json_depth(text: str) -> int:
    brackets = re.findall(r"[][{}]", re.sub(r'"(?:[^"\\]|\\.)*+"?', "", text))
    return max(itertools.accumulate(1 if each in "[{" else -1 for each in brackets), default=0)


def parse_json(text: str, source: Path | str, **hooks: Any) -> Any:
    """Read JSON. `hooks` are those of `json.loads`, such as `parse_float=str`."""
    try:
        return _within_depth(json.loads(text, **hooks), source)
    except ValueError as error:
        # The depth at which the parser gives up depends on the Python.
        if _json_depth(text[: getattr(error, "pos", 0)]) > DEPTH_LIMIT:
            raise _too_deep(source) from error
        line = getattr(error, "lineno", None)
        raise BadInputError(
            f"This is not valid JSON: {error}.",
            fix=_pasting_fix(text, line)
            or "Correct that place. JSON needs double quotes, and has no trailing commas.",
            file=source,
            line=line,
        ) from error
    except RecursionError as error:
        raise _too_deep(source) from error


def _yaml_loader() -> Any:
    """The faster loader in C, if PyYAML was built with it."""
    import yaml

    return getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def _check_yaml_events(text: str, source: Path | str) -> None:
    """Count nodes as aliases would expand them, before anything is built."""
    import yaml

    sizes: dict[str, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    count = 0
    for event in yaml.parse(text, Loader=_yaml_loader()):
        line = event.start_mark.line + 1 if event.start_mark else None
        plain = event.value if isinstance(event, yaml.ScalarEvent) and not event.style else ""
        if line and _MISPLACED_IN_YAML.search(plain):
            raise BadInputError(
                "This holds a character that only looks like a space.",
                fix=_pasting_fix(text, *range(line, text.count("\n") + 2)),
                file=source,
                line=line,
            )
        if isinstance(event, yaml.AliasEvent):
            inside_itself = any(anchor == event.anchor for anchor, _ in open_nodes)
            count += YAML_NODE_LIMIT if inside_itself else sizes.get(event.anchor or "", 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, count))
            count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_nodes.pop()
            sizes[anchor or ""] = count - before
        else:
            count += 1
        if len(open_nodes) > DEPTH_LIMIT:
            raise _too_deep(source, line)
        if count > YAML_NODE_LIMIT:
            raise BadInputError(
                f"This expands to more than {YAML_NODE_LIMIT:,} values.",
                fix="Use fewer aliases, and none inside its own anchor.",
                file=source,
                line=line,
            )


def parse_yaml(text: str, source: Path | str) -> Any:
    """Read YAML into lists, mappings and text, or None if empty. A repeated key is refused."""
    import yaml

    def build(node: yaml.Node) -> Any:
        if isinstance(node, yaml.SequenceNode):
            return [build(item) for item in node.value]
        if not isinstance(node, yaml.MappingNode):
            return node.value
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in mapping:
                raise BadInputError(
                    "This key is repeated, or is not plain text.",
                    fix="Give each key once.",
                    file=source,
                    line=key.start_mark.line + 1,
                )
            mapping[key.value] = build(value)
        merged = mapping.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if isinstance(defaults, dict):
                mapping = {**defaults, **mapping}
        return mapping

    try:
        _check_yaml_events(text, source)
        root = yaml.compose(text, Loader=_yaml_loader())
        return _within_depth(build(root), source) if root else None
    except RecursionError as error:
        raise _too_deep(source) from error
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        marks = (getattr(error, name, None) for name in ("problem_mark", "context_mark"))
        lines = [mark.line + 1 for mark in marks if mark]
        raise BadInputError(
            f"This is not valid YAML: {getattr(error, 'problem', None) or error}.",
            fix=_pasting_fix(text, *lines)
            or "Correct that place. Indent with spaces, and quote text that holds ': '.",
            file=source,
            line=lines[0] if lines else None,
        ) from error
