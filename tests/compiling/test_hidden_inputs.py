import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchship.compile_cache.guest.compiling import hidden_inputs


@given(
    st.sampled_from([".include", ".incbin", ".INCLUDE", ".IncBin"]),
    st.sampled_from([' \\"a\\"', '\\t\\"a\\"', '\\"a\\"', ' " "\\"a\\"', '\t"a"', " \\\\file"]),
    st.sampled_from(["", '""', '" "', '"\n# 7 "a.h" 3\n  "']),
    st.integers(1, 6),
)
def test_a_directive_is_found_however_its_string_is_put_together(directive, rest, gap, place):
    text = f'asm("\\n{directive[:place]}{gap}{directive[place:]}{rest}");'
    assert hidden_inputs.in_text(text.encode())


@pytest.mark.parametrize(
    "text", ["set.include(key);", 'a.include = "b";', "std::includes(a.included);", '"a.incbins"']
)
def test_ordinary_code_is_cached(text):
    assert not hidden_inputs.in_text(text.encode())


@pytest.mark.parametrize(
    ("flags", "is_hidden"),
    [
        ("-o file -MD -MF file -MT file -include file -DPATH=file -D A=file -Wp,-MD,file", False),
        ("-ccbin file --dependency-output file -frandom-seed=file -O2 -march=x86-64", False),
        ("-Wa,@file", True),
        ("-Xassembler @file", True),
        ("-fprofile-list=file", True),
        ("-Xclang -load -Xclang file", True),
        ("-fplugin=by-name", True),
        ("-march=native", True),
    ],
)
def test_a_flag_that_names_a_file_is_a_hidden_input(tmp_path, monkeypatch, flags, is_hidden):
    monkeypatch.chdir(tmp_path)
    for name in ("file", "a.c"):
        (tmp_path / name).touch()
    assert bool(hidden_inputs.in_command([*flags.split(), "-c", "a.c"])) == is_hidden
