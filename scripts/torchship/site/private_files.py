"""The files that hold secrets by custom, which a site serves only if the user names them."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from torchship.branch import paths
from torchship.site.source import File

# Files or folders. A backup, such as `.env~` or `.netrc.old`, is as secret as its original.
_HIDDEN = re.compile(
    r"""\.(
        env | envrc | envs | flaskenv | dev\.vars | secrets? | credentials | git-credentials
        | netrc | pypirc | npmrc | yarnrc | condarc | pgpass | htpasswd | s3cfg | boto | vault-token
        | aws | azure | docker | gnupg | kube | ssh | \w+_history
    )([._~-].*)?""",
    re.VERBOSE | re.DOTALL,
)
# Only files: a page about the module `gym.env` may be a folder of that name.
_FILE = re.compile(
    r""".+\.(env | p12 | pfx | tfstate) | _netrc | id_(rsa | dsa | ecdsa | ed25519)(_sk)?
    | (secrets? | credentials)\.(json | toml | ya?ml)
    | (client_secret | service[-_]account | gha-creds-).*\.json""",
    re.VERBOSE | re.DOTALL,
)
_TEMPLATES = (".example", ".sample", ".template")
# These are also the endings of certificates and public keys.
_KEYS = (".pem", ".key")
_KEY_LIMIT = 1 << 20


def _has_private_name(path: str) -> bool:
    *folders, name = path.lower().split("/")
    own = not name.endswith(_TEMPLATES) and (_HIDDEN.fullmatch(name) or _FILE.fullmatch(name))
    return bool(own) or any(map(_HIDDEN.fullmatch, folders))


def _holds_private_key(file: File) -> bool:
    if not file.location.lower().endswith(_KEYS):
        return False
    with open(file.location, "rb") as stream:
        return bool(re.search(rb"PRIVATE KEY( BLOCK)?-----", stream.read(_KEY_LIMIT)))


def among(files: Mapping[str, File], folder: Path, allowed: Sequence[str]) -> list[str]:
    """The private files' paths that no glob of `allowed` names.

    A symlink has its target's name too.
    """
    root = os.path.realpath(folder) + os.sep

    def is_private(path: str, file: File) -> bool:
        names = {path, file.location.removeprefix(root).replace(os.sep, "/")}
        return any(map(_has_private_name, names)) or _holds_private_key(file)

    found = (path for path, file in files.items() if is_private(path, file))
    return sorted(path for path in found if not paths.matches(path, allowed))
