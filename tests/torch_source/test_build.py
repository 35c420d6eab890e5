import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from support import DEV_DIR
from support.torch_index import TorchIndex, nightly

HOST_PYTHON = f"3.{sys.version_info.minor}"


@pytest.fixture
def build(torchship, source, tmp_path):
    """Shares the downloads of other tests, and none of their builds."""
    cache = tmp_path / "cache"
    cache.mkdir()
    for name in ("conda", "uv"):
        (DEV_DIR / "cache" / name).mkdir(parents=True, exist_ok=True)
        (cache / name).symlink_to(DEV_DIR / "cache" / name)

    def run(*arguments, **options):
        usual = ["--json", "--cache-dir", cache, "--python-version", HOST_PYTHON]
        usual += ["--repository", source.url, "--ref", "main", "--required-space", "0.1"]
        return torchship("build-pytorch", *usual, *arguments, **options)

    return run


def test_a_commit_is_compiled_once_and_the_next_only_where_it_changed(
    build, source, torchship, tmp_path
):
    first = build().json
    assert (first["built"], first["compiled-files"]) == (True, source.COMPILED_FILES)
    assert first["torch-version"] == f"2.15.0a0+git{source.head[:7]}"

    again = build("--ref", source.head, "--repository", tmp_path / "gone", "--offline").json
    assert (again["built"], again["wheel"]) == (False, first["wheel"])

    source.change()
    second = build("--output-dir", "out").json
    assert (second["built"], second["compiled-files"]) == (True, 1)

    prefix = tmp_path / "env"
    venv.create(prefix, symlinks=True)
    found = torchship("install-pytorch", "--json", "--prefix", prefix, "--torch-wheels", "out").json
    assert (found["source"], found["torch-commit"]) == ("source", source.head)
    script = "import torch; print(torch.answer())"
    assert int(subprocess.check_output([prefix / "bin/python", "-c", script])) == source.answer


def test_a_failed_build_keeps_neither_a_wheel_nor_the_secret(build, source, tmp_path):
    command = 'cp "$KEY" "$SEEN"; echo "$KEY" > "$SEEN.path"; exit 3'
    arguments = ["--build-command", command, "--environment", f"SEEN={tmp_path / 'seen'}"]
    arguments += ["--secret-file-variable", "KEY"]
    result = build(*arguments, env={"TORCHSHIP_BUILD_SECRET": "hunter2"}, expect=1)
    assert "exit code 3" in result.stderr
    assert (tmp_path / "seen").read_text().strip() == "hunter2"
    assert not os.path.exists((tmp_path / "seen.path").read_text().strip())
    assert not list(tmp_path.glob("cache/torch/builds/*/*"))
    assert "has no commit" in build("--ref", "f" * 40, expect=3).stderr


def test_the_disk_is_checked_before_anything_is_fetched(build, tmp_path):
    assert "Compiling torch needs about" in build("--required-space", "1e9", expect=4).stderr
    assert not list(tmp_path.glob("cache/torch/environments/*"))


def test_the_keys_follow_commit_and_toolchain(build, source, tmp_path):
    def keys(*arguments):
        found = build("--dry-run", *arguments).json
        return found["wheel-cache-key"], found["compiler-cache-key"]

    wheel, compiler = keys()
    (tmp_path / "torchship.toml").write_text('environment = {ONLY = "for the library"}\n')
    assert keys() == (wheel, compiler)
    assert not {wheel, compiler} & set(keys("--compiler", "clang"))
    variations = [keys("--environment", "USE_MKLDNN=0"), keys("--cache-scope", "image:2")]
    source.change()
    variations.append(keys())
    assert len({wheel, *(each[0] for each in variations)}) == 4
    assert {each[1] for each in variations} == {compiler}


def test_a_nightly_needs_no_compile(build, serve, tmp_path):
    index = TorchIndex(tmp_path / "index")
    wheel = index.add_torch(f"{nightly()}+cpu", commit="b" * 40)
    found = build("--ref", "nightly", "--torch-index-url", serve(index).url).json
    assert (found["commit"], found["built"], found["wheel-cache-key"]) == ("b" * 40, False, None)
    assert Path(found["wheel"]).read_bytes() == wheel.read_bytes()
    assert not list(tmp_path.glob("cache/torch/environments/*"))
