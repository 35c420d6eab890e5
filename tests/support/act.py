"""Runs a push with act, for what GitHub's runner cannot do without Docker: jobs in containers."""

import json
import re
import shutil
import subprocess

from support import stand_ins
from support.real_runner.worker import TOKEN, Leg
from support.workflows import OWN, RUNNERS, Run


def _adapt(ci):
    """act leaves job.container.id empty, and reads no credentials that are one expression."""
    action = ci.tree / "actions/prepare-host/action.yml"
    text = action.read_text()
    assert "${{ job.container.id }}" in text
    action.write_text(text.replace("${{ job.container.id }}", "stand-in"))
    for path in ci.tree.glob(".github/workflows/*.yml"):
        path.write_text(re.sub(r"(?m)^ +credentials: \$.*\n", "", path.read_text()))


def _mappings(ci):
    """act would fetch any action that is not mapped. A bare image has no Node for the libraries."""
    stand_ins.write(folder := ci.folder / "stand-ins")
    found = {OWN: ci.tree}
    for path in ci.tree.rglob("*.yml"):
        for name, ref in re.findall(r"uses: ([\w-]+/[\w-]+)\S*@(\S+)", path.read_text()):
            if (folder / name).exists():
                found[f"{name}@{ref}"] = folder / name
    return [f"--local-repository={used}={path}" for used, path in found.items()]


def _legs(output):
    by_job = {}
    for entry in (json.loads(line) for line in output.split("\n") if line.startswith('{"')):
        by_job.setdefault(entry.get("job"), []).append(entry)
    for entries in by_job.values():
        results = [e["jobResult"] for e in entries if e.get("jobResult") in ("success", "failure")]
        outputs = {e["name"]: e["arg"] for e in entries if e.get("command") == "set-output"}
        log = "".join(f"{entry['msg'].rstrip()}\n" for entry in entries)
        if results:
            yield Leg(entries[0]["jobID"], None, results[-1], log, outputs=outputs)


def push(ci, repository, env):
    ci.runs += 1
    _adapt(ci)
    ref, event = "refs/heads/main", ci.folder / "event.json"
    event.write_text(json.dumps(ci.payload(repository, "push", ref, ())))
    context = {"GITHUB_REF": ref, "GITHUB_REPOSITORY": repository.name, "GITHUB_RUN_ATTEMPT": 1}
    context |= {"GITHUB_RUN_ID": ci.runs, "SHA_REF": repository.git("rev-parse", "HEAD")}
    machine = ci.machine({"ACT_DISABLE_VERSION_CHECK": "1", **env})
    command = [shutil.which("act"), "push", "--json", f"--eventpath={event}", *_mappings(ci)]
    command += ["--action-offline-mode", "--container-daemon-socket=-", "--no-skip-checkout"]
    command += ["--pull=false", "--no-cache-server", "--artifact-server-addr=127.0.0.1"]
    command += ["--cache-server-addr=127.0.0.1", f"--action-cache-path={ci.folder / 'jobs'}"]
    command += [f"--platform={label}=-self-hosted" for label in RUNNERS]
    command += [f"--env={name}={value}" for name, value in context.items()]
    finished = subprocess.run(
        [*command, f"--secret=GITHUB_TOKEN={TOKEN}"],
        cwd=repository.path,
        env={name: str(value) for name, value in machine.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    output = finished.stdout.decode(errors="replace")
    legs = list(_legs(output))
    assert legs, output
    return ci.judged(Run(finished.returncode, legs, ci.store, ci.runs), succeeds=True)
