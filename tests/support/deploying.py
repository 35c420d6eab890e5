"""Fixtures for the tests that deploy docs."""

import contextlib
import io
import itertools
import os
from types import SimpleNamespace

import pytest

from support import cli
from support.git_host import BareRepository, CommentsApi, GitHttpServer, write_site
from torchship.cli.main import exit_code


@pytest.fixture(autouse=True)
def no_personal_git_settings(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)


@pytest.fixture
def remote(tmp_path):
    return BareRepository(tmp_path / "host/acme/library.git")


@pytest.fixture
def site(tmp_path):
    """Writes a new folder of files each time."""
    numbers = itertools.count()
    return lambda files: write_site(tmp_path / f"built sîte {next(numbers)}", files)


@pytest.fixture
def deploy_docs(tmp_path, monkeypatch):
    """Runs the command line in this process, which saves a start of Python for each small case."""
    monkeypatch.setattr("torchship.core.redaction._secrets", [])

    def run(*arguments, env=None, expect=0, cwd=tmp_path):
        stdout, stderr = io.StringIO(), io.StringIO()
        with (
            monkeypatch.context() as patch,
            contextlib.chdir(cwd),
            contextlib.redirect_stdout(stdout),
            contextlib.redirect_stderr(stderr),
        ):
            for name, value in (env or {}).items():
                patch.setenv(name, str(value))
            code = exit_code(["deploy-docs", "--json", *map(str, arguments)])
        result = cli.Result(code, stdout.getvalue(), stderr.getvalue())
        assert code == expect, result.output
        return result

    return run


@pytest.fixture
def deploy(deploy_docs, remote, site):
    """Deploys these files, or none, to `remote`."""

    def run(files, *arguments, **options):
        folder = [] if files is None else ["--folder", site(files)]
        return deploy_docs(*folder, "--repository", remote, *arguments, **options)

    return run


@pytest.fixture
def host(remote):
    server = GitHttpServer(
        remote.path.parent.parent,
        {"job-token": "write", "bot-token": "write", "fork-token": "read"},
    )
    yield server
    server.stop()


@pytest.fixture
def hub(host, serve, actions):
    """A workflow run whose server and API are on loopback."""
    api = CommentsApi({"job-token": None, "bot-token": "docs-bot"})
    server = serve(api)

    def env(event="push", ref="refs/heads/main", payload=None, **variables):
        defaults = {
            "GITHUB_SERVER_URL": host.url,
            "GITHUB_API_URL": server.url,
            "TORCHSHIP_INPUT_GITHUB_TOKEN": "job-token",
        }
        return actions.env(event, ref, payload, **{**defaults, **variables})

    return SimpleNamespace(env=env, api=api, api_requests=server.requests)
