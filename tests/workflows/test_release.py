import os
import subprocess

import pytest

from maintenance import pins, release_tree
from maintenance.release_tree import ReleaseError
from support import ROOT
from torchship import __version__

STEP = "runs:\n  steps:\n    - uses: $/actions/b\n"


def git(folder, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=folder, text=True).strip()


def make_repository(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "init", "-q")
    git(folder, "config", "user.name", "Tests")
    git(folder, "config", "user.email", "tests@example.invalid")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Start")
    return folder


@pytest.fixture
def project(tmp_path):
    files = {"actions/a/action.yml": STEP, "tests/x.py": "", "docs/x.md": "", ".gitignore": "junk"}
    return make_repository(tmp_path / "project", {**files, "junk": ""})


def test_each_action_is_at_the_root_too_and_finds_the_launcher(tmp_path):
    tree = release_tree.write(tmp_path / "tree")
    names = sorted(path.name for path in (ROOT / "actions").iterdir())
    assert "build-wheel" in names
    for name in names:
        assert "../../" not in (tree / name / "action.yml").read_text()
    assert "$GITHUB_ACTION_PATH/../scripts/run" in (tree / "build-wheel/action.yml").read_text()
    assert os.access(tree / "scripts/run", os.X_OK)
    assert not (tree / "tests").exists()
    # GitHub lets a job's token push only workflow files that some branch already has.
    for workflow in ROOT.glob(".github/workflows/*"):
        assert (tree / workflow.relative_to(ROOT)).read_bytes() == workflow.read_bytes()


def test_a_mirror_gets_its_own_name_in_place_of_the_self_reference(project, tmp_path):
    tree = release_tree.write(tmp_path / "tree", own_actions="corp/ship@v1", root=project)
    assert "uses: corp/ship/actions/b@v1\n" in (tree / "a/action.yml").read_text()
    assert not (tree / "junk").exists()


def test_what_would_break_callers_is_refused(project, tmp_path):
    with pytest.raises(ReleaseError, match="not empty"):
        release_tree.write(project, root=project)
    with pytest.raises(ReleaseError, match="OWNER/NAME@REF"):
        release_tree.write(tmp_path / "0", own_actions="corp", root=project)
    (project / "actions/docs").mkdir()
    (project / "actions/docs/action.yml").touch()
    with pytest.raises(ReleaseError, match="top-level folder"):
        release_tree.write(tmp_path / "1", root=project)
    (project / "link").symlink_to("nowhere")
    with pytest.raises(ReleaseError, match="symbolic link"):
        release_tree.write(tmp_path / "2", root=project)
    with pytest.raises(ReleaseError, match="has changes"):
        release_tree.tag("1.0.0", root=project)


def test_the_major_tag_moves_forward_only_and_main_is_untouched(project):
    head = git(project, "rev-parse", "HEAD")
    assert release_tree.tag("1.9.0", root=project) == ["refs/tags/v1.9.0", "+refs/tags/v1"]
    release_tree.tag("1.10.0", root=project)
    assert release_tree.tag("1.9.1", root=project) == ["refs/tags/v1.9.1"]

    assert git(project, "rev-parse", "v1") == git(project, "rev-parse", "v1.10.0")
    assert git(project, "cat-file", "-t", "v1") == "commit"
    assert git(project, "rev-parse", "v1^", "HEAD").split() == [head, head]
    assert git(project, "ls-tree", "--name-only", "v1").split() == [
        ".gitignore",
        "a",
        "actions",
        "docs",
    ]
    assert git(project, "status", "--porcelain") == ""
    with pytest.raises(ReleaseError, match=r"v1\.9\.0 exists"):
        release_tree.tag("1.9.0", root=project)
    with pytest.raises(ReleaseError, match="not of the form"):
        release_tree.tag("2.0.0.dev1", root=project)


def test_pins_move_within_their_major_version(tmp_path):
    commits = {}
    for name in ("tool", "moved"):
        upstream = make_repository(tmp_path / "server/acme" / name, {"action.yml": ""})
        for version in ("1.9.0", "1.10.0", "2.0.0", "1.11.0-beta"):
            git(upstream, "commit", "-qm", version, "--allow-empty")
            git(upstream, "tag", "-am", version, f"v{version}")
            commits[name, version] = git(upstream, "rev-parse", "HEAD")
    moved = f"uses: acme/moved@{'0' * 40} # v1.9.0\n"
    used = f"uses: acme/tool/save@{commits['tool', '1.9.0']} # v1.9.0\n{moved}"
    root = make_repository(tmp_path / "project", {"workflows/a.yml": used})

    assert pins.refresh(root, str(tmp_path / "server")) == [
        "acme/moved: v1.9.0 no longer names the pinned commit",
        "acme/tool: v1.9.0 -> v1.10.0",
        "acme/tool: v2 is out",
    ]
    newer = f"uses: acme/tool/save@{commits['tool', '1.10.0']} # v1.10.0\n"
    assert (root / "workflows/a.yml").read_text() == newer + moved


def own_repository(ci, files):
    """This project as the caller, with programs that only note their arguments for gh and sudo."""
    for program in ("gh", "sudo"):
        (ci.folder / "bin" / program).write_text(f'#!/bin/sh\necho "$*" >> ~/{program}\n')
        (ci.folder / "bin" / program).chmod(0o755)
    own = ci.repository(name="torchship/actions")
    for path in release_tree.source_files(ROOT):
        (own.path / path).parent.mkdir(parents=True, exist_ok=True)
        (own.path / path).write_bytes((ROOT / path).read_bytes())
    for script, text in files.items():
        (own.path / script).write_text(f"#!/bin/sh\n{text}\n")
        (own.path / script).chmod(0o755)
    own.commit()
    return own


@pytest.mark.slow
@pytest.mark.ci(conda=["--python-version 3.14 --compiler none"])
def test_the_release_workflow_pushes_both_tags(ci):
    own = own_repository(ci, {"scripts/test": ""})
    own.substitute("scripts/torchship/__init__.py", __version__, "1.2.3")

    run = ci.run(own, "workflow_dispatch", workflow="release.yml")

    assert run.jobs == {"checks": ["success"] * 2, "release": ["success"]}
    assert own.git("tag").split() == ["v1", "v1.2.3"]
    assert "scripts/run" in own.git("show", "v1:build-wheel/action.yml")
    assert "release create v1.2.3 " in (ci.home / "gh").read_text()


@pytest.mark.slow
def test_the_refresh_workflow_proposes_what_changed(ci):
    own = own_repository(ci, {"scripts/dev": 'echo "# $3" >> scripts/locks/dev.txt'})

    ci.run(own, "schedule", workflow="refresh.yml", secrets={"REFRESH_TOKEN": "refresh-token"})

    assert own.git("show", "refresh:scripts/locks/dev.txt").endswith("# maintenance.lock")
    assert "pr create --head refresh" in (ci.home / "gh").read_text()
