"""workflows/github-only.yml and new-torch.yml together, on a project for CUDA and the CPU."""

import subprocess

import pytest

from support import projects, servers
from support.indexes import hashes, install, served
from support.real_torch import INTERPRETER
from support.torch_index import make_torch
from torchship.model.cell import Variant
from torchship.platforms.linux import gpu

RELEASE = ".github/workflows/github-only.yml"
VARIANTS = ("cpu", "cu130")
FILES = {
    "pyproject.toml": """\
[build-system]
requires = ["setuptools", "torch"]
build-backend = "setuptools.build_meta"

[project]
name = "demo"
version = "1.0"
dependencies = ["torch"]

[tool.torchship]
python-version = "3.11"
local-label = "torch"
live-variants = ["cpu", "cuda"]
cuda-architectures = "8.0"
docs-command = 'python -c "import demo; print(demo.__doc__)" >"$TORCHSHIP_SITE_DIR/index.html"'
""",
    "setup.py": """\
import os, subprocess, torch
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

class WithKernel(build_ext):
    def build_extension(self, extension):
        if torch.version.cuda:
            os.makedirs(self.build_temp, exist_ok=True)
            kernel = os.path.join(self.build_temp, "kernel.o")
            flags = ["-arch=sm_80", "-Xcompiler=-fPIC"]
            subprocess.run(["nvcc", *flags, "-c", "kernel.cu", "-o", kernel], check=True)
            extension.extra_objects.append(kernel)
            extension.libraries += ["cudart_static", "stdc++", "rt", "dl", "pthread"]
        super().build_extension(extension)

macros = [("TORCH", f'"{torch.__version__}"')]
core = Extension("demo.core", ["core.c"], define_macros=macros)
setup(packages=["demo"], ext_modules=[core], cmdclass={"build_ext": WithKernel})
""",
    "MANIFEST.in": "include kernel.cu\n",
    "kernel.cu": "__global__ void twice(float *x) { x[threadIdx.x] *= 2; }\n",
    "core.c": """\
#include <Python.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "core", TORCH, -1};
PyMODINIT_FUNC PyInit_core(void) { return PyModule_Create(&definition); }
""",
    "demo/__init__.py": '''\
"""The manual of demo."""
import torch
from demo import core
assert core.__doc__ == torch.__version__
''',
}
TO_PYPI = """\
      pypi-sdist: true
      repository-url: {0.upload_url}
      user: {0.user}
    secrets:
      pypi-token: ${{{{ secrets.PYPI_TOKEN }}}}
"""
TOOLKIT = ",".join(gpu.conda_packages(Variant.parse("cu130"))).replace(" ", "=")


def release_torch(ci, version):
    for variant in VARIANTS:
        ci.index.add(make_torch(ci.index.scratch, f"{version}+{variant}"), "release", variant)


def built(run):
    return sorted(path for folder in run.artifacts.values() for path in folder.glob("demo-1.0*"))


def built_against(site):
    """The torch that the installed extension was compiled with. It must be the one beside it."""
    code = "import demo; print(demo.core.__doc__)"
    return subprocess.check_output([INTERPRETER, "-Sc", code], cwd=site, text=True).strip()


def install_with_torch(ci, installer, site, index, torch, *more):
    torches = f"{ci.index.torch_url}/{torch.partition('+')[2]}"
    wanted = (f"--extra-index-url={index}", f"torch=={torch}", *more)
    install(installer, torches, site, *wanted, python=INTERPRETER)
    return built_against(site)


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.ci(conda=[f"--packages {TOOLKIT}"])
def test_a_tag_then_a_new_torch_then_a_day_with_nothing_to_do(
    ci, github, pypiserver, serve, tmp_path
):
    ci.index.files = {at: file for at, file in ci.index.files.items() if "/whl/" not in at}
    release_torch(ci, "2.12.0")
    project = projects.write(tmp_path / "demo", FILES)
    library = ci.repository(project, callers=["github-only.yml", "new-torch.yml"])
    last = "      matrix: ${{ needs.wheels.outputs.matrix }}\n"
    library.substitute(RELEASE, last, last + TO_PYPI.format(pypiserver))
    pages = tmp_path / "pages"
    url = serve(servers.folder(pages)).url
    given = {
        "api": github.url,
        "env": github.identity,
        "secrets": {"PYPI_TOKEN": pypiserver.password},
        "variables": {"WHEEL_INDEX_URL": f"{url}/whl"},
    }

    def serve_what_was_deployed(run):
        assert github.deployments[-1]["pages_build_version"] == library.git("rev-parse", "gh-pages")
        pages.unlink(missing_ok=True)
        pages.symlink_to(run.artifacts["github-pages-1"])

    tagged = ci.run(library, ref="refs/tags/v1.0", workflow="github-only.yml", **given)

    serve_what_was_deployed(tagged)
    *wheels, sdist = first = sorted(built(tagged), key=lambda path: path.name)
    assert [wheel.name.split("-")[1] for wheel in wheels] == [
        f"1.0+{variant}.torch2.12" for variant in VARIANTS
    ]
    assert served(pypiserver.index_url) == hashes([sdist])
    (release,) = github.releases
    assert not release.draft and hashes(first).items() <= release.hashes().items()
    assert not list(pages.rglob("*.whl"))
    docs = {page: page.read_text() for page in pages.glob("*/index.html")}
    docs = {page: text for page, text in docs.items() if "The manual of demo." in text}
    assert docs

    library.commit({"core.c": "#error Only the tag may be built.\n"})
    release_torch(ci, "2.13.0")
    before = dict(release.assets)
    scheduled = ci.run(library, "schedule", workflow="new-torch.yml", **given)

    serve_what_was_deployed(scheduled)
    later = built(scheduled)
    assert sorted(wheel.name.split("-")[1] for wheel in later) == [
        f"1.0+{variant}.torch2.13" for variant in VARIANTS
    ]
    assert github.releases == [release] and all(
        release.assets[path.name] is before[path.name] for path in first
    )
    packages = {name: sha for name, sha in release.hashes().items() if name.startswith("demo-")}
    assert packages == hashes([*first, *later])
    assert served(pypiserver.index_url) == hashes([sdist])
    assert {page: page.read_text() for page in docs} == docs
    for installer, minor, variant in (
        ("pip", "2.12", "cpu"),
        ("uv", "2.12", "cu130"),
        ("uv", "2.13", "cpu"),
        ("pip", "2.13", "cu130"),
    ):
        site, torch = tmp_path / f"{installer}-{variant}", f"{minor}.0+{variant}"
        index = f"{url}/whl/torch{minor}/{variant}"
        assert install_with_torch(ci, installer, site, index, torch, "demo") == torch
        assert (site / f"demo-1.0+{variant}.torch{minor}.dist-info").exists()
        (core,) = site.glob("demo/core*.so")
        assert (b".nv_fatbin" in core.read_bytes()) == (variant == "cu130")

    site = tmp_path / "from-source"
    torches = f"--extra-index-url={ci.index.torch_url}/cpu"
    wanted = (torches, f"-f{pypiserver.index_url}demo/", "demo")
    install("pip", ci.index.pypi_url, site, *wanted, python=INTERPRETER)
    assert (site / "demo-1.0.dist-info").exists() and built_against(site) == "2.13.0+cpu"

    settled = library.git("rev-parse", "gh-pages"), len(github.changes)
    idle = ci.run(library, "schedule", workflow="new-torch.yml", **given)

    assert idle.jobs.keys() == {"plan", "gate", "keep-alive"} and not built(idle)
    assert (library.git("rev-parse", "gh-pages"), len(github.changes)) == settled
