"""Brings a cell's environment up to date: provision, an editable build, the test requirements."""

from __future__ import annotations

import os
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from torchship import platforms
from torchship.builder import build, clean_in_place
from torchship.builder.guest.torchship_build_hook import BUILD_TEMP_VARIABLE
from torchship.builder.run import Run
from torchship.builder.session import Session, folder_of
from torchship.core import report, stored
from torchship.dev import inputs
from torchship.dev.state import State, Wanted
from torchship.environment.prefix import Environment
from torchship.model.cell import Compiler
from torchship.project.facts import Project, lookup
from torchship.provision import provision
from torchship.testing import installation, stages
from torchship.testing.targets import Target
from torchship.wheelfile.archive import read_info

_LIBRARIES = (".so", ".dylib", ".pyd", ".dll")
# Of the build's own variables, those that CMake needs in the user's shell too.
_FOR_CMAKE = ("Torch_DIR", "TORCH_DIR", "CMAKE_POLICY_VERSION_MINIMUM")


def _backend_settings(project: Project, folder: Path) -> dict[str, str]:
    """What keeps a backend's build in `folder`, and its binaries whole."""
    if project.backend == "mesonpy":
        return {"build-dir": str(folder)}
    if project.backend != "scikit_build_core":
        return {}
    settings = {"build-dir": str(folder), "editable.mode": "redirect", "install.strip": "false"}
    # pybind11 and nanobind strip a Release.
    if lookup(project.pyproject, "tool", "scikit-build", "cmake", "build-type") != "Debug":
        settings["cmake.build-type"] = "RelWithDebInfo"
    return settings


def _editable_run(wanted: Wanted, project: Project) -> Run:
    run = replace(wanted.run, editable=True, prefix=wanted.environment.prefix)
    options = run.build
    if options.build_command:
        report.notice("build-command makes no editable install, so the project's backend builds.")
    if options.pre_script and not options.source.in_place:
        report.notice(
            "The pre-script is left out, since here it would work on your checkout and not on a "
            "copy. To run it there, add --in-place."
        )
    given = {each.partition("=")[0].strip() for each in options.config_settings}
    ours = _backend_settings(project, folder_of(wanted.environment, run) / "build")
    options = replace(
        options,
        build_command="",
        pre_script=options.pre_script if options.source.in_place else "",
        config_settings=(
            *options.config_settings,
            *(f"{key}={value}" for key, value in ours.items() if key not in given),
        ),
        source=replace(options.source, in_place=True),
        # A remote cache's password would stay on the disk, with the compilers.
        objects=replace(options.objects, compiler_cache_url="", compiler_cache_password=""),
    )
    return replace(run, build=options)


def _compile(session: Session) -> Path:
    """The editable wheel."""
    session.script("pre-script", session.options.pre_script)
    session.renew_backend()
    session.require_compiler_if_needed()
    session.export({BUILD_TEMP_VARIABLE: str(session.folder / "build")})
    report.progress("compiling")
    return session.backend.build_editable(session.folder / "raw")


def _installed(environment: Environment, name: str) -> list[Path]:
    """The package's RECORD, and its libraries in site-packages."""
    site, packages = environment.site_packages, environment.packages.named(name)
    libraries = (site / n for each in packages for n in each.record if n.endswith(_LIBRARIES))
    return [*(each.folder / "RECORD" for each in packages), *sorted(libraries)]


def _link_beside_sources(libraries: list[Path], site: Path, project: Project) -> None:
    """A package looks for its library beside `__file__`, which now lies in the checkout."""
    for library in libraries:
        top, *inner = library.relative_to(site).parts
        for base in ("src", "python", ""):
            package = project.directory / base / top
            if inner and (package / "__init__.py").is_file():
                (link := package.joinpath(*inner)).unlink(missing_ok=True)
                link.parent.mkdir(parents=True, exist_ok=True)
                platforms.host().link(link, library)
                break


def _toolchain(session: Session) -> tuple[dict[str, str], list[str], list[str]]:
    """The toolchain's variables, and its folders of PATH before and after the machine's."""
    before = session.environment.isolated_variables(session.options.environment)
    added = dict(session.compilers.variables.items() - before.items())
    known = before["PATH"].split(os.pathsep)
    machines = [e for e in known if not Path(e).is_relative_to(session.environment.prefix)]
    path = list(filter(None, added.pop("PATH", "").split(os.pathsep)))
    # A folder that the toolchain put further back may hold another Python.
    first = list(takewhile(lambda each: each not in machines, path))
    last = [each for each in path[len(first) :] if each not in known]
    # It is an option too, which a torchship in the shell would take for the user's.
    added.pop("TORCH_CUDA_ARCH_LIST", None)
    return added | {name: session.variables[name] for name in _FOR_CMAKE}, first, last


def update(wanted: Wanted) -> State:
    cell, project = wanted.cell, Project(wanted.run.project)
    run, top = _editable_run(wanted, project), project.directory
    planned = stages.plan(wanted.tests, top, run.sources)
    needs = build.needs_of(run, cell)
    for_tests = platforms.toolchain(cell.platform, Compiler("none")).test_specs()
    packages = (*for_tests, *needs.spec.packages, *wanted.tests.test_packages)
    needs = replace(needs, spec=replace(needs.spec, packages=packages))

    named = [*run.build.requirements_files, *wanted.tests.test_requirements_files]
    named += filter(None, [run.conda.environment_file])
    named += filter(os.path.isfile, [top / run.build.pre_script])
    compiles = cell.compiler.family != "none"
    read = inputs.of(project, named, compiles=compiles)
    # Before the build, so that an edit during it is seen next time.
    paths = read.paths()
    dates, contents = inputs.dates(paths), inputs.contents(paths)

    wanted.note.unlink(missing_ok=True)
    with provision(needs) as environment, clean_in_place.editable(top):
        with (
            report.stage("Editable build"),
            build.opened(environment, run, pure=not compiles) as session,
        ):
            wheel = _compile(session)
            variables, first, last = _toolchain(session)
        if (use := session.compilers.calls.cache_use()).files:
            report.info(f"Compiler cache hits: {use}")
        target = Target(cell.python, cell.platform, (read_info(wheel),))
        with report.stage("Installing the project and its test requirements"):
            request = planned.request(planned.tools)
            installation.install_wheels(
                environment, target, top, request, run.sources, purpose="test"
            )
        own = _installed(environment, target.wheels[0].name)
        _link_beside_sources(own[1:], environment.site_packages, project)

    made = [*own, *_installed(environment, "torch")[:1], wheel]
    # Another cell's build takes the place of these.
    made += [top / clean_in_place.DEV_RECORD, *clean_in_place.binaries_of_dev(top)]
    outputs = list(map(str, made))
    state = State(
        wanted.key, read, dates, contents, outputs, inputs.dates(outputs), variables, first, last
    )
    stored.write(wanted.note, state)
    return state
