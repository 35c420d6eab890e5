"""The options of init, schema and completion."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchship.core.options import Command, Options, option


@dataclass(frozen=True, kw_only=True)
class InitOptions(Options):
    CONFIG = "none"

    directory: Path = option(
        Path(),
        help="The project's folder, which may be a subfolder of its repository.",
        positional=True,
        metavar="DIR",
    )
    publish: Literal["pypi", "index", "github", "none"] | None = option(
        None,
        help="Where release tags are published, besides their GitHub Release: PyPI, a per-variant "
        "index on S3, or with `github` such an index on the branch `gh-pages`.",
        default_text="`pypi`; for CUDA code `github`, or `index` if the old jobs upload to S3",
    )
    merge: bool = option(
        False, help="Publish one wheel for every torch and CUDA to PyPI, for a compiled library."
    )
    docs: bool | None = option(
        None,
        help="Write a workflow that builds the docs, and deploys them unless they have a site.",
        default_text="`true` if the project has Sphinx or MkDocs sources",
    )
    deploy_docs: bool = option(
        False, help="Deploy the docs to `gh-pages` even if they have a site."
    )
    watch_nightly: bool = option(
        False, help="Write a workflow that tests with torch's nightly each day."
    )
    only_workflows: tuple[str, ...] = option(
        (), help="The file names of the old workflows to take over.", default_text="all"
    )
    overwrite: bool = option(False, help="Replace settings and workflows that are already there.")
    dry_run: bool = option(False, help="Show the change, and write nothing.")


@dataclass(frozen=True, kw_only=True)
class CompletionOptions(Options):
    shell: Literal["bash", "zsh", "fish"] = option(
        help="The shell: `bash`, `zsh` or `fish`.", positional=True, config="none"
    )


COMMANDS = (
    Command(
        name="init",
        summary="Write a project's first config and workflows.",
        options=InitOptions,
        function="torchship.adopt.init:init",
        outputs={
            "changed": "The files that were written, or with `dry-run` would be.",
            "kept": "The files that differ from what init would write, and were left alone.",
            "jobs": "Each old job's `workflow`, `job`, `verdict` and `reasons`.",
            "not-carried": "What the project's other tools did that the new files do not.",
            "next-steps": "What is still to be set up.",
        },
        lock="light",
        has_action=False,
    ),
    Command(
        name="schema",
        summary="Print the JSON schema of the config.",
        options=Options,
        function="torchship.adopt.schema:print_schema",
        outputs={"schema": "The schema's text."},
        lock="light",
        prints="schema",
        has_action=False,
    ),
    Command(
        name="completion",
        summary="Print a shell's completion script.",
        options=CompletionOptions,
        function="torchship.adopt.completion:print_script",
        outputs={"script": "The script."},
        lock="light",
        prints="script",
        has_action=False,
    ),
)
