"""The options of build-wheel, most of which `wheels` shares."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchship.compile_cache.options import ObjectOptions
from torchship.core.options import Command, Options, group, option
from torchship.core.values import Split
from torchship.environment.commands import PrefixOptions
from torchship.pytorch.commands import TorchOptions
from torchship.wheelfile.options import FinishOptions


@dataclass(frozen=True, kw_only=True)
class SourceOptions(Options):
    TITLE = "The sources"
    CONFIG = "shared"

    submodules: bool = option(
        True, help="Fetch git submodules that are not checked out.", for_backend=True
    )
    include_ignored: tuple[str, ...] = option(
        (),
        help="Globs of files that git ignores and the build needs, or that git does not track and "
        "the source distribution may hold.",
        split=Split.COMMAS,
        metavar="GLOB",
    )
    in_place: bool = option(False, help="Build in the checkout itself, not in a copy.")


@dataclass(frozen=True, kw_only=True)
class CompileOptions(Options):
    TITLE = "Compiling"
    CONFIG = "shared"

    jobs: int | None = option(
        None,
        help="How many files to compile at once.",
        default_text="what cores and memory allow",
        env="MAX_JOBS",
        incidental=True,
    )
    compiler_cache: bool | None = option(
        None,
        help="Reuse earlier compiler output.",
        default_text="`true`, but `false` on a tag",
        incidental=True,
    )
    parallel_extensions: Literal["auto", "always", "never"] = option(
        "auto",
        help="Compile the files of all of a `setup.py`'s extensions at once. `auto` does not if "
        "the project changes how setuptools compiles or links.",
    )
    precompiled_header: Literal["auto", "always", "never"] = option(
        "auto",
        help="Precompile torch's header. `auto` uses it only for files that start by including "
        "that header, so that it cannot change their meaning.",
    )
    untie_from_python: bool = option(
        True,
        help="On Linux, compile a C++ or CUDA file without Python's and pybind11's headers where "
        "that changes nothing, so that all Pythons share its object.",
    )
    cuda_architectures: tuple[str, ...] = option(
        (),
        help="GPU architectures to compile for, such as `8.0, 9.0+PTX`. `oldest` and `newest` "
        "are the ends of torch's own list for each variant.",
        default_text="those of torch's own builds",
        env="TORCH_CUDA_ARCH_LIST",
        metavar="ARCH",
        for_backend=True,
    )
    cuda_home: Path | None = option(
        None,
        help="An installed CUDA toolkit to use.",
        default_text="conda-forge's, matched to torch",
        for_backend=True,
    )

    def uses_cache(self, by_default: bool) -> bool:
        return by_default if self.compiler_cache is None else self.compiler_cache


@dataclass(frozen=True, kw_only=True)
class ProjectPaths(Options):
    directory: Path = option(
        Path(),
        help="The project's folder, which may be a subfolder of its repository, or its source "
        "distribution.",
        positional=True,
        config="none",
        metavar="DIR",
    )
    output_dir: Path = option(
        Path("wheelhouse"),
        help="Where finished wheels go.",
        config="shared",
        common=True,
        repeated=False,
    )


@dataclass(frozen=True, kw_only=True)
class BuildOptions(Options):
    TITLE = "Building"
    CONFIG = "shared"

    build_command: str = option(
        "",
        help="A shell command to build with. It must leave one wheel in `dist` or in "
        "`$TORCHSHIP_WHEEL_DIR`.",
        default_text="the project's PEP 517 backend",
    )
    build_requirements: tuple[str, ...] = option(
        (),
        help="Python packages to install for the build, besides those the project declares.",
        split=Split.REQUIREMENTS,
        for_backend=True,
    )
    requirements_files: tuple[Path, ...] = option(
        (),
        help="Requirements files to install for the build.",
        split=Split.COMMAS,
        for_backend=True,
    )
    config_settings: tuple[str, ...] = option(
        (),
        help="Settings for the backend, as `KEY=VALUE`. A key may repeat.",
        split=Split.LINES,
        metavar="KEY=VALUE",
        for_backend=True,
    )
    environment: Mapping[str, str] = option(
        {},
        help="Environment variables for the build and its scripts. `${NAME}` stands for a "
        "variable's value.",
        for_backend=True,
    )
    sdist_environment: Mapping[str, str] = option(
        {},
        help="More variables for making the source distribution, such as a switch that turns "
        "CUDA off. The wheels do not get them.",
    )
    secret_file_variable: str = option(
        "",
        help="The variable that gives the build the path of the file holding `build-secret`.",
        default_text="`TORCHSHIP_SECRET_FILE`",
        metavar="NAME",
        for_backend=True,
    )
    build_secret: str = option(
        "",
        help="Text that the build gets as a private file, which is removed afterwards.",
        secret=True,
        env="TORCHSHIP_BUILD_SECRET",
        for_backend=True,
    )
    pre_script: str = option(
        "", help="A script in the project, or a shell command, to run first.", for_backend=True
    )
    post_script: str = option(
        "", help="A script or shell command to run on the finished wheel, `$TORCHSHIP_WHEEL`."
    )
    keep_files: tuple[str, ...] = option(
        (),
        help="Globs of other files the build makes, such as test programs. They are packed, with "
        "their modes, into a tar file beside the wheel.",
        split=Split.COMMAS,
        metavar="GLOB",
    )
    source: SourceOptions = group(SourceOptions)
    compiling: CompileOptions = group(CompileOptions)
    objects: ObjectOptions = group(ObjectOptions)
    finish: FinishOptions = group(FinishOptions)

    @property
    def is_scripted(self) -> bool:
        return bool(self.pre_script or self.build_command)


@dataclass(frozen=True, kw_only=True)
class SdistOptions(Options):
    CONFIG = "shared"

    sdist: bool = option(
        False, help="Make a source distribution too, and build one cell's wheel from it."
    )


@dataclass(frozen=True, kw_only=True)
class BuildWheelOptions(Options):
    CONFIG = "none"

    paths: ProjectPaths = group(ProjectPaths)
    place: PrefixOptions = group(PrefixOptions)
    build: BuildOptions = group(BuildOptions, without=("sdist_environment",))
    # A build requirement may need a companion.
    sources: TorchOptions = group(TorchOptions, only=("torch_index_url",))
    package_version: str = option("", help="The wheel's version.", default_text="the project's own")
    local_label: str = option("", help="The part of the version after `+`, such as `cu130`.")
    distribution_name: str = option("", help="The wheel's name.", default_text="the project's own")


COMMANDS = (
    Command(
        name="build-wheel",
        summary="Build, stamp, repair and audit one wheel against the installed torch.",
        options=BuildWheelOptions,
        function="torchship.builder.build:build_wheel",
        outputs={
            "wheel": "The wheel's path.",
            "sha256": "Its SHA-256.",
            "version": "Its version.",
            "torch-version": "The torch it was built against.",
        },
    ),
)
