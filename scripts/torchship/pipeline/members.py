"""`wheels` for the several packages of a repository: in order, and all or none."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from packaging.utils import canonicalize_name

from torchship.builder import build
from torchship.core import files, report, untracked
from torchship.core.errors import BadInputError, TorchshipError
from torchship.core.options import Outputs, declared
from torchship.environment.uv_workspace import Pyproject
from torchship.model import requirements
from torchship.pipeline import wheels as one
from torchship.pipeline.commands import WheelsOptions
from torchship.project.facts import Project
from torchship.project.folder import is_package, is_virtual
from torchship.project.members import matching
from torchship.provision import offering_siblings
from torchship.testing import groups

# Publishing searches folders at any depth, but no hidden one.
_UNFINISHED = ".unfinished"
_OF_ONE_PACKAGE = ("cell", "prefix", "compile_shard", "lock_file", "lock_report")


@dataclass(frozen=True)
class _Member:
    """A package. It `needs` the names that its build or wheel requires, and `wants` its tests'."""

    name: str
    options: WheelsOptions
    needs: frozenset[str] = frozenset()
    wants: frozenset[str] = frozenset()

    @property
    def folder(self) -> Path:
        return self.options.paths.directory


def _listed(root: Path, pattern: str) -> list[Path]:
    if found := matching(root, pattern):
        return found
    raise BadInputError(
        f"members: {pattern!r} names no package in {root}.",
        fix="Name folders that have a setup.py, or a pyproject.toml with [project].",
    )


def folders(options: WheelsOptions) -> list[Path]:
    """The members' folders. There are none where the directory itself is the one to build."""
    root = options.paths.directory
    if options.cell or not root.is_dir():
        return []
    if options.members:
        found = [each for pattern in options.members for each in _listed(root, pattern)]
    elif is_package(root) or options.build.build_command:
        return []
    else:
        found = [
            f for f in Pyproject.of(root).member_folders() if is_package(f) and not is_virtual(f)
        ]
    return list({each.resolve(): each for each in found}.values())


def _names(lines: Iterable[object], folder: Path, known: Mapping[Path, str]) -> frozenset[str]:
    """The members that these requirements name, by name or by folder."""
    found = set()
    for line in map(str, lines):
        parsed, path = requirements.parse(line), line.removeprefix("-e ").partition("[")[0]
        found.add(
            canonicalize_name(parsed.name) if parsed else known.get((folder / path).resolve())
        )
    return frozenset(name for name in known.values() if name in found)


def _described(packages: Sequence[WheelsOptions]) -> Iterator[_Member]:
    projects = [Project(each.paths.directory.resolve()) for each in packages]
    known: dict[Path, str] = {}
    for number, project in enumerate(projects, 1):
        # No requirement matches the second form: a folder `torch` does not hold torch.
        name = canonicalize_name(project.name) or f"{project.directory.name}_{number}"
        if twin := next((folder for folder in known if known[folder] == name), None):
            raise BadInputError(
                f"Both {twin} and {project.directory} hold the package {name}.",
                fix="List only one of them in members.",
            )
        known[project.directory] = name
    for options, project in zip(packages, projects, strict=True):
        folder, tests = project.directory, options.tests
        needed = [
            *(Pyproject.of(folder).get("project.dependencies", list) or project.requirements),
            *project.build_requirements,
            *options.build.build_requirements,
        ]
        lists = [
            tests.test_requirements,
            *(project.requirements_of(canonicalize_name(each)) for each in tests.test_extras),
            *groups.resolve(folder, tests.test_groups, "test-groups").values(),
        ]
        wanted = _names((line for each in lists for line in each), folder, known)
        own = {known[folder]}
        yield _Member(known[folder], options, _names(needed, folder, known) - own, wanted - own)


def _in_order(members: Sequence[_Member]) -> list[_Member]:
    """Each after those that it needs, and where that is possible after those that it wants."""
    left, ordered = {each.name: each for each in members}, []
    while left:
        ready = [each for each in left.values() if each.needs.isdisjoint(left)]
        if not ready:
            path = [next(iter(left))]
            while path.count(path[-1]) < 2:
                path.append(min(left[path[-1]].needs & left.keys()))
            raise BadInputError(
                "These packages require each other, so none can be built first: "
                f"{' -> '.join(path[path.index(path[-1]) :])}.",
                fix="Move one of those requirements to an extra.",
            )
        ordered.append(left.pop(min(ready, key=lambda e: not e.wants.isdisjoint(left)).name))
    return ordered


def _check_root(options: WheelsOptions, members: Sequence[_Member]) -> None:
    is_member = options.paths.directory.resolve() in (each.folder.resolve() for each in members)
    idle = []
    for each in declared(WheelsOptions):
        by = options.given_by(each.attribute)
        if by == "caller" and each.attribute in _OF_ONE_PACKAGE:
            raise BadInputError(
                f"--{each.name} is for one package, and there are {len(members)}.",
                fix=f"Name that package's folder, such as {members[0].folder}.",
            )
        reached = is_member or all(member.options.given(each.attribute) for member in members)
        if by and not reached and each.name not in ("members", "output-dir", "directory"):
            idle.append(each.name)
    if idle:
        report.warning(
            f"Each package has its own config, so the root's {', '.join(idle)} does not apply. "
            "Set it in each package, or for all with a flag or with --settings."
        )


def _make(member: _Member, held: Path, earlier: Sequence[Path]) -> Outputs:
    options = member.options
    paths = replace(options.paths, output_dir=held, origins={"output_dir": ""})
    results = options.tests.test_results_dir
    tests = replace(options.tests, test_results_dir=results and results / member.name)
    places = (*options.siblings.sibling_wheels, *earlier)
    # With an origin, they are in the command that repeats a failed cell.
    origins = {**options.origins, **({"sibling_wheels": "members"} if places else {})}
    siblings = replace(options.siblings, sibling_wheels=places)
    report.info(f"Package {member.name}, in {member.folder}")
    return one.wheels(
        replace(options, paths=paths, tests=tests, siblings=siblings, origins=origins)
    )


def _joined(made: Mapping[str, Outputs], output: Path, *, delivered: bool) -> Outputs:
    """The outputs of all members, with the files where they are now."""

    def placed(path: Any) -> Any:
        if not (delivered and path):
            return path
        return output.joinpath(*path.relative_to(output / _UNFINISHED).parts[1:])

    def listed(outputs: Outputs, key: str) -> list[Any]:
        return cast("list[Any]", outputs[key])

    cells = [{**cell, "package": name} for name in made for cell in listed(made[name], "cells")]
    wheels = [placed(path) for each in made.values() for path in listed(each, "wheels")]
    sdists = [placed(each["sdist"]) for each in made.values() if each["sdist"]]
    return {
        "wheels": wheels if delivered else [],
        "output-dir": output,
        "sdist": sdists[0] if delivered and sdists else "",
        "cells": [c | {"wheel": placed(c["wheel"])} if "wheel" in c else c for c in cells],
        "failed": sum(cast("int", each["failed"]) for each in made.values()),
        "coverage": None,
        "coverage-file": None,
    }


def _deliver(unfinished: Path, output: Path) -> None:
    rows = []
    for path in sorted(filter(Path.is_file, unfinished.rglob("*"))):
        package, *inside = path.relative_to(unfinished).parts
        build.deliver(path, output.joinpath(*inside[:-1]))
        rows.append((package, Path(*inside)))
    files.remove_tree(unfinished)
    report.table(f"All packages passed, and are in {output}", ("Package", "File"), rows)


def wheels(options: WheelsOptions, packages: Sequence[WheelsOptions]) -> Outputs:
    """Build `packages`, which are the members of the root that has these `options`."""
    members = _in_order(list(_described(packages)))
    _check_root(options, members)
    rows = [(e.name, e.folder, ", ".join(sorted(e.needs | e.wants)) or "-") for e in members]
    report.table("Packages, in order", ("Package", "Folder", "Requires"), rows)
    output = options.paths.output_dir.absolute()
    unfinished = output / _UNFINISHED
    if not options.dry_run:
        if not options.paths.given("output_dir"):
            untracked.hide(output)
        files.require_writable_folder(output)
        files.remove_tree(unfinished)
    made: dict[str, Outputs] = {}
    for member in members:
        earlier = [unfinished / name for name in made if any((unfinished / name).rglob("*.whl"))]
        try:
            with offering_siblings(member.folder, others=[each.folder for each in members]):
                held = unfinished / member.name
                made[member.name] = _make(member, held, [] if options.dry_run else earlier)
        except TorchshipError as error:
            if error.outputs:
                error.outputs = _joined(
                    made | {member.name: error.outputs}, output, delivered=False
                )
            if not options.dry_run:
                report.next_step(f"{member.name} failed, so no package was put in {output}.")
            raise
    if not options.dry_run:
        _deliver(unfinished, output)
    return _joined(made, output, delivered=not options.dry_run)
