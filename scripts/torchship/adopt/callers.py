"""The caller workflows of workflows/, fitted to one repository."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path

from torchship.adopt.repository import Checkout
from torchship.core.errors import BadInputError

Inputs = Mapping[str, str | bool]

# The caller that holds each kind of publishing job, and the job it follows there.
_PUBLISHERS = {
    "pypi": ("trusted-publishing.yml", "wheels"),
    "index": ("variant-wheels.yml", "build"),
    "github": ("github-only.yml", "wheels"),
}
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


def _fitted(name: str, repository: Checkout, inputs: Inputs) -> str:
    """The caller for this default branch, with `inputs` for the workflow of its own name."""
    pattern = re.sub(r"[+!]", r"\\\g<0>", repository.default_branch)
    text = _template(name).replace("branches: [main]", f"branches: [{_scalar(pattern)}]")
    text = text.replace('tags: ["v*"]', f"tags: [{_scalar(repository.tag_pattern)}]")
    lines = "".join(f"      {key}: {_scalar(value)}\n" for key, value in inputs.items())
    call = f"/.github/workflows/{name}@v1\n"
    return text.replace(call, f"{call}    with:\n{lines}") if inputs else text


def _job(caller: str, name: str) -> str:
    job = re.search(rf"^(  #.*\n)*  {name}:\n(    .*\n|\n)+", _template(caller), re.MULTILINE)
    assert job, f"{caller} has no job named {name}"
    return job[0].rstrip() + "\n"


def _publishing_job(publish: str) -> str:
    caller, builder = _PUBLISHERS[publish]
    return re.sub(rf"\b(needs: |needs\.){builder}\b", r"\1wheels", _job(caller, "publish"))


def wheels(repository: Checkout, inputs: Inputs, publish: str) -> str:
    if publish == "none":
        return _fitted("wheels.yml", repository, inputs)
    jobs = [_publishing_job(publish), *([] if publish == "github" else [_RELEASE])]
    return "\n".join([_fitted("wheels.yml", repository, {**inputs, "sdist": True}), *jobs])


def docs(repository: Checkout, inputs: Inputs, *, deploy: bool) -> str:
    text = _fitted("docs.yml", repository, inputs)
    if deploy:
        return text
    building = text.replace(_job("docs.yml", "deploy"), "").rstrip() + "\n"
    return re.sub(r"(?m)^#.*deployed.*\n", "", building)
