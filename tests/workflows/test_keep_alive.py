"""keep-alive, against GitHub's two endpoints for a workflow's state."""

import json
from urllib.parse import unquote

import pytest

from support.servers import Reply

REF = "acme/library/.github/workflows/new torch.yml@refs/heads/main"


@pytest.fixture
def keep_alive(torchship, actions, serve):
    def run(state, *, status=204, workflow=REF, expect=0):
        def handle(request):
            if request.method == "PUT":
                return Reply(status)
            return Reply(body=json.dumps({"state": state}).encode())

        server = serve(handle)
        variables = {"GITHUB_API_URL": server.url, "GITHUB_REPOSITORY": "acme/library"}
        env = actions.env("schedule", TORCHSHIP_GITHUB_TOKEN="job-token", **variables)
        result = torchship("keep-alive", f"--workflow={workflow}", env=env, expect=expect)
        return result.output, [unquote(r.path) for r in server.requests if r.method == "PUT"]

    return run


def test_the_running_workflow_is_enabled_unless_somebody_turned_it_off(keep_alive):
    assert keep_alive("active")[1] == ["/repos/acme/library/actions/workflows/new torch.yml/enable"]
    assert keep_alive("disabled_manually")[1] == []


def test_a_missing_grant_and_a_wrong_name_are_explained(keep_alive):
    assert "actions: write" in keep_alive("active", status=403, expect=5)[0]
    assert "no workflow's file" in keep_alive("active", workflow="Nightly", expect=2)[0]
