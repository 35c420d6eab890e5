"""The search, and the names of its ends, with no torch."""

import datetime
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from support import projects
from torchship.core.errors import BadInputError
from torchship.regression import inputs, search
from torchship.regression.points import HistoryPoint
from torchship.regression.timeline import unlisted_releases


def searched(count, verdict, first=()):
    asked = []

    def judge(item):
        asked.append(item)
        return verdict(item)

    found = search.narrow(range(count), judge, first)
    assert len(set(asked)) == len(asked) and not {0, count - 1} & set(asked)
    return found, asked


@pytest.mark.parametrize("first_bad", range(1, 60))
def test_sixty_take_eight_steps_with_the_ends(first_bad):
    found, asked = searched(60, lambda item: "good" if item < first_bad else "bad")
    assert found == (first_bad - 1, first_bad)
    assert len(asked) + 2 <= 8


@given(st.data(), st.integers(2, 200))
def test_gaps_cost_no_step_and_never_hide_a_version_that_could_be_tried(data, count):
    first_bad = data.draw(st.integers(1, count - 1))
    gaps = data.draw(st.sets(st.integers(0, count - 1))) - {0, count - 1}

    def verdict(item):
        return "skipped" if item in gaps else "good" if item < first_bad else "bad"

    found, asked = searched(count, verdict)
    usable = set(range(count)) - gaps
    assert found == (max(usable & set(range(first_bad))), min(usable - set(range(first_bad))))
    assert len(set(asked) - gaps) <= math.ceil(math.log2(count - 1))


@given(st.lists(st.sampled_from(["good", "bad", "skipped"])), st.sets(st.integers(0, 30)))
def test_faults_that_come_and_go_and_any_hints_still_give_a_real_change(middle, hints):
    verdicts = ["good", *middle, "bad"]
    (good, bad), _ = searched(len(verdicts), verdicts.__getitem__, hints)
    assert verdicts[good : bad + 1] == ["good", *["skipped"] * (bad - good - 1), "bad"]


def test_yesterdays_answer_is_confirmed_in_one_step():
    assert searched(60, lambda item: "bad", first={1}) == ((0, 1), [1])


@given(
    st.dates(datetime.date(2019, 1, 1), datetime.date(2099, 1, 1)),
    st.sampled_from(
        [
            *("%Y-%m-%d", "%Y%m%d", " %Y/%m/%d ", "%Y.%m.%d", "dev%Y%m%d", "2.13.0.dev%Y%m%d"),
            *("torch==2.13.0.dev%Y%m%d+cu130", "V2.13.0.DEV%Y%m%d"),
        ]
    ),
)
def test_each_spelling_of_a_day_names_that_nightly_alone(day, spelling):
    point = HistoryPoint.parse(day.strftime(spelling))
    assert (point.channel, point.day) == ("nightly", day)
    assert point.names(Version(f"2.13.0.dev{day:%Y%m%d}"))
    assert not point.names(Version(f"2.13.0.dev{day + datetime.timedelta(1):%Y%m%d}"))
    assert HistoryPoint.parse(str(point)) == point


@pytest.mark.parametrize(
    "text",
    ["", "01/08/2026", "2026-13-01", "2026-8-1", "2026.8.1", "2.13.0.dev1", "main", "260801"],
)
def test_what_is_no_version_and_no_day_is_refused(text):
    with pytest.raises(BadInputError, match="neither a version of torch nor a day"):
        HistoryPoint.parse(text)


@given(st.text("0123456789.-+devrc<>=, ", max_size=24))
def test_any_text_is_a_point_or_a_refusal(text):
    try:
        point = HistoryPoint.parse(text)
    except BadInputError as error:
        assert error.fix
    else:
        assert (point.channel == "nightly") == bool(point.day)


def test_a_folder_that_uv_sources_names_is_an_input(tmp_path):
    config = '[project]\nname = "demo"\n[tool.uv.sources]\nhelper = { path = "../helper" }\n'
    projects.write(tmp_path, {"demo/pyproject.toml": config, "helper/pyproject.toml": ""})
    assert "../helper/pyproject.toml" in inputs.Files(tmp_path / "demo", [], []).now()


def test_the_releases_that_a_source_lacks_are_known_by_their_numbers():
    def lacking(*versions):
        return unlisted_releases(list(map(Version, versions)))

    assert lacking("2.10.0", "2.12.1") == ["2.11", "2.12.0"]
    assert lacking("2.10.0", "2.10.1", "2.11.0") == []
    assert lacking("2.10.0.dev20260101", "2.12.0.dev20260801") == []
