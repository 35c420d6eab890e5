"""What only GitHub's server enforces, and this project's own rules, checked on the YAML."""

import functools
import re

import yaml

from support import ROOT, stand_ins

OWN = "torchship/actions"
RUNS_LIBRARY_CODE = {
    "wheels",
    "build-wheel",
    "test-wheel",
    "build-docs",
    "build-pytorch",
    "generate-matrix",
    "filter-matrix",
    "bisect",
}
PUBLISHES = {
    "publish-pypi",
    "publish-index",
    "publish-release",
    "deploy-docs",
    "deploy-pages",
    "report-nightly",
}
SECRETS_FOR_LIBRARY_CODE = {
    "build-secret",
    "test-secret",
    "test-secret-variables",
    "repository-token",
    "compiler-cache-password",
}
# One line of JSON in a quoted here-document stays text.
JSON_ON_STDIN = re.compile(r" <<'INPUT'\n\$\{\{ toJSON\(inputs\.[\w-]+\) \}\}\nINPUT\n\Z")
TOKEN_NAMES = {"token", "password", "TORCHSHIP_TOKEN"}
# Any other secret may be a key file, and GitHub masks each line of one, such as `{`.
ONE_LINE_SECRET = re.compile(r"(?i).*token|R2_\w+")
JSON_OUTPUTS = re.compile(
    r"\.outputs\.([\w-]*matrix|wheels|cells?|publish-artifacts|report)(?![\w-])"
)
REQUIRED_CHECKS = {"gate", "report", "passed"}
LEVELS = ("none", "read", "write")


def parse(text):
    """Every scalar stays text, as `on` and `3.10` must."""
    return yaml.load(text, Loader=yaml.BaseLoader)


@functools.cache
def _read(path):
    return parse(path.read_text())


def interface(workflow):
    """A reusable workflow's inputs, secrets and outputs; None for any other."""
    triggers = workflow.get("on")
    if isinstance(triggers, dict) and "workflow_call" in triggers:
        return triggers["workflow_call"] or {}
    return None


def own_target(uses):
    """The file that a `uses:` leads to in the release tree, or None for somebody else's."""
    if uses.startswith("$/"):
        path = uses[2:]
    elif found := re.fullmatch(rf"{OWN}(?:/([^@]+))?@.+", uses):
        path = found[1] or "."
        path = path if "/" in path or path == "." else f"actions/{path}"
    else:
        return None
    return ROOT / path if path.endswith(".yml") else ROOT / path / "action.yml"


def _own_actions(steps):
    targets = filter(None, (own_target(step.get("uses", "")) for step in steps))
    return {"wheels" if target.parent == ROOT else target.parent.name for target in targets}


def _check_given(given, declared, what):
    for name in given.keys() - declared.keys():
        yield f"there is no {what} {name}"
    for name, entry in declared.items():
        entry = entry or {}
        if entry.get("required") == "true" and "default" not in entry and name not in given:
            yield f"the {what} {name} is required"


def _declared(uses):
    """The inputs and outputs of an action, or None if it is unknown."""
    if target := own_target(uses):
        action = _read(target) if target.is_file() else None
        return action and (action.get("inputs", {}), action.get("outputs", {}))
    inputs, outputs = stand_ins.ACTIONS.get(uses.partition("@")[0], (None, None))
    required = {True: {"required": "true"}, False: {}}
    return inputs and ({name: required[it is None] for name, it in inputs.items()}, outputs)


def _check_reference(uses, inside):
    if uses.startswith("./"):
        yield f"{uses} would be looked for in the caller's workspace"
    elif uses.startswith("$/"):
        if not inside or uses == "$/" or "@" in uses:
            yield f"{uses} cannot be resolved here"
    elif own_target(uses):
        if inside or not re.search(r"@v1(\.\d+\.\d+)?$", uses):
            yield f"{uses} is not the right version: use $/ inside the project and @v1 outside"
    elif not re.search(r"@[0-9a-f]{40}$", uses):
        yield f"{uses} is not pinned to a commit"


def _check_steps(steps, surroundings, inside):
    for step in steps:
        if "${{" in JSON_ON_STDIN.sub("", step.get("run", "")):
            yield "an expression is pasted into a script; pass it through env"
        if "$GITHUB_ACTION_PATH" in step.get("run", "") and not step["run"].startswith("exec "):
            yield "without exec, the runner's signals reach only the shell"
        if re.search(r"toJSON\(matrix\)|inputs\.cell\b", str(step.get("env"))):
            yield "a row may be too long for a variable; pass it on standard input"
        if "github.action_path" in str(step):
            yield "github.action_path is wrong in a container; use $GITHUB_ACTION_PATH"
        if not (uses := step.get("uses")):
            continue
        yield from _check_reference(uses, inside)
        if not (declared := _declared(uses)):
            yield f"{uses} does not exist, or has no stand-in that lists its inputs"
            continue
        given = step.get("with", {})
        yield from (f"{uses}: {each}" for each in _check_given(given, declared[0], "input"))
        read = re.findall(rf"steps\.{step.get('id')}\.outputs\.([\w-]+)", str(surroundings))
        yield from (f"{uses} has no output {name}" for name in set(read) - set(declared[1]))
        keeps_token = given.get("persist-credentials") != "false"
        if uses.startswith("actions/checkout@") and keeps_token:
            yield "checkout leaves its token on disk"


def _grant(workflow, job):
    """None where the job takes whatever its caller, or the repository's settings, give."""
    grant = job.get("permissions", workflow.get("permissions"))
    return {"all": grant.removesuffix("-all")} if isinstance(grant, str) else grant


def _check_call(workflow, job, inside):
    uses = job["uses"]
    yield from _check_reference(uses, inside)
    target = own_target(uses)
    if not (target and target.is_file() and (offered := interface(_read(target))) is not None):
        yield f"{uses} is not a reusable workflow of this project"
        return
    given, secrets = job.get("with", {}), job.get("secrets", {})
    if secrets == "inherit":
        yield "every secret is handed over"
        secrets = {}
    yield from _check_given(given, offered.get("inputs", {}), "input")
    yield from _check_given(secrets, offered.get("secrets", {}), "secret")
    grant = _grant(workflow, job)
    if grant is None:
        return
    asked = [_grant(_read(target), called) or {} for called in _read(target)["jobs"].values()]
    if "aws-role" in given:
        asked.append({"id-token": "write"})
    for scope, level in {pair for each in asked for pair in each.items()}:
        if LEVELS.index(grant.get(scope, grant.get("all", "none"))) < LEVELS.index(level):
            yield f"{uses} needs {scope}: {level}, which is not granted"


def _check_privilege(workflow, job, whole):
    actions = _own_actions(job["steps"])
    reusable = interface(workflow) is not None
    if "keep-alive" in actions and _grant(workflow, job) != {"actions": "write"}:
        yield "keep-alive needs actions: write, and nothing else"
    if not actions & RUNS_LIBRARY_CODE:
        return
    grant = _grant(workflow, job)
    if (grant is None and whole) or "write" in (grant or {}).values():
        yield "it runs the library's code, and is not read-only"
    if actions & PUBLISHES:
        yield "it both runs the library's code and publishes"
    # The runner logs in to the registry, and no step sees that.
    seen = [{**job, "container": None}, workflow.get("env")]
    secrets = set(re.findall(r"secrets\.([\w-]+)", str(seen)))
    if reusable and (others := secrets - SECRETS_FOR_LIBRARY_CODE):
        yield f"it runs the library's code, and sees {', '.join(sorted(others))}"


def _needed_by_targets(given, secrets):
    needed = {"id-token"} if "aws-role" in given else set()
    if "provenance" in given:
        needed |= {"id-token", "attestations"}
    if "release" in given and "release-token" not in secrets:
        needed.add("contents")
    if "branch" in given and not {"token", "ssh-key"} & set(secrets):
        needed.add("contents")
    return needed


def _needed_to_publish(job):
    """The scopes that a job which publishes wheels must write to, or None for any other job."""
    if own_target(job.get("uses", "")) == ROOT / ".github/workflows/publish.yml":
        return _needed_by_targets(job.get("with", {}), job.get("secrets", {}))
    steps = job.get("steps", [])
    if not _own_actions(steps) & {"publish-pypi", "publish-index", "publish-release"}:
        return None
    needed = set()
    for step in steps:
        given = step.get("with", {})
        on_own_branch = "branch" in given and not {"token", "ssh-key"} & given.keys()
        if _own_actions([step]) == {"publish-release"} or on_own_branch:
            needed.add("contents")
        if step.get("uses", "").startswith("actions/attest@"):
            needed |= {"id-token", "attestations"}
        names = {*given, *step.get("env", {}), *job.get("env", {})}
        trusted = _own_actions([step]) == {"publish-pypi"} and given.get("dry-run") != "true"
        if "role-to-assume" in given or (trusted and not names & TOKEN_NAMES):
            needed.add("id-token")
    return needed


def _check_publisher(workflow, job):
    needed, grant = _needed_to_publish(job), _grant(workflow, job)
    if needed is None:
        return
    if interface(workflow) is not None:
        if grant is not None:
            yield "it must inherit its caller's permissions"
        if any(step.get("uses", "").startswith("actions/checkout@") for step in job["steps"]):
            yield "it publishes, and checks out the library"
    elif grant is not None:
        written = {scope for scope, level in grant.items() if level == "write"}
        yield from (f"publishing needs {scope}: write" for scope in needed - written)
        yield from (f"its target does not need {scope}: write" for scope in written - needed)


def needs(job):
    listed = job.get("needs", [])
    return [listed] if isinstance(listed, str) else listed


def is_required_check(name, job):
    return job.get("name", name) in REQUIRED_CHECKS and bool(needs(job))


def _check_outputs(workflow, name, job):
    parsed = re.search(rf"fromJSON\(needs\.{name}\.outputs", str(workflow))
    if "steps" in job and (parsed or JSON_OUTPUTS.search(str(job.get("outputs")))):
        secrets = set(re.findall(r"secrets\.([\w-]+)", str([job, workflow.get("env")])))
        if any(step.get("with", {}).get("escape-matrices") == "true" for step in job["steps"]):
            secrets.discard("build-secret")
        for secret in sorted(each for each in secrets if not ONE_LINE_SECRET.fullmatch(each)):
            yield f"it hands on JSON, which the secret {secret} could mask"


def _follows_a_call(jobs, job):
    """A job that a snippet leaves out may be a call."""
    return any(
        name not in jobs or "uses" in jobs[name] or _follows_a_call(jobs, jobs[name])
        for name in needs(job)
    )


def _check_order(workflow, name, job):
    condition = job.get("if", "")
    if re.search(r"\.outputs\.[\w-]+ [!=]= \\?'0\\?'", str(job)):
        yield "an output that is missing equals '0'; use > 0 or startsWith"
    if is_required_check(name, job):
        if "always()" not in condition:
            yield "a required check that is skipped counts as passed; use always()"
    elif _follows_a_call(workflow["jobs"], job) and "always()" not in condition:
        asked = all(f"needs.{each}.result" in condition for each in needs(job))
        if "!cancelled()" not in condition or not asked:
            yield (
                "a job that is skipped inside a call might skip it; "
                "use !cancelled() and test the result of each job that it needs"
            )


def _check_job(workflow, job, inside, whole):
    yield from _check_publisher(workflow, job)
    strategy = job.get("strategy", {})
    # The builds do whatever a shard leaves undone, and they are judged.
    is_shard = any("compile-shard" in step.get("with", {}) for step in job.get("steps", ()))
    if "continue-on-error" in job and not is_shard:
        yield "continue-on-error makes a failed run look green"
    if inside and "matrix" in strategy and strategy.get("fail-fast") != "false":
        yield "one failure would stop the other cells"
    if inside and "fromJSON" in str(strategy.get("matrix")) and "count" not in job.get("if", ""):
        yield "an empty matrix would fail the run; guard it with a count"
    if "uses" in job:
        yield from _check_call(workflow, job, inside)
        return
    yield from _check_steps(job["steps"], job, inside)
    yield from _check_privilege(workflow, job, whole)
    if inside and "container" in job and job["steps"][0].get("uses") != "$/actions/prepare-host":
        yield "it may run in a bare container, so it must start with prepare-host"
    if interface(workflow) is not None and "credentials" not in job.get(
        "container", ["credentials"]
    ):
        yield "its image cannot be a private one"


def _check_declarations(declared, body):
    for kind in ("inputs", "secrets", "outputs"):
        for name, entry in declared.get(kind, {}).items():
            if not (entry or {}).get("description"):
                yield f"{kind}.{name} has no description"
            if kind != "outputs" and not re.search(rf"\b{kind}\.{name}(?![\w-])", body):
                yield f"{kind}.{name} is ignored"
    for name in set(re.findall(r"\binputs\.([\w-]+)", body)) - set(declared.get("inputs", {})):
        yield f"inputs.{name} is not declared"


def problems(text, *, inside=False, whole=True):
    """`inside` is for this project's own files. A snippet that is not `whole` may omit grants."""
    document = parse(text)
    if "runs" in document:
        found = list(_check_declarations(document, str(document["runs"])))
        return [*found, *_check_steps(document["runs"]["steps"], document, inside)]
    found = []
    if (offered := interface(document)) is not None:
        found += _check_declarations(offered, str({**document, "on": offered.get("outputs")}))
    steps = [step for job in document["jobs"].values() for step in job.get("steps", ())]
    scheduled = whole and isinstance(document["on"], dict) and "schedule" in document["on"]
    if scheduled and "keep-alive" not in _own_actions(steps):
        found.append("GitHub turns its schedule off after 60 quiet days; add keep-alive")
    for name, job in document["jobs"].items():
        faults = [
            *_check_job(document, job, inside, whole),
            *_check_outputs(document, name, job),
            *_check_order(document, name, job),
        ]
        found += [f"{name}: {each}" for each in faults]
        if whole and offered is None and _grant(document, job) is None:
            found.append(f"{name}: its permissions are left to the repository's settings")
    return found
