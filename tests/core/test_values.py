import json
from collections.abc import Mapping
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchship.core import documents, files, values
from torchship.core.errors import BadInputError
from torchship.core.values import Split
from torchship.model.cell import Compiler, Platform, Python, Torch, Variant


@pytest.mark.parametrize(
    "text",
    ["3.10,3.11", " 3.10 , 3.11, ", "3.10\r\n3.11\r\n", "[3.10, 3.11]", '["3.10","3.11"]',
     "['3.10', '3.11']", "3.10 3.11", "# old\n3.10  # LTS\n3.11", "\ufeff3.10,PY311"],
)  # fmt: skip
def test_every_spelling_of_a_list_gives_the_same_pythons(text):
    assert values.convert(text, tuple[Python, ...]) == (Python(10), Python(11))


@pytest.mark.parametrize(
    ("how", "text", "items"),
    [
        (Split.VERSIONS, "2.12, 2.13", ["2.12", "2.13"]),
        (Split.VERSIONS, ">=2.12, <2.14", [">=2.12, <2.14"]),
        (Split.REQUIREMENTS, "numpy>=1,<2 scipy", ["numpy>=1,<2", "scipy"]),
        (Split.REQUIREMENTS, "numpy >= 1.2, jax[cpu,tpu]", ["numpy >= 1.2", "jax[cpu,tpu]"]),
        (Split.REQUIREMENTS, "a; os_name == 'x' and extra", ["a; os_name == 'x' and extra"]),
        (Split.COMMAS, "my file.txt, b.txt", ["my file.txt", "b.txt"]),
        (Split.LINES, "a:1,2;b:3\n[c]:4", ["a:1,2;b:3", "[c]:4"]),
    ],
)
def test_a_separator_inside_an_item_does_not_split_it(how, text, items):
    assert values.split(text, how) == items


@given(st.lists(st.text(st.characters(exclude_categories=["Cs", "Cc"]))), st.sampled_from(Split))
def test_a_json_list_arrives_unchanged(items, how):
    assert values.split(json.dumps(items), how) == items


KINDS = [bool, int, float, Python, Variant, Compiler, Platform, values.Tables, Mapping[str, str]]


@given(
    st.text("0123456789.,tcudarom/[]{}\"'=:&* \n-", max_size=20) | st.text(),
    st.sampled_from([*KINDS, tuple[Variant, ...], tuple[str, ...], Literal["a"]]),
)
def test_any_text_is_read_or_refused_with_a_fix(text, kind):
    try:
        values.convert(text, kind)
    except BadInputError as error:
        assert error.fix


@pytest.mark.parametrize(("word", "meaning"), [("Yes", True), (" enable", True), ("OFF", False)])
def test_booleans(word, meaning):
    assert values.boolean(word) is meaning


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("cuda/12.6", "cu126"),
        ("CUDA/12.1.1", "cu121"),
        ("cu130", "cu130"),
        ("rocm/7.14", "rocm7.14"),
    ],
)
def test_variant_spellings(text, name):
    assert str(Variant.parse(text)) == name


@pytest.mark.parametrize("text", ["cuda", "cu12", "gpu", "rocm7", ""])
def test_an_unknown_variant_never_becomes_cpu(text):
    with pytest.raises(BadInputError):
        Variant.parse(text)


def test_variants_sort_by_number():
    assert Variant.parse("rocm7.14") > Variant.parse("rocm7.2")


@given(st.integers(13, 30), st.booleans(), st.sampled_from(["", "0", "12"]))
def test_a_python_reads_back_from_its_name(minor, free_threaded, patch):
    python = Python(minor, free_threaded, patch)
    assert Python.parse(str(python)) == python


def test_python_3_1_is_explained_as_an_unquoted_3_10():
    with pytest.raises(BadInputError, match=r'write "3\.10"'):
        Python.parse("3.1")


def test_a_torch_reads_back_from_json():
    torch = Torch("2.13.0+cu130", Variant.parse("cu130"), "test", companions=("a==1",))
    assert Torch.from_json(json.loads(json.dumps(torch.to_json()))) == torch


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_is_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "file").write_bytes("é\r\nb\r\n".encode(encoding))
    assert files.read_text(tmp_path / "file") == "é\nb\n"


def test_another_encoding_is_refused_with_its_line(tmp_path):
    (tmp_path / "file").write_bytes("a\né".encode("latin-1"))
    with pytest.raises(BadInputError, match="file:2: This is not UTF-8"):
        files.read_text(tmp_path / "file")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_marked_file_is_read_and_encoded_again_as_it_was(tmp_path, encoding, end):
    saved = f"\ufeffé{end}b".encode(encoding)
    (tmp_path / "file").write_bytes(saved)
    assert files.read_text(tmp_path / "file") == "é\nb"
    text, encode = files.read_as_saved(tmp_path / "file")
    assert (text, encode(text)) == (f"é{end}b", saved)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"\xef\xbb\xbfa\n\n\xe9", "f:3: This is not UTF-8"),
        ("\u010a\nb".encode("utf-16") + b"c", "f:2: This is not UTF-8"),
        ("a".encode("utf-16-le"), "holds NUL"),
        ("a".encode("utf-32"), "holds NUL"),
    ],
)
def test_what_is_not_text_is_refused(data, reason):
    with pytest.raises(BadInputError, match=reason):
        files.decode(data, "f")


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    (tmp_path / "file").write_bytes(b"#" * (files.TEXT_LIMIT + 1))
    with pytest.raises(BadInputError, match="4 MiB"):
        files.read_text(tmp_path / "file")


def test_unquoted_numbers_stay_as_written():
    assert documents.parse_yaml("python: [3.10, no]", "f") == {"python": ["3.10", "no"]}
    assert documents.parse_toml("python = [3.10]", "f") == {"python": ["3.10"]}


def test_yaml_merge_keys_work():
    assert documents.parse_yaml("a: &a {x: 1, y: 1}\nb: {<<: *a, y: 2}", "f")["b"] == {
        "x": "1",
        "y": "2",
    }


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)
)


@pytest.mark.parametrize(
    ("parse", "text", "reason"),
    [
        (documents.parse_yaml, ALIAS_BOMB, "expands to more"),
        (documents.parse_yaml, "&a [*a]", "expands to more"),
        (documents.parse_yaml, "a: 1\na: 2", "f:2: This key is repeated"),
        (documents.parse_yaml, "[" * 100_000, "nest"),
        (documents.parse_json, "[" * 100_000, "nested"),
        (documents.parse_json, "[" * 60 + "]" * 60, "nested"),
        (documents.parse_toml, "a = " + "[" * 100_000, "nested"),
    ],
    ids=range(7),
)
def test_documents_past_a_limit_are_refused(parse, text, reason):
    with pytest.raises(BadInputError, match=reason):
        parse(text, "f")


@pytest.mark.parametrize(
    ("parse", "text", "cause"),
    [
        (documents.parse_toml, "```toml\na = 1\n```\n", "Markdown's fence"),
        (documents.parse_json, "```json\n{}\n```\n", "Markdown's fence"),
        (documents.parse_yaml, "```yaml\na: 1\n```\n", "Markdown's fence"),
        (documents.parse_toml, "a = 1\nb\xa0= 2\n", "no-break space (U+00A0) in line 2"),
        (documents.parse_json, '{"a":\u200b1}', "zero width space (U+200B) in line 1"),
        (documents.parse_yaml, "a:\xa01\nb: 2\n", "no-break space (U+00A0) in line 1"),
        (documents.parse_yaml, "a: 1\nb:\xa02\nc: 3\n", "no-break space (U+00A0) in line 2"),
        (documents.parse_yaml, "a\xa0: 1\n", "no-break space"),
        (documents.parse_yaml, "a:\n  -\xa0b\n", "in line 2"),
        (documents.parse_yaml, "a:\n\xa0\xa0b: 1\n", "in line 2"),
        (documents.parse_toml, "# a\xa0b\na = 1.2.3\n", "plain quotes"),
    ],
)
def test_what_pasting_left_behind_is_named(parse, text, cause):
    with pytest.raises(BadInputError) as caught:
        parse(text, "f")
    assert cause in caught.value.fix


def test_a_no_break_space_inside_text_is_kept():
    read = documents.parse_yaml('a: 5\xa0kg\nb: "c:\xa0"', "f")
    assert read == {"a": "5\xa0kg", "b": "c:\xa0"}
