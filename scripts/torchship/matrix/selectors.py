"""The plan's own rules, which select cells. They also know events and torch-version's words."""

from __future__ import annotations

from dataclasses import replace

from torchship.compat.test_infra.fields import cell_fields
from torchship.core import github
from torchship.core.errors import BadInputError, nearest
from torchship.core.repeat import EVENTS
from torchship.matrix.commands import MatrixOptions
from torchship.matrix.rules import Fields, Rule, Term, wants_few_rows
from torchship.model.cell import Cell, Compiler, Platform, Python, Torch
from torchship.model.versions import WORDS

RULE_KEYS = frozenset(cell_fields(Cell(Python(12), Torch("2.0"), Compiler(), Platform())))
EVENT = "event"
_WORD = "torch_word"


def fields(cell: Cell) -> Fields:
    return {**cell_fields(cell), _WORD: cell.word}


def _on_words(term: Term, rule: Rule) -> Term:
    listed = {*term.values, *term.refused}
    if term.key != "torch_version" or listed.isdisjoint(WORDS):
        return term
    if term.bounds or not listed.issubset(WORDS):
        raise BadInputError(
            f"The rule {rule.text!r} mixes words and numbers for torch_version.",
            fix="Write one rule for the words and one for the numbers.",
        )
    return Term(_WORD, term.values, refused=term.refused)


def event_of(options: MatrixOptions) -> str:
    """The event that rules see. A local run has none, nor has a pull request that asks for all."""
    asked = options.version
    event = github.event() or github.Event("push" if asked.ref else "")
    event = replace(event, name=asked.event.lower().replace("-", "_") or event.name)
    if event.is_pull_request:
        return "pull_request" if wants_few_rows(event, options.full_matrix_label) else ""
    return event.name


def names_event(rule: Rule) -> bool:
    return any(term.key == EVENT for term in rule.terms)


def for_event(rule: Rule, event: str) -> Rule | None:
    """The rule's other terms, or None if it is for other events."""
    met = (event and term.matches({EVENT: event}) for term in rule.terms if term.key == EVENT)
    return replace(rule, terms=tuple(t for t in rule.terms if t.key != EVENT)) if all(met) else None


def _check_events(term: Term, rule: Rule) -> None:
    for name in (*term.values, *term.refused, *(bound.sign for bound in term.bounds)):
        if not any(Term(EVENT, (name,)).matches({EVENT: each}) for each in EVENTS):
            raise BadInputError(
                f"{name!r} in the rule {rule.text!r} is not an event.",
                fix=nearest(name, EVENTS),
            )


def parse(written: object, *, events: bool = False) -> Rule:
    """With `events`, the rule may name the event."""
    rule = Rule.parse(written, RULE_KEYS | {EVENT})
    if names_event(rule) and not events:
        raise BadInputError(
            f"The rule {rule.text!r} names an event, which only overrides and allow-failure may.",
            fix="To build fewer cells for a pull request, set pull-request-cells.",
        )
    for term in rule.terms:
        if term.key == EVENT:
            _check_events(term, rule)
    return replace(rule, terms=tuple(_on_words(term, rule) for term in rule.terms))
