"""missing-from, and building an earlier release again."""

import platform
from functools import partial

import pytest

from support import projects, servers
from support.releases import make_built
from support.servers import Reply
from support.warehouse import Warehouse
from support.wheels import make_wheel

DEMO = '[project]\nname = "demo"\nversion = "1.0"\nrequires-python = ">=3.11"\n'
HTML = {"Content-Type": "text/html"}


def tag(python="311", abi="", machine="x86_64"):
    return f"cp{python}-{abi or f'cp{python}'}-manylinux_2_24_{machine}.manylinux_2_28_{machine}"


@pytest.fixture(autouse=True)
def torches(index):
    for version in ("2.12.0", "2.13.0"):
        index.offer(version, variants=["cpu", "cu130"])


@pytest.fixture
def held(tmp_path):
    (tmp_path / "held").mkdir()
    return tmp_path / "held"


def as_s3(handler):
    return lambda request: reply if (reply := handler(request)).status != 404 else Reply(403)


@pytest.mark.parametrize("way", ["folder", "address", "bucket", "wheels"])
def test_only_what_the_index_lacks_is_planned(generate, run, project, serve, held, tmp_path, way):
    project('variant = ["cpu", "cu130"]\nlocal-label = "torch"\npython-version = "3.11"', DEMO)
    for version, torch in (("1.0", "2.12.0+cpu"), ("1.0", "2.13.0+cu130"), ("0.9", "2.13.0+cpu")):
        label = f"{torch.partition('+')[2]}.torch{torch[:4]}"
        make_built(held, f"{version}+{label}", torch, tag=tag())
    run("publish-index", "--packages-dir=held", "--to=www/whl", "--waive=mixed-versions")
    files = servers.folder(tmp_path / "www")
    served = f"{serve(as_s3(files) if way == 'bucket' else files).url}/whl"
    place = {"folder": "www/whl", "wheels": "held"}.get(way, served)

    found = generate(f"--missing-from={place}", "--torch-version=2.12,2.13")
    assert sorted(found.column("package_version")) == ["1.0+cpu.torch2.13", "1.0+cu130.torch2.12"]
    assert (found["test-count"], len(found["publish-artifacts"])) == (2, 2)
    assert "warning" not in found.log

    other = generate(f"--missing-from={place}", "--distribution-name=unknown")
    assert other["count"] == 2


@pytest.mark.parametrize("served", [False, True])
def test_a_name_that_is_taken_by_another_torch_is_pointed_out(
    generate, run, project, serve, held, tmp_path, served
):
    project('variant = "cpu"\npython-version = "3.11"', DEMO)
    make_built(held, "1.0+cpu", "2.12.0+cpu", tag=tag())
    run("publish-index", "--packages-dir=held", "--to=whl")
    place = serve(servers.folder(tmp_path / "whl")).url if served else "whl"
    found = generate(f"--missing-from={place}")
    assert found["count"] == 0
    assert "No wheel is built for torch 2.13" in found.log
    assert "warning" not in generate(f"--missing-from={place}", "--torch-version=2.12").log


def test_a_simple_index(generate, project, serve, held):
    project('compiler = ["gcc", "clang"]', DEMO)
    pypi = Warehouse()
    flag = f"--missing-from={serve(pypi).url}/simple"
    assert generate(flag)["count"] == 4
    pypi.hold(make_built(held, "1.0", tag=tag()))
    pypi.hold(make_built(held, "1.0", tag=tag("312", machine="aarch64")))
    found = generate(flag)
    assert found.column("python_version", "compiler") == [("3.12", "gcc"), ("3.12", "clang")]
    assert "it is not checked whether" in found.log


def test_one_wheel_may_serve_many_cells(generate, run, project, held):
    project('build-once = "abi3"', DEMO)
    make_built(held, "1.0", tag=tag("312", "abi3"))
    assert generate("--missing-from=held").column("python_version") == ["3.11"]
    make_built(held, "1.0", tag=tag("310", "abi3"))
    assert generate("--missing-from=held")["count"] == 0

    project('variant = "cu130"\nlocal-label = "none"', DEMO)
    make_wheel(held / "pure")
    run("publish-index", "--packages-dir=held/pure", "--to=whl")
    assert generate("--missing-from=whl")["count"] == 0


@pytest.mark.parametrize("place", ["held", "whl"])
def test_a_pure_wheel_with_no_label_serves_every_label(generate, run, project, held, place):
    make_wheel(held)
    run("publish-index", "--packages-dir=held", "--to=whl")
    flags = [f"--missing-from={place}", "--local-label=torch", "--variant=cpu,cu130"]
    project('build-once = "pure"', DEMO)
    assert generate(*flags)["count"] == 0
    project('python-version = "3.11"', DEMO)
    assert generate(*flags)["count"] == 2


def test_a_pure_wheel_with_a_label_serves_only_that_one(generate, project, held):
    project('build-once = "pure"\nlocal-label = "variant"\nvariant = ["cpu", "cu130"]', DEMO)
    make_wheel(held, version="1.0+cpu")
    assert generate("--missing-from=held").column("package_version") == ["1.0+cu130"]


def test_wheels_builds_nothing_when_nothing_is_missing(run, project, held):
    project('python-version = ["3.11", "3.12"]\ntorch-sources = "index"', DEMO)
    make_wheel(held, tag=tag(machine=platform.machine()))
    planned = run("wheels", "--missing-from=held", "--dry-run")
    assert [row["python_version"] for row in planned["cells"]] == ["3.12"]
    make_wheel(held)
    assert run("wheels", "--missing-from=held")["wheels"] == []


def test_what_is_yanked_is_not_built_again(generate, project, serve):
    project("", DEMO)
    links = [f'<a href="demo-1.0-{tag()}.whl" data-yanked="">demo-1.0-{tag()}.whl</a>']
    flag = f"--missing-from={serve(lambda _: Reply(200, ''.join(links), HTML)).url}"
    found = generate(flag)
    assert found["count"] == 0
    assert "has yanked 1.0" in found.log
    links.append(f'<a href="demo-1.0-{tag("310")}.whl">demo-1.0-{tag("310")}.whl</a>')
    assert generate(flag).column("python_version") == ["3.12"]


@pytest.mark.parametrize("status", [200, 401, 403, 404, 503])
def test_an_index_that_does_not_say_is_an_error(generate, project, serve, status):
    project("", DEMO)
    url = serve(lambda _: Reply(status, '<a href="/login">Sign in</a>', HTML)).url
    private = url.replace("://", "://user:the-password@")
    found = generate(env={"TORCHSHIP_MISSING_FROM": private}, expect=5)
    assert url.removeprefix("http://") in found.log
    assert "the-password" not in found.log


def test_a_place_that_is_no_index_is_refused(generate, project):
    project("", DEMO)
    assert "no folder" in generate("--missing-from=absent", expect=2).log
    assert "served at" in generate("--missing-from=s3://bucket/whl", expect=2).log


def test_a_redirect_to_another_index_is_not_followed(generate, project, serve):
    """pypiserver says so that it does not know a project."""
    project("", DEMO)
    other = serve(lambda _: Reply(500)).url.replace("127.0.0.1", "localhost")
    away = Reply(303, headers={"Location": f"{other}/simple/demo/"})
    url = serve(lambda request: Reply(200) if request.path == "/" else away).url
    assert generate(f"--missing-from={url}")["count"] == 2


def test_a_schedule_adds_to_the_latest_release(generate, run, project, actions, held, tmp_path):
    git = partial(projects.git, tmp_path)
    project('python-version = "3.11"\nvariant = ["cpu", "cu126"]', DEMO)
    assert "not in a git checkout" in run("find-release", expect=2).log
    git("init", "--quiet")
    git("add", "pyproject.toml")
    git("commit", "--quiet", "--message=first")
    assert "no release tag" in run("find-release", expect=3).log
    for name in ("v1.0", "v0.10", "v1.1rc1", "plugin-v3.0", "20260101"):
        git("tag", "--annotate", "--message=tag", name)
        git("commit", "--quiet", "--allow-empty", "--message=later")
    assert run("find-release")["tag"] == "v1.0"
    assert run("find-release", "--tag-prefix=plugin-v")["version"] == "3.0"

    flags = ("--release=latest", "--missing-from=held")
    assert "git checkout v1.0" in generate(*flags, env=actions.env("schedule"), expect=4).log
    git("checkout", "--quiet", run("find-release")["commit"])
    found = generate(*flags, env=actions.env("schedule"))
    assert found.column("package_version", "occasion") == [
        ("1.0+cpu", {"kind": "release", "channel": "release", "publish": True, "use_caches": False})
    ]
    assert "goes out without" in found.log
    for event, more, publishes in (
        ("pull_request", ["--publish"], False),
        ("workflow_dispatch", [], False),
        ("workflow_dispatch", ["--publish"], True),
    ):
        assert generate(*flags, *more, env=actions.env(event))["publish"] == publishes

    make_built(held, "1.0+cpu", tag=tag())
    found = generate(*flags, env=actions.env("schedule"))
    assert (found["count"], found["test-count"], found["publish"]) == (0, 0, False)


def test_a_wheel_with_a_label_of_its_own_is_found(generate, run, project, held):
    project('variant = "cu130"\nlocal-label = "PT{torch_major}{torch_minor}"', DEMO)
    make_built(held, "1.0+PT212", "2.12.0+cu130", tag=tag())
    run("publish-index", "--packages-dir=held", "--to=whl")
    found = generate("--missing-from=whl", "--torch-version=2.12,2.13", "--python-version=3.11")
    assert found.column("package_version") == ["1.0+PT213"]
    assert "warning" not in found.log
