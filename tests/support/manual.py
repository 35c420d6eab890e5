"""The pages of the manual, split into prose and fenced blocks."""

import functools
import re
import textwrap
from dataclasses import dataclass

from support import ROOT

PAGES = [ROOT / "README.md", *sorted([*ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/*.md")])]
_FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Passage:
    place: str
    text: str


def _passage(page, offset, text):
    line = page.read_text().count("\n", 0, offset) + 1
    return Passage(f"{page.relative_to(ROOT)}:{line}", text)


def blocks(*languages):
    for page in PAGES:
        for found in _FENCE.finditer(page.read_text()):
            if found[2] in languages:
                yield _passage(page, found.start(), textwrap.dedent(found[3]))


@functools.cache
def prose(page):
    """The page with its fenced blocks blanked, so that everything else stays in its place."""
    return _FENCE.sub(lambda found: re.sub(r".", " ", found[0]), page.read_text())


def in_prose(pattern):
    """The first group of each match, on every page."""
    for page in PAGES:
        for found in re.finditer(pattern, prose(page), re.MULTILINE):
            yield _passage(page, found.start(), found[1])


def faults(passages, judge):
    """What `judge` yields for each passage's text, with the place."""
    passages = list(passages)
    assert passages, "The manual has nothing of this kind, so the test's pattern must be wrong."
    return [f"{each.place}: {fault}" for each in passages for fault in judge(each.text)]
