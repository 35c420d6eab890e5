"""One request for a torch."""

from __future__ import annotations

from dataclasses import dataclass

from torchship.model.cell import Channel, Platform, Python, Variant
from torchship.model.versions import VersionSpec


@dataclass(frozen=True)
class Wanted:
    """A request for a torch. With no `python`, a build for any Python will do."""

    python: Python | None
    platform: Platform
    variant: Variant
    channel: Channel
    spec: VersionSpec

    def __str__(self) -> str:
        version = f" {self.spec}" if self.spec.clauses else ""
        python = f"Python {self.python} on " if self.python else ""
        return f"torch{version} ({self.channel}, {self.variant}) for {python}{self.platform}"
