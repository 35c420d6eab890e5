"""An environment on disk: where things are in it, and how it is found."""

from __future__ import annotations

import functools
import os
import re
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from torchship import platforms
from torchship.core import cache, files, github, process, stored
from torchship.core.errors import BadInputError
from torchship.environment import activation, isolation, lock
from torchship.environment.commands import PrefixOptions
from torchship.environment.installed import Installed, Package, versions_of
from torchship.environment.lock import Lock
from torchship.model.cell import Python

DEFAULT_NAME = "torchship"
_SAY_VERSION = (
    "import sys; print('%d.%d%s' % (*sys.version_info[:2], 't' * ('free-thread' in sys.version)))"
)
_NO_TORCH = Path(__file__).parent / "guest" / "torchship_no_torch.py"


def project_of(requirement: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", requirement, maxsplit=1)[0])


@functools.cache
def _version_of(program: Path | str, changed: int = 0) -> Python:
    asked = process.capture([program, "-IS", "-c", _SAY_VERSION], timeout=60)
    return Python.parse(asked.check(f"Running {program}", error=BadInputError).stdout)


@dataclass(frozen=True)
class Environment:
    """A conda environment, or any virtual environment."""

    prefix: Path

    @property
    def python(self) -> Path:
        return platforms.host().python(self.prefix)

    @property
    def state_dir(self) -> Path:
        return self.prefix / "var" / "torchship"

    @property
    def checkouts(self) -> Path:
        """The clones behind editable git requirements."""
        return self.prefix.absolute() / "var" / "torchship-checkouts"

    @property
    def lock_file(self) -> Path:
        return self.state_dir / "lock.json"

    @property
    def whole_lock_file(self) -> Path:
        """If torch and the compiler were left out, the lock that it would have with them."""
        return self.state_dir / "whole-lock.json"

    @property
    def whole_lock(self) -> Lock | None:
        return lock.read(self.whole_lock_file) if self.whole_lock_file.is_file() else self.lock

    @property
    def constraints_file(self) -> Path:
        return self.state_dir / "constraints.txt"

    @property
    def lock(self) -> Lock | None:
        """Its lock, or None for an environment that torchship did not make."""
        return lock.read(self.lock_file) if self.lock_file.is_file() else None

    @property
    def site_packages(self) -> Path:
        found = platforms.host().site_packages(self.prefix)
        if len(found) == 1:
            return found[0]
        script = "import sysconfig; print(sysconfig.get_path('purelib'))"
        asked = process.capture([self.python, "-I", "-c", script])
        return Path(asked.check(f"Running {self.python}", error=BadInputError).stdout.strip())

    @property
    def python_version(self) -> Python:
        # On Windows no folder is named after the version.
        if (name := self.site_packages.parent.name).startswith("python"):
            return Python.parse(name)
        return _version_of(self.python, self.python.stat().st_mtime_ns)

    @property
    def packages(self) -> Installed:
        return Installed(self.site_packages)

    def origins(self) -> dict[str, str | Path]:
        """Where the Python packages came from that no index served."""
        return self.packages.origins(self.checkouts)

    def installed(self, *, by_conda: bool = True) -> dict[str, str]:
        """The version of each Python distribution, by normalised name."""
        return versions_of(e for e in self.packages.all() if by_conda or not self._is_condas(e))

    def _is_condas(self, package: Package) -> bool:
        installer = package.text("INSTALLER").strip()
        if installer in ("pip", "uv", "conda"):
            return installer == "conda"
        # `setup.py install` names no installer, and nor do some of conda's packages.
        name, _ = package.name_and_version() or ("", "")
        stem = re.sub(r"[-_.]+", "[-_.]+", re.sub(r"[^\w.-]", "", name))
        listed = re.compile(rf'site-packages/{stem}(-[^/"]*)?\.(dist|egg)-info'.encode(), re.I)
        return any(listed.search(p.read_bytes()) for p in self.prefix.glob("conda-meta/*.json"))

    @contextmanager
    def hook(
        self,
        folder: Path,
        scripts: Sequence[Path],
        variable: str,
        value: str,
        *,
        guard: bool = False,
    ) -> Iterator[None]:
        """Have each Python in which `variable` is `value` call `start` of the first script.

        The scripts are copied to `folder`, which joins that Python's path. A .pth file works
        whatever a command does to PYTHONPATH, and shadows nobody's sitecustomize.
        A `guard` starts before other .pth files, and also in a Python that has lost the variable
        but starts in a folder beside `folder`.
        """
        folder.mkdir(exist_ok=True)
        for script in scripts:
            shutil.copyfile(script, folder / script.name)
        module = scripts[0].stem
        name = f"{'0-' * guard}{module.replace('_', '-')}-{folder.name}.pth"
        starter = self.site_packages / name
        condition = f"os.environ.get({variable!a}) == {value!a}"
        if guard:
            condition += f" or os.path.exists({os.path.join(os.pardir, folder.name)!a})"
        try:
            starter.write_text(
                f"import os, sys; ({condition}) and "
                f"(sys.path.append({os.fspath(folder)!a}), __import__({module!a}).start())\n"
            )
            yield
        finally:
            starter.unlink(missing_ok=True)

    def remember_variables(self, variables: Mapping[str, str]) -> None:
        """Add to what activation sets, here and in the later steps of a job."""
        merged = {**self._own_variables(), **variables}
        stored.write(self.state_dir / "variables.json", merged)
        activation.write_scripts(self.prefix, self.state_dir, merged)
        if activation.is_active(self.prefix):
            for name, value in variables.items():
                github.export_variable(name, value)

    def _own_variables(self) -> dict[str, str]:
        return stored.recall(dict[str, str], self.state_dir / "variables.json") or {}

    def variables(self) -> dict[str, str]:
        """This process's whole environment, with this one activated."""
        return activation.activated(self.prefix, self.state_dir, self._own_variables(), os.environ)

    def isolated_variables(
        self, given: Collection[str] = (), *, for_pip: bool = True
    ) -> dict[str, str]:
        """The same, less all of the caller's that would choose torch or Python packages.

        `given` names those that the user sets. They stay, for a value that builds on its old one.
        `for_pip` also replaces a pip.conf that chooses packages, which only pip would read.
        """
        own = self._own_variables()
        inherited = isolation.inherited(self.prefix, own, given)
        if for_pip:
            inherited |= isolation.instead_of_pip_config()
        return activation.activated(self.prefix, self.state_dir, own, inherited)

    @property
    def _requirements_mark(self) -> Path:
        return self.state_dir / "requirements-installed.json"

    def expect_requirements(self) -> None:
        self._requirements_mark.unlink(missing_ok=True)

    def mark_requirements_installed(self, sources: Sequence[Path]) -> None:
        """Note that the build of `sources` has all that it needs, so a lock would be whole."""
        stored.write(self._requirements_mark, [str(path) for path in sources])

    @property
    def ready_to_build(self) -> list[Path]:
        """The folders that were marked, or none while requirements may be missing."""
        return list(map(Path, stored.recall(list[str], self._requirements_mark) or ()))

    @property
    def _supplied_note(self) -> Path:
        return self.state_dir / "supplied.json"

    def note_supplied(self, names: Collection[str]) -> None:
        """Note that these came from a folder, file or address, so no index may replace them."""
        if names:
            stored.write(self._supplied_note, sorted(names))
        else:
            self._supplied_note.unlink(missing_ok=True)

    def supplied(self) -> list[str]:
        return stored.recall(list[str], self._supplied_note) or []

    @property
    def _no_torch_folder(self) -> Path:
        return self.state_dir / f"{self.prefix.name}-without-torch"

    def noting_missed_torch(self) -> AbstractContextManager[None]:
        """Have a build in the block leave a trace for `missed_torch` if it looks for it in vain."""
        self.state_dir.mkdir(parents=True, exist_ok=True)
        return self.hook(self._no_torch_folder, [_NO_TORCH], "TORCHSHIP_BUILDING", "1")

    @property
    def missed_torch(self) -> bool:
        return (self._no_torch_folder / "missed").exists()

    def held(self) -> list[str]:
        path = self.constraints_file
        return path.read_text().splitlines() if path.is_file() else []

    def hold(self, pins: Iterable[str]) -> None:
        """Make every later pip or uv install keep these versions."""

        held = {project_of(pin): pin for pin in (*self.held(), *pins)}
        files.write_text(self.constraints_file, "".join(f"{pin}\n" for pin in held.values()))
        # Both tools split these at spaces, which a file: address does not have.
        address = self.constraints_file.as_uri()
        self.remember_variables({"PIP_CONSTRAINT": address, "UV_CONSTRAINT": address})

    def release(self) -> None:
        """Hold nothing any more."""
        if self.constraints_file.exists():
            files.write_text(self.constraints_file, "")


def named(name: str) -> Path:
    if not re.fullmatch(r"\w[\w.+-]*", name) or name in ("base", "root"):
        raise BadInputError(
            f"{name!r} cannot be an environment's name.",
            fix="Use letters, digits, '-' and '_', and not base or root. A path goes in --prefix.",
        )
    return cache.ENVIRONMENTS.folder() / name


def chosen(options: PrefixOptions) -> Path | None:
    """The folder that the options name, or else the active environment's. It may not exist."""
    if options.prefix:
        return Path(os.path.abspath(options.prefix))
    if options.name:
        return named(options.name).resolve()
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    return Path(active) if active else None


def asked(options: PrefixOptions) -> Path | None:
    """The folder that the options name, and never the active environment's."""
    return chosen(options) if options.prefix or options.name else None


def existing(folder: Path | None) -> Environment | None:
    return Environment(folder) if folder and Environment(folder).python.exists() else None


def python_of(environment: Environment | None, asked: Python | None) -> Python | None:
    """The environment's Python, which must be the one asked for. Without one, what was asked."""
    if environment is None:
        return asked
    found = environment.python_version
    if asked and asked.abi_tag != found.abi_tag:
        raise BadInputError(
            f"{environment.prefix} has Python {found}, not {asked}.",
            fix="Leave out --python-version, or use an environment that has that Python.",
        )
    return found


def find(options: PrefixOptions) -> Environment:
    environment = Environment(chosen(options) or named(DEFAULT_NAME).resolve())
    if not environment.python.exists():
        raise BadInputError(
            f"There is no environment at {environment.prefix}.",
            fix="Make one with `torchship setup-conda`, and name it with --prefix or --name.",
        )
    return environment


def host_python() -> Python:
    """The version of `python3` on PATH, which need not be the Python that runs torchship."""
    # Windows may have a `python3` that only opens its store.
    for program in filter(None, map(shutil.which, ("python3", "python"))):
        with suppress(BadInputError):
            return _version_of(program)
    return Python(sys.version_info.minor)
