"""The one comment on a pull request that links to its preview."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import requests

from torchship.core import github, http, report, retry
from torchship.core.errors import RemoteError
from torchship.site.request import Outcome, Request

PAGES_LISTED = 50
# GitHub refuses a body of more than 65,536 characters.
_LIST_LIMIT = 60_000
_PER_PAGE = 100


class _DeniedError(RemoteError):
    """GitHub answered, and trying again would not help."""


def _link(text: str, url: str) -> str:
    target = quote(url, safe=":/%")
    return f"[{report.markdown_text(text)}]({target})"


def _page_list(outcome: Outcome) -> list[str]:
    if not outcome.changes:
        return [] if outcome.changes is None else ["No page differs from the deployed docs."]
    count = len(outcome.changes)
    lines = [
        f"{count} {'page differs' if count == 1 else 'pages differ'} from the deployed docs:\n"
    ]
    for path, kind in list(outcome.changes.items())[:PAGES_LISTED]:
        linked = outcome.url and kind != "removed"
        name = _link(path, outcome.base_url + quote(path)) if linked else report.markdown_text(path)
        if sum(map(len, lines)) + len(name) > _LIST_LIMIT:
            break
        lines.append(f"- {name} ({kind})")
    if (unlisted := count - len(lines) + 1) > 0:
        lines.append(f"- and {unlisted} more")
    return ["\n".join(lines)]


def text(request: Request, outcome: Outcome) -> str:
    if request.remove:
        return "### Docs preview\n\nThe preview has been removed."
    place = _link(outcome.url, outcome.url) if outcome.url else report.markdown_text(outcome.folder)
    facts = []
    if request.event and request.event.is_pull_request:
        head = (request.event.payload.get("pull_request") or {}).get("head") or {}
        if head.get("sha"):
            facts.append(f"Built from {report.markdown_text(head['sha'])}.")
    if outcome.last_day:
        facts.append(f"Kept until {outcome.last_day}, or until the pull request closes.")
    return "\n\n".join(["### Docs preview", place, *_page_list(outcome), " ".join(facts)]).strip()


class _Comments:
    def __init__(self, event: github.Event, number: int, token: str) -> None:
        self.api = event.api_url.rstrip("/")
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
            answer = response.json() if response.content else None
        except requests.JSONDecodeError as error:
            raise RemoteError(f"{self.api} did not answer in JSON.") from error
        if not response.ok:
            reason = answer.get("message") if isinstance(answer, dict) else response.reason
            raise _DeniedError(
                f"GitHub answered HTTP {response.status_code}: {reason}.",
                fix="Grant the job `pull-requests: write`, or set comment to false.",
            )
        return answer

    def _all(self) -> Iterator[dict[str, Any]]:
        page = 0
        while True:
            page += 1
            found = self.call("GET", self.thread, params={"per_page": _PER_PAGE, "page": page})
            yield from found
            if len(found) < _PER_PAGE:
                return

    def _is_ours(self, author: dict[str, Any]) -> bool:
        """Anybody can paste the mark. A job's token has no user, and writes as a bot."""
        if author.get("type") == "Bot":
            return True
        try:
            return bool(self.call("GET", "/user")["login"] == author.get("login"))
        except _DeniedError:
            return False

    def write(self, mark: str, body: str, *, create: bool) -> None:
        ours = [
            each
            for each in self._all()
            if (each.get("body") or "").startswith(mark) and self._is_ours(each.get("user") or {})
        ]
        if not ours and create:
            self.call("POST", self.thread, json={"body": body}, attempts=1)
        elif ours and ours[0]["body"] != body:
            self.call("PATCH", f"{self.issues}/comments/{ours[0]['id']}", json={"body": body})
        for twin in ours[1:]:
            self.call("DELETE", f"{self.issues}/comments/{twin['id']}")


def update(request: Request, outcome: Outcome) -> None:
    """A failure is only a warning, since the preview itself is in place."""
    options = request.options
    token = options.github_token or options.token
    if not (request.event and request.preview and token):
        return
    comments = _Comments(request.event, request.preview, token)
    mark = f"<!-- torchship docs preview, format 1: {quote(outcome.folder)} -->"
    # A post whose answer was lost may have landed, so each attempt looks again first.
    for attempt in (1, 2):
        try:
            comments.write(mark, f"{mark}\n{text(request, outcome)}", create=not request.remove)
            return
        except RemoteError as error:
            if attempt == 2 or isinstance(error, _DeniedError):
                report.warning(f"The pull request's comment was not updated. {error}")
                return
            time.sleep(retry.backoff(attempt))
