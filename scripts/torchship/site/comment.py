"""The one comment on a pull request that links to its preview."""

from __future__ import annotations

from dataclasses import dataclass
from urllib.parse import quote

from torchship.core import github, report, retry
from torchship.core.errors import RemoteError, TorchshipError
from torchship.core.github_api import Api, DeniedError, User
from torchship.site.deployment import Deployment, Receipt

PAGES_LISTED = 50
# GitHub refuses a body of more than 65,536 characters.
_LIST_LIMIT = 60_000
_API_FIX = "Check GITHUB_API_URL and any proxy on the way, or set comment to false."
_ACCESS_FIX = "Grant the job `pull-requests: write`, or set comment to false."


@dataclass(frozen=True)
class _Comment:
    id: int
    body: str | None = None
    user: User | None = None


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
        self.api = Api(
            event.api_url,
            token,
            access_fix=_ACCESS_FIX,
            fault_fix=_API_FIX,
            patience=retry.LONGEST_WAIT,
        )
        self.issues = f"/repos/{event.repository}/issues"
        self.thread = f"{self.issues}/{number}/comments"

    def write(self, mark: str, body: str, *, create: bool) -> None:
        # Anybody can paste the mark.
        ours = [
            each
            for each in self.api.each(_Comment, self.thread, "comments")
            if (each.body or "").startswith(mark) and each.user and self.api.writes_as(each.user)
        ]
        if not ours and create:
            self.api.call("POST", self.thread, json={"body": body}, attempts=1)
        elif ours and ours[0].body != body:
            self.api.call("PATCH", f"{self.issues}/comments/{ours[0].id}", json={"body": body})
        for twin in ours[1:]:
            self.api.call("DELETE", f"{self.issues}/comments/{twin.id}")


def update(deployment: Deployment, receipt: Receipt, token: str) -> None:
    """Bring the comment up to date.

    A failure is only a warning, since the preview itself is in place.
    """
    event, number = deployment.event, deployment.preview
    if not (event and number and token):
        return
    mark = f"<!-- torchship docs preview, format 1: {quote(receipt.folder)} -->"
    body = f"{mark}\n{text(deployment, receipt)}"

    # A post whose answer was lost may have landed, so each attempt looks again first.
    def attempt() -> None:
        try:
            _Comments(event, number, token).write(mark, body, create=not deployment.remove)
        except DeniedError:
            raise
        except RemoteError as error:
            raise retry.PassingError("The comment was not written", error) from error

    try:
        retry.persist(attempt, attempts=2)
    except TorchshipError as error:
        report.warning(f"The pull request's comment was not updated. {error}")
