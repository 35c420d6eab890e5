"""What the name of a repository stands for. Nothing is contacted."""

from torchship.core.git_remote import Remote
from torchship.torch_source.repository import Repository


def test_a_name_is_on_the_workflows_server_unless_it_is_torch_itself(monkeypatch):
    assert Repository("acme/pytorch").url == "https://github.com/acme/pytorch"
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://git.example.invalid/")
    assert Repository("acme/pytorch").url == "https://git.example.invalid/acme/pytorch"
    assert Repository("pytorch/pytorch").url == "https://github.com/pytorch/pytorch"


def test_a_secret_leaves_the_address_and_a_users_name_stays(monkeypatch):
    monkeypatch.setattr("torchship.core.redaction._secrets", [])
    place = "git.example.invalid/acme/library.git"
    for login in ("bot:hunter22", "me@example.invalid:hunter22", "t" * 40):
        remote = Remote.parse(f"https://{login}@{place}")
        assert remote.url == f"https://{place}" and remote.has_login
    named = Remote.parse(f"https://acme@{place}")
    assert named.url == f"https://acme@{place}" and not named.has_login
