"""publish-pypi."""

from __future__ import annotations

from contextlib import ExitStack

from torchship.core import files, report
from torchship.core.errors import RemoteError
from torchship.core.options import Outputs
from torchship.publish.commands import PypiOptions
from torchship.publish.pypi import oidc, preflight, upload
from torchship.publish.pypi import target as targets
from torchship.publish.pypi.preflight import Checked
from torchship.publish.pypi.simple import Login
from torchship.publish.pypi.target import Target


def _attests(options: PypiOptions, target: Target) -> bool:
    possible = not options.token and (target.is_public or bool(options.sigstore_trust_config))
    if options.attestations and options.given("attestations") and not possible:
        report.warning(
            "There will be no attestations. They need trusted publishing, and either PyPI, "
            "TestPyPI or sigstore-trust-config."
        )
    return options.attestations and possible


def _confirm(target: Target, checked: Checked, uploader: upload.Uploader) -> None:
    """A server that kept half of a cut upload lists it with other bytes, which is an error."""
    sent = [checked.progress.packages[name] for name in checked.progress.names("published")]
    try:
        listed = uploader.listed(sent)
    except RemoteError as error:
        report.notice(f"The files were sent, and the index could not confirm it. {error.message}")
        return
    # PyPI's pages come from a cache, and usually lag behind.
    if checked.index and not target.is_public and len(listed) < len(sent):
        missing = ", ".join(each.filename for each in sent if each not in listed)
        report.warning(
            f"The server took every file, but {checked.index.url} does not list {missing}. If "
            "that lasts, check repository-url and index-url."
        )


def _send(options: PypiOptions, target: Target, login: Login | None, checked: Checked) -> None:
    progress = checked.progress
    unsent = [progress.packages[name] for name in progress.names("unsent")]
    attests = _attests(options, target)
    attestations: dict[str, str] = {}
    with ExitStack() as cleanup:
        credentials = login or oidc.TrustedPublisher(target.upload_url, attesting=attests)
        if isinstance(credentials, oidc.TrustedPublisher):
            cleanup.callback(credentials.burn)
            # Signatures are public for ever, so first learn whether this job may publish.
            credentials.token()
        if attests:
            from torchship.publish.pypi import attest

            with report.stage("Signing"):
                attestations = attest.sign(unsent, options.sigstore_trust_config)
        uploader = upload.Uploader(target.upload_url, credentials, checked.index)
        for package in unsent:
            name = package.filename
            with report.stage(f"Uploading {name}"):
                uploader.send(package, checked.described[name], attestations.get(name, ""))
            progress.states[name] = "published"
        _confirm(target, checked, uploader)


def publish_pypi(options: PypiOptions) -> Outputs:
    target = targets.find(options)
    login = Login(options.user, options.token) if options.token else None
    if not login and not options.dry_run:
        oidc.require_available()
    with files.scratch("publish") as scratch:
        with report.stage("Checking the files"):
            checked = preflight.check(options, target, login, scratch)
        progress = checked.progress
        if options.dry_run:
            progress.show(f"Every check passed for {target.upload_url}. A dry run sends nothing.")
            return progress.outputs()
        if progress.names("unsent"):
            with progress.shown_on_failure():
                _send(options, target, login, checked)
        progress.show(f"Published to {target.upload_url}")
    return progress.outputs()
