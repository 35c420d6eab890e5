import os
import subprocess
import sys
import time

import pytest

from support.wheels import make_wheel
from torchship.core import cache, files
from torchship.core.errors import RefusedError
from torchship.environment import installer, isolation, linking
from torchship.environment.prefix import Environment
from torchship.model.accelerators import CPU
from torchship.model.cell import Platform
from torchship.pipeline import prune
from torchship.provision import torch_packages as installing
from torchship.pytorch import installed
from torchship.pytorch.commands import TorchOptions

LARGE = "x" * linking.LARGE


@pytest.fixture
def put(index, resolve, new_prefix):
    # Before a test puts anything there, which would make the folder somebody else's.
    cache.WORK.folder()

    def run(name):
        environment = Environment(new_prefix(name))
        options = TorchOptions(torch_index_url=index.url)
        installing.install(environment, resolve(), Platform.host(), options)
        return environment

    return run


def edit(path):
    with path.open("a") as file:
        file.write("EDITED = 1\n")


def edited(folder):
    return [path for path in folder.rglob("*.py") if "EDITED" in path.read_text()]


@pytest.mark.parametrize("place", ["", "cache/work/cell/"])
def test_an_edit_stays_in_its_environment(index, pypi, put, tmp_path, place):
    index.add_torch("2.13.0+cpu", requires=["sympy"])
    for name in ("sympy", "tool"):
        make_wheel(pypi.root, name)
    first, second = put(f"{place}first"), put(f"{place}second")
    for environment in (first, second):
        installer.install(environment, ["tool"])
    for name in ("torch", "sympy", "tool"):
        edit(first.site_packages / name / "__init__.py")
    assert edited(second.prefix) == edited(cache.UV.folder()) == []


def test_with_room_for_one_torch_an_edit_still_stays_out_of_the_cache(index, put, monkeypatch):
    index.add_torch("2.13.0+cpu")
    monkeypatch.setattr(files, "free_space", lambda _: 1.5 * CPU.space)
    edit(put("first").site_packages / "torch/__init__.py")
    assert edited(cache.UV.folder()) == edited(put("second").prefix) == []


@pytest.mark.parametrize("name", ["torch/version.py", "sympy/__init__.py", "sitecustomize.py"])
def test_an_import_sees_an_edit_and_no_other_environment_does(index, pypi, put, name):
    index.add_torch("2.13.0+cpu", requires=["sympy"], code="import sympy\n")
    make_wheel(pypi.root, "sympy")
    first = put("first")
    (first.site_packages / name).write_text("raise SystemExit('broken')\n")
    with pytest.raises(RefusedError, match="Importing torch"):
        installed.inspect(first, by_import=True)
    assert installed.inspect(put("second"), by_import=True).torch.version == "2.13.0+cpu"


def test_the_callers_settings_choose_no_package(index, pypi, install, prefix, tmp_path):
    index.add_torch("2.13.0+cpu", requires=["sympy"])
    for version in ("1.0", "2.0", "3.0rc1"):
        make_wheel(pypi.root, "sympy", version)
    (tmp_path / "old.txt").write_text("sympy==1.0\n")
    steering = dict.fromkeys(("UV_OVERRIDE", "UV_CONSTRAINT", "UV_EXCLUDE"), tmp_path / "old.txt")
    steering |= {"UV_RESOLUTION": "lowest", "UV_PRERELEASE": "allow", "UV_LINK_MODE": "symlink"}
    result = install(env={**steering, "UV_EXCLUDE_NEWER": "2001-01-01"})
    assert Environment(prefix).installed()["sympy"] == "2.0"
    assert not (Environment(prefix).site_packages / "sympy/__init__.py").is_symlink()
    # How files are linked chooses no package, so the user is not told of it.
    assert {name for name in steering if name not in result.stderr} == {"UV_LINK_MODE"}


def test_isolated_variables(index, put, tmp_path, monkeypatch, request):
    index.add_torch("2.13.0+cpu")
    ours, other, libraries = put("ours"), put("other"), tmp_path / "libtorch"
    libraries.mkdir()
    (libraries / "libc10.so").touch()
    (tmp_path / "torch.py").touch()
    (tmp_path / "pip.conf").write_text("[global]\ntimeout = 7\n[install]\nuser = true\n")
    isolation.pip_config.cache_clear()
    request.addfinalizer(isolation.pip_config.cache_clear)
    dropped = dict.fromkeys(("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PIP_TARGET"), tmp_path)
    dropped |= {"PIP_USER": "1", "LD_PRELOAD": libraries / "libc10.so"}
    kept = {"PIP_CERT": "a", "UV_INDEX_X_PASSWORD": "b", "HTTPS_PROXY": "c", "PYTHON_VERSION": "d"}
    lists = {"PATH": f"{other.python.parent}:/usr/bin", "LD_LIBRARY_PATH": f"{libraries}:/driver"}
    settings = {"PIP_CONFIG_FILE": tmp_path / "pip.conf", "PIP_CONSTRAINT": "theirs.txt"}
    for name, value in {**dropped, **kept, **lists, **settings}.items():
        monkeypatch.setenv(name, str(value))

    found = ours.isolated_variables()
    assert found.keys().isdisjoint(dropped)
    assert kept.items() <= found.items()
    assert (found["PATH"], found["LD_LIBRARY_PATH"]) == (
        f"{ours.python.parent}:/usr/bin",
        "/driver",
    )
    assert found["PIP_CONSTRAINT"] == ours.constraints_file.as_uri()
    assert (found["PIP_CONFIG_FILE"], found["PIP_TIMEOUT"]) == (os.devnull, "7")
    assert found["UV_LINK_MODE"] == "copy"
    subprocess.run(["python", "-c", "import torch.version"], env=found, check=True)
    assert ours.isolated_variables(["PYTHONPATH"])["PYTHONPATH"] == str(tmp_path)
    assert ours.variables()["PIP_TARGET"] == str(tmp_path)


@pytest.fixture
def with_a_library(index, pypi):
    index.add_torch("2.13.0+cpu", requires=["heavy"])
    make_wheel(pypi.root, "heavy", files={"heavy/large": LARGE})


@pytest.mark.usefixtures("with_a_library")
@pytest.mark.parametrize("place", ["", "cache/work/cell/"])
def test_an_edited_library_is_fetched_again_though_its_environment_is_gone(put, capsys, place):
    first = put("cache/work/cell/first")
    assert (first.site_packages / "heavy/large").stat().st_nlink > 1
    with (first.site_packages / "heavy/large").open("r+") as file:
        file.write("!")
    files.remove_tree(first.prefix)
    assert (put(f"{place}second").site_packages / "heavy/large").read_text() == LARGE
    assert "heavy had been edited" in capsys.readouterr().err


@pytest.mark.usefixtures("with_a_library")
def test_the_cache_keeps_its_limit_and_what_left_is_fetched_again(
    index, pypi, install, new_prefix, tmp_path
):
    def held():
        return sorted(path.parent.name for path in cache.UV.folder().glob("archive-v*/*/*/large"))

    index.add_torch("2.12.0+cpu", requires=["other"])
    make_wheel(pypi.root, "other", files={"other/large": LARGE})
    limit = f"--cache-limit={1.5 * len(LARGE) / 10**9}"
    for number, (version, name) in enumerate([("2.13", "heavy"), ("2.12", "other")] * 2):
        prefix = new_prefix(f"env{number}")
        cache.let_go()
        install(f"--torch-version={version}", limit, prefix=prefix)
        assert (Environment(prefix).site_packages / name / "large").read_text() == LARGE
        assert held() == [name]


def test_small_entries_count_towards_the_limit_and_the_oldest_go_first(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHSHIP_CACHE_DIR", str(tmp_path / "cache"))
    state = cache.WORK.folder() / "notes.json"
    old = [cache.COMPILED.folder("a", "b") / str(number) for number in range(40)]
    large = cache.CONDA_PACKAGES.folder("tool") / "large"
    for path in (state, *old):
        path.write_bytes(bytes(10**5))
        os.utime(path, (0, 0))
    time.sleep(0.02)
    large.write_bytes(bytes(2 * 10**6))
    prune.keep_within(3 * 10**6)
    assert large.exists() and state.exists()
    assert sum(path.exists() for path in old) == 10


def test_a_local_wheel_installs_again_once_the_limit_has_removed_it(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHSHIP_CACHE_DIR", str(tmp_path / "cache"))
    make_wheel(links := tmp_path / "links", "local-of-torchship", "1.0")
    request = ["--no-index", f"--find-links={links}", "local-of-torchship"]
    for name in ("first", "second"):
        where = [f"--python={sys.executable}", f"--target={tmp_path / name}"]
        installer.uv(["pip", "install", *where, *request], what="Installing")
        assert list((tmp_path / name).glob("local_of_torchship-*.dist-info"))
        (cache.CONDA_PACKAGES.folder() / name).touch()
        prune.keep_within(1)
        assert not list(cache.UV.folder().glob("archive-v*/*"))
