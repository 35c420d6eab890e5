"""The report-nightly command: one issue, open for as long as torch's nightly breaks the library.

The report comes from a job that ran the library's code, so nothing in it is trusted. Versions and
commits are checked, and all other text goes into code blocks, where it mentions nobody and links
to nothing.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from torchship.core import github, report, retry, stored
from torchship.core.errors import BadInputError, RemoteError
from torchship.core.github_api import Api, DeniedError, User
from torchship.core.options import Outputs
from torchship.core.redaction import redact
from torchship.regression.commands import IssueOptions
from torchship.regression.finding import Finding, shortened

# GitHub refuses a body of more than 65,536 characters, and there are at most eight blocks.
_BLOCK_LIMIT = 7000
_LONGEST_NAME = 100
_LONGEST_FENCE = 20
_VERSION = re.compile(r"\d{1,4}(\.\d{1,4}){1,2}((rc|a|\.post|\.dev)\d{1,14})?", re.ASCII)
_ACCESS_FIX = "Grant the job `issues: write`."


@dataclass(frozen=True)
class _Issue:
    """An issue in GitHub's answer.

    GitHub lists pull requests among the issues, and only those have `pull_request`.
    """

    number: int
    title: str = ""
    body: str | None = None
    user: User | None = None
    pull_request: Any = None


def read(path: Path) -> Finding:
    refusal, fix = "This is not a report of bisect.", "Pass on its report-file, unchanged."
    finding = stored.read(Finding, path, refusal, fix)
    needed = [finding.bad, *filter(None, (finding.good, finding.last_good, finding.first_bad))]
    commits = [re.fullmatch(r"[0-9a-f]{40}", commit) for commit in finding.commits]
    if not all(map(_VERSION.fullmatch, needed)) or not all(commits) or len(commits) not in (0, 2):
        raise BadInputError(refusal, fix=fix, file=path)
    return finding


def block(text: str) -> str:
    """Markdown that shows `text` as it is. No line of it can close the fence."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]", "", report.plain(text))
    text = redact(text)
    text = re.sub(f"`{{{_LONGEST_FENCE},}}", "`" * _LONGEST_FENCE, shortened(text, _BLOCK_LIMIT))
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"


def _opening(finding: Finding) -> tuple[str, str]:
    """The title, and the first paragraph."""
    if finding.status == "found":
        text = f"The last good torch is `{finding.last_good}`, and the first bad one is "
        text += f"`{finding.first_bad}`. The newest nightly, `{finding.bad}`, fails too."
        if finding.commits:
            text += f" [Compare torch's commits.]({finding.compare_url})"
        return f"Broken by torch {finding.first_bad}", text
    text = f"The newest nightly, `{finding.bad}`, fails. "
    if finding.status == "both-bad":
        text += f"So does `{finding.good}`, where the search started. The cause may be in this "
        text += "repository, in another package, or in an earlier torch."
    else:
        text += "The search for the first bad nightly did not finish. The next run resumes it."
    return "Failing with torch's nightly", text


def _run_link(event: github.Event) -> str:
    return f"[this run]({event.server_url}/{event.repository}/actions/runs/{event.run_id})"


def body(finding: Finding, event: github.Event) -> str:
    steps = [f"{each.version}  {each.verdict}  {each.remark}".strip() for each in finding.steps]
    sections = [*finding.sections(), ("Steps", "\n".join([finding.cell, *steps]))]
    parts = [_opening(finding)[1], *(f"### {title}\n\n{block(text)}" for title, text in sections)]
    ending = f"Written by {_run_link(event)}. Later runs rewrite it, and close it once they pass."
    return "\n\n".join([*parts, ending])


class _Issues:
    def __init__(self, event: github.Event, options: IssueOptions) -> None:
        self._event, self._name = event, options.name
        self._path = f"/repos/{event.repository}/issues"
        self._mark = (
            f"<!-- torchship nightly, format 1: {quote(options.name, errors='replace')} -->"
        )
        self._api = Api(
            event.api_url, options.github_token, access_fix=_ACCESS_FIX, patience=retry.LONGEST_WAIT
        )

    def _open(self) -> list[_Issue]:
        """Ours, oldest first. Anybody can paste the mark."""
        listed = self._api.each(_Issue, f"{self._path}?state=open", "issues")
        marked = (e for e in listed if (e.body or "").startswith(self._mark) and not e.pull_request)
        ours = (each for each in marked if each.user and self._api.writes_as(each.user))
        return sorted(ours, key=lambda each: each.number)

    def _close(self, issue: _Issue, reason: str, comment: str) -> None:
        address = f"{self._path}/{issue.number}"
        self._api.call("PATCH", address, json={"state": "closed", "state_reason": reason})
        try:
            self._api.call("POST", f"{address}/comments", json={"body": comment}, attempts=1)
        except RemoteError as error:
            report.warning(f"The issue is closed, but has no comment on why. {error.message}")

    def close(self, finding: Finding) -> tuple[int | None, str]:
        comment = f"The library passes with torch `{finding.bad}` in {_run_link(self._event)}."
        for issue in (issues := self._open()):
            self._close(issue, "completed", comment)
        return (issues[0].number, "closed") if issues else (None, "none")

    def write(self, finding: Finding) -> tuple[int | None, str]:
        title = _opening(finding)[0] + (f" ({self._name})" if self._name else "")
        fields = {"title": title, "body": f"{self._mark}\n{body(finding, self._event)}"}
        if not (issues := self._open()):
            try:
                made = self._api.ask(_Issue, "POST", self._path, json=fields, attempts=1)
            except DeniedError as error:
                if error.status == 410:
                    error.fix = "Turn issues on in the repository's settings."
                raise
            except RemoteError as error:
                # It may have landed though its answer was lost, so the next attempt looks first.
                raise retry.PassingError("The issue was not opened", error) from error
            return made.number, "opened"
        first, *twins = issues
        for twin in twins:
            self._close(twin, "not_planned", f"Duplicate of #{first.number}")
        # What an earlier search found says more than a search that was cut short.
        if finding.status == "unfinished":
            return first.number, "none"
        self._api.call("PATCH", f"{self._path}/{first.number}", json=fields)
        return first.number, "updated"


def report_nightly(options: IssueOptions) -> Outputs:
    finding, event = read(options.report_file), github.event()
    if not (event and event.repository):
        raise BadInputError(
            "report-nightly runs only in GitHub Actions.", fix="Elsewhere, read what bisect prints."
        )
    if len(options.name) > _LONGEST_NAME:
        raise BadInputError(f"name is longer than {_LONGEST_NAME} characters.", fix="Shorten it.")
    if event.name != "schedule" and event.branch != event.default_branch:
        report.notice(f"The issue is about {event.default_branch}, so this run leaves it alone.")
        return {"issue": "", "change": "none"}
    issues = _Issues(event, options)
    passes = finding.status in ("passed", "both-good", "reversed")
    number, change = retry.persist(
        lambda: issues.close(finding) if passes else issues.write(finding), attempts=3
    )
    said = f"#{number} is {'unchanged' if change == 'none' else change}." if number else "None."
    report.show(f"Issue: {said}")
    report.summary("Issue", said)
    return {"issue": number or "", "change": change}
