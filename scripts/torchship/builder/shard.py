"""One runner's share of a build's compiles."""

from __future__ import annotations

import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from torchship.builder import clean_in_place, diagnostics
from torchship.builder.diagnostics import Log
from torchship.builder.guest import torchship_keep_folders
from torchship.builder.session import NO_INSTALLER_CACHES, Session
from torchship.compile_cache import balance, empty_objects, peers, stores
from torchship.compile_cache.model import Deferred
from torchship.core import report, threads
from torchship.core.errors import TorchshipError, UserCommandError
from torchship.model.shard import CompileShard


@contextmanager
def _keeping_temporary_folders(session: Session) -> Iterator[None]:
    kept, variable = session.folder / "kept-folders", torchship_keep_folders.LIST_VARIABLE
    kept.touch()
    session.export({variable: str(kept)})
    scripts = [Path(torchship_keep_folders.__file__)]
    try:
        with session.environment.hook(session.folder / "shard", scripts, variable, str(kept)):
            yield
    finally:
        for folder in kept.read_bytes().splitlines():
            shutil.rmtree(os.fsdecode(folder), ignore_errors=True)


def _survey(session: Session) -> list[Deferred]:
    """Run the project's build with empty objects, to learn what it compiles."""
    calls = session.compilers.calls
    # No installer may keep a wheel that was made of them.
    session.export({**calls.survey_variables(), **NO_INSTALLER_CACHES})
    try:
        with diagnostics.failure_expected():
            session.compile().unlink()
    except UserCommandError:
        if not calls.deferred():
            raise
        report.remark(
            "This build does not get to its end with empty objects, perhaps because it runs what "
            "it compiles. That does no harm: later files are left to the build of the wheel."
        )
    found = calls.deferred()
    left = [each for each in found if each.source.is_file() and each.cwd.is_dir()]
    if gone := len(found) - len(left):
        report.warning(
            f"The build removed the sources or folders of {report.counted(gone, 'compile')}. "
            "They are left to the build of the wheel."
        )
    return left


def _make(session: Session, compiles: Mapping[str, list[Deferred]], share: balance.Share) -> None:
    """Compile the share.

    One file's failure stops no other, so that a second try has little left to do.
    """

    def make(name: str) -> TorchshipError | None:
        try:
            for each in compiles[name]:
                report.progress(f"compiling {each.source.name}")
                argv, variables = each.command(share[name] or ())
                log = Log(session.source, session.toolchain)
                log.run(f"Compiling {each.source.name}", argv, variables, each.cwd)
        except UserCommandError as error:
            return error
        return None

    for failure in filter(None, threads.each(make, list(share), workers=session.jobs)):
        raise failure


def compile_share(session: Session, shard: CompileShard, seconds: Mapping[str, float]) -> None:
    """Compile one shard's files into the cache.

    `seconds` are the times of an earlier build, by object.
    """
    with ExitStack() as stack:
        if session.options.source.in_place:
            project, root = session.source.project, session.source.root
            stack.enter_context(clean_in_place.undone(project, root, empty_objects.is_in))
        stack.enter_context(_keeping_temporary_folders(session))
        compiles: dict[str, list[Deferred]] = defaultdict(list)
        for each in _survey(session):
            compiles[each.object].append(each)
        work = [
            balance.Work(name, first.source.stat().st_size, () if others else first.parts)
            for name, (first, *others) in compiles.items()
        ]
        share = balance.divide(work, seconds, shard.count)[shard.number - 1]
        basis = "recorded times" if seconds.keys() & compiles.keys() else "size"
        total = report.counted(len(work), "file")
        report.info(f"Shard {shard} has {len(share)} of {total}, divided by {basis}")
        found = threads.each(
            lambda name: peers.is_ours(compiles[name][0], shard.peers),
            list(share),
            workers=session.jobs,
        )
        whose = dict(zip(share, found, strict=True))
        if left := found.count(False):
            report.info(f"Builds for other torches or CUDAs compile {left} of those")
        if any(found):
            _make(session, compiles, {name: share[name] for name in share if whose[name]})
            if folder := session.options.objects.objects_dir:
                stores.set_apart(folder, shard)
        _make(session, compiles, {name: share[name] for name in share if whose[name] is None})
