"""Malformed variables and events of the runner."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchship.core import github
from torchship.core.errors import BadInputError

FILTER = ("filter-matrix", '--matrix=[{"a": 1}]')
ANY = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["name", "ref"]), inner),
    max_leaves=4,
)


def pull_request(**fields):
    return github.Event(name="pull_request", repository="a/b", payload={"pull_request": fields})


@given(ANY)
def test_a_field_of_any_shape_reads_as_its_type(value):
    for head in (value, {"repo": value}, {"repo": {"full_name": value}, "sha": value}):
        event = pull_request(labels=value, base=value, head=head)
        assert all(isinstance(text, str) for text in (*event.labels, event.base_branch))
        assert isinstance(event.head_sha, str)
        assert event.from_fork or value.lower() == "a/b"


def test_labels_without_a_name_are_skipped():
    assert pull_request(labels=[{}, "x", {"name": None}, {"name": "ci"}]).labels == ("ci",)


def test_a_number_may_be_text():
    assert pull_request(number="7").pull_request_number == 7


@pytest.mark.parametrize("number", ["seven", [7], 7.5, True, -1, "9" * 5000], ids=type)
def test_anything_else_is_no_number(number):
    with pytest.raises(BadInputError, match="pull request's number"):
        _ = pull_request(number=number).pull_request_number


@pytest.mark.parametrize("payload", [b"[1]", b"null", b"{", b"\xff", b"[" * 100_000], ids=len)
def test_a_payload_that_is_no_object_is_refused(torchship, actions, tmp_path, payload):
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "a"\nversion = "1"\n')
    env = actions.env()
    env["GITHUB_EVENT_PATH"].write_bytes(payload)
    result = torchship("generate-matrix", "--offline", env=env, expect=2)
    assert "The event payload is not" in result.stderr


def test_a_malformed_address_is_named(monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_SERVER_URL", "http://[")
    with pytest.raises(BadInputError, match="GITHUB_SERVER_URL"):
        github.event()


@pytest.mark.parametrize("place", [".", "missing/file", "x" * 5000], ids=len)
def test_unwritable_files(torchship, actions, tmp_path, place):
    env = actions.env(GITHUB_STEP_SUMMARY=tmp_path / place)
    torchship(*FILTER, env=env)
    result = torchship(*FILTER, env={**env, "GITHUB_OUTPUT": tmp_path / place}, expect=2)
    assert "GITHUB_OUTPUT" in result.stderr


def test_a_secret_that_is_not_utf_8(torchship):
    torchship(*FILTER, env={"TORCHSHIP_DEMO_TOKEN": "abc\udcffdef"})
