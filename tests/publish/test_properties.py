import json
import re
from contextlib import suppress
from posixpath import normpath
from urllib.parse import unquote, urljoin, urlsplit

from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet
from packaging.version import Version
from pypi_simple import ProjectPage

from torchship.core.errors import BadInputError
from torchship.model import requirements
from torchship.model.versions import variant_within
from torchship.publish.index import pages
from torchship.publish.index.catalog import Entry, IndexCatalog

MINORS = [f"2.{n}" for n in range(8, 14)]
VARIANTS = ["cpu", "cu126", "cu130", "rocm7.2", "xpu"]
texts = st.lists(st.sampled_from([*"<>&\"'$ é", "</script>", "<!--", ">=3.9"])).map("".join)


@st.composite
def entries(draw):
    project = draw(st.sampled_from(["demo", "my-lib"]))
    version = draw(st.sampled_from(["1.{}", "1.0.dev{}", "2026.1.{}", "1!2.0rc{}"]))
    version = version.format(draw(st.integers(0, 11))) + draw(st.sampled_from(["", "+cu130"]))
    minor = draw(st.sampled_from(["", *MINORS[:2]]))
    return Entry(
        channel=draw(st.sampled_from(["release", "test", "nightly"])),
        variant=draw(st.sampled_from(["any", "cpu", "rocm7.2"])),
        project=project,
        filename=f"{project.replace('-', '_')}-{version}-py3-none-any.whl",
        sha256="a" * 64,
        size=1,
        metadata_sha256="b" * 64,
        requires_python=draw(texts),
        requires_torch=f"=={minor}.*" if minor else draw(st.sampled_from(["", ">=2.9"])),
        torch_minor=minor,
    )


catalogs = st.lists(entries(), max_size=12).map(IndexCatalog().adding)


@settings(max_examples=40)
@given(catalogs)
def test_pages_link_every_wheel_and_keep_its_metadata_as_text(catalog):
    assert IndexCatalog.from_bytes(catalog.to_bytes(), "catalog") == catalog
    rendered = {path: page.whole for path, page in pages.render(catalog).items()}
    assert rendered.keys() == pages.paths(catalog)
    linked = set()
    for path, page in rendered.items():
        base = f"http://host/deep/{path}"
        for link in ProjectPage.from_html("demo", page, base).packages:
            target = normpath(unquote(urlsplit(urljoin(base, link.url)).path))
            target = target.removeprefix("/deep/")
            if entry := catalog.entries.get(target):
                linked.add(target)
                assert (link.requires_python or "") == entry.requires_python
                assert "+" not in link.url
                if minor := re.search(r"torch(\d+\.\d+)/", path):
                    assert SpecifierSet(entry.requires_torch).contains(minor[1])
            else:
                assert f"{target}/index.html" in rendered
    assert linked == catalog.entries.keys()
    choices = re.search(r'application/json">([^<]*)</script>', rendered["index.html"].decode())
    assert bool(json.loads(choices[1])) == bool(catalog.entries)


@settings(max_examples=60)
@given(st.lists(entries(), min_size=12, max_size=24).map(IndexCatalog().adding), st.integers(1, 2))
def test_pruning_takes_only_nightlies_that_enough_newer_ones_follow(catalog, keep):
    pruned = catalog.past_keeping(["demo"], keep)
    nightlies = [
        each
        for each in catalog.entries.values()
        if (each.project, each.channel) == ("demo", "nightly") and re.search("dev|2026", each.path)
    ]
    assert pruned <= {each.path for each in nightlies}
    for entry in nightlies:
        rivals = {Version(e.version.public) for e in nightlies if e.variant == entry.variant}
        newer = [each for each in rivals if each > Version(entry.version.public)]
        assert (entry.path in pruned) == (len(newer) >= keep)


@given(entries(), st.data())
def test_a_spoilt_catalog_is_refused_or_still_stays_inside_the_index(entry, data):
    document = json.loads(IndexCatalog().adding([entry]).to_bytes())
    holder = data.draw(st.sampled_from([document, document["files"][0]]))
    values = st.none() | st.integers() | st.text() | st.sampled_from(["..", "/", ["/a/b.whl"], {}])
    holder[data.draw(st.sampled_from(sorted(holder)))] = data.draw(values)
    with suppress(BadInputError):
        catalog = IndexCatalog.from_bytes(json.dumps(document).encode(), "catalog")
        for path in (*pages.render(catalog), *catalog.entries, *catalog.removing):
            assert not {"", ".."} & set(path.split("/"))


clauses = st.one_of(
    st.builds("{}{}.*".format, st.sampled_from(["==", "!="]), st.sampled_from(MINORS)),
    st.builds(
        "{}{}{}".format,
        st.sampled_from(["==", "!=", ">=", "<=", ">", "<", "~="]),
        st.sampled_from(MINORS),
        st.sampled_from(["", ".0", ".1", ".2"]),
    ),
)


@given(st.lists(clauses, max_size=3).map(",".join))
def test_the_minors_of_a_requirement_are_those_found_by_trying_every_patch(text):
    allowed = SpecifierSet(text)
    admitted = [
        minor
        for minor in (f"2.{n}" for n in range(5, 17))
        if any(allowed.contains(f"{minor}.{patch}") for patch in range(8))
    ]
    assert [each for each in MINORS if requirements.admits_minor(text, each)] == [
        each for each in admitted if each in MINORS
    ]
    assert requirements.only_minor(text) == (admitted[0] if len(admitted) == 1 else "")


@given(st.sampled_from(VARIANTS), st.sampled_from(["{}", "{}.torch2.13", "git1a2b.{}", "pt28{}"]))
def test_the_variant_is_found_in_a_label(variant, label):
    assert str(variant_within(Version(f"1.0+{label.format(variant)}").local)) == variant
