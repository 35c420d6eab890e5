"""The one comment on a pull request that links to its preview."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

from torchship.core import documents, github, http, report, retry, stored
from torchship.core.errors import BadInputError, RemoteError, TorchshipError
from torchship.core.url import Url
from torchship.site.deployment import Deployment, Receipt

Answer = TypeVar("Answer")

PAGES_LISTED = 50
# GitHub refuses a body of more than 65,536 characters.
_LIST_LIMIT = 60_000
_PER_PAGE = 100
# GitHub closes a thread at 2,500 comments, so only a broken server has more pages.
_PAGE_LIMIT = 100
_API_FIX = "Check GITHUB_API_URL and any proxy on the way, or set comment to false."


@dataclass(frozen=True)
class _User:
    login: str
    type: str = ""


@dataclass(frozen=True)
class _Comment:
    id: int
    body: str | None = None
    user: _User | None = None


class _DeniedError(RemoteError):
    """GitHub answered, and trying again would not help."""


def _link(text: str, url: str) -> str:
    target = quote(url, safe=":/%", errors="replace")
    return f"[{report.markdown_text(text)}]({target})"


def _page_list(receipt: Receipt) -> list[str]:
    if not receipt.changes:
        return [] if receipt.changes is None else ["No page differs from the deployed docs."]
    count = len(receipt.changes)
    lines = [
        f"{count} {'page differs' if count == 1 else 'pages differ'} from the deployed docs:\n"
    ]
    for path, kind in list(receipt.changes.items())[:PAGES_LISTED]:
        linked = receipt.url and kind != "removed"
        name = _link(path, receipt.base_url + quote(path)) if linked else report.markdown_text(path)
        if sum(map(len, lines)) + len(name) > _LIST_LIMIT:
            break
        lines.append(f"- {name} ({kind})")
    if (unlisted := count - len(lines) + 1) > 0:
        lines.append(f"- and {unlisted} more")
    return ["\n".join(lines)]


def text(deployment: Deployment, receipt: Receipt) -> str:
    if deployment.remove:
        return "### Docs preview\n\nThe preview has been removed."
    place = _link(receipt.url, receipt.url) if receipt.url else report.markdown_text(receipt.folder)
    facts = []
    if (event := deployment.event) and event.is_pull_request and event.head_sha:
        facts.append(f"Built from {report.markdown_text(event.head_sha)}.")
    if receipt.last_day:
        facts.append(f"Kept until {receipt.last_day}, or until the pull request closes.")
    return "\n\n".join(["### Docs preview", place, *_page_list(receipt), " ".join(facts)]).strip()


class _Comments:
    def __init__(self, event: github.Event, number: int, token: str) -> None:
        self.api = str(Url.web(event.api_url, "GITHUB_API_URL")).rstrip("/")
        self.issues = f"/repos/{event.repository}/issues"
        self.thread = f"{self.issues}/{number}/comments"
        self.headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {token}",
            "X-GitHub-Api-Version": "2022-11-28",
        }

    def call(self, method: str, path: str, **arguments: Any) -> Any:
        response = http.request(method, self.api + path, headers=self.headers, **arguments)
        try:
            answer = documents.parse_json(response.text or "null", self.api)
        except BadInputError as error:
            raise RemoteError(f"{self.api} did not answer in JSON.", fix=_API_FIX) from error
        if not response.ok:
            reason = answer.get("message") if isinstance(answer, dict) else response.reason
            raise _DeniedError(
                f"GitHub answered HTTP {response.status_code}: {reason}.",
                fix="Grant the job `pull-requests: write`, or set comment to false.",
            )
        return answer

    def _get(self, kind: type[Answer], path: str, **params: int) -> Answer:
        refusal = f"{self.api}{path} did not answer as GitHub does."
        return stored.load(kind, self.call("GET", path, params=params), refusal, _API_FIX)

    def _all(self) -> Iterator[_Comment]:
        for page in range(1, _PAGE_LIMIT + 1):
            found = self._get(list[_Comment], self.thread, per_page=_PER_PAGE, page=page)
            yield from found
            if len(found) < _PER_PAGE:
                return
        raise _DeniedError(f"{self.api} lists comments without end.", fix=_API_FIX)

    def _is_ours(self, author: _User) -> bool:
        """Anybody can paste the mark. A job's token has no user, and writes as a bot."""
        try:
            return author.type == "Bot" or self._get(_User, "/user").login == author.login
        except _DeniedError:
            return False

    def write(self, mark: str, body: str, *, create: bool) -> None:
        ours = [
            each
            for each in self._all()
            if (each.body or "").startswith(mark) and each.user and self._is_ours(each.user)
        ]
        if not ours and create:
            self.call("POST", self.thread, json={"body": body}, attempts=1)
        elif ours and ours[0].body != body:
            self.call("PATCH", f"{self.issues}/comments/{ours[0].id}", json={"body": body})
        for twin in ours[1:]:
            self.call("DELETE", f"{self.issues}/comments/{twin.id}")


def update(deployment: Deployment, receipt: Receipt, token: str) -> None:
    """A failure is only a warning, since the preview itself is in place."""
    event, number = deployment.event, deployment.preview
    if not (event and number and token):
        return
    mark = f"<!-- torchship docs preview, format 1: {quote(receipt.folder)} -->"
    body = f"{mark}\n{text(deployment, receipt)}"

    # A post whose answer was lost may have landed, so each attempt looks again first.
    def attempt() -> None:
        try:
            _Comments(event, number, token).write(mark, body, create=not deployment.remove)
        except _DeniedError:
            raise
        except RemoteError as error:
            raise retry.PassingError("The comment was not written", error) from error

    try:
        retry.persist(attempt, attempts=2)
    except TorchshipError as error:
        report.warning(f"The pull request's comment was not updated. {error}")
