"""Rules that select rows: `key:v1,v2;key2:v3`, with version ranges and globs."""

from __future__ import annotations

import fnmatch
import itertools
import json
import operator
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from torchship.core.errors import BadInputError, nearest
from torchship.core.github import Event

Fields = Mapping[str, Any]
Number = tuple[int, ...]

_FORM = "Write key:value,value;key:value, as in python_version:>=3.10;desired_cuda:cpu,cu13*."
_ORDERS: dict[str, Callable[[Number, Number], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}
_OPERATOR = re.compile(r"(>=|<=|==|!=|~=|=>|=<|>|<)?\s*(.*)", re.DOTALL)
_NUMBERED = re.compile(r"([a-z]*)[-/]?(\d{1,20}(?:\.\d{1,20})*)")


def text_of(value: object) -> str:
    """A field's value as rules see it."""
    if isinstance(value, str):
        return value.strip().lower()
    return "" if value is None else json.dumps(value).lower()


def _numbered(text: str) -> tuple[str, Number] | None:
    """('', (13, 2)) for '13.2-aarch64', and ('cu', (12, 6)) for 'cu126'."""
    if not (found := _NUMBERED.match(text)):
        return None
    number = tuple(map(int, found[2].split(".")))
    if found[1] in ("cu", "cuda"):
        return "cu", divmod(number[0], 10) if len(number) == 1 and number[0] >= 90 else number
    return found[1].removeprefix("v"), number


@dataclass(frozen=True)
class _Bound:
    sign: str
    family: str
    number: Number

    def admits(self, text: str) -> bool:
        found = _numbered(text)
        if found is None or self.family not in ("", found[0]):
            return False
        # A bound speaks only of the parts it names, so 3.12.7 is within <=3.12.
        number = (*found[1], *[0] * len(self.number))[: len(self.number)]
        return _ORDERS[self.sign](number, self.number)


def _equals(pattern: str, text: str) -> bool:
    if pattern == text.removesuffix("-aarch64") or pattern == text:
        return True
    if pattern in ("linux", "macos", "windows") and text.startswith(f"{pattern}-"):
        return True
    if re.search(r"[*?\[]", pattern):
        return fnmatch.fnmatchcase(text, pattern)
    # 3.10 stands for 3.10.19 too, and 2.13.0 for 2.13.0+cpu.
    return bool(re.fullmatch(r"\d+\.[\d.]*\d", pattern)) and text.startswith(
        (f"{pattern}.", f"{pattern}+")
    )


@dataclass(frozen=True)
class Term:
    """Met by any of `values` or by lying within all `bounds`, unless `refused`."""

    key: str
    values: tuple[str, ...] = ()
    bounds: tuple[_Bound, ...] = ()
    refused: tuple[str, ...] = ()
    # Many rows share few values, so each value is judged once.
    _verdicts: dict[str, bool] = field(default_factory=dict, compare=False, repr=False)

    def _admits(self, text: str) -> bool:
        if any(_equals(pattern, text) for pattern in self.refused):
            return False
        if self.bounds and all(bound.admits(text) for bound in self.bounds):
            return True
        return any(_equals(pattern, text) for pattern in self.values) or not (
            self.values or self.bounds
        )

    def matches(self, row: Fields) -> bool:
        value = row.get(self.key)
        for item in value if isinstance(value, list) and value else (value,):
            text = text_of(item)
            if text not in self._verdicts:
                self._verdicts[text] = self._admits(text)
            if self._verdicts[text]:
                return True
        return False


def _term(key: str, listed: Sequence[str], rule: str) -> Term:
    values, bounds, refused = [], [], []
    for item in listed:
        found = _OPERATOR.fullmatch(item.strip().lower())
        assert found
        sign, rest = found[1], found[2].strip("\"'")
        if sign == "!=":
            refused.append(rest)
        elif sign in (None, "=="):
            # A stray comma must not select the rows whose field is empty.
            if item.strip() or len(listed) == 1:
                values.append(rest)
        elif sign in _ORDERS and _NUMBERED.fullmatch(rest) and (number := _numbered(rest)):
            bounds.append(_Bound(sign, *number))
        else:
            raise BadInputError(
                f"{item.strip()!r} in the rule {rule!r} is not a version range.",
                fix="Write one of >=, >, <= and < before a version, as in >=3.10,<3.14.",
            )
    if not (values or bounds or refused):
        raise BadInputError(f"The rule {rule!r} gives no value for {key}.", fix=_FORM)
    return Term(key, tuple(values), tuple(bounds), tuple(refused))


def _plain_key(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def known_key(key: str, keys: Collection[str]) -> str | None:
    """The rows' own spelling of `key`."""
    if key in keys:
        return key
    return next((each for each in keys if _plain_key(each) == _plain_key(key)), None)


@dataclass(frozen=True)
class Rule:
    """Matches a row that meets every term."""

    text: str
    terms: tuple[Term, ...]

    @classmethod
    def parse(cls, written: object, keys: Collection[str] | None = None) -> Rule:
        """Read a rule.

        `written` is text, or a table of keys and values. A key outside `keys` is refused.
        """
        if isinstance(written, Mapping):
            pairs = [(str(key), _listed(value)) for key, value in written.items()]
            text = ";".join(f"{key}:{','.join(listed)}" for key, listed in pairs)
            if empty := next((key for key, listed in pairs if listed == [""]), None):
                raise BadInputError(
                    f"The rule {text!r} gives no value for {empty}.",
                    fix='Give one. Write "==" for a field that is empty.',
                )
        elif isinstance(written, str):
            text = written.strip()
            parts = [part.partition(":") for part in text.split(";") if part.strip()]
            if not all(colon and key.strip() for key, colon, _ in parts):
                raise BadInputError(f"{text!r} is not a rule.", fix=_FORM)
            pairs = [(key.strip(), listed.split(",")) for key, _, listed in parts]
        else:
            raise BadInputError(f"{written!r} is not a rule.", fix=_FORM)
        if not pairs:
            raise BadInputError("A rule is empty.", fix=_FORM)
        terms = []
        for key, listed in pairs:
            if (spelled := key if keys is None else known_key(key, keys)) is None:
                raise BadInputError(
                    f"The rule {text!r} names {key!r}, which no row has.",
                    fix=nearest(key, keys or ()),
                )
            terms.append(_term(spelled, listed, text))
        return cls(text, tuple(terms))

    def matches(self, row: Fields) -> bool:
        return all(term.matches(row) for term in self.terms)

    def closeness(self, row: Fields) -> tuple[int, tuple[bool, ...]]:
        """Orders rows by how many terms they meet; earlier terms break a tie."""
        met = tuple(term.matches(row) for term in self.terms)
        return sum(met), met

    def combinations(self) -> Iterator[Rule]:
        """One rule for each way to pick a single value of every term."""
        choices = [
            [(value, Term(term.key, (value,))) for value in term.values] + _range_choice(term)
            for term in self.terms
        ]
        for picked in itertools.product(*choices):
            text = ";".join(f"{term.key}:{value}" for value, term in picked)
            yield Rule(text, tuple(term for _, term in picked))


def _range_choice(term: Term) -> list[tuple[str, Term]]:
    if term.values and not term.bounds:
        return []
    bounds = [f"{b.sign}{b.family}{'.'.join(map(str, b.number))}" for b in term.bounds]
    text = ",".join([*bounds, *(f"!={value}" for value in term.refused)])
    return [(text, Term(term.key, (), term.bounds, term.refused))]


def _listed(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, list | Mapping) for item in items):
        raise BadInputError(f"{value!r} is not a value or a list of values.", fix=_FORM)
    return [part for item in items for part in text_of(item).split(",")]


def any_match(rules: Sequence[Rule], row: Fields) -> bool:
    return any(rule.matches(row) for rule in rules)


def unmatched(rules: Sequence[Rule], rows: Sequence[Fields]) -> list[Rule]:
    return [rule for rule in rules if not any(map(rule.matches, rows))]


def wants_few_rows(event: Event, full_matrix_labels: Collection[str]) -> bool:
    labels = {label.lower() for label in event.labels}
    return event.is_pull_request and not labels & {label.lower() for label in full_matrix_labels}
