"""A claim about binaries that could not be read is not borne out."""

from __future__ import annotations

from collections.abc import Iterator

from torchship.wheelfile.findings import Finding, Subject, some


def check(subject: Subject) -> Iterator[Finding]:
    if not (unread := subject.unread):
        return
    for name in subject.expected.claims:
        # Whether a wheel is pure shows without reading its binaries, unless they are damaged.
        if name != "pure" or subject.contents.damaged:
            yield Finding(
                "error",
                name,
                f"This cannot be checked, because {some(unread)} could not be read.",
                "Only sound Linux binaries are read. Drop the claim for this wheel, or waive it.",
            )
