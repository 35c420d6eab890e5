"""wheels.yml, called from a library's own repository."""

import html
import json
import shutil
import tarfile
from fnmatch import fnmatch
from pathlib import Path

import pytest
import yaml

from support import ROOT, step_indexes
from torchship.wheelfile.archive import read_info

CALLER = ".github/workflows/wheels.yml"
GREEN = {job: ["success"] for job in ("plan", "build", "test", "gate")}
ODD = 'it\'s "a"\n$(touch ~/pwned) `touch ~/pwned`\n::error::made up'
ODD_BRANCH = "refs/heads/a'\"$(touch${IFS}$HOME/pwned)`id`"
# The runner masks each of its lines, and drops an output that holds one of its braces.
KEY_FILE = json.dumps({"private_key": "cloud-key-text"}, indent=2)
UPLOAD = "actions/upload-artifact@v7"


def wheel_names(run):
    return sorted(path.name for folder in run.artifacts.values() for path in folder.glob("*.whl"))


@pytest.mark.slow
def test_the_plain_caller_builds_and_tests_and_a_second_run_hits_the_cache(ci):
    library = ci.repository(ROOT / "examples/axpy", callers=["wheels.yml"])
    ci.forget_compiler_output()

    first = ci.run(library, "push")

    assert first.jobs == GREEN
    (wheel,) = wheel_names(first)
    assert wheel.startswith("axpy-0.1.0.dev") and "-cp311-cp311-manylinux" in wheel
    assert json.loads(first.outputs("gate")["wheels"]) == [wheel]
    summary = html.unescape(first.summary("gate"))
    assert f"| py3.11-torch2.13.0-cpu-gcc-x86_64 | passed | passed | {wheel}" in summary
    assert json.loads(first.outputs("build")["cells"])[0]["cache-hits"] == 0
    assert first.outputs("test")["passed"] == "4"
    (saved,) = first.calls("actions/cache/save")
    assert 0 < ci.services.cached_bytes < 15_000_000

    ci.forget_compiler_output()
    library.substitute("tests/test_axpy.py", "2.5 * x.T + y.T", "x.T")
    second = ci.run(library, "pull_request", succeeds=False)

    assert second.calls("actions/cache/restore")[0]["cache-matched-key"] == saved["key"]
    (cell,) = json.loads(second.outputs("build")["cells"])
    assert cell["cache-hits"] > 0 and cell["cache-misses"] == 0
    assert second.jobs == {**GREEN, "test": ["failure"], "gate": ["failure"]}
    assert "| passed | FAILED |" in html.unescape(second.summary("gate"))
    assert any(name.startswith("reports-") for name in second.artifacts)


@pytest.mark.slow
def test_a_failed_build_stops_no_other_cell_and_turns_the_gate_red(ci):
    library = ci.repository(ROOT / "examples/pure", callers=["wheels.yml"])
    library.substitute("pyproject.toml", 'build-once = ["pure", "any-variant"]', "")
    inputs = {
        "compiler": "none, system",
        "overrides": json.dumps([{"select": "compiler:system", "environment": {"BREAK": "1"}}]),
        "build-command": 'test -z "$BREAK" && python -m hatchling build --target wheel',
        "test-command": "true",
    }
    library.substitute(CALLER, "@v1\n", f"@v1\n    with: {json.dumps(inputs)}\n")

    run = ci.run(library, succeeds=False)

    assert run.jobs["gate"] == ["failure"]
    assert len(wheel_names(run)) == 1
    summary = html.unescape(run.summary("gate"))
    assert "-none-x86_64 | passed | passed |" in summary
    assert "-system-x86_64 | FAILED | - |" in summary
    assert "There is no wheel to test" in run.log
    assert "To repeat" in run.summary("build")
    assert [name for name in run.artifacts if name.startswith("reports-") and "system" in name]


@pytest.mark.slow
def test_the_source_distribution_lies_beside_one_wheel(ci):
    library = ci.repository(ROOT / "examples/pure", callers=["wheels.yml"])
    library.substitute(CALLER, "@v1\n", "@v1\n    with: {sdist: true, test-command: 'true'}\n")

    run = ci.run(library, "push")

    assert run.jobs == GREEN
    (wheel,) = json.loads(run.outputs("gate")["wheels"])
    (sdist,) = (path for folder in run.artifacts.values() for path in folder.glob("*.tar.gz"))
    assert sdist.name == f"swish-{run.outputs('plan')['version']}.tar.gz"
    assert sdist.with_name(wheel).exists()
    assert json.loads(run.outputs("build")["cells"])[0]["seconds"]["torch"] == 0


@pytest.mark.slow
def test_a_pure_pull_request_has_three_jobs_and_a_failed_build_gets_its_own(ci):
    library = ci.repository(ROOT / "examples/pure", callers=["wheels.yml"])
    more = "    secrets:\n      build-secret: ${{ secrets.KEY }}\n"
    library.substitute(CALLER, "@v1\n", f"@v1\n{more}")
    by_event = 'overrides = [{ select = "event:pull_request", environment = { FEW = "1" } }]'
    library.substitute("pyproject.toml", "[tool.torchship]", f"[tool.torchship]\n{by_event}")

    run = ci.run(library, "pull_request", secrets={"KEY": KEY_FILE})

    assert run.jobs == {job: ["success"] for job in ("plan", "test", "gate")}
    (wheel,) = (path for folder in run.artifacts.values() for path in folder.glob("*.whl"))
    assert json.loads(run.outputs("gate")["wheels"]) == [wheel.name]
    assert fnmatch(wheel.parent.name, run.outputs("gate")["artifact-pattern"])
    assert read_info(wheel).record.only_for == "pull_request"
    assert int(run.outputs("test")["passed"]) > 0 and "cloud-key-text" not in run.log

    library.substitute("pyproject.toml", "hatchling.build", "hatchling.missing")
    broken = ci.run(library, "pull_request", succeeds=False)

    failed = {job: ["failure"] for job in ("build", "test", "gate")}
    assert broken.jobs == {"plan": ["success"], **failed}
    assert "--event pull_request" in html.unescape(broken.summary("build"))


def test_a_plan_that_fails_turns_the_gate_red(ci):
    library = ci.repository(ROOT / "examples/pure", callers=["wheels.yml"])
    run = ci.run(library, ref="refs/tags/v9.0.0", succeeds=False)
    assert run.jobs == {"plan": ["failure"], "gate": ["failure"]}
    assert "job build: skipped" in run.log


OWN_BUILD = """
printenv ODD > seen
cp "$KEY_FILE" ~/key && echo "$KEY_FILE" > ~/key-path && stat -c %a "$KEY_FILE" > ~/key-mode
printf '#!/bin/sh\\n' > tool && chmod +x tool
python -m hatchling build --target wheel
"""


@pytest.mark.slow
def test_two_packages_on_a_torch_from_an_artifact_with_hostile_text(ci):
    def call(**inputs):
        return {
            "needs": "torch",
            "uses": "torchship/actions/.github/workflows/wheels.yml@v1",
            "with": {"torch-artifact": "torch-wheel", **inputs},
            "secrets": {"build-secret": "${{ secrets.KEY }}"},
        }

    jobs = {
        "torch": {
            "runs-on": "ubuntu-latest",
            "steps": [{"name": "upload", "uses": UPLOAD, "with": {"name": "torch-wheel"}}],
        },
        "library": call(**{"test-runner": "gpu", "test-command": "true"}),
        "plugin": call(
            directory="plug in",
            test=False,
            environment=json.dumps({"ODD": ODD}),
            **{"build-command": OWN_BUILD, "keep-files": "tool, seen"},
            **{"secret-file-variable": "KEY_FILE"},
        ),
    }
    jobs["torch"]["steps"][0]["with"]["path"] = str(step_indexes.nightly_torch())
    library = ci.repository(ROOT / "examples/pure")
    shutil.copytree(ROOT / "examples/pure", library.path / "plug in")
    (library.path / "plug in/src/swish").rename(library.path / "plug in/src/plugin")
    library.substitute("plug in/pyproject.toml", '"swish"', '"plugin"')
    library.commit({CALLER: yaml.safe_dump({"on": "push", "jobs": jobs})})
    ci.index.files = {p: w for p, w in ci.index.files.items() if not p.startswith("/whl/")}

    run = ci.run(library, ref=ODD_BRANCH, secrets={"KEY": KEY_FILE}, runners=["gpu"])

    assert run.jobs["gate"] == ["success"] * 2 and run.jobs["test"] == ["success"]
    assert [name.partition("-")[0] for name in wheel_names(run)] == ["plugin", "swish", "torch"]
    assert run.outputs("test")["torch-version"] == ci.index.nightly_version
    assert [leg.matrix["validation_runner"] for leg in run.legs if leg.job == "test"] == ["gpu"]
    (archive,) = ci.store.glob("artifacts/*/wheel-plugin-*/*.tar")
    with tarfile.open(archive) as tar:
        assert tar.getmember("tool").mode & 0o100
        assert tar.extractfile("seen").read().decode() == ODD + "\n"
    assert (ci.home / "key").read_text().strip() == KEY_FILE
    assert (ci.home / "key-mode").read_text() == "600\n"
    assert not Path((ci.home / "key-path").read_text().strip()).exists()
    assert "cloud-key-text" not in run.log
    assert not (ci.home / "pwned").exists()
    assert not run.errors
