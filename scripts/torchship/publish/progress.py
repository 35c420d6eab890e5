"""What was and was not sent, for the closing table and the outputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Generic, Literal, Protocol, TypeVar

from torchship.core import report
from torchship.core.errors import TorchshipError
from torchship.core.options import Outputs

State = Literal["published", "skipped", "unsent"]
_WORDS = {"published": "sent", "skipped": "already there", "unsent": "not sent"}


class File(Protocol):
    @property
    def size(self) -> int: ...

    @property
    def sha256(self) -> str: ...


Sent = TypeVar("Sent", bound=File)


class Progress(Generic[Sent]):
    """The state of each file.

    `packages` holds each file under the name that the target knows it by.
    """

    def __init__(
        self,
        packages: Mapping[str, Sent],
        waived: Mapping[str, tuple[str, ...]],
        *,
        show_hashes: bool = True,
    ) -> None:
        self.packages = packages
        self._waived = waived
        self.states: dict[str, State] = dict.fromkeys(packages, "unsent")
        self._show_hashes = show_hashes

    def names(self, state: State) -> list[str]:
        return [name for name, its_state in self.states.items() if its_state == state]

    def outputs(self) -> Outputs:
        states: Outputs = {state: self.names(state) for state in ("published", "skipped", "unsent")}
        return states | ({"waived": dict(self._waived)} if self._waived else {})

    def show(self, title: str) -> None:
        columns = ["File", "State", "Size", "SHA-256"][: 4 if self._show_hashes else 3]
        rows = [
            [name, _WORDS[self.states[name]], report.size(package.size), package.sha256]
            for name, package in self.packages.items()
        ]
        report.table(title, columns, [row[: len(columns)] for row in rows])

    @contextmanager
    def shown_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.show("Publishing stopped. The same command, run again, sends the rest.")
            if isinstance(error, TorchshipError):
                error.outputs = self.outputs()
            raise
