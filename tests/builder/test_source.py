import codecs
import os
import random
import subprocess

import pytest

from support import projects
from torchship.builder import source as sources
from torchship.core.errors import BadInputError
from torchship.environment.lock import Lock
from torchship.model.cell import Platform

FILES = {"pyproject.toml": "[project]\r\n", "a.txt": "a\n", "b.txt": "b\n", "deep/c.txt": "c\n"}
QUESTIONS = """
git status --porcelain=v2 --branch; git describe --tags --dirty --always; git diff HEAD
git diff --cached; git log --format='%H %D'; git rev-parse --is-shallow-repository
git submodule status; git remote -v
"""
# Each leaves the checkout in the folder `.`, or in `../other`.
CLEAN = {
    "tags": "git tag -a v1 -m one; git commit --allow-empty -m two; git tag light; git pack-refs",
    "detached": "git checkout --detach",
    "autocrlf": "git config core.autocrlf true; rm a.txt; git checkout a.txt",
    "filter": "git config filter.up.clean 'tr A-Z a-z'; git config filter.up.smudge 'tr a-z A-Z';"
    "echo 'a.txt filter=up' > .git/info/attributes; rm a.txt; git checkout a.txt",
    "modes": "chmod 600 a.txt; git config core.filemode false; chmod 775 b.txt",
    "links": "echo out > ../out; ln -s ../../out deep/up; ln -s $PWD/a.txt whole; ln -s no lost;"
    "ln -s ../checkout/a.txt round; git add .; git commit -m links",
    "excluded": "echo junk > .git/info/exclude; touch junk",
    "sparse": "git sparse-checkout set --sparse-index nothing",
    "split index": "git update-index --split-index",
    "shallow": "git commit --allow-empty -m two; git clone --depth=1 file://$PWD ../other",
    "worktree": "git tag v1; git worktree add -b side ../other",
    "submodule": "git clone . ../library; git submodule add ../library third; git commit -m third",
}
DIRTY = {
    "staged": "echo 1 >> a.txt; git add a.txt; echo 2 >> a.txt",
    "deleted": "rm a.txt; git rm --cached b.txt",
    "renamed": "git mv a.txt z.txt",
    "intent to add": "echo new > new.txt; git add -N new.txt",
    "untracked": "echo new > new.txt",
    "executable": "chmod +x a.txt",
    "same size and time": "touch -d 2020-01-01 a.txt; git add a.txt; sleep 1; echo z > a.txt;"
    "touch -d 2020-01-01 a.txt",
    "folder became a link": "mv deep moved; ln -s moved deep",
    "conflict": "git checkout -b side; echo 1 > a.txt; git commit -am 1; git checkout -;"
    "echo 2 > a.txt; git commit -am 2; git merge side || true",
    "in a submodule": CLEAN["submodule"] + "; echo 1 >> third/a.txt",
    "no commit": "rm -rf .git; git init; git add .",
}


def shell(folder, script, strict="-e"):
    names = (f"GIT_{who}_{what}" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL"))
    env = {**os.environ, **dict.fromkeys(names, "test"), "GIT_ALLOW_PROTOCOL": "file"}
    argv = ["sh", strict, "-c", script]
    return subprocess.run(argv, cwd=folder, env=env, check=True, capture_output=True).stdout


def contents(folder):
    return {
        path.relative_to(folder): (
            path.lstat().st_mode,
            path.is_symlink() and path.readlink(),
            path.exists() and path.read_bytes(),
        )
        for path in folder.rglob("*")
        if not path.is_dir() and {".git", "junk"}.isdisjoint(path.parts)
    }


@pytest.fixture
def checkout(tmp_path):
    return projects.committed(projects.write(tmp_path / "user/checkout", FILES))


def stored_bytes(folder):
    """Git itself touches an object or a shared index that it reads."""
    return {path: data for path, (data, _) in projects.snapshot(folder).items()}


def assert_same(checkout, copy):
    before = stored_bytes(checkout.parent)
    source = sources.prepare(checkout, copy)
    there = shell(source.root, QUESTIONS, "+e")
    assert contents(source.root) == contents(checkout)
    assert sources.prepare(checkout, None).dirty == source.dirty
    assert stored_bytes(checkout.parent) == before
    assert there == shell(checkout, QUESTIONS, "+e")
    return source


@pytest.mark.parametrize("name", [*CLEAN, *DIRTY])
def test_git_sees_in_the_copy_what_it_sees_in_the_checkout(checkout, tmp_path, name):
    shell(checkout, (CLEAN | DIRTY)[name])
    other = checkout.with_name("other")
    source = assert_same(other if other.exists() else checkout, tmp_path / "build/copy")
    assert source.dirty == (name in DIRTY)


def test_and_after_each_of_many_edits(checkout, tmp_path):
    edits = ["echo 1 >> $f", "rm $f", "git add $f", "git add -N $f", "git rm --cached $f"]
    edits += ["chmod +x $f", "git commit -m next", "git stash", "ln -sf gone $f", "git reset"]
    chance = random.Random(0)
    for number in range(15):
        name = chance.choice(["a.txt", "deep/c.txt", "new.txt"])
        shell(checkout, f"f={name}; {'; '.join(chance.sample(edits, 2))}; true", "+e")
        assert_same(checkout, tmp_path / f"copy-{number}")


def test_what_a_build_leaves_makes_no_tree_dirty_and_no_token_is_copied(checkout, tmp_path):
    projects.git(checkout, "config", "http.extraheader", "hunter22")
    projects.write(checkout, {"wheelhouse/demo.whl": ""})
    Lock(Platform(), ()).write(checkout / "lock.json")
    assert not sources.prepare(checkout, tmp_path / "copy").dirty
    assert not any(b"hunter22" in data for data, _ in projects.snapshot(tmp_path / "copy").values())


def test_a_byte_order_mark_is_dropped_unseen_by_git_or_refused(checkout, tmp_path):
    (checkout / "pyproject.toml").write_bytes(codecs.BOM_UTF8 + b"[project]\r\n")
    projects.git(checkout, "commit", "-am", "Mark")
    source = sources.prepare(checkout, tmp_path / "copy")
    sources.drop_byte_order_mark(source, source.project / "pyproject.toml")
    assert (source.project / "pyproject.toml").read_bytes() == b"[project]\r\n"
    assert shell(source.root, QUESTIONS) == shell(checkout, QUESTIONS)
    with pytest.raises(BadInputError, match="byte order mark"):
        sources.drop_byte_order_mark(sources.prepare(checkout, None), checkout / "pyproject.toml")


@pytest.mark.parametrize("in_git", [True, False])
def test_a_folder_is_left_out_for_what_it_holds_and_never_for_its_name(checkout, tmp_path, in_git):
    kept = ["build/lib/helper.py", "build/x.txt", "dist/a.txt", "wheelhouse/vendored.whl"]
    dropped = ["out/CMakeCache.txt", "out/a.o", "env/pyvenv.cfg", "inner/build/lib/old.py"]
    dropped.append("inner/build/bdist.linux-x86_64/old")
    projects.write(checkout, dict.fromkeys([*kept, *dropped], ""))
    if not in_git:
        shell(checkout, "rm -rf .git")
    copy = sources.prepare(checkout, tmp_path / "copy").root
    assert [name for name in (*kept, *dropped) if (copy / name).exists()] == kept
