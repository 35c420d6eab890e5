import html
import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchship.core import github, redaction, report

HOSTILE = st.lists(
    st.sampled_from(
        ["::", "##[", "\n", "\r", " ", "\t", "%", "error", "]", ",", "<b>", "|", "`", "EOF"]
    )
).map("".join)


@pytest.fixture
def runner(actions, monkeypatch):
    for name, value in actions.env().items():
        monkeypatch.setenv(name, str(value))
    return actions


def commands(log):
    """The lines that GitHub's runner would act on."""
    return [line for line in re.split(r"[\r\n]", log) if line.lstrip()[:2] == "::" or "##[" in line]


@given(HOSTILE)
def test_logged_text_is_never_a_workflow_command(runner, capsys, text):
    report.info(text)
    report.result(text)
    assert commands("".join(capsys.readouterr())) == []


@given(HOSTILE)
def test_an_annotation_stays_one_command(runner, capsys, text):
    report.warning(text, file=f"a{text}", line=3)
    (line,) = capsys.readouterr().err.removesuffix("\n").split("\n")
    assert re.fullmatch(r"::warning file=[^:,\r]+,line=3::[^\r]*", line)


@given(HOSTILE)
def test_an_output_arrives_unchanged(runner, text):
    github.set_output("value", text)
    assert runner.outputs == {"value": text}


@given(HOSTILE | st.text())
def test_markdown_shows_text_as_it_is(text):
    spelled = report.markdown_text(text)
    assert not re.search(r"[<>|`*\[\n\r]", spelled.replace("<br>", ""))
    assert html.unescape(spelled.replace("<br>", "\n")) == re.sub(r"\r\n?", "\n", text)


def test_the_summary_stops_before_github_would_drop_it(runner):
    for _ in range(3):
        report.summary("Big", "line\n" * 100_000)
        github.append_summary("row\n" * 100_000)
    assert 900_000 < len(runner.summary.encode()) <= github.SUMMARY_LIMIT


def test_secrets_and_credentials_in_addresses_are_hidden(runner, capsys):
    redaction.keep_secret("first-line/of-key\nsecond-line")
    report.error("first-line%2Fof-key%0Asecond-line second-line https://me:p@ss@host/x")
    report.table("t", ["c"], [["first-line/of-key"]])
    shown = "".join(capsys.readouterr()) + runner.summary
    assert not re.search("first|second|me:|p@ss", shown)
    assert "host/x" in shown


def test_a_long_stage_shows_progress(capsys, monkeypatch):
    monkeypatch.setattr(report, "HEARTBEAT_SECONDS", 0)
    shown = ""
    with report.stage("Build"):
        report.detail("[3/7] scatter.o")
        for _ in range(300):
            time.sleep(0.1)
            if "scatter.o" in (shown := shown + capsys.readouterr().err):
                break
    assert re.search(r"Build, \d+ s  \[3/7\] scatter.o", shown)


def test_only_the_outermost_stage_is_a_log_group(runner, capsys):
    with report.stage("Outer"), report.stage("Inner"):
        pass
    assert commands(capsys.readouterr().err) == ["::group::Outer", "::endgroup::"]
