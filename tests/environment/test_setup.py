import json
import os
import shutil
import signal
import subprocess
import time
import uuid
from pathlib import Path

import pytest

from support import cli, folders
from support.wheels import make_wheel


def shell(command, env, program="bash"):
    flags = ["--noprofile", "--norc"] if program == "bash" else []
    argv = [shutil.which(program), *flags, "-ec", command]
    return subprocess.run(argv, env=env, capture_output=True, text=True, check=True).stdout.strip()


def test_later_steps_have_the_environment_in_any_shell_and_keep_their_path(
    setup, actions, channel, tmp_path
):
    channel.add("hooked", files={"etc/conda/activate.d/h.sh": 'export HOOKED="$CONDA_PREFIX"\n'})
    before = "/from/an/earlier/step:/usr/bin:/bin"
    more = ["--channels", f"{channel.url},conda-forge", "--packages=hooked"]
    result = setup(*more, env=actions.env(PATH=before, CONDA=None))
    prefix = tmp_path / "env"
    assert "PATH" not in actions.exported
    assert actions.path == [str(prefix / "bin")]
    later = {**actions.exported, "PATH": ":".join([*actions.path, before])}
    for program in ("bash", "sh"):
        assert shell("command -v python", later, program) == str(prefix / "bin/python")
    assert shell("pip --version; echo $HOOKED", later).count(str(prefix)) == 2
    assert actions.outputs["python-version"].startswith("3.11.")
    assert "::group::Environment" in result.stderr


def test_exec_and_the_activation_script_work_and_home_stays_untouched(setup, torchship, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    (home / ".condarc").write_text("channels: [defaults]\n")
    made = setup(prefix="my énv", env={"HOME": home}).json
    assert [path.name for path in home.rglob("*")] == [".condarc"]
    code = "import sys; print(sys.prefix, sys.argv[1:]); sys.exit(7)"
    ran = torchship(
        "exec", "--prefix", "my énv", "--", "python", "-c", code, " a,b ", "", "--json", expect=7
    )
    assert ran.stdout == f"{made['prefix']} [' a,b ', '', '--json']\n"
    variables = {"PATH": "/usr/bin:/bin", "SCRIPT": made["activation-script"]}
    assert shell('. "$SCRIPT"; command -v python', variables, "sh") == made["python"]
    assert (made["reused"], setup(prefix="my énv").json["reused"]) == (False, True)


def test_an_environment_killed_halfway_heals(setup, tmp_path):
    prefix = tmp_path / "env"
    argv = [
        *cli.COMMAND,
        "setup-conda",
        f"--prefix={prefix}",
        "--compiler=none",
        "--python-version=3.11",
    ]
    with subprocess.Popen(argv, env=cli.environment(), cwd=tmp_path) as child:
        while not (prefix / "lib").exists() and child.poll() is None:
            time.sleep(0.005)
        child.send_signal(signal.SIGKILL)
    assert not (prefix / "var/torchship/ready.json").exists()
    (prefix / "conda-meta/python-3.11.0-half.json").write_text('{"name": "pyt')
    python = setup().json["python"]
    subprocess.run([python, "-c", "import pip, sqlite3, ssl"], check=True)


def test_a_folder_of_the_users_is_left_alone(setup, tmp_path):
    (tmp_path / "env").mkdir()
    (tmp_path / "env/thesis.tex").write_text("years of work")
    assert "torchship did not make" in setup(expect=2).stderr
    assert os.listdir(tmp_path / "env") == ["thesis.tex"]


def test_a_lock_replays_with_no_solve(setup, channel, tmp_path):
    channel.add("tool", "1.0")
    more = ["--channels", f"{channel.url},conda-forge", "--packages=tool", "--lock-file=lock.json"]
    setup(*more)
    assert setup(*more).json["reused"]
    channel.add("tool", "2.0")
    channel.server.requests.clear()
    setup("--lock-file=lock.json", prefix="later")
    assert (tmp_path / "later/share/tool").read_text() == "1.0"
    assert channel.server.requests == []
    packages = json.loads((tmp_path / "lock.json").read_text())["packages"]
    assert {package["channel"] for package in packages} == {"conda-forge", channel.url}
    refused = setup("--lock-file=lock.json", "--packages=tool>=2", prefix="other", expect=2)
    assert "The lock does not hold tool>=2" in refused.stderr


def test_a_reused_environment_gets_a_folder_of_the_pip_section_as_it_is_now(setup, tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.uv.sources]\ntsx-core.path = 'core'")
    (tmp_path / "lines.txt").write_text("tsx-core --config-settings a=b")
    (tmp_path / "environment.yml").write_text("dependencies:\n- pip: ['-r file:lines.txt']")
    folders.package(tmp_path / "core", "tsx-core")
    for text in ("first", "second"):
        (tmp_path / "core/says").write_text(text)
        result = setup("--environment-file", tmp_path / "environment.yml", cwd=tmp_path / "core")
        assert folders.said(tmp_path / "env")["tsx-core"] == text
    assert result.json["reused"]


def test_editing_a_file_that_the_pip_section_includes_updates_the_environment(setup, tmp_path):
    project = tmp_path / "a project"
    make_wheel(project / "wheels", "demo", "1.0")
    make_wheel(project / "wheels", "demo", "2.0")
    (project / "outer.txt").write_text("-r inner.txt\n")
    (project / "environment.yml").write_text(
        "channels: [defaults]\r\ndependencies:\r\n  - python=3.10\r\n"
        "  - pip:\r\n    - -r outer.txt\r\n"
        "variables:\r\n  GREETING: it's $(here)\r\n",
        encoding="utf-8-sig",
    )
    keys = set()
    for version in ("1.0", "2.0"):
        (project / "inner.txt").write_text(f"demo=={version}\n")
        result = setup(
            "--environment-file",
            project / "environment.yml",
            env={"UV_FIND_LINKS": project / "wheels"},
        )
        keys.add(result.json["cache-key"])
        command = '. "$SCRIPT"; python -c "import demo; print(demo.__version__)"; echo "$GREETING"'
        assert (
            shell(command, {"SCRIPT": result.json["activation-script"]})
            == f"{version}\nit's $(here)"
        )
    assert len(keys) == 2
    assert "Using conda-forge in place of defaults" in result.stderr
    assert json.loads(Path(result.json["lock-file"]).read_text())["python_packages"] == {
        "demo": "2.0"
    }


@pytest.mark.slow
def test_a_real_conda_finds_the_environment_by_name_and_never_asks_defaults(
    torchship, channel, tmp_path
):
    channel.add("tool")
    channel.add("second")
    home, name = tmp_path / "home", f"test-{uuid.uuid4().hex[:8]}"
    home.mkdir()
    (home / ".condarc").write_text(f"channels: [{channel.server.url}/defaults]\n")
    options = ["--with-conda", "--compiler=none", "--python-version=3.11", "--prefix=env"]
    torchship("setup-conda", "--name", name, *options)
    script = (
        f"conda run -n {name} python -c 'import sys; print(sys.prefix)'; "
        "conda config --show channels; "
        f"conda install -n {name} --quiet --no-deps --override-channels -c {channel.url} tool; "
        f"conda install -n {name} --quiet --no-deps -c {channel.url} second nomkl"
    )
    ran = torchship("exec", "--name", name, "--", "sh", "-ec", script, env={"HOME": home})
    assert Path(ran.stdout.splitlines()[0]).resolve() == tmp_path / "env"
    assert "defaults" not in ran.stdout
    assert (tmp_path / "env/share/tool").exists()
    assert (tmp_path / "env/share/second").exists()
    assert list(tmp_path.glob("env/conda-meta/nomkl-*")), "conda-forge still counts after -c"
    assert str(tmp_path) not in "".join(path.read_text() for path in home.glob(".conda/*.txt"))


@pytest.mark.parametrize(("version", "expected"), [("3.8", "(3, 8) "), ("3.14t", "(3, 14) t")])
def test_the_oldest_and_a_free_threaded_python_come_with_pip(torchship, version, expected):
    torchship("setup-conda", "--prefix=env", "--compiler=none", "--python-version", version)
    code = "import pip, sys; print(sys.version_info[:2], sys.abiflags)"
    assert torchship("exec", "--prefix=env", "--", "python", "-c", code).stdout == expected + "\n"


@pytest.mark.parametrize(
    ("arguments", "code", "reason"),
    [
        (["--packages=libzlib=999"], 3, "libzlib"),
        (["--packages=numpy>>1"], 2, "is not a conda package"),
        (["--environment-file=none.yml"], 2, "Cannot read none.yml"),
        (["--name=../up"], 2, "cannot be an environment's name"),
    ],
)
def test_bad_requests_make_nothing(setup, tmp_path, arguments, code, reason):
    assert reason in setup(*arguments, expect=code).stderr
    assert not (tmp_path / "env").exists()
