"""A stand-in for PyPI: its upload rules, its simple index and trusted publishing."""

import base64
import datetime
import email
import hashlib
import json
import re
import secrets
import time
from collections import defaultdict
from dataclasses import dataclass, field

import jwt
import trove_classifiers
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from support import warehouse_rules
from support.servers import Reply
from support.warehouse_rules import RefusalError, require

_REQUIRED = {":action", "protocol_version", "content", "filetype", "pyversion", "sha256_digest"}
_REQUIRED |= {"metadata_version", "name", "version"}
# PyPI drops a misspelt field without a word. Here it is refused, so that a test sees it.
_OPTIONAL = """attestations author author_email blake2_256_digest classifiers comment description
description_content_type download_url dynamic home_page keywords license license_expression
license_file maintainer maintainer_email md5_digest obsoletes_dist platform project_urls
provides_dist provides_extra requires_dist requires_external requires_python summary
supported_platform"""


@dataclass
class File:
    data: bytes
    form: dict = field(default_factory=dict)
    uploaded: datetime.datetime = field(default_factory=lambda: datetime.datetime.now(datetime.UTC))


def _release(filename):
    parse = parse_wheel_filename if filename.endswith(".whl") else parse_sdist_filename
    return parse(filename)[:2]


def _parse_form(request):
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    form, filename = defaultdict(list), ""
    for part in email.message_from_bytes(head + request.body).get_payload():
        value = part.get_payload(decode=True)
        name = part.get_param("name", header="Content-Disposition")
        form[name].append(value if name == "content" else value.decode())
        filename = part.get_filename() or filename
    return dict(form), filename


class Warehouse:
    """A handler for `serve`. `before_upload(filename)` may return a reply to give instead.

    A trusted publisher creates one project, if `has_pending_publisher`. `empty` holds projects
    with no file, and `untrusting` those that do not list the publisher.
    """

    token = "pypi-a-long-lived-api-token"
    repository, workflow, environment = "acme/library", "wheels.yml", "pypi"

    def __init__(self, github=None, sigstore=None):
        self.github, self.sigstore = github, sigstore
        self.files, self.deleted, self.attempts = {}, set(), []
        self.minted, self.burnt, self._spent = {}, [], set()
        self.token_life, self.quota, self.shows_times = 900, 10 * 2**30, True
        self.has_pending_publisher, self.empty, self.untrusting = True, set(), set()
        self.before_upload = lambda filename: None
        self.classifiers = set(trove_classifiers.classifiers)

    def hold(self, path, days_old=0):
        self.files[path.name] = File(path.read_bytes())
        self.files[path.name].uploaded -= datetime.timedelta(days_old)

    def __call__(self, request):
        if request.path.startswith("/files/"):
            file = self.files.get(request.path.removeprefix("/files/"))
            return Reply(200, file.data) if file else Reply(404)
        if found := re.fullmatch(r"/simple/([^/]+)/", request.path):
            return self._page(found[1])
        if request.path.startswith("/pypi"):
            return Reply(200, "\n".join(self.classifiers))
        routes = {
            ("GET", "/simple/"): lambda _: Reply(200),
            ("POST", "/legacy"): lambda _: Reply(308, headers={"Location": "/legacy/"}),
            ("POST", "/legacy/"): self._upload,
        }
        if self.github:
            routes["GET", "/_/oidc/audience"] = lambda _: Reply(200, '{"audience": "pypi"}')
            routes["POST", "/_/oidc/mint-token"] = self._mint
            routes["POST", "/_/oidc/burn-token"] = self._burn
        return routes.get((request.method, request.path), lambda _: Reply(404))(request)

    def _page(self, project):
        listed = [
            {
                "filename": name,
                "url": f"/files/{name}",
                "hashes": {"sha256": hashlib.sha256(file.data).hexdigest()},
                "size": len(file.data),
                "upload-time": f"{file.uploaded:%Y-%m-%dT%H:%M:%SZ}" if self.shows_times else None,
            }
            for name, file in self.files.items()
            if _release(name)[0] == project
        ]
        page = json.dumps({"meta": {"api-version": "1.1"}, "name": project, "files": listed})
        kind = {"Content-Type": "application/vnd.pypi.simple.v1+json"}
        return Reply(200, page, kind) if self._has(project) else Reply(404)

    def _has(self, project):
        return project in self.empty or any(_release(name)[0] == project for name in self.files)

    def _create(self, project):
        require(self.has_pending_publisher, "Non-user identities cannot create new projects.")
        self.has_pending_publisher = False
        self.empty.add(project)

    def _mint(self, request):
        def refuse(code):
            return Reply(422, json.dumps({"errors": [{"code": code, "description": "refused"}]}))

        try:
            claims = self.github.verified(json.loads(request.body)["token"], "pypi")
        except jwt.PyJWTError:
            return refuse("invalid-token")
        if claims["jti"] in self._spent:
            return refuse("invalid-reuse-token")
        self._spent.add(claims["jti"])
        workflow = f"{self.repository}/.github/workflows/{self.workflow}"
        said = (claims["job_workflow_ref"].partition("@")[0], claims.get("environment"))
        if said != (workflow, self.environment):
            return refuse("invalid-publisher")
        token = f"pypi-minted-{secrets.token_hex(8)}"
        self.minted[token] = expires = time.time() + self.token_life
        return Reply(200, json.dumps({"success": True, "token": token, "expires": expires}))

    def _burn(self, request):
        self.burnt.append(json.loads(request.body)["token"])
        return Reply(202)

    def _upload(self, request):
        form, filename = _parse_form(request)
        self.attempts.append(filename)
        if reply := self.before_upload(filename):
            return reply
        login = base64.b64decode(request.headers.get("Authorization", "")[6:]).decode()
        user, _, token = login.partition(":")
        trusted = self.minted.get(token, 0) > time.time() and token not in self.burnt
        if user != "__token__" or not (trusted or token == self.token):
            return Reply(403, "Invalid or non-existent authentication information.")
        try:
            self._check_form(form, filename)
            project = _release(filename)[0]
            if trusted and project in self.untrusting:
                return Reply(403, f"OIDC scoped token is not valid for project '{project}'")
            if trusted and not self._has(project):
                self._create(project)
            data = form.pop("content")[0]
            if filename in self.files and self.files[filename].data == data:
                return Reply(200)
            warehouse_rules.check(form, filename, data)
            self._check_release(filename, data)
            self._check_attestations(form, filename, trusted)
        except RefusalError as refusal:
            page = f"<html><head><title>400</title></head><body><h1>400</h1>{refusal}</body></html>"
            return Reply(400, page, {"Content-Type": "text/html"})
        self.files[filename] = File(data, form)
        return Reply(200)

    def _check_form(self, form, filename):
        require(form.keys() >= _REQUIRED, f"Missing {_REQUIRED - form.keys()}.")
        unknown = form.keys() - _REQUIRED - set(_OPTIONAL.split())
        require(not unknown, f"Unknown {unknown}.")
        one = {name: values[0] for name, values in form.items()}
        require((one[":action"], one["protocol_version"]) == ("file_upload", "1"), "Bad action.")
        require(hashlib.sha256(one["content"]).hexdigest() == one["sha256_digest"], "Bad digest.")
        require(len(one["content"]) <= 100 * 2**20, "File too large.")
        name, version = _release(filename)
        stated = (canonicalize_name(one["name"]), Version(one["version"]))
        require(stated == (name, version), "The file name and the metadata disagree.")
        require(filename.startswith(f"{name.replace('-', '_')}-"), "Normalize the file name.")
        require(not version.local, "Local versions are not allowed.")
        wheel = filename.endswith(".whl")
        kind = ("bdist_wheel", filename.split("-")[-3]) if wheel else ("sdist", "source")
        require((one["filetype"], one["pyversion"]) == kind, "Wrong file type.")

    def _check_release(self, filename, data):
        require(filename not in self.files, "File already exists.")
        require(filename not in self.deleted, "This filename was used by a file since deleted.")
        used = sum(len(file.data) for file in self.files.values())
        require(used + len(data) <= self.quota, "Project size too large.")
        now = datetime.datetime.now(datetime.UTC)
        for name, file in self.files.items():
            require(file.data != data, "File already exists.")
            sources = not name.endswith(".whl") and not filename.endswith(".whl")
            require(not sources or _release(name) != _release(filename), "Only one sdist.")
            closed = _release(name) == _release(filename) and (now - file.uploaded).days >= 14
            require(not closed, "Uploading new files to releases older than 14 days is refused.")

    def _check_attestations(self, form, filename, trusted):
        from pypi_attestations import VerificationError

        for attestation in json.loads(form.get("attestations", ["[]"])[0]):
            require(trusted, "Attestations are only supported with trusted publishing.")
            subject = (filename, form["sha256_digest"][0])
            try:
                self.sigstore.verify(attestation, *subject, self.repository, self.workflow)
            except VerificationError as error:
                raise RefusalError(f"Invalid attestations supplied: {error}") from error
