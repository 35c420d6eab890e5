"""Finds where a project lists what its build, its tests and its docs need."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from torchship.adopt.installs import Installs
from torchship.adopt.migration import listed, table, text_of
from torchship.adopt.setup_py import SetupPy
from torchship.project.facts import Project, lookup

TEST_NAMES = ("test", "tests", "testing")
_DOCS_NAMES = ("docs", "doc", "documentation")
_DEVELOPMENT_NAMES = ("dev", "develop", "devel", "development")
# A module's name need not be its package's, so only well-known ones are installed by name.
_PACKAGES = {
    **{name: name for name in ("numpy", "scipy", "pandas", "matplotlib", "packaging", "psutil")},
    **{name: name for name in ("expecttest", "hypothesis", "parameterized", "mock", "tqdm")},
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "PIL": "pillow",
    "yaml": "pyyaml",
    "torchvision": "torchvision",
    "torchaudio": "torchaudio",
}
_PYTEST_PLUGINS = {
    r"--cov\b": "pytest-cov",
    r"(?<![\w-])-n\b|--numprocesses|--dist\b": "pytest-xdist",
    r"--timeout\b": "pytest-timeout",
    r"--benchmark": "pytest-benchmark",
    r"--reruns": "pytest-rerunfailures",
}


def _names(text: str) -> set[str]:
    """Every word that may be a package's name."""
    code = re.sub(r"(?m)(^|\s)#.*", "", text)
    return {canonicalize_name(word) for word in re.findall(r"[A-Za-z][\w.-]*", code)}


def _files(directory: Path, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        candidates = [f"{name}/requirements.txt"]
        for joint in "-_.":
            candidates += [f"requirements{joint}{name}.txt", f"{name}{joint}requirements.txt"]
        candidates += [f"requirements/{each}" for each in (f"{name}.txt", f"_{name}.txt")]
        candidates += [f"requirements/{each}" for each in candidates[1:7]]
        candidates += [f"{name}/{each}" for each in candidates[1:7]]
        yield from (each for each in candidates if (directory / each).is_file())


def _tool_list(project: Project, name: str) -> list[str]:
    """The requirements in a list of Poetry, PDM, uv or Hatch, which no setting can name."""
    tools = lookup(project.pyproject, "tool")
    poetry = table(lookup(tools, "poetry", "group", name, "dependencies"))
    lines = listed(lookup(tools, "pdm", "dev-dependencies", name))
    lines = lines or listed(lookup(tools, "hatch", "envs", name, "dependencies"))
    if name == "dev":
        poetry = poetry or table(lookup(tools, "poetry", "dev-dependencies"))
        lines = lines or listed(lookup(tools, "uv", "dev-dependencies"))
    from_index = [key for key, value in poetry.items() if not table(value).keys() & {"git", "path"}]
    return [each for each in (*from_index, *map(str, lines)) if re.match(r"(?!torch\b)\w", each)]


def _under(project: Project, names: tuple[str, ...]) -> Installs:
    groups = table(project.pyproject.get("dependency-groups"))
    found = Installs(
        extras=[name for name in names if name in project.extras][:1],
        groups=[name for name in names if name in groups][:1],
        files=list(_files(project.directory, names))[:1],
    )
    if not found.settings(""):
        found.packages = next(filter(None, (_tool_list(project, name) for name in names)), [])
    return found


def _chosen(project: Project, names: tuple[str, ...], in_ci: Installs) -> Installs:
    """A list of the usual name, else the old CI's, else the developers', else the CI's packages."""
    groups = table(project.pyproject.get("dependency-groups"))
    extras = [name for name in in_ci.extras if name in project.extras]
    known = Installs([], in_ci.files, extras, [e for e in in_ci.groups if e in groups])
    development = _under(project, _DEVELOPMENT_NAMES)
    choices = (_under(project, names), known, development, Installs(in_ci.packages))
    return next((each for each in choices if each.settings("")), Installs())


def _declared(project: Project, settings: Mapping[str, Any]) -> set[str]:
    """The packages that the project or these settings of its tests already ask for."""
    extras = lookup(project.pyproject, "project", "optional-dependencies")
    parts = [
        *project.requirements,
        *settings.get("test-requirements", ()),
        *(lookup(extras, name) for name in settings.get("test-extras", ())),
        *(
            lookup(project.pyproject, "dependency-groups", e)
            for e in settings.get("test-groups", ())
        ),
        *(text_of(project.directory / e) for e in settings.get("test-requirements-files", ())),
    ]
    return _names("\n".join(map(str, parts)))


def _pytest_options(project: Project) -> str:
    pytest = lookup(project.pyproject, "tool", "pytest")
    texts = [text_of(project.directory / name) for name in ("pytest.ini", "setup.cfg", "tox.ini")]
    options = re.findall(r"(?m)^addopts\b.*(?:\n[ \t]+.*)*", "\n".join(texts))
    return str([lookup(pytest, "ini_options", "addopts"), lookup(pytest, "addopts"), *options])


def code_of_tests(project: Project, folders: str) -> str:
    paths = (path for each in folders.split() for path in (project.directory / each).rglob("*.py"))
    return "\n".join(map(text_of, paths))


def _used_by_tests(project: Project, folder: str) -> set[str]:
    text = code_of_tests(project, folder)
    modules = set(re.findall(r"(?m)^(?:import|from) (\w+)", text))
    if "torch.testing._internal" in text:
        modules |= {"expecttest", "numpy"}
    options = _pytest_options(project)
    plugins = {name for pattern, name in _PYTEST_PLUGINS.items() if re.search(pattern, options)}
    return plugins | {_PACKAGES[name] for name in modules & _PACKAGES.keys()}


def _general_file(project: Project) -> list[str]:
    """requirements.txt, unless it is where the wheel's own dependencies come from."""
    name = "requirements.txt"
    return [name] if (project.directory / name).is_file() and name not in project.build_text else []


def of_tests(
    project: Project, folder: str, in_ci: Installs, carried: Mapping[str, Any]
) -> dict[str, Any]:
    settings = {key: carried[key] for key in carried if re.match("test-(req|extras|groups)", key)}
    if not settings:
        found = _chosen(project, TEST_NAMES, in_ci)
        settings = found.settings("test") or Installs(files=_general_file(project)).settings("test")
    missing = _used_by_tests(project, folder) - _declared(project, settings)
    if missing := missing - {canonicalize_name(project.name)}:
        settings["test-requirements"] = [*settings.get("test-requirements", ()), *sorted(missing)]
    return settings


def of_docs(project: Project, in_ci: Installs) -> dict[str, Any]:
    settings = _chosen(project, _DOCS_NAMES, in_ci).settings("docs")
    # build-docs takes that file by itself.
    if settings.get("docs-requirements-files") == ["docs/requirements.txt"]:
        del settings["docs-requirements-files"]
    return settings


def of_build(project: Project, setup_py: SetupPy) -> dict[str, Any]:
    """The file that lists a module which setup.py imports and [build-system] leaves out."""
    modules = {name.partition(".")[0] for name in setup_py.imports} - sys.stdlib_module_names
    given = _names(" ".join(project.build_requirements)) | {"torch", "setuptools", "wheel"}
    wanted = {canonicalize_name(_PACKAGES.get(name, name)) for name in modules} - given
    for name in (*_files(project.directory, ["build"]), "requirements.txt"):
        if wanted & _names(text_of(project.directory / name)) - {"packaging"}:
            return {"requirements-files": [name]}
    return {}
