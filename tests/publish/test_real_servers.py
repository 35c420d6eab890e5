"""publish-pypi against pypiserver and devpi."""

import itertools
import signal

import pytest

from support import forked
from support.indexes import INSTALLERS, PypiServer, hashes, install, served
from support.relay import Relay
from support.releases import make_built, make_sdist
from support.wheels import make_wheel


@pytest.mark.parametrize("kind", ["pypiserver", "devpi"])
def test_upload_install_skip_and_conflict(request, kind, upload, dist, tmp_path):
    server = request.getfixturevalue(kind)
    made = [make_built(dist / each, f"1.0+{each}", f"2.13.0+{each}") for each in ("cpu", "cu130")]
    made.append(make_sdist(dist))

    assert upload(server).json["published"] == [path.name for path in made]

    assert served(server.index_url) == hashes(made)
    for installer, variant in zip(INSTALLERS, ("cpu", "cu130"), strict=True):
        wanted = ("--no-deps", f"demo==1.0+{variant}")
        assert install(installer, server.index_url, tmp_path / installer, *wanted) == {
            "demo": f"1.0+{variant}"
        }
    assert "already has every file" in upload(server, expect=4).stderr
    assert upload(server, "--skip-existing").json["skipped"] == [path.name for path in made]

    before = hashes(made)
    make_built(dist / "cpu", "1.0+cpu", compiler="clang")
    make_wheel(dist, version="1.0+new")
    assert "with other bytes" in upload(server, "--skip-existing", expect=4).stderr
    made[0].unlink()
    refused = upload(server, env={"TORCHSHIP_TOKEN": "a-wrong-password"}, expect=5)
    assert "Check the user and the token" in refused.stderr
    assert served(server.index_url) == before


@pytest.mark.parametrize("algorithm", ["md5", "off"])
def test_an_index_without_sha256_is_compared_all_the_same(upload, dist, tmp_path, algorithm):
    wheel = make_wheel(dist)
    with PypiServer(tmp_path / "server", "--overwrite", f"--hash-algo={algorithm}") as server:
        upload(server)
        before = hashes([wheel])
        assert upload(server, "--skip-existing").json["skipped"] == [wheel.name]
        make_wheel(dist, metadata="Summary: another\n")
        upload(server, "--skip-existing", expect=4)
        assert served(server.index_url) == before


@pytest.mark.parametrize("fault", ["cut", "lose", 429, 500, 503])
def test_every_other_request_fails(upload, pypiserver, dist, fault):
    made = [make_wheel(dist), make_sdist(dist)]
    turns = itertools.cycle([fault, None])
    with Relay(pypiserver.url, lambda *_: next(turns)) as relay:
        result = upload(pypiserver, url=relay.url)
    assert [method for method, _ in relay.requests].count("POST") >= 4
    assert result.json["published"] == [path.name for path in made]
    assert served(pypiserver.index_url) == hashes(made)


def test_a_server_that_stays_down_leaves_a_list_and_a_rerun_finishes(upload, pypiserver, dist):
    made = [make_wheel(dist), make_sdist(dist)]
    posts = itertools.count()
    with Relay(pypiserver.url, lambda m, _: 502 if m == "POST" and next(posts) else None) as relay:
        result = upload(pypiserver, url=relay.url, expect=5)
    assert result.json == {"published": [made[0].name], "skipped": [], "unsent": [made[1].name]}
    assert "failed after 6 attempts: HTTP 502" in result.stderr
    assert upload(pypiserver).json["published"] == [made[1].name]


def test_a_kill_before_each_change_then_a_rerun(upload, pypiserver, dist):
    """The copies without a label are made anew by each run, and must come out the same."""
    kills = 0
    for point in itertools.count(1):
        folder = dist / str(point)
        make_built(folder, f"{point}.0+cpu")
        make_built(folder, f"{point}.0+cpu", tag="py3-none-manylinux_2_28_x86_64")
        make_sdist(folder, version=f"{point}.0")
        flags = [f"--packages-dir={folder}", "--remove-local-label", "--skip-existing"]
        if upload(pypiserver, *flags, kill_at=point, expect=None).code != -signal.SIGKILL:
            break
        kills += 1
        assert upload(pypiserver, *flags).json["unsent"] == []
    assert kills >= 5
    assert len(served(pypiserver.index_url)) == 3 * point


def test_eight_publishers_at_once(pypiserver, dist):
    made = [make_wheel(dist / str(n), version=f"1.{n}") for n in range(8)]
    flags = [f"--repository-url={pypiserver.upload_url}", "--skip-existing", "--packages-dir=."]
    flags.append("--waive=mixed-versions")
    for n in range(8):
        shared = make_wheel(dist / str(n), version="2.0")
    running = [
        forked.Started("publish-pypi", *flags, cwd=path.parent, env=pypiserver.env) for path in made
    ]
    for each in running:
        each.wait()
    assert served(pypiserver.index_url) == hashes([*made, shared])
