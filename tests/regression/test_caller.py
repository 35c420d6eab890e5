"""workflows/watch-nightly.yml, day after day."""

import json

import pytest

from support import ROOT, nightlies, workflow_rules
from support.github_api import GitHubApi
from support.nightlies import version

LIBRARY = {
    "pyproject.toml": """\
[project]
name = "demo"
version = "1.0"
dependencies = ["torch"]

[tool.torchship]
test-command = "pytest tests"
""",
    "demo/__init__.py": "import torch\n\nWORKS = torch.DAY < 94\n",
    "tests/test_demo.py": """\
import demo

def test_it():
    assert demo.WORKS, "```\\n@everyone ${{ github.token }} $(touch /nowhere)\\nINPUT"
""",
}


def test_the_job_that_may_write_runs_nothing_but_the_report():
    workflow = workflow_rules.parse((ROOT / ".github/workflows/watch-nightly.yml").read_text())
    writing = [job for job in workflow["jobs"].values() if "write" in job["permissions"].values()]
    assert [[step["uses"].partition("@")[0] for step in job["steps"]] for job in writing] == [
        ["actions/download-artifact", "$/actions/report-nightly"]
    ]


@pytest.mark.slow
def test_an_issue_is_opened_kept_up_to_date_and_closed(ci, serve, tmp_path):
    github = GitHubApi(serve)
    history = nightlies.History(ci.folder / "github/pytorch/pytorch")
    library = ci.repository(files=LIBRARY, callers=["watch-nightly.yml"])
    ci.index.files = {n: wheel for n, wheel in ci.index.files.items() if "/whl/" not in n}

    def next_run(*numbers, succeeds, event="schedule"):
        for number in numbers:
            ci.index.add(nightlies.stub(tmp_path, number, commit=history.cut(number)))
        run = ci.run(library, event, api=github.url, succeeds=succeeds)
        assert run.jobs["bisect"] == ["success" if succeeds else "failure"]
        assert run.jobs["issue"] == run.jobs.get("keep-alive", ["success"]) == ["success"]
        steps = json.loads(run.outputs("bisect")["report"])["steps"]
        return [step["version"] for step in steps]

    assert next_run(85, 91, succeeds=True) == [version(91)]
    assert github.issues == []

    assert next_run(92, 94, 95, succeeds=False) == list(map(version, (95, 91, 94, 92)))
    (issue,) = github.issues
    assert issue.title == f"Broken by torch {version(94)}"
    assert f"{history.main[92]}...{history.main[94]}" in issue.body
    assert "@everyone ${{ github.token }} $(touch /nowhere)" in issue.body
    assert "````text" in issue.body and "github-token" not in issue.body

    assert next_run(96, 97, 98, succeeds=False) == list(map(version, (98, 92, 94)))
    assert github.issues == [issue] and f"`{version(98)}`, fails too" in issue.body

    library.substitute("demo/__init__.py", "< 94", "< 100")
    assert next_run(99, succeeds=True, event="workflow_dispatch") == [version(99)]
    assert issue.state == "closed" and version(99) in issue.comments[0]
    assert ci.services.enabled_workflows == ["watch-nightly.yml"] * 3
