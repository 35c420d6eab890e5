"""The deploy-docs command."""

from __future__ import annotations

from torchship.core import github, report
from torchship.core.errors import TorchshipError
from torchship.core.options import Outputs
from torchship.site import comment, request, to_branch, to_bucket
from torchship.site.commands import DeployOptions
from torchship.site.request import Outcome, Request


def _outputs(status: str, outcome: Outcome) -> Outputs:
    return {
        "deployment-status": status,
        "url": outcome.url,
        "target-folder": outcome.folder,
        "commit": outcome.commit,
        "changed-pages": list(outcome.changes or ()),
        "removed": outcome.removed,
    }


def _send(asked: Request) -> Outcome:
    if asked.files and "index.html" not in asked.files:
        report.warning(f"{asked.options.folder} has no index.html. Is it the site's own folder?")
    if not asked.options.bucket:
        return to_branch.deploy(asked)
    outcome = to_bucket.deploy(asked)
    if asked.preview and asked.files and (asked.event or asked.options.repository):
        try:
            outcome.changes = to_branch.compare(asked)
        except TorchshipError as error:
            report.warning(f"The changed pages are not known. {error}")
    return outcome


def _tell(asked: Request, outcome: Outcome) -> None:
    for notice in outcome.notices:
        report.notice(notice)
    dry = asked.options.dry_run
    lines = [f"{'Would remove' if dry else 'Removed'} {path or '/'}" for path in outcome.removed]
    if asked.files:
        verb = ("Would deploy" if dry else "Deployed") if outcome.changed else "Nothing changed in"
        lines.append(f"{verb} {asked.subject}: {outcome.url or outcome.folder or '/'}")
    text = "\n".join(lines) or "Nothing to remove."
    report.show(text)
    if asked.preview and asked.files and not dry:
        github.append_summary(comment.text(asked, outcome))
    else:
        report.summary("Docs", text)


def deploy_docs(options: DeployOptions) -> Outputs:
    event = github.event()
    if event and event.from_fork and not options.allow_forks:
        notice = (
            "This pull request comes from a fork, whose runs may not write, so nothing is "
            "deployed. The built docs are in this run's artifacts."
        )
        report.notice(notice)
        report.summary("Docs preview", notice)
        return _outputs("skipped", Outcome())
    try:
        asked = request.read(options, event)
        outcome = _send(asked)
    except TorchshipError as error:
        error.outputs = {"deployment-status": "failed"}
        raise
    _tell(asked, outcome)
    if options.comment and not options.dry_run and (asked.files or asked.remove):
        comment.update(asked, outcome)
    return _outputs("success" if outcome.changed and not options.dry_run else "skipped", outcome)
