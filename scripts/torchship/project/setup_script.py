"""Reads the plain values out of a setup.py or a version module, without running it."""

from __future__ import annotations

import ast
import warnings
from collections import defaultdict
from typing import Any


class Script:
    """A value is known only if it is a literal, or a name that is given one literal once."""

    def __init__(self, text: str) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):
                self._nodes = list(ast.walk(ast.parse(text)))
        # The project's Python may be newer than ours. Its backend will judge the file.
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            self._nodes = []
        self._bindings: dict[str, int] = defaultdict(int)
        self._assigned: dict[str, ast.expr] = {}
        for node in self._nodes:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                self._bindings[node.id] += 1
            elif isinstance(node, ast.arg):
                self._bindings[node.arg] += 1
            elif isinstance(node, ast.alias):
                self._bindings[node.asname or node.name] += 1
            elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                self._assigned |= {t.id: node.value for t in targets if isinstance(t, ast.Name)}

    def _value(self, name: str) -> ast.expr | None:
        return self._assigned.get(name) if self._bindings[name] == 1 else None

    def variable(self, name: str) -> Any:
        return _literal(self._value(name))

    def _argument(self, name: str) -> ast.expr | None:
        given = [
            keyword.value
            for node in self._nodes
            if isinstance(node, ast.Call)
            and getattr(node.func, "id", getattr(node.func, "attr", "")) == "setup"
            for keyword in node.keywords
            if keyword.arg == name
        ]
        if len(given) != 1:
            return None
        return self._value(given[0].id) if isinstance(given[0], ast.Name) else given[0]

    def setup_argument(self, name: str) -> Any:
        return _literal(self._argument(name))

    def setup_keys(self, name: str) -> list[str]:
        """The keys of a dictionary that `setup` is given, whatever its values are."""
        node = self._argument(name)
        keys = map(_literal, node.keys) if isinstance(node, ast.Dict) else ()
        return [key for key in keys if isinstance(key, str)]


def _literal(node: ast.expr | None) -> Any:
    try:
        return ast.literal_eval(node) if node else None
    except (ValueError, TypeError, RecursionError, MemoryError):
        return None
