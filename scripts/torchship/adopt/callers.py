"""The caller workflows of workflows/, fitted to one repository."""

from __future__ import annotations

import fnmatch
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torchship.adopt import triggers
from torchship.adopt.migration import is_on, table
from torchship.adopt.old_workflows import WorkflowJob
from torchship.adopt.runs import SECRET
from torchship.core.errors import BadInputError

Inputs = Mapping[str, str | bool]

# The caller that holds each kind of publishing job, and the job it follows there.
_PUBLISHERS = {
    "pypi": ("trusted-publishing.yml", "wheels"),
    "token": ("nightly-wheels.yml", "wheels"),
    "index": ("variant-wheels.yml", "build"),
    "github": ("github-only.yml", "wheels"),
}
_CONCURRENCY = """\
# A newer run cancels an older one, but never a release.
concurrency:
  group: torchship-${{ github.workflow_ref }}-${{ github.event_name }}-${{ GROUP || github.run_id }}
  cancel-in-progress: true
"""
_COVERAGE = """\
  coverage:
    needs: wheels
    if: ${{ !cancelled() && needs.wheels.result == 'success' }}
    runs-on: ubuntu-latest
    steps:
      - uses: CHECKOUT
        with:
          persist-credentials: false
      - uses: DOWNLOAD
        with:
          name: ${{ needs.wheels.outputs.coverage-artifact }}
"""
_RELEASE = """\
  release:
    needs: [wheels, publish]
    if: >-
      !cancelled() && needs.wheels.result == 'success' && needs.publish.result == 'success'
      && github.ref_type == 'tag'
    uses: torchship/actions/.github/workflows/publish.yml@v1
    permissions:
      contents: write
    with:
      release: true
      artifacts: ${{ needs.wheels.outputs.artifacts }}
      matrix: ${{ needs.wheels.outputs.matrix }}
"""


def _template(name: str) -> str:
    """A caller's text. An installed package holds the callers; a checkout has them at its root."""
    here = Path(__file__).resolve()
    packaged = here.with_name("callers")
    folder = packaged if packaged.is_dir() else here.parents[3] / "workflows"
    return (folder / name).read_text(encoding="utf-8")


def _scalar(text: str | bool) -> str:
    if isinstance(text, bool):
        return json.dumps(text)
    if "${{" in text:
        raise BadInputError(f"GitHub would read {text!r} as an expression.", fix="Rename it.")
    keyword = text.lower() in ("true", "false", "null", "yes", "no", "on", "off")
    plain = re.fullmatch(r"[A-Za-z_][\w./-]*", text) and not keyword
    return text if plain else json.dumps(text, ensure_ascii=False)


@dataclass
class Caller:
    """What a new workflow is to do.

    `also_publishes` holds the events that publish besides a tag. With no `pypi_secret`, PyPI is
    to trust the workflow.
    """

    events: triggers.Events
    inputs: dict[str, str | bool]
    cancels_pushes: bool = False
    publish: str = "none"
    to_pypi: bool = False
    had_upload: bool = False
    pypi_secret: str = ""
    environment: str = ""
    also_publishes: set[str] = field(default_factory=set)
    secrets: dict[str, str] = field(default_factory=dict)
    coverage_step: dict[str, Any] = field(default_factory=dict)
    lint_jobs: dict[WorkflowJob, str] = field(default_factory=dict)
    deploys: bool = False
    previews: bool = False


def _block(value: dict[str, Any], indent: int) -> str:
    """A mapping as YAML, with each list on one line."""
    lines = []
    for key, each in value.items():
        start = f"{' ' * indent}{_scalar(key)}:"
        if isinstance(each, dict):
            lines.append(f"{start}\n{_block(each, indent + 2)}")
        elif isinstance(each, list):
            items = (json.dumps(e) if isinstance(e, dict) else _scalar(e) for e in each)
            lines.append(f"{start} [{', '.join(items)}]\n")
        else:
            is_code = "${{" in str(each)
            lines.append(f"{start} {json.dumps(each) if is_code else _scalar(each)}\n")
    return "".join(lines)


def _fitted(name: str, events: triggers.Events, inputs: Inputs) -> str:
    """The caller with these events, and with `inputs` for the workflow of its own name."""
    text = re.sub(r"(?m)^on:\n(  .*\n)+", lambda _: f"on:\n{_block(events, 2)}", _template(name))
    lines = "".join(f"      {key}: {_scalar(value)}\n" for key, value in inputs.items())
    call = f"/.github/workflows/{name}@v1\n"
    return text.replace(call, f"{call}    with:\n{lines}") if inputs else text


def _job(caller: str, name: str) -> str:
    job = re.search(rf"^(  #.*\n)*  {name}:\n(    .*\n|\n)+", _template(caller), re.MULTILINE)
    assert job, f"{caller} has no job named {name}"
    return job[0].rstrip() + "\n"


def publishing_job(publish: str, after: str = "wheels") -> str:
    caller, builder = _PUBLISHERS[publish]
    return re.sub(rf"\b(needs: |needs\.){builder}\b", rf"\g<1>{after}", _job(caller, "publish"))


def _publishing(caller: Caller) -> str:
    with_token = caller.to_pypi and (caller.pypi_secret or caller.publish != "pypi")
    job = publishing_job("token" if with_token and caller.publish == "pypi" else caller.publish)
    if with_token:
        given = {"pypi-sdist": True} if caller.publish != "pypi" else {}
        named = {"environment": caller.environment} if caller.environment else {}
        job = job.partition("    secrets:\n")[0] + _block({**given, **named}, 6)
        name = caller.pypi_secret or "PYPI_TOKEN"
        job += f"    secrets:\n      pypi-token: ${{{{ secrets.{name} }}}}\n"
    elif caller.environment:
        job = job.replace("environment: pypi", f"environment: {_scalar(caller.environment)}")
    guard = " && github.event_name != 'schedule'"
    job = job.replace(guard, "")
    if "schedule" in caller.also_publishes:
        job, guard = re.sub(r" *# A scheduled.*\n", "", job), ""
    # A push to that branch is a nightly to publish, which the old jobs may only have tested.
    if any(fnmatch.fnmatchcase("nightly", each) for each in caller.events["push"]["branches"]):
        job = re.sub(r" Remove the last test.*", " So does a push to the branch nightly.", job)
        guard += "\n      && (github.event_name != 'push' || github.ref_name != 'nightly')"
    return job.replace("publish == 'true'", f"publish == 'true'{guard}")


def _coverage(step: dict[str, Any]) -> str:
    download = re.search(r"actions/download-artifact@.*", _template("trusted-publishing.yml"))
    assert download
    secret = SECRET.search(str(step))
    given: dict[str, str | bool] = {"token": secret[0]} if secret else {}
    if is_on(table(step.get("with")).get("fail_ci_if_error")):
        given["fail_ci_if_error"] = True
    upload = _block({"uses": str(step["uses"]), "with": {"files": "coverage.lcov", **given}}, 8)
    # Codecov matches the report's paths with the repository's files.
    checkout = re.search(r"actions/checkout@.*", _template("variant-wheels.yml"))
    assert checkout
    job = _COVERAGE.replace("DOWNLOAD", download[0]).replace("CHECKOUT", checkout[0])
    return f"{job}      - {upload.lstrip()}"


def wheels(caller: Caller) -> str:
    events, inputs = dict(caller.events), dict(caller.inputs)
    if caller.publish != "none":
        inputs["sdist"] = True
    if by_hand := "workflow_dispatch" in caller.also_publishes:
        switch = {"description": "Publish the wheels", "type": "boolean", "default": False}
        events["workflow_dispatch"] = {"inputs": {"publish": switch}}
    text = _fitted("wheels.yml", events, inputs)
    group = (
        "github.ref_type == 'branch' && github.ref"
        if caller.cancels_pushes
        else "github.event.pull_request.number"
    )
    text = text.replace("\njobs:\n", f"\n{_CONCURRENCY.replace('GROUP', group)}jobs:\n")
    text += "      publish: ${{ inputs.publish == true }}\n" * by_hand
    if caller.secrets:
        lines = "".join(f"        {name}={value}\n" for name, value in caller.secrets.items())
        text += f"    secrets:\n      test-secret-variables: |\n{lines}"
    jobs = [_coverage(caller.coverage_step)] if caller.coverage_step else []
    if caller.lint_jobs:
        names = ", ".join(job.name for job in caller.lint_jobs)
        text = text.replace("\n  wheels:\n", f"\n  wheels:\n    needs: [{names}]\n")
        jobs += caller.lint_jobs.values()
    if "schedule" in events:
        jobs.append(_job("watch-nightly.yml", "keep-alive"))
    if caller.publish != "none":
        jobs += [_publishing(caller), *([] if caller.publish == "github" else [_RELEASE])]
    return "\n".join([text, *jobs])


def docs(caller: Caller) -> str:
    text = _fitted("docs.yml", caller.events, caller.inputs)
    # A manual run may be on any branch, and so may a push if the old workflow built them all.
    usual = "github.event_name == 'push'"
    if (
        caller.events["push"]["branches"][1:]
        or "**" in caller.events["push"]["branches"]
        or "workflow_dispatch" in caller.events
    ):
        text = text.replace(usual, "github.ref_name == github.event.repository.default_branch")
    if not caller.deploys:
        text = re.sub(r"(?m)^#.*deployed.*\n", "", text.partition("\n  deploy:")[0])
    if "schedule" in caller.events:
        text += "\n" + _job("watch-nightly.yml", "keep-alive")
    if caller.previews:
        text += "\n" + _job("docs-with-previews.yml", "preview")
    return text


def nightly_watch(inputs: Inputs) -> str:
    lines = _block(dict(inputs), 6)
    call = "/watch-nightly.yml@v1\n"
    return _template("watch-nightly.yml").replace(
        call, f"{call}    with:\n{lines}" if lines else call
    )
