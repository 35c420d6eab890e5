"""Damaged and hostile archives are refused before anything is unpacked."""

import struct
import warnings
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.wheels import make_wheel
from torchship.core.errors import BadInputError
from torchship.wheel.audit import audit
from torchship.wheelfile import archive
from torchship.wheelfile.headers import Headers

INFO = "demo-1.0.dist-info"


@pytest.fixture
def pure(wheel):
    return wheel(tag="py3-none-any")


def append(path, name, data=b"x", method=zipfile.ZIP_DEFLATED):
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(path, "a", method) as file:
        file.writestr(name, data)
    return path


@pytest.mark.parametrize(
    "name", ["../evil.py", "/etc/evil", "demo/../../evil", "C:/evil", "demo\\..\\evil", "a//b"]
)
def test_a_path_out_of_the_folder_is_refused(pure, name):
    with pytest.raises(BadInputError, match="could lead out"):
        audit(append(pure, name))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("demo/__init__.py", "appears twice"),
        ("demo/__init__.py/inner", "both a file and a folder"),
        ("other-2.0.dist-info/METADATA", "2 .dist-info folders"),
    ],
)
def test_an_ambiguous_member_is_refused(pure, name, message):
    with pytest.raises(BadInputError, match=message):
        audit(append(pure, name))


def test_a_method_with_unbounded_output_is_refused(pure):
    with pytest.raises(BadInputError, match="other than deflate"):
        audit(append(pure, "demo/data", method=zipfile.ZIP_BZIP2))


def patch_directory(path, offset, value):
    """Sets a field of the last member's entry in the central directory."""
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + offset, value)
    path.write_bytes(data)
    return path


def test_a_bomb_is_refused_by_its_declared_size(pure):
    with pytest.raises(BadInputError, match="times its size"):
        audit(patch_directory(append(pure, "demo/zeros", bytes(1 << 20)), 24, 3 << 30))


def test_a_bomb_that_understates_its_size_is_refused(pure):
    with pytest.raises(BadInputError, match="'demo/zeros' is damaged"):
        audit(patch_directory(append(pure, "demo/zeros", bytes(1 << 20)), 24, 10))


def test_members_that_share_their_data_are_refused(pure):
    with pytest.raises(BadInputError, match="overlap"):
        audit(patch_directory(append(pure, "demo/again"), 42, 0))


def test_huge_metadata_is_refused(pure, edit):
    edit(pure, {f"{INFO}/METADATA": b"Name: demo\n" + b" " * archive.METADATA_LIMIT})
    with pytest.raises(BadInputError, match="larger than 4 MiB"):
        audit(pure)


def test_missing_metadata_is_refused(pure, edit):
    with pytest.raises(BadInputError, match="METADATA is missing"):
        audit(edit(pure, {f"{INFO}/METADATA": None}))


def test_a_renamed_download_is_explained(pure):
    with pytest.raises(BadInputError, match="not the name of a wheel"):
        audit(pure.rename(pure.with_name("demo (1).whl")))


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    path = make_wheel(tmp_path_factory.mktemp("sample"))
    return path, path.read_bytes()


@given(data=st.data())
def test_any_truncation_is_a_clear_error(sample, data):
    path, whole = sample
    path.write_bytes(whole[: data.draw(st.integers(0, len(whole) - 1))])
    with pytest.raises(BadInputError, match="not a usable wheel"):
        audit(path)


@given(changes=st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 255)), max_size=6))
def test_a_changed_archive_is_refused_or_still_has_the_same_files(sample, changes):
    path, whole = sample
    path.write_bytes(whole)
    original = audit(path).contents.hashes
    data = bytearray(whole)
    for place, value in changes:
        data[place % len(data)] = value
    path.write_bytes(data)
    try:
        report = audit(path)
    except BadInputError:
        return
    assert report.errors or report.contents.hashes == original


@given(st.binary() | st.text("Ab: \t\r\n").map(str.encode))
def test_headers_keep_every_byte(data):
    assert bytes(Headers.parse(data)) == data


def test_an_edit_leaves_folded_fields_and_the_body_alone():
    text = b"Name: a\r\nLicense: x\r\n Version: 0\r\nversion: 1\r\n\r\nVersion: 1\r\n"
    edited = Headers.parse(text).replaced("Version", ["2"]).replaced("Tag", ["t"])
    assert bytes(edited) == text.replace(b"version: 1", b"Version: 2\r\nTag: t")
