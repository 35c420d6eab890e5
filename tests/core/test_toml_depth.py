"""Dotted keys and table headers are held to the limit on nesting before they are parsed."""

import json
import tomllib
import tracemalloc

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from torchship.core import documents
from torchship.core.documents import DEPTH_LIMIT
from torchship.core.errors import BadInputError

PLACES = ["{} = 1", "[{}]", "[[{}]]", "x = {{ {} = 1 }}", "x = [\n{{ y = 1.5, {} = 1 }}]", "{}"]
PARTS = ["a", " 1 ", '"a.b"', "'a'", '""', r'"\""', r'"\\"', r"'\'", '"#"', '"="', "','"]


def assert_refused_in_little_memory(text, line):
    tracemalloc.start()
    try:
        with pytest.raises(BadInputError, match=f"f:{line}: This is nested more than 50 levels"):
            documents.parse_toml(text, "f")
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("part", PARTS)
def test_a_long_key_is_refused_with_its_line(place, part):
    text = 's = """\n\'"""\n' + place.format(".".join([part] * 3000))
    assert_refused_in_little_memory(text, 3 + place.count("\n"))


def test_a_header_and_a_key_count_together():
    keys = "".join(f"k{number}{'.a' * 30} = 1\n" for number in range(5000))
    assert_refused_in_little_memory(f"[a{'.a' * 30}]\nx = [\n[1.5]\n]\n{keys}", 5)


DOTS = "a." * 60
TEXTS = st.lists(st.sampled_from([DOTS, *"\"'\\\n#=[]{},", '"""', "'''"]), max_size=6).map("".join)


def without(text, characters):
    return text.translate(dict.fromkeys(map(ord, characters)))


VALUES = st.one_of(
    TEXTS.map(json.dumps),
    TEXTS.map(lambda text: "'" + without(text, "'\n") + "'"),
    TEXTS.map(lambda text: '"""' + json.dumps(text)[1:-1] + f'\\\n""{DOTS}"""""'),
    TEXTS.map(lambda text: "'''" + without(text, "'") + f"''{DOTS}''''"),
    st.sampled_from(["1.5", "07:32:00.5", f"[{'1.5, ' * 60}]", "[\n[1.5]\n]", "{ a.b = 1.5 }"]),
)
LENGTHS = st.sampled_from([1, 2, 24, 25, 26, 27, 49, 50, 51, 52])


def depth(node):
    if not isinstance(node, dict | list):
        return -1
    return 1 + max(map(depth, node.values() if isinstance(node, dict) else node), default=-1)


@given(LENGTHS, st.sampled_from(PARTS), st.lists(st.tuples(LENGTHS, VALUES, TEXTS), max_size=3))
@example(50, "a", [(1, "1.5", DOTS)])
@example(25, "a", [(1, "[\n[1.5]\n]", ""), (26, "1.5", "")])
def test_a_valid_file_is_refused_only_if_it_is_too_deep(header, part, entries):
    text = f"[{'.'.join([part] * header)}]\n"
    for number, (length, value, comment) in enumerate(entries):
        key = ".".join([f"k{number}", *[part] * (length - 1)])
        text += f"{key} = {value} # {comment!r}\n"
    expected = tomllib.loads(text, parse_float=str)
    if depth(expected) <= DEPTH_LIMIT:
        assert documents.parse_toml(text, "f") == expected
    else:
        with pytest.raises(BadInputError, match="nested more than"):
            documents.parse_toml(text, "f")
