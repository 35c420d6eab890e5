"""The caller in the guide to several packages."""

import re

import pytest

from support import ROOT, several_packages

CALLER = ".github/workflows/wheels.yml"


@pytest.mark.slow
def test_a_tag_tests_each_on_its_siblings_wheel_and_publishes_all(ci, tmp_path):
    guide = (ROOT / "docs/guides/several-packages.md").read_text()
    (caller,) = re.findall(r"(?s)```yaml\n(.*?)```", guide)
    index = tmp_path / "index"
    caller = caller.partition("      pypi: true")[0] + f"      to: {index}\n"
    # With no workspace, nothing but the artifact can supply the sibling.
    needs = 'build-requirements = ["tsdemo-core"]\npre-script = "python check.py"'
    files = several_packages.files("", needs)
    library = ci.repository(files={**files, CALLER: caller})
    library.git("tag", "v1.1")

    run = ci.run(library, ref="refs/tags/v1.1")

    assert run.jobs["test"] == ["success"] * 2 and run.jobs["publish"] == ["success"]
    assert {path.name for path in index.rglob("*.whl")} == {
        f"tsdemo_{name}-1.1-py2.py3-none-any.whl" for name in ("core", "addon")
    }
