"""A wheel and a source distribution are what pip makes of the same project."""

import pytest

from support.odd_projects import PROJECTS

QUICK_SDISTS = ("undeclared-yaml", "undeclared-torch", "uncommitted-module", "torchs-headers")
# Each takes long, or has a near twin that is quicker.
SLOW_WHEELS = (
    *("cython", "cffi", "generator-program", "meson-static-library", "link-time-optimised"),
    *("preprocessors-response-file", "assemblers-response-file", "specs-file"),
    *("include-in-inline-assembly", "include-in-preprocessed-assembly", "asserts-turned-on"),
    *("cmake-configures-a-header", "static-library-first", "one-file-in-two-extensions"),
)
# The default run has time for half of the others.
QUICK_WHEELS = [name for name in PROJECTS if name not in SLOW_WHEELS][::2]


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n in QUICK_WHEELS else pytest.mark.slow) for n in PROJECTS]
)
def test_the_verdict_the_files_and_the_value_are_pips(checkout, name):
    project = checkout(name)
    theirs, ours = project.by_pip(), project.wheels(expect=None)
    assert (theirs is None) == project.odd.pip_fails
    if project.odd.refusal:
        assert ours.code == 1 and project.odd.refusal in ours.stderr
        return
    assert ours.code == 0, ours.output
    (wheel,) = ours.json["wheels"]
    assert project.value(wheel) == project.number
    if theirs:
        assert project.value(theirs) == project.number
        assert project.contents(wheel) == project.contents(theirs)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name in QUICK_SDISTS else pytest.mark.slow)
        for name, odd in PROJECTS.items()
        if not odd.refusal
    ],
)
def test_pip_builds_every_source_distribution_that_passes(checkout, name):
    project = checkout(name)
    ours = project.wheels("--sdist", expect=4 if project.odd.sdist else 0)
    if project.odd.sdist:
        assert project.odd.sdist in " ".join(ours.stderr.split())
        return
    theirs = project.by_pip(ours.json["sdist"])
    assert (theirs is None) == ("--no-build-isolation" in ours.stderr) == project.odd.pip_fails
    assert "has the same files as that of the checkout" in ours.stderr
    if theirs:
        assert project.value(theirs) == project.number
