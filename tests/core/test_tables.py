import random

from hypothesis import given, settings
from hypothesis import strategies as st

from torchship.core import report, tables


def test_a_table_too_wide_for_the_terminal_becomes_a_block_for_each_row(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    report.table("Wide", list("ABCDEFG"), [["first-value"] * 7, ["second-value"] * 7])
    lines = capsys.readouterr().out.splitlines()
    assert lines[8:11] == ["G   first-value", "", "A   second-value"]


WORDS = st.lists(st.text("ab-./", min_size=1, max_size=78), max_size=4).map(" ".join)


@given(st.lists(st.tuples(WORDS, WORDS, WORDS), max_size=3))
@settings(max_examples=100, derandomize=True, deadline=None)
def test_no_word_is_cut_and_no_line_is_too_long(rows):
    lines = tables.laid_out(("Wheel", "SHA-256", "Reason"), rows, 80)
    assert max(map(len, lines)) <= 80
    shown = set(" ".join(lines).split())
    assert shown >= {word for row in rows for cell in row for word in cell.split()}


def test_many_wide_rows_take_two_lines_each(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    wheel = "torchsort-0.1.10+cu130-cp311-cp311-manylinux*_x86_64.whl"
    row = ("py3.11-torch2.13.0-cu130-gcc-x86_64", "2.13.0+cu130 (index)", "to release", wheel)
    report.table("Plan", ("Cell", "Torch", "Published", "Wheel"), [row] * 39)
    lines = capsys.readouterr().out.splitlines()
    assert lines[5:] == ["   ".join(row[:3]), f"  {wheel}"] * 39


def test_sentences_break_between_words_and_commands_stay_whole(monkeypatch, capsys):
    chance = random.Random(1)
    for _ in range(200):
        monkeypatch.setenv("COLUMNS", str(width := chance.randint(30, 120)))
        words = ["-".join(["abc"] * chance.randint(1, 5)) for _ in range(chance.randint(1, 60))]
        report.warning(" ".join(words) + "\n  " + " ".join(words))
        *prose, command = capsys.readouterr().err.splitlines()
        assert " ".join(prose).split() == ["warning:", *words] and max(map(len, prose)) <= width
        assert command.split() == words
