"""Deploys to S3. Each deployed folder holds a record of its files and of its last day."""

from __future__ import annotations

import codecs
import hashlib
import mimetypes
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import PurePosixPath

from torchship.branch import paths, state
from torchship.branch.state import FileList
from torchship.core import report, s3, threads
from torchship.core.errors import NoMatchError
from torchship.core.url import Url
from torchship.site import front_page
from torchship.site.commands import BucketOptions
from torchship.site.deployment import Deployment, Receipt, address
from torchship.site.layout import Cleaning

_WORKERS = 16
# A bucket's own lifecycle rule counts from each object's upload, so old copies are renewed.
_PREVIEW_FRESHNESS = timedelta(days=1)
# A new instance holds Python's own table, without what the machine's files add or change.
_CONTENT_TYPES = {
    **mimetypes.MimeTypes().types_map[True],
    ".gz": "application/gzip",
    ".ipynb": "application/json",
    ".js": "text/javascript",
    ".map": "application/json",
    ".md": "text/markdown",
    ".mjs": "text/javascript",
    ".otf": "font/otf",
    ".py": "text/plain",
    ".rst": "text/plain",
    ".ttf": "font/ttf",
    ".webp": "image/webp",
    ".woff": "font/woff",
    ".woff2": "font/woff2",
    ".xhtml": "application/xhtml+xml",
    ".xml": "application/xml",
    ".zip": "application/zip",
}


def _is_utf8(data: bytes) -> bool:
    try:
        codecs.utf_8_decode(data, "strict", True)
    except UnicodeDecodeError:
        return False
    return True


def content_type(path: str, data: bytes) -> str:
    """A file's Content-Type, the same on every machine.

    The header outranks what a page declares, so it names UTF-8 only where the page agrees.
    """
    kind = _CONTENT_TYPES.get(PurePosixPath(path).suffix.lower(), "application/octet-stream")
    declared = re.search(rb"""<meta[^>]*charset\s*=\s*["']?([\w-]+)""", data[:1024], re.IGNORECASE)
    agrees = not declared or declared[1].lower() in (b"utf-8", b"utf8")
    return (
        f"{kind}; charset=utf-8" if kind.startswith("text/") and agrees and _is_utf8(data) else kind
    )


def _address(deployment: Deployment, given: str) -> s3.Address:
    if s3.is_address(given):
        return s3.Address.parse(given)
    about_previews = deployment.preview or not (deployment.files or deployment.remove)
    if "/" not in given and about_previews and deployment.event:
        given += f"/{deployment.event.repository}"
    return s3.Address.parse(f"s3://{given}")


def _public_url(where: s3.Address, options: s3.S3Options) -> str:
    if options.s3_endpoint_url:
        endpoint = str(Url.parse(options.s3_endpoint_url)).rstrip("/")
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
        content = bucket.read(self.record_path)
        source = f"{bucket.address}/{self.record_path}"
        self.record = FileList.read(content.data, source) if content else None

    def write_record(self, record: FileList) -> None:
        if record != self.record:
            data = record.dump().encode()
            self.bucket.write(self.record_path, data, content_type="application/json")
            self.record = record

    def objects(self) -> dict[str, s3.Stored]:
        found = self.bucket.list(self.path).items()
        return {below: stored for key, stored in found if (below := paths.inside(key, self.path))}

    def remove(self, names: Iterable[str]) -> None:
        """Delete a folder's files.

        The record goes last, so that an interrupted removal can be finished.
        """
        self.bucket.delete([paths.join(self.path, name) for name in names])
        self.bucket.delete([self.record_path])


def _send_files(folder: _Folder, deployment: Deployment, stored: Mapping[str, s3.Stored]) -> bool:
    oldest = datetime.now(UTC) - _PREVIEW_FRESHNESS

    def send(path: str) -> bool:
        data = deployment.content(path)
        there = stored.get(path)
        same = there and there.etag == hashlib.md5(data, usedforsecurity=False).hexdigest()
        if there and same and not (deployment.preview and there.modified < oldest):
            return False
        report.progress(path)
        return deployment.task.dry_run or folder.bucket.write(
            paths.join(folder.path, path),
            data,
            content_type=content_type(path, data),
            CacheControl="no-cache" if deployment.preview else "max-age=600",
        )

    # Pages go last, so that none is served before what it loads.
    assets = [path for path in deployment.files if not paths.is_page(path)]
    pages = [path for path in deployment.files if paths.is_page(path)]
    sent = [any(threads.each(send, group, workers=_WORKERS)) for group in (assets, pages)]
    return any(sent)


def _upload(folder: _Folder, deployment: Deployment, receipt: Receipt) -> None:
    site, days = deployment.site, deployment.previews.retention_days
    cleaning = Cleaning() if deployment.preview else Cleaning(site.clean, site.clean_exclude)
    receipt.last_day = state.expiry(days) if deployment.preview else ""
    new = frozenset(deployment.files)
    old = folder.record.files if folder.record else frozenset()
    stale = {path for path in old - new if not cleaning.spares(path)}
    stored = folder.objects()
    front_page.check(deployment, receipt.folder, stored, (stored.keys() - stale) | new)
    receipt.deleted += [paths.join(receipt.folder, path) for path in sorted(stale)]
    if not deployment.task.dry_run:
        # The record goes first, so that an interrupted upload is cleaned up too.
        folder.write_record(FileList(old | new, receipt.last_day))
    receipt.changed = _send_files(folder, deployment, stored) or bool(stale)
    if not deployment.task.dry_run:
        folder.bucket.delete([paths.join(folder.path, path) for path in stale])
        folder.write_record(FileList((old | new) - stale, receipt.last_day))


def _expired(bucket: s3.Bucket, parent: str) -> list[_Folder]:
    pattern = re.compile(rf"(\d+)/{re.escape(state.FILE_NAME)}")
    matches = (pattern.fullmatch(paths.inside(key, parent) or "") for key in bucket.list(parent))
    previews = [paths.join(parent, found[1]) for found in matches if found]
    folders = threads.each(lambda path: _Folder(bucket, path), previews, workers=_WORKERS)
    return [each for each in folders if each.record and state.has_expired(each.record.last_day)]


def deploy(deployment: Deployment, options: BucketOptions) -> Receipt:
    where = _address(deployment, options.bucket)
    bucket = s3.Bucket(where, options.s3)
    path = paths.join(deployment.site.target_folder, str(deployment.preview or ""))
    receipt = Receipt(folder=paths.join(where.prefix, path))

    def remove(folder: _Folder, *, is_preview: bool) -> None:
        name = paths.join(where.prefix, folder.path)
        if name in receipt.removed:
            return
        found = folder.objects().keys() - {state.FILE_NAME}
        own = found.intersection(folder.record.files if folder.record else ())
        doomed = found if is_preview else own
        if not deployment.task.dry_run:
            folder.remove(doomed)
        receipt.removed.append(name)
        receipt.others_deleted += [paths.join(name, each) for each in sorted(doomed - own)]
        receipt.changed = True

    with report.stage(f"Updating {where}"):
        if deployment.files:
            _upload(_Folder(bucket, path), deployment, receipt)
            site_url = deployment.site_url or _public_url(where, options.s3)
            receipt.url = receipt.base_url = address(site_url, receipt.folder)
            # S3 itself does not answer a folder's address with its index page.
            if "index.html" in deployment.files:
                receipt.url += "index.html"
        elif deployment.remove and (folder := _Folder(bucket, path)).record:
            remove(folder, is_preview=bool(deployment.preview))
        elif deployment.remove and not deployment.preview:
            raise NoMatchError(
                f"{where} does not hold {deployment.subject}.", fix="Check --target-folder."
            )
        if deployment.task.sweep or (deployment.preview and deployment.remove):
            for folder in _expired(bucket, deployment.site.target_folder):
                remove(folder, is_preview=True)
    return receipt
