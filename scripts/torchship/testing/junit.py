"""JUnit XML: read from test programs such as GoogleTest's, and written for other tools."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

from torchship.core.errors import BadInputError
from torchship.testing.results import SIZE_LIMIT, Case, Outcome, count

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
# Maven Surefire's spelling of a test that passed on a rerun is the one that tools know.
_MARKS: dict[str, Outcome] = {
    "failure": "failed",
    "error": "failed",
    "flakyFailure": "flaky",
    "flakyError": "flaky",
    "skipped": "skipped",
}
_TAGS = {"failed": "failure", "flaky": "flakyFailure", "skipped": "skipped"}


def _number(text: str | None) -> float:
    try:
        number = float(text or 0)
    except ValueError:
        return 0
    return number if math.isfinite(number) and number > 0 else 0


def _case(element: ElementTree.Element) -> Case:
    outcome: Outcome = "skipped" if element.get("status") in ("notrun", "disabled") else "passed"
    message = ""
    for tag, meaning in _MARKS.items():
        if (mark := element.find(tag)) is not None:
            summary, text = mark.get("message", ""), mark.text or ""
            outcome = meaning
            message = text if text.startswith(summary) else f"{summary}\n{text}".strip()
            break
    name = "::".join(filter(None, (element.get("classname"), element.get("name"))))
    seconds, line = _number(element.get("time")), int(_number(element.get("line")))
    return Case(name, outcome, message[:8000], seconds, element.get("file", ""), line)


def read(path: Path) -> list[Case]:
    fix = "Have the test program write JUnit XML there, or write this file elsewhere."
    if path.stat().st_size > SIZE_LIMIT:
        raise BadInputError(f"This is larger than {SIZE_LIMIT >> 20} MiB.", fix=fix, file=path)

    def refuse_entity(*_: object) -> None:
        raise BadInputError("JUnit XML may not declare entities.", fix=fix, file=path)

    builder = ElementTree.TreeBuilder()
    parser = expat.ParserCreate()
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(path.read_bytes().lstrip(), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise BadInputError(f"This is not valid XML: {error}.", fix=fix, file=path) from error
    return [_case(element) for element in builder.close().iter("testcase")]


def _add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    spelt = {key: _NOT_XML.sub("?", str(value)) for key, value in attributes.items() if value != ""}
    return ElementTree.SubElement(parent, tag, spelt)


def render(cases: Sequence[Case]) -> str:
    root = ElementTree.Element("testsuites")
    for name in dict.fromkeys(case.suite for case in cases):
        members = [case for case in cases if case.suite == name]
        counts = count(members)
        suite = _add(
            root,
            "testsuite",
            name=name or "tests",
            tests=len(members),
            failures=counts["failed"],
            errors=0,
            skipped=counts["skipped"],
            time=f"{sum(case.seconds for case in members):.3f}",
        )
        for case in members:
            group, _, test = case.name.partition("::")
            element = _add(
                suite,
                "testcase",
                classname=group if test else "",
                name=test or case.name,
                time=f"{case.seconds:.3f}",
                file=case.file,
                line=case.line or "",
            )
            if tag := _TAGS.get(case.outcome):
                _add(element, tag, message=case.reason).text = _NOT_XML.sub("?", case.message)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
