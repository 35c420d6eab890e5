"""The names that C++ text uses and declares. Where it cannot tell, it finds too many."""

from __future__ import annotations

import re

WORD = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_LITERAL = r"""R"([^(\s"]*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|'(?:\\.\w*|[^'\\\n])'"""
_LITERALS = re.compile(_LITERAL, re.DOTALL)
_LITERALS_AND_COMMENTS = re.compile(rf"{_LITERAL}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_DIRECTIVE = re.compile(r"^[^\S\n]*(?:#|%:)(?!\s*(?:include\s*<|error|warning))(.*)", re.MULTILINE)
_NAMESPACE = re.compile(r"(\binline\s+)?\bnamespace\b\s*(?:\[\[.*?\]\]\s*)?((?:\w|\s*::\s*)*)")
_SEE_THROUGH = re.compile(r"\bextern\s*$|\benum\b(?!\s+(class|struct))")
_POINTER = re.compile(r"\(\s*\*\s*(\w+)\s*\)")
# Each is taken out in turn, until a statement ends in the name that it declares.
_NOISE = tuple(
    (re.compile(pattern), instead)
    for pattern, instead in (
        # These say nothing new: torch's namespace already has all of at's.
        (r"(?:^|(?<=;))\s*(?:(?:class|struct) \w+|using at::\w+);", ""),
        (r"\([^()]*\)", "@"),
        (r"\b(?:__\w+|alignas|decltype|noexcept|throw|asm|static_assert)\s*@|\[\[.*?\]\]", " "),
        (r"\b(?:namespace|operator|requires)\b[^;]*|->[^;]*", ""),
        (r"<[^<>;]*>", " "),
        (r"=[^;,]*|(?<!:):(?!:)[^;]*|\b(?:const|noexcept|final)\b", ""),
    )
)
_DECLARED = re.compile(
    r"(?<![\w:])([A-Za-z_]\w*)\s*[@;,\[]|\b(?:using|struct|class)\s+(?:\w*::)+(\w+)\s*[@;]"
)
_KEYWORD = re.compile(
    r"__\w+|auto|bool|char|class|constexpr|double|enum|extern|float|inline|int|long|short|signed"
    r"|static|struct|template|typedef|typename|union|unsigned|using|void"
)
_OPERATOR = re.compile(r"(?<![\w:])operator\b[^(;]*\(([^;]*)")


def without_literals(text: str) -> str:
    return _LITERALS.sub(" ", text)


def in_code(text: str) -> set[str]:
    """The words that could stand for a declaration outside a class."""
    return set(WORD.findall(re.sub(r"(?<=[\w)\]])(?:\.|->)\w+", "", without_literals(text))))


def in_directives(source: str) -> set[str]:
    """The words of a source's directives, also of those in a branch that is not taken."""
    source = re.sub(r"\\[ \t]*\r?\n", "", source)
    lines = _DIRECTIVE.findall(_LITERALS_AND_COMMENTS.sub(" ", source))
    # Digits too, since they can be pasted to a name.
    return set(re.findall(r"\w+", " ".join(lines), re.ASCII))


def _by_namespace(text: str) -> dict[tuple[str, ...], str]:
    """Preprocessed text without the bodies of classes and functions, by its namespace."""
    kept: dict[tuple[str, ...], list[str]] = {}
    scopes: list[list[str]] = []
    depth = 0
    text = without_literals(re.sub(r"(?m)^#.*", "", text))
    for before, brace in re.findall(r"([^{}]*)([{}]|$)", text):
        if depth:
            depth += {"{": 1, "}": -1}.get(brace, 0)
            continue
        here = kept.setdefault(tuple(name for scope in scopes for name in scope), [])
        here.append(before)
        head = before.rpartition(";")[2]
        if brace != "{":
            del scopes[-1:]
        elif opened := _NAMESPACE.search(head):
            scopes.append([] if opened[1] else WORD.findall(opened[2]))
        elif _SEE_THROUGH.search(head):
            scopes.append([])
        else:
            depth = 1
            here[-1] += " @"
    return {name: ";".join(parts) + ";" for name, parts in kept.items()}


def _declared(text: str) -> set[str]:
    text = _POINTER.sub(r" \1", text)
    for pattern, instead in _NOISE:
        count = 1
        while count:
            text, count = pattern.subn(instead, text)
    names = (plain or qualified for plain, qualified in _DECLARED.findall(text))
    return {name for name in names if not _KEYWORD.fullmatch(name)}


def _is_reached(namespace: tuple[str, ...], words: set[str]) -> bool:
    """An argument or a using-directive may lead to an outer namespace, but for pybind11's."""
    outer, *inner = namespace or ("",)
    # std has short names for its inner ones, such as std::views.
    needed = [outer] if outer == "pybind11" else inner[-1:] if outer == "std" else inner
    return words.issuperset(needed)


def declared(text: str, words: set[str]) -> tuple[set[str], list[set[str]]]:
    """What preprocessed text declares, as far as code with these words can reach it.

    That is the names, and the words in the parameters of each operator outside a class.
    """
    reached = "".join(part for key, part in _by_namespace(text).items() if _is_reached(key, words))
    return _declared(reached), [set(WORD.findall(each)) for each in _OPERATOR.findall(reached)]


def can_be_pasted(name: str, pieces: set[str]) -> bool:
    """Whether `##` could put the name together from these pieces."""
    ends = [0]
    for end in range(1, len(name) + 1):
        if any(name[start:end] in pieces for start in ends):
            ends.append(end)
    return ends[-1] == len(name)
