"""The variables and secrets that a user's own commands get."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from torchship.core import files, github
from torchship.core.errors import BadInputError
from torchship.core.redaction import PLACEHOLDER, keep_secret

DEFAULT_SECRET_VARIABLE = "TORCHSHIP_SECRET_FILE"
# In a command or a value, it stands for the project's folder.
PROJECT = r"(?<!\$)\{project\}"
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
# torch reuses what it finds there, also when its headers or the library's operators have changed.
JIT_FOLDERS = {"TORCH_EXTENSIONS_DIR": "extensions", "TORCHINDUCTOR_CACHE_DIR": "inductor"}


def require_name(name: str) -> None:
    if not _NAME.fullmatch(name):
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


def secret_variables(text: str, option: str) -> dict[str, str]:
    """The variables in `NAME=value` lines, whose values are masked from here on.

    An empty value, as in a fork's pull request, sets nothing.
    """
    found = {}
    for number, line in enumerate(text.split("\n"), 1):
        name, equals, value = (part.strip() for part in line.partition("="))
        if not line.strip() or name.startswith("#"):
            continue
        if not (equals and _NAME.fullmatch(name)):
            raise BadInputError(
                f"Line {number} of {option} is not NAME=value.",
                fix="Write one variable a line. Pass a value of several lines as test-secret.",
            )
        if value:
            keep_secret(value)
            found[name] = value
    return found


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
