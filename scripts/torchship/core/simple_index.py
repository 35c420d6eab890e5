"""The client for package indexes, on the web or in a folder: logins, redirects and pages."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin

import requests

from torchship.core import http
from torchship.core.errors import BadInputError, RemoteError
from torchship.core.url import Url

# pypi_simple is slow to import, and the launcher's `light` lock lacks it.
if TYPE_CHECKING:
    from pypi_simple import DistributionPackage, ProjectPage

_REDIRECTS = 5


class Login(requests.auth.AuthBase):
    """Basic authentication in UTF-8, where requests would use Latin-1."""

    def __init__(self, url: Url) -> None:
        self.credentials = url.login
        self._authorization = url.authorization

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = self._authorization
        return request


def followed(base: Url, link: str) -> Url:
    """An address that the server gave, so a broken one is not the user's mistake."""
    try:
        return Url.web(urljoin(str(base), link).replace(" ", "%20"), "The link")
    except (BadInputError, ValueError) as error:
        raise RemoteError(
            f"The index {base} leads to a broken address: {link[:200]!r}.",
            fix="Check the index's address, and any proxy on the way.",
        ) from error


class IndexClient:
    """Reads indexes, and sends each login only to the host that it was learnt for.

    absent: the statuses that mean that there is no such page.
    strict: for asking what one index holds now. It goes past caches, follows no redirect to
    another host, and takes only HTTP 200 with the content type of an index. Without it, any
    mirror or page of links will do.
    fix: the advice for an index that refuses.
    """

    def __init__(
        self,
        *,
        absent: Iterable[int] = (404,),
        strict: bool = True,
        fix: str = "Check its address and the credentials.",
    ) -> None:
        self.absent, self._strict, self.fix = set(absent), strict, fix
        self._logins: dict[str, Login] = {}

    def learn(self, url: Url, login: Login | None = None) -> str:
        """Remember the address's credentials, or else `login`, and return it without them."""
        if login := Login(url) if url.login else login:
            self._logins[url.origin] = login
        return str(url)

    def login(self, url: Url) -> Login | None:
        """The login that was learnt for the host, or else the address's own."""
        return self._logins.get(url.origin) or (Login(url) if url.login else None)

    def with_credentials(self, address: str) -> str:
        """The address with its login: for a tool's environment, never its arguments or a file."""
        url = Url.parse(address)
        login = self._logins.get(url.origin)
        return replace(url, login=login.credentials if login else None).private

    def request(self, address: Url | str, **arguments: Any) -> requests.Response:
        """The answer to a GET, whatever its status."""
        first = url = Url.parse(address) if isinstance(address, str) else address
        arguments["auth"] = self.login(url)
        if not self._strict:
            return http.request("GET", str(url), **arguments)
        from pypi_simple import ACCEPT_JSON_PREFERRED

        arguments["headers"] = {"Accept": ACCEPT_JSON_PREFERRED, "Cache-Control": "max-age=0"}
        for _ in range(_REDIRECTS):
            response = http.request("GET", str(url), allow_redirects=False, **arguments)
            if not response.is_redirect:
                break
            url = followed(url, response.headers["Location"])
            same_host = url.parts.hostname == first.parts.hostname
            if not (url.origin == first.origin or (same_host and url.parts.scheme == "https")):
                # Some servers say that they lack a page by redirecting to PyPI.
                response.status_code = 404
                break
        return response

    def require_ok(self, url: Url | str, response: requests.Response) -> requests.Response:
        if not (response.status_code == 200 if self._strict else response.ok):
            raise RemoteError(
                f"{'The index ' if self._strict else ''}{url} answered HTTP "
                f"{response.status_code} {response.reason}.",
                fix=self.fix,
            )
        return response

    def get(self, url: Url, *, stream: bool = False) -> requests.Response | None:
        """A good answer, or None if there is no such page."""
        response = self.request(url, stream=stream)
        return None if response.status_code in self.absent else self.require_ok(url, response)

    def read(self, place: Url | Path) -> bytes | None:
        """A file's content, or None if there is no such file."""
        if isinstance(place, Path):
            return place.read_bytes() if place.is_file() else None
        response = self.get(place)
        return response.content if response else None

    def download(self, address: str, destination: Path, *, sha256: str | None = None) -> None:
        url = Url.parse(address)
        get = functools.partial(http.session().get, auth=self.login(url))
        http.download(str(url), destination, sha256=sha256, get=get)

    def project_page(self, index: Url | Path, project: str, folder: str = "") -> ProjectPage | None:
        """The links to a project's files, or None if it has no page. `folder` ends in a slash."""
        from pypi_simple import ProjectPage

        if isinstance(index, Path):
            path = (index / folder / project / "index.html").absolute()
            html = self.read(path)
            return None if html is None else ProjectPage.from_html(project, html, path.as_uri())
        url = Url.parse(f"{index}{folder}{project}/")
        response = self.get(url)
        return self.parse(url, response, project) if response else None

    def parse(self, url: Url | str, response: requests.Response, project: str = "") -> ProjectPage:
        """The links on a page of HTML or JSON. Only a strict client leaves credentials in them."""
        from pypi_simple import ProjectPage

        try:
            if self._strict:
                return ProjectPage.from_response(response, project)
            if "json" in response.headers.get("Content-Type", ""):
                page = ProjectPage.from_json_data(response.json(), response.url)
                links = [replace(each, url=str(Url.parse(each.url))) for each in page.packages]
            else:
                page = ProjectPage.from_html(project, response.content, response.url)
                links = [_by_address(each) for each in page.packages]
            return replace(page, packages=links)
        # The parsers of HTML, JSON and headers under it share no kind of error.
        except Exception as error:
            raise RemoteError(f"{url} is not the page of a package index.", fix=self.fix) from error


def _by_address(link: DistributionPackage) -> DistributionPackage:
    """The link as its address describes it, since a page of links may give it any text."""
    url = Url.parse(link.url)
    digests = {name.lower(): value.lower() for name, value in link.digests.items()}
    is_hash = re.fullmatch(r"[0-9a-f]{64}", digests.get("sha256", ""))
    # S3 reads a plus in a path as a space.
    address = url.parts._replace(path=url.parts.path.replace("+", "%2B")).geturl()
    return replace(link, filename=url.file_name, url=address, digests=digests if is_hash else {})
