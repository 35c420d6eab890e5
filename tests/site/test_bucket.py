"""Sites and previews in S3."""

import json

import pytest
import requests

from support.git_host import pull_request
from torchship.site import noindex, to_bucket

HOME = {"index.html": "<html><head></head>é"}


def paths(bucket):
    keys = bucket.keys()
    return [key.removeprefix("docs/") for key in keys if not key.endswith(".torchship.json")]


@pytest.fixture
def upload(deploy_docs, site, bucket):
    def run(files, *arguments, to="/docs", env=None, expect=0):
        folder = [] if files is None else ["--folder", site(files)]
        arguments = [*folder, "--bucket", bucket.address + to, *arguments]
        return deploy_docs(*arguments, env={**bucket.env, **(env or {})}, expect=expect)

    return run


def test_a_preview_is_served_with_the_right_types(upload, bucket):
    types = {
        "index.html": "text/html; charset=utf-8",
        "_static/a b+é.css": "text/css; charset=utf-8",
        "_static/a.mjs": "text/javascript; charset=utf-8",
        "_static/a.woff2": "font/woff2",
        "_images/A.SVG": "image/svg+xml",
        "objects.inv": "application/octet-stream",
    }
    url = upload({**dict.fromkeys(types, "x"), **HOME}, "--preview", "7").json["url"]
    assert url == f"{bucket.url}/docs/7/index.html"
    assert requests.get(url, timeout=60).text == f"<html><head>{noindex.TAG}</head>é"
    assert {path: bucket.head(f"docs/7/{path}")["ContentType"] for path in types} == types


def test_a_page_in_another_encoding_keeps_its_own_declaration():
    assert to_bucket.content_type("a.html", b'<meta charset="iso-8859-1">') == "text/html"
    assert to_bucket.content_type("a.txt", b"\xe9") == "text/plain"


def test_a_redeploy_removes_only_its_own_stale_files(upload, bucket):
    bucket.write("docs/notes.txt", b"not ours")
    upload({**HOME, "old.html": "", "keep.pdf": ""})
    upload({**HOME, "old.html": ""}, "--preview", "7")
    upload(HOME, "--clean-exclude", "*.pdf")
    kept = ["7/index.html", "7/old.html", "index.html", "keep.pdf", "notes.txt"]
    assert paths(bucket) == kept
    assert bucket.read("docs/index.html").decode() == HOME["index.html"]
    assert upload(HOME, "--no-clean").json["deployment-status"] == "skipped"
    upload(None, "--remove")
    assert paths(bucket) == [*kept[:2], "notes.txt"]


def test_a_sweep_removes_only_expired_previews_of_torchship(upload, bucket):
    for number in ("1", "10"):
        upload(HOME, "--preview", number)
    bucket.write("docs/2/index.html", b"not ours")
    record = json.loads(bucket.read("docs/1/.torchship.json"))
    assert record["format"] == 1 and record["last-day"] > "2020"
    bucket.write("docs/1/.torchship.json", json.dumps({**record, "last-day": "2020-01-01"}))
    assert upload(None, "--sweep", "--dry-run").json["removed"] == ["docs/1"]
    assert upload(None, "--sweep").json["removed"] == ["docs/1"]
    assert bucket.keys() == ["docs/10/.torchship.json", "docs/10/index.html", "docs/2/index.html"]


def test_a_pull_requests_preview_comes_and_goes(deploy_docs, deploy, site, bucket, hub):
    deploy(HOME)
    arguments = [
        "--bucket",
        bucket.name,
        "--preview",
        "7",
        "--folder",
        site({**HOME, "a.html": ""}),
    ]
    deploy_docs(*arguments, env=hub.env("pull_request", payload=pull_request(), **bucket.env))
    assert f"({bucket.url}/acme/library/7/a.html) (added)" in hub.api.comments[0]["body"]
    closed = pull_request("closed")
    deploy_docs(*arguments, env=hub.env("pull_request", payload=closed, **bucket.env))
    assert bucket.keys() == []


def test_refusals_leave_the_bucket_empty(upload, bucket):
    upload({".keep": ""}, "--preview", "7", expect=2)
    upload(HOME, "--version", "1.0", expect=2)
    upload(HOME, to="/../other", expect=2)
    upload(HOME, "--dry-run")
    result = upload(HOME, env={"AWS_SECRET_ACCESS_KEY": "a-wrong-key"}, expect=5)
    assert "SignatureDoesNotMatch" in result.stderr
    assert bucket.keys() == []
