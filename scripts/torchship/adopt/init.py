"""The init command."""

from __future__ import annotations

import difflib
import itertools
import operator
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torchship.adopt import (
    callers,
    config_file,
    drop_in,
    existing_docs,
    from_matrices,
    ledger,
    lint_jobs,
    next_steps,
    old_workflows,
    plans,
    proposal,
    run_steps,
    suites,
    survey,
    triggers,
)
from torchship.adopt.commands import InitOptions
from torchship.adopt.migration import Migration, text_of
from torchship.adopt.old_workflows import WorkflowJob
from torchship.adopt.repository import Checkout
from torchship.core import config, files, report
from torchship.core.errors import BadInputError
from torchship.core.options import Outputs

# A setting is not added where the config already has one of these.
_RIVALS = {
    "live-variants": ("variant",),
    "test-command": ("test-files", "test-shards", "test-per-file", "test-shard-count"),
}


def _alike(old: list[str], new: list[str]) -> int:
    """How many lines at the start are the same, less the three that a diff shows."""
    same = itertools.takewhile(bool, map(operator.eq, old, new))
    return max(0, sum(same) - 3)


def unified_diff(old: list[str], new: list[str], old_name: str, new_name: str) -> Iterator[str]:
    """difflib gets only the part that differs, as its time grows with the square of the lines."""
    start = _alike(old, new)
    end = _alike(old[start:][::-1], new[start:][::-1])
    old, new = (lines[start : len(lines) - end] for lines in (old, new))
    for line in difflib.unified_diff(old, new, old_name, new_name, lineterm=""):
        if line.startswith("@@"):
            line = re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + start), line)
        yield line


@dataclass(frozen=True)
class Change:
    """A file that init writes.

    `before` is None for a new file. Both texts have the file's own line ends.
    """

    path: Path
    before: str | None
    after: str
    encode: Callable[[str], bytes] = str.encode

    @property
    def name(self) -> str:
        return files.relative(self.path)

    def show(self) -> None:
        old = "/dev/null" if self.before is None else self.name
        texts = ((self.before or "").splitlines(), self.after.splitlines())
        report.show("\n".join(["", *unified_diff(*texts, old, self.name)]))

    def write(self) -> None:
        target = self.path.resolve()
        with files.replacing(target) as partial:
            partial.write_bytes(self.encode(self.after))
            if target.exists():
                shutil.copymode(target, partial)


def _config_change(options: InitOptions, settings: dict[str, Any]) -> tuple[Change, list[str]]:
    """The change to the config, and the keys whose other values it keeps."""
    found = config.load(options.directory)
    # A new pyproject.toml would change how pip builds a bare setup.py.
    pyproject = options.directory / "pyproject.toml"
    path = found.path or (
        pyproject if pyproject.is_file() else pyproject.with_name("torchship.toml")
    )
    differing = {
        key: value
        for key, value in settings.items()
        if found.table.get(key) != value and not found.table.keys() & set(_RIVALS.get(key, ()))
    }
    kept = [] if options.overwrite else [key for key in differing if key in found.table]
    before, encode = files.read_as_saved(path) if path.exists() else (None, str.encode)
    wanted = {key: value for key, value in differing.items() if key not in kept}
    after = config_file.with_settings(before or "", path, wanted)
    return Change(path, before, after, encode), kept


def _workflow_path(repository: Checkout, stem: str) -> Path:
    """A caller's path: the usual one, unless a workflow that does not call torchship has it."""
    # Each project of a repository gets its own files.
    suffix = re.sub(r"\W+", "-", f"-{repository.subfolder}", flags=re.ASCII).rstrip("-").lower()
    paths = []
    for name in (f"{stem}{suffix}", f"torchship-{stem}{suffix}"):
        path = repository.root / ".github/workflows" / f"{name}.yml"
        longer = path.with_suffix(".yaml")
        paths.append(longer if longer.exists() and not path.exists() else path)
    usual, other = paths
    # An old workflow is never overwritten: the ledger may tell you to keep its jobs.
    taken = usual.exists() and not old_workflows.calls_torchship(Migration().read(usual))
    return other if taken or other.exists() else usual


def _workflow(path: Path, text: str) -> Change:
    return Change(path, files.read_text(path) if path.exists() else None, text)


def _report_migration(migration: Migration) -> None:
    if migration.carried:
        report.table("Carried over", ("Setting", "From"), list(migration.carried.items()))
    if migration.left:
        report.explain(
            "\n".join(["\nNot carried over:", *(f"- {line}" for line in migration.left)])
        )


def _ours(
    jobs: Sequence[WorkflowJob], repository: Checkout, options: InitOptions
) -> list[WorkflowJob]:
    """The jobs to take over. In a repository of several projects, the others are theirs."""
    if unknown := set(options.only_workflows) - {job.file for job in jobs}:
        raise BadInputError(
            f"There is no workflow {', '.join(sorted(unknown))}.",
            fix="Give only-workflows the names of files in .github/workflows.",
        )
    jobs = [job for job in jobs if not old_workflows.calls_torchship(job.chain[0].workflow)]
    if options.only_workflows:
        return [job for job in jobs if job.chain[0].file in options.only_workflows]
    named = [job for job in jobs if repository.subfolder in str([e.body for e in job.chain])]
    related = {(e.file, name) for job in named for e in job.chain for name in (e.name, *e.needed)}
    return [job for job in jobs if (job.file, job.name) in related]


def init(options: InitOptions) -> Outputs:
    found = survey.survey(options.directory)
    if options.docs and not found.docs.tool:
        raise BadInputError(
            "There are no docs to build: neither Sphinx's conf.py nor mkdocs.yml was found.",
            fix="Leave --docs out, or copy workflows/docs.yml and set docs-dir or docs-command.",
        )
    docs = bool(found.docs.tool) and options.docs is not False
    repository = Checkout.around(options.directory)
    migration = Migration()
    all_jobs = old_workflows.read(repository.root, migration)
    all_runs = [
        e
        for job in _ours(all_jobs, repository, options)
        for e in run_steps.of(job, found.project, repository)
    ]
    found = proposal.as_released(found, all_runs)
    copies = {} if found.compiled else drop_in.copies(repository.root, [e.job for e in all_runs])
    taken = [run for run in all_runs if run.occasions and run.job.file not in copies]
    repository = plans.with_old_tags(repository, taken)
    found = proposal.migrate(found, taken, migration, docs=docs)
    publish = (
        options.publish
        or ("pypi" if options.merge else None)
        or proposal.where_to_publish(found, taken)
    )
    # PyPI holds one wheel for each Python and platform.
    one_torch = publish == "pypi" and not options.merge
    from_matrices.carry_torches(found, taken, migration, one_torch=one_torch)
    carried_suites = suites.carry(found, taken, migration)
    if repository.tag_pattern not in ("v*", "[0-9]*"):
        migration.carry("the tags", "tag-prefix", repository.tag_pattern.removesuffix("*"))
    jobs = list(dict.fromkeys(run.job for run in taken))
    settings = proposal.settings(found, publish, docs=docs, jobs=jobs, migration=migration)
    if options.merge:
        proposal.for_merging(found, settings, migration)
    needs_gpu = suites.need_a_gpu(found, taken)
    proposal.for_gpus(found, taken, settings, needed=needs_gpu)
    suites.for_each_torch(taken, settings)
    suites.for_pull_requests(taken, settings)
    existing = config.load(options.directory).table
    if found.cuda and not existing.keys() & {"variant", "cuda-architectures"}:
        proposal.for_pull_requests(settings)
    if copies:
        # In the config, these would also make the copies' wheels for each variant into one.
        migration.inputs |= {"build-once": "pure", "local-label": "none"}
        del settings["build-once"], settings["local-label"]
    configured, kept_keys = _config_change(options, settings)

    inputs: dict[str, str | bool] = (
        {"directory": repository.subfolder} if repository.subfolder else {}
    )
    wheels = plans.wheels(taken, repository, inputs | migration.inputs, publish)
    # Each push would compile every CUDA wheel.
    if found.cuda and wheels.events["push"]["branches"] == ["**"]:
        wheels.events["push"]["branches"] = triggers.own_branches(repository)
    wheels.secrets = migration.secrets
    wheels.lint_jobs = lint_jobs.copies(taken, repository.root)
    if "test-coverage" not in settings:
        wheels.coverage_step = {}
    workflows = [_workflow(_workflow_path(repository, "wheels"), callers.wheels(wheels))]
    site = existing_docs.site(found.project, repository, all_jobs)
    docs_caller = None
    if docs:
        # A site that this workflow already deploys is its own.
        if options.deploy_docs or "/deploy-docs.yml@" in text_of(
            _workflow_path(repository, "docs")
        ):
            site = None
        docs_caller = plans.docs(taken, repository, inputs, settings, deploys=not site)
        workflows.append(_workflow(_workflow_path(repository, "docs"), callers.docs(docs_caller)))
    if options.watch_nightly:
        workflows.append(
            _workflow(_workflow_path(repository, "watch-nightly"), callers.nightly_watch(inputs))
        )
    folder = repository.root / ".github/workflows"
    workflows += [_workflow(folder / f"torchship-{name}", text) for name, text in copies.items()]
    kept = [
        each
        for each in workflows
        if each.before not in (None, each.after) and not options.overwrite
    ]
    changes = [
        each for each in (configured, *workflows) if each.before != each.after and each not in kept
    ]

    report.table("The project", ("", "Found"), found.findings())
    for change in (*changes, *kept):
        change.show()
        if change in kept:
            report.warning(
                f"{change.name} exists, and is kept. --overwrite makes the change above."
            )
    kept_names = [each.name for each in kept]
    if kept_keys:
        kept_names.insert(0, configured.name)
        report.remark(f"{configured.name} keeps its own {', '.join(kept_keys)}.")
    if not options.dry_run:
        for change in changes:
            change.write()

    names = [change.name for change in changes]
    done = "Would write" if options.dry_run else "Wrote"
    report.explain(f"\n{done} {', '.join(names)}." if names else "\nThere is nothing to write.")
    _report_migration(migration)
    has_rival = any(existing.keys() & set(_RIVALS[key]) for key in _RIVALS.keys() & settings.keys())
    not_compared = list(dict.fromkeys([*kept_names, *[configured.name] * has_rival]))
    successor = ledger.Successor(
        found, settings, migration, wheels, docs_caller, carried_suites, list(copies), not_compared
    )
    # Workflows that call torchship are no old ones.
    old = [job for job in all_jobs if not old_workflows.calls_torchship(job.chain[0].workflow)]
    entries = ledger.entries(old, all_runs, successor)
    if entries:
        report.explain(ledger.text(entries, all_runs, successor))
    paths = [each.path for each in workflows]
    steps = next_steps.listed(successor, repository, paths, site, needs_gpu=needs_gpu)
    report.explain(
        "\n".join(["\nStill to do:", *(f"{n}. {step}" for n, step in enumerate(steps, 1))])
    )
    return {
        "changed": names,
        "kept": kept_names,
        "jobs": entries,
        "not-carried": migration.left,
        "next-steps": steps,
    }
