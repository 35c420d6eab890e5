"""publish-index, into a folder and into a real S3 server."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

import pytest
import requests
from pypi_simple import ProjectPage

from support.indexes import hashes, install, served
from support.relay import Relay
from support.releases import INSTALLABLE, make_built, make_sdist
from support.servers import Reply
from support.torch_index import TorchIndex, nightly
from support.wheels import make_wheel

MIXED = "--waive=mixed-versions"
NIGHTLY_TORCH = "2.15.0.dev20260101+cpu"


def test_pip_and_uv_install_the_right_variant(add, index, dist, tmp_path):
    made = [make_built(dist, f"1.0+{each}", f"2.13.0+{each}") for each in ("cpu", "cu130")]
    # An installer must see from the page that this one is not for its Python.
    made.append(make_built(dist, "1.1+cpu", metadata="Requires-Python: <3\n"))
    make_built(dist, "1.1rc1+cpu")
    make_built(dist, "1.1.dev1+rocm7.2", "2.15.0.dev20260101+rocm7.2")
    sdist = make_sdist(dist)
    before = hashes(dist.iterdir())

    result = add(index, f"--base-url={index.url}", MIXED).json

    assert hashes(dist.iterdir()) == before
    folders = {url.removeprefix(f"{index.url}/") for url in result["index-urls"]}
    assert folders == {
        *("any", "cpu", "cu130", "test/cpu", "nightly/rocm7.2"),
        *("torch2.13/cpu", "torch2.13/cu130", "test/torch2.13/cpu", "nightly/torch2.15/rocm7.2"),
    }
    on_cpu = hashes([*made[::2], sdist])
    assert served(f"{index.url}/cpu") == served(f"{index.url}/torch2.13/cpu") == on_cpu
    page = ProjectPage.from_response(requests.get(f"{index.url}/cpu/demo/", timeout=60), "demo")
    assert [each.requires_python for each in page.packages] == [None, "<3", None]
    *wheels, source = page.packages
    assert all(each.digests["sha256"] and each.metadata_digests["sha256"] for each in wheels)
    assert source.digests["sha256"] and not source.has_metadata
    for installer, folder, version in (
        ("pip", "cpu", "1.0+cpu"),
        ("uv", "torch2.13/cu130", "1.0+cu130"),
        ("uv", "nightly/rocm7.2", "1.1.dev1+rocm7.2"),
    ):
        site, url = tmp_path / version, f"{index.url}/{folder}"
        assert install(installer, url, site, "--no-deps", "demo") == {"demo": version}


def test_a_published_file_is_never_replaced(add, index, dist):
    first = hashes([make_built(dist, "1.0+cpu")])
    add(index)
    assert add(index).json["skipped"] == index.wheels()
    make_built(dist, "1.0+cpu", compiler="clang")
    make_built(dist, "2.0+cpu")
    assert "is published with other bytes" in add(index, expect=4).stderr
    assert served(f"{index.url}/cpu") == first
    assert len(index.wheels()) == 1


def test_a_file_that_is_gone_is_healed_by_publishing_again(add, index, dist, request):
    wheel = make_built(dist, "1.0+cpu")
    (path,) = add(index).json["published"]
    if index.env:
        bucket = request.getfixturevalue("bucket")
        bucket.server.client.delete_object(Bucket=bucket.name, Key=f"whl/{path}")
    else:
        Path(index.to, path).unlink()
    assert add(index).json["published"] == [path]
    assert served(f"{index.url}/cpu") == hashes([wheel])


def test_a_newer_sdist_does_not_displace_the_wheel_for_an_older_torch(add, folder_index, dist):
    older = make_built(dist, "1.0+cpu", "2.12.0+cpu")
    newer = [make_built(dist, "1.1+cpu"), make_sdist(dist, version="1.1")]
    add(folder_index, MIXED)
    assert served(f"{folder_index.url}/torch2.12/cpu") == hashes([older])
    assert served(f"{folder_index.url}/torch2.13/cpu") == hashes(newer)


def test_nightlies_are_pruned_and_releases_never(add, index, dist):
    for version in ("0.8", "0.9", "1.0rc1", "1.0rc2", "1.0rc3"):
        make_built(dist / "a", f"{version}+cpu")
    make_built(dist / "a", "0.7+cpu", NIGHTLY_TORCH)
    make_built(dist / "a", "1.0.dev1+cu130", "2.13.0+cu130")
    make_wheel(dist / "a", "other", "1.0.dev1")
    old = make_built(dist / "a", "1.0.dev9+cpu", "2.12.0+cpu")
    add(index, "--packages-dir=dist/a", MIXED)
    before = set(index.wheels())
    new = [make_built(dist / "b", f"1.0.dev{n}+cpu", NIGHTLY_TORCH) for n in (10, 11)]

    pruned = add(index, "--packages-dir=dist/b", "--keep-nightlies=2", MIXED).json["pruned"]

    assert pruned == [f"nightly/cpu/demo/{old.name}"]
    assert before - set(index.wheels()) == set(pruned)
    assert not any("dev9" in path or "torch2.12" in path for path in index.paths())
    assert served(f"{index.url}/nightly/torch2.15/cpu").items() > hashes(new).items()
    again = add(index, "--packages-dir=dist/a", "--keep-nightlies=2", MIXED, expect=4)
    assert "would be pruned at once" in again.stderr
    add(index, "--packages-dir=dist/b", "--keep-nightlies=-1", expect=2)


def test_a_second_nightly_on_one_day_publishes(
    torchship, add, upload, folder_index, pypi, dist, actions, serve, tmp_path
):
    torch = TorchIndex(tmp_path / "torch")
    torch.add_torch(f"{nightly()}+cpu", tag="cp311-cp311-manylinux_2_28_x86_64")
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "demo"\nversion = "1.0"\n')
    flags = ["--python-version=3.11", "--torch-channel=nightly", "--torch-sources=index", "--json"]
    flags.append(f"--torch-index-url={serve(torch).url}")
    versions = []
    for style in ("dev", "date"):
        for run in ("41", "42"):
            env = actions.env("schedule", GITHUB_RUN_NUMBER=run)
            planned = torchship("generate-matrix", *flags, f"--nightly-version={style}", env=env)
            versions.append(planned.json["version"])
            folder = make_built(dist / versions[-1], versions[-1]).parent
            add(folder_index, f"--packages-dir={folder}", env=env)
            upload(pypi, f"--packages-dir={folder}")
    assert len(served(f"{folder_index.url}/nightly/cpu")) == len(pypi.files) == 4
    for wanted, newest in (("demo<2", versions[1]), ("demo", versions[3])):
        url, site = f"{folder_index.url}/nightly/cpu", tmp_path / newest
        assert install("uv", url, site, "--no-deps", "--pre", wanted) == {"demo": newest}


def test_a_wheel_for_any_variant_or_torch_is_stored_once_and_listed_wherever_it_fits(
    add, folder_index, dist
):
    pure = hashes([make_wheel(dist / "a", "helper", requires=["torch>=2.13"])])
    add(folder_index, "--packages-dir=dist/a")
    for torch in ("2.12", "2.13"):
        make_built(dist / "b", f"1.0+cu130.torch{torch}", f"{torch}.0+cu130")
    add(folder_index, "--packages-dir=dist/b")
    for folder in ("cpu", "cu130", "torch2.13/cu130"):
        assert served(f"{folder_index.url}/{folder}", "helper") == pure
    assert served(f"{folder_index.url}/torch2.12/cu130", "helper") == {}
    assert len(folder_index.wheels()) == 3


def test_adding_a_wheel_reads_no_other_and_files_go_before_pages(add, bucket_index, bucket, dist):
    old = make_built(dist / "a", "1.0+cpu")
    add(bucket_index, "--packages-dir=dist/a")
    new = make_built(dist / "b", "2.0+cpu")
    with Relay(bucket.server.url) as relay:
        add(bucket_index, "--packages-dir=dist/b", f"--s3-endpoint-url={relay.url}")
    assert not any(old.name in path for _, path in relay.requests)
    written = [path.partition("/whl/")[2] for method, path in relay.requests if method == "PUT"]
    assert written == [
        f"cpu/demo/{new.name}",
        f"cpu/demo/{new.name}.metadata",
        "torchship-index.json",
        "torch2.13/cpu/demo/index.html",
        "cpu/demo/index.html",
        "index.html",
    ]
    assert bucket.head("whl/index.html")["ContentType"].startswith("text/html")


def flat_bucket(objects):
    """A stand-in for S3 itself, where a key that ends in a slash is a key like any other."""

    def handle(request):
        held = objects.get(request.path)
        etag = held and f'"{hashlib.md5(held[0]).hexdigest()}"'
        if request.method == "PUT":
            absent = request.headers["If-None-Match"] == "*" and not held
            if not absent and request.headers.get("If-Match", "") != etag:
                return Reply(412, "<Error><Code>PreconditionFailed</Code></Error>")
            kept = ("Content-Type", "x-amz-meta-checksum-sha256")
            objects[request.path] = (request.body, {n: request.headers.get(n, "") for n in kept})
            return Reply(200)
        if held:
            return Reply(200, held[0], {**held[1], "ETag": etag})
        return Reply(404, "<Error><Code>NoSuchKey</Code></Error>")

    return handle


def test_directory_keys(add, bucket_index, bucket, dist, serve):
    made = hashes([make_built(dist, "1.0+cpu")])
    flat = serve(flat_bucket({}))
    add(bucket_index, "--directory-keys", f"--s3-endpoint-url={flat.url}")
    assert served(f"{flat.url}/{bucket.name}/whl/cpu") == made

    # SeaweedFS has real folders.
    assert "Drop --directory-keys" in add(bucket_index, "--directory-keys", expect=5).stderr
    add(bucket_index)
    assert served(f"{bucket_index.url}/cpu") == made


@pytest.mark.parametrize("key", ["", "index.html"])
def test_both_keys_of_a_folder_keep_an_old_pages_links(add, bucket_index, bucket, dist, serve, key):
    folder, link = f"/{bucket.name}/whl/cpu/demo/", b'<a href="demo-0.1.tar.gz">old</a>'
    objects = {folder + key: (link, {})}
    wheel = make_built(dist, "1.0+cpu")
    endpoint = f"--s3-endpoint-url={serve(flat_bucket(objects)).url}"
    add(bucket_index, "--directory-keys", "--take-over", endpoint)
    for page, _ in (objects[folder], objects[f"{folder}index.html"]):
        assert link in page and wheel.name.encode() in page


def test_a_dry_run_and_a_bad_batch_write_nothing(add, folder_index, dist):
    wheel = make_built(dist, "1.0+cpu")
    assert add(folder_index, "--dry-run").json["unsent"] == [f"cpu/demo/{wheel.name}"]
    make_built(dist / "other", "1.0+cpu", "2.12.0+cpu")
    make_wheel(dist, "unknown", tag=INSTALLABLE)
    (dist / "cut-1.0-py3-none-any.whl").write_bytes(wheel.read_bytes()[:100])
    log = add(folder_index, expect=4).stderr
    assert all(each in log for each in ("different local labels", "--default-variant", "cut-1.0"))
    assert not Path(folder_index.to).exists()


def test_what_torchship_did_not_make_is_left_alone(add, folder_index, dist):
    root, wheel = Path(folder_index.to), make_built(dist, "1.0+cpu")
    theirs = {root / "index.html": "a home page", root / "cpu/demo" / wheel.name: "a wheel"}
    for path, text in theirs.items():
        path.parent.mkdir(parents=True)
        path.write_text(text)
    log = add(folder_index, expect=4).stderr
    assert "was not made by publish-index" in log and "exists with other bytes" in log
    assert {path: path.read_text() for path in theirs} == theirs


@pytest.mark.parametrize(
    ("damage", "code", "message"),
    [
        (lambda text: None, 4, "has lost torchship-index.json"),
        (lambda text: text[:-9], 2, "Restore it"),
        (lambda text: text.replace('"format": 1', '"format": 4'), 2, "newer torchship"),
        (lambda text: json.dumps(json.loads(text) | {"removing": ["../a.whl"]}), 2, "damaged"),
        (lambda text: text.replace('"cpu"', '"../cpu"'), 2, "damaged"),
        (lambda text: "\ufeff" + text.replace("\n", "\r\n"), 0, ""),
    ],
    ids=["lost", "cut", "newer", "removes-outside", "lists-outside", "bom-crlf"],
)
def test_a_damaged_catalog_unlists_nothing(add, folder_index, dist, damage, code, message):
    first = hashes([make_built(dist, "1.0+cpu")])
    add(folder_index)
    catalog = Path(folder_index.to, "torchship-index.json")
    text = damage(catalog.read_text())
    catalog.write_text(text) if text else catalog.unlink()
    make_built(dist, "2.0+cpu")
    assert message in add(folder_index, MIXED, expect=code).stderr
    assert served(f"{folder_index.url}/cpu").items() >= first.items()


@pytest.mark.parametrize(
    ("to", "message"),
    [
        ("dist/index", "inside the folder of wheels"),
        ("gs://bucket", "cannot be written"),
        ("s3://", "not an S3 address"),
        ("a file", "not a folder"),
    ],
)
def test_a_bad_place(add, folder_index, dist, tmp_path, to, message):
    make_wheel(dist)
    (tmp_path / "a file").touch()
    assert message in add(replace(folder_index, to=to), expect=2).stderr


def test_a_bucket_that_refuses(add, bucket_index, dist):
    make_wheel(dist)
    wrong = {"AWS_SECRET_ACCESS_KEY": "a-wrong-secret"}
    log = add(bucket_index, env=wrong, expect=5).output
    assert "credentials" in log and "a-wrong-secret" not in log
    none = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
    assert "Set AWS_ACCESS_KEY_ID" in add(bucket_index, env=none, expect=5).stderr
    assert "Create the bucket" in add(replace(bucket_index, to="s3://absent"), expect=5).stderr
