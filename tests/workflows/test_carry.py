import json
import os
import shutil

import pytest

from torchship.ci.carry import carry_cache
from torchship.ci.commands import CarryOptions

CELL = {"project_name": "demo", "python_version": "3.12", "torch_version": "2.13.0+cpu"}


class Runner:
    def __init__(self, folder, monkeypatch):
        self.cache = folder / "cache"
        self.staged = folder / "torchship-carry/files"
        monkeypatch.setenv("GITHUB_ACTIONS", "true")
        monkeypatch.setenv("RUNNER_TEMP", str(folder))
        monkeypatch.setenv("TORCHSHIP_CACHE_DIR", str(self.cache))

    def plan(self, cache="auto", **cell):
        return carry_cache(CarryOptions(step="plan", cache=cache, cell=json.dumps(CELL | cell)))

    def write(self, *names, old=False):
        for name in names:
            (self.cache / name).parent.mkdir(parents=True, exist_ok=True)
            (self.cache / name).write_text(name)
            if old:
                os.utime(self.cache / name, (0, 0))

    def job(self, *used, after=None, cache="auto", complete=True):
        """Restores what the job `after` saved, uses these files, and packs."""
        self.plan(cache)
        if after:
            shutil.copytree(after["path"], self.staged)
        restored = (after["key"], after["downloads-key"]) if after else ()
        carry_cache(CarryOptions(step="unpack", restored=restored))
        self.write(*used)
        return carry_cache(CarryOptions(step="pack", complete=complete))

    def saved(self):
        return sorted(path.name for path in self.staged.rglob("*") if path.is_file())


@pytest.fixture
def runner(tmp_path_factory, monkeypatch):
    return lambda: Runner(tmp_path_factory.mktemp("runner"), monkeypatch)


def test_only_what_the_job_used_is_saved_and_nothing_is_deleted(runner):
    first = runner()
    first.plan()
    first.write("ccache/0/foreign", "uv/torch", old=True)
    saved = first.job("ccache/0/a", "ccache/0/b", "ccache/0/stats", "times/check")
    assert first.saved() == ["a", "b", "check"]
    assert (first.cache / "ccache/0/foreign").exists()
    for path in first.staged.rglob("*"):
        os.utime(path, (0, 0))

    second = runner()
    assert second.job("ccache/0/a", "ccache/0/c", after=saved)["key"] not in ("", saved["key"])
    assert second.saved() == ["a", "c", "check"]
    assert (second.cache / "ccache/0/b").read_text() == "ccache/0/b"

    interrupted = runner()
    interrupted.job("ccache/0/c", after=saved, complete=False)
    assert interrupted.saved() == ["a", "b", "c", "check"]


def test_an_unchanged_cache_is_not_saved_again(runner):
    saved = runner().job("ccache/0/a", cache="all")
    assert saved["key"] and saved["downloads-key"]
    again = runner().job("ccache/0/a", after=saved, cache="all")
    assert (again["key"], again["downloads-key"]) == ("", "")


def test_a_tag_gets_no_cache_unless_it_asks(runner, monkeypatch):
    monkeypatch.setenv("GITHUB_REF", "refs/tags/v1.0")
    machine = runner()
    nothing = {"compiler-cache": "", "key": "", "downloads-key": ""}
    names = {"objects": "objects-demo-2.13.0+cpu", "common-objects": "objects.common-demo"}
    assert machine.plan() == {**nothing, **names}
    assert carry_cache(CarryOptions(step="pack"))["key"] == ""
    assert machine.plan("none")["compiler-cache"] is False
    asked = machine.plan("small")
    assert asked["key"] and asked["compiler-cache"] is True and not asked["downloads-key"]


def test_cells_fall_back_only_across_torch_versions(runner):
    machine = runner()
    base = machine.plan()
    assert machine.plan(torch_version="2.14.0")["key"].startswith(base["restore-keys"])
    for change in ({"python_version": "3.12t"}, {"compiler": "clang"}, {"container_image": "a"}):
        assert not machine.plan(**change)["key"].startswith(base["restore-keys"])
    odd = machine.plan(project_name="a,\n$(b)" * 200)["key"]
    assert len(odd) < 490 and not set(odd) & set(",\n$")


def test_outside_github_it_says_so(torchship):
    assert "only in GitHub Actions" in torchship("carry-cache", "plan", expect=2).stderr


def test_test_data_has_a_key_for_each_shard_and_none_on_a_tag(torchship, actions, tmp_path):
    def key(*more, ref="refs/heads/main"):
        flags = ("--json", "--test-cache-dir=data", *more)
        return torchship("plan-test-cache", *flags, env=actions.env("push", ref=ref)).json["key"]

    assert not key()
    (tmp_path / "torchship.toml").write_text('test-cache-variables = ["HF_HOME"]')
    assert "" != key("--shard=a") != key("--shard=b")
    assert not key("--cache=none") and not key(ref="refs/tags/v1.0")
    assert key("--cache=small", ref="refs/tags/v1.0")
