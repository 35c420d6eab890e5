"""Names, versions, the build record and the bytes of the archive."""

import email
import json
import os
import subprocess
import sys
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import binaries, cli
from torchship.core.errors import BadInputError
from torchship.model.cell import Compiler, Torch, Variant
from torchship.wheel.audit import audit
from torchship.wheelfile.archive import Wheel, read_info
from torchship.wheelfile.stamp import stamp

FILES = {
    "demo/__init__.py": "",
    'demo/a, "b" é.txt': "text",
    "demo-1.0.data/scripts/tool": "#!python\n",
    "demo-1.0.dist-info/licenses/LICENSE": "free",
}


def test_a_stamp_reaches_every_place_and_installs(wheel, tmp_path):
    extra = "Demo[a]; extra == 'all'"
    path = wheel(FILES, tag="py3-none-any", requires=[extra], metadata="\nVersion: in the text\n")
    stamped = stamp(path, tmp_path, name="Demo-Nightly", version="v2.0-rc1", local_label="cu130")
    assert stamped.name == "demo_nightly-2.0rc1+cu130-py3-none-any.whl"
    assert audit(stamped).findings == ()
    target = tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-compile"]
    subprocess.run([*pip, "--target", target, stamped], check=True)
    info = target / "demo_nightly-2.0rc1+cu130.dist-info"
    metadata = email.message_from_string((info / "METADATA").read_text())
    assert (metadata["Name"], metadata["Version"]) == ("Demo-Nightly", "2.0rc1+cu130")
    assert metadata["Requires-Dist"] == "Demo-Nightly[a]; extra == 'all'"
    assert metadata.get_payload() == "Version: in the text\n"
    assert (target / "bin/tool").exists() and (info / "licenses/LICENSE").exists()


@pytest.mark.parametrize("installer", [("pip",), ("uv", "pip")])
def test_a_label_keeps_its_capitals_in_the_file_name(wheel, tmp_path, installer):
    stamped = stamp(wheel(tag="py3-none-any"), tmp_path, local_label="cu12abiTRUE")
    assert stamped.name == "demo-1.0+cu12abiTRUE-py3-none-any.whl"
    assert audit(stamped).findings == ()
    flags = [
        "--no-index",
        "--no-cache-dir",
        "--find-links",
        tmp_path,
        "--target",
        tmp_path / "site",
    ]
    command = [sys.executable, "-m", *installer, "install", "-q", *flags, "demo==1.0+cu12abiTRUE"]
    subprocess.run(command, check=True)
    assert (tmp_path / "site/demo-1.0+cu12abitrue.dist-info/METADATA").is_file()


@pytest.mark.parametrize(
    ("label", "named"),
    [("cuda12.6.torch2.0.1", "cu126"), ("cu12torch2.8", None), ("cu122.8", None)],
)
def test_the_record_tells_the_variant_whatever_the_label(builder, label, named):
    torch = Torch("2.13.0+cu126", Variant.parse("cu126"))
    raw = builder.raw({"demo/libops.so": binaries.library()})
    info = read_info(builder.finish(raw, record={"torch": torch}, local_label=label))
    assert (info.variant, info.labelled_variant) == (torch.variant, named and torch.variant)


@pytest.mark.parametrize(("label", "version"), [(None, "1.0+a"), ("", "1.0"), ("cpu", "1.0+cpu")])
def test_a_label_is_kept_removed_or_replaced(wheel, tmp_path, label, version):
    stamped = stamp(wheel(version="1.0+a"), tmp_path, local_label=label)
    assert stamped.name.split("-")[1] == version


@pytest.mark.parametrize(
    "bad", [{"name": "../up"}, {"name": "a\nb"}, {"version": "one"}, {"local_label": "a b"}]
)
def test_a_bad_name_or_version_writes_nothing(wheel, tmp_path, bad):
    with pytest.raises(BadInputError):
        stamp(wheel(), tmp_path / "out", **bad)
    assert not (tmp_path / "out").exists()


def test_a_stale_record_is_regenerated(builder, edit, findings):
    raw = builder.raw({"demo/a.py": "", "demo/b.py": ""}, tag="py3-none-any")
    changes = {"demo-1.0.dist-info/METADATA": lambda old: old + b"Summary: edited\n"}
    edit(raw, {**changes, "demo/b.py": None, "demo-1.0.dist-info/RECORD.jws": "void"})
    assert len(findings(raw)) == 2
    finished = builder.finish(raw)
    assert findings(finished) == []
    assert not any(name.endswith(".jws") for name in zipfile.ZipFile(finished).namelist())


def test_unchanged_members_keep_their_compressed_bytes(builder):
    raw = builder.raw({"demo/_C.so": binaries.library()})
    with zipfile.ZipFile(raw, "a") as file:
        file.writestr("demo/fast.txt", repr(list(range(9000))), zipfile.ZIP_DEFLATED, 1)
        file.writestr("demo/stored.txt", "a" * 9000)
    with Wheel(raw) as before, Wheel(builder.finish(raw, version="2")) as after:
        for name in ("demo/_C.so", "demo/fast.txt", "demo/stored.txt"):
            assert list(after.compressed_chunks(name)) == list(before.compressed_chunks(name))


def test_a_changed_member_of_many_blocks_is_one_valid_stream(builder):
    tail = os.urandom(1 << 20) + bytes(11 << 20) + b"end"
    library = binaries.library(flags=("-Wl,-rpath,/build/here",))
    finished = builder.finish(builder.raw({"demo/_C.so": library + tail}))
    assert zipfile.ZipFile(finished).read("demo/_C.so")[len(library) :] == tail


def test_order_dates_umask_and_rpaths_do_not_reach_the_bytes(builder, tmp_path):
    def build(folder, order, date, mode):
        flags = (f"-Wl,--build-id=none,-rpath,/{folder}/lib",)
        files = {"demo/_C.so": binaries.library(flags=flags), "demo/a.py": "a"}
        plain = builder.raw(files)
        raw = tmp_path / folder / plain.name
        raw.parent.mkdir()
        with zipfile.ZipFile(plain) as source, zipfile.ZipFile(raw, "w") as copy:
            for name in source.namelist()[::order]:
                info = zipfile.ZipInfo(name, date)
                info.external_attr = mode << 16
                copy.writestr(info, source.read(name))
        return builder.finish(raw, timestamp=1_700_000_000)

    one = build("one", 1, (2020, 1, 1, 0, 0, 0), 0o600)
    two = build("two", -1, (2026, 5, 5, 5, 5, 4), 0o664)
    assert one.read_bytes() == two.read_bytes()
    assert {i.date_time for i in zipfile.ZipFile(one).infolist()} == {(2023, 11, 14, 22, 13, 20)}


names = st.from_regex(r"[A-Za-z0-9]([A-Za-z0-9._-]{0,8}[a-z0-9])?", fullmatch=True)
versions = st.from_regex(
    r"([12]!)?[0-9]{1,3}(\.[0-9]){0,2}(rc1|\.dev7|-1)?(\+a-1)?", fullmatch=True
)
member_names = st.text("aé ,\"'#", min_size=1, max_size=5).map("demo/{}".format)


# Data that starts as a binary does would rightly fail the audit.
contents = st.binary().map(lambda data: data and b"x" + data)


@settings(max_examples=40)
@given(name=names, version=versions, files=st.dictionaries(member_names, contents, max_size=4))
def test_any_stamp_passes_the_audit_and_keeps_the_files(wheel, name, version, files):
    path = wheel(files, tag="py3-none-any")
    stamped = stamp(path, path.parent / "once", name=name, version=version)
    assert audit(stamped).errors == []
    assert {each: zipfile.ZipFile(stamped).read(each) for each in files} == files
    assert stamp(stamped, path.parent / "twice").read_bytes() == stamped.read_bytes()


def test_the_record_names_a_local_torch_without_its_folder(builder, tmp_path):
    name = "torch-2.13.0+cpu-cp311-cp311-manylinux_2_28_x86_64.whl"
    torch = Torch("2.13.0+cpu", source="local", url=(tmp_path / name).as_uri(), sha256="ab" * 32)
    facts = {"torch": torch, "compiler": Compiler("clang", "20"), "cxx11_abi": False, "commit": "c"}
    raw = builder.raw({"demo/a.py": ""}, tag="py3-none-any")
    found = read_info(builder.finish(raw, record=facts)).record
    assert (found.torch.url, found.torch.sha256) == (name, "ab" * 32)
    assert (str(found.compiler), found.cxx11_abi, found.commit) == ("clang-20", False, "c")
    assert read_info(raw).record is None


@pytest.mark.parametrize(
    "change", [{"format": 2}, {"torch": None}, {"python": 4}, {"cuda_architectures": [8]}]
)
def test_a_record_that_cannot_be_read_is_reported(builder, findings, change):
    text = json.dumps({**builder.record.to_json(), **change})
    path = builder.raw({"demo-1.0.dist-info/torchship.json": text}, tag="py3-none-any")
    with pytest.raises(BadInputError, match="build record"):
        read_info(path)
    assert "[build-record]" in findings(path)[0]


@pytest.mark.parametrize(
    ("line", "warned"),
    [
        ("__version__ = '1.0'", True),
        ('__version__ = version = "1.0"  # generated\r', True),
        ("__version__ = '2.0'", False),
        ("__version__: str = '2.0+cpu'", False),
        ("__version__ = metadata.version('demo')", False),
    ],
)
def test_a_version_attribute_that_disagrees_is_warned_of(builder, capsys, line, warned):
    raw = builder.raw({"demo/version.py": line + "\n"}, tag="py3-none-any")
    builder.finish(raw, version="2.0", local_label="cpu")
    assert ("sets __version__ to 1.0" in capsys.readouterr().err) == warned


def test_a_write_that_fails_halfway_leaves_nothing(wheel, tmp_path):
    path = wheel({"demo/data": os.urandom(300_000)}, tag="py3-none-any")
    code = (
        "import pathlib, resource, sys; from torchship.wheelfile.stamp import stamp\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))\n"
        "stamp(*map(pathlib.Path, sys.argv[1:]), version='2')"
    )
    command = [sys.executable, "-c", code, path, tmp_path / "out"]
    result = subprocess.run(command, env=cli.environment(), capture_output=True, text=True)
    assert "File too large" in result.stderr
    assert list((tmp_path / "out").iterdir()) == []
