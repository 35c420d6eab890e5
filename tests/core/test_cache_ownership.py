"""The cache removes only what torchship made, and keeps sight of all of that."""

import subprocess
import sys
import time

import pytest

from support import cli, projects
from torchship.core import cache
from torchship.core.errors import BadInputError
from torchship.provision import scratch

USE = """
import sys
from torchship.core import cache
for area in (cache.UV, cache.COMPILE_TIMES):
    (area.folder() / "ours").write_text("12345")
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHSHIP_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def prune(torchship, root):
    return lambda: torchship("cache", "--json", "--prune", "--older-than=0")


def use():
    argv, pipe = [sys.executable, "-c", USE], subprocess.PIPE
    command = subprocess.Popen(argv, env=cli.environment(), stdin=pipe, stdout=pipe)
    command.stdout.readline()
    return command


def test_what_is_written_beside_anothers_folder_is_pruned_and_theirs_is_not(root, prune):
    projects.write(root, {"uv/theirs": "x", "times": "a file"})
    use().communicate()
    assert len(list(root.rglob("ours"))) == 2
    assert prune().json["sizes"] == {"uv": 0, "times": 0}
    assert [path.name for path in (root / "uv").iterdir()] == ["theirs"]
    assert (root / "times").read_text() == "a file"


def test_both_names_taken_is_an_error(root):
    projects.write(root, {"uv/theirs": "x", "uv-torchship/theirs": "x"})
    with pytest.raises(BadInputError, match="did not put there"):
        cache.UV.folder()


def test_a_part_in_use_is_left_for_later_and_a_pruned_one_stays_in_sight(root, prune):
    command = use()
    busy = prune()
    assert busy.json["sizes"]["uv"] == 5 and "uv was not pruned" in busy.stderr
    command.communicate()
    assert prune().json["sizes"]["uv"] == 0
    assert (root / "uv" / cache.MARKER).exists()


def test_a_prune_takes_leftovers_and_follows_no_link(root, prune, tmp_path):
    projects.write(root, {f"torch/{cache.MARKER}": "", "torch/pages/.torchship-1.partial": "x"})
    outside = projects.write(tmp_path / "outside", {"data": "x"})
    (root / "torch/link").symlink_to(outside)
    prune()
    assert (outside / "data").exists()
    assert list((root / "torch/pages").iterdir()) == []


@pytest.mark.parametrize("marked", [False, True])
def test_a_cell_empties_only_its_own_trash(root, marked):
    projects.write(
        root, {"work/trash/draft": "x", **({f"work/{cache.MARKER}": ""} if marked else {})}
    )
    with scratch() as folder:
        (folder / "made").touch()
    deadline = time.monotonic() + 60
    while any(len(path.name) == 32 for path in cache.TRASH.folder().iterdir()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert (root / "work/trash/draft").exists() and not folder.exists()
