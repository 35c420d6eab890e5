"""What PyPI asks of metadata beyond the specification, which twine's reader checks."""

from __future__ import annotations

import email.utils
from collections.abc import Collection, Iterator

import email_validator
import rfc3986
import trove_classifiers
from packaging.metadata import RawMetadata

from torchship.core import http, report, settings
from torchship.core.errors import RemoteError
from torchship.model import requirements
from torchship.publish.pypi.server import Server

_VERSIONS = ("1.0", "1.1", "1.2", "2.1", "2.2", "2.3", "2.4", "2.5")
_SUMMARY_LIMIT = 512
_LABEL_LIMIT = 32
_PRIVATE = "Private ::"


def _stated(value: str | None) -> str:
    """A field's value, or ''. Old setuptools wrote UNKNOWN for nothing, and PyPI drops it."""
    return "" if not value or value.strip() == "UNKNOWN" else value


def _is_web_address(text: str) -> bool:
    validator = rfc3986.validators.Validator().allow_schemes("http", "https")
    validator.require_presence_of("scheme")
    validator.check_validity_of("scheme", "host", "port", "path", "query")
    try:
        validator.validate(rfc3986.uri_reference(text).normalize())
    except (rfc3986.exceptions.RFC3986Exception, ValueError):
        return False
    return True


def _addresses(fields: RawMetadata) -> Iterator[str]:
    for stated in (fields.get("author_email"), fields.get("maintainer_email")):
        if address := email.utils.parseaddr(_stated(stated))[1]:
            try:
                email_validator.validate_email(address, check_deliverability=False)
            except email_validator.EmailNotValidError as error:
                yield f"the e-mail address {address!r}. {error} Correct it, or leave it out."
    labelled = fields.get("project_urls", {})
    for label in labelled:
        if not 0 < len(label) <= _LABEL_LIMIT:
            yield f"the Project-URL label {label!r}. Give it 1 to {_LABEL_LIMIT} characters."
    plain = filter(None, map(_stated, (fields.get("home_page"), fields.get("download_url"))))
    for url in (*plain, *labelled.values()):
        if not _is_web_address(url):
            yield f"the address {url!r}. Write it as https://host/path."


def _requirements(fields: RawMetadata) -> Iterator[str]:
    others = [*fields.get("provides_dist", []), *fields.get("obsoletes_dist", [])]
    for line in (*fields.get("requires_dist", []), *others):
        if (requirement := requirements.parse(line)) and requirement.url:
            yield f"the URL in `{requirement}`. Require a version instead."
        elif not requirement and line in others:
            yield f"`{line}` in Provides-Dist or Obsoletes-Dist. Write it as a requirement."


def refused(fields: RawMetadata) -> Iterator[str]:
    """Each thing that PyPI refuses in metadata, and its fix.

    twine's reader checks what the specification asks.
    """
    if (version := fields.get("metadata_version")) and version not in _VERSIONS:
        yield (
            f"Metadata-Version {version}. Have the backend write {_VERSIONS[-1]}; if the server "
            "has since learnt it, pass --rules none."
        )
    if (length := len(fields.get("summary", ""))) > _SUMMARY_LIMIT:
        yield f"a summary of {length} characters. Shorten it to {_SUMMARY_LIMIT}."
    if _stated(fields.get("license")) and fields.get("license_expression"):
        yield "License beside License-Expression. Keep only the expression."
    if "dynamic" in map(str.lower, fields.get("dynamic", [])):
        yield "`Dynamic: Dynamic`. Remove that line."
    yield from _addresses(fields)
    yield from _requirements(fields)
    for classifier in fields.get("classifiers", []):
        if classifier.startswith(_PRIVATE):
            yield f"`{classifier}`, which marks it as private. Remove that, or upload it elsewhere."
        elif classifier in trove_classifiers.deprecated_classifiers:
            successors = " or ".join(trove_classifiers.deprecated_classifiers[classifier])
            fix = f"Use {successors}." if successors else "Remove it."
            yield f"the deprecated classifier `{classifier}`. {fix}"


def unknown_classifiers(fields: RawMetadata) -> set[str]:
    """The classifiers that the installed list lacks. It ages, so this alone refuses nothing."""
    known = trove_classifiers.classifiers | trove_classifiers.deprecated_classifiers.keys()
    stated = filter(_stated, fields.get("classifiers", []))
    return {each for each in stated if each not in known and not each.startswith(_PRIVATE)}


def _classifiers_of(server: Server) -> set[str]:
    """The server's classifiers, or none if it does not say."""
    if settings.offline():
        return set()
    url = f"{server.index_urls[0].origin}/pypi?%3Aaction=list_classifiers"
    try:
        response = http.request("GET", url, attempts=2, allow_redirects=False)
    except RemoteError:
        return set()
    listed = set(response.text.splitlines())
    return listed if response.ok and listed & trove_classifiers.classifiers else set()


def refused_classifiers(unknown: Collection[str], server: Server) -> set[str]:
    """The classifiers that the server's list lacks too. Without that list, each is a warning."""
    if not unknown:
        return set()
    if listed := _classifiers_of(server):
        return set(unknown) - listed
    for classifier in sorted(unknown):
        report.warning(
            f"The classifier `{classifier}` is not in torchship's list, and {server.name} gave "
            "none of its own. Unless it is new, the upload will be refused: check its spelling."
        )
    return set()
