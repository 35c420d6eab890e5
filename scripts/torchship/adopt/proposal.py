"""The settings that follow from a project's files and from the tools that it used before."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torchship.adopt import (
    existing_docs,
    from_cibuildwheel,
    from_matrices,
    from_test_infra,
    from_workflows,
    needs,
    other_systems,
    suites,
)
from torchship.adopt.migration import Migration
from torchship.adopt.old_workflows import DOCS, TESTS, WorkflowJob
from torchship.adopt.runs import Run
from torchship.adopt.survey import Survey
from torchship.core import values
from torchship.core.errors import BadInputError
from torchship.model.requirements import COMPANIONS

# Where the project names no oldest torch, every minor that there is would be too large for PyPI.
_MERGED_FROM = "2.10"


def _turns_cuda_off(name: str, value: str) -> bool:
    if re.search(r"(^|_)(NO|DISABLE|WITHOUT|SKIP)_CUDA(_BUILD)?$|ONLY_CPU$|CPU_ONLY$", name):
        return value.lower() in values.TRUE_WORDS
    is_switch = re.search(r"(USE|WITH|ENABLE|BUILD)_CUDA$", name)
    return bool(is_switch) and value.lower() in values.FALSE_WORDS


def as_released(found: Survey, runs: Sequence[Run]) -> Survey:
    """Takes a project for pure if its old releases all left its extension turned off."""
    if not (found.compiled and (switch := found.extension_switch)):
        return found
    builds = [run for run in runs if run.did("wheel", "test-infra")]
    builds = [run for run in builds if run.occasions & {"tag", "release"}] or builds
    if not builds or any(
        run.did("cibuildwheel", "test-infra") or switch in f"{run.job.body}{run.variables}"
        for run in builds
    ):
        return found
    return replace(found, compiled=False, cuda=False, abi3=False, stable_abi=False, unsure=True)


def migrate(found: Survey, runs: Sequence[Run], migration: Migration, *, docs: bool) -> Survey:
    """Fills `migration`. The result lacks the kinds of variant that the old CI turned off."""
    project, jobs = found.project, list(dict.fromkeys(run.job for run in runs))
    from_cibuildwheel.carry(project, jobs, migration)
    kinds = from_test_infra.carry(project.directory, jobs, migration) or {"cpu", "cuda"}
    other_systems.carry(found, runs, migration)
    from_matrices.carry_pythons(found, runs, migration)
    from_matrices.carry_pull_requests(found, runs, migration)
    from_workflows.carry_variables(project, jobs, migration)
    from_workflows.carry_options(found.setup_py, [e for e in runs if e.did("wheel")], migration)
    from_workflows.carry_for_sdist(project, runs, migration)
    from_workflows.carry_lfs(runs, migration)
    if docs:
        existing_docs.carry(project.directory, migration)
    if docs and (run := next((each for each in runs if each.did("docs")), None)):
        for key, names in run.needs.settings("docs").items():
            migration.carry(
                run.job.file, key, [e for e in names if e not in (*COMPANIONS, *suites.TOOLS)]
            )
    if {run.variant for run in from_matrices.decisive(found, runs)} == {"cpu"}:
        kinds = {"cpu"}
    if any(_turns_cuda_off(*pair) for pair in migration.settings.get("environment", {}).items()):
        kinds = {"cpu"}
    if found.cuda and found.cpu and "cuda" not in kinds:
        migration.leave("The old build", "CUDA", "It was turned off, so no cell has it.")
        return replace(found, cuda=False)
    return replace(found, cpu=found.cpu and ("cpu" in kinds or not found.cuda))


def cannot_choose_cuda(found: Survey) -> bool:
    """Whether a runner with no GPU would compile no CUDA code, whatever is set."""
    return found.cuda and bool(found.setup_py.gpu_question) and not found.setup_py.cuda_switch


def _cuda_settings(found: Survey, publish: str) -> dict[str, Any]:
    kinds = {"cpu": found.cpu, "cuda": not (found.cpu and cannot_choose_cuda(found))}
    settings: dict[str, Any] = {"live-variants": list(filter(kinds.get, kinds))}
    if publish == "pypi":
        settings["local-label"] = "none"
        settings["distribution-name"] = f"{found.project.name or 'library'}-{{variant}}"
    if switch := found.setup_py.cuda_switch:
        settings["overrides"] = [{"select": "variant:cu*", "environment": switch}]
    return settings


def _build_settings(found: Survey, publish: str) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    claims = {"pure": not found.compiled, "abi3": found.abi3, "stable-abi": found.stable_abi}
    if any(claims.values()):
        settings["build-once"] = list(filter(claims.get, claims))
    if found.stable_abi and found.oldest_torch:
        settings["torch-version"] = [found.oldest_torch, "latest"]
    if not found.compiled:
        # Otherwise a variant that is named only for its tests gets a labelled copy of the wheel.
        settings["local-label"] = "none"
    elif found.cuda:
        settings |= _cuda_settings(found, publish)
    elif publish == "index":
        settings["local-label"] = "variant"
    if found.rust:
        settings["packages"] = ["rust"]
    if found.companions:
        settings["companions"] = found.companions
    return settings | needs.of_build(found.project, found.setup_py)


def settings(
    found: Survey,
    publish: str,
    *,
    docs: bool,
    jobs: Sequence[WorkflowJob] = (),
    migration: Migration | None = None,
) -> dict[str, Any]:
    """The settings to write. What was carried over outranks what init guesses."""
    project = found.project
    carried = migration.settings if migration else {}
    chosen = _build_settings(found, publish)
    if found.tests:
        chosen["test-command"] = " ".join(
            ["pytest", *(f"{{project}}/{e}" for e in found.tests.split())]
        )
    overrides = [*chosen.get("overrides", ()), *carried.get("overrides", ())]
    chosen |= carried | ({"overrides": overrides} if overrides else {})
    if any("+" in each for each in chosen.get("torch-version", ())):
        chosen.pop("live-variants", None)
    if switch := found.setup_py.build_switch:
        chosen["environment"] = carried.get("environment", {}) | switch
    if found.tests and re.search(r"\b(pytest|unittest)\b", chosen["test-command"]):
        in_ci = from_workflows.installed_for(TESTS, jobs, project.directory)
        chosen |= needs.of_tests(project, found.tests, in_ci, carried)
    if docs and found.docs.folder:
        chosen["docs-dir"] = found.docs.folder
    if docs and not any(re.match("docs-(req|extras|groups)", key) for key in carried):
        in_ci = from_workflows.installed_for(DOCS, jobs, project.directory)
        chosen |= needs.of_docs(project, in_ci)
    return chosen


def _select_gpu(run: Run) -> str:
    """The cells for that runner. One of your own must not get pull requests that it did not."""
    events = {"push" if each == "tag" else each for each in run.occasions}
    known = sorted(
        events & {"pull_request", "merge_group", "push", "schedule", "workflow_dispatch"}
    )
    return f"event:{','.join(known)};variant:cu*" if known else ""


def for_gpus(found: Survey, runs: Sequence[Run], chosen: dict[str, Any], *, needed: bool) -> None:
    """Give CUDA cells the old GPU runner, and keep a suite that needs a GPU off the others."""
    entries = []
    keys = ("test-command", "test-shards") if needed else ()
    suite = {key: chosen.pop(key) for key in keys if key in chosen}
    run = suites.gpu_runner(runs)
    if run and (select := _select_gpu(run)) and (found.cuda or run.variant.startswith("cu")):
        entries.append({"select": select, "test-runner": run.runner.split(","), **suite})
        if not found.cuda:
            chosen["test-variant"] = [run.variant]
    if entries:
        chosen["overrides"] = [*chosen.get("overrides", ()), *entries]


def for_pull_requests(chosen: dict[str, Any]) -> None:
    """Have a pull request compile only the oldest and the newest architecture."""
    entries = chosen.get("overrides", [])
    # A GPU that tests pull requests needs the code for its own architecture.
    if "event:pull_request" in str(entries) or ",pull_request" in str(entries):
        return
    ends = ["oldest", "newest"]
    if named := chosen.get("cuda-architectures"):
        ordered = sorted(named, key=lambda each: float(re.sub(r"[^\d.]", "", each)))
        ends = [ordered[0], ordered[-1]] if len(named) > 2 else []
    if ends:
        entry = {"select": "event:pull_request;variant:cu*", "cuda-architectures": ends}
        chosen["overrides"] = [*entries, entry]


def for_merging(found: Survey, chosen: dict[str, Any], migration: Migration) -> None:
    """One wheel with no label, in the place of one for each torch and variant."""
    axes = {"torch": not found.stable_abi, "cuda": found.cuda}
    if not (found.compiled and any(axes.values())):
        raise BadInputError(
            "There is nothing to merge: one build of this project serves every torch.",
            fix="Leave out --merge.",
        )
    chosen["merge"] = list(filter(axes.get, axes))
    chosen.pop("local-label", None)
    migration.carried.pop("local-label", None)
    other_systems.keep_to_linux(chosen, migration)
    if "{variant}" in chosen.get("distribution-name", ""):
        del chosen["distribution-name"]
    if axes["torch"] and len(chosen.get("torch-version", ())) < 2:
        chosen["torch-version"] = ["all" if found.oldest_torch else f"all>={_MERGED_FROM}"]


def where_to_publish(found: Survey, runs: Sequence[Run]) -> str:
    if not found.cuda:
        return "pypi"
    return "index" if any(run.did("s3", "test-infra") for run in runs) else "github"
