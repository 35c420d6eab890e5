"""What outlasts a run: the steps of an unfinished search, and the last nightly that passed."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from torchship import __version__
from torchship.builder import build
from torchship.core import cache, files, git, report, secrets, stored
from torchship.core.options import flattened
from torchship.model.cell import Torch
from torchship.regression import inputs
from torchship.regression.commands import BisectOptions
from torchship.regression.finding import Step


@dataclass
class _State:
    """The stored form of a journal.

    `steps` hold for the inputs that `key` stands for, which are none of the files in `written`.

    `torches` has the fingerprint of each step's build of torch, with its companions.
    """

    FORMAT: ClassVar[int] = 1

    key: str = ""
    steps: dict[str, Step] = field(default_factory=dict)
    last_good: str = ""
    first_bad: str = ""
    written: list[str] = field(default_factory=list)
    torches: dict[str, str] = field(default_factory=dict)


class Journal:
    """The steps of a search, kept so that it can be resumed.

    Steps are forgotten once a search ends, as other packages than torch change with time.

    `earlier` has the versions whose verdicts an earlier run left.
    """

    def __init__(self, folder: Path, settings: str, read: inputs.Files, *, resume: bool) -> None:
        self._path, self._wheels = folder / "bisect.json", folder / "torchship-good-wheels"
        self._state = state = stored.recall(_State, self._path) or _State()
        self._settings, self._read, self._at_start = settings, read, read.now()
        self.steps = state.steps
        if state.steps and resume and state.key == self._key():
            report.info(f"Resuming after {report.counted(len(state.steps), 'step')}")
        else:
            if state.steps and resume:
                report.notice("A file, setting or variable changed, so the search starts again.")
            self._clear()
        self.earlier = set(state.steps)
        self.last_good, self.first_bad = state.last_good, state.first_bad

    def _key(self) -> str:
        written = set(self._state.written)
        kept = {name: digest for name, digest in self._at_start.items() if name not in written}
        return files.fingerprint(self._settings, kept)

    def _clear(self) -> None:
        self.steps.clear()
        self._state.torches.clear()
        self._state.written.clear()

    def recall(self, torch: Torch) -> Step | None:
        """The step recorded for this very build of torch.

        A nightly may have been built again under its version.
        """
        version = torch.public_version
        is_same = self._state.torches.get(version) == files.fingerprint(torch.to_json())
        return self.steps.get(version) if is_same else None

    def record(self, torch: Torch, step: Step, wheel: Path | None) -> None:
        """Store a step and its wheel.

        The last good wheel will say which symbols the library uses.
        """
        state = self._state
        shutil.rmtree(self._wheels / step.version, ignore_errors=True)
        if wheel:
            build.deliver(wheel, self._wheels / step.version)
        self.earlier.discard(step.version)
        # What could not be tried may be mended before the next run.
        if step.verdict == "skipped":
            self.steps.pop(step.version, None)
        else:
            self.steps[step.version] = step
        state.torches[step.version] = files.fingerprint(torch.to_json())
        state.written = sorted({*state.written, *inputs.written(self._at_start, self._read.now())})
        state.key = self._key()
        stored.write(self._path, state)

    def forget_earlier(self) -> None:
        while self.earlier:
            del self.steps[self.earlier.pop()]
        stored.write(self._path, self._state)

    def wheel(self, version: str) -> Path | None:
        return next((self._wheels / version).glob("*.whl"), None)

    def remember(self, last_good: str, first_bad: str) -> None:
        self._state.last_good, self._state.first_bad = last_good, first_bad

    def finish(self) -> None:
        self._clear()
        stored.write(self._path, self._state)
        shutil.rmtree(self._wheels, ignore_errors=True)


def _texts(value: object) -> Iterator[str]:
    """The texts of an option's value.

    A path from a flag starts at the current folder, and one in a command at the project.
    """
    for each in value if isinstance(value, tuple) else (value,):
        if isinstance(each, Path):
            yield str(each.absolute())
        else:
            yield from (text for _, text in secrets.texts(each, ""))


@contextmanager
def opened(options: BisectOptions, cell: str) -> Iterator[Journal]:
    """The search's journal, in a folder that one search at a time uses."""
    project = options.directory.resolve()
    own = f"bisect-{files.fingerprint(project, cell, options.command)}"
    folder = (options.state_dir or cache.WORK.folder() / own).absolute()
    files.require_writable_folder(folder)
    counted = [each for each in flattened(BisectOptions) if not each.traits.incidental]
    settings = {each.name: each.value_in(options) for each in counted}
    texts = [
        text for each in counted if not each.traits.secret for text in _texts(settings[each.name])
    ]
    with files.locked(f"the search in {folder}"):
        commit = git.ask(project, "rev-parse", "HEAD")
        key = files.fingerprint(__version__, cell, settings, commit, inputs.variables(texts))
        own_places = [
            folder,
            *filter(None, (options.report_file, options.build.objects.objects_dir)),
        ]
        read = inputs.Files(project, texts, own_places)
        yield Journal(folder, key, read, resume=options.resume)
