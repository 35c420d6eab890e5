"""A solve takes only a tested ccache. A lock, or the user, may name another."""

from dataclasses import replace

import pytest

from torchship.core.errors import BadInputError
from torchship.environment import conda
from torchship.environment.lock import Lock, Package
from torchship.environment.spec import Spec, package_name
from torchship.model.cell import Compiler, Platform
from torchship.provision import conda_packages

LINUX = Spec(python=None, platform=Platform.parse("linux-x86_64"), compiler=Compiler("system"))


def package(name, version="1"):
    file = f"{name}-{version}-0.conda"
    return Package(name, version, "0", 0, "conda-forge", "linux-64", file, "0" * 64)


def lock_with(*packages):
    others = [name for name in map(package_name, LINUX.conda_specs()) if name != "ccache"]
    return Lock(LINUX.platform, (*map(package, others), *packages))


@pytest.mark.parametrize(
    ("platform", "compiler"),
    [
        ("linux-x86_64", "gcc"),
        ("linux-aarch64", "clang"),
        ("linux-x86_64", "system"),
        ("macos-arm64", "system"),
    ],
)
def test_every_toolchain_bounds_ccache_on_both_sides(platform, compiler):
    spec = Spec(python=None, platform=Platform.parse(platform), compiler=Compiler(compiler))
    (wanted,) = [each for each in spec.conda_specs() if package_name(each) == "ccache"]
    offered = ["4.11.3", "4.13.6", "4.14", "4.14.2", "4.15", "5.0"]
    taken = [each for each in offered if conda.satisfies([package("ccache", each)], wanted)]
    assert taken == ["4.14", "4.14.2"]


@pytest.mark.parametrize("version", ["4.12.3", "5.0"])
def test_a_lock_keeps_its_own_ccache(version):
    lock = lock_with(package("ccache", version))
    assert conda_packages.planned(LINUX, lock).packages == lock.packages
    with pytest.raises(BadInputError, match=r"does not hold ccache=4\.13"):
        conda_packages.planned(replace(LINUX, packages=("ccache=4.13",)), lock)


def test_a_lock_needs_some_ccache():
    with pytest.raises(BadInputError, match="does not hold ccache"):
        conda_packages.planned(LINUX, lock_with())
