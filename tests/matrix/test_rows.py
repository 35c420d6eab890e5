"""What a row carries from the plan to the jobs."""

import json

import pytest

from torchship.core.errors import BadInputError
from torchship.model.row import Row


@pytest.fixture(autouse=True)
def offered(index, project):
    index.offer("2.13.0")
    project('python-version = "3.11"')


def test_rows_keep_the_version_and_name_that_they_were_planned_with(generate, project):
    first = generate("--package-version=9.9.9")
    project(pyproject='[project]\nname = "other"\nversion = "1.0"\n')
    given = ["--complete", json.dumps(first["matrix"]), "--event=push", "--ref=refs/heads/main"]
    again = generate(*given, env={"BUILD_VERSION": "3.0"})
    assert (again["name"], again["version"]) == ("demo-lib", "9.9.9")
    assert [row | {"occasion": None} for row in again.rows] == [
        row | {"occasion": None} for row in first.rows
    ]
    assert generate(*given, "--package-version=2.0").column("package_version") == ["2.0"]


def test_a_tag_that_disagrees_with_the_rows_is_reported(generate):
    first = json.dumps(generate("--package-version=9.9.9")["matrix"])
    assert "keep their version, 9.9.9" in generate("--complete", first, "--ref=v1.2.0").log


@pytest.mark.parametrize(
    ("event", "ref", "occasion"),
    [
        ("push", "refs/tags/v1.2.0", ["release", "release", True, False]),
        ("push", "refs/tags/snapshot", ["development", "nightly", False, False]),
        ("schedule", "refs/heads/main", ["nightly", "nightly", True, True]),
        ("pull_request", "refs/pull/1/merge", ["development", "nightly", False, True]),
    ],
)
def test_each_row_carries_the_occasion(generate, event, ref, occasion):
    (row,) = generate("--event", event, "--ref", ref).rows
    assert row["occasion"] == dict(
        zip(["kind", "channel", "publish", "use_caches"], occasion, strict=True)
    )
    assert Row.from_json(row).occasion.to_json() == row["occasion"]


def test_the_cache_follows_the_rows_occasion_and_not_the_event(generate, run, actions):
    (row,) = generate("--ref=v1.2.0").rows
    env = actions.env("push", "refs/heads/main")
    assert run("carry-cache", "plan", "--cell", json.dumps(row), env=env)["key"] == ""
    del row["occasion"]
    assert run("carry-cache", "plan", "--cell", json.dumps(row), env=env)["key"] != ""


def test_a_row_of_a_later_format_is_refused_and_one_with_none_is_read(generate):
    (row,) = generate().rows
    with pytest.raises(BadInputError, match="has format 2"):
        Row.from_json(row | {"format": 2})
    assert row.pop("format") == 1
    assert Row.from_json(row).name == row["name"]


def test_python_source_is_read_in_the_encoding_that_it_names(generate, project, tmp_path):
    text = "# -*- coding: latin-1 -*-\nsetup(name='demo', version='1.5', author='Jos\xe9')\n"
    (tmp_path / "pyproject.toml").unlink()
    project(pyproject=None, **{"setup.py": text.encode("latin-1")})
    assert generate("--python-version=3.11")["version"] == "1.5"
    project(pyproject=None, **{"setup.py": text.partition("\n")[2].encode("latin-1")})
    assert "Python cannot read this file" in generate(expect=2).log
