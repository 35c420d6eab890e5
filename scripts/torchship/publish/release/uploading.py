"""The writes whose answer may be lost. Each attempt first looks at what the last one left."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from torchship.core import files, report, retry
from torchship.core.errors import RefusedError, RemoteError
from torchship.core.github_api import DeniedError
from torchship.publish.release.api import Asset, Release, Releases

Result = TypeVar("Result")


class TakenError(RefusedError):
    """The name holds other bytes."""


@dataclass(frozen=True)
class Upload:
    path: Path
    size: int
    sha256: str

    @classmethod
    def of(cls, path: Path) -> Upload:
        return cls(path, path.stat().st_size, files.sha256(path))


def _persist(what: str, attempt: Callable[[], Result]) -> Result:
    def once() -> Result:
        try:
            return attempt()
        except RemoteError as error:
            # Another publisher, or a request that seemed to fail, was there first.
            if isinstance(error, DeniedError) and "already_exists" not in error.message:
                raise
            final = RemoteError(
                f"{what} failed.", details=[error.message], fix="Run again; nothing is lost."
            )
            raise retry.PassingError(f"{what}: {error.message.rstrip('.')}", final) from error

    return retry.persist(once)


def ensure_release(releases: Releases, tag: str, **fields: Any) -> Release:
    """The tag's release, made as a draft if there is none.

    Publishers who start at once each make a draft, and all go on with the oldest.
    """

    def attempt() -> Release:
        if found := releases.find(tag):
            return found
        made = releases.create_draft(tag, **fields)
        oldest = releases.find(tag) or made
        if oldest.id != made.id:
            releases.delete(made)
        return oldest

    return _persist(f"Making the release {tag}", attempt)


def _refuse_renamed(releases: Releases, asset: Asset, name: str) -> RefusedError:
    releases.delete(asset)
    return RefusedError(
        f"GitHub renamed {name} to {asset.name}, and an installer goes by the name. That asset "
        "is deleted.",
        fix="Give the package a version without that character, or store it in an index.",
    )


def attach(releases: Releases, release: Release, upload: Upload, seen: Asset | None) -> None:
    """Upload one asset. `seen` is what the release had under that name at the last look."""
    name = upload.path.name
    first = True

    def attempt() -> None:
        nonlocal first, seen
        if not first:
            assets = releases.assets(release)
            seen = assets.get(name)
            # GitHub puts a dot in place of what it does not take.
            for other in assets.values() if seen is None else ():
                dotted = len(other.name) == len(name) and all(
                    theirs in (ours, ".") for ours, theirs in zip(name, other.name, strict=True)
                )
                if dotted and (not other.is_whole or releases.has_bytes(other, upload)):
                    raise _refuse_renamed(releases, other, name)
        first = False
        if seen and seen.is_whole:
            if releases.has_bytes(seen, upload):
                return
            raise TakenError(
                f"{name} was attached meanwhile, with other bytes.",
                fix="Give the package a new version or a build tag.",
            )
        if seen:
            report.info(f"Deleting what an interrupted upload left of {name}")
            releases.delete(seen)
        report.progress(name)
        made = releases.upload(release, name, upload.path)
        if made.name != name:
            raise _refuse_renamed(releases, made, name)
        if not (made.is_whole and releases.has_bytes(made, upload)):
            releases.delete(made)
            raise RemoteError("GitHub stored other bytes than were sent.")

    _persist(f"Uploading {name}", attempt)
