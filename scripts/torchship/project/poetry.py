"""Poetry's own way to write requirements, in the words of PEP 440."""

from __future__ import annotations

import re

from torchship.project.reading import lookup

_CLAUSE = re.compile(r"(\^|~=?|[<>=!]=?)?\s*(\d{1,9}(?:\.\d{1,9}){0,3})(\.\*)?")


def _clause(sign: str, version: str, wildcard: str) -> str:
    numbers = list(map(int, version.split(".")))
    if sign == "^":
        fixed = next((place for place, number in enumerate(numbers) if number), len(numbers) - 1)
    elif sign == "~":
        fixed = min(1, len(numbers) - 1)
    else:
        return f"{'==' if sign in ('', '=') else sign}{version}{wildcard}"
    return f">={version},<{'.'.join(map(str, [*numbers[:fixed], numbers[fixed] + 1]))}"


def specifier(written: object) -> str:
    """Poetry's constraint as a PEP 440 specifier.

    Empty, which allows every version, for what one specifier cannot say, such as `a || b`.
    """
    if isinstance(written, dict) and not written.keys() - {"version", "source", "extras"}:
        written = written.get("version")
    if not isinstance(written, str) or _CLAUSE.sub("", written).strip(", "):
        return ""
    clauses = [_clause(*parts) for parts in _CLAUSE.findall(written)]
    is_valid = not any(re.fullmatch(r"[<>~].*\*|![^=].*|~=\d+", each) for each in clauses)
    return ",".join(clauses) if is_valid else ""


def requires_python(pyproject: object) -> str:
    text = specifier(lookup(pyproject, "tool", "poetry", "dependencies", "python"))
    # For Python alone, Poetry takes 3.11 to mean all of its patches.
    return f"{text}.*" if re.fullmatch(r"==\d+(\.\d+)?", text) else text


def requirements(pyproject: object) -> list[str]:
    """The dependencies that hold on every Python and platform."""
    listed = lookup(pyproject, "tool", "poetry", "dependencies")
    return [
        name + specifier(written)
        for name, written in (listed.items() if isinstance(listed, dict) else ())
        if name != "python" and not isinstance(written, list)
        if not any(lookup(written, key) for key in ("optional", "python", "platform", "markers"))
    ]
