"""A test command does on the wheel what it does in a checkout that is installed as editable."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass, field
from xml.etree import ElementTree

import pytest
from uv import find_uv_bin

TOOLS = ("pytest", "pytest-cov", "pytest-xdist", "coverage")
# The wheel's copy says "wheel" in place of "source", and each run is told which to expect.
PACKAGE = {
    "demo/__init__.py": "from .core import ORIGIN, sign\n",
    "demo/core.py": '''ORIGIN = "source"
def sign(x):
    """
    >>> import os
    >>> ORIGIN == os.environ["ORIGIN"]
    True
    """
    if x < 0:
        return -1
    if x > 100:
        x = 100
    return 1
def wrong():
    """
    >>> 1
    2
    """
    raise NotImplementedError
''',
    "demo/testing.py": "HELPER = 1\n",
    "demo/never.py": "x = 1\n",
}
TEST = """
import os, unittest, demo
class Test(unittest.TestCase):
    def test_origin(self):
        assert demo.ORIGIN == os.environ["ORIGIN"] and demo.sign(1) == 1
"""
MIXED = f"""{TEST}
    def test_fails(self):
        assert [1] == [2]
    @unittest.skip("not today")
    def test_skipped(self):
        pass
    def test_parts(self):
        for number in (1, 2):
            with self.subTest(number):
                assert number == 1
"""
INNER = f"""
from .. import core
{TEST}
    def test_data(self):
        assert core.ORIGIN == os.environ["ORIGIN"]
        open(os.path.join(os.path.dirname(__file__), "data.txt")).close()
"""
INSIDE = {"demo/tests/__init__.py": "", "demo/tests/test_in.py": INNER, "demo/tests/data.txt": ""}
FIXTURE = {
    "demo/conftest.py": "import pytest\n@pytest.fixture\ndef one(): return 1\n",
    "demo/core_test.py": "def test(one): assert [one] == [2]\n",
}
BESIDE = {"tests/__init__.py": "", "tests/test_out.py": TEST}
SHIPPED = ("demo/tests/__init__.py", "demo/tests/test_in.py")


@dataclass
class Layout:
    """`shipped` are the tests that the wheel has too. `root` is the folder of the package."""

    command: str
    files: dict = field(default_factory=dict)
    shipped: tuple = ()
    root: str = ""


LAYOUTS = {
    "doctests": Layout("pytest --doctest-modules", {"setup.py": "import setuptools"} | BESIDE),
    "doctests by folder": Layout("python -m pytest --doctest-modules demo tests", BESIDE),
    "doctests in src": Layout("pytest --doctest-modules {project}/src", root="src/"),
    "doctests by path": Layout("pytest --doctest-modules --import-mode=importlib", INSIDE),
    "inside": Layout("pytest", INSIDE | FIXTURE | {"pytest.ini": "[pytest]\ntestpaths = demo"}),
    "shipped without data": Layout("pytest {project}/demo", INSIDE | FIXTURE, (*SHIPPED, *FIXTURE)),
    "no __init__.py, by path": Layout(
        "pytest --import-mode=importlib", {"demo/tests/test_in.py": TEST}
    ),
    "own pattern": Layout(
        "pytest", {"demo/check_it.py": TEST, "tox.ini": "[pytest]\npython_files = check_*.py"}
    ),
    "xdist": Layout("pytest -n 2 --doctest-modules lib", INSIDE | FIXTURE, root="lib/"),
    "root __init__.py": Layout("python -m pytest", BESIDE | {"__init__.py": "from .demo import *"}),
    "unittest": Layout(
        "python -m unittest -v", INSIDE | BESIDE | {"test_mixed.py": MIXED}, SHIPPED
    ),
    "unittest in src": Layout("python -m unittest discover -v -s src", INSIDE, root="src/"),
}
SETTINGS = "[run]\nbranch = true\nomit = demo/never.py\n[report]\nexclude_also = def wrong\n"
IN_SRC = "[run]\nsource = demo\nomit = src/demo/never.py\nrelative_files = true\n"
IN_CHILD = "import os\ndef test(): os.system('cd .. && python -c \"import demo; demo.sign(-1)\"')"
MEASURING = {
    "pytest-cov": Layout("pytest --cov=demo --cov-report=json", {".coveragerc": SETTINGS}),
    "all of it, with xdist": Layout("pytest -n 2 --cov --cov-branch --cov-report=json"),
    "in src": Layout("pytest --cov --cov-report=json", {".coveragerc": IN_SRC}, root="src/"),
    "children": Layout(
        "coverage run -m pytest && coverage combine && coverage json",
        {".coveragerc": "[run]\nsource_pkgs = demo\npatch = subprocess", "test_it.py": IN_CHILD},
    ),
}


@pytest.fixture(scope="module")
def venvs(tmp_path_factory):
    """One for the checkout and one for the wheel."""
    made = [tmp_path_factory.mktemp("like") / "venv" for _ in range(2)]
    for each in made:
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", each], check=True)
        install = [find_uv_bin(), "pip", "install", "-q", "--compile-bytecode", "-p", each, *TOOLS]
        subprocess.run(install, check=True)
    return made


@pytest.fixture
def library(library, venvs):
    library.prefix = venvs[1]
    library.project = library.project.rename(library.folder / "demo")
    return library


def wheel_of(library, layout):
    files = PACKAGE | {"pyproject.toml": ""} | layout.files
    library.write({(layout.root + n if n.startswith("demo/") else n): t for n, t in files.items()})
    shipped = (*PACKAGE, *layout.shipped)
    return library.wheel({name: files[name].replace('"source"', '"wheel"') for name in shipped})


def on_the_wheel(library, layout, *more, **options):
    variables = {"ORIGIN": "wheel", "PYTEST_ADDOPTS": f"--junitxml={library.folder}/wheel.xml"}
    arguments = (f"--test-command={layout.command}", "--test-results-dir=../results", "--json")
    return library.test(wheel_of(library, layout), *arguments, *more, env=variables, **options)


def in_the_checkout(library, layout, venv):
    variables = {
        "PATH": f"{venv}/bin:{os.environ['PATH']}",
        "PYTHONPATH": str(library.project / layout.root),
        "PYTEST_ADDOPTS": f"--junitxml={library.folder}/checkout.xml",
        "ORIGIN": "source",
    }
    command = ["sh", "-c", layout.command.replace("{project}", '"$PWD"')]
    return subprocess.run(
        command, cwd=library.project, env=variables, capture_output=True, text=True
    )


def junit(path):
    """Each test's messages, less the paths of files."""
    return {
        (case.get("classname"), case.get("name")): [
            re.sub(r"\S*/demo/", "", each.get("message")) for each in case
        ]
        for case in ElementTree.parse(path).iter("testcase")
    }


def unittests(log):
    return re.findall(r"(?m)^ *(test_\w+ \(.*\).* \.\.\..*)$", log)


def cases(library):
    found = json.loads((library.folder / "results/results.json").read_text())["cases"]
    return {case["name"]: case for case in found if case["kind"] == "test"}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_the_same_tests_run_with_the_same_outcomes(library, venvs, layout):
    ours = on_the_wheel(library, layout, "--verbose", expect=None)
    plain = in_the_checkout(library, layout, venvs[0])
    assert ours.code == plain.returncode, ours.stderr
    if "unittest" in layout.command:
        assert unittests(ours.stderr) == unittests(plain.stderr) != []
        assert f"Ran {len(cases(library))} tests" in plain.stderr
    else:
        assert junit(library.folder / "wheel.xml") == junit(library.folder / "checkout.xml") != {}
    assert any(case["outcome"] == "passed" for case in cases(library).values())


def test_unittest_is_reported_test_by_test(library):
    on_the_wheel(library, Layout("python -m unittest", {"test_mixed.py": MIXED}), expect=1)
    found = {name.rpartition(".")[2]: case for name, case in cases(library).items()}
    assert {name: case["outcome"] for name, case in found.items()} == {
        "test_origin": "passed",
        "test_fails": "failed",
        "test_parts": "failed",
        "test_skipped": "skipped",
    }
    failed = found["test_fails"]
    assert (failed["file"], failed["line"]) == ("test_mixed.py", 8)
    assert failed["message"].startswith("AssertionError\n")


def test_a_doctest_that_the_wheel_lacks_is_an_error_that_says_why(library):
    layout = Layout("pytest --doctest-modules", {"demo/forgotten.py": '"""\n>>> 1\n1\n"""'})
    assert "The wheel has no demo.forgotten" in on_the_wheel(library, layout, expect=1).stderr


def test_pyargs_runs_the_tests_that_the_wheel_has(library):
    on_the_wheel(library, Layout("pytest --pyargs demo", INSIDE, SHIPPED), expect=1)
    assert "data.txt" in next(c for c in cases(library).values() if "data" in c["name"])["message"]


@pytest.mark.parametrize("where", ["--pyargs demo", '"$TORCHSHIP_SITE_PACKAGES/demo"'])
def test_the_tests_of_the_wheel_get_its_conftest_once(library, where):
    on_the_wheel(library, Layout(f"pytest {where}", FIXTURE, tuple(FIXTURE)), expect=1)
    (case,) = cases(library).values()
    assert case["message"].startswith("assert [1] == [2]")


def test_a_child_that_has_lost_its_variables_still_imports_the_wheel(library):
    code = "import demo; assert demo.ORIGIN == 'wheel'"
    on_the_wheel(library, Layout(f'env -i "$(command -v python)" -c "{code}"'))


@pytest.mark.parametrize("layout", MEASURING.values(), ids=MEASURING)
def test_a_command_that_measures_reports_the_same_coverage(library, venvs, layout):
    library.write({"tests/test_out.py": TEST})
    ours = on_the_wheel(library, layout, "--test-coverage", "--test-keep-files=coverage.json")
    assert not (library.project / "coverage.json").exists()
    assert in_the_checkout(library, layout, venvs[0]).returncode == 0
    kept, plain = (
        json.loads((folder / "coverage.json").read_text())
        for folder in (library.folder / "results/files", library.project)
    )
    assert kept["files"] == plain["files"]
    assert ours.json["coverage"] == round(plain["totals"]["percent_covered"], 1) < 100


def test_test_coverage_has_the_projects_settings_branches_and_threshold(library, venvs):
    files = {".coveragerc": f"{SETTINGS}fail_under = 90", "tests/test_out.py": TEST}
    failed = on_the_wheel(library, Layout("pytest", files), "--test-coverage", expect=1)
    in_the_checkout(library, Layout("pytest --cov=demo --cov-report=json"), venvs[0])
    plain = json.loads((library.project / "coverage.json").read_text())["totals"]
    assert f"Coverage is {plain['percent_covered']:.2f}%" in failed.stderr
    (lcov,) = re.findall(
        r"(?s)SF:demo/core.py\n.*?end_of", (library.folder / "results/coverage.lcov").read_text()
    )
    assert f"BRF:{plain['num_branches']}\nBRH:{plain['covered_branches']}\n" in lcov


def test_shards_meet_the_threshold_together(library, torchship):
    calls = {"a": "demo.sign(-1)", "b": "demo.sign(1) + demo.sign(101)"}
    files = {
        f"tests/test_{n}.py": f"import demo.testing\ndef test(): {c}" for n, c in calls.items()
    }
    wheel = wheel_of(library, Layout("", {".coveragerc": f"{SETTINGS}fail_under = 100", **files}))
    for number in (1, 2):
        results = f"--test-results-dir=../shards/{number}"
        library.test(wheel, f"--shard={number}/2", "--test-coverage", results)
    assert torchship("report-tests", "shards", "--json").json["coverage"] == 100
    assert "requires 100%" in torchship("report-tests", "shards/1", expect=1).stderr


def test_a_kept_file_with_a_secret_stays_behind(library):
    command = 'mkdir out && echo 1 > out/plain && cp "$TORCHSHIP_SECRET_FILE" out/leak'
    arguments = (
        "--test-keep-files=out",
        "--test-results-dir=../results",
        "--test-command",
        command,
    )
    done = library.test(library.wheel(), *arguments, env={"TORCHSHIP_TEST_SECRET": "s3cr3t-value"})
    assert os.listdir(library.folder / "results/files/out") == ["plain"]
    assert "out/leak is not kept" in done.stderr
