"""scripts/run on machines that have little."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import ROOT, cli
from support.other_systems import BOTH, MACOS
from support.wheels import make_wheel

RUN = [ROOT / "scripts/run"]
FILTER = ["filter-matrix", "--matrix", '[{"a": "1"}, {"a": "2"}]', "--include", "a:2"]
PYTHONS = ("/usr/bin/python3", "/usr/local/bin/python3")


@pytest.fixture
def bare(tmp_path):
    """Runs the launcher where the only programs are a few basic ones and those in `folders`."""
    tools = tmp_path / "tools"
    tools.mkdir()
    for name in ("cksum", "dirname", "mount", "readlink", "sh", "uname"):
        (tools / name).symlink_to(shutil.which(name))
    hidden = [f"mount --bind /dev/null {path} && " for path in PYTHONS if os.path.exists(path)]
    unshare = [shutil.which("unshare"), "--map-root-user", "--mount"]
    command = [*unshare, "sh", "-c", "".join(hidden) + 'exec "$@"', "sh", *RUN]

    def run(*folders, **options):
        path = os.pathsep.join(map(str, (tools, *folders)))
        env = {"PATH": path, "TORCHSHIP_CACHE_DIR": tmp_path / "cache", "PYTHONPATH": None}
        return cli.run(*FILTER, cwd=tmp_path, command=command, env=env, **options)

    return run


def test_two_first_runs_at_once_make_one_environment(torchship, tmp_path):
    cache = ["--cache-dir", tmp_path / "a caché"]
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: torchship(*FILTER, *cache, command=RUN), range(2)))
    assert [run.json for run in runs] == [{"include": [{"a": "2"}]}] * 2
    assert sum("Setting up torchship" in run.stderr for run in runs) == 1


def test_a_named_python_does_not_get_the_environment_of_another(torchship, tmp_path):
    asked = tmp_path / "asked"
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\n: > "{asked}"\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    torchship(*FILTER, command=RUN)
    result = torchship(
        *FILTER, "--offline", command=RUN, env={"TORCHSHIP_PYTHON": python}, expect=5
    )
    assert asked.exists() and "not in the cache yet" in result.stderr


def test_the_callers_python_settings_neither_reach_it_nor_change(torchship, tmp_path):
    (tmp_path / "yaml.py").write_text("raise SystemExit('the caller\\'s module was imported')")
    (tmp_path / "rules.yml").write_text("include: ['a:2']")
    script = tmp_path / "filter.sh"
    script.write_text('#!/bin/sh\necho "$PATH" > seen\necho "$MAT"\n')
    script.chmod(0o755)
    arguments = [*FILTER[:3], "--rules=rules.yml", "--script", script]
    result = torchship(*arguments, command=RUN, env={"PYTHONPATH": tmp_path})
    assert result.json == {"include": [{"a": "2"}]}
    assert (tmp_path / "seen").read_text().strip() == os.environ["PATH"]


def test_with_only_python_3_9_it_makes_a_newer_one(bare, torchship, tmp_path):
    old = tmp_path / "old"
    torchship("setup-conda", "--prefix", old, "--python-version=3.9", "--compiler=none")
    assert bare(old / "bin").json == {"include": [{"a": "2"}]}
    (private,) = (tmp_path / "cache/launcher").glob("light-*/bin/python")
    assert subprocess.check_output([private, "-V"], text=True).startswith("Python 3.13")


def test_with_no_python_it_says_what_to_install(bare):
    assert "apt-get install python3" in bare(expect=2).stderr


def test_offline_with_an_empty_cache_says_so(torchship, tmp_path):
    result = torchship(*FILTER, "--offline", "--cache-dir", tmp_path, command=RUN, expect=5)
    assert "Run this command once with a network" in result.stderr


@pytest.mark.slow
def test_another_system_s_libraries_are_installed_when_its_first_wheel_is_read(torchship, tmp_path):
    def audit(path, *more, expect):
        arguments = ["audit-wheel", path, "--cache-dir=cache", "--claim=stable-abi", *more]
        return torchship(*arguments, command=RUN, env={"PYTHONPATH": None}, expect=expect).stderr

    def installed():
        return {each.name.partition("-")[0] for each in tmp_path.glob("cache/launcher/*/")}

    audit(make_wheel(tmp_path), expect=0)
    assert installed() == {"build", "downloads", "uv"}
    for system in BOTH:
        files = {system.module: system.extension(torch_cpu=[system.add])}
        path = make_wheel(tmp_path, tag=system.tag, files=files)
        assert f"install `torchship[{system.name.lower()}]`" in audit(path, "--offline", expect=5)
        assert "needs at::add(at::Tensor const" in audit(path, expect=4)
        assert ("windows" in installed()) == (system is not MACOS)
        assert "needs at::add(at::Tensor const" in audit(path, "--offline", expect=4)
