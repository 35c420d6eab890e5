"""No way to deploy serves a file that holds secrets, unless the user names it."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import forked
from support.github_api import GitHubApi
from torchship.site import private_files
from torchship.site.source import File

PRIVATE = {
    **dict.fromkeys((".env", "a/.ENV.local", ".env~", "prod.env", ".envrc", ".pypirc"), "T=1"),
    **dict.fromkeys((".aws/config", "_static/.ssh/known", "id_rsa", "gha-creds-1a.json"), "T=1"),
    "server.key": "-----BEGIN EC PRIVATE KEY-----",
}
PUBLIC = {
    **dict.fromkeys(("index.html", "gym.env/index.html", "env.html", "secrets.html"), "<html>"),
    **dict.fromkeys((".buildinfo", ".well-known/a.txt", ".env.example", "id_rsa.pub"), "text"),
    "ca.pem": "-----BEGIN CERTIFICATE-----",
}
RECORDS = {".nojekyll", ".torchship.json"}


def below(folder, paths):
    return {path.removeprefix(folder) for path in paths if path.startswith(folder)} - RECORDS


@pytest.mark.parametrize(
    ("flags", "folder"),
    [([], ""), (["--version=v1.0"], "stable/"), (["--preview=7"], "pr-preview/pr-7/")],
)
def test_a_branch_gets_none(deploy, remote, flags, folder):
    assert "warning: Left out, since such files" in deploy(PRIVATE | PUBLIC, *flags).stderr
    assert below(folder, remote.files()) == set(PUBLIC)


@pytest.mark.parametrize(("flags", "folder"), [([], ""), (["--preview=7"], "7/")])
def test_a_bucket_gets_none(deploy_docs, site, bucket, flags, folder):
    where = ("--bucket", bucket.address)
    deploy_docs("--folder", site(PRIVATE | PUBLIC), *where, *flags, env=bucket.env)
    assert below(folder, bucket.keys()) == set(PUBLIC)


def test_one_is_served_only_for_as_long_as_it_is_named(deploy, remote):
    deploy(PRIVATE | PUBLIC, "--allow-files=/.env", "--allow-files=*.key")
    assert below("", remote.files()) == {*PUBLIC, ".env", "server.key"}
    deploy(PRIVATE | PUBLIC)
    assert below("", remote.files()) == set(PUBLIC)


def test_a_symlink_does_not_carry_one(deploy_docs, site, remote):
    folder = site({"index.html": "", ".env": "T=1"})
    (folder / "settings.txt").symlink_to(".env")
    deploy_docs("--folder", folder, "--repository", remote)
    assert below("", remote.files()) == {"index.html"}


def test_a_folder_with_nothing_else_is_empty(deploy):
    assert "has no file to deploy" in deploy({"prod.env": "T=1"}, expect=2).stderr


def test_pages_does_not_serve_one_that_is_on_the_branch(serve, actions, site, tmp_path):
    github = GitHubApi(serve)
    github.statuses = ["succeed"]
    env = {**actions.env(), **github.env, **github.identity}
    folder = site(PUBLIC | {"v1.0/.env": "T=1", ".git/secrets.json": ""})
    flags = ["deploy-pages", "--artifact-id=77", f"--commit={'c' * 40}", f"--folder={folder}"]

    assert "v1.0/.env" in forked.run(*flags, cwd=tmp_path, env=env, expect=4).stderr
    assert github.deployments == []

    forked.run(*flags, "--allow-files=v1.0/.env", cwd=tmp_path, env=env)
    assert len(github.deployments) == 1


@given(st.lists(st.text("ab._- é\n", min_size=1), max_size=3), st.sampled_from(["", ".local", "~"]))
def test_a_dotenv_is_found_at_any_depth_and_can_be_named(folders, ending):
    path = "/".join([*folders, f".env{ending}"])
    files = {path: File(f"/site/{path}", 0)}
    assert private_files.among(files, Path("/site"), ["other"]) == [path]
    assert private_files.among(files, Path("/site"), [".env*"]) == []
