"""The commands that doctor prints, and its block for bug reports."""

import shlex
import subprocess

import pytest

from support import forked, servers
from support.indexes import installer_environment
from support.installed import ABI, NEWER, STREAM, TAG, commands, extension
from support.servers import Reply
from support.wheels import make_wheel
from torchship.model.cell import Python, Torch, Variant
from torchship.model.record import BuildRecord

OFFICIAL = "--index-url https://download.pytorch.org/whl"
BUILD = "--force-reinstall --no-deps --no-build-isolation --no-cache-dir"


def built(folder, version, torch, tag=TAG):
    """Only the wheels for torch 2.13 load with the stand-in."""
    used = Torch(torch, Variant.parse(torch.partition("+")[2]))
    record = BuildRecord(python=Python.parse(ABI), torch=used, require_device_code=False)
    files = {
        "demo/__init__.py": "",
        "demo/_C.so": extension() if used.minor == "2.13" else extension(NEWER),
        f"demo-{version}.dist-info/torchship.json": bytes(record),
    }
    pin = f"torch=={used.minor}.*"
    return make_wheel(folder, "demo", version, tag=tag, files=files, requires=[pin])


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """Of its wheels, 1.1 is the newest that fits torch 2.13.0+cpu on this machine."""
    folder = tmp_path_factory.mktemp("index")
    for version, torch, tag in [
        ("1.0+cpu", "2.13.0+cpu", TAG),
        ("1.1+cpu", "2.13.0+cpu", TAG),
        ("1.2+cpu", "2.14.0+cpu", TAG),
        ("1.3+cu130", "2.13.0+cu130", TAG),
        ("1.4+cpu", "2.13.0+cpu", TAG.replace(ABI, "cp310")),
        ("1.5+cpu", "2.13.0+cpu", TAG.replace("2_28", "2_99")),
        ("1.6.dev1+cpu", "2.13.0+cpu", TAG),
    ]:
        built(folder / "dist", version, torch, tag)
    forked.run("publish-index", "--to", "whl", "--waive=mixed-versions", cwd=folder)
    return folder / "whl"


@pytest.fixture
def broken(cpu, tmp_path):
    return cpu.uv_install("--no-deps", "--no-index", built(tmp_path, "1.2+cpu", "2.14.0+cpu"))


@pytest.mark.parametrize("on_the_web", [True, False])
def test_the_command_for_an_index_mends_it(doctor, broken, index, serve, on_the_web):
    where = f"{serve(servers.folder(index)).url}/torch2.14/cpu/" if on_the_web else index
    result = doctor(broken, "--index", where, expect=4)
    assert "built against 2.14.0+cpu" in result.json["report"] and not broken.loads("demo/_C.so")

    (command,) = commands(result.of["demo"])
    subprocess.run(
        command, shell=True, check=True, env=installer_environment(servers.unreachable_url())
    )

    mended = doctor(broken)
    assert (mended.of["demo"]["version"], mended.json["torch-version"]) == ("1.1+cpu", "2.13.0+cpu")
    assert broken.loads("demo/_C.so")


def test_an_index_that_fails_or_lacks_the_wheel(doctor, cpu, index, serve):
    cpu.add("other", {"other/_C.so": extension(NEWER)})
    server = serve(servers.folder(index))
    private = server.url.replace("://", "://me:hunter2000@")
    result = doctor(cpu, "--index", private, expect=4)
    assert "The index has no wheel of other" in result.stderr and commands(result.of["other"])
    assert server.requests[0].headers["Authorization"] and "hunter2000" not in result.output
    failing = serve(lambda _: Reply(500)).url
    assert "The index was not read" in doctor(cpu, "--index", failing, expect=4).stderr
    empty = serve(lambda _: Reply(404)).url
    assert "is not an index of torchship's" in doctor(cpu, "--index", empty, expect=2).stderr


def test_the_commands_without_an_index(doctor, cpu):
    newer, on_gpu = extension(NEWER), extension(STREAM, needs=("libtorch_cuda.so",))
    cpu.add("torchvision", {"torchvision/_C.so": newer}, "0.29.0", requires=["torch==2.14.0"])
    cpu.add("torchcodec", {"torchcodec/_C.so": on_gpu}, "0.9+cu130")
    cpu.add("torchaudio", {"torchaudio/_C.so": newer}, "2.14.0")
    cpu.add("local", {"local/_C.so": newer}, tag=f"{ABI}-{ABI}-linux_x86_64")
    found = doctor(cpu, expect=4).of
    pip = f"{shlex.quote(str(cpu.python))} -m pip install "
    assert {n: [c.removeprefix(pip) for c in commands(each)] for n, each in found.items()} == {
        "torch": [],
        "torchvision": [
            f"--upgrade torchvision torch==2.13.0+cpu {OFFICIAL}/cpu",
            f"torch==2.14.0 {OFFICIAL}/cpu",
        ],
        "torchcodec": [
            f"--force-reinstall --no-deps torchcodec==0.9 {OFFICIAL}/cpu",
            f"torch==2.13.0+cu130 {OFFICIAL}/cu130",
        ],
        "torchaudio": [f"--force-reinstall --no-deps 'torchaudio<2.14' {OFFICIAL}/cpu"],
        "local": [f"{BUILD} --no-binary local local==1.0"],
    }


def test_the_block_has_no_path_and_a_package_s_text_stays_text(doctor, cpu, actions, tmp_path):
    hidden = tmp_path / "secret folder/libprivate.so"
    hostile = "demo/\x1b[2J```<b>.so"
    cpu.add("demo", {hostile: extension(NEWER, flags=(f"-Wl,-rpath,{hidden.parent}",))})
    by_path = extension(needs=("lib" + "x" * len(str(hidden)),))
    name = b"lib" + b"x" * len(str(hidden))
    cpu.add("far", {"far/_C.so": by_path.replace(name, bytes(hidden) + b"\0\0\0")})

    result = doctor(cpu, env=actions.env(), expect=4)

    block = actions.outputs["report"]
    assert f"```text\n{block}\n```" in result.stderr
    assert "2.13.0+cpu, cpu, C++11 ABI" in block and "missing: libprivate.so" in block
    assert not any(text in block for text in ("secret", str(tmp_path), "\x1b", "`"))
    assert "<b>" not in actions.summary and "secret" not in actions.summary
    assert actions.outputs["misfits"] == '["demo","far"]'
