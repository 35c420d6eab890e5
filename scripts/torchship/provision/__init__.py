"""`with provision(needs) as environment`: the one way to make an environment.

Of the modules in this folder, only `requirements` is for others to import.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from torchship.core import files, report, threads
from torchship.core.errors import TorchshipError
from torchship.environment import installer, linking
from torchship.environment.prefix import Environment
from torchship.provision import (
    build_requirements,
    bytecode,
    conda_packages,
    locking,
    torch_packages,
    without_torch,
)
from torchship.provision.conda_packages import (
    add_packages,
    is_current,
    note_conda_changes,
    snapshot,
)
from torchship.provision.needs import Needs
from torchship.provision.scratch_folders import scratch
from torchship.provision.siblings import offering as offering_siblings
from torchship.provision.siblings import require_allowed as require_siblings_allowed
from torchship.provision.supplied import are_all_on_an_index

__all__ = [
    "Needs",
    "add_packages",
    "ahead",
    "are_all_on_an_index",
    "is_current",
    "note_conda_changes",
    "offering_siblings",
    "provision",
    "require_siblings_allowed",
    "scratch",
    "snapshot",
]


def _fetch_torch(needs: Needs) -> None:
    if needs.torch and needs.spec.python and not needs.without_torch:
        torch_packages.prefetch(needs.torch, needs.spec.python, needs.spec.platform, needs.sources)


def _install_conda(needs: Needs, environment: Environment) -> None:
    if needs.purpose == "run" and environment.python.exists():
        if needs.spec.packages:
            add_packages(environment, needs.spec.packages)
        return
    make = without_torch.make if needs.without_torch else conda_packages.install
    threads.together(
        lambda: make(needs, environment),
        lambda: _fetch_torch(needs),
        lambda: build_requirements.prefetch(needs),
    )


def _install_torch(needs: Needs, environment: Environment) -> None:
    if needs.torch:
        torch_packages.install(environment, needs.torch, needs.spec.platform, needs.sources)
        bytecode.restore(environment)


@contextmanager
def _temporary(needs: Needs) -> Iterator[Path]:
    with scratch() as folder:
        yield folder / (linking.WHOLE_COPY if needs.is_scripted else "env")


@dataclass
class _Early:
    """An environment that is made before it is asked for. It has a `prefix` while it can serve."""

    needs: Needs
    prefix: Path | None = None
    done: threading.Event = field(default_factory=threading.Event)

    def make(self, prefix: Path) -> None:
        """Make it. What fails here, `provision` meets again and reports."""
        try:
            with suppress(TorchshipError, OSError):
                _install_conda(self.needs, Environment(prefix))
                _install_torch(self.needs, Environment(prefix))
                self.prefix = prefix
        finally:
            self.done.set()

    def take(self) -> Path | None:
        self.done.wait()
        prefix, self.prefix = self.prefix, None
        return prefix if prefix and not linking.edited_in(prefix) else None


_early: ContextVar[_Early | None] = ContextVar("early", default=None)


@contextmanager
def ahead(needs: Needs | None) -> Iterator[None]:
    """Say that the block will ask for this test environment, to have it made meanwhile."""
    with ExitStack() as stack:
        if needs and needs.purpose == "run" and not needs.prefix:
            early, prefix = _Early(needs), stack.enter_context(_temporary(needs))
            stack.enter_context(threads.meanwhile(lambda: early.make(prefix)))
            stack.callback(_early.reset, _early.set(early))
        yield


def _fill(needs: Needs, environment: Environment, seconds: dict[str, float]) -> None:
    with report.stage("Environment, without torch" if needs.without_torch else "Environment") as s:
        _install_conda(needs, environment)
    seconds |= {"environment": s.seconds, "torch": 0}
    if needs.torch and not needs.without_torch:
        with report.stage(f"Torch {needs.torch.version}") as stage:
            _install_torch(needs, environment)
        seconds["torch"] = stage.seconds
    if needs.purpose != "run":
        with files.locked(str(environment.prefix)):
            build_requirements.install_pip_section(needs, environment)


def _undo_edits(environment: Environment) -> None:
    if edited := linking.edited_in(environment.prefix):
        report.warning(
            f"{', '.join(edited)} changed in place, and so did the cache's copy, which will be "
            "fetched again. To keep the cache, write a new file and rename it over the old one."
        )
        # At once, since the cache may be saved for another runner next.
        installer.forget_edited()


@contextmanager
def provision(needs: Needs, seconds: dict[str, float] | None = None) -> Iterator[Environment]:
    """An environment that meets `needs`. `seconds` gains the time of each stage."""
    early = _early.get()
    with ExitStack() as stack:
        if early and early.needs == needs and (made := early.take()):
            environment = Environment(made)
            # The build may have compiled it since.
            bytecode.restore(environment)
        else:
            prefix = needs.prefix or stack.enter_context(_temporary(needs))
            environment = Environment(prefix.absolute())
            _fill(needs, environment, {} if seconds is None else seconds)
        stack.callback(_undo_edits, environment)
        watch = without_torch.refusing_a_miss if needs.without_torch else nullcontext
        with locking.written(needs, environment), watch(environment):
            yield environment
        bytecode.keep(environment, needs.spec.platform)
