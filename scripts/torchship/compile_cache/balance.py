"""Divides a build's compiles among shards. Every shard works out the same division."""

from __future__ import annotations

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

# Starting the compiler and reading headers, as so many bytes of source.
_SMALLEST_FILE = 1000
# A file in parts is read by several shards and put together later, so that has to gain this much.
_GAIN_FROM_PARTS = 1.15

# The objects of one shard, longest first, each with the parts to make. None stands for all.
Share = dict[str, tuple[str, ...] | None]


@dataclass(frozen=True)
class Work:
    object: str
    size: int
    parts: tuple[str, ...] = ()


def _weights(work: Sequence[Work], seconds: Mapping[str, float]) -> dict[str, float]:
    """Recorded times. A file with none is taken to be as slow for its size as the others."""
    sizes = {w.object: (w.size + _SMALLEST_FILE) * (len(w.parts) or 1) for w in work}
    known = sorted(sizes.keys() & seconds.keys())
    rate = sum(seconds[name] for name in known) / sum(map(sizes.__getitem__, known)) if known else 1
    return {name: seconds.get(name, size * rate) for name, size in sizes.items()}


def _pack(
    work: Sequence[Work], weights: Mapping[str, float], in_parts: int, count: int
) -> tuple[float, list[Share]]:
    """The heaviest load, and each shard's share.

    The longest piece goes to the least loaded shard. The first `in_parts` files are split.
    """
    pieces = [
        (weights[each.object] / len(parts), each.object, part)
        for place, each in enumerate(work)
        for parts in [each.parts if place < in_parts and each.parts else ("",)]
        for part in parts
    ]
    loads = [(0.0, number) for number in range(count)]
    shares: list[Share] = [{} for _ in loads]
    whole = {each.object: len(each.parts) or 1 for each in work}
    for weight, name, part in sorted(pieces, key=lambda piece: (-piece[0], *piece[1:])):
        load, number = loads[0]
        heapq.heapreplace(loads, (load + weight, number))
        parts = (*(shares[number].get(name) or ()), part)
        shares[number][name] = parts if part and len(parts) < whole[name] else None
    return max(loads)[0], shares


def divide(work: Sequence[Work], seconds: Mapping[str, float], count: int) -> list[Share]:
    weights = _weights(work, seconds)
    ordered = sorted(work, key=lambda each: (-weights[each.object], each.object))
    tries = [_pack(ordered, weights, n, count) for n in range(min(len(work), count + 1) + 1)]
    best = min(longest for longest, _ in tries)
    return next(shares for longest, shares in tries if longest <= best * _GAIN_FROM_PARTS)
