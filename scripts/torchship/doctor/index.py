"""Finding, in an index that publish-index made, a wheel that fits the installed torch."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.request import url2pathname

from packaging import tags
from packaging.specifiers import SpecifierSet

from torchship.core.errors import BadInputError
from torchship.core.url import Url
from torchship.doctor.installation import Installation
from torchship.model import accelerators, requirements, wheel
from torchship.model.wheel import WheelName
from torchship.publish.index import catalog
from torchship.publish.index.catalog import Entry, IndexCatalog

# What follows the index's own address in the one that pip is given.
_FOLDER = rf"(/(nightly|test))?(/torch\d+\.\d+)?/(any|{accelerators.LABEL})$"
_CHANNELS = ("nightly", "test", "release")


@dataclass(frozen=True)
class FittingVersion:
    """A version that fits. `url` is what an installer takes as the index."""

    version: str
    url: str


def _content(root: str) -> tuple[str, bytes | None]:
    """The address with no credentials, and the catalog there."""
    from torchship.core.simple_index import IndexClient

    # A bucket that may not be listed answers 403 for a file that it lacks.
    client = IndexClient(absent=(403, 404))
    if not re.match("https?://", root, re.IGNORECASE):
        folder = Path(url2pathname(root[7:]) if root.startswith("file://") else root).expanduser()
        return folder.absolute().as_uri(), client.read(folder / catalog.PATH)
    url = client.learn(Url.web(root, "--index"))
    return url, client.read(Url.parse(f"{url}/{catalog.PATH}"))


@dataclass(frozen=True)
class PublishedIndex:
    """An index that publish-index made."""

    url: str
    catalog: IndexCatalog

    @classmethod
    def read(cls, given: str) -> PublishedIndex:
        whole = given.strip().removesuffix("/index.html").rstrip("/")
        for root in dict.fromkeys((whole, re.sub(_FOLDER, "", whole))):
            url, content = _content(root)
            if content is not None:
                return cls(url, IndexCatalog.from_bytes(content, f"{url}/{catalog.PATH}"))
        raise BadInputError(
            f"{url} is not an index of torchship's: it has no {catalog.PATH}.",
            fix="Give --index the address of the index's landing page, with any credentials.",
        )

    def offer(self, project: str, installation: Installation) -> FittingVersion | None:
        """The newest version that fits, and a release before any nightly."""
        entries = self.catalog.entries.values()
        fitting = [
            each for each in entries if each.project == project and _fits(each, installation)
        ]
        if not fitting:
            return None
        best = max(fitting, key=lambda each: (_CHANNELS.index(each.channel), each.version))
        minor = best.torch_minor and f"torch{best.torch_minor}/"
        variant = installation.variant if best.cuda_minors else best.variant
        folder = f"{catalog.channel_folder(best.channel)}{minor}{variant}"
        return FittingVersion(str(best.version), f"{self.url}/{folder}")


def _fits(entry: Entry, installation: Installation) -> bool:
    variant_fits = not {catalog.ANY_VARIANT, str(installation.variant)}.isdisjoint(entry.variants)
    minor_fits = entry.torch_minor in ("", str(installation.exports.minor))
    minor_fits &= entry.has_build(str(installation.exports.minor), str(installation.variant))
    if not (entry.is_wheel and entry.channel in _CHANNELS and variant_fits and minor_fits):
        return False
    name, python = WheelName.parse(entry.filename), installation.python
    # Only this machine knows how old its system is.
    new_enough = not installation.loader or {"any", *tags.platform_tags()} & {*name.platforms}
    return bool(
        name.serves(python, installation.target)
        and new_enough
        and (not python or wheel.allows(entry.requires_python, python))
        and requirements.admits(SpecifierSet(entry.requires_torch), installation.exports.version)
    )
