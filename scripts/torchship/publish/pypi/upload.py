"""Sending one file, and making sense of a refusal."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import requests
from requests_toolbelt import MultipartEncoder, MultipartEncoderMonitor
from twine.package import PackageFile

from torchship.core import http, redaction, report
from torchship.core.errors import RefusedError, RemoteError
from torchship.core.simple_index import Login
from torchship.core.url import Url
from torchship.publish.package import Package
from torchship.publish.pypi import rules, simple
from torchship.publish.pypi.oidc import TrustedPublisher
from torchship.publish.pypi.simple import SimpleIndex

NEW_NAME_FIX = "A file name can be used only once: give the wheel a build tag or a new version."
NEW_PROJECT_FIX = (
    "Publish once with an API token, then add this workflow to each new project as a trusted "
    "publisher. Or create them one at a time: add a pending publisher with the project's exact "
    "name, and publish only that project, with --variant."
)
# A server may check and store a large file for minutes before it answers.
_TIMEOUTS = (30, 900)
_BODY_LIMIT = 1500
# html.unescape fails on a character whose number has thousands of digits.
_MARKUP = re.compile(r"(?is)<(head|script|style)\b.*?</\1>|<[^<>]*>|&#\d{9,}")


def _form(described: PackageFile) -> Iterator[tuple[str, str]]:
    yield from ((":action", "file_upload"), ("protocol_version", "1"))
    for name, value in described.metadata_dictionary().items():
        if isinstance(value, dict):
            yield from ((name, f"{label}, {url}") for label, url in value.items())
        elif isinstance(value, list):
            yield from (
                (name, each) for each in ([", ".join(value)] if name == "keywords" else value)
            )
        # PyPI refuses a description of only white space, as it renders to nothing.
        elif name != "description" or str(value).strip():
            yield name, str(value)


def _body_text(response: requests.Response) -> str:
    text = _MARKUP.sub(" ", response.text[:100_000])
    return redaction.redact(" ".join(html.unescape(text).split()))[:_BODY_LIMIT]


def _advice(package: Package, response: requests.Response, said: str) -> str:
    """The fix for a refusal.

    Wording only ever picks the advice. Whether a file is there is for the index to say.
    """
    status = response.status_code
    if response.is_redirect:
        return f"Use {response.headers['Location']} as repository-url, if you trust it."
    if "cannot create new projects" in said:
        return f"{package.project} is new, and has no pending publisher. {NEW_PROJECT_FIX}"
    if "oidc scoped token is not valid" in said:
        return f"Add this workflow to {package.project} as a trusted publisher, then run again."
    if re.search(r"\d+ days|too old", said):
        return rules.POST_RELEASE_FIX.format(version=package.version.base_version)
    if "attestation" in said:
        return "Publish from a job of the workflow file that is registered as the publisher."
    if status == 413 or re.search(r"too large|quota|size limit", said):
        return "Ask for a higher limit, delete old releases, or use publish-index. Then run again."
    if status == 409 or re.search(r"previously|deleted|already|file.?name.re|overwrite", said):
        return f"The index does not list the file, so it may have been deleted. {NEW_NAME_FIX}"
    if status in (401, 403):
        return "Check the user and the token, and that they may upload this project."
    if status in (404, 405):
        return "Check repository-url. Some servers also answer so to a user who may not upload."
    return f"Correct what the server names. If the file was once deleted: {NEW_NAME_FIX}"


@dataclass(frozen=True)
class Uploader:
    url: Url
    credentials: Login | TrustedPublisher
    index: SimpleIndex | None

    def _login(self) -> Login:
        if isinstance(self.credentials, TrustedPublisher):
            return Login(self.url.with_login("__token__", self.credentials.token()))
        return self.credentials

    def _post(self, package: Package, form: list[tuple[str, str]]) -> requests.Response:
        def show(monitor: MultipartEncoderMonitor) -> None:
            report.progress(f"{report.size(monitor.bytes_read)} of {report.size(package.size)}")

        with package.path.open("rb") as file:
            content = ("content", (package.filename, file, "application/octet-stream"))
            encoder = MultipartEncoder([*form, content])  # type: ignore[no-untyped-call]
            body = MultipartEncoderMonitor(encoder, show)  # type: ignore[no-untyped-call]
            return http.session().post(
                str(self.url),
                data=body,
                headers={"Content-Type": body.content_type},
                auth=self._login(),
                allow_redirects=False,
                timeout=_TIMEOUTS,
            )

    def listed(self, packages: Sequence[Package]) -> list[Package]:
        """The packages that the index lists. Other bytes under one's name are a conflict."""
        if self.index is None:
            return []
        pages = {name: self.index.page(name) for name in {each.project for each in packages}}
        found = []
        for package in packages:
            if held := simple.held_as(pages[package.project], package):
                if not self.index.same_bytes(held, package):
                    raise RefusedError(
                        f"The index now has {held.filename} with other bytes.", fix=NEW_NAME_FIX
                    )
                found.append(package)
        return found

    def send(self, package: Package, described: PackageFile, attestations: str = "") -> None:
        form = [*_form(described), *([("attestations", attestations)] if attestations else [])]
        response = http.retrying(str(self.url), lambda: self._post(package, form))
        if response.status_code in (401, 403) and isinstance(self.credentials, TrustedPublisher):
            report.info("The token may have expired during the upload; trying a new one")
            self.credentials.expire()
            response = http.retrying(str(self.url), lambda: self._post(package, form))
        if 200 <= response.status_code < 300:
            return
        # An attempt whose answer was lost, or another publisher, may have stored these bytes.
        with suppress(RemoteError):
            if self.listed([package]):
                return
        said = _body_text(response)
        raise RemoteError(
            f"{self.url} refused {package.filename}: HTTP {response.status_code} {response.reason}",
            details=[said] if said else [],
            fix=_advice(package, response, f"{response.reason} {said}".lower()),
        )
