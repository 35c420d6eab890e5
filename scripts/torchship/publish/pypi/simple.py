"""What the server already holds, read from its simple index."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable

import requests
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from pypi_simple import DistributionPackage, ProjectPage

from torchship.core import http
from torchship.core.errors import RemoteError
from torchship.core.simple_index import IndexClient, Login, followed
from torchship.core.url import Url
from torchship.publish.package import Package
from torchship.publish.pypi.server import Server


def identity(filename: str) -> Hashable:
    """A key that is equal for two spellings of a name, such as `My.Lib-1.0` and `my_lib-1.0`."""
    try:
        if filename.endswith(".whl"):
            return parse_wheel_filename(filename)
        return parse_sdist_filename(filename), filename.endswith(".zip")
    except ValueError:
        return filename


class SimpleIndex:
    """The index of the server that takes the uploads."""

    def __init__(self, url: Url, login: Login | None) -> None:
        self.url = url
        self._client = IndexClient(
            fix="Check --index-url, and that TORCHSHIP_USER and TORCHSHIP_TOKEN may read it."
        )
        self._client.learn(url, login)

    def exists(self) -> bool:
        if response := self._client.get(self.url, stream=True):
            response.close()
        return response is not None

    def find_page(self, project: str) -> ProjectPage | None:
        return self._client.project_page(self.url, project)

    def page(self, project: str) -> ProjectPage:
        """The project's page, which is empty if the index does not know the project."""
        return self.find_page(project) or ProjectPage(project, [], None, None)

    def same_bytes(self, held: DistributionPackage, package: Package) -> bool:
        """Whether they are one file: by the index's hash, or else by reading what it serves."""
        if sha256 := held.digests.get("sha256"):
            return sha256.lower() == package.sha256
        for name in sorted(held.digests.keys() & {"md5", "sha1", "sha224", "sha384", "sha512"}):
            with package.path.open("rb") as file:
                return hashlib.file_digest(file, name).hexdigest() == held.digests[name].lower()
        return self._download_hash(followed(self.url, held.url)) == package.sha256

    def _download_hash(self, link: Url) -> str:
        url, login = str(link), self._client.login(link)
        digest = ""

        def fetch() -> requests.Response:
            nonlocal digest
            with http.session().get(
                url, auth=login, stream=True, timeout=http.TIMEOUTS
            ) as response:
                hasher = hashlib.sha256()
                for chunk in response.iter_content(1 << 20):
                    hasher.update(chunk)
                digest = hasher.hexdigest()
                return response

        if not (response := http.retrying(url, fetch)).ok:
            raise RemoteError(
                f"The index gives no hash of {url}, which answered HTTP {response.status_code}.",
                fix="Check that the credentials may download it.",
            )
        return digest


def held_as(page: ProjectPage, package: Package) -> DistributionPackage | None:
    wanted = identity(package.filename)
    return next((each for each in page.packages if identity(each.filename) == wanted), None)


def find(server: Server, login: Login | None) -> SimpleIndex | None:
    for url in server.index_urls:
        private = not server.is_public and url.origin == server.upload_url.origin
        index = SimpleIndex(url, login if private else None)
        if server.index_is_known or index.exists():
            return index
    return None
