"""What the pip and uv commands of a shell script install."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name, is_normalized_name

from torchship.model import requirements

_INSTALL = re.compile(
    r"(?:(?:\S*python[\d.]* -m |uv )?pip3? install|uv sync)(?:\s|$)(.*)",
)
_TAKES_VALUE = re.compile(
    r"-[icft]|--(\S*index\S*url|index|find-links|constraint|target|python|(only|no)-binary"
    r"|upgrade-strategy|progress-bar|config-settings|timeout|retries|resolution|torch-backend)"
)
_PROVIDED = {"torch", "pip", "uv"}


@dataclass
class Installs:
    """What a script installs. `complete` is false if the script also does something else."""

    packages: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    complete: bool = True
    uses_project: bool = False

    def add(self, other: Installs) -> None:
        self.packages += other.packages
        self.files += other.files
        self.extras += other.extras
        self.groups += other.groups

    def settings(self, kind: str) -> dict[str, list[str]]:
        found = {
            f"{kind}-extras": self.extras,
            f"{kind}-groups": self.groups,
            f"{kind}-requirements-files": self.files,
            f"{kind}-requirements": self.packages,
        }
        return {key: list(dict.fromkeys(value)) for key, value in found.items() if value}

    def _take_names(self, names: list[str], into: list[str]) -> None:
        valid = [name for name in names if is_normalized_name(canonicalize_name(name))]
        into += valid
        self.complete &= valid == names

    def _take(self, words: list[str], directory: Path) -> None:
        rest = iter(words)
        for word in rest:
            flag, _, attached = word.partition("=")
            if flag in ("-r", "--requirement", "--requirements"):
                name = (attached or next(rest, "")).removeprefix("{project}/").removeprefix("./")
                if is_project_file(directory, name):
                    self.files.append(name)
                    self.uses_project = True
                else:
                    self.complete = False
            elif flag in ("--extra", "--group"):
                names = self.extras if flag == "--extra" else self.groups
                self._take_names([attached or next(rest, "")], names)
            elif _TAKES_VALUE.fullmatch(word):
                next(rest, "")
            elif own := re.fullmatch(r"(?:\.|\{project\})/?(?:\[([\w,. -]+)\])?", word):
                self._take_names((own[1] or "").replace(",", " ").split(), self.extras)
                self.uses_project = True
            elif re.fullmatch(r"[./]*(dist|wheelhouse)/\S*\*(\.whl|\.tar\.gz)?", word):
                continue
            elif (wanted := requirements.parse(word)) and not wanted.url and ".whl" not in word:
                if canonicalize_name(wanted.name) not in _PROVIDED:
                    self.packages.append(word)
            elif not word.startswith("-"):
                self.complete = False


def is_project_file(directory: Path, name: str) -> bool:
    return bool(re.fullmatch(r"(?!/)(?!.*\.\.)[\w./ -]{1,200}", name)) and (
        (directory / name).is_file()
    )


def of(script: str, directory: Path) -> Installs:
    found = Installs()
    plain = re.sub(r"\$\{\{.*?\}\}", "$EXPRESSION", script.replace("\\\n", " "))
    for command in map(str.strip, re.split(r"\n|&&", plain)):
        if not command or re.match(r"#|set -\w+$", command):
            continue
        install = _INSTALL.fullmatch(command)
        try:
            words = shlex.split(install[1], comments=True) if install else []
        except ValueError:
            words = []
        if not (words or command == "uv sync") or any(
            re.match(r"\d?[|>]|<$", word) or word.endswith(";") for word in words
        ):
            found.complete = False
        else:
            found._take(words, directory)
    return found
