"""A setup.py does what it does without torchship, and never loses an extension in silence."""

import pytest

from support import projects

pytestmark = pytest.mark.xdist_group("builder")

HEAD = """\
import functools, os, sys
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
def run(extensions, command=build_ext):
    setup(name="demo", version="1.0", packages=["demo"], ext_modules=extensions,
          cmdclass={"build_ext": command})
GOOD, BAD = Extension("demo.core", ["core.c"]), Extension("demo.bad", ["bad.c"])
"""
WRAPS_THE_OBJECT = """\
class Own(build_ext):
    def build_extensions(self):
        link = self.compiler.link_shared_object
        def measured(objects, output, *more, **options):
            link(objects, output, *more, **options)
            os.path.getsize(output)
        self.compiler.link_shared_object = measured
        super().build_extensions()
run([GOOD], Own)
"""
WRAPS_THE_CLASS = """\
from distutils.ccompiler import CCompiler
original = CCompiler.compile
@functools.wraps(original)
def measured(*arguments, **options):
    objects = original(*arguments, **options)
    list(map(os.path.getsize, objects))
    return objects
CCompiler.compile = measured
run([GOOD])
"""
SWALLOWS = """\
class Own(build_ext):
    def build_extension(self, extension):
        try:
            super().build_extension(extension)
        except Exception:
            pass
run([GOOD, BAD], Own)
"""
STARTS_AGAIN = "try:\n    run([BAD])\nexcept SystemExit:\n    run([])\n"


@pytest.fixture
def project(tmp_path):
    def write(setup, **more):
        files = {"core.c": "int answer(void) { return 42; }\n", "bad.c": "this is not C\n"}
        files |= {"setup.py": HEAD + setup, "demo/__init__.py": "", **more}
        return projects.write(tmp_path / "p", files)

    return write


@pytest.mark.parametrize("setup", [WRAPS_THE_OBJECT, WRAPS_THE_CLASS], ids=["object", "class"])
def test_a_setup_that_uses_its_files_at_once_builds(build, project, setup):
    assert build(project(setup)).call() == 42


def test_the_switch_forces_the_hook_and_turns_it_off(build, project):
    forced = build(project(WRAPS_THE_OBJECT), "--parallel-extensions=always", expect=1)
    assert "parallel-extensions = never" in forced.stderr
    for mode in ("auto", "never"):
        built = build(project("run([GOOD])"), f"--parallel-extensions={mode}", "--verbose")
        assert built.call() == 42 and ("[1/2]" in built.result.stderr) == (mode == "auto")


def test_the_users_sitecustomize_runs_and_the_hook_is_gone_afterwards(build, project, gcc):
    own = {"hooks/sitecustomize.py": "import sys\nsys.mine = True\n"}
    build(
        project("assert sys.mine\nrun([GOOD])", **own),
        "--environment=PYTHONPATH=${TORCHSHIP_PROJECT}/hooks",
    )
    assert not list(gcc.glob("lib/*/site-packages/*torchship*"))


@pytest.mark.parametrize(
    "setup",
    ["BAD.optional = True\nrun([GOOD, BAD])", SWALLOWS, STARTS_AGAIN],
    ids=["optional", "swallowed", "again"],
)
def test_a_failed_extension_is_an_error_in_the_compilers_words(build, project, setup, tmp_path):
    failed = build(project(setup), expect=1).stderr
    assert "[missing-extension] The extension demo.bad failed" in failed
    assert "bad.c:1:1: error" in failed
    assert not (tmp_path / "out").exists()


def test_an_extension_that_was_never_tried_is_an_error_unless_waived(build, project):
    folder = project("run([GOOD] if 'WANTED' in os.environ else [])")
    assert "but the wheel has no extension" in build(folder, expect=1).stderr
    assert "Waived: [missing-extension]" in build(folder, "--waive=missing-extension").result.stderr


def test_a_cpu_wheel_of_a_project_with_gpu_code_only_gets_a_warning(build, project):
    built = build(project("run([])", **{"kernel.cu": ""}))
    assert "warning: [missing-extension]" in built.result.stderr


def test_an_extension_that_cibuildwheel_makes_mandatory_is_mandatory(build, project):
    folder = project("BAD.optional = os.environ.get('CIBUILDWHEEL') != '1'\nrun([GOOD, BAD])")
    assert "The build failed" in build(folder, expect=1).stderr
    assert build(folder, "--waive=missing-extension").call() == 42
