"""Says which files could not be cached, or shared between Pythons, and why."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from torchship.compile_cache.model import CacheUse
from torchship.compile_cache.options import ObjectOptions
from torchship.core import report

_MOST_NAMES = 20


def outputs(use: CacheUse) -> dict[str, object]:
    return {
        "cache-hits": use.hits,
        "cache-misses": use.misses,
        "compile-seconds": round(use.seconds, 2),
        "tied-to-python": {
            each.name: each.python_header for each in use.files if each.python_header
        },
        "not-cached": {each.name: each.obstacle for each in use.files if each.obstacle},
    }


def _show(title: str, column: str, causes: Iterable[tuple[str, str]]) -> None:
    names: dict[str, set[str]] = defaultdict(set)
    for cause, name in causes:
        if cause:
            names[cause].add(name)
    rows = []
    for cause, files in sorted(names.items()):
        more = f" and {len(files) - _MOST_NAMES} more" if len(files) > _MOST_NAMES else ""
        rows.append((", ".join(sorted(files)[:_MOST_NAMES]) + more, cause))
    if rows:
        report.table(title, ("Files", column), rows)


def show(uses: Sequence[CacheUse], options: ObjectOptions) -> None:
    url, _ = options.remote
    # Of a web server, the relay knows more.
    if url and not url.is_web and any(use.remote_failed for use in uses):
        from torchship.compile_cache import remote

        remote.warn(url, "could not be reached or refused the password")
    files = [each for use in uses for each in use.files]
    ties = (
        ("; ".join(filter(None, (each.python_header, each.tied_because))), each.name)
        for each in files
        if each.python_header
    )
    _show("Compiled for each Python", "Tied to Python by", ties)
    _show("Could not be cached", "Because", ((f.obstacle, f.name) for f in files))
