"""wheels.yml and docs.yml, in a real container of a bare image."""

import json
import zipfile

import pytest

from support import ROOT, act, act_image
from support.act_container import IMAGE, OPTIONS, RUNNER, Podman
from torchship.model import record

# It notes what a user's script finds, in the folder that it is given.
LOOK = """
mkdir -p "$1"
git rev-parse HEAD >"$1/commit"
git log --follow --format=%H -- new.txt >"$1/history"
echo "$(id -u) $(stat -c %u "$GITHUB_WORKSPACE" "$HOME" | xargs)" >"$1/users"
GIT_CONFIG_GLOBAL=/dev/null git -C "$GITHUB_WORKSPACE" status >"$1/untrusted" 2>&1 || true
find / "$HOME" "$GITHUB_WORKSPACE" -xdev \\( -name libtorch_cpu.so -o -name 'torch-*.whl' \\) \\
    -printf '%D:%i %p\\n' >"$1/torches"
"""
IN_CONTAINER = {"container": IMAGE, "container-options": OPTIONS}
WHEELS = {
    **IN_CONTAINER,
    "test-container": IMAGE,
    "test-container-options": OPTIONS,
    "compiler": "none",
    "in-place": True,
    "build-command": "sh -e look.sh /stand-in/store/build && python -m hatchling build -t wheel",
}
DOCS = {
    **IN_CONTAINER,
    "settings": 'compiler = "none"',
    "docs-dir": ".",
    "docs-command": "sh -e look.sh site && echo '<html></html>' >site/index.html",
}
CALLER = f"""
on: push
permissions: {{contents: read}}
jobs:
  wheels:
    uses: torchship/actions/.github/workflows/wheels.yml@v1
    with: {json.dumps(WHEELS)}
  docs:
    uses: torchship/actions/.github/workflows/docs.yml@v1
    with: {json.dumps(DOCS)}
"""


@pytest.mark.slow
@pytest.mark.timeout(2400)
@pytest.mark.ci(prepare=act_image.prepare, users=True)
def test_wheels_and_docs_on_a_bare_image_whose_workspace_has_another_owner(ci):
    files = {".github/workflows/all.yml": CALLER, "look.sh": LOOK, "old.txt": "one\ntwo\n"}
    library = ci.repository(ROOT / "examples/pure", files=files)
    written = library.git("rev-parse", "HEAD")
    # With changed contents, following the rename needs the old blob.
    renamed = library.commit({"old.txt": None, "new.txt": "one\ntwo\n3\n"})

    with Podman(ci, library) as podman:
        run = act.push(ci, library, podman.env)

    passed = ["success"]
    once = dict.fromkeys(("plan", "test", "gate"), passed)
    assert run.jobs == {**once, "build": passed * 2}
    assert run.log.count("Installing git python3\n") == 3
    assert run.outputs("test")["passed"] != "0"
    (wheel,) = (path for folder in run.artifacts.values() for path in folder.glob("*.whl"))
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (each for each in archive.namelist() if each.endswith(record.FILE_NAME))
        assert json.loads(archive.read(name))["commit"] == renamed

    for seen in (ci.store / "build", run.artifacts["docs"]):
        assert (seen / "users").read_text() == f"0 {RUNNER} {RUNNER}\n"
        assert "dubious ownership" in (seen / "untrusted").read_text()
        assert (seen / "commit").read_text().strip() == renamed
        torches = (seen / "torches").read_text().splitlines()
        assert len({line.split()[0] for line in torches}) == 1, torches
    assert (run.artifacts["docs"] / "history").read_text().split() == [renamed, written]
