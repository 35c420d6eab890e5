import random

import pytest

from torchship.core.errors import BadInputError
from torchship.core.step_files import StepFiles, assignments


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A=1\n\nB= x=y \nA=", {"A": "", "B": " x=y "}),
        ("A=a<<b\nB<<x=y\n1\nx=y", {"A": "a<<b", "B": "1"}),
        ("A<<E\nE\nB<<E\n\n E\nC=1\n\nE\n", {"A": "", "B": "\n E\nC=1\n"}),
        ("A='$(x)'\r\n", {"A": "'$(x)'\r"}),
    ],
)
def test_both_forms_are_read_as_the_runner_reads_them(text, expected):
    assert assignments(text, "it") == expected


@pytest.mark.parametrize("text", ["hunter2", "A<<\n", "<<E\nE", "A<<E\nhunter2\nE \n", "A=\0"])
def test_a_fault_has_its_line_number_and_not_its_text(text):
    with pytest.raises(BadInputError, match="Line 2 that it wrote") as caught:
        assignments(f"B=1\n{text}", "it")
    assert "hunter2" not in str(caught.value)


def test_any_value_survives_and_any_text_is_read_or_refused():
    rng = random.Random(1)
    for _ in range(2000):
        text = "".join(rng.choices(["A", "=", "<<", "<", "\n", "\r", " ", "é", "\u2028"], k=8))
        assert assignments(f"N<<END\n{text}\nEND\n", "it") == {"N": text}
        try:
            found = assignments(text, "it")
        except BadInputError:
            continue
        assert all(name in text and value in text for name, value in found.items())


def test_the_last_folder_comes_first_and_the_runners_own_variables_stay(tmp_path, capsys):
    step = StepFiles(tmp_path, "it")
    lines = "\ufeffPATH=/bin:/a\nexport B=1\nNODE_OPTIONS=x\nGITHUB_SHA=2\nGITHUB_OWN=3\n"
    (tmp_path / "GITHUB_ENV").write_text(lines)
    (tmp_path / "GITHUB_PATH").write_text("/a\r\n\n/b c\n/a")
    variables = {"PATH": "/old", "GITHUB_SHA": "1"}
    step.apply(variables)
    assert variables == {"PATH": "/a:/b c:/bin", "GITHUB_SHA": "1", "GITHUB_OWN": "3"}
    assert capsys.readouterr().err.count("warning") == 3
