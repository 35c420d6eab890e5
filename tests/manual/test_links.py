"""Every relative link of the manual leads to a file, and to a heading in it."""

import functools
import re
from collections import Counter
from urllib.parse import unquote

from support import ROOT, manual


@functools.cache
def anchors(page):
    """As GitHub makes them from headings, and those that are written out."""
    titles = re.findall(r"^#+ (.*)", manual.prose(page), re.MULTILINE)
    plain = (re.sub(r"\]\(.*?\)", "", title).strip().lower() for title in titles)
    slugs = Counter(re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in plain)
    made = {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}
    written = set(re.findall(r'<a id="([^"]+)">', manual.prose(page)))
    assert not made & written, f"{page} has an anchor twice."
    return made | written


def links(page):
    """The file and the anchor of each link or picture."""
    text = re.sub(r"`[^`\n]*`", "", manual.prose(page))
    for _, target in re.findall(r"""(\]\(|\b(?:src|href)=")([^\s)"]+)""", text):
        if not re.match(r"[a-z]+:", target):
            name, _, anchor = unquote(target).partition("#")
            yield (page.parent / name).resolve() if name else page, anchor


def broken(page):
    return [
        (path, anchor)
        for path, anchor in links(page)
        if not path.exists() or (anchor and path.suffix == ".md" and anchor not in anchors(path))
    ]


def test_every_link_resolves():
    assert [(page, link) for page in manual.PAGES for link in broken(page)] == []


def test_every_page_can_be_reached_from_the_readme():
    reached = [ROOT / "README.md"]
    for page in reached:
        reached += {path for path, _ in links(page) if path in manual.PAGES} - set(reached)
    assert set(ROOT.glob("docs/**/*.md")) - set(reached) == set()


def test_the_page_on_workflows_lists_every_caller():
    linked = {path for path, _ in links(ROOT / "docs/workflows.md")}
    assert set(ROOT.glob("workflows/*.yml")) - linked == set()


def test_a_missing_file_and_a_missing_heading_are_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b.yml`\n```sh\n# c\n```\n[x](#a-byml) [x](#c) [x](gone.md) `[x](y)`\n")
    assert broken(page) == [(page, "c"), (tmp_path / "gone.md", "")]
