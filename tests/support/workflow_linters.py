"""actionlint and zizmor, on a release tree in which they can follow every `uses:`."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

from maintenance import release_tree

# torchship itself is meant to be followed by tag.
_ZIZMOR = {
    "rules": {
        "unpinned-uses": {"config": {"policies": {"torchship/*": "ref-pin", "*": "hash-pin"}}},
        # Callers choose the image and the environment.
        "unpinned-images": {"disable": True},
        "secrets-outside-env": {"disable": True},
    }
}


def _local(text):
    return re.sub(r"(uses: )torchship/actions/?([^@\s]*)@\S+", r"\1./\2", text)


def tree(folder):
    release_tree.write(folder, own_actions=".")
    (folder / ".git").mkdir()
    return folder


def actionlint(root, callers=None, *, ignore=()):
    """The findings for `callers` (text by file name), or else for the tree's own workflows."""
    paths = [root / ".github/workflows" / f"caller-{name}" for name in callers or ()]
    for path, text in zip(paths, (callers or {}).values(), strict=True):
        path.write_text(_local(text))
    command = ["actionlint", "-oneline", "-pyflakes=", *(f"-ignore={each}" for each in ignore)]
    finished = subprocess.run([*command, *paths], cwd=root, capture_output=True, text=True)
    for path in paths:
        path.unlink()
    assert finished.returncode in (0, 1), finished.stderr
    return finished.stdout.splitlines()


def zizmor(root, paths):
    config = root / "zizmor.yml"
    config.write_text(json.dumps(_ZIZMOR))
    command = ["zizmor", "--offline", "--strict-collection", "--quiet", "--no-progress"]
    command += ["--color=never", f"--config={config}"]
    with tempfile.TemporaryDirectory() as folder:
        for path in paths:
            copy = Path(folder, str(path).lstrip("/"))
            copy.parent.mkdir(parents=True, exist_ok=True)
            # zizmor cannot load a file whose credentials are one expression.
            copy.write_text(re.sub(r"(?m)^ +credentials: \$.*$", "", (root / path).read_text()))
            command.append(copy)
        finished = subprocess.run(command, cwd=root, capture_output=True, text=True)
    return finished.stdout + finished.stderr if finished.returncode else ""
