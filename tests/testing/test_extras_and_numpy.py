"""What is checked as a wheel's requirements are installed."""

import pytest

from torchship.model.cell import Platform
from torchship.pytorch import numpy_limit


def test_an_extra_must_exist_in_some_spelling(library):
    wheel = library.wheel(metadata="Provides-Extra: unit_tests\n")
    refused = library.test(wheel, "--test-extras=unit-tsets", expect=2).stderr
    assert "no extra 'unit-tsets'" in refused and "Did you mean 'unit-tests'" in refused
    library.test(wheel, "--test-extras=Unit.Tests")


def test_an_old_torch_gets_numpy_1_unless_that_is_ruled_out(library):
    library.use_new_prefix()
    library.torch("2.2.2+cpu")
    for version in ("1.26.4", "2.1.0"):
        library.wheel(name="numpy", version=version, into="torches")
    wheel = library.wheel(requires=["torch", "numpy"])

    def tested_with(version, *more):
        code = f'import importlib.metadata as m; assert m.version("numpy") == "{version}"'
        command = f"--test-command=python -c '{code}'"
        return library.test(wheel, command, *more, env={"PIP_NO_INDEX": "1"}).stderr

    assert "NumPy" not in tested_with("1.26.4")
    assert "was compiled for NumPy 1" in tested_with("2.1.0", "--test-requirements=numpy>=2")


@pytest.mark.parametrize(
    ("system", "last", "first"), [("linux", "2.2.2+cpu", "2.3.0a0"), ("windows", "2.4.0", "2.4.1")]
)
def test_the_first_torch_for_numpy_2(system, last, first):
    platform = Platform(system=system)
    assert numpy_limit.applies(last, platform) and not numpy_limit.applies(first, platform)
