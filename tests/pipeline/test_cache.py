import pytest

from support import projects


@pytest.fixture
def cache(tmp_path):
    made = ("ccache", "times", "envs")
    files = {f"{part}/.made-by-torchship": "" for part in made}
    files |= {"ccache/a/b/object": "x" * 1000, "times/load.json": "{}", "envs/mine/python": "x"}
    return projects.write(tmp_path / "cache", {**files, "uv/somebody-elses": "x"})


def test_it_shows_the_size_of_each_part(torchship, cache):
    sizes = torchship("cache", "--json", "--cache-dir", cache).json["sizes"]
    assert sizes == {"ccache": 1000, "times": 2, "envs": 1}


def test_pruning_keeps_what_is_recent_named_or_not_its_own(torchship, cache):
    prune = ["cache", "--json", "--cache-dir", cache, "--prune"]
    assert torchship(*prune).json["sizes"]["ccache"] == 1000
    assert torchship(*prune, "--older-than=0", "--only=times").json["sizes"] == {"times": 0}
    assert torchship(*prune, "--older-than=0").json["sizes"]["ccache"] == 0
    assert (cache / "envs/mine/python").exists()
    assert (cache / "uv/somebody-elses").exists()


def test_an_unknown_part_gets_the_nearest_name(torchship, cache):
    assert "ccache" in torchship("cache", "--cache-dir", cache, "--only=cache", expect=2).stderr
