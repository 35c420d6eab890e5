"""The server that takes the uploads, and the limits that apply there."""

from __future__ import annotations

from dataclasses import dataclass
from urllib.parse import urljoin

from pypi_simple import PYPI_SIMPLE_ENDPOINT
from twine.utils import DEFAULT_REPOSITORY, TEST_REPOSITORY

from torchship.core.errors import BadInputError
from torchship.core.url import Url, require_safe_transport
from torchship.publish.commands import ServerOptions
from torchship.wheelfile.options import PYPI_FILE_MIB

MIB = 2**20
_NAMED = {"": DEFAULT_REPOSITORY, "pypi": DEFAULT_REPOSITORY, "testpypi": TEST_REPOSITORY}
_PYPI_INDEX, _PYPI_UPLOAD, _TEST_UPLOAD = map(
    Url.parse, (PYPI_SIMPLE_ENDPOINT, DEFAULT_REPOSITORY, TEST_REPOSITORY)
)


@dataclass(frozen=True)
class Server:
    """An upload server and its limits.

    `index_urls` holds the simple index, or where it may be. A limit of 0 is none.
    """

    upload_url: Url
    index_urls: tuple[Url, ...]
    index_is_known: bool
    listing_wait: float
    is_public: bool
    pypi_rules: bool
    max_file_size: float
    max_project_size: float

    @property
    def name(self) -> str:
        names = {_PYPI_UPLOAD.origin: "PyPI", _TEST_UPLOAD.origin: "TestPyPI"}
        return names.get(self.upload_url.origin, self.upload_url.origin)


def _upload_url(given: str) -> Url:
    url = Url.web(_NAMED.get(given.lower(), given), "repository-url", "Or write pypi or testpypi.")
    if url.login:
        raise BadInputError(
            "repository-url holds credentials, which other programs can read from a command line.",
            fix="Put them in TORCHSHIP_USER and TORCHSHIP_TOKEN.",
        )
    if url.origin == _PYPI_INDEX.origin:
        raise BadInputError(
            f"{url} is where PyPI is read, and takes no uploads.", fix="Leave repository-url out."
        )
    # PyPI redirects the address that lacks the slash, and an upload cannot follow.
    return Url.parse(f"{url}/") if url.parts.path == "/legacy" else url


def _index_urls(upload_url: Url) -> tuple[Url, ...]:
    if upload_url.origin == _PYPI_UPLOAD.origin:
        return (_PYPI_INDEX,)
    base = str(upload_url).rstrip("/") + "/"
    if base.endswith("/legacy/"):
        return (Url.parse(urljoin(base, "../simple/")),)
    # The second is devpi's. The first is that of pypiserver and most others.
    return (Url.parse(f"{base}simple/"), Url.parse(f"{base}+simple/"))


def find(options: ServerOptions) -> Server:
    url = _upload_url(options.repository_url)
    # Every upload logs in, by a token or by trusted publishing.
    require_safe_transport(str(url), "repository-url", has_secret=True)
    is_warehouse = url.parts.path == "/legacy/"
    pypi_rules = options.rules == "pypi" or (options.rules == "auto" and is_warehouse)
    given = options.index_url and options.index_url.rstrip("/") + "/"

    def limit(chosen: float | None, of_pypi: int) -> float:
        if chosen is None:
            return MIB * of_pypi if pypi_rules else 0
        return MIB * chosen

    return Server(
        upload_url=url,
        index_urls=(Url.web(given, "index-url"),) if given else _index_urls(url),
        index_is_known=bool(given) or is_warehouse,
        listing_wait=options.listing_wait,
        is_public=url.origin in (_PYPI_UPLOAD.origin, _TEST_UPLOAD.origin),
        pypi_rules=pypi_rules,
        max_file_size=limit(options.max_file_size, PYPI_FILE_MIB),
        max_project_size=limit(options.max_project_size, 10240),
    )
