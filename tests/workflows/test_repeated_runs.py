"""Runs that are started again, and runs that call one workflow twice."""

import html
import json

import pytest
import yaml

from support import ROOT

WHEELS = "torchship/actions/.github/workflows/wheels.yml@v1"
CALLER = ".github/workflows/wheels.yml"


def publishing(needs, folder):
    outputs = {n: f"${{{{ needs.{needs}.outputs.{n} }}}}" for n in ("matrix", "artifacts")}
    uses = WHEELS.replace("wheels.yml", "publish.yml")
    return {"needs": needs, "uses": uses, "with": {"to": str(folder), **outputs}}


@pytest.mark.slow
def test_a_cell_that_failed_is_run_again_and_the_release_is_published(ci):
    inputs = {
        "compiler": "system, none",
        "overrides": json.dumps([{"select": "compiler:system", "environment": {"BREAK": "1"}}]),
        "pre-script": 'test "$BREAK" != "$GITHUB_RUN_ATTEMPT"',
        "test-command": "true",
    }
    jobs = {"wheels": {"uses": WHEELS, "with": inputs}}
    jobs["publish"] = publishing("wheels", ci.folder / "index")
    files = {CALLER: yaml.safe_dump({"on": "push", "jobs": jobs})}
    library = ci.repository(ROOT / "examples/pure", files=files)
    library.substitute("pyproject.toml", 'build-once = ["pure", "any-variant"]', "")

    first = ci.run(library, ref="refs/tags/v0.1.0", succeeds=False)
    assert first.jobs["gate"] == ["failure"] and "publish" not in first.jobs

    second = ci.run(library, ref="refs/tags/v0.1.0", attempt=2)

    # Every leg of a job that needs the failed one runs again.
    once = {job: ["success"] for job in ("build", "gate", "decide", "publish")}
    assert second.jobs == {**once, "test": ["success"] * 2}
    summary = html.unescape(second.summary("gate"))
    assert all(f"-{each}-x86_64 | passed | passed |" in summary for each in ("system", "none"))
    assert len(list((ci.folder / "index").rglob("*.whl"))) == 1


@pytest.mark.slow
def test_two_calls_for_one_project_keep_their_wheels_apart(ci):
    jobs = {
        "plain": {"uses": WHEELS, "with": {"test": False}},
        "other": {
            "uses": WHEELS,
            "with": {"test": False, "name": "other", "distribution-name": "other"},
        },
    }
    for name in list(jobs):
        jobs[f"publish-{name}"] = publishing(name, ci.folder / name)
    files = {CALLER: yaml.safe_dump({"on": "push", "jobs": jobs})}

    ci.run(ci.repository(ROOT / "examples/pure", files=files), ref="refs/tags/v0.1.0")

    for folder, project in (("plain", "swish"), ("other", "other")):
        (wheel,) = (ci.folder / folder).rglob("*.whl")
        assert wheel.name.startswith(f"{project}-0.1.0")
