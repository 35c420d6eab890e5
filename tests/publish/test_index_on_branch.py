"""An index on a git branch: beside docs, and with links to releases."""

import hashlib
import json
import os
import shutil
import signal

import pytest

from support import ROOT, forked
from support.git_host import BareRepository, GitHttpServer, write_site
from support.indexes import hashes, install, served
from support.releases import make_built, make_sdist
from support.servers import Reply
from support.wheels import make_wheel

LINKED = ("--release=auto", "--release-repository=acme/library")


@pytest.fixture
def remote(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    return BareRepository(tmp_path / "host/acme/library.git")


@pytest.fixture
def pages(remote, serve):
    """The address where the branch's newest commit is served."""

    def handle(request):
        path = request.path[1:] + ("index.html" if request.path.endswith("/") else "")
        data = remote.files().get(path)
        return Reply(404) if data is None else Reply(200, data, {"Content-Type": "text/html"})

    return serve(handle).url


@pytest.fixture
def push(torchship, remote, github):
    def run(*arguments, to="whl", env=None, **options):
        flags = [f"--repository={remote}", f"--to={to}", "--json", *arguments]
        return torchship("publish-index", *flags, env={**github.env, **(env or {})}, **options)

    return run


@pytest.fixture
def deploy(torchship, remote, tmp_path):
    def run(files, *arguments, **options):
        shutil.rmtree(tmp_path / "site", ignore_errors=True)
        folder = [f"--folder={write_site(tmp_path / 'site', files)}"] if files else []
        return torchship("deploy-docs", f"--repository={remote}", *folder, *arguments, **options)

    return run


def under(remote, folder):
    return {path: data for path, data in remote.files().items() if path.startswith(folder)}


def test_pip_and_uv_install_through_links_to_a_release(
    push, release, remote, pages, dist, tmp_path
):
    made = {
        (minor, variant): make_built(dist, f"1.0+{variant}.torch{minor}", f"{minor}.0+{variant}")
        for minor in ("2.12", "2.13")
        for variant in ("cpu", "cu130")
    }
    sdist = make_sdist(dist)
    assert "no link to them is checked" in push(*LINKED, "--dry-run").stderr
    release("--draft")
    assert "is in no published release v1.0" in push(*LINKED, expect=4).stderr
    assert not remote.tip()
    release()

    result = push(*LINKED, "--branch=gh-pages", f"--base-url={pages}/whl").json

    assert result["url"] == f"{pages}/whl/" and remote.commits() == 1
    assert not [path for path in remote.files() if path.endswith((".whl", ".metadata", ".gz"))]
    assert remote.json("whl/torchship-index.json")["format"] == 2
    assert served(f"{pages}/whl/torch2.12/cpu") == hashes([made["2.12", "cpu"], sdist])
    for installer, minor, variant in (("pip", "2.12", "cu130"), ("uv", "2.13", "cpu")):
        url, site = f"{pages}/whl/torch{minor}/{variant}", tmp_path / installer
        wanted = {"demo": f"1.0+{variant}.torch{minor}"}
        assert install(installer, url, site, "--no-deps", "demo") == wanted
    assert len(push(*LINKED).json["skipped"]) == 5 and remote.commits() == 1


def test_a_link_needs_a_public_asset_with_the_same_bytes(push, github, remote, dist):
    github.add("v1.0", [make_built(dist, "1.0+cpu", compiler="clang")])
    make_built(dist, "1.0+cpu")
    assert "--adopt v1.0" in push(*LINKED, expect=4).stderr
    github.private = True
    assert "is private" in push(*LINKED, expect=4).stderr
    assert not remote.tip()


def test_small_wheels_live_on_the_branch_and_are_pruned(push, remote, pages, dist, tmp_path):
    make_built(dist / "a", "1.0.dev1+cpu")
    make_sdist(dist / "a", version="1.0.dev1")
    new = make_built(dist / "b", "1.0.dev2+cpu")
    first = "--packages-dir=dist/a"
    assert "pass --release" in push(first, "--file-size-limit=0.0001", expect=4).stderr
    assert "over the limit" in push(first, "--site-size-limit=0.001", "--dry-run", expect=4).stderr
    assert not remote.tip()
    remote.commit({"CNAME": "wheels.example.org\n"})
    assert push(first).json["url"] == "https://wheels.example.org/whl/"
    assert len(push("--packages-dir=dist/b", "--keep-nightlies=1").json["pruned"]) == 1
    assert not any("dev1+cpu" in path for path in remote.files())
    assert served(f"{pages}/whl/nightly/torch2.13/cpu") == hashes([new])
    found = install(
        "pip", f"{pages}/whl/nightly/cpu", tmp_path / "site", "--no-deps", "--pre", "demo"
    )
    assert found == {"demo": "1.0.dev2+cpu"}


@pytest.mark.parametrize(
    ("docs_first", "folder", "to"),
    [(True, "", "whl"), (False, "", "0.1"), (False, "docs", "docs/whl")],
)
def test_docs_and_an_index_leave_each_other_alone(
    push, deploy, remote, dist, docs_first, folder, to
):
    where, site = f"--target-folder={folder}", {"index.html": "docs", "api/a.html": "a"}
    make_built(dist, "1.0+cpu")
    if docs_first:
        deploy(site, where)
    docs = {p: d for p, d in remote.files().items() if p.endswith(".html")} if docs_first else {}
    push(to=to)
    assert remote.files().items() > docs.items() and ".nojekyll" in remote.files()
    index = under(remote, f"{to}/")

    deploy({"index.html": "new"}, where, "--single-commit")
    deploy(None, where, "--remove")
    deploy(site, where, "--version=1.0")
    versions = remote.json(f"{folder}/versions.json".lstrip("/"))
    assert [each["version"] for each in versions] == ["1.0"]
    assert under(remote, f"{to}/") == index


def test_neither_may_reach_into_the_other(push, deploy, remote, dist):
    make_built(dist, "1.0+cpu")
    deploy({"index.html": "docs", "api/a.html": "a"})
    push()
    remote.commit({"mine/index.html": "mine"})
    tip = remote.tip()
    for site, *arguments in (
        ({"index.html": "", "whl/index.html": ""},),
        ({"index.html": ""}, "--target-folder=whl/cpu"),
        ({"index.html": ""}, "--version=whl"),
        (None, "--remove", "--target-folder=whl"),
    ):
        assert "holds an index" in deploy(site, *arguments, expect=4).stderr
    for to in (".", "api", "api/whl", "whl/more"):
        assert "would share" in push(to=to, expect=4).stderr
    assert "was not made by publish-index" in push(to="mine", expect=4).stderr
    for to in ("../whl", "/whl", "s3://bucket/whl"):
        push(to=to, expect=2)
    assert remote.tip() == tip
    remote.commit({"pyproject.toml": ""}, "main")
    assert "with pyproject.toml" in push("--branch=main", to=".", expect=4).stderr
    push("--branch=wheels", to=".")
    assert "cpu/demo/index.html" in remote.files("wheels")


def test_a_released_index_that_was_deployed_as_docs_grows(push, torchship, remote, pages, dist):
    old = ROOT / "tests/released/data/index"
    torchship("deploy-docs", f"--repository={remote}", f"--folder={old}", "--target-folder=whl")
    new = make_built(dist, "1.1+cpu")
    push()
    assert served(f"{pages}/whl/cpu") == hashes([*old.glob("cpu/demo/*.whl"), new])
    assert remote.json("whl/torchship-index.json")["format"] == 1


def test_existing_assets_are_adopted_once(push, github, pages, dist):
    old, new = make_built(dist / "a", "0.9+cpu"), make_built(dist / "b", "1.0+cpu")
    sdist, candidate = make_sdist(dist / "b"), make_built(dist / "c", "1.1rc1+cpu")
    github.add(
        "v0.9", {old.name: old.read_bytes(), "demo-0.9-py3-none-any.whl": b"no", "a.txt": b"x"}
    )
    github.add("v1.0", [new, sdist])
    github.add("v1.1rc1", [candidate])
    github.add("v2.0", [make_built(dist / "d", "2.0+cpu")], draft=True)
    shutil.rmtree(dist / "d")
    github.digests = False
    flags = ["--release-repository=acme/library", "--packages-dir=nowhere"]
    push(*flags, "--adopt=v2.0", expect=3)
    push(*flags, "--adopt=v1.0")
    github.downloads.clear()

    result = push(*flags, "--adopt=all")

    assert new.name not in github.downloads and len(result.json["skipped"]) == 2
    assert result.json["left-out"] == ["demo-0.9-py3-none-any.whl"] and "left out" in result.stderr
    assert served(f"{pages}/whl/cpu") == hashes([old, new, sdist])
    assert served(f"{pages}/whl/test/torch2.13/cpu") == hashes([candidate])


@pytest.mark.slow
def test_a_file_that_is_gone_is_healed(push, release, github, remote, pages, dist):
    wheel = make_built(dist, "1.0+cpu")
    path = f"cpu/demo/{wheel.name}"
    push()
    for gone, flags in ((path, ()), (f"{path}.metadata", ()), (path, LINKED)):
        remote.commit({f"whl/{gone}": None})
        release()
        assert push(*flags).json["published"] == [path]
        assert served(f"{pages}/whl/cpu") == hashes([wheel])
    github.releases.clear()
    assert push().json["published"] == [path]
    assert served(f"{pages}/whl/cpu") == hashes([wheel])


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_kill_or_a_refusal_at_the_push_then_a_rerun(remote, pages, dist, moment):
    wheel = make_built(dist, "1.0+cpu")
    host = GitHttpServer(remote.path.parent.parent, {"a-long-enough-token": "write"})
    flags = ["publish-index", f"--repository={host.url}/acme/library.git", "--to=whl", "--json"]
    options = {"cwd": dist.parent, "env": {"TORCHSHIP_GIT_TOKEN": "a-long-enough-token"}}

    def kill(now):
        if now == "push":
            started.process.kill()
            return 500
        return None

    try:
        host.before = lambda now: 403 if now == "offer" else None
        assert forked.run(*flags, expect=5, **options).json["unsent"] == [f"cpu/demo/{wheel.name}"]
        host.before = lambda now: None
        setattr(host, moment, kill)
        started = forked.Started(*flags, **options)
        started.wait(-signal.SIGKILL)
        assert bool(remote.tip()) == (moment == "after")
        statuses = iter([429, None, 429])
        host.before, host.after = lambda now: next(statuses, None), lambda now: None
        forked.run(*flags, **options)
    finally:
        host.stop()
    assert served(f"{pages}/whl/cpu") == hashes([wheel]) and remote.commits() == 1


def test_adding_to_a_branch_downloads_no_wheel(remote, dist):
    noise = b"".join(hashlib.sha512(str(n).encode()).digest() for n in range(32_000))
    make_wheel(dist / "a", files={"demo/__init__.py": "", "demo/weights.bin": noise})
    make_wheel(dist / "b", version="1.1")
    host = GitHttpServer(remote.path.parent.parent, {"a-long-enough-token": "write"})
    flags = ["publish-index", f"--repository={host.url}/acme/library.git", "--to=whl"]
    options = {"cwd": dist, "env": {"TORCHSHIP_GIT_TOKEN": "a-long-enough-token"}}
    try:
        forked.run(*flags, "--packages-dir=a", **options)
        host.sent = host.received = 0
        forked.run(*flags, "--packages-dir=b", **options)
    finally:
        host.stop()
    assert host.sent + host.received < len(noise) / 10


@pytest.mark.slow
def test_eight_publishers_beside_eight_docs_deploys(remote, pages, dist):
    made = [make_built(dist / str(n), f"1.{n}+cpu") for n in range(8)]
    running = []
    for number, wheel in enumerate(made):
        site = write_site(dist / f"site{number}", {"index.html": f"docs {number}"})
        version = [f"--version=1.{number}"] if number else []
        for command in (
            ["publish-index", "--to=whl", "--packages-dir=."],
            ["deploy-docs", f"--folder={site}", *version],
        ):
            running.append(forked.Started(*command, f"--repository={remote}", cwd=wheel.parent))
    for each in running:
        each.wait()
    files = remote.files()
    assert remote.commits() == 16 and len(json.loads(files["versions.json"])) == 7
    assert files["index.html"] == b"docs 0" and files["1.5/index.html"] == b"docs 5"
    assert served(f"{pages}/whl/torch2.13/cpu") == hashes(made)
