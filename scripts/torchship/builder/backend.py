"""Runs the project's PEP 517 backend, and installs what it asks for beside torch."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from torchship.builder import source as sources
from torchship.builder.isolated import Isolated
from torchship.builder.source import Source
from torchship.core import files, report
from torchship.core.errors import BadInputError, TorchshipError, UserCommandError
from torchship.core.variables import expanded
from torchship.environment.prefix import Environment
from torchship.model.cell import Platform
from torchship.project.facts import Project
from torchship.project.folder import is_package, no_package, unpacked
from torchship.provision import note_conda_changes, requirements
from torchship.provision.requirements import Request
from torchship.pytorch.commands import TorchOptions
from torchship.wheelfile.headers import Headers

if TYPE_CHECKING:
    import build

# A setup.py meant for `--no-build-isolation` imports these without declaring them.
_UNDECLARED = {
    "Cython": "cython",
    "numpy": "numpy",
    "packaging": "packaging",
    "pkg_resources": "setuptools<81",
    "psutil": "psutil",
    "pybind11": "pybind11",
    "skbuild": "scikit-build",
    "wheel": "wheel",
    "yaml": "pyyaml",
}


def config_settings(entries: Iterable[str]) -> dict[str, str | list[str]]:
    grouped: dict[str, list[str]] = {}
    for entry in entries:
        key, _, value = entry.partition("=")
        grouped.setdefault(key.strip(), []).append(value.strip())
    return {key: values[0] if len(values) == 1 else values for key, values in grouped.items()}


def without_torch(lines: Iterable[str], torch_version: str) -> list[str]:
    """The requirements other than torch.

    The build is against the installed torch, whatever the project asks for.
    """
    kept = []
    for text in lines:
        try:
            requirement = Requirement(text)
        except InvalidRequirement as error:
            raise BadInputError(
                f"The build requirement {text!r} is not valid.",
                details=str(error).splitlines(),
                fix="Correct it in build-system.requires.",
            ) from error
        if canonicalize_name(requirement.name) != "torch":
            kept.append(text)
        elif not requirement.marker and not requirement.specifier.contains(torch_version, True):
            report.warning(
                f"The project asks to be built with {text}; using torch {torch_version}."
            )
    return kept


# Runs a program in the build, given what messages call it, and more variables.
Run = Callable[[str, Sequence[str], Mapping[str, str]], None]


class Backend:
    """A project's PEP 517 backend.

    `variables` are the user's own. Those for pip and uv apply to the build requirements.
    """

    def __init__(
        self,
        source: Source,
        environment: Environment,
        platform: Platform,
        run: Run,
        entries: Sequence[str],
        variables: Mapping[str, str],
        torches: TorchOptions,
    ) -> None:
        self._torches, self._asked = torches, set[str]()
        self._source, self._environment, self._run_logged = source, environment, run
        self._platform, self._settings = platform, config_settings(entries)
        self._project = Project(source.project)
        self._extra, self._has_installed = Request(), False
        self._given = {n: v for n, v in variables.items() if n.startswith(("PIP_", "UV_"))}
        sources.drop_byte_order_mark(source, source.project / "pyproject.toml")

    def _installer_variables(self) -> dict[str, str]:
        values = expanded(os.environ, self._given)
        given = {name: values[name] for name in self._given}
        # The user's constraints add to the hold on torch, and uv reads only its own variable.
        if asked := [given[name] for name in ("UV_CONSTRAINT", "PIP_CONSTRAINT") if name in given]:
            held = self._environment.constraints_file
            given["UV_CONSTRAINT"] = " ".join([*asked, held.as_uri()] if held.exists() else asked)
        return given

    def mark_requirements_installed(self) -> None:
        """Record the environment for its lock.

        Nothing more is installed before the compile, so a failure now still leaves a lock.
        """
        note_conda_changes(self._environment)
        self._environment.mark_requirements_installed([self._source.root, self._source.original])

    def _run(
        self,
        cmd: Sequence[str],
        cwd: str | None = None,
        extra_environ: Mapping[str, str] | None = None,
    ) -> None:
        self._run_logged("The build", cmd, extra_environ or {})

    @contextmanager
    def _builder(self, isolated: Isolated | None = None) -> Iterator[build.ProjectBuilder]:
        import build

        python = (isolated.environment if isolated else self._environment).python
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                yield build.ProjectBuilder(self._source.project, str(python), self._run)
        except build.BuildBackendException as error:
            if isinstance(error.exception, TorchshipError):
                raise error.exception from None
            raise UserCommandError(
                f"The build backend failed: {error}",
                details=str(getattr(error.exception, "traceback", "")).splitlines()[-5:],
                fix="Check build-backend and requires in [build-system].",
            ) from error
        except build.BuildException as error:
            raise BadInputError(
                str(error), fix="Correct [build-system] in pyproject.toml."
            ) from error

    def _install_beside_torch(self, request: Request, what: str) -> None:
        source = self._source
        request = replace(
            request,
            variables=self._installer_variables(),
            others=self._extra,
            again=self._has_installed,
            original=source.original / source.project.relative_to(source.root),
        )
        requirements.install(
            self._environment,
            self._platform,
            request,
            self._torches,
            what=what,
            cwd=self._source.project,
        )
        self._has_installed = True

    def _install(self, wanted: Iterable[str], requirement_files: Sequence[Path] = ()) -> None:
        torch = self._environment.installed().get("torch")
        lines = {"build-system.requires": without_torch(wanted, torch) if torch else [*wanted]}
        request = Request(lines=lines, files=requirement_files)
        self._install_beside_torch(request, "Installing the build requirements")

    @property
    def declared(self) -> list[str]:
        """The requirements in [build-system], or those that pip takes in their place."""
        with self._builder() as builder:
            return sorted(builder.build_system_requires)

    def install_declared(self, extra: Sequence[str] = (), extra_files: Sequence[Path] = ()) -> None:
        self._extra = Request(lines={"build-requirements": extra}, files=extra_files)
        setup_py = self._project.texts.get("setup.py", "")
        imported = re.findall(r"^(?:from|import)\s+(\w+)", setup_py, re.MULTILINE)
        declared = self.declared if setup_py or self._project.pyproject else []
        undeclared = [_UNDECLARED[name] for name in imported if name in _UNDECLARED]
        self._install([*declared, *undeclared], extra_files)
        request = Request(lines={"build-requirements": extra})
        self._install_beside_torch(request, "Installing build-requirements")

    def _install_dynamic(
        self, builder: build.ProjectBuilder, kind: Literal["wheel", "sdist", "editable"] = "wheel"
    ) -> None:
        if kind not in self._asked:
            self._install(sorted(builder.get_requires_for_build(kind, self._settings)))
            self._asked.add(kind)

    def build(self, output: Path) -> None:
        with self._builder() as builder:
            self._install_dynamic(builder)
            self.mark_requirements_installed()
            made = builder.build("wheel", output, self._settings)
        self._require_name(Path(made).name.partition("-")[0])

    def _require_name(self, name: str) -> None:
        """setuptools builds any folder, and makes up a name if it finds no package there."""
        source = self._source
        if name.lower() == "unknown" and not is_package(source.project):
            raise no_package(source.original / source.project.relative_to(source.root))

    def build_editable(self, output: Path) -> Path:
        with self._builder() as builder:
            self._install_dynamic(builder, "editable")
            return Path(builder.build("editable", output, self._settings))

    def build_isolated(self, isolated: Isolated, output: Path) -> Path:
        with self._builder(isolated) as builder:
            asked = sorted(builder.get_requires_for_build("wheel", self._settings))
            self._install(asked)
            isolated.add(asked)
            return Path(builder.build("wheel", output, self._settings))

    def build_sdist(self, output: Path) -> Path:
        with self._builder() as builder:
            self._install_dynamic(builder, "sdist")
            return Path(builder.build("sdist", output, self._settings))

    def metadata(self) -> tuple[str, str]:
        """The project's name and version. The backend is asked only if no file says them."""
        return self._project.identity or self.ask_metadata()

    def ask_metadata(self) -> tuple[str, str]:
        import build

        with files.scratch("metadata") as folder, self._builder() as builder:
            self._install_dynamic(builder)
            if self._project.backend == "mesonpy" and self._source.commit:
                # It has no hook for metadata, and the way round that compiles the whole wheel.
                with suppress(build.BuildBackendException):
                    made = Path(builder.build("sdist", folder, self._settings))
                    with unpacked(made) as packed:
                        headers = Project(packed).pkg_info
                    return headers.get("Name"), headers.get("Version")
            headers = Headers.parse(Path(builder.metadata_path(folder), "METADATA").read_bytes())
        self._require_name(headers.get("Name"))
        return headers.get("Name"), headers.get("Version")
