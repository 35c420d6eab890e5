"""What a runner and its actions ask of GitHub during a job: actions, logs, artifacts and caches."""

import io
import json
import re
import shutil
import tarfile
import uuid
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

from support.servers import Reply, Request, Server

Message = dict[str, Any]
DEFAULT_BRANCH = "refs/heads/main"


class ConflictError(Exception):
    """The name is taken."""


@dataclass
class Received:
    """What the runner has sent about one job."""

    log: bytes = b""
    summary: bytes = b""
    completion: Message = field(default_factory=dict)


@dataclass
class Stored:
    """An artifact or a cache entry. `scope` is a run and its attempt, or a ref and a version."""

    name: str
    scope: tuple[Any, Any]
    number: int
    blob: str = field(default_factory=lambda: uuid.uuid4().hex)
    size: str = ""


class Services:
    """`find` gives the folder of an action's repository. Artifacts are unpacked in `store`."""

    def __init__(self, store: Path, find: Callable[[str], Path | None]) -> None:
        self.run, self.attempt, self.ref = 0, 1, DEFAULT_BRANCH
        self.received = Received()
        self.enabled_workflows: list[str] = []
        self._store, self._find = store, find
        self._artifacts: list[Stored] = []
        self._caches: list[Stored] = []
        self._blocks: dict[tuple[str, str], bytes] = {}
        self._calls: dict[str, Callable[[Message], Message]] = {
            "actions": self._resolve_actions,
            "completejob": self._complete,
            "GetJobLogsSignedBlobURL": lambda _: self._place("logs_url", "log"),
            "GetStepLogsSignedBlobURL": lambda _: self._place("logs_url", "dropped"),
            "GetStepSummarySignedBlobURL": lambda _: self._place("summary_url", "summary"),
            "CreateArtifact": self._create_artifact,
            "FinalizeArtifact": self._finish_artifact,
            "ListArtifacts": self._list_artifacts,
            "GetSignedArtifactURL": lambda asked: {"signed_url": self._address(self._meant(asked))},
            "DeleteArtifact": self._delete_artifact,
            "CreateCacheEntry": self._create_cache,
            "FinalizeCacheEntryUpload": lambda _: {"ok": True, "entry_id": str(len(self._caches))},
            "GetCacheEntryDownloadURL": self._find_cache,
        }
        (store / "blobs").mkdir()
        self.server = Server(self._answer)

    @property
    def cached_bytes(self) -> int:
        return sum(self._file(each.blob).stat().st_size for each in self._caches)

    def _answer(self, request: Request) -> Reply:
        self.server.requests.clear()
        reply = self._route(request)
        # Otherwise the runner may send its next request on a closed connection, and lose a log.
        reply.headers["Connection"] = "close"
        return reply

    def _route(self, request: Request) -> Reply:
        kind, _, rest = request.path.lstrip("/").partition("/")
        name = request.path.rpartition("/")[2]
        if kind == "archive":
            return self._archive(rest)
        if kind == "blob":
            return self._blob(request, name)
        if found := re.fullmatch(r".*/actions/workflows/([^/]+)(/enable)?", request.path):
            self.enabled_workflows += [found[1]] * (request.method == "PUT")
            return Reply(204) if found[2] else Reply(200, '{"state": "active"}')
        if kind == "repos":
            return Reply(404, "{}")
        if kind in ("log", "summary"):
            setattr(self.received, kind, getattr(self.received, kind) + request.body)
        try:
            call = self._calls.get(name)
            status, answer = 200, call(json.loads(request.body)) if call else {"ok": True}
        except ConflictError:
            status, answer = 409, {"code": "already_exists", "msg": "that name is taken"}
        return Reply(status, json.dumps(answer), {"Content-Type": "application/json"})

    def _place(self, key: str, path: str) -> Message:
        return {key: f"{self.server.url}/{path}", "blob_storage_type": "", "soft_size_limit": 2**30}

    def _complete(self, completion: Message) -> Message:
        self.received.completion = completion
        return {}

    def _resolve_actions(self, asked: Message) -> Message:
        found = {}
        for each in asked["actions"]:
            name, version = each["action"], each["version"]
            found[f"{name}@{version}"] = {
                **dict.fromkeys(("name", "resolved_name"), name),
                **dict.fromkeys(("version", "resolved_sha"), version),
                "tar_url": f"{self.server.url}/archive/{name}",
                "authentication": {"token": "token-for-actions"},
            }
        return {"actions": found}

    def _archive(self, repository: str) -> Reply:
        if not (folder := self._find(repository)):
            return Reply(404)
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=0) as tar:
            tar.add(folder, "action")
        return Reply(200, packed.getvalue())

    def _file(self, blob: str) -> Path:
        return self._store / "blobs" / blob

    def _address(self, stored: Stored) -> str:
        """Azure's client expects an account and a container in the path."""
        return f"{self.server.url}/blob/all/{stored.blob}"

    def _blob(self, request: Request, blob: str) -> Reply:
        query, body = parse_qs(request.query), request.body
        if request.method != "PUT":
            return Reply(200, self._file(blob).read_bytes(), {"Content-Type": "application/zip"})
        if "blockid" in query:
            self._blocks[blob, query["blockid"][0]] = body
            return Reply(201)
        if "comp" in query:
            names = re.findall(r"<Latest>(.*?)</Latest>", body.decode())
            body = b"".join(self._blocks.pop((blob, name)) for name in names)
        self._file(blob).write_bytes(body)
        return Reply(201)

    def _unpacked(self, artifact: Stored) -> Path:
        folder = "{}.{}".format(*artifact.scope).removesuffix(".1")
        return self._store / "artifacts" / folder / artifact.name

    def _create_artifact(self, asked: Message) -> Message:
        """Of one name the highest number is the latest, and GitHub's do not rise with time."""
        made = Stored(asked["name"], (self.run, self.attempt), 10**6 - len(self._artifacts))
        if any((each.name, each.scope) == (made.name, made.scope) for each in self._artifacts):
            raise ConflictError
        self._artifacts.append(made)
        return {"ok": True, "signed_upload_url": self._address(made)}

    def _finish_artifact(self, asked: Message) -> Message:
        made = next(each for each in reversed(self._artifacts) if each.name == asked["name"])
        made.size = str(asked["size"])
        with zipfile.ZipFile(self._file(made.blob)) as archive:
            archive.extractall(self._unpacked(made))
        return {"ok": True, "artifact_id": str(made.number)}

    def _list_artifacts(self, asked: Message) -> Message:
        name, number = asked.get("name_filter"), asked.get("id_filter")
        listed = [
            {
                "workflow_run_backend_id": str(self.run),
                "workflow_job_run_backend_id": each.blob,
                "database_id": str(each.number),
                "name": each.name,
                "size": each.size,
            }
            for each in self._artifacts
            if each.size and each.scope[0] == self.run
            if name in (None, each.name) and number in (None, str(each.number))
        ]
        return {"artifacts": listed}

    def _meant(self, asked: Message) -> Stored:
        return next(e for e in self._artifacts if e.blob == asked["workflow_job_run_backend_id"])

    def _delete_artifact(self, asked: Message) -> Message:
        """An attempt can delete only its own."""
        artifact = self._meant(asked)
        if artifact.scope[1] == self.attempt:
            shutil.rmtree(self._unpacked(artifact))
            artifact.size = artifact.name = ""
        return {"ok": True, "artifact_id": str(artifact.number)}

    def _create_cache(self, asked: Message) -> Message:
        made = Stored(asked["key"], (self.ref, asked["version"]), len(self._caches))
        if any((each.name, each.scope) == (made.name, made.scope) for each in self._caches):
            raise ConflictError
        self._caches.append(made)
        return {"ok": True, "signed_upload_url": self._address(made)}

    def _find_cache(self, asked: Message) -> Message:
        for ref in (self.ref, DEFAULT_BRANCH):
            newest = [each for each in self._caches[::-1] if each.scope == (ref, asked["version"])]
            found = [each for each in newest if each.name == asked["key"]]
            for start in (asked["key"], *asked.get("restore_keys", ())):
                found += [each for each in newest if each.name.startswith(start)]
            if found:
                address = self._address(found[0])
                return {"ok": True, "matched_key": found[0].name, "signed_download_url": address}
        return {"ok": False}
