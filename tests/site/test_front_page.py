"""A deploy of the wrong folder leaves a live site as it is."""

import pytest

SITE = {"index.html": "front", "guide.html": "guide"}
TOO_HIGH = {"html/index.html": "front", "html/guide.html": "guide", "doctrees/a": ""}


@pytest.mark.parametrize(
    ("first", "second", "page"),
    [
        ([], [], "index.html"),
        ([], ["--dry-run"], "index.html"),
        (["--target-folder=lib"], ["--target-folder=lib"], "lib/index.html"),
        (["--version=main"], ["--version=main"], "main/index.html"),
        (["--version=v1.0"], ["--version=v2.0"], "latest/index.html"),
        (["--version=v1.0"], [], "index.html"),
    ],
)
def test_a_branch_keeps_its_front_page(deploy, remote, first, second, page):
    deploy(SITE, *first)
    before = remote.files()
    log = deploy(TOO_HIGH, *second, expect=4).stderr
    assert f"would remove the live site's front page, {page}." in log and "/html has." in log
    assert remote.files() == before


def test_it_can_be_waived(deploy, remote):
    deploy(SITE)
    assert "waived: [front-page]" in deploy(TOO_HIGH, "--waive=front-page").stderr
    assert "index.html" not in remote.files()


@pytest.mark.parametrize(
    "flags", [["--no-clean"], ["--clean-exclude=index.html"], ["--target-folder=data"]]
)
def test_a_deploy_that_leaves_it_needs_no_page_of_its_own(deploy, remote, flags):
    deploy(SITE)
    deploy({"data.json": "{}"}, *flags)
    assert "index.html" in remote.files()


def test_a_preview_is_no_live_site(deploy, remote):
    deploy(SITE, "--preview=7")
    deploy(TOO_HIGH, "--preview=7")
    assert "pr-preview/pr-7/index.html" not in remote.files()


def test_a_bucket_keeps_its_front_page(deploy_docs, site, bucket):
    def send(files, *flags, **options):
        where = ("--bucket", bucket.address)
        deploy_docs("--folder", site(files), *where, *flags, env=bucket.env, **options)
        return {key: bucket.read(key) for key in bucket.keys()}  # noqa: SIM118

    before = send(SITE)
    assert send(TOO_HIGH, expect=4) == before
    assert "index.html" not in send(TOO_HIGH, "--waive=front-page")
