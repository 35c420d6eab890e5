"""The fix for a program that the docs need."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchship.docs import programs


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("    Pandoc wasn't found.", "add pandoc to docs-packages"),
        ("OSError: No pandoc was found: either install pandoc", "add pandoc to docs-packages"),
        ("/bin/sh: 1: doxygen: not found", "add doxygen to docs-packages"),
        ("[Errno 2] No such file or directory: 'doxygen'", "add doxygen to docs-packages"),
        ("WARNING: dot command 'dot' cannot be run (needed for", "add graphviz to docs-packages"),
        ("WARNING: LaTeX command 'latex' cannot be run (needed", "install TeX Live"),
        ("make[1]: latexmk: Command not found", "install TeX Live"),
    ],
)
def test_a_missing_program_has_a_fix(line, advice, tmp_path):
    named = programs.named_in(line)
    assert programs.fix(named, str(tmp_path)).count(advice) == 1
    (tmp_path / named[0]).touch(0o755)
    assert programs.fix(named, str(tmp_path)) == ""


@given(
    st.sampled_from(["dot", "latex", "doxygen"]),
    st.sampled_from(["a/{}", "{}/a", "a.{}", "{}.rst", "a{}", "{}_a", "a-{}"]),
)
def test_a_missing_file_is_no_program(name, form):
    assert programs.named_in(f"No such file or directory: '{form.format(name)}'") == []
