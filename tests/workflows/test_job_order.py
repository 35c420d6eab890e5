"""Which jobs start, whatever happens to the others. Only the required checks really run."""

import json
import re

import pytest

from support import ROOT, workflows
from support.real_runner import scheduler
from support.real_runner.scheduler import Outcome

CALLERS = sorted((ROOT / "workflows").glob("*.yml"))
OWN = ROOT / ".github/workflows"
FATES = ("failure", "skipped", "cancelled")
CHECKS = ("gate", "report-tests", "passed")
OPTIONAL = dict.fromkeys(("BUILD_TORCH_CUDA", "BUILD_PLUGIN"), "true")
ROW = {"name": "cell", "artifact_name": "wheel-demo", "validation_runner": "ubuntu-latest"}


def pretended(job, without=()):
    """A success, with outputs that start every later job, apart from the counts in `without`."""

    def output(name):
        if name.endswith("matrix"):
            return json.dumps({"include": [ROW]})
        if name == "built":
            return "false"
        return "0" if name in without else "1" if name.endswith("count") else "true"

    names = scheduler.fields(job.tokens.get("outputs")).keys() - {"ignored"}
    return Outcome("success", {name: output(name) for name in names})


def started(path, event, ref, fates=None, *, without=(), spread=False):
    """The titles of the jobs that start, with their ids. `fates` are results by title."""
    found = {}

    def work(job):
        found[job.title] = job.id
        fate = (fates or {}).get(job.title)
        order.is_cancelled |= fate == "cancelled"
        return Outcome(fate) if fate else pretended(job, without)

    def find(uses):
        return OWN / uses.partition("@")[0].rpartition("/")[2]

    payload = {"repository": {"default_branch": "main"}}
    github = workflows.context("acme/library", event, ref, payload)
    order = scheduler.Scheduler(github, OPTIONAL, work, find, skips_spread=spread)
    order.run(path, {}, {"build-secret": "given"})
    return found


@pytest.mark.parametrize(
    "path", [*CALLERS, OWN / "ci.yml"], ids=lambda path: str(path.relative_to(ROOT))
)
def test_a_required_check_starts_whichever_job_fails_is_skipped_or_is_cancelled(path):
    event = next(e for e in ("pull_request", "schedule") if e in scheduler.events(path))
    jobs = started(path, event, "refs/heads/main")
    checks = [title for title, name in jobs.items() if name in CHECKS]
    for victim in jobs:
        # A call that never starts has no checks. The caller's own check then answers for it.
        call = victim.rpartition(" / ")[0]
        owed = {each for each in checks if each.rpartition(" / ")[0] in (call, "")}
        for fate in FATES:
            after = started(path, event, "refs/heads/main", {victim: fate})
            assert owed <= after.keys(), (victim, fate)
            # Nothing is published of a release that lacks a part.
            if fate != "skipped" and jobs[victim] == "gate":
                assert "publish" not in after.values()


@pytest.mark.parametrize("path", CALLERS, ids=lambda path: path.name)
def test_it_does_not_matter_whether_a_skipped_job_of_a_call_skips_later_jobs(path):
    for event in scheduler.events(path):
        for ref in ("refs/heads/main", "refs/tags/v1.0"):
            answers = [
                started(path, event, ref, without=["compile-count", "test-count"], spread=spread)
                for spread in (False, True)
            ]
            assert answers[0] == answers[1] != {}, (event, ref)


def test_a_caller_that_depends_on_the_answer_is_noticed(tmp_path):
    text = (ROOT / "workflows/trusted-publishing.yml").read_text()
    (tmp_path / "a.yml").write_text(re.sub(r"(?m)^    if: .*\n(      .*\n)*", "", text))
    for spread in (False, True):
        jobs = started(
            tmp_path / "a.yml", "push", "refs/tags/v1", without=["compile-count"], spread=spread
        )
        assert ("publish" in jobs) != spread


@pytest.mark.slow
@pytest.mark.parametrize(
    ("event", "victims"), [("push", ["plan", "build", "test"]), ("pull_request", ["plan", "test"])]
)
def test_the_gate_is_red_whichever_job_fails_is_skipped_or_is_cancelled(ci, event, victims):
    """The other jobs repeat a green run's outputs, and its records are there to be found."""
    library = ci.repository(ROOT / "examples/pure", callers=["wheels.yml"])
    assert [*ci.run(library, event).jobs] == [*victims, "gate"]
    green = {title.split()[2]: outcome for title, outcome in ci.passed["wheels.yml"].items()}

    def gate(victim, fate):
        def instead(job):
            return (
                None if job.id == "gate" else Outcome(fate) if job.id == victim else green[job.id]
            )

        ci.passed.clear()
        return ci.run(library, event, attempt=2, instead=instead, succeeds=None).jobs["gate"]

    assert gate("", "") == ["success"]
    for victim in victims:
        assert [gate(victim, fate) for fate in FATES] == [["failure"]] * 3, victim


@pytest.mark.slow
@pytest.mark.parametrize(
    ("caller", "check", "victims"),
    [
        ("torch-head.yml", "report-tests", ["plan-tests", "shard"]),
        ("variant-wheels.yml", "gate", ["plan", "build"]),
    ],
)
def test_the_other_checks_are_red_too(ci, caller, check, victims):
    library = ci.repository(callers=[caller])
    for victim in victims:
        for fate in FATES:

            def instead(job, victim=victim, fate=fate):
                if job.id == check and job.title.startswith(("cpu /", "build /")):
                    return None
                is_victim = job.id == victim and job.title.startswith(("cpu /", "build /"))
                return Outcome(fate) if is_victim else pretended(job)

            run = ci.run(library, "pull_request", instead=instead, succeeds=None)
            assert run.jobs == {check: ["failure"]}, (victim, fate)
