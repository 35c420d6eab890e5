"""The caller workflows of workflows/, fitted to one repository."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path

from torchship.core.errors import BadInputError

# The caller that holds each kind of publishing job, and the job it follows there.
_PUBLISHERS = {
    "pypi": ("trusted-publishing.yml", "wheels"),
    "index": ("variant-wheels.yml", "build"),
}


def _template(name: str) -> str:
    """An installed package holds the callers; a checkout has them at its root."""
    here = Path(__file__).resolve()
    packaged = here.with_name("callers")
    folder = packaged if packaged.is_dir() else here.parents[3] / "workflows"
    return (folder / name).read_text(encoding="utf-8")


def _scalar(text: str) -> str:
    if "${{" in text:
        raise BadInputError(f"GitHub would read {text!r} as an expression.", fix="Rename it.")
    keyword = text.lower() in ("true", "false", "null", "yes", "no", "on", "off")
    plain = re.fullmatch(r"[A-Za-z_][\w./-]*", text) and not keyword
    return text if plain else json.dumps(text, ensure_ascii=False)


def _fitted(name: str, branch: str, inputs: Mapping[str, str]) -> str:
    """The caller for this default branch, with `inputs` for the workflow of its own name."""
    pattern = re.sub(r"[+!]", r"\\\g<0>", branch)
    text = _template(name).replace("branches: [main]", f"branches: [{_scalar(pattern)}]")
    lines = "".join(f"      {key}: {_scalar(value)}\n" for key, value in inputs.items())
    call = f"/.github/workflows/{name}@v1\n"
    return text.replace(call, f"{call}    with:\n{lines}") if inputs else text


def _publishing_job(publish: str) -> str:
    name, builder = _PUBLISHERS[publish]
    job = re.search(r"^(  #.*\n)*  publish:\n(    .*\n|\n)+", _template(name), re.MULTILINE)
    assert job, f"{name} has no job named publish"
    return re.sub(rf"\b(needs: |needs\.){builder}\b", r"\1wheels", job[0].rstrip()) + "\n"


def wheels(branch: str, inputs: Mapping[str, str], publish: str) -> str:
    text = _fitted("wheels.yml", branch, inputs)
    return text if publish == "none" else f"{text}\n{_publishing_job(publish)}"


def docs(branch: str, inputs: Mapping[str, str]) -> str:
    return _fitted("docs.yml", branch, inputs)
