"""The preflight and the stand-in for PyPI refuse the same files, and take the same."""

import contextlib
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import judged_files
from support.releases import make_sdist
from support.servers import Reply
from support.wheels import make_wheel
from torchship.core.errors import TorchshipError
from torchship.core.simple_index import Login
from torchship.core.url import Url
from torchship.publish import package
from torchship.publish.pypi import zip_rules
from torchship.publish.pypi.upload import Uploader

NEW = "Classifier: Environment :: GPU :: NVIDIA CUDA :: 99"


def test_each_refusal_is_known_before_the_upload(upload, pypi, dist):
    from twine.exceptions import InvalidDistribution
    from twine.package import PackageFile

    made = judged_files.make_all(dist)
    log = upload(pypi, expect=4).stderr
    assert pypi.attempts == []
    problems = log.partition("Nothing was sent")[2].split("\n  - ")
    url = Url.parse(pypi.upload_url)
    uploader = Uploader(url, Login(url.with_login("__token__", pypi.token)), None)
    for path, cause in made.items():
        own = [each for each in problems if each.startswith(path.name)]
        assert any(cause in each for each in own) if cause else not own, (path.name, cause, own)
        with contextlib.suppress(TorchshipError, InvalidDistribution):
            uploader.send(package.read(path), PackageFile.from_filename(str(path), None))
        assert (path.name in pypi.files) == (not cause), (path.name, cause)
    assert f"{pypi.url} refuses" in log
    assert "PyPI refuses" not in log


def test_the_server_has_the_last_word_on_a_classifier(upload, pypi, dist):
    make_wheel(dist, metadata=f"{NEW}\n")
    assert "has no classifier" in upload(pypi, "--dry-run", expect=4).stderr
    pypi.classifiers.add(NEW.removeprefix("Classifier: "))
    assert "warning" not in upload(pypi, "--dry-run").stderr
    pypi.classifiers.clear()
    assert "warning: The classifier" in upload(pypi, "--dry-run").stderr


def test_an_index_is_given_time_to_list_the_files(upload, pypi, dist, serve):
    source, late = make_sdist(dist), iter(range(3))

    def lagging(request):
        is_stale = request.method == "GET" and pypi.files and next(late, None) is not None
        return Reply(404) if is_stale else pypi(request)

    result = upload(pypi, url=f"{serve(lagging).url}/legacy/")
    assert result.json["published"] == [source.name]
    assert next(late, None) is None


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(place=st.integers(0, 2000), value=st.integers(0, 255))
def test_any_changed_byte_of_a_zip_file_gets_a_verdict(tmp_path_factory, place, value):
    path = make_wheel(tmp_path_factory.getbasetemp() / "changed-zip")
    data = bytearray(path.read_bytes())
    data[place % len(data)] = value
    path.write_bytes(data)
    assert zip_rules.fault(path) or zipfile.is_zipfile(path)


@pytest.mark.parametrize("from_end", [18, 16])
def test_a_zip_file_of_several_disks_is_refused_on_every_python(dist, from_end):
    path = make_wheel(dist)
    assert zip_rules.fault(path) == ""
    data = bytearray(path.read_bytes())
    data[-from_end] = 1
    path.write_bytes(data)
    assert "another disk" in zip_rules.fault(path)
