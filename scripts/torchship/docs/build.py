"""The build-docs command."""

from __future__ import annotations

import dataclasses
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from torchship.branch import paths
from torchship.core import cache, files, github, process, report, untracked, variables
from torchship.core.errors import BadInputError, UserCommandError
from torchship.core.options import Outputs
from torchship.docs import generator, output, programs, scrub, wheel
from torchship.docs import sources as project_sources
from torchship.docs.commands import BuildDocsOptions, SiteOptions
from torchship.docs.findings import DocsWarnings
from torchship.docs.generator import Generator
from torchship.environment import prefix, uv_sources
from torchship.environment.prefix import Environment
from torchship.model.axes import Axes
from torchship.model.cell import Platform
from torchship.project import package_sources
from torchship.provision import Needs, offering_siblings, provision
from torchship.provision.requirements import Request
from torchship.pytorch.commands import TorchOptions
from torchship.site import naming
from torchship.testing import groups, installation, loading, missing, targets, wheels, workspace
from torchship.testing.commands import LoadOptions
from torchship.testing.targets import Target
from torchship.testing.workspace import Workspace

_IMPORT_TIMEOUT = 3600


def _needs(
    options: SiteOptions, axes: Axes, sources: TorchOptions, target: Target, folder: Path | None
) -> Needs:
    """The docs' needs. An environment at `folder` keeps its torch, unless another is asked for."""
    there = prefix.existing(folder)
    asked = axes.torch_version or axes.variant or axes.torch_channel or sources.companions
    keep = there and "torch" in there.installed() and not asked
    torch = None if keep else targets.choose_torch(target, sources, axes, axes.one_torch)
    needs_make = re.search(r"\bmake\b", options.docs_command) and not shutil.which("make")
    packages = [*options.docs_packages, *(["make"] if needs_make and not there else [])]
    return Needs.to_run(target.python, target.platform, torch, sources, packages, folder)


def _install(
    environment: Environment,
    target: Target,
    docs: Generator,
    listed: Mapping[str, Sequence[str]],
    sources: TorchOptions,
) -> str:
    """Install the wheels and what the docs need, and return torch's version."""
    options = docs.options
    torch = installation.hold_torch(environment, target)
    lines = {**listed, "docs-requirements": [*options.docs_requirements, docs.tool]}
    request = Request(
        lines=lines,
        files=docs.requirements_files,
        extras=options.docs_extras,
        variables=uv_sources.switches(options.docs_environment),
    )
    installation.install_wheels(environment, target, docs.project, request, sources, purpose="docs")
    return torch


def _imports_nothing(options: SiteOptions) -> bool:
    return [name.lower() for name in options.docs_imports] == ["none"]


def _check_sources(place: Workspace, target: Target, options: SiteOptions) -> None:
    if _imports_nothing(options):
        return
    names = options.docs_imports or [name for each in target.wheels for name in each.imports]
    script = "import sys; [__import__(name) for name in sys.argv[1:]]"
    with report.stage("Checking the imports"):
        process.run(
            [place.environment.python, "-c", script, *names],
            cwd=place.cwd,
            env=place.variables,
            timeout=_IMPORT_TIMEOUT,
        ).check(
            "Importing the source tree",
            fix="Correct the sources, docs-requirements or docs-imports.",
        )


def _check_wheel(place: Workspace, target: Target, options: SiteOptions, torch: str) -> None:
    """Refuse a wheel whose packages do not import.

    Autodoc only warns of a package that does not import, and then documents nothing.
    """
    if _imports_nothing(options):
        return
    checks = LoadOptions(test_imports=options.docs_imports, test_skip_libraries=("*",))
    with report.stage("Checking the imports"):
        loaded, warnings = loading.check(place, target, checks, torch, _IMPORT_TIMEOUT)
    warnings += [case.message for case in loaded.cases if loading.is_import_without_driver(case)]
    for warning in warnings:
        report.warning(warning)
    if failed := loaded.having("failed"):
        raise UserCommandError(
            "The installed wheel does not import.",
            details=[f"{case.name}: {case.message}" for case in failed],
            fix="Correct the wheel, docs-requirements or docs-imports.",
        )


def _generate(place: Workspace, packages: Sequence[str], docs: Generator) -> tuple[Path, int]:
    """The folder of pages, and how many warnings there were."""
    options, environment = docs.options, place.environment
    offered = place.new_folder()
    place.variables["TORCHSHIP_SITE_DIR"] = str(offered)
    with suppress(BadInputError):
        ref = naming.current_ref(github.event(), docs.project)
        place.variables["TORCHSHIP_DOCS_VERSION"] = naming.folder_name(ref)
    bases = [docs.cwd, docs.cwd / "docs", docs.folder, docs.project]
    findings = DocsWarnings(docs.project, environment.site_packages, bases)
    env = variables.expanded(place.variables, options.docs_environment)
    with report.stage("Building the docs"):
        finished = process.run(
            docs.argv(environment.python, offered, place.scratch, place.variables),
            cwd=docs.cwd,
            env=env,
            timeout=options.docs_timeout.seconds or None,
            on_line=findings.read_line,
            end_children=True,
        )
    findings.show()
    for_programs = programs.fix(findings.missing_programs, env.get("PATH"))
    fix = f"{for_programs} {missing.fix(findings.missing_modules, packages, 'docs')}".strip()
    finished.check("The docs' build", fix=fix)
    count = len(findings.found)
    if count and options.fail_on_warning:
        raise UserCommandError(
            f"The docs' build gave {report.counted(count, 'warning')}.",
            fix=fix or "Correct them, or turn fail-on-warning off.",
        )
    # Sphinx carries on without a graph or a formula.
    if for_programs:
        report.warning(for_programs)
    return docs.site(offered), count


def build_docs(options: BuildDocsOptions) -> Outputs:
    platform, axes, sources = (
        Platform.host(),
        wheel.asked(options.matrix.axes),
        options.matrix.torch,
    )
    docs = generator.find(options.directory, options.site)
    listed = groups.resolve(docs.project, options.site.docs_groups, "docs-groups")
    destination = options.output_dir.absolute()
    if not options.given("output_dir"):
        untracked.hide(destination)
    in_place = bool(options.site.docs_command and options.site.site_dir) and (
        docs.site(destination).resolve() == destination.resolve()
    )
    earlier = [] if in_place else output.earlier_files(destination)
    chosen = prefix.asked(options.place)
    existing = prefix.existing(chosen)
    python = prefix.python_of(existing, axes.one_python)

    with files.scratch("docs") as scratch, ExitStack() as stack:
        stack.enter_context(offering_siblings(options.directory))
        if options.wheels:
            own, torches = wheels.find(options.wheels)
            target = wheel.given(own, axes, python, platform)
            sources = dataclasses.replace(sources, torch_wheels=(*torches, *sources.torch_wheels))
        else:
            target = wheel.built(options, existing, python, platform, scratch / "wheel")
        with report.stage(f"Installing {', '.join(each.path.name for each in target.wheels)}"):
            needs = _needs(options.site, axes, sources, target, chosen)
            environment = stack.enter_context(provision(needs))
            torch = _install(environment, target, docs, listed, sources)
        place = workspace.create(environment, docs.project, scratch)
        packages = [name for each in target.wheels for name in each.packages]
        tree = package_sources.find(docs.project, target.wheels)
        from_source = options.site.docs_from == "source"
        if not from_source:
            _check_wheel(place, target, options.site, torch)
        with project_sources.used(place, tree, packages, from_source=from_source):
            if from_source:
                _check_sources(place, target, options.site)
            folder, warnings = _generate(place, packages, docs)
        written = (Path(file.location) for file in output.pages_of(folder).values())
        scrub.remove_paths(written, tree, environment.site_packages, cache.root())
        site = output.pages_of(folder)
        if not in_place:
            output.deliver(site, destination, earlier)

    pages = sum(map(paths.is_page, site))
    documented = target.wheels[0]
    report.table(
        f"Docs in {destination}",
        ("Wheel", "Torch", "Pages", "Size", "Warnings"),
        [
            (
                documented.path.name,
                torch or "-",
                pages,
                report.size(sum(file.size for file in site.values())),
                warnings,
            )
        ],
    )
    return {
        "output-dir": destination,
        "pages": pages,
        "warnings": warnings,
        "version": str(documented.version),
        "torch-version": torch,
    }
