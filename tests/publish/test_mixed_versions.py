"""What an earlier build left in the folder is not published with the new version, or at all."""

import pytest

from support.releases import make_sdist
from support.wheels import make_wheel
from torchship.model.cell import Python, Torch
from torchship.model.record import FILE_NAME, BuildRecord


@pytest.fixture(params=["index", "pypi", "release"])
def publisher(request, torchship, tmp_path):
    """A function that publishes `dist`, and one that lists the packages that have arrived."""
    own = request.getfixturevalue
    if request.param == "index":
        return (
            lambda *flags, **more: torchship("publish-index", "--to=index", *flags, **more),
            lambda: {path.name for path in tmp_path.glob("index/any/*/demo-*[lz]")},
        )
    if request.param == "pypi":
        return (
            lambda *flags, **more: own("upload")(own("pypi"), *flags, **more),
            lambda: set(own("pypi").files),
        )
    return (
        lambda *flags, **more: own("release")("--tag=v1.0", *flags, **more),
        lambda: {n for each in own("github").releases for n in each.assets if "demo" in n},
    )


def test_two_versions_are_refused_unless_that_is_waived(publisher, dist):
    publish, arrived = publisher
    made = {make_wheel(dist, version="1.0").name, make_sdist(dist / "old", version="0.9").name}

    assert "more than one version of demo (0.9, 1.0)" in publish(expect=4).stderr
    assert arrived() == set()

    assert "waived: [mixed-versions]" in publish("--waive=mixed-versions").stderr
    assert arrived() == made


def test_a_wheel_that_an_event_changed_is_refused_whatever_is_waived(publisher, dist):
    publish, arrived = publisher
    record = BuildRecord(python=Python(11), torch=Torch("2.13.0+cpu"), only_for="pull_request")
    make_wheel(dist, files={"demo.py": "", f"demo-1.0.dist-info/{FILE_NAME}": bytes(record)})

    refused = publish("--waive=mixed-versions", expect=4)

    assert "An override for the event pull_request changed its build" in refused.stderr
    assert arrived() == set()


def test_labels_other_projects_and_files_not_chosen_make_no_second_version(torchship, dist):
    for name, version in (("demo", "1.0+cpu"), ("demo", "1.0+cu130"), ("other", "2.0")):
        make_wheel(dist, name, version)
    make_sdist(dist, version="0.9")
    outputs = torchship("publish-index", "--json", "--to=index", "--only=wheels").json
    assert len(outputs["published"]) == 3
