"""An index with addresses of its own, and one that another tool began."""

import json
import os
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pypi_simple import RepositoryPage

from support import servers
from support.git_host import BareRepository, Symlink
from support.indexes import hashes, install, served
from support.releases import INSTALLABLE, make_built
from support.servers import unreachable_url
from support.wheels import make_wheel
from torchship.doctor.index import PublishedIndex
from torchship.matrix import published_wheels
from torchship.publish.index import old_pages

FOLDERS = "pt{torch_major}{torch_minor}{variant}/{project}/"
FLAT = "torch-{torch_major}.{torch_minor}.{torch_patch}+{variant}.html"
LAYOUT = f"--layout={FOLDERS},{FLAT}"
PAGE, FLAT_PAGE = "pt213cu130/demo/index.html", "torch-2.13.1+cu130.html"
TORCH = "2.13.1+cu130"


def links(page):
    return [(each.url, each.attrs) for each in RepositoryPage.from_html(page).links]


def names(page):
    return [each.text for each in RepositoryPage.from_html(page).links]


@pytest.fixture
def old(tmp_path, serve):
    """The files of an index by another tool. One wheel is beside it, and one on another host."""
    near = make_wheel(tmp_path / "near", version="0.8+pt213cu130", tag=INSTALLABLE)
    far = make_wheel(tmp_path / "far", version="0.9+pt213cu130", tag=INSTALLABLE)
    host, digests = serve(servers.folder(far.parent)).url, hashes([near, far])

    def page(up):
        return (
            f"<a href='{up}files/{quote(near.name)}#sha256={digests[near.name]}'>{near.name}</a>\n"
            f'<A HREF="{host}/{quote(far.name)}" data-requires-python="&gt;=3">{far.name}</A>\n'
        )

    return {
        "index.html": b"<h1>Our wheels</h1>",
        PAGE: f"<!DOCTYPE html><html><body>{page('../../')}</body></html>".encode(),
        FLAT_PAGE: page("").encode(),
        "torch-2.0.0+cpu.html": page("").encode(),
        f"files/{near.name}": near.read_bytes(),
    }


def put(folder, files):
    for path, data in files.items():
        Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, path).write_bytes(data)


def held(folder):
    found = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


@pytest.fixture(params=["folder", "bucket", "branch"])
def site(request, old, add, torchship, tmp_path, monkeypatch):
    """Publishes onto the old index, and reads its files."""
    if request.param == "branch":
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        remote = BareRepository(tmp_path / "host/library.git")
        remote.commit({f"whl/{path}": data.decode("latin-1") for path, data in old.items()})
        flags = ("publish-index", f"--repository={remote}", "--to=whl", "--json")
        return (
            lambda *arguments, **options: torchship(*flags, *arguments, **options),
            lambda: {p[4:]: data for p, data in remote.files().items() if p.startswith("whl/")},
        )
    place = request.getfixturevalue(f"{request.param}_index")

    def publish(*arguments, **options):
        return add(place, *arguments, **options)

    if request.param == "folder":
        put(place.to, old)
        return publish, lambda: held(place.to)
    bucket = request.getfixturevalue("bucket")
    for path, data in old.items():
        bucket.write(f"whl/{path}", data)
    return publish, lambda: {path: bucket.read(f"whl/{path}") for path in place.paths()}


def test_taking_over_loses_nothing(site, dist):
    publish, files = site
    old = files()
    first = make_built(dist / "a", "1.0+pt213cu130", TORCH)
    assert "--take-over" in publish("--packages-dir=dist/a", LAYOUT, expect=4).stderr
    dry = publish("--packages-dir=dist/a", LAYOUT, "--take-over", "--dry-run")
    assert dry.json["taken-over"] == ["index.html", PAGE, FLAT_PAGE]
    assert f"{PAGE}, which keeps its 2 links" in dry.output and files() == old

    publish("--packages-dir=dist/a", LAYOUT, "--take-over")
    second = make_built(dist / "b", "1.1+pt213cu130", TORCH)
    later = publish("--packages-dir=dist/b", "--base-url=https://acme.example/whl").json

    now = files()
    assert (later["taken-over"], later["url"]) == ([], "")
    assert {path for path in old if now[path] != old[path]} == set(dry.json["taken-over"])
    for path in (PAGE, FLAT_PAGE):
        assert links(now[path])[:2] == links(old[path])
        assert names(now[path])[2:] == [first.name, second.name]
    assert b"<h1>Our wheels</h1>" in now["index.html"]
    # An earlier release reads up to format 2, and would replace the old pages.
    assert json.loads(now["torchship-index.json"])["format"] == 3


@pytest.mark.parametrize("installer", ["uv", pytest.param("pip", marks=pytest.mark.slow)])
def test_old_commands_work_before_and_after(installer, add, folder_index, old, dist, tmp_path):
    def check(wanted):
        for way in (("--index-url", "pt213cu130"), ("--no-index", "-f", quote(FLAT_PAGE))):
            flags = (*way[:-1], f"{folder_index.url}/{way[-1]}", "--no-deps")
            for requirement, version in wanted.items():
                target = tmp_path / f"site{len(list(tmp_path.iterdir()))}"
                found = install(installer, flags[-2], target, *flags, requirement)
                assert found == {"demo": f"{version}+pt213cu130"}

    put(folder_index.to, old)
    check({"demo==0.8": "0.8", "demo": "0.9"})
    make_built(dist, "1.0+pt213cu130", TORCH)
    add(folder_index, LAYOUT, "--take-over")
    check({"demo==0.8": "0.8", "demo==0.9": "0.9", "demo": "1.0"})


def test_each_form_lists_its_wheels(add, folder_index, dist, tmp_path):
    cuda = make_built(dist, "1.0+cuda13.0.torch2.13.1", TORCH).name
    cpu = make_built(dist, "1.0+cpu.torch2.12.0", "2.12.0+cpu").name
    major = make_built(
        dist, "1.0+cu12torch2.8cxx11abiTRUE", "2.8.0+cu128", cuda_minors=["cu126", "cu128"]
    ).name
    forms = [
        *("{accelerator}.html", "index.html", "{project}/", "{variant}/{project}/"),
        "{variant}/torch{torch_major}.{torch_minor}.0/index.html",
        "cuda{cuda_major}.{cuda_minor}.html",
        "major{cuda_major}.html",
    ]
    published = add(folder_index, f"--layout={','.join(forms)}").json["published"]
    assert sorted(published) == [f"cpu/demo/{cpu}", f"cu12/demo/{major}", f"cu130/demo/{cuda}"]
    files = held(folder_index.to)
    wanted = {
        "cuda.html": [major, cuda],
        "cpu.html": [cpu],
        "cuda13.0.html": [cuda],
        "cuda12.6.html": [major],
        "cuda12.8.html": [major],
        "major12.html": [major],
        "major13.html": [cuda],
        "index.html": [cpu, major, cuda],
        "cu130/torch2.13.0/index.html": [cuda],
        "cu130/demo/index.html": [cuda],
    }
    assert {path for path in files if "/" not in path} - {*wanted} == {"torchship-index.json"}
    for path, wheels in wanted.items():
        assert [name for name in names(files[path]) if name.endswith(".whl")] == wheels
    assert served(folder_index.url) == hashes(dist.iterdir())
    flags = ("--no-index", "--no-deps", "-f", f"{folder_index.url}/")
    pin = "1.0+cu12torch2.8cxx11abiTRUE"
    found = install("uv", unreachable_url(), tmp_path / "site", *flags, f"demo=={pin}")
    assert found == {"demo": pin}


def test_the_record_outranks_what_free_text_looks_like(add, folder_index, release, github, dist):
    wheel = make_built(dist / "a", "1.0+cu131torch213", TORCH)
    assert add(folder_index).json["published"] == [f"cu130/demo/{wheel.name}"]
    make_built(dist / "b", "1.0+cuda12.6.torch2.13.0", "2.13.0+cu126")
    for folder in "ab":
        release(f"--packages-dir=dist/{folder}", "--base-url=https://acme.example")
    for label, variant in (("cu131torch213", "cu130"), ("cuda12.6.torch2.13.0", "cu126")):
        command = f"demo==1.0+{label} --extra-index-url https://acme.example/{variant}\n"
        assert command in github.releases[0].body


def test_pruning_takes_only_its_own_links_and_pages(add, folder_index, old, dist):
    theirs = {f"nightly/{path}": data for path, data in old.items()}
    put(folder_index.to, theirs)
    make_built(dist / "a", "1.0.dev1+pt213cu130", TORCH)
    add(folder_index, "--packages-dir=dist/a", LAYOUT, "--take-over")
    for number, torch in ((2, "2.14"), (3, "2.15")):
        make_built(dist / torch, f"1.0.dev{number}+cu130", f"{torch}.0+cu130")
        assert add(folder_index, f"--packages-dir=dist/{torch}", "--keep-nightlies=1").json[
            "pruned"
        ]
    now = held(folder_index.to)
    assert theirs.keys() <= now.keys()
    for path in (f"nightly/{PAGE}", f"nightly/{FLAT_PAGE}"):
        assert links(now[path]) == links(theirs[path])
    assert not any("2.14" in path or "pt214" in path for path in now)
    assert len(names(now["nightly/torch-2.15.0+cu130.html"])) == 1


def test_doctor_and_missing_from_read_it(add, folder_index, old, dist):
    put(folder_index.to, old)
    wheel = make_built(dist, "1.0+pt213cu130", TORCH)
    add(folder_index, LAYOUT, "--take-over")
    for root in (folder_index.to, folder_index.url):
        assert [*PublishedIndex.read(root).catalog.entries] == [f"cu130/demo/{wheel.name}"]
        found = published_wheels.find(root).wheels("demo", "cu130/")
        assert [each.name.version for each in found] == ["1.0+pt213cu130"]
    found = published_wheels.find(f"{folder_index.url}/pt213cu130").wheels("demo", "cu130/")
    assert [each.name.version[:3] for each in found] == ["0.8", "0.9", "1.0"]


def test_a_page_that_is_a_symbolic_link_on_a_branch(torchship, dist, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    remote = BareRepository(tmp_path / "host/library.git")
    remote.commit({"whl/a.html": "<p>Wheels", f"whl/{FLAT_PAGE}": Symlink("a.html")})
    make_built(dist, "1.0+cu130", TORCH)
    tip, flags = remote.tip(), (f"--repository={remote}", "--to=whl", LAYOUT, "--take-over")
    assert "is a symbolic link" in torchship("publish-index", *flags, expect=4).stderr
    assert remote.tip() == tip


NEW = f"demo-1.0+cu130-{INSTALLABLE}.whl"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({FLAT_PAGE: f'<a href="x/{quote(NEW)}">x</a>'.encode()}, "already links a file named"),
        ({FLAT_PAGE: b'<base href="https://acme.example/">'}, "has a <base>"),
        ({FLAT_PAGE: "<p>Wheels".encode("utf-16")}, "not in UTF-8"),
        ({FLAT_PAGE: b"<script>"}, "would hide new links"),
        ({"pt213cu130/demo/demo-0.1.tar.gz": b"x"}, "a new page would hide them"),
    ],
)
def test_what_cannot_be_taken_over_is_left_as_it_is(add, folder_index, dist, files, message):
    put(folder_index.to, files)
    make_built(dist, "1.0+cu130", TORCH)
    assert message in add(folder_index, LAYOUT, "--take-over", expect=4).stderr
    assert held(folder_index.to) == files


def test_one_page_cannot_list_two_files_of_one_name(add, folder_index, dist):
    for variant in ("cpu", "cu130"):
        make_built(dist / variant, "1.0", f"2.13.0+{variant}")
    assert "would list both" in add(folder_index, "--layout=all.html", expect=4).stderr
    assert "on no page of the layout" in add(folder_index, "--layout={cuda_major}.html").output


@pytest.mark.parametrize("text", ["{torch}.html", "../a.html", "/a.html", "{variant}/", "{a.html"])
def test_a_bad_template(add, folder_index, text):
    assert "The layout" in add(folder_index, f"--layout={text}", expect=2).stderr


_NAMES = st.text("abc+é", min_size=1, max_size=3).map("{}.whl".format)
_ANCHORS = st.builds(
    lambda form, name: form.format(quote(name)),
    st.sampled_from(
        [
            '<a href="{}">x</a>',
            "<A data-yanked='a &amp; b' HREF='https://acme.example/{}?x=1&amp;y#md5=00'>x</A>",
            '<a\r\n href=../{} data-requires-python="&gt;=3.9">x</a>',
        ]
    ),
    _NAMES,
)
_FILLERS = st.sampled_from(["<br/>", "\r\n", "é", "<!-- a -->", "<body>", "</BODY>", "</html>"])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.sampled_from(["", "\ufeff", "\n <!DOCTYPE html>"]),
    st.lists(_ANCHORS | _FILLERS, max_size=8),
    st.lists(st.lists(_NAMES, max_size=3, unique=True), min_size=1, max_size=3),
)
def test_an_old_page_keeps_every_byte_and_link(start, parts, runs):
    first = page = (start + "".join(parts)).encode()
    assert not old_pages.obstacle(first)
    for run in runs:
        ours = {name: f'<a href="new/{quote(name)}">{name}</a>' for name in run}
        page = old_pages.with_links(page, ours)
        assert page == old_pages.with_links(first, ours)
        assert [each for each in links(page) if not each[0].startswith("new/")] == links(first)
        listed = {old_pages.name_at(url) for url, _ in links(page)}
        assert listed == {*run, *(old_pages.name_at(url) for url, _ in links(first))}
    added = (old_pages.MARK + "<!-- torchship: begin -->\n<!-- torchship: end -->").encode()
    emptied = old_pages.with_links(page, {})
    for piece in (added[: len(old_pages.MARK)], added[len(old_pages.MARK) :]):
        emptied = emptied.replace(piece, b"")
    assert emptied == first
