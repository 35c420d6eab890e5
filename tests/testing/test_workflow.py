"""test.yml, with a ready wheel."""

import json

import pytest

from support.wheels import make_wheel

CALLER = """
on: push
permissions: {}
jobs:
  upload:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-demo
          path: ready
  tests:
    needs: upload
    uses: torchship/actions/.github/workflows/test.yml@v1
    permissions:
      contents: read
    with:
      test-shard-count: 2
      test-per-file: true
"""


def files_of(run, shard):
    durations = run.artifacts[f"test-results-tests.shard-{shard}"] / "durations.json"
    return sorted(json.loads(durations.read_text())["seconds"])


@pytest.mark.slow
def test_the_second_run_is_balanced_by_the_first_and_a_failure_stops_no_other_shard(ci):
    quick = "import demo\ndef test():\n    assert demo.__version__ == '1.0'\n"
    library = ci.repository(
        files={
            ".github/workflows/tests.yml": CALLER,
            "tests/test_a.py": "import time\ndef test():\n    time.sleep(6)\n",
            "tests/test_b.py": quick,
            "tests/test_c.py": quick,
        }
    )
    make_wheel(library.path / "ready")
    library.commit()
    first = ci.run(library)

    assert first.jobs["shard"] == ["success", "success"]
    assert files_of(first, 1) == ["tests/test_a.py", "tests/test_c.py"]
    assert "Tests&#58; 3 passed" in first.summary("report-tests")

    library.commit({"tests/test_a.py": "def test():\n    assert 6 * 7 == 41\n"})
    second = ci.run(library, succeeds=False)

    assert files_of(second, 2) == ["tests/test_b.py", "tests/test_c.py"]
    assert second.jobs["report-tests"] == ["failure"]
    assert "2 passed, 1 failed" in second.summary("report-tests")
    assert any(error.startswith("tests/test_a.py::test") for error in second.errors)
    assert "== 41" in (second.artifacts["test-results-tests"] / "junit.xml").read_text()
