"""What was and was not sent, for the closing table and the outputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

from torchship.core import report
from torchship.core.errors import TorchshipError
from torchship.core.options import Outputs
from torchship.publish.package import Package

State = Literal["published", "skipped", "unsent"]
_WORDS = {"published": "sent", "skipped": "already there", "unsent": "not sent"}


class Progress:
    """`packages` holds each file under the name that the target knows it by."""

    def __init__(
        self,
        packages: Mapping[str, Package],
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
