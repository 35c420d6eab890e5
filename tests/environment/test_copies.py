import os
import random
import shutil

import pytest

from torchship.core import cache, files
from torchship.core.errors import DiskFullError
from torchship.environment import conda, copies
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


@pytest.mark.parametrize("short_lived", [False, True])
def test_an_edit_reaches_neither_the_cache_nor_a_neighbour(channel, tmp_path, short_lived):
    channel.add("tool", files=FILES)
    folder = cache.WORK.folder("cell") if short_lived else tmp_path
    first, second = install(folder / "first"), install(folder / "second")
    edit_unseen(first / "a/b/x")
    assert held(second) == held(next(tmp_path.glob("cache/conda/packages/*/"))) == FILES


def test_spares_serve_again_and_never_carry_a_change(channel):
    channel.add("tool", files=FILES)
    changes = [
        edit_unseen,
        os.unlink,
        lambda path: path.chmod(0o700),
        lambda path: path.parent.chmod(0o700),
        lambda path: path.with_name("new").write_text("new"),
        lambda path: path.rename(path.with_name("moved")),
        lambda path: (path.unlink(), path.symlink_to("y")),
        lambda path: shutil.rmtree(path.parent),
    ]
    chance, inodes, modes = random.Random(0), None, None
    for number, change in enumerate([*changes, *chance.sample(changes, len(changes))]):
        prefix = install(cache.WORK.folder(f"cell-{number}") / "env")
        assert held(prefix) == FILES
        assert {(prefix / name).stat().st_nlink for name in FILES} == {1}
        now = {p.relative_to(prefix): p.stat().st_mode for p in (prefix / "a").rglob("*")}
        assert now == (modes := modes or now)
        # Its folder is never changed, so it is the very file of the first environment.
        kept = (prefix / "d/x").stat()
        assert (kept.st_ino, kept.st_ctime_ns) == (
            inodes := inodes or (kept.st_ino, kept.st_ctime_ns)
        )
        change(prefix / chance.choice(["a/x", "a/b/x", "a/c/x"]))
        copies.keep_spares(prefix.parent)
        shutil.rmtree(prefix.parent)
    assert len(list(cache.WORK.folder("spares").iterdir())) <= 4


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
