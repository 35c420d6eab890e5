import re
import tomllib
from pathlib import Path

import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from torchship.adopt.config_file import with_settings
from torchship.adopt.init import unified_diff
from torchship.core.errors import RefusedError

PYPROJECT = Path("pyproject.toml")
BLOCKS = [
    "# A comment with [tool.torchship] in it.\n",
    "[project]\nname   =  'a'  # why\nversion = 1.10\n",
    '[tool.other]\ntext = """\n[tool.torchship]\n"""\nlist = [\n  1,  # one\n]\n',
    '[tool.torchship]\nvariant = [ "cpu" ]  # ours\n\n# about what follows\n',
    '[[tool.torchship.overrides]]\nselect = "variant:cpu"\n',
    "[tool.torchship.environment]\nA = 'b'\n",
    "\n\n",
]
settings = st.dictionaries(
    st.sampled_from(["a", "b-c"]), st.text() | st.lists(st.text(), max_size=2)
)


@given(st.lists(st.sampled_from(BLOCKS), unique=True), settings, st.sampled_from(["\n", "\r\n"]))
def test_every_line_stays_and_the_settings_arrive(blocks, added, end):
    text = "".join(blocks).replace("\n", end)
    result = with_settings(text, PYPROJECT, added)
    assert tomllib.loads(result)["tool"]["torchship"].items() >= added.items()
    lines = iter(result.split(end))
    assert all(line in lines for line in text.split(end) if line)


@given(st.lists(st.sampled_from(BLOCKS), unique=True), settings, st.sampled_from(["\n", "\r\n"]))
def test_the_settings_are_one_insertion(blocks, added, end):
    text = "".join(blocks).replace("\n", end)
    result = with_settings(text, PYPROJECT, added)
    kept = next((n for n, each in enumerate(text) if each != result[n]), len(text))
    assert result[kept:].endswith(text[kept:])


@pytest.mark.parametrize("own", [*BLOCKS[3:6], "[tool]\ntorchship.jobs = 2\n"])
def test_other_tables_do_not_go_through_the_slow_parser(own, monkeypatch):
    above, below = ("".join(f"[{name}{n}]\nk = 1\n" for n in range(50)) for name in "xy")
    parsed, parse = [], tomlkit.parse
    monkeypatch.setattr(tomlkit, "parse", lambda text: parsed.append(text) or parse(text))
    result = with_settings(above + own + below, PYPROJECT, {"a": "b"})
    assert result.startswith(above) and result.endswith(below)
    assert parsed == [f"{own}[y0]\n"]


some_lines = st.lists(st.sampled_from("ab"), max_size=12)


@given(some_lines, some_lines, some_lines, some_lines)
def test_the_diff_that_is_shown_applies(above, before, after, below):
    old, new = above + before + below, above + after + below
    patched, place = [], 0
    for line in list(unified_diff(old, new, "old", "new"))[2:]:
        if hunk := re.match(r"@@ -(\d+)(,0)?", line):
            start = int(hunk[1]) - (not hunk[2])
            patched, place = patched + old[place:start], start
            continue
        if line[0] != "+":
            assert old[place] == line[1:]
            place += 1
        if line[0] != "-":
            patched.append(line[1:])
    assert patched + old[place:] == new


@pytest.mark.parametrize(
    "text",
    [
        "[project]\nname = 'no line end'",
        "tool = { other = 1 }\n",
        "[tool]\ntorchship = { jobs = 2 }\n",
        "[tool]\ntorchship.jobs = 2\nother.x = 1\n",
    ],
)
def test_unusual_layouts(text):
    result = tomllib.loads(with_settings(text, PYPROJECT, {"a": ["b"]}))
    assert result["tool"]["torchship"]["a"] == ["b"]


def test_a_file_with_no_room_for_the_table_is_refused():
    with pytest.raises(RefusedError, match="yourself"):
        with_settings("tool = 1\n", PYPROJECT, {"a": "b"})


@pytest.mark.parametrize(
    ("name", "above", "below"),
    [
        ("pyproject.toml", "[tool.torchship]\njobs = 2\n", "\n# Linting\n[tool.ruff]\n"),
        ("pyproject.toml", "[tool.torchship]\njobs = 2\n", "# Linting\n# More\n[tool.ruff]\n"),
        ("pyproject.toml", "[tool.torchship]\njobs = 2\n# x = 1\n", "\n# Lint\n\n[tool.ruff]\n"),
        ("pyproject.toml", "[tool.torchship]\njobs = 2\n", "\n# Docs\n[tool.torchship.wheels]\n"),
        ("pyproject.toml", '[tool.torchship]\nx = """\n\n# text"""\n', "[tool.ruff]\n"),
        ("torchship.toml", "jobs = 2\n", "\n# Only there\n[wheels]\njobs = 1\n"),
        ("torchship.toml", "# Our settings\n", "\n# Only there\n[wheels]\njobs = 1\n"),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_comment_stays_with_the_table_below_it(name, above, below, end):
    result = with_settings((above + below).replace("\n", end), Path(name), {"a": "b\n\nc"})
    assert result.startswith(f'{above}a = "b\\n\\nc"\n'.replace("\n", end))
    assert result.endswith(below.replace("\n", end))
