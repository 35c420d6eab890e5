import io
import json
import os
import tarfile
from xml.etree import ElementTree

import psutil
import pytest

from torchship.core.errors import BadInputError
from torchship.testing import artifacts

FROM_THE_WHEEL = """
    import subprocess, sys
    import demo

    def test_origin():
        assert demo.ORIGIN == "wheel"

    def test_a_module_left_out_of_the_wheel_is_missed():
        code = "import sys; sys.path.insert(0, sys.argv[1]); import demo.forgotten"
        assert subprocess.run([sys.executable, "-Ic", code, __file__ + "/../.."]).returncode
"""
FAILS_ONCE = """
    import os, pathlib

    def first_time(name):
        mark = pathlib.Path(os.environ["MARKS"], name)
        new = not mark.exists()
        with mark.open("a") as file:
            file.write("x")
        return new
"""


def outcomes(folder):
    cases = json.loads((folder / "results.json").read_text())["cases"]
    return {
        case["name"]: case["outcome"] for case in cases if not case["name"].startswith("import")
    }


def test_the_sources_never_shadow_the_wheel_and_stay_untouched(library):
    library.write(
        {
            "demo/__init__.py": "ORIGIN = 'source'",
            "demo/forgotten.py": "",
            "demo/tests/__init__.py": "",
            "demo/tests/test_inside.py": "import demo\ndef test(): assert demo.ORIGIN == 'wheel'",
            "conftest.py": "import helper",
            "helper.py": "",
            "pytest.ini": "[pytest]\npythonpath = .",
            "tests/__init__.py": "",
            "tests/test_origin.py": FROM_THE_WHEEL,
        }
    )
    before = sorted(library.project.rglob("*"))
    command = """
    pytest tests
    cd "{project}" && PYTHONPATH={project} python -m pytest {project}/tests '{project}/demo'
    """
    assert library.test(library.wheel(), "--json", "--test-command", command).json["passed"] == 4
    assert sorted(library.project.rglob("*")) == before
    assert not list(library.prefix.glob("lib/*/site-packages/*torchship*"))


def test_reruns_tell_flaky_from_failed_and_survive_a_crash(library, actions):
    library.write(
        {
            "tests/marks.py": FAILS_ONCE,
            "tests/test_a.py": """
                import os, pytest
                from marks import first_time
                def test_steady(): first_time("steady")
                def test_flaky(): assert not first_time("flaky"), "bad luck"
                def test_crashes_once(): first_time("crash") and os.abort()
                def test_after_the_crash(): pass
                @pytest.mark.skip(reason="needs <b>a GPU</b>")
                def test_gpu(): pass
                """,
            "tests/test_b.py": "def test_broken():\n    x = 1\n    assert x == 2\n",
            "tests/test_empty.py": "",
            "tests/test_left_out.py": "raise SystemExit(3)",
        }
    )
    result = library.test(
        library.wheel(),
        "--test-per-file",
        "--test-files=tests, !tests/*left_out.py",
        "--test-reruns=1",
        "--test-results-dir=../results",
        env=actions.env(MARKS=library.folder, GITHUB_WORKSPACE=library.project),
        expect=1,
    )

    assert outcomes(library.folder / "results") == {
        "tests/test_a.py::test_steady": "passed",
        "tests/test_a.py::test_flaky": "flaky",
        "tests/test_a.py::test_crashes_once": "flaky",
        "tests/test_a.py::test_after_the_crash": "passed",
        "tests/test_a.py::test_gpu": "skipped",
        "tests/test_b.py::test_broken": "failed",
        "tests/test_empty.py": "skipped",
    }
    assert (library.folder / "steady").read_text() == "x"
    assert (actions.outputs["flaky"], actions.outputs["failed"]) == ("2", "1")
    assert "::error file=tests/test_b.py,line=3::tests/test_b.py::test_broken" in result.stderr
    assert "::warning file=tests/test_a.py,line=5::" in result.stderr
    assert "bad luck" in actions.summary and "SIGABRT" in actions.summary
    assert "a GPU" in actions.summary and "<b>" not in actions.summary
    junit = ElementTree.parse(library.folder / "results/junit.xml")
    assert [len(junit.findall(f".//{tag}")) for tag in ("failure", "flakyFailure")] == [1, 2]


def test_a_fault_outside_every_test_is_not_rerun_away(library):
    library.write({"test_x.py": "import atexit, os\ndef test(): atexit.register(os._exit, 9)"})
    result = library.test(library.wheel(), "--test-command=pytest", "--test-reruns=1", expect=1)
    assert "test command: It failed with exit code 9" in result.stderr


def test_a_pass_under_one_setting_does_not_excuse_a_test_under_another(library):
    library.write(
        {
            "marks.py": FAILS_ONCE,
            "test_x.py": """
                import marks, os
                def test_mode(): assert os.environ["MODE"] == "a"
                def test_flaky(): assert not marks.first_time("flaky")
                """,
            "run.sh": "MODE=a pytest test_x.py\nMODE=b pytest test_x.py",
        }
    )
    arguments = ["--test-command=run.sh", "--test-reruns=1", "--json"]
    result = library.test(library.wheel(), *arguments, env={"MARKS": library.folder}, expect=1)
    assert (result.json["failed"], result.json["flaky"]) == (1, 1)


def test_running_nothing_is_no_pass(library):
    library.write({"tests/test_a.py": "", "tests/test_b.py": ""})
    wheel = library.wheel()
    assert "No file holds a test" in library.test(wheel, "--test-per-file", expect=1).stderr
    library.test(wheel, "--shard=1/2", "--test-command=exit 5 # {files}", expect=1)
    assert "Nothing was tested" in library.test(wheel, "--test-imports=none", expect=3).stderr


def test_an_active_environment_lends_the_tests_nothing(library):
    other = library.folder / "other"
    (other / "conda-meta").mkdir(parents=True)
    variables = {
        "CONDA_PREFIX": other,
        "PATH": f"{other}/bin:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": f"{other}/lib:/opt/driver",
    }
    command = 'echo "paths $PATH $LD_LIBRARY_PATH"'
    result = library.test(library.wheel(), "--test-command", command, env=variables)
    assert " /opt/driver\n" in result.stderr and str(other) not in result.stderr


def test_balanced_shards_run_each_file_once_and_their_coverage_merges(library, torchship):
    code = "def a():\n    return 1\ndef b():\n    return 2\ndef c():\n    return 3\n"
    wheel = library.wheel({"demo/__init__.py": code, "demo/unused.py": "x = 1\n"})
    in_a_child = (
        "import os\ndef test(): assert not os.system('python -c \"import demo; demo.b()\"')"
    )
    seconds = {"tests/test_a.py": 9, "tests/test_b.py": 4, "tests/test_c.py": 4}
    library.write(
        {
            "src/demo/__init__.py": code,
            "src/demo/unused.py": "x = 1\n",
            "tests/test_a.py": "import demo\ndef test(): assert demo.a()",
            "tests/test_b.py": in_a_child,
            "tests/test_c.py": "def test(): pass",
            "durations.json": json.dumps({"format": 1, "seconds": seconds}),
            "torchship.toml": 'test-durations = "durations.json"\ntest-coverage = true\n',
        }
    )
    for number in (1, 2):
        library.test(wheel, f"--shard={number}/2", f"--test-results-dir=../shards/{number}")

    assert list(outcomes(library.folder / "shards/1")) == ["tests/test_a.py::test"]
    merged = torchship("report-tests", "shards", "--output-dir=merged", "--json", "--expected=2")
    assert (merged.json["passed"], merged.json["coverage"]) == (5, round(100 * 5 / 7, 1))
    lcov = (library.folder / "merged/coverage.lcov").read_text()
    assert "SF:src/demo/__init__.py\nDA:1,1\nDA:2,1\nDA:3,1\nDA:4,1\nDA:5,1\nDA:6,0\n" in lcov
    recorded = json.loads((library.folder / "merged/durations.json").read_text())
    assert recorded["seconds"].keys() == seconds.keys()
    assert "Only 2 of 3" in torchship("report-tests", "shards", "--expected=3", expect=1).stderr


def test_named_shards_get_their_variables_artifacts_and_secret(library):
    program = b"""#!/bin/sh
    echo '<testsuite><testcase classname="Op" name="Adds"/></testsuite>' > ${GTEST_OUTPUT#xml:}a.xml
    """
    wheel = library.wheel()
    with tarfile.open(wheel.with_suffix(".files.tar"), "w") as tar:
        member = tarfile.TarInfo("build/op_test")
        member.size, member.mode = len(program), 0o755
        tar.addfile(member, io.BytesIO(program))
    library.write(
        {
            "run.sh": 'echo "$TORCHSHIP_SHARD $RUNS $PART"\n'
            'stat -c "%a %n" "$KEY"; cat "$KEY"; exit 3',
            "prepare.sh": "test -e prepare.sh && echo prepared > ../prepared\n"
            'echo RUNS=runs >> "$GITHUB_ENV"',
            "pyproject.toml": """
                [tool.torchship]
                before-test = "prepare.sh"
                test-command = "run.sh"
                test-secret-file-variable = "KEY"
                test-environment = { BASE = "ops" }
                test-shards = [
                    { name = "python", environment = { PART = "${BASE}1" } },
                    { name = "cpp", command = "$TORCHSHIP_TEST_ARTIFACTS/build/op_test" },
                ]
                """,
        }
    )
    secret = {"TORCHSHIP_TEST_SECRET": "line-one-of-the-key\nline-two"}
    result = library.test("../dist", "--test-results-dir=../results", env=secret, expect=1)

    assert outcomes(library.folder / "results") == {"test command": "failed", "Op::Adds": "passed"}
    assert "python runs ops1" in result.stderr
    assert (library.folder / "prepared").exists()
    path = next(line for line in result.stderr.splitlines() if line.startswith("600 "))[4:]
    assert not os.path.exists(path)
    stored = "".join(each.read_text() for each in (library.folder / "results").iterdir())
    assert "***" in stored and "line-" not in result.output + stored
    assert library.test("../dist", "--shard=cpp", "--json").json["passed"] == 2


def test_the_timeout_ends_children_and_names_what_did_not_start(library):
    library.write({"a.sh": "setsid sleep 600 & echo $! > $PID; sleep 600", "b.sh": ""})
    result = library.test(
        library.wheel(),
        "--test-shards={name: slow, timeout: 2s, files: '*.sh', command: 'sh {file}'}",
        "--test-per-file",
        "--test-reruns=3",
        env={"PID": library.folder / "pid"},
        expect=1,
    )

    assert "a.sh (slow): It timed out" in result.stderr
    assert "b.sh (slow): Not started" in result.stderr
    assert "Rerun" not in result.stderr
    pid = int((library.folder / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_program_that_lost_its_mode_in_an_artifact_gets_it_back(tmp_path):
    (tmp_path / "in/bin").mkdir(parents=True)
    (tmp_path / "in/bin/program").write_bytes(b"\x7fELF")
    (tmp_path / "in/data").write_text("text")
    artifacts.gather([tmp_path / "in"], tmp_path / "out")

    modes = [(tmp_path / "out" / name).stat().st_mode & 0o100 for name in ("bin/program", "data")]
    assert modes == [0o100, 0]


def test_a_tar_file_that_leaves_its_folder_or_is_cut_off_is_refused(tmp_path):
    with tarfile.open(tmp_path / "leaves.tar", "w") as tar:
        tar.addfile(tarfile.TarInfo("../outside"))
    with tarfile.open(tmp_path / "cut.tar", "w") as tar:
        tar.add(__file__, "file")
    os.truncate(tmp_path / "cut.tar", 1000)

    for name in ("leaves.tar", "cut.tar"):
        with pytest.raises(BadInputError, match=f"{name} cannot be unpacked"):
            artifacts.gather([tmp_path / name], tmp_path / "out")
    assert not (tmp_path / "outside").exists()


def test_tests_are_named_from_the_project_and_imports_are_not_counted(library):
    library.write({"pytest.ini": "", "tests/test_x.py": "def test(): assert 0"})
    result = library.test(library.wheel(), "--test-command=pytest {project}/tests", expect=1)
    assert "FAILED tests/test_x.py::test" in result.stderr and "../" not in result.stderr
    assert "The tests failed: 1 failed." in result.stderr
