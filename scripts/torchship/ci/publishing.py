"""The decide-publishing command, which is the first job of publish.yml."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from torchship.ci.commands import DecideOptions
from torchship.core import github, report
from torchship.core.errors import BadInputError
from torchship.core.github import Event
from torchship.core.options import Outputs
from torchship.matrix import document
from torchship.model.occasion import NIGHTLY_BRANCH, Occasion

_BY_HAND = "workflow_dispatch"


def _by_event(event: Event) -> bool:
    if event.name in ("schedule", "release"):
        return True
    if event.name not in ("push", _BY_HAND):
        return False
    if event.tag is None:
        by_hand = event.name == _BY_HAND and event.branch == event.default_branch
        return by_hand or event.branch == NIGHTLY_BRANCH
    if event.tag.lower().startswith("v"):
        return True
    if "." in event.tag:
        raise BadInputError(
            "This tag may name a release, and no plan says whether to publish it.",
            fix="Pass the build's output 'matrix', or set 'when'.",
        )
    return False


def _by_plan(rows: Sequence[Mapping[str, Any]], event: Event) -> bool | None:
    """Whether the plan says to publish; None where the rows leave it to the event."""
    planned = [Occasion.from_json(row["occasion"]) for row in rows if "occasion" in row]
    if any(each.publish for each in planned):
        return True
    # test-infra's workflows name their artifacts otherwise, and have no input to ask with.
    could_ask = any(str(row.get("artifact_name")).startswith("wheel-") for row in rows)
    return False if planned and (could_ask or event.name != _BY_HAND) else None


def decide(when: str, matrix: str, event: Event) -> tuple[bool, str]:
    """Whether to publish, and why."""
    if event.is_proposal:
        return False, "this code is not merged yet"
    if when == "never":
        return False, "when is never"
    # Any other text names a file, which only the job that publishes may have.
    is_json = matrix.lstrip().startswith(("{", "["))
    rows = document.parse(matrix, "the input matrix").rows if is_json else None
    if rows == []:
        return False, "the plan has no rows"
    if when == "always":
        return True, "when is always"
    if (planned := _by_plan(rows or (), event)) is not None:
        return planned, "the plan says so"
    return _by_event(event), f"the event is {event.name or 'unknown'} on {event.ref or 'no ref'}"


def decide_publishing(options: DecideOptions) -> Outputs:
    publish, reason = decide(options.when, options.matrix, github.event() or Event())
    report.info(f"This run {'publishes' if publish else 'does not publish'}: {reason}.")
    return {"publish": publish}
