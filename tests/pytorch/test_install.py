import base64
import json
import re
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace

import pytest

from support import servers
from support.servers import Reply
from support.torch_index import TorchIndex, make_torch, nightly
from support.wheels import make_wheel
from torchship.core import cache, files, process
from torchship.core.errors import DiskFullError, NoMatchError, RefusedError
from torchship.environment import installer, linking
from torchship.environment.prefix import Environment
from torchship.model.accelerators import ACCELERATORS
from torchship.model.cell import Platform, Python, Torch
from torchship.provision import Needs, provision
from torchship.provision import torch_packages as installing
from torchship.pytorch import installed, locate
from torchship.pytorch.commands import TorchOptions

HOST_PYTHON = Python(sys.version_info.minor)


@pytest.fixture(autouse=True)
def _stubs_are_small(monkeypatch):
    for kind, each in ACCELERATORS.items():
        monkeypatch.setitem(ACCELERATORS, kind, replace(each, space=10**6))


@pytest.fixture
def environment(prefix):
    return Environment(prefix)


@pytest.fixture
def put(index, resolve, environment):
    """Resolves and installs in this process."""

    def run(version="", *, into=environment, **options):
        sources = TorchOptions(
            torch_index_url=options.get("torch_index_url", index.url),
            torch_wheels=options.get("torch_wheels", ()),
            clean_cache=options.get("clean_cache", False),
        )
        python, torch = into.python_version, resolve(version, **options)
        with provision(Needs.to_run(python, Platform.host(), torch, sources, prefix=into.prefix)):
            return installed.inspect(into, by_import=True)

    return run


def downloads(server):
    return [r for r in server.requests if r.method == "GET" and r.path.endswith(".whl")]


def test_outputs_and_the_hold_reach_later_steps(index, install, actions, prefix):
    index.add_torch("2.13.0+cpu", cxx11_abi=False, commit="a" * 40)
    make_wheel(index.folder(), "torchvision", "0.28.0+cpu", requires=["torch==2.13.0"])
    install("--companions", "torchvision", env=actions.env(VIRTUAL_ENV=prefix))
    outputs = actions.outputs
    assert outputs["torch-version"] == "2.13.0+cpu"
    assert (outputs["cxx11-abi"], outputs["torch-commit"]) == ("false", "a" * 40)
    assert Torch.from_json(json.loads(outputs["torch"])).companions == ("torchvision==0.28.0+cpu",)
    environment = Environment(prefix)
    assert environment.installed() == {"torch": "2.13.0+cpu", "torchvision": "0.28.0+cpu"}
    assert environment.held() == ["torch==2.13.0+cpu", "torchvision==0.28.0+cpu"]
    assert actions.exported["PIP_CONSTRAINT"] == environment.constraints_file.as_uri()


def test_a_dry_run_needs_no_environment_and_downloads_nothing(index, torchship):
    index.add_torch("2.13.0+cu126")
    found = torchship("install-pytorch", "--dry-run", "--json", "--variant", "cuda/12.6").json
    assert (found["torch-version"], found["torch-folder"]) == ("2.13.0+cu126", None)
    assert downloads(index.server) == []


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--torch-version", "9.9"], 3, "its newest versions are 2.13.0"),
        (["--torch-version", "2.12,2.13"], 2, "takes one torch-version"),
        (["--python-version", "3.8"], 2, "not 3.8"),
        (["--torch", '{"version": "2.13.0", "url": "../x"}'], 2, "is not a wheel of torch"),
        (["--torch-channel", "nightly", "--offline"], 5, "--offline is set"),
    ],
)
def test_errors(index, install, arguments, code, message):
    index.add_torch("2.13.0+cpu")
    assert message in install(*arguments, expect=code).stderr


def test_the_environment_picks_its_python_from_the_configs_list(index, install, tmp_path):
    index.add_torch("2.13.0+cpu")
    (tmp_path / "torchship.toml").write_text('python-version = ["3.9", "3.10"]\n')
    assert install("--dry-run").json["torch-version"] == "2.13.0+cpu"


def test_an_inherited_extra_index_cannot_swap_the_build(index, put, serve, tmp_path, monkeypatch):
    index.add_torch("2.12.0.dev1+cu130")
    other = TorchIndex(tmp_path / "other", missing=404)
    make_torch(other.root, "2.12.0+cpu")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", serve(other).url)
    found = put(variant="cu130", channel="nightly")
    assert (found.torch.version, found.cuda) == ("2.12.0.dev1+cu130", "13.0")


def test_a_cpu_build_under_a_cuda_label_is_refused(index, put):
    index.add_torch("2.13.0+cu130", code="version.cuda = None\n")
    with pytest.raises(RefusedError, match="should be a cu130 build, and is a cpu build"):
        put(variant="cu130")


def test_a_torch_that_does_not_import_is_refused_every_time(index, put):
    index.add_torch("2.13.0+cpu", code="raise ImportError('libgomp.so.1 is missing')\n")
    for _ in range(2):
        with pytest.raises(RefusedError, match=r"libgomp\.so\.1 is missing"):
            put()


def test_a_missing_dependency_is_named_and_no_older_nightly_is_tried(index, put, environment):
    index.add_torch(f"{nightly(1)}+cpu")
    put(channel="nightly")
    index.add_torch(f"{nightly()}+cpu", requires=["unlisted-helper==1"])
    with pytest.raises(NoMatchError, match="unlisted-helper"):
        put(channel="nightly")
    assert installed.inspect(environment).torch.version == f"{nightly(1)}+cpu"
    assert environment.held() == [f"torch=={nightly(1)}+cpu"]


def test_dependencies_of_a_nightly(index, pypi, put, environment):
    """Only torch's own prefer its index. Each fills gaps, and nothing becomes a pre-release."""
    needs = ["Typing-Extensions>=4.10", "numpy", "triton==3.6.0+git1", "sympy"]
    index.add_torch(f"{nightly()}+cpu", requires=needs)
    own = index.folder("cpu", "nightly")
    for name, version in [("typing_extensions", "4.12"), ("triton", "3.6.0+git1")]:
        make_wheel(own, name, version)
    for version in ("2.3.0", "2.4.0rc1"):
        make_wheel(own, "numpy", version)
    make_wheel(pypi.root, "typing_extensions", "99")
    make_wheel(pypi.root, "sympy", "1.14")
    put(channel="nightly")
    assert environment.installed() == {
        "torch": f"{nightly()}+cpu",
        "typing-extensions": "99",
        "numpy": "2.3.0",
        "triton": "3.6.0+git1",
        "sympy": "1.14",
    }


@pytest.mark.parametrize("ahead", [False, True])
def test_only_torchs_own_packages_come_from_its_index(
    index, pypi, put, resolve, environment, ahead
):
    index.add_torch("2.13.0+cpu", requires=["setuptools", "triton", "helper==1"])
    make_wheel(index.folder(), "torchrec", requires=["torch", "numpy", "fbgemm-gpu"])
    for name in ("setuptools", "numpy", "triton", "fbgemm-gpu", "helper"):
        make_wheel(index.folder(), name, "1")
        make_wheel(pypi.root, name, "1" if name == "helper" else "2")
    if ahead:
        options = TorchOptions(torch_index_url=index.url)
        installing.prefetch(
            resolve(companions=("torchrec",)), HOST_PYTHON, Platform.host(), options
        )
    put(companions=("torchrec",))
    newer = {name for name, version in environment.installed().items() if version == "2"}
    assert newer == {"setuptools", "numpy"}
    assert not [request for request in downloads(pypi.server) if "helper" in request.path]


def test_a_local_torch_gets_its_dependencies(index, pypi, put, environment, tmp_path):
    wheel = make_torch(tmp_path / "a, b é", "2.13.0+cu130", requires=["sympy", "triton", "near"])
    make_wheel(wheel.parent, "near")
    make_wheel(pypi.root, "sympy")
    index.add_torch("2.12.0+cu130")
    make_wheel(index.folder("cu130"), "triton")
    assert put(torch_wheels=(wheel.parent,)).torch.source == "local"
    assert set(environment.installed()) == {"torch", "sympy", "triton", "near"}


def test_later_installs_cannot_replace_torch(index, pypi, put, environment):
    index.add_torch(f"{nightly()}+cpu")
    stable = make_torch(pypi.root, "2.13.0")
    make_wheel(pypi.root, "pins-stable", requires=["torch==2.13.0"])
    make_wheel(pypi.root, "takes-any", requires=["torch"])
    put(channel="nightly")
    installer.install(environment, ["takes-any"])
    with pytest.raises(NoMatchError):
        installer.install(environment, ["pins-stable"])
    pip = [sys.executable, "-m", "pip", "--python", environment.python, "install", "pins-stable"]
    refused = subprocess.run(pip, env=environment.variables(), capture_output=True, text=True)
    assert "ResolutionImpossible" in refused.stderr
    assert installed.inspect(environment).torch.channel == "nightly"

    installer.install(environment, [stable], variables={"UV_CONSTRAINT": ""})
    with pytest.raises(RefusedError, match=r"replaced by another build, 2\.13\.0"):
        installed.inspect(environment)
    assert put(channel="nightly").torch.version == f"{nightly()}+cpu"


def test_another_torch_replaces_the_first_and_its_holds(index, put, environment):
    index.add_torch("2.12.0+cpu")
    index.add_torch("2.13.0+cpu")
    make_wheel(index.folder(), "torchvision", "0.27.0+cpu", requires=["torch==2.12.0"])
    put(companions=("torchvision",))
    put("2.13")
    assert environment.held() == ["torch==2.13.0+cpu"]


def test_a_candidate_cut_again_under_its_name_is_installed_again(index, put):
    for commit in ("a" * 40, "b" * 40):
        index.add_torch("2.14.0+cpu", channel="test", commit=commit)
        assert put(channel="test").git_version == commit


def test_a_locked_torch_is_the_default_version(index, install, environment):
    index.add_torch("2.12.0+cpu")
    index.add_torch("2.13.0+cpu")
    environment.hold(["torch==2.12.0+cpu"])
    assert install("--dry-run").json["torch-version"] == "2.12.0+cpu"


def test_a_second_environment_is_filled_from_the_cache(index, put, new_prefix, tmp_path):
    index.add_torch("2.13.0+cpu")
    first = put().folder
    index.server.requests.clear()
    second = put(into=Environment(new_prefix("second"))).folder
    assert downloads(index.server) == []
    assert first != second
    assert not list((tmp_path / "cache").rglob("torch-*.whl"))


def test_bytecode_is_carried_over_never_stale_and_heals(index, put, new_prefix, tmp_path):
    index.add_torch("2.13.0+cpu")
    put()
    second = Environment(new_prefix("second"))
    source = put(into=second).folder / "version.py"

    def imported():
        script = "import torch; print(torch.__version__)"
        return subprocess.run([second.python, "-Bvc", script], capture_output=True, text=True)

    assert re.search(r"code object from '.*/torch/__pycache__/version\.", imported().stderr)
    text = source.read_text()
    source.write_text(text.replace("2.13.0", "9.99.9"))
    assert imported().stdout == "9.99.9+cpu\n"

    (store,) = (tmp_path / "cache/bytecode").glob("*.zip")
    store.write_bytes(store.read_bytes()[:100])
    put(into=Environment(new_prefix("third")))
    assert zipfile.is_zipfile(store)


def test_prefetch_leaves_nothing_to_download(index, pypi, put, resolve):
    index.add_torch("2.13.0+cpu", requires=["sympy"])
    make_wheel(pypi.root, "sympy")
    installing.prefetch(
        resolve(), HOST_PYTHON, Platform.host(), TorchOptions(torch_index_url=index.url)
    )
    before = len(downloads(index.server)), len(downloads(pypi.server))
    put()
    assert (len(downloads(index.server)), len(downloads(pypi.server))) == before


def test_offline_works_from_the_cache(index, pypi, install, new_prefix):
    index.add_torch(f"{nightly()}+cpu", requires=["sympy"])
    make_wheel(index.folder("cpu", "nightly"), "torchvision", "0.30.dev1+cpu", requires=["torch"])
    make_wheel(pypi.root, "sympy")
    arguments = ["--torch-channel", "nightly", "--companions", "torchvision"]
    online = install(*arguments).json
    index.server.requests.clear()
    pypi.server.requests.clear()
    offline = install(*arguments, "--offline", prefix=new_prefix("second")).json
    assert offline["torch"] == online["torch"]
    assert index.server.requests == pypi.server.requests == []


def test_a_chosen_torch_installs_elsewhere_with_no_new_choice(index, install, resolve):
    index.add_torch(f"{nightly(1)}+cpu")
    chosen = resolve(channel="nightly")
    index.add_torch(f"{nightly()}+cpu")
    index.server.requests.clear()
    assert install("--torch", json.dumps(chosen.to_json())).json["torch"] == chosen.to_json()
    assert not [r for r in index.server.requests if r.path.endswith("/torch/")]


def test_a_local_torch_is_found_again_by_name_and_hash(index, resolve, environment, tmp_path):
    wheel = make_torch(tmp_path / "first", "2.13.0+cpu")
    chosen = resolve(torch_wheels=(wheel,))

    def put(*wheels):
        options = TorchOptions(torch_index_url=index.url, torch_wheels=wheels)
        return installing.install(environment, chosen, Platform.host(), options)

    with pytest.raises(NoMatchError, match="was chosen from a local folder"):
        put()
    with pytest.raises(RefusedError, match="is not the file that was chosen"):
        put(make_torch(tmp_path / "other", "2.13.0+cpu", commit="f" * 40))
    index.folder().mkdir()
    shutil.move(wheel, index.folder())
    assert put().torch == chosen


def test_bytes_that_miss_the_listed_hash_are_not_installed(index, install, resolve, environment):
    index.add_torch("2.13.0+cpu")
    chosen = json.dumps(resolve().to_json())
    index.add_torch("2.13.0+cpu", commit="f" * 40)
    assert "mismatch" in install("--torch", chosen, expect=5).stderr
    assert environment.installed() == {}


def test_a_torch_known_only_by_version_is_fetched_as_a_file(index):
    wheel = index.add_torch("2.12.0+cpu")
    index.add_torch("2.13.0+cpu")
    options = TorchOptions(torch_index_url=index.url)
    for _ in range(2):
        path = locate.fetch(Torch("2.12.0"), HOST_PYTHON, Platform.host(), options)
    assert path.read_bytes() == wheel.read_bytes()
    assert len(downloads(index.server)) == 1


def test_a_torch_that_the_user_installed_is_described(environment, tmp_path):
    with pytest.raises(NoMatchError, match="has no torch"):
        installed.inspect(environment)
    installer.install(environment, [make_torch(tmp_path, "2.15.0a0+git1234567", cuda="13.0")])
    found = installed.inspect(environment)
    assert (found.torch.source, str(found.torch.variant)) == ("source", "cu130")


def test_low_disk_space_stops_before_any_download(index, put, monkeypatch, tmp_path):
    index.add_torch("2.13.0+cu130")
    old = cache.UV.folder("archive-v0/old")
    monkeypatch.setattr(files, "free_space", lambda _: 1000 if old.exists() else 10**12)
    with pytest.raises(DiskFullError, match=r"\(cu130\) needs about .* only 1\.0 kB is free"):
        put(variant="cu130")
    assert downloads(index.server) == []
    assert put(variant="cu130", clean_cache=True).cuda == "13.0"


def test_credentials_stay_out_of_arguments_logs_and_files(
    index, put, serve, tmp_path, monkeypatch, capsys
):
    index.add_torch("2.13.0+cpu", requires=["triton"])
    make_wheel(index.folder(), "triton")
    make_wheel(index.folder(), "torchvision", "0.28.0+cpu")
    header = "Basic " + base64.b64encode(b"builder:hunter2/x").decode()
    guarded = serve(lambda r: index(r) if r.headers["Authorization"] == header else Reply(401))
    commands, run = [], process.run
    monkeypatch.setattr(process, "run", lambda argv, **k: commands.append(argv) or run(argv, **k))
    monkeypatch.setenv("TORCHSHIP_VERBOSE", "1")
    url = guarded.url.replace("://", "://builder:hunter2%2Fx@")
    found = put(torch_index_url=url, companions=("torchvision",))
    assert commands
    assert "hunter2" not in f"{commands} {capsys.readouterr()} {found}"
    assert not [p for p in tmp_path.rglob("*") if p.is_file() and b"hunter2" in p.read_bytes()]


def test_credentials_stay_out_of_errors(index, torchship):
    url = servers.unreachable_url().replace("://", "://builder:hunter2@")
    arguments = ["--dry-run", "--torch-channel", "nightly"]
    result = torchship(
        "install-pytorch", *arguments, env={"TORCHSHIP_TORCH_INDEX_URL": url}, expect=5
    )
    assert "hunter2" not in result.output


def test_torch_is_on_the_disk_once_where_the_cache_ends_with_the_job(index, put, monkeypatch):
    index.add_torch("2.13.0+cpu", code="#" * linking.LARGE)
    monkeypatch.setenv("TORCHSHIP_THROWAWAY_CACHE", "true")
    folder = put().folder
    (cached,) = cache.UV.folder().glob("archive-v*/*/torch")
    assert (folder / "__init__.py").samefile(cached / "__init__.py")
    assert (folder / "version.py").stat().st_nlink == 1
