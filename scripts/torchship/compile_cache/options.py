"""The options for sharing compiled objects."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from torchship.core.errors import BadInputError
from torchship.core.options import Options, option
from torchship.core.url import Url, require_safe_transport

_CACHE_SCHEMES = ("https", "http", "redis", "redis+unix", "file")
_CACHE_ATTRIBUTE = re.compile(r"@layout=(flat|subdirs|bazel)|read-only(=true)?")


@dataclass(frozen=True, kw_only=True)
class ObjectOptions(Options):
    TITLE = "Sharing compiled objects"
    CONFIG = "shared"

    objects_dir: Path | None = option(
        None,
        help="A folder to read compiled objects from and save them to, even if `compiler-cache` "
        "is off. Compile shards share their work through it, and a stopped build resumes "
        "from it.",
        config="none",
        repeated=False,
        incidental=True,
    )
    compiler_cache_url: str = option(
        "",
        help="A remote compiler cache: an `https`, `http`, `redis` or `file` address. "
        "Pull requests only read it.",
        env="TORCHSHIP_COMPILER_CACHE_URL",
        metavar="URL",
        repeated=False,
        incidental=True,
    )
    compiler_cache_password: str = option(
        "",
        help="The password for `compiler-cache-url`, or a token if that address names no user.",
        secret=True,
        env="TORCHSHIP_COMPILER_CACHE_PASSWORD",
        incidental=True,
    )

    def __post_init__(self) -> None:
        url, attributes = self.remote
        if url and not (url.parts.scheme in _CACHE_SCHEMES and url.parts.netloc + url.parts.path):
            raise BadInputError(
                f"compiler-cache-url cannot be {url}.",
                fix="Give an address that starts with https://, http://, redis:// or file:/.",
            )
        if url and url.is_web:
            Url.web(url.private, "compiler-cache-url")
            has_secret = bool(self.compiler_cache_password)
            require_safe_transport(url.private, "compiler-cache-url", has_secret=has_secret)
        if not all(map(_CACHE_ATTRIBUTE.fullmatch, attributes)):
            raise BadInputError(
                "Only `@layout=flat`, `@layout=bazel` and `read-only` may follow the address in "
                "compiler-cache-url.",
                fix="Remove the rest. A token goes in TORCHSHIP_COMPILER_CACHE_PASSWORD.",
            )

    @property
    def remote(self) -> tuple[Url | None, list[str]]:
        """The address, and ccache's attributes that follow it."""
        address, *attributes = self.compiler_cache_url.split() or [""]
        return Url.parse(address) if address else None, attributes
