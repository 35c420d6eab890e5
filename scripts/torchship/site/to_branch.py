"""Deploys to a git branch: fetch, apply, push, and start again when another deploy was faster."""

from __future__ import annotations

import functools
import re
import time
from collections.abc import Mapping
from pathlib import Path

from torchship.core import git, git_remote, report, retry
from torchship.core.errors import NoMatchError, RefusedError, RemoteError
from torchship.core.git_remote import Remote
from torchship.site import changes, clone, limits, paths, remote, state
from torchship.site.clone import Clone, Commit
from torchship.site.layout import Branch, Cleaning
from torchship.site.request import Outcome, Request, address
from torchship.site.tree import Entry, Store, Tree
from torchship.site.versions import Versions

_BOT_NAME = "github-actions[bot]"
_BOT_EMAIL = "41898282+github-actions[bot]@users.noreply.github.com"
# Waits stop growing here: a lost race means that the branch is moving, not that it is down.
_LONGEST_BACKOFF_STEP = 4


def _folder(request: Request) -> str:
    options = request.options
    if request.preview:
        return paths.join(options.target_folder, options.preview_folder, f"pr-{request.preview}")
    return paths.join(options.target_folder, request.version)


def _protect_sources(request: Request, where: Remote) -> None:
    options, event = request.options, request.event
    if event:
        own = where.name.lower() == event.repository.lower()
        sources = [event.branch, event.default_branch, event.base_branch] if own else []
    else:
        sources = [] if options.repository else [git.ask(Path(), "branch", "--show-current")]
    if options.branch in sources and (options.single_commit or not options.target_folder):
        raise RefusedError(
            f"{options.branch} holds the project's sources, and this deploy would replace its "
            f"{'history' if options.single_commit else 'files'}.",
            fix="Use a branch of its own, such as gh-pages, or a --target-folder such as docs "
            "without --single-commit.",
        )


def _site_url(branch: Branch, request: Request, where: Remote) -> str:
    if request.site_url and request.files:
        branch.state.site_url = request.site_url
    if url := request.site_url or branch.state.site_url:
        return url
    words = (branch.tree.read("CNAME") or b"").decode("utf-8-sig", errors="replace").split()
    return (
        f"https://{words[0]}/"
        if words and re.fullmatch(r"[\w.-]+", words[0])
        else remote.pages_url(where)
    )


def _place_preview(
    branch: Branch, request: Request, files: Mapping[str, Entry], outcome: Outcome
) -> None:
    folder, days = outcome.folder, request.options.retention_days
    before = branch.tree.get(folder)
    last_day = branch.state.previews.get(folder)
    branch.state.forget(folder)
    branch.state.previews[folder] = state.expiry(days)
    branch.replace(folder, files, Cleaning())
    # An unchanged preview costs a commit only once half of its time is gone.
    unchanged = branch.tree.get(folder) == before
    if unchanged and last_day and state.expiry(days // 2 or 1) <= last_day <= state.expiry(days):
        branch.state.previews[folder] = last_day
    outcome.last_day = branch.state.previews[folder]
    outcome.changes = changes.changed_pages(branch, request)


def _apply(branch: Branch, request: Request, files: Mapping[str, Entry], where: Remote) -> Outcome:
    options = request.options
    outcome = Outcome(folder=_folder(request))
    versions = None
    if request.version:
        versions = Versions(branch, options.target_folder, options.versions_file)
    if request.remove:
        if versions.remove(request.version) if versions else branch.remove(outcome.folder):
            outcome.removed.append(outcome.folder)
        elif not request.preview:
            raise NoMatchError(
                f"{options.branch} does not hold {request.subject}.",
                fix="Check --version and --target-folder.",
            )
    elif request.preview and files:
        _place_preview(branch, request, files, outcome)
    elif files:
        if versions:
            versions.check_name(request.version)
        branch.state.previews.pop(outcome.folder, None)
        branch.state.shared.discard(outcome.folder)
        branch.replace(outcome.folder, files, Cleaning(options.clean, options.clean_exclude))
        if versions:
            versions.add(request.version, request.aliases)
    if options.sweep or request.preview:
        previews = paths.join(options.target_folder, options.preview_folder)
        outcome.removed += branch.sweep(previews, options.retention_days, adopt=options.sweep)

    site_url = _site_url(branch, request, where)
    outcome.url = outcome.base_url = address(site_url, outcome.folder) if files else ""
    if versions:
        versions.follow_order(request.aliases)
        versions.save(site_url, redirect=options.redirect)
        outcome.notices += versions.notices
    if branch.kept:
        outcome.notices.append(
            f"Left as they are, since torchship did not put them there: {', '.join(branch.kept)}."
        )
    if files or outcome.removed or branch.state.previews:
        in_docs = bool(files) and options.target_folder.partition("/")[0] == "docs"
        branch.save(serves_docs_folder=in_docs and options.branch != "gh-pages")
    return outcome


def _commit(private: Clone, request: Request, root: Entry, tip: Commit | None, sizes: str) -> str:
    options, event = request.options, request.event
    message = f"Deploy {request.subject}"
    if request.remove or not request.files:
        message = f"Remove {request.subject if request.remove else 'expired previews'}"
    elif event and event.sha:
        message += f" from {event.repository}@{event.sha}"
    name = options.git_config_name or git.ask(Path(), "config", "user.name") or _BOT_NAME
    email = options.git_config_email or git.ask(Path(), "config", "user.email") or _BOT_EMAIL
    parent = ["-p", tip.id] if tip and not options.single_commit else []
    return private.git(
        "commit-tree",
        "--no-gpg-sign",
        *parent,
        root.id,
        stdin=f"{options.commit_message or message}\n\n{sizes}\n",
        GIT_AUTHOR_NAME=name,
        GIT_AUTHOR_EMAIL=email,
        GIT_COMMITTER_NAME=name,
        GIT_COMMITTER_EMAIL=email,
    ).strip()


def _prepare(
    store: Store,
    request: Request,
    files: Mapping[str, Entry],
    where: Remote,
    tip: Commit | None,
) -> Outcome:
    """Make the commit that does what is asked on top of `tip`, if one is needed."""
    options = request.options
    tree = Tree(store, tip.tree if tip else None)
    before = tree.root
    branch = Branch(tree)
    outcome = _apply(branch, request, files, where)
    outcome.commit = tip.id if tip else ""
    squash = options.single_commit and tip is not None and tip.has_parent
    outcome.changed = tree.root != before or squash
    if outcome.changed and tree.root:
        sizes = limits.Sizes(branch, tip.message if tip else "")
        if warning := sizes.check(options.site_size_limit, adding=bool(files)):
            outcome.notices.append(warning)
        if not options.dry_run:
            store.write(tree.root, before)
            outcome.commit = _commit(store.clone, request, tree.root, tip, sizes.trailer)
    return outcome


def _until_pushed(private: Clone, request: Request, where: Remote) -> Outcome:
    options = request.options
    if options.tag:
        private.check_ref("tag", options.tag)
    store = Store(private)
    files = {
        path: store.add_file(functools.partial(request.content, path)) for path in request.files
    }
    tip = private.fetch()
    lost = faults = 0
    while True:
        outcome = _prepare(store, request, files, where, tip)
        if options.dry_run or not (outcome.changed or (options.tag and tip)):
            return outcome
        pushed = private.push(outcome.commit, replacing=tip, tag=options.tag)
        if pushed.ok:
            return outcome
        time.sleep(retry.backoff(min(lost + faults + 1, _LONGEST_BACKOFF_STEP)))
        based_on, tip = tip, private.fetch()
        if tip != based_on and tip and tip.id == outcome.commit:
            # The push landed, and only its answer was lost.
            return outcome
        if tip == based_on:
            faults += 1
            if faults >= retry.ATTEMPTS or not git_remote.is_passing((pushed.stdout, *pushed.tail)):
                raise private.refusal("Pushing to", pushed)
            report.info("Pushing failed; trying again")
        elif (lost := lost + 1) < options.attempt_limit:
            report.info(f"Another deploy moved {options.branch}; applying this one on top of it")
        else:
            raise RemoteError(
                f"Other deploys moved {options.branch} during each of {lost} attempts.",
                details=pushed.tail,
                fix="Run again, or raise --attempt-limit.",
            )


def deploy(request: Request) -> Outcome:
    options = request.options
    where = remote.locate(options, request.event)
    _protect_sources(request, where)
    limits.check_files(request.files, options.file_size_limit)
    with report.stage(f"Updating {options.branch} of {where.url}"):
        return clone.work_on(where, options, lambda private: _until_pushed(private, request, where))


def compare(request: Request) -> dict[str, str] | None:
    """The pages that differ from the branch's, for a preview that is kept elsewhere."""

    def look(private: Clone) -> dict[str, str] | None:
        tip = private.fetch()
        tree = Tree(Store(private), tip.tree if tip else None)
        return changes.changed_pages(Branch(tree), request)

    return clone.work_on(remote.locate(request.options, request.event), request.options, look)
