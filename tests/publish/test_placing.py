"""Which folder of an index a wheel goes to."""

import json
from pathlib import Path

import pytest

from support.releases import INSTALLABLE, make_built
from support.wheels import make_wheel
from torchship.model.cell import Cell, Compiler, Platform, Python, Torch, Variant
from torchship.model.occasion import Occasion
from torchship.model.row import Row

DATE = "2026.4.24"


def listed(index):
    return json.loads(Path(index.to, "torchship-index.json").read_text())["files"]


def test_markers_are_read_for_the_wheels_own_python_and_platform(add, folder_index, dist):
    requires = [
        'torch==2.11.*; python_version == "3.12" and platform_machine == "x86_64"',
        'torch==2.12.*; python_version == "3.12" and platform_machine == "aarch64"',
        'torch==2.13.*; python_version == "3.13"',
    ]
    minors = {
        "cp312-cp312-manylinux_2_28_x86_64": "2.11",
        "cp312-cp312-manylinux_2_28_aarch64": "2.12",
        "cp313-cp313-manylinux_2_28_x86_64": "2.13",
    }
    wanted = {
        make_wheel(dist, version="1.0+cpu", tag=tag, requires=requires).name: f"=={minor}.*"
        for tag, minor in minors.items()
    }
    add(folder_index)
    assert {each["filename"]: each["requires_torch"] for each in listed(folder_index)} == wanted
    for tag, minor in minors.items():
        page = Path(folder_index.to, f"torch{minor}/cpu/demo/index.html").read_text()
        assert [each for each in minors if each in page] == [tag]


def test_the_variant_may_follow_a_word_in_the_label(add, folder_index, dist):
    wheel = make_wheel(dist, version="1.0+torchcu126", tag=INSTALLABLE)
    assert add(folder_index).json["published"] == [f"cu126/demo/{wheel.name}"]


def test_the_label_outranks_the_record(add, folder_index, dist):
    wheel = make_built(dist, "1.0+cpu", "2.13.0+cu130")
    assert add(folder_index).json["published"] == [f"cpu/demo/{wheel.name}"]


@pytest.mark.parametrize(
    ("event", "ref", "version", "torch", "channel"),
    [
        ("schedule", "heads/main", DATE, "2.13.0", "nightly"),
        ("schedule", "heads/main", "1.0", "2.13.0", "release"),
        ("workflow_dispatch", "heads/nightly", DATE, "2.13.0", "nightly"),
        ("push", "heads/main", DATE, "2.13.0", "release"),
        ("push", "heads/main", "1.0", "2.15.0.dev20260101", "nightly"),
        ("push", "tags/v1.0", "1.0", "2.15.0.dev20260101", "release"),
        ("push", "tags/plugin-v1.0", "1.0", "2.15.0.dev20260101", "release"),
        ("push", "tags/v1.0rc1", "1.0rc1", "2.13.0", "test"),
    ],
)
def test_the_channel_of_an_event(
    add, folder_index, dist, actions, event, ref, version, torch, channel
):
    make_built(dist, f"{version}+cpu", f"{torch}+cpu")
    add(folder_index, env=actions.env(event, f"refs/{ref}"))
    assert [each["channel"] for each in listed(folder_index)] == [channel]


@pytest.mark.parametrize(
    ("occasion", "event", "channel"),
    [
        (Occasion("nightly", "nightly", publish=True), "workflow_dispatch", "nightly"),
        (Occasion("release", "release", publish=True, use_caches=False), "schedule", "release"),
        (None, "schedule", "nightly"),
    ],
)
def test_the_plans_occasion_outranks_the_event(
    add, folder_index, dist, actions, occasion, event, channel
):
    cell = Cell(Python(11), Torch("2.13.0+cpu", Variant(), "release"), Compiler(), Platform())
    row = Row(cell, project_name="demo", version=DATE, occasion=occasion)
    make_built(dist, f"{DATE}+cpu")
    add(folder_index, f"--matrix={json.dumps([row.to_json()])}", env=actions.env(event))
    assert [each["channel"] for each in listed(folder_index)] == [channel]
