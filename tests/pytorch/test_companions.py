import pytest

from support.torch_index import make_torch, nightly
from support.wheels import make_wheel
from torchship.core.errors import NoMatchError

COMPILED = "cp311-cp311-manylinux_2_28_x86_64"


@pytest.fixture
def nightlies(index):
    """Three days of torch, and a function that adds a companion's nightly."""
    for age in range(3):
        index.add_torch(f"{nightly(age)}+cpu")

    def add(name, age, *requires):
        version = f"{nightly(age, '1.0')}+cpu"
        make_wheel(index.folder("cpu", "nightly"), name, version, requires=requires)
        return f"{name}=={version}"

    return add


def test_torch_is_held_back_to_the_newest_consistent_set(nightlies, resolve, capsys):
    vision = [nightlies("torchvision", age, f"torch=={nightly(age)}") for age in range(3)]
    audio = nightlies("torchaudio", 1, f"torch (=={nightly(1)})")
    gemm = [nightlies("fbgemm-gpu", age) for age in range(3)]
    torch = resolve(channel="nightly", companions=("torchvision", "torchaudio", "FBGEMM_GPU"))
    assert torch.version == f"{nightly(1)}+cpu"
    assert torch.companions == (vision[1], audio, gemm[1])
    assert "no torchaudio goes with" in capsys.readouterr().err


def test_the_laggard_is_named(nightlies, resolve, pypi):
    nightlies("torchvision", 0, f"torch=={nightly()}")
    nightlies("torchaudio", 40, f"torch=={nightly(40)}")
    make_wheel(pypi.root, "torchaudio", "2.11.0")
    with pytest.raises(NoMatchError, match=f"no torchaudio goes .* needs torch=={nightly(40)}"):
        resolve(channel="nightly", companions=("torchvision", "torchaudio"))


def test_companions_agree_with_each_other(nightlies, resolve):
    gemm = [nightlies("fbgemm-gpu", age) for age in range(2)]
    rec = nightlies("torchrec", 0, gemm[1].replace("-", "_"))
    found = resolve(channel="nightly", companions=("fbgemm-gpu", "torchrec[all]")).companions
    assert found == (gemm[1], rec.replace("==", "[all]=="))


def test_older_versions_are_not_read_in_vain(nightlies, resolve, index):
    for age in range(1, 30):
        nightlies("torchvision", age, f"torch=={nightly(age)}")
    resolve(channel="nightly", companions=("torchvision",))
    assert sum(r.path.endswith(".metadata") for r in index.server.requests) == 1


def test_pypis_compiled_wheels_go_only_with_pypis_torch(index, pypi, resolve):
    index.add_torch("2.13.0+cpu")
    make_torch(pypi.root, "2.13.0", cuda="13.0")
    make_wheel(pypi.root, "torchvision", "0.28.0", tag=COMPILED, requires=["torch==2.13.0"])
    make_wheel(pypi.root, "torchmetrics", "1.8.0", requires=["torch>=2"])
    make_wheel(pypi.root, "torchmetrics", "1.9.0rc1", requires=["torch>=2"])
    assert resolve(companions=("torchmetrics",)).companions == ("torchmetrics==1.8.0",)
    assert resolve(variant="cu130", companions=("torchvision",)).source == "pypi"
    with pytest.raises(NoMatchError, match="no wheel of torchvision goes with"):
        resolve(companions=("torchvision",))


def test_a_local_torch_gets_companions_from_the_index(index, resolve, tmp_path):
    for vision, torch in (("0.28.0", "2.13.0"), ("0.29.0", "2.14.0")):
        make_wheel(index.folder(), "torchvision", f"{vision}+cpu", requires=[f"torch=={torch}"])
    wheels = (make_torch(tmp_path / "w", "2.13.0+cpu"),)
    torch = resolve(torch_wheels=wheels, companions=("torchvision",))
    assert (torch.source, torch.companions) == ("local", ("torchvision==0.28.0+cpu",))
