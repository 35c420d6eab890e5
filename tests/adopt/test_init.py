import subprocess
import tomllib

import pytest
import yaml

from support import workflow_linters, workflow_rules
from torchship.adopt import proposal, survey

PURE = """\
# Our library.
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name    = 'demo'   # aligned
version = "1.0"
requires-python = ">=3.10"
dependencies = ["torch>=2.10", "TorchVision", "fbgemm_gpu; sys_platform == 'linux'"]
optional-dependencies = { test = ["pytest"], docs = ["sphinx"] }

[tool.ruff]
exclude = ["cmake"]
"""
PURE_SETTINGS = {"build-once": ["pure"], "local-label": "none"}
SETUP = "from setuptools import setup\nsetup(name='demo', version='1', {})\n"
NATIVE = "ext_modules=[CppExtension('demo._C', ['a.cpp'])]"
WHEELS = ".github/workflows/wheels.yml"
CALL = "jobs: {a: {uses: torchship/actions/.github/workflows/wheels.yml@v1}}\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def git(folder, *arguments):
    who = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    subprocess.run(["git", *who, *arguments], cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def lint(tmp_path_factory):
    tree = workflow_linters.tree(tmp_path_factory.mktemp("lint") / "tree")

    def problems(folder):
        callers = {path.name: path.read_text() for path in folder.glob(".github/workflows/*")}
        assert callers
        broken = [each for text in callers.values() for each in workflow_rules.problems(text)]
        return broken + workflow_linters.actionlint(tree, callers)

    return problems


def test_it_writes_a_config_and_workflows_and_says_what_is_left(torchship, tmp_path, lint):
    write(tmp_path, {"pyproject.toml": PURE, "tests/test_a.py": "", "docs/conf.py": ""})
    git(tmp_path, "init", "--initial-branch=trunk")
    git(tmp_path, "remote", "add", "origin", "git@github.com:acme/demo.git")

    shown = torchship("init").stdout

    text = (tmp_path / "pyproject.toml").read_text()
    assert text.startswith(PURE)
    assert tomllib.loads(text)["tool"]["torchship"] == {
        **PURE_SETTINGS,
        "companions": ["torchvision"],
        "test-command": "pytest {project}/tests",
        "test-extras": ["test"],
        "docs-extras": ["docs"],
    }
    assert '\n+build-once = ["pure"]\n' in shown
    assert f"+++ {WHEELS}\n" in shown
    assert "trusted publisher to demo: repository acme/demo, workflow wheels.yml" in shown
    workflow = yaml.safe_load((tmp_path / WHEELS).read_text())
    assert workflow[True]["push"]["branches"] == ["trunk"]
    assert workflow["jobs"]["publish"]["environment"] == "pypi"
    assert lint(tmp_path) == []

    before = contents(tmp_path)
    assert torchship("init", "--json").json["changed"] == []
    assert contents(tmp_path) == before


def test_a_bare_setup_py_in_a_subfolder_with_cuda(torchship, tmp_path, lint):
    folder = write(tmp_path / "ops: é", {"setup.py": SETUP.format(NATIVE), "csrc/a.cu": ""})
    git(tmp_path, "init", "--initial-branch=master")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "--message=Start")
    git(tmp_path, "switch", "--create", "adopt")

    result = torchship("init", folder, "--publish=index", "--json").json

    assert result["changed"] == ["ops: é/torchship.toml", ".github/workflows/wheels-ops.yml"]
    workflow = yaml.safe_load((tmp_path / result["changed"][1]).read_text())
    assert workflow["jobs"]["wheels"]["with"] == {"directory": "ops: é", "sdist": True}
    assert workflow[True]["push"]["branches"] == ["master"]
    for variable in ("WHEEL_INDEX", "WHEEL_INDEX_ROLE"):
        assert f"vars.{variable} " in str(workflow)
        assert f" {variable} " in " ".join(result["next-steps"])
    assert lint(tmp_path) == []


def test_variants_on_pypi_are_told_to_create_their_projects_first(torchship, tmp_path):
    write(tmp_path, {"setup.py": SETUP.format(NATIVE), "csrc/a.cu": ""})
    steps = torchship("init", "--publish=pypi", "--json").json["next-steps"]
    creating, trusting = (step for step in steps if "-<variant>" in step)
    assert "only one project in a run" in creating and "add a trusted publisher" in trusting


def test_nothing_is_overwritten_unasked(torchship, tmp_path):
    own = '[tool.torchship]\ntest-command = "make check"  # ours\nvariant = "cpu"\n'
    files = {"pyproject.toml": own, "setup.py": SETUP.format(NATIVE), "a.cu": ""}
    write(tmp_path, {**files, "test/a_test.py": "", WHEELS: "name: Ours\n" + CALL})
    before = contents(tmp_path)

    result = torchship("init", "--json")

    assert contents(tmp_path) == before
    assert result.json["kept"] == ["pyproject.toml", WHEELS]
    assert "-name: Ours" in result.stderr
    assert (
        torchship("init", "--overwrite", "--dry-run", "--json").json["changed"]
        == result.json["kept"]
    )
    assert contents(tmp_path) == before

    torchship("init", "--overwrite", "--publish=none")
    assert (tmp_path / "pyproject.toml").read_text() == own.replace(
        "make check", "pytest {project}/test"
    )
    assert list(yaml.safe_load((tmp_path / WHEELS).read_text())["jobs"]) == ["wheels"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_encoding_line_ends_mode_and_link_are_kept(torchship, tmp_path, encoding):
    saved = PURE.replace("\n", "\r\n").encode(encoding)
    real = write(tmp_path, {"real.toml": saved}) / "real.toml"
    real.chmod(0o640)
    (tmp_path / "pyproject.toml").symlink_to(real)
    torchship("init", "--publish=none")
    assert real.read_bytes().startswith(saved)
    text = real.read_bytes().decode(encoding)
    assert "[tool.torchship]\r\n" in text
    assert text.count("\n") == text.count("\r\n")
    assert real.stat().st_mode & 0o777 == 0o640


def test_the_byte_order_is_kept(torchship, tmp_path):
    saved = f"\ufeff{PURE}".encode("utf-16-be")
    config = write(tmp_path, {"pyproject.toml": saved}) / "pyproject.toml"
    torchship("init", "--publish=none")
    assert config.read_bytes().startswith(saved)
    assert "[tool.torchship]\n" in config.read_bytes().decode("utf-16")


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({"README.md": ""}, [], "holds no pyproject.toml or setup.py"),
        ({"pyproject.toml": "[project\n"}, [], "pyproject.toml:1: This is not valid TOML"),
        ({"pyproject.toml": PURE}, ["--docs"], "no docs to build"),
    ],
)
def test_bad_input_writes_nothing(torchship, tmp_path, files, arguments, message):
    before = contents(write(tmp_path, files))
    assert message in torchship("init", *arguments, expect=2).stderr
    assert contents(tmp_path) == before


STABLE = "#include <torch/csrc/stable/library.h>\n#include <torch/headeronly/a.h>\n"


@pytest.mark.parametrize(
    ("files", "publish", "expected"),
    [
        ({"setup.py": SETUP.format(NATIVE)}, "pypi", {}),
        ({"setup.py": SETUP.format(NATIVE)}, "index", {"local-label": "variant"}),
        ({"setup.py": "# no cmake here\n", "examples/a.cu": ""}, "index", PURE_SETTINGS),
        (
            {
                "setup.py": SETUP.format(
                    f"{NATIVE}, install_requires=['TorchText', 'fbgemm_gpu_genai']"
                )
            },
            "pypi",
            {"companions": ["torchtext", "fbgemm-gpu-genai"]},
        ),
        (
            {"setup.py": SETUP.format(NATIVE), "a.cu": ""},
            "pypi",
            {
                "live-variants": ["cpu", "cuda"],
                "local-label": "none",
                "distribution-name": "demo-{variant}",
            },
        ),
        (
            {"setup.py": SETUP.format("ext_modules=[CUDAExtension('a', ['a.cu'])]")},
            "none",
            {"live-variants": ["cuda"]},
        ),
        (
            {
                "setup.py": "py_limited_api = False\n"
                + SETUP.format(f"{NATIVE}, tag={{'py_limited_api': 'cp39'}} if wanted else {{}}")
            },
            "pypi",
            {},
        ),
        (
            {"pyproject.toml": '[tool.scikit-build]\nwheel.py-api = "cp310"'},
            "pypi",
            {"build-once": ["abi3"]},
        ),
        (
            {
                "setup.py": SETUP.format(
                    "install_requires=['torch>=2.10.1'], ext_modules=[E(py_limited_api=True)]"
                ),
                "a.cpp": STABLE,
            },
            "pypi",
            {"build-once": ["abi3", "stable-abi"], "torch-version": ["2.10", "latest"]},
        ),
        (
            {"setup.py": SETUP.format(NATIVE), "a.cpp": STABLE, "b.cpp": "#include <ATen/ATen.h>"},
            "pypi",
            {},
        ),
        (
            {
                "setup.py": SETUP.format(f"{NATIVE}, extras_require={{'testing': needs}}"),
                "test/deep/test_a.py": "",
                "test/requirements.txt": "",
            },
            "pypi",
            {
                "test-command": "pytest {project}/test",
                "test-extras": ["testing"],
                "test-requirements-files": ["test/requirements.txt"],
            },
        ),
        (
            {"pyproject.toml": '[dependency-groups]\ntest = ["scipy"]', "tests/test_a.py": ""},
            "pypi",
            {
                **PURE_SETTINGS,
                "test-command": "pytest {project}/tests",
                "test-groups": ["test"],
            },
        ),
    ],
)
def test_the_settings_follow_from_the_project(tmp_path, files, publish, expected):
    assert proposal.settings(survey.survey(write(tmp_path, files)), publish, docs=False) == expected


def test_a_compiled_library_on_pypi_is_offered_one_wheel_for_every_torch(adopt):
    files = {"setup.py": SETUP.format(NATIVE), "csrc/a.cu": ""}
    assert "init with --merge" in adopt(files, publish="pypi").steps
    taken = adopt(files, merge=True)
    assert taken.settings["merge"] == ["torch", "cuda"] and "--merge" not in taken.steps
    assert not taken.settings.keys() & {"local-label", "distribution-name"}
    assert "-<variant>" not in taken.steps and "all" in taken.settings["torch-version"][0]
    assert "--merge" not in adopt({"demo/__init__.py": ""}).steps
