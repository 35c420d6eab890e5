"""What the server already holds, read from its simple index."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable
from urllib.parse import urljoin

import requests
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from pypi_simple import ACCEPT_JSON_PREFERRED, DistributionPackage, ProjectPage

from torchship.core import http
from torchship.core.errors import BadInputError, RemoteError
from torchship.core.url import Url
from torchship.publish.package import Package
from torchship.publish.pypi.server import Server

_REDIRECTS = 5
_HEADERS = {"Accept": ACCEPT_JSON_PREFERRED, "Cache-Control": "max-age=0"}
_TIMEOUTS = (10, 120)


class Login(requests.auth.AuthBase):
    """Basic authentication in UTF-8, where requests would use Latin-1."""

    def __init__(self, url: Url) -> None:
        self._authorization = url.authorization

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = self._authorization
        return request


def identity(filename: str) -> Hashable:
    """The same for names that differ only in spelling, such as `My.Lib-1.0` and `my_lib-1.0`."""
    try:
        if filename.endswith(".whl"):
            return parse_wheel_filename(filename)
        return parse_sdist_filename(filename), filename.endswith(".zip")
    except ValueError:
        return filename


def _followed(base: Url, link: str) -> Url:
    """An address that the server gave, so a broken one is not the user's mistake."""
    try:
        return Url.web(urljoin(str(base), link).replace(" ", "%20"), "The link")
    except (BadInputError, ValueError) as error:
        raise RemoteError(
            f"The index {base} leads to a broken address: {link[:200]!r}.",
            fix="Check --index-url, and any proxy on the way.",
        ) from error


class SimpleIndex:
    """Credentials go only to the index's own host."""

    def __init__(self, url: Url, login: Login | None = None) -> None:
        self.url = url
        self._login = Login(url) if url.login else login

    def _get(self, url: Url, *, stream: bool = False) -> requests.Response | None:
        """None if there is no such page. Some servers say so by redirecting to PyPI."""
        for _ in range(_REDIRECTS):
            response = http.request(
                "GET",
                str(url),
                auth=self._login,
                headers=_HEADERS,
                allow_redirects=False,
                stream=stream,
            )
            if not response.is_redirect:
                break
            url = _followed(url, response.headers["Location"])
            if url.parts.hostname != self.url.parts.hostname:
                return None
            if url.origin != self.url.origin and url.parts.scheme != "https":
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
        response = self._get(Url.parse(f"{self.url}{project}/"))
        if response is None:
            return ProjectPage(project, [], None, None)
        try:
            return ProjectPage.from_response(response, project)
        # The parsers of HTML, JSON and headers under it share no kind of error.
        except Exception as error:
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
        return self._download_hash(_followed(self.url, held.url)) == package.sha256

    def _download_hash(self, link: Url) -> str:
        login = self._login if link.origin == self.url.origin else None
        if link.login and not login:
            login = Login(link)
        url = str(link)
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


def find(server: Server, login: Login | None) -> SimpleIndex | None:
    for url in server.index_urls:
        private = not server.is_public and url.origin == server.upload_url.origin
        index = SimpleIndex(url, login if private else None)
        if server.index_is_known or index.exists():
            return index
    return None
