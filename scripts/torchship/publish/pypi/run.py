"""publish-pypi."""

from __future__ import annotations

import time
from contextlib import ExitStack

from torchship.core import files, report, retry
from torchship.core.errors import RemoteError
from torchship.core.options import Outputs
from torchship.core.simple_index import Login
from torchship.publish import batch as batches
from torchship.publish.commands import IdentityOptions, PypiOptions
from torchship.publish.package import Package
from torchship.publish.pypi import oidc, preflight, upload
from torchship.publish.pypi import server as servers
from torchship.publish.pypi.preflight import CheckedUpload
from torchship.publish.pypi.server import Server

_LONGEST_PAUSE_AFTER = 4


def _attests(options: IdentityOptions, server: Server) -> bool:
    possible = not options.token and (server.is_public or bool(options.sigstore_trust_config))
    if options.attestations and options.given("attestations") and not possible:
        report.warning(
            "There will be no attestations. They need trusted publishing, and either PyPI, "
            "TestPyPI or sigstore-trust-config."
        )
    return options.attestations and possible


def _unlisted(sent: list[Package], uploader: upload.Uploader, wait: float) -> list[Package]:
    """The files that the index still lacks after the wait.

    A server that kept half of a cut upload lists it with other bytes, which is an error.
    """
    deadline, attempt = time.monotonic() + wait, 0
    while True:
        listed = uploader.listed(sent)
        sent = [each for each in sent if each not in listed]
        if not sent or (left := deadline - time.monotonic()) <= 0:
            return sent
        attempt = min(attempt + 1, _LONGEST_PAUSE_AFTER)
        report.progress(f"waiting for the index to list {report.counted(len(sent), 'file')}")
        time.sleep(min(left, retry.backoff(attempt)))


def _confirm(server: Server, checked: CheckedUpload, uploader: upload.Uploader) -> None:
    """Check that the index lists what was sent.

    A sign-in page, or a proxy, may answer 200 to anything.
    """
    if not checked.index:
        return
    progress = checked.progress
    sent = [progress.packages[name] for name in progress.names("published")]
    # PyPI answers only once it has stored a file, and its cached pages may lag for minutes.
    wait = 0 if server.is_public else server.listing_wait
    try:
        with report.stage("Confirming"):
            missing = [each.filename for each in _unlisted(sent, uploader, wait)]
    except RemoteError as error:
        report.notice(f"The files were sent, and the index could not confirm it. {error.message}")
        return
    if not missing or server.is_public:
        return
    message = (
        f"{server.upload_url} took every file, but {checked.index.url} does not list "
        f"{', '.join(missing)}"
    )
    if not wait:
        report.warning(f"{message}. If that lasts, check repository-url and index-url.")
        return
    progress.states.update(dict.fromkeys(missing, "unsent"))
    raise RemoteError(
        f"{message} after {wait:g} s.",
        fix="Check repository-url and index-url, and that no sign-in page answers for the server. "
        "If its index is only slow, raise --listing-wait.",
    )


def _send(
    options: IdentityOptions, server: Server, login: Login | None, checked: CheckedUpload
) -> None:
    progress = checked.progress
    unsent = [progress.packages[name] for name in progress.names("unsent")]
    # Only an upload shows whether a project may be created, so nothing is stored before that.
    unsent.sort(key=lambda each: each.project not in checked.new_projects)
    attests = _attests(options, server)
    attestations: dict[str, str] = {}
    with ExitStack() as cleanup:
        credentials = login or oidc.TrustedPublisher(server.upload_url, attesting=attests)
        if isinstance(credentials, oidc.TrustedPublisher):
            cleanup.callback(credentials.burn)
            # Signatures are public for ever, so first learn whether this job may publish.
            credentials.token()
        if attests:
            from torchship.publish.pypi import attest

            with report.stage("Signing"):
                attestations = attest.sign(unsent, options.sigstore_trust_config)
        uploader = upload.Uploader(server.upload_url, credentials, checked.index)
        for package in unsent:
            name = package.filename
            with report.stage(f"Uploading {name}"):
                uploader.send(package, checked.described[name], attestations.get(name, ""))
            progress.states[name] = "published"
        _confirm(server, checked, uploader)


def publish_pypi(options: PypiOptions) -> Outputs:
    server = servers.find(options.server)
    identity, dry_run = options.identity, options.batch.dry_run
    login = None
    if identity.token:
        login = Login(server.upload_url.with_login(identity.user, identity.token))
    if not login and not dry_run:
        oidc.require_available()
    with files.scratch("publish") as scratch:
        with report.stage("Checking the files"):
            batch = batches.collect(options.batch)
            checked = preflight.check(
                batch, options.preflight, server, login, scratch, dry_run=dry_run
            )
        progress = checked.progress
        if dry_run:
            progress.show(f"Every check passed for {server.upload_url}. A dry run sends nothing.")
            return progress.outputs()
        if progress.names("unsent"):
            with progress.shown_on_failure():
                _send(identity, server, login, checked)
        progress.show(f"Published to {server.upload_url}")
    return progress.outputs()
