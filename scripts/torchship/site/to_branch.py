"""Deploys to a git branch: fetch, apply, push, and start again when another deploy was faster."""

from __future__ import annotations

import copy
import functools
from collections.abc import Iterator, Mapping

from torchship.branch import clone, limits, paths, pushing, remote, state
from torchship.branch.clone import Clone, Tip
from torchship.branch.options import PushOptions, RemoteOptions
from torchship.branch.state import State
from torchship.branch.tree import Node, Objects, Tree
from torchship.core import report
from torchship.core.errors import NoMatchError
from torchship.site import changes, front_page
from torchship.site.deployment import Deployment, Receipt, address
from torchship.site.layout import Branch, Cleaning
from torchship.site.protection import Guard
from torchship.site.versions import Versions

_MAKING_ROOM = "Remove old previews with --sweep, or old versions with --remove"


def _deleted_files(
    store: Objects, old: Node | None, new: Node | None, folder: str = ""
) -> Iterator[str]:
    """The files in the folder `old` that `new` lacks."""
    after = store.entries(new)
    changed = {name: each for name, each in store.entries(old).items() if each != after.get(name)}
    gone = {name: each for name, each in changed.items() if name not in after}
    yield from (paths.join(folder, path) for path in store.flatten(gone))
    for name in changed.keys() - gone.keys():
        if changed[name].is_folder:
            yield from _deleted_files(store, changed[name], after[name], paths.join(folder, name))
        elif after[name].is_folder:
            yield paths.join(folder, name)


def _is_of_others(path: str, record: State) -> bool:
    """Whether no deploy can have put `path` there.

    The record lists neither pages nor deeper files.
    """
    folder = path
    while folder:
        if folder in record.previews or folder in record.shared:
            return False
        is_page = folder == path and paths.is_page(path)
        folder, _, name = folder.rpartition("/")
        if folder in record.sites:
            return not (is_page or name in record.sites[folder])
    return True


def _previews_folder(deployment: Deployment) -> str:
    return paths.join(deployment.site.target_folder, deployment.previews.preview_folder)


def _folder(deployment: Deployment) -> str:
    if deployment.preview:
        return paths.join(_previews_folder(deployment), f"pr-{deployment.preview}")
    return paths.join(deployment.site.target_folder, deployment.version)


def _site_url(branch: Branch, deployment: Deployment) -> str:
    if deployment.site_url and deployment.files:
        branch.state.site_url = deployment.site_url
    return deployment.site_url or branch.site_url()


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


def _apply(branch: Branch, deployment: Deployment, files: Mapping[str, Node]) -> Receipt:
    site, sweep = deployment.site, deployment.task.sweep
    receipt = Receipt(folder=_folder(deployment))
    if files or deployment.remove:
        branch.keep_out_of_indexes(receipt.folder)
    versions = None
    if deployment.version:
        versions = Versions(branch, site.target_folder, deployment.versions.versions_file)
    if deployment.remove:
        if versions.remove(deployment.version) if versions else branch.remove(receipt.folder):
            receipt.removed.append(receipt.folder)
        elif not deployment.preview:
            raise NoMatchError(
                f"{branch.tree.store.clone.branch} does not hold {deployment.subject}.",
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

    site_url = _site_url(branch, deployment)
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
        branch.save(site.target_folder if files else "")
    return receipt


def _subject(deployment: Deployment) -> str:
    event = deployment.event
    message = f"Deploy {deployment.subject}"
    if deployment.remove or not deployment.files:
        message = f"Remove {deployment.subject if deployment.remove else 'expired previews'}"
    elif event and event.sha:
        message += f" from {event.repository}@{event.sha}"
    return message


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
    receipt = _apply(branch, deployment, files)
    receipt.commit = tip.id if tip else ""
    squash = push.single_commit and tip is not None and tip.has_parent
    receipt.changed = tree.root != before or squash
    for path in sorted(_deleted_files(store, before, tree.root)):
        of_others = _is_of_others(path, record)
        (receipt.others_deleted if of_others else receipt.deleted).append(path)
    if receipt.changed and tip:
        old = Tree(store, tip.tree)
        guard.check_change(old, record, receipt.others_deleted)
        # An alias such as `stable` may become a copy of this deploy.
        for folder in (receipt.folder, *sorted(branch.state.shared)) if files else ():
            front_page.check(deployment, folder, old.entries(folder), tree.entries(folder))
    if receipt.changed and tree.root:
        sizes = limits.Sizes(branch, tip.message if tip else "")
        if warning := sizes.check(push.site_size_limit, _MAKING_ROOM, adding=bool(files)):
            receipt.notices.append(warning)
        if not deployment.task.dry_run:
            store.write(tree.root, before)
            receipt.commit = pushing.commit(
                store.clone, push, tree.root, tip, _subject(deployment), sizes.trailer
            )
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
    receipt = Receipt()

    def prepare(tip: Tip | None) -> str:
        nonlocal receipt
        receipt = _prepare(store, deployment, files, push, guard, tip)
        needed = receipt.changed or (push.tag and tip)
        return receipt.commit if needed and not deployment.task.dry_run else ""

    pushing.until_pushed(private, push, prepare)
    return receipt


def deploy(deployment: Deployment, options: RemoteOptions, push: PushOptions) -> Receipt:
    where = remote.locate(options, deployment.event)
    guard = Guard.of(deployment, where, options, push)
    guard.check_request()
    sizes = {path: file.size for path, file in deployment.files.items()}
    limits.check_files(sizes, push.file_size_limit, "keep them elsewhere")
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
