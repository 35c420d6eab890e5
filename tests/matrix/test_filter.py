import json
import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import ROOT
from torchship.matrix import document
from torchship.matrix.filter import name_rows

VARIANTS = {"cpu": "", "cu126": "12.6", "cu130": "13.0", "rocm7.2": "7.2", "rocm7.14": "7.14"}
ROWS = [
    {
        "python_version": python,
        "desired_cuda": variant,
        "gpu_arch_version": number,
        "validation_runner": "private",
        "use_split_build": False,
        "extra": {"z": [1, 2.5, None], "a": "é"},
    }
    for python in ("3.9", "3.10", "3.14t")
    for variant, number in VARIANTS.items()
]
MATRIX = json.dumps({"include": ROWS})


@pytest.fixture
def keep(run):
    return lambda *arguments, rows=ROWS, **more: run(
        "filter-matrix", "--matrix", json.dumps({"include": rows}), *arguments, **more
    )


def cells(outcome):
    return [" ".join(pair) for pair in outcome.column("python_version", "desired_cuda")]


def test_every_source_gives_the_matrix_back_in_order(torchship, tmp_path):
    saved = tmp_path / "my matrix é.json"
    saved.write_bytes(json.dumps(ROWS, indent=1).replace("\n", "\r\n").encode("utf-8-sig"))
    expected = json.dumps({"include": ROWS}, separators=(",", ":")) + "\n"
    assert torchship("filter-matrix", "--matrix", saved).stdout == expected
    assert torchship("filter-matrix", "--matrix=-", stdin=MATRIX).stdout == expected
    assert torchship("filter-matrix", env={"MAT": MATRIX}).stdout == expected


def test_the_action_sets_its_outputs(torchship, actions):
    inputs = {"TORCHSHIP_INPUT_EXCLUDE": "# old\r\npython_version:3.9\r\n\r\ndesired_cuda:rocm*"}
    torchship("filter-matrix", env=actions.env(TORCHSHIP_INPUT_MATRIX=MATRIX, **inputs))
    assert actions.outputs["count"] == "6"
    assert len(json.loads(actions.outputs["matrix"])["include"]) == 6


def test_it_loads_no_library(torchship):
    command = [sys.executable, "-X", "importtime", "-m", "torchship"]
    log = torchship("filter-matrix", "--matrix", MATRIX, command=command).stderr
    assert "torchship.matrix.rules" in log
    assert not re.findall(r"\| +(requests|rich|yaml|packaging|rattler|psutil)\n", log)
    assert "filter-matrix light\n" in (ROOT / "scripts/locks/commands.txt").read_text()


def test_exclusion_in_the_syntax_of_fbgemm(keep):
    found = keep(
        "--filter=python_version:3.9,3.14t",
        "--filter=gpu_arch_version:12.6,7.2;python_version:3.10",
    )
    assert cells(found) == ["3.10 cpu", "3.10 cu130", "3.10 rocm7.14"]


def test_an_allow_list_ignores_what_upstream_adds(keep):
    rules = [
        "--include=Python-Version:3.10;desired_cuda:cpu,>=cu126,<cu132",
        "--include=desired_cuda:>rocm7.2",
    ]
    expected = [
        "3.9 rocm7.14",
        "3.10 cpu",
        "3.10 cu126",
        "3.10 cu130",
        "3.10 rocm7.14",
        "3.14t rocm7.14",
    ]
    added = {**ROWS[5], "desired_cuda": "cu134"}
    assert cells(keep(*rules)) == cells(keep(*rules, rows=[*ROWS, added])) == expected


def test_an_unknown_key_is_an_error_and_an_idle_rule_a_warning(keep):
    assert "Did you mean 'python_version'?" in keep("--exclude=pyton_version:3.9", expect=2).log
    idle = keep("--exclude=desired_cuda:cu118", "--set=desired_cuda:xpu => a=b")
    assert idle.rows == ROWS
    assert re.findall(r"warning: The rule '(.*)' matches no row", idle.log) == [
        *("desired_cuda:cu118", "desired_cuda:xpu")
    ]


def test_an_empty_result_is_an_error_unless_allowed(keep):
    assert "exclude desired_cuda:* matches 15" in keep("--exclude=desired_cuda:*", expect=3).log
    allowed = keep("--exclude=desired_cuda:*", "--allow-empty")
    assert (allowed["count"], allowed["matrix"]) == (0, {"include": []})
    assert keep("--exclude=a:b", "--allow-empty", rows=[])["count"] == 0


@pytest.mark.parametrize("text", ["", '***"include":[***"a":"b"***]***'])
def test_a_lost_output_names_secret_masking(torchship, actions, text):
    result = torchship("filter-matrix", env=actions.env(TORCHSHIP_INPUT_MATRIX=text), expect=2)
    assert "Keep secrets out of the job that makes the matrix" in result.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"include": [{"a": 1},]}', "not valid JSON"),
        ('[{"a": NaN}]', "NaN is not a JSON value"),
        ('{"python": ["3.10"]}', "no list of rows"),
        ('{"include": [], "os": ["a"]}', "more rows from 'os'"),
        ('[{}, "cpu"]', "Row 2 is not a JSON object"),
        ("[" * 5000, "nested more than"),
        ("missing.json", "Cannot read missing.json"),
    ],
)
def test_a_bad_matrix_is_refused(run, text, message):
    assert message in run("filter-matrix", "--matrix", text, expect=2).log


def test_an_unquoted_version_keeps_its_digits(run):
    found = run("filter-matrix", '--matrix=[{"v": 3.10}, {"v": 3.1}]', "--include=v:3.10")
    assert found.rows == [{"v": "3.10"}]


def test_many_rows_may_go_in_but_not_come_out(run, tmp_path):
    (tmp_path / "large.json").write_text(json.dumps([{"n": str(n)} for n in range(100_000)]))
    assert run("filter-matrix", "--matrix=large.json", "--include=n:<256")["count"] == 256
    log = run("filter-matrix", "--matrix=large.json", expect=2).log
    assert "100,000 rows, and GitHub runs at most 256" in log


def test_fields_are_set_on_matching_rows(keep):
    found = keep(
        "--include=python_version:3.10;desired_cuda:cpu,cu*",
        "--set=validation_runner=ubuntu-latest",
        "--set=gpu_arch_version:>=13 => validation_runner=[self-hosted, gpu]",
        "--set=desired_cuda:cpu => use_split_build=yes",
        "--set=desired_cuda:cu126=>options=--env A=>b",
    )
    assert found.column("validation_runner", "use_split_build", "options") == [
        ("ubuntu-latest", True, None),
        ("ubuntu-latest", False, "--env A=>b"),
        (["self-hosted", "gpu"], False, None),
    ]
    assert list(found.rows[0]) == list(ROWS[0])


def test_required_coverage_lists_each_missing_combination(keep):
    promise = "--require=python_version:3.10,3.14t;desired_cuda:cpu,>=cu130"
    assert keep(promise)["count"] == 15
    log = keep(promise, "--exclude=python_version:3.14t;desired_cuda:cu130", expect=3).log
    assert "1 required row is missing.\n  python_version:3.14t;desired_cuda:>=cu13.0" in log


def test_a_pull_request_keeps_the_preferred_row_or_the_nearest(keep, actions):
    prefer = "--prefer=desired_cuda:cu130;python_version:3.10"
    event = ("pull_request", "refs/pull/1/merge")
    assert keep(prefer, env=actions.env())["count"] == 15
    assert cells(keep(prefer, env=actions.env(*event))) == ["3.10 cu130"]
    assert cells(keep(prefer, "--exclude=python_version:3.10", "--limit-pr-builds")) == [
        "3.9 cu130"
    ]
    assert cells(keep(env={"LIMIT_PR_BUILDS": "true"})) == ["3.9 cpu"]
    labelled = {"pull_request": {"labels": [{"name": "full-matrix"}]}}
    assert keep(prefer, env=actions.env(*event, labelled))["count"] == 15


RULES = """\
# What we ship.
Include:
  - python_version: [3.10, 3.14t]
    desired_cuda: CPU, cu130
exclude:
  - python_version:*t;desired_cuda:cu*
set:
  - select: {desired_cuda: cu*}
    validation_runner: [self-hosted, gpu]
require: desired_cuda:cpu,cu130
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_rules_come_from_a_yaml_file(keep, tmp_path, encoding):
    (tmp_path / "rules.yml").write_bytes(RULES.replace("\n", "\r\n").encode(encoding))
    found = keep("--rules=rules.yml")
    assert cells(found) == ["3.10 cpu", "3.10 cu130", "3.14t cpu"]
    assert found.rows[1]["validation_runner"] == ["self-hosted", "gpu"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nexclud: [a]", "rules.yml:2: Unknown key 'exclud'"),
        ("exclude:\n\n  - pyton: 3.9", "rules.yml:3: The rule 'pyton:3.9' names 'pyton'"),
        ("set:\n  - select: desired_cuda:cpu", "sets no field"),
        ("exclude:\n  - {desired_cuda: {a: b}}", "not a value or a list of values"),
        ("exclude:\n  - desired_cuda:\n  - python_version: 3.9", "gives no value for desired_cuda"),
        ("", "holds no rules"),
    ],
)
def test_a_bad_rule_file_is_refused_with_its_line(keep, tmp_path, text, message):
    (tmp_path / "rules.yml").write_text(text)
    assert message in keep("--rules=rules.yml", expect=2).log


def test_the_librarys_own_script_runs_before_the_rules(keep, tmp_path):
    (tmp_path / "my filter.py").write_text(
        "import json, os, sys\n"
        "rows = json.loads(os.environ['MAT'])['include']\n"
        "print('thinking', file=sys.stderr)\n"
        "print(json.dumps({'include': [r for r in rows if r['desired_cuda'] == 'cpu']}))\n"
    )
    found = keep("--script=my filter.py", "--exclude=python_version:3.9")
    assert cells(found) == ["3.10 cpu", "3.14t cpu"]
    assert "thinking" in found.log
    assert keep("--script=cat").rows == keep('--script=printf %s "$MAT"').rows == ROWS


@pytest.mark.parametrize(
    ("script", "code", "message"),
    [
        ("echo broken >&2; exit 7", 1, "exit code 7.\n  broken"),
        ("echo Filtering; cat", 1, "printed no matrix"),
        ("echo '{\"include\": []}'", 3, "No row is left"),
        ("filter.py", 2, "filter.py does not exist"),
    ],
)
def test_a_script_that_fails_is_explained(keep, script, code, message):
    assert message in keep(f"--script={script}", expect=code).log


def test_rows_get_unique_legal_names(keep):
    rows = [{"build_name": "py3_10", "compiler": compiler} for compiler in ("gcc", "llvm/clang")]
    found = keep("--name-field=artifact", rows=[*rows, {"build_name": "alone", "compiler": "gcc"}])
    assert found.column("artifact") == ["py3_10-gcc", "py3_10-llvm_clang", "alone"]


@given(st.lists(st.dictionaries(st.sampled_from(["name", "a"]), st.text("aA/-2:", max_size=4))))
def test_names_are_unique_and_legal_for_any_rows(rows):
    name_rows(rows, "artifact")
    names = [row["artifact"].lower() for row in rows]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(r"[a-z0-9_.+-]+", name) for name in names)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text() | st.floats(-1e30, 1e30),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=4,
)


@given(st.lists(st.dictionaries(st.text(), values, max_size=3), max_size=3))
def test_any_rows_are_read_unchanged(rows):
    assert json.dumps(document.parse(json.dumps(rows), "text").rows) == json.dumps(rows)


def test_an_edited_row_hands_the_change_on_to_its_tests(generate, run, index, project):
    index.offer("2.13.0")
    project()
    planned = json.dumps(generate()["matrix"])
    found = run(
        "filter-matrix",
        "--matrix",
        planned,
        "--include=python_version:3.12",
        "--set=validation_runner=big",
    )
    assert found.column("python_version", "validation_runner", of="test-matrix") == [
        ("3.12", "big")
    ]


def test_a_test_row_follows_its_rows_new_artifact_name(keep):
    rows = [{"artifact_name": "w", "compiler": name, "torch": {}, "tests": [{}]} for name in "ab"]
    found = keep("--name-field=artifact_name", rows=rows)
    assert found.column("artifact_name") == ["w-a", "w-b"]
    assert found.column("artifact_name", of="test-matrix") == ["w-a", "w-b"]
