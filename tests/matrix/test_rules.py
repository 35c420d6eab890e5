import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchship.core.errors import BadInputError
from torchship.matrix.rules import Rule


@pytest.mark.parametrize(
    ("values", "matching", "others"),
    [
        ("3.10, 3.12", ["3.10", "3.12", "3.10.19"], ["3.1", "3.100", "3.11", ""]),
        ("3.1", ["3.1"], ["3.10"]),
        ("3.14", ["3.14"], ["3.14t"]),
        ("13.2", ["13.2", "13.2-aarch64"], ["13.20"]),
        ("2.13.0", ["2.13.0+cpu"], ["2.13.1"]),
        (">=3.10", ["3.10", "3.14t", "3.10.19"], ["3.9", "", "cpu", None]),
        (">=3.10,<=3.12", ["3.12.7"], ["3.13", "3.9"]),
        (">7.2", ["7.14", "rocm7.14"], ["7.2", "7.2.1", "6.2.4"]),
        (">=cu126,<cu132", ["cu126", "cu130"], ["cu118", "cu132", "rocm13.0", "cpu"]),
        ("cpu,>=cu130", ["cpu", "cu130"], ["cu126", "xpu"]),
        (">=3.10,!=*t", ["3.14"], ["3.14t"]),
        ("!=cpu", ["xpu", None], ["CPU"]),
        ("CU1*", ["cu126"], ["cpu"]),
        ("pytorch/builder:cpu", ["pytorch/builder:cpu"], ["pytorch/builder"]),
        ("false", [False], [True]),
        ("", ["", None], ["cpu"]),
        ("cpu,", ["cpu"], [""]),
        ("gpu", [["self-hosted", "gpu"]], [["self-hosted"]]),
    ],
)
def test_values(values, matching, others):
    rule = Rule.parse(f"key:{values}")
    assert [value for value in (*matching, *others) if rule.matches({"key": value})] == matching


@pytest.mark.parametrize("text", ["", ";", "cpu", ":cpu", "a=1", "a:>=", "a:=>3", "a:~=3.1", "a:,"])
def test_what_is_no_rule_is_refused(text):
    with pytest.raises(BadInputError):
        Rule.parse(text)


numbers = st.tuples(st.integers(0, 30), st.integers(0, 30))


@given(numbers, numbers)
def test_ranges_compare_numbers_not_text(bound, value):
    row = {"v": "{}.{}".format(*value)}
    assert Rule.parse("v:>={}.{}".format(*bound)).matches(row) == (value >= bound)
    assert Rule.parse("v:<{}.{}".format(*bound)).matches(row) == (value < bound)


words = st.text("abc", min_size=1, max_size=2)


@given(
    st.dictionaries(st.sampled_from("xyz"), st.lists(words, min_size=1, max_size=3), min_size=1),
    st.fixed_dictionaries(dict.fromkeys("xyz", words)),
)
def test_a_comma_is_any_and_a_semicolon_is_all(terms, row):
    text = " ; ".join(f"{key}: {' , '.join(values)}" for key, values in terms.items())
    expected = all(row[key] in values for key, values in terms.items())
    assert Rule.parse(text).matches(row) == Rule.parse(terms).matches(row) == expected
    assert any(each.matches(row) for each in Rule.parse(text).combinations()) == expected


@given(st.text("a:;,<>=!*?[]-.019٣ \n", max_size=20), st.text(max_size=8))
def test_any_text_is_a_rule_or_is_refused(text, value):
    with contextlib.suppress(BadInputError):
        assert Rule.parse(f"a:{text}").matches({"a": value}) in (True, False)
