"""Asks the project's backend for its name and version, in the least environment that will do."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.version import InvalidVersion, Version

from torchship.builder import build, pure_build
from torchship.builder.run import Run
from torchship.compile_cache.options import ObjectOptions
from torchship.core import git, report
from torchship.core.errors import NoMatchError, UserCommandError
from torchship.model.cell import Cell, Compiler, Variant
from torchship.model.versions import VersionSpec
from torchship.provision import Needs, provision
from torchship.pytorch.resolve import Resolver


def _tag_alone(copy: Path, tag: str) -> None:
    """Make `tag` the commit's only one. It may not exist yet, or lie beside a candidate's."""
    if (copy / ".git").is_dir() and git.ask(copy, "rev-parse", "--verify", "HEAD"):
        if others := (git.ask(copy, "tag", "--points-at", "HEAD") or "").splitlines():
            git.run(copy, "tag", "--delete", "--", *others)
        who = ("-c", "user.name=torchship", "-c", "user.email=torchship@localhost")
        git.run(copy, *who, "tag", "--force", "--no-sign", "--message=Release", "--", tag)


def _ask(run: Run, needs: Needs) -> tuple[str, str]:
    """Start a build, as far as its backend can answer."""
    assert needs.torch
    having = "without torch" if needs.without_torch else f"with torch {needs.torch.version}"
    with (
        report.stage(f"Ask the backend, {having}"),
        provision(needs) as environment,
        build.opened(environment, run) as session,
    ):
        if (when := run.occasion).tagged and when.event and when.event.tag:
            _tag_alone(session.source.root, when.event.tag)
        session.script("pre-script", run.build.pre_script)
        session.renew_backend()
        return session.backend.ask_metadata()


def _needs(run: Run, cell: Cell) -> Needs:
    return replace(build.needs_of(run, cell), purpose="ask")


def _here(run: Run, cell: Cell, variant: Variant) -> Needs:
    """The needs of `cell` on this machine, whatever platform it is for."""
    if (cell.variant, cell.platform) != (variant, run.platform):
        spec = VersionSpec(f"=={cell.torch.public_version}")
        resolver = Resolver(run.sources)
        torch = resolver.resolve(cell.python, run.platform, variant, cell.torch.channel, spec)
        cell = Cell(cell.python, torch, cell.compiler.on(run.platform), run.platform)
    return _needs(run, cell)


def _answer(run: Run, cell: Cell) -> tuple[str, str]:
    torch = replace(cell.torch, version=cell.torch.public_version, variant=Variant())
    least = _needs(run, Cell(cell.python, torch, Compiler("none"), run.platform))
    if answer := pure_build.attempt(run, least, partial(_ask, run)):
        return answer
    if cell.variant.is_gpu:
        # The CPU build is far smaller, and most projects name their version with it too.
        with suppress(NoMatchError):
            try:
                return _ask(run, _here(run, cell, Variant()))
            except UserCommandError as error:
                report.info(f"{error.message} The backend is asked again with {cell.variant}.")
    return _ask(run, _here(run, cell, cell.variant))


def ask_backend(run: Run, cell: Cell) -> tuple[str, Version]:
    """The name and version, in an environment like that of `cell`."""
    report.notice(
        "The project's name or version is in no static file, so its backend is asked. Setting "
        "version-file and distribution-name spares this environment."
    )
    options = replace(
        run.build,
        post_script="",
        keep_files=(),
        source=replace(run.build.source, in_place=False),
        objects=ObjectOptions(),
    )
    name, version = _answer(replace(run, build=options, prefix=None, shard=None), cell)
    try:
        return name, Version(version)
    except InvalidVersion as error:
        raise UserCommandError(
            f"The backend gives the version {version!r}, which is not valid.",
            fix="Have it give one such as 1.2.0.",
        ) from error
