from torchship.core import report


def test_a_table_too_wide_for_the_terminal_becomes_a_block_for_each_row(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    report.table("Wide", list("ABCDEFG"), [["first-value"] * 7, ["second-value"] * 7])
    lines = capsys.readouterr().out.splitlines()
    assert lines[8:11] == ["G   first-value", "", "A   second-value"]
