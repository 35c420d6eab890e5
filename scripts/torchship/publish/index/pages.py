"""The pages of an index (PEP 503, 658 and 714), made from its catalog."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from urllib.parse import quote

from torchship.model import requirements
from torchship.publish.index import landing
from torchship.publish.index.catalog import (
    ANY_VARIANT,
    Entry,
    IndexCatalog,
    channel_folder,
    parse_version,
)

NAME = "index.html"
MARK = '<meta name="generator" content="torchship index">'


def _page(title: str, links: Iterable[str]) -> bytes:
    return (
        f'<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n{MARK}\n'
        '<meta name="pypi:repository-version" content="1.0">\n'
        f"<title>{escape(title)}</title>\n</head>\n<body>\n<h1>{escape(title)}</h1>\n"
        f"{''.join(links)}</body>\n</html>\n"
    ).encode(errors="replace")


def _wheel_link(entry: Entry, folder: str) -> str:
    """Relative, so the index can be served from anywhere. S3 reads a bare plus as a space."""
    path = entry.path
    address = entry.filename if path.startswith(folder) else "../" * folder.count("/") + path
    python = entry.requires_python and f' data-requires-python="{escape(entry.requires_python)}"'
    metadata = f"sha256={escape(entry.metadata_sha256)}"
    return (
        f'<a href="{quote(address)}#sha256={escape(entry.sha256)}"{python} '
        f'data-core-metadata="{metadata}" data-dist-info-metadata="{metadata}">'
        f"{entry.filename}</a><br>\n"
    )


def _built_minor(entry: Entry) -> str:
    if entry.torch_minor or not entry.torch:
        return entry.torch_minor
    built = parse_version(entry.torch)
    return f"{built.major}.{built.minor}"


def listings(catalog: IndexCatalog) -> Iterator[landing.Listing]:
    """Each wheel, once for every project page that links it."""
    channels: dict[str, list[Entry]] = defaultdict(list)
    for path in sorted(catalog.entries):
        channels[catalog.entries[path].channel].append(catalog.entries[path])
    for channel, entries in channels.items():
        variants = sorted({entry.variant for entry in entries} - {ANY_VARIANT} | {"cpu"})
        minors = sorted({_built_minor(entry) for entry in entries} - {""})
        for entry in entries:
            fitting = [entry.torch_minor]
            if not entry.torch_minor:
                fitting = [
                    each for each in minors if requirements.admits_minor(entry.requires_torch, each)
                ]
            for variant in variants if entry.variant == ANY_VARIANT else [entry.variant]:
                for minor in ("", *fitting):
                    folder = f"{channel_folder(channel)}{minor and f'torch{minor}/'}{variant}"
                    yield landing.Listing(entry, folder, variant, minor)


def _by_project(listed: Sequence[landing.Listing]) -> dict[str, list[Entry]]:
    folders: dict[str, list[Entry]] = defaultdict(list)
    for each in listed:
        folders[f"{each.folder}/{each.entry.project}/"].append(each.entry)
    return folders


def _parents(folders: Iterable[str]) -> dict[str, set[str]]:
    """The names inside every folder above these, apart from the root."""
    children: dict[str, set[str]] = defaultdict(set)
    for folder in folders:
        parts = folder.split("/")[:-1]
        for depth in range(1, len(parts)):
            children["/".join(parts[:depth]) + "/"].add(parts[depth])
    return children


def paths(catalog: IndexCatalog) -> set[str]:
    projects = _by_project(list(listings(catalog)))
    return {folder + NAME for folder in (*projects, *_parents(projects), "")}


def render(catalog: IndexCatalog) -> dict[str, bytes]:
    """Every page by its path."""
    listed = list(listings(catalog))
    projects = _by_project(listed)
    pages = {
        folder + NAME: _page(folder, (_wheel_link(entry, folder) for entry in entries))
        for folder, entries in projects.items()
    }
    for folder, names in _parents(projects).items():
        links = (f'<a href="{name}/">{name}</a><br>\n' for name in sorted(names))
        pages[folder + NAME] = _page(folder, links)
    pages[NAME] = landing.render(listed, MARK)
    return pages
