"""The YAML as GitHub's own parser reads it, and its conditions as GitHub evaluates them."""

import itertools
import json
import re

import pytest

from support import ROOT, github_js, workflow_rules

PATTERNS = ("action.yml", "actions/*/action.yml", ".github/workflows/*.yml", "workflows/*.yml")
FILES = {
    str(path.relative_to(ROOT)): path.read_text()
    for pattern in PATTERNS
    for path in ROOT.glob(pattern)
}


def job(workflow, name):
    return workflow_rules.parse(FILES[f".github/workflows/{workflow}"])["jobs"][name]


def starts(condition, situations, *, cancelled=False):
    """For conditions that name a status function, and so do not ask for success()."""
    known = condition.replace("always()", "true").replace("cancelled()", json.dumps(cancelled))
    return github_js.evaluate(known, situations)


def test_every_file_is_valid_and_planted_faults_are_found():
    caller = FILES["workflows/docs.yml"]
    planted = {
        "input.yml": caller.replace("docs.yml@v1\n", "docs.yml@v1\n    with: {nonsense: 1}\n", 1),
        "key.yml": caller.replace("needs:", "need:"),
        "planted/action.yml": FILES["action.yml"].replace("inputs.config", "secrets.config"),
    }

    read = github_js.parse(FILES | planted)

    errors = {name: each["errors"] for name, each in read.items() if each["errors"]}
    assert set(errors) == set(planted), errors
    containers = [keys for each in read.values() for keys in each["containers"]]
    assert containers == [["image", "options", "credentials"]] * 8


def test_credentials_are_never_empty_text():
    jobs = [workflow_rules.parse(text).get("jobs", {}).values() for text in FILES.values()]
    containers = [each["container"] for each in itertools.chain(*jobs) if "container" in each]
    (expression,) = {each["credentials"] for each in containers}
    odd = '{"key": "a\\b",\n "c": "}"}'
    given = [{}, {"registry-password": ""}, {"registry-user": "me", "registry-password": odd}]

    found = github_js.evaluate(expression, [{"secrets": each} for each in given])

    assert found == [{}, {}, {"username": "me", "password": odd}]


def test_the_yaml_itself_keeps_what_is_only_proposed_from_publishing():
    events = ["push", "schedule", "pull_request", "pull_request_target", "merge_group"]
    situations = [{"github": {"event_name": each}} for each in events]
    decide, publish = job("publish.yml", "decide"), job("publish.yml", "publish")
    assert github_js.evaluate(decide["if"], situations) == [True, True, False, False, False]
    assert not re.search(r"secrets\.|environment", str(decide))

    answers = [{}, {"publish": "false"}, {"publish": "true"}]
    after = [{"needs": {"decide": {"outputs": each}}} for each in answers]
    assert github_js.evaluate(publish["if"], after) == [False, False, True]


def test_forks_and_dependabot_deploy_nothing():
    def request(head, actor):
        event = {"pull_request": {"head": {"repo": head and {"full_name": head}}}}
        context = {"event_name": "pull_request", "repository": "a/b", "actor": actor}
        return {"github": {**context, "event": event}}

    requests = [("a/b", "me"), ("c/b", "me"), (None, "me"), ("a/b", "dependabot[bot]")]
    read_only = job("deploy-docs.yml", "deploy")["env"]["READ_ONLY"]
    assert github_js.evaluate(read_only, [request(*r) for r in requests]) == [False, *[True] * 3]


@pytest.mark.parametrize("name", [name for name in FILES if name.startswith("workflows/")])
def test_a_callers_required_check_reports_in_a_merge_queue(name):
    events = set(workflow_rules.parse(FILES[name])["on"])
    # What only a clock or a person starts cannot be a required check.
    assert "merge_group" in events or events == {"schedule", "workflow_dispatch"}


def test_a_schedule_that_is_added_to_a_caller_publishes_and_deploys_nothing():
    planned = {"outputs": {"publish": "true"}, "result": "success"}
    github = {"event_name": "schedule", "ref": "refs/heads/main"}
    scheduled = {"github": github, "needs": dict.fromkeys(("wheels", "build", "docs"), planned)}
    started = {
        f"{name}: {key}": starts(body["if"], [scheduled])[0]
        for name, text in FILES.items()
        if name.startswith("workflows/") and "schedule" not in workflow_rules.parse(text)["on"]
        for key, body in workflow_rules.parse(text)["jobs"].items()
        if any(each in str(body) for each in ("/publish.yml", "/publish-pypi", "/deploy-docs.yml"))
    }
    assert len(started) >= 6 and not any(started.values()), started


def test_no_required_check_is_skipped_after_a_job_that_did_not_succeed():
    checks = [
        body
        for text in FILES.values()
        for name, body in workflow_rules.parse(text).get("jobs", {}).items()
        if workflow_rules.is_required_check(name, body)
    ]
    assert len(checks) >= 5
    for check in (each for each in checks if each["if"] != "always()"):
        good = {name: {"result": "success", "outputs": {}} for name in workflow_rules.needs(check)}
        situations = [
            {"needs": {**good, name: {"result": result, "outputs": outputs}}}
            for name in good
            for result in ("failure", "skipped", "cancelled")
            for outputs in ({}, {"count": "0"})
        ]
        assert all(starts(check["if"], situations, cancelled=True)), check["if"]
