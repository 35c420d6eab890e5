"""The build-pytorch command: torch's wheel for one commit, compiled only if it must be."""

from __future__ import annotations

import os
import shutil
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from torchship.builder import session as sessions
from torchship.builder.build import deliver
from torchship.builder.commands import SourceOptions
from torchship.builder.run import Run
from torchship.core import cache, files, report
from torchship.core.errors import BadInputError, RefusedError
from torchship.core.options import Outputs
from torchship.model.cell import Platform
from torchship.provision import Needs, provision
from torchship.pytorch import locate
from torchship.pytorch.links import Link, is_wheel_name
from torchship.torch_source import commit as commits
from torchship.torch_source import recipe as recipes
from torchship.torch_source.commands import BuildTorchOptions
from torchship.torch_source.recipe import Recipe
from torchship.torch_source.repository import Repository

KEPT_BUILDS = 5
_GB = 10**9


def build_pytorch(options: BuildTorchOptions) -> Outputs:
    if (platform := Platform.host()).system != "linux":
        raise BadInputError(
            f"torch is built from source only on Linux, and this machine is {platform}.",
            fix="Run this job on Linux, or take a nightly torch here.",
        )
    if options.output_dir:
        files.require_writable_folder(options.output_dir)
    commit = commits.find(options.commit, confirm=False)
    recipe = None if commit.nightly else recipes.of(options, commit.sha, platform)
    outputs: Outputs = {
        "wheel": None,
        "torch-version": None,
        "commit": commit.sha,
        "ref": commit.ref,
        "built": False,
        "compiled-files": 0,
        "wheel-cache-key": recipe and f"torchship-torch-wheel-{recipe.build}",
        "wheel-cache-dir": recipe and recipe.wheel_cache,
        "compiler-cache-key": recipe and f"torchship-torch-ccache-{recipe.toolchain}",
        "compiler-cache-dir": recipe and recipe.compiler_cache,
    }
    if options.dry_run:
        return outputs
    if recipe:
        wheel, compiled = _cached_or_compiled(recipe, commit.sha, options)
        how = "from the cache" if compiled is None else f"built, compiling {compiled} files"
        outputs |= {"built": compiled is not None, "compiled-files": compiled or 0}
    else:
        assert commit.nightly
        with report.stage(f"Fetching torch {commit.nightly.version}"):
            python = commits.python_of(options.commit)
            wheel = locate.fetch(commit.nightly, python, platform, options.commit.torch)
        how = "a ready nightly"
    report.info(f"{wheel.name} at {commit.sha}: {how}")
    report.summary("PyTorch wheel", f"{wheel.name}\n{commit.sha}\n{how}")
    if options.output_dir:
        with files.replacing(options.output_dir / wheel.name) as partial:
            shutil.copyfile(wheel, partial)
        wheel = (options.output_dir / wheel.name).absolute()
    return outputs | {"wheel": wheel, "torch-version": str(Link(wheel.name).version)}


def _cached_or_compiled(
    recipe: Recipe, commit: str, options: BuildTorchOptions
) -> tuple[Path, int | None]:
    """The wheel, and how many files were compiled for it; None if it was in the cache."""
    with files.locked(f"the build of torch for {recipe.toolchain}"):
        if wheel := next(recipe.wheel_cache.glob("torch-*.whl"), None):
            os.utime(recipe.wheel_cache)
            return wheel, None
        # A failed build leaves its checkout, for its logs.
        shutil.rmtree(recipe.checkout, ignore_errors=True)
        needed = options.required_space
        if needed is None:
            needed = 60 if recipe.variant.is_gpu else 20
        files.require_space(cache.root(), int(needed * _GB), "Compiling torch")
        made = _compile(recipe, commit, options)
        shutil.rmtree(recipe.checkout, ignore_errors=True)
        builds = filter(recipes.is_wheel_cache, recipe.wheel_cache.parent.iterdir())
        by_age = sorted(builds, key=lambda path: path.stat().st_mtime)
        for old in by_age[:-KEPT_BUILDS]:
            shutil.rmtree(old, ignore_errors=True)
        return made


def _compile(recipe: Recipe, commit: str, options: BuildTorchOptions) -> tuple[Path, int]:
    repository = Repository(options.commit.repository, options.commit.repository_token)
    build = replace(
        options.build,
        source=SourceOptions(in_place=True, submodules=False),
        compiling=replace(
            options.build.compiling, precompiled_header="never", untie_from_python=False
        ),
    )
    run = Run(
        project=recipe.checkout,
        sources=options.commit.torch,
        build=build,
        platform=recipe.spec.platform,
        compiler_cache=recipe.compiler_cache,
    )
    with ExitStack() as stack:
        needs = Needs(spec=recipe.spec, sources=run.sources, prefix=recipe.prefix)
        environment = stack.enter_context(provision(needs))
        with report.stage(f"Checking out torch at {commit[:12]}"):
            repository.check_out(commit, recipe.checkout)
        variables = {**recipe.variables, **recipe.blas.prepare(environment)}
        stack.enter_context(report.stage("Compiling torch"))
        session = stack.enter_context(sessions.opened(environment, run, recipe.variant, variables))
        raw = session.compile()
        if not is_wheel_name(raw.name) or Link(raw.name).project != "torch":
            raise RefusedError(
                f"The build made {raw.name}, which is not a wheel of torch.",
                fix="Check --repository and --build-command.",
            )
        return deliver(raw, recipe.wheel_cache), session.compilers.calls.cache_use().misses
