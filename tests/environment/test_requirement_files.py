from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchship.core.errors import BadInputError
from torchship.environment.requirement_files import RequirementsReader


def read(*lines, cwd=Path("/project")):
    reader = RequirementsReader(cwd, {"TAG": "v1"})
    reader.read_lines(lines, "lines")
    return reader.listed


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("Some_Name [b,a] >= 1  # why", "some-name[a,b]>=1"),
        (
            "a==1 \\\n  --hash sha256:00 \\\n  --hash=sha256:11",
            "a==1 --hash=sha256:00 --hash=sha256:11",
        ),
        ("a -f https://host.invalid/ --no-binary :all:", "a"),
        ("a; os_name == 'posix' --pre", 'a ; os_name == "posix"'),
        ("-e git+https://h/r.git@${TAG}#egg=a_b[x]", "-e a-b[x] @ git+https://h/r.git@v1"),
        ("git+https://h/r#egg=a&subdirectory=s", "a @ git+https://h/r#subdirectory=s"),
        ("git+ssh://git@h/r.git", "git+ssh://git@h/r.git"),
        (
            "https://h/torch-2.0%2Bcpu-py3-none-any.whl",
            "torch @ https://h/torch-2.0%2Bcpu-py3-none-any.whl",
        ),
        ("--editable=sub ; os_name == 'posix'", '-e file:///project/sub ; os_name == "posix"'),
        ("a @ file:sub", "a @ file:///project/sub"),
    ],
)
def test_lines_mean_what_they_do_to_pip(line, meant):
    listed = read(line)
    assert [entry.line for entry in listed.entries] == [meant]
    assert not listed.find_links + listed.arguments


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\na b", r"r\.txt:2: 'a b' is not a requirement"),
        ("a --user", "no option --user"),
        ("-r r.txt", "includes itself"),
        ("--require-hashes\na==1", "a==1 has no hash"),
    ],
)
def test_a_mistake_names_its_place(tmp_path, text, message):
    (tmp_path / "r.txt").write_text(text)
    with pytest.raises(BadInputError, match=message):
        read("-r r.txt", cwd=tmp_path)


WORDS = ["-e", " ", "a", "git+https://h/r", "#egg=", "[", "]", ";", "'", "\\", "\n", "@", "./", "="]


@given(st.lists(st.sampled_from([*WORDS, "--hash", "file:", "-i", ".whl", "~", "\0", "é"])))
def test_any_line_is_read_or_refused(words):
    with suppress(BadInputError):
        assert all(entry.name or entry.url for entry in read("".join(words)).entries)
