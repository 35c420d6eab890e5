"""What the wrappers parse and rewrite, and how work is divided."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchship.compile_cache import balance
from torchship.compile_cache.guest.compiling import any_python, arguments

# conda-forge's, for Python 3.10, 3.11, 3.12 and 3.14.
CFLAGS = [
    "-Wno-unused-result -Wsign-compare -DNDEBUG -fwrapv -O2 -Wall -fPIC -O2 -isystem /e/include "
    "-fPIC -O2 -isystem /e/include",
    "-DNDEBUG -fwrapv -O2 -Wall -fPIC -O2 -fno-merge-constants -isystem /e/include "
    "-fdebug-prefix-map=/a=/b",
    "-fno-strict-overflow -Wsign-compare -DNDEBUG -O2 -Wall -fPIC -O2 -isystem /e/include",
    "-fno-strict-overflow -Wsign-compare -DNDEBUG -O3 -Wall -fPIC -isystem /e/include "
    "-fuse-linker-plugin -ffat-lto-objects -flto-partition=none -flto",
]
ARCHITECTURES = st.integers(0, 4).map(lambda n: tuple(f"sm{i}" for i in range(n)) if n > 1 else ())
WORK = st.lists(st.tuples(st.integers(0, 10**6), ARCHITECTURES), max_size=30).map(
    lambda files: [balance.Work(f"f{number}", *each) for number, each in enumerate(files)]
)
WORDS = st.lists(st.sampled_from(["-I", "-I/a", "/b", "-isystem", "-isystem=/c", "-DX=/d", "-O2"]))


@pytest.mark.parametrize("flags", CFLAGS)
def test_every_pythons_flags_become_the_same(flags):
    assert " ".join(any_python.common_flags(flags.split())) == (
        "-O2 -fno-strict-overflow -Wno-unused-result -DNDEBUG -Wall -fPIC -isystem /e/include"
    )


def test_a_debug_pythons_flags_stay():
    assert any_python.common_flags(["-g", "-Og", "-Wall"]) == ["-g", "-Og", "-Wall"]


@given(WORDS)
def test_only_paths_of_headers_are_rewritten(words):
    changed = arguments.with_paths(words, "<{}>".format)
    assert [word.replace("<", "").replace(">", "") for word in changed] == words
    for before, word, after in zip(["", *words], words, changed, strict=False):
        if before not in ("-I", "-isystem"):
            assert (word != after) == (word in ("-I/a", "-isystem=/c"))


def test_files_of_arguments_may_nest_and_may_name_themselves(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").write_text('-DX="a b" --options-file b\n')
    (tmp_path / "b").write_text("-O2")
    (tmp_path / "loop").write_text("@loop")
    words = arguments.with_response_files(["@a", "-optf=b", "@loop", "-optf", "absent"])
    assert words == ["-DX=a b", "-O2", "-O2", "@loop", "-optf", "absent"]


@given(WORK, st.integers(1, 8), st.randoms(use_true_random=False))
def test_every_piece_goes_to_one_shard_in_whatever_order_it_was_seen(work, count, chance):
    seconds = {each.object: chance.uniform(0.1, 99) for each in work if chance.random() < 0.5}
    shares = balance.divide(work, seconds, count)
    assert shares == balance.divide(chance.sample(work, len(work)), seconds, count)
    for each in work:
        held = [share[each.object] for share in shares if each.object in share]
        assert held == [None] or sorted(sum(held, ())) == list(each.parts)


def test_recorded_times_outrank_size():
    work = [balance.Work(name, size) for name, size in {"a": 9000, "b": 10, "c": 10}.items()]
    assert balance.divide(work, {}, 2) == [{"a": None}, {"b": None, "c": None}]
    assert balance.divide(work, {"a": 1, "b": 9, "c": 2}, 2) == [
        {"b": None},
        {"c": None, "a": None},
    ]


def test_a_file_is_split_only_if_that_pays():
    small = [balance.Work(f"s{number}", 1000, ("x", "y")) for number in range(8)]
    assert {parts for share in balance.divide(small, {}, 4) for parts in share.values()} == {None}
    shares = balance.divide([balance.Work("large", 10**5, ("x", "y")), *small], {}, 2)
    assert [share["large"] for share in shares] == [("x",), ("y",)]
