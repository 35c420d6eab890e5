"""Loaded by each Python of a build without torch. It leaves a file if the build looks for torch."""

from __future__ import annotations

import os
import sys


class LastFinder:
    """The last finder of modules and packages, so it is asked only for what is missing."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "torch":
            with open(os.path.join(os.path.dirname(__file__), "missed"), "w"):
                pass

    def find_distributions(self, context: object = None) -> tuple[()]:
        self.find_spec(getattr(context, "name", ""))
        return ()


def start() -> None:
    sys.meta_path.append(LastFinder())
