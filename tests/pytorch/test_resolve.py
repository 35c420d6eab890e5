import hashlib
import os

import pytest

from support import servers
from support.servers import Reply
from support.torch_index import make_torch, nightly
from support.wheels import make_wheel
from torchship.core.errors import BadInputError, NoMatchError, RefusedError, RemoteError
from torchship.model.cell import Platform, Python, Variant
from torchship.model.versions import VersionSpec

CUDA_13 = ['cuda-toolkit[cublas]==13.0.2; platform_system == "Linux"']
CUDA_12_6 = ['nvidia-cuda-runtime-cu12 (==12.6.77) ; platform_machine == "x86_64"']


def tag(abi, platform="manylinux_2_28_x86_64"):
    return f"{abi.rstrip('t')}-{abi}-{platform}"


@pytest.fixture
def index_down(pypi):
    """On a laptop. test_failing_sources.py has what happens in CI."""


def test_newest_range_and_exact(index, resolve):
    for version in ("2.9.1", "2.12.0", "2.12.1", "2.13.0"):
        wheel = index.add_torch(f"{version}+cpu")
    torch = resolve()
    assert (torch.version, torch.source, torch.channel) == ("2.13.0+cpu", "index", "release")
    assert torch.sha256 == hashlib.sha256(wheel.read_bytes()).hexdigest()
    assert torch.url == f"{index.url}/cpu/{wheel.name.replace('+', '%2B')}"
    assert resolve("<2.13").version == resolve("2.12").version == "2.12.1+cpu"
    assert resolve("2.12.0").version == "2.12.0+cpu"


@pytest.mark.parametrize("variant", ["cpu", "cu126", "rocm7.14", "xpu"])
def test_each_channel_and_variant_has_its_folder(index, resolve, variant):
    index.add_torch(f"2.13.0+{variant}")
    index.add_torch(f"2.14.0+{variant}", channel="test")
    index.add_torch(f"{nightly()}+{variant}")
    found = [resolve(variant=variant, channel=c).version for c in (None, "test", "nightly")]
    assert found == [f"{version}+{variant}" for version in ("2.13.0", "2.14.0", nightly())]


def test_the_version_implies_variant_and_channel(index, resolve):
    index.add_torch(f"{nightly(30)}+cu130")
    torch = resolve(f"{nightly(30)}+cu130", stale_nightly="fail")
    assert (str(torch.variant), torch.channel) == ("cu130", "nightly")
    with pytest.raises(BadInputError, match="is a nightly build, and release is asked for"):
        resolve(nightly(30), channel="release")
    with pytest.raises(NoMatchError, match="is a cu130 build, and cpu is asked for"):
        resolve("2.13.0+cu130", variant="cpu")


def test_python_abi_and_cpu_must_fit(index, resolve):
    index.add_torch("2.13.0+cpu", tag=tag("cp314"))
    index.add_torch("2.12.0+cpu", tag=tag("cp314t"))
    index.add_torch("2.11.0+cpu", tag=tag("cp314", "manylinux_2_28_aarch64"))
    index.add_torch("2.14.0+cpu", tag=tag("cp314", "win_amd64"))
    index.add_torch("2.15.0+cpu.cxx11.abi", tag=tag("cp314"), variant="cpu")
    assert resolve(python="3.14").version == "2.13.0+cpu"
    assert resolve(python="3.14t").version == "2.12.0+cpu"
    assert resolve(python="3.14", cpu="aarch64").version == "2.11.0+cpu"
    with pytest.raises(NoMatchError, match=r"its torch 2\.13\.0\+cpu is for Python 3\.14"):
        resolve(python="3.8")


@pytest.mark.parametrize(
    ("variable", "spell"),
    [
        ("PIP_FIND_LINKS", str),
        ("PIP_FIND_LINKS", lambda folder: f"/nowhere {folder.as_uri()}"),
        ("UV_FIND_LINKS", lambda folder: f"/nowhere,{folder}"),
    ],
)
def test_a_local_wheel_keeps_later_sources_unasked(
    index, pypi, resolve, tmp_path, monkeypatch, variable, spell
):
    index.add_torch("2.14.0+cpu")
    wheel = make_torch(tmp_path / "my wheels é", "2.13.0+cpu")
    monkeypatch.setenv(variable, spell(wheel.parent))
    torch = resolve()
    assert (torch.version, torch.source, torch.url) == ("2.13.0+cpu", "local", wheel.name)
    assert index.server.requests == pypi.server.requests == []


def test_find_links_may_be_a_page(index, resolve, monkeypatch):
    index.add_torch("2.13.0+cpu")
    monkeypatch.delenv("CI")
    monkeypatch.setenv("PIP_FIND_LINKS", f"{servers.unreachable_url()} {index.url}/cpu/torch/")
    assert resolve(torch_sources=("local",)).version == "2.13.0+cpu"


def test_the_order_of_sources_is_the_users(index, pypi, resolve):
    index.add_torch("2.13.0+cu130")
    make_torch(pypi.root, "2.14.0", requires=CUDA_13)
    assert resolve(variant="cu130").source == "index"
    assert pypi.server.requests == []
    assert resolve(variant="cu130", torch_sources=("pypi", "index")).version == "2.14.0"


def test_a_local_release_serves_no_other_channel(index, resolve, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_FIND_LINKS", str(make_torch(tmp_path / "w", "2.13.0+cpu").parent))
    for channel in ("test", "nightly"):
        with pytest.raises(NoMatchError):
            resolve(channel=channel)


@pytest.mark.parametrize(
    ("details", "cpu", "variant"),
    [
        ({"requires": CUDA_13}, "x86_64", "cu130"),
        ({"requires": CUDA_12_6}, "x86_64", "cu126"),
        ({"requires": CUDA_12_6}, "aarch64", "cpu"),
        ({"cuda": "10.2"}, "x86_64", "cu102"),
    ],
)
def test_a_wheel_with_no_label_gets_its_variant_from_its_metadata(
    index, resolve, tmp_path, details, cpu, variant
):
    wheels = (make_torch(tmp_path / "w", "2.13.0", **details),)
    assert str(resolve(cpu=cpu, torch_wheels=wheels).variant) == variant
    with pytest.raises(NoMatchError, match=f"is a {variant} build"):
        resolve(cpu=cpu, torch_wheels=wheels, variant="cu118")


@pytest.mark.parametrize("ranges", [True, False])
def test_metadata_is_read_from_the_wheel_when_there_is_no_sidecar(index, pypi, resolve, ranges):
    index.add_torch("2.13.0+cpu")
    pypi.sidecars, pypi.ranges = False, ranges
    files = {"torch/lib/large.so": os.urandom(2**20), "torch/version.py": "cuda = '11.8'"}
    files |= {f"torch/{'long' * 20}{number}.h": "" for number in range(2500)}
    make_wheel(pypi.root, "torch", "2.0.0", files=files)
    assert resolve(variant="cu118").source == "pypi"
    asked = [r.headers["Range"] for r in pypi.server.requests if r.path.endswith(".whl")]
    assert all(asked) == ranges


def test_an_unreachable_index_falls_through_with_one_notice(index_down, pypi, resolver, capsys):
    make_torch(pypi.root, "2.14.0", requires=CUDA_13)
    make_torch(pypi.root, "2.7.1", requires=CUDA_12_6)
    shared = resolver(torch_sources=("index", "pypi"))
    found = [shared.resolve(Python(11), Platform(), Variant.parse(v)) for v in ("cu130", "cu126")]
    assert [torch.version for torch in found] == ["2.14.0", "2.7.1"]
    log = capsys.readouterr().err
    assert log.count("notice: Skipping the torch source index") == 1
    assert "trying again" not in log


@pytest.mark.parametrize(("variant", "channel"), [("cpu", None), ("cu130", "nightly")])
def test_an_unreachable_index_never_changes_variant_or_channel(
    index_down, pypi, resolve, variant, channel
):
    make_torch(pypi.root, "2.14.0", requires=CUDA_13)
    with pytest.raises(RemoteError, match="No source that answered"):
        resolve(variant=variant, channel=channel, torch_sources=("index", "pypi"))


def test_a_version_never_released_is_no_match_even_with_the_index_down(index_down, pypi, resolve):
    make_torch(pypi.root, "2.14.0", requires=CUDA_13)
    with pytest.raises(NoMatchError, match=r"its newest versions are 2\.14\.0"):
        resolve("9.9", torch_sources=("index", "pypi"))


@pytest.mark.parametrize("faults", [[Reply(429), Reply(503)], [None, None]])
def test_a_passing_fault_is_outlasted(index, serve, resolve, faults):
    index.add_torch(f"{nightly()}+cpu")
    pending = list(faults)
    shaky = serve(lambda request: pending.pop() if pending else index(request))
    assert resolve(channel="nightly", torch_index_url=shaky.url).version == f"{nightly()}+cpu"


def test_an_index_that_refuses_everything_is_skipped_with_a_notice(
    index, pypi, resolve, capsys, monkeypatch
):
    monkeypatch.delenv("CI")
    make_torch(pypi.root, "2.14.0", requires=CUDA_13)
    assert resolve(variant="cu130").source == "pypi"
    assert "/cu130/torch/ answered HTTP 403" in capsys.readouterr().err


def test_a_missing_variant_names_the_live_ones(index, resolve):
    for version in ("2.13.0+cpu", "2.13.0+cu130", "2.7.1+cu118"):
        index.add_torch(version)
    with pytest.raises(NoMatchError, match=r"HTTP 403; the live release variants are cpu, cu130\n"):
        resolve(variant="cu999")


def test_a_stale_nightly_warns_or_fails(index, resolve, capsys):
    index.add_torch(f"{nightly(60)}+cu112")
    index.add_torch(f"{nightly(1)}+cu130")
    index.add_torch(f"{nightly()}+cpu")
    expected = "is 60 days old, past the limit of 7; the live nightly variants are cpu, cu130."
    resolve(variant="cu112", channel="nightly")
    assert f"warning: The nightly torch {nightly(60)}+cu112 {expected}" in capsys.readouterr().err
    with pytest.raises(RefusedError, match=expected):
        resolve(variant="cu112", channel="nightly", stale_nightly="fail")
    resolve(variant="cu112", channel="nightly", stale_nightly="fail", max_nightly_age=60)
    assert capsys.readouterr().err.endswith("is 60 days old.\n")


def test_nightly_never_yields_a_release(index, resolve):
    index.add_torch("2.5.1+cpu", channel="nightly")
    with pytest.raises(NoMatchError, match="conda-forge: it has releases only"):
        resolve(channel="nightly", torch_sources=("conda-forge", "index"))


def test_what_a_matrix_asks(index, resolver):
    for abi in ("cp310", "cp314", "cp314t"):
        index.add_torch("2.13.0+cpu", tag=tag(abi))
    for version in ("2.12.1+cpu", "2.12.1+cu128", "2.13.0+rocm7.14", "2.13.0+rocm7.2"):
        index.add_torch(version, tag=tag("cp39"))
    shared, older = resolver(), VersionSpec.parse("2.12")
    assert list(map(str, shared.pythons(Platform()))) == ["3.10", "3.14", "3.14t"]
    assert list(map(str, shared.variants(Platform()))) == ["cpu", "rocm7.2", "rocm7.14"]
    assert list(map(str, shared.variants(Platform(), spec=older))) == ["cpu", "cu128"]
    paths = [request.path for request in index.server.requests]
    assert len(paths) == len(set(paths))


def test_a_source_build_is_taken_only_when_named_and_then_never_replaced(
    index, resolve, tmp_path, monkeypatch
):
    index.add_torch("2.13.0+cpu")
    wheel = make_torch(tmp_path / "built", "2.15.0a0+git1234567", tag=tag("cp311"))
    monkeypatch.setenv("PIP_FIND_LINKS", str(wheel.parent))
    assert resolve().version == "2.13.0+cpu"
    torch = resolve(torch_wheels=(tmp_path / "built",), channel="release")
    assert (torch.version, torch.source) == ("2.15.0a0+git1234567", "source")
    with pytest.raises(NoMatchError, match=r"is for Python 3\.11"):
        resolve(torch_wheels=(wheel,), python="3.12")
    make_torch(wheel.parent, "2.15.0a0+git7654321", tag=tag("cp311"))
    with pytest.raises(BadInputError, match="several torches built from source"):
        resolve(torch_wheels=(wheel.parent,))


def test_a_named_nightly_sets_the_channel(index, resolve, tmp_path, capsys):
    index.add_torch("2.13.0+cpu")
    wheel = make_torch(tmp_path / "w", f"{nightly()}+cpu")
    assert resolve(torch_wheels=(wheel,)).channel == "nightly"
    assert resolve(torch_wheels=(wheel,), channel="release").source == "index"
    assert "warning: torch-wheels holds no torch (release" in capsys.readouterr().err


def test_yanked_wheels_need_an_exact_version(serve, resolve):
    page = (
        '<a href="torch-2.13.0+cpu-py3-none-any.whl" data-yanked="">a</a>'
        '<a href="torch-2.14.0+cpu-py3-none-any.whl" data-requires-python="&gt;=3.12">b</a>'
        '<a href="torch-2.12.0+cpu-py3-none-any.whl">c</a><a href="torch-x.whl">d</a>'
    )
    url = serve(lambda _: Reply(200, page)).url
    assert resolve(torch_index_url=url).url.endswith("torch-2.12.0%2Bcpu-py3-none-any.whl")
    assert resolve("2.13.0", torch_index_url=url).version == "2.13.0+cpu"


@pytest.mark.parametrize(
    "reply", [Reply(401), Reply(200, "[1", {"Content-Type": "application/json"})]
)
def test_a_refusing_or_garbled_index_is_a_remote_error(serve, resolve, reply):
    with pytest.raises(RemoteError, match=r"HTTP 401|not the page of a package index"):
        resolve(torch_index_url=serve(lambda _: reply).url, torch_sources=("index",))


def test_bad_wheels_and_addresses_are_bad_input(index, resolve, tmp_path):
    cut = make_torch(tmp_path / "cut", "2.13.0")
    cut.write_bytes(cut.read_bytes()[:300])
    (tmp_path / "empty").mkdir()
    for options, message in [
        ({"torch_wheels": (cut,)}, "is damaged"),
        ({"torch_wheels": (tmp_path / "empty",)}, "holds no wheel"),
        ({"torch_wheels": (tmp_path / "absent",)}, "does not exist"),
        ({"torch_index_url": "mirror/whl"}, "not an http or https address"),
        ({"companions": ("torch>=2",)}, "--torch-version"),
        ({"companions": ("a b",)}, "is not a requirement"),
    ]:
        with pytest.raises(BadInputError, match=message):
            resolve(**options)
