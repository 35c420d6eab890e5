"""The bisect command."""

from __future__ import annotations

import shlex
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.version import Version

from torchship import provision
from torchship.core import files, github, report, stored
from torchship.core.errors import BadInputError, NoMatchError, TorchshipError, UserCommandError
from torchship.core.options import Outputs
from torchship.core.redaction import redact
from torchship.model.cell import Cell, Platform, Torch
from torchship.model.row import Row
from torchship.project.folder import require_project
from torchship.regression import changes, journal, search
from torchship.regression.commands import BisectOptions
from torchship.regression.finding import Finding, Status, Step, show_steps
from torchship.regression.journal import Journal
from torchship.regression.points import HistoryPoint
from torchship.regression.timeline import (
    Timeline,
    days_without_a_wheel,
    unlisted_releases,
    version_of,
)
from torchship.regression.trial import Trier
from torchship.testing import stages


def _label(cell: Cell) -> str:
    return f"Python {cell.python}, {cell.variant}, {cell.compiler}, {cell.platform}"


def _pins(torch: Torch) -> tuple[str, ...]:
    install = ["pip", "install", *["--pre"] * (torch.channel != "release")]
    install += [f"torch=={torch.public_version}", *torch.companions]
    install += ["--index-url", torch.index_url] if torch.index_url else []
    return f'torch-version = "{torch.public_version}"', shlex.join(install)


class _OutdatedError(Exception):
    """A verdict of an earlier run has proved wrong."""


class _Search:
    """One search between a good torch and a bad one.

    `steps` holds those that this search has used, in their order.
    """

    def __init__(
        self, options: BisectOptions, timeline: Timeline, kept: Journal, trier: Trier, bad: Row
    ) -> None:
        self._options, self._timeline, self._journal, self._trier = options, timeline, kept, trier
        self._bad = bad
        self._rows: dict[Version, Row] = {}
        self.steps: dict[Version, Step] = {}

    def _try(self, row: Row, title: str) -> Step:
        report.info(", with ".join([title, *row.cell.torch.companions]))
        report.summary(title)
        step, wheel = self._trier.step(row)
        self._journal.record(row.cell.torch, step, wheel)
        return step

    def _step(self, row: Row) -> Step:
        version = version_of(row)
        if version not in self.steps:
            title = f"Step {len(self.steps) + 1}: torch {version}"
            step = self._journal.recall(row.cell.torch) or self._try(row, title)
            report.info(f"{title} is {step.verdict}. {step.remark}".strip())
            self._rows[version], self.steps[version] = row, step
        return self.steps[version]

    def _confirm(self, *versions: Version) -> None:
        """Try again the versions whose verdicts an earlier run left.

        A result rests only on steps of this run, since a test may read what nobody can see.
        """
        for version in versions:
            if (known := self.steps[version]).version in self._journal.earlier:
                step = self._try(self._rows[version], f"Confirming torch {version}")
                if step.verdict != known.verdict:
                    raise _OutdatedError(
                        f"torch {version} was {known.verdict}, and is {step.verdict}"
                    )
                self.steps[version] = step

    def _judge(self, version: Version) -> search.Verdict:
        if row := self._timeline.row(version):
            return self._step(row).verdict
        report.info(f"Stepping over torch {version}. {self._timeline.gaps[version]}")
        return "skipped"

    def _end(self, row: Row) -> Step:
        if (step := self._step(row)).verdict == "skipped":
            raise NoMatchError(
                f"torch {step.version} cannot be tried, and it is an end of the search.",
                details=[step.output],
                fix="Mend what is named above, or choose another --good or --bad.",
            )
        return step

    def _finding(self, status: Status, shown: Step, good: str = "") -> Finding:
        return Finding(
            status=status,
            cell=_label(self._bad.cell),
            bad=str(version_of(self._bad)),
            good=good,
            output=shown.output,
            steps=tuple(replace(step, output="") for step in self.steps.values()),
        )

    def _last_green(self) -> Row:
        with suppress(BadInputError):
            return self._timeline.end(HistoryPoint.parse(self._journal.last_good), is_good=True)
        report.notice("No nightly is known to have passed, so the search starts at the oldest.")
        return self._timeline.oldest_nightly()

    def _doubts(self, span: Sequence[Version]) -> Iterator[str]:
        """What makes the result uncertain.

        `span` runs from the last good torch to the first bad one.
        """
        for version in span[1:-1]:
            reason = self._timeline.gaps.get(version) or self.steps[version].reason
            yield f"torch {version} was not judged, and may be the first bad one. {reason}"
        if days := days_without_a_wheel(span):
            yield f"There is no wheel for {report.counted(days, 'day')} between the two."
        first, last = self.steps[span[-1]], self.steps[version_of(self._bad)]
        if not set(last.failed) <= set(first.failed) or (first.failed and not last.failed):
            yield (
                f"torch {last.version} fails in another way, so there may be a second fault. "
                + (", ".join(sorted(set(last.failed) - set(first.failed))) or last.reason)
            )
        if lacking := unlisted_releases(span):
            yield (
                f"No source has torch {', '.join(lacking)} for this cell, so the first bad one "
                "may be earlier. Another Python, variant or torch-sources may have more."
            )

    def _narrowed(self, good: Row) -> Finding:
        versions, kept = self._timeline.between(good, self._bad), self._journal
        report.info(f"{report.counted(len(versions) - 2, 'version')} between the ends")
        known = {*kept.steps, *[kept.first_bad] * self._options.watch}
        hints = {version for version in versions if str(version) in known}
        old, new = search.narrow(versions, self._judge, hints)
        self._confirm(new, old)
        cells = self._rows[old].cell, self._rows[new].cell
        found = replace(
            self._finding("found", self.steps[new], str(version_of(good))),
            last_good=str(old),
            first_bad=str(new),
            pins=tuple(map(redact, _pins(cells[0].torch))),
            notes=tuple(map(redact, self._doubts([e for e in versions if old <= e <= new]))),
        )
        return changes.explained(found, self._options, *cells, kept.wheel(str(old)))

    def run(self, good: Row | None) -> Finding:
        try:
            return self._from_the_ends(good)
        except _OutdatedError as error:
            report.notice(f"{error} now, so the earlier run's other steps are dropped.")
            self._journal.forget_earlier()
            self.steps.clear()
            return self._from_the_ends(good)

    def _from_the_ends(self, good: Row | None) -> Finding:
        bad, watching = version_of(self._bad), self._options.watch
        self._end(self._bad)
        if watching:
            self._confirm(bad)
        bad_step = self.steps[bad]
        if watching and bad_step.verdict == "good":
            return replace(self._finding("passed", bad_step), last_good=bad_step.version)
        if watching:
            # If the search is cut short, the issue still says that the nightly fails.
            _write(self._finding("unfinished", bad_step), self._options)
            github.set_output("status", "unfinished")
        good = good or self._last_green()
        if version_of(good) > version_of(self._bad):
            good = self._bad
        if (self._end(good).verdict, bad_step.verdict) != ("good", "bad"):
            self._confirm(version_of(good), bad)
        good_step, bad_step = self.steps[version_of(good)], self.steps[bad]
        if good_step.verdict == "bad":
            status: Status = "both-bad" if bad_step.verdict == "bad" else "reversed"
            return self._finding(status, good_step, good_step.version)
        if bad_step.verdict == "good":
            return self._finding("both-good", bad_step, good_step.version)
        return self._narrowed(good)


def _write(finding: Finding, options: BisectOptions) -> None:
    if options.report_file:
        stored.write(options.report_file, finding)


def _outputs(finding: Finding) -> Outputs:
    return {
        "last-good": finding.last_good,
        "first-bad": finding.first_bad,
        "status": finding.status,
        "commits": "..".join(finding.commits),
        "report": stored.dump(finding),
    }


def _show(finding: Finding) -> None:
    show_steps(finding.steps)
    if finding.status == "passed":
        report.show(f"\nThe nightly torch {finding.bad} passes.")
    if finding.status == "found":
        answer = f"last-good  {finding.last_good}\nfirst-bad  {finding.first_bad}"
        for title, text in ((f"Found, for {finding.cell}", answer), *finding.sections()):
            report.show(f"\n{title}\n{textwrap.indent(text, '  ')}")
            report.summary(title, text, preformatted=True)


def _error(finding: Finding, *, watching: bool) -> TorchshipError | None:
    good, bad = finding.good, finding.bad
    if finding.status == "both-good":
        return NoMatchError(
            f"Both ends are good: torch {good} and {bad} pass.",
            details=[f"{s.version} failed before it passed." for s in finding.steps if s.flaky],
            fix="Check that test-command or --command shows the fault, with this Python and "
            "variant. Or name a later --bad.",
        )
    if finding.status == "both-bad":
        return UserCommandError(
            f"Both ends are bad: torch {good} and {bad} fail.",
            details=[f"With torch {good}:", finding.output],
            fix="Name an earlier --good. If that one used to pass, the cause is in the project or "
            "in another package, and not in torch.",
        )
    if finding.status == "reversed":
        return NoMatchError(
            f"The ends are reversed: torch {good} fails, and the later {bad} passes.",
            details=[f"With torch {good}:", finding.output],
            fix="To find the torch that mended it, give a --command that fails once it is mended.",
        )
    if finding.status == "found" and watching:
        return UserCommandError(
            f"The library fails since torch {finding.first_bad}.",
            fix=f"Adapt it, or pin torch {finding.last_good}.",
        )
    return None


def _check_project(options: BisectOptions) -> None:
    if not options.directory.is_dir():
        raise BadInputError(f"{options.directory} is not a folder.", fix="Name the project's.")
    if options.report_file:
        files.require_writable_folder(options.report_file.parent)
    if not options.command:
        if not options.build.build_command:
            require_project(options.directory)
        stages.plan(options.tests, options.directory, options.matrix.torch)


def find_first_bad(options: BisectOptions) -> Outputs:
    _check_project(options)
    timeline = Timeline(options, Platform.host())
    of_releases = options.good and options.good.channel != "nightly" and not options.watch
    with report.stage("Choosing the ends"):
        newest = HistoryPoint("release" if of_releases else "nightly")
        bad = timeline.end(options.bad or newest, is_good=False)
        good = timeline.end(options.good, is_good=True) if options.good else None
    if good and not options.watch and version_of(good) >= version_of(bad):
        raise BadInputError(
            f"The good torch, {version_of(good)}, is not older than the bad one, "
            f"{version_of(bad)}.",
            fix="Name an earlier --good or a later --bad. A nightly is older than the release "
            "that it leads to.",
        )
    with (
        journal.opened(options, _label(bad.cell)) as kept,
        provision.scratch() as scratch,
        provision.offering_siblings(options.directory),
    ):
        finding = _Search(options, timeline, kept, Trier(options, scratch), bad).run(good)
        if options.watch and finding.last_good:
            kept.remember(finding.last_good, finding.first_bad)
        _write(finding, options)
        kept.finish()
    _show(finding)
    if error := _error(finding, watching=options.watch):
        error.outputs = _outputs(finding)
        raise error
    return _outputs(finding)
