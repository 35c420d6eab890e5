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
)
from torchship.adopt.migration import Migration
from torchship.adopt.old_workflows import DOCS, TESTS, WorkflowJob
from torchship.adopt.survey import Survey
from torchship.core import values


def _turns_cuda_off(name: str, value: str) -> bool:
    if re.search(r"(^|_)(NO|DISABLE|WITHOUT|SKIP)_CUDA(_BUILD)?$|ONLY_CPU$|CPU_ONLY$", name):
        return value.lower() in values.TRUE_WORDS
    is_switch = re.search(r"(USE|WITH|ENABLE|BUILD)_CUDA$", name)
    return bool(is_switch) and value.lower() in values.FALSE_WORDS


def migrate(
    found: Survey, jobs: Sequence[WorkflowJob], migration: Migration, *, docs: bool
) -> Survey:
    """Fills `migration`. The result lacks the kinds of variant that the old CI turned off."""
    project = found.project
    from_cibuildwheel.carry(project, jobs, migration)
    kinds = from_test_infra.carry(project.directory, jobs, migration) or {"cpu", "cuda"}
    other_systems.carry(found, jobs, migration)
    from_matrices.carry_pythons(found, jobs, migration)
    from_workflows.carry_variables(project, jobs, migration)
    from_workflows.carry(jobs, migration)
    if docs:
        existing_docs.carry(project.directory, migration)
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
        chosen["test-command"] = f"pytest {{project}}/{found.tests}"
    overrides = [*chosen.get("overrides", ()), *carried.get("overrides", ())]
    chosen |= carried | ({"overrides": overrides} if overrides else {})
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
