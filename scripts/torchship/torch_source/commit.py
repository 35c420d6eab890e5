"""The resolve-pytorch command: from a ref or a pin file to one commit of torch."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchship.core import files, report
from torchship.core.errors import BadInputError, NoMatchError, RefusedError
from torchship.core.options import Outputs
from torchship.environment import prefix
from torchship.model.cell import Platform, Python, Torch
from torchship.model.versions import VersionSpec
from torchship.pytorch import locate
from torchship.pytorch.resolve import Resolver
from torchship.torch_source.commands import CommitOptions
from torchship.torch_source.repository import Repository

_PIN_FILE_LIMIT = 1024 * 1024
_LONGEST = 255
_PULL_REQUEST = re.compile(
    r"(?:#|pr[ /#-]{0,2}|(?:refs/|https://\S+/)?pull/)(\d{1,9})(?:/(?:head|files|commits)?)?",
    re.ASCII | re.IGNORECASE,
)
# What git allows in a ref's name, and nothing that it would read as an option or a pattern.
_NAME = re.compile(r"(?![-/])(?!.*(\.\.|@\{|//))[^\s\x00-\x1f\x7f~^:?*\[\\\"']+")


@dataclass(frozen=True)
class Ref:
    """What a user wrote to name a commit.

    A nightly's `value` is its version, or empty for the newest.
    """

    kind: Literal["nightly", "commit", "name"]
    value: str = ""

    @classmethod
    def parse(cls, text: str) -> Ref:
        text = text.strip()
        if text.lower() == "nightly":
            return cls("nightly")
        if re.fullmatch(r"\d+\.\d+\.\d+\.dev\d{8}(\+[\w.]+)?", text, re.ASCII):
            return cls("nightly", text)
        if re.fullmatch(r"[0-9a-fA-F]{40}", text):
            return cls("commit", text.lower())
        if found := _PULL_REQUEST.fullmatch(text):
            return cls("name", f"refs/pull/{int(found[1])}/head")
        if len(text) <= _LONGEST and _NAME.fullmatch(text) and text.isprintable():
            return cls("name", text)
        raise BadInputError(
            f"{text[:_LONGEST]!r} does not name a commit of torch.",
            fix="Write nightly, a branch, a tag, a full commit hash, or pull/123.",
        )

    def __str__(self) -> str:
        return self.value or "nightly"


def read_pin(path: Path) -> Ref:
    """The file's one line that is not a comment. '#123' is a pull request, and not a comment."""
    found = []
    for number, line in enumerate(files.read_text(path, limit=_PIN_FILE_LIMIT).split("\n"), 1):
        text = re.sub(r"(?i)(?<!\bpr)\s#.*", "", line.strip()).strip()
        if text and (not text.startswith("#") or _PULL_REQUEST.fullmatch(text)):
            found.append((number, text.strip("\"'")))
    if len(found) != 1:
        raise BadInputError(
            f"This pin file must name one commit of torch, and names {len(found)}.",
            fix="Leave one line: nightly, a branch, a tag, a full commit hash, or #123.",
            file=path,
            line=found[1][0] if found else None,
        )
    try:
        return Ref.parse(found[0][1])
    except BadInputError as error:
        raise BadInputError(error.message, fix=error.fix, file=path, line=found[0][0]) from error


@dataclass(frozen=True)
class TorchCommit:
    """One commit of torch.

    `nightly` is the ready wheel of this commit, if the user asked for a nightly.
    """

    sha: str
    nightly: Torch | None = None

    @property
    def ref(self) -> str:
        return self.nightly.public_version if self.nightly else self.sha


def resolve_pytorch(options: CommitOptions) -> Outputs:
    commit = find(options)
    nightly = commit.nightly
    text = commit.sha + (f", ready as torch {nightly.version}" if nightly else "")
    report.info(f"torch is at {text}")
    report.summary("PyTorch commit", text)
    return {
        "commit": commit.sha,
        "ref": commit.ref,
        "ready": nightly is not None,
        "torch-version": nightly and nightly.version,
        "torch": nightly and nightly.to_json(),
    }


def python_of(options: CommitOptions) -> Python:
    return options.axes.one_python or prefix.host_python()


def find(options: CommitOptions, *, confirm: bool = True) -> TorchCommit:
    """The commit that the options name.

    With `confirm=False`, a full hash is believed without asking the repository.
    """
    ref = _ref(options)
    if ref.kind == "nightly":
        return _nightly(ref, options)
    repository = Repository(options.repository, options.repository_token)
    if ref.kind == "commit":
        return TorchCommit(repository.confirm(ref.value) if confirm else ref.value)
    return TorchCommit(_look_up(ref.value, repository))


def _ref(options: CommitOptions) -> Ref:
    if options.pin_file and options.pin_file.exists():
        ref = read_pin(options.pin_file)
        report.notice(f"{options.pin_file} pins torch to {ref}.")
        return ref
    if options.pin_file:
        report.info(f"There is no {options.pin_file}, so torch follows {options.ref}")
    return Ref.parse(options.ref)


def _look_up(name: str, repository: Repository) -> str:
    places = [f"refs/heads/{name}", f"refs/tags/{name}"]
    if name == "HEAD" or name.startswith("refs/"):
        places = [name]
    elif name.isdecimal():
        places.append(f"refs/pull/{name}/head")
    listed = repository.refs(*places, *(f"{place}^{{}}" for place in places))
    found = {place: listed[place] for place in places if place in listed}
    if len(set(found.values())) > 1:
        raise BadInputError(
            f"{name} names several commits in {repository.url}.", fix=f"Write {' or '.join(found)}."
        )
    if not found:
        short_hash = re.fullmatch(r"[0-9a-fA-F]{6,39}", name)
        raise NoMatchError(
            f"{repository.url} has no branch, tag or pull request {name}.",
            fix="Write a commit with all its 40 digits." if short_hash else "Check the spelling.",
        )
    return next(iter(found.values()))


def _nightly(ref: Ref, options: CommitOptions) -> TorchCommit:
    """The commit of a nightly.

    The wheel itself tells its commit. The tip of the nightly branch may have no wheel yet.
    """
    resolver, platform = Resolver(options.torch), Platform.host()
    variant = options.axes.one_variant
    version = VersionSpec.parse(ref.value)
    torch = resolver.resolve(python_of(options), platform, variant, "nightly", version)
    wheel, _ = locate.torch_wheel(torch, resolver.catalog)
    sha = resolver.catalog.metadata.version_values(wheel).get("git_version", "")
    if not re.fullmatch(r"[0-9a-f]{40}", sha):
        raise RefusedError(
            f"{wheel.filename} does not say which commit it was built from.",
            fix="Name a commit, or an earlier nightly's version.",
        )
    return TorchCommit(sha, torch)
