import json
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from torchship.core import stored
from torchship.core.duration import Duration
from torchship.core.errors import BadInputError
from torchship.platforms.command import UserCommand
from torchship.testing import junit, results, shards
from torchship.testing.commands import ShardOptions
from torchship.testing.results import Case, Results

NAMED = ShardOptions(test_shards=({"name": "ops"}, {"name": "C++ 2"}))
WORDS = st.text("abc/. <&\"'é", min_size=1, max_size=8)
CASES = st.builds(
    Case,
    name=WORDS,
    outcome=st.sampled_from(["passed", "failed", "flaky", "skipped"]),
    message=st.text(max_size=20),
    line=st.integers(0, 99),
)
JSON = st.recursive(
    st.none() | st.floats() | st.integers(0, 2) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)


@given(st.dictionaries(WORDS, st.floats(0.01, 1e4)), st.sets(WORDS), st.integers(1, 6))
def test_every_file_is_in_one_shard_whatever_the_order(durations, unknown, count):
    names = sorted({*durations, *unknown})
    parts = shards.balance(names, durations, count)

    assert sorted(name for part in parts for name in part) == names
    assert shards.balance(names[::-1], durations, count) == parts


@given(st.dictionaries(WORDS, st.integers(1, 1000), min_size=1), st.integers(1, 6))
def test_shards_differ_by_no_more_than_one_file(durations, count):
    loads = [sum(map(durations.get, p)) for p in shards.balance(list(durations), durations, count)]
    assert max(loads) - min(loads) <= max(durations.values())


@pytest.mark.parametrize(
    ("options", "wanted", "names"),
    [
        (NAMED, "", ["ops", "C++ 2"]),
        (NAMED, "c++ 2", ["C++ 2"]),
        (NAMED, "1", ["ops"]),
        (ShardOptions(test_shard_count=3), "3", ["3/3"]),
        (ShardOptions(), "2 of 4", ["2/4"]),
    ],
)
def test_choosing_a_shard(options, wanted, names):
    assert [shard.name for shard in shards.chosen(options, wanted)] == names


@pytest.mark.parametrize(
    ("options", "wanted", "message"),
    [
        (NAMED, "opps", "Did you mean 'ops'"),
        (ShardOptions(), "0/4", "no shard '0/4'"),
        (ShardOptions(), "1/100000", "cannot be 100000 shards"),
        (ShardOptions(test_shard_count=0), "", "cannot be 0 shards"),
        (ShardOptions(test_shards=({"name": "a"}, {"name": "A"})), "", "Two shards"),
        (ShardOptions(test_shards=({"command": "true"},)), "", "no usable name"),
        (ShardOptions(test_shards=({"name": "a", "enviroment": {}},)), "", "'environment'"),
        (ShardOptions(test_shards=({"name": "a", "timeout": "soon"},)), "", "shard's timeout"),
        (ShardOptions(test_shards=NAMED.test_shards, test_shard_count=2), "", "both set"),
    ],
)
def test_bad_shards(options, wanted, message):
    with pytest.raises(BadInputError, match=message):
        shards.chosen(options, wanted)


@pytest.mark.parametrize(
    ("event", "labels", "count"),
    [("push", [], 2), ("pull_request", ["docs"], 0), ("pull_request", ["docs", "TPUci"], 2)],
)
def test_an_event_or_a_label_starts_hardware_tests(torchship, actions, event, labels, count):
    payload = {"pull_request": {"labels": [{"name": label} for label in labels]}}
    result = torchship(
        "plan-tests",
        "--json",
        "--run-on-events=push",
        "--run-on-label=tpuci",
        "--runner=self-hosted, tpu",
        "--artifacts=torch, wheel-*",
        "--test-shards=[{name: a}, {name: b, runner: gpu}]",
        env=actions.env(event, payload=payload),
    )
    runners = [row["runner"] for row in result.json["matrix"]["include"]]

    assert (result.json["count"], runners) == (count, [["self-hosted", "tpu"], ["gpu"]][:count])
    assert result.json["artifact-pattern"] == "{torch,wheel-*}"


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("1.5m", 90), ("1h30m", 5400), ("20 Minutes", 1200), ("1h 5s", 3605), ("0", 0)],
)
def test_lengths_of_time(text, seconds):
    assert Duration.parse(text).seconds == seconds


@pytest.mark.parametrize("text", ["", "-1", "5ms", "1h30", "1:30", "9" * 400])
def test_what_is_no_length_of_time(text):
    with pytest.raises(BadInputError, match="not a length of time"):
        Duration.parse(text)


@given(st.integers(0, 999_999))
def test_a_length_of_time_reads_back(seconds):
    assert Duration.parse(str(Duration(seconds))) == Duration(seconds)


@settings(max_examples=30)
@given(st.text("a $`'\"\\*;é", min_size=1, max_size=6))
def test_the_project_stays_one_word_in_any_quotes(name):
    project = Path("/", name)
    command = (
        "# it's a comment\nprintf '%s\\n' {project}/x \"{project}/x\" '{project}/x' ${project}"
    )
    variables = {"TORCHSHIP_PROJECT": str(project)}
    printed = subprocess.check_output(UserCommand("test", command, project).argv({}), env=variables)
    assert printed.decode().splitlines() == [f"{project}/x"] * 3


@given(st.lists(CASES, max_size=4))
def test_junit_and_stored_results_read_back(tmp_path, cases):
    (tmp_path / "junit.xml").write_text(junit.render(cases))
    found = Results(cases, {"a.py": 1.5}, {"a.py": {1: True, 3: False}}, ["note"], ["2.13.0"])
    stored.write(tmp_path / "results.json", found)

    read = junit.read(tmp_path / "junit.xml")
    assert [(c.name, c.outcome, c.line) for c in read] == [
        (c.name, c.outcome, c.line) for c in cases
    ]
    assert results.read(tmp_path / "results.json") == found


@given(st.sampled_from(["cases", "durations", "coverage", "notes", "seconds"]), JSON)
def test_a_damaged_file_is_read_or_refused_with_its_name(tmp_path, key, value):
    path = tmp_path / "stored.json"
    path.write_text(json.dumps({**stored.dump(Results()), key: value}))
    for read, kind in ((results.read, Results), (shards.read_durations, dict)):
        try:
            assert isinstance(read(path), kind)
        except BadInputError as error:
            assert error.file == path


@pytest.mark.parametrize(
    ("text", "message"),
    [("<testsuite><testcase", "not valid XML"), ('<!DOCTYPE a [<!ENTITY b "c">]><a/>', "entities")],
)
def test_bad_junit(tmp_path, text, message):
    (tmp_path / "junit.xml").write_text(text)
    with pytest.raises(BadInputError, match=message):
        junit.read(tmp_path / "junit.xml")
