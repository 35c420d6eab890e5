"""What init finds out about a project from its own files."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from torchship.adopt import existing_docs
from torchship.adopt.migration import listed, text_of
from torchship.adopt.needs import TEST_NAMES, code_of_tests
from torchship.adopt.setup_py import SetupPy
from torchship.core.errors import BadInputError
from torchship.model.requirements import COMPANIONS
from torchship.project.facts import Project, lookup

_NOT_SHIPPED = frozenset({*TEST_NAMES, "docs", "doc", "examples", "benchmark", "benchmarks"})
_ABI3 = re.compile(r"""(py[-_]api|limited[-_]api)["']?\s*[=:]\s*["']?(True|true|cp3|py3)""")
_ABI3_OFF = re.compile(r"""py_limited_api["']?\s*[=:]\s*False""")
_CUDA_REQUIRED = re.compile(r"(?im)^project\s*\([^)]*[\s'](CUDA)[\s')]")
_COMPILES = re.compile(
    r"ext[-_]modules|build_ext|scikit[-_]build|skbuild|maturin|mypyc|cffi|[-_]rust"
)
_FILE_PATTERN = re.compile(r"""["'][^"'\s]*\*[^"'\s]*["']""")
# Built only for AMD's GPUs, or someone else's, so they say nothing about the project's own ABI.
_FOREIGN = re.compile(r"(^|/)(third[-_]?party|vendor|external|(hip|rocm)[^/]*)/|\.hip$")
_STABLE_API = re.compile(rb"STABLE_TORCH_LIBRARY|torch/csrc/stable/")
_UNSTABLE_API = re.compile(
    rb"#\s*include\s*[<\"](ATen/|c10/|torch/(?!csrc/stable|headeronly|csrc/inductor))"
)
_TARGET_VERSION = re.compile(r"(?i)TORCH_TARGET_VERSION=0x([\da-f]{2})([\da-f]{2})")
_HEAD = 256 * 1024


@dataclass(frozen=True)
class Survey:
    """What a project's files show.

    `tests` is the tests' folders, with spaces between them. It is `unsure` if there are native
    sources that the build does not declare.
    """

    project: Project
    setup_py: SetupPy
    backend: str
    compiled: bool
    cuda: bool
    cpu: bool
    abi3: bool
    stable_abi: bool
    tests: str
    unsure: bool
    docs: existing_docs.DocsSources

    @property
    def rust(self) -> bool:
        return bool(re.search(r"maturin|setuptools[-_]rust", self.project.build_text))

    @property
    def extension_switch(self) -> str:
        """The variable without which its setup.py compiles nothing, or ''."""
        name = re.sub(r"\W", "_", self.project.name.upper())
        form = rf"BUILD_{name}|({name}_)?(BUILD|WITH)_(EXT|EXTENSIONS?|OPS)"
        return next((each for each in self.setup_py.switches() if re.fullmatch(form, each)), "")

    @property
    def companions(self) -> list[str]:
        required = {canonicalize_name(each.name) for each in self.project.requirements}
        return [name for name in COMPANIONS if name in required]

    @property
    def oldest_torch(self) -> str:
        """The minor that its requirement or its target in the stable ABI starts at, or ''."""
        project = self.project
        bounds = [e.version for e in project.torch_requirement if e.operator in (">=", "~=")]
        target = _TARGET_VERSION.findall(project.build_text)
        bounds += [f"{int(major, 16)}.{int(minor, 16)}" for major, minor in target]
        with suppress(ValueError):
            oldest = max(map(Version, bounds))
            return f"{oldest.major}.{oldest.minor}"
        return ""

    @property
    def tests_assume_a_gpu(self) -> bool:
        """Whether the tests name the device, and never ask whether there is one."""
        code = code_of_tests(self.project, self.tests)
        uses = re.search(r"""device\s*=\s*["']cuda|\.cuda\(\)""", code)
        return bool(uses) and not re.search(r"is_available|device_count|skip", code)

    @property
    def siblings(self) -> list[str]:
        """The folders of other packages inside this one's."""
        return _packages_in(self.project)

    def findings(self) -> list[tuple[str, str]]:
        kinds = {"CUDA": self.cuda, "abi3": self.abi3, "libtorch's stable ABI": self.stable_abi}
        code = ", ".join(["Rust" if self.rust else "C++", *filter(kinds.get, kinds)])
        return [
            ("Name", self.project.name or "known only to the backend"),
            ("Backend", self.backend),
            ("Code", code if self.compiled else "pure Python"),
            ("Python", str(self.project.requires_python) or "any"),
            ("torch", str(self.project.torch_requirement) or "any"),
            ("Tests", self.tests or "none"),
            ("Docs", self.docs.tool or "none"),
        ]


def _head(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(_HEAD)
    return b""


def _has_tests(folder: Path) -> bool:
    return any(any(folder.rglob(pattern)) for pattern in ("test_*.py", "*_test.py"))


def _tests(project: Project) -> str:
    """The folders that pytest's testpaths names, else a usual one, else those inside packages."""
    directory, pytest = project.directory, lookup(project.pyproject, "tool", "pytest")
    texts = "\n".join(text_of(directory / name) for name in ("pytest.ini", "setup.cfg", "tox.ini"))
    named = listed(lookup(pytest, "ini_options", "testpaths") or lookup(pytest, "testpaths"))
    named = named or re.findall(r"(?m)^testpaths\s*=(.*(?:\n[ \t]+.*)*)", texts)
    words = [each.rstrip("/") for each in " ".join(map(str, named)).split()]
    found = [e for e in words if re.fullmatch(r"\w[\w/-]*", e) and (directory / e).is_dir()]
    found = found or [name for name in TEST_NAMES if _has_tests(directory / name)][:1]
    if not found:
        inner = (
            e.parent
            for e in project.files
            if e.match("test*/test_*.py") or e.match("test*/*_test.py")
        )
        paths = {each.relative_to(directory).as_posix() for each in inner}
        own = [e for e in paths if re.fullmatch(r"[\w/-]+", e) and not _FOREIGN.search(f"{e}/")]
        found = sorted(e for e in own if e.partition("/")[0] not in _NOT_SHIPPED)
        others = tuple(f"{each}/" for each in _packages_in(project))
        found = [each for each in found if not each.startswith(others)]
        if len(found) > 3:
            found = sorted({each.partition("/")[0] for each in found})
    return " ".join(found)


def _is_compiled(project: Project, sources: list[Path]) -> bool:
    """Only an extension that the build declares counts, and never a file that lies there."""
    # Shipping `cmake/*` as data compiles nothing.
    text = _FILE_PATTERN.sub("", project.build_text)
    if sources:
        return bool(_COMPILES.search(text) or re.search(r"(?i)cmake|meson|Extension\b", text))
    # A mention of CMake or Meson compiles nothing, unless the sources are still to be fetched.
    hidden = _COMPILES.search(text) or (project.directory / ".gitmodules").exists()
    return project.declares_extensions and bool(hidden)


def _is_abi3(project: Project, setup_py: SetupPy) -> bool:
    """Whether the wheel is surely abi3.

    A wrong claim fails the audit, while a missing one only gets its suggestion.
    """
    text = project.build_text
    if project.backend == "maturin":
        manifest = lookup(project.pyproject, "tool", "maturin", "manifest-path") or "Cargo.toml"
        cargo = text_of(project.directory / str(manifest))
        return bool(re.search(r"(?m)^[^#\n]*features.*abi3", f"{text}\n{cargo}"))
    limited = _ABI3.search(text) and (
        setup_py.limited_api_follows_torch or not _ABI3_OFF.search(text)
    )
    return bool(limited) or setup_py.tags_for_every_python


def _packages_in(project: Project) -> list[str]:
    files = (path for path in project.files if path.name in ("pyproject.toml", "setup.py"))
    folders = {path.parent.relative_to(project.directory).as_posix() for path in files}
    own = (each for each in folders - {"."} if not _FOREIGN.search(f"{each}/"))
    return sorted(each for each in own if not _NOT_SHIPPED & set(each.split("/")))


def survey(directory: Path) -> Survey:
    project = Project(directory)
    if not project.is_buildable:
        raise BadInputError(
            f"{directory.absolute()} holds no pyproject.toml or setup.py.",
            fix="Run init in the project's folder, or name that folder.",
        )
    is_package = "setup.py" in project.texts or project.pyproject.keys() & {
        "project",
        "build-system",
    }
    is_virtual = lookup(project.pyproject, "tool", "uv", "package") is False
    if (is_virtual or not (is_package or project.name)) and (inner := _packages_in(project)):
        raise BadInputError(
            f"This folder is no package, but {', '.join(inner)} inside it may be.",
            fix=f"Run init for each of them, as in: torchship init {inner[0]}",
        )
    sources = [
        path
        for path in project.native_sources
        if path.relative_to(directory).parts[0] not in _NOT_SHIPPED and path.is_file()
    ]
    stable = unstable = False
    for path in sources:
        if not _FOREIGN.search(path.relative_to(directory).as_posix()):
            head = _head(path)
            stable = stable or bool(_STABLE_API.search(head))
            unstable = unstable or bool(_UNSTABLE_API.search(head))
    text = project.build_text
    setup_py = SetupPy(project.texts.get("setup.py", ""))
    recipes = "\n".join(text_of(directory / name) for name in ("CMakeLists.txt", "meson.build"))
    compiled = _is_compiled(project, sources)
    return Survey(
        project=project,
        setup_py=setup_py,
        backend=project.backend,
        compiled=compiled,
        cuda=compiled and (any(e.suffix == ".cu" for e in sources) or "CUDAExtension" in text),
        cpu=not (setup_py.only_cuda or _CUDA_REQUIRED.search(recipes)),
        abi3=compiled and _is_abi3(project, setup_py),
        stable_abi=compiled and (stable or "TORCH_STABLE_ONLY" in text) and not unstable,
        tests=_tests(project),
        unsure=bool(sources) and not compiled,
        docs=existing_docs.sources(directory),
    )
