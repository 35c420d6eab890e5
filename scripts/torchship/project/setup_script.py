"""Reads the plain values out of a setup.py or a version module, without running it."""

from __future__ import annotations

import ast
import warnings
from collections import defaultdict
from typing import Any

_HIDDEN_BINDINGS = ("*", "exec", "globals", "locals", "vars", "setattr")


def syntax(text: str) -> ast.Module:
    """The syntax tree of a script.

    Empty if this Python cannot read it. The project's may be newer, and its backend judges.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


class Script:
    """The values in a Python file.

    A value is known only if it is a literal, or a name that is given one literal once.
    """

    def __init__(self, text: str) -> None:
        tree = syntax(text)
        self._nodes = list(ast.walk(tree))
        self._unconditional = [getattr(statement, "value", None) for statement in tree.body]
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

    def binds(self, name: str) -> bool:
        return self._bindings[name] > 0

    def constant(self, name: str) -> Any:
        """Like `variable`, but None if the name may get its value in any other way."""
        hidden = any(self.binds(each) or self._calls(each) for each in _HIDDEN_BINDINGS)
        value = self._value(name)
        return _literal(value) if not hidden and value in self._unconditional else None

    def _calls(self, function: str) -> list[ast.Call]:
        return [
            node
            for node in self._nodes
            if isinstance(node, ast.Call)
            and getattr(node.func, "id", getattr(node.func, "attr", "")) == function
        ]

    def may_pass(self, name: str) -> bool:
        """Whether `setup` may get this argument.

        False only if `setup` is seen to be called without this argument.
        """
        calls = self._calls("setup")
        return not calls or any(k.arg in (name, None) for call in calls for k in call.keywords)

    def constant_argument(self, name: str) -> Any:
        given = self._given(name)
        if len(given) != 1 or len(self._calls("setup")) != 1:
            return None
        return self.constant(given[0].id) if isinstance(given[0], ast.Name) else _literal(given[0])

    def _given(self, name: str) -> list[ast.expr]:
        return [k.value for call in self._calls("setup") for k in call.keywords if k.arg == name]

    def _argument(self, name: str) -> ast.expr | None:
        given = self._given(name)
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
