"""Branches that are not a site's own, and the files of others."""

import subprocess

import pytest

HOME = {"index.html": "home"}


@pytest.mark.parametrize("how", [[], ["--single-commit", "--target-folder=docs"], ["--dry-run"]])
@pytest.mark.parametrize(
    ("branch", "files"),
    [
        ("main", {"thesis.tex": "x"}),
        ("main", {"index.html": "x", "python/setup.py": "x"}),
        ("release/1.0", {"src/lib.py": "x"}),
    ],
)
def test_sources_and_default_branches_are_not_rewritten(deploy, remote, branch, files, how):
    remote.commit(files, branch)
    before = remote.tip(branch)
    deploy(HOME, "--branch", branch, *how, expect=4)
    assert remote.tip(branch) == before


def test_a_deploy_into_a_folder_does_not_make_the_branch_a_site(
    deploy_docs, site, remote, tmp_path
):
    remote.commit({"README.md": "x"}, "main")
    subprocess.run(["git", "clone", "-q", str(remote), tmp_path / "c"], check=True)
    subprocess.run(["git", "checkout", "-qb", "topic"], cwd=tmp_path / "c", check=True)
    asked = ["--folder", site(HOME), "--branch=main", "--target-folder=docs"]
    deploy_docs(*asked, cwd=tmp_path / "c")
    refused = deploy_docs(*asked, "--single-commit", cwd=tmp_path / "c", expect=4)
    assert "default branch" in refused.stderr


def test_a_target_folder_of_sources_is_not_emptied(deploy, remote):
    remote.commit({"setup.py": "x", "docs/conf.py": "x"}, "main")
    for files, how in ((HOME, []), (None, ["--remove"])):
        refused = deploy(files, "--branch=main", "--target-folder=docs", *how, expect=4)
        assert "docs/conf.py" in refused.stderr


@pytest.mark.parametrize(
    ("branch", "files"),
    [
        ("main", {"README.md": "x", "LICENSE": "x"}),
        ("main", {"index.html": "x", "tend.py": "x", "_downloads/a/setup.py": "x"}),
        ("main", {"1.0/index.html": "x", "1.0/example.py": "x"}),
        ("gh-pages", {"setup.py": "x"}),
    ],
)
def test_a_branch_that_is_made_for_a_site_works(deploy, remote, branch, files):
    remote.commit(files, branch)
    for text in ("one", "two"):
        deploy({"index.html": text}, "--branch", branch, "--single-commit")
    assert (remote.commits(branch), remote.files(branch)["index.html"]) == (1, b"two")


def test_every_deleted_file_is_named_and_those_of_others_in_a_warning(deploy, remote):
    deploy({**HOME, "_static/old.css": "x"}, "--version=dev")
    theirs = [f"dev/bench/{number}.js" for number in range(12)]
    there = {path: data.decode() for path, data in remote.files().items()}
    remote.commit({**there, **dict.fromkeys(theirs, "x")})
    for how, verb in ((["--dry-run"], "Would delete"), ([], "Deleted")):
        log = deploy(HOME, "--version=dev", *how).stderr
        assert f"warning: {verb} 12 files that torchship did not put there" in log
        assert all(path in log for path in theirs)
        assert f"{verb} dev/_static/old.css\n" in log


def test_a_bucket_names_the_files_of_others_in_a_removed_preview(deploy_docs, site, bucket):
    where = ["--bucket", f"{bucket.address}/docs", "--preview=7"]
    deploy_docs(*where, "--folder", site(HOME), env=bucket.env)
    bucket.write("docs/7/notes.txt", b"theirs")
    for how in (["--dry-run"], []):
        log = deploy_docs(*where, "--remove", *how, env=bucket.env).stderr
        assert "1 file that torchship did not put there: docs/7/notes.txt" in log
