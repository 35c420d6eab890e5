"""Deploying a site to a git branch."""

import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import ROOT
from support.git_host import GIT_ENV, BareRepository, write_site

OWN = {".nojekyll", "docs/.nojekyll", ".torchship.json"}
HOME = {"index.html": "home"}


def content(remote, branch="gh-pages"):
    return {path: data.decode() for path, data in remote.files(branch).items() if path not in OWN}


def test_first_deploy_makes_the_branch_and_turns_jekyll_off(torchship, site, remote):
    files = {**HOME, "_static/app.css": "a\r\n", 'ü b/"q".html': "x", ".gitignore": "*"}
    files[".gitattributes"] = "* text=auto"
    arguments = ["--folder", site(files), "--repository", remote, "--json"]
    result = torchship("deploy-docs", *arguments, "--target-folder", "./docs//v/")
    assert content(remote) == {f"docs/v/{path}": text for path, text in files.items()}
    assert remote.files()[".nojekyll"] == b""
    assert result.json["deployment-status"] == "success"
    assert result.json["commit"] == remote.tip()
    remote.git("fsck", "--strict")


def test_the_launcher_has_what_a_deploy_needs(torchship, site, remote):
    arguments = ["--folder", site(HOME), "--repository", remote]
    torchship("deploy-docs", *arguments, command=[ROOT / "scripts/run"])
    assert content(remote) == HOME


def test_no_commit_when_nothing_changed(deploy, remote):
    deploy(HOME)
    assert deploy(HOME).json["deployment-status"] == "skipped"
    assert remote.commits() == 1


def test_one_changed_page_changes_one_file(deploy, remote):
    deploy({**HOME, "api/a.html": "1", "api/b.html": "1"})
    deploy({**HOME, "api/a.html": "1", "api/b.html": "22"})
    assert remote.git("diff", "--name-only", "gh-pages~", "gh-pages") == "api/b.html"


def test_stale_pages_go_only_from_the_own_target(deploy, remote):
    deploy({**HOME, "old.html": "", "api/old.html": "", "old.js": ""}, "--target-folder", "a")
    deploy({**HOME, "old.html": "b"}, "--target-folder", "ab")
    deploy({"index.html": "inner"}, "--target-folder", "a/api/inner")
    deploy({"index.html": "new"}, "--target-folder", "a")
    assert content(remote) == {
        "a/index.html": "new",
        "a/api/inner/index.html": "inner",
        "ab/index.html": "home",
        "ab/old.html": "b",
    }


def test_a_root_deploy_keeps_what_others_put_on_the_branch(deploy, remote):
    others = {
        "CNAME": "docs.example.invalid\n",
        "404.html": "lost",
        "google1a2b.html": "proof",
        "robots.txt": "",
        "v1/index.html": "one",
        "pr-preview/pr-3/index.html": "preview",
        "benchmarks/data.js": "[]",
    }
    remote.commit({**others, "stale.html": "", "api/stale.html": ""})
    result = deploy({**HOME, "api/a.html": "", "guide/a.html": "", "search.js": ""})
    assert "benchmarks" in result.stderr
    assert result.json["url"] == "https://docs.example.invalid/"
    deploy({**HOME, "api/a.html": ""})
    assert content(remote) == {**others, **HOME, "api/a.html": ""}


def test_a_site_may_not_overwrite_another_deploy(deploy, remote):
    deploy(HOME, "--target-folder", "api/cpp")
    for path in ("api/cpp/a.html", "api"):
        assert "api/cpp" in deploy({**HOME, path: ""}, expect=4).stderr
    assert remote.commits() == 1


@pytest.mark.parametrize("target", ["notes.txt", "notes.txt/inner"])
def test_a_file_is_not_replaced_by_a_target_folder(deploy, remote, target):
    remote.commit({"notes.txt": "mine"})
    assert "is a file" in deploy(HOME, "--target-folder", target, expect=4).stderr


def test_clean_can_be_turned_off_or_narrowed(deploy, remote):
    deploy({**HOME, "a.pdf": "", "d/b.pdf": "", "keep/x.html": "", "d/keep2/y": "", "gone": ""})
    deploy({**HOME, "gone/now-a-folder.html": ""}, "--no-clean")
    assert len(content(remote)) == 6
    deploy(HOME, "--clean-exclude", "*.pdf\nkeep/\n/d/keep2")
    assert set(content(remote)) == {"index.html", "a.pdf", "d/b.pdf", "keep/x.html", "d/keep2/y"}
    deploy(HOME)
    assert content(remote) == HOME


NAMES = st.sampled_from(["a", "a.b", "a-", "a0", "b.html", "é", "A"])
TREES = st.recursive(
    st.sampled_from(["", "x", "y"]),
    lambda inner: st.dictionaries(NAMES, inner, min_size=1),
    max_leaves=6,
)


def flat(tree, path):
    if isinstance(tree, str):
        return {path: tree}
    return {key: text for name in tree for key, text in flat(tree[name], f"{path}/{name}").items()}


@settings(max_examples=15)
@given(st.dictionaries(NAMES, TREES, min_size=1))
def test_whatever_was_deployed_before_the_branch_ends_as_the_site(deploy, remote, tree):
    files = {path[1:]: text for path, text in flat(tree, "").items()}
    deploy(files)
    assert content(remote) == files


def test_single_commit_squashes_and_loses_nothing(deploy, remote):
    remote.commit({"CNAME": "docs.example.invalid"})
    deploy({"index.html": "one"}, "--version", "v1.0")
    deploy({"index.html": "preview"}, "--preview", "3")
    before = remote.files()
    deploy(HOME, "--target-folder", "more", "--single-commit")
    assert remote.commits() == 1
    assert {**before, ".torchship.json": b""}.items() < {
        **remote.files(),
        ".torchship.json": b"",
    }.items()
    assert deploy(HOME, "--target-folder", "more", "--single-commit").json["commit"] == remote.tip()
    remote.git("fsck", "--strict")


def test_a_shallow_single_branch_checkout_deploys_twice_and_is_untouched(
    deploy_docs, remote, tmp_path
):
    remote.commit({"README.md": "sources"}, "main")
    checkout = tmp_path / "checkout"
    clone = ["git", "clone", "-q", "--depth=1", f"file://{remote}", checkout]
    subprocess.run(clone, check=True, env={**os.environ, **GIT_ENV})
    snapshot = {path: path.stat().st_mtime_ns for path in (checkout / ".git").rglob("*")}
    for text in ("first", "second"):
        write_site(checkout / "html", {"index.html": text})
        deploy_docs("--folder", "html", "--version", "auto", cwd=checkout)
    assert remote.files()["main/index.html"] == b"second"
    assert remote.commits() == 2
    assert snapshot == {path: path.stat().st_mtime_ns for path in (checkout / ".git").rglob("*")}

    refused = deploy_docs("--folder", "html", "--branch", "main", cwd=checkout, expect=4)
    assert "sources" in refused.stderr
    deploy_docs("--folder", "html", "--branch", "main", "--target-folder", "docs", cwd=checkout)
    assert content(remote, "main") == {"README.md": "sources", "docs/index.html": "second"}
    assert "docs/.nojekyll" in remote.files("main")


def test_a_server_that_cannot_filter_works_too(deploy_docs, site, tmp_path):
    plain = BareRepository(tmp_path / "plain.git", filters=False)
    plain.commit({"v1/index.html": "one"})
    for text in ("a", "b"):
        deploy_docs(
            "--folder", site({"index.html": text}), "--repository", plain, "--single-commit"
        )
    assert content(plain) == {"v1/index.html": "one", "index.html": "b"}


def test_inputs_named_as_in_the_common_deploy_action(deploy_docs, site, remote, hub, actions):
    other = BareRepository(remote.path.with_name("site.git"))
    message = "$(touch x) `y`\n\n::error::no"
    inputs = {
        "FOLDER": site(HOME),
        "REPOSITORY_NAME": "acme/site",
        "TOKEN": "bot-token",
        "BRANCH": "pages/live",
        "TARGET_FOLDER": "docs",
        "COMMIT_MESSAGE": message,
        "GIT_CONFIG_NAME": "Docs Bot",
        "GIT_CONFIG_EMAIL": "bot@example.invalid",
        "CLEAN": "True",
        "FORCE": "false",
        "SINGLE_COMMIT": "false",
        "ATTEMPT_LIMIT": "3",
        "TAG": "docs-1",
    }
    deploy_docs(env=hub.env(**{f"TORCHSHIP_INPUT_{name}": text for name, text in inputs.items()}))
    log = other.git("log", "--format=%an <%ae>%n%B", "docs-1")
    assert log.startswith(f"Docs Bot <bot@example.invalid>\n{message}")
    assert content(other, "pages/live") == {"docs/index.html": "home"}
    assert actions.outputs["deployment-status"] == "success"


def test_a_dry_run_pushes_nothing(deploy, remote):
    assert "Would deploy" in deploy(HOME, "--dry-run").stderr
    assert not remote.tip()


def test_remove_takes_only_its_own_folder(deploy, remote):
    remote.commit({"CNAME": "docs.example.invalid"})
    deploy({**HOME, "_static/a.css": ""})
    deploy(HOME, "--target-folder", "a")
    deploy(HOME, "--target-folder", "a/b")
    deploy(None, "--remove", "--target-folder", "a")
    deploy(None, "--remove")
    assert set(content(remote)) == {"CNAME", "a/b/index.html"}
    deploy(None, "--remove", "--target-folder", "typo", expect=3)


@pytest.mark.parametrize(
    ("record", "said"),
    [
        ('{"format": 2}', "newer torchship"),
        ("<<<<<<< HEAD", "damaged"),
        ('{"format": 1, "previews": {"": "2000-01-01"}}', "damaged"),
        ('{"format": 1, "previews": {"a": "soon"}}', "damaged"),
        ('{"format": 1, "sites": []}', "damaged"),
    ],
)
def test_an_unreadable_record_stops_the_deploy(deploy, remote, record, said):
    remote.commit({".torchship.json": record})
    assert said in deploy(HOME, expect=4).stderr
    assert remote.commits() == 1


def test_a_branch_of_format_1_is_understood(deploy, remote):
    record = """\ufeff{"format": 1, "later-key": 5, "site-url": "https://docs.example.invalid/x/",\r
      "sites": {"": ["mine"], "theirs": []}, "shared": [], "previews": {"p/pr-1": "2000-01-01"}}"""
    pages = {f"{folder}/index.html": "" for folder in ("mine", "theirs", "p/pr-1")}
    remote.commit({".torchship.json": record, **pages})
    assert deploy(HOME, "--sweep").json["url"] == "https://docs.example.invalid/x/"
    assert content(remote) == {**HOME, "theirs/index.html": ""}
    assert remote.json(".torchship.json")["later-key"] == 5
