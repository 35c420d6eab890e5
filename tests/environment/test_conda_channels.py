import pytest

from torchship.environment.guest.conda_channels import with_channels


@pytest.mark.parametrize("named", ["-c a", "-ca", "-yc a", "--channel a", "--channel=a"])
def test_the_environments_channels_follow_those_that_are_named(named):
    added = with_channels(f"install {named} x".split(), ["own"])
    assert added == f"install {named} x --override-channels --channel=own".split()


@pytest.mark.parametrize(
    "line", ["install x", "run python -c x", "install --override-channels -c a x", "create --copy"]
)
def test_other_commands_stay_as_they_are(line):
    assert with_channels(line.split(), ["own"]) == line.split()
