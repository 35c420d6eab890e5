"""One of several runners that compile a build together."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from torchship.core.errors import BadInputError

# As many jobs as GitHub runs from one matrix.
MOST_SHARDS = 256
# The field of a compile job's row that has its `peers`, and the keys there.
PEERS = "compile_peers"
UNREAD = ("torch", "cuda", "torch cuda")


@dataclass(frozen=True)
class CompileShard:
    """`peers` is its build's place among those for other torches and CUDAs.

    It has one for each kind of file that they have in common, by whose headers it leaves unread.
    """

    number: int
    count: int
    peers: Mapping[str, CompileShard] = field(default_factory=dict, hash=False)

    @classmethod
    def parse(cls, text: str) -> CompileShard:
        if not (found := re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)):
            raise BadInputError(
                f"{text!r} names no shard.", fix="Give its number and their count, such as 2/4."
            )
        number, count = map(int, found.groups())
        require_count(count, least=1)
        if not 1 <= number <= count:
            raise BadInputError(f"There is no shard {text}.", fix=f"Count from 1 to {count}.")
        return cls(number, count)

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"


def require_count(count: int, *, least: int) -> None:
    if not least <= count <= MOST_SHARDS:
        raise BadInputError(
            f"A build cannot have {count} shards.", fix=f"Choose from {least} to {MOST_SHARDS}."
        )
