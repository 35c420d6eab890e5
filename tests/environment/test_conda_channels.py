import json
import subprocess

import pytest

from torchship.environment import conda
from torchship.environment.guest.conda_channels import with_channels
from torchship.environment.prefix import Environment
from torchship.environment.spec import Spec
from torchship.model.cell import Platform
from torchship.provision import real_conda


@pytest.mark.parametrize("named", ["-c a", "-ca", "-yc a", "--channel a", "--channel=a"])
def test_the_environments_channels_follow_those_that_are_named(named):
    added = with_channels(f"install {named} x".split(), ["own"])
    assert added == f"install {named} x --override-channels --channel=own".split()


@pytest.mark.parametrize(
    "line", ["install x", "run python -c x", "install --override-channels -c a x", "create --copy"]
)
def test_other_commands_stay_as_they_are(line):
    assert with_channels(line.split(), ["own"]) == line.split()


def test_conda_forge_by_name_leads_to_its_mirror(channel, tmp_path, monkeypatch):
    def without_mirror(function):
        def call(*arguments, **options):
            with monkeypatch.context() as patch:
                patch.delenv("TORCHSHIP_CONDA_MIRROR")
                return function(*arguments, **options)

        return call

    channel.add("only-mirrored")
    monkeypatch.setenv("TORCHSHIP_CONDA_MIRROR", channel.url)
    # This mirror has no conda.
    for name in ("solve", "install"):
        monkeypatch.setattr(conda, name, without_mirror(getattr(conda, name)))
    spec = Spec(python=None, platform=Platform.host())
    program = real_conda.provide(Environment(tmp_path / "env"), spec)["CONDA_EXE"]

    search = [program, "search", "--json", "--override-channels", "-c", "conda-forge", "only-*"]
    found = json.loads(subprocess.check_output(search, env={"HOME": str(tmp_path)}))
    assert found["only-mirrored"][0]["url"].startswith(channel.url)
