"""A merged wheel is judged build by build, each as the wheel that it was."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from torchship.model import requirements
from torchship.model.record import MergedBuild
from torchship.platforms.interfaces import BinaryFormat
from torchship.wheelfile import merged
from torchship.wheelfile.findings import Finding, Subject, some


def _is_asked(subject: Subject, build: MergedBuild) -> bool:
    variant = subject.expected.variant
    version = build.record.torch.version
    return not variant or merged.build_for(subject.info.builds, version, variant) is build


def subjects(whole: Subject, binaries: BinaryFormat) -> Iterator[Subject]:
    """Each build that the audit is about, or the wheel itself if it is not merged."""
    builds, found = whole.info.builds, whole.contents
    if not builds:
        yield whole
    for build in (each for each in builds if _is_asked(whole, each)):
        own = {place: found.hashes[e] for place, e in build.files.items() if e in found.hashes}
        contents = replace(
            found,
            hashes=found.hashes | own,
            binaries=merged.binaries_of(build, builds, found.binaries),
        )
        expected = whole.expected
        if not build.record.torch.variant.is_gpu and not expected.variant:
            has_kernels = any(each.record.torch.variant.is_gpu for each in builds)
            expected = replace(expected, cuda_architectures=()) if has_kernels else expected
        info = whole.info.as_built(build)
        yield Subject(whole.wheel, info, contents, binaries.torch_use(contents), expected)


def check(subject: Subject) -> Iterator[Finding]:
    if not (builds := subject.info.builds):
        return
    holds, again = merged.holds(builds), "Merge the builds again; do not edit the wheel by hand."
    copies = {copy for each in builds for copy in each.files.values() if copy}
    if lost := sorted(copies - set(subject.info.files)):
        yield Finding("error", "build-record", f"The wheel lacks {some(lost)}.", again)
    served = {minor for each in builds for minor in requirements.admitted_minors(each.torches)}
    required = subject.info.torch_range()
    if others := [str(e) for e in requirements.admitted_minors(str(required)) if e not in served]:
        message = f"It holds builds for {holds}, but torch{required} admits {some(others, 3)}."
        yield Finding("error", "torch", message, again)
    if not any(_is_asked(subject, each) for each in builds):
        message = f"It holds builds for {holds}, and none for {subject.expected.variant}."
        yield Finding("error", "variant", message, "Merge such a build, or correct --variant.")
