"""Deploys to S3. Each deployed folder holds a record of its files and of its last day."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from torchship.core import redaction, report, s3, threads
from torchship.core.errors import BadInputError, NoMatchError
from torchship.site import content_types, paths, state
from torchship.site.layout import Cleaning
from torchship.site.request import Outcome, Request, address

_WORKERS = 16
# A bucket's own lifecycle rule counts from each object's upload, so old copies are renewed.
_PREVIEW_FRESHNESS = timedelta(days=1)


@dataclass(frozen=True)
class _Record:
    files: frozenset[str] = frozenset()
    last_day: str = ""


def _address(request: Request) -> s3.Address:
    given = request.options.bucket
    if s3.is_address(given):
        return s3.Address.parse(given)
    about_previews = request.preview or not (request.files or request.remove)
    if "/" not in given and about_previews and request.event:
        given += f"/{request.event.repository}"
    return s3.Address.parse(f"s3://{given}")


def _site_url(request: Request, where: s3.Address) -> str:
    options = request.options
    if request.site_url:
        return request.site_url
    if options.s3_endpoint_url:
        endpoint = redaction.without_credentials(options.s3_endpoint_url).rstrip("/")
        return f"{endpoint}/{where.bucket}/"
    host = ".".join(filter(None, ("s3", options.s3_region, "amazonaws.com")))
    # AWS's certificate does not cover a bucket name with dots.
    dotted = "." in where.bucket
    return f"https://{host}/{where.bucket}/" if dotted else f"https://{where.bucket}.{host}/"


class _Folder:
    def __init__(self, bucket: s3.Bucket, path: str) -> None:
        self.bucket = bucket
        self.path = path
        self.record_path = paths.join(path, state.FILE_NAME)
        self.record = self._read_record()

    def _read_record(self) -> _Record | None:
        content = self.bucket.read(self.record_path)
        if content is None:
            return None
        source = f"{self.bucket.address}/{self.record_path}"
        record = state.parse_record(content.data, source)
        files, last_day = record.get("files"), record.get("last-day", "")
        if not state.is_texts(files) or not state.is_day(last_day):
            raise state.damaged(source)
        return _Record(frozenset(record["files"]), last_day)

    def write_record(self, record: _Record) -> None:
        if record != self.record:
            text = state.dump_record({"files": sorted(record.files), "last-day": record.last_day})
            self.bucket.write(self.record_path, text.encode(), content_type="application/json")
            self.record = record

    def objects(self) -> dict[str, s3.Stored]:
        found = self.bucket.list(self.path).items()
        return {below: stored for key, stored in found if (below := paths.inside(key, self.path))}

    def remove(self, *, is_preview: bool) -> None:
        """The record goes last, so that an interrupted removal can be finished."""
        names = self.objects().keys() - {state.FILE_NAME}
        if not is_preview:
            names &= self.record.files if self.record else set()
        self.bucket.delete([paths.join(self.path, name) for name in names])
        self.bucket.delete([self.record_path])


def _send_files(folder: _Folder, request: Request, stored: Mapping[str, s3.Stored]) -> bool:
    oldest = datetime.now(UTC) - _PREVIEW_FRESHNESS

    def send(path: str) -> bool:
        data = request.content(path)
        there = stored.get(path)
        same = there and there.etag == hashlib.md5(data, usedforsecurity=False).hexdigest()
        if there and same and not (request.preview and there.modified < oldest):
            return False
        report.progress(path)
        return request.options.dry_run or folder.bucket.write(
            paths.join(folder.path, path),
            data,
            content_type=content_types.of(path, data),
            CacheControl="no-cache" if request.preview else "max-age=600",
        )

    # Pages go last, so that none is served before what it loads.
    assets = [path for path in request.files if not paths.is_page(path)]
    pages = [path for path in request.files if paths.is_page(path)]
    sent = [any(threads.each(send, group, workers=_WORKERS)) for group in (assets, pages)]
    return any(sent)


def _upload(folder: _Folder, request: Request, outcome: Outcome) -> None:
    options = request.options
    cleaning = Cleaning() if request.preview else Cleaning(options.clean, options.clean_exclude)
    outcome.last_day = state.expiry(options.retention_days) if request.preview else ""
    new = frozenset(request.files)
    old = folder.record.files if folder.record else frozenset()
    stale = {path for path in old - new if not cleaning.spares(path)}
    if not options.dry_run:
        # The record goes first, so that an interrupted upload is cleaned up too.
        folder.write_record(_Record(old | new, outcome.last_day))
    outcome.changed = _send_files(folder, request, folder.objects()) or bool(stale)
    if not options.dry_run:
        folder.bucket.delete([paths.join(folder.path, path) for path in stale])
        folder.write_record(_Record((old | new) - stale, outcome.last_day))


def _expired(bucket: s3.Bucket, parent: str) -> list[_Folder]:
    pattern = re.compile(rf"(\d+)/{re.escape(state.FILE_NAME)}")
    matches = (pattern.fullmatch(paths.inside(key, parent) or "") for key in bucket.list(parent))
    previews = [paths.join(parent, found[1]) for found in matches if found]
    folders = threads.each(lambda path: _Folder(bucket, path), previews, workers=_WORKERS)
    return [each for each in folders if each.record and state.has_expired(each.record.last_day)]


def deploy(request: Request) -> Outcome:
    options = request.options
    if request.version or options.tag:
        raise BadInputError(
            "--version and --tag need a git branch, not a bucket.",
            fix="In a bucket, give each version its own --target-folder.",
        )
    where = _address(request)
    bucket = s3.Bucket(where, options)
    path = paths.join(options.target_folder, str(request.preview or ""))
    outcome = Outcome(folder=paths.join(where.prefix, path))

    def remove(folder: _Folder, *, is_preview: bool) -> None:
        if not options.dry_run:
            folder.remove(is_preview=is_preview)
        outcome.removed.append(paths.join(where.prefix, folder.path))
        outcome.changed = True

    with report.stage(f"Updating {where}"):
        if request.files:
            _upload(_Folder(bucket, path), request, outcome)
            outcome.base_url = address(_site_url(request, where), outcome.folder)
            # S3 itself does not answer a folder's address with its index page.
            outcome.url = outcome.base_url + "index.html" * ("index.html" in request.files)
        elif request.remove and (folder := _Folder(bucket, path)).record:
            remove(folder, is_preview=bool(request.preview))
        elif request.remove and not request.preview:
            raise NoMatchError(
                f"{where} does not hold {request.subject}.", fix="Check --target-folder."
            )
        if options.sweep or (request.preview and request.remove):
            for folder in _expired(bucket, options.target_folder):
                remove(folder, is_preview=True)
    return outcome
