"""build-docs with small pure wheels, real Sphinx and real MkDocs."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import servers
from support.git_host import write_site
from support.torch_index import TorchIndex, make_torch, nightly
from support.wheels import make_wheel
from torchship.docs.findings import DocsWarning, parse

MODULE = 'def hello():\n    """From the {}, with *an open star."""\n'
CONF = "import sys; sys.path.insert(0, '..')\nextensions = ['sphinx.ext.autodoc']\n"
ONE_PAGE = 'echo page >"$TORCHSHIP_SITE_DIR/index.html"'


def new_venv(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return folder


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    return new_venv(tmp_path_factory.mktemp("docs") / "venv")


@pytest.fixture
def project(tmp_path):
    return write_site(tmp_path / "my projèct", {"demo/__init__.py": MODULE.format("sources")})


@pytest.fixture
def build(torchship, project, venv, tmp_path):
    def run(*arguments, module=None, prefix=venv, **options):
        files = {"demo/__init__.py": module or MODULE.format("wheel")}
        wheel = make_wheel(tmp_path / "dist", files=files)
        arguments = ["--wheels", wheel.parent, "--prefix", prefix, "--json", *arguments]
        return torchship("build-docs", *arguments, cwd=project, **options)

    return run


def listing(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_sphinx_documents_the_wheel_and_warnings_become_annotations(build, project, actions):
    index = "Demo\n====\n\n.. autofunction:: demo.hello\n\nSee :doc:`missing`.\n"
    write_site(
        project,
        {"docs/source/conf.py": CONF.replace("..", "../.."), "docs/source/index.rst": index},
    )
    before = listing(project)
    result = build("--output-dir", "../site", env=actions.env(GITHUB_WORKSPACE=project))
    assert "From the wheel" in (project.parent / "site/index.html").read_text()
    assert "::warning file=docs/source/index.rst,line=6::unknown document" in result.stderr
    assert "::warning file=demo/__init__.py::docstring of demo.hello: Inline" in result.stderr
    assert actions.outputs["warnings"] == "2"
    assert "index.rst" in actions.summary
    assert listing(project) == before
    assert not [path for path in listing(project.parent / "site") if "doctree" in path]


def test_mkdocs_material_shows_the_deployed_versions(
    build, project, deploy_docs, remote, serve, page, actions, tmp_path
):
    config = "site_name: Demo\ntheme: {name: material, font: false}\n"
    config += "extra: {version: {provider: mike}}\n"
    files = {"mkdocs.yml": config, "docs/index.md": "# Demo\n[x](gone.md)"}
    write_site(project, {**files, "docs/requirements.txt": "\ufeffmkdocs-material\r\nmkdocs<2\r\n"})
    result = build(env=actions.env(GITHUB_WORKSPACE=project))
    assert "::warning file=docs/index.md::" in result.stderr
    for version in ("1.0", "2.0"):
        deploy_docs(
            "--folder", project / "built-docs", "--repository", remote, "--version", version
        )
    url = serve(servers.folder(write_site(tmp_path / "pages", remote.files()))).url
    page.goto(url)
    page.wait_for_url(f"{url}/stable/")
    assert page.inner_text(".md-version__current") == "2.0"
    page.hover(".md-version")
    page.click(".md-version__link:text('1.0')")
    page.wait_for_url(f"{url}/1.0/")
    assert page.inner_text(".md-version__current") == "1.0"


def test_make_html_runs_in_the_docs_folder_on_the_wheel(build, project):
    makefile = (
        "html:\n\tmkdir -p _build/html/.doctrees; touch _build/html/.doctrees/environment.pickle\n"
        "\tcd .. && python -c 'import demo; print(demo.hello.__doc__)' "
        ">docs/_build/html/index.html\n"
        '\techo "$$GREETING $$TORCHSHIP_DOCS_VERSION" >_build/html/about.txt\n'
    )
    settings = '[tool.torchship]\ndocs-command = "make html"\npython-version = ["3.9", "3.10"]\n'
    write_site(project, {"docs/Makefile": makefile, "pyproject.toml": settings})
    assert build("--docs-environment", "GREETING=$(hello)").json["pages"] == 1
    site = project / "built-docs"
    assert listing(site) == {"index.html", "about.txt", ".torchship.json"}
    assert "From the wheel" in (site / "index.html").read_text()
    assert (site / "about.txt").read_text() == "$(hello) \n"


def test_a_wheel_that_does_not_import_stops_the_build(build, project):
    result = build("--docs-command", "touch ran", module="import absent_module", expect=1)
    assert "No module named 'absent_module'" in result.stderr
    write_site(project, {"left_out/__init__.py": ""})
    result = build("--docs-command", "touch ran", "--docs-imports", "demo, left_out", expect=1)
    assert "No module named 'left_out'" in result.stderr
    assert not (project / "ran").exists()


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["--docs-command", 'touch "$TORCHSHIP_SITE_DIR/a.css"'], 3, "empty site"),
        (["--docs-command", "echo broken; exit 7"], 1, "broken"),
        (["--docs-command", "sleep 60", "--docs-timeout", "1s"], 1, "timed out"),
        (
            ["--docs-command", f"echo 'WARNING: odd'; {ONE_PAGE}", "--fail-on-warning"],
            1,
            "1 warning",
        ),
        (["--docs-command", f'{ONE_PAGE}; ln -s "$PWD" "$TORCHSHIP_SITE_DIR/a"'], 2, "leaves"),
        ([], 2, "conf.py"),
        (["--docs-command", "true", "--python-version", "3.11, 3.12"], 2, "takes one"),
    ],
)
def test_a_failure_leaves_no_site(build, project, arguments, code, said):
    assert said in build(*arguments, expect=code).stderr
    assert not (project / "built-docs").exists()


def test_only_torchships_own_output_is_replaced(build, project):
    build("--docs-command", "mkdir -p out/a; touch out/a/old.html", "--site-dir", "out")
    write_site(project / "built-docs", {"notes.txt": "mine"})
    build("--docs-command", ONE_PAGE)
    assert {path.name for path in (project / "built-docs").iterdir()} == {
        "index.html",
        "notes.txt",
        ".torchship.json",
    }
    assert "did not put" in build("--docs-command", ONE_PAGE, "--output-dir", ".", expect=2).stderr


def test_companions_come_from_torchs_index_and_no_requirement_replaces_them(
    build, project, serve, tmp_path
):
    index = TorchIndex(tmp_path / "index")
    version = f"{nightly()}+cpu"
    make_torch(index.folder("cpu", "nightly"), version)
    companion = f"{nightly(base='1.5.0')}+cpu"
    make_wheel(index.folder("cpu", "nightly"), "fbgemm_gpu", companion)
    make_wheel(tmp_path / "links", "fbgemm_gpu", "9.0")
    write_site(project, {"docs/requirements.txt": "torch\nfbgemm-gpu\n"})
    show = "import fbgemm_gpu as f, torch as t; print(t.__version__, f.__version__)"
    build(
        *("--torch-channel=nightly", "--torch-sources=index", "--companions=fbgemm-gpu"),
        f'--docs-command=python -c "{show}" >"$TORCHSHIP_SITE_DIR/index.html"',
        prefix=new_venv(tmp_path / "venv"),
        env={"TORCHSHIP_TORCH_INDEX_URL": serve(index).url, "PIP_FIND_LINKS": tmp_path / "links"},
    )
    assert (project / "built-docs/index.html").read_text() == f"{version} {companion}\n"


def test_a_torch_among_the_wheels_is_the_one_used(build, tmp_path):
    make_torch(tmp_path / "dist/torch-wheel", "2.15.0a0+git1234567")
    make_wheel(tmp_path / "dist/other-cell", tag="cp38-cp38-linux_x86_64")
    arguments = ["--docs-command", ONE_PAGE, "--torch-sources=local"]
    result = build(*arguments, module="import torch", prefix=new_venv(tmp_path / "venv"))
    assert result.json["torch-version"] == "2.15.0a0+git1234567"
    assert "warning" not in result.stderr


@pytest.mark.parametrize(
    ("line", "finding"),
    [
        (
            "\x1b[91m/a b/x.rst:3: ERROR: bad: WARNING: x\x1b[39m",
            DocsWarning("bad: WARNING: x", "/a b/x.rst", 3),
        ),
        ("/x.rst:: WARNING: not in a toctree", DocsWarning("not in a toctree", "/x.rst")),
        ("WARNING: static path: missing", DocsWarning("static path: missing")),
        ("<unknown>:1: WARNING: no target", DocsWarning("no target")),
        (
            "WARNING -  griffe: a/b.py:4: No type",
            DocsWarning("griffe: a/b.py:4: No type", "a/b.py", 4),
        ),
        ("build succeeded, 2 warnings.", None),
        ("INFO    -  Doc file 'a.md' has an absolute link", None),
    ],
)
def test_a_line_of_the_log(line, finding):
    assert parse(line) == finding


@given(st.from_regex(r"/[\w /.-]*\w", fullmatch=True), st.integers(1, 10**6), st.text())
def test_any_place_and_message_are_read(file, line, text):
    message = " ".join(f"x {text}".replace("\x1b", "").split())
    assert parse(f"{file}:{line}: WARNING: {message}") == DocsWarning(message, file, line)


LINKS = """
import inspect, os, pathlib, sys
import demo
extensions = ["sphinx.ext.autodoc", "sphinx.ext.linkcode", "sphinx.ext.viewcode"]
ROOT = pathlib.Path(__file__).parents[1]
WAYS = {
    "relpath": lambda f: os.path.relpath(inspect.getsourcefile(f), ROOT),
    "strict": lambda f: pathlib.Path(sys.modules[f.__module__].__file__).relative_to(ROOT),
    "code": lambda f: os.path.relpath(f.__code__.co_filename, ROOT),
    "package": lambda f: "src/demo/"
    + os.path.relpath(inspect.getsourcefile(f), os.path.dirname(demo.__file__)),
    "foreign": lambda f: os.path.relpath(sys.modules["sphinx"].__file__, ROOT),
}
def linkcode_resolve(domain, info):
    name = info["fullname"]
    return f"https://git.invalid/{name}/{WAYS[name](getattr(demo, name))}#L1"
"""


def test_source_links_lead_to_the_repository(build, project, venv):
    ways = ("relpath", "strict", "code", "package")
    module = "".join(f"def {name}(where=__file__): 'Text.'\n" for name in (*ways, "foreign"))
    (project / "demo/__init__.py").unlink()
    index = "Demo\n====\n\n.. automodule:: demo\n   :members:\n"
    files = {"src/demo/__init__.py": module, "docs/conf.py": LINKS, "docs/index.rst": index}
    write_site(project, files)
    build(module=module)
    site = project / "built-docs"
    page = (site / "index.html").read_text()
    for way in ways:
        assert f'"https://git.invalid/{way}/src/demo/__init__.py#L1"' in page
    assert "git.invalid/foreign" not in page
    assert (site / "_modules/demo.html").is_file()
    assert not [name for name in listing(site) if bytes(venv) in (site / name).read_bytes()]


def test_docs_from_the_source_tree_get_what_only_the_wheel_has(torchship, project, venv, tmp_path):
    files = {"demo/__init__.py": "raise SystemExit('the wheel')", "demo/made/by_build.py": ""}
    wheel = make_wheel(tmp_path / "dist", files=files)
    before = listing(project)
    script = "import demo.made.by_build; print(demo.hello.__doc__)"
    command = f"python -c '{script}' >$TORCHSHIP_SITE_DIR/index.html"
    options = ["--wheels", wheel, "--prefix", venv, "--docs-from=source", "--output-dir=../site"]
    torchship("build-docs", *options, "--docs-command", command, cwd=project)
    assert "From the sources" in (tmp_path / "site/index.html").read_text()
    assert listing(project) == before
    assert not (project / "demo/made").is_symlink()


def test_a_missing_module_has_a_fix(build):
    result = build("--docs-command", "python -c 'import pymdownx.absent'", expect=1)
    assert "fix: Add the package that has pymdownx" in result.stderr
