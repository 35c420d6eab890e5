"""Broken variables, stored files and replies are explained, and never a traceback."""

import json

import pytest

from support.git_host import pull_request
from support.servers import Reply

HOME = {"index.html": "home"}


@pytest.mark.parametrize("count", ["x", "-1", "99", "9" * 5000], ids=lambda text: text[:4])
def test_a_wrong_count_of_git_settings(deploy, remote, count):
    result = deploy(HOME, env={"GIT_CONFIG_COUNT": count}, expect=2)
    assert "GIT_CONFIG_COUNT is" in result.stderr and "fix: Unset it" in result.stderr
    assert not remote.tip()


@pytest.mark.parametrize("server", ["http://[broken", "no address"])
def test_a_broken_server_address(deploy_docs, site, hub, server):
    env = hub.env(GITHUB_SERVER_URL=server, TORCHSHIP_SSH_KEY="true")
    assert "GITHUB_SERVER_URL" in deploy_docs("--folder", site(HOME), env=env, expect=2).stderr


@pytest.mark.parametrize(
    "flag", ["--site-url=http://[broken/", "--repository=http://[broken", "--target-folder=\udcff"]
)
def test_a_broken_setting(deploy, flag):
    assert "fix: " in deploy(HOME, flag, expect=2).stderr


@pytest.mark.parametrize(
    "fields",
    [{"shared": "ab"}, {"sites": {"": "ab"}}, {"site-url": 5}, {"previews": {"a": None}}],
)
def test_a_record_with_a_field_of_the_wrong_type(deploy, remote, fields):
    remote.commit({".torchship.json": json.dumps({"format": 1, **fields})})
    assert "damaged" in deploy(HOME, expect=4).stderr


def test_a_version_that_is_not_text(deploy, remote):
    remote.commit({"versions.json": r'[{"version": "\ud800"}]'})
    assert "not a version list" in deploy(HOME, "--version=v1.0", expect=4).stderr


@pytest.mark.parametrize(
    "reply",
    [
        Reply(200, ""),
        Reply(200, "[5]"),
        Reply(200, '[{"id": 1, "body": 5}]'),
        Reply(200, '[{"id": 1, "user": "me"}]'),
        Reply(200, "[" * 100_000),
        Reply(200, json.dumps([{"id": 1}] * 100), {"Link": "<broken"}),
        Reply(302, headers={"Location": "http://[broken"}),
        Reply(429, headers={"Retry-After": "soon"}),
        None,
    ],
)
def test_a_broken_api_costs_only_the_comment(deploy_docs, site, hub, serve, reply):
    api = serve(lambda _: reply).url if reply else "http://[broken"
    env = hub.env("pull_request", "refs/pull/7/merge", pull_request(), GITHUB_API_URL=api)
    result = deploy_docs("--folder", site(HOME), "--preview=7", env=env)
    assert result.json["deployment-status"] == "success"
    assert "comment was not updated" in result.stderr and "fix: " in result.stderr
