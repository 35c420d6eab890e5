"""GitHub's own workflow parser and expression evaluator, from npm."""

import json
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

from support import DEV_DIR

VERSION = "0.3.61"
PACKAGES = [f"@actions/{name}@{VERSION}" for name in ("expressions", "workflow-parser")]
FOLDER = DEV_DIR / f"github-js-{VERSION}"


def _ask(request):
    FOLDER.mkdir(parents=True, exist_ok=True)
    with FileLock(FOLDER / "lock"):
        if not (FOLDER / "package-lock.json").exists():
            install = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", FOLDER]
            subprocess.run([*install, "--no-update-notifier", *PACKAGES], check=True)
        # Node looks for packages beside the file that imports them.
        for script in Path(__file__).parent.glob("*.mjs"):
            shutil.copy(script, FOLDER)
        command = ["node", FOLDER / "ask.mjs"]
        return json.loads(subprocess.check_output(command, input=json.dumps(request), text=True))


def parse(files):
    """For each text, by its path in the repository: its errors, and its containers' keys."""
    return dict(zip(files, _ask({"files": files}), strict=True))


def evaluate(expression, situations):
    """The expression's value in each situation, which is a dict of contexts."""
    bare = expression.strip().removeprefix("${{").removesuffix("}}")
    return _ask({"expressions": [[bare, each] for each in situations]})
