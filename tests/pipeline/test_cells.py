"""How `wheels` handles several cells, locks and failures."""

import glob
import json
import platform
import re
import shlex
import shutil
import time
import uuid
from pathlib import Path

from support import cli, projects
from support.torch_index import make_torch

PURE = {
    "pyproject.toml": '[project]\nname = "demo"\nversion = "1.0"\n',
    "demo/__init__.py": "",
}


def test_a_failing_cell_stops_no_other_and_its_wheel_is_held_back(wheels, tmp_path):
    project = projects.native(tmp_path / "demo")
    only_311 = "python -c 'import sys; sys.exit(sys.version_info[1] != 11)'"
    arguments = ["--python-version=3.11,3.12", "--parallel=2", "--jobs=2"]
    result = wheels(project, *arguments, "--test-command", only_311, expect=1)
    assert "1 of 2 cells failed" in result.stderr
    assert [path.name.split("-")[2] for path in (tmp_path / "out").iterdir()] == ["cp311"]
    assert [bool(cell["sha256"]) for cell in result.json["cells"]] == [True, False]


def test_a_pure_library_is_built_once_and_tested_on_each_python(wheels, tmp_path):
    project, seen = projects.write(tmp_path / "demo", PURE), tmp_path / "seen"
    arguments = ["--python-version=3.11,3.12", "--build-once=pure", "--compiler=none"]
    (wheel,) = wheels(project, *arguments, f"--test-command=python -V >> {seen}").json["wheels"]
    assert Path(wheel).name == "demo-1.0-py3-none-any.whl"
    assert [line[:11] for line in seen.read_text().splitlines()] == ["Python 3.11", "Python 3.12"]


def test_the_environments_are_removed_though_nobody_waits_for_it(wheels, tmp_path):
    project, marker = projects.write(tmp_path / "demo", PURE), uuid.uuid4().hex
    seen = tmp_path / "seen"
    mark = f'cd "$(dirname "$(command -v python)")/.." && touch {marker} && pwd > {seen}'
    wheels(project, "--python-version=3.11", "--compiler=none", "--test-command", mark)
    prefix = Path(seen.read_text().strip())
    work, deadline = prefix.parents[1], time.monotonic() + 120
    assert work.name == "work" and not prefix.exists()
    while glob.glob(f"{work}/trash/*/{prefix.name}/{marker}"):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_failed_ci_cell_prints_the_command_that_repeats_it_with_the_same_torch(
    wheels, torchship, actions, tmp_path
):
    project = projects.write(tmp_path / "demo", PURE)
    says_torch = "python -c 'import torch; exit(\"saw \" + torch.__version__)'"
    arguments = ["--python-version=3.11", "--compiler=none", "--lock-file=cell.json"]
    failed = wheels(project, *arguments, "--test-command", says_torch, env=actions.env(), expect=1)
    assert "To repeat" in actions.summary

    newer = make_torch(tmp_path / "links", "2.14.0+cpu")
    repeated = torchship(*printed_command(failed), env={"PIP_FIND_LINKS": newer.parent}, expect=1)
    assert "saw 2.13.0+cpu" in repeated.output


def test_the_command_that_repeats_a_cell_keeps_the_overrides_of_its_event(
    wheels, torchship, actions, tmp_path
):
    config = """
    test-command = 'echo "saw $WHEN"; false'
    overrides = [{ select = "event:merge_group", test-environment = { WHEN = "queue" } }]
    """
    project = projects.write(tmp_path / "demo", {**PURE, "torchship.toml": config})
    env = {**actions.env(), "GITHUB_EVENT_NAME": "merge_group"}
    line = printed_command(wheels(project, "--python-version=3.11", env=env, expect=1))

    assert "--cell" not in line
    repeated = torchship(*line, env={"PIP_FIND_LINKS": tmp_path / "links"}, expect=1)
    assert "saw queue" in repeated.output


def test_a_lock_outranks_a_newer_torch_and_refuses_a_named_one(wheels, tmp_path):
    project = projects.write(tmp_path / "demo", PURE)
    arguments = ["--python-version=3.11", "--compiler=none", "--no-test", "--lock-file=lock.json"]
    wheels(project, *arguments)
    assert "setuptools" in json.dumps(json.loads((tmp_path / "lock.json").read_text()))
    make_torch(tmp_path / "links", "2.14.0+cpu")
    assert wheels(project, *arguments).json["cells"][0]["torch-version"] == "2.13.0+cpu"
    refused = wheels(project, *arguments, "--torch-version=2.14", expect=2)
    assert "The lock holds torch 2.13.0+cpu" in refused.stderr


def test_a_dry_run_shows_cells_wheels_publishing_and_where_settings_came_from(wheels, tmp_path):
    config = PURE["pyproject.toml"] + '[tool.torchship]\npython-version = ["3.11", "3.12"]\n'
    project = projects.native(tmp_path / "demo", {"pyproject.toml": config})
    result = wheels(project, "--dry-run", "--event=push", "--ref=refs/tags/v1.0")
    assert [cell["python_version"] for cell in result.json["cells"]] == ["3.11", "3.12"]
    for text in ("demo-1.0-cp312-cp312", "2.13.0+cpu", "[tool.torchship] python-version", "--ref"):
        assert text in result.stderr
    assert not (tmp_path / "out").exists()


def test_the_default_python_is_the_nearest_that_the_project_allows(wheels, tmp_path):
    config = PURE["pyproject.toml"] + 'requires-python = "==3.12.*"\n'
    project = projects.write(tmp_path / "demo", {**PURE, "pyproject.toml": config})
    (cell,) = wheels(project, "--dry-run").json["cells"]
    assert cell["python_version"] == "3.12"


def test_a_mistyped_option_and_a_missing_torch_have_their_own_exit_codes(wheels, tmp_path):
    project = projects.write(tmp_path / "demo", PURE)
    assert "--torch-version" in wheels(project, "--torch-verison=2.13", expect=2).stderr
    assert "9.9" in wheels(project, "--torch-version=9.9", expect=3).stderr


def test_a_full_disk_leaves_no_half_written_wheel(wheels, tmp_path):
    noise = "".join(f"{number * 7919 % 1000003:x}" for number in range(100_000))
    project = projects.write(tmp_path / "demo", {**PURE, "demo/noise.py": f"# {noise}\n"})
    (tmp_path / "out").mkdir()
    script = 'mount -t tmpfs -o size=64k none out && "$@"; code=$?; ls -A out > left; exit $code'
    small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *cli.COMMAND]
    arguments = ["--python-version=3.11", "--compiler=none", "--no-test"]
    result = wheels(project, *arguments, command=small_disk, expect=4)
    assert "disk is full" in result.stderr
    assert (tmp_path / "left").read_text() == ""


def printed_command(result):
    lines = [shlex.split(each) for each in re.findall(r"(?m)^  torchship (.*)", result.stderr)]
    (words,) = [each for each in lines if each[0] != "dev"]
    return words


def test_the_repeat_command_brings_its_config_and_no_path_of_the_runner(
    wheels, torchship, actions, tmp_path
):
    projects.write(tmp_path / "demo", PURE)
    (tmp_path / "ci.toml").write_text('pre-script = "echo $WORD from the file; false"\n')
    make_torch(actions.folder / "torch", "2.13.0+cpu")
    arguments = ["--python-version=3.11", "--compiler=none", f"--config={tmp_path / 'ci.toml'}"]
    arguments += [
        f"--torch-wheels={actions.folder / 'torch'}",
        '--settings=environment.WORD = "hi"',
    ]
    env = actions.env(GITHUB_WORKSPACE=tmp_path)
    words = printed_command(wheels(tmp_path / "demo", *arguments, env=env, expect=1))

    assert not [word for word in words if str(tmp_path) in word or str(actions.folder) in word]
    assert "with torch from this run's artifacts" in actions.summary
    shutil.copytree(actions.folder / "torch", tmp_path / "torch")
    assert "hi from the file" in torchship(*words, expect=1).stderr


def test_a_failed_test_job_prints_the_command_that_repeats_it(wheels, torchship, actions, tmp_path):
    project = projects.write(tmp_path / "demo", PURE)
    cell = ["--python-version=3.11", "--compiler=none"]
    wheels(project, *cell, "--no-test")
    (row,) = wheels(project, *cell, "--dry-run").json["cells"]
    shutil.copytree(tmp_path / "out", actions.folder / "out")
    inputs = {"WHEELS": actions.folder / "out", "CELL": json.dumps(row), "DIRECTORY": "demo"}
    inputs |= {"PREFIX": actions.folder / "env", "TEST_COMMAND": "echo it broke; false"}
    links = {"PIP_FIND_LINKS": tmp_path / "links"}
    env = actions.env(**links, **{f"TORCHSHIP_INPUT_{name}": inputs[name] for name in inputs})
    words = printed_command(torchship("test-wheel", env=env, expect=1))

    assert not [word for word in words if str(actions.folder) in word]
    assert words[:6] == ["wheels", "demo", "--python-version", "3.11", "--torch-version", "2.13.0"]
    assert "it broke" in torchship(*words, env=links, expect=1).stderr


def test_a_fault_of_the_system_in_one_cell_stops_no_other(wheels, tmp_path):
    project = projects.write(tmp_path / "demo", PURE)
    (tmp_path / f"py3.11-torch2.13.0-cpu-none-{platform.machine()}").write_text(
        "A file, where a folder must go."
    )
    arguments = ["--python-version=3.11,3.12", "--compiler=none", "--no-test", "--parallel=1"]
    result = wheels(project, *arguments, "--lock-file={cell}/lock.json", expect=2)
    assert "1 of 2 cells failed" in result.stderr
    assert [bool(cell["sha256"]) for cell in result.json["cells"]] == [False, True]


def test_a_missing_script_is_bad_input_in_the_build_and_in_the_test(wheels, tmp_path):
    project = projects.write(tmp_path / "demo", PURE)
    for option in ("--pre-script", "--before-test", "--test-command"):
        result = wheels(
            project, "--python-version=3.11", "--compiler=none", option, "x.sh", expect=2
        )
        assert "x.sh does not exist" in result.stderr


def test_after_a_failed_test_the_wheel_is_kept_and_the_printed_command_sees_an_edit(
    wheels, torchship, tmp_path
):
    config = '[tool.torchship.wheels]\ntest-command = "test -e {project}/fixed"\n'
    files = {**PURE, "pyproject.toml": PURE["pyproject.toml"] + config}
    project = projects.write(tmp_path / "demo", files)
    failed = wheels(project, "--python-version=3.11", "--compiler=none", expect=1)
    words, kept = printed_command(failed), failed.json["cells"][0]["kept-wheel"]
    assert Path(kept).is_file() and f"is kept as {kept}\n" in failed.stderr
    assert not list(tmp_path.rglob("demo-*.whl"))

    (project / "fixed").touch()
    again = torchship(*words, "--json", env={"PIP_FIND_LINKS": tmp_path / "links"}).json
    assert (again["failed"], again["cells"][0]["torch-version"]) == (0, "2.13.0+cpu")
    assert len(again["wheels"]) == 1


def test_a_gpu_variant_with_a_runner_of_its_own_requires_a_gpu(wheels, tmp_path):
    variants = ("cpu", "cu126", "cu128", "cu129", "cu130")
    for variant in variants:
        make_torch(tmp_path / "links", f"2.13.0+{variant}")
    overrides = [
        {"select": "variant:cu126", "test-require-gpu": False},
        {"select": "variant:cu128", "test-runner": "ubuntu-latest"},
        {"select": "variant:cu129", "test-runner": "ubuntu-latest", "test-require-gpu": True},
    ]
    arguments = [f"--variant={','.join(variants)}", f"--overrides={json.dumps(overrides)}"]
    project = projects.native(tmp_path / "demo")
    rows = wheels(project, "--dry-run", "--test-runner=gpu", *arguments).json["cells"]
    required = {row["variant"]: row["tests"][0].get("require_gpu") for row in rows}
    assert required == {"cpu": None, "cu126": False, "cu128": None, "cu129": True, "cu130": True}


def test_an_unchanged_cell_imports_its_wheel_again(wheels, tmp_path):
    notes = f"print('imported', file=open({str(tmp_path / 'log')!r}, 'a'))"
    project = projects.write(tmp_path / "demo", {**PURE, "demo/__init__.py": notes})
    for _ in range(2):
        wheels(
            project,
            "--python-version=3.11",
            "--compiler=none",
            env={"SOURCE_DATE_EPOCH": "1700000000"},
        )
    assert (tmp_path / "log").read_text().split() == ["imported"] * 2
