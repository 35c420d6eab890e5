"""The value of one of GitHub's expressions, as far as a file can tell it."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Mapping
from contextlib import suppress

_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
_TOKEN = re.compile(r"'(?:[^']|'')*'|[\w][\w.-]*\(?|&&|\|\||[=!]=|\S")
_OPERATORS = {"&&": "and", "||": "or", "!": "~"} | {e: e for e in ("==", "!=", "(", ")", ",")}
_FUNCTIONS: dict[str, Callable[..., bool]] = {
    "startswith": str.startswith,
    "endswith": str.endswith,
    "contains": str.__contains__,
    "success": lambda: True,
    "always": lambda: True,
    "cancelled": lambda: False,
}
# Such a test only keeps a job from running in forks.
_IN_THIS_REPOSITORY = re.compile(r"github\.repository(_owner)?\s*==\s*'[^']*'")

# Names in lower case. One that is missing is unknown, unless its whole context has the key "x.*".
Context = Mapping[str, str]


def _is_true(text: str) -> bool:
    return text not in ("", "false", "0")


def _python(token: str, context: Context) -> str:
    name = token.lower()
    if token in _OPERATORS or token.endswith("("):
        return _OPERATORS.get(token, name)
    if token.startswith("'"):
        return repr(token[1:-1].replace("''", "'"))
    if name in ("true", "false") or re.fullmatch(r"[\d.]+", name):
        return repr(name)
    if any(key.startswith(f"{name}.") for key in context):
        return "None"
    return repr(context.get(name, context.get(f"{name.partition('.')[0]}.*")))


def _value(node: ast.AST) -> str | None:
    if isinstance(node, ast.Constant):
        return None if node.value is None else str(node.value)
    if isinstance(node, ast.BoolOp):
        values = [_value(each) for each in node.values]
        for number, each in enumerate(values):
            if each is not None and _is_true(each) == isinstance(node.op, ast.Or):
                settled = None not in values[:number] or each in ("true", "false")
                return each if settled else None
        return None if None in values else values[-1]
    parts = [_value(e) for e in ast.iter_child_nodes(node) if isinstance(e, ast.expr)]
    known = [each.lower() for each in parts if each is not None]
    if isinstance(node, ast.Call) and len(known) == len(node.args):
        return str(_FUNCTIONS[ast.unparse(node.func)](*known)).lower()
    if isinstance(node, ast.UnaryOp) and known:
        return str(not _is_true(known[0])).lower()
    if isinstance(node, ast.Compare) and len(known) == len(parts) == 2:
        left, right = ({"": "0", "false": "0", "true": "1"}.get(each, each) for each in known)
        return str((left == right) == isinstance(node.ops[0], ast.Eq)).lower()
    return None


def value(expression: str, context: Context) -> str | None:
    """None if only a run can tell."""
    tokens = _TOKEN.findall(_IN_THIS_REPOSITORY.sub("true", expression))
    with suppress(SyntaxError, KeyError, TypeError, ValueError, RecursionError, MemoryError):
        code = " ".join(_python(token, context) for token in tokens)
        found = _value(ast.parse(code, mode="eval").body)
        return None if "${{" in (found or "") else found
    return None


def filled(text: object, context: Context) -> str:
    """The text, with each expression that has a known value replaced by it."""

    def replacement(found: re.Match[str]) -> str:
        known = value(found[1], context)
        return found[0] if known is None else known

    return _EXPRESSION.sub(replacement, str(text))


def holds(condition: object, context: Context) -> bool | None:
    """Whether an `if` lets its job or step run. None if only a run can tell."""
    if not condition:
        return True
    known = value(_EXPRESSION.sub(r"(\1)", str(condition)), context)
    return None if known is None else _is_true(known)
