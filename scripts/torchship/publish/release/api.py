"""One repository's releases and their assets, through GitHub's API."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from torchship.branch import remote
from torchship.core import files, git_remote, github
from torchship.core.errors import BadInputError
from torchship.core.git_remote import Remote
from torchship.core.github_api import Api, DeniedError
from torchship.publish import package
from torchship.publish.progress import File
from torchship.publish.release.commands import ApiOptions

_ACCESS_FIX = (
    "Check the repository's name, and grant the job `contents: write`. Elsewhere than in that "
    "repository's workflow, set TORCHSHIP_GITHUB_TOKEN to a token that may write its contents."
)
_UPLOAD_TIMEOUTS = (120, 600)


@dataclass(frozen=True)
class _Repository:
    full_name: str
    html_url: str
    private: bool


@dataclass(frozen=True)
class _Tag:
    name: str


@dataclass(frozen=True)
class _Reference:
    ref: str


@dataclass(frozen=True)
class Release:
    id: int
    tag_name: str
    draft: bool
    html_url: str
    upload_url: str
    body: str | None = None
    immutable: bool = False
    prerelease: bool = False


@dataclass(frozen=True)
class Asset:
    """A file of a release. Assets from before GitHub computed digests have none."""

    id: int
    name: str
    state: str
    size: int
    browser_download_url: str
    digest: str | None = None

    @property
    def is_whole(self) -> bool:
        """Whether its upload finished.

        A failed upload may leave an asset in the state `starter`.
        """
        return self.state == "uploaded"

    @property
    def is_package(self) -> bool:
        return self.name.endswith(".whl") or package.is_source_distribution(Path(self.name))

    @property
    def sha256(self) -> str:
        found = re.fullmatch(r"sha256:([0-9a-f]{64})", self.digest or "")
        return found[1] if found else ""


def _repository_name(given: str) -> str:
    event = github.event()
    text = given or (event.repository if event else "") or remote.origin()
    if text and not git_remote.NAME.fullmatch(text):
        text = Remote.parse(text).name
    if not text:
        raise BadInputError(
            "It is not known which GitHub repository has the releases.",
            fix="Name it as owner/name, with --repository or publish-index's --release-repository.",
        )
    return text.removesuffix(".git")


class Releases:
    def __init__(self, repository: str, options: ApiOptions) -> None:
        name = _repository_name(repository)
        url = options.api_url or (github.event() or github.Event()).api_url
        self._api = Api(
            url, options.github_token, access_fix=_ACCESS_FIX, patience=options.rate_limit_wait
        )
        found = self._api.get(_Repository, f"/repos/{name}")
        # A repository that was renamed answers under its new name.
        self.name, self.is_private, self._page = found.full_name, found.private, found.html_url
        self._root = f"/repos/{self.name}"
        self._hashes: dict[int, str] = {}

    def download_url(self, tag: str, name: str) -> str:
        """Where an asset is once its release is published. A draft's own addresses do not last."""
        return f"{self._page}/releases/download/{quote(tag)}/{quote(name)}"

    def tags(self) -> list[str]:
        return [each.name for each in self._api.each(_Tag, f"{self._root}/tags", "tags")]

    def has_tag(self, tag: str) -> bool:
        return bool(self._api.find(_Reference, f"{self._root}/git/ref/tags/{quote(tag)}"))

    def all(self) -> Iterator[Release]:
        return self._api.each(Release, f"{self._root}/releases", "releases")

    def published(self, tag: str) -> Release | None:
        return self._api.find(Release, f"{self._root}/releases/tags/{quote(tag, safe='')}")

    def find(self, tag: str) -> Release | None:
        """The tag's release.

        GitHub finds no draft by its tag, and lets several drafts have one. The oldest counts.
        """
        return self.published(tag) or min(
            (each for each in self.all() if each.tag_name == tag),
            key=lambda each: (each.draft, each.id),
            default=None,
        )

    def again(self, release: Release) -> Release:
        return self._api.get(Release, f"{self._root}/releases/{release.id}")

    def create_draft(self, tag: str, **fields: Any) -> Release:
        """Create a draft release.

        The request is sent once, since one whose answer was lost may have made a draft.
        """
        body = {"tag_name": tag, "draft": True, **fields}
        return self._api.ask(Release, "POST", f"{self._root}/releases", json=body, attempts=1)

    def edit(self, release: Release, **fields: Any) -> Release:
        # A draft that is edited without its tag loses it.
        body = {"tag_name": release.tag_name, **fields} if release.draft else fields
        return self._api.ask(Release, "PATCH", f"{self._root}/releases/{release.id}", json=body)

    def delete(self, unwanted: Release | Asset) -> None:
        kind = "releases/assets" if isinstance(unwanted, Asset) else "releases"
        try:
            self._api.call("DELETE", f"{self._root}/{kind}/{unwanted.id}")
        except DeniedError as error:
            if error.status != 404:
                raise

    def assets(self, release: Release) -> dict[str, Asset]:
        path = f"{self._root}/releases/{release.id}/assets"
        return {each.name: each for each in self._api.each(Asset, path, "assets")}

    def upload(self, release: Release, name: str, path: Path) -> Asset:
        """Upload an asset.

        It is sent once, since a failed upload may leave an asset that is in the next one's way.
        """
        url = release.upload_url.partition("{")[0]
        return self._api.ask(
            Asset,
            "POST",
            url,
            params={"name": name},
            file=path,
            timeout=_UPLOAD_TIMEOUTS,
            attempts=1,
        )

    def download(self, asset: Asset, destination: Path) -> None:
        path = f"{self._root}/releases/assets/{asset.id}"
        self._hashes[asset.id] = self._api.download(path, destination, asset.sha256)

    def known_sha256(self, asset: Asset) -> str:
        """An asset's SHA-256, as far as it is known without a download."""
        return asset.sha256 or self._hashes.get(asset.id, "")

    def has_bytes(self, asset: Asset, file: File) -> bool:
        if asset.size != file.size:
            return False
        if not self.known_sha256(asset):
            with files.scratch("asset") as folder:
                self.download(asset, folder / "asset")
        return self.known_sha256(asset) == file.sha256
