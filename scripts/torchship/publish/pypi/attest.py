"""PEP 740 attestations, signed through Sigstore with the job's identity."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from pypi_attestations import Attestation, Distribution
from sigstore.errors import Error as SigstoreError
from sigstore.models import ClientTrustConfig
from sigstore.oidc import IdentityToken
from sigstore.sign import SigningContext

from torchship.core import files, retry
from torchship.core.errors import BadInputError, RemoteError, TorchshipError
from torchship.publish.package import Package
from torchship.publish.pypi import oidc

_ATTEMPTS = 3


def _context(config: ClientTrustConfig) -> SigningContext:
    # PyPI verifies only entries of the first version of the transparency log.
    config.force_tlog_version = 1
    return SigningContext.from_trust_config(config)


def _private_context(path: Path) -> SigningContext:
    try:
        return _context(ClientTrustConfig.from_json(files.read_text(path)))
    except (ValueError, SigstoreError) as error:
        raise BadInputError(
            "This is not a Sigstore client trust config.",
            details=str(error).splitlines()[:4],
            fix="Give the file that `sigstore --trust-config` takes.",
            file=path,
        ) from error


def sign(packages: Sequence[Package], trust_config: Path | None) -> dict[str, str]:
    """The value of the upload's `attestations` field, by file name."""
    private = _private_context(trust_config) if trust_config else None
    signed: dict[str, str] = {}

    def attempt() -> None:
        try:
            context = private or _context(ClientTrustConfig.production())
            with context.signer(IdentityToken(oidc.identity_token("sigstore"))) as signer:
                for each in packages[len(signed) :]:
                    subject = Distribution(name=each.filename, digest=each.sha256)
                    signed[each.filename] = (
                        f"[{Attestation.sign(signer, subject).model_dump_json()}]"
                    )
        except TorchshipError:
            raise
        # For a broken connection or reply, Sigstore's clients raise errors of many libraries.
        except Exception as error:
            cause = str(error) or str(error.__cause__ or "") or type(error).__name__
            final = RemoteError(
                f"Sigstore could not sign the files: {cause}",
                fix="Run again, or publish without attestations: --no-attestations.",
            )
            raise retry.PassingError(f"Sigstore: {cause}", final) from error

    retry.persist(attempt, attempts=_ATTEMPTS)
    return signed
