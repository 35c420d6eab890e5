"""The robots tag, judged by a real browser's parser."""

import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchship.site import noindex

PIECES = [
    *("<!DOCTYPE html>", '<?xml version="1.0"?>', "\r\n", " ", "\u00a0", "é", "text", "<", ">"),
    *("<!-- <head> -->", "<!-->", "<!--->", "<!-- a --!>", "<!--", "-->", "<![endif]>"),
    *("<html>", "<HTML lang=en>", '<html data-a="<head>">', "<html a='>' b=it's>", "<html a=>"),
    *("<head>", "<HEAD\nprofile='a>b'>", "<head/>", "<head", "</head>", "<header>", '<head a=">'),
    *("<meta charset=utf-8>", '<meta name="robots" content="index">', "<title><head></title>"),
    *("<script>'<head>'</script>", "<body class=a>", "<p>", "<frameset>", "<htmlx>", '"'),
]
PAGES = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)
JUDGE = """([before, after]) => {
    const [old, tagged] = [before, after].map(t => new DOMParser().parseFromString(t, "text/html"));
    const tag = tagged.querySelector("head > meta[name=robots][content=noindex]");
    tag?.remove();
    const attributes = node => [...node.attributes].map(a => [a.name, a.value]);
    const view = page => [page.compatMode, page.title, attributes(page.documentElement),
        attributes(page.head), [...page.head.children].map(c => c.outerHTML), page.body.outerHTML];
    return [Boolean(tag), view(old), view(tagged)];
}"""


def test_a_browser_finds_the_tag_in_the_head_and_the_same_page_around_it(page):
    @given(st.lists(PAGES, min_size=5, max_size=5))
    def check(texts):
        pairs = [[text, noindex.add(text.encode()).decode()] for text in texts]
        for found, before, after in page.evaluate(f"pairs => pairs.map({JUDGE})", pairs):
            assert found
            assert before == after

    check()


@given(st.binary() | PAGES.map(str.encode))
def test_one_insertion_is_the_only_change(data):
    if not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        assert noindex.add(data).replace(noindex.TAG.encode(), b"", 1) == data
    assert noindex.add(noindex.add(data)) == noindex.add(data)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_stays_first(encoding):
    tagged = noindex.add("\ufeff<!-- 😀 -->\r\n<head><title>é".encode(encoding))
    assert tagged.decode(encoding) == f"\ufeff<!-- 😀 -->\r\n<head>{noindex.TAG}<title>é"


def test_the_charset_stays_before_the_tag():
    text = '<head>\n<meta charset="shift_jis">{}<title>日本'
    assert noindex.add(text.format("").encode("sjis")).decode("sjis") == text.format(noindex.TAG)


@pytest.mark.parametrize("piece", ["<!--", "<html ", "<html a='", " ", "<head><meta "])
def test_a_huge_unfinished_page_is_handled(piece):
    assert noindex.TAG.encode() in noindex.add(piece.encode() * 300_000)
