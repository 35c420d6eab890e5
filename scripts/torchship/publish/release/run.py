"""publish-release. The release stays a draft until its packages, checksums and notes are up."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from torchship.core import files, report, retry
from torchship.core.errors import BadInputError, RemoteError
from torchship.core.github_api import DeniedError
from torchship.core.options import Outputs
from torchship.core.url import Url
from torchship.publish import batch as batches
from torchship.publish.batch import Batch
from torchship.publish.package import Package
from torchship.publish.progress import Progress
from torchship.publish.release import checksums, notes, preflight, tags, uploading
from torchship.publish.release.api import Release, Releases
from torchship.publish.release.checksums import Checksums
from torchship.publish.release.commands import NotesOptions, ReleaseOptions, TargetOptions
from torchship.publish.release.uploading import Upload

_CHOOSE_FIX = "Give them different local labels, or choose one with --variant or --torch-version."


def _check(
    releases: Releases,
    sums: Checksums,
    target: TargetOptions,
    batch: Batch,
    progress: Progress[Package],
) -> Release | None:
    """Check that the batch can be attached, and return the tag's release if there is one."""
    release, packages = releases.find(target.tag), progress.packages
    assets = releases.assets(release) if release else {}
    stated = sums.stated(assets)
    if release:
        there, problems = preflight.compare(releases, release, assets, stated, packages)
        progress.states.update(dict.fromkeys(there, "skipped"))
        batch.problems += problems
    batch.problems += preflight.count_problems(assets, stated, packages)
    # GitHub would make the tag, on whatever the default branch holds by then.
    if (not release or release.draft) and not (target.create_tag or releases.has_tag(target.tag)):
        batch.problems.append(
            f"{releases.name} has no tag {target.tag}. Push it, or pass --create-tag."
        )
    return release


@contextmanager
def _if_allowed(release: Release, change: str) -> Iterator[None]:
    """Only warn if a change to a published release is refused.

    A job's token may add files to a published release that it may not edit.
    """
    try:
        yield
    except DeniedError as error:
        if release.draft or error.status not in (403, 404):
            raise
        report.warning(
            f"Could not {change} the release {release.tag_name}. {error.message} A job's token "
            "cannot edit a release whose target has other workflow files than the default branch. "
            "Edit it by hand, or use a token that may write workflows."
        )


def _write_notes(
    releases: Releases, release: Release, options: NotesOptions, packages: list[Package]
) -> Release:
    """Write the install commands into the notes.

    It looks again afterwards, since another publisher may have added files meanwhile.
    """
    for _ in range(retry.ATTEMPTS):
        links = {
            name: releases.download_url(release.tag_name, name)
            for name, asset in releases.assets(release).items()
            if asset.is_whole and asset.is_package
        }
        release = releases.again(release)
        body = notes.updated(release.body or "", links, options, packages)
        if body.splitlines() == (release.body or "").splitlines():
            break
        release = releases.edit(release, body=body)
    return release


def _is_candidate(tag: str, packages: Mapping[str, Package], *, is_public: bool) -> bool:
    """Whether the release is a pre-release.

    Files that are added to a final version's public release do not take it back.
    """
    version = tags.version_of(tag)
    if version and (version.is_prerelease or is_public):
        return version.is_prerelease
    return any(each.version.is_prerelease for each in packages.values())


def _make_public(releases: Releases, release: Release, packages: Mapping[str, Package]) -> Release:
    assets = releases.assets(release)
    if gone := [name for name in packages if not (name in assets and assets[name].is_whole)]:
        raise RemoteError(
            "GitHub took files that it does not list, so the release stays a draft.",
            details=gone,
            fix="Run again.",
        )
    # `legacy` goes by version too, so a fix to an older series does not become the latest.
    version = tags.version_of(release.tag_name)
    # A drafting bot may have rewritten the draft during the upload.
    candidate = release.prerelease or _is_candidate(release.tag_name, packages, is_public=False)
    latest = "legacy" if version and not candidate else "false"
    release = releases.edit(release, draft=False, prerelease=candidate, make_latest=latest)
    if release.immutable:
        report.notice(
            f"The release {release.tag_name} is immutable. Wheels for a later torch will need a "
            "release of their own, or a place in the index."
        )
    return release


def _publish(
    releases: Releases,
    sums: Checksums,
    target: TargetOptions,
    text: NotesOptions,
    progress: Progress[Package],
) -> Release:
    packages = progress.packages
    release = uploading.ensure_release(
        releases,
        target.tag,
        name=text.title or target.tag,
        body=text.notes,
        prerelease=_is_candidate(target.tag, packages, is_public=False),
    )
    if not release.prerelease and _is_candidate(target.tag, packages, is_public=not release.draft):
        with _if_allowed(release, "set the pre-release mark of"):
            release = releases.edit(release, prerelease=True)
            report.notice(f"The release {target.tag} is now marked as a pre-release.")
    with report.stage(f"Uploading to the release {target.tag}"):
        assets = releases.assets(release)
        for name in progress.names("unsent"):
            package = packages[name]
            upload = Upload(package.path, package.size, package.sha256)
            uploading.attach(releases, release, upload, assets.get(name))
            progress.states[name] = "published"
        if not release.immutable:
            sums.complete(release, {name: each.sha256 for name, each in packages.items()})
    with report.stage("Writing the notes"), _if_allowed(release, "write the notes of"):
        release = _write_notes(releases, release, text, list(packages.values()))
    if release.draft and not target.draft:
        return _make_public(releases, release, packages)
    return release


def _checked_notes(options: NotesOptions) -> NotesOptions:
    if len(options.notes) > notes.LIMIT:
        raise BadInputError(
            f"GitHub takes notes of at most {notes.LIMIT:,} characters.", fix="Shorten --notes."
        )
    # The notes are public, and an address as text has no credentials.
    base_url = options.base_url and str(Url.web(options.base_url, "--base-url"))
    return replace(options, base_url=base_url)


def publish_release(options: ReleaseOptions) -> Outputs:
    dry_run, text = options.batch.dry_run, _checked_notes(options.notes)
    if not (options.api.github_token or dry_run):
        raise BadInputError(
            "There is no token for GitHub.",
            fix="Set TORCHSHIP_GITHUB_TOKEN to one that may write the repository's contents.",
        )
    with report.stage("Checking the packages"):
        batch = batches.collect(options.batch)
        packages = batch.one_each(((each.filename, each) for each in batch.packages), _CHOOSE_FIX)
        for package in packages.values():
            batch.blame(package, preflight.file_problems(package))
        batch.raise_for_problems()
    progress = Progress(packages, batch.waived)
    with report.stage("Checking the release"):
        releases = Releases(options.target.repository, options.api)
        tag = tags.choose(releases, options.target.tag, batch.packages)
        target, sums = replace(options.target, tag=tag), Checksums(releases)
        release = _check(releases, sums, target, batch, progress)
        batch.raise_for_problems()
    if text.checksums_file:
        hashes = {name: each.sha256 for name, each in packages.items()}
        files.write_text(text.checksums_file, checksums.text(hashes))
    where = f"the release {tag} of {releases.name}"
    if dry_run:
        report.notice("A dry run cannot tell whether the token may write, or see drafts if not.")
        progress.show(f"Every check passed for {where}. A dry run sends nothing.")
    else:
        with progress.shown_on_failure():
            release = _publish(releases, sums, target, text, progress)
        progress.show(f"Published to {where}{', which is a draft' if release.draft else ''}")
        report.show(f"Release: {release.html_url}")
    return {**progress.outputs(), "tag": tag, "url": release.html_url if release else ""}
