"""Running work side by side."""

from __future__ import annotations

import contextvars
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from torchship.core import process

Item = TypeVar("Item")
Result = TypeVar("Result")


def _pool(workers: int) -> ThreadPoolExecutor:
    # Before Python 3.12, a second thread can see this table half filled. uv and packaging read it.
    sysconfig.get_config_vars()
    return ThreadPoolExecutor(workers)


def each(
    work: Callable[[Item], Result], items: Iterable[Item], *, workers: int = 8
) -> list[Result]:
    """The results in order. The first failure is raised once the work under way has ended."""
    with _pool(max(1, workers)) as pool:
        futures = [pool.submit(contextvars.copy_context().run, work, item) for item in items]
        try:
            return [future.result() for future in futures]
        except BaseException as error:
            pool.shutdown(wait=False, cancel_futures=True)
            if isinstance(error, KeyboardInterrupt):
                process.end_all()
            raise


def together(*tasks: Callable[[], object]) -> None:
    each(lambda task: task(), tasks, workers=len(tasks))


@contextmanager
def meanwhile(task: Callable[[], object]) -> Iterator[None]:
    """Run `task` beside the block, and wait for it afterwards."""
    with _pool(1) as pool:
        future = pool.submit(contextvars.copy_context().run, task)
        try:
            yield
        except KeyboardInterrupt:
            process.end_all()
            raise
    future.result()
