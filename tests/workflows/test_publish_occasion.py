"""Which runs publish. `test_as_github_reads.py` ties the answer to the jobs of publish.yml."""

import json

import pytest

from support import DEV_DIR, ROOT
from torchship.ci.publishing import decide
from torchship.core.errors import BadInputError
from torchship.core.github import Event
from torchship.model.occasion import Occasion

MAIN, TAG = "refs/heads/main", "refs/tags/v1.0"


def row(publish, artifact="wheel-demo"):
    return {"artifact_name": artifact, "publish": True, "occasion": {"publish": publish}}


def matrix(*rows, **spelling):
    return json.dumps({"include": rows}, **spelling)


OLD = {"artifact_name": "wheel-demo", "publish": True}
TEST_INFRA = matrix(row(False, "acme_library__3.11_cpu_x86_64"))


@pytest.mark.parametrize(
    ("event", "ref", "when", "rows", "expected"),
    [
        ("push", "refs/tags/1.0", "auto", matrix(row(True)), True),
        ("push", "refs/tags/1.0", "auto", matrix(row(True), indent=2), True),
        ("push", "refs/tags/1.0", "auto", json.dumps([row(True)]), True),
        ("push", "refs/tags/1.0", "auto", matrix(OLD, row(True)), True),
        ("push", "refs/tags/1.0", "never", matrix(row(True)), False),
        ("pull_request", "refs/pull/7/merge", "auto", matrix(row(True)), False),
        ("merge_group", MAIN, "auto", matrix(row(True)), False),
        ("push", TAG, "auto", matrix(row(False)), False),
        ("push", TAG, "auto", json.dumps([row(False)]), False),
        ("push", MAIN, "always", matrix(row(False)), True),
        ("workflow_dispatch", MAIN, "auto", matrix(row(False)), False),
        ("workflow_dispatch", MAIN, "auto", TEST_INFRA, True),
        ("workflow_dispatch", "refs/heads/feature", "auto", TEST_INFRA, False),
        ("push", TAG, "auto", TEST_INFRA, False),
        ("workflow_dispatch", MAIN, "auto", matrix(OLD), True),
        ("push", "refs/tags/1.0", "auto", matrix(OLD), "refused"),
        ("push", TAG, "auto", "", True),
        ("push", TAG, "auto", "occasion.json", True),
        ("push", MAIN, "auto", "occasion.json", False),
        ("pull_request_target", "refs/heads/nightly", "always", "", False),
        ("schedule", MAIN, "always", "[]", False),
        ("schedule", MAIN, "auto", matrix(indent=2), False),
        ("schedule", MAIN, "auto", "", True),
        ("release", "refs/tags/1.0", "auto", "", True),
        ("push", "refs/heads/nightly", "auto", "", True),
        ("push", "refs/tags/20260101", "auto", "", False),
        ("workflow_dispatch", "refs/tags/plugin-v1.0", "auto", "", "refused"),
        ("workflow_run", MAIN, "auto", "", False),
    ],
)
def test_the_plan_decides_and_without_one_the_event(event, ref, when, rows, expected):
    if expected == "refused":
        with pytest.raises(BadInputError, match="may name a release"):
            decide(when, rows, Event(event, ref))
    else:
        assert decide(when, rows, Event(event, ref))[0] is expected


@pytest.mark.parametrize(
    ("prefix", "released"), [("", ["v1.2.0", "1.2.0", "v1.2.0-rc1"]), ("p-v", ["p-v1.2.0"])]
)
def test_a_plan_alone_decides_on_a_tag(prefix, released):
    def publishes(tag):
        event = Event("push", f"refs/tags/{tag}")
        planned = {**OLD, "occasion": Occasion.of(event, tag_prefix=prefix).to_json()}
        return decide("auto", matrix(planned), event)[0]

    tags = ["v1.2.0", "1.2.0", "v1.2.0-rc1", "p-v1.2.0", "vendor-sync", "20260101"]
    assert list(filter(publishes, tags)) == released


def test_the_command_answers_from_the_light_lock_and_refuses_an_unknown_when(torchship, actions):
    env = actions.env("push", TAG, TORCHSHIP_CACHE_DIR=DEV_DIR / "cache")
    torchship("decide-publishing", env=env, command=[ROOT / "scripts/run"])
    assert actions.outputs["publish"] == "true"
    assert "never" in torchship("decide-publishing", "--when=perhaps", expect=2).stderr
