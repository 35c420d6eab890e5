"""The guide's mypy job and its gate, on GitHub's own runner."""

import pytest
import yaml

from support import ROOT

PYPROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "demo"
version = "1.0"
dependencies = ["torch"]
"""


@pytest.mark.slow
@pytest.mark.ci(packages=["mypy", "editables"])
def test_the_gate_counts_a_type_check(ci):
    guide = (ROOT / "docs/guides/dev.md").read_text()
    jobs = yaml.safe_load(guide.split("```yaml\n")[1].partition("```")[0])["jobs"]
    jobs = {"mypy": jobs["mypy"], "passed": {**jobs["passed"], "needs": ["mypy"]}}
    files = {
        ".github/workflows/checks.yml": yaml.safe_dump({"on": "push", "jobs": jobs}),
        "pyproject.toml": PYPROJECT,
        "src/demo/__init__.py": "size: int = 1\n",
    }
    library = ci.repository(files=files)
    assert "Success: no issues found" in ci.run(library).log
    library.substitute("src/demo/__init__.py", "1", "'one'")
    failed = ci.run(library, succeeds=False)
    assert "Incompatible types" in failed.log and "job mypy: failure" in failed.log
