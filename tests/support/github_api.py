"""A strict stand-in for GitHub's releases, issues and Pages deployments, after its REST manual.

    github = GitHubApi(serve)
    github.tags.add("v1.0")
    torchship("publish-release", env=github.env)        # or ci.run(..., api=github.url)

As on GitHub, the API, uploads, the website and the storage of assets are four hosts.
"""

import hashlib
import itertools
import json
import re
import threading
import time
from dataclasses import dataclass, field
from urllib.parse import parse_qs, parse_qsl, quote

from support.servers import Reply

FILE_LIMIT, ASSET_LIMIT, BODY_LIMIT = 2 << 30, 1000, 125_000
_BEARER, _IDENTITY = "the-runners-request-token", "the-jobs-identity-token"
ISSUE_LIMITS = {"title": 256, "body": 65_536}
BOT = {"login": "github-actions[bot]", "type": "Bot"}
_ISSUE_CHOICES = {
    "state": ("open", "closed"),
    "state_reason": ("completed", "not_planned", "duplicate", "reopened", None),
}
_FIELDS = {"tag_name", "target_commitish", "name", "body", "draft", "prerelease", "make_latest"}


@dataclass
class Asset:
    id: int
    name: str
    data: bytes = field(repr=False)
    state: str = "uploaded"


@dataclass
class Release:
    id: int
    tag_name: str
    name: str = ""
    body: str | None = None
    draft: bool = False
    prerelease: bool = False
    make_latest: str = "true"
    immutable: bool = False
    assets: dict = field(default_factory=dict)

    def hashes(self):
        return {name: hashlib.sha256(each.data).hexdigest() for name, each in self.assets.items()}


@dataclass
class Issue:
    number: int
    title: str
    body: str | None = None
    user: dict = field(default_factory=BOT.copy)
    state: str = "open"
    state_reason: str | None = None
    is_pull_request: bool = False
    comments: list = field(default_factory=list)

    def json(self):
        shown = ("number", "title", "body", "user", "state", "state_reason")
        more = {"pull_request": {"merged_at": None}} if self.is_pull_request else {}
        return {"id": 9000 + self.number, **{name: getattr(self, name) for name in shown}, **more}


def answer(status, content, **headers):
    content = {"message": content} if isinstance(content, str) else content
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Reply(status, json.dumps(content), {"Content-Type": "application/json", **headers})


def invalid(code, message=None):
    error = {"code": code, **({"message": message} if message else {})}
    return answer(422, {"message": "Validation Failed", "errors": [error]})


def primary_limit(status, seconds):
    reset = int(time.time()) + seconds
    return answer(
        status, "API rate limit exceeded", X_RateLimit_Remaining=0, X_RateLimit_Reset=reset
    )


def secondary_limit(status, seconds=None):
    wait = {} if seconds is None else {"Retry_After": seconds}
    text = "You have exceeded a secondary rate limit."
    return answer(status, text, X_RateLimit_Remaining=900, **wait)


def _refusal(fields, allowed):
    """Of the fields of an issue or a comment."""
    if fields.keys() - allowed or fields.get("title") == "":
        return invalid("invalid")
    if any(name in fields and fields[name] not in c for name, c in _ISSUE_CHOICES.items()):
        return invalid("invalid")
    for name, limit in ISSUE_LIMITS.items():
        if len(fields.get(name) or "") > limit:
            return invalid("custom", f"{name} is too long (maximum is {limit} characters)")
    return None


def _issue(request):
    allowed = request.headers["Authorization"] == f"Bearer {_BEARER}" and request.query
    return answer(200, {"value": _IDENTITY}) if allowed else Reply(401)


class GitHubApi:
    """`fault(request)` may return a `Reply` to send in place of the answer, or one of:

    'lose': the request is carried out, and the connection closed.
    'starter': an upload leaves an empty asset in that state, and gets a 502.
    'corrupt': an upload is stored with other bytes.
    """

    def __init__(self, serve, name="acme/library"):
        self.name = name
        self.tokens = {"github-token": "write", "read-token": "read"}
        self.tags, self.releases, self.deployments = set(), [], []
        self.issues, self.has_issues = [], True
        self.private = self.immutable = False
        self.digests = True
        self.renamed = r"[^\w.+@-]"
        self.statuses = ["deployment_in_progress", "succeed"]
        self.fault = lambda request: None
        self.changes, self.downloads = [], []
        self._ids, self._lock = itertools.count(1), threading.RLock()
        self.url = serve(lambda request: self._guarded(request, self._api)).url
        self._uploads = serve(lambda request: self._guarded(request, self._upload)).url
        self.website, self._storage = serve(self._website).url, serve(self._stored).url
        self.env = {"GITHUB_API_URL": self.url, "TORCHSHIP_GITHUB_TOKEN": "github-token"}
        # What `id-token: write` adds to a job.
        self.identity = {
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{serve(_issue).url}/token?api-version=2.0",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": _BEARER,
        }

    def add(self, tag, files=(), **fields):
        """A release as somebody else made it. `files` are paths, or bytes by name."""
        release = Release(next(self._ids), tag, **fields)
        self.releases.append(release)
        self.tags |= set() if release.draft else {tag}
        named = files if isinstance(files, dict) else {f.name: f.read_bytes() for f in files}
        release.assets = {name: Asset(next(self._ids), name, data) for name, data in named.items()}
        return release

    def add_issue(self, title, **fields):
        self.issues.append(Issue(len(self.issues) + 1, title, **fields))
        return self.issues[-1]

    def _slug(self, release):
        return f"untagged-{release.id:020x}" if release.draft else quote(release.tag_name)

    def _release_json(self, release):
        shown = ("id", "tag_name", "name", "body", "draft", "prerelease", "immutable")
        uploads = f"{self._uploads}/repos/{self.name}/releases/{release.id}/assets"
        return {
            **{name: getattr(release, name) for name in shown},
            "html_url": f"{self.website}/{self.name}/releases/tag/{self._slug(release)}",
            "upload_url": uploads + "{?name,label}",
        }

    def _asset_json(self, release, asset):
        digest = self.digests and asset.state == "uploaded"
        folder = f"{self.website}/{self.name}/releases/download/{self._slug(release)}"
        return {
            **{name: getattr(asset, name) for name in ("id", "name", "state")},
            "size": len(asset.data),
            "digest": f"sha256:{hashlib.sha256(asset.data).hexdigest()}" if digest else None,
            "browser_download_url": f"{folder}/{quote(asset.name)}",
        }

    def _guarded(self, request, handle):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if isinstance(fault := self.fault(request), Reply):
            return fault
        if token and token not in self.tokens:
            return answer(401, "Bad credentials")
        if not request.headers.get("User-Agent"):
            return answer(403, "Please make sure your request has a User-Agent header")
        if request.headers.get("X-GitHub-Api-Version", "2022-11-28") != "2022-11-28":
            return answer(400, "Bad Request")
        found = re.fullmatch(rf"/repos/{self.name}(/.*)?", request.path, re.IGNORECASE)
        if not found or (self.private and not token):
            return answer(404, "Not Found")
        request.writes, request.fault = self.tokens.get(token) == "write", fault
        if request.method != "GET" and not request.writes:
            return answer(403, "Resource not accessible by integration")
        with self._lock:
            reply = handle(request, found[1] or "") or answer(404, "Not Found")
            if request.method != "GET":
                self.changes.append((request.method, found[1]))
        return None if fault == "lose" else reply

    def _page(self, request, items):
        query = dict(parse_qsl(request.query))
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        link = f'<{self.url}{request.path}?per_page={size}&page={page + 1}>; rel="next"'
        more = {"Link": link} if len(items) > page * size else {}
        return answer(200, items[(page - 1) * size :][:size], **more)

    def _published(self, tag):
        return next((r for r in self.releases if r.tag_name == tag and not r.draft), None)

    def _api(self, request, path):
        visible = [each for each in self.releases if request.writes or not each.draft]
        match request.method, path.split("/")[1:]:
            case "GET", []:
                page = f"{self.website}/{self.name}"
                return answer(
                    200, {"full_name": self.name, "html_url": page, "private": self.private}
                )
            case "GET", ["tags"]:
                return self._page(request, [{"name": tag} for tag in sorted(self.tags)])
            case "GET", ["git", "ref", "tags", *tag] if "/".join(tag) in self.tags:
                return answer(200, {"ref": f"refs/tags/{'/'.join(tag)}"})
            case "GET", ["releases"]:
                return self._page(request, [self._release_json(each) for each in visible[::-1]])
            case "GET", ["releases", "tags", *tag]:
                release = self._published("/".join(tag))
                return release and answer(200, self._release_json(release))
            case "POST", ["releases"]:
                return self._edit(None, json.loads(request.body))
            case _, ["releases", "assets", number]:
                held = ((r, a) for r in visible for a in r.assets.values() if str(a.id) == number)
                return (found := next(held, None)) and self._asset(request, *found)
            case _, ["releases", number, *rest]:
                release = next((each for each in visible if str(each.id) == number), None)
                return release and self._release(request, release, rest)
            case _, ["pages", "deployments", *rest]:
                return self._pages(request, rest)
            case _, ["issues", *rest]:
                return self._issues(request, rest)
        return None

    def _issues(self, request, rest):
        if request.method == "GET" and not rest:
            state = dict(parse_qsl(request.query)).get("state", "open")
            if state not in ("open", "closed", "all"):
                return invalid("invalid")
            listed = [each.json() for each in self.issues[::-1] if state in (each.state, "all")]
            return self._page(request, listed)
        if not self.has_issues:
            return answer(410, "Issues are disabled for this repo")
        fields = json.loads(request.body or "{}")
        issue = next((each for each in self.issues if rest[:1] == [str(each.number)]), None)
        match request.method, rest:
            case "POST", []:
                refusal = _refusal({"title": "", **fields}, {"title", "body"})
                return refusal or answer(201, self.add_issue(**fields).json())
            case "PATCH", [_] if issue:
                if refusal := _refusal(fields, {"title", "body", *_ISSUE_CHOICES}):
                    return refusal
                if fields.get("state", issue.state) == issue.state:
                    fields.pop("state_reason", None)
                vars(issue).update(fields)
                return answer(200, issue.json())
            case "POST", [_, "comments"] if issue:
                if refusal := _refusal(fields, {"body"}) or (
                    not fields.get("body") and invalid("missing_field")
                ):
                    return refusal
                issue.comments.append(fields["body"])
                return answer(201, {"id": next(self._ids), "user": BOT, **fields})
        return None

    def _release(self, request, release, rest):
        match request.method, rest:
            case "GET", []:
                return answer(200, self._release_json(release))
            case "GET", ["assets"]:
                return self._page(
                    request, [self._asset_json(release, a) for a in release.assets.values()]
                )
            case "PATCH", []:
                return self._edit(release, json.loads(request.body))
            case "DELETE", []:
                self.releases.remove(release)
                return Reply(204)
        return None

    def _edit(self, release, fields):
        if fields.keys() - _FIELDS or not (release or fields.get("tag_name")):
            return invalid("invalid")
        if fields.get("make_latest", "true") not in ("true", "false", "legacy"):
            return invalid("invalid")
        if len(fields.get("body") or "") > BODY_LIMIT:
            return invalid("custom", "body is too long (maximum is 125000 characters)")
        if release and release.draft:
            fields.setdefault("tag_name", self._slug(release))
        if release and release.immutable and (fields.get("draft") or "tag_name" in fields):
            return invalid("custom", "The release is immutable")
        draft = fields.get("draft", bool(release and release.draft))
        if not draft and self._published(fields.get("tag_name")) not in (None, release):
            return invalid("already_exists")
        status, was_public = 200 if release else 201, release and not release.draft
        release = release or self.add(fields["tag_name"], draft=True)
        vars(release).update(fields, draft=draft)
        if not (draft or was_public):
            release.immutable = self.immutable
            self.tags.add(release.tag_name)
        return answer(status, self._release_json(release))

    def _asset(self, request, release, asset):
        if request.method == "DELETE":
            if release.immutable:
                return answer(422, "Cannot delete asset from an immutable release")
            del release.assets[asset.name]
            return Reply(204)
        if request.headers.get("Accept") == "application/octet-stream":
            return Reply(302, headers={"Location": f"{self._storage}/{asset.id}"})
        return answer(200, self._asset_json(release, asset))

    def _upload(self, request, path):
        release = next((r for r in self.releases if path == f"/releases/{r.id}/assets"), None)
        if not release or request.method != "POST":
            return None
        if not (request.headers.get("Content-Type") and request.body):
            return answer(400, "Bad Content-Length or Content-Type")
        if release.immutable:
            return answer(422, "Cannot upload assets to an immutable release.")
        name = re.sub(self.renamed, ".", parse_qs(request.query)["name"][0]).strip(".")
        if name in release.assets:
            return invalid("already_exists")
        if len(request.body) >= FILE_LIMIT:
            return invalid("custom", f"size must be less than {FILE_LIMIT}")
        if len(release.assets) >= ASSET_LIMIT:
            return invalid("custom", "file_count limited to 1000 assets per release")
        asset = release.assets[name] = Asset(next(self._ids), name, request.body)
        if request.fault == "starter":
            asset.data, asset.state = b"", "starter"
            return answer(502, "Bad Gateway")
        if request.fault == "corrupt":
            asset.data = asset.data[::-1]
        return answer(201, self._asset_json(release, asset))

    def _pages(self, request, rest):
        if request.method == "GET":
            if rest not in ([each["pages_build_version"]] for each in self.deployments):
                return None
            status = self.statuses.pop(0) if self.statuses[1:] else self.statuses[0]
            return answer(200, {"status": status})
        asked = json.loads(request.body)
        if not (isinstance(asked.get("artifact_id"), int) and asked.get("oidc_token") == _IDENTITY):
            return answer(400, "Bad Request")
        if not re.fullmatch(r"[0-9a-f]{40}", version := asked.get("pages_build_version", "")):
            return None
        self.deployments.append(asked)
        status = f"{self.url}/repos/{self.name}/pages/deployments/{version}/status"
        return answer(200, {"id": version, "status_url": status, "page_url": f"{self.website}/"})

    def _website(self, request):
        found = re.fullmatch(rf"/{self.name}/releases/download/(.+)/([^/]+)", request.path)
        release = found and not self.private and self._published(found[1])
        asset = release and release.assets.get(found[2])
        if not asset or asset.state != "uploaded":
            return Reply(404)
        return Reply(302, headers={"Location": f"{self._storage}/{asset.id}"})

    def _stored(self, request):
        if "Authorization" in request.headers:
            return Reply(400, "Only one auth mechanism allowed")
        with self._lock:
            assets = {f"/{a.id}": a for r in self.releases for a in r.assets.values()}
        if not (asset := assets.get(request.path)):
            return Reply(404)
        self.downloads.append(asset.name)
        return Reply(200, asset.data, {"Content-Type": "application/octet-stream"})
