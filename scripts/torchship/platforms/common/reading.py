"""Reads of a stranger's binary, whose every offset and size may be wrong."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import IO

from torchship.wheelfile.contents import CorruptBinaryError

TABLE_LIMIT = 128 << 20
_BATCH = 256


class Window:
    """An open file, or the part of it from `start` on that takes `size` bytes."""

    def __init__(self, file: IO[bytes], start: int = 0, size: int | None = None) -> None:
        whole = file.seek(0, os.SEEK_END)
        self.file, self.start, self.size = file, start, whole if size is None else size
        if start + self.size > whole:
            raise CorruptBinaryError("it is truncated")

    def read(self, offset: int, size: int) -> bytes:
        if offset + size > self.size:
            raise CorruptBinaryError("it is truncated, or a table lies outside the file")
        if size > TABLE_LIMIT:
            raise CorruptBinaryError(f"a table is larger than {TABLE_LIMIT >> 20} MiB")
        self.file.seek(self.start + offset)
        return self.file.read(size)


class Strings:
    def __init__(self, data: bytes) -> None:
        self.data = data
        # Names may share bytes, so a small table could otherwise yield gigabytes of text.
        self._budget = 8 * len(data) + (1 << 16)

    def __getitem__(self, start: int) -> str:
        return self.at([start])[0]

    def at(self, starts: Sequence[int]) -> list[str]:
        """The names at these offsets. A library has up to 100,000, so no call is made for each."""
        data, names = self.data, list[str]()
        for done in range(0, len(starts), _BATCH):
            batch = starts[done : done + _BATCH]
            ends = [data.find(0, start) for start in batch] if max(batch) < len(data) else [-1]
            self._budget -= sum(ends) - sum(batch)
            if min(ends) < 0 or self._budget < 0:
                raise CorruptBinaryError("a name runs outside its string table")
            spans = zip(batch, ends, strict=True)
            names += [data[start:end].decode("utf-8", "backslashreplace") for start, end in spans]
        return names
