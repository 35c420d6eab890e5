"""Whatever is given, the answer is a value or a BadInputError."""

from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchship.cli import parser, registry
from torchship.core import documents, files, values
from torchship.core.errors import BadInputError

COMMANDS = list(registry.commands().values())
KINDS = {
    f"{each.type} {each.traits.split.name}": (each.type, each.traits.split)
    for command in COMMANDS
    for each in parser.all_declared(command)
}
DIGITS = "9" * 5000
AWKWARD = [
    *["", " ", "\0", "\ud800", "\udcff", "²", "٣", "~nobody-such/x", "x" * 5000, "nan", "1e999"],
    *[DIGITS, "-1", "[", "]", "{", "}", '["\\ud800"]', '{"\\u0000": 1}', '["\\UFFFFFFFF"]', "[[]]"],
    *["http://[", "http://a:b", "s3://", "%YAML 1.", "--", "=", ",", ".", "*", "/", "\n"],
]
STARTS = ["", "3.", "3.13.", "2.", ">=2.", "==", "cu", "cuda/", "rocm7.", "gcc-", "gcc=", "[", "a="]
PIECES = st.sampled_from(AWKWARD + STARTS) | st.text(st.characters(), max_size=8)
TEXTS = st.lists(PIECES, max_size=4).map("".join)
TOML_VALUES = st.recursive(
    TEXTS | st.booleans() | st.integers() | st.dates() | st.times() | st.datetimes(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=4,
)


def read_or_refuse(value, kind):
    type_, how = KINDS[kind]
    try:
        values.convert(value, type_, how=how)
    except BadInputError as error:
        assert error.fix


@pytest.mark.parametrize("kind", KINDS)
@given(value=TEXTS | TOML_VALUES)
def test_every_options_type_reads_or_refuses_any_value(kind, value):
    read_or_refuse(value, kind)


@pytest.mark.parametrize("kind", KINDS)
def test_every_options_type_reads_or_refuses_an_awkward_ending(kind):
    for start in STARTS:
        for ending in AWKWARD:
            read_or_refuse(start + ending, kind)


@given(st.sampled_from(COMMANDS), st.data())
def test_any_command_line_is_parsed_or_refused(command, data):
    flags = st.sampled_from([f for e in parser.all_declared(command) for f in parser.flags(e)])
    words = TEXTS | flags | st.tuples(flags, TEXTS).map("=".join)
    with suppress(BadInputError):
        parser.parse(command, data.draw(st.lists(words, max_size=4)))


@pytest.mark.parametrize(
    "parse", [documents.parse_toml, documents.parse_json, documents.parse_yaml]
)
@given(text=TEXTS)
def test_any_document_is_parsed_or_refused(parse, text):
    with suppress(BadInputError):
        parse(text, "f")


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (documents.parse_toml, f"a = {DIGITS}"),
        (documents.parse_toml, f"a = [0x{DIGITS}]"),
        (documents.parse_json, DIGITS),
        (documents.parse_yaml, "a: \udcff"),
    ],
    ids=range(4),
)
def test_a_value_that_could_not_be_shown_is_refused(parse, text):
    with pytest.raises(BadInputError, match="This is not valid"):
        parse(text, "f")


@pytest.mark.parametrize("value", ["a\0", "~a\0/b", "~\ud800", ["a"]], ids=ascii)
def test_what_cannot_be_a_path_is_refused(value):
    with pytest.raises(BadInputError):
        values.convert(value, Path)


@pytest.mark.parametrize("text", ["~nobody-such/x", "caf\udce9"], ids=ascii)
def test_an_odd_but_possible_path_is_kept(text):
    assert values.convert(text, Path) == Path(text)


@pytest.mark.parametrize("name", ["a\0", "\ud800", "x" * 5000], ids=range(3))
def test_a_file_that_cannot_exist_is_refused(name):
    with pytest.raises(BadInputError, match="Cannot read"):
        files.read_text(Path(name))


@pytest.mark.parametrize("check", [files.require_writable_folder, files.free_space])
def test_a_folder_with_too_long_a_name_is_refused(check, tmp_path):
    with pytest.raises(BadInputError, match="too long"):
        check(tmp_path / ("x" * 300))


def test_text_that_cannot_be_encoded_is_refused_and_leaves_no_file(tmp_path):
    with pytest.raises(BadInputError, match="Cannot write"):
        files.write_text(tmp_path / "file", "\udcff")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("value", ["\udcff", "x" * 5000, "~nobody-such/x", "--"], ids=range(4))
@pytest.mark.parametrize("flag", ["--rules", "--offline"])
def test_the_refusal_can_be_reported_in_actions(torchship, actions, flag, value):
    torchship("filter-matrix", "--matrix=[{}]", f"{flag}={value}", env=actions.env(), expect=2)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[" * (documents.DEPTH_LIMIT + 1), "nested more than"),
        ('{"a":' * 5000, "nested more than"),
        ('["\\"' + "[" * 5000 + '",', "not valid JSON"),
        ("[" + "[]," * 5000, "not valid JSON"),
    ],
    ids=range(4),
)
def test_cut_json_gets_the_same_verdict_on_every_python(text, said):
    with pytest.raises(BadInputError, match=said):
        documents.parse_json(text, "f")
