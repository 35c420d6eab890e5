"""Every command gets the same answers about a wheel."""

from pathlib import Path

import pytest

from torchship.model.cell import Platform, Python
from torchship.model.wheel import WheelInfo, WheelName

REQUIREMENTS = (
    "torch==2.12.*; python_version < '3.12' and sys_platform == 'linux'",
    "torch==2.13.*; python_version >= '3.12' and platform_machine == 'x86_64'",
    "torch==2.9.*; platform_machine == 'aarch64' and python_version >= '3.12'",
    "torch==2.8.*; os_name == 'nt'",
    "torch==2.7.*; platform_system == 'Darwin'",
    "torch==1.0; extra == 'old'",
)


def info(tag, requires_python=""):
    name = f"demo-1.0-{tag}.whl"
    return WheelInfo(Path(name), WheelName.parse(name), REQUIREMENTS, requires_python)


@pytest.mark.parametrize(
    ("tag", "requires_python", "minor"),
    [
        ("cp311-cp311-manylinux_2_28_x86_64", "", "2.12"),
        ("cp312-cp312-manylinux_2_28_x86_64", "", "2.13"),
        ("cp314-cp314t-manylinux2014_aarch64", "", "2.9"),
        ("cp310-abi3-linux_x86_64", "", "2.12"),
        ("py3-none-any", ">=3.12", "2.13"),
        ("cp312-cp312-win_amd64", "", "2.8"),
        ("cp312-cp312-macosx_14_0_arm64", "", "2.7"),
    ],
)
def test_markers_are_evaluated_for_the_wheels_own_python_and_platform(tag, requires_python, minor):
    assert str(info(tag, requires_python).torch_range()) == f"=={minor}.*"


def test_a_wheel_for_several_pythons_answers_for_each():
    assert str(info("py3-none-any").torch_range(Python(13), Platform("aarch64"))) == "==2.9.*"
