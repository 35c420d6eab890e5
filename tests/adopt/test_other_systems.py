"""A project's jobs for macOS and Windows."""

import pytest

COMPILED = {"setup.py": "setup(ext_modules=[CppExtension()])", "a.cpp": ""}
CIBUILDWHEEL = """\
[project]
name = "demo"
version = "1"
[tool.cibuildwheel]
test-command = "pytest {project}/checks"
environment = {FAST = "1"}
[tool.cibuildwheel.macos]
environment = {FAST = "0"}
[tool.cibuildwheel.linux]
before-build = "make generated"
[tool.cibuildwheel.windows]
before-test = "copy %HOME%\\\\data ."
"""


def workflow(runners, step):
    matrix = {"matrix": {"os": runners}}
    return {"jobs": {"a": {"runs-on": "${{ matrix.os }}", "strategy": matrix, "steps": [step]}}}


def platforms(result):
    (job,) = (job for job in result.jobs().values() if "wheels.yml" in job.get("uses", ""))
    return job.get("with", {}).get("platform", "")


@pytest.mark.parametrize(
    ("runners", "expected", "left"),
    [
        (["ubuntu-latest"], "", ""),
        (["ubuntu-latest", "macOS-latest"], "linux-x86_64,macos-arm64", ""),
        (["windows-2022", "macos-13"], "linux-x86_64,windows-x86_64", "runner macos-13"),
        (["windows-11-arm"], "", "runner windows-11-arm"),
    ],
)
def test_the_systems_that_it_tests_on_are_carried_over(adopt, runners, expected, left):
    result = adopt({}, [workflow(runners, {"run": "pytest"})])
    assert platforms(result) == expected and "overrides" not in result.settings
    assert left in result.left


def test_a_job_that_neither_builds_nor_tests_adds_no_system(adopt):
    assert platforms(adopt({}, [workflow(["macos-15"], {"run": "ruff check"})])) == ""


def test_wheels_that_were_only_ever_tested_are_not_published(adopt):
    result = adopt(COMPILED, [workflow(["ubuntu-latest", "windows-latest"], {"run": "pytest"})])
    assert result.settings["overrides"] == [{"select": "platform:windows", "publish": False}]


def test_each_system_keeps_its_own_settings(adopt):
    runners = ["ubuntu-latest", "macos-latest", "windows-latest"]
    old = workflow(runners, {"uses": "pypa/cibuildwheel@v4", "env": {"CIBW_ARCHS_MACOS": "arm64"}})

    result = adopt({**COMPILED, "pyproject.toml": CIBUILDWHEEL}, [old])

    assert platforms(result) == "linux-x86_64,macos-arm64,windows-x86_64"
    assert result.settings["test-command"] == "pytest {project}/checks"
    assert not {"environment", "pre-script"} & result.settings.keys()
    assert result.settings["overrides"] == [
        {"select": "platform:linux", "environment": {"FAST": "1"}, "pre-script": "make generated"},
        {"select": "platform:macos", "environment": {"FAST": "0"}},
        {"select": "platform:windows", "environment": {"FAST": "1"}},
    ]
    assert "before-test. It is written for cmd.exe" in result.left


def test_test_infras_callers(adopt):
    def caller(system, **inputs):
        uses = f"pytorch/test-infra/.github/workflows/build_wheels_{system}.yml@main"
        return {"jobs": {"build": {"uses": uses, "with": inputs}}}

    old = [
        caller("linux", **{"pre-script": "pre.sh"}),
        caller("windows", **{"pre-script": "pre.sh", "env-script": "vc.bat"}),
    ]
    result = adopt({**COMPILED, "pre.sh": "echo hello\n"}, old)

    assert platforms(result) == "linux-x86_64,windows-x86_64"
    assert result.settings["pre-script"] == "pre.sh" and "overrides" not in result.settings
    assert "env-script. torchship activates Visual Studio" in result.left


def test_merging_keeps_the_old_torches_and_leaves_other_systems_to_the_old_job(adopt):
    old = workflow(["ubuntu-24.04-arm", "macos-15", "windows-2022"], {"run": "cibuildwheel"})
    old["jobs"]["a"]["strategy"]["matrix"]["torch"] = ["2.8", "2.9"]
    files = {**COMPILED, "pyproject.toml": CIBUILDWHEEL}
    assert "No cell has torch 2.8." in adopt(files, [old]).left

    result = adopt(files, [old], merge=True)

    assert result.settings["torch-version"] == ["2.8", "2.9", "latest"]
    assert platforms(result) == "linux-x86_64,linux-aarch64"
    assert [each["select"] for each in result.settings["overrides"]] == ["platform:linux"]
    assert "No cell is on macos-arm64." in result.left and "No cell has torch" not in result.left
