import os
import random
import shutil

import pytest

from torchship.core import cache, files
from torchship.core.errors import DiskFullError
from torchship.environment import conda, reuse
from torchship.environment.prefix import Environment
from torchship.model.cell import Platform

FILES = {
    f"{folder}/{name}": f"{folder} {name}" for folder in ("a", "a/b", "a/c", "d") for name in "xy"
}


@pytest.fixture(autouse=True)
def _own_cache_and_mirror(tmp_path, monkeypatch, channel):
    monkeypatch.setenv("TORCHSHIP_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TORCHSHIP_CONDA_MIRROR", channel.url)


def install(prefix):
    conda.install(conda.solve(["tool"], Platform.host()), prefix)
    return prefix


def held(prefix):
    found = (path for top in "ad" for path in (prefix / top).rglob("*") if path.is_file())
    return {str(path.relative_to(prefix)): path.read_text() for path in found}


def edit_unseen(path):
    status = path.stat()
    path.write_text("!" * status.st_size)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_an_edit_reaches_neither_the_cache_nor_a_neighbour(channel, tmp_path):
    channel.add("tool", files=FILES)
    first, second = install(tmp_path / "first"), install(tmp_path / "second")
    edit_unseen(first / "a/b/x")
    assert held(second) == held(next(tmp_path.glob("cache/conda/packages/*/"))) == FILES


def test_a_packages_script_edits_only_the_environments_copy(channel, tmp_path):
    channel.add("tool", files={**FILES, "bin/.tool-post-link.sh": 'printf ! >> "$PREFIX/a/x"\n'})
    assert (install(cache.WORK.folder("cell") / "env") / "a/x").read_text() == "a x!"
    assert held(next(tmp_path.glob("cache/conda/packages/*/"))) == FILES


@pytest.mark.parametrize("edited", ["before", "after"])
def test_a_cache_that_an_older_release_linked_is_not_trusted(channel, tmp_path, capsys, edited):
    channel.add("tool", files=FILES)
    install(tmp_path / "first")
    package = next(tmp_path.glob("cache/conda/packages/*/"))
    (package / "info/inspected-by-torchship").unlink()
    os.link(package / "a/x", tmp_path / "old")
    if edited == "after":
        install(tmp_path / "second")
    edit_unseen(tmp_path / "old")
    assert held(install(tmp_path / "third")) == FILES
    assert ("had been edited" in capsys.readouterr().err) == (edited == "before")


def test_the_copy_needs_room_though_nothing_is_downloaded(channel, tmp_path, monkeypatch):
    channel.add("tool")
    install(tmp_path / "first")
    monkeypatch.setattr(files, "free_space", lambda _: 1)
    for prefix in (tmp_path / "second", cache.WORK.folder("cell") / "env"):
        with pytest.raises(DiskFullError):
            install(prefix)


def test_a_solve_is_remembered_for_its_mirror_and_its_machine(channel, tmp_path, monkeypatch):
    channel.add("tool")
    conda.solve(["tool"], Platform.host())
    channel.add("tool", "2.0")
    assert conda.solve(["tool"], Platform.host())[0].version == "1.0"
    mirror = shutil.copytree(channel.root / "channel", tmp_path / "mirror")
    monkeypatch.setenv("TORCHSHIP_CONDA_MIRROR", mirror.as_uri())
    assert conda.solve(["tool"], Platform.host())[0].version == "2.0"
    channel.add("tool", "3.0")
    shutil.copytree(channel.root / "channel", mirror, dirs_exist_ok=True)
    monkeypatch.setenv("CONDA_OVERRIDE_GLIBC", "2.17")
    assert conda.solve(["tool"], Platform.host())[0].version == "3.0"


def borrow(change=lambda prefix: None, origins=("conda", "torch"), key="0" * 16):
    """One cell's use of an environment of two layers. The names of those that had to be made."""
    made = []
    with reuse.borrowed(key) as slot:
        slot.restore([lambda each=each: each for each in origins])
        state = Environment(slot.prefix).state_dir
        if not slot.prefix.exists():
            install(slot.prefix)
            state.mkdir(parents=True)
            (state / "note").write_text("as made")
            made.append("conda")
        slot.mark(0)
        if not (slot.prefix / "torch").exists():
            (slot.prefix / "torch").write_text(origins[1])
            made.append("torch")
        slot.mark(1)
        assert held(slot.prefix) == FILES and (slot.prefix / "torch").read_text() == origins[1]
        assert [path.read_text() for path in state.iterdir()] == ["as made"]
        assert all(path.stat().st_mode & 0o044 for path in (slot.prefix / "a").rglob("*"))
        (state / "note").write_text("changed")
        change(slot.prefix)
    return made


def test_a_kept_environment_serves_again_and_never_carries_a_change(channel):
    channel.add("tool", files=FILES)
    harmless = [
        lambda path: path.with_name("new").write_text("new"),
        lambda path: shutil.copytree(path.parent, path.parents[1] / "copy", dirs_exist_ok=True),
        lambda path: path.with_name("link").symlink_to(path),
        lambda path: path.read_text(),
    ]
    harmful = [
        edit_unseen,
        os.unlink,
        lambda path: path.chmod(0o700),
        lambda path: path.parent.chmod(0o700),
        lambda path: path.rename(path.with_name("moved")),
        lambda path: (path.unlink(), path.symlink_to("y")),
        lambda path: shutil.rmtree(path.parent),
    ]
    chance, expected = random.Random(0), ["conda", "torch"]
    for change in chance.sample([*harmless, *harmful] * 2, 22):
        name = chance.choice(["a/b/x", "a/c/x"])
        assert borrow(lambda prefix, c=change, n=name: c(prefix / n)) == expected
        expected = ["conda", "torch"] if change in harmful else []


def test_only_the_layers_that_are_outdated_or_changed_are_made_again(channel):
    channel.add("tool", files=FILES)
    borrow(lambda prefix: edit_unseen(prefix / "torch"))
    assert borrow() == ["torch"]
    assert borrow(origins=("conda", "newer")) == ["torch"]
    assert borrow(origins=("newer", "newer")) == ["conda", "torch"]
    assert borrow(origins=("newer", "")) == borrow(origins=("newer", "")) == ["torch"]


def test_an_environment_in_use_is_neither_lent_nor_evicted(channel):
    channel.add("tool", files=FILES)

    def meanwhile(prefix):
        assert all(borrow(key=str(number) * 16) == ["conda", "torch"] for number in range(6))
        reuse.make_room(prefix, 2**60)
        assert held(prefix) == FILES

    borrow(meanwhile)
    assert len(list(cache.WORK.folder().glob("kept-*"))) == 1
    for number in range(6):
        borrow(key=str(number) * 16)
    assert len(list(cache.WORK.folder().glob("kept-*"))) == 4


def test_packages_move_out_of_a_cache_that_ends_with_the_job(channel, tmp_path, monkeypatch):
    channel.add("tool", files=FILES)
    monkeypatch.setenv("TORCHSHIP_THROWAWAY_CACHE", "true")
    first = install(tmp_path / "first")
    assert (first / "a/x").stat().st_nlink == 1
    assert not list(tmp_path.glob("cache/conda/packages/*/a"))
    edit_unseen(first / "a/x")
    assert held(install(tmp_path / "second")) == FILES


def test_a_cache_can_allow_links_except_into_a_kept_environment(channel, tmp_path):
    channel.add("tool", files=FILES)
    assert (install(tmp_path / "copied") / "a/x").stat().st_nlink == 1
    (cache.root() / "allow-hard-links").touch()
    assert (install(tmp_path / "linked") / "a/x").stat().st_nlink == 2
    with reuse.borrowed("0" * 16) as slot:
        assert (install(slot.prefix) / "a/x").stat().st_nlink == 1
