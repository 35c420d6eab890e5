"""Deploys to a git branch: fetch, apply, push, and start again when another deploy was faster."""

from __future__ import annotations

import copy
import functools
import re
import time
from collections.abc import Mapping
from pathlib import Path

from torchship.core import git, git_remote, report, retry
from torchship.core.errors import NoMatchError, RemoteError
from torchship.core.git_remote import Remote
from torchship.site import changes, clone, deletions, limits, paths, remote, state
from torchship.site.clone import Clone, Tip
from torchship.site.commands import PushOptions, RemoteOptions
from torchship.site.deployment import Deployment, Receipt, address
from torchship.site.layout import Branch, Cleaning
from torchship.site.protection import Guard
from torchship.site.tree import Node, Objects, Tree
from torchship.site.versions import Versions

_BOT_NAME = "github-actions[bot]"
_BOT_EMAIL = "41898282+github-actions[bot]@users.noreply.github.com"
# Waits stop growing here: a lost race means that the branch is moving, not that it is down.
_LONGEST_BACKOFF_STEP = 4


def _previews_folder(deployment: Deployment) -> str:
    return paths.join(deployment.site.target_folder, deployment.previews.preview_folder)


def _folder(deployment: Deployment) -> str:
    if deployment.preview:
        return paths.join(_previews_folder(deployment), f"pr-{deployment.preview}")
    return paths.join(deployment.site.target_folder, deployment.version)


def _site_url(branch: Branch, deployment: Deployment, where: Remote) -> str:
    if deployment.site_url and deployment.files:
        branch.state.site_url = deployment.site_url
    if url := deployment.site_url or branch.state.site_url:
        return url
    words = (branch.tree.read("CNAME") or b"").decode("utf-8-sig", errors="replace").split()
    return (
        f"https://{words[0]}/"
        if words and re.fullmatch(r"[\w.-]+", words[0])
        else remote.pages_url(where)
    )


def _place_preview(
    branch: Branch, deployment: Deployment, files: Mapping[str, Node], receipt: Receipt
) -> None:
    folder, days = receipt.folder, deployment.previews.retention_days
    before = branch.tree.get(folder)
    last_day = branch.state.previews.get(folder)
    branch.state.forget(folder)
    branch.state.previews[folder] = state.expiry(days)
    branch.replace(folder, files, Cleaning())
    # An unchanged preview costs a commit only once half of its time is gone.
    unchanged = branch.tree.get(folder) == before
    if unchanged and last_day and state.expiry(days // 2 or 1) <= last_day <= state.expiry(days):
        branch.state.previews[folder] = last_day
    receipt.last_day = branch.state.previews[folder]
    receipt.changes = changes.changed_pages(branch, deployment)


def _apply(
    branch: Branch, deployment: Deployment, files: Mapping[str, Node], private: Clone
) -> Receipt:
    site, sweep = deployment.site, deployment.task.sweep
    receipt = Receipt(folder=_folder(deployment))
    versions = None
    if deployment.version:
        versions = Versions(branch, site.target_folder, deployment.versions.versions_file)
    if deployment.remove:
        if versions.remove(deployment.version) if versions else branch.remove(receipt.folder):
            receipt.removed.append(receipt.folder)
        elif not deployment.preview:
            raise NoMatchError(
                f"{private.branch} does not hold {deployment.subject}.",
                fix="Check --version and --target-folder.",
            )
    elif deployment.preview and files:
        _place_preview(branch, deployment, files, receipt)
    elif files:
        if versions:
            versions.check_name(deployment.version)
        branch.state.previews.pop(receipt.folder, None)
        branch.state.shared.discard(receipt.folder)
        branch.replace(receipt.folder, files, Cleaning(site.clean, site.clean_exclude))
        if versions:
            versions.add(deployment.version, deployment.aliases)
    if sweep or deployment.preview:
        days = deployment.previews.retention_days
        receipt.removed += branch.sweep(_previews_folder(deployment), days, adopt=sweep)

    site_url = _site_url(branch, deployment, private.origin)
    receipt.url = receipt.base_url = address(site_url, receipt.folder) if files else ""
    if versions:
        versions.follow_order(deployment.aliases)
        versions.save(site_url, redirect=deployment.versions.redirect)
        receipt.notices += versions.notices
    if branch.kept:
        receipt.notices.append(
            f"Left as they are, since torchship did not put them there: {', '.join(branch.kept)}."
        )
    if files or receipt.removed or branch.state.previews:
        in_docs = bool(files) and site.target_folder.partition("/")[0] == "docs"
        branch.save(serves_docs_folder=in_docs and private.branch != "gh-pages")
    return receipt


def _commit(
    private: Clone,
    deployment: Deployment,
    push: PushOptions,
    root: Node,
    tip: Tip | None,
    sizes: str,
) -> str:
    event = deployment.event
    message = f"Deploy {deployment.subject}"
    if deployment.remove or not deployment.files:
        message = f"Remove {deployment.subject if deployment.remove else 'expired previews'}"
    elif event and event.sha:
        message += f" from {event.repository}@{event.sha}"
    name = push.git_config_name or git.ask(Path(), "config", "user.name") or _BOT_NAME
    email = push.git_config_email or git.ask(Path(), "config", "user.email") or _BOT_EMAIL
    parent = ["-p", tip.id] if tip and not push.single_commit else []
    return private.git(
        "commit-tree",
        "--no-gpg-sign",
        *parent,
        root.id,
        stdin=f"{push.commit_message or message}\n\n{sizes}\n",
        GIT_AUTHOR_NAME=name,
        GIT_AUTHOR_EMAIL=email,
        GIT_COMMITTER_NAME=name,
        GIT_COMMITTER_EMAIL=email,
    ).strip()


def _prepare(
    store: Objects,
    deployment: Deployment,
    files: Mapping[str, Node],
    push: PushOptions,
    guard: Guard,
    tip: Tip | None,
) -> Receipt:
    """Make the commit that does what is asked on top of `tip`, if one is needed."""
    tree = Tree(store, tip.tree if tip else None)
    before = tree.root
    branch = Branch(tree)
    record = copy.deepcopy(branch.state)
    receipt = _apply(branch, deployment, files, store.clone)
    receipt.commit = tip.id if tip else ""
    squash = push.single_commit and tip is not None and tip.has_parent
    receipt.changed = tree.root != before or squash
    for path in sorted(deletions.between(store, before, tree.root)):
        of_others = deletions.is_of_others(path, record)
        (receipt.others_deleted if of_others else receipt.deleted).append(path)
    if receipt.changed and tip:
        guard.check_change(Tree(store, tip.tree), record, receipt.others_deleted)
    if receipt.changed and tree.root:
        sizes = limits.Sizes(branch, tip.message if tip else "")
        if warning := sizes.check(push.site_size_limit, adding=bool(files)):
            receipt.notices.append(warning)
        if not deployment.task.dry_run:
            store.write(tree.root, before)
            receipt.commit = _commit(store.clone, deployment, push, tree.root, tip, sizes.trailer)
    return receipt


def _until_pushed(
    private: Clone, deployment: Deployment, push: PushOptions, guard: Guard
) -> Receipt:
    if push.tag:
        private.check_ref("tag", push.tag)
    store = Objects(private)
    files = {
        path: store.add_file(functools.partial(deployment.content, path))
        for path in deployment.files
    }
    tip = private.fetch()
    lost = faults = 0
    while True:
        receipt = _prepare(store, deployment, files, push, guard, tip)
        if deployment.task.dry_run or not (receipt.changed or (push.tag and tip)):
            return receipt
        pushed = private.push(receipt.commit, replacing=tip, tag=push.tag)
        if pushed.ok:
            return receipt
        time.sleep(retry.backoff(min(lost + faults + 1, _LONGEST_BACKOFF_STEP)))
        based_on, tip = tip, private.fetch()
        if tip != based_on and tip and tip.id == receipt.commit:
            # The push landed, and only its answer was lost.
            return receipt
        if tip == based_on:
            faults += 1
            if faults >= retry.ATTEMPTS or not git_remote.is_passing((pushed.stdout, *pushed.tail)):
                raise private.refusal("Pushing to", pushed)
            report.info("Pushing failed; trying again")
        elif (lost := lost + 1) < push.attempt_limit:
            report.info(f"Another deploy moved {private.branch}; applying this one on top of it")
        else:
            raise RemoteError(
                f"Other deploys moved {private.branch} during each of {lost} attempts.",
                details=pushed.tail,
                fix="Run again, or raise --attempt-limit.",
            )


def deploy(deployment: Deployment, options: RemoteOptions, push: PushOptions) -> Receipt:
    where = remote.locate(options, deployment.event)
    guard = Guard.of(deployment, where, options, push)
    guard.check_request()
    limits.check_files(deployment.files, push.file_size_limit)
    with report.stage(f"Updating {options.branch} of {where.url}"):
        return clone.work_on(
            where, options, lambda private: _until_pushed(private, deployment, push, guard)
        )


def compare(deployment: Deployment, options: RemoteOptions) -> dict[str, str] | None:
    """The pages that differ from the branch's, for a preview that is kept elsewhere."""

    def look(private: Clone) -> dict[str, str] | None:
        tip = private.fetch()
        tree = Tree(Objects(private), tip.tree if tip else None)
        return changes.changed_pages(Branch(tree), deployment)

    return clone.work_on(remote.locate(options, deployment.event), options, look)
