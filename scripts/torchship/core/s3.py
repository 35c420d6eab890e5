"""A folder of an S3-compatible bucket. Credentials are found as the AWS tools find them."""

from __future__ import annotations

import base64
import hashlib
import io
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from torchship.core import retry, settings, threads
from torchship.core.errors import BadInputError, RefusedError, RemoteError
from torchship.core.options import Options, option

if TYPE_CHECKING:
    from botocore.exceptions import ClientError

Result = TypeVar("Result")

OBJECT_LIMIT = 5 * 2**30
_CONNECTIONS = 16
_PASSING_CODES = frozenset({"BadDigest", "IncompleteBody", "RequestTimeout", "SlowDown"})
_LOST_RACE_CODES = frozenset({"PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"})
_CREDENTIALS_FIX = (
    "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or assume a role, with the rights "
    "s3:ListBucket, s3:GetObject, s3:PutObject and s3:DeleteObject."
)


@dataclass(frozen=True, kw_only=True)
class S3Options(Options):
    TITLE = "S3"

    s3_endpoint_url: str = option(
        "",
        help="The address of an S3-compatible service, such as R2 or MinIO.",
        default_text="AWS",
        env="AWS_ENDPOINT_URL",
        metavar="URL",
    )
    s3_region: str = option(
        "", help="The bucket's region.", default_text="the AWS profile's", env="AWS_REGION"
    )
    s3_acl: str = option(
        "", help="A canned ACL for new objects, such as `public-read`.", metavar="ACL"
    )
    s3_access_key: str = option(
        "", help="The ID of an access key.", default_text="what the AWS tools find", secret=True
    )
    s3_secret_key: str = option("", help="That key's secret.", secret=True)


def is_address(text: str) -> bool:
    return text.lower().startswith("s3:")


@dataclass(frozen=True)
class Address:
    """A bucket and a folder in it. `prefix` has no slash at either end."""

    bucket: str
    prefix: str = ""

    @classmethod
    def parse(cls, text: str) -> Address:
        found = re.fullmatch(r"s3://([\w.-]{3,255})(/[^\x00-\x1f]*)?", text.strip(), re.I | re.A)
        parts = [part for part in (found[2] or "").split("/") if part] if found else []
        if not found or {".", ".."} & set(parts):
            raise BadInputError(
                f"{text!r} is not an S3 address.", fix="Write s3://BUCKET or s3://BUCKET/FOLDER."
            )
        return cls(found[1], "/".join(parts))

    def key(self, path: str) -> str:
        return f"{self.prefix}/{path}" if self.prefix else path

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}".rstrip("/")


@dataclass(frozen=True)
class Stored:
    """An object in a listing.

    `etag` is the MD5 in hex for what `Bucket.write` stored, unless the bucket uses KMS.
    """

    size: int
    etag: str
    modified: datetime


@dataclass(frozen=True)
class Content:
    data: bytes
    etag: str


class Bucket:
    """A client for one address.

    Paths are relative to the address. One instance may serve several threads.
    """

    def __init__(self, address: Address, options: S3Options) -> None:
        import boto3
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError

        if settings.offline():
            raise RemoteError(f"{address} is needed, but --offline is set.", fix="Drop --offline.")
        self.address = address
        self._acl = options.s3_acl
        config = Config(
            # `_call` retries, so that a body cut off halfway is covered too.
            retries={"total_max_attempts": 1},
            connect_timeout=10,
            read_timeout=120,
            max_pool_connections=_CONNECTIONS,
            # Other services than AWS reject the newer checksums. Content-MD5 works everywhere.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        try:
            self._client = boto3.Session().client(
                "s3",
                endpoint_url=options.s3_endpoint_url or None,
                region_name=options.s3_region or None,
                aws_access_key_id=options.s3_access_key or None,
                aws_secret_access_key=options.s3_secret_key or None,
                config=config,
            )
        except (BotoCoreError, ValueError) as error:
            raise BadInputError(
                f"Cannot open {address}: {error}",
                fix="Check the AWS settings. An endpoint starts with https://.",
            ) from error

    def _refusal(self, doing: str, error: ClientError) -> RemoteError:
        said = error.response.get("Error", {})
        fixes = {
            "NoSuchBucket": "Create the bucket, or check its name and the endpoint.",
            "NotImplemented": "Use a service that has conditional writes, such as AWS S3, R2 or "
            "MinIO. Backblaze B2 has none. If s3-acl is set, the service may lack that instead.",
        }
        return RemoteError(
            f"{self.address} refused {doing}: {said.get('Code')}, {said.get('Message')}",
            fix=fixes.get(
                said.get("Code", ""), f"Check the region and the credentials. {_CREDENTIALS_FIX}"
            ),
        )

    def _call(
        self, doing: str, call: Callable[[], Result], *, none_on: Iterable[str] = ()
    ) -> Result | None:
        """Retry passing faults. The error codes in `none_on` are answers, and give None."""
        from botocore import exceptions

        cut = (
            exceptions.ConnectionError,
            exceptions.HTTPClientError,
            exceptions.IncompleteReadError,
        )

        def attempt() -> Result | None:
            wait = 0.0
            try:
                return call()
            except exceptions.ClientError as error:
                code = error.response.get("Error", {}).get("Code", "")
                answer = error.response["ResponseMetadata"]
                status = answer["HTTPStatusCode"]
                if code in none_on:
                    return None
                if code not in _PASSING_CODES and status not in (408, 429, 500, 502, 503, 504):
                    raise self._refusal(doing, error) from error
                wait = retry.asked_wait(answer["HTTPHeaders"].get("retry-after", ""))
                cause = f"HTTP {status} {code}"
            except cut as error:
                cause = str(error)
            except exceptions.BotoCoreError as error:
                raise RemoteError(
                    f"Cannot use {self.address}: {error}.", fix=_CREDENTIALS_FIX
                ) from error
            final = RemoteError(
                f"{self.address} failed {retry.ATTEMPTS} times at {doing}: {cause}",
                fix="Check the endpoint and the network, then run again.",
            )
            raise retry.PassingError(f"{self.address}: {cause}", final, wait)

        return retry.persist(attempt)

    def _place(self, path: str) -> dict[str, Any]:
        return {"Bucket": self.address.bucket, "Key": self.address.key(path)}

    def list(self, folder: str = "") -> dict[str, Stored]:
        """Every object under `folder`, by its path from the address."""
        prefix = self.address.key(f"{folder.strip('/')}/" if folder.strip("/") else "")

        def fetch() -> dict[str, Stored]:
            pages = self._client.get_paginator("list_objects_v2")
            return {
                each["Key"].removeprefix(self.address.key("")): Stored(
                    each["Size"], each["ETag"].strip('"'), each["LastModified"]
                )
                for page in pages.paginate(Bucket=self.address.bucket, Prefix=prefix)
                for each in page.get("Contents", ())
                if not each["Key"].endswith("/")
            }

        return self._call(f"listing {folder or 'its objects'}", fetch) or {}

    def read(self, path: str) -> Content | None:
        def fetch() -> Content:
            answer = self._client.get_object(**self._place(path))
            return Content(answer["Body"].read(), answer["ETag"].strip('"'))

        return self._call(f"reading {path}", fetch, none_on=["NoSuchKey"])

    def metadata(self, path: str) -> Mapping[str, str] | None:
        """What `write` was given as `metadata`, or None if there is no such object."""
        answer = self._call(
            f"reading {path}",
            lambda: self._client.head_object(**self._place(path)),
            none_on=["404", "NoSuchKey"],
        )
        return answer and {name.lower(): value for name, value in answer["Metadata"].items()}

    def write(
        self,
        path: str,
        content: bytes | Path,
        *,
        content_type: str = "application/octet-stream",
        if_absent: bool = False,
        if_etag: str | None = None,
        **fields: Any,
    ) -> bool:
        """Store an object whole. `fields` are more of PutObject's, such as `CacheControl`.

        False means that the condition did not hold. That also happens when a retry meets this
        call's own first attempt, so look at what is there before calling it a conflict.
        """
        if isinstance(content, Path) and content.stat().st_size > OBJECT_LIMIT:
            raise RefusedError(f"{content} is over S3's limit of 5 GiB.", fix="Make it smaller.")
        conditions = {"IfNoneMatch": "*"} if if_absent else {}
        if if_etag is not None:
            conditions = {"IfMatch": f'"{if_etag}"'}
        fields |= {**self._place(path), **conditions, "ContentType": content_type}
        if self._acl:
            fields["ACL"] = self._acl

        def send() -> object:
            with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as body:
                md5 = hashlib.file_digest(body, lambda: hashlib.md5(usedforsecurity=False))
                body.seek(0)
                checksum = base64.b64encode(md5.digest()).decode()
                return self._client.put_object(Body=body, ContentMD5=checksum, **fields)

        lost_race = _LOST_RACE_CODES if conditions else ()
        return self._call(f"writing {path}", send, none_on=lost_race) is not None

    def delete(self, paths: Iterable[str]) -> None:
        """Delete each in a request of its own: services disagree on a bulk delete's checksum."""

        def remove(path: str) -> None:
            self._call(
                f"deleting {path}",
                lambda: self._client.delete_object(**self._place(path)),
                none_on=["NoSuchKey"],
            )

        threads.each(remove, paths, workers=_CONNECTIONS)
