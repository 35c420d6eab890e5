"""Trusted publishing and attestations, against stand-ins for GitHub, Sigstore and PyPI."""

import json
import time

import pytest
from pypi_attestations import VerificationError

from support.identity import GitHub, Sigstore
from support.releases import make_sdist
from support.servers import Reply
from support.wheels import make_wheel

SIGN = "--sigstore-trust-config=trust.json"


@pytest.fixture
def pypi(pypi, serve, actions, dist, tmp_path):
    pypi.github = GitHub()
    pypi.sigstore = Sigstore(pypi.github)
    (tmp_path / "trust.json").write_text(pypi.sigstore.trust_config(serve(pypi.sigstore).url))
    pypi.env = actions.env(ref="refs/tags/v1.0", **pypi.github.env(serve(pypi.github).url))
    make_wheel(dist)
    make_sdist(dist)
    return pypi


def test_each_file_goes_up_with_an_attestation_that_verifies(upload, pypi, actions, dist):
    result = upload(pypi, SIGN, "--verbose")

    assert len(pypi.files) == len(pypi.sigstore.logged) == len(list(dist.iterdir())) == 2
    for name, file in pypi.files.items():
        (attestation,) = json.loads(file.form["attestations"][0])
        digest = file.form["sha256_digest"][0]
        pypi.sigstore.verify(attestation, name, digest, "acme/library", "wheels.yml")
    for wrong in (("0" * 64, "acme/library", "wheels.yml"), (digest, "acme/library", "other.yml")):
        with pytest.raises(VerificationError):
            pypi.sigstore.verify(attestation, name, *wrong)
    assert pypi.burnt == list(pypi.minted) != []
    shown = result.output + actions.summary + str(actions.outputs)
    assert not any(each in shown for each in (*pypi.minted, *pypi.github.issued, GitHub.bearer))


def test_a_token_is_renewed_before_it_expires(upload, pypi):
    pypi.token_life = 3
    pypi.before_upload = lambda name: time.sleep(1.1 * name.endswith(".whl"))
    upload(pypi)
    assert len(pypi.minted) >= 2
    assert len(pypi.attempts) == len(pypi.files) == 2


def test_a_token_that_expires_during_an_upload_is_replaced(upload, pypi):
    pypi.before_upload = lambda _: pypi.minted.clear() if len(pypi.attempts) == 2 else None
    upload(pypi)
    assert (len(pypi.attempts), len(pypi.files)) == (3, 2)


def test_a_lost_mint_is_retried_with_a_new_identity(upload, pypi, serve):
    def lose_the_first(request):
        reply = pypi(request)
        return None if "mint" in request.path and len(pypi.minted) == 1 else reply

    upload(pypi, url=f"{serve(lose_the_first).url}/legacy/")
    assert len(pypi.github.issued) == len(pypi.files) == 2


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ("torchship/actions/.github/workflows/publish.yml@v1", "another repository's reusable"),
        ("acme/library/.github/workflows/inner.yml@refs/tags/v1.0", "refuse the attestations"),
    ],
)
def test_a_reusable_workflow_is_explained(upload, pypi, job, message):
    pypi.github.claims["job_workflow_ref"] = job
    log = upload(pypi, SIGN, expect=4).output
    assert message in log and "a job of the calling workflow" in log
    assert (pypi.minted, pypi.sigstore.logged, pypi.attempts) == ({}, [], [])


def test_an_unregistered_job_sees_its_claims_and_signs_nothing(upload, pypi):
    pypi.github.claims["environment"] = "staging"
    log = upload(pypi, SIGN, expect=5).output
    assert "invalid-publisher" in log and "environment: staging" in log
    assert pypi.sigstore.logged == []


@pytest.mark.parametrize(
    ("event", "code", "message"),
    [
        ("push", 2, "lacks `id-token: write`"),
        ("pull_request", 2, "from a fork"),
        ("pull_request_target", 4, "refuses trusted publishing from `pull_request_target`"),
        (None, 2, "Set TORCHSHIP_TOKEN"),
    ],
)
def test_a_job_without_an_identity_is_told_why(upload, pypi, actions, event, code, message):
    fork = {"pull_request": {"head": {"repo": {"full_name": "someone/library"}}}}
    pypi.env = actions.env(event, payload=fork) if event else {}
    assert message in upload(pypi, expect=code).output


def test_a_server_without_trusted_publishing(upload, pypi):
    pypi.github = None
    assert "does not offer trusted publishing" in upload(pypi, expect=5).output


def test_nothing_is_sent_unsigned_when_signing_fails(upload, pypi, serve, tmp_path):
    broken = serve(lambda _: Reply(400, '{"message": "not today"}'))
    (tmp_path / "trust.json").write_text(pypi.sigstore.trust_config(broken.url))
    log = upload(pypi, SIGN, expect=5).output
    assert "not today" in log and "--no-attestations" in log
    (tmp_path / "trust.json").write_text("{}")
    assert "not a Sigstore client trust config" in upload(pypi, SIGN, expect=2).output
    assert pypi.attempts == []
    upload(pypi, SIGN, "--no-attestations")
    assert not any("attestations" in file.form for file in pypi.files.values())
