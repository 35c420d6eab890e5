"""A checkout of another owner, with the last git that takes safe.directory only from a file."""

import os
import subprocess

import pytest

from support import DEV_DIR, cli
from torchship.core import git
from torchship.core.errors import BadInputError


@pytest.fixture(scope="module")
def old_git(tmp_path_factory):
    prefix = DEV_DIR / "old-git"
    # This git needs OpenSSL 1.1, as no later Python does.
    arguments = [f"--prefix={prefix}", "--python-version=3.10", "--compiler=none", "--no-activate"]
    cli.run("setup-conda", *arguments, "--packages=git=2.37", cwd=tmp_path_factory.mktemp("git"))
    return prefix / "bin"


def test_a_refused_checkout_is_not_taken_for_no_repository(old_git, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{old_git}:{os.environ['PATH']}")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    checkout = tmp_path / "checkout"
    subprocess.run(["git", "init", "--quiet", checkout], check=True)
    (checkout / "file").touch()
    subprocess.run(["git", "add", "file"], cwd=checkout, check=True)
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")

    assert git.ask(tmp_path, "rev-parse", "--show-toplevel") is None
    with pytest.raises(BadInputError, match="another user owns it") as refusal:
        git.checkout_root(checkout)

    advice = "git config --global --add safe.directory"
    assert advice in refusal.value.fix
    subprocess.run([*advice.split(), checkout], cwd=tmp_path, check=True)
    assert git.checkout_root(checkout) == checkout
