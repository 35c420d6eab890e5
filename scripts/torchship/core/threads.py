"""Running work side by side."""

from __future__ import annotations

import contextvars
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from torchship.core import interruption

Item = TypeVar("Item")
Result = TypeVar("Result")


def _pool(workers: int) -> ThreadPoolExecutor:
    # Before Python 3.12, a second thread can see this table half filled. uv and packaging read it.
    sysconfig.get_config_vars()
    return ThreadPoolExecutor(workers)


def _unless_interrupted(work: Callable[..., Result], *arguments: object) -> Result:
    interruption.check()
    try:
        return work(*arguments)
    except Exception:
        interruption.check()
        raise


def each(
    work: Callable[[Item], Result], items: Iterable[Item], *, workers: int = 8
) -> list[Result]:
    """The results in order. The first failure is raised once the work under way has ended."""
    with _pool(max(1, workers)) as pool:
        try:
            futures = [
                pool.submit(contextvars.copy_context().run, _unless_interrupted, work, item)
                for item in items
            ]
            return [future.result() for future in futures]
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            raise


def together(*tasks: Callable[[], object]) -> None:
    each(lambda task: task(), tasks, workers=len(tasks))


@contextmanager
def meanwhile(task: Callable[[], object]) -> Iterator[None]:
    """Run `task` beside the block, and wait for it afterwards."""
    with _pool(1) as pool:
        future = pool.submit(contextvars.copy_context().run, _unless_interrupted, task)
        yield
    future.result()
