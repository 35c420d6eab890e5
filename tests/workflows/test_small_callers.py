"""The callers that fit any library, and those that init writes, on each event that they name.

A tag publishes, so tests/publish has those runs.
"""

import pytest

from support import cli
from support.github_api import GitHubApi
from support.real_runner import scheduler

pytestmark = [pytest.mark.slow, pytest.mark.ci(packages=["sphinx"])]

FILES = {
    "pyproject.toml": """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "demo"
version = "1.0"
dependencies = ["torch"]
[tool.torchship]
compiler = "none"
docs-command = "echo '<html></html>' >$TORCHSHIP_SITE_DIR/index.html"
""",
    "demo/__init__.py": "",
    "docs/conf.py": "",
    "docs/index.rst": "",
}


def run_each_event(ci, library, github):
    for path in library.path.glob(".github/workflows/*.yml"):
        for event in scheduler.events(path):
            given = {"api": github.url, "env": github.identity}
            run = ci.run(library, event, workflow=path.name, **given)
            assert {"build", "test"} & set(run.jobs), (path.name, event)
            assert "publish" not in run.jobs, (path.name, event)
            deploys = event == "push" and "deploy-docs.yml" in path.read_text()
            assert ("deploy" in run.jobs) == deploys, (path.name, event)


@pytest.fixture
def github(serve):
    return GitHubApi(serve)


@pytest.mark.parametrize("caller", ["wheels", "docs", "trusted-publishing", "github-only"])
def test_a_caller(ci, github, caller):
    run_each_event(ci, ci.repository(callers=[f"{caller}.yml"], files=FILES), github)


@pytest.mark.parametrize("publish", ["pypi", "index", "github"])
def test_what_init_writes(ci, github, publish):
    """Its docs.yml is the same for each, so only one has docs."""
    files = {n: text for n, text in FILES.items() if publish == "pypi" or "docs/" not in n}
    library = ci.repository(files=files)
    cli.run("init", f"--publish={publish}", cwd=library.path)
    library.commit()
    run_each_event(ci, library, github)
