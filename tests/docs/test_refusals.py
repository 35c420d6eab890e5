"""build-docs neither guesses a version nor replaces somebody's file."""

import pytest
from packaging.version import Version

from support import projects
from support.wheels import make_wheel
from torchship.core.errors import BadInputError
from torchship.docs import output
from torchship.model import mixed_versions


def test_two_versions_of_one_project_are_refused(torchship, tmp_path):
    for version in ("1.0", "1.1"):
        make_wheel(tmp_path / "dist", version=version)
    refused = torchship("build-docs", "--wheels=dist", "--docs-command=true", expect=2)
    assert "more than one version of demo (1.0, 1.1)" in refused.stderr


def test_labels_and_spellings_make_no_other_version():
    found = [("My_Lib", "1.0+cpu"), ("my-lib", "1.0.0+cu130"), ("plugin", "2.0")]
    assert mixed_versions.describe((name, Version(text)) for name, text in found) == []


def test_a_page_does_not_replace_a_file_of_others(tmp_path):
    site = output.pages_of(projects.write(tmp_path / "site", {"index.html": "new"}))
    folder = projects.write(tmp_path / "out", {"index.html": "theirs"})
    with pytest.raises(BadInputError, match="would overwrite"):
        output.deliver(site, folder, [])
    assert (folder / "index.html").read_text() == "theirs"
