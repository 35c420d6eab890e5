"""The audit-wheel command."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from torchship.core import report
from torchship.core.errors import BadInputError, RefusedError, TorchshipError
from torchship.core.options import Outputs
from torchship.model import gpu
from torchship.wheel import compatibility
from torchship.wheel.audit import Expectations, Report, audit
from torchship.wheel.commands import AuditOptions
from torchship.wheel.compatibility import Compatibility
from torchship.wheelfile import archive
from torchship.wheelfile.findings import Finding, printable

_SYMBOLS_SHOWN = 20


def _expectations(options: AuditOptions) -> Expectations:
    claims = options.claim
    expected = Expectations.of(
        options.checks,
        pure="pure" in claims,
        abi3="abi3" in claims,
        any_python="any-python" in claims,
        stable_abi="stable-abi" in claims,
    )
    gpu.codes_for(options.cuda_architectures)
    return replace(
        expected,
        variant=options.variant,
        cuda_architectures=options.cuda_architectures,
        waived=options.checks.waive,
        other_torches=bool(options.against_torch),
    )


def _with_oldest_cuda(audited: Report) -> Report:
    built = [e for e in (audited, *audited.builds.values()) if e.record and e.record.cuda_minors]
    if not built:
        return audited
    from torchship.wheel import oldest_cuda

    return audited.adding(finding for each in built for finding in oldest_cuda.findings(each))


def _verdicts(reports: list[Report], options: AuditOptions) -> dict[Path, list[Compatibility]]:
    if not options.against_torch:
        return {}
    from torchship.wheel import torch_finder

    named, finder = (
        torch_finder.parse(options.against_torch),
        torch_finder.TorchFinder(options.torch, options.variant),
    )
    return {
        each.path: [compatibility.compare(each, finder.exports(torch, each)) for torch in named]
        for each in reports
        if each.contents.binaries
    }


def _with_verdicts(audited: Report, verdicts: list[Compatibility], options: AuditOptions) -> Report:
    findings = []
    for each in verdicts:
        if not each.compatible:
            message = f"It cannot load with torch {each.torch}. Likely cause: "
            fix = "Build it against that torch, or use the torch it was built for."
            findings.append(
                Finding("error", "against-torch", f"{message}{'; '.join(each.causes)}.", fix)
            )
    if options.against_torch and audited.facts.pure:
        report.info(f"{audited.path.name} is pure Python, so it needs no symbol of any torch")
    audited = audited.adding(findings)
    if not options.strict:
        return audited
    raised = (replace(f, level="error") if f.level == "warning" else f for f in audited.findings)
    return replace(audited, findings=tuple(raised))


def _missing_lines(verdict: Compatibility) -> list[str]:
    names = [*verdict.missing_libraries, *verdict.missing.values()]
    lines = [f"    torch {verdict.torch} lacks {printable(n)}" for n in names[:_SYMBOLS_SHOWN]]
    if len(names) > _SYMBOLS_SHOWN:
        lines.append(f"    and {len(names) - _SYMBOLS_SHOWN} more, which --json lists")
    return lines


def _summary_row(audited: Report) -> list[str]:
    facts = audited.facts
    python = "pure" if facts.pure else "abi3" if facts.abi3 else audited.file_name.abi
    uses = {"c++": "C++ API", "stable": f"stable ABI, {facts.minimum_torch} or newer"}
    result = "failed" if audited.errors else "passed"
    waived = any(each.waived for each in audited.findings)
    notes = [word for word, on in (("warnings", audited.warnings), ("waivers", waived)) if on]
    return [
        audited.path.name,
        python,
        "not read"
        if audited.contents.foreign and not audited.contents.binaries
        else uses.get(facts.torch_api, "none"),
        " ".join(facts.architectures) or "none",
        f"{result}, with {' and '.join(notes)}" if notes else result,
    ]


def _show(reports: list[Report], verdicts: dict[Path, list[Compatibility]]) -> None:
    if reports:
        columns = ["Wheel", "Python", "Use of torch", "GPU code", "Result"]
        report.table("Audit", columns, [_summary_row(each) for each in reports])
    rows = [
        [
            path.name,
            each.torch,
            "yes" if each.compatible else "no",
            "yes" if each.allowed else "no",
            f"{len(each.missing)} of {each.needed}",
            printable("; ".join(each.causes)),
        ]
        for path, found in verdicts.items()
        for each in found
    ]
    if rows:
        columns = ["Wheel", "torch", "Loads", "Allowed", "Missing symbols", "Likely cause"]
        report.table("Compatibility with torch", columns, rows)


def _failure(
    reports: list[Report],
    verdicts: dict[Path, list[Compatibility]],
    unreadable: list[BadInputError],
) -> TorchshipError | None:
    failed = [each for each in reports if each.errors]
    if len(unreadable) == 1 and not failed:
        return unreadable[0]
    details = [each.message for each in unreadable]
    for each in failed:
        details += [f"{each.path.name}:", *(f"  {finding}" for finding in each.errors)]
        details += [line for one in verdicts.get(each.path, []) for line in _missing_lines(one)]
    if not details:
        return None
    count, total = len(failed) + len(unreadable), len(reports) + len(unreadable)
    message = f"{count} of {total} wheels" if total > 1 else "The wheel"
    kind = BadInputError if unreadable else RefusedError
    fix = unreadable[0].fix if unreadable else ""
    return kind(f"{message} failed the audit.", details=details, fix=fix)


def audit_wheels(options: AuditOptions) -> Outputs:
    expected = _expectations(options)
    reports, unreadable = [], []
    for path in archive.find(options.wheels):
        with report.stage(f"Auditing {printable(path.name)}"):
            try:
                reports.append(_with_oldest_cuda(audit(path, expected)))
            except BadInputError as error:
                unreadable.append(error)
    verdicts = _verdicts(reports, options)
    reports = [_with_verdicts(each, verdicts.get(each.path, []), options) for each in reports]
    for each in reports:
        each.log()
    _show(reports, verdicts)
    failure = _failure(reports, verdicts, unreadable)
    outputs: Outputs = {
        "passed": failure is None,
        "errors": len(unreadable) + sum(len(each.errors) for each in reports),
        "warnings": sum(len(each.warnings) for each in reports),
        "architectures": gpu.ordered(n for r in reports for n in r.facts.architectures),
        "reports": [
            {**each.to_json(), "against-torch": [v.to_json() for v in verdicts.get(each.path, [])]}
            for each in reports
        ],
    }
    if failure:
        failure.outputs = outputs
        raise failure
    return outputs
