"""GitHub's own workflow parser, expression evaluator and libraries for actions, from npm."""

import functools
import hashlib
import json
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

from support import DEV_DIR

PACKAGES = [f"@actions/{name}@0.3.61" for name in ("expressions", "workflow-parser")]
PACKAGES += [
    "@actions/artifact@6.3.1",
    "@actions/cache@6.3.0",
    "@actions/core@3",
    "@actions/glob@0",
]
PACKAGES += ["esbuild@0.28.2", "minimatch@10"]
_SCRIPTS = sorted(Path(__file__).parent.glob("*.mjs"))
_KEY = hashlib.sha256(repr([PACKAGES, *map(Path.read_text, _SCRIPTS)]).encode()).hexdigest()
FOLDER = DEV_DIR / f"github-js-{_KEY[:12]}"
# Some of the bundled packages still call `require`.
_BANNER = "import {createRequire as r} from 'module'; const require = r(import.meta.url);"


def bundle(name):
    """One of the scripts here with all that it imports, which starts several times faster."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    with FileLock(FOLDER / "lock"):
        if not (FOLDER / "done").exists():
            install = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", FOLDER]
            subprocess.run([*install, "--no-update-notifier", "--silent", *PACKAGES], check=True)
            scripts = [shutil.copy(script, FOLDER) for script in _SCRIPTS]
            flags = ["--bundle", "--platform=node", "--format=esm", "--minify-whitespace"]
            flags += [f"--banner:js={_BANNER}", "--out-extension:.js=.mjs", "--outdir=bundles"]
            esbuild = FOLDER / "node_modules/.bin/esbuild"
            subprocess.run([esbuild, *scripts, *flags, "--log-level=error"], cwd=FOLDER, check=True)
            (FOLDER / "done").touch()
    return FOLDER / "bundles" / f"{name}.mjs"


@functools.cache
def _node():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(["node", bundle("ask")], **pipes, encoding="utf-8")


def _ask(question, *arguments):
    print(json.dumps([question, *arguments]), file=_node().stdin, flush=True)
    answer = json.loads(_node().stdout.readline())
    if "error" in answer:
        raise ValueError(answer["error"])
    return answer.get("value")


def parse(files):
    """For each text, by its path in the repository: its errors, and its containers' keys."""
    return dict(zip(files, _ask("check", files), strict=True))


def tokens(path):
    """The workflow in the form in which GitHub hands it to a runner."""
    return _tokens(path.name, path.read_text())


@functools.cache
def _tokens(name, text):
    return _ask("tokens", name, text)


def value(expression, contexts, status=None):
    """`status` has the results of the functions `success`, `failure` and `cancelled`."""
    return _ask("evaluate", expression, contexts, status or {})


def evaluate(expression, situations):
    """The expression's value in each situation, which is a dict of contexts."""
    bare = expression.strip().removeprefix("${{").removesuffix("}}")
    return [value(bare, each) for each in situations]
