"""What starts the old jobs, and the events of the workflow that takes their place."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from torchship.adopt.migration import listed, table
from torchship.adopt.repository import Checkout

_USUAL_TYPES = ["opened", "synchronize", "reopened"]
_ANY_VERSION = ["v*", "[0-9]*"]
_FILTERS = ("paths", "paths-ignore")

Events = dict[str, Any]


def occasions(events: Mapping[str, Any]) -> set[str]:
    """The events, with the push of a tag as `tag`. A workflow with none has the occasion ''."""
    found = set(events) - {"push"}
    if "push" in events:
        kinds = {key.partition("-")[0] for key in table(events["push"])} & {"branches", "tags"}
        found |= {"push" if kind == "branches" else "tag" for kind in kinds or ("branches", "tags")}
    return found or {""}


def context(occasion: str, repository: Checkout) -> dict[str, str]:
    """What an expression can know of such a run."""
    tag = re.sub(r"\[0-9\]\*|\*", "1.0.0", repository.tag_pattern)
    refs = {"tag": f"tags/{tag}", "release": f"tags/{tag}", "pull_request": "pull/1/merge"}
    ref = refs.get(occasion, f"heads/{repository.default_branch}")
    return {
        "github.event_name": "push" if occasion == "tag" else occasion,
        "github.ref": f"refs/{ref}",
        "github.event.ref": f"refs/{ref}",
        "github.ref_name": ref.partition("/")[2],
        "github.ref_type": "tag" if ref.startswith("tags") else "branch",
        "github.event.action": "published" if occasion == "release" else "opened",
        "github.event.pull_request.draft": "false",
    }


def _texts(events: Mapping[str, Any], event: str, key: str) -> list[str]:
    return [str(each) for each in listed(table(events.get(event)).get(key))]


def _branches(events: Mapping[str, Any]) -> list[str]:
    named = [each for each in _texts(events, "push", "branches") if not each.startswith("!")]
    return named or ["**"]


def _crons(events: Mapping[str, Any]) -> list[str]:
    return [str(table(each).get("cron")) for each in listed(events.get("schedule"))]


def own_branches(repository: Checkout) -> list[str]:
    return [re.sub(r"[+!]", r"\\\g<0>", repository.default_branch)]


def merged(old: Iterable[tuple[Events, set[str]]], repository: Checkout, *, tags: bool) -> Events:
    """Events that start a run whenever one of these started its job, on these occasions."""
    old = list(old)
    branches = own_branches(repository)
    types, crons = list(_USUAL_TYPES), []
    for events, used in old:
        branches += _branches(events) if "push" in used else []
        crons += _crons(events) if "schedule" in used else []
        types += _texts(events, "pull_request", "types")
    push = {"branches": ["**"] if "**" in branches else list(dict.fromkeys(branches))}
    found: Events = {"pull_request": {}, "merge_group": {}, "push": push}
    if tags:
        push["tags"] = [repository.tag_pattern]
        for events, used in old:
            named = _texts(events, "push", "tags") or ["*"]
            takes_any = "release" in used or ("tag" in used and any(e[:1] == "*" for e in named))
            if takes_any and repository.tag_pattern in _ANY_VERSION:
                push["tags"] = _ANY_VERSION
    if types := [each for each in dict.fromkeys(types) if each != "closed"][3:]:
        found["pull_request"]["types"] = [*_USUAL_TYPES, *types]
    for event in ("pull_request", "push"):
        for key in _FILTERS:
            given = [_texts(events, event, key) for events, used in old if event in used]
            # A filter that one job lacks would keep that job from running.
            if given and given[0] and all(each == given[0] for each in given):
                own = [".github/workflows/**", "**.toml"] if key == "paths" else []
                found[event][key] = [*given[0], *own]
    if crons:
        found["schedule"] = [{"cron": each} for each in dict.fromkeys(crons)]
    if any("workflow_dispatch" in used for _, used in old):
        found["workflow_dispatch"] = {}
    return found


def _covers(ours: list[str], pattern: str) -> bool:
    """Whether one of our patterns takes each release tag that `pattern` takes."""
    prefix = re.split(r"[*\[]|(?<![A-Za-z])[0-9]|(?<=v)[0-9]", pattern)[0]
    wanted = _ANY_VERSION if pattern.startswith("*") else [f"{prefix or '[0-9]'}*"]
    return set(wanted) <= set(ours)


def missing(old: Events, used: set[str], new: Events) -> Iterator[str]:
    """What started the old job, and starts no run of the new workflow."""
    tags = _texts(new, "push", "tags")
    for occasion in sorted(used):
        if occasion == "push":
            ours = _branches(new)
            lost = [each for each in _branches(old) if each not in ours and ours != ["**"]]
            yield from (f"a push to {each}" for each in lost)
        elif occasion == "tag":
            for each in _texts(old, "push", "tags"):
                if not _covers(tags, each):
                    yield f"the tags {each}"
        elif occasion == "schedule":
            yield from (f"the schedule {e}" for e in _crons(old) if e not in _crons(new))
        elif occasion == "release":
            # Publishing a release makes its tag.
            if not tags:
                yield "a release"
        elif occasion not in new:
            yield f"the event {occasion}" if occasion else "a call from elsewhere"
        elif occasion == "workflow_dispatch" and table(old[occasion]).get("inputs"):
            yield "a manual run with inputs"
        elif "closed" in _texts(old, occasion, "types"):
            yield "a closed pull request"
