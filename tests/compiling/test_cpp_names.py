"""What is read from C++ text to decide whether a file can do without a header."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchship.compile_cache.guest.compiling import cpp_names

NAMES = st.from_regex(r"n_[a-z]{1,6}", fullmatch=True)
DECLARATIONS = st.sampled_from(
    [
        "int NAME;",
        'extern "C" { extern int NAME(const char *other) noexcept __attribute__((pure)); }',
        "template <class T = std::pair<int, int>> auto NAME(T other) -> T { T local; return {}; }",
        "template <> struct NAME<int> final : Base { int member(); };",
        "template <> struct std::NAME<int> { char brace = '}'; };",
        "typedef size_t (*NAME)(void *other);",
        "typedef struct { int member; } NAME;",
        "using std::NAME;",
        "using NAME = std::vector<int>;",
        "enum { NAME = 1 << 2 };",
        'constexpr const char *NAME[] = {"{", R"(")"};',
        "namespace torch { inline namespace v1 { void NAME(); } }",
    ]
)
BETWEEN = st.sampled_from(["", " ", "/* # if other */", "/*\n*/", "\\\n", "\\\r\n"])


@given(st.dictionaries(NAMES, DECLARATIONS, max_size=6))
def test_just_the_declared_names_are_found(declarations):
    text = "\n".join(form.replace("NAME", name) for name, form in declarations.items())
    assert cpp_names.declared(text, set())[0] == set(declarations)


@pytest.mark.parametrize(
    ("namespace", "words", "is_found"),
    [
        ("torch::nn::detail", {"detail"}, False),
        ("torch::nn::detail", {"nn", "detail"}, True),
        ("std::ranges::views", {"views"}, True),
        ("pybind11::detail", {"detail"}, False),
    ],
)
def test_an_inner_namespace_counts_once_it_is_named(namespace, words, is_found):
    found = cpp_names.declared(f"namespace {namespace} {{ int it(); }} int after;", words)[0]
    assert found == ({"it", "after"} if is_found else {"after"})


@given(NAMES, st.tuples(BETWEEN, BETWEEN, BETWEEN), st.sampled_from(["#", "%:"]))
def test_a_directive_is_read_however_it_is_spaced(name, gaps, sign):
    source = f'auto text = "/*"; // "\n{gaps[0]}{sign}{gaps[1]}if {gaps[2]}{name}\nint other;\n'
    assert cpp_names.in_directives(source) == {"if", name}


@given(st.text("ab_", min_size=1, max_size=8), st.sets(st.text("ab_", min_size=1, max_size=3)))
def test_pasting_agrees_with_a_pattern(name, pieces):
    expected = bool(re.fullmatch(f"({'|'.join(pieces)})+", name))
    assert cpp_names.can_be_pasted(name, pieces) == expected
