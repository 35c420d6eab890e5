"""The pages of an index (PEP 503, 658 and 714), made from its catalog."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from typing import NamedTuple
from urllib.parse import quote

from torchship.model import requirements
from torchship.model.accelerators import ACCELERATORS, CUDA
from torchship.publish.index import landing
from torchship.publish.index.catalog import (
    ANY_VARIANT,
    Entry,
    IndexCatalog,
    channel_folder,
    parse_version,
)
from torchship.publish.index.old_pages import MARK

NAME = "index.html"
# A static host has only the pages that were written, so a wheel for every variant is listed under
# those that users are likely to ask for.
_USUAL_VARIANTS = (
    *("cu118", "cu121", "cu124", "cu126", "cu128", "cu129", "cu130", "cu132"),
    *("rocm6.4", "rocm7.0", "rocm7.1", "rocm7.2", "xpu"),
)


class Page(NamedTuple):
    """A page as torchship writes it, and its links by name, for adding to another tool's page."""

    whole: bytes
    links: Mapping[str, str]


def _page(title: str, links: Iterable[str]) -> bytes:
    return (
        f'<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n{MARK}\n'
        '<meta name="pypi:repository-version" content="1.0">\n'
        f"<title>{escape(title)}</title>\n</head>\n<body>\n<h1>{escape(title)}</h1>\n"
        f"{''.join(links)}</body>\n</html>\n"
    ).encode(errors="replace")


def _file_link(entry: Entry, folder: str) -> str:
    """A link to a file: relative, so that the index can be served from anywhere.

    S3 reads a bare plus as a space.
    """
    path = entry.path
    beside = path == folder + entry.filename
    relative = entry.filename if beside else "../" * folder.count("/") + path
    address = escape(entry.url) or quote(relative)
    more = entry.requires_python and f' data-requires-python="{escape(entry.requires_python)}"'
    # An installer looks for the metadata beside the file, and a release has none there.
    if entry.is_wheel and not entry.url:
        metadata = f"sha256={escape(entry.metadata_sha256)}"
        more += f' data-core-metadata="{metadata}" data-dist-info-metadata="{metadata}"'
    return f'<a href="{address}#sha256={escape(entry.sha256)}"{more}>{entry.filename}</a><br>\n'


def _built_minor(entry: Entry) -> str:
    if entry.torch_minor or not entry.torch:
        return entry.torch_minor
    built = parse_version(entry.torch)
    return f"{built.major}.{built.minor}"


def _listing(entry: Entry, variant: str, minor: str) -> landing.Listing:
    folder = f"{channel_folder(entry.channel)}{minor and f'torch{minor}/'}{variant}"
    return landing.Listing(entry, folder, variant, minor)


def _wheel_listings(
    wheels: Sequence[Entry], variants: Sequence[str], usual: Sequence[str]
) -> Iterator[landing.Listing]:
    merged = {build.partition("/")[0] for entry in wheels for build in entry.builds}
    minors = sorted({*map(_built_minor, wheels), *merged} - {""})
    for entry in wheels:
        fitting = [entry.torch_minor]
        if not entry.torch_minor:
            fitting = [
                each for each in minors if requirements.admits_minor(entry.requires_torch, each)
            ]
        everywhere = entry.variant == ANY_VARIANT
        for variant in dict.fromkeys((*variants, *usual)) if everywhere else entry.variants:
            held = (minor for minor in ("", *fitting) if entry.has_build(minor, variant))
            yield from (_listing(entry, variant, minor) for minor in held)
        if everywhere:
            yield from (_listing(entry, ANY_VARIANT, minor) for minor in {"", entry.torch_minor})


def _source_listings(
    sources: Sequence[Entry], variants: Sequence[str], wheels: Sequence[landing.Listing]
) -> Iterator[landing.Listing]:
    """Where source distributions are listed.

    One is on a torch's own page only beside a wheel of its version. Otherwise an installer would
    build a newer version, against another torch, in place of taking the wheel that fits.
    """
    beside: dict[tuple[str, str], set[tuple[str, str]]] = defaultdict(set)
    for each in wheels if sources else ():
        beside[each.entry.project, each.entry.version.public].add((each.variant, each.minor))
    for entry in sources:
        places = {(variant, "") for variant in (ANY_VARIANT, *variants)}
        places |= beside[entry.project, entry.version.public]
        yield from (_listing(entry, *place) for place in sorted(places))


def listings(
    catalog: IndexCatalog, usual: Sequence[str] = _USUAL_VARIANTS
) -> Iterator[landing.Listing]:
    """Each file, once for every project page that links it."""
    channels: dict[str, list[Entry]] = defaultdict(list)
    for path in sorted(catalog.entries):
        channels[catalog.entries[path].channel].append(catalog.entries[path])
    for entries in channels.values():
        variants = sorted(
            {v for entry in entries for v in entry.variants} - {ANY_VARIANT} | {"cpu"}
        )
        wheels = list(_wheel_listings([e for e in entries if e.is_wheel], variants, usual))
        yield from wheels
        yield from _source_listings([e for e in entries if not e.is_wheel], variants, wheels)


def _fields(listing: landing.Listing) -> dict[str, str]:
    """What a layout's fields stand for. Those that say nothing of this file are left out."""
    entry, variant = listing.entry, listing.variant
    fields = {"project": entry.project}
    for each in ACCELERATORS.values():
        if variant.startswith(each.prefix):
            fields |= {"variant": variant, "accelerator": each.kind}
    if cuda := CUDA.version_in(variant):
        fields |= zip(("cuda_major", "cuda_minor"), map(str, cuda), strict=False)
    if listing.minor:
        built = parse_version(entry.torch or "0")
        patch = built.micro if f"{built.major}.{built.minor}" == listing.minor else 0
        major, minor = listing.minor.split(".")
        fields |= {"torch_major": major, "torch_minor": minor, "torch_patch": str(patch)}
    return fields


def _layout_places(catalog: IndexCatalog) -> Iterator[tuple[str, Entry]]:
    """Each page or project folder of the layout, with each of its files."""
    for listing in listings(catalog, usual=()) if catalog.layout else ():
        fields = _fields(listing)
        for template in sorted(catalog.layout):
            if place := template.fill(fields):
                yield channel_folder(listing.entry.channel) + place, listing.entry


def _by_page(places: Iterable[tuple[str, Entry]]) -> dict[str, list[Entry]]:
    found: dict[str, dict[str, Entry]] = defaultdict(dict)
    for place, entry in places:
        found[place + NAME if place.endswith("/") else place][entry.path] = entry
    return {path: list(entries.values()) for path, entries in found.items()}


def in_layout(catalog: IndexCatalog) -> dict[str, list[Entry]]:
    """The files on each page of the layout."""
    return _by_page(_layout_places(catalog))


def _usual_places(catalog: IndexCatalog) -> Iterator[tuple[str, Entry]]:
    return ((f"{each.folder}/{each.entry.project}/", each.entry) for each in listings(catalog))


def files_by_page(catalog: IndexCatalog) -> dict[str, list[Entry]]:
    return _by_page((*_usual_places(catalog), *_layout_places(catalog)))


def _folders_by_page(catalog: IndexCatalog) -> dict[str, set[str]]:
    """The names inside each folder that has a page of folders."""
    children: dict[str, set[str]] = defaultdict(set, {NAME: set()})
    for folder in {place for place, _ in _usual_places(catalog)}:
        parts = folder.split("/")[:-1]
        for depth in range(1, len(parts)):
            children["/".join((*parts[:depth], NAME))].add(parts[depth])
    for place, entry in _layout_places(catalog):
        if place.endswith("/"):
            children[place.removesuffix(f"{entry.project}/") + NAME].add(entry.project)
    return children


def paths(catalog: IndexCatalog) -> set[str]:
    return {*files_by_page(catalog), *_folders_by_page(catalog)}


def render(catalog: IndexCatalog) -> dict[str, Page]:
    """Every page by its path."""
    files, folders = files_by_page(catalog), _folders_by_page(catalog)
    pages = {}
    for path in {**files, **folders}:
        folder = path[: path.rfind("/") + 1]
        links = {n: f'<a href="{n}/">{n}</a><br>\n' for n in sorted(folders.get(path, ()))}
        links |= {each.filename: _file_link(each, folder) for each in files.get(path, ())}
        if path == NAME:
            whole = landing.render(list(listings(catalog)), MARK, links.values())
        else:
            whole = _page(path.removesuffix(NAME), links.values())
        pages[path] = Page(whole, links)
    return pages
