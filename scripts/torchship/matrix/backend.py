"""Asks the project's backend for its name and version, in the least environment that will do."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.version import InvalidVersion, Version

from torchship.builder import asking, torchless, workspace
from torchship.builder.build import Order
from torchship.builder.commands import BuildOptions
from torchship.compile_cache.options import ObjectOptions
from torchship.core import report
from torchship.core.errors import BadInputError, NoMatchError, UserCommandError
from torchship.environment import environment_file
from torchship.environment.commands import EnvironmentOptions
from torchship.environment.reuse import CONDA_LAYER, TORCH_LAYER
from torchship.environment.spec import Spec
from torchship.model.cell import Cell, Compiler, Platform, Variant
from torchship.model.versions import VersionSpec
from torchship.project.facts import Project
from torchship.provision import conda_packages, pip_section, torch_packages
from torchship.pytorch.commands import TorchOptions
from torchship.pytorch.resolve import Resolver


@dataclass(frozen=True)
class Question:
    """`cell` is one that will be built. `tag` is the release's, if this is one."""

    project: Project
    cell: Cell
    sources: TorchOptions
    conda: EnvironmentOptions
    build: BuildOptions
    tag: str

    @property
    def order(self) -> Order:
        # The backend runs here, whatever platform the cell is for.
        return Order(self.project.directory, Platform.host(), cached=False, sources=self.sources)


def _without_torch(question: Question) -> tuple[str, str] | None:
    """None if the backend might have said something else with torch at hand."""
    cell, order = question.cell, question.order
    bare = Spec(python=cell.python, platform=order.platform, compiler=Compiler("none"))
    spec = environment_file.with_options(bare, question.conda)
    if spec.packages or spec.pip.lines or spec.with_conda:
        return None
    if not torchless.is_worth_trying(question.project, question.build, cell.torch):
        return None
    torch = replace(cell.torch, version=cell.torch.public_version, variant=Variant())
    with report.stage("Ask the backend, without torch"), workspace.workspace() as folder:
        environment = conda_packages.ensure(spec, folder / "env")
        environment.hold([*environment.held(), f"torch=={torch.version}"])
        torchless.stand_in(environment, torch)
        assert environment.lock
        absent = torchless.Absent(torch, environment.lock)
        try:
            return asking.name_and_version(environment, question.build, order, question.tag, absent)
        except torchless.NeedsMoreError as reason:
            report.info(f"The backend {reason}, so it is asked again with torch.")
        except (BadInputError, NoMatchError, UserCommandError) as error:
            report.info(f"{error.message} The backend is asked again with torch.")
    return None


def _here(question: Question, variant: Variant) -> Cell:
    cell, machine = question.cell, Platform.host()
    if (cell.variant, cell.platform) == (variant, machine):
        return cell
    spec = VersionSpec(f"=={cell.torch.public_version}")
    resolver = Resolver(question.sources)
    torch = resolver.resolve(cell.python, machine, variant, cell.torch.channel, spec)
    return replace(cell, torch=torch, platform=machine, compiler=cell.compiler.on(machine))


def _with_torch(question: Question, cell: Cell) -> tuple[str, str]:
    """In the environment that a build of `cell` has, and may find again."""
    spec = workspace.build_spec(cell, question.build, question.conda)
    with (
        report.stage(f"Ask the backend, with torch {cell.torch.version}"),
        workspace.workspace() as folder,
        workspace.slot(folder, spec) as slot,
    ):
        slot.restore(workspace.layers(spec, None, cell, question.sources))
        environment = conda_packages.ensure(spec, slot.prefix)
        slot.mark(CONDA_LAYER)
        torch_packages.install(environment, cell.torch, cell.platform, question.sources)
        slot.mark(TORCH_LAYER)
        later = (question.build.build_requirements, question.build.requirements_files)
        pip_section.install(environment, spec, question.sources, question.project.directory, *later)
        return asking.name_and_version(environment, question.build, question.order, question.tag)


def _answer(question: Question) -> tuple[str, str]:
    if answer := _without_torch(question):
        return answer
    variant = question.cell.variant
    if variant.kind != "cpu":
        # The CPU build is far smaller, and most projects name their version with it too.
        with suppress(NoMatchError):
            try:
                return _with_torch(question, _here(question, Variant()))
            except UserCommandError as error:
                report.info(f"{error.message} The backend is asked again with {variant}.")
    return _with_torch(question, _here(question, variant))


def ask_backend(question: Question) -> tuple[str, Version]:
    report.notice(
        "The project's name or version is in no static file, so its backend is asked. Setting "
        "version-file and distribution-name spares this environment."
    )
    build = question.build
    build = replace(
        build,
        post_script="",
        keep_files=(),
        source=replace(build.source, in_place=False),
        objects=ObjectOptions(),
    )
    name, version = _answer(replace(question, build=build))
    try:
        return name, Version(version)
    except InvalidVersion as error:
        raise UserCommandError(
            f"The backend gives the version {version!r}, which is not valid.",
            fix="Have it give one such as 1.2.0.",
        ) from error
