"""A release's SHA256SUMS. No asset is ever replaced, so later packages get SHA256SUMS.2 and on."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping
from contextlib import suppress

from torchship.core import files
from torchship.publish.release import uploading
from torchship.publish.release.api import Asset, Release, Releases
from torchship.publish.release.uploading import TakenError, Upload

NAME = "SHA256SUMS"
_OWN_NAME = re.compile(rf"{NAME}(\.\d+)?")
_LINE = re.compile(r"^([0-9a-fA-F]{64}) [ *](?:\./)?(.+?)\r?$", re.MULTILINE)
_LARGEST = 1 << 20


def text(hashes: Mapping[str, str]) -> str:
    return "".join(f"{hashes[name]}  {name}\n" for name in sorted(hashes))


def parse(data: bytes) -> dict[str, str]:
    """The hashes in a checksum file, by name.

    Another tool may have written it, so what is not sha256sum's form is passed over.
    """
    found = _LINE.findall(data.decode("utf-8-sig", errors="replace"))
    return {name: sha256.lower() for sha256, name in found}


class Checksums:
    def __init__(self, releases: Releases) -> None:
        self._releases = releases
        self._read: dict[int, dict[str, str]] = {}

    def stated(self, assets: Mapping[str, Asset]) -> dict[str, str]:
        """The hash that the release's checksum files give each name."""
        found: dict[str, str] = {}
        for asset in assets.values():
            if _OWN_NAME.fullmatch(asset.name) and asset.is_whole and asset.size <= _LARGEST:
                if asset.id not in self._read:
                    with files.scratch("checksums") as folder:
                        self._releases.download(asset, folder / NAME)
                        self._read[asset.id] = parse((folder / NAME).read_bytes())
                found |= self._read[asset.id]
        return found

    def complete(self, release: Release, own: Mapping[str, str]) -> None:
        """Cover every package whose hash is known, also one that a killed run left uncovered."""
        while True:
            assets = self._releases.assets(release)
            stated = self.stated(assets)
            lacking = {
                name: sha256
                for name, asset in assets.items()
                if asset.is_package and asset.is_whole and name not in stated
                if (sha256 := own.get(name) or self._releases.known_sha256(asset))
            }
            if not lacking:
                return
            names = itertools.chain([NAME], (f"{NAME}.{n}" for n in itertools.count(2)))
            name = next(each for each in names if not (each in assets and assets[each].is_whole))
            # Another publisher may take the name first. Then the next round takes the next.
            with files.scratch("checksums") as folder, suppress(TakenError):
                (folder / name).write_bytes(text(lacking).encode())
                uploading.attach(
                    self._releases, release, Upload.of(folder / name), assets.get(name)
                )
                return
