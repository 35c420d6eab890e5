"""The verdicts as text for the user, as a block for a bug report, and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

from torchship import __version__, platforms
from torchship.doctor.fixes import Mend
from torchship.doctor.installation import Installation
from torchship.doctor.verdict import Level, Verdict
from torchship.wheelfile.findings import printable, some

SYMBOLS_SHOWN = 3
_WORDS: dict[Level, str] = {
    "fits": "fits",
    "unjudged": "not judged",
    "risk": "at risk",
    "unreadable": "cannot be read",
    "misfit": "DOES NOT FIT",
}


def _facts(installation: Installation) -> dict[str, str]:
    layout, abi = installation.layout, installation.exports.cxx11_abi
    checked = "its own libraries were not checked, since this machine is another"
    system = platforms.host().release() if installation.loader else checked
    gpus = (f"{e}, driver {e.driver}" if e.driver else str(e) for e in installation.gpus.found)
    facts = {
        "torchship": __version__,
        "System": f"{installation.target}, {system}",
        "Python": f"{installation.python or 'unknown'}, {layout.kind}",
        "torch": f"{installation.exports.version}, {installation.variant}"
        + {True: ", C++11 ABI", False: ", old C++ ABI", None: ""}[abi],
        "NumPy": installation.numpy or "not installed",
        "GPU": "; ".join(gpus) or installation.gpus.fault or "none found",
    }
    if installation.loader and not installation.loader.sees_symbols:
        facts["Symbols"] = "only those of torch were checked"
    return facts


def _lines(verdict: Verdict, names: Mapping[str, str]) -> Iterator[str]:
    package = verdict.package
    installer = package.installer if package.installer in ("pip", "uv", "conda") else ""
    how = ", ".join(filter(None, (installer, "editable" * package.editable, package.origin)))
    yield f"{package.name} {package.version}{how and f' ({how})'}: {_WORDS[verdict.level]}"
    yield from (f"  - {each.text}" for each in verdict.problems)
    if verdict.binaries:
        yield f"    in {some(verdict.binaries, 3)}"
    for symbol in verdict.missing[:SYMBOLS_SHOWN]:
        yield f"    torch lacks {some([names[symbol]])}"
    if more := verdict.missing[SYMBOLS_SHOWN:]:
        yield f"    and {len(more)} more"
    if verdict.passed_over:
        yield f"    not counted, as it has others in their place: {some(verdict.passed_over, 3)}"


def block(installation: Installation, verdicts: Sequence[Verdict]) -> str:
    """The text for a bug report.

    It holds no path: a binary is named from its package, and no command is in it.
    """
    shown = (symbol for each in verdicts for symbol in each.missing[:SYMBOLS_SHOWN])
    names = installation.binaries.demangle(shown)
    lines = [f"{title + ':':11}{value}" for title, value in _facts(installation).items()]
    lines += ["", *(line for each in verdicts for line in _lines(each, names))]
    if not verdicts[1:]:
        lines.append("No other package has binaries that use torch.")
    return "\n".join(printable(line).replace("`", "'") for line in lines)


def advice(verdict: Verdict, mends: Sequence[Mend]) -> str:
    lines = [f"To mend {verdict.package.name}:"]
    for number, mend in enumerate(mends):
        is_alternative = number and mend.command
        lines.append(
            f"  Or {mend.why[0].lower()}{mend.why[1:]}" if is_alternative else f"  {mend.why}"
        )
        lines += [f"    {mend.command}"] if mend.command else []
    return "\n".join(map(printable, lines))


def to_json(verdict: Verdict, mends: Sequence[Mend]) -> dict[str, object]:
    return {
        "name": verdict.package.name,
        "version": verdict.package.version,
        "verdict": verdict.level,
        "problems": [
            {"cause": e.cause, "level": e.level, "text": e.text} for e in verdict.problems
        ],
        "binaries": verdict.binaries,
        "missing": verdict.missing,
        "passed-over": verdict.passed_over,
        "mends": list(map(asdict, mends)),
    }
