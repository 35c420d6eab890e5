"""Brings a prefix to a spec: makes it, reuses it, changes it or heals it."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from torchship.compile_cache.wrapping import CCACHE
from torchship.core import files, report, stored
from torchship.core.errors import BadInputError
from torchship.core.variables import require_name
from torchship.environment.lock import Lock
from torchship.environment.prefix import Environment
from torchship.environment.spec import Spec, package_name
from torchship.provision.needs import Needs


@dataclass(frozen=True)
class _Ready:
    """What a finished environment was made from.

    `identity` is the spec's fingerprint, the prefix, and the fingerprint of a replayed lock.
    """

    identity: tuple[str, str, str]
    lock: tuple[str]
    specs: list[str]
    channels: list[str]


def _marker(environment: Environment) -> Path:
    """The file that marks it as finished.

    Written last, so an environment without it was interrupted.
    """
    return environment.state_dir / "ready.json"


def _identity(spec: Spec, prefix: Path, replay: Lock | None) -> tuple[str, str, str]:
    return spec.fingerprint, str(prefix), replay.fingerprint if replay else ""


def is_current(spec: Spec, prefix: Path, replay: Lock | None = None) -> bool:
    environment = Environment(prefix)
    state = stored.recall(_Ready, _marker(environment))
    if not state or not environment.python.exists():
        return False
    # A lock written by the run that made the environment describes it too.
    made = [state.identity, (*state.identity[:2], *state.lock)]
    return _identity(spec, prefix, replay) in made


def planned(spec: Spec, replay: Lock | None) -> Lock:
    """The lock of an environment made now."""
    from torchship.environment import conda

    if replay:
        _check_replay(replay, spec)
        return dataclasses.replace(replay, compiler=spec.compiler)
    packages = conda.solve(spec.conda_specs(), spec.platform, spec.channels)
    return Lock(spec.platform, packages, spec.compiler)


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


def _specs(spec: Spec, replay: Lock | None) -> list[str]:
    """The conda specs to meet.

    Our range of ccache only guides a solve, so a lock outlives a change of that range.
    """
    return ["ccache" if replay and each == CCACHE else each for each in spec.conda_specs()]


def _check_replay(replay: Lock, spec: Spec) -> None:
    from torchship.environment import conda

    fix = "Use the settings that the lock was made with, or remove it to solve again."
    if replay.platform != spec.platform:
        raise BadInputError(f"The lock is for {replay.platform}, not {spec.platform}.", fix=fix)
    wanted = _specs(spec, replay)
    if unmet := [each for each in wanted if not conda.satisfies(replay.packages, each)]:
        raise BadInputError(f"The lock does not hold {', '.join(unmet)}.", fix=fix)


def _variables(environment: Environment, spec: Spec) -> dict[str, str]:
    variables = {"CONDA_DEFAULT_ENV": str(environment.prefix)}
    variables |= spec.toolchain.programs(environment.prefix)
    if spec.with_conda:
        from torchship.provision import real_conda

        variables |= real_conda.provide(environment, spec)
    for name in spec.variables:
        require_name(name)
    return {**variables, **spec.variables}


def ensure(spec: Spec, prefix: Path, replay: Lock | None = None) -> Environment:
    """Bring `prefix` to `spec`, apart from its pip section, which may have to follow torch."""
    prefix = Path(os.path.abspath(prefix))
    environment = Environment(prefix)
    with files.locked(str(prefix)):
        if is_current(spec, prefix, replay):
            report.info(f"Reusing {prefix}")
            # Two locks may share their conda packages and differ in the others.
            pins = [pin for pin in (replay.pins if replay else ()) if not pin.startswith("torch==")]
            if not set(pins) <= set(environment.held()):
                environment.hold(pins)
            return environment
        from torchship.environment import channels, conda

        specs, packages = _specs(spec, replay), planned(spec, replay).packages
        _claim(environment)
        earlier = stored.recall(_Ready, _marker(environment))
        intact = earlier and earlier.identity[1] == str(prefix)
        _marker(environment).unlink(missing_ok=True)
        conda.install(
            packages, prefix, spec.channels, afresh=not (intact and environment.python.exists())
        )
        environment.state_dir.joinpath("variables.json").unlink(missing_ok=True)
        environment.remember_variables(_variables(environment, spec))
        if pins := [*environment.held(), *(replay.pins if replay else ())]:
            environment.hold(pins)
        made = Lock(spec.platform, packages, spec.compiler)
        made.write(environment.lock_file)
        named = [channels.stored_name(each) for each in spec.channels]
        state = _Ready(_identity(spec, prefix, replay), (made.fingerprint,), specs, named)
        stored.write(_marker(environment), state)
    return environment


def install(needs: Needs, environment: Environment) -> None:
    ensure(needs.whole_spec, environment.prefix, needs.replay)


def add_packages(environment: Environment, specs: Sequence[str]) -> None:
    """Add conda packages, changing as few of the installed ones as it can."""
    from torchship.environment import conda

    with files.locked(str(environment.prefix)):
        state, before = stored.recall(_Ready, _marker(environment)), environment.lock
        if not state or not before:
            raise BadInputError(
                f"{', '.join(specs)} must come from conda, and torchship did not make "
                f"{environment.prefix}.",
                fix="Use an environment from `torchship setup-conda`.",
            )
        if all(conda.satisfies(before.packages, each) for each in specs):
            return
        replaced = set(map(package_name, specs))
        wanted = [*(each for each in state.specs if package_name(each) not in replaced), *specs]
        # What the user added with a real conda stays too.
        present = conda.installed(environment.prefix, state.channels)
        added = [each.name for each in present if not before.package(each.name)]
        packages = conda.solve([*wanted, *added], before.platform, state.channels, keep=present)
        _marker(environment).unlink()
        conda.install(packages, environment.prefix, state.channels)
        dataclasses.replace(before, packages=packages).write(environment.lock_file)
        environment.remember_variables({})
        stored.write(_marker(environment), dataclasses.replace(state, specs=wanted))


def note_conda_changes(environment: Environment) -> None:
    """Add to the environment's lock what a script has done with a real conda."""
    state, made = stored.recall(_Ready, _marker(environment)), environment.lock
    present = {path.stem for path in environment.prefix.glob("conda-meta/*.json")}
    if state and made and present != {each.stem for each in made.packages}:
        from torchship.environment import conda

        packages = tuple(conda.installed(environment.prefix, state.channels))
        dataclasses.replace(made, packages=packages).write(environment.lock_file)


def snapshot(environment: Environment) -> Lock | None:
    """The environment's lock, with the Python packages that it holds by now."""
    made = environment.lock
    return made and dataclasses.replace(made, python_packages=environment.installed(by_conda=False))
