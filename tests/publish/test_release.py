"""publish-release, against the stand-in for GitHub's API."""

import itertools
import re
import signal
import subprocess
import time
from types import SimpleNamespace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from packaging.version import Version

from support import forked, github_api
from support.indexes import hashes, install
from support.releases import make_built, make_sdist
from support.servers import unreachable_url
from support.wheels import make_wheel
from torchship.publish.release import checksums, notes, preflight, tags
from torchship.publish.release.commands import NotesOptions


def assert_whole(github, files):
    """One public release has these files, and checksums and a command for each."""
    (made,) = github.releases
    sums = [a.data for name, a in made.assets.items() if name.startswith("SHA256SUMS")]
    packages = {n: h for n, h in made.hashes().items() if not n.startswith("SHA256SUMS")}
    assert not made.draft and {a.state for a in made.assets.values()} == {"uploaded"}
    assert packages == hashes(files) == checksums.parse(b"".join(sums))
    assert all(f"/{name.replace('+', '%2B')}\n" in made.body for name in packages)
    return made


def test_a_release_is_a_draft_until_all_is_up_and_its_commands_work(
    release, github, dist, tmp_path
):
    files = [make_built(dist, f"1.0+{v}", f"2.13.0+{v}") for v in ("cpu", "cu130")]
    files.append(make_sdist(dist))
    public = []
    github.fault = lambda request: public.extend(r for r in github.releases if not r.draft)

    result = release("--notes=Faster.", "--base-url=https://me:secret@acme.example/whl/").json

    made = assert_whole(github, files)
    assert public == [] and (made.make_latest, made.prerelease) == ("legacy", False)
    assert (result["tag"], result["published"]) == ("v1.0", [each.name for each in files])
    assert result["url"].endswith("/releases/tag/v1.0")
    assert made.body.startswith("Faster.\n\n") and "secret" not in made.body
    assert (
        "pip install demo==1.0+cu130 --extra-index-url https://acme.example/whl/cu130\n"
        in made.body
    )
    (url,) = re.findall(r"pip install (http\S+cu130\S+)", made.body)
    site = tmp_path / "site"
    assert install("uv", unreachable_url(), site, "--no-deps", url) == {"demo": "1.0+cu130"}
    (dist / "SHA256SUMS").write_bytes(made.assets["SHA256SUMS"].data)
    subprocess.run(re.search(r"`(sha256sum.*?)`", made.body)[1], shell=True, cwd=dist, check=True)

    github.changes.clear()
    assert len(release("--base-url=https://acme.example/whl").json["skipped"]) == 3
    assert github.changes == []


def test_later_wheels_add_to_a_release_and_replace_nothing(release, github, dist, actions):
    first = make_built(dist / "a", "1.0+cpu.torch2.12", "2.12.0+cpu")
    release("--packages-dir=dist/a")
    (made,) = github.releases
    made.body = f"Above\r\n{made.body}\r\nBelow"
    before = made.hashes()
    github.tags |= {"v1", "v2.0", *(f"a{n}" for n in range(150))}
    later = make_built(dist / "b", "1.0+cpu.torch2.13")

    release("--packages-dir=dist/b", env=actions.env("schedule"))

    assert_whole(github, [first, later])
    assert made.hashes().items() > before.items()
    assert checksums.parse(made.assets["SHA256SUMS.2"].data) == hashes([later])
    assert made.body.startswith("Above\r\n") and made.body.endswith("\r\nBelow")
    assert made.body.count("## Install") == 1


@pytest.mark.parametrize("digests", [True, False])
def test_other_bytes_are_refused_and_a_lost_file_is_sent_again(release, github, dist, digests):
    github.digests = digests
    wheel = make_built(dist / "a", "1.0+cpu")
    release("--packages-dir=dist/a")
    make_built(dist / "b", "1.0+cpu", compiler="clang")
    make_built(dist / "b", "1.0+cu130", "2.13.0+cu130")
    github.changes.clear()
    assert "is in the release with other" in release("--packages-dir=dist/b", expect=4).stderr
    asset = github.releases[0].assets[wheel.name]
    asset.data = asset.data[::-1]
    assert "is in the release with other" in release("--packages-dir=dist/a", expect=4).stderr
    del github.releases[0].assets[wheel.name]
    assert "was in the release with other" in release("--packages-dir=dist/b", expect=4).stderr
    assert github.changes == []
    release("--packages-dir=dist/a")
    assert_whole(github, [wheel])


def test_an_immutable_release_is_made_whole_and_later_files_get_their_own(release, github, dist):
    github.immutable = True
    first = make_built(dist, "1.0+cpu")
    assert "will need a release of their own" in release().stderr
    assert assert_whole(github, [first]).immutable
    release()
    make_built(dist, "1.0+cu130", "2.13.0+cu130")
    github.changes.clear()
    assert "is immutable, so 1 file cannot be added" in release(expect=4).stderr
    assert "has no tag more-wheels" in release("--tag=more-wheels", expect=4).stderr
    assert github.changes == []
    release("--tag=more-wheels", "--create-tag", "--variant=cu130")
    assert (github.releases[1].draft, github.releases[1].make_latest) == (False, "false")


def test_a_draft_is_found_past_the_first_page_and_may_stay_one(release, github, dist, actions):
    github.tags.add("plugin/v1.1rc1")
    draft = github.add(
        "plugin/v1.1rc1", {f"{n}.txt": b"x" for n in range(120)}, draft=True, body="Mine"
    )
    for number in range(120):
        github.add(f"v0.{number}")
    wheel = make_wheel(dist, version="1.1rc1")
    env = actions.env("push", "refs/tags/plugin/v1.1rc1")
    release("--draft", env=env)
    assert draft.draft and wheel.name in draft.assets and "untagged" not in draft.body
    assert release(env=env).json["skipped"] == [wheel.name]
    assert (draft.draft, draft.tag_name, len(github.releases)) == (False, "plugin/v1.1rc1", 121)


def test_the_tag_is_the_one_that_names_the_version(release, github, dist, actions):
    make_wheel(dist, version="2.0rc1")
    other_tag = actions.env("workflow_dispatch", "refs/tags/v1.0")
    assert "names the version 2.0rc1" in release(env=other_tag, expect=3).stderr
    github.tags |= {"v2.0-rc1", "plugin-v2.0rc1"}
    assert "all name the version" in release(expect=2).stderr
    release(env=actions.env("push", "refs/tags/v2.0-rc1"))
    assert [(r.tag_name, r.prerelease) for r in github.releases] == [("v2.0-rc1", True)]
    make_wheel(dist)
    assert "a release has one tag" in release("--waive=mixed-versions", expect=2).stderr


def test_githubs_limits_are_checked_before_anything_is_sent(release, github, dist):
    github.add("v1.0", {f"{n}.txt": b"x" for n in range(999)})
    make_wheel(dist / "a")
    assert "would have 1001 assets" in release("--packages-dir=dist/a", expect=4).stderr
    make_wheel(dist / "b", version="1!1.0")
    assert "GitHub would rename it" in release("--packages-dir=dist/b", expect=4).stderr
    assert github.changes == []
    del github.releases[0].assets["0.txt"]
    release("--packages-dir=dist/a")
    assert len(github.releases[0].assets) == github_api.ASSET_LIMIT
    for size, refused in ((github_api.FILE_LIMIT - 1, False), (github_api.FILE_LIMIT, True)):
        assert any(preflight.file_problems(SimpleNamespace(size=size, filename="a.whl"))) == refused


def test_a_dry_run_and_tokens_that_may_not_write(release, github, dist, tmp_path):
    wheel = make_wheel(dist)
    none = {"TORCHSHIP_GITHUB_TOKEN": None}
    assert release("--dry-run", "--checksums-file=sums", env=none).json["unsent"] == [wheel.name]
    assert checksums.parse((tmp_path / "sums").read_bytes()) == hashes([wheel])
    assert "There is no token" in release(env=none, expect=2).stderr
    denied = release(env={"TORCHSHIP_GITHUB_TOKEN": "read-token"}, expect=5)
    assert "contents: write" in denied.stderr and "trying again" not in denied.stderr
    assert github.releases == []
    (tmp_path / "netrc").write_text("default login me password other\n")
    release(env={"NETRC": tmp_path / "netrc"})


@pytest.mark.parametrize("lost", [False, True])
def test_an_asset_that_github_renames_is_taken_back(release, github, dist, lost):
    make_built(dist, "1.0+cpu")
    github.renamed = r"[+]"
    github.fault = lambda request: "lose" if lost and "name=" in request.query else None
    assert "GitHub renamed demo-1.0+cpu" in release(expect=4).stderr
    assert [(each.draft, each.assets) for each in github.releases] == [(True, {})]


@pytest.mark.slow
def test_a_kill_before_each_write_then_a_rerun(release, github, dist):
    files = [make_built(dist, "1.0+cpu"), make_sdist(dist)]
    for point in itertools.count(1):
        github.releases.clear()
        if release(kill_at=point, expect=None).code != -signal.SIGKILL:
            break
        assert all(each.draft for each in github.releases)
        release()
        assert assert_whole(github, files).assets.keys() == {"SHA256SUMS", *hashes(files)}
    assert point > 6


def test_each_write_fails_in_every_way_first(release, github, dist):
    files = [make_built(dist, "1.0+cpu"), make_sdist(dist)]
    turns = {}

    def fault(request):
        limits = [github_api.secondary_limit(403, 0), github_api.primary_limit(429, 0)]
        ways = ["starter", "corrupt"] if "name=" in request.query else []
        ways = [*limits, *ways, "lose"] if request.method != "GET" else limits
        return next(
            turns.setdefault((request.method, request.path, request.query), iter(ways)), None
        )

    github.fault = fault
    log = release().stderr
    assert "HTTP 403" in log and "HTTP 429" in log and "interrupted upload" in log
    assert_whole(github, files)


@pytest.mark.parametrize(
    ("limit", "least"),
    [
        (lambda: github_api.secondary_limit(429, 1), 1),
        (lambda: github_api.primary_limit(403, 2), 1),
        # A minute, in the tests' hundredths.
        (lambda: github_api.secondary_limit(403), 0.6),
    ],
)
def test_a_rate_limit_is_waited_out(release, github, dist, limit, least):
    make_wheel(dist)
    times = []
    github.fault = lambda request: times.append(time.time()) or (None if times[1:] else limit())
    release("--dry-run")
    assert times[1] - times[0] >= least


def test_a_long_rate_limit_and_a_half_upload_stop_a_run_and_a_rerun_ends(release, github, dist):
    files = [make_built(dist, "1.0+cpu"), make_sdist(dist)]
    for fault, said in ((github_api.primary_limit(403, 3000), "Run again in"), ("starter", "502")):
        github.fault = lambda request, fault=fault: fault if "tar.gz" in request.query else None
        stopped = release(expect=5)
        assert said in stopped.stderr and stopped.json["unsent"] == [files[1].name]
        assert github.releases[0].draft
    assert github.releases[0].assets[files[1].name].state == "starter"
    github.fault = lambda request: None
    release()
    assert_whole(github, files)


@pytest.mark.slow
def test_eight_publishers_at_once_make_one_release(github, dist):
    files = [make_built(dist / str(n), f"1.0+cpu.n{n}") for n in range(8)]
    flags = ["publish-release", "--repository=acme/library", "--packages-dir=."]
    for each in [forked.Started(*flags, cwd=path.parent, env=github.env) for path in files]:
        each.wait()
    assert_whole(github, files)


@settings(max_examples=12)
@example("", 1000)
@given(st.text(), st.integers(0, 1000))
def test_notes_keep_the_maintainers_text_and_fit(text, count):
    links = {
        f"demo-1.0+n{n}-py3-none-any.whl": f"https://host/{'x' * 150}{n}" for n in range(count)
    }
    once = notes.updated(text, links, NotesOptions())
    assert once.startswith(text) and "## Install" in once and len(once) <= github_api.BODY_LIMIT
    assert notes.updated(once, links, NotesOptions()) == once


@given(
    st.dictionaries(
        st.from_regex(r"[a-z][a-z0-9+._-]*", fullmatch=True),
        st.binary(min_size=32, max_size=32).map(bytes.hex),
    ),
    st.binary(),
)
def test_checksums_are_read_back_among_other_lines(stated, noise):
    text = checksums.text(stated).encode()
    for data in (text, text.replace(b"\n", b"\r\n").replace(b"  ", b" *"), noise + b"\n" + text):
        assert checksums.parse(data) == stated


@given(
    st.sampled_from(["", "v", "plugin-v", "release/", "my_lib@"]),
    st.sampled_from(["1.0", "1.2.3-rc1", "2.0.post1", "1.0-1", "2026.1.5"]),
)
def test_a_tags_version_is_found_after_any_prefix(prefix, version):
    assert tags.version_of(prefix + version) == Version(version)


@pytest.mark.parametrize(
    ("tag", "version", "was_draft", "flags", "marked"),
    [
        ("v2.0rc1", "2.0rc1", True, [], True),
        ("v2.0rc1", "2.0rc1", True, ["--draft"], True),
        ("v2.0rc1", "2.0rc1", False, [], True),
        ("v2.0-rc1", "2.0", True, [], True),
        ("v2.0", "2.0rc1", True, [], True),
        ("tonight", "2.0.dev1", False, [], True),
        ("v2.0", "2.0", True, [], False),
        ("v2.0", "2.1.dev1", False, [], False),
    ],
)
def test_a_candidate_is_marked_also_in_a_release_that_was_there(
    release, github, dist, tag, version, was_draft, flags, marked
):
    github.tags.add(tag)
    made = github.add(tag, draft=was_draft)
    make_wheel(dist, version=version)
    release(f"--tag={tag}", *flags)
    assert (made.prerelease, made.draft) == (marked, bool(flags))
    if was_draft and not flags:
        assert made.make_latest == ("false" if marked else "legacy")


def test_a_candidate_is_marked_though_a_bot_rewrites_the_draft(release, github, dist):
    github.tags.add("v2.0rc1")
    made = github.add("v2.0rc1", draft=True)
    make_wheel(dist, version="2.0rc1")
    github.fault = lambda _: setattr(made, "prerelease", False) if made.draft else None
    release()
    assert (made.prerelease, made.draft) == (True, False)


@pytest.mark.parametrize(("version", "status"), [("1.0", 403), ("1.0rc1", 404)])
def test_a_published_release_that_may_not_be_edited_still_gets_its_files(
    release, github, dist, version, status
):
    github.tags.add(f"v{version}")
    made, wheel = github.add(f"v{version}", draft=False), make_wheel(dist, version=version)
    denied = github_api.answer(status, {"message": "Resource not accessible by integration"})
    github.fault = lambda request: denied if request.method == "PATCH" else None

    said = release().stderr

    assert {wheel.name, "SHA256SUMS"} == made.assets.keys()
    assert "Could not write the notes" in said
    assert ("pre-release mark" in said) == ("rc" in version)


@pytest.mark.parametrize(("draft", "status"), [(True, 403), (False, 422)])
def test_other_failures_to_write_the_notes_are_errors(release, github, dist, draft, status):
    github.add("v1.0", draft=draft)
    make_wheel(dist)
    refusal = github_api.answer(status, {"message": "No"})
    github.fault = lambda request: refusal if request.method == "PATCH" else None
    assert f"HTTP {status}" in release("--draft", expect=5).stderr
