"""Every command line of the manual names a real command, with flags and values that it takes."""

import re
import shlex

import pytest

from support import ROOT, manual
from torchship.cli import parser, registry
from torchship.core import binding, config
from torchship.core.errors import BadInputError

_START = re.compile(
    r"(?:^[ \t]*(?:\$ )?(?:\w+=\S+ )*|\$\(|[|&;] +)(?:torchship|(?:\S+/)?scripts/run) +(.*)",
    re.MULTILINE,
)
_PLACEHOLDER = re.compile(r"[A-Z_]+(\.\.\.)?|\[.*\]|.*[$…].*")


def _words(line):
    """Up to the shell's next operator."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    for word in lexer:
        if not word.strip(lexer.punctuation_chars):
            return
        yield word


def _check(name, *arguments):
    if name in ("--version", "--help") or _PLACEHOLDER.fullmatch(name):
        return
    if not (command := registry.commands().get(name)):
        raise BadInputError(f"There is no command {name}.")
    # A usage line ends in `[-- ARG...]`.
    words = [{"[--": "--"}.get(a, a) for a in arguments if a not in ("--help", "[OPTIONS]")]
    flags = parser.parse(command, words)
    for each in parser.all_declared(command):
        given = flags.get(each.attribute, [])
        if given and not any(_PLACEHOLDER.fullmatch(str(value)) for value in given):
            binding.read_option(each, name, binding.Given(flags, {}), config.Config())


def faults(script):
    pending = [script.replace("\\\n", " ")]
    for text in pending:
        for line in _START.findall(text):
            # Another command may follow an operator, or stand in a substitution.
            pending.append(line)
            try:
                _check(*_words(line))
            except BadInputError as error:
                yield f"{line}: {error.message}"


def test_the_commands_in_blocks():
    typed = [
        manual.Passage(each.place, "\n".join(re.findall(r"^\$ (?:.*\\\n)*.*", each.text, re.M)))
        for each in manual.blocks("console")
    ]
    assert manual.faults([*manual.blocks("sh", "bash", "shell"), *typed], faults) == []


def test_the_commands_in_prose():
    # A quoted error may start with the same word.
    spans = manual.in_prose(r"(?<!^\| )`((?:torchship|scripts/run) [^`\n]+)`")
    assert manual.faults(spans, faults) == []


def test_the_maintenance_modules_exist():
    text = "".join(page.read_text() for page in manual.PAGES)
    named = set(re.findall(r"\bmaintenance\.(\w+)", text))
    assert named and named <= {path.stem for path in ROOT.glob("scripts/maintenance/*.py")}


@pytest.mark.parametrize(
    "line",
    [
        "torchship wheel",
        "$ scripts/run wheels \\\n  --pyton-version 3.12",
        "CI=1 torchship wheels --variant cuda",
        'torchship wheels --torch-wheels "$(torchship build-pytorch --reff main)"',
        "torchship generate-matrix | torchship filter-matrix --keep a:b",
    ],
)
def test_a_wrong_line_is_noticed(line):
    assert list(faults(line))
