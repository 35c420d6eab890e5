"""Checks anyone's wheel, and lists every finding at once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from torchship import platforms
from torchship.core import report
from torchship.core.errors import BadInputError, RefusedError
from torchship.model import record
from torchship.model.cell import Variant
from torchship.model.record import MergedBuild
from torchship.model.wheel import WheelName
from torchship.platforms.interfaces import BinaryFormat
from torchship.wheel.checks import (
    building_torch,
    gpu,
    members,
    merged,
    python_abi,
    structure,
    torch_requirement,
    unread,
)
from torchship.wheel.scan import scan
from torchship.wheelfile import contents
from torchship.wheelfile.archive import Wheel
from torchship.wheelfile.findings import Expectations, Finding, Subject, printable, some
from torchship.wheelfile.torch_use import TorchUse

__all__ = ["Expectations", "Facts", "Report", "audit"]


@dataclass(frozen=True)
class Facts:
    """What an audit learnt about a wheel.

    abi3: it is tagged so, and its symbols agree.
    minimum_torch: for a stable-ABI wheel, the oldest torch that has all its symbols.
    torch_requirement: such as '==2.13.*'; empty if any torch will do.
    architectures: such as sm_80 (machine code), compute_90 (PTX) and gfx90a.
    """

    pure: bool
    abi3: bool
    stable_abi: bool
    torch_api: str
    minimum_torch: str
    torch_requirement: str
    architectures: tuple[str, ...]


@dataclass(frozen=True)
class Report:
    """The result of an audit.

    waivers: the names that are waived, by the caller or by the wheel's build.
    unread: the binaries of which nothing is known.
    builds: for a merged wheel, a report on each build, whose findings are among the wheel's.
    """

    path: Path
    file_name: WheelName
    findings: tuple[Finding, ...]
    facts: Facts
    record: record.BuildRecord | None
    variant: Variant | None
    contents: contents.Contents
    torch: TorchUse
    waivers: tuple[str, ...]
    unread: tuple[str, ...]
    builds: Mapping[MergedBuild, Report] = field(default_factory=dict)

    def adding(self, findings: Iterable[Finding]) -> Report:
        judged = (replace(each, waived=each.check in self.waivers) for each in findings)
        return replace(self, findings=(*self.findings, *judged))

    @property
    def errors(self) -> list[Finding]:
        return [each for each in self.findings if each.level == "error" and not each.waived]

    @property
    def warnings(self) -> list[Finding]:
        return [each for each in self.findings if each.level == "warning" and not each.waived]

    def log_waivers(self) -> None:
        waived = [each for each in self.findings if each.waived]
        for each in waived:
            report.notice(printable(f"{self.path.name}: waived: [{each.check}] {each.message}"))
        found = {each.check for each in waived}
        if rest := [name for name in self.waivers if name not in found]:
            report.info(
                printable(f"{self.path.name}: waived, and not found here: {some(rest, 40)}")
            )

    def log(self) -> None:
        """Print all but the errors, which `raise_for_errors` carries."""
        if self.facts.architectures:
            report.info(f"{self.path.name} has code for {', '.join(self.facts.architectures)}")
        if foreign := [each for each in self.unread if each in self.contents.foreign]:
            text = (
                f"{self.path.name}: not read, as its tag is not for their system: {some(foreign)}"
            )
            report.info(printable(text))
        self.log_waivers()
        for each in self.findings:
            if each.level != "error" and not each.waived:
                say = report.warning if each.level == "warning" else report.notice
                say(f"{self.path.name}: {each}")

    def raise_for_errors(self) -> None:
        if self.errors:
            raise RefusedError(f"{self.path.name} failed its audit.", details=map(str, self.errors))

    def to_json(self) -> dict[str, Any]:
        facts = {name.replace("_", "-"): value for name, value in asdict(self.facts).items()}
        return {
            "wheel": str(self.path),
            **facts,
            "record": self.record and self.record.to_json(),
            "findings": [asdict(each) for each in self.findings],
            "waivers": list(self.waivers),
        }


def _facts(subject: Subject, findings: list[Finding]) -> Facts:
    use = subject.torch
    refuted = {each.check for each in findings if each.level == "error"}
    proven = "abi3" not in refuted and not subject.unread
    return Facts(
        pure=subject.contents.pure,
        abi3="abi3" in subject.wheel.file_name.abi.split(".") and proven,
        stable_abi=use.stable_only,
        torch_api="c++" if use.cpp else "stable" if use.stable else "none",
        minimum_torch=str(use.newest_known[0]) if use.stable_only else "",
        torch_requirement=str(subject.info.torch_range()),
        architectures=tuple(subject.gpu_architectures),
    )


def _binary_findings(subject: Subject, binaries: BinaryFormat) -> Iterator[Finding]:
    yield from binaries.check(subject)
    for each in (python_abi, torch_requirement, gpu, building_torch):
        yield from each.check(subject, binaries)
    yield from unread.check(subject)


def _report(subject: Subject, findings: list[Finding]) -> Report:
    return Report(
        path=subject.wheel.path,
        file_name=subject.wheel.file_name,
        findings=(),
        facts=_facts(subject, findings),
        record=subject.record,
        variant=subject.variant,
        contents=subject.contents,
        torch=subject.torch,
        waivers=subject.waivers,
        unread=tuple(subject.unread),
    ).adding(findings)


def _of_builds(builds: Mapping[MergedBuild, Report]) -> Iterator[Finding]:
    """Each finding once, with the names of its builds unless it holds for all."""
    for finding in dict.fromkeys(f for each in builds.values() for f in each.findings):
        names = [build.name for build, each in builds.items() if finding in each.findings]
        if len(names) == len(builds):
            yield finding
        elif finding.level != "suggestion":
            yield replace(finding, message=f"For {some(names)}: {finding.message}")


def audit(path: Path, expected: Expectations | None = None) -> Report:
    """Run every check on a wheel.

    Raises BadInputError only for a file that cannot be read as a wheel at all.
    """
    findings: list[Finding] = []
    with Wheel(path) as wheel:
        info = wheel.info(with_record=False)
        try:
            info = replace(info, record=wheel.record())
        except BadInputError as error:
            findings.append(Finding("error", "build-record", error.message, error.fix))
        binaries = platforms.binary_format(info.platform)
        found = scan(wheel, binaries)
        for stand_in in (place for e in info.builds for place, copy in e.files.items() if copy):
            found.damaged.pop(stand_in, None)
        subject = Subject(wheel, info, found, binaries.torch_use(found), expected or Expectations())
        findings += [*structure.check(subject), *members.check(subject), *merged.check(subject)]
        views = list(merged.subjects(subject, binaries))
        builds = {
            view.info.build: _report(view, list(_binary_findings(view, binaries)))
            for view in views
            if view.info.build
        }
        if not info.builds:
            return _report(subject, [*findings, *_binary_findings(subject, binaries)])
    whole = _report(subject, findings)
    abi3 = all(each.facts.abi3 for each in builds.values())
    return replace(
        whole,
        findings=(*whole.findings, *_of_builds(builds)),
        facts=replace(whole.facts, abi3=abi3 and whole.facts.abi3),
        waivers=tuple(sorted({*whole.waivers, *(n for e in builds.values() for n in e.waivers)})),
        builds=builds,
    )
