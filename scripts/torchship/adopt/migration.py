"""What init carries over from a project's other tools, and what it cannot."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torchship.core import documents, files, values
from torchship.core.errors import BadInputError

# torchship sets these itself, or they describe the old container.
_MANAGED = re.compile(
    r"PATH|LD_LIBRARY_PATH|CC|CXX|CUDA_HOME|CUDA_PATH|CUDACXX|FORCE_CUDA|MAX_JOBS|BUILD_VERSION"
    r"|SETUPTOOLS_SCM_PRETEND_VERSION\w*|(PIP|UV|CIBW|TWINE)_\w+|MACOSX_\w+"
)
_SECRET = re.compile(r"TOKEN(?!IZ)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|(_|API)KEY$", re.IGNORECASE)
_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_CONTAINER_PATH = r"/usr/local|/opt/|/project\b|/host\b|/__w/"
OLD_VARIABLES = "It relies on the old build's variables or folders."
_OBSTACLES = {
    r"\$\{\{": "It holds an expression of the workflow.",
    r"\b(yum|dnf|apt|apt-get|apk|brew|sudo|rustup)\b": "It installs system packages. Name "
    "conda-forge's in packages.",
    r"install\b.*\s[\"']?torch\b(?!-)|PIP_INSTALL_TORCH": "It installs torch, which torchship "
    "does.",
    r"\bauditwheel\b": "It repairs the wheel, which torchship does.",
    _CONTAINER_PATH: "It names a path of the old container.",
    r"\bconda\b|CONDA_|BUILD_ENV_FILE|CU_VERSION|\$\{?(CHANNEL|ARCH|PYTORCH_VERSION)\b|\bdist\b": (
        OLD_VARIABLES
    ),
}


def is_setting(variable: str) -> bool:
    """Whether a variable of the old CI may still be needed in the config."""
    return not (_MANAGED.fullmatch(variable) or _SECRET.search(variable))


def is_on(value: object) -> bool:
    return str(value).strip().lower() in values.TRUE_WORDS


def _is_visible(value: object) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_visible, value.values() if isinstance(value, dict) else value))
    return re.sub(r"[\n\t]", "", str(value)).isprintable()


def table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def listed(value: object) -> list[Any]:
    if isinstance(value, list):
        return value
    return [] if value in (None, "") else [value]


def text_of(path: Path) -> str:
    """A file's text, or '' if it is missing or is no text: init only looks for hints in it."""
    with suppress(BadInputError, OSError, ValueError):
        return files.read_text(path) if path.is_file() else ""
    return ""


def obstacle(command: str, directory: Path) -> str:
    """Why this command, or a script that it names, would not work under torchship."""
    scripts = re.findall(r"[\w.-][\w./-]*\.(?:sh|bash)\b", command.replace("{project}/", ""))
    text = "\n".join([command, *(text_of(directory / name) for name in scripts)])
    code = re.sub(r"(?m)^\s*#.*", "", text)
    return next((why for pattern, why in _OBSTACLES.items() if re.search(pattern, code)), "")


@dataclass
class Migration:
    """What has been carried over so far.

    `settings` go into the config, and `inputs` into the workflow, where a laptop has no use for
    them, and `secrets` are the tests' secret variables.
    `carried` and `left` say where each came from, and why the others did not.
    """

    settings: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, str | bool] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict)
    carried: dict[str, str] = field(default_factory=dict)
    left: list[str] = field(default_factory=list)

    def read(self, path: Path) -> dict[str, Any]:
        """A TOML or YAML file. One that cannot be read is listed, and counts as empty."""
        parse = documents.parse_toml if path.suffix == ".toml" else documents.parse_yaml
        try:
            return table(parse(files.read_text(path), path)) if path.is_file() else {}
        except BadInputError as error:
            self.leave(path.name, "the whole file", f"It cannot be read. {error}")
            return {}

    def carry(self, source: str, key: str, value: Any) -> None:
        """Add a setting. Lists and tables add up. Of two other values, the first stays."""
        if not value:
            return
        if not _is_visible(value):
            self.leave(source, key, "It holds a character that cannot be seen.")
            return
        known = self.settings.get(key)
        if isinstance(known, list):
            value = list(dict.fromkeys([*known, *value]))
        elif isinstance(known, dict):
            for name in sorted(value.keys() & known.keys()):
                if value[name] != known[name]:
                    self.leave(source, name, f"It is already {known[name]!r}.")
            value = known | value | known
        elif known not in (None, value):
            reason = (
                f"It is {value!r} there, but {known!r} in {self.carried[key]}, which was taken. "
                "If some cells need the first, add an entry of overrides."
            )
            self.leave(source, key, reason)
            return
        self.settings[key] = value
        self.carried.setdefault(key, source)

    def carry_names(self, source: str, key: str, given: object) -> None:
        """Add extras, groups or modules, given as a list or as one text."""
        for name in " ".join(map(str, listed(given))).replace(",", " ").split():
            if re.fullmatch(r"\w([\w.-]*\w)?", name, re.ASCII):
                self.carry(source, key, [name])
            else:
                self.leave(source, key, f"{name!r} is not a name.")

    def carry_input(self, source: str, key: str, value: str | bool) -> None:
        self.inputs[key] = value
        self.carried.setdefault(key, source)

    def leave(self, source: str, what: str, why: str) -> None:
        if (line := f"{source}: {what}. {why}") not in self.left:
            self.left.append(line)

    def carry_variables(self, source: str, key: str, pairs: Iterable[tuple[str, str]]) -> None:
        for name, value in pairs:
            if not _VARIABLE.fullmatch(name):
                self.leave(source, repr(name), "It cannot be the name of a variable.")
            elif _MANAGED.fullmatch(name) or re.search(_CONTAINER_PATH, value):
                self.leave(source, name, "torchship sets up the tools, torch and the version.")
            elif _SECRET.search(name) or re.search(r"://[^/\s]*@", value):
                self.leave(source, name, "It may be a secret. Pass it as build-secret.")
            elif re.search(r"[$`]", value):
                self.leave(source, name, "Its value is computed. Set it yourself.")
            elif (key, name) != ("environment", "TORCH_CUDA_ARCH_LIST"):
                self.carry(source, key, {name: value})
            elif re.fullmatch(r"(\d+\.\d[af]?(\+PTX)?([;\s]+|$))+", value):
                self.carry(source, "cuda-architectures", value.replace(";", " ").split())
            else:
                self.leave(source, name, "Give numbers in cuda-architectures.")
