"""Kills, bad connections and rivals. A page must never link what is not there."""

import itertools
import signal
from dataclasses import replace

import pytest

from support import forked
from support.indexes import hashes, served
from support.relay import Relay
from support.releases import make_built

FOLDERS = ("nightly/cpu", "nightly/torch2.12/cpu", "nightly/torch2.13/cpu")


@pytest.mark.parametrize(
    ("kind", "step"),
    [("folder", 1), ("bucket", 5), pytest.param("bucket", 1, marks=pytest.mark.slow)],
)
def test_a_kill_before_each_change_then_a_rerun(request, kind, step, add, dist):
    """The killed run adds one nightly and prunes another, with the pages of its torch."""
    place = request.getfixturevalue(f"{kind}_index")
    make_built(dist / "old", "1.0.dev1+cpu", "2.12.0+cpu")
    new = hashes([make_built(dist / "new", "1.0.dev2+cpu")])
    flags = ["--packages-dir=dist/new", "--keep-nightlies=1"]
    endings = []
    for point in itertools.count(3 if step > 1 else 1, step):
        index = replace(place, to=f"{place.to}/{point}", url=f"{place.url}/{point}")
        add(index, "--packages-dir=dist/old")
        killed = add(index, *flags, kill_at=point, expect=None).code == -signal.SIGKILL
        assert any([served(f"{index.url}/{folder}") for folder in FOLDERS])  # noqa: C419
        if killed:
            add(index, *flags)
        assert [served(f"{index.url}/{folder}") for folder in FOLDERS] == [new, {}, new]
        own = (path.partition("/") for path in place.paths())
        endings.append([rest for top, _, rest in own if top == str(point)])
        if not killed:
            break
    assert point > 14
    assert all(ending == endings[-1] for ending in endings)


def test_eight_publishers_at_once(index, dist):
    made = []
    for n in range(8):
        variant = ("cpu", "cu130")[n % 2]
        made.append(make_built(dist / str(n), f"1.{n}+{variant}", f"2.13.0+{variant}"))
        shared = make_built(dist / str(n), "2.0+cpu")
    flags = ["publish-index", f"--to={index.to}", "--packages-dir=.", "--waive=mixed-versions"]
    running = [forked.Started(*flags, cwd=path.parent, env=index.env) for path in made]
    for each in running:
        each.wait()
    for minor in ("", "torch2.13/"):
        assert served(f"{index.url}/{minor}cpu") == hashes([*made[::2], shared])
        assert served(f"{index.url}/{minor}cu130") == hashes(made[1::2])


def test_a_rival_with_other_bytes_wins_or_loses_whole(add, bucket_index, bucket, dist):
    make_built(dist / "ours", "1.0+cpu")
    theirs = make_built(dist / "theirs", "1.0+cpu", compiler="clang")

    def rival_first(method, path):
        if method == "PUT" and path.endswith(".whl"):
            add(bucket_index, "--packages-dir=dist/theirs")

    with Relay(bucket.server.url, rival_first) as relay:
        flags = ["--packages-dir=dist/ours", f"--s3-endpoint-url={relay.url}"]
        assert "other bytes" in add(bucket_index, *flags, expect=4).stderr
    assert served(f"{bucket_index.url}/cpu") == hashes([theirs])


@pytest.mark.parametrize("moment", ["torchship-index.json", "whl/cpu/demo/index.html"])
def test_a_rival_just_before_a_write_is_not_unlisted(add, bucket_index, bucket, dist, moment):
    made = [make_built(dist / str(n), f"1.{n}+cpu") for n in range(3)]
    add(bucket_index, "--packages-dir=dist/0")
    rivals = ["--packages-dir=dist/2"]

    def rival_first(method, path):
        if method == "PUT" and path.endswith(moment) and rivals:
            add(bucket_index, rivals.pop())

    with Relay(bucket.server.url, rival_first) as relay:
        add(bucket_index, "--packages-dir=dist/1", f"--s3-endpoint-url={relay.url}")
    assert served(f"{bucket_index.url}/cpu") == hashes(made)


def test_each_request_fails_in_every_way_first(add, bucket_index, bucket, dist):
    made = make_built(dist, "1.0+cpu")
    turns = {}

    def fault(*request):
        return next(turns.setdefault(request, iter(["cut", 429, 503, "lose"])), None)

    with Relay(bucket.server.url, fault) as relay:
        result = add(bucket_index, f"--s3-endpoint-url={relay.url}")
    assert "HTTP 429" in result.stderr and "HTTP 503" in result.stderr
    assert served(f"{bucket_index.url}/torch2.13/cpu") == hashes([made])


def test_a_bucket_that_stays_down_is_an_error_and_a_rerun_finishes(add, bucket_index, bucket, dist):
    made = make_built(dist, "1.0+cpu")

    def fault(method, path):
        return 500 if method == "PUT" and path.endswith(".html") else None

    with Relay(bucket.server.url, fault) as relay:
        result = add(bucket_index, f"--s3-endpoint-url={relay.url}", expect=5)
    assert result.json["unsent"] == [f"cpu/demo/{made.name}"]
    add(bucket_index)
    assert served(f"{bucket_index.url}/cpu") == hashes([made])
