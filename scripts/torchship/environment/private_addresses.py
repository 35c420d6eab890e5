"""Keeps a secret in a requirement's address out of uv's cache and out of the environment.

uv stores an address without its user and password, but with all the rest.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager

from torchship.core import files
from torchship.core.redaction import redact
from torchship.core.url import Url
from torchship.environment import installer
from torchship.environment.prefix import Environment


def public(address: str) -> str:
    """What may be stored of it. Any query may hold a token, under whatever name."""
    return redact(Url.parse(address).parts._replace(query="").geturl())


def is_private(address: str) -> bool:
    """Whether it may hold a secret. uv itself expands a variable that is still there."""
    url = Url.parse(address)
    return bool(url.parts.netloc) and (public(address) != str(url) or "${" in str(url))


@contextmanager
def removed(environment: Environment, *, cached: bool) -> Iterator[None]:
    """Remove the private addresses that an install in the block records.

    Around an install. Only afterwards is it known which addresses the packages named.
    """
    before = environment.packages.direct_urls()
    try:
        yield
    finally:
        new = (each for each in environment.packages.direct_urls() if each not in before)
        private = [each for each in new if is_private(each.origin["url"])]
        for each in private:
            origin = {**each.origin, "url": public(each.origin["url"])}
            files.write_text(each.file, json.dumps(origin))
        if private and cached:
            installer.forget([each.name for each in private])
