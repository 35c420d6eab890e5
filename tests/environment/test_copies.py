import os
import shutil

import pytest

from torchship.core import cache, files
from torchship.core.errors import DiskFullError
from torchship.environment import conda, linking
from torchship.model.cell import Platform

FILES = {
    f"{folder}/{name}": f"{folder} {name}" for folder in ("a", "a/b", "a/c", "d") for name in "xy"
}
LARGE = "x" * linking.LARGE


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


@pytest.fixture(params=["temporary", "throwaway"])
def brief(request, tmp_path, monkeypatch):
    """A folder for environments that share their large files with the cache."""
    if request.param == "temporary":
        return cache.WORK.folder("cell")
    monkeypatch.setenv("TORCHSHIP_THROWAWAY_CACHE", "true")
    return tmp_path


def test_only_large_files_are_linked(channel, brief):
    channel.add("tool", files={**FILES, "large": LARGE})
    first = install(brief / "first")
    assert [(first / name).stat().st_nlink for name in ("a/x", "large")] == [1, 2]
    edit_unseen(first / "a/x")
    assert held(install(brief / "second")) == FILES


def test_an_edited_large_file_is_noticed_and_fetched_again(channel, brief, capsys):
    channel.add("tool", files={"large": LARGE})
    first = install(brief / "first")
    assert linking.edited_in(first) == []
    with (first / "large").open("r+") as file:
        file.write("!")
    assert linking.edited_in(first) == ["large"]
    assert (install(brief / "second") / "large").read_text() == LARGE
    assert "had been edited" in capsys.readouterr().err


def test_a_large_file_that_is_replaced_is_no_edit(channel, brief):
    channel.add("tool", files={"large": LARGE})
    first = install(brief / "first")
    files.write_text(first / "large", "other")
    assert linking.edited_in(first) == []


def test_an_environment_that_lasts_links_only_if_the_cache_allows_it(channel, tmp_path):
    channel.add("tool", files={**FILES, "large": LARGE})
    assert (install(tmp_path / "copied") / "large").stat().st_nlink == 1
    (cache.root() / "allow-hard-links").touch()
    assert (install(tmp_path / "linked") / "a/x").stat().st_nlink == 2
