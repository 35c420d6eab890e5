"""Brings a prefix to a spec: makes it, reuses it, changes it or heals it."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Sequence
from pathlib import Path

from torchship.core import files, report
from torchship.core.errors import BadInputError
from torchship.core.variables import require_name
from torchship.environment import environment_file, installer
from torchship.environment.commands import EnvironmentOptions
from torchship.environment.lock import Lock
from torchship.environment.prefix import Environment
from torchship.environment.spec import Spec, package_name
from torchship.model.cell import Platform

_COMPILER_PROGRAMS = {"gcc": ("gcc", "g++"), "clang": ("clang", "clang++")}


def with_options(spec: Spec, options: EnvironmentOptions) -> Spec:
    """`spec` with the user's packages, channels and environment file added."""
    file = environment_file.EnvironmentFile()
    if options.environment_file:
        file = environment_file.read(options.environment_file)
    # The cell's Python outranks the file's, so that one file serves a whole matrix.
    listed = [p for p in file.packages if not (spec.python and package_name(p) == "python")]
    return dataclasses.replace(
        spec,
        sysroot=options.sysroot,
        packages=(*spec.packages, *listed, *options.packages),
        channels=tuple(dict.fromkeys([*options.channels, *file.channels])),
        pip=file.pip,
        variables={**file.variables, **spec.variables},
        with_conda=options.with_conda,
    )


def _marker(environment: Environment) -> Path:
    """Written last, so an environment without it was interrupted."""
    return environment.state_dir / "ready.json"


def _state(environment: Environment) -> dict[str, list[str]]:
    try:
        return dict(json.loads(_marker(environment).read_text()))
    except (OSError, ValueError):
        return {}


def _identity(spec: Spec, prefix: Path, replay: Lock | None) -> list[str]:
    return [spec.fingerprint, str(prefix), replay.fingerprint if replay else ""]


def is_current(spec: Spec, prefix: Path, replay: Lock | None = None) -> bool:
    environment = Environment(prefix)
    state = _state(environment)
    if not state or not environment.python.exists():
        return False
    # A lock written by the run that made the environment describes it too.
    made = [state["identity"], [*state["identity"][:2], *state["lock"]]]
    return _identity(spec, prefix, replay) in made


def _claim(environment: Environment) -> None:
    prefix = environment.prefix
    if prefix.exists() and not environment.state_dir.joinpath("made-by-torchship").exists():
        leftovers = prefix.is_dir() and all(
            path.is_dir() and environment.state_dir.is_relative_to(path)
            for path in prefix.rglob("*")
        )
        if not leftovers:
            raise BadInputError(
                f"{prefix} already holds files that torchship did not make.",
                fix="Choose a new or empty folder. Other commands can use this one as it is.",
            )
    environment.state_dir.mkdir(parents=True, exist_ok=True)
    environment.state_dir.joinpath("made-by-torchship").touch()


def _check_replay(replay: Lock, spec: Spec) -> None:
    from torchship.environment import conda

    fix = "Use the settings that the lock was made with, or remove it to solve again."
    if replay.platform != Platform.host():
        raise BadInputError(f"The lock is for {replay.platform}, not {Platform.host()}.", fix=fix)
    if unmet := [each for each in spec.conda_specs() if not conda.satisfies(replay.packages, each)]:
        raise BadInputError(f"The lock does not hold {', '.join(unmet)}.", fix=fix)


def _variables(environment: Environment, spec: Spec) -> dict[str, str]:
    variables = {"CONDA_DEFAULT_ENV": str(environment.prefix)}
    if programs := _COMPILER_PROGRAMS.get(spec.compiler.family):
        paths = [str(environment.prefix / "bin" / program) for program in programs]
        variables |= {"CC": paths[0], "CXX": paths[1]}
    if spec.with_conda:
        from torchship.environment import real_conda

        variables |= real_conda.provide(environment, spec.channels)
    for name in spec.variables:
        require_name(name)
    return {**variables, **spec.variables}


def install_pip_section(environment: Environment, spec: Spec) -> None:
    folder = spec.pip.folder
    lines = [environment_file.anchored(line, folder) for line in spec.pip.lines]
    installer.install(environment, lines, what="Installing the pip section", cwd=folder)


def ensure(
    spec: Spec, prefix: Path, replay: Lock | None = None, *, pip: bool = True
) -> Environment:
    """With `pip=False`, the caller runs `install_pip_section` once torch is in place."""
    prefix = Path(os.path.abspath(prefix))
    environment = Environment(prefix)
    with files.locked(str(prefix)):
        if is_current(spec, prefix, replay):
            report.info(f"Reusing {prefix}")
            return environment
        from torchship.environment import channels, conda

        if replay:
            _check_replay(replay, spec)
        packages = replay.packages if replay else conda.solve(spec.conda_specs(), spec.channels)
        _claim(environment)
        intact = _state(environment).get("identity", [""] * 2)[1] == str(prefix)
        _marker(environment).unlink(missing_ok=True)
        conda.install(
            packages, prefix, spec.channels, afresh=not (intact and environment.python.exists())
        )
        environment.state_dir.joinpath("variables.json").unlink(missing_ok=True)
        environment.remember_variables(_variables(environment, spec))
        if pins := [*environment.held(), *(replay.pins if replay else ())]:
            environment.hold(pins)
        made = Lock(Platform.host(), packages, spec.compiler)
        made.write(environment.lock_file)
        if pip:
            install_pip_section(environment, spec)
        state = {
            "identity": _identity(spec, prefix, replay),
            "lock": [made.fingerprint],
            "specs": spec.conda_specs(),
            "channels": [channels.stored_name(each) for each in spec.channels],
        }
        files.write_text(_marker(environment), json.dumps(state))
    return environment


def add_packages(environment: Environment, specs: Sequence[str]) -> None:
    """Add conda packages, changing as few of the installed ones as it can."""
    from torchship.environment import conda

    with files.locked(str(environment.prefix)):
        state, before = _state(environment), environment.lock
        if not state or not before:
            raise BadInputError(
                f"{', '.join(specs)} must come from conda, and torchship did not make "
                f"{environment.prefix}.",
                fix="Use an environment from `torchship setup-conda`.",
            )
        if all(conda.satisfies(before.packages, each) for each in specs):
            return
        replaced = set(map(package_name, specs))
        wanted = [*(each for each in state["specs"] if package_name(each) not in replaced), *specs]
        # What the user added with a real conda stays too.
        present = conda.installed(environment.prefix, state["channels"])
        added = [each.name for each in present if not before.package(each.name)]
        packages = conda.solve([*wanted, *added], state["channels"], keep=present)
        _marker(environment).unlink()
        conda.install(packages, environment.prefix, state["channels"])
        dataclasses.replace(before, packages=packages).write(environment.lock_file)
        environment.remember_variables({})
        files.write_text(_marker(environment), json.dumps({**state, "specs": wanted}))


def snapshot(environment: Environment) -> Lock | None:
    """The environment's lock, with the Python packages that it holds by now."""
    made = environment.lock
    return made and dataclasses.replace(made, python_packages=environment.installed(by_conda=False))
