"""Stand-ins for other people's actions, which no registry has. They refuse what the real ones do.

Run as a script, this file is the action named by its argument. It needs only the standard library.
On GitHub's runner, github_js/storage.mjs takes the place of its artifact and cache actions.
"""

import fnmatch
import glob
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

_CACHE_OUTPUTS = ["cache-hit", "cache-primary-key", "cache-matched-key"]
# For each action: the inputs that are imitated, with the real defaults (None: required); outputs.
ACTIONS = {
    "actions/checkout": (
        {
            "repository": "${{ github.repository }}",
            "ref": "",
            "token": "${{ github.token }}",
            "path": "",
            "fetch-depth": "1",
            "fetch-tags": "false",
            "filter": "",
            "submodules": "false",
            "lfs": "false",
            "persist-credentials": "true",
        },
        ["commit"],
    ),
    "actions/upload-artifact": (
        {
            "name": "artifact",
            "path": None,
            "if-no-files-found": "warn",
            "retention-days": "",
            "compression-level": "6",
            "overwrite": "false",
            "include-hidden-files": "false",
        },
        [],
    ),
    "actions/download-artifact": (
        {"name": "", "pattern": "", "path": "", "merge-multiple": "false"},
        ["download-path"],
    ),
    "actions/cache/restore": (
        {"path": None, "key": None, "restore-keys": "", "lookup-only": "false"},
        _CACHE_OUTPUTS,
    ),
    "actions/cache/save": ({"path": None, "key": None}, []),
    "aws-actions/configure-aws-credentials": ({"aws-region": None, "role-to-assume": ""}, []),
    "actions/attest": ({"subject-checksums": None}, []),
    "actions/upload-pages-artifact": (
        {"name": "github-pages", "path": None, "include-hidden-files": "false"},
        ["artifact_id"],
    ),
    "codecov/codecov-action": ({"files": None, "token": "", "fail_ci_if_error": "false"}, []),
}


def write(folder, library=None):
    """A repository for each. `library` is the bundle of storage.mjs, which needs Node."""
    for action, (inputs, outputs) in ACTIONS.items():
        (folder / action).mkdir(parents=True, exist_ok=True)
        described = _definition(action)
        shutil.copy(__file__, folder / action / "main.py")
        if library and re.search(r"/(\w+load-artifact|cache/)", action):
            described["outputs"] = {name: {"description": name} for name in outputs}
            described["runs"] = {"using": "node20", "main": "main.mjs"}
            call = f"main({action!r}, {list(inputs)});"
            text = f"import {{ main }} from {library.as_uri()!r};\nawait {call}\n"
            (folder / action / "main.mjs").write_text(text)
        # JSON is YAML.
        (folder / action / "action.yml").write_text(json.dumps(described))


def _definition(action):
    """The stand-in's action.yml, which runs a copy of this file beside it."""
    inputs, outputs = ACTIONS[action]
    python = f"${{STAND_IN_PYTHON:-{sys.executable}}}"
    step = {
        "id": "run",
        "shell": "sh",
        "env": {_variable(name): f"${{{{ inputs.{name} }}}}" for name in inputs},
        "run": f'"{python}" -I -S "$GITHUB_ACTION_PATH/main.py" {action}',
    }
    return {
        "name": action,
        "inputs": {name: {"default": default or ""} for name, default in inputs.items()},
        "outputs": {n: {"value": f"${{{{ steps.run.outputs.{n} }}}}"} for n in outputs},
        "runs": {"using": "composite", "steps": [step]},
    }


def _variable(name):
    return "STAND_IN_INPUT_" + name.upper().replace("-", "_")


def _store(*parts):
    return Path(os.environ["STAND_IN_STORE"], *parts)


def _lines(text):
    return [line.strip() for line in text.splitlines() if line.strip()]


def _flag(inputs, name):
    if inputs[name].lower() not in ("true", "false"):
        sys.exit(f"Input does not meet YAML 1.2 Core Schema specification: {name}")
    return inputs[name].lower() == "true"


def _artifacts(attempt):
    """Names are unique within an attempt, and `overwrite` reaches no earlier one."""
    return _store("artifacts", os.environ["GITHUB_RUN_ID"] + f".{attempt}".removesuffix(".1"))


def _absolute(path):
    return Path(os.path.normpath(Path(os.environ["GITHUB_WORKSPACE"], os.path.expanduser(path))))


def _matches(pattern):
    return [
        Path(p) for p in glob.glob(str(_absolute(pattern)), recursive=True, include_hidden=True)
    ]


def checkout(inputs):
    target = _absolute(inputs["path"])
    if not target.is_relative_to(_absolute("")):
        sys.exit(f"Repository path '{target}' is not under the workspace")
    repository = inputs["repository"] or os.environ["GITHUB_REPOSITORY"]
    own = repository == os.environ["GITHUB_REPOSITORY"]
    ref = inputs["ref"] or (os.environ["GITHUB_SHA"] if own else "HEAD")
    if _flag(inputs, "lfs") and not shutil.which("git-lfs"):
        sys.exit("Unable to locate executable file: git-lfs")
    target.mkdir(parents=True, exist_ok=True)
    for entry in target.iterdir():
        shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()

    def git(*arguments):
        # The real one trusts the folder for its own step, and no longer.
        command = ["git", "-c", f"safe.directory={target}", *arguments]
        finished = subprocess.run(command, cwd=target, stdout=subprocess.PIPE)
        return finished.stdout.decode().strip() if finished.returncode == 0 else sys.exit(1)

    git("init", "--quiet")
    git("remote", "add", "origin", f"https://github.com/{repository}")
    depth = [] if inputs["fetch-depth"] == "0" else [f"--depth={inputs['fetch-depth']}"]
    refs = [ref]
    if own and not inputs["ref"] and os.environ["GITHUB_REF"].startswith("refs/tags/"):
        refs.append("+{0}:{0}".format(os.environ["GITHUB_REF"]))
    if not depth:
        refs.append("+refs/heads/*:refs/remotes/origin/*")
    if not depth or inputs["fetch-tags"] == "true":
        refs.append("+refs/tags/*:refs/tags/*")
    partial = [f"--filter={inputs['filter']}"] if inputs["filter"] else []
    git("fetch", "--quiet", "--no-tags", *partial, *depth, "origin", *refs)
    git("checkout", "--quiet", "--force", "FETCH_HEAD")
    if inputs["submodules"].lower() in ("true", "recursive"):
        if inputs["token"] != os.environ.get("STAND_IN_SUBMODULE_TOKEN", inputs["token"]):
            sys.exit("remote: Repository not found.")
        recursive = ["--recursive"] * (inputs["submodules"].lower() == "recursive")
        git("submodule", "update", "--init", *recursive)
    if not _flag(inputs, "persist-credentials"):
        # A private repository now refuses to send what a partial clone lacks.
        git("config", "remote.origin.uploadpack", "false")
    return {"commit": git("rev-parse", "HEAD")}


def upload_artifact(inputs):
    name = inputs["name"]
    if not name or re.search(r'[":<>|*?\r\n\\/]', name):
        sys.exit(f"The artifact name is not valid: {name!r}")
    patterns = [line for line in _lines(inputs["path"]) if not line.startswith("!")]
    unwanted = [p for line in _lines(inputs["path"]) if line[0] == "!" for p in _matches(line[1:])]
    roots = [re.sub(r"/[^/]*[*?\[].*", "", str(_absolute(pattern))) for pattern in patterns]
    root = Path(os.path.commonpath(roots))
    root = root.parent if root.is_file() else root
    found = {
        file
        for pattern in patterns
        for match in _matches(pattern)
        for file in (match, *match.rglob("*"))
        if file.is_file() and not any(file.is_relative_to(other) for other in unwanted)
    }
    if not _flag(inputs, "include-hidden-files"):
        found = {f for f in found if not any(p[0] == "." for p in f.relative_to(root.parent).parts)}
    if not found:
        if inputs["if-no-files-found"] == "error":
            sys.exit(f"No files were found with the provided path: {inputs['path']}")
        return {}
    stored = _artifacts(os.environ["GITHUB_RUN_ATTEMPT"]) / name
    if _flag(inputs, "overwrite"):
        shutil.rmtree(stored, ignore_errors=True)
    if stored.exists():
        sys.exit(f"(409) Conflict: an artifact named {name} already exists on the workflow run")
    for file in found:
        if re.search(r'[":<>|*?\r\n]', str(file.relative_to(root))):
            sys.exit(f"The path of a file in the artifact is not valid: {file}")
        (stored / file.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, stored / file.relative_to(root))
    return {}


def _expand_braces(pattern):
    if not (found := re.search(r"\{([^{}]*,[^{}]*)\}", pattern)):
        return [pattern]
    before, after = pattern[: found.start()], pattern[found.end() :]
    return [each for part in found[1].split(",") for each in _expand_braces(before + part + after)]


def download_artifact(inputs):
    # Of one name the highest ID wins, and IDs do not rise with time. Here the oldest has it.
    attempts = range(int(os.environ["GITHUB_RUN_ATTEMPT"]), 0, -1)
    stored = sorted({p.name: p for n in attempts for p in _artifacts(n).glob("*")}.values())
    if inputs["name"]:
        stored = [each for each in stored if each.name == inputs["name"]]
        if not stored:
            sys.exit(f"Artifact not found for name: {inputs['name']}")
    else:
        patterns = _expand_braces(inputs["pattern"] or "*")
        stored = [s for s in stored if any(fnmatch.fnmatchcase(s.name, p) for p in patterns)]
    target = _absolute(inputs["path"])
    flat = len(stored) == 1 or _flag(inputs, "merge-multiple")
    for artifact in stored:
        shutil.copytree(artifact, target if flat else target / artifact.name, dirs_exist_ok=True)
    return {"download-path": target}


def _cache_scope(inputs, ref):
    """An entry serves only the same paths. act moves these two folders, and GitHub does not."""
    for key in (inputs["key"], *_lines(inputs.get("restore-keys", ""))):
        if "," in key or len(key) > 512:
            sys.exit(f"Key Validation Error: {key}")
    paths = inputs["path"]
    for name in ("GITHUB_WORKSPACE", "RUNNER_TEMP"):
        paths = paths.replace(os.environ[name], name)
    return _store("caches", hashlib.sha256(f"{ref}\n{paths}".encode()).hexdigest()[:16])


def cache_restore(inputs):
    for ref in (os.environ["GITHUB_REF"], "refs/heads/main"):
        entries = sorted(_cache_scope(inputs, ref).glob("*/key"), reverse=True)
        found = [entry for entry in entries if entry.read_text() == inputs["key"]]
        for prefix in (inputs["key"], *_lines(inputs["restore-keys"])):
            found += [entry for entry in entries if entry.read_text().startswith(prefix)]
        if not found:
            continue
        for number, path in enumerate(_lines(inputs["path"])):
            archive = found[0].with_name(f"{number}.tar")
            if archive.exists() and inputs["lookup-only"] != "true":
                with tarfile.open(archive) as tar:
                    tar.extractall(_absolute(path).parent, filter="fully_trusted")
        key = found[0].read_text()
        hit = str(key == inputs["key"]).lower()
        return dict(zip(_CACHE_OUTPUTS, (hit, inputs["key"], key), strict=True))
    return {"cache-primary-key": inputs["key"]}


def cache_save(inputs):
    scope = _cache_scope(inputs, os.environ["GITHUB_REF"])
    paths = dict(enumerate(map(_absolute, _lines(inputs["path"]))))
    if any(entry.read_text() == inputs["key"] for entry in scope.glob("*/key")):
        print(f"Failed to save: Unable to reserve cache with key {inputs['key']}")
    elif not any(path.exists() for path in paths.values()):
        print("::warning::Path(s) specified in the action for caching do(es) not exist")
    else:
        entry = scope / str(time.time_ns())
        entry.mkdir(parents=True)
        for number, path in paths.items():
            if path.exists():
                with tarfile.open(entry / f"{number}.tar", "w") as tar:
                    tar.add(path, path.name)
        (entry / "key").write_text(inputs["key"])
    return {}


def configure_aws_credentials(inputs):
    """The role's keys are whatever the test gave as STAND_IN_AWS_ACCESS_KEY_ID and so on."""
    names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    if not all(f"STAND_IN_{name}" in os.environ for name in names):
        sys.exit("Credentials could not be loaded")
    with open(os.environ["GITHUB_ENV"], "a") as file:
        file.writelines(f"{name}={os.environ[f'STAND_IN_{name}']}\n" for name in names)
        file.writelines(f"AWS_{n}={inputs['aws-region']}\n" for n in ("REGION", "DEFAULT_REGION"))
    return {}


def attest(inputs):
    lines = _lines(_absolute(inputs["subject-checksums"]).read_text())
    if not 0 < len(lines) <= 1024 or not all(re.match(r"[0-9a-f]{64} [ *]\S", n) for n in lines):
        sys.exit("Invalid subjects")
    return {"subjects": ",".join(line[66:] for line in lines)}


def upload_pages_artifact(inputs):
    """The real one stores a tar file. This one stores its content."""
    left_out = (".git", ".github") if _flag(inputs, "include-hidden-files") else (".*",)
    stored = _artifacts(os.environ["GITHUB_RUN_ATTEMPT"]) / inputs["name"]
    shutil.copytree(_absolute(inputs["path"]), stored, ignore=shutil.ignore_patterns(*left_out))
    return {"artifact_id": 77}


def codecov_action(inputs):
    """Codecov counts only the files of an lcov report that the repository has."""
    named = re.findall(r"(?m)^SF:(.+)", _absolute(inputs["files"]).read_text())
    if not named or not all(name[0] != "/" and _absolute(name).is_file() for name in named):
        sys.exit(f"Unusable report: {named}")
    return {}


def main(action):
    inputs = {name: os.environ[_variable(name)].strip() for name in ACTIONS[action][0]}
    for name, default in ACTIONS[action][0].items():
        if default is None and not inputs[name]:
            sys.exit(f"Input required and not supplied: {name}")
    outputs = globals()[re.sub(r"[-/]", "_", action.partition("/")[2])](inputs)
    outputs = {name: str(value) for name, value in outputs.items()}
    with open(os.environ["GITHUB_OUTPUT"], "a") as file:
        file.writelines(f"{name}={value}\n" for name, value in outputs.items())
    with _store(f"calls-{os.environ['GITHUB_RUN_ID']}.jsonl").open("a") as file:
        file.write(json.dumps({"action": action, **inputs, **outputs}) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
