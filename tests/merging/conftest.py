from pathlib import Path

import pytest

from support import forked
from support.merging import make_part

TORCHES = ("2.11.0+cpu", "2.13.0+cpu", "2.13.0+cu126", "2.13.0+cu130")


@pytest.fixture
def torchship(tmp_path):
    return lambda *arguments, **options: forked.run(*arguments, cwd=tmp_path, **options)


@pytest.fixture
def part(tmp_path):
    return lambda *arguments, **more: make_part(tmp_path / "parts", *arguments, **more)


@pytest.fixture
def merge(torchship, tmp_path):
    """The merged wheel of these, or with `expect` the message. A refusal must leave no wheel."""

    def run(*arguments, expect=0, output="dist"):
        result = torchship(
            "merge-wheels", "--json", f"--output-dir={output}", *arguments, expect=expect
        )
        if expect:
            assert not list(tmp_path.glob(f"{output}/*"))
            return " ".join(result.stderr.split())
        (wheel,) = result.json["wheels"]
        return Path(wheel)

    return run


@pytest.fixture
def merged(merge, part):
    return merge(*map(part, TORCHES))
