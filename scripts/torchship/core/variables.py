"""The variables and secrets that a user's own commands get."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from torchship.core import files, github
from torchship.core.errors import BadInputError
from torchship.core.redaction import PLACEHOLDER

DEFAULT_SECRET_VARIABLE = "TORCHSHIP_SECRET_FILE"
# In a command or a value, it stands for the project's folder.
PROJECT = r"(?<!\$)\{project\}"
# torch reuses what it finds there, also when its headers or the library's operators have changed.
JIT_FOLDERS = {"TORCH_EXTENSIONS_DIR": "extensions", "TORCHINDUCTOR_CACHE_DIR": "inductor"}


def require_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise BadInputError(
            f"{name!r} cannot be the name of a variable.",
            fix="Use letters, digits and underscores.",
        )


def expanded(base: Mapping[str, str], added: Mapping[str, str]) -> dict[str, str]:
    """`base` with `added`, in whose values `${NAME}` stands for a variable. No shell reads them."""
    result = dict(base)
    for name, value in added.items():
        require_name(name)
        result[name] = PLACEHOLDER.sub(lambda found: result.get(found[1], ""), value)
    return result


def for_jit(folder: Path) -> dict[str, str]:
    """The variables that make torch keep what it compiles at run time in `folder`."""
    return {name: str(folder / inner) for name, inner in JIT_FOLDERS.items()}


@contextmanager
def secret_file(secret: str, variable: str) -> Iterator[dict[str, str]]:
    """Yield the variable that names a private file, which holds `secret` while the block runs.

    A fork's pull request gets no secrets, and then there is no file and no variable.
    """
    variable = variable or DEFAULT_SECRET_VARIABLE
    require_name(variable)
    if not secret:
        yield {}
        return
    # Never in the cache, which may be saved.
    with files.temporary("torchship-", github.runner_temp()) as folder:
        path = folder / "secret"
        path.touch(0o600)
        # A key file needs its last line end, and a one-line token must not get one.
        path.write_text(secret + "\n" * ("\n" in secret), encoding="utf-8")
        yield {variable: str(path)}
