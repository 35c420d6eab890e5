import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchship.core.errors import BadInputError
from torchship.environment import environment_file, lock
from torchship.environment.commands import EnvironmentOptions
from torchship.environment.spec import Spec
from torchship.model.cell import Compiler, Platform, Python

DOCUMENTS = st.recursive(
    st.sampled_from(["python=3.10", "pip", "-r missing.txt", "", 3, None]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["name", "channels", "dependencies", "pip", "variables", "sel(linux)"]),
            inner,
        )
    ),
    max_leaves=8,
)


@given(DOCUMENTS)
def test_any_environment_file_is_read_or_refused_with_a_fix(tmp_path, document):
    (tmp_path / "environment.yml").write_text(json.dumps(document))
    try:
        assert all(environment_file.read(tmp_path / "environment.yml").packages)
    except BadInputError as error:
        assert error.fix


def test_selectors_and_nodefaults(tmp_path):
    (tmp_path / "e.yml").write_text(
        "name: 3.10\nchannels: [nodefaults, Conda-Forge]\n"
        "dependencies:\n- sel(linux): a\n- sel(win): b\n- c  # [linux]\n- d  # [win]\n"
    )
    read = environment_file.read(tmp_path / "e.yml")
    assert (read.name, read.channels, read.packages) == ("3.10", ("conda-forge",), ("a", "c"))
    on_windows = environment_file.read(tmp_path / "e.yml", Platform.parse("windows"))
    assert on_windows.packages == ("b", "d")


def test_a_mistyped_key_is_refused(tmp_path):
    (tmp_path / "e.yml").write_text("dependancies: [a]")
    with pytest.raises(BadInputError, match="Did you mean 'dependencies'"):
        environment_file.read(tmp_path / "e.yml")


FORMAT_1 = {
    "format": 1,
    "platform": "linux-x86_64",
    "compiler": "gcc",
    "torch": {"version": "2.13.0+cpu", "variant": "cpu"},
    "python_packages": {"setuptools": "80.9.0"},
    "packages": [
        {"name": "a", "version": "1", "build": "0", "build_number": 0, "channel": "conda-forge",
         "subdir": "noarch", "file": "a-1-0.conda", "sha256": "0" * 64, "depends": ["b"]},
    ],
}  # fmt: skip


def test_a_lock_of_format_1_opens_and_reads_back(tmp_path):
    (tmp_path / "old").write_text(json.dumps(FORMAT_1))
    read = lock.read(tmp_path / "old")
    assert (read.platform, read.compiler, read.pins) == (
        Platform(),
        Compiler(),
        ["setuptools==80.9.0"],
    )
    read.write(tmp_path / "new")
    assert lock.read(tmp_path / "new") == read


@given(
    st.sampled_from([*FORMAT_1, *FORMAT_1["packages"][0]]),
    st.sampled_from([None, 2, "../x", [1], {}]),
)
def test_a_damaged_lock_is_refused_or_still_installable(tmp_path, key, value):
    from torchship.environment import conda

    document = json.loads(json.dumps(FORMAT_1))
    (document if key in document else document["packages"][0])[key] = value
    (tmp_path / "lock").write_text(json.dumps(document))
    try:
        records = [conda.to_record(each) for each in lock.read(tmp_path / "lock").packages]
    except BadInputError as error:
        assert error.fix
    else:
        assert all("/../" not in record.url for record in records)


@pytest.mark.parametrize("python", ["python=3.9", "Python 3.9.*", "conda-forge::python=3.9"])
def test_the_cells_python_outranks_the_files_however_that_is_written(tmp_path, python):
    (tmp_path / "e.yml").write_text(json.dumps({"dependencies": [python, "python-build"]}))
    options = EnvironmentOptions(environment_file=tmp_path / "e.yml")
    assert environment_file.with_options(
        Spec(platform=Platform.host(), python=Python(12)), options
    ).packages == ("python-build",)
