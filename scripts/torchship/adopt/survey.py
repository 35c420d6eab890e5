"""What init finds out about a project, and the settings that follow from it."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from torchship.core.errors import BadInputError
from torchship.docs import generator
from torchship.docs.commands import SiteOptions
from torchship.project.facts import Project, lookup

# These link against one torch, so an installer's newest would not do.
_COMPANIONS = ("torchvision", "torchaudio", "torchcodec", "fbgemm-gpu")
_TEST_NAMES = ("test", "tests", "testing")
_TEST_REQUIREMENTS = ("requirements-test.txt", "test-requirements.txt", "requirements/test.txt")
_NOT_SHIPPED = frozenset({*_TEST_NAMES, "docs", "doc", "examples", "benchmark", "benchmarks"})
_ABI3 = re.compile(r"""py[-_](limited[-_])?api["']?\s*[=:]\s*["']?(True|true|cp3)""")
_ABI3_OFF = re.compile(r"""py_limited_api["']?\s*[=:]\s*False""")
_CPU_EXTENSION = re.compile(r"\b(Cpp)?Extension\b|\bif\b")
_STABLE_API = re.compile(rb"STABLE_TORCH_LIBRARY|torch/csrc/stable/")
_UNSTABLE_API = re.compile(
    rb"#\s*include\s*[<\"](ATen/|c10/|torch/(?!csrc/stable|headeronly|csrc/inductor))"
)
_HEAD = 256 * 1024


@dataclass(frozen=True)
class Survey:
    """`tests` is their folder and `docs` their tool; each is empty if there are none."""

    project: Project
    backend: str
    compiled: bool
    cuda: bool
    cpu: bool
    abi3: bool
    stable_abi: bool
    tests: str
    docs: str

    def findings(self) -> list[tuple[str, str]]:
        kinds = {"CUDA": self.cuda, "abi3": self.abi3, "libtorch's stable ABI": self.stable_abi}
        code = ", ".join(["C++", *filter(kinds.get, kinds)])
        return [
            ("Name", self.project.name or "known only to the backend"),
            ("Backend", self.backend),
            ("Code", code if self.compiled else "pure Python"),
            ("Python", str(self.project.requires_python) or "any"),
            ("torch", str(self.project.torch_requirement) or "any"),
            ("Tests", self.tests or "none"),
            ("Docs", self.docs or "none"),
        ]


def _head(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(_HEAD)
    return b""


def _has_tests(folder: Path) -> bool:
    return any(any(folder.rglob(pattern)) for pattern in ("test_*.py", "*_test.py"))


def _docs_tool(directory: Path) -> str:
    try:
        return generator.find(directory, SiteOptions()).tool
    except BadInputError:
        return ""


def survey(directory: Path) -> Survey:
    project = Project(directory)
    if not project.is_buildable:
        raise BadInputError(
            f"{directory.absolute()} holds no pyproject.toml or setup.py.",
            fix="Run init in the project's folder, or name that folder.",
        )
    sources = [
        path
        for path in project.native_sources
        if path.relative_to(directory).parts[0] not in _NOT_SHIPPED and path.is_file()
    ]
    stable = unstable = False
    for head in map(_head, sources):
        stable = stable or bool(_STABLE_API.search(head))
        unstable = unstable or bool(_UNSTABLE_API.search(head))
    text = project.build_text
    return Survey(
        project=project,
        backend=project.backend,
        compiled=project.declares_extensions or bool(sources and "setup.py" in project.texts),
        cuda=any(path.suffix == ".cu" for path in sources) or "CUDAExtension" in text,
        cpu="CUDAExtension" not in text or bool(_CPU_EXTENSION.search(text)),
        # A wrong claim fails the audit, while a missing one only gets its suggestion.
        abi3=bool(_ABI3.search(text) and not _ABI3_OFF.search(text)),
        stable_abi=stable and not unstable,
        tests=next((name for name in _TEST_NAMES if _has_tests(directory / name)), ""),
        docs=_docs_tool(directory),
    )


def _oldest_torch(project: Project) -> str | None:
    bounds = [each.version for each in project.torch_requirement if each.operator in (">=", "~=")]
    with suppress(InvalidVersion, ValueError):
        oldest = max(map(Version, bounds))
        return f"{oldest.major}.{oldest.minor}"
    return None


def _build_settings(found: Survey, publish: str) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    claims = [
        claim for claim, holds in (("abi3", found.abi3), ("stable-abi", found.stable_abi)) if holds
    ]
    if claims or not found.compiled:
        settings["build-once"] = claims if found.compiled else ["pure"]
    if found.compiled and found.stable_abi and (oldest := _oldest_torch(found.project)):
        settings["torch-version"] = [oldest, "latest"]
    if found.compiled and found.cuda:
        settings["live-variants"] = ["cpu", "cuda"] if found.cpu else ["cuda"]
        if publish == "pypi":
            settings["local-label"] = "none"
            settings["distribution-name"] = f"{found.project.name or 'library'}-{{variant}}"
    elif publish == "index":
        settings["local-label"] = "variant"
    required = {re.sub(r"[_.]", "-", each.name.lower()) for each in found.project.requirements}
    if companions := [name for name in _COMPANIONS if name in required]:
        settings["companions"] = companions
    return settings


def _needs(project: Project, kind: str, names: tuple[str, ...]) -> dict[str, Any]:
    """The extra or the dependency group that the tests or the docs install."""
    if extras := [name for name in names if name in project.extras]:
        return {f"{kind}-extras": extras[:1]}
    for name in names:
        group = lookup(project.pyproject, "dependency-groups", name)
        if isinstance(group, list) and (
            listed := [each for each in group if isinstance(each, str)]
        ):
            return {f"{kind}-requirements": listed}
    return {}


def settings(found: Survey, publish: str, *, docs: bool) -> dict[str, Any]:
    """Python and torch versions stay unset, so that they follow the project's own ranges."""
    project = found.project
    chosen = _build_settings(found, publish)
    if found.tests:
        chosen["test-command"] = f"pytest {{project}}/{found.tests}"
        chosen |= _needs(project, "test", _TEST_NAMES)
        candidates = (f"{found.tests}/requirements.txt", *_TEST_REQUIREMENTS)
        if listed := [name for name in candidates if (project.directory / name).is_file()]:
            chosen["test-requirements-files"] = listed[:1]
    return chosen | (_needs(project, "docs", ("docs", "doc")) if docs else {})
