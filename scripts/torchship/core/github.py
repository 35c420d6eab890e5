"""The only module that knows GitHub Actions' variables, files and log commands."""

from __future__ import annotations

import json
import os
import re
import secrets
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torchship.core.errors import BadInputError

INPUT_PREFIX = "TORCHSHIP_INPUT_"
# Names the input that an action passes as a JSON string on stdin, since a variable holds 128 KiB.
STDIN_VARIABLE = "TORCHSHIP_STDIN_INPUT"
# For all outputs of a job, counted in UTF-16.
OUTPUT_LIMIT = 1024 * 1024
SUMMARY_LIMIT = 1024 * 1024
ANNOTATION_LIMIT = 4096
_PAYLOAD_FIX = "Point GITHUB_EVENT_PATH at an event as GitHub writes it, or unset it."


def active() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def workspace() -> Path | None:
    return Path(found) if (found := os.environ.get("GITHUB_WORKSPACE")) else None


def runner_temp() -> Path | None:
    return Path(found) if (found := os.environ.get("RUNNER_TEMP")) else None


def attempt() -> int:
    """How often this run has been started. Outside GitHub Actions, once."""
    text = os.environ.get("GITHUB_RUN_ATTEMPT", "")
    return int(text) if active() and re.fullmatch(r"[1-9][0-9]{0,8}", text) else 1


@dataclass(frozen=True)
class Event:
    """What started the workflow run."""

    name: str = ""
    ref: str = ""
    sha: str = ""
    repository: str = ""
    run_id: str = ""
    run_number: str = ""
    run_attempt: str = ""
    actor: str = ""
    server_url: str = "https://github.com"
    api_url: str = "https://api.github.com"
    payload: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def _lookup(self, *keys: str) -> Any:
        found: Any = self.payload
        for key in keys:
            found = found.get(key) if isinstance(found, Mapping) else None
        return found

    def _text(self, *keys: str) -> str:
        found = self._lookup(*keys)
        return found if isinstance(found, str) else ""

    @property
    def tag(self) -> str | None:
        return self.ref.removeprefix("refs/tags/") if self.ref.startswith("refs/tags/") else None

    @property
    def branch(self) -> str | None:
        return self.ref.removeprefix("refs/heads/") if self.ref.startswith("refs/heads/") else None

    @property
    def action(self) -> str:
        return self._text("action")

    @property
    def default_branch(self) -> str:
        return self._text("repository", "default_branch") or "main"

    @property
    def is_pull_request(self) -> bool:
        return self.name in ("pull_request", "pull_request_target")

    @property
    def is_proposal(self) -> bool:
        """Whether the code has not been merged yet."""
        return self.is_pull_request or self.name == "merge_group"

    @property
    def pull_request_number(self) -> int | None:
        number = self._lookup("pull_request", "number") or self._lookup("number")
        if not (number and self.is_pull_request):
            return None
        if not re.fullmatch(r"[0-9]{1,18}", str(number)):
            raise BadInputError(
                f"The event payload gives {number!r} as the pull request's number.",
                fix=_PAYLOAD_FIX,
            )
        return int(number)

    @property
    def base_branch(self) -> str:
        """The branch that a pull request or a merge queue is for."""
        queued = self._text("merge_group", "base_ref").removeprefix("refs/heads/")
        return self._text("pull_request", "base", "ref") or queued

    @property
    def head_sha(self) -> str:
        return self._text("pull_request", "head", "sha")

    @property
    def labels(self) -> tuple[str, ...]:
        found = self._lookup("pull_request", "labels")
        labels = found if isinstance(found, list) else []
        names = (label.get("name") for label in labels if isinstance(label, Mapping))
        return tuple(name for name in names if isinstance(name, str))

    @property
    def from_fork(self) -> bool:
        """Whether it comes from a fork, even a deleted one, whose head repository is null."""
        head = self._text("pull_request", "head", "repo", "full_name")
        return self.is_pull_request and head.lower() != self.repository.lower()

    @property
    def from_dependabot(self) -> bool:
        """Whether it is Dependabot's. Its pull requests are no forks, and get no secrets either."""
        return self.is_pull_request and self.actor == "dependabot[bot]"


def event() -> Event | None:
    """The running workflow's event, or None outside GitHub Actions."""
    from torchship.core.url import Url

    if not active():
        return None
    variables = {
        "name": "GITHUB_EVENT_NAME",
        "ref": "GITHUB_REF",
        "sha": "GITHUB_SHA",
        "repository": "GITHUB_REPOSITORY",
        "run_id": "GITHUB_RUN_ID",
        "run_number": "GITHUB_RUN_NUMBER",
        "run_attempt": "GITHUB_RUN_ATTEMPT",
        "actor": "GITHUB_ACTOR",
        "server_url": "GITHUB_SERVER_URL",
        "api_url": "GITHUB_API_URL",
    }
    given = {key: os.environ[name] for key, name in variables.items() if os.environ.get(name)}
    path = Path(os.environ.get("GITHUB_EVENT_PATH", ""))
    try:
        payload = json.loads(path.read_bytes()) if path.is_file() else {}
    except (ValueError, RecursionError) as error:
        raise BadInputError(
            f"The event payload is not JSON: {error}", fix=_PAYLOAD_FIX, file=path
        ) from error
    if not isinstance(payload, dict):
        raise BadInputError("The event payload is not a JSON object.", fix=_PAYLOAD_FIX, file=path)
    if "server_url" in given:
        Url.web(given["server_url"], variables["server_url"])
    return Event(**given, payload=payload)


def oidc_request() -> tuple[str, str] | None:
    """The address and bearer token for asking an identity token, given `id-token: write`."""
    url = os.environ.get("ACTIONS_ID_TOKEN_REQUEST_URL")
    token = os.environ.get("ACTIONS_ID_TOKEN_REQUEST_TOKEN")
    return (url, token) if url and token else None


def input_variable(name: str) -> str:
    return INPUT_PREFIX + name.upper().replace("-", "_")


def take_inputs() -> dict[str, str]:
    """Remove the action's inputs from the environment, so that no child program sees them."""
    names = [name for name in os.environ if name.startswith(INPUT_PREFIX)]
    taken = {name: os.environ.pop(name) for name in names}
    if name := os.environ.pop(STDIN_VARIABLE, ""):
        taken[input_variable(name)] = json.load(sys.stdin.buffer) or ""
    return {name: value for name, value in taken.items() if value.strip()}


def _append(variable: str, text: str) -> None:
    if active() and (path := os.environ.get(variable)):
        try:
            with open(path, "a", encoding="utf-8", errors="replace", newline="") as file:
                file.write(text)
        except OSError as error:
            raise OSError(error.errno, error.strerror, f"{variable}={path}") from error


def _assignment(name: str, value: str) -> str:
    if not re.fullmatch(r"[\w.-]+", name):
        raise BadInputError(
            f"{name!r} cannot be the name of a variable.",
            fix="Use letters, digits and underscores.",
        )
    delimiter = f"torchship_{secrets.token_hex(16)}"
    return f"{name}<<{delimiter}\n{value}\n{delimiter}\n"


def set_output(name: str, value: str) -> None:
    _append("GITHUB_OUTPUT", _assignment(name, value))


def export_variable(name: str, value: str) -> None:
    _append("GITHUB_ENV", _assignment(name, value))


def prepend_path(folder: Path) -> None:
    if re.search(r"[\r\n]", str(folder)):
        raise BadInputError(f"{str(folder)!r} holds a line break, so it cannot go on PATH.")
    _append("GITHUB_PATH", f"{folder}\n")


def append_summary(markdown: str) -> None:
    """Add to the job summary, stopping at the size past which GitHub drops all of it."""
    path = os.environ.get("GITHUB_STEP_SUMMARY", "")
    room = SUMMARY_LIMIT - 256 - (os.path.getsize(path) if os.path.isfile(path) else 0)
    encoded = markdown.encode(errors="replace")
    if len(encoded) > room:
        if room <= 0:
            return
        kept = encoded[:room].decode(errors="ignore").rpartition("\n")[0]
        markdown = f"{kept}\n\nThe rest is in the log."
    # The log has it all, and an error here would hide the one that is being reported.
    with suppress(OSError):
        _append("GITHUB_STEP_SUMMARY", markdown + "\n\n")


def log_command(name: str, message: str = "", **properties: object) -> str:
    def escape(text: str) -> str:
        return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")

    settings = ",".join(
        f"{key}={escape(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
        if value
    )
    return f"::{name}{' ' if settings else ''}{settings}::{escape(message[:ANNOTATION_LIMIT])}"


def annotation(level: str, message: str, file: Path | str | None, line: int | None) -> str:
    root = workspace()
    if file and root and Path(file).absolute().is_relative_to(root):
        file = Path(file).absolute().relative_to(root)
    return log_command(level, message, file=file, line=line)


def defuse(text: str) -> str:
    """Keep the runner from reading any line of `text` as a command."""
    return re.sub(r"(^|[\r\n])([^\S\r\n]*)::", r"\1\2| ::", text).replace("##[", "## [")


def defuse_result(text: str) -> str:
    """Like `defuse`, but JSON keeps its value."""
    if "##[" in text:
        with suppress(ValueError, RecursionError):
            json.loads(text)
            # In JSON this can stand only inside a string, and no line can start with `::`.
            return text.replace("##[", "##\\u005b")
    return defuse(text)
