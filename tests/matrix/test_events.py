"""Rules that name the event, and what a plan hands to a pull request's jobs."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchship.core import redaction
from torchship.core.repeat import EVENTS
from torchship.matrix import document

CHEAP = """
variant = ["cpu", "cu130"]
[[tool.torchship.overrides]]
select = "event:pull_request;variant:cu*"
cuda-architectures = ["8.0"]
[[tool.torchship.overrides]]
select = { event = "merge_group" }
test-runner = ["gpu"]
test-environment = { ALL = "1" }
"""
TAG = "--ref=refs/tags/v1.2.0"


@pytest.fixture(autouse=True)
def torches(index):
    index.offer("2.13.0", ["3.11"], ["cpu", "cu130"])


def override(select, change='environment = { FEW = "1" }'):
    return f'[[tool.torchship.overrides]]\nselect = "{select}"\n{change}\n'


def running(tmp_path, name, *labels):
    payload = {"pull_request": {"labels": [{"name": each} for each in labels]}}
    (tmp_path / "event.json").write_text(json.dumps(payload))
    return {
        "GITHUB_ACTIONS": "true",
        "GITHUB_EVENT_NAME": name,
        "GITHUB_EVENT_PATH": tmp_path / "event.json",
    }


def test_a_pull_request_compiles_less_and_only_that_wheel_is_marked(project, generate):
    project(CHEAP)
    assert generate("--event=pull_request").column("build_settings", "only_for", "publish") == [
        (None, None, True),
        ({"cuda-architectures": ["8.0"]}, "pull_request", False),
    ]


def test_the_merge_queue_gets_the_gpu_and_tests_leave_no_mark(project, generate):
    project(CHEAP)
    planned = generate("--event=merge_group")
    assert planned.column("validation_runner", of="test-matrix") == ["gpu", "gpu"]
    assert planned.column("only_for", "build_settings") == [(None, None)] * 2
    assert "selects no cell" not in planned.log


def test_a_release_has_the_general_settings(project, generate):
    project(CHEAP)
    assert generate(TAG).column("build_settings", "publish") == [(None, True)] * 2


def test_a_dry_run_shows_the_event_and_a_local_run_has_none(project, run):
    project(override("event:!=push"))
    dry = ["wheels", "--dry-run", "--torch-sources=index", "--python-version=3.11"]
    assert run(*dry, "--event=pull-request")["cells"][0]["only_for"] == "pull_request"
    assert run(*dry)["cells"][0]["environment"] == {}


@pytest.mark.parametrize(
    ("event", "mark"),
    [
        (["pull_request"], "pull_request"),
        (["pull_request_target", "bug"], "pull_request"),
        (["pull_request", "Full-Matrix"], None),
    ],
)
def test_the_running_event_and_its_labels(project, generate, tmp_path, event, mark):
    project(override("event:pull_request"))
    assert generate(env=running(tmp_path, *event)).column("only_for") == [mark]


@pytest.mark.parametrize("event", EVENTS)
def test_each_event_can_be_named_and_tried(project, generate, event):
    project(override(f"event:{event}", "timeout = 7"))
    assert generate(f"--event={event}").column("timeout", "only_for") == [(7, None)]


def test_a_change_that_a_later_entry_undoes_leaves_no_mark(project, generate):
    project(override("event:pull_request") + override("variant:cpu", 'environment = { FEW = "0" }'))
    assert generate("--event=pull_request").column("only_for") == [None]


@pytest.mark.parametrize("value", ["pull_requests", "!=pusch", "push,tag*", ">=3", "=="])
def test_a_misspelt_event_is_an_error_on_any_run(project, generate, value):
    project(override(f"event:{value}"))
    assert "is not an event" in generate(expect=2).log


def test_exclude_cannot_name_an_event(project, generate):
    project('exclude = ["event:push"]')
    assert "set pull-request-cells" in generate(expect=2).log


@pytest.mark.parametrize(
    ("config", "flag"),
    [
        (override("event:push"), TAG),
        (override("event:!=pull_request", 'container = "small"'), "--event=schedule"),
        (override("event:push", "allow-failure = true"), TAG),
        ('allow-failure = ["event:schedule"]', "--event=schedule"),
    ],
)
def test_a_run_that_publishes_is_refused_before_it_loses_a_wheel(project, generate, config, flag):
    project(config)
    given_rows = (
        '--complete=[{"python_version": "3.11", "desired_cuda": "cpu", "channel": "release"}]'
    )
    for more in ([], [given_rows]):
        assert "could never be published" in generate(flag, *more, expect=4).log


def test_that_is_foretold_and_can_be_asked_for(project, generate):
    project(override("event:push"))
    assert "a release would be refused" in generate("--event=pull_request").log
    project(override("event:push", 'environment = { FEW = "1" }\npublish = false'))
    assert generate(TAG).column("publish") == [False]


def test_a_release_refuses_the_rows_of_a_pull_request(project, generate):
    project(CHEAP)
    rows = json.dumps(generate("--event=pull_request")["matrix"])
    assert "planned only for pull_request" in generate(TAG, "--complete", rows, expect=4).log


@pytest.mark.parametrize(
    ("config", "files", "event", "is_here"),
    [
        ('build-once = ["pure"]', {"fast.cpp": ""}, "pull_request", True),
        ("", {}, "merge_group", True),
        ("", {}, "push", False),
        ("", {"fast.cpp": ""}, "pull_request", False),
        ('variant = ["cpu", "cu130"]', {}, "pull_request", False),
        ('runner = ["large"]', {}, "pull_request", False),
        ('container = "image"', {}, "pull_request", False),
    ],
)
def test_the_plans_job_builds_only_one_pure_wheel_that_belongs_on_its_runner(
    project, generate, config, files, event, is_here
):
    project(config, **files)
    planned = generate(f"--event={event}", "--build-on=ubuntu-latest")
    assert planned["build-here"] == (planned.rows[0] if is_here else "")


@given(st.text(), st.lists(st.sampled_from(["{", "}", "[", "],", '"', '"a"', "\\"]), min_size=1))
def test_an_escaped_matrix_reads_back_the_same(text, lines):
    matrix = {"include": [{"a": text, "b": ["\\"], "c": 1}]}
    found = document.escaped({"matrix": matrix}, "\n  ".join(lines))["matrix"]
    assert json.loads(json.loads(found)) == matrix
    assert not any(line in found for line in lines if line not in ('"', "\\"))


def test_a_matrix_is_not_escaped_without_need_or_to_let_a_secret_out(monkeypatch):
    monkeypatch.setattr(redaction, "_secrets", ["key-text"])
    plain, leaking = ({"matrix": {"include": [{"a": text}]}} for text in ("b", "key-text"))
    assert document.escaped(plain, "key-text") == plain
    assert document.escaped(leaking, "{\nkey-text\n}") == leaking
