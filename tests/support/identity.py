"""Stand-ins for GitHub's identity tokens and for Sigstore. Keys and signatures are real.

The Sigstore client signs against them, and its verifier judges the result.
"""

import base64
import datetime
import hashlib
import json
import secrets
import struct
import time
from urllib.parse import parse_qs

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.servers import Reply

ISSUER = "https://token.actions.githubusercontent.com"
WORKFLOW = "acme/library/.github/workflows/wheels.yml@refs/tags/v1.0"
_DER, _PEM = serialization.Encoding.DER, serialization.Encoding.PEM
_ECDSA = ec.ECDSA(hashes.SHA256())


def _new_key():
    return ec.generate_private_key(ec.SECP256R1())


def _public(key):
    return key.public_key().public_bytes(_DER, serialization.PublicFormat.SubjectPublicKeyInfo)


def _key_id(key):
    return hashlib.sha256(_public(key)).digest()


def _b64(data):
    return base64.b64encode(data).decode()


def _canonical(document):
    return json.dumps(document, sort_keys=True, separators=(",", ":")).encode()


def _der(tag, data):
    return bytes([tag, *[0x81] * (len(data) > 127), len(data)]) + data


def _sized(data, width=2):
    return len(data).to_bytes(width) + data


class GitHub:
    """A handler for `serve`. `claims` describe the job, and `issued` holds every token."""

    bearer = "the-runners-request-token"

    def __init__(self):
        self._key = _new_key()
        self.issued = []
        self.claims = {
            "sub": "repo:acme/library:environment:pypi",
            "repository": "acme/library",
            "environment": "pypi",
            "ref": "refs/tags/v1.0",
            "workflow_ref": WORKFLOW,
            "job_workflow_ref": WORKFLOW,
        }

    def env(self, url):
        """What `id-token: write` adds to a job."""
        return {
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{url}/token?api-version=2.0",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": self.bearer,
        }

    def __call__(self, request):
        query = parse_qs(request.query)
        if request.headers["Authorization"] != f"Bearer {self.bearer}":
            return Reply(401)
        if "api-version" not in query:
            return Reply(400)
        now = int(time.time())
        claims = {"iss": ISSUER, "aud": query["audience"][0], "iat": now, "exp": now + 300}
        claims |= {"jti": secrets.token_hex(8), **self.claims}
        self.issued.append(jwt.encode(claims, self._key, "ES256"))
        return Reply(200, json.dumps({"value": self.issued[-1]}))

    def verified(self, token, audience):
        return jwt.decode(token, self._key.public_key(), ["ES256"], audience=audience)


def _certificate(subject, public_key, extensions, serial, start):
    builder = x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string("CN=sigstore,O=tests"),
        subject_name=x509.Name.from_rfc4514_string(subject),
        public_key=public_key,
        serial_number=serial,
        not_valid_before=start - datetime.timedelta(minutes=1),
        not_valid_after=start + datetime.timedelta(minutes=60 if subject else 10),
    )
    for extension, critical in extensions:
        builder = builder.add_extension(extension, critical)
    return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(public_key), False)


def _usage(*, authority):
    return x509.KeyUsage(not authority, *[False] * 4, authority, authority, False, False)


def _extension(oid, value):
    return x509.UnrecognizedExtension(x509.ObjectIdentifier(oid), value), False


class Sigstore:
    """A handler for `serve` that is both Fulcio and Rekor. `logged` holds the log's entries."""

    def __init__(self, github):
        self._github = github
        self._authority, self._ct, self._log = _new_key(), _new_key(), _new_key()
        self.logged = []
        extensions = [(x509.BasicConstraints(True, None), True), (_usage(authority=True), True)]
        now = datetime.datetime.now(datetime.UTC)
        root = _certificate("CN=sigstore,O=tests", self._authority.public_key(), extensions, 1, now)
        self._root = root.sign(self._authority, hashes.SHA256())

    def trust_config(self, url):
        always = {"validFor": {"start": "2020-01-01T00:00:00Z"}}
        service = [{"url": url, "majorApiVersion": 1, "operator": "tests", **always}]

        def log(key):
            public = {"rawBytes": _b64(_public(key)), "keyDetails": "PKIX_ECDSA_P256_SHA_256"}
            known = {"publicKey": public | always, "logId": {"keyId": _b64(_key_id(key))}}
            return [{"baseUrl": url, "hashAlgorithm": "SHA2_256", **known}]

        authority = {
            "subject": {"organization": "tests", "commonName": "sigstore"},
            "uri": url,
            "certChain": {"certificates": [{"rawBytes": _b64(self._root.public_bytes(_DER))}]},
        }
        kind = "application/vnd.dev.sigstore"
        root = {
            "mediaType": f"{kind}.trustedroot+json;version=0.1",
            "tlogs": log(self._log),
            "ctlogs": log(self._ct),
            "certificateAuthorities": [authority | always],
            "timestampAuthorities": [],
        }
        signing = {
            "mediaType": f"{kind}.signingconfig.v0.2+json",
            "caUrls": service,
            "rekorTlogUrls": service,
            "rekorTlogConfig": {"selector": "ANY"},
            "tsaConfig": {"selector": "ANY"},
        }
        media = f"{kind}.clienttrustconfig.v0.1+json"
        return json.dumps({"mediaType": media, "trustedRoot": root, "signingConfig": signing})

    def _certify(self, request):
        claims = self._github.verified(request.headers["Authorization"].split()[1], "sigstore")
        asked = base64.b64decode(json.loads(request.body)["certificateSigningRequest"])
        csr = x509.load_pem_x509_csr(asked)
        assert csr.is_signature_valid
        signer = x509.UniformResourceIdentifier(f"https://github.com/{claims['job_workflow_ref']}")
        facts = {
            8: ISSUER,
            12: f"https://github.com/{claims['repository']}",
            13: "0" * 40,
            14: claims["ref"],
            18: f"https://github.com/{claims['workflow_ref']}",
        }
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._authority.public_key())
        extensions = [
            (_usage(authority=False), True),
            (x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.CODE_SIGNING]), False),
            (x509.SubjectAlternativeName([signer]), True),
            (issuer, False),
            *(_extension(f"1.3.6.1.4.1.57264.1.{n}", _der(12, facts[n].encode())) for n in facts),
        ]
        now = datetime.datetime.now(datetime.UTC)
        draft = _certificate("", csr.public_key(), extensions, x509.random_serial_number(), now)
        # RFC 6962: the certificate carries the log's signature over the rest of itself.
        rest = draft.sign(self._authority, hashes.SHA256()).tbs_certificate_bytes
        stamp = struct.pack("!Q", int(time.time()) * 1000)
        signed = b"\0\0" + stamp + b"\0\1" + _key_id(self._authority) + _sized(rest, 3) + b"\0\0"
        sct = (
            b"\0" + _key_id(self._ct) + stamp + b"\0\0\4\3" + _sized(self._ct.sign(signed, _ECDSA))
        )
        proof = _extension("1.3.6.1.4.1.11129.2.4.2", _der(4, _sized(_sized(sct))))
        leaf = draft.add_extension(*proof).sign(self._authority, hashes.SHA256())
        chain = [each.public_bytes(_PEM).decode() for each in (leaf, self._root)]
        return {"signedCertificateEmbeddedSct": {"chain": {"certificates": chain}}}

    def _enter(self, request):
        """Each entry is the only leaf of a tree of its own."""
        proposed = json.loads(request.body)["spec"]["proposedContent"]
        envelope = json.loads(proposed["envelope"])

        def digest(data):
            return {"algorithm": "sha256", "value": hashlib.sha256(data).hexdigest()}

        signature = envelope["signatures"][0]["sig"]
        spec = {
            "envelopeHash": digest(proposed["envelope"].encode()),
            "payloadHash": digest(base64.b64decode(envelope["payload"])),
            "signatures": [{"signature": signature, "verifier": proposed["verifiers"][0]}],
        }
        body = _canonical({"apiVersion": "0.0.1", "kind": "dsse", "spec": spec})
        entry = {"body": _b64(body), "integratedTime": int(time.time())}
        entry |= {"logID": _key_id(self._log).hex(), "logIndex": len(self.logged) + 1}
        self.logged.append(entry)
        root = hashlib.sha256(b"\0" + body).digest()
        note = f"rekor - 1\n1\n{_b64(root)}\n"
        seal = _b64(_key_id(self._log)[:4] + self._log.sign(note.encode(), _ECDSA))
        proof = {"logIndex": 0, "treeSize": 1, "hashes": [], "rootHash": root.hex()}
        verification = {
            "signedEntryTimestamp": _b64(self._log.sign(_canonical(entry), _ECDSA)),
            "inclusionProof": {**proof, "checkpoint": f"{note}\n\u2014 rekor {seal}\n"},
        }
        return {root.hex(): {**entry, "verification": verification}}

    def __call__(self, request):
        routes = {"/api/v2/signingCert": self._certify, "/api/v1/log/entries": self._enter}
        return Reply(201, json.dumps(routes[request.path.rstrip("/")](request)))

    def verify(self, attestation, filename, sha256, repository, workflow):
        """PyPI's own check, with this root of trust in place of the public one."""
        from unittest import mock

        from pypi_attestations import Attestation, Distribution, GitHubPublisher
        from sigstore.models import ClientTrustConfig
        from sigstore.verify import Verifier

        root = ClientTrustConfig.from_json(self.trust_config("http://127.0.0.1")).trusted_root
        with mock.patch.object(Verifier, "production", lambda **_: Verifier(trusted_root=root)):
            Attestation.model_validate_json(json.dumps(attestation)).verify(
                GitHubPublisher(repository=repository, workflow=workflow),
                Distribution(name=filename, digest=sha256),
            )
