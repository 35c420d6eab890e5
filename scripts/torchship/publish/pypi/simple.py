"""What the server already holds, read from its simple index."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Hashable
from urllib.parse import unquote, urljoin, urlsplit

import requests
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from pypi_simple import (
    ACCEPT_JSON_PREFERRED,
    DistributionPackage,
    ProjectPage,
    UnsupportedContentTypeError,
    UnsupportedRepoVersionError,
)

from torchship.core import http, redaction
from torchship.core.errors import RemoteError
from torchship.publish.package import Package
from torchship.publish.pypi.target import Target, origin

_REDIRECTS = 5
_HEADERS = {"Accept": ACCEPT_JSON_PREFERRED, "Cache-Control": "max-age=0"}
_TIMEOUTS = (10, 120)


class Login(requests.auth.AuthBase):
    """Basic authentication in UTF-8, where requests would use Latin-1."""

    def __init__(self, user: str, password: str) -> None:
        self._encoded = base64.b64encode(f"{user}:{password}".encode()).decode()
        # Some servers quote the request's headers in an error.
        redaction.keep_secret(self._encoded)

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Basic {self._encoded}"
        return request


def identity(filename: str) -> Hashable:
    """The same for names that differ only in spelling, such as `My.Lib-1.0` and `my_lib-1.0`."""
    try:
        if filename.endswith(".whl"):
            return parse_wheel_filename(filename)
        return parse_sdist_filename(filename), filename.endswith(".zip")
    except ValueError:
        return filename


class SimpleIndex:
    """Credentials go only to the index's own host."""

    def __init__(self, url: str, login: Login | None = None) -> None:
        parts = urlsplit(url)
        if parts.username is not None:
            user, password = unquote(parts.username), unquote(parts.password or "")
            redaction.keep_secret(password or user)
            login = Login(user, password)
        self.url = redaction.without_credentials(url)
        self._login = login

    def _get(self, url: str, *, stream: bool = False) -> requests.Response | None:
        """None if there is no such page. Some servers say so by redirecting to PyPI."""
        for _ in range(_REDIRECTS):
            response = http.request(
                "GET", url, auth=self._login, headers=_HEADERS, allow_redirects=False, stream=stream
            )
            if not response.is_redirect:
                break
            url = urljoin(url, response.headers["Location"])
            if urlsplit(url).hostname != urlsplit(self.url).hostname:
                return None
            if origin(url) != origin(self.url) and not url.startswith("https:"):
                return None
        if response.status_code == 404:
            return None
        if response.status_code != 200:
            raise RemoteError(
                f"The index {url} answered HTTP {response.status_code} {response.reason}.",
                fix="Check --index-url, and that TORCHSHIP_USER and TORCHSHIP_TOKEN may read it.",
            )
        return response

    def exists(self) -> bool:
        if response := self._get(self.url, stream=True):
            response.close()
        return response is not None

    def page(self, project: str) -> ProjectPage:
        response = self._get(f"{self.url}{project}/")
        if response is None:
            return ProjectPage(project, [], None, None)
        try:
            return ProjectPage.from_response(response, project)
        except (ValueError, UnsupportedContentTypeError, UnsupportedRepoVersionError) as error:
            raise RemoteError(
                f"{response.url} is not the page of a package index.", fix="Check --index-url."
            ) from error

    def same_bytes(self, held: DistributionPackage, package: Package) -> bool:
        """By the hash that the index gives, or else by reading the file it serves."""
        if sha256 := held.digests.get("sha256"):
            return sha256.lower() == package.sha256
        for name in sorted(held.digests.keys() & {"md5", "sha1", "sha224", "sha384", "sha512"}):
            with package.path.open("rb") as file:
                return hashlib.file_digest(file, name).hexdigest() == held.digests[name].lower()
        return self._download_hash(held.url) == package.sha256

    def _download_hash(self, url: str) -> str:
        login = self._login if origin(url) == origin(self.url) else None
        digest = ""

        def fetch() -> requests.Response:
            nonlocal digest
            with http.session().get(url, auth=login, stream=True, timeout=_TIMEOUTS) as response:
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


def find(target: Target, login: Login | None) -> SimpleIndex | None:
    for url in target.index_urls:
        private = not target.is_public and origin(url) == origin(target.upload_url)
        index = SimpleIndex(url, login if private else None)
        if target.index_is_known or index.exists():
            return index
    return None
