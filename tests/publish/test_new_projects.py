"""Trusted publishing creates at most one project, and a refusal to do so stores nothing."""

import pytest

from support.identity import GitHub
from support.wheels import make_wheel


@pytest.fixture
def pypi(pypi, serve, actions, dist):
    pypi.github = GitHub()
    pypi.env = actions.env(ref="refs/tags/v1.0", **pypi.github.env(serve(pypi.github).url))
    for variant in ("cpu", "cu130", "cu132"):
        make_wheel(dist, name=f"demo_{variant}")
    pypi.empty.add("demo-cpu")
    return pypi


def test_two_new_projects_need_a_token(upload, pypi):
    for flags in ([], ["--dry-run"]):
        said = upload(pypi, *flags, expect=4).stderr
        assert "does not have demo-cu130, demo-cu132" in said and "API token" in said
    assert not pypi.attempts and not pypi.minted

    upload(pypi, env={"TORCHSHIP_TOKEN": pypi.token})
    assert len(pypi.files) == 3


def test_a_dry_run_with_no_identity_only_warns(upload, pypi):
    pypi.env = {}
    assert "only one project in a run" in upload(pypi, "--dry-run").stderr


def test_one_new_project_goes_first(upload, pypi):
    pypi.empty.add("demo-cu130")
    pypi.has_pending_publisher = False
    said = upload(pypi, expect=5).stderr
    assert not pypi.files
    assert "demo-cu132 is new, and has no pending publisher" in said and "build tag" not in said

    pypi.has_pending_publisher = True
    upload(pypi)
    assert [name.partition("-")[0] for name in pypi.files] == [
        "demo_cu132",
        "demo_cpu",
        "demo_cu130",
    ]


def test_a_project_that_does_not_trust_the_workflow_is_named(upload, pypi):
    pypi.empty |= {"demo-cu130", "demo-cu132"}
    pypi.untrusting.add("demo-cpu")
    assert "Add this workflow to demo-cpu" in upload(pypi, expect=5).stderr
