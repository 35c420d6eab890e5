"""What a run shows about the torches and Pythons that a library works with."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from packaging.version import Version

from torchship.core import report
from torchship.model.cell import Cell, Python, Variant


@dataclass(frozen=True)
class Point:
    """A cell's place in the table of torch by Python. `torch` has no label."""

    python: Python
    torch: str
    variant: Variant

    def __post_init__(self) -> None:
        Version(self.torch)

    @classmethod
    def of(cls, cell: Cell) -> Point:
        return cls(cell.python, cell.torch.public_version, cell.variant)


@dataclass(frozen=True)
class Outcome:
    """How one build or test ended. A build that succeeded is `built`.

    `broke` is a failure of the library's own build or tests, and `failed` is any other.
    `lowered` are the requirements that a test had at their lowest.
    """

    point: Point
    state: Literal["built", "passed", "broke", "failed"]
    may_fail: bool = False
    lowered: tuple[str, ...] = ()

    @property
    def is_failure(self) -> bool:
        return self.state in ("broke", "failed")


def _box(outcomes: Sequence[Outcome]) -> str:
    """The text of one box of the table. Compilers, platforms and shards share a box."""
    judged = [each for each in outcomes if each.state != "built"]
    if not (failures := [each for each in judged if each.is_failure]):
        return "passed" if judged else "built" if outcomes else "-"
    word = "failed, allowed" if all(each.may_fail for each in failures) else "FAILED"
    return word if failures == judged else f"{word} ({len(failures)} of {len(judged)})"


def _show_table(outcomes: Sequence[Outcome]) -> None:
    boxes: dict[Point, list[Outcome]] = defaultdict(list)
    for each in outcomes:
        boxes[each.point].append(each)
    if len(boxes) < 2:
        return
    pythons = sorted({point.python for point in boxes})
    builds = {(point.torch, point.variant) for point in boxes}
    rows = [
        (f"{torch} {variant}", *(_box(boxes[Point(python, torch, variant)]) for python in pythons))
        for torch, variant in sorted(builds, key=lambda build: (Version(build[0]), build[1]))
    ]
    report.table("Torch by Python", ("Torch", *map(str, pythons)), rows)


def _lowered(outcomes: Iterable[Outcome]) -> str:
    return ", ".join(dict.fromkeys(name for each in outcomes for name in each.lowered))


def _are_neighbours(older: Version, newer: Version) -> bool:
    """Whether no minor of torch lies between the two."""
    following = (2, 0) if older.release[:2] == (1, 13) else (older.major, older.minor + 1)
    return (newer.major, newer.minor) <= following


def _false_torch_bound(outcomes: Sequence[Outcome], requirement: str) -> str:
    """A warning if the lower bound on torch is false.

    A release on which nothing works, below one on which some cell does, disproves it.
    """
    releases: dict[Version, dict[Point, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
    for each in outcomes:
        if not (version := Version(each.point.torch)).is_prerelease:
            releases[version][each.point].append(each)

    best = "passed" if any(each.state == "passed" for each in outcomes) else "built"

    def has_good_point(version: Version) -> bool:
        return best in map(_box, releases[version].values())

    good = min(filter(has_good_point, releases), default=None)
    broken = {
        version: found
        for version, points in sorted(releases.items())
        if good and version < good
        if (found := [each for box in points.values() for each in box if each.state == "broke"])
    }
    if not (good and broken):
        return ""
    listed = ", ".join(map(str, broken))
    verb = "passed" if best == "passed" else "was built"
    finding = f"The library fails on torch {listed}, and {good} is the oldest on which it {verb}."
    if all(each.lowered for found in broken.values() for each in found):
        lowered = _lowered(each for found in broken.values() for each in found)
        return f"A lower bound is false, that of torch or of one of these: {lowered}. {finding}"
    claim = f"The lower bound of torch{requirement} is false. " if requirement else ""
    if not _are_neighbours(last := max(broken), good):
        return (
            f"{claim}{finding} The releases between {last} and {good} are untested. Find the true "
            'bound with torch-version = "all" or `torchship bisect`, or mend the library.'
        )
    return f"{claim}{finding} Require torch>={good}, or mend the library."


def _false_other_bound(outcomes: Sequence[Outcome]) -> str:
    """A warning if another requirement's lower bound is false.

    Only a pass with the newest versions, on the same torch, clears torch of the blame.
    """
    usual = [each for each in outcomes if not each.lowered]
    cleared = {each.point.torch for each in usual if each.state == "passed"}
    cleared -= {each.point.torch for each in usual if each.is_failure}
    lowered = _lowered(e for e in outcomes if e.state == "broke" and e.point.torch in cleared)
    return lowered and (
        f"The lower bound of one of these is false: {lowered}. The tests fail with them, and pass "
        "with the newest versions on the same torch."
    )


def show(outcomes: Sequence[Outcome], torch_requirement: str) -> None:
    _show_table(outcomes)
    for finding in (_false_torch_bound(outcomes, torch_requirement), _false_other_bound(outcomes)):
        if finding:
            report.warning(finding)
            report.summary("Lower bound", finding)
