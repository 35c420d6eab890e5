"""No cache and no speed-up changes a verdict or a byte."""

import pytest

from support.odd_projects import PROJECTS

OFF = ("--no-compiler-cache", "--parallel-extensions=never", "--precompiled-header=never")
QUICK = ("cmake-with-ccache",)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n in QUICK else pytest.mark.slow) for n in PROJECTS]
)
def test_off_on_warm_after_shards_and_after_an_edit(checkout, tmp_path, name):
    project = checkout(name)

    def outcome(*arguments):
        result = project.wheels(*arguments, expect=1 if project.odd.refusal else 0)
        if project.odd.refusal:
            return project.odd.refusal in result.stderr
        assert project.value(result.json["wheels"][0]) == project.number
        return result.json["cells"][0]["sha256"]

    def plainly():
        """With a prefix, there is neither a kept environment nor a build without torch."""
        return outcome(*OFF, "--jobs=1", f"--prefix={tmp_path}/env")

    expected = plainly()
    assert expected and outcome() == outcome() == expected

    if project.odd.compiles and name not in QUICK:
        # Its bytes may differ, but not its verdict or its value.
        assert outcome("--no-untie-from-python")

    # The shards come first, so that they meet no cache that has the right objects.
    project.edit()
    objects = f"--objects-dir={tmp_path}/objects"
    for shard in ("1/2", "2/2") if project.odd.compiles else ():
        project.wheels(
            objects, f"--compile-shard={shard}", expect=None if project.odd.refusal else 0
        )
    assert outcome(objects) == outcome() == plainly()
