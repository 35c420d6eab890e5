import json
import venv

import pytest

from support import projects
from support.wheels import make_wheel
from torchship.core.errors import BadInputError, UserCommandError
from torchship.environment import installer, lock
from torchship.environment.lock import Lock
from torchship.environment.prefix import Environment
from torchship.environment.spec import Spec
from torchship.model.cell import Platform, Torch
from torchship.provision import Needs, locking
from torchship.pytorch.commands import TorchOptions

PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """\
def get_requires_for_build_wheel(config_settings=None):
    return [{!r}]

def build_wheel(*arguments, **more):
    raise SystemExit("the compile failed")
"""


@pytest.mark.parametrize("dynamic", ["late", "nowhere"])
def test_a_failed_build_leaves_a_lock_only_with_all_its_requirements(wheels, tmp_path, dynamic):
    for name, version in (("late", "1.0"), ("late", "2.0"), ("scripted", "1.0")):
        make_wheel(tmp_path / "links", name, version)
    (tmp_path / "old.txt").write_text("late<2\n")
    files = {"pyproject.toml": PYPROJECT, "backend.py": BACKEND.format(dynamic)}
    arguments = ["--python-version=3.11", "--compiler=none", "--no-test", "--lock-file=lock.json"]
    arguments += ["--pre-script=pip install scripted", "--package-version=1.0"]
    wheels(
        projects.write(tmp_path / "demo", files),
        *arguments,
        f"--environment=PIP_CONSTRAINT={tmp_path}/old.txt",
        env={"PIP_NO_INDEX": "1", "PIP_TARGET": tmp_path / "elsewhere"},
        expect=1 if dynamic == "late" else 3,
    )
    if dynamic == "late":
        locked = json.loads((tmp_path / "lock.json").read_text())["python_packages"]
        assert locked == {"late": "1.0", "scripted": "1.0"}
    else:
        assert not (tmp_path / "lock.json").exists()


@pytest.fixture
def environment(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    Lock(Platform.host(), ()).write(Environment(tmp_path / "env").lock_file)
    return Environment(tmp_path / "env")


@pytest.fixture
def locked(environment, tmp_path):
    spec, path = Spec(python=None, platform=Platform.host()), tmp_path / "lock.json"
    needs = Needs(spec=spec, sources=TorchOptions(), torch=Torch("2.13.0"), lock_file=path)
    return lambda: locking.written(needs, environment)


@pytest.mark.parametrize(
    ("error", "marked"), [(KeyboardInterrupt, True), (UserCommandError, False)]
)
def test_neither_an_interruption_nor_an_old_mark_gives_a_lock(
    environment, locked, tmp_path, error, marked
):
    environment.mark_requirements_installed([tmp_path])
    with pytest.raises(error), locked():
        if marked:
            environment.mark_requirements_installed([tmp_path])
        raise error("stop")
    assert not (tmp_path / "lock.json").exists()


def test_a_held_package_from_an_address_is_locked_by_its_contents(environment, locked, tmp_path):
    environment.hold(["tool==1.0"])
    with locked():
        installer.install(environment, [make_wheel(tmp_path / "first", "tool")])
    assert lock.read(tmp_path / "lock.json").pins == ["tool==1.0"]
    with locked():
        installer.install(environment, [make_wheel(tmp_path / "same", "tool")])
    other = make_wheel(tmp_path / "other", "tool", files={"tool/__init__.py": "other = 1"})
    with pytest.raises(BadInputError, match="had other packages"), locked():
        installer.install(environment, [other])


@pytest.mark.parametrize("inside", [True, False])
def test_a_folder_is_covered_only_as_part_of_the_project(environment, locked, tmp_path, inside):
    folder = tmp_path / ("project/tool" if inside else "tool")
    wheel = make_wheel(folder, "tool")
    backend = (
        "import shutil\ndef build_wheel(folder, *arguments, **more):\n"
        f"    shutil.copy({str(wheel)!r}, folder)\n    return {wheel.name!r}\n"
    )
    projects.write(folder, {"pyproject.toml": PYPROJECT, "backend.py": backend})
    with locked():
        installer.install(environment, [folder])
        environment.mark_requirements_installed([tmp_path / "project"])
    assert (tmp_path / "lock.json").exists() == inside
