"""Every old job gets one verdict, and `replaced` only if nothing of it is lost."""

import subprocess
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from support import workflow_linters, workflow_rules
from torchship.adopt import expressions, shell
from torchship.core.errors import BadInputError

CHECKOUT = {"uses": "actions/checkout@v4"}
TEST = {"run": 'pip install . scipy\npytest tests extra -m "not slow"'}
COMMAND = 'pytest tests extra -m "not slow"'
CODECOV = "codecov/codecov-action@v5"
TORCHS = "https://download.pytorch.org/whl"
TAGS = {"push": {"tags": ["v*"]}}
UPLOAD = {"run": "python -m build && twine upload dist/*", "env": {"A": "${{ secrets.OURS }}"}}
CUDA = {"setup.py": "setup(ext_modules=[CUDAExtension()])", "a.cu": "", "tests/test_a.py": ""}


def workflow(*steps, on=("pull_request",), **more):
    job = {"runs-on": "ubuntu-latest", "steps": [CHECKOUT, *steps], **more}
    return {"on": on, "jobs": {"a": job}}


def verdicts(result):
    return {key: each["verdict"] for key, each in result.ledger.items()}


def written(result):
    return yaml.safe_load((result.folder / ".github/workflows/wheels.yml").read_text())


@pytest.mark.parametrize(
    ("files", "step"),
    [
        ({}, TEST),
        ({"Makefile": f"A = scipy\nt: i\n\t@{COMMAND}\ni:\n\tpip install $(A)"}, {"run": "make t"}),
        ({"tox.ini": f"[testenv]\ndeps = scipy\ncommands = {COMMAND}"}, {"run": "tox -e py"}),
        ({}, {"run": f"uv run --with scipy {COMMAND}"}),
        ({}, {"run": f"uv add torch scipy\nuv run {COMMAND}"}),
        ({"t.sh": TEST["run"]}, {"run": "bash t.sh"}),
        ({}, {"run": f"A=b\nif [[ $A != b ]]; then pytest\nelse {TEST['run']}\nfi"}),
        ({}, {"run": f"if [ -f none.txt ]; then pip install -r none.txt; fi\n{TEST['run']}"}),
        ({}, {"uses": "nick-fields/retry@v3", "with": {"command": TEST["run"]}}),
        ({"t/action.yml": {"runs": {"steps": [TEST]}}}, {"uses": "./t"}),
    ],
)
def test_a_suite_is_carried_with_its_arguments_from_behind_other_tools(adopt, files, step):
    result = adopt(files, [workflow(step)])
    assert verdicts(result) == {("old-1.yml", "a"): "replaced"}
    assert result.settings["test-command"] == COMMAND
    assert result.settings["test-requirements"] == ["scipy"]


@pytest.mark.parametrize(
    ("old", "words"),
    [
        (workflow(TEST, {"run": "./fetch-data"}), "./fetch-data"),
        (workflow(TEST, {"run": "echo A=1 >> $GITHUB_ENV"}), "GITHUB_ENV"),
        (workflow(TEST, {"run": "if [ $A = b ]; then\npytest more\nfi"}), "The branch"),
        (workflow(TEST, {"run": "for a in b; do\npytest $a\ndone"}), "The script"),
        (workflow(TEST, {"run": "uv pip uninstall scipy"}), "uninstall"),
        (workflow(TEST, {"uses": "someone/something@v1"}), "someone/something"),
        (workflow(TEST, {"run": "./a", "if": "github.ref == 'refs/heads/dev'"}), "heads/dev"),
        (workflow({"run": "uv venv --python 3.6"}, TEST), "Python 3.6"),
        (workflow({"run": "pip install --pre a"}, TEST), "--pre"),
        (workflow(TEST, {"uses": CODECOV, "with": {"files": "a.xml,b.xml"}}), "codecov"),
        (workflow(TEST, env={"PIP_EXTRA_INDEX_URL": "https://ours.test/"}), "PIP_EXTRA_INDEX_URL"),
        (workflow(TEST, {"run": "pip install jax\npytest again"}), "change of packages"),
        (workflow(TEST, {"run": f"pip install torch -i {TORCHS}/test/cpu"}), "pip install torch"),
        (workflow(TEST, services={"redis": {"image": "redis"}}), "services"),
        (workflow(TEST, container="ours:1"), "ours:1"),
        (workflow(TEST, env={"DATA": "/data"}), "DATA"),
        (workflow(TEST, on=["issue_comment"]), "issue_comment"),
        (workflow(TEST, on={"push": {"tags": ["docs-*"]}}), "docs-*"),
        (workflow(TEST, **{"if": "vars.ON"}), "vars.ON"),
        (workflow(TEST, **{"runs-on": "macos-13"}), "macos-13"),
        (workflow(TEST, strategy={"matrix": "${{ fromJSON(a.b) }}"}), "computed"),
        (workflow(UPLOAD, on={"push": {"branches": ["main"]}}), "publish on push"),
    ],
)
def test_whatever_is_lost_makes_the_job_partly_replaced(adopt, old, words):
    (entry,) = adopt({}, [old]).ledger.values()
    assert entry["verdict"] == "partly replaced"
    assert words in " ".join(entry["reasons"])


def test_a_called_workflow_gets_its_callers_matrix_and_appears_once(adopt):
    def call(**matrix):
        inputs = {key: f"${{{{ matrix.{key} }}}}" for key in matrix}
        uses = "./.github/workflows/old-2.yml"
        return {"uses": uses, "with": inputs, "strategy": {"matrix": matrix}}

    jobs = {
        "old": call(os=["ubuntu-24.04-arm"], v=["2.8.0"], more=["numpy<2"]),
        "lint": {"runs-on": "ubuntu-latest", "steps": [{"run": "ruff check"}]},
        "new": call(os=["ubuntu-latest"], v=["2.9.1"], more=["numpy"]),
    }
    step = {"run": "pip install torch==${{ inputs.v }} '${{ inputs.more }}'\npytest"}
    called = workflow(step, on=["workflow_call"], **{"runs-on": "${{ inputs.os }}"})

    result = adopt({}, [{"on": "push", "jobs": jobs}, called])

    assert verdicts(result) == {
        ("old-1.yml", "old"): "replaced",
        ("old-1.yml", "lint"): "keep",
        ("old-1.yml", "new"): "replaced",
        ("old-2.yml", "a"): "replaced",
    }
    assert result.settings["torch-version"] == ["2.8", "2.9", "latest"]
    assert result.jobs()["wheels"]["with"]["platform"] == "linux-x86_64,linux-aarch64"


def test_a_pin_for_an_old_torch_stays_with_that_torch(adopt):
    legs = [{"t": "torch==2.1.0", "n": "numpy<2"}, {"t": "torch", "n": ""}]
    step = {"run": "pip install '${{ matrix.t }}' ${{ matrix.n }}\npytest"}
    settings = adopt({}, [workflow(step, strategy={"matrix": {"include": legs}})]).settings
    assert settings["overrides"] == [
        {"select": "torch_version:2.1", "test-requirements": ["numpy<2"]}
    ]
    assert not settings.keys() & {"test-requirements", "test-shards"}


@pytest.mark.parametrize("files", [{}, CUDA])
def test_triggers_secrets_coverage_and_pypi_are_carried_into_a_valid_workflow(
    adopt, tmp_path, files
):
    on = {
        "pull_request": {"paths-ignore": ["**.md"]},
        "schedule": [{"cron": "0 9 * * 0"}],
        "push": {"branches": ["release/*"]},
    }
    codecov = {"uses": f"codecov/codecov-action@{'a' * 40}", "with": {"token": "${{ secrets.C }}"}}
    testing = workflow(TEST, codecov, on=on, env={"HF_TOKEN": "${{ secrets.HF }}"})
    release = workflow(UPLOAD, on={**TAGS, "workflow_dispatch": {}}, environment="release")

    result = adopt({**files, "docs/conf.py": ""}, [testing, release], watch_nightly=True)

    new = written(result)
    assert new[True]["schedule"] == on["schedule"]
    assert new[True]["pull_request"] == on["pull_request"]
    assert new[True]["push"] == {"branches": ["main", "release/*"], "tags": ["v*"]}
    assert "HF_TOKEN=${{ secrets.HF }}" in new["jobs"]["wheels"]["secrets"]["test-secret-variables"]
    publish = new["jobs"]["publish"]
    assert publish["secrets"] == {"pypi-token": "${{ secrets.OURS }}"}
    assert publish["with"]["pypi-sdist" if files else "pypi"] is True
    assert publish["with"]["environment"] == "release" and "!= 'schedule'" in publish["if"]
    assert list(verdicts(result).values()) == [
        "replaced",
        "partly replaced" if files else "replaced",
    ]
    paths = (result.folder / ".github/workflows").glob("[!o]*")
    callers = {path.name: path.read_text() for path in paths}
    assert len(callers) == 3
    problems = [each for text in callers.values() for each in workflow_rules.problems(text)]
    # The rules know only the actions that torchship itself uses.
    assert [each for each in problems if not each.startswith("coverage: codecov/")] == []
    assert workflow_linters.actionlint(workflow_linters.tree(tmp_path / "tree"), callers) == []


def test_a_gpu_suite_runs_only_on_the_gpu_and_only_for_its_old_events(adopt):
    alone = adopt(CUDA)
    assert "test-command" not in alone.settings and "test-runner" in alone.steps

    old = workflow(TEST, on={"push": {"branches": ["main"]}}, **{"runs-on": ["self-hosted", "gpu"]})
    settings = adopt(CUDA, [old]).settings
    assert "test-command" not in settings
    assert settings["overrides"][0] == {
        "select": "event:push;variant:cu*",
        "test-runner": ["self-hosted", "gpu"],
        "test-command": COMMAND,
    }


def test_a_push_that_was_only_tested_publishes_no_nightly(adopt):
    condition = adopt({}, [workflow(TEST, on=["push"])]).jobs()["publish"]["if"]
    assert "github.ref_name != 'nightly'" in condition and "!= 'schedule'" in condition


def test_a_job_on_the_newest_python_keeps_it(adopt):
    step = {"uses": "actions/setup-python@v5", "with": {"python-version": "${{ matrix.python }}"}}
    old = workflow(step, CHECKOUT, TEST, strategy={"matrix": {"python": ["3.10", "3.11", "3.x"]}})
    result = adopt({}, [old])
    assert "python-version" not in result.settings and not result.left


def test_a_release_gets_its_own_token_and_not_the_nightlys(adopt):
    nightly = {**UPLOAD, "env": {"A": "${{ secrets.NIGHTLY }}"}}
    result = adopt({}, [workflow(nightly, on=["workflow_dispatch"]), workflow(UPLOAD, on=TAGS)])
    assert result.jobs()["publish"]["secrets"] == {"pypi-token": "${{ secrets.OURS }}"}
    assert list(verdicts(result).values()) == ["partly replaced", "replaced"]
    assert "its secret NIGHTLY" in result.left


def test_pull_requests_keep_their_lighter_suite(adopt):
    heavy = {"run": "pytest heavy", "if": "github.event_name == 'push'"}
    old = workflow({"run": "pytest light"}, heavy, on=["push", "pull_request"])
    result = adopt({}, [old])
    assert result.settings["test-command"] == "pytest light && pytest heavy"
    assert result.settings["overrides"] == [
        {"select": "event:pull_request", "test-command": "pytest light"}
    ]
    assert not result.left
    assert "Pull requests run all of" in adopt({}, [old, workflow(TEST)]).left


def test_torchs_index_in_a_variable_and_its_companions_pin_are_left_to_the_cell(adopt):
    step = {"run": "pip install torch==2.5 torchvision==0.20\npytest"}
    index = {"PIP_EXTRA_INDEX_URL": f"{TORCHS}/cpu"}
    result = adopt({}, [workflow({"run": "sudo apt-get clean"}, step, env=index)])
    assert result.settings["test-requirements"] == ["torchvision"] and not result.left


def test_a_failed_upload_of_coverage_still_fails(adopt):
    result = adopt({}, [workflow(TEST, {"uses": CODECOV, "with": {"fail_ci_if_error": True}})])
    assert result.jobs()["coverage"]["steps"][-1]["with"]["fail_ci_if_error"] is True


def test_a_lint_job_that_was_waited_for_is_copied_if_it_stands_alone(adopt, tmp_path):
    old = workflow(TEST, needs="lint")
    old["jobs"]["lint"] = lint = {"runs-on": "ubuntu-latest", "steps": [{"run": "ruff check"}]}
    result = adopt({}, [yaml.safe_dump(old)])
    assert set(verdicts(result).values()) == {"replaced"}
    assert result.jobs()["lint"] == lint and result.jobs()["wheels"]["needs"] == ["lint"]
    new = {"wheels.yml": (result.folder / ".github/workflows/wheels.yml").read_text()}
    assert workflow_linters.actionlint(workflow_linters.tree(tmp_path / "tree"), new) == []

    result = adopt({}, [yaml.safe_dump({**old, "env": {"CI": "1"}})])
    assert "lint" not in result.jobs() and "does not wait for the job lint" in result.left


def test_a_test_program_of_the_project_is_run_as_it_was(adopt):
    files = {"ci/smoke_test.py": "", "ci/latest.py": ""}
    jobs = [workflow({"run": f"python3 {name} -q"}) for name in files]
    result = adopt(files, jobs)
    assert result.settings["test-command"] == "python ci/smoke_test.py -q"
    assert list(verdicts(result).values()) == ["replaced", "keep"]


def test_the_oldest_torch_keeps_its_own_requirements_file(adopt):
    files = {"new.txt": "torch==2.9.0", "old.txt": "torch==2.1.0"}
    result = adopt(files, [workflow({"run": f"pip install -r {e}\npytest"}) for e in files])
    assert result.settings["test-requirements-files"] == ["new.txt"]
    assert result.settings["overrides"] == [
        {"select": "torch_version:2.1", "test-requirements-files": ["old.txt"]}
    ]
    assert not result.left


def test_a_source_distribution_that_is_no_longer_made_is_named(adopt):
    result = adopt({}, [workflow({"run": "python -m build"})], publish="none")
    assert "no source distribution" in result.left


def test_wheels_keep_a_label_that_sed_made(adopt):
    script = r"""
TORCH_VERSION=`echo "pt${{ matrix.torch }}" | sed "s/..$//" | sed "s/\.//g"`
CUDA_VERSION=`echo ${{ matrix.cuda }}`
sed -i "s/$VERSION/$VERSION+$TORCH_VERSION$CUDA_VERSION/" setup.py
pip wheel ."""
    old = workflow({"run": script}, strategy={"matrix": {"torch": ["2.8.0"], "cuda": ["cu128"]}})
    assert adopt(CUDA, [old]).settings["local-label"] == "pt{torch_major}{torch_minor}{variant}"


def test_torch_and_cuda_stay_pairs(adopt):
    legs = [{"torch": "2.8.0", "cuda": "12.9.1"}, {"torch": "2.9.0", "cuda": "13.0"}]
    old = workflow({"run": "pip wheel ."}, on=TAGS, strategy={"matrix": {"include": legs}})
    settings = adopt(CUDA, [old]).settings
    assert settings["torch-version"] == ["2.8+cu129", "2.9+cu130"]
    assert "live-variants" not in settings


def test_setup_py_gets_the_options_that_the_builds_agree_on(adopt):
    script = "parser.add_argument('--build-target', choices=['a', 'b'])\n" + CUDA["setup.py"]
    old = workflow({"run": "build_our_package"}, env={"BUILD_TARGET": "b"})
    other = workflow({"run": "build_our_package"}, env={"BUILD_TARGET": "a"})
    result = adopt({"setup.py": script}, [old, other], only_workflows=("old-1.yml",))
    assert result.settings["config-settings"] == ["--build-option=--build-target=b"]
    assert list(verdicts(result).values()) == ["partly replaced", "keep"]


def test_a_root_that_is_no_package_names_those_inside_it(adopt):
    inner = {"packages/a/pyproject.toml": '[project]\nname = "a"'}
    assert "other packages, which are not built: packages/a." in adopt(inner).steps
    with pytest.raises(BadInputError, match="no package, but packages/a"):
        adopt({**inner, "pyproject.toml": "[tool.uv.workspace]"})


def test_nox_gives_its_sessions_commands(tmp_path):
    session = "@nox.session(name='t')\ndef a(session):\n session.run('pytest', '-m', 'not slow')\n"
    (tmp_path / "noxfile.py").write_text(session)
    assert shell.behind(["nox", "-s", "t"], tmp_path) == "pytest -m 'not slow'"
    (tmp_path / "noxfile.py").write_text(f"{session} prepare()")
    assert shell.behind(["nox", "-s", "t"], tmp_path) is None


def test_the_switch_for_the_source_distribution_does_not_reach_the_wheels(adopt):
    files = {**CUDA, "setup.py": f"os.getenv('SKIP_CUDA')\n{CUDA['setup.py']}"}
    packing = {"run": "python -m build --sdist", "env": {"SKIP_CUDA": "1"}}
    result = adopt(files, [workflow(packing, {"run": "twine upload dist/*"}, on=TAGS)])
    assert result.settings["sdist-environment"] == {"SKIP_CUDA": "1"}
    assert "environment" not in result.settings and not result.left


def test_sources_that_the_build_does_not_declare_are_data(adopt):
    result = adopt({"setup.py": "setup()", "demo/a.cu": "", "demo/tests/test_a.py": ""})
    assert result.settings["build-once"] == ["pure"] and "taken for data" in result.steps
    assert result.settings["test-command"] == "pytest {project}/demo/tests"


def test_a_pure_librarys_caller_of_test_infra_is_copied(adopt):
    text = """\
on: push
jobs:
  build:
    uses: pytorch/test-infra/.github/workflows/build_wheels_linux.yml@main
"""
    result = adopt({}, [text])
    assert "local-label" not in result.settings
    assert result.jobs()["wheels"]["with"]["local-label"] == "none"
    jobs = result.jobs("torchship-old-1.yml")
    assert jobs["build"]["uses"] == "torchship/actions/.github/workflows/build_wheels_linux.yml@v1"
    assert jobs["publish"]["needs"] == "build"


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("a.b == 'X' && !startsWith(a.b, 'y')", True),
        ("${{ a.b != 'x' && unknown.c }}", False),
        ("unknown.c || a.b == 'y'", None),
        ("failure()", None),
    ],
)
def test_conditions(condition, expected):
    assert expressions.holds(condition, {"a.b": "x"}) is expected


@given(
    st.lists(st.sampled_from([*"()!,'\"#;\n<[* ", "&&", "||", "==", "a", "contains("])).map("".join)
)
def test_any_text_is_read_and_no_name_is_lost(text):
    assert expressions.holds(text, {}) in (True, False, None)
    found = shell.commands(f"last\n{text}")
    assert found is None or found[0] == "last"


WORDS = st.sampled_from(["a", "b", '""', "'a b'", "2.1"])
TESTS = st.builds("{} {} {}".format, WORDS, st.sampled_from(["=", "==", "!="]), WORDS) | st.builds(
    "{} {}".format, st.sampled_from(["-n", "-z"]), WORDS
)
CONDITIONS = st.builds(str.format, st.sampled_from(["[ {} ]", "[[ {} ]]"]), TESTS)
FORMS = [
    "if {0}; then {1}; fi",
    "if {0}\nthen\n{1}\nelse\n{3}\nfi\n{1}",
    "if {0}; then {1}; elif {2}; then {3}; else {1}; {3}; fi",
]
SCRIPTS = st.recursive(
    st.integers(0, 99).map("echo {}".format),
    lambda e: st.builds(str.format, st.sampled_from(FORMS), CONDITIONS, e, CONDITIONS, e),
    max_leaves=6,
)


@given(SCRIPTS)
def test_branches_lead_where_they_do_in_bash(script):
    def followed(commands):
        for each in commands:
            if isinstance(each, str):
                yield each.removeprefix("echo ")
            else:
                answer = shell.holds(each.condition, Path())
                yield from followed({True: each.then, False: each.otherwise}[answer])

    printed = subprocess.check_output(["bash", "-c", script], text=True)
    assert list(followed(shell.commands(script))) == printed.split()


def test_a_test_jobs_own_programs_join_its_command(adopt):
    files = {"get.py": "", "all.sh": "for a in b c; do pytest $a; done"}
    result = adopt(files, [workflow({"run": "python get.py --small\nbash all.sh"})])
    assert verdicts(result) == {("old-1.yml", "a"): "replaced"}
    assert result.settings["test-command"] == "python get.py --small && bash all.sh"


@pytest.mark.parametrize(
    ("text", "more"),
    [
        ("os.system('twine upload a')", {}),
        ("os.system('pip install a')", {}),
        ("", {"env": {"A": "${{ secrets.A }}"}}),
        ("", {"if": "github.event_name == 'push'"}),
    ],
)
def test_a_program_that_may_do_more_than_test_is_not_copied(adopt, text, more):
    old = workflow(TEST, {"run": "python own.py", **more}, on=["push", "pull_request"])
    result = adopt({"own.py": text}, [old])
    assert verdicts(result) == {("old-1.yml", "a"): "partly replaced"}
    assert result.settings["test-command"] == COMMAND


def test_a_program_of_a_job_with_no_tests_is_no_test(adopt):
    result = adopt({"own.py": ""}, [workflow({"run": "python own.py"}, UPLOAD, on=TAGS)])
    assert "python own.py" in result.ledger["old-1.yml", "a"]["reasons"][0]
    assert "test-command" not in result.settings


def test_uvs_lock_still_chooses_the_versions(adopt):
    lock = 'version = 1\n[[package]]\nname = "torch"\nversion = "2.8.0"\nsource.registry = "r"'
    result = adopt({"uv.lock": lock}, [workflow({"run": "uv sync\nuv run pytest"})])
    assert verdicts(result) == {("old-1.yml", "a"): "replaced"}
    assert result.settings["test-requirements-files"] == ["uv.lock"]
    assert result.settings["torch-version"] == ["2.8", "latest"]


@pytest.mark.parametrize(
    ("step", "verdict"),
    [
        ({"run": "python -m cibuildwheel --output-dir dist ./ops/"}, "replaced"),
        ({"run": "cibuildwheel", "working-directory": "ops"}, "replaced"),
        ({"uses": "pypa/cibuildwheel@v4", "with": {"package-dir": "ops"}}, "replaced"),
        ({"run": "cibuildwheel", "name": "Not ops"}, "partly replaced"),
        ({"uses": "pypa/cibuildwheel@v4", "with": {"package-dir": "ops2"}}, "partly replaced"),
    ],
)
def test_cibuildwheel_is_replaced_only_where_it_builds_this_package(adopt, step, verdict):
    files = {"ops/setup.py": "setup(name='ops', ext_modules=[CppExtension()])"}
    result = adopt(files, [workflow(step)], subfolder="ops")
    assert verdicts(result) == {("old-1.yml", "a"): verdict}


@pytest.mark.parametrize(("variables", "is_pure"), [({}, True), ({"BUILD_DEMO": "1"}, False)])
def test_an_extension_that_no_old_release_turned_on_is_not_built(adopt, variables, is_pure):
    script = "setup(ext_modules=[CUDAExtension()] if os.getenv('BUILD_DEMO', '0') == '1' else [])"
    old = workflow({"run": "python -m build", "env": variables}, on=TAGS)
    trial = workflow({"run": "python -m build", "env": {"BUILD_DEMO": "1"}})
    result = adopt({**CUDA, "setup.py": script}, [old, trial])
    assert (result.settings.get("build-once") == ["pure"]) == is_pure
    assert ("No old release sets BUILD_DEMO" in result.steps) == is_pure
    assert result.settings.get("environment", {}) == variables


def test_the_names_of_data_files_declare_no_extension(adopt):
    script = "setup(package_data={'demo.thrust': ['cmake/**', '*.cu']})"
    assert adopt({**CUDA, "setup.py": script}).settings["build-once"] == ["pure"]


@pytest.mark.parametrize(
    "other",
    [
        workflow({"run": "make style"}),
        workflow({"run": "git clone https://example.invalid/b\ncd b\npytest theirs"}),
        workflow({"run": "pytest npu"}, container="ascendai/cann", **{"runs-on": "linux-aarch64"}),
    ],
)
def test_what_is_no_suite_of_this_project_on_a_cpu_is_not_its_test_command(adopt, other):
    makefile = "style:\n\tif ruff check; then true; fi | cat\n\n# Runs pytest.\nt:\n\tpytest\n"
    result = adopt({"Makefile": makefile, "tests/test_a.py": ""}, [other])
    assert result.settings.get("test-command") in ("pytest {project}/tests", None)
    assert verdicts(result)["old-1.yml", "a"] != "replaced"
    assert "platform" not in written(result)["jobs"]["wheels"]["with"]


@pytest.mark.parametrize(
    "other",
    [
        workflow({"run": "grep pytest comment | cut -c 2-"}, on=["issue_comment"]),
        workflow({"run": "docker run a pytest"}, **{"runs-on": "${{ needs.b.outputs.runner }}"}),
    ],
)
def test_a_job_that_may_run_anywhere_does_not_put_a_gpu_suite_on_a_plain_runner(adopt, other):
    gpu = workflow({"run": "pytest tests"}, container="any", **{"runs-on": "nvidia-h100"})
    assert "test-command" not in adopt({"tests/test_a.py": ""}, [other, gpu]).settings
