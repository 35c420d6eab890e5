"""Hands one job to GitHub's `Runner.Worker`, which takes it as JSON on a pipe."""

import base64
import json
import os
import re
import shutil
import struct
import subprocess
import tempfile
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from support import DEV_DIR
from support.real_runner.scheduler import MAPPING, Job, Outcome, Token, condition, fields
from support.real_runner.services import Message, Received, Services

INSTALLED = DEV_DIR / "runner/lib/actions-runner"
TOKEN = "github-token"
_NEW_JOB, _CANCEL = 1, 2
_RESULTS = {"succeeded": "success", "failed": "failure", "canceled": "cancelled"}
# The runner calls it last. Only its files tell what each step wrote as outputs.
_HOOK = """\
cd "$RUNNER_TEMP/_runner_file_commands"
ls -rt | grep ^set_output_ | xargs cat >"$RUNNER_TEMP/../outputs"
"""
_OUTPUT = re.compile(r"^([^=\n]+?)(?:<<(.+)\n((?s:.*?))\n?^\2|=(.*))$", re.MULTILINE)


@dataclass(frozen=True)
class Leg:
    """A job that ran. `outputs` are those of all its steps, and a later step's value wins."""

    job: str
    matrix: Any
    result: str
    log: str = ""
    summary: str = ""
    outputs: Mapping[str, str] = field(default_factory=dict)


def _mapping(values: Mapping[str, Token]) -> Token:
    pairs = [{"Key": key, "Value": value} for key, value in values.items() if value is not None]
    return {"type": MAPPING, "map": pairs}


def _context(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {"t": 2, "d": [{"k": key, "v": _context(each)} for key, each in value.items()]}
    return {"t": 1, "a": list(map(_context, value))} if isinstance(value, list) else value


def _reference(uses: str | None) -> Message:
    if not uses:
        return {"type": "script"}
    if uses.startswith("./"):
        return {"type": "repository", "repositoryType": "self", "path": uses}
    # This version of the runner does not know `$/`, which only our own workflows still have here.
    place, _, ref = re.sub(r"^\$/(.*)", r"torchship/actions/\1@v1", uses).partition("@")
    owner, name, *path = place.split("/")
    where = {"name": f"{owner}/{name}", "ref": ref, "path": "/".join(path)}
    return {"type": "repository", "repositoryType": "GitHub", **where}


def _step(number: int, token: Token) -> Message:
    step = fields(token)
    script = {"script": step.get("run"), "shell": step.get("shell")}
    script["workingDirectory"] = step.get("working-directory")
    return {
        "type": "action",
        "id": str(uuid.uuid4()),
        **dict.fromkeys(("name", "contextName"), step.get("id", f"__{number}")),
        "displayNameToken": step.get("name"),
        "condition": condition(step.get("if")),
        "continueOnError": step.get("continue-on-error"),
        "timeoutInMinutes": step.get("timeout-minutes"),
        "environment": step.get("env"),
        "reference": _reference(step.get("uses")),
        "inputs": step.get("with") if "uses" in step else _mapping(script),
    }


def _message(job: Job, url: str) -> Message:
    plan, own = str(uuid.uuid4()), str(uuid.uuid4())
    claims = json.dumps({"scp": f"Actions.Results:{plan}:{own}"}).encode()
    token = f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.unsigned"
    settings = {
        "system.github.token": TOKEN,
        "system.github.job": job.id,
        # On GitHub's own runners, a job may use up the cache that the tests share.
        "system.runnerEnvironment": "self-hosted",
        "system.github.launch_endpoint": url,
        "system.github.results_endpoint": url,
        "actions_uses_cache_service_v2": "true",
        "DistributedTask.NewActionMetadata": "true",
        "DistributedTask.UploadStepSummary": "true",
    }
    # A job gets, and so masks, only the secrets that it names.
    named = re.findall(r"secrets\.([\w-]+)", json.dumps([job.tokens, job.workflow.get("env")]))
    secrets = {name: job.secrets[name] for name in named if job.secrets.get(name)}
    variables: Message = {name: {"value": value} for name, value in settings.items()}
    for name, value in {**secrets, "github_token": TOKEN}.items():
        variables[name] = {"value": value, "isSecret": True}
    connection = {
        "name": "SystemVssConnection",
        "url": url,
        "authorization": {"scheme": "OAuth", "parameters": {"AccessToken": token}},
        "data": {"ResultsServiceUrl": url, "CacheServerUrl": url},
    }
    if container := job.tokens.get("container"):
        # This version of the runner refuses empty options, which later ones take.
        container = _mapping({**fields(container), "options": None})

    def inherited(key: str) -> list[Token]:
        return [each[key] for each in (job.workflow, job.tokens) if key in each]

    return {
        "messageType": "RunnerJobRequest",
        "requestId": 1,
        "jobId": own,
        "jobName": job.id,
        "jobDisplayName": job.title,
        "plan": {"planId": plan, "planType": "actions", "version": 20},
        "timeline": {"id": str(uuid.uuid4())},
        "resources": {"endpoints": [connection]},
        "variables": variables,
        "contextData": {name: _context(value) for name, value in job.contexts.items()},
        "environmentVariables": inherited("env"),
        "defaults": inherited("defaults"),
        "jobContainer": container,
        "jobOutputs": job.tokens.get("outputs"),
        "steps": [_step(*each) for each in enumerate(job.tokens["steps"]["seq"])],
        "workspace": {},
    }


def _frame(kind: int, text: str = "") -> bytes:
    body = text.encode("utf-16-le")
    return struct.pack("<ii", kind, len(body)) + body


class Worker:
    """A runner of its own, whose jobs work in `folder`. A step that makes `cancel` is cancelled."""

    def __init__(self, folder: Path, services: Services) -> None:
        assert INSTALLED.is_dir(), "GitHub's runner is not installed. scripts/test installs it."
        self._services, self._work, self.cancel = services, folder / "work", folder / "cancel"
        # It keeps its state beside its program, so each test has links to that.
        self._root = Path(tempfile.mkdtemp(prefix="runner-", dir=DEV_DIR))
        shutil.copytree(INSTALLED / "bin", self._root / "bin", copy_function=os.link)
        (self._root / "externals/node20/bin").mkdir(parents=True)
        (self._root / "externals/node20/bin/node").symlink_to(shutil.which("node") or "")
        (self._root / "hook.sh").write_text(_HOOK)
        settings = {"agentName": "tests", "workFolder": str(self._work)}
        settings |= {"serverUrl": services.server.url, "gitHubUrl": "https://github.com"}
        (self._root / ".runner").write_text(json.dumps(settings))

    def remove(self) -> None:
        for folder in (self._root, self._work):
            shutil.rmtree(folder, ignore_errors=True)

    def _wait(self, message: Message, machine: Mapping[str, object]) -> None:
        variables = {name: str(value) for name, value in machine.items()}
        variables["ACTIONS_RUNNER_HOOK_JOB_COMPLETED"] = str(self._root / "hook.sh")
        variables["DOTNET_SYSTEM_GLOBALIZATION_INVARIANT"] = "1"
        # A job is over before optimising the runner's code could pay.
        variables["DOTNET_TieredPGO"] = variables["DOTNET_TC_BackgroundWorkerTimeoutMs"] = "0"
        (theirs, ours), (unread, answers) = os.pipe(), os.pipe()
        command = [self._root / "bin/Runner.Worker", "spawnclient", str(theirs), str(answers)]
        with subprocess.Popen(
            command, env=variables, stdin=subprocess.DEVNULL, pass_fds=(theirs, answers)
        ) as process:
            os.close(theirs)
            with open(ours, "wb") as pipe:
                pipe.write(_frame(_NEW_JOB, json.dumps(message)))
                while process.poll() is None:
                    if self.cancel.exists():
                        self.cancel.unlink()
                        pipe.write(_frame(_CANCEL))
                    pipe.flush()
                    time.sleep(0.02)
        for each in (unread, answers):
            os.close(each)

    def run(self, job: Job, machine: Mapping[str, object]) -> tuple[Outcome, Leg]:
        """`machine` is the runner's whole environment. Each job starts with an empty workspace."""
        image = (job.setting("container") or {}).get("image")
        assert not image, f"{job.title} needs a container, and only act can give it one"
        shutil.rmtree(self._work, ignore_errors=True)
        received = self._services.received = Received()
        self._wait(_message(job, self._services.server.url), machine)
        result = _RESULTS.get(received.completion.get("conclusion", ""), "failure")
        outputs = {n: each["value"] for n, each in received.completion.get("outputs", {}).items()}
        path = self._work / "outputs"
        written = _OUTPUT.findall(path.read_bytes().decode()) if path.exists() else ()
        log = re.sub(
            r"(?m)^\ufeff?\d{4}-[\d-]+T[\d:.]+Z ", "", received.log.decode(errors="replace")
        )
        of_steps = {name: long or short for name, _, long, short in written}
        leg = Leg(job.id, job.contexts["matrix"], result, log, received.summary.decode(), of_steps)
        return Outcome(result, outputs), leg
