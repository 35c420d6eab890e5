"""The audit refuses a published wheel only where some of its users get one that cannot load."""

import pytest

from support.other_systems import from_pypi
from torchship.wheel.audit import audit

pytestmark = pytest.mark.slow
TAGS = {
    "linux": ("manylinux_2_28_x86_64", "manylinux_2_24_x86_64"),
    "macos": ("macosx_14_0_arm64",),
    "windows": ("win_amd64",),
}
WORKS = set()
# It uses torch's C++ API, and admits minors that it was not built for.
TOO_LOOSE = {"torch"}
# It is built for macOS 26, and tagged for 11.
TOO_NEW = {"macos-version"}
VERDICTS = [
    ("linux", "bitsandbytes==0.51.0", WORKS),
    ("linux", "metatensor-torch==0.10.9", WORKS),
    ("linux", "torchao==0.18.0", WORKS),
    ("linux", "torchaudio==2.10.0", WORKS),
    ("linux", "torchcodec==0.17.0", WORKS),
    ("linux", "torchrl==0.15.0", TOO_LOOSE),
    ("linux", "torchvision==0.25.0", WORKS),
    ("linux", "vesin-torch==0.7.0", WORKS),
    ("macos", "bitsandbytes==0.51.0", WORKS),
    ("macos", "executorch==1.7.0", WORKS),
    ("macos", "fairseq2n==0.8.1", WORKS),
    ("macos", "metatensor-torch==0.10.9", WORKS),
    ("macos", "mps-flash-attn==0.6.3", TOO_NEW),
    ("macos", "torchaudio==2.10.0", WORKS),
    ("macos", "torchcodec==1.0.0", WORKS),
    ("macos", "torchdtw==0.4.2", WORKS),
    ("macos", "torchrl==0.15.0", TOO_LOOSE),
    ("macos", "torchtext==0.18.0", TOO_LOOSE),
    ("macos", "torchvision==0.25.0", WORKS),
    ("macos", "vesin-torch==0.7.0", WORKS),
    ("windows", "autoawq-kernels==0.0.9", TOO_LOOSE),
    ("windows", "bitsandbytes==0.51.0", WORKS),
    ("windows", "deepspeed==0.16.5", TOO_LOOSE),
    ("windows", "metatensor-torch==0.10.9", WORKS),
    ("windows", "torch-directml==0.2.5.dev240914", WORKS),
    ("windows", "torchaudio==2.10.0", WORKS),
    ("windows", "torchcodec==1.0.0", WORKS),
    ("windows", "torchdtw==0.4.2", WORKS),
    ("windows", "torchrl==0.15.0", TOO_LOOSE),
    ("windows", "torchtext==0.18.0", TOO_LOOSE),
    ("windows", "torchvision==0.25.0", WORKS),
    ("windows", "vesin-torch==0.7.0", WORKS),
]


@pytest.mark.parametrize(("system", "requirement", "errors"), VERDICTS)
def test_the_verdict(system, requirement, errors):
    report = audit(from_pypi(requirement, *TAGS[system]))
    assert {each.check for each in report.errors} == errors
    assert report.contents.binaries and not report.unread


def test_the_device_code_of_all_three_makers_is_read():
    found = audit(from_pypi("bitsandbytes==0.51.0", *TAGS["linux"])).facts.architectures
    assert {"sm_90", "gfx942", "spir64", "spir64_gen"} <= set(found)
