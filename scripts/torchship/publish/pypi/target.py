"""The server that takes the uploads, and the limits that apply there."""

from __future__ import annotations

import ipaddress
from dataclasses import dataclass
from urllib.parse import urljoin, urlsplit

from pypi_simple import PYPI_SIMPLE_ENDPOINT
from twine.utils import DEFAULT_REPOSITORY, TEST_REPOSITORY

from torchship.core import redaction, report
from torchship.core.errors import BadInputError
from torchship.core.url import Url
from torchship.publish.commands import PypiOptions

MIB = 2**20
_NAMED = {"": DEFAULT_REPOSITORY, "pypi": DEFAULT_REPOSITORY, "testpypi": TEST_REPOSITORY}


def origin(url: str) -> str:
    parts = urlsplit(redaction.without_credentials(url))
    return f"{parts.scheme}://{parts.netloc}".lower()


@dataclass(frozen=True)
class Target:
    """`index_urls` holds the simple index, or where it may be. A limit of 0 is none."""

    upload_url: str
    index_urls: tuple[str, ...]
    index_is_known: bool
    is_public: bool
    pypi_rules: bool
    max_file_size: float
    max_project_size: float


def _checked(url: str, name: str) -> str:
    try:
        return Url.web(url, name).private
    except BadInputError as error:
        named = ", or pypi or testpypi" * (name == "repository-url")
        raise BadInputError(error.message, fix=f"Write https://HOST/PATH{named}.") from error


def _upload_url(given: str) -> str:
    url = _checked(_NAMED.get(given.lower(), given), "repository-url")
    if urlsplit(url).username is not None:
        raise BadInputError(
            "repository-url holds credentials, which other programs can read from a command line.",
            fix="Put them in TORCHSHIP_USER and TORCHSHIP_TOKEN.",
        )
    if origin(url) == origin(PYPI_SIMPLE_ENDPOINT):
        raise BadInputError(
            f"{url} is where PyPI is read, and takes no uploads.", fix="Leave repository-url out."
        )
    # PyPI redirects the address that lacks the slash, and an upload cannot follow.
    return url + "/" if urlsplit(url).path == "/legacy" else url


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _index_urls(upload_url: str) -> tuple[str, ...]:
    if origin(upload_url) == origin(DEFAULT_REPOSITORY):
        return (PYPI_SIMPLE_ENDPOINT,)
    base = upload_url.rstrip("/") + "/"
    if base.endswith("/legacy/"):
        return (urljoin(base, "../simple/"),)
    # The second is devpi's. The first is that of pypiserver and most others.
    return (f"{base}simple/", f"{base}+simple/")


def find(options: PypiOptions) -> Target:
    url = _upload_url(options.repository_url)
    if url.lower().startswith("http:") and not _is_loopback(url):
        report.warning(f"{url} is not https, so the credentials travel unencrypted.")
    is_warehouse = urlsplit(url).path == "/legacy/"
    pypi_rules = options.rules == "pypi" or (options.rules == "auto" and is_warehouse)
    given = options.index_url and _checked(options.index_url, "index-url").rstrip("/") + "/"

    def limit(chosen: float | None, of_pypi: int) -> float:
        return MIB * (of_pypi * pypi_rules if chosen is None else chosen)

    return Target(
        upload_url=url,
        index_urls=(given,) if given else _index_urls(url),
        index_is_known=bool(given) or is_warehouse,
        is_public=origin(url) in (origin(DEFAULT_REPOSITORY), origin(TEST_REPOSITORY)),
        pypi_rules=pypi_rules,
        max_file_size=limit(options.max_file_size, 100),
        max_project_size=limit(options.max_project_size, 10240),
    )
